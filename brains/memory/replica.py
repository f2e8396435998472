"""The replica: this process's copy of the ledger's memories, indexed for search.

Every read is served from it, once it has caught up with the ledger. It can always be rebuilt.
"""

import asyncio
import threading
import weakref
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from brains.index.embedder import Embedder, EmbedQueue, as_words
from brains.index.postings import Postings, Scores, Slots
from brains.index.terms import TermCounts, count_terms
from brains.index.vectors import Vectors
from brains.ledger.ledger import Ledger
from brains.ledger.tables import audit, head
from brains.memory import codec
from brains.memory.model import LIVE, WAITING, Record, Revision, ScopeKey, places_of
from brains.memory.vector_cache import VectorCache

_PAGE = 5000  # audit rows; bounds the memory that a rebuild takes beside its result
_EMBEDDED_AT_ONCE = 8
_LOADED_AT_ONCE = 1000


class TextKey(NamedTuple):
    """One text of a memory."""

    id: str
    revision: int


class ScopeIndex:
    """The searchable texts of one scope, apart so that no other's words shift their ranking."""

    def __init__(self) -> None:
        self.postings = Postings()
        self.entries: list[TextKey] = []  # by slot
        self.slots: dict[TextKey, int] = {}  # of the living
        self.vectors = Vectors(sketched=True)
        self.mean_length = 1.0
        self.recorded = np.zeros(0, "datetime64[s]")  # by slot

    def update(self, added: Sequence[tuple[Record, Revision]], removed: Iterable[TextKey]) -> None:
        gone = [self.slots.pop(entry) for entry in removed]
        for record, revision in added:
            entry = TextKey(record.id, revision.number)
            self.slots[entry] = len(self.entries)
            self.entries.append(entry)
        counts = TermCounts.of(count_terms(_keywords(revision)) for _, revision in added)
        self.postings = self.postings.updated(counts, gone)
        times = np.array([int(each.recorded_at.timestamp()) for _, each in added], "datetime64[s]")
        self.recorded = np.concatenate([self.recorded, times])
        lengths = self.postings.lengths[self.postings.alive]
        self.mean_length = max(float(lengths.mean()), 1.0) if len(lengths) else 1.0

    def most_like(self, terms: Iterable[int], limit: int) -> list[TextKey]:
        return [self.entries[slot] for slot in highest(self.postings.scores(terms), limit)]


def highest(scores: Scores, limit: int) -> Slots:
    """The slots with the highest scores above zero, in no order."""
    slots = np.flatnonzero(scores > 0).astype(np.int32)
    if len(slots) <= limit:
        return slots
    return slots[np.argpartition(scores[slots], -limit)[-limit:]]


def _keywords(revision: Revision) -> str:
    """A memory is also found by the names of what it cites."""
    cited = (citation.evidence[0] for citation in revision.citations)
    names = (f"{each.path.rpartition('/')[2]} {each.symbol or ''}" for each in cited if each.given)
    return " ".join([revision.text, *names])


class IndexKey(NamedTuple):
    scope_key: ScopeKey
    current: bool  # past texts have indexes of their own, which only historical reads open


class PendingText(NamedTuple):
    """A text that has no vector yet."""

    scope: ScopeIndex
    entry: TextKey
    text: str


