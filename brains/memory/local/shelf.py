"""The searchable texts of one realm."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from brains.index.bags import Bags
from brains.index.postings import Postings, Scores, Slots
from brains.index.terms import count_terms
from brains.index.vectors import Vector
from brains.memory.local.neighbours import Neighbours
from brains.memory.records import Record, Revision


class Entry(NamedTuple):
    id: str
    revision: int


class Shelf:
    """Realms have a shelf each, so one's words never shift or crowd another's ranking."""

    def __init__(self) -> None:
        self.postings = Postings()
        self.entries: list[Entry] = []  # by slot
        self.slots: dict[Entry, int] = {}  # of the living
        self.neighbours: Neighbours | None = None
        self.mean_length = 1.0
        self.recorded = np.zeros(0, "datetime64[s]")  # by slot

    def update(self, added: Sequence[tuple[Record, Revision]], removed: Iterable[Entry]) -> None:
        gone = [self.slots.pop(entry) for entry in removed]
        for record, revision in added:
            entry = Entry(record.id, revision.number)
            self.slots[entry] = len(self.entries)
            self.entries.append(entry)
        bags = Bags.of(count_terms(_keywords(revision)) for _, revision in added)
        self.postings = self.postings.updated(bags, gone)
        times = np.array([int(each.recorded_at.timestamp()) for _, each in added], "datetime64[s]")
        self.recorded = np.concatenate([self.recorded, times])
        lengths = self.postings.lengths[self.postings.alive]
        self.mean_length = max(float(lengths.mean()), 1.0) if len(lengths) else 1.0

    def most_like(self, terms: Iterable[int], limit: int) -> list[Entry]:
        return [self.entries[slot] for slot in highest(self.postings.scores(terms), limit)]

    def put_vector(self, slot: int, vector: Vector) -> None:
        if self.neighbours is None:
            self.neighbours = Neighbours(len(vector))
        self.neighbours.put(slot, vector)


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
