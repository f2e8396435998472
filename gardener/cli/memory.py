"""The `remember` and `memory` commands."""

import os
import re
from pathlib import Path
from typing import Annotated

import typer

from gardener.cli.invocation import (
    Invocation,
    RemoteBrain,
    as_caller,
)
from gardener.cli.memory_text import (
    ROW_HEADER,
    memory_row,
    print_claims,
    print_history,
    print_memory,
    print_outcome,
)
from gardener.cli.output import (
    Json,
    age,
    plain,
    say,
    table,
)
from gardener.wording import plural, what_is_watched

app = typer.Typer(help="List, correct and manage memories.", no_args_is_help=True)

Id = Annotated[str, typer.Argument(metavar="ID", help="The memory's id.")]
Revision = Annotated[int | None, typer.Option(help="Fail unless this is the revision served.")]
Seen = Annotated[str | None, typer.Option(help="Fail unless the code is as `show --json` saw it.")]
State = Annotated[str | None, typer.Option(help="Fail unless all is as `show --json` saw it.")]
Reason = Annotated[str | None, typer.Option(help="Why. It is kept in the history.")]
Places = Annotated[
    list[str] | None, typer.Option("--evidence", metavar="PLACE", help="What shows it: a.py:12.")
]
Anchors = Annotated[
    list[str] | None,
    typer.Option("--anchor", metavar="REF", help="a.py, a.py::name, a.py:10-20 or a.md#Heading."),
]
RevisitWhen = Annotated[str | None, typer.Option(help="A date or an anchor that opens an alert.")]
Moment = Annotated[str | None, typer.Option(metavar="TIME", help="An ISO date or time, in UTC.")]


@as_caller
def remember(
    run: Invocation,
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
) -> None:
    """Store a memory. Exits 1 if the gate rejects it."""
    memory = run.brain.post(
        "memories",
        text=text,
        anchors=_from_root(run.brain, anchors),
        kind=kind,
        scope=scope,
        supersedes=supersedes,
        valid_from=valid_from,
        valid_until=valid_until,
        revisit_when=revisit_when,
    )
    _report_write(run, memory)


@app.command("list")
@as_caller
def list_memories(
    run: Invocation,
    status: Annotated[str, typer.Option(help="Also pending, superseded and so on.")] = "active",
    freshness: Annotated[list[str] | None, typer.Option(help="Such as changed or missing.")] = None,
    kind: Annotated[str | None, typer.Option(help="Such as constraint or decision.")] = None,
    support: Annotated[list[str] | None, typer.Option(help="Such as refuted or touched.")] = None,
) -> None:
    """List memories, newest first. With --freshness, the most likely false come first."""
    answer = run.brain.get_all(
        "memories", status=status, freshness=freshness, kind=kind, support=support
    )
    rows = [memory_row(memory) for memory in answer["memories"]]
    none = f"No {status} memories{' like that' if freshness or kind or support else ''}."
    run.report(answer, lambda _: print(table(ROW_HEADER, rows) if rows else plain(none)))


@app.command()
@as_caller
def show(run: Invocation, id: Id) -> None:
    """Show a memory, what changed in its code, and its history."""
    memory = run.brain.get("memories", id)
    run.report(memory | {"history": run.brain.get("memories", id, "history")}, _print_with_history)


@app.command()
@as_caller
def verify(
    run: Invocation,
    id: Id,
    revision: Revision = None,
    state: State = None,
    seen: Seen = None,
    revisit_when: RevisitWhen = None,
    reason: Reason = None,
    evidence: Places = None,
) -> None:
    """Say that it is still true of the code as it is now."""
    body = {"revision": revision, "seen": seen, "state": state, "revisit_when": revisit_when}
    body |= _why(reason, evidence)
    _report_write(run, run.brain.post("memories", id, "verify", **body))


@app.command()
@as_caller
def correct(
    run: Invocation,
    id: Id,
    text: Annotated[str, typer.Argument(help="What is true now.")],
    anchors: Anchors = None,
    revision: Revision = None,
    state: State = None,
    seen: Seen = None,
    reason: Reason = None,
    evidence: Places = None,
) -> None:
    """Give it a new text. Without --anchor it cites the same code."""
    refs = _from_root(run.brain, anchors)
    body = {"text": text, "anchors": refs, "revision": revision, "seen": seen, "state": state}
    _report_write(run, run.brain.post("memories", id, "correct", **body, **_why(reason, evidence)))


@app.command()
@as_caller
def retire(
    run: Invocation,
    id: Id,
    revision: Revision = None,
    state: State = None,
    seen: Seen = None,
    reason: Reason = None,
    evidence: Places = None,
) -> None:
    """Say that it no longer holds, and archive it."""
    _apply(run, id, "retire", revision=revision, state=state, seen=seen, **_why(reason, evidence))


@app.command()
@as_caller
def feedback(
    run: Invocation,
    id: Id,
    helpful: Annotated[
        bool, typer.Option("--helpful/--unhelpful", help="It helped, or it misled.")
    ],
    revision: Revision = None,
    state: State = None,
) -> None:
    """Confirm it, or doubt it."""
    _apply(run, id, "feedback", helpful=helpful, revision=revision, state=state)


@app.command()
@as_caller
def supersede(
    run: Invocation,
    id: Id,
    by: Annotated[str, typer.Option(metavar="ID", help="The memory that replaces it.")],
    revision: Revision = None,
    state: State = None,
) -> None:
    """End it in favour of another. It stays in history."""
    _apply(run, id, "supersede", by=by, revision=revision, state=state)


