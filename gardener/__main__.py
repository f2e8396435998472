"""The `gardener` command."""

import sys


def main() -> None:
    # A hook runs on every prompt and must never exit 2, so it does not pass the argument parser.
    if sys.argv[1:2] == ["hook"] and not {"-h", "--help"} & set(sys.argv):
        from gardener.clients.hook import main as hook

        hook(sys.argv[2:])
    else:
        from gardener.cli.main import main as command

        command()


if __name__ == "__main__":
    main()
