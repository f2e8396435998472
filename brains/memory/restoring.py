"""Restoring a backup in a SQLite ledger's place. The work is done on a copy, moved in last."""

import asyncio
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from uuid import uuid4

from sqlalchemy import insert, select, update

from brains.callers import Caller
from brains.clock import utc_now
from brains.errors import InvalidInput
from brains.ledger import audit
from brains.ledger.backup import BackupFolder, Unsound, copy_ledger, drafting, put_in_place, reading
from brains.ledger.ledger import Ledger, Transaction
from brains.ledger.tables import brains, head, project_keys, projects
from brains.memory import codec, lifecycle, refusals
from brains.memory.model import Record, Refusal
from brains.memory.replica import Replica
from brains.memory.transaction import MemoryTransaction, transaction

_REFUSALS = f"SELECT {', '.join(codec.REFUSAL_COLUMNS)}, lifted_seq FROM refusals"
_ENDED = "SELECT id, status FROM memories WHERE status IN ('rejected', 'forgotten')"
_WITHDRAWN = (
    "SELECT memory_id, digest, text = '' FROM memory_revisions WHERE withdrawn OR text = ''"
)


@dataclass(frozen=True, slots=True)
class Restored:
    memories: int  # that are active
    refusals_carried: int
    memories_ended: int  # since the backup, and so again
    replaced: Path | None  # where the ledger that was there is kept
    unread: list[Path]  # refusals that only these hold could not be carried


async def restore(
    file: Path, ledger: Path, caller: Caller, daemon_id: str, *, force: bool = False
) -> Restored:
    """Replace `ledger`, which nobody may have open. `force` accepts a broken audit chain."""
    caller.require_operator("restore a backup")
    if not file.is_file():
        raise InvalidInput(f"There is no file {file}.", "Give the path of a backup.")
    backups, place = BackupFolder(ledger), ledger.resolve()
    with drafting(place.parent) as copy:
        await asyncio.to_thread(copy_ledger, file, copy)
        draft = Ledger(copy)
        replica = Replica(draft, copy.with_name("search.db"))
        try:
            await _check_chain(draft, file, force=force)
            tombstones = _Tombstones()
            await asyncio.to_thread(tombstones.read, copy)
            if tombstones.unread:
                raise Unsound(file, "its memories cannot be read")
            replaced = (
                await asyncio.to_thread(backups.set_aside, utc_now()) if place.exists() else None
            )
            for backup in backups.all():
                await asyncio.to_thread(tombstones.read, backup.path)
            async with transaction(replica, caller) as edit:
                await _begin_anew(edit.tx, daemon_id)
                carried = await tombstones.apply(edit)
                records = (edit.index.records | edit.saved).values()
        finally:
            await replica.close()
            await draft.close()
        whole = copy.with_name("whole.db")
        await asyncio.to_thread(copy_ledger, copy, whole)
        await asyncio.to_thread(put_in_place, whole, place)
    active = sum(record.status == "active" for record in records)
    return Restored(active, carried, len(edit.saved), replaced, sorted(tombstones.unread))


async def _check_chain(draft: Ledger, file: Path, *, force: bool) -> None:
    chain = await audit.verify(draft)
    if not (chain.ok or force):
        raise InvalidInput(
            f"The audit chain of {file} is broken. {chain.reason} Nothing was changed.",
            "Use an earlier backup, or pass --force to accept this one as it is.",
        )


async def _begin_anew(tx: Transaction, daemon_id: str) -> None:
    """Give the ledger a new id: its chain parts here from the one that any replica followed."""
    was = await tx.connection.scalar(select(head.c.ledger_id))
    await tx.connection.execute(update(head), {"ledger_id": uuid4().hex})
    await tx.audit("ledger.restore", ledger=was)
    # On a new machine, brains find their projects again by their names.
    if len(set(await tx.connection.scalars(select(brains.c.daemon_id)))) == 1:
        await tx.connection.execute(update(brains), {"daemon_id": daemon_id})


