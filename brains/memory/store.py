"""The memories of one ledger: the verbs that change them, on top of the reads."""

import builtins
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from brains.anchors.evidence import STALE
from brains.callers import Caller
from brains.clock import Clock, utc_now
from brains.index.embedder import Embedder
from brains.ledger.ledger import Ledger
from brains.memory import amending, forgetting, gate, lifecycle, refusals, review
from brains.memory.curation import Curated, Curator
from brains.memory.model import Draft, Memory, Page, Record, Refusal, ReviewItem
from brains.memory.reader import Reader, require_reach
from brains.memory.serving import Reading
from brains.memory.transaction import Desk, MemoryTransaction, visible
from brains.memory.viewpoint import Viewpoint
from brains.memory.views import Scene


class Cursor(NamedTuple):
    """How far a reader of `Memories.records` has come."""

    copy: object
    sequence: int


class Changed(NamedTuple):
    records: list[Record]
    mark: Cursor
    whole: bool  # these are all the records, so the reader starts afresh


class Memories(Reader):
    """A verb's `revision` and `seen` are those that the caller read. None skips that check."""

    def __init__(self, ledger: Ledger, copy_path: Path, *, clock: Clock = utc_now) -> None:
        super().__init__(ledger, copy_path, clock=clock)
        self.desk = Desk(ledger, self._follower, clock)
        self._curator = Curator(self.desk)

    # Writing

    async def remember(
        self, view: Viewpoint, caller: Caller, draft: Draft, *, dry_run: bool = False
    ) -> Memory:
        require_reach(view, caller)
        admission = await gate.admit(self.desk, view, caller, draft, dry_run=dry_run)
        return await self._answer(view, caller, admission)

    async def verify(
        self,
        view: Viewpoint,
        caller: Caller,
        id: str,
        revision: int | None = None,
        *,
        seen: str | None = None,
        revisit_when: str | None = None,
    ) -> Memory:
        """Still true: add the present code as evidence."""
        record = await self._active(view, caller, id)
        assessed = await amending.reviewed(view, record, revision, seen)
        write = await amending.verification(view, record, assessed, revisit_when, self.desk.clock())
        return await self._answer(view, caller, await gate.admit(self.desk, view, caller, *write))

    async def correct(
        self,
        view: Viewpoint,
        caller: Caller,
        id: str,
        revision: int | None,
        text: str,
        *,
        anchors: Sequence[str] | None = None,
        seen: str | None = None,
    ) -> Memory:
        record = await self._active(view, caller, id)
        assessed = await amending.reviewed(view, record, revision, seen)
        write = amending.correction(view, record, assessed, text, anchors)
        return await self._answer(view, caller, await gate.admit(self.desk, view, caller, *write))

    async def feedback(
        self,
        view: Viewpoint,
        caller: Caller,
        id: str,
        revision: int | None = None,
        *,
        helpful: bool,
        seen: str | None = None,
    ) -> Memory:
        async with self._changing(view, caller, id, revision, seen) as (edit, record):
            record = await lifecycle.feedback(edit, record, helpful=helpful)
        return await self._show(view, caller, record)

    async def supersede(
        self,
        view: Viewpoint,
        caller: Caller,
        id: str,
        revision: int | None = None,
        *,
        by: str,
        seen: str | None = None,
    ) -> Memory:
        async with self._changing(view, caller, id, revision, seen) as (edit, record):
            record = await lifecycle.supersede(edit, view, record, edit.find(view.project_id, by))
        return await self._show(view, caller, record)

    # Governing

    async def review(
        self, view: Viewpoint, caller: Caller, *, limit: int = 100, offset: int = 0
    ) -> Page[ReviewItem]:
        caller.require_operator("review memories")
        scene = await self._scene(view, caller, inspecting=True)
        return Page(*await review.queue(scene, limit, offset))

    async def approve(
        self,
        view: Viewpoint,
        caller: Caller,
        id: str,
        revision: int | None = None,
        *,
        seen: str | None = None,
    ) -> Memory:
        caller.require_operator("approve a memory")
        async with self._changing(view, caller, id, revision, seen) as (edit, record):
            record = await lifecycle.approve(edit, record)
        return await self._show(view, caller, record)

    async def keep(
        self,
        view: Viewpoint,
        caller: Caller,
        id: str,
        revision: int | None = None,
        *,
        seen: str | None = None,
    ) -> Memory:
        """Dismiss a dispute, and the marks of conflict or duplication."""
        caller.require_operator("settle a dispute")
        async with self._changing(view, caller, id, revision, seen) as (edit, record):
            record = await lifecycle.keep(edit, record)
        return await self._show(view, caller, record)

    async def pin(
        self,
        view: Viewpoint,
        caller: Caller,
        id: str,
        revision: int | None = None,
        *,
        pinned: bool = True,
        seen: str | None = None,
    ) -> Memory:
        caller.require_operator("pin a memory")
        async with self._changing(view, caller, id, revision, seen) as (edit, record):
            record = await lifecycle.pin(edit, record, pinned=pinned)
        return await self._show(view, caller, record)

    async def reject(
        self,
        view: Viewpoint,
        caller: Caller,
        id: str,
        revision: int | None = None,
        *,
        seen: str | None = None,
    ) -> Memory:
        caller.require_operator("reject a memory")
        async with self._changing(view, caller, id, revision, seen) as (edit, record):
            record = await forgetting.reject(edit, record)
        return await self._show(view, caller, record)

    async def forget(
        self,
        view: Viewpoint,
        caller: Caller,
        id: str,
        revision: int | None = None,
        *,
        purge: bool = False,
        seen: str | None = None,
    ) -> Memory:
        caller.require_operator("forget a memory")
        async with self._changing(view, caller, id, revision, seen) as (edit, record):
            record = await forgetting.forget(edit, record, purge=purge)
        memory = await self._show(view, caller, record)
        if not purge:
            return memory
        scrubbed = await self._ledger.scrub()
        holdings = await self._follower.follow()
        digests = [each.digest for each in record.revisions]
        backups = tuple(map(str, await self._ledger.backups_holding(digests)))
        note = forgetting.what_remains(holdings, record, backups, scrubbed=scrubbed)
        return replace(memory, note=note, backups=backups)

    async def refusals(self, view: Viewpoint, caller: Caller) -> builtins.list[Refusal]:
        caller.require_operator("list refusals")
        require_reach(view, caller)
        async with self._ledger.reading() as connection:
            return await refusals.of_project(connection, view.project_id)

    async def lift(self, view: Viewpoint, caller: Caller, id: str) -> builtins.list[Refusal]:
        """`id` is a refusal's, or that of the memory that left it."""
        caller.require_operator("lift a refusal")
        require_reach(view, caller)
        async with self._ledger.writing(caller) as tx:
            return await refusals.lift(tx, view.project_id, id)

    # Upkeep

    async def load(self) -> None:
        """Build the local copy now, which the first read would otherwise wait for."""
        await self._follower.follow()

    async def records(self, project_id: str, since: Cursor | None = None) -> Changed:
        """For upkeep and export, never for an agent: a project's records of any status."""
        holdings = await self._follower.follow()
        whole = since is None or since.copy is not holdings.identity
        after = 0 if since is None or whole else since.sequence
        changed = [*holdings.changed_after(after)]
        mark = Cursor(holdings.identity, changed[0].seq if changed else after)
        return Changed([r for r in reversed(changed) if r.project_id == project_id], mark, whole)

    async def curate(self, now: datetime) -> Curated:
        return await self._curator.curate(now)

    @property
    def unembedded(self) -> int:
        return len(self._follower.holdings.unembedded)

    def embed_next(self, embedder: Embedder) -> bool:
        """For one thread: embed a few texts that lack this model's vector. True if more do."""
        return self._follower.embed_next(embedder)

    async def close(self) -> None:
        await self._follower.close()

    async def _active(self, view: Viewpoint, caller: Caller, id: str) -> Record:
        scene = await self._scene(view, caller, inspecting=True)
        record = visible(scene.reading, scene.holdings.records.get(id))
        lifecycle.require_active(record)
        return record

    @asynccontextmanager
    async def _changing(
        self, view: Viewpoint, caller: Caller, id: str, revision: int | None, seen: str | None
    ) -> AsyncIterator[tuple[MemoryTransaction, Record]]:
        require_reach(view, caller)
        async with self.desk.editing(caller) as edit:
            record = edit.find(view.project_id, id)
            if seen is not None or len(record.revisions) > 1 or revision not in (None, 1):
                await amending.reviewed(view, record, revision, seen)
            yield edit, record

    async def _show(self, view: Viewpoint, caller: Caller, record: Record) -> Memory:
        """The write has committed, so its answer must not depend on the ledger again."""
        reading = Reading(caller, view.project_id, self.desk.clock(), inspecting=True)
        [memory] = await Scene(self._follower.holdings, view, reading).show_all([record])
        return memory

    async def _answer(self, view: Viewpoint, caller: Caller, admission: gate.Admission) -> Memory:
        memory = await self._show(view, caller, admission.record)
        note = admission.note or memory.note
        if admission.repeat and memory.status == "active" and memory.freshness in STALE:
            note = (
                "This memory exists, and its code has changed since. If it still holds, verify it."
            )
        text = memory.text or admission.offered.text
        return replace(memory, text=text, repeat=admission.repeat, note=note)
