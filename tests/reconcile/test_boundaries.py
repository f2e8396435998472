import pytest

from brains.alerts import acknowledge_alerts
from brains.blocks.store import remove_block
from brains.callers import Caller
from brains.index.snapshot import Lag

ADA = Caller("ada", "operator")
FILES = {"api/a.py": "a = 1\n", "api/b.py": "b = 1\n", "db/c.py": "c = 1\n"}


@pytest.fixture
async def shop(new_brain):
    shop = await new_brain(FILES)
    await shop.draw("api", "api/")
    await shop.draw("db", "db/", ratify=False)
    assert (await shop.reconcile()).outcome == "applied"
    return shop


async def test_the_first_pass_sets_a_baseline(shop):
    seen = await shop.overview()
    api, db = seen.blocks
    assert (api.members, api.boundary_version) == (["api/a.py", "api/b.py"], 1)
    assert (db.state, db.members, db.matches) == ("candidate", [], 1)
    assert (seen.unmapped, seen.unmapped_total, seen.store_version) == (("db/c.py",), 1, 3)
    assert await shop.alerts() == []
    shop.save({"api/a.py": "a = 2\n"})
    shop.restart()
    assert (await shop.reconcile()).outcome == "unchanged"


async def test_a_difference_raises_both_versions_and_one_alert(ledger, shop):
    shop.save({"api/a.py": None, "api/new.py": "n = 1\n"})
    await shop.reconcile()
    shop.save({"api/newer.py": "n = 2\n"})
    await shop.reconcile()
    seen, [alert] = await shop.overview(), await shop.alerts()
    assert (seen.store_version, seen.blocks[0].boundary_version) == (5, 3)
    assert (alert.kind, alert.subject, alert.count) == ("block_boundary", "api", 2)
    assert alert.message.endswith("added api/new.py, api/newer.py; removed api/a.py.")

    await acknowledge_alerts(ledger, ADA, shop.brain_id, [alert.id])
    shop.save({"api/b.py": None})
    await shop.reconcile()
    assert (await shop.alerts())[0].detail == {"added": [], "removed": ["api/b.py"]}


async def test_unmapped_files_are_cut_and_counted_and_raise_no_version(shop):
    shop.save({f"loose/{n:03}.txt": "" for n in range(520)})
    assert (await shop.reconcile()).outcome == "applied"
    seen = await shop.overview()
    assert (len(seen.unmapped), seen.unmapped[0], seen.unmapped_total) == (500, "db/c.py", 521)
    assert seen.store_version == 3


async def test_redrawing_a_block_is_no_news_to_whoever_did_it(shop):
    await shop.draw("api", "api/a.py", ratify=False)
    await shop.reconcile()
    api = (await shop.overview()).blocks[0]
    assert (api.members, api.boundary_version) == (["api/a.py"], 2)
    assert await shop.alerts() == []


async def test_removing_a_block_closes_its_alert_and_a_namesake_starts_afresh(shop):
    shop.save({"api/a.py": None})
    assert (await shop.reconcile()).alerts_raised == 1
    await remove_block(shop.context(), "api", store_version=4)
    assert (await shop.reconcile()).alerts_closed == 1
    await shop.draw("api", "db/")
    await shop.reconcile()
    api = (await shop.overview()).blocks[0]
    assert (api.members, api.boundary_version) == (["db/c.py"], 1)


async def test_members_belong_to_the_brain(new_brain, shop):
    worktree = await new_brain(FILES | {"api/extra.py": "e = 1\n"}, "worktree")
    await worktree.reconcile()
    assert (await shop.reconcile()).outcome == "unchanged"
    assert len((await worktree.overview()).blocks[0].members) == 3
    assert len((await shop.overview()).blocks[0].members) == 2


async def test_a_checkout_that_is_catching_up_moves_no_boundary(shop):
    shop.save({"api/a.py": None})
    shop.index.ingest()
    early = await shop.reconcile(Lag(behind=True))
    assert (early.outcome, early.complete) == ("unchanged", False)
    assert (await shop.reconcile()).boundaries_moved == 1
