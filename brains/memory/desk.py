"""Changing memories: each saved record commits with its audit row."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from brains.callers import Caller
from brains.clock import Clock
from brains.errors import NotFound
from brains.ledger.ledger import Ledger, Transaction
from brains.memory import rows
from brains.memory.local.follower import Follower, Position
from brains.memory.local.holdings import Holdings
from brains.memory.records import Record
from brains.memory.serving import Reading, admits


class Edit:
    """One transaction. `holdings` is the ledger as it began; `get` also sees what was saved."""

    def __init__(self, tx: Transaction, holdings: Holdings) -> None:
        self.tx = tx
        self.holdings = holdings
        self.caller = tx.caller
        self.now = tx.now
        self.saved: dict[str, Record] = {}

    def get(self, id: str) -> Record | None:
        return self.saved.get(id) or self.holdings.records.get(id)

    def find(self, project_id: str, id: str) -> Record:
        return visible(Reading(self.caller, project_id, self.now, inspecting=True), self.get(id))

    async def save(self, record: Record, action: str, **detail: object) -> Record:
        seq = await self.tx.audit(
            f"memory.{action}",
            project_id=record.project_id,
            subject=record.id,
            **{"revision": record.latest.number, "status": record.status} | detail,
        )
        record = replace(record, seq=seq, updated_at=self.now)
        await rows.store(self.tx.connection, self.get(record.id), record)
        self.saved[record.id] = record
        return record


@dataclass(frozen=True, slots=True)
class Desk:
    ledger: Ledger
    follower: Follower
    clock: Clock

    @asynccontextmanager
    async def editing(self, caller: Caller) -> AsyncIterator[Edit]:
        await self.follower.follow()  # first, so that no other daemon waits while this catches up
        async with self.ledger.writing(caller) as tx:
            start = Position(tx.sequence, tx.hash)
            edit = Edit(tx, await self.follower.follow_to(tx.connection, start))
            yield edit
        self.follower.take(start, Position(tx.sequence, tx.hash), list(edit.saved.values()))


def visible(reading: Reading, record: Record | None) -> Record:
    """The error is the same for a memory that is withheld as for one that never was."""
    if record is None or not admits(reading, record):
        raise NotFound("There is no such memory here.", "Find its id with `gardener memory list`.")
    return record
