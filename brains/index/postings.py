"""An inverted index in memory, whose statistics count only the documents that are alive.

A search engine's library keeps deleted documents in its statistics until it merges them away,
and commits apart from SQLite. Here a ranking depends on nothing but the present files, and one
transaction covers an edit.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from brains.index.terms import TermCounts

Slots = NDArray[np.int32]
Scores = NDArray[np.float32]

_SATURATION = 1.2
_LENGTH_EFFECT = 0.75
_LARGEST_SEGMENT = 1_000_000  # postings; bounds the time and memory of a merge


@dataclass(frozen=True)
class _Segment:
    """Postings sorted by term: those of `terms[i]` lie at `starts[i]:starts[i + 1]`."""

    terms: NDArray[np.uint32]
    starts: NDArray[np.int32]
    slots: Slots
    counts: NDArray[np.uint8]

    @classmethod
    def of(cls, terms: NDArray[np.uint32], slots: Slots, counts: NDArray[np.uint8]) -> "_Segment":
        # Sorting packed values is several times faster than an argsort.
        packed = terms.astype(np.uint64) << np.uint64(32)
        packed |= np.arange(len(terms), dtype=np.uint64)
        packed.sort()
        order = packed.astype(np.uint32)
        ordered = terms[order]
        starts = np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1], True]).astype(np.int32)
        return cls(ordered[starts[:-1]], starts, slots[order], counts[order])

    def followed_by(self, later: "_Segment") -> "_Segment":
        return _Segment.of(
            np.concatenate([np.repeat(part.terms, np.diff(part.starts)) for part in (self, later)]),
            np.concatenate([self.slots, later.slots]),
            np.concatenate([self.counts, later.counts]),
        )

    def span(self, term: np.uint32) -> slice | None:
        at = self.terms.searchsorted(term)
        if at == len(self.terms) or self.terms[at] != term:
            return None
        return slice(self.starts[at], self.starts[at + 1])


class Matches(NamedTuple):
    """The living documents that hold each of some terms, by term and then by slot."""

    terms: NDArray[np.intp]  # each one's place in the list that was asked for
    slots: Slots
    counts: Scores


@dataclass(frozen=True)
class Postings:
    """Documents are numbered by slot, in the order of their adding. Slots are never reused.

    It is immutable, so a reader keeps the one that it took and never waits for a writer.
    """

    alive: NDArray[np.bool_] = field(default_factory=lambda: np.zeros(0, np.bool_))
    lengths: Scores = field(default_factory=lambda: np.zeros(0, np.float32))
    segments: tuple[_Segment, ...] = ()

    def __len__(self) -> int:
        """The number of slots, which is also the slot of the next document."""
        return len(self.alive)

    @cached_property
    def living(self) -> int:
        return int(np.count_nonzero(self.alive))

    def updated(self, added: TermCounts, removed: Iterable[int] = ()) -> "Postings":
        sizes = np.frombuffer(added.sizes, np.uint32)
        counts = np.frombuffer(added.counts, np.uint8)
        owners = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
        alive = np.concatenate([self.alive, np.ones(len(sizes), np.bool_)])
        alive[np.fromiter(removed, np.intp)] = False
        lengths = np.bincount(owners, counts, len(sizes)).astype(np.float32)

        segments = list(self.segments)
        if len(counts):
            newest = _Segment.of(np.frombuffer(added.terms, np.uint32), owners + len(self), counts)
            while segments and _worth_merging(len(segments[-1].slots), len(newest.slots)):
                newest = segments.pop().followed_by(newest)
            segments.append(newest)
        return Postings(alive, np.concatenate([self.lengths, lengths]), tuple(segments))

    def frequency(self, term: int) -> int:
        """How many documents hold the term, dead ones included. Cheaper than `matches`."""
        spans = (part.span(np.uint32(term)) for part in self.segments)
        return sum(int(span.stop - span.start) for span in spans if span)

    def matches(self, term: int) -> tuple[Slots, Scores]:
        """The living documents that hold the term, in order of slot, and how often they do."""
        wanted = np.uint32(term)
        found = [(part, span) for part in self.segments if (span := part.span(wanted))]
        if not found:
            return np.zeros(0, np.int32), np.zeros(0, np.float32)
        slots = np.concatenate([part.slots[span] for part, span in found])
        counts = np.concatenate([part.counts[span] for part, span in found], dtype=np.float32)
        if self.living == len(self):
            return slots, counts
        alive = self.alive.take(slots)
        return slots[alive], counts[alive]

    def all_matches(self, terms: Iterable[int]) -> Matches:
        """As `matches`, in a few array operations for any number of terms."""
        wanted = np.fromiter(terms, np.uint32)
        spans: list[tuple[int, int, int, int]] = []
        for number, part in enumerate(self.segments):
            at = part.terms.searchsorted(wanted)
            held = (part.terms.take(at, mode="clip") == wanted).nonzero()[0]
            at = at.take(held)
            starts, stops = part.starts.take(at).tolist(), part.starts.take(at + 1).tolist()
            spans += zip(held.tolist(), [number] * len(held), starts, stops, strict=True)
        if not spans:
            return Matches(np.zeros(0, np.intp), np.zeros(0, np.int32), np.zeros(0, np.float32))
        spans.sort()
        parts = [(self.segments[number], slice(start, stop)) for _, number, start, stop in spans]
        found = Matches(
            np.array([span[0] for span in spans]).repeat([span[3] - span[2] for span in spans]),
            np.concatenate([part.slots[span] for part, span in parts]),
            np.concatenate([part.counts[span] for part, span in parts], dtype=np.float32),
        )
        if self.living == len(self):
            return found
        alive = self.alive.take(found.slots)
        return Matches(found.terms[alive], found.slots[alive], found.counts[alive])

    def scores(self, terms: Iterable[int]) -> Scores:
        """The BM25 score of every slot; zero where nothing matches."""
        return self.scores_of(self.all_matches(terms))

    def scores_of(self, found: Matches) -> Scores:
        return bm25(found, self.lengths, self._average_length, self.living)

    @cached_property
    def _average_length(self) -> float:
        return average(self.lengths, self.alive)


def rarity(matching: int, documents: int) -> float:
    """BM25's inverse document frequency."""
    return math.log(1 + (documents - matching + 0.5) / (matching + 0.5))


def average(lengths: Scores, alive: NDArray[np.bool_]) -> float:
    total = float((lengths * alive).sum(dtype=np.float64))
    return total / np.count_nonzero(alive) if total else 1.0


def bm25(found: Matches, lengths: Scores, average_length: float, documents: int) -> Scores:
    """The score of each document that has one of these `lengths`."""
    terms, slots, counts = found
    scores = np.zeros(len(lengths), np.float32)
    if len(slots):
        matching = np.diff(terms.searchsorted(np.arange(terms[-1] + 2))).tolist()
        ceilings = [rarity(each, documents) * (_SATURATION + 1) for each in matching]
        damping = lengths.take(slots) * np.float32(_SATURATION * _LENGTH_EFFECT / average_length)
        damping += np.float32(_SATURATION * (1 - _LENGTH_EFFECT))
        damping += counts
        np.add.at(scores, slots, np.array(ceilings, np.float32).repeat(matching) * counts / damping)
    return scores


def _worth_merging(older: int, newer: int) -> bool:
    return older <= 4 * newer and older + newer <= _LARGEST_SEGMENT
