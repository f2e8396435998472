from datetime import timedelta

import pytest

from brains.alerts import acknowledge_alerts
from brains.callers import Caller
from brains.files.roots import Place
from brains.index.snapshot import Lag
from brains.ledger.audit import verify
from brains.memory import writes
from brains.memory.model import Draft
from brains.memory.reads import get_memory
from brains.memory.search import anchored_to, check_plan, constraints_on_callees
from tests.support.repos import commit, git, make_repo

ADA, BOT = Caller("ada", "operator"), Caller("bot")
RETRY = "def retry(call):\n    for attempt in range(3):\n        call(attempt)\n    return False\n"
TAX = "def tax(price):\n    return price * rate_for(price.country)\n"


@pytest.fixture
async def shop(new_brain):
    return await new_brain({"net.py": RETRY, "tax.py": TAX})


@pytest.fixture
async def memory(shop):
    return await shop.remember("Calls to the bank are tried 3 times.", "net.py::retry")


async def test_one_alert_opens_and_closes_by_itself(ledger, shop, memory):
    shop.touched = "withhold"
    assert (await shop.reconcile()).outcome == "unchanged"
    shop.save({"net.py": RETRY.replace("False", "None")})
    assert (await shop.reconcile()).alerts_raised == 1
    [alert] = await shop.alerts()
    assert (alert.kind, alert.subject, alert.urgent) == ("stale_memory", memory.id, False)
    assert "net.py::retry changed" in alert.message
    assert "bank" not in alert.message

    sequence = await ledger.sequence()
    shop.save({"net.py": "import os\n\n" + RETRY.replace("False", "None")})
    assert (await shop.reconcile()).outcome == "unchanged"
    shop.restart()
    assert (await shop.reconcile()).outcome == "unchanged"
    assert await ledger.sequence() == sequence

    shop.save({"net.py": RETRY})
    assert (await shop.reconcile()).alerts_closed == 1
    assert await shop.alerts() == []
    assert (await shop.overview()).store_version == 0
    assert (await verify(ledger)).ok


async def test_losing_a_stated_fact_is_urgent_and_undoes_an_acknowledgement(ledger, shop, memory):
    shop.touched = "withhold"
    shop.save({"net.py": RETRY.replace("False", "None")})
    await shop.reconcile()
    [first] = await shop.alerts()
    await acknowledge_alerts(ledger, ADA, shop.brain_id, [first.id])
    assert (await shop.reconcile()).outcome == "unchanged"
    assert await shop.alerts() == []

    shop.save({"net.py": RETRY.replace("3", "5")})
    await shop.reconcile()
    [again] = await shop.alerts()
    assert (again.id, again.count, again.urgent) == (first.id, 2, True)


SETTLING = {
    "verify": lambda context, id: writes.verify(context, id),
    "correct": lambda context, id: writes.correct(context, id, 1, "The bank is called once."),
    "reject": lambda context, id: writes.reject(context, id),
    "forget": lambda context, id: writes.forget(context, id),
    "replace": lambda context, id: writes.remember(context, Draft("It is queued.", supersedes=id)),
}


async def subjects(shop):
    return {alert.subject for alert in await shop.alerts()}


@pytest.mark.parametrize("verb", SETTLING)
@pytest.mark.parametrize("code", [RETRY.replace("False", "None"), None], ids=["edited", "deleted"])
async def test_a_verb_that_settles_a_memory_closes_its_alert_at_once(shop, memory, verb, code):
    shop.touched = "label" if code is None else "withhold"
    other = await shop.remember("Failures are swallowed.", "net.py::retry")
    shop.save({"net.py": code})
    assert (await shop.reconcile()).alerts_raised == 2
    await SETTLING[verb](shop.context(), memory.id)
    assert await subjects(shop) == {other.id}
    assert (await shop.reconcile()).outcome == "unchanged"


async def test_an_agent_s_correction_closes_the_alert_once_it_is_approved(shop, memory):
    shop.save({"net.py": RETRY.replace("3", "5")})
    await shop.reconcile()
    proposal = await writes.correct(shop.context(BOT), memory.id, 1, "The bank gets 5 tries.")
    await writes.pin(shop.context(), memory.id)
    assert (proposal.status, await subjects(shop)) == ("pending", {memory.id})
    await writes.approve(shop.context(), proposal.id)
    assert await subjects(shop) == set()


