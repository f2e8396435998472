"""The replica: this process's copy of the ledger's memories, indexed for search.

Every read is served from it, once it has caught up with the ledger. It can always be rebuilt.

A large ledger is loaded in two passes, a page at a time. The first indexes the current texts, which
is all that a search needs. The second, several times slower, reads the records; those that a search
finds meanwhile are read out of turn. Each page is read at the ledger's present position.
"""

import asyncio
import threading
import weakref
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Container, Iterable, Sequence
from contextlib import asynccontextmanager
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from brains.errors import StillLoading
from brains.index.embedder import Embedder, as_words
from brains.index.vectors import Vector
from brains.ledger.ledger import Ledger
from brains.ledger.tables import audit, head
from brains.memory import codec
from brains.memory.codec import AuditRange, SearchText
from brains.memory.index import (
    CountedTexts,
    IndexKey,
    MemoryIndex,
    PendingText,
    ScopeIndex,
)
from brains.memory.model import Record, ScopeKey
from brains.memory.vector_cache import VectorCache

_RECORDS_A_PAGE = 1000  # a read may have to wait for one page
_TEXTS_A_PAGE = 5000  # a ledger with no more memories than this is loaded in one pass
_EMBEDDED_AT_ONCE = 8
_LOADED_AT_ONCE = 1000


class Memories(NamedTuple):
    """All that a read may find: what the ledger holds, and one brain's notes."""

    stored: MemoryIndex
    notes: MemoryIndex

    def get(self, id: str) -> Record | None:
        return self.stored.records.get(id) or self.notes.records.get(id)

    def all(self) -> list[Record]:
        """Of any status, but for notes that have left their files."""
        notes = (each for each in self.notes.records.values() if each.status == "active")
        return [*self.stored.records.values(), *notes]


class Position(NamedTuple):
    """A link of the audit chain. Its hash stands for everything before it."""

    sequence: int
    hash: str


class Cursor(NamedTuple):
    """How far a reader of `Replica.changes` has come."""

    identity: object  # of the index that it read
    sequence: int


class ChangedRecords(NamedTuple):
    records: list[Record]
    cursor: Cursor
    whole: bool  # these are all the records, so the reader starts afresh


