"""States, times and amounts, as a person would say them."""

import re
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from brains.clock import utc_now


class StateLabel(NamedTuple):
    label: str
    tone: str
    meaning: str


STATES = {
    "watching": StateLabel("Watching", "good", "Saved files reach the index as they change."),
    "catching_up": StateLabel("Catching up", "info", "It is reading files that changed."),
    "cold": StateLabel(
        "Cold", "quiet", "Closed to save memory. Patrols visit it, and a read opens it."
    ),
    "off": StateLabel("Off", "quiet", "Nothing is watched, and no memory can be checked."),
    "degraded": StateLabel(
        "Degraded", "bad", "Its ticks or its watcher are not working as they should."
    ),
    "unavailable": StateLabel(
        "Unavailable", "bad", "A root is out of reach. Nothing has been dropped."
    ),
    "disk_full": StateLabel(
        "Out of disk space", "bad", "The index cannot be written. Reads go on."
    ),
}
FRESHNESS = {
    "fresh": StateLabel("fresh", "good", "The cited code is as it was."),
    "moved": StateLabel("moved", "info", "The cited code is the same, in a new place."),
    "changed": StateLabel("changed", "warn", "The cited code was edited or renamed."),
    "missing": StateLabel("missing", "bad", "The cited code is gone."),
    "unknown": StateLabel("unknown", "odd", "It cannot be checked now."),
    "unanchored": StateLabel("unanchored", "quiet", "It cites no code."),
}
CONCERNS = {
    "quarantined": StateLabel("Quarantined", "bad", "A judge held it back. No agent gets it."),
    "pending": StateLabel("Pending", "info", "No agent gets it until you approve it."),
    "disputed": StateLabel("Disputed", "odd", "An agent has doubted it."),
    "conflicting": StateLabel("Conflicting", "odd", "Agents get both sides until you choose."),
    "duplicate": StateLabel("Duplicate", "quiet", "Another memory says nearly the same."),
    "stale": StateLabel("Stale", "warn", "The code that it cites has changed."),
}

_UNITS = (("d", 86400), ("h", 3600), ("min", 60), ("s", 1))


def plural(number: int, one: str, many: str | None = None) -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def count(number: int | None) -> str:
    return "–" if number is None else f"{number:,}"


def age(moment: datetime) -> str:
    seconds = (utc_now() - moment).total_seconds()
    for unit, size in _UNITS:
        if amount := int(abs(seconds) // size):
            return f"{amount} {unit} ago" if seconds > 0 else f"in {amount} {unit}"
    return "just now"


def duration(seconds: float) -> str:
    return f"{seconds:,.1f} s" if seconds >= 1 else f"{max(1, round(seconds * 1000))} ms"


def reason_to_wait(note: str) -> str:
    """A memory's note, less the commands that approve it: here there are buttons."""
    return re.sub(r" (It|This is a proposal, and) waits until a person approves it.*", "", note)


def from_home(path: str) -> str:
    home = Path.home()
    return str("~" / Path(path).relative_to(home)) if Path(path).is_relative_to(home) else path