async def test_verifying_a_decision_that_is_due_closes_its_alert(shop):
    decision = await shop.remember("No caching yet.", kind="decision", revisit_when="tax.py::tax")
    shop.save({"tax.py": TAX.replace("*", "+")})
    await shop.reconcile()
    assert await subjects(shop) == {decision.id}
    await writes.verify(shop.context(), decision.id)
    assert await subjects(shop) == set()


async def test_verifying_after_the_code_came_back_closes_the_alert(shop, memory):
    shop.save({"net.py": None})
    assert (await shop.reconcile()).alerts_raised == 1
    shop.save({"net.py": RETRY})
    await writes.verify(shop.context(), memory.id)
    assert await subjects(shop) == set()


async def test_what_cannot_be_checked_neither_opens_nor_closes_an_alert(shop, memory):
    await shop.remember("Tax depends on the buyer's country.", "tax.py::tax")
    shop.save({"net.py": None})
    await shop.reconcile()
    away = await shop.reconcile(Lag(unreachable=frozenset({"shop"})))
    assert (away.outcome, away.complete) == ("unchanged", False)
    shop.save({"tax.py": "def tax(price:\n    return price * (\n"})
    assert (await shop.reconcile()).outcome == "unchanged"
    assert [alert.subject for alert in await shop.alerts()] == [memory.id]


async def test_code_that_this_branch_never_had_raises_no_alert(shop):
    make_repo(shop.folder)
    git(shop.folder, "switch", "-qc", "feature")
    commit(shop.folder, {"new.py": "def launch(rocket):\n    rocket.ignite()\n"})
    await shop.remember("Launching cannot be undone.", "new.py::launch")
    taxed = await shop.remember("Tax depends on the buyer's country.", "tax.py::tax")
    git(shop.folder, "switch", "-q", "main")
    shop.save({"tax.py": None})
    await shop.reconcile()
    assert [alert.subject for alert in await shop.alerts()] == [taxed.id]


async def test_two_worktrees_disagree(new_brain, shop, memory):
    worktree = await new_brain({"net.py": RETRY.replace("3", "5")}, "worktree")
    assert (await worktree.reconcile()).alerts_raised == 1
    assert (await shop.reconcile()).outcome == "unchanged"
    assert await shop.alerts() == []


async def test_only_served_memories_alert_and_private_ones_only_to_their_author(shop):
    mine = await shop.remember("I keep misreading this.", "net.py", caller=BOT, scope="private")
    waiting = await shop.remember("Keep it short.", "net.py", caller=BOT, kind="constraint")
    assert (mine.status, waiting.status) == ("active", "pending")
    shop.save({"net.py": None})
    await shop.reconcile()
    for reader, expected in ((BOT, [mine.id]), (ADA, [mine.id]), (Caller("other"), [])):
        assert [alert.subject for alert in await shop.alerts(reader)] == expected


async def test_a_move_is_recorded_and_followed_after_a_rewrite_and_a_restart(shop, memory):
    shop.save({"net.py": "x = 1\n", "bank/client.py": RETRY})
    outcome = await shop.reconcile()
    assert (outcome.anchors_moved, outcome.alerts_raised) == (1, 0)

    shop.save({"bank/client.py": "async def retry(job, *, queue):\n    await queue.put(job)\n"})
    shop.restart()
    await shop.context().project()
    assert shop.brain.hints == {
        Place(None, "net.py", "retry"): Place(None, "bank/client.py", "retry")
    }
    [anchor] = (await get_memory(shop.context(), memory.id)).anchors
    assert (anchor.freshness, anchor.path) == ("changed", "bank/client.py")

    shop.save({"net.py": RETRY, "bank/client.py": None})
    await shop.reconcile()
    shop.restart()
    await shop.context().project()
    assert shop.brain.hints == {}


async def test_code_that_turns_up_in_an_uncited_file_closes_the_alert(shop, memory):
    shop.save({"net.py": None})
    assert (await shop.reconcile()).alerts_raised == 1
    shop.save({"elsewhere.py": RETRY})
    assert (await shop.reconcile()).alerts_closed == 1


