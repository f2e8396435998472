"""Reading and writing the ledger's record of one brain."""

import hashlib
import json

from sqlalchemy import bindparam, delete, insert, select
from sqlalchemy.ext.asyncio import AsyncConnection

from brains.anchors.evidence import Place
from brains.ledger.tables.upkeep import boundaries, passes, places
from brains.reconcile.membership import Unmapped
from brains.reconcile.plan import Boundary, Recorded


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
