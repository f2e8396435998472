"""Archiving what has been refuted for 30 days."""

from datetime import timedelta

import pytest

from brains.callers import Caller
from brains.memory import reads, writes
from tests.support.repos import git, make_repo
from tests.support.upkeep import ADA

AGENT = Caller("agent")


@pytest.fixture
async def shop(new_brain, tmp_path):
    make_repo(tmp_path / "shop", {"limits.py": "PAGE_SIZE = 50\n"})
    git(tmp_path / "shop", "branch", "-M", "main")
    return await new_brain({})


async def remember(shop, subject="Lists", caller=AGENT, **more):
    text = f"{subject} follow `PAGE_SIZE` in limits.py, which is 50."
    return (await shop.remember(text, caller=caller, **more)).id


async def refute(shop, value=100):
    shop.save({"limits.py": f"PAGE_SIZE = {value}\n"})
    git(shop.folder, "commit", "-qam", "Change the pages")
    return await shop.reconcile()


async def after(shop, id, days):
    shop.clock.skip(days=days)
    await shop.reconcile()
    return (await reads.get_memory(shop.context(), id)).status


async def test_it_is_archived_with_the_reason_and_an_undo_starts_its_time_anew(shop):
    id = await remember(shop)
    assert await after(shop, id, 100) == "active"
    due_at = (await refute(shop)).due_at
    assert timedelta(days=29) < due_at - shop.clock() <= timedelta(days=30)
    assert await after(shop, id, 29) == "active"
    shop.restart()
    assert await after(shop, id, 2) == "archived"
    assert await shop.alerts() == []
    event = (await reads.memory_history(shop.context(), id)).events[-1]
    assert "refuted on the default branch for 30 days" in event.reason

    await writes.undo(shop.context(), id, event.decision)
    assert [await after(shop, id, days) for days in (1, 29, 2)] == ["active", "active", "archived"]


async def test_a_persons_a_pinned_one_a_constraint_and_one_with_a_proposal_stay(shop):
    persons, pinned = await remember(shop, "Tables", ADA), await remember(shop, "Feeds")
    rule = await remember(shop, "Exports", kind="constraint")
    proposed, plain = await remember(shop, "Menus"), await remember(shop)
    await writes.pin(shop.context(), pinned)
    await writes.approve(shop.context(), rule)
    assert (await writes.retire(shop.context(AGENT), proposed)).status == "pending"
    await refute(shop)
    assert await after(shop, plain, 31) == "archived"
    assert {await after(shop, id, 0) for id in (persons, pinned, rule, proposed)} == {"active"}


@pytest.mark.parametrize("remotes_default", [False, True])
async def test_only_the_default_branch_starts_its_time(shop, remotes_default):
    id, default = await remember(shop), "trunk" if remotes_default else "main"
    if remotes_default:
        git(shop.folder, "symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/trunk")
    else:
        git(shop.folder, "checkout", "-qb", "draft")
    await refute(shop)
    assert await after(shop, id, 40) == "active"
    git(shop.folder, "checkout", "-qB", default)
    assert [await after(shop, id, days) for days in (0, 29, 2)] == ["active", "active", "archived"]


async def test_holding_again_starts_its_time_anew(shop):
    id = await remember(shop)
    await refute(shop)
    assert await after(shop, id, 20) == "active"
    await refute(shop, 50)
    await refute(shop)
    assert [await after(shop, id, days) for days in (20, 11)] == ["active", "archived"]
