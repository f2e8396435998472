"""Commands that have subcommands, and that also do something without one."""

import typer


def runs_alone(context: typer.Context) -> bool:
    """If a subcommand follows, hand it the shared options that were given before its name."""
    if context.invoked_subcommand is None:
        return True
    shared = {name: context.params[name] for name in ("brain", "as_json")}
    context.default_map = {context.invoked_subcommand: shared}
    return False
