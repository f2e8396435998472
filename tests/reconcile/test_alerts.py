import random

import pytest

from brains.callers import Caller
from brains.errors import Forbidden, NotFound
from brains.ledger.projects import Projects
from brains.reconcile.alerts import AlertStore

OPERATOR, AGENT = Caller("ada", "operator"), Caller("bot")


@pytest.fixture
def alerts(ledger):
    return AlertStore(ledger)


@pytest.fixture
def brain(registration):
    return registration.brain_id


async def listed(alerts, brain, **options):
    page = await alerts.list(OPERATOR, brain, **options)
    return [(alert.subject, alert.count) for alert in page.alerts]


async def test_a_repeat_is_counted_and_brains_are_apart(alerts, brain, register):
    other = (await register("worktree")).brain_id
    for subject in ("a", "a", "b"):
        await alerts.raise_alert(brain, "settings", subject, "Bad.")
    await alerts.raise_alert(brain, "index", "c", "Rebuilt.")
    assert await listed(alerts, brain) == [("c", 1), ("b", 1), ("a", 2)]
    assert await listed(alerts, brain, limit=1, offset=1) == [("b", 1)]
    assert await alerts.counts([brain, other]) == {brain: {"settings": 2, "index": 1}, other: {}}


async def test_resolving_what_is_not_open_writes_nothing(ledger, alerts, brain):
    await alerts.raise_alert(brain, "settings", "a", "Bad.")
    assert await alerts.resolve(brain, "settings", "a")
    sequence = await ledger.sequence()
    assert not await alerts.resolve(brain, "settings", "a")
    assert await ledger.sequence() == sequence
    assert await listed(alerts, brain) == []


async def test_an_acknowledgement_holds_until_there_is_news(alerts, brain):
    await alerts.raise_alert(brain, "settings", "a", "Bad.")
    [alert] = (await alerts.list(AGENT, brain)).alerts
    assert await alerts.acknowledge(OPERATOR, brain, [alert.id]) == 1
    await alerts.raise_alert(brain, "settings", "a", "Bad.")
    assert await listed(alerts, brain) == []
    assert await listed(alerts, brain, acknowledged=True) == [("a", 2)]
    await alerts.raise_alert(brain, "settings", "a", "Worse.")
    assert await listed(alerts, brain) == [("a", 3)]


async def test_a_refused_acknowledgement_changes_nothing(alerts, brain, register):
    await alerts.raise_alert(brain, "settings", "a", "Bad.")
    [alert] = (await alerts.list(AGENT, brain)).alerts
    with pytest.raises(Forbidden):
        await alerts.acknowledge(AGENT, brain, [alert.id])
    with pytest.raises(NotFound):
        await alerts.acknowledge(OPERATOR, brain, [alert.id, "a_\0"])
    with pytest.raises(NotFound):
        await alerts.acknowledge(OPERATOR, (await register("other")).brain_id, [alert.id])
    assert await listed(alerts, brain) == [("a", 1)]


async def test_drops_are_counted(alerts, brain, monkeypatch):
    monkeypatch.setattr("brains.reconcile.alerts.MAX_ALERTS", 2)
    for subject in "abcd":
        await alerts.raise_alert(brain, "file", subject, "Bad.")
    assert await listed(alerts, brain) == [("d", 1), ("c", 1)]
    assert (await alerts.list(OPERATOR, brain)).dropped == 2


async def test_text_that_a_database_cannot_hold_is_escaped(alerts, brain):
    await alerts.raise_alert(brain, "file", "caf\udce9", "Bad\0.")
    assert await listed(alerts, brain) == [(r"caf\udce9", 1)]
    assert await alerts.resolve(brain, "file", "caf\udce9")


async def test_long_subjects_are_cut_and_stay_apart(alerts, brain):
    start = random.Random(1).randbytes(5000).hex()
    for end in "ab":
        await alerts.raise_alert(brain, "file", start + end, "Bad.")
    assert await alerts.resolve(brain, "file", start + "a")
    assert [len(subject) for subject, _ in await listed(alerts, brain)] == [500]


async def test_alerts_go_with_their_brain(ledger, alerts, brain, register):
    other = (await register("worktree")).brain_id
    for each in (brain, other):
        await alerts.raise_alert(each, "file", "a", "Bad.")
    await Projects(ledger).drop_brain(brain)
    assert await alerts.counts([brain, other]) == {brain: {}, other: {"file": 1}}
