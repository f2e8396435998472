"""Nearest vectors, at a cost that grows slowly with their number."""

import numpy as np
import simsimd
from numpy.typing import NDArray

from brains.index.postings import Scores, Slots
from brains.index.vectors import Vector

_COMPARED_IN_FULL = 1024


class Neighbours:
    """Vectors by slot, each with a sketch: the signs of its numbers, a bit apiece.

    Sketches are an eighth of the size, and choose which vectors are worth comparing in full.
    One thread puts while others search: arrays are replaced together, once they are filled.
    """

    def __init__(self, width: int) -> None:
        self.width = width
        self._arrays = self._empty(0)
        self._end = 0

    def put(self, slot: int, vector: Vector) -> None:
        if slot >= len(self._arrays[0]):
            self._grow(max(64, slot + 1 + slot // 2))
        present, vectors, sketches = self._arrays
        vectors[slot], sketches[:, slot] = vector, self._sketch(vector)
        present[slot] = True
        self._end = max(self._end, slot + 1)

    def get(self, slot: int) -> Vector | None:
        present, vectors, _ = self._arrays
        return vectors[slot] if slot < len(present) and present[slot] else None

    def near(self, query: Vector) -> Slots:
        """The slots most likely to be nearest, in no order."""
        end = self._end
        present, _, sketches = self._arrays
        if end <= _COMPARED_IN_FULL:
            return np.flatnonzero(present[:end]).astype(np.int32)
        distances = np.zeros(end, np.uint16)
        for row, word in zip(sketches, self._sketch(query), strict=True):
            distances += np.bitwise_count(row[:end] ^ word)
        distances[~present[:end]] = np.iinfo(np.uint16).max
        furthest = np.partition(distances, _COMPARED_IN_FULL)[_COMPARED_IN_FULL]
        return np.flatnonzero((distances <= furthest) & present[:end]).astype(np.int32)

    def cosines(self, query: Vector, slots: Slots) -> Scores:
        """NaN for a slot that has no vector yet."""
        present, vectors, _ = self._arrays
        cosines = np.full(len(slots), np.nan, np.float32)
        known = slots < len(present)
        known[known] = present[slots[known]]
        if known.any():
            distances = simsimd.cosine(query, vectors.take(slots[known], axis=0))
            cosines[known] = 1 - np.asarray(distances).reshape(-1)
        return cosines

    def _sketch(self, vector: Vector) -> NDArray[np.uint64]:
        bits = np.zeros(self._words * 64, np.bool_)
        bits[: self.width] = vector > 0
        return np.packbits(bits).view(np.uint64)

    @property
    def _words(self) -> int:
        return -(-self.width // 64)

    def _empty(self, size: int) -> tuple[NDArray[np.bool_], Vector, NDArray[np.uint64]]:
        return (
            np.zeros(size, np.bool_),
            np.zeros((size, self.width), np.int8),
            np.zeros((self._words, size), np.uint64),
        )

    def _grow(self, size: int) -> None:
        present, vectors, sketches = larger = self._empty(size)
        held = len(self._arrays[0])
        present[:held], vectors[:held], sketches[:, :held] = self._arrays
        self._arrays = larger
