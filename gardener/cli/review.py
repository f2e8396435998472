"""`review`: a walk through what waits for a person, one key for each decision."""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import typer

from brains.errors import GardenerError
from gardener.cli.common import BrainOption, JsonOption, OperatorOption, Remote, as_caller
from gardener.cli.groups import runs_alone
from gardener.cli.memory import add_plain_verbs
from gardener.cli.memory_text import Json, print_memory, print_outcome
from gardener.cli.output import plural, print_json, say, table

app = typer.Typer(
    help="Decide on what waits: pending, quarantined, conflicting and stale memories."
)

_NOTHING = "Nothing waits for review."
_HEADLINES = {
    "quarantined": "Quarantined",
    "pending": "Waiting for approval",
    "disputed": "Doubted by an agent",
    "conflicting": "These contradict each other",
    "duplicate": "These say nearly the same",
    "stale": "Its code has changed",
}


class Choice(NamedTuple):
    label: str
    act: Callable[[], object]


@app.callback(invoke_without_command=True)
def review(
    context: typer.Context,
    brain: BrainOption = None,
    operator: OperatorOption = False,
    as_json: JsonOption = False,
) -> None:
    if not runs_alone(context):
        return
    if as_json:
        list_waiting(brain, operator, as_json)
    else:
        _walk(Remote(as_caller(operator), brain))


@app.command("list")
def list_waiting(
    brain: BrainOption = None, operator: OperatorOption = False, as_json: JsonOption = False
) -> None:
    """List what waits, and decide nothing."""
    queue = Remote(as_caller(operator), brain).whole("items", "review")
    rows = [
        [item["memory"]["id"], item["concern"], item["memory"]["author"], item["memory"]["text"]]
        for item in queue["items"]
    ]
    if as_json:
        print_json(queue)
    else:
        print(table(("ID", "CONCERN", "AUTHOR", "TEXT"), rows) if rows else _NOTHING)


add_plain_verbs(app)


def _walk(remote: Remote) -> None:
    """Each item is fetched when its turn comes, since one decision may settle several."""
    skipped = 0
    while (page := remote.call("GET", "review", limit=1, offset=skipped))["items"]:
        [item] = page["items"]
        _print_item(item, page["total"] - skipped)
        key = _decide(_choices(remote, item))
        if key == "q":
            break
        skipped += key == "s"
    say(f"\nLeft to review: {plural(page['total'], 'item')}." if page["total"] else _NOTHING)


def _choices(remote: Remote, item: Json) -> dict[str, Choice]:
    memory, others = item["memory"], item["others"]

    def post(verb: str, of: Json = memory, **body: object) -> Callable[[], Any]:
        body |= {"revision": of["revision"], "seen": of["seen"]}
        return lambda: remote.call("POST", "memories", of["id"], verb, body=body)

    def correct() -> None:
        with suppress(EOFError):
            if text := input("New text: ").strip():
                print_outcome(post("correct", text=text)())

    def keep_only(kept: Json) -> Callable[[], object]:
        ended = [each for each in (memory, *others) if each is not kept]
        return lambda: [post("supersede", each, by=kept["id"])() for each in ended]

    mend = {"c": Choice("correct", correct), "f": Choice("forget", post("forget"))}
    match item["concern"]:
        case "pending" | "quarantined":
            return {"a": Choice("approve", post("approve")), "r": Choice("reject", post("reject"))}
        case "disputed":
            return {"k": Choice("keep", post("keep"))} | mend
        case "stale":
            return {"v": Choice("verify: still true", post("verify"))} | mend
    return {
        str(number): Choice(f"keep only {each['id']}", keep_only(each))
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
    say(f"\n{_HEADLINES[item['concern']]} ({left:,} to go)", "bold")
    for memory in (item["memory"], *item["others"]):
        print_memory(memory)
    if note := item["memory"]["note"]:
        say(note, "dim")
