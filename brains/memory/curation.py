"""Hourly upkeep: archive what has expired, and queue near-duplicates for a person."""

import asyncio
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice

from brains.callers import DAEMON
from brains.memory import consistency, lifecycle
from brains.memory.model import MemoryLink, Record
from brains.memory.replica import Replica
from brains.memory.transaction import MemoryTransaction, transaction

_COMPARED_AT_MOST = 5000  # of the latest changes; after a restart, these are compared again
_WRITES_AT_ONCE = 100


@dataclass(frozen=True, slots=True)
class Curated:
    archived: int
    duplicates: int  # pairs


class Curator:
    """The hourly pass. One daemon runs it at a time, and decides again under the ledger's lock."""

    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self._compared_until = 0

    async def curate(self, now: datetime) -> Curated:
        await self._replica.save_uses()
        async with self._replica.ledger.turn() as ours:
            if not ours:
                return Curated(0, 0)
            return Curated(await self._archive_expired(now), await self._queue_duplicates())

    async def _archive_expired(self, now: datetime) -> int:
        index = await self._replica.sync()
        due = [record.id for record in index.records.values() if _expired(record, now)]
        archived = 0
        for start in range(0, len(due), _WRITES_AT_ONCE):
            async with transaction(self._replica, DAEMON) as edit:
                for id in due[start : start + _WRITES_AT_ONCE]:
                    if (record := edit.get(id)) and _expired(record, now):
                        await _retire(edit, record)
                        archived += 1
        return archived

    async def _queue_duplicates(self) -> int:
        index = await self._replica.sync()
        changed = list(islice(index.changed_after(self._compared_until), _COMPARED_AT_MOST))
        pairs = 0
        for record in changed:
            await asyncio.sleep(0)  # let requests in
            if record.status == "active" and consistency.near_duplicates(index, record):
                async with transaction(self._replica, DAEMON) as edit:
                    pairs += _link_duplicates(edit, record.id)
        if changed:
            self._compared_until = changed[0].seq
        return pairs


def _expired(record: Record, now: datetime) -> bool:
    ends = record.valid_until
    return record.status in ("active", "pending") and ends is not None and ends <= now


async def _retire(edit: MemoryTransaction, record: Record) -> None:
    if record.status == "active" and record.superseded_by:
        await edit.save(replace(record, status="superseded", served_until=edit.now), "supersede")
    else:
        await lifecycle.archive(edit, record)


def _link_duplicates(edit: MemoryTransaction, id: str) -> int:
    record = edit.get(id)
    if record is None or record.status != "active":
        return 0
    others = consistency.near_duplicates(edit.index, record)
    for other in others:
        lifecycle.link_to(edit, id, MemoryLink(other.id, "duplicate"))
        lifecycle.link_to(edit, other.id, MemoryLink(id, "duplicate"))
    return len(others)
