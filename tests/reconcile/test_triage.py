from dataclasses import replace

from brains.alerts import MAX_ALERTS, Finding, Topic, compare, triage
from brains.clock import utc_now


class Board:
    """Applies what `triage` decides, as the ledger would."""

    def __init__(self):
        self.alerts, self.sequence, self.drops = {}, 0, 0

    def apply(self, **what):
        self.sequence += 1
        changes = triage(self.alerts, now=utc_now(), sequence=self.sequence, **what)
        self.alerts |= {alert.topic: alert for alert in changes.saved}
        for alert in changes.deleted:
            del self.alerts[alert.topic]
        self.drops += changes.drops
        return changes

    def reconcile(self, findings):
        news, over = compare(self.alerts, {finding.topic: finding for finding in findings})
        return self.apply(standing=news, closed=over)

    def acknowledge(self, finding):
        self.alerts[finding.topic] = replace(self.alerts[finding.topic], acknowledged=True)

    @property
    def listed(self):
        return {alert.subject for alert in self.alerts.values() if not alert.dropped}


def findings(count, start=0):
    return [Finding("stale", f"{n:04}", "Stale.") for n in range(start, start + count)]


def test_the_cap_drops_the_acknowledged_and_then_the_oldest():
    board = Board()
    old, newer = findings(2, 900), findings(MAX_ALERTS - 2)
    board.apply(events=old[:1])
    board.apply(events=old[1:])
    board.apply(events=newer)
    board.acknowledge(newer[7])
    changes = board.apply(events=findings(2, 1000))
    assert {alert.subject for alert in changes.deleted} == {"0007", "0900"}
    assert (len(board.alerts), board.drops) == (MAX_ALERTS, 2)


def test_more_findings_than_the_cap_do_not_flap():
    board, stale = Board(), findings(MAX_ALERTS + 100)
    board.reconcile(stale)
    again = board.reconcile(stale)
    assert (again.saved, again.deleted) == ([], [])
    assert (len(board.listed), board.drops) == (MAX_ALERTS, 100)


def test_dropped_findings_come_back_when_there_is_room_unless_acknowledged():
    board, stale = Board(), findings(MAX_ALERTS + 2)
    board.reconcile(stale[:MAX_ALERTS])
    board.acknowledge(stale[5])
    board.reconcile(stale)
    assert {"0000", "0005"}.isdisjoint(board.listed)
    board.reconcile(stale[:10])
    assert board.listed == {finding.subject for finding in stale[:10]} - {"0005"}


def test_of_one_age_the_urgent_stay():
    board = Board()
    board.reconcile([Finding("stale", "0000", "Lost.", urgent=True), *findings(MAX_ALERTS, 1)])
    assert "0000" in board.listed
    assert "0001" not in board.listed


def test_what_cannot_be_checked_neither_opens_nor_closes():
    board = Board()
    board.reconcile(findings(2))
    unknown = {Topic("stale", "0000"): None, Topic("stale", "0009"): None}
    assert compare(board.alerts, unknown) == ([], [Topic("stale", "0001")])
