"""The `inspect` command."""

from typing import Annotated

import typer

from gardener.cli.invocation import Invocation, as_caller
from gardener.cli.memory_text import print_hit
from gardener.cli.output import Json, say, warn
from gardener.inspection import inspection_lines


@as_caller
def inspect(
    run: Invocation,
    target: Annotated[
        str | None, typer.Argument(help="A symbol, path::symbol, a file or a folder.")
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="REVISION", help="What changed since this revision.")
    ] = None,
    limit: Annotated[int, typer.Option("--limit", "-n", help="The most of each list.")] = 50,
) -> None:
    """Show callers, tests and memories of a symbol, a file or a change."""
    answer = run.brain.post("inspect", target=target, since=since, limit=limit)
    run.report(answer, lambda _: _print_answer(answer, run.brain.get()["roots"][0]["name"]))


def _print_answer(answer: Json, first_root: str) -> None:
    for line in list(inspection_lines(answer, first_root)):
        say(line, "bold" if line.endswith(":") else None if line.startswith(" ") else "cyan")
    if answer["memories"]:
        say("Memories:", "bold")
    for memory in answer["memories"]:
        print_hit(memory)
    for note in answer["notes"]:
        warn(note)
