"""`recall`."""

import sys
from typing import Annotated, Any

import typer

from gardener.cli.common import BrainOption, JsonOption, OperatorOption, Remote, as_caller
from gardener.cli.output import FRESHNESS_STYLES, one_line, plain, print_json, say, styled

_LINES_SHOWN = 8  # of each hit; --json has the rest


def recall(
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
    brain: BrainOption = None,
    operator: OperatorOption = False,
    as_json: JsonOption = False,
) -> None:
    """Search code, documents and memories, as they are now."""
    body = {
        "query": " ".join(query),
        "limit": limit,
        "sources": source,
        "paths": path,
        "block": block,
        "budget": budget,
        "valid_at": valid_at,
        "known_at": known_at,
        "all_projects": all_projects,
    }
    answer = Remote(as_caller(operator), brain).call("POST", "recall", body=body)
    if as_json:
        print_json(answer)
        return
    words = " ".join(query).casefold().split()
    for hit in answer["hits"]:
        print(_memory(hit) if hit["source"] == "memory" else _file(hit, words), end="\n\n")
    if not answer["hits"] and not answer["omitted"]:
        say("Nothing found." if answer["up_to_date"] else "Nothing found so far.")
    for note in answer["notes"]:
        print(plain(note), file=sys.stderr)


def _file(hit: Any, words: list[str]) -> str:
    place = styled(one_line(f"{hit['path']}:{hit['start_line']}-{hit['end_line']}"), "cyan")
    block = hit["block"] and f"[{hit['block']}: {hit['block_purpose']}]"
    title = [place, styled(one_line(hit["symbol"] or ""), "bold"), styled(block or "", "dim")]
    lines = hit["text"].split("\n")
    held = [sum(word in line.casefold() for word in words) for line in lines]
    best = held.index(max(held))
    first = 0 if best < _LINES_SHOWN else best - 2
    shown = [f"    {plain(line)}" for line in lines[first : first + _LINES_SHOWN]]
    more = [styled("    …", "dim")]
    body = more * (first > 0) + shown + more * (first + _LINES_SHOWN < len(lines))
    return "\n".join(["  ".join(title).rstrip(), *body])


def _memory(hit: Any) -> str:
    freshness = styled(hit["freshness"], FRESHNESS_STYLES[hit["freshness"]])
    lines = [f"{styled(hit['id'], 'cyan')}  {freshness}  {hit['kind']} by {plain(hit['author'])}"]
    lines += [f"    {line}" for line in plain(hit["text"]).split("\n")]
    for anchor in hit["anchors"]:
        now = "::".join(filter(None, (anchor["path"], anchor["symbol"])))
        remarks = [anchor["freshness"]]
        remarks += [f"now {now}"] if anchor["freshness"] == "moved" else []
        remarks += [anchor["reason"]] if anchor["reason"] and anchor["freshness"] != "moved" else []
        remarks += [f"lost {', '.join(anchor['lost'])}"] if anchor["lost"] else []
        lines.append(styled(one_line(f"    cites {anchor['ref']} ({'; '.join(remarks)})"), "dim"))
    if hit["conflicts"]:
        lines.append(styled(f"    conflicts with {', '.join(hit['conflicts'])}", "yellow"))
    return "\n".join(lines)