async def test_only_a_refuted_memory_alerts_and_its_alert_quotes_nothing(shop, memory):
    shop.save({"paging.py": "PAGE_SIZE = 50\n"})
    stated = await shop.remember("PAGE_SIZE is 50.")
    await shop.reconcile()
    shop.save({"net.py": RETRY.replace("False", "None"), "paging.py": "PAGE_SIZE = 100\n"})
    await shop.reconcile()
    [alert] = await shop.alerts()
    assert (alert.subject, alert.urgent) == (stated.id, True)
    assert "a value that it states no longer holds in paging.py" in alert.message
    assert "PAGE_SIZE" not in alert.message
    counts = await shop.reconciler.support(shop.context())
    assert counts == dict.fromkeys(counts, 0) | {"touched": 1, "refuted": 1}

    shop.touched = "withhold"
    await shop.reconcile()
    assert await subjects(shop) == {memory.id, stated.id}


async def test_an_unrelated_save_judges_nothing_again(shop, memory):
    await shop.remember("`retry` in net.py is slow.")
    await shop.remember("It is all in there.", "net.py")
    shop.save({"net.py": None, "theme.py": "COLOUR = 'red'\n"})
    assert (await shop.reconcile()).alerts_raised == 3

    def work():
        return shop.brain.checker.judged, shop.brain.claim_checker.tested

    before = work()
    shop.save({"theme.py": "COLOUR = 'blue'\n"})
    await shop.reconcile()
    assert work() == before
    shop.save({"tax.py": RETRY})
    await shop.reconcile()
    assert memory.id not in await subjects(shop)


async def test_a_file_s_memories_are_found_without_judging_what_is_gone_elsewhere(shop, memory):
    taxed = await shop.remember("Tax depends on the buyer's country.", "tax.py::tax")
    shop.save({"net.py": None})
    assert [each.id for each in await anchored_to(shop.context(), "tax.py")] == [taxed.id]
    assert shop.brain.checker.judged == 0


async def test_a_constraint_concerns_a_plan_for_the_files_that_call_its_code(shop):
    rule = await shop.remember("Never pass it a closure.", "net.py::retry", kind="constraint")
    shop.save(
        {
            "pay.py": "from net import retry\n\ndef pay():\n    retry(print)\n",
            "ship.py": "def ship():\n    pass  # retry(print)\n",
        }
    )
    [match] = await check_plan(shop.context(), "Tidy up", ["pay.py"])
    assert (match.memory.id, match.score >= 0.8) == (rule.id, True)
    assert await constraints_on_callees(shop.context(), ["ship.py"]) == []


async def test_a_pass_looks_only_at_what_changed(shop, memory):
    await shop.remember("Tax depends on the buyer's country.", "tax.py::tax")
    await shop.remember("Deploys happen on Tuesdays.")
    assert (await shop.reconcile()).appraised == 3
    shop.save({"other.py": "x = 1\n"})
    assert (await shop.reconcile()).appraised == 0
    shop.save({"net.py": RETRY.replace("3", "5")})
    assert (await shop.reconcile()).appraised == 1
    counts = await shop.reconciler.freshness(shop.context())
    assert counts == dict.fromkeys(counts, 0) | {"fresh": 1, "changed": 1, "unanchored": 1}


async def test_more_stale_memories_than_the_cap_settle(shop, monkeypatch):
    monkeypatch.setattr("brains.alerts.MAX_ALERTS", 2)
    for text in ("It never sleeps.", "Errors are swallowed here.", "Billing relies on this loop."):
        await shop.remember(text, "net.py::retry")
    shop.save({"net.py": None})
    assert (await shop.reconcile()).alerts_raised == 3
    shop.restart()
    assert (await shop.reconcile()).outcome == "unchanged"
    assert len(await shop.alerts()) == 2


async def test_a_decision_is_revisited_on_its_date_or_when_its_code_changes(shop, clock):
    date = (clock() + timedelta(days=30)).date()
    dated = await shop.remember("We stay on MySQL.", kind="decision", revisit_when=str(date))
    tied = await shop.remember("No caching yet.", kind="decision", revisit_when="tax.py::tax")
    early = await shop.reconcile()
    assert (early.outcome, early.due_at.date()) == ("unchanged", date)

    clock.skip(days=31)
    assert (await shop.reconcile()).due_at is None
    shop.save({"tax.py": TAX.replace("*", "+")})
    await shop.reconcile()
    found = [(alert.kind, alert.subject) for alert in await shop.alerts()]
    assert found == [("revisit", tied.id), ("revisit", dated.id)]
