"""Options that commands share with their subcommands, so that a script can put them anywhere."""

from typing import Any

import typer
from typer.core import TyperOption

_OPERATOR = "--operator"


def accept_operator(command: Any) -> None:
    """Where it changes nothing, it is still no usage error: a script may pass it to all."""

    def note(context: typer.Context, _: object, given: bool) -> None:
        context.meta[_OPERATOR] = given

    has_it = any(_OPERATOR in parameter.opts for parameter in command.params)
    if not has_it and getattr(command, "invoke_without_command", True):
        option = TyperOption(
            param_decls=[_OPERATOR], is_flag=True, hidden=True, expose_value=False, callback=note
        )
        command.params.append(option)


def runs_alone(context: typer.Context) -> bool:
    """If a subcommand follows, hand it the shared options that were given before its name."""
    if context.invoked_subcommand is None:
        return True
    shared = {name: context.params[name] for name in ("brain", "as_json")}
    shared["operator"] = bool(context.params.get("operator") or context.meta.get(_OPERATOR))
    context.default_map = {context.invoked_subcommand: shared}
    return False
