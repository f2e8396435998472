"""Real edits land between a reconcile's plan and its commit, from an inspector."""

import asyncio

import pytest

from brains.alerts import Finding
from brains.blocks.leases import release_lease, take_lease
from brains.callers import Caller
from brains.index.snapshot import Lag
from brains.memory.writes import verify

ADA = Caller("ada", "operator")


@pytest.fixture
async def shop(new_brain):
    """Its next reconcile has an alert to raise."""
    shop = await new_brain({"a.py": "def f():\n    return 30\n"})
    shop.memory = await shop.remember("It always returns 30.", "a.py::f")
    shop.save({"a.py": "def f():\n    return 50\n"})
    return shop


def while_planning(shop, *edits):
    waiting, loop = list(edits), asyncio.get_running_loop()

    def interfere(context):
        if waiting:
            asyncio.run_coroutine_threadsafe(waiting.pop(0)(), loop).result()
        return {}

    shop.restart(interference=interfere)


async def kinds(shop):
    return [alert.kind for alert in await shop.alerts()]


async def test_it_yields_to_a_lease(ledger, shop):
    await take_lease(ledger, ADA, shop.project_id)
    sequence = await ledger.sequence()
    assert (await shop.reconcile()).outcome == "yielded"
    assert await ledger.sequence() == sequence
    await release_lease(ledger, ADA, shop.project_id)
    assert (await shop.reconcile()).outcome == "applied"


async def test_it_yields_to_a_lease_taken_while_it_planned(ledger, shop):
    while_planning(shop, lambda: take_lease(ledger, ADA, shop.project_id))
    assert (await shop.reconcile()).outcome == "yielded"
    assert await kinds(shop) == []


async def test_one_conflict_is_retried(shop):
    while_planning(shop, lambda: shop.draw("all", "."))
    outcome = await shop.reconcile()
    assert (outcome.outcome, outcome.attempts) == ("applied", 2)
    assert (await shop.overview()).blocks[0].members == ["a.py"]


async def test_a_second_conflict_raises_an_alert_that_the_next_pass_closes(shop):
    while_planning(shop, lambda: shop.draw("one", "."), lambda: shop.draw("two", "."))
    assert (await shop.reconcile()).outcome == "conflict"
    assert await kinds(shop) == ["reconcile_conflict"]
    assert (await shop.reconcile()).outcome == "applied"
    assert await kinds(shop) == ["stale_memory"]


async def test_a_memory_verified_meanwhile_gets_no_alert(shop):
    while_planning(shop, lambda: verify(shop.context(), shop.memory.id))
    outcome = await shop.reconcile()
    assert (outcome.outcome, outcome.attempts) == ("unchanged", 2)


async def test_another_memory_written_meanwhile_is_no_conflict(shop):
    while_planning(shop, lambda: shop.remember("Deploys happen on Tuesdays."))
    outcome = await shop.reconcile()
    assert (outcome.outcome, outcome.attempts) == ("applied", 1)


async def test_an_inspector_s_findings_stand_until_it_no_longer_finds_them(shop):
    found = [Finding("lint", "a.py:1", "Odd.")]
    shop.restart(lint=lambda context: {finding.topic: finding for finding in found})
    await shop.reconcile()
    found.clear()
    await shop.reconcile(Lag(behind=True))
    assert "lint" in await kinds(shop)
    await shop.reconcile()
    assert await kinds(shop) == ["stale_memory"]