class MemoryIndex:
    """Every record of the ledger, with the ways to find one. Changed only on the event loop.

    Withheld texts are in no `ScopeIndex`, so no search meets them.
    """

    def __init__(self) -> None:
        self.identity = object()  # tells it from a rebuilt copy, without keeping it alive
        self.model: str | None = None  # the embedder that made its vectors
        self.records: dict[str, Record] = {}  # in the order of their last change
        self.scopes: dict[IndexKey, ScopeIndex] = {}
        self.unembedded: EmbedQueue[tuple[ScopeIndex, TextKey], PendingText] = EmbedQueue()
        self.cited_paths: dict[str, Counter[tuple[str | None, str]]] = defaultdict(Counter)
        self._tagged: dict[Hashable, set[str]] = {}
        self._by_digest: dict[str, tuple[str, ...]] = {}

    def apply(self, changed: Sequence[Record]) -> None:
        """Texts are indexed in the order given."""
        added: dict[IndexKey, list[tuple[Record, Revision]]] = defaultdict(list)
        removed: dict[IndexKey, list[TextKey]] = defaultdict(list)
        for record in changed:
            before = self.records.get(record.id)
            was, now = set(_searchable(before)), set(_searchable(record))
            for key, number in was - now:
                removed[key].append(TextKey(record.id, number))
            for key, number in sorted(now - was, key=lambda place: place[1]):
                added[key].append((record, record.revision(number)))
            self._tag(before, record)
        for record in sorted(changed, key=lambda record: record.seq):
            self.records.pop(record.id, None)
            self.records[record.id] = record
        for key in added.keys() | removed.keys():
            scope = self.scopes.get(key) or ScopeIndex()
            scope.update(added[key], removed[key])
            self.scopes[key] = scope
            for entry in removed[key]:
                self.unembedded.discard((scope, entry))
            self._queue(scope, (TextKey(record.id, each.number) for record, each in added[key]))

    def drop_vectors(self) -> None:
        """Queue every text again, so that the vectors of two models never meet."""
        for scope in list(self.scopes.values()):
            scope.vectors = Vectors(sketched=True)
            self._queue(scope, list(scope.slots))

    def restore_order(self) -> None:
        """After records were applied in batches that did not follow their last changes."""
        self.records = dict(sorted(self.records.items(), key=lambda item: item[1].seq))

    def with_text(self, digest: str) -> list[Record]:
        return [self.records[id] for id in self._by_digest.get(digest, ())]

    def citing_path(self, project_id: str, root: str | None, path: str) -> list[Record]:
        return self._with_tag(("path", project_id, root, path))

    def citing_symbol(self, project_id: str, short_name: str) -> list[Record]:
        return self._with_tag(("symbol", project_id, short_name))

    def proposals_for(self, memory_id: str) -> list[Record]:
        return self._with_tag(("target", memory_id))

    def without_claims(self, project_id: str) -> list[Record]:
        """Those with a text whose claims have not been taken, oldest first."""
        return self._with_tag(("no claims", project_id))

    def governing(self) -> list[Record]:
        """Those that are pinned or are constraints."""
        return self._with_tag("governing")

    def needing_attention(self) -> list[Record]:
        """Those that wait, are disputed, or are linked to another."""
        return self._with_tag("attention")

    def changed_after(self, seq: int) -> Iterator[Record]:
        """Latest first."""
        for record in reversed(self.records.values()):
            if record.seq <= seq:
                return
            yield record

    def _queue(self, scope: ScopeIndex, entries: Iterable[TextKey]) -> None:
        for entry in entries:
            text = self.records[entry.id].revision(entry.revision).text
            self.unembedded.put((scope, entry), PendingText(scope, entry, text))

    def _with_tag(self, tag: Hashable) -> list[Record]:
        return sorted((self.records[id] for id in self._tagged.get(tag, ())), key=_age)

    def _tag(self, before: Record | None, record: Record) -> None:
        for revision in record.revisions:
            known = self._by_digest.get(revision.digest, ())
            if record.id not in known:
                self._by_digest[revision.digest] = (*known, record.id)
        was, now = set(_tags(before)), set(_tags(record))
        for tag in was - now:
            self._tagged[tag].remove(record.id)
            if not self._tagged[tag]:
                del self._tagged[tag]
        for tag in now - was:
            self._tagged.setdefault(tag, set()).add(record.id)
        paths = self.cited_paths[record.project_id]
        paths.update(_paths(record))
        for path in _paths(before):
            paths[path] -= 1
            if not paths[path]:
                del paths[path]


def _age(record: Record) -> tuple[object, ...]:
    return record.recorded_at, record.id


def _searchable(record: Record | None) -> Iterator[tuple[IndexKey, int]]:
    if record is not None and record.servable:
        for revision in record.revisions:
            if revision.text and not revision.withdrawn:
                current = record.status == "active" and revision.retired_at is None
                yield IndexKey(record.scope_key, current), revision.number


def _paths(record: Record | None) -> set[tuple[str | None, str]]:
    if record is None:
        return set()
    claimed = (place for claim in record.claims() for place in places_of(claim))
    return {(each.root, each.path) for each in (*(e.place for e in record.evidence()), *claimed)}


