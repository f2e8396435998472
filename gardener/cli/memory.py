"""`remember` and `memory …`."""

import os
import re
from pathlib import Path
from typing import Annotated

import typer

from gardener.cli.common import BrainOption, JsonOption, OperatorOption, Remote, as_caller
from gardener.cli.memory_text import Json, print_history, print_memory, print_outcome
from gardener.cli.output import FRESHNESS_STYLES, Cell, age, plural, print_json, say, table

app = typer.Typer(help="List, mend and govern memories.", no_args_is_help=True)

Id = Annotated[str, typer.Argument(metavar="ID", help="The memory's id.")]
Revision = Annotated[int | None, typer.Option(help="Fail unless this is the revision served.")]
Seen = Annotated[str | None, typer.Option(help="Fail unless the code is as `show --json` saw it.")]
Anchors = Annotated[
    list[str] | None,
    typer.Option("--anchor", metavar="REF", help="a.py, a.py::name, a.py:10-20 or a.md#Heading."),
]
RevisitWhen = Annotated[str | None, typer.Option(help="A date or an anchor that opens an alert.")]
Moment = Annotated[str | None, typer.Option(metavar="TIME", help="An ISO date or time, in UTC.")]


def remember(
    text: Annotated[str, typer.Argument(help="One fact, in a sentence or two.")],
    anchors: Anchors = None,
    kind: Annotated[
        str, typer.Option(help="fact, constraint, decision, failure, pattern or state.")
    ] = "fact",
    scope: Annotated[str, typer.Option(help="project, global or private.")] = "project",
    supersedes: Annotated[str | None, typer.Option(metavar="ID", help="What it replaces.")] = None,
    valid_from: Moment = None,
    valid_until: Moment = None,
    revisit_when: RevisitWhen = None,
    brain: BrainOption = None,
    operator: OperatorOption = False,
    as_json: JsonOption = False,
) -> None:
    """Store a memory. Exits 1 if the gate rejects it."""
    remote = Remote(as_caller(operator), brain)
    body = {
        "text": text,
        "anchors": _from_here(remote, anchors),
        "kind": kind,
        "scope": scope,
        "supersedes": supersedes,
        "valid_from": valid_from,
        "valid_until": valid_until,
        "revisit_when": revisit_when,
    }
    _report_write(remote.call("POST", "memories", body=body), as_json)


@app.command("list")
def list_memories(
    status: Annotated[str, typer.Option(help="Also pending, superseded and so on.")] = "active",
    freshness: Annotated[list[str] | None, typer.Option(help="Such as changed or missing.")] = None,
    kind: Annotated[str | None, typer.Option(help="Such as constraint or decision.")] = None,
    brain: BrainOption = None,
    operator: OperatorOption = False,
    as_json: JsonOption = False,
) -> None:
    """List memories, newest first. With --freshness, those that lost a fact lead."""
    remote = Remote(as_caller(operator), brain)
    answer = remote.whole("memories", "memories", status=status, freshness=freshness, kind=kind)
    if as_json:
        print_json(answer)
    elif answer["memories"]:
        header = ("ID", "KIND", "FRESHNESS", "AUTHOR", "AGE", "TEXT")
        print(table(header, map(_row, answer["memories"])))
    else:
        say(f"No {status} memories{' like that' if freshness or kind else ''}.")


@app.command()
def show(
    id: Id, brain: BrainOption = None, operator: OperatorOption = False, as_json: JsonOption = False
) -> None:
    """Show a memory, what changed in its code, and its history."""
    remote = Remote(as_caller(operator), brain)
    memory = remote.call("GET", "memories", id)
    history = remote.call("GET", "memories", id, "history")
    if as_json:
        print_json(memory | {"history": history})
    else:
        print_outcome(memory)
        print_history(history)


@app.command()
def verify(
    id: Id,
    revision: Revision = None,
    seen: Seen = None,
    revisit_when: RevisitWhen = None,
    brain: BrainOption = None,
    operator: OperatorOption = False,
    as_json: JsonOption = False,
) -> None:
    """Say that it is still true of the code as it is now."""
    body = {"revision": revision, "seen": seen, "revisit_when": revisit_when}
    _report_write(_post(brain, operator, id, "verify", **body), as_json)


@app.command()
def correct(
    id: Id,
    text: Annotated[str, typer.Argument(help="What is true now.")],
    anchors: Anchors = None,
    revision: Revision = None,
    seen: Seen = None,
    brain: BrainOption = None,
    operator: OperatorOption = False,
    as_json: JsonOption = False,
) -> None:
    """Give it a new text. Without --anchor it cites the same code."""
    remote = Remote(as_caller(operator), brain)
    body = {
        "text": text,
        "anchors": _from_here(remote, anchors),
        "revision": revision,
        "seen": seen,
    }
    _report_write(remote.call("POST", "memories", id, "correct", body=body), as_json)


@app.command()
def feedback(
    id: Id,
    helpful: Annotated[
        bool, typer.Option("--helpful/--unhelpful", help="It helped, or it misled.")
    ],
    revision: Revision = None,
    brain: BrainOption = None,
    operator: OperatorOption = False,
    as_json: JsonOption = False,
) -> None:
    """Confirm it, or doubt it."""
    _report(_post(brain, operator, id, "feedback", helpful=helpful, revision=revision), as_json)


