"""System blocks, and the lease that is held while they are edited."""

from dataclasses import dataclass, replace
from datetime import datetime

from pydantic import Field

from brains.blocks import leases, store
from brains.blocks.leases import DEFAULT_TTL_S, Lease
from brains.blocks.store import BlocksExport
from brains.reconcile.record import Overview, overview
from gardener.api.operation import BRAIN, Body, Call, Operator, Paging, operation

_BLOCK = f"{BRAIN}/blocks/{{block}}"


class BlocksEdit(Body):
    store_version: int
    seen: str | None = Field(
        default=None,
        description='The block\'s, or "" for a new one. With it, other blocks may have changed.',
    )


class BlockDefinition(BlocksEdit):
    purpose: str
    paths: list[str]


class BlocksImport(Body):
    store_version: int
    toml: str
    prune: bool = False


class Proposing(Body):
    store_version: int | None = None


class LeaseRequest(Body):
    ttl_s: float = DEFAULT_TTL_S


@dataclass
class LeaseState:
    """Both fields are null while nobody holds it."""

    holder: str | None = None
    expires_at: datetime | None = None


@operation("GET", f"{BRAIN}/blocks", opens="barrier")
async def list_blocks(call: Call, paging: Paging) -> Overview:
    whole = await overview(call.context)
    return replace(whole, blocks=paging.of(whole.blocks))


@operation("PUT", _BLOCK, opens="barrier")
async def put_block(call: Call, block: str, body: BlockDefinition) -> Overview:
    """Creates a candidate, or replaces a block's purpose and paths and keeps its state."""
    await store.put_block(call.context, block, **body.model_dump())
    return await overview(call.context)


@operation("POST", f"{_BLOCK}/ratify", role=Operator("ratify a block"), opens="barrier")
async def ratify_block(call: Call, block: str, body: BlocksEdit) -> Overview:
    await store.ratify_block(call.context, block, **body.model_dump())
    return await overview(call.context)


@operation("DELETE", _BLOCK, opens="barrier")
async def remove_block(
    call: Call, block: str, store_version: int, seen: str | None = None
) -> Overview:
    await store.remove_block(call.context, block, store_version=store_version, seen=seen)
    return await overview(call.context)


@operation("POST", f"{BRAIN}/blocks/propose", opens="barrier")
async def propose_blocks(call: Call, body: Proposing | None = None) -> Overview:
    """Replaces earlier suggestions with candidates from the tree's packages."""
    await store.propose_blocks(call.context, store_version=body.store_version if body else None)
    return await overview(call.context)


@operation("GET", f"{BRAIN}/blocks/export", opens="barrier")
async def export_blocks(call: Call) -> BlocksExport:
    return await store.export_blocks(call.context)


@operation("POST", f"{BRAIN}/blocks/import", opens="barrier")
async def import_blocks(call: Call, body: BlocksImport) -> Overview:
    """Takes in all of the file's blocks, or none. `prune` removes those that it lacks."""
    await store.import_blocks(call.context, **body.model_dump())
    return await overview(call.context)


@operation("GET", f"{BRAIN}/lease", opens="barrier")
async def show_lease(call: Call) -> LeaseState:
    return _shown(await current_lease(call))


@operation("POST", f"{BRAIN}/lease", opens="barrier")
async def take_lease(call: Call, body: LeaseRequest | None = None) -> LeaseState:
    """Takes or renews it. Until it ends, the project's reconciles yield."""
    project_id, ttl_s = (await call.project()).project_id, (body or LeaseRequest()).ttl_s
    return _shown(await leases.take_lease(call.services.ledger, call.caller, project_id, ttl_s))


@operation("DELETE", f"{BRAIN}/lease", opens="barrier")
async def release_lease(call: Call) -> LeaseState:
    project_id = (await call.project()).project_id
    await leases.release_lease(call.services.ledger, call.caller, project_id)
    return LeaseState()


async def current_lease(call: Call) -> Lease | None:
    return await leases.current_lease(call.services.ledger, (await call.project()).project_id)


def _shown(lease: Lease | None) -> LeaseState:
    return LeaseState(lease.holder, lease.expires_at) if lease else LeaseState()
