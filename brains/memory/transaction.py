"""Changing memories: each saved record commits with its audit row."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from brains.callers import Caller
from brains.clock import Clock
from brains.errors import NotFound
from brains.ledger.ledger import Ledger, Transaction
from brains.memory import codec
from brains.memory.model import Record
from brains.memory.replica import Follower, Holdings, Position
from brains.memory.serving import Reading, admits


class MemoryTransaction:
    """One transaction. `holdings` is the ledger as it began; `get` also sees what was saved."""

    def __init__(self, tx: Transaction, holdings: Holdings) -> None:
        self.tx = tx
        self.holdings = holdings
        self.caller = tx.caller
        self.now = tx.now
        self.saved: dict[str, Record] = {}
        self._stored: dict[str, Record | None] = {}  # what the tables hold of staged records

    def get(self, id: str) -> Record | None:
        return self.saved.get(id) or self.holdings.records.get(id)

    def find(self, project_id: str, id: str) -> Record:
        return visible(Reading(self.caller, project_id, self.now, inspecting=True), self.get(id))

    async def save(self, record: Record, action: str, **detail: object) -> Record:
        record = self.stage(record, action, **detail)
        await self.flush()
        return record

    def stage(self, record: Record, action: str, **detail: object) -> Record:
        """Like `save`, but it reaches the tables with the next flush. Many then cost as one."""
        detail = {"revision": record.latest.number, "status": record.status} | detail
        seq = self.tx.audit_later(f"memory.{action}", record.project_id, record.id, detail)
        self._stored.setdefault(record.id, self.get(record.id))
        self.saved[record.id] = replace(record, seq=seq, updated_at=self.now)
        return self.saved[record.id]

    async def flush(self) -> None:
        stored, self._stored = self._stored, {}
        changes = [(before, self.saved[id]) for id, before in stored.items()]
        await codec.store(self.tx.connection, changes)


@dataclass(frozen=True, slots=True)
class Desk:
    ledger: Ledger
    follower: Follower
    clock: Clock

    @asynccontextmanager
    async def editing(self, caller: Caller) -> AsyncIterator[MemoryTransaction]:
        await self.follower.follow()  # first, so that no other daemon waits while this catches up
        async with self.ledger.writing(caller) as tx:
            start = Position(tx.sequence, tx.hash)
            edit = MemoryTransaction(tx, await self.follower.follow_to(tx.connection, start))
            yield edit
            await edit.flush()
        self.follower.take(start, Position(tx.sequence, tx.hash), list(edit.saved.values()))


def visible(reading: Reading, record: Record | None) -> Record:
    """The error is the same for a memory that is withheld as for one that never was."""
    if record is None or not admits(reading, record):
        raise NotFound("There is no such memory here.", "Find its id with `gardener memory list`.")
    return record
