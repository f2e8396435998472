"""What a reconcile writes: the difference between what is recorded and what is seen. Pure."""

import hashlib
import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from sqlalchemy import bindparam, delete, insert, select
from sqlalchemy.ext.asyncio import AsyncConnection

from brains.alerts import Finding, StoredAlert, Topic, compare
from brains.anchors.evidence import Place
from brains.blocks.members import BlockCoverage, Unmapped
from brains.blocks.model import Block
from brains.ledger.tables import boundaries, passes, places

BOUNDARY = "block_boundary"
CONFLICT = Topic("reconcile_conflict", "reconcile")

_FILES_KEPT = 500
_FILES_SHOWN = 10


@dataclass(frozen=True, slots=True)
class Boundary:
    """The files that a ratified block held in one brain, and the paths that they came from."""

    version: int
    paths: tuple[str, ...]
    members: frozenset[str]


@dataclass(frozen=True, slots=True)
class Recorded:
    """The ledger's record of one brain, as of the reconcile with this audit `sequence`."""

    sequence: int = 0
    places: Mapping[Place, Place] = field(default_factory=dict)  # where cited -> where found
    boundaries: Mapping[str, Boundary] = field(default_factory=dict)  # by block id
    unmapped: Unmapped = field(default_factory=Unmapped)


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


# MERGED Reading and writing the ledger's record of one brain.


async def read_sequence(connection: AsyncConnection, brain_id: str) -> int:
    """Tells whether a `Recorded` that was read earlier is still the record."""
    return await connection.scalar(select(passes.c.sequence).filter_by(brain_id=brain_id)) or 0


async def read_recorded(connection: AsyncConnection, brain_id: str) -> Recorded:
    last = (await connection.execute(select(passes).filter_by(brain_id=brain_id))).first()
    if last is None:
        return Recorded()
    moved = await connection.execute(select(places).filter_by(brain_id=brain_id))
    drawn = await connection.execute(select(boundaries).filter_by(brain_id=brain_id))
    return Recorded(
        last.sequence,
        {Place(*row.cited): Place(*row.found) for row in moved},
        {
            row.block_id: Boundary(row.version, tuple(row.paths), frozenset(row.members))
            for row in drawn
        },
        Unmapped(tuple(last.unmapped), last.unmapped_total),
    )


async def write_recorded(
    connection: AsyncConnection, brain_id: str, before: Recorded, after: Recorded
) -> None:
    """Write the rows that differ."""
    if old := [{"old": _id(cited)} for cited, _ in before.places.items() - after.places.items()]:
        await connection.execute(
            delete(places).filter_by(brain_id=brain_id, id=bindparam("old")), old
        )
    if new := after.places.items() - before.places.items():
        rows = [{"id": _id(cited), "cited": cited, "found": found} for cited, found in new]
        await connection.execute(insert(places).values(brain_id=brain_id), rows)

    for block_id, _ in before.boundaries.items() - after.boundaries.items():
        await connection.execute(delete(boundaries).filter_by(brain_id=brain_id, block_id=block_id))
    for block_id, boundary in after.boundaries.items() - before.boundaries.items():
        await connection.execute(
            insert(boundaries).values(
                brain_id=brain_id,
                block_id=block_id,
                version=boundary.version,
                paths=boundary.paths,
                members=sorted(boundary.members),
            )
        )

    await connection.execute(delete(passes).filter_by(brain_id=brain_id))
    await connection.execute(
        insert(passes).values(
            brain_id=brain_id,
            sequence=after.sequence,
            unmapped=after.unmapped.first,
            unmapped_total=after.unmapped.total,
        )
    )


def _id(cited: Place) -> str:
    return hashlib.sha256(json.dumps(cited).encode()).hexdigest()