class _Tombstones:
    """What people have refused, forgotten and purged, read from some ledgers to apply to another.

    Nothing brings such a memory back, so what any copy says of it still holds, and copies are
    simply added up. Only a refusal can be lifted.
    """

    def __init__(self) -> None:
        self.unread: set[Path] = set()  # in whole or in part
        self._refusals: dict[str, Refusal] = {}
        self._lifted: set[str] = set()
        self._ended: dict[str, set[str]] = {"rejected": set(), "forgotten": set()}
        self._withdrawn: dict[str, set[str]] = defaultdict(set)  # digests, by memory
        self._erased: dict[str, set[str]] = defaultdict(set)
        self._project_names: dict[str, str] = {}
        self._project_keys: dict[str, set[str]] = defaultdict(set)

    def read(self, ledger: Path) -> None:
        """Takes what can still be read of one that is damaged, or is of a newer Gardener."""
        for *values, lifted in self._rows(ledger, _REFUSALS):
            row = dict(zip(codec.REFUSAL_COLUMNS, values, strict=True))
            row["refused_at"] = datetime.fromisoformat(row["refused_at"]).replace(tzinfo=UTC)
            refusal = codec.refusal_from(row)
            self._refusals[refusal.id] = refusal
            if lifted is not None:
                self._lifted.add(refusal.id)
        for id, status in self._rows(ledger, _ENDED):
            self._ended[status].add(id)
        for id, digest, erased in self._rows(ledger, _WITHDRAWN):
            (self._erased if erased else self._withdrawn)[id].add(digest)
        self._project_names.update(self._rows(ledger, "SELECT id, name FROM projects"))
        for id, key in self._rows(ledger, "SELECT project_id, key FROM project_keys"):
            self._project_keys[id].add(key)

    async def apply(self, edit: MemoryTransaction) -> int:
        """Returns how many refusals the ledger lacked. `edit.saved` has the memories it changed."""
        carried = 0
        for refusal in self._refusals.values():
            if refusal.id in self._lifted:
                continue
            refusal = replace(refusal, project_id=await self._project(edit.tx, refusal.project_id))
            carried += await refusals.keep(edit.tx, refusal)
            self._reach_copies(edit, refusal)
        for id in list(edit.index.records):
            await self._end(edit, id)
        return carried

    def _reach_copies(self, edit: MemoryTransaction, refusal: Refusal) -> None:
        """The ledger that forgot a text may never have held this one's memories of it."""
        if refusal.reason != "forgotten":
            return
        purged = refusal.digest in self._erased[refusal.memory_id]
        for copy in edit.index.with_text(refusal.digest):
            if refusals.ends(refusal, copy):
                (self._erased if purged else self._withdrawn)[copy.id].add(refusal.digest)

    async def _end(self, edit: MemoryTransaction, id: str) -> None:
        def record() -> Record:
            return edit.saved.get(id) or edit.index.records[id]

        if erased := self._erased[id] & {each.digest for each in record().revisions if each.text}:
            await lifecycle.withdraw(edit, record(), erased, purge=True)
        if record().status == "forgotten":
            return
        served = {each.digest for each in record().revisions if not each.withdrawn}
        if id in self._ended["forgotten"]:
            await lifecycle.withdraw(edit, record(), served, purge=False)
        elif withdrawn := self._withdrawn[id] & served:
            await lifecycle.withdraw(edit, record(), withdrawn, purge=False)
        if id in self._ended["rejected"] and record().status not in self._ended:
            await lifecycle.end(edit, record(), "rejected")
            await lifecycle.close_proposals(edit, id)

    async def _project(self, tx: Transaction, id: str) -> str:
        """That project here: by its id, its places or its name. One that is newer is added."""
        name, keys = self._project_names.get(id, id), sorted(self._project_keys[id])
        for query in (
            select(projects.c.id).filter_by(id=id),
            select(project_keys.c.project_id).where(project_keys.c.key.in_(keys)),
            select(projects.c.id).filter_by(name=name),
        ):
            if found := await tx.connection.scalar(query):
                return str(found)
        row = {"id": id, "name": name, "store_version": 0, "created_at": tx.now}
        await tx.connection.execute(insert(projects), row)
        for key in keys:
            await tx.connection.execute(insert(project_keys), {"key": key, "project_id": id})
        await tx.audit("project.create", project_id=id, name=name)
        return id

    def _rows(self, ledger: Path, query: str) -> Iterator[Any]:
        try:
            with reading(ledger) as connection:
                yield from connection.execute(query)
        except sqlite3.Error:
            self.unread.add(ledger)
