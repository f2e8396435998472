"""The memories of one ledger: everything that a door may ask of them."""

import builtins
from collections.abc import AsyncIterator, Collection, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple, get_args

from brains.anchors.verdicts import STALE, Freshness
from brains.callers import Caller
from brains.clock import Clock, utc_now
from brains.errors import Forbidden
from brains.index.embedder import Embedder
from brains.index.vectors import Vector
from brains.ledger.ledger import Ledger
from brains.memory import (
    amending,
    authority,
    forgetting,
    gate,
    lifecycle,
    listing,
    refusals,
    review,
    search,
)
from brains.memory.curation import Curated, Curator
from brains.memory.desk import Desk, Edit, visible
from brains.memory.history import history_of
from brains.memory.limits import in_utc, one_of
from brains.memory.local.follower import Follower
from brains.memory.model import (
    Draft,
    Fate,
    History,
    Kind,
    Match,
    Memory,
    Page,
    Refusal,
    ReviewItem,
    Status,
    Waiting,
)
from brains.memory.presenting import Scene
from brains.memory.records import Record
from brains.memory.serving import Reading
from brains.memory.viewpoint import Viewpoint

_USED = 0.3  # a memory that only trails in an answer keeps fading


class Mark(NamedTuple):
    """How far a reader of `Memories.records` has come."""

    copy: object
    sequence: int


class Changed(NamedTuple):
    records: list[Record]
    mark: Mark
    whole: bool  # these are all the records, so the reader starts afresh


class Memories:
    """A verb's `revision` and `seen` are those that the caller read. None skips that check."""

    def __init__(self, ledger: Ledger, copy_path: Path, *, clock: Clock = utc_now) -> None:
        self._ledger = ledger
        self._follower = Follower(ledger, copy_path)
        self.desk = Desk(ledger, self._follower, clock)
        self._curator = Curator(self.desk)

    # Reading

    async def search(
        self,
        view: Viewpoint,
        caller: Caller,
        query: str,
        *,
        vector: Vector | None = None,
        limit: int = 10,
        paths: Sequence[str] = (),
        kinds: Collection[Kind] = (),
        valid_at: datetime | None = None,
        known_at: datetime | None = None,
        all_projects: bool = False,
    ) -> list[Match]:
        scene = await self._scene(view, caller)
        reading = replace(
            scene.reading,
            valid_at=in_utc(valid_at),
            known_at=in_utc(known_at),
            all_projects=all_projects,
        )
        matches = await search.search(
            replace(scene, reading=reading),
            query,
            vector=vector,
            limit=limit,
            paths=paths,
            kinds=kinds,
            last_used=self._follower.last_used,
        )
        self._follower.use((m.memory.id for m in matches if m.score >= _USED), reading.now)
        return matches

    async def check_plan(
        self,
        view: Viewpoint,
        caller: Caller,
        text: str,
        paths: Sequence[str] = (),
        *,
        vector: Vector | None = None,
        limit: int = 20,
    ) -> list[Match]:
        """The constraints, decisions and failures that bear on a proposed change."""
        scene = await self._scene(view, caller)
        return await listing.bearing_on(scene, text, paths, vector, limit, self._follower.last_used)

    async def anchored_to(self, view: Viewpoint, caller: Caller, path: str) -> list[Memory]:
        """The current memories that cite a file, or whose code has moved there."""
        scene = await self._scene(view, caller)
        return [scene.show(*each) for each in await search.citing(scene, [path])]

    async def governing(self, view: Viewpoint, caller: Caller) -> list[Memory]:
        """The pinned memories, then the constraints, by authority."""
        scene = await self._scene(view, caller)
        records = filter(scene.admits, scene.holdings.governing())
        return await scene.show_all(sorted(records, key=authority.rank, reverse=True))

    async def fates(self, view: Viewpoint, caller: Caller, ids: Iterable[str]) -> list[Fate]:
        """What became of memories that the caller was given earlier."""
        return await listing.fates(await self._scene(view, caller), ids)

    async def get(self, view: Viewpoint, caller: Caller, id: str) -> Memory:
        scene = await self._scene(view, caller, inspecting=True)
        return await scene.explain(visible(scene.reading, scene.holdings.records.get(id)))

    async def history(self, view: Viewpoint, caller: Caller, id: str) -> History:
        scene = await self._scene(view, caller, inspecting=True)
        record = visible(scene.reading, scene.holdings.records.get(id))
        async with self._ledger.reading() as connection:
            return await history_of(connection, record)

    async def list(
        self,
        view: Viewpoint,
        caller: Caller,
        *,
        status: Status = "active",
        freshness: Collection[Freshness] = (),
        kind: Kind | None = None,
        limit: int = 100,
        offset: int = 0,
    ) -> Page[Memory]:
        """Newest first. Under a `freshness` filter, those that lost a fact come before the rest."""
        one_of("status", status, get_args(Status))
        scene = await self._scene(view, caller, inspecting=True)
        return await listing.page(scene, status, freshness, kind, limit, offset)

    async def waiting(self, project_id: str) -> Waiting:
        return review.count(await self._follower.follow(), project_id)

    async def records(self, project_id: str, since: Mark | None = None) -> Changed:
        """For upkeep and export, never for an agent: a project's records of any status."""
        holdings = await self._follower.follow()
        whole = since is None or since.copy is not holdings.identity
        after = 0 if since is None or whole else since.sequence
        changed = [*holdings.changed_after(after)]
        mark = Mark(holdings.identity, changed[0].seq if changed else after)
        return Changed([r for r in reversed(changed) if r.project_id == project_id], mark, whole)

    # Writing

    async def remember(
        self, view: Viewpoint, caller: Caller, draft: Draft, *, dry_run: bool = False
    ) -> Memory:
        _require_reach(view, caller)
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
        _require_reach(view, caller)
        async with self._ledger.reading() as connection:
            return await refusals.of_project(connection, view.project_id)

    async def lift(self, view: Viewpoint, caller: Caller, id: str) -> builtins.list[Refusal]:
        """`id` is a refusal's, or that of the memory that left it."""
        caller.require_operator("lift a refusal")
        _require_reach(view, caller)
        async with self._ledger.writing(caller) as tx:
            return await refusals.lift(tx, view.project_id, id)

    # Upkeep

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

    async def _scene(self, view: Viewpoint, caller: Caller, *, inspecting: bool = False) -> Scene:
        _require_reach(view, caller)
        holdings = await self._follower.follow()
        reading = Reading(caller, view.project_id, self.desk.clock(), inspecting=inspecting)
        return Scene(holdings, view, reading)

    async def _active(self, view: Viewpoint, caller: Caller, id: str) -> Record:
        scene = await self._scene(view, caller, inspecting=True)
        record = visible(scene.reading, scene.holdings.records.get(id))
        lifecycle.require_active(record)
        return record

    @asynccontextmanager
    async def _changing(
        self, view: Viewpoint, caller: Caller, id: str, revision: int | None, seen: str | None
    ) -> AsyncIterator[tuple[Edit, Record]]:
        _require_reach(view, caller)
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


def _require_reach(view: Viewpoint, caller: Caller) -> None:
    if not caller.reaches(view.project_id):
        raise Forbidden(
            "This token does not reach this project.", "Ask an operator for one that does."
        )
