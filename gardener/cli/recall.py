"""The `recall` command."""

from pathlib import Path
from typing import Annotated

import typer

from brains.files.roots import FileKey, Place
from gardener.cli.invocation import (
    Invocation,
    RemoteBrain,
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
    valid_at: Annotated[str | None, typer.Option(help="Memories that held at this time.")] = None,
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
        paths=run.brain.from_here(path),
        block=block,
        budget=budget,
        valid_at=valid_at,
        known_at=known_at,
        all_projects=all_projects,
    )
    if note := _why_not_here(run.brain, answer["hits"]):
        answer["notes"].append(note)
    run.report(answer, lambda _: _print_answer(run.brain, answer, text.casefold().split()))


def _why_not_here(brain: RemoteBrain, hits: list[Json]) -> str | None:
    """A note, if the brain leaves out the current folder although one of its roots holds it."""
    here = Path.cwd()
    root = brain.root_of(here)
    if root is None or root.path == here:
        return None
    folder = here.relative_to(root.path).as_posix()
    if any(hit["root"] == root.name and f"{hit['path']}".startswith(f"{folder}/") for hit in hits):
        return None
    from brains.files.listing import Tree, Walk  # only now, since it has git list the files

    if any(Walk(Tree(root)).walk(folder)):
        return None
    return (
        f"{here} is not indexed: the brain {brain.name} ignores it. Run `gardener up .` here for a "
        "brain of its own, or take it out of .gitignore or .gardenerignore."
    )


def _print_answer(brain: RemoteBrain, answer: Json, words: list[str]) -> None:
    for hit in answer["hits"]:
        if hit["source"] == "memory":
            print_hit(hit)
        else:
            print(_excerpt(hit, Place.of(brain.roots, FileKey(hit["root"], hit["path"])), words))
        print()
    if not answer["hits"] and not answer["omitted"]:
        say("Nothing found." if answer["up_to_date"] else "Nothing found so far.")
    for note in answer["notes"]:
        warn(note)


def _excerpt(hit: Json, file: Place, words: list[str]) -> str:
    """A file's hit: its place, and the lines around the one with most of the query's words."""
    place = styled(one_line(f"{file}:{hit['start_line']}-{hit['end_line']}"), "cyan")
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
