import asyncio

import pytest

from brains.blocks.leases import take_lease
from brains.blocks.model import checked
from brains.blocks.store import Blocks
from brains.callers import Caller
from brains.errors import Conflict, Forbidden, NotFound

ADA, BOT = Caller("ada", "operator"), Caller("bot")


@pytest.fixture
def blocks(ledger):
    return Blocks(ledger)


@pytest.fixture
def project(registration):
    return registration.project_id


async def states(blocks, project):
    drawn = await blocks.map(project)
    return drawn.store_version, {name: block.state for name, block in drawn.blocks.items()}


def put(blocks, caller, project, name, version, purpose="Something."):
    return blocks.put(caller, project, name, store_version=version, purpose=purpose, paths=[name])


async def test_every_edit_raises_the_version_and_an_old_one_is_refused(blocks, project):
    edits = (put(blocks, BOT, project, "api", 0) for _ in range(3))
    outcomes = await asyncio.gather(*edits, return_exceptions=True)
    assert sorted(isinstance(outcome, Conflict) for outcome in outcomes) == [False, True, True]
    assert await states(blocks, project) == (1, {"api": "candidate"})
    await blocks.ratify(ADA, project, "api", store_version=1)
    await put(blocks, ADA, project, "api", 2, "Another.")
    assert await states(blocks, project) == (3, {"api": "ratified"})
    await blocks.remove(ADA, project, "api", store_version=3)
    with pytest.raises(NotFound):
        await blocks.remove(ADA, project, "api", store_version=4)


async def test_an_agent_cannot_make_change_or_remove_a_ratified_block(blocks, project):
    signed = checked("api", "Signed.", ["api"], "ratified")
    await blocks.load(ADA, project, [signed, checked("db", "", ["db"])], store_version=0)
    for attempt in (
        blocks.ratify(BOT, project, "db", store_version=1),
        put(blocks, BOT, project, "api", 1),
        blocks.remove(BOT, project, "api", store_version=1),
        blocks.load(BOT, project, [], store_version=1, prune=True),
        blocks.load(BOT, project, [checked("api", "Signed.", ["api"])], store_version=1),
        blocks.load(BOT, project, [checked("ui", "", ["ui"], "ratified")], store_version=1),
    ):
        with pytest.raises(Forbidden):
            await attempt
    assert await states(blocks, project) == (1, {"api": "ratified", "db": "candidate"})


async def test_loading_is_safe_to_repeat_and_prunes_only_on_request(ledger, blocks, project):
    await put(blocks, BOT, project, "db", 0)
    loaded = [checked("api", "", ["api"], "ratified")]
    await blocks.load(ADA, project, loaded, store_version=1)
    sequence = await ledger.sequence()
    await blocks.load(ADA, project, loaded, store_version=2)
    assert await ledger.sequence() == sequence
    assert await states(blocks, project) == (2, {"api": "ratified", "db": "candidate"})
    await blocks.load(ADA, project, loaded, store_version=2, prune=True)
    assert await states(blocks, project) == (3, {"api": "ratified"})


async def test_a_lease_blocks_no_edit_and_projects_are_apart(ledger, blocks, project, register):
    other = (await register("other", project="other")).project_id
    await take_lease(ledger, ADA, project)
    await put(blocks, BOT, project, "api", 0)
    assert await states(blocks, project) == (1, {"api": "candidate"})
    assert await states(blocks, other) == (0, {})