def _tags(record: Record | None) -> Iterator[Hashable]:
    if record is None:
        return
    for root, path in _paths(record):
        yield "path", record.project_id, root, path
    names = [each.symbol for each in record.evidence()]
    names += [each.subject for each in record.claims() if each.kind in ("name", "place", "value")]
    for name in filter(None, names):
        yield "symbol", record.project_id, name.rpartition(".")[2]
    if record.status in LIVE and any(each.claims is None for each in record.standing()):
        yield "no claims", record.project_id
    if record.proposal:
        yield "target", record.proposal.id
    active = record.status == "active"
    if active and (record.pinned or record.kind == "constraint"):
        yield "governing"
    if record.status in WAITING or (active and (record.disputed or record.links)):
        yield "attention"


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
        self._note_indexes: list[weakref.ref[MemoryIndex]] = []  # of the open brains
        self._vector_lock = threading.Lock()  # so that no vector is kept after its text is gone

    async def sync(self) -> MemoryIndex:
        """The index, with every change that was committed before this call."""
        sequence = await self.ledger.sequence()
        if self.position is None or sequence != self.position.sequence:
            async with self._syncing, self.ledger.reading() as connection:
                end = await connection.execute(select(head.c.sequence, head.c.hash))
                await self._reach(connection, Position(*end.one()))
        return self.index

    async def sync_to(self, connection: AsyncConnection, end: Position) -> MemoryIndex:
        """For a writer, which has locked the ledger at `end` and has written nothing yet."""
        if end != self.position:
            async with self._syncing:
                await self._reach(connection, end)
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
        await self.save_uses()
        self._cache.close()

    def embed_too(self, notes: MemoryIndex) -> None:
        """Give vectors to a brain's notes as well, for as long as the brain keeps them."""
        self._note_indexes = [each for each in self._note_indexes if each()] + [weakref.ref(notes)]

    @property
    def unembedded(self) -> int:
        return sum(len(index.unembedded) for index in self._indexes())

    def embed_next(self, embedder: Embedder) -> bool:
        """For one thread: embed a few texts that lack this model's vector. True if more do."""
        indexes = self._indexes()
        for each in indexes:
            if each.model not in (None, embedder.identity):
                each.drop_vectors()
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

    def _embed(self, embedder: Embedder, job: PendingText) -> bool:
        """True if the model had to run."""
        scope, entry, text = job
        if entry not in scope.slots:
            return False
        cached = self._cache.vector(embedder.identity, text)
        vector = embedder.embed(as_words(text)) if cached is None else cached
        with self._vector_lock:
            if (slot := scope.slots.get(entry)) is not None:
                scope.vectors.add([slot], [vector])
                if cached is None:
                    self._cache.keep_vector(embedder.identity, text, vector)
        return cached is None

    async def _reach(self, connection: AsyncConnection, end: Position) -> None:
        if end == self.position:
            return
        if self.position is not None and await _leads_to(connection, self.position):
            changed = await codec.changed_after(connection, self.position.sequence)
            self._apply(await asyncio.to_thread(changed.records))
        else:
            await self._rebuild(connection, end)
        self.position = end

    async def _rebuild(self, connection: AsyncConnection, end: Position) -> None:
        index = MemoryIndex()

        def take_in(page: codec.Fetched) -> None:
            index.apply(page.records())

        for after in range(0, end.sequence, _PAGE):
            page = await codec.created_between(connection, after + 1, after + _PAGE)
            await asyncio.to_thread(take_in, page)
        index.restore_order()
        texts = [each.text for each in index.unembedded.jobs()]
        await asyncio.to_thread(self._cache.drop_vectors_except, texts)
        self.last_used = await asyncio.to_thread(self._cache.uses) | self.last_used
        self.use_counts |= Counter(await asyncio.to_thread(self._cache.use_counts))
        self.index = index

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


async def _leads_to(connection: AsyncConnection, position: Position) -> bool:
    """False for a ledger that was restored or replaced since the copy was at `position`."""
    if position.sequence == 0:
        return True
    query = select(audit.c.hash).where(audit.c.sequence == position.sequence)
    return bool(await connection.scalar(query) == position.hash)
