"""Which alerts open, repeat, close and are dropped. Pure."""

import hashlib
import secrets
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple

MAX_ALERTS = 500

_SUBJECT_CHARACTERS = 500  # PostgreSQL limits the size of an index's entry
_MESSAGE_CHARACTERS = 4000


class Topic(NamedTuple):
    """A brain has at most one alert on a topic."""

    kind: str
    subject: str


@dataclass(frozen=True, slots=True)
class Finding:
    """Something for a person to look at. It never quotes a memory, which may later be withheld."""

    kind: str
    subject: str
    message: str
    urgent: bool = False
    owner: str | None = None  # if set, only this identity and operators see it
    detail: Mapping[str, list[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "subject", _storable(self.subject, _SUBJECT_CHARACTERS))
        object.__setattr__(self, "message", _storable(self.message, _MESSAGE_CHARACTERS))

    @property
    def topic(self) -> Topic:
        return Topic(self.kind, self.subject)


@dataclass(frozen=True, slots=True, kw_only=True)
class Alert:
    id: str
    kind: str
    subject: str
    message: str
    detail: Mapping[str, list[str]]
    urgent: bool
    owner: str | None
    standing: bool  # every reconcile finds it again, and the first that does not closes it
    count: int
    acknowledged: bool
    dropped: bool  # a standing alert past the cap: unlisted, but kept so as not to be raised anew
    opened_at: datetime
    raised_at: datetime
    sequence: int  # the ledger's when it was last raised: an age that no clock can upset

    @property
    def topic(self) -> Topic:
        return Topic(self.kind, self.subject)

    def says(self, finding: Finding) -> bool:
        mine = self.message, self.detail, self.urgent, self.owner
        return mine == (finding.message, finding.detail, finding.urgent, finding.owner)


@dataclass(frozen=True, slots=True)
class AlertChanges:
    saved: list[Alert]
    deleted: list[Alert]
    drops: int


def compare(
    alerts: Mapping[Topic, Alert], findings: Mapping[Topic, Finding | None]
) -> tuple[list[Finding], list[Topic]]:
    """The findings that are news, and the standing alerts whose cause has gone.

    None marks a topic that cannot be judged now: its alert neither opens nor closes.
    """
    news = [
        finding
        for topic, finding in findings.items()
        if finding and not (topic in alerts and alerts[topic].says(finding))
    ]
    over = [topic for topic, alert in alerts.items() if alert.standing and topic not in findings]
    return news, over


def triage(
    alerts: Mapping[Topic, Alert],
    *,
    standing: Iterable[Finding] = (),
    events: Iterable[Finding] = (),
    closed: Iterable[Topic] = (),
    now: datetime,
    sequence: int,
) -> AlertChanges:
    """What to write so that these findings are raised, those topics closed, and the cap kept."""
    after = dict(alerts)
    for topic in closed:
        after.pop(topic, None)
    for findings, stands in ((standing, True), (events, False)):
        for finding in findings:
            earlier = after.get(finding.topic)
            after[finding.topic] = _raised(earlier, finding, stands, now, sequence)
    drops = _keep_to_the_cap(after)
    return AlertChanges(
        saved=[alert for topic, alert in after.items() if alert is not alerts.get(topic)],
        deleted=[alert for topic, alert in alerts.items() if topic not in after],
        drops=drops,
    )


def _raised(
    earlier: Alert | None, finding: Finding, standing: bool, now: datetime, sequence: int
) -> Alert:
    return Alert(
        id=earlier.id if earlier else f"a_{secrets.token_hex(6)}",
        kind=finding.kind,
        subject=finding.subject,
        message=finding.message,
        detail=finding.detail,
        urgent=finding.urgent,
        owner=finding.owner,
        standing=standing,
        count=earlier.count + 1 if earlier else 1,
        # An acknowledgement covers what the person read, and nothing newer.
        acknowledged=earlier is not None and earlier.acknowledged and earlier.says(finding),
        dropped=False,
        opened_at=earlier.opened_at if earlier else now,
        raised_at=now,
        sequence=sequence,
    )


def _keep_to_the_cap(alerts: dict[Topic, Alert]) -> int:
    """Drop what is past the cap and count it, or, if there is room, bring dropped alerts back."""
    first_to_go = sorted(
        alerts.values(),
        key=lambda alert: (not alert.acknowledged, alert.sequence, alert.urgent, alert.topic),
    )
    kept = [alert for alert in first_to_go if not alert.dropped]
    excess = len(kept) - MAX_ALERTS
    if excess < 0:
        waiting = [alert for alert in first_to_go if alert.dropped and not alert.acknowledged]
        for alert in waiting[excess:]:
            alerts[alert.topic] = replace(alert, dropped=False)
        return 0
    for alert in kept[:excess]:
        if alert.standing:
            alerts[alert.topic] = replace(alert, dropped=True)
        else:
            del alerts[alert.topic]
    return excess


def _storable(text: str, limit: int) -> str:
    """An alert may be about the very name or error text that a database cannot hold."""
    encoded = text.replace("\0", r"\x00").encode(errors="backslashreplace")
    if len(text := encoded.decode()) <= limit:
        return text
    return f"{text[: limit - 9]}…{hashlib.sha256(encoded).hexdigest()[:8]}"
