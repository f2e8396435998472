import asyncio

import pytest

from brains.blocks.leases import take_lease
from brains.blocks.model import checked
from brains.blocks.store import (
    block_map,
    dumps,
    import_blocks,
    put_block,
    ratify_block,
    remove_block,
)
from brains.callers import Caller
from brains.errors import Conflict, Forbidden, NotFound

ADA, BOT = Caller("ada", "operator"), Caller("bot")


@pytest.fixture
async def shop(new_brain):
    return await new_brain({"a.txt": ""})


async def states(brain):
    drawn = await block_map(brain.context())
    return drawn.store_version, {name: block.state for name, block in drawn.blocks.items()}


def put(context, name, version, purpose="Something."):
    return put_block(context, name, store_version=version, purpose=purpose, paths=[name])


def load(context, blocks, **options):
    return import_blocks(context, dumps(blocks), **options)


async def test_every_edit_raises_the_version_and_an_old_one_is_refused(shop):
    edits = (put(shop.context(BOT), "api", 0) for _ in range(3))
    outcomes = await asyncio.gather(*edits, return_exceptions=True)
    assert sorted(isinstance(outcome, Conflict) for outcome in outcomes) == [False, True, True]
    assert await states(shop) == (1, {"api": "candidate"})
    await ratify_block(shop.context(ADA), "api", store_version=1)
    await put(shop.context(ADA), "api", 2, "Another.")
    assert await states(shop) == (3, {"api": "ratified"})
    await remove_block(shop.context(ADA), "api", store_version=3)
    with pytest.raises(NotFound):
        await remove_block(shop.context(ADA), "api", store_version=4)


async def test_an_agent_cannot_make_change_or_remove_a_ratified_block(shop):
    signed = checked("api", "Signed.", ["api"], "ratified")
    await load(shop.context(ADA), [signed, checked("db", "", ["db"])], store_version=0)
    for attempt in (
        ratify_block(shop.context(BOT), "db", store_version=1),
        put(shop.context(BOT), "api", 1),
        remove_block(shop.context(BOT), "api", store_version=1),
        load(shop.context(BOT), [], store_version=1, prune=True),
        load(shop.context(BOT), [checked("api", "Signed.", ["api"])], store_version=1),
        load(shop.context(BOT), [checked("ui", "", ["ui"], "ratified")], store_version=1),
    ):
        with pytest.raises(Forbidden):
            await attempt
    assert await states(shop) == (1, {"api": "ratified", "db": "candidate"})


async def test_loading_is_safe_to_repeat_and_prunes_only_on_request(ledger, shop):
    await put(shop.context(BOT), "db", 0)
    loaded = [checked("api", "", ["api"], "ratified")]
    await load(shop.context(ADA), loaded, store_version=1)
    sequence = await ledger.sequence()
    await load(shop.context(ADA), loaded, store_version=2)
    assert await ledger.sequence() == sequence
    assert await states(shop) == (2, {"api": "ratified", "db": "candidate"})
    await load(shop.context(ADA), loaded, store_version=2, prune=True)
    assert await states(shop) == (3, {"api": "ratified"})


async def test_a_lease_blocks_no_edit_and_projects_are_apart(ledger, shop, new_brain):
    other = await new_brain({"a.txt": ""}, "other", project="other")
    await take_lease(ledger, ADA, shop.project_id)
    await put(shop.context(BOT), "api", 0)
    assert await states(shop) == (1, {"api": "candidate"})
    assert await states(other) == (0, {})


async def test_an_edit_that_names_what_it_saw_conflicts_only_with_a_change_to_that_block(shop):
    await put(shop.context(BOT), "api", 0)
    shown = {"store_version": 1, "seen": (await block_map(shop.context())).named("api").seen}
    await put(shop.context(BOT), "db", 1)
    await put_block(shop.context(ADA), "api", purpose="Routes.", paths=["api"], **shown)
    for decide in (ratify_block, remove_block):
        with pytest.raises(Conflict, match="changed the block api"):
            await decide(shop.context(ADA), "api", **shown)
    with pytest.raises(Conflict, match="created the block db"):
        await put_block(shop.context(ADA), "db", store_version=3, purpose="", paths=["x"], seen="")
    assert await states(shop) == (3, {"api": "candidate", "db": "candidate"})
