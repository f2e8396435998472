"""What a reconcile writes: the difference between what is recorded and what is seen. Pure."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from brains.alerts import Finding, StoredAlert, Topic, compare
from brains.blocks.model import Block, BlockCoverage
from brains.files.roots import Place
from brains.reconcile.record import Boundary, Recorded

BOUNDARY = "block_boundary"
CONFLICT = Topic("reconcile_conflict", "reconcile")

_FILES_KEPT = 500
_FILES_SHOWN = 10


@dataclass(frozen=True, slots=True)
class Seen:
    """What is so in the checkout. None stands for what cannot be told now, and changes nothing."""

    findings: Mapping[Topic, Finding | None]
    places: Mapping[Place, Place | None]  # for code that is not where it was cited
    coverage: BlockCoverage | None


@dataclass(frozen=True, slots=True)
class ReconcilePlan:
    before: Recorded
    after: Recorded
    standing: list[Finding]
    events: list[Finding]
    closed: list[Topic]
    boundaries_moved: int

    @property
    def is_empty(self) -> bool:
        return not (self.standing or self.events or self.closed) and self.before == self.after


def plan(
    recorded: Recorded, alerts: Mapping[Topic, StoredAlert], ratified: Collection[Block], seen: Seen
) -> ReconcilePlan:
    standing, closed = compare(alerts, seen.findings)
    names = {block.name for block in ratified}
    closed += [
        topic
        for topic in alerts
        if topic == CONFLICT or (topic.kind == BOUNDARY and topic.subject not in names)
    ]
    places = {
        cited: found
        for cited, sighted in seen.places.items()
        if (found := sighted or recorded.places.get(cited))
    }
    after = replace(recorded, places=places)
    if seen.coverage is None:
        return ReconcilePlan(recorded, after, standing, [], closed, 0)

    boundaries, events, moved = {}, [], 0
    for block in ratified:
        old, members = recorded.boundaries.get(block.id), seen.coverage.members[block.paths]
        version = old.version if old else 1
        if old and old.members != members:
            version, moved = version + 1, moved + 1
            if old.paths == block.paths:  # or else an operator has just redrawn it on purpose
                earlier = alerts.get(Topic(BOUNDARY, block.name))
                events.append(_boundary_finding(block.name, old.members, members, earlier))
        boundaries[block.id] = Boundary(version, block.paths, members)
    after = replace(after, boundaries=boundaries, unmapped=seen.coverage.unmapped)
    return ReconcilePlan(recorded, after, standing, events, closed, moved)


def _boundary_finding(
    name: str, old: frozenset[str], new: frozenset[str], earlier: StoredAlert | None
) -> Finding:
    """Lists the latest change to each file since a person last acknowledged the block's alert."""
    unread = earlier.detail if earlier and not earlier.acknowledged else {}
    changes = {
        "added": sorted((new - old) | new.intersection(unread.get("added", ()))),
        "removed": sorted(old.union(unread.get("removed", ())) - new),
    }
    told = "; ".join(f"{verb} {_some(files)}" for verb, files in changes.items() if files)
    return Finding(
        BOUNDARY,
        name,
        f"The boundary of the block {name} changed: {told}.",
        detail={verb: files[:_FILES_KEPT] for verb, files in changes.items()},
    )


def _some(files: list[str]) -> str:
    more = len(files) - _FILES_SHOWN
    return ", ".join(files[:_FILES_SHOWN]) + (f" and {more} more" if more > 0 else "")
