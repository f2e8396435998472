"""A brain's alerts in the ledger."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, fields

from sqlalchemy import ColumnElement, bindparam, delete, func, insert, or_, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from brains.callers import DAEMON, Caller
from brains.errors import NotFound
from brains.ledger.ledger import Ledger, Transaction
from brains.ledger.tables.upkeep import alert_drops, alerts
from brains.reconcile.triage import Alert, AlertChanges, Finding, Topic, triage

_FIELDS = [field.name for field in fields(Alert)]
_SELECT = select(*(alerts.c[name] for name in _FIELDS))


@dataclass(frozen=True, slots=True)
class AlertPage:
    alerts: list[Alert]
    total: int
    dropped: int  # how many the cap has ever pushed out


class Alerts:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    async def raise_alert(
        self, brain_id: str, kind: str, subject: str, message: str, *, urgent: bool = False
    ) -> None:
        """Open an alert, or count one more occurrence of it."""
        finding = Finding(kind, subject, message, urgent)
        async with self._ledger.writing(DAEMON) as tx:
            before = await read_alerts(tx.connection, brain_id)
            sequence = await tx.audit("alert.raise", subject=brain_id, kind=kind)
            changes = triage(before, events=[finding], now=tx.now, sequence=sequence)
            await write_alerts(tx, brain_id, changes)

    async def resolve(self, brain_id: str, kind: str, subject: str) -> bool:
        """Close an alert. If there is none, this only reads, so it can follow every success."""
        topic = Finding(kind, subject, "").topic
        this = select(alerts.c.id).filter_by(brain_id=brain_id, **topic._asdict())
        async with self._ledger.reading() as connection:
            if await connection.scalar(this) is None:
                return False
        async with self._ledger.writing(DAEMON) as tx:
            before = await read_alerts(tx.connection, brain_id)
            sequence = await tx.audit("alert.resolve", subject=brain_id, kind=kind)
            changes = triage(before, closed=[topic], now=tx.now, sequence=sequence)
            await write_alerts(tx, brain_id, changes)
        return True

    async def acknowledge(self, caller: Caller, brain_id: str, ids: Collection[str]) -> int:
        """Take alerts off the open list until they have news. Returns how many were open."""
        caller.require_operator("acknowledge alerts")
        wanted = set(ids)
        async with self._ledger.writing(caller) as tx:
            known = (await read_alerts(tx.connection, brain_id)).values()
            if unknown := wanted - {alert.id for alert in known}:
                raise NotFound(
                    f"There is no alert {min(unknown)!r}. Nothing was acknowledged.",
                    "It may have closed by itself. `gardener alerts` lists the open ones.",
                )
            news = sorted(each.id for each in known if each.id in wanted and not each.acknowledged)
            if news:
                await tx.connection.execute(
                    update(alerts).where(alerts.c.id.in_(news)).values(acknowledged=True)
                )
                await tx.audit("alert.acknowledge", subject=brain_id, ids=news)
        return len(news)

    async def list(
        self,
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
        async with self._ledger.reading() as connection:
            rows = await connection.execute(_SELECT.where(*visible).order_by(*order))
            found = [Alert(**row) for row in rows.mappings()]
            dropped = await _drops(connection, brain_id)
        return AlertPage(found[offset:][:limit], len(found), dropped or 0)

    async def counts(
        self, brain_ids: Collection[str], caller: Caller = DAEMON
    ) -> dict[str, Counter[str]]:
        """For each of these brains, how many alerts of each kind are open."""
        counts: dict[str, Counter[str]] = {brain_id: Counter() for brain_id in brain_ids}
        group = alerts.c.brain_id, alerts.c.kind
        query = select(*group, func.count()).where(*_visible(caller, brain_ids, False))
        async with self._ledger.reading() as connection:
            for brain_id, kind, count in await connection.execute(query.group_by(*group)):
                counts[brain_id][kind] = count
        return counts


async def read_alerts(connection: AsyncConnection, brain_id: str) -> dict[Topic, Alert]:
    """All of a brain's alerts, the acknowledged and the dropped too."""
    rows = await connection.execute(_SELECT.where(alerts.c.brain_id == brain_id))
    return {alert.topic: alert for alert in (Alert(**row) for row in rows.mappings())}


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
