"""What people have refused, forgotten and purged, read from some ledgers and applied to another.

Nothing brings such a memory back, so what any copy says of it still holds, and copies are simply
added up. Only a refusal can be lifted.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from sqlalchemy import insert, select

from brains.ledger.backup import reading
from brains.ledger.ledger import Transaction
from brains.ledger.tables import project_keys, projects
from brains.memory import codec, forgetting, lifecycle, refusals
from brains.memory.model import Record, Refusal
from brains.memory.transaction import MemoryTransaction

_REFUSALS = f"SELECT {', '.join(codec.REFUSAL_COLUMNS)}, lifted_seq FROM refusals"
_ENDED = "SELECT id, status FROM memories WHERE status IN ('rejected', 'forgotten')"
_WITHDRAWN = (
    "SELECT memory_id, digest, text = '' FROM memory_revisions WHERE withdrawn OR text = ''"
)


class Tombstones:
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
        for id in list(edit.holdings.records):
            await self._end(edit, id)
        return carried

    def _reach_copies(self, edit: MemoryTransaction, refusal: Refusal) -> None:
        """The ledger that forgot a text may never have held this one's memories of it."""
        if refusal.reason != "forgotten":
            return
        purged = refusal.digest in self._erased[refusal.memory_id]
        for copy in edit.holdings.with_text(refusal.digest):
            beyond = copy.scope == "global" and refusal.scope != "global"
            if refusals.covers(refusal, copy) and not beyond:
                (self._erased if purged else self._withdrawn)[copy.id].add(refusal.digest)

    async def _end(self, edit: MemoryTransaction, id: str) -> None:
        def record() -> Record:
            return edit.saved.get(id) or edit.holdings.records[id]

        if erased := self._erased[id] & {each.digest for each in record().revisions if each.text}:
            await forgetting.withdraw(edit, record(), erased, purge=True)
        if record().status == "forgotten":
            return
        served = {each.digest for each in record().revisions if not each.withdrawn}
        if id in self._ended["forgotten"]:
            await forgetting.withdraw(edit, record(), served, purge=False)
        elif withdrawn := self._withdrawn[id] & served:
            await forgetting.withdraw(edit, record(), withdrawn, purge=False)
        if id in self._ended["rejected"] and record().status not in self._ended:
            await forgetting.end(edit, record(), "rejected")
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
