"""Leases: requests that a project's reconciles wait while someone edits. They block no edit."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import delete, insert, select
from sqlalchemy.ext.asyncio import AsyncConnection

from brains.callers import Caller
from brains.errors import Conflict, InvalidInput
from brains.ledger.ledger import Ledger
from brains.ledger.tables import leases

DEFAULT_TTL_S = 900
MAX_TTL_S = 86_400
_CLOCK_SLACK = timedelta(minutes=1)


@dataclass(frozen=True, slots=True)
class Lease:
    holder: str
    taken_at: datetime
    expires_at: datetime

    def is_live(self, now: datetime) -> bool:
        """A clock that was set back ends the lease, which it would otherwise prolong."""
        return self.taken_at - _CLOCK_SLACK <= now < self.expires_at


async def current_lease(ledger: Ledger, project_id: str) -> Lease | None:
    async with ledger.reading() as connection:
        return await live_lease(connection, project_id, await ledger.now(connection))


async def take_lease(
    ledger: Ledger, caller: Caller, project_id: str, ttl_s: float = DEFAULT_TTL_S
) -> Lease:
    """Take the lease, or renew one's own."""
    if not 0 < ttl_s <= MAX_TTL_S:
        raise InvalidInput(
            f"A lease cannot last {ttl_s:g} seconds.",
            f"Give more than 0 and at most {MAX_TTL_S}, and renew it if you need longer.",
        )
    async with ledger.writing(caller) as tx:
        held = await live_lease(tx.connection, project_id, tx.now)
        if held and held.holder != caller.name:
            raise _held_by_another(held)
        lease = Lease(caller.name, tx.now, tx.now + timedelta(seconds=ttl_s))
        await tx.connection.execute(delete(leases).filter_by(project_id=project_id))
        await tx.connection.execute(
            insert(leases).values(
                project_id=project_id,
                holder=lease.holder,
                taken_at=lease.taken_at,
                expires_at=lease.expires_at,
            )
        )
        action = "lease.renew" if held else "lease.take"
        await tx.audit(action, project_id=project_id, ttl_s=ttl_s)
    return lease


async def release_lease(ledger: Ledger, caller: Caller, project_id: str) -> None:
    """End one's own lease; an operator may end anyone's. With none live, do nothing."""
    async with ledger.writing(caller) as tx:
        held = await live_lease(tx.connection, project_id, tx.now)
        if held is None:
            return
        if held.holder != caller.name and not caller.is_operator:
            raise _held_by_another(held)
        await tx.connection.execute(delete(leases).filter_by(project_id=project_id))
        await tx.audit("lease.release", project_id=project_id, holder=held.holder)


async def live_lease(connection: AsyncConnection, project_id: str, now: datetime) -> Lease | None:
    query = select(leases.c.holder, leases.c.taken_at, leases.c.expires_at)
    row = (await connection.execute(query.filter_by(project_id=project_id))).first()
    lease = Lease(*row) if row else None
    return lease if lease and lease.is_live(now) else None


def _held_by_another(lease: Lease) -> Conflict:
    return Conflict(
        f"{lease.holder} holds the lease until {lease.expires_at:%Y-%m-%dT%H:%M:%SZ}.",
        "Wait for it, or have an operator run `gardener lease release`.",
    )
