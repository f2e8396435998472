"""The command line's table of contents, and its one way of failing."""

import json
import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from brains.errors import GardenerError
from gardener.cli.groups import accept_operator
from gardener.cli.output import plain

# Each command is a function, or a Typer of subcommands. Only the one that is run is imported.
_COMMANDS = {
    "Running": {
        "up": "running:up",
        "serve": "running:serve",
        "down": "running:down",
        "status": "status:status",
        "doctor": "doctor:doctor",
        "open": "console:open_console",
        "service": "service:app",
    },
    "Brains": {
        "recall": "recall:recall",
        "brain": "brains:app",
        "files": "brains:files",
        "ingest": "brains:ingest",
        "reconcile": "brains:reconcile",
        "alerts": "alerts:app",
        "blocks": "blocks:app",
        "lease": "lease:app",
        "check": "check:check",
    },
    "Memories": {
        "remember": "memory:remember",
        "memory": "memory:app",
        "review": "review:app",
        "import": "transfer:import_",
        "export": "transfer:export",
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


class _Contents(TyperGroup):
    """Lists commands with their whole summaries, and the top level in the sections above."""

    def __init__(self, **given: Any) -> None:
        super().__init__(**given)
        for command in self.commands.values():
            accept_operator(command)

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
        if "--json" in sys.argv:
            problem = {"code": error.code, "message": error.message, "hint": error.hint}
            print(json.dumps({"error": getattr(error, "problem", problem)}))
        print(plain("\n".join(filter(None, (error.message, error.hint)))), file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        print(plain(str(error)), file=sys.stderr)
        sys.exit(2)


def build(wanted: str | None = None) -> typer.Typer:
    app = typer.Typer(
        cls=_Contents,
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
                app.add_typer(command, name=name, cls=_Contents)
            else:
                app.command(name)(command)
    return app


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