class Replica:
    """A `MemoryIndex` that follows a ledger, with each memory's vector and last use."""

    def __init__(self, ledger: Ledger, cache_path: Path) -> None:
        self.index = MemoryIndex()
        self.position: Position | None = None
        self.last_used: dict[str, datetime] = {}
        self.use_counts: Counter[str] = Counter()
        self._unsaved_uses: dict[str, datetime] = {}
        self.ledger = ledger
        self._cache = VectorCache(cache_path)
        self._syncing = asyncio.Lock()
        self._paging = asyncio.Lock()  # so that however many wait for the load, it takes one turn
        self._is_large = False
        self._loading: asyncio.Task[MemoryIndex] | None = None  # for those who do not wait
        self._note_indexes: list[weakref.ref[MemoryIndex]] = []  # of the open brains
        self._vector_lock = threading.Lock()  # so that no vector is kept after its text is gone

    async def sync(self) -> MemoryIndex:
        """The index, with every change that was committed before this call."""
        await self._catch_up()
        while self.index.unread:
            await self._load_next_page()
        return self.index

    async def sync_only(self, ids: Iterable[str]) -> MemoryIndex:
        """As `sync`, but of a large ledger that is being loaded it waits only for these records."""
        await self._catch_up()
        if not self.index.unread:
            return self.index
        if not self._is_large:
            return await self.sync()
        last = self._loading
        if last is None or last.done():
            self._loading = asyncio.create_task(self.sync())
            if last and (failure := last.exception()):  # or damage would pass for a long load
                raise failure
        await self.fill(index := self.index, ids)
        return index

    async def make_searchable(self, index: MemoryIndex, *, whole: bool, at_once: bool) -> None:
        """After `sync_only`: wait for the first pass or, with `whole`, for both."""
        pages = index.unread if whole else index.unindexed
        while pages and not at_once and index is self.index:
            await self._load_next_page()
        if pages:
            raise StillLoading

    async def governing(self) -> list[Record]:
        """The memories that are pinned or are constraints. This waits for no others."""
        index = await self.sync_only(())
        if index.unread:
            async with self.ledger.reading() as connection:
                ids = await codec.governing_ids(connection)
            await self.fill(index, ids)
        return index.governing()

    async def fill(self, index: MemoryIndex, ids: Iterable[str]) -> bool:
        """Read these records out of turn, and those linked to them. False if it lacked none."""
        records, wanted, filled = index.records, set(ids), False
        asked: set[str] = set()
        while index.unread:
            wanted |= {
                link.other_id for id in wanted if id in records for link in records[id].links
            }
            lacking = [id for id in wanted - asked if id not in records][:_RECORDS_A_PAGE]
            if not lacking:
                break
            async with self._caught_up() as connection:
                if index is not self.index:  # the ledger was replaced
                    raise StillLoading
                await self._take_in(index, await codec.with_ids(connection, lacking))
            asked.update(lacking)
            filled |= any(id in records for id in lacking)
        return filled

    async def sync_to(self, connection: AsyncConnection, end: Position) -> MemoryIndex:
        """For a writer, which has locked the ledger at `end` and has written nothing yet."""
        if end != self.position or self.index.unread:
            async with self._syncing:
                await self._reach(connection, end)
                while self.index.unread:
                    await self._load_page(connection)
        return self.index

    def take(self, start: Position, end: Position, written: Sequence[Record]) -> None:
        """Take in a write of our own without reading it back, unless a reader already is."""
        if self.position == start and not self._syncing.locked():
            self._apply(written)
            self.position = end

    async def changes(self, project_id: str, since: Cursor | None = None) -> ChangedRecords:
        """A project's records of any status, oldest change first. Never for an agent."""
        index = await self.sync()
        whole = since is None or since.identity is not index.identity
        after = 0 if since is None or whole else since.sequence
        changed = [*index.changed_after(after)]
        cursor = Cursor(index.identity, changed[0].seq if changed else after)
        return ChangedRecords(
            [r for r in reversed(changed) if r.project_id == project_id], cursor, whole
        )

    def use(self, ids: Iterable[str], now: datetime) -> None:
        for id in ids:
            self.last_used[id] = self._unsaved_uses[id] = now
            self.use_counts[id] += 1

    async def save_uses(self) -> None:
        uses, self._unsaved_uses = self._unsaved_uses, {}
        counts = {id: self.use_counts[id] for id in uses}
        await asyncio.to_thread(self._cache.keep_uses, uses, counts)

    async def close(self) -> None:
        if self._loading:
            self._loading.cancel()
            await asyncio.gather(self._loading, return_exceptions=True)
        await self.save_uses()
        self._cache.close()

    def embed_too(self, notes: MemoryIndex) -> None:
        """Give vectors to a brain's notes as well, for as long as the brain keeps them."""
        self._note_indexes = [each for each in self._note_indexes if each()] + [weakref.ref(notes)]

    @property
    def unembedded(self) -> int:
        return sum(len(index.unembedded) for index in self._indexes())

    @property
    def lacks_many_vectors(self) -> bool:
        return bool(self.index.unread) or len(self.index.unembedded) > _TEXTS_A_PAGE

    def embed_next(self, embedder: Embedder) -> bool:
        """For one thread: embed a few texts that lack this model's vector. True if more do."""
        indexes = self._indexes()
        if indexes[0].unread:
            return False
        for each in indexes:
            if each.model != embedder.identity:
                if each.model:
                    each.drop_vectors()
                self._take_cached_vectors(each, embedder.identity)
                each.model = embedder.identity
        index = next((each for each in indexes if each.unembedded), self.index)
        embedded = 0
        for _ in range(_LOADED_AT_ONCE):
            with index.unembedded.next() as job:
                if job is None or embedded == _EMBEDDED_AT_ONCE:
                    break
                embedded += self._embed(embedder, job)
            index.unembedded.discard((job.scope, job.entry), job)
        return bool(self.unembedded)

    def _indexes(self) -> list[MemoryIndex]:
        return [self.index, *filter(None, (each() for each in self._note_indexes))]

    def _take_cached_vectors(self, index: MemoryIndex, model: str) -> None:
        """All at once, since the queue's turns take a query for each."""
        jobs = index.unembedded.jobs()
        for start in range(0, len(jobs), _LOADED_AT_ONCE):
            batch = jobs[start : start + _LOADED_AT_ONCE]
            cached = self._cache.vectors(model, [job.text for job in batch])
            found: dict[ScopeIndex, dict[int, Vector]] = defaultdict(dict)
            for job in batch:
                if job.text in cached and (slot := job.scope.slots.get(job.entry)) is not None:
                    found[job.scope][slot] = cached[job.text]
                    index.unembedded.discard((job.scope, job.entry), job)
            for scope, vectors in found.items():
                scope.vectors.add(list(vectors), list(vectors.values()))

    def _embed(self, embedder: Embedder, job: PendingText) -> bool:
        """True if the model had to run."""
        scope, entry, text = job
        if entry not in scope.slots:
            return False
        cached = self._cache.vectors(embedder.identity, [text]).get(text)
        vector = embedder.embed(as_words(text)) if cached is None else cached
        with self._vector_lock:
            if (slot := scope.slots.get(entry)) is not None:
                scope.vectors.add([slot], [vector])
                if cached is None:
                    self._cache.keep_vector(embedder.identity, text, vector)
        return cached is None

    async def _catch_up(self) -> None:
        sequence = await self.ledger.sequence()
        if self.position is None or sequence != self.position.sequence:
            async with self._caught_up():
                pass

    @asynccontextmanager
    async def _caught_up(self) -> AsyncIterator[AsyncConnection]:
        """A snapshot of the ledger, at whose position the index stays meanwhile."""
        async with self._syncing, self.ledger.reading() as connection:
            end = await connection.execute(select(head.c.sequence, head.c.hash))
            await self._reach(connection, Position(*end.one()))
            yield connection

    async def _reach(self, connection: AsyncConnection, end: Position) -> None:
        if end == self.position:
            return
        if self.position is not None and await _leads_to(connection, self.position):
            changed = await codec.changed_after(connection, self.position.sequence)
            self._apply(await asyncio.to_thread(changed.records))
        else:
            await self._start_afresh(connection)
        self.position = end

    async def _start_afresh(self, connection: AsyncConnection) -> None:
        index, order = MemoryIndex(), await codec.creation_order(connection)
        self.last_used = await asyncio.to_thread(self._cache.uses) | self.last_used
        self.use_counts |= Counter(await asyncio.to_thread(self._cache.use_counts))
        self._is_large = len(order) > _TEXTS_A_PAGE
        index.unindexed += _pages(order, _TEXTS_A_PAGE) if self._is_large else ()
        index.unread += _pages(order, _RECORDS_A_PAGE) or [AuditRange(0, 0)]
        self.index = index

    async def _load_next_page(self) -> None:
        async with self._paging:
            if self.index.unread:
                async with self._caught_up() as connection:
                    await self._load_page(connection)

    async def _load_page(self, connection: AsyncConnection) -> None:
        """A page is struck off last, so that a failure or a cancellation leaves it to be redone."""
        index = self.index
        if index.unindexed:
            fetched = await codec.current_texts(connection, index.unindexed[0])
            for scope_key, counted in await asyncio.to_thread(_by_scope, fetched, index.records):
                index.scopes[IndexKey(scope_key, current=True)].update(counted)
            index.unindexed.popleft()
        elif index.unread:
            await self._take_in(index, await codec.created_in(connection, index.unread[0]))
            if len(index.unread) == 1:
                index.restore_order()
                texts = [each.text for each in index.unembedded.jobs()]
                await asyncio.to_thread(self._cache.drop_vectors_except, texts)
            index.unread.popleft()

    async def _take_in(self, index: MemoryIndex, fetched: codec.Fetched) -> None:
        records = await asyncio.to_thread(fetched.records)
        index.apply([record for record in records if record.id not in index.records])

    def _apply(self, changed: Sequence[Record]) -> None:
        withdrawn = [
            revision.text
            for record in changed
            if (before := self.index.records.get(record.id))
            for revision in before.revisions
            if not record.servable or not record.revision(revision.number).text
        ]
        self.index.apply(changed)
        if withdrawn:
            with self._vector_lock:
                self._cache.drop_vectors(withdrawn)


def _pages(order: Sequence[int], size: int) -> list[AuditRange]:
    parts = (order[start : start + size] for start in range(0, len(order), size))
    return [AuditRange(part[0], part[-1]) for part in parts]


def _by_scope(
    fetched: codec.FetchedTexts, held: Container[str]
) -> list[tuple[ScopeKey, CountedTexts]]:
    texts: dict[ScopeKey, list[SearchText]] = defaultdict(list)
    for scope_key, text in fetched.texts():
        if text.id not in held:
            texts[scope_key].append(text)
    return [(scope_key, CountedTexts.of(each)) for scope_key, each in texts.items()]


async def _leads_to(connection: AsyncConnection, position: Position) -> bool:
    """False for a ledger that was restored or replaced since the copy was at `position`."""
    if position.sequence == 0:
        return True
    query = select(audit.c.hash).where(audit.c.sequence == position.sequence)
    return bool(await connection.scalar(query) == position.hash)
