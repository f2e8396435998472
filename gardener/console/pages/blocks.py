"""A project's blocks, and the editor that holds the lease."""

from datetime import timedelta
from typing import Literal

from fastapi import APIRouter, Response

from brains.blocks.leases import Lease
from brains.callers import Caller
from brains.errors import Conflict
from brains.reconcile.overview import overview
from gardener.console.rendering import Done, TheFrame, link
from gardener.server.dependencies import Body, TheCaller, TheDaemon, TheViewpoint

router = APIRouter(prefix="/console/brains/{name}/blocks")

_LEASE = timedelta(minutes=3)  # the editor renews it; a browser that crashed holds it no longer


class BlockForm(Body):
    block: str
    purpose: str
    paths: str  # one to a line
    store_version: int
    new: bool = False


class Ruling(Body):
    verb: Literal["ratify", "remove", "propose"]
    store_version: int
    block: str = ""


class Holding(Body):
    hold: bool


@router.get("")
async def list_blocks(frame: TheFrame, view: TheViewpoint) -> Response:
    return await frame.show("blocks", map=await overview(frame.daemon.services.ledger, view))


@router.get("/edit")
async def editor(frame: TheFrame, view: TheViewpoint, block: str = "") -> Response:
    """It also opens on a block that is gone, so that what was typed for it can still be saved."""
    drawn = await frame.daemon.services.blocks.map(view.project_id)
    return await frame.show(
        "block_editor",
        name=block,
        block=drawn.blocks.get(block),
        store_version=drawn.store_version,
        renew_s=int(_LEASE.total_seconds() / 3),
    )


@router.post("/edit")
async def save(
    name: str, edit: BlockForm, daemon: TheDaemon, caller: TheCaller, view: TheViewpoint
) -> Done:
    blocks, block = daemon.services.blocks, edit.block.strip()
    if edit.new and block in (await blocks.map(view.project_id)).blocks:
        raise Conflict(f"There is already a block named {block}.", "Choose another name.")
    try:
        await blocks.put(
            caller,
            view.project_id,
            block,
            store_version=edit.store_version,
            purpose=edit.purpose,
            paths=[line for line in edit.paths.split("\n") if line.strip()],
        )
    except Conflict:
        raise Conflict(
            "Someone changed the blocks while you were editing, so nothing was saved.",
            "What you typed is still here. Compare it with what is saved now, and save again.",
        ) from None
    return Done(f"Saved {block}.", link(name, "blocks"))


@router.post("")
async def rule(ruling: Ruling, daemon: TheDaemon, caller: TheCaller, view: TheViewpoint) -> Done:
    blocks, version = daemon.services.blocks, ruling.store_version
    match ruling.verb:
        case "ratify":
            await blocks.ratify(caller, view.project_id, ruling.block, store_version=version)
            return Done(f"Ratified {ruling.block}. The next reconcile records its members.")
        case "remove":
            await blocks.remove(caller, view.project_id, ruling.block, store_version=version)
            return Done(f"Removed {ruling.block}.")
        case "propose":
            await blocks.propose(caller, view.project_id, view.checkout, store_version=version)
            changed = (await blocks.map(view.project_id)).store_version != version
            return Done(
                "Ratify the ones that fit." if changed else "There is nothing new to suggest."
            )


@router.post("/lease")
async def lease(name: str, holding: Holding, daemon: TheDaemon, caller: TheCaller) -> Done:
    project_id = await (await daemon.registry.supervisor(name, caller)).membership.project_id()
    leases = daemon.services.leases
    held = await leases.current(project_id)
    if held and not _is_the_editors(held, caller):
        until = f"{held.expires_at:%H:%M} UTC"
        return Done(f"{held.holder} holds the lease until {until}. You can still save.")
    if holding.hold:
        await leases.take(caller, project_id, _LEASE.total_seconds())
        return Done("You hold the lease: reconciles wait until you leave this page.")
    await leases.release(caller, project_id)
    return Done("The lease is released. Typing takes it again.")


def _is_the_editors(lease: Lease, caller: Caller) -> bool:
    """One that the same operator took from a terminal is not the editor's to shorten or end."""
    return lease.holder == caller.name and lease.expires_at - lease.taken_at == _LEASE
