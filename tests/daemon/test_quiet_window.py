"""When reconciles run, on the shipped window of 45 seconds and an injected clock."""

import pytest

from tests.support.daemons import until
from tests.support.repos import make_repo, write

BEFORE, AFTER = "def retries():\n    return 3\n", "def retries():\n    return 5\n"


@pytest.fixture
async def shop(garden, tmp_path):
    """A reconciled brain with one fresh memory."""
    repo = make_repo(tmp_path / "shop", {"a.py": BEFORE})
    await garden.start("[tending]\nmax_warm_brains = 1\n")
    await garden.add("shop", repo)
    await garden.remember("shop", "A request is retried 3 times.", "a.py::retries")
    await garden.call("POST", "/v1/brains/shop/reconcile")
    garden.supervisor("shop").stats.reconciles.clear()
    return repo


async def edit(garden, repo, files):
    write(repo, files)
    await garden.recall("shop", "retries")


async def reconciled(garden, times=1):
    stats = garden.supervisor("shop").stats
    await until(lambda: stats.reconciles.total() == times)
    return stats.last_reconcile_outcome


async def test_the_alert_follows_the_quiet_window_and_closes_by_itself(garden, shop, advance):
    assert (await garden.status("shop"))["reconcile"]["due_at"] is None
    await edit(garden, shop, {"a.py": AFTER})
    for number in range(3):
        await advance(30)
        await edit(garden, shop, {"other.txt": f"edit {number}"})
    assert await garden.alerts("shop") == []
    assert (await garden.status("shop"))["reconcile"]["due_at"]

    await advance(45)
    assert await reconciled(garden) == "applied"
    assert [alert["kind"] for alert in await garden.alerts("shop")] == ["stale_memory"]

    await edit(garden, shop, {"a.py": BEFORE})
    await advance(45)
    assert await reconciled(garden, 2) == "applied"
    assert await garden.alerts("shop") == []
    assert (await garden.status("shop"))["reconcile"]["due_at"] is None


async def test_a_ledger_write_requests_a_reconcile(garden, shop, advance):
    await garden.remember("shop", "Deploys happen on Fridays.")
    await advance(45)
    assert await reconciled(garden) == "unchanged"


async def test_it_yields_to_a_lease_and_tries_again_a_window_later(garden, shop, advance):
    await garden.call("POST", "/v1/brains/shop/lease", {})
    await edit(garden, shop, {"a.py": AFTER})
    await advance(45)
    assert await reconciled(garden) == "yielded"
    await advance(45)
    assert await reconciled(garden, 2) == "yielded"
    assert await garden.alerts("shop") == []

    await garden.call("DELETE", "/v1/brains/shop/lease")
    await advance(45)
    assert await reconciled(garden, 3) == "applied"
    assert len(await garden.alerts("shop")) == 1


async def test_a_requested_reconcile_survives_eviction(garden, shop, advance, tmp_path):
    await edit(garden, shop, {"a.py": AFTER})
    await garden.add("blog", make_repo(tmp_path / "blog", {"b.txt": "post"}))
    await advance(45)
    assert await reconciled(garden) == "applied"
    status = await garden.status("shop")
    assert (status["state"], status["open_alerts"]) == ("cold", 1)


async def test_a_requested_reconcile_survives_a_restart(garden, shop, advance):
    await edit(garden, shop, {"a.py": AFTER})
    await garden.stop()
    await garden.start()
    await garden.reaches("shop", "watching")
    await advance(45)
    assert await reconciled(garden) == "applied"
    assert (await garden.status("shop"))["open_alerts"] == 1


async def test_an_hour_of_churn_raises_an_alert(garden, shop, advance):
    for number in range(125):
        await edit(garden, shop, {f"other{number % 2}.txt": f"edit {number}"})
        await advance(30)
    alerts = await until(lambda: garden.alerts("shop"))
    assert [alert["kind"] for alert in alerts] == ["reconcile_overdue"]
    await advance(45)
    await reconciled(garden)
    await garden.supervisor("shop").alerts.flush()
    assert await garden.alerts("shop") == []
