"""The `review` command: the memories that need a person's decision, with one key for each."""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any, NamedTuple

import typer

from brains.errors import GardenerError, InvalidInput
from gardener.cli.invocation import (
    Invocation,
    RemoteBrain,
    as_caller,
    runs_alone,
)
from gardener.cli.memory import add_decisions
from gardener.cli.memory_text import print_memory, print_outcome
from gardener.cli.output import (
    Json,
    print_json,
    say,
    table,
)
from gardener.wording import plural

app = typer.Typer(help="Decide on pending, quarantined, conflicting and stale memories.")

_NOTHING = "Nothing waits for review."
_HEADLINES = {
    "quarantined": "Quarantined",
    "pending": "Waiting for approval",
    "disputed": "Doubted by an agent",
    "conflicting": "These contradict each other",
    "duplicate": "These say nearly the same",
    "stale": "It no longer matches the code",
}


class Choice(NamedTuple):
    """What one key does."""

    label: str
    act: Callable[[], object]


@app.callback(invoke_without_command=True)
@as_caller
def review(
    run: Invocation,
    context: typer.Context,
    agent: Annotated[
        str | None,
        typer.Option(
            metavar="CLIENT",
            help="Have claude, codex, gemini or opencode decide. It sends code to that client's "
            "provider, at your cost.",
        ),
    ] = None,
    agent_command: Annotated[
        str | None,
        typer.Option(metavar="COMMAND", help="Have a command decide: see docs/review.md."),
    ] = None,
    limit: Annotated[
        int | None, typer.Option(help="The most statements to give an agent. By default 20.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show an agent's verdicts, and apply none.")
    ] = False,
) -> None:
    by_agent = dry_run or (agent, agent_command, limit) != (None, None, None)
    if not runs_alone(context):
        if by_agent:
            raise InvalidInput(f"`review {context.invoked_subcommand}` takes no agent's options.")
    elif by_agent:
        from gardener.cli.agent_review import review_by_agent  # asyncio is slow to import

        # No terminal is needed: the verdicts have an agent's rights, whoever hands them in.
        review_by_agent(run.as_operator(), agent, agent_command, limit, dry_run=dry_run)
    elif run.as_json:
        print_json(run.brain.get_all("review", "items"))
    else:
        _walk(run.brain)


@app.command("list")
@as_caller
def list_waiting(run: Invocation) -> None:
    """List the memories to review, and decide nothing."""
    run.report(run.brain.get_all("review", "items"), _print_queue)


add_decisions(app)


def _print_queue(queue: Json) -> None:
    rows = [
        [item["memory"]["id"], _concern(item), item["memory"]["author"], item["memory"]["text"]]
        for item in queue["items"]
    ]
    print(table(("ID", "CONCERN", "AUTHOR", "TEXT"), rows) if rows else _NOTHING)


def _concern(item: Json) -> str:
    """A proposal to retire has the text of its target, and must not read as an offer of it."""
    proposal = item["memory"]["proposal"]
    return f"{item['concern']}: {proposal['verb']}" if proposal else str(item["concern"])


def _walk(brain: RemoteBrain) -> None:
    """Asks about each item, fetched when its turn comes, since one decision may settle several."""
    skipped = 0
    while (page := brain.get("review", limit=1, offset=skipped))["items"]:
        [item] = page["items"]
        _print_item(item, page["total"] - skipped)
        key = _decide(_choices(brain, item))
        if key == "q":
            break
        skipped += key == "s"
    say(f"\nLeft to review: {plural(page['total'], 'item')}." if page["total"] else _NOTHING)


def _choices(brain: RemoteBrain, item: Json) -> dict[str, Choice]:
    memory, others = item["memory"], item["others"]

    def post(verb: str, of: Json = memory, **body: object) -> Callable[[], Any]:
        body |= {"revision": of["revision"], "seen": of["seen"], "state": of["state"]}
        return lambda: brain.post("memories", of["id"], verb, **body)

    def correct() -> None:
        with suppress(EOFError):
            if text := input("New text: ").strip():
                print_outcome(post("correct", text=text)())

    fixes = {"c": Choice("correct", correct), "f": Choice("forget", post("forget"))}
    match item["concern"]:
        case "pending" | "quarantined":
            return {"a": Choice("approve", post("approve")), "r": Choice("reject", post("reject"))}
        case "disputed":
            return {"k": Choice("keep", post("keep"))} | fixes
        case "stale":
            if text := memory["suggestion"]:
                fixes = {"u": Choice("use the suggested text", post("correct", text=text))} | fixes
            return {"v": Choice("verify: still true", post("verify"))} | fixes
    return {
        str(number): Choice(f"keep only {each['id']}", post("keep_only", each))
        for number, each in enumerate([memory, *others][:9], 1)
    } | {"k": Choice("keep all", post("keep"))}


def _decide(offered: dict[str, Choice]) -> str:
    menu = "  ".join(f"[{key}] {choice.label}" for key, choice in offered.items())
    say(f"{menu}  [s] skip  [q] quit", "cyan")
    while (key := _read_key()) not in ("s", "q"):
        if key in offered:
            try:
                offered[key].act()
            except GardenerError as error:
                say(" ".join(filter(None, (error.message, error.hint))), "red")
            break
    return key


def _read_key() -> str:
    """Without a terminal, keys come from standard input, and its end skips what is left."""
    key = typer.getchar() if sys.stdin.isatty() else sys.stdin.read(1)
    return key.lower() or "s"


def _print_item(item: Json, left: int) -> None:
    proposal = item["memory"]["proposal"]
    asks = f": a proposal to {proposal['verb']} {proposal['id']}" if proposal else ""
    say(f"\n{_HEADLINES[item['concern']]}{asks} ({left:,} to go)", "bold")
    for memory in (item["memory"], *item["others"]):
        print_memory(memory)
    if note := item["memory"]["note"]:
        say(note, "dim")
