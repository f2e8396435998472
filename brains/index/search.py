"""The searchable form of an index, in memory: numbered files, and the slots of their chunks."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from brains.files.parsed import Source
from brains.files.roots import FileKey
from brains.index.postings import Postings, Scores, Slots, average, bm25
from brains.index.terms import TermCounts, count_terms, definition_term
from brains.index.vectors import Vectors
from brains.languages.table import language_of
from brains.readers.reading import file_type, source_of

# MERGED What a file is to its project, judged by its path.


class Role(IntEnum):
    """In the order in which files are embedded."""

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
    r"|[a-z]Tests?\.(java|cs)$"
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
    return Role.SOURCE if language_of(path) else Role.OTHER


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
    key: FileKey
    digest: str
    bags: TermCounts
    passage_keys: bytes


@dataclass(frozen=True)
class Search:
    """Immutable but for `vectors`, which arrive later and only ever grow."""

    entries: tuple[IndexedFile, ...] = ()  # by number, dead ones too
    numbers: dict[FileKey, int] = field(default_factory=dict)  # of the living entries
    chunks: Postings = field(default_factory=Postings)
    paths: Postings = field(default_factory=Postings)  # a document for each entry
    owners: Slots = field(default_factory=lambda: np.zeros(0, np.int32))  # each slot's entry
    starts: Slots = field(default_factory=lambda: np.zeros(1, np.int32))  # and one past the last
    roles: NDArray[np.uint8] = field(default_factory=lambda: np.zeros(0, np.uint8))
    is_document: NDArray[np.bool_] = field(default_factory=lambda: np.zeros(0, np.bool_))
    file_lengths: Scores = field(default_factory=lambda: np.zeros(0, np.float32))
    vectors: Vectors = field(default_factory=Vectors)

    def updated(self, added: Sequence[Addition], removed: Collection[FileKey]) -> "Search":
        numbers = self.numbers.copy()
        replaced = {*removed, *(addition.key for addition in added)}
        dead = [numbers.pop(key) for key in replaced if key in numbers]
        new, slot = [], len(self.chunks)
        for number, (key, digest, bags, passage_keys) in enumerate(added, len(self.entries)):
            source = source_of(file_type(key.path))
            new.append(IndexedFile(key, digest, source, role_of(key.path), slot, passage_keys))
            numbers[key] = number
            slot += bags.documents
        chunks = self.chunks.updated(
            TermCounts.joined(addition.bags for addition in added),
            (slot for number in dead for slot in self.entries[number].slots),
        )
        owners = np.repeat(np.arange(len(new), dtype=np.int32), [len(entry.slots) for entry in new])
        lengths = np.bincount(owners, chunks.lengths[len(self.chunks) :], len(new))
        return Search(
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
    def wasteful(self) -> bool:
        """Whether so much of it is dead that building it anew pays."""
        dead = len(self.chunks) - self.chunks.living + len(self.paths) - self.paths.living
        return dead > self.chunks.living + 5000

    def keyword_scores(self, terms: Sequence[int]) -> tuple[Scores, Scores]:
        """The BM25 score of each chunk, and of each file taken whole."""
        of_chunks = np.zeros(len(self.chunks), np.float32)
        of_files = np.zeros(len(self.entries), np.float32)
        for term in terms:
            slots, counts = self.chunks.matches(term)
            if not len(slots):
                continue
            np.add.at(of_chunks, slots, self.chunks.weights(slots, counts))
            owners = self.owners.take(slots)  # in order, since slots are
            firsts = np.flatnonzero(np.r_[True, owners[1:] != owners[:-1]])
            files = owners.take(firsts)
            totals = np.add.reduceat(counts, firsts)
            lengths = self.file_lengths.take(files)
            of_files[files] += bm25(totals, lengths, self._average_length, self.paths.living)
        return of_chunks, of_files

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