def add_decisions(group: typer.Typer) -> None:
    """Adds `approve`, `reject` and `keep`, which both `memory` and `review` have."""

    def add(verb: str, help: str) -> None:
        @group.command(verb, help=help)
        @as_caller
        def command(
            run: Invocation, id: Id, revision: Revision = None, state: State = None
        ) -> None:
            _apply(run, id, verb, revision=revision, state=state)

    add("approve", "Serve a pending memory, or restore one that has ended.")
    add("reject", "Turn it down, and refuse its text from now on.")
    add("keep", "Dismiss a dispute, or a mark of conflict or duplication.")


add_decisions(app)


@app.command()
@as_caller
def pin(
    run: Invocation,
    id: Id,
    off: Annotated[bool, typer.Option("--off", help="Unpin it.")] = False,
    revision: Revision = None,
    state: State = None,
) -> None:
    """Give it to every agent at the start of a conversation."""
    _apply(run, id, "pin", pinned=not off, revision=revision, state=state)


@app.command()
@as_caller
def forget(
    run: Invocation,
    id: Id,
    purge: Annotated[bool, typer.Option("--purge", help="Erase its text for good.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list what else ends.")] = False,
    revision: Revision = None,
    state: State = None,
) -> None:
    """Stop serving it, and refuse its text from now on."""
    others = run.brain.get("memories", id, "forget")["memories"]
    if dry_run:
        run.report({"memories": others}, lambda _: _print_others("would also end", others))
        return
    _apply(run, id, "forget", purge=purge, revision=revision, state=state)
    if others and not run.as_json:
        _print_others("has also ended", others)


@app.command()
@as_caller
def restore(run: Invocation, id: Id, revision: Revision = None, state: State = None) -> None:
    """Bring back a forgotten, rejected or archived memory."""
    _apply(run, id, "restore", revision=revision, state=state)


@app.command()
@as_caller
def undo(
    run: Invocation,
    id: Id,
    decision: Annotated[int | None, typer.Option(help="Its number in `show`'s history.")] = None,
) -> None:
    """Reverse the latest decision on it, or an earlier one."""
    _apply(run, id, "undo", decision=decision)


@app.command()
@as_caller
def refusals(run: Invocation) -> None:
    """List the texts that may not come back, by the memory that each one left."""
    run.report(run.brain.get_all("refusals"), _print_refusals)


@app.command()
@as_caller
def lift(
    run: Invocation,
    id: Annotated[str, typer.Argument(help="A refusal's id, or that of the memory that left it.")],
) -> None:
    """Let a refused text be remembered again."""
    answer = run.brain.post("refusals", id, "lift")
    run.report(answer, f"Lifted {plural(answer['total'], 'refusal')}.")


@app.command("check-plan")
@as_caller
def check_plan(
    run: Invocation,
    text: Annotated[str, typer.Argument(help="The proposed change.")],
    path: Annotated[
        list[str] | None, typer.Option(help="A file or folder that it touches.")
    ] = None,
) -> None:
    """Show the constraints, decisions and failures that apply to a change."""
    paths = _from_root(run.brain, path) or []
    run.report(run.brain.post("check_plan", text=text, paths=paths), _print_plan_check)


def _apply(run: Invocation, id: str, verb: str, **body: object) -> None:
    run.report(run.brain.post("memories", id, verb, **body), print_outcome)


def _why(reason: str | None, evidence: list[str] | None) -> Json:
    return {"reason": reason, "evidence": evidence or []}


def _print_others(outcome: str, others: list[Json]) -> None:
    if others:
        say(f"Forgetting it {outcome} these, or the text that they share with it:", "yellow")
    print(table(ROW_HEADER, list(map(memory_row, others))) if others else "No other memory ends.")


def _report_write(run: Invocation, memory: Json) -> None:
    run.report(memory, _print_write)
    if memory["status"] == "rejected":
        raise typer.Exit(1)


def _print_write(memory: Json) -> None:
    print_outcome(memory)
    if memory["status"] != "rejected":
        say(what_is_watched(memory["watched"], memory["suggested_anchors"]))


def _print_with_history(memory: Json) -> None:
    print_outcome(memory)
    print_claims(memory)
    print_history(memory["history"])


def _print_refusals(answer: Json) -> None:
    columns = ("id", "memory_id", "scope", "reason", "refused_by")
    rows = [[*map(each.get, columns), age(each["refused_at"])] for each in answer["refusals"]]
    header = ("ID", "MEMORY", "SCOPE", "REASON", "BY", "AGE")
    print(table(header, rows) if rows else "No text is refused.")


def _print_plan_check(answer: Json) -> None:
    for memory in answer["memories"]:
        print_memory(memory)
    if not answer["memories"]:
        say("No constraint, decision or failure applies to it.")


def _from_root(brain: RemoteBrain, refs: list[str] | None) -> list[str] | None:
    """The references, from the root. A path that exists from the current folder means that file."""
    if not refs:
        return None
    here, root = Path.cwd(), Path(brain.get()["roots"][0]["path"]).resolve()
    if here == root or not here.is_relative_to(root):
        return refs
    paths = (re.split(r"::|#|:\d", ref, maxsplit=1)[0] for ref in refs)
    return [
        os.path.join(here.relative_to(root), ref) if os.path.exists(path) else ref
        for ref, path in zip(refs, paths, strict=True)
    ]
