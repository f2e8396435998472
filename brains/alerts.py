"""Alerts: what a person should look at in one brain.

`compare` and `triage` decide, with no I/O, which alerts open, repeat, close and are dropped. The
rest reads and writes them in the ledger, and needs no open brain.
"""

import hashlib
import secrets
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import ColumnElement, bindparam, delete, func, insert, or_, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from brains.callers import DAEMON, Caller
from brains.errors import Conflict, NotFound
from brains.ledger.ledger import Ledger, Transaction
from brains.ledger.tables import alert_drops, alerts, memories

# The kinds of alert whose subject is the id of a memory.
STALE_MEMORY = "stale_memory"
REVISIT = "revisit"

MAX_ALERTS = 500

_SUBJECT_CHARACTERS = 500  # PostgreSQL limits the size of an index's entry
_MESSAGE_CHARACTERS = 4000


class Topic(NamedTuple):
    """What an alert is about. A brain has at most one alert on a topic."""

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
class StoredAlert:
    """An alert as the ledger holds it. The attributes are named as the table's columns."""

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
    saved: list[StoredAlert]
    deleted: list[StoredAlert]
    drops: int


@dataclass(frozen=True, slots=True)
class AlertPage:
    alerts: list[StoredAlert]
    total: int
    dropped: int  # how many the cap has ever pushed out


def compare(
    alerts: Mapping[Topic, StoredAlert], findings: Mapping[Topic, Finding | None]
) -> tuple[list[Finding], list[Topic]]:
    """The findings that are news, and the standing alerts whose cause has gone.

    None marks a topic that cannot be checked now: its alert neither opens nor closes.
    """
    news = [
        finding
        for topic, finding in findings.items()
        if finding and not (topic in alerts and alerts[topic].says(finding))
    ]
    over = [topic for topic, alert in alerts.items() if alert.standing and topic not in findings]
    return news, over


