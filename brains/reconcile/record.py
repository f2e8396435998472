"""The ledger's record of one brain: where cited code has moved, and which files each block has."""

import asyncio
import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field

from sqlalchemy import bindparam, delete, insert, select
from sqlalchemy.ext.asyncio import AsyncConnection

from brains.blocks.leases import Lease, live_lease
from brains.blocks.model import State, Unmapped, files_of, matching
from brains.blocks.store import read_blocks
from brains.context import Context
from brains.files.roots import Place
from brains.ledger.tables import boundaries, passes, places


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
class BlockOverview:
    name: str
    state: State
    purpose: str
    paths: tuple[str, ...]
    boundary_version: int
    members: list[str]  # as the last reconcile recorded them; a candidate has none
    matches: int  # the files that its paths match at this moment
    seen: str  # as in `Block`


@dataclass(frozen=True, slots=True)
class Overview:
    """A project's blocks as one brain sees them. The field names are those of the HTTP API."""

    store_version: int
    blocks: list[BlockOverview]
    total: int
    unmapped: tuple[str, ...]
    unmapped_total: int
    lease: Lease | None


async def overview(context: Context) -> Overview:
    project, ledger = await context.project(), context.ledger
    async with ledger.reading() as connection:
        drawn = await read_blocks(connection, project.project_id)
        recorded = await read_recorded(connection, project.brain_id)
        lease = await live_lease(connection, project.project_id, await ledger.now(connection))

    def describe() -> list[BlockOverview]:
        files = files_of(context.checkout) if drawn.blocks else frozenset()
        described = []
        for block in drawn.blocks.values():
            boundary = recorded.boundaries.get(block.id) if block.ratified else None
            described.append(
                BlockOverview(
                    block.name,
                    block.state,
                    block.purpose,
                    block.paths,
                    boundary_version=boundary.version if boundary else 1,
                    members=sorted(boundary.members) if boundary else [],
                    matches=len(matching(block.paths, files)),
                    seen=block.seen,
                )
            )
        return described

    blocks = await asyncio.to_thread(describe)
    loose = recorded.unmapped
    return Overview(drawn.store_version, blocks, len(blocks), loose.first, loose.total, lease)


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
