import random

import pytest

from brains.alerts import acknowledge_alerts, count_alerts, list_alerts, raise_alert, resolve_alert
from brains.callers import Caller
from brains.errors import Forbidden, NotFound
from brains.ledger.projects import Projects

OPERATOR, AGENT = Caller("ada", "operator"), Caller("bot")


@pytest.fixture
def brain(registration):
    return registration.brain_id


async def listed(ledger, brain, **options):
    page = await list_alerts(ledger, OPERATOR, brain, **options)
    return [(alert.subject, alert.count) for alert in page.alerts]


async def test_a_repeat_is_counted_and_brains_are_apart(ledger, brain, register):
    other = (await register("worktree")).brain_id
    for subject in ("a", "a", "b"):
        await raise_alert(ledger, brain, "settings", subject, "Bad.")
    await raise_alert(ledger, brain, "index", "c", "Rebuilt.")
    assert await listed(ledger, brain) == [("c", 1), ("b", 1), ("a", 2)]
    assert await listed(ledger, brain, limit=1, offset=1) == [("b", 1)]
    assert await count_alerts(ledger, [brain, other]) == {
        brain: {"settings": 2, "index": 1},
        other: {},
    }


async def test_resolving_what_is_not_open_writes_nothing(ledger, brain):
    await raise_alert(ledger, brain, "settings", "a", "Bad.")
    assert await resolve_alert(ledger, brain, "settings", "a")
    sequence = await ledger.sequence()
    assert not await resolve_alert(ledger, brain, "settings", "a")
    assert await ledger.sequence() == sequence
    assert await listed(ledger, brain) == []


async def test_an_acknowledgement_holds_until_there_is_news(ledger, brain):
    await raise_alert(ledger, brain, "settings", "a", "Bad.")
    [alert] = (await list_alerts(ledger, AGENT, brain)).alerts
    assert await acknowledge_alerts(ledger, OPERATOR, brain, [alert.id]) == 1
    await raise_alert(ledger, brain, "settings", "a", "Bad.")
    assert await listed(ledger, brain) == []
    assert await listed(ledger, brain, acknowledged=True) == [("a", 2)]
    await raise_alert(ledger, brain, "settings", "a", "Worse.")
    assert await listed(ledger, brain) == [("a", 3)]


async def test_a_refused_acknowledgement_changes_nothing(ledger, brain, register):
    await raise_alert(ledger, brain, "settings", "a", "Bad.")
    [alert] = (await list_alerts(ledger, AGENT, brain)).alerts
    with pytest.raises(Forbidden):
        await acknowledge_alerts(ledger, AGENT, brain, [alert.id])
    with pytest.raises(NotFound):
        await acknowledge_alerts(ledger, OPERATOR, brain, [alert.id, "a_\0"])
    with pytest.raises(NotFound):
        await acknowledge_alerts(ledger, OPERATOR, (await register("other")).brain_id, [alert.id])
    assert await listed(ledger, brain) == [("a", 1)]


async def test_drops_are_counted(ledger, brain, monkeypatch):
    monkeypatch.setattr("brains.alerts.MAX_ALERTS", 2)
    for subject in "abcd":
        await raise_alert(ledger, brain, "file", subject, "Bad.")
    assert await listed(ledger, brain) == [("d", 1), ("c", 1)]
    assert (await list_alerts(ledger, OPERATOR, brain)).dropped == 2


async def test_text_that_a_database_cannot_hold_is_escaped(ledger, brain):
    await raise_alert(ledger, brain, "file", "caf\udce9", "Bad\0.")
    assert await listed(ledger, brain) == [(r"caf\udce9", 1)]
    assert await resolve_alert(ledger, brain, "file", "caf\udce9")


async def test_long_subjects_are_cut_and_stay_apart(ledger, brain):
    start = random.Random(1).randbytes(5000).hex()
    for end in "ab":
        await raise_alert(ledger, brain, "file", start + end, "Bad.")
    assert await resolve_alert(ledger, brain, "file", start + "a")
    assert [len(subject) for subject, _ in await listed(ledger, brain)] == [500]


async def test_alerts_go_with_their_brain(ledger, brain, register):
    other = (await register("worktree")).brain_id
    for each in (brain, other):
        await raise_alert(ledger, each, "file", "a", "Bad.")
    await Projects(ledger).drop_brain(brain)
    assert await count_alerts(ledger, [brain, other]) == {brain: {}, other: {"file": 1}}
