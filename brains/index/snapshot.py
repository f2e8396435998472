"""An index at one moment: its searchable form in memory, and the `Checkout` that shows it."""

import os
import re
import stat
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Container, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from brains.files.checkout import OUTSIDE_SPARSE, Parser, SourceFile, Unchecked
from brains.files.parsed import Chunk, Parsed, Source
from brains.files.roots import FileKey, Root, Stat
from brains.index.postings import Matches, Postings, Scores, Slots, average, bm25
from brains.index.scan import FileRecord, FileState
from brains.index.terms import TermCounts, count_terms, definition_term, query_terms
from brains.index.vectors import Vectors
from brains.languages.file_types import file_type, source_of
from brains.languages.table import is_source_code

# More terms, or narrowing fewer chunks, would cost more time than it saves.
_RAREST_TERMS = 3
_FEW_CHUNKS = 8


class Role(IntEnum):
    """What a file is to its project, by its path. All but BULK are embedded, in this order."""

    SOURCE = 0
    DOCUMENT = 1
    OTHER = 2  # settings, templates, styles, scripts
    EXAMPLE = 3
    TEST = 4
    BULK = 5  # what nobody here wrote as code: vendored files, translations, lock files


_BULK = re.compile(
    r"(^|/)(_?vendor(ed)?|third[_-]?party|node_modules|locales?)/"
    r"|\.(po|pot|lock|map|svg|csv|tsv|snap|sum)$|-lock\.\w+$|_pb2\.py$|\.pb\.go$"
)
_TEST = re.compile(
    r"(^|/)((\w+[_-])?tests|spec|__tests__|testdata|fixtures|e2e)/|(^|(^|/)src/)test/"
    r"|(^|/)(test_[^/]*|tests\.py|conftest\.py)$|[._-](test|spec)\.\w+$"
    r"|[a-z]Tests?\.(java|cs|kt|swift|scala|php)$"
)
_EXAMPLE = re.compile(r"(^|/)(_?examples?|samples?|demos?|benchmarks?|docs?_src)/")


def role_of(path: str) -> Role:
    if _BULK.search(path):
        return Role.BULK
    if _TEST.search(path):
        return Role.TEST
    if source_of(file_type(path)) == "document":
        return Role.DOCUMENT
    if _EXAMPLE.search(path):
        return Role.EXAMPLE
    return Role.SOURCE if is_source_code(path) else Role.OTHER


