"""The `gardener` command."""

import sys

_MCP_OPTIONS = {"--as", "--folder", "--brain"}


def main() -> None:
    # A hook runs on every prompt and must never exit 2, so it does not pass the argument parser.
    if sys.argv[1:2] == ["hook"] and not {"-h", "--help"} & set(sys.argv):
        from gardener.clients.hook import main as hook

        hook(sys.argv[2:])
    # A client waits only briefly for its MCP server, so a well-formed `mcp` skips the parser too.
    elif (
        sys.argv[1:2] == ["mcp"] and len(sys.argv) % 2 == 0 and set(sys.argv[2::2]) <= _MCP_OPTIONS
    ):
        from gardener.clients.mcp_bridge import Bridge

        given = dict(zip(sys.argv[2::2], sys.argv[3::2], strict=True))
        Bridge(given.get("--as", "agent"), given.get("--folder", "."), given.get("--brain")).serve()
    else:
        from gardener.cli.main import main as command

        command()


if __name__ == "__main__":
    main()
