"""The command line's entry point: the table of commands, their help, and how errors are shown."""

import json
import sys
from functools import cache
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from brains.errors import GardenerError
from gardener.cli.output import warn

# Each command is a function, or a Typer of subcommands. Only the one that is run is imported.
_COMMANDS = {
    "Running": {
        "up": "running:up",
        "serve": "running:serve",
        "down": "running:down",
        "status": "status:status",
        "doctor": "doctor:doctor",
        "open": "running:open_console",
        "service": "running:service",
    },
    "Brains": {
        "recall": "recall:recall",
        "inspect": "inspect:inspect",
        "brain": "brains:app",
        "project": "projects:app",
        "files": "brains:files",
        "ingest": "brains:ingest",
        "reconcile": "reconcile:reconcile",
        "alerts": "reconcile:alerts",
        "blocks": "blocks:app",
        "lease": "reconcile:lease",
        "check": "check:check",
    },
    "Memories": {
        "remember": "memory:remember",
        "memory": "memory:app",
        "review": "review:app",
        "import": "transfer:import_",
        "export": "transfer:export",
        "share": "share:share",
    },
    "Agents": {
        "connect": "connect:connect",
        "disconnect": "connect:disconnect",
        "token": "tokens:app",
        "mcp": "connect:mcp",
        "hook": "connect:hook",
    },
    "The ledger": {
        "audit": "audit:app",
        "backup": "ledger:backup",
        "restore": "ledger:restore",
        "ledger": "ledger:app",
    },
}


class _CommandGroup(TyperGroup):
    """A group whose help gives whole summaries, and at the top level the sections above."""

    def __init__(self, **given: Any) -> None:
        super().__init__(**given)
        for command in self.commands.values():
            _accept_operator(command)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        sections = _COMMANDS if ctx.parent is None else {"Commands": self.commands}
        for title, names in sections.items():
            summaries = [
                (name, (self.commands[name].help or "").partition("\n\n")[0])
                for name in names
                if name in self.commands
            ]
            with formatter.section(title):
                formatter.write_dl(summaries)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        build(sys.argv[1] if len(sys.argv) > 1 else None)(prog_name="gardener")
    except GardenerError as error:
        hint = _hint_for_this_home(error)
        if "--json" in sys.argv:
            problem = {"code": error.code, "message": error.message, "hint": hint}
            print(json.dumps({"error": getattr(error, "problem", problem)}))
        warn("\n".join(filter(None, (error.message, hint))))
        sys.exit(2)
    except OSError as error:
        warn(str(error))
        sys.exit(2)


def build(wanted: str | None = None) -> typer.Typer:
    """The application, with only the `wanted` command if there is one of that name."""
    app = typer.Typer(
        cls=_CommandGroup,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,  # plain help, which also reads well in a pipe
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_gardener)
    known = any(wanted in commands for commands in _COMMANDS.values())
    for commands in _COMMANDS.values():
        for name, target in commands.items():
            if known and name != wanted:
                continue
            module, _, attribute = target.partition(":")
            command = getattr(import_module(f"gardener.cli.{module}"), attribute)
            if isinstance(command, typer.Typer):
                app.add_typer(command, name=name, cls=_CommandGroup)
            else:
                app.command(name)(command)
    return app


def _hint_for_this_home(error: GardenerError) -> str | None:
    """Hints are worded for a daemon of one's own. The system unit takes other commands."""
    from gardener.clients import launch, systemd
    from gardener.clients.http import NotRunning
    from gardener.home import Home

    home = Home.from_environment()
    if isinstance(error, NotRunning):
        return f"Start it with `{launch.start_command(home)}`."
    if error.hint and "`gardener " in error.hint and systemd.system_unit_runs(home):
        return launch.through_gardenerctl(error.hint)
    return error.hint


def _accept_operator(command: Any) -> None:
    """Adds a hidden `--operator` where it changes nothing, so that a script may pass it to all."""
    has_it = any("--operator" in parameter.opts for parameter in command.params)
    if not has_it and getattr(command, "invoke_without_command", True):
        command.params.append(_hidden_operator())


@cache
def _hidden_operator() -> Any:
    """The option, built by Typer, since the constructor of its options differs between versions."""
    option = typer.Option("--operator", hidden=True, expose_value=False)

    def carrier(operator: Annotated[bool, option] = False) -> None: ...

    app = typer.Typer(add_completion=False)
    app.command()(carrier)
    return typer.main.get_command(app).params[0]


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"gardener {version('gardenerd')}")
        raise typer.Exit


def _gardener(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Keeps what coding agents recall in step with the code.

    To begin, run `gardener up` in a repository.
    """