class IndexedFile(NamedTuple):
    """One file at one content. An edit makes a new entry, with new slots."""

    key: FileKey
    digest: str
    source: Source
    role: Role
    first_slot: int
    passage_keys: bytes

    @property
    def slots(self) -> range:
        return range(self.first_slot, self.first_slot + len(self.passage_keys) // 8)


class Addition(NamedTuple):
    """What `SearchIndex` needs of a file to add it."""

    key: FileKey
    digest: str
    term_counts: TermCounts
    passage_keys: bytes


@dataclass(frozen=True)
class SearchIndex:
    """The searchable form of an index: numbered files, and a slot for each of their chunks.

    It is immutable but for `vectors`, which arrive later and only ever grow.
    """

    entries: tuple[IndexedFile, ...] = ()  # by number, dead ones too
    numbers: dict[FileKey, int] = field(default_factory=dict)  # of the living entries
    chunks: Postings = field(default_factory=Postings)
    paths: Postings = field(default_factory=Postings)  # a document for each entry
    owners: Slots = field(default_factory=lambda: np.zeros(0, np.int32))  # each slot's entry
    starts: Slots = field(default_factory=lambda: np.zeros(1, np.int32))  # and one past the last
    roles: NDArray[np.uint8] = field(default_factory=lambda: np.zeros(0, np.uint8))
    is_document: NDArray[np.bool_] = field(default_factory=lambda: np.zeros(0, np.bool_))
    file_lengths: Scores = field(default_factory=lambda: np.zeros(0, np.float32))
    vectors: Vectors = field(default_factory=lambda: Vectors(sketched=True))

    def updated(self, added: Sequence[Addition], removed: Collection[FileKey]) -> "SearchIndex":
        numbers = self.numbers.copy()
        replaced = {*removed, *(addition.key for addition in added)}
        dead = [numbers.pop(key) for key in replaced if key in numbers]
        new, slot = [], len(self.chunks)
        for number, (key, digest, term_counts, passage_keys) in enumerate(added, len(self.entries)):
            source = source_of(file_type(key.path))
            new.append(IndexedFile(key, digest, source, role_of(key.path), slot, passage_keys))
            numbers[key] = number
            slot += term_counts.documents
        chunks = self.chunks.updated(
            TermCounts.joined(addition.term_counts for addition in added),
            (slot for number in dead for slot in self.entries[number].slots),
        )
        owners = np.repeat(np.arange(len(new), dtype=np.int32), [len(entry.slots) for entry in new])
        lengths = np.bincount(owners, chunks.lengths[len(self.chunks) :], len(new))
        return SearchIndex(
            entries=self.entries + tuple(new),
            numbers=numbers,
            chunks=chunks,
            paths=self.paths.updated(
                TermCounts.of(_path_terms(entry.key.path) for entry in new), dead
            ),
            owners=np.append(self.owners, owners + len(self.entries)),
            starts=np.append(self.starts, np.array([entry.slots.stop for entry in new], np.int32)),
            roles=np.append(self.roles, np.array([entry.role for entry in new], np.uint8)),
            is_document=np.append(
                self.is_document, np.array([entry.source == "document" for entry in new], np.bool_)
            ),
            file_lengths=np.append(self.file_lengths, lengths.astype(np.float32)),
            vectors=self.vectors,
        )

    @property
    def mostly_dead(self) -> bool:
        """Whether so much of it is dead that building it anew pays."""
        dead = len(self.chunks) - self.chunks.living + len(self.paths) - self.paths.living
        return dead > self.chunks.living + 5000

    def keyword_scores(self, terms: Sequence[int]) -> tuple[Scores, Scores]:
        """The BM25 score of each chunk, and of each file taken whole."""
        terms_at, slots, counts = found = self.chunks.all_matches(terms)
        owners = self.owners.take(slots)  # in order for each term, since slots are
        is_first = np.ones(len(slots), np.bool_)
        is_first[1:] = (owners[1:] != owners[:-1]) | (terms_at[1:] != terms_at[:-1])
        firsts = is_first.nonzero()[0]
        by_file = Matches(
            terms_at.take(firsts), owners.take(firsts), np.add.reduceat(counts, firsts)
        )
        of_files = bm25(by_file, self.file_lengths, self._average_length, self.paths.living)
        return self.chunks.scores_of(found), of_files

    def holding(self, terms: Iterable[int]) -> list[FileKey]:
        """The files that have the rarest few of these terms, in order. With no terms, all."""
        numbers = None
        for term in sorted(terms, key=self.chunks.frequency)[:_RAREST_TERMS]:
            owners = self.owners.take(self.chunks.matches(term)[0])
            numbers = owners if numbers is None else numbers[np.isin(numbers, owners, kind="table")]
            if len(numbers) <= _FEW_CHUNKS:
                break
        if numbers is None:
            return sorted(self.numbers)
        return sorted(self.entries[number].key for number in set(numbers.tolist()))

    def definitions(self, name: str) -> Slots:
        return self.chunks.matches(definition_term(name))[0]

    def named(self, path: str) -> list[int]:
        """The numbers of the files whose path is this, or ends with it, in any letter case."""
        ending = f"/{path.casefold()}"
        numbers = self.paths.matches(definition_term(ending.rpartition("/")[2]))[0].tolist()
        return [n for n in numbers if f"/{self.entries[n].key.path.casefold()}".endswith(ending)]

    def first_slots(self, numbers: NDArray[np.intp]) -> Slots:
        """Of those of these entries that have any."""
        firsts = self.starts.take(numbers)
        return firsts[firsts < self.starts.take(numbers + 1)]

    def sums_by_file(self, of_chunks: Scores) -> Scores:
        sums = np.zeros(len(self.entries), np.float32)
        filled = self.starts[:-1] < self.starts[1:]
        sums[filled] = np.add.reduceat(of_chunks, self.starts[:-1][filled])
        return sums

    @cached_property
    def _average_length(self) -> float:
        return average(self.file_lengths, self.paths.alive)


def _path_terms(path: str) -> dict[int, int]:
    return {**count_terms(path), definition_term(path.rpartition("/")[2].casefold()): 1}


@dataclass(frozen=True, eq=False)
class Snapshot:
    """An index at one moment. `version` changes when any file reads otherwise."""

    roots: Sequence[Root]
    files: Mapping[FileKey, FileRecord]
    states: Counter[FileState]  # of those files
    search: SearchIndex
    model: str | None  # the identity of the embedder that made the vectors
    parsed: Callable[[str], Parsed | None]  # by digest
    chunk: Callable[[str, int], tuple[Chunk, str] | None]  # and by its place in the file
    parser: Parser
    version: Hashable = field(default_factory=object)

    @cached_property
    def by_name(self) -> Mapping[str, list[FileKey]]:
        return _by_name(self.files)

    def lags_disk(self, key: FileKey) -> bool:
        """Whether a stat of the file shows a change that the index has not taken in."""
        record = self.files.get(key)
        folder = next(root.path for root in self.roots if root.name == key.root)
        try:
            found = os.lstat(folder / key.path)
        except (OSError, ValueError):
            return record is not None
        if record is None:
            return stat.S_ISREG(found.st_mode)
        return record.stat != Stat.of(found)


def _by_name(keys: Iterable[FileKey]) -> Mapping[str, list[FileKey]]:
    named = defaultdict(list)
    for key in sorted(keys):
        named[key.path.rpartition("/")[2]].append(key)
    return dict(named)


@dataclass(frozen=True, eq=False)
class OutsideFiles:
    """The files that sparse checkouts leave out. They exist, but nothing here can read them."""

    by_root: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @cached_property
    def keys(self) -> frozenset[FileKey]:
        return frozenset(FileKey(root, path) for root, of in self.by_root.items() for path in of)

    @cached_property
    def by_name(self) -> Mapping[str, list[FileKey]]:
        return _by_name(self.keys)


NONE_OUTSIDE = OutsideFiles()


@dataclass(frozen=True)
class Lag:
    """How an index may differ from its files. The default is: not at all."""

    behind: bool = False  # changes made before the question may not be in yet
    changed: Container[FileKey] = frozenset()  # those of them that are known
    unreachable: frozenset[str] = frozenset()  # names of roots
    off: bool = False  # nothing watches the files
    restless: frozenset[FileKey] = frozenset()  # they keep changing, and are read now and then

    @property
    def settled(self) -> bool:
        """Whether it lags behind no file but the restless ones."""
        return not (self.behind or self.unreachable or self.off)

    @property
    def up_to_date(self) -> bool:
        return self.settled and not self.restless


@dataclass(frozen=True)
class IndexCheckout:
    """A snapshot as a `Checkout`, which vouches only for the files that it does not lag behind."""

    snapshot: Snapshot
    lag: Lag = field(default_factory=Lag)
    outside: OutsideFiles = NONE_OUTSIDE

    @property
    def roots(self) -> Sequence[Root]:
        return self.snapshot.roots

    @property
    def parser(self) -> Parser:
        return self.snapshot.parser

    @cached_property
    def version(self) -> Hashable:
        if self.lag.behind:
            return object()  # its answers depend on the disk
        return (
            self.snapshot.version,
            self.lag.unreachable,
            self.lag.off,
            self.lag.restless,
            self.outside,
        )

    @property
    def settled(self) -> bool:
        return self.lag.settled

    def as_citable(self) -> "IndexCheckout":
        """Where nothing watches, evidence can still be taken from a file whose stat is the same."""
        if not self.lag.off:
            return self
        return replace(self, lag=replace(self.lag, off=False, behind=True))

    def outdated(self, key: FileKey) -> bool:
        """Whether the file is known to differ from what the index holds."""
        if not self.lag.behind or key.root in self.lag.unreachable:
            return False
        return key in self.lag.changed or self.snapshot.lags_disk(key)

    def digest(self, key: FileKey) -> str | Unchecked | None:
        if self.lag.off:
            return Unchecked("the brain is off")
        if key.root in self.lag.unreachable or all(root.name != key.root for root in self.roots):
            return Unchecked("its root is out of reach")
        if self.outdated(key):
            return Unchecked("it has changed since it was last read")
        if key in self.lag.restless:
            return Unchecked("it is being written without rest")
        record = self.snapshot.files.get(key)
        if record is None:
            return OUTSIDE_SPARSE if key in self.outside.keys else None
        if record.state == "indexed":
            return record.digest
        return Unchecked(record.reason or "it is waiting to be converted", exists=True)

    def file(self, key: FileKey) -> SourceFile | Unchecked | None:
        digest = self.digest(key)
        if not isinstance(digest, str):
            return digest
        parsed = self.snapshot.parsed(digest)
        if parsed is None:
            return Unchecked("it has changed since it was last read")
        return SourceFile(key, digest, parsed.text, parsed.symbols, self.parser)

    def paths(self) -> Collection[FileKey]:
        return self._with_outside if self.outside.keys else self.snapshot.files.keys()

    @cached_property
    def _with_outside(self) -> Collection[FileKey]:
        return dict.fromkeys(chain(self.snapshot.files, sorted(self.outside.keys)))

    def named(self, file_name: str) -> Sequence[FileKey]:
        here = self.snapshot.by_name.get(file_name, ())
        return [*here, *(key for key in self.outside.by_name.get(file_name, ()) if key not in here)]

    def defining(self, short_name: str) -> Sequence[FileKey]:
        return self.snapshot.search.holding([definition_term(short_name)])

    def containing(self, word: str, *, in_part: bool = False) -> Sequence[FileKey]:
        """Stop words have terms too. What has none, such as `_` or `<=>`, may be in any file."""
        unread = self.outside.keys
        found = self.snapshot.search.holding(count_terms(word))
        return [*found, *sorted(unread.difference(found))]

    def resembling(self, text: str, limit: int) -> Sequence[FileKey]:
        search = self.snapshot.search
        of_chunks, of_files = search.keyword_scores(query_terms(text)[:300])
        # The best chunk finds a function in a large file; the whole file finds a moved file.
        best_chunk = np.zeros_like(of_files)
        np.maximum.at(best_chunk, search.owners, of_chunks)
        scores = best_chunk + of_files
        best = np.argsort(-scores, kind="stable")[:limit]
        return [search.entries[number].key for number in best if scores[number] > 0]
