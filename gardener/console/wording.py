"""States, times and amounts, as a person would say them."""

from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from brains.clock import utc_now
from gardener.wording import anchor_remarks as anchor_remarks
from gardener.wording import claim_remarks as claim_remarks
from gardener.wording import largest_unit
from gardener.wording import plural as plural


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
    "disk_full": StateLabel("Out of disk space", "bad", "Writes wait for room. Reads go on."),
}
FRESHNESS = {
    "fresh": StateLabel("fresh", "good", "The cited code is as it was."),
    "moved": StateLabel("moved", "info", "The cited code is the same, in a new place."),
    "changed": StateLabel("changed", "warn", "The cited code was edited or renamed."),
    "missing": StateLabel("missing", "bad", "The cited code is gone."),
    "unknown": StateLabel("unknown", "odd", "It cannot be checked now."),
    "unanchored": StateLabel("unanchored", "quiet", "It cites no code."),
}
SUPPORT = {
    "supported": StateLabel("supported", "good", "All of it that can be checked holds."),
    "touched": StateLabel("touched", "warn", "Its code was edited, and no claim of it fails."),
    "refuted": StateLabel("refuted", "bad", "A claim no longer holds, or cited code is gone."),
    "unknown": StateLabel("unknown", "odd", "A file that it rests on cannot be read now."),
    "unchecked": StateLabel("unchecked", "quiet", "It states nothing that can be checked."),
}
CONCERNS = {
    "quarantined": StateLabel("quarantined", "bad", "No agent gets it unless you approve it."),
    "pending": StateLabel("pending", "info", "No agent gets it until you approve it."),
    "disputed": StateLabel("disputed", "odd", "An agent has doubted it."),
    "conflicting": StateLabel("conflicting", "odd", "Agents get both sides until you choose."),
    "duplicate": StateLabel("duplicate", "quiet", "Another memory says nearly the same."),
    "stale": StateLabel("stale", "warn", "It no longer matches the code."),
    "touched": SUPPORT["touched"],
}
# What a proposal asks for, as it stands before its text.
PROPOSALS = {
    "correct": "correct a memory to",
    "verify": "confirm, against the present code, the memory",
    "retire": "retire the memory",
}
# The audit chain's actions on a memory, as they stand before "by".
ACTIONS = {
    "remember": "Written",
    "propose": "Proposed",
    "approve": "Approved",
    "verify": "Verified",
    "correct": "Corrected",
    "retire": "Retired",
    "archive": "Archived",
    "lapse": "Closed as outdated",
    "reject": "Rejected",
    "forget": "Forgotten",
    "withdraw": "Forgotten with a copy",
    "purge": "Erased",
    "refuse": "Written again, and refused,",
    "supersede": "Superseded",
    "succeed": "Put in another's place",
    "keep": "Kept",
    "pin": "Pinned",
    "unpin": "Unpinned",
    "feedback": "Rated",
    "reinforce": "Confirmed",
    "reclassify": "Given another kind",
    "schedule": "Scheduled for a revisit",
    "undo": "Put back by an undo",
}


def action(name: str) -> str:
    name = name.removeprefix("memory.")
    return ACTIONS.get(name, f"Changed ({name})")


def count(number: int | None) -> str:
    return "–" if number is None else f"{number:,}"


def age(moment: datetime) -> str:
    seconds = (utc_now() - moment).total_seconds()
    amount, unit = largest_unit(seconds)
    if not amount:
        return "just now"
    span = f"{amount} {'min' if unit == 'm' else unit}"
    return f"{span} ago" if seconds > 0 else f"in {span}"


def duration(seconds: float) -> str:
    return f"{seconds:,.1f} s" if seconds >= 1 else f"{max(1, round(seconds * 1000))} ms"


def from_home(path: str) -> str:
    home = Path.home()
    return str("~" / Path(path).relative_to(home)) if Path(path).is_relative_to(home) else path
