"""System blocks, and the lease that is held while they are edited."""

from dataclasses import dataclass, replace
from datetime import datetime

import anyio.to_thread
from fastapi import APIRouter

from brains.blocks import store
from brains.blocks.leases import DEFAULT_TTL_S, Lease
from brains.reconcile.overview import Overview, overview
from gardener.server.dependencies import Body, TheCaller, TheDaemon, ThePaging, TheViewpoint

router = APIRouter(prefix="/v1/brains/{name}", tags=["blocks"])


class Edit(Body):
    store_version: int


class Definition(Edit):
    purpose: str
    paths: list[str]


class BlocksImport(Edit):
    toml: str
    prune: bool = False


class Proposing(Body):
    store_version: int | None = None


class LeaseRequest(Body):
    ttl_s: float = DEFAULT_TTL_S


@dataclass
class BlocksExport:
    store_version: int
    toml: str


@dataclass
class LeaseState:
    """Both fields are null while nobody holds it."""

    holder: str | None = None
    expires_at: datetime | None = None


@router.get("/blocks")
async def list_blocks(view: TheViewpoint, daemon: TheDaemon, paging: ThePaging) -> Overview:
    whole = await overview(daemon.services.ledger, view)
    return replace(whole, blocks=paging.of(whole.blocks))


@router.put("/blocks/{block}")
async def put_block(
    block: str, body: Definition, view: TheViewpoint, daemon: TheDaemon, caller: TheCaller
) -> Overview:
    """Creates a candidate, or replaces a block's purpose and paths and keeps its state."""
    await daemon.services.blocks.put(caller, view.project_id, block, **body.model_dump())
    return await overview(daemon.services.ledger, view)


@router.post("/blocks/{block}/ratify")
async def ratify_block(
    block: str, body: Edit, view: TheViewpoint, daemon: TheDaemon, caller: TheCaller
) -> Overview:
    await daemon.services.blocks.ratify(caller, view.project_id, block, **body.model_dump())
    return await overview(daemon.services.ledger, view)


@router.delete("/blocks/{block}")
async def remove_block(
    block: str, store_version: int, view: TheViewpoint, daemon: TheDaemon, caller: TheCaller
) -> Overview:
    await daemon.services.blocks.remove(caller, view.project_id, block, store_version=store_version)
    return await overview(daemon.services.ledger, view)


@router.post("/blocks/propose")
async def propose_blocks(
    view: TheViewpoint, daemon: TheDaemon, caller: TheCaller, body: Proposing | None = None
) -> Overview:
    """Replaces earlier suggestions with candidates from the tree's packages."""
    await daemon.services.blocks.propose(
        caller, view.project_id, view.witness, store_version=body.store_version if body else None
    )
    return await overview(daemon.services.ledger, view)


@router.get("/blocks/export")
async def export_blocks(view: TheViewpoint, daemon: TheDaemon) -> BlocksExport:
    drawn = await daemon.services.blocks.map(view.project_id)
    return BlocksExport(drawn.store_version, store.dumps(drawn.blocks.values()))


@router.post("/blocks/import")
async def import_blocks(
    body: BlocksImport, view: TheViewpoint, daemon: TheDaemon, caller: TheCaller
) -> Overview:
    """Takes in all of the file's blocks, or none. `prune` removes those that it lacks."""
    loaded = await anyio.to_thread.run_sync(store.loads, body.toml)
    await daemon.services.blocks.load(
        caller, view.project_id, loaded, store_version=body.store_version, prune=body.prune
    )
    return await overview(daemon.services.ledger, view)


@router.get("/lease")
async def show_lease(view: TheViewpoint, daemon: TheDaemon) -> LeaseState:
    return _shown(await daemon.services.leases.current(view.project_id))


@router.post("/lease")
async def take_lease(
    view: TheViewpoint, daemon: TheDaemon, caller: TheCaller, body: LeaseRequest | None = None
) -> LeaseState:
    """Takes or renews it. Until it ends, the project's reconciles yield."""
    ttl_s = (body or LeaseRequest()).ttl_s
    return _shown(await daemon.services.leases.take(caller, view.project_id, ttl_s))


@router.delete("/lease")
async def release_lease(view: TheViewpoint, daemon: TheDaemon, caller: TheCaller) -> LeaseState:
    await daemon.services.leases.release(caller, view.project_id)
    return LeaseState()


def _shown(lease: Lease | None) -> LeaseState:
    return LeaseState(lease.holder, lease.expires_at) if lease else LeaseState()