@app.command()
def supersede(
    id: Id,
    by: Annotated[str, typer.Option(metavar="ID", help="The memory that replaces it.")],
    revision: Revision = None,
    brain: BrainOption = None,
    operator: OperatorOption = False,
    as_json: JsonOption = False,
) -> None:
    """End it in favour of another. It stays in history."""
    _report(_post(brain, operator, id, "supersede", by=by, revision=revision), as_json)


def add_plain_verbs(group: typer.Typer) -> None:
    """The operator's verbs that take nothing but an id."""

    def add(verb: str, help: str) -> None:
        @group.command(verb, help=help)
        def command(
            id: Id,
            revision: Revision = None,
            brain: BrainOption = None,
            operator: OperatorOption = False,
            as_json: JsonOption = False,
        ) -> None:
            _report(_post(brain, operator, id, verb, revision=revision), as_json)

    add("approve", "Serve what waits, or restore what has ended.")
    add("reject", "Turn it down, and refuse its text from now on.")
    add("keep", "Dismiss a dispute, or a mark of conflict or duplication.")


add_plain_verbs(app)


@app.command()
def pin(
    id: Id,
    off: Annotated[bool, typer.Option("--off", help="Unpin it.")] = False,
    revision: Revision = None,
    brain: BrainOption = None,
    operator: OperatorOption = False,
    as_json: JsonOption = False,
) -> None:
    """Give it to every agent at the start of a conversation."""
    _report(_post(brain, operator, id, "pin", pinned=not off, revision=revision), as_json)


@app.command()
def forget(
    id: Id,
    purge: Annotated[bool, typer.Option("--purge", help="Erase its text for good.")] = False,
    revision: Revision = None,
    brain: BrainOption = None,
    operator: OperatorOption = False,
    as_json: JsonOption = False,
) -> None:
    """Stop serving it, and refuse its text from now on."""
    _report(_post(brain, operator, id, "forget", purge=purge, revision=revision), as_json)


@app.command()
def refusals(
    brain: BrainOption = None, operator: OperatorOption = False, as_json: JsonOption = False
) -> None:
    """List the texts that may not come back, by the memory that each one left."""
    answer = Remote(as_caller(operator), brain).whole("refusals", "refusals")
    columns = ("id", "memory_id", "scope", "reason", "refused_by")
    rows = [[*map(each.get, columns), age(each["refused_at"])] for each in answer["refusals"]]
    if as_json:
        print_json(answer)
    elif rows:
        print(table(("ID", "MEMORY", "SCOPE", "REASON", "BY", "AGE"), rows))
    else:
        say("No text is refused.")


@app.command()
def lift(
    id: Annotated[str, typer.Argument(help="A refusal's id, or that of the memory that left it.")],
    brain: BrainOption = None,
    operator: OperatorOption = False,
    as_json: JsonOption = False,
) -> None:
    """Let a refused text be remembered again."""
    answer = Remote(as_caller(operator), brain).call("POST", "refusals", id, "lift")
    if as_json:
        print_json(answer)
    else:
        say(f"Lifted {plural(answer['total'], 'refusal')}.")


@app.command("check-plan")
def check_plan(
    text: Annotated[str, typer.Argument(help="The proposed change.")],
    path: Annotated[
        list[str] | None, typer.Option(help="A file or folder that it touches.")
    ] = None,
    brain: BrainOption = None,
    operator: OperatorOption = False,
    as_json: JsonOption = False,
) -> None:
    """Show the constraints, decisions and failures that bear on a change."""
    remote = Remote(as_caller(operator), brain)
    body = {"text": text, "paths": _from_here(remote, path) or []}
    answer = remote.call("POST", "check_plan", body=body)
    if as_json:
        print_json(answer)
        return
    for memory in answer["memories"]:
        print_memory(memory)
    if not answer["memories"]:
        say("No constraint, decision or failure bears on it.")


def _post(brain: str | None, operator: bool, id: str, verb: str, **body: object) -> Json:
    answer: Json = Remote(as_caller(operator), brain).call("POST", "memories", id, verb, body=body)
    return answer


def _report(memory: Json, as_json: bool) -> None:
    (print_json if as_json else print_outcome)(memory)


def _report_write(memory: Json, as_json: bool) -> None:
    _report(memory, as_json)
    if memory["status"] == "rejected":
        raise typer.Exit(1)


def _row(memory: Json) -> list[Cell]:
    lost = [fact for anchor in memory["anchors"] for fact in anchor["lost"]]
    freshness = memory["freshness"] + (f" (lost {', '.join(lost)})" if lost else "")
    return [
        memory["id"],
        memory["kind"] + ", pinned" * memory["pinned"],
        (freshness, FRESHNESS_STYLES[memory["freshness"]]),
        memory["author"],
        age(memory["recorded_at"]),
        memory["text"],
    ]


def _from_here(remote: Remote, refs: list[str] | None) -> list[str] | None:
    """In a subfolder, a path that exists from there means that file. Others are from the root."""
    if not refs:
        return None
    here, root = Path.cwd(), Path(remote.call("GET")["roots"][0]["path"]).resolve()
    if here == root or not here.is_relative_to(root):
        return refs
    paths = (re.split(r"::|#|:\d", ref, maxsplit=1)[0] for ref in refs)
    return [
        os.path.join(here.relative_to(root), ref) if os.path.exists(path) else ref
        for ref, path in zip(refs, paths, strict=True)
    ]