def triage(
    alerts: Mapping[Topic, StoredAlert],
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
    earlier: StoredAlert | None, finding: Finding, standing: bool, now: datetime, sequence: int
) -> StoredAlert:
    return StoredAlert(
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


def _keep_to_the_cap(alerts: dict[Topic, StoredAlert]) -> int:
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


_FIELDS = [field.name for field in fields(StoredAlert)]
_SELECT = select(*(alerts.c[name] for name in _FIELDS))
_OF_CHANGED_MEMORIES = (
    select(alerts.c.kind, alerts.c.subject)
    .join(memories, memories.c.id == alerts.c.subject)
    .where(alerts.c.brain_id == bindparam("brain_id"), memories.c.seq > alerts.c.sequence)
    .where(or_(alerts.c.kind == STALE_MEMORY, alerts.c.kind == REVISIT))
)


async def raise_alert(
    ledger: Ledger, brain_id: str, kind: str, subject: str, message: str, *, urgent: bool = False
) -> None:
    """Open an alert, or count one more occurrence of it."""
    finding = Finding(kind, subject, message, urgent)
    async with ledger.writing(DAEMON) as tx:
        before = await read_alerts(tx.connection, brain_id)
        sequence = await tx.audit("alert.raise", subject=brain_id, kind=kind)
        changes = triage(before, events=[finding], now=tx.now, sequence=sequence)
        await write_alerts(tx, brain_id, changes)


async def resolve_alert(ledger: Ledger, brain_id: str, kind: str, subject: str) -> bool:
    """Close an alert. If there is none, this only reads, so it can follow every success."""
    topic = Finding(kind, subject, "").topic
    this = select(alerts.c.id).filter_by(brain_id=brain_id, **topic._asdict())
    async with ledger.reading() as connection:
        if await connection.scalar(this) is None:
            return False
    async with ledger.writing(DAEMON) as tx:
        before = await read_alerts(tx.connection, brain_id)
        sequence = await tx.audit("alert.resolve", subject=brain_id, kind=kind)
        changes = triage(before, closed=[topic], now=tx.now, sequence=sequence)
        await write_alerts(tx, brain_id, changes)
    return True


async def acknowledge_alerts(
    ledger: Ledger,
    caller: Caller,
    brain_id: str,
    ids: Collection[str],
    counts: Mapping[str, int] | None = None,
    *,
    acknowledged: bool = True,
) -> int:
    """Take alerts off the open list until they have news, or put them back. Returns how many moved.

    `counts` are those that the caller was shown, by id.
    """
    caller.require_operator("acknowledge alerts")
    wanted = set(ids)
    async with ledger.writing(caller) as tx:
        known = (await read_alerts(tx.connection, brain_id)).values()
        if unknown := wanted - {alert.id for alert in known}:
            raise NotFound(
                f"There is no alert {min(unknown)!r}. Nothing was acknowledged.",
                "It may have closed by itself. `gardener alerts` lists the open ones.",
            )
        chosen = [each for each in known if each.id in wanted]
        for each in chosen:
            if (counts or {}).get(each.id, each.count) != each.count:
                raise Conflict(
                    f"The alert {each.id} has been raised again since it was shown: {each.message}",
                    "Nothing was acknowledged. Look at it again.",
                )
        news = sorted(each.id for each in chosen if each.acknowledged != acknowledged)
        if news:
            await tx.connection.execute(
                update(alerts).where(alerts.c.id.in_(news)).values(acknowledged=acknowledged)
            )
            action = "alert.acknowledge" if acknowledged else "alert.reopen"
            await tx.audit(action, subject=brain_id, ids=news)
    return len(news)


async def list_alerts(
    ledger: Ledger,
    caller: Caller,
    brain_id: str,
    *,
    acknowledged: bool = False,
    limit: int | None = None,
    offset: int = 0,
) -> AlertPage:
    """The open alerts, urgent and then newest first; with `acknowledged`, those ones too."""
    visible = _visible(caller, [brain_id], acknowledged)
    order = alerts.c.acknowledged, alerts.c.urgent.desc(), alerts.c.sequence.desc(), alerts.c.id
    async with ledger.reading() as connection:
        rows = await connection.execute(_SELECT.where(*visible).order_by(*order))
        found = [StoredAlert(**row) for row in rows.mappings()]
        dropped = await _drops(connection, brain_id)
    return AlertPage(found[offset:][:limit], len(found), dropped or 0)


async def count_alerts(
    ledger: Ledger, brain_ids: Collection[str], caller: Caller = DAEMON
) -> dict[str, Counter[str]]:
    """For each of these brains, how many alerts of each kind are open."""
    counts: dict[str, Counter[str]] = {brain_id: Counter() for brain_id in brain_ids}
    group = alerts.c.brain_id, alerts.c.kind
    query = select(*group, func.count()).where(*_visible(caller, brain_ids, False))
    async with ledger.reading() as connection:
        for brain_id, kind, count in await connection.execute(query.group_by(*group)):
            counts[brain_id][kind] = count
    return counts


async def alerts_of_changed_memories(ledger: Ledger, brain_id: str) -> list[Topic]:
    """The alerts about a memory that has been changed since they were last raised."""
    async with ledger.reading() as connection:
        rows = await connection.execute(_OF_CHANGED_MEMORIES, {"brain_id": brain_id})
        return [Topic(*row) for row in rows]


async def read_alerts(connection: AsyncConnection, brain_id: str) -> dict[Topic, StoredAlert]:
    """All of a brain's alerts, the acknowledged and the dropped too."""
    rows = await connection.execute(_SELECT.where(alerts.c.brain_id == brain_id))
    return {alert.topic: alert for alert in (StoredAlert(**row) for row in rows.mappings())}


async def write_alerts(tx: Transaction, brain_id: str, changes: AlertChanges) -> None:
    execute = tx.connection.execute
    if old := [{"old": alert.id} for alert in (*changes.deleted, *changes.saved)]:
        await execute(delete(alerts).where(alerts.c.id == bindparam("old")), old)
    if changes.saved:
        rows = [{name: getattr(alert, name) for name in _FIELDS} for alert in changes.saved]
        await execute(insert(alerts), [row | {"brain_id": brain_id} for row in rows])
    if changes.drops:
        total = (await _drops(tx.connection, brain_id) or 0) + changes.drops
        await execute(delete(alert_drops).filter_by(brain_id=brain_id))
        await execute(insert(alert_drops).values(brain_id=brain_id, total=total))


async def _drops(connection: AsyncConnection, brain_id: str) -> int | None:
    total: int | None = await connection.scalar(
        select(alert_drops.c.total).filter_by(brain_id=brain_id)
    )
    return total


def _visible(
    caller: Caller, brain_ids: Collection[str], acknowledged: bool
) -> list[ColumnElement[bool]]:
    conditions = [alerts.c.brain_id.in_(brain_ids), ~alerts.c.dropped]
    if not acknowledged:
        conditions.append(~alerts.c.acknowledged)
    if not caller.is_operator:
        conditions.append(or_(alerts.c.owner.is_(None), alerts.c.owner == caller.name))
    return conditions
