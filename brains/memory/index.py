"""The memory index: records in memory, found by their words, their vectors and what they cite."""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from brains.index.embedder import EmbedQueue
from brains.index.postings import Postings, Scores, Slots
from brains.index.terms import TermCounts, terms_in
from brains.index.vectors import Vectors
from brains.memory.codec import AuditRange, SearchText
from brains.memory.model import LIVE, WAITING, Record, ScopeKey, places_of


class TextKey(NamedTuple):
    """One text of a memory."""

    id: str
    revision: int


class CountedTexts(NamedTuple):
    """Some texts as a `ScopeIndex` takes them. Making this is most of the work of indexing."""

    entries: list[TextKey]
    terms: TermCounts
    recorded: NDArray[np.datetime64]

    @classmethod
    def of(cls, texts: Sequence[SearchText]) -> "CountedTexts":
        return cls(
            [TextKey(each.id, each.revision) for each in texts],
            _term_counts(map(_keywords, texts)),
            np.array([int(each.recorded_at.timestamp()) for each in texts]).astype("datetime64[s]"),
        )


class ScopeIndex:
    """The searchable texts of one scope, apart so that no other's words shift their ranking."""

    def __init__(self) -> None:
        self.postings = Postings()
        self.entries: list[TextKey] = []  # by slot
        self.slots: dict[TextKey, int] = {}  # of the living
        self.vectors = Vectors(sketched=True)
        self.mean_length = 1.0
        self.recorded = np.zeros(0, "datetime64[s]")  # by slot

    def update(self, added: CountedTexts, removed: Iterable[TextKey] = ()) -> None:
        gone = [self.slots.pop(entry) for entry in removed]
        self.slots.update(zip(added.entries, count(len(self.entries))))
        self.entries += added.entries
        self.postings = self.postings.updated(added.terms, gone)
        self.recorded = np.concatenate([self.recorded, added.recorded])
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


def _term_counts(texts: Iterable[str]) -> TermCounts:
    """For short texts, one sort of all their terms is quicker than a `Counter` for each."""
    terms: list[int] = []
    ends = [0]
    for text in texts:
        terms += terms_in(text)
        ends.append(len(terms))
    owners = np.repeat(np.arange(len(ends) - 1), np.diff(ends))
    pairs, counts = np.unique(owners << 32 | np.array(terms, np.int64), return_counts=True)
    return TermCounts(
        np.bincount(pairs >> 32, minlength=len(ends) - 1).astype(np.uint32).tobytes(),
        pairs.astype(np.uint32).tobytes(),
        counts.clip(max=255).astype(np.uint8).tobytes(),
    )


def _keywords(text: SearchText) -> str:
    """A memory is also found by the names of what it cites."""
    names = [f"{path.rpartition('/')[2]} {symbol or ''}" for path, symbol in text.cited]
    return " ".join([text.text, *names])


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
        self.scopes: dict[IndexKey, ScopeIndex] = defaultdict(ScopeIndex)
        # While it loads: the pages whose texts are not indexed yet, and whose records are not read.
        self.unindexed: deque[AuditRange] = deque()
        self.unread: deque[AuditRange] = deque()
        self.unembedded: EmbedQueue[tuple[ScopeIndex, TextKey], PendingText] = EmbedQueue()
        self.cited_paths: dict[str, Counter[tuple[str | None, str]]] = defaultdict(Counter)
        self._tagged: dict[Hashable, set[str]] = {}
        self._by_digest: dict[str, tuple[str, ...]] = {}

    def apply(self, changed: Sequence[Record]) -> None:
        """Texts are indexed in the order given."""
        added: dict[IndexKey, list[SearchText]] = defaultdict(list)
        removed: dict[IndexKey, list[TextKey]] = defaultdict(list)
        new: list[tuple[IndexKey, int, Record]] = []
        for record in changed:
            before = self.records.get(record.id)
            was, now = set(_searchable(before)), set(_searchable(record))
            indexed = was if before else set(self._indexed_ahead(record))
            for key, number in indexed - now:
                removed[key].append(TextKey(record.id, number))
            for key, number in sorted(now - was, key=lambda place: place[1]):
                new.append((key, number, record))
                if (key, number) not in indexed:
                    added[key].append(SearchText.of(record, number))
            self._tag(before, record)
        for record in sorted(changed, key=lambda record: record.seq):
            self.records.pop(record.id, None)
            self.records[record.id] = record
        for key in added.keys() | removed.keys():
            scope = self.scopes[key]
            scope.update(CountedTexts.of(added[key]), removed[key])
            for entry in removed[key]:
                self.unembedded.discard((scope, entry))
        for key, number, record in new:
            self._queue(self.scopes[key], TextKey(record.id, number))

    def drop_vectors(self) -> None:
        """Queue every text again, so that the vectors of two models never meet."""
        for scope in list(self.scopes.values()):
            scope.vectors = Vectors(sketched=True)
            for entry in list(scope.slots):
                self._queue(scope, entry)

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

    def _indexed_ahead(self, record: Record) -> Iterator[tuple[IndexKey, int]]:
        """The texts that the first pass took of a record, which may have changed since."""
        key = IndexKey(record.scope_key, current=True)
        if scope := self.scopes.get(key):
            for revision in record.revisions:
                if (record.id, revision.number) in scope.slots:
                    yield key, revision.number

    def _queue(self, scope: ScopeIndex, entry: TextKey) -> None:
        entry = scope.entries[scope.slots[entry]]  # so that it takes room once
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
