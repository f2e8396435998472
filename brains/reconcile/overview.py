"""A project's blocks as one brain sees them. The field names are those of the HTTP interface."""

from dataclasses import dataclass

import anyio.to_thread

from brains.blocks.leases import Lease, live_lease
from brains.blocks.members import files_of, matching
from brains.blocks.model import State
from brains.blocks.store import read_blocks
from brains.ledger.ledger import Ledger
from brains.memory.viewpoint import Viewpoint
from brains.reconcile.plan import read_recorded


@dataclass(frozen=True, slots=True)
class BlockOverview:
    name: str
    state: State
    purpose: str
    paths: tuple[str, ...]
    boundary_version: int
    members: list[str]  # as the last reconcile recorded them; a candidate has none
    matches: int  # the files that its paths match at this moment


@dataclass(frozen=True, slots=True)
class Overview:
    store_version: int
    blocks: list[BlockOverview]
    total: int
    unmapped: tuple[str, ...]
    unmapped_total: int
    lease: Lease | None


async def overview(ledger: Ledger, view: Viewpoint) -> Overview:
    async with ledger.reading() as connection:
        drawn = await read_blocks(connection, view.project_id)
        recorded = await read_recorded(connection, view.brain_id)
        lease = await live_lease(connection, view.project_id, await ledger.now(connection))

    def describe() -> list[BlockOverview]:
        files = files_of(view.checkout) if drawn.blocks else frozenset()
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
                )
            )
        return described

    blocks = await anyio.to_thread.run_sync(describe)
    loose = recorded.unmapped
    return Overview(drawn.store_version, blocks, len(blocks), loose.first, loose.total, lease)
