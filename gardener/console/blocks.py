"""A project's blocks, and the editor that holds the lease."""

from datetime import timedelta
from typing import Literal

from fastapi import APIRouter, Response

from brains.blocks.leases import Lease
from brains.blocks.store import block_map
from brains.callers import Caller
from brains.clock import utc_now
from brains.errors import Conflict
from gardener.api import blocks
from gardener.api.operation import EVERYTHING, Body
from gardener.console.pages import BRAIN_PAGES, Done, TheCall, link

router = APIRouter(prefix=f"{BRAIN_PAGES}/blocks")

_LEASE = timedelta(minutes=3)  # the editor renews it; a browser that crashed holds it no longer


class BlockForm(Body):
    block: str
    purpose: str
    paths: str  # one to a line
    store_version: int
    seen: str  # of the block as the editor showed it; empty if there was none
    new: bool = False


class BlockDecision(Body):
    verb: Literal["ratify", "remove", "propose"]
    store_version: int
    block: str = ""
    seen: str = ""


class LeaseForm(Body):
    hold: bool


@router.get("")
async def list_blocks(call: TheCall) -> Response:
    return await call.show("blocks", map=await blocks.list_blocks(call, EVERYTHING))


@router.get("/edit")
async def editor(call: TheCall, block: str = "") -> Response:
    """It also opens on a block that is gone, so that what was typed for it can still be saved."""
    stored = await block_map(await call.open())
    return await call.show(
        "block_editor",
        name=block,
        block=stored.blocks.get(block),
        store_version=stored.store_version,
    )


@router.post("/edit")
async def save(call: TheCall, form: BlockForm) -> Done:
    block = form.block.strip()
    if form.new and block in (await block_map(await call.open())).blocks:
        raise Conflict(f"There is already a block named {block}.", "Choose another name.")
    paths = [line for line in form.paths.split("\n") if line.strip()]
    definition = blocks.BlockDefinition(
        store_version=form.store_version, seen=form.seen, purpose=form.purpose, paths=paths
    )
    try:
        await blocks.put_block(call, block, definition)
    except Conflict:
        raise Conflict(
            "Someone changed this block while you were editing, so nothing was saved.",
            "What you typed is still here. Compare it with what is saved now, and save again.",
        ) from None
    await lease(call, LeaseForm(hold=False))  # now, or the next page would still show it
    return Done(f"Saved {block}.", link(call.brain, "blocks"))


@router.post("")
async def decide(call: TheCall, decision: BlockDecision) -> Done:
    block, version = decision.block, decision.store_version
    match decision.verb:
        case "ratify":
            await blocks.ratify_block(
                call, block, blocks.BlocksEdit(store_version=version, seen=decision.seen)
            )
            return Done(f"Ratified {block}. The next reconcile records its members.")
        case "remove":
            await blocks.remove_block(call, block, version, decision.seen)
            return Done(f"Removed {block}.")
        case "propose":
            after = await blocks.propose_blocks(call, blocks.Proposing(store_version=version))
            if after.store_version == version:
                return Done("There is nothing new to suggest.")
            return Done("Ratify the ones that fit.")


@router.post("/lease")
async def lease(call: TheCall, form: LeaseForm) -> Done:
    """It leaves the brain closed, so that an editor left open does not keep it warm."""
    held = await blocks.current_lease(call)
    if held and not _is_the_editors(held, call.caller):
        until = f"{held.expires_at:%H:%M} UTC"
        return Done(f"{held.holder} holds the lease until {until}. You can still save.")
    if form.hold:
        if held is None or utc_now() - held.taken_at > _LEASE / 3:
            await blocks.take_lease.handler(call, blocks.LeaseRequest(ttl_s=_LEASE.total_seconds()))
        return Done("You hold the lease: reconciles wait until you leave this page.")
    await blocks.release_lease.handler(call)
    return Done("The lease is released. Typing takes it again.")


def _is_the_editors(lease: Lease, caller: Caller) -> bool:
    """One that the same operator took from a terminal is not the editor's to shorten or end."""
    return lease.holder == caller.name and lease.expires_at - lease.taken_at == _LEASE
