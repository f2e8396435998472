"""Options that commands share with their subcommands, so that a script can put them anywhere."""

from functools import cache
from typing import Annotated, Any

import typer

_OPERATOR = "--operator"


def accept_operator(command: Any) -> None:
    """Where it changes nothing, it is still no usage error: a script may pass it to all."""
    has_it = any(_OPERATOR in parameter.opts for parameter in command.params)
    if not has_it and getattr(command, "invoke_without_command", True):
        command.params.append(_hidden_operator())


@cache
def _hidden_operator() -> Any:
    """Typer builds it, since the constructor of its options differs between versions."""

    def note(context: typer.Context, given: bool) -> None:
        context.meta[_OPERATOR] = given

    option = typer.Option(_OPERATOR, hidden=True, expose_value=False, callback=note)

    def carrier(operator: Annotated[bool, option] = False) -> None: ...

    app = typer.Typer(add_completion=False)
    app.command()(carrier)
    return typer.main.get_command(app).params[0]


def runs_alone(context: typer.Context) -> bool:
    """If a subcommand follows, hand it the shared options that were given before its name."""
    if context.invoked_subcommand is None:
        return True
    shared = {name: context.params[name] for name in ("brain", "as_json")}
    shared["operator"] = bool(context.params.get("operator") or context.meta.get(_OPERATOR))
    context.default_map = {context.invoked_subcommand: shared}
    return False
