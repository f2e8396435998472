"""The `recall` command."""

from typing import Annotated

import typer

from gardener.cli.invocation import (
    Invocation,
    as_caller,
)
from gardener.cli.memory_text import print_hit
from gardener.cli.output import (
    Json,
    one_line,
    plain,
    say,
    styled,
    warn,
)

_LINES_SHOWN = 8  # of each hit; --json has the rest


@as_caller
def recall(
    run: Invocation,
    query: Annotated[list[str], typer.Argument(help="Words, a question, or a symbol's name.")],
    limit: Annotated[int, typer.Option("--limit", "-n", help="The most hits.")] = 10,
    source: Annotated[list[str] | None, typer.Option(help="code, document or memory.")] = None,
    path: Annotated[list[str] | None, typer.Option(help="Only this file, folder or glob.")] = None,
    block: Annotated[str | None, typer.Option(help="Only this block.")] = None,
    budget: Annotated[int | None, typer.Option(help="The most tokens.")] = None,
    valid_at: Annotated[
        str | None, typer.Option(help="Memories that matches at this time.")
    ] = None,
    known_at: Annotated[str | None, typer.Option(help="Memories as known at this time.")] = None,
    all_projects: Annotated[
        bool, typer.Option("--all-projects", help="Other projects' memories too.")
    ] = False,
) -> None:
    """Search code, documents and memories, as they are now."""
    text = " ".join(query)
    answer = run.brain.post(
        "recall",
        query=text,
        limit=limit,
        sources=source,
        paths=path,
        block=block,
        budget=budget,
        valid_at=valid_at,
        known_at=known_at,
        all_projects=all_projects,
    )
    run.report(answer, lambda _: _print_answer(answer, text.casefold().split()))


def _print_answer(answer: Json, words: list[str]) -> None:
    for hit in answer["hits"]:
        if hit["source"] == "memory":
            print_hit(hit)
        else:
            print(_excerpt(hit, words))
        print()
    if not answer["hits"] and not answer["omitted"]:
        say("Nothing found." if answer["up_to_date"] else "Nothing found so far.")
    for note in answer["notes"]:
        warn(note)


def _excerpt(hit: Json, words: list[str]) -> str:
    """A file's hit: its place, and the lines around the one with most of the query's words."""
    place = styled(one_line(f"{hit['path']}:{hit['start_line']}-{hit['end_line']}"), "cyan")
    block = hit["block"] and f"[{hit['block']}: {hit['block_purpose']}]"
    title = [place, styled(one_line(hit["symbol"] or ""), "bold"), styled(block or "", "dim")]
    lines = hit["text"].split("\n")
    matches = [sum(word in line.casefold() for word in words) for line in lines]
    best = matches.index(max(matches))
    first = 0 if best < _LINES_SHOWN else best - 2
    shown = [f"    {plain(line)}" for line in lines[first : first + _LINES_SHOWN]]
    more = [styled("    …", "dim")]
    body = more * (first > 0) + shown + more * (first + _LINES_SHOWN < len(lines))
    return "\n".join(["  ".join(title).rstrip(), *body])
