"""Changing memories: each saved record commits with its audit row."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace

from sqlalchemy import delete

from brains.callers import Caller
from brains.ledger.ledger import Transaction
from brains.ledger.tables import decisions
from brains.memory import codec
from brains.memory.index import MemoryIndex
from brains.memory.model import Record
from brains.memory.replica import Position, Replica


class MemoryTransaction:
    """One transaction. `index` is the ledger as it began; `get` also sees what was saved."""

    def __init__(self, tx: Transaction, index: MemoryIndex) -> None:
        self.tx = tx
        self.index = index
        self.caller = tx.caller
        self.now = tx.now
        self.saved: dict[str, Record] = {}
        self.refusal_ids: list[str] = []  # of those that it added
        self.decision: int | None = None  # its number, if it can be undone
        self._stored: dict[str, Record | None] = {}  # what the tables hold of staged records

    def get(self, id: str) -> Record | None:
        return self.saved.get(id) or self.index.records.get(id)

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

    def stage_together(self, records: Sequence[Record], action: str, project_id: str) -> None:
        """Upkeep that is no event of any one memory: one audit row, and `updated_at` stays."""
        if not records:
            return
        seq = self.tx.audit_later(action, project_id, None, {"ids": [each.id for each in records]})
        for record in records:
            self._stored.setdefault(record.id, self.get(record.id))
            self.saved[record.id] = replace(record, seq=seq)

    async def erase_decisions(self, id: str) -> None:
        """For a purge: their reasons may quote the text."""
        await self.tx.connection.execute(delete(decisions).filter_by(memory_id=id))

    async def flush(self) -> None:
        stored, self._stored = self._stored, {}
        changes = [(before, self.saved[id]) for id, before in stored.items()]
        await codec.store(self.tx.connection, changes)


@asynccontextmanager
async def transaction(replica: Replica, caller: Caller) -> AsyncIterator[MemoryTransaction]:
    """Holds the ledger's lock. Keep slow work, such as parsing files, outside it."""
    await replica.sync()  # first, so that no other daemon waits while this one catches up
    async with replica.ledger.writing(caller) as tx:
        start = Position(tx.sequence, tx.hash)
        edit = MemoryTransaction(tx, await replica.sync_to(tx.connection, start))
        yield edit
        await edit.flush()
    replica.take(start, Position(tx.sequence, tx.hash), list(edit.saved.values()))
