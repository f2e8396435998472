"""The `status` command: what the daemon has observed of each brain."""

import json
import sys
import time
from typing import Annotated, Any

import typer

from brains.errors import GardenerError
from gardener.cli.invocation import (
    JsonOption,
    RemoteBrain,
    operator_client,
)
from gardener.cli.output import (
    Cell,
    Json,
    Style,
    age,
    count,
    styled,
    table,
)
from gardener.wording import plural

_HEADER = ("BRAIN", "STATE", "WATCHER", "FILES", "PENDING", "TO EMBED", "TICK", "SCAN", "ALERTS")
_STATE_STYLES: dict[str, Style] = {
    "off": "dim",
    "cold": "cyan",
    "catching_up": "yellow",
    "watching": "green",
}


def status(
    brain: Annotated[str | None, typer.Option(metavar="NAME", help="Only this brain.")] = None,
    watch: Annotated[bool, typer.Option("--watch", help="Refresh every second.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Show whether each brain is watched, and what waits."""
    client = operator_client()

    def ask() -> Any:
        return RemoteBrain(client, brain).get() if brain else client.call("GET", "/v1/brains")

    def shown(answer: Any) -> str:
        if as_json:  # under --watch, one line for each reading
            return json.dumps(answer, indent=None if watch else 2)
        return _overview([answer] if brain else answer["brains"])

    if not watch:
        print(shown(ask()))
    clear = "\x1b[H\x1b[J" if sys.stdout.isatty() and not as_json else ""
    while watch:
        try:
            print(clear + shown(ask()), flush=True)
        except GardenerError as error:
            stream = sys.stderr if as_json else sys.stdout
            print(clear + styled(error.message, "red"), file=stream, flush=True)
        time.sleep(1)


def _overview(brains: list[Json]) -> str:
    if not brains:
        return "There is no brain yet. Run `gardener up` in a repository."
    remarks: dict[tuple[str, Style], list[str]] = {}
    for brain in brains:
        for remark in _remarks(brain):
            remarks.setdefault(remark, []).append(brain["name"])
    lines = [
        styled(text if len(names) == len(brains) else f"{', '.join(names)}: {text}", style)
        for (text, style), names in remarks.items()
    ]
    return "\n".join([table(_HEADER, map(_row, brains)), *([""] if lines else []), *lines])


def _row(brain: Json) -> list[Cell]:
    return [
        brain["name"],
        (brain["state"].replace("_", " "), _STATE_STYLES.get(brain["state"], "red")),
        brain["watcher"],
        count(brain["files"]),
        count(brain["pending_files"]),
        count(brain["unembedded"]),
        age(brain["last_tick_at"]),
        age(brain["last_scan_at"]),
        (count(brain["open_alerts"]), "yellow" if brain["open_alerts"] else None),
    ]


def _remarks(brain: Json) -> list[tuple[str, Style]]:
    remarks: list[tuple[str, Style]] = [(note, "dim") for note in brain["notes"]]
    if brain["last_error"]:
        remarks.append((brain["last_error"], "red"))
    if brain["state"] == "unavailable":
        remarks.append(("A root is out of reach. Nothing has been dropped.", "red"))
    if failed := brain["failed_files"]:
        remarks.append((f"{plural(failed, 'file')} failed; see `gardener files`.", "yellow"))
    if converting := brain["pending_documents"]:
        remarks.append((f"Converting {plural(converting, 'document')}.", "dim"))
    if waiting := sum((brain["waiting"] or {}).values()):
        memories = plural(waiting, "memory waits", "memories wait")
        remarks.append((f"{memories} for a person; see `gardener review`.", "yellow"))
    if alerts := brain["open_alerts"]:
        remarks.append((f"{plural(alerts, 'open alert')}; see `gardener alerts`.", "yellow"))
    if due_at := brain["reconcile"]["due_at"]:
        remarks.append((f"A reconcile is due {age(due_at)}, if the files stay quiet.", "dim"))
    return remarks
