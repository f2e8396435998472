"""Embedding vectors, kept as int8 and compared with SIMD. Code and memories both use them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import simsimd
from numpy.typing import NDArray

from brains.index.postings import Scores, Slots

Vector = NDArray[np.int8]

_COMPARED_IN_FULL = 1024
_FURTHEST = np.iinfo(np.uint16).max
_NO_ROW = np.iinfo(np.int32).max


def quantized(vector: NDArray[np.float32]) -> Vector:
    """Only the direction matters, so each vector uses the whole range."""
    largest = float(np.abs(vector).max()) or 1.0
    scaled: NDArray[np.float32] = np.rint(vector * (127 / largest))
    return scaled.astype(np.int8)


class _Rows(NamedTuple):
    """Parallel arrays with an entry for each vector, in the order of their adding."""

    slots: Slots
    norms: Scores
    matrix: Vector
    sketches: NDArray[np.uint64]  # a column for each vector

    @classmethod
    def empty(cls, size: int, width: int, sketch_words: int) -> "_Rows":
        return cls(
            np.empty(size, np.int32),
            np.empty(size, np.float32),
            np.empty((size, width), np.int8),
            np.empty((sketch_words, size), np.uint64),
        )

    def first(self, count: int) -> "_Rows":
        slots, norms, matrix, sketches = self
        return _Rows(slots[:count], norms[:count], matrix[:count], sketches[:, :count])

    def write(self, start: int, rows: "_Rows") -> None:
        at = slice(start, start + len(rows.slots))
        self.slots[at], self.norms[at], self.matrix[at], self.sketches[:, at] = rows


class Vectors:
    """A growing set of vectors, each under the slot of its text. One thread adds, any searches.

    With `sketched`, each also gets a sketch: the signs of its numbers, a bit apiece. Sketches are
    an eighth of the size, and let `near` choose which vectors are worth comparing in full.
    """

    def __init__(self, *, sketched: bool = False) -> None:
        self._sketched = sketched
        self._room = _Rows.empty(0, 0, 0)
        self._rows = self._room  # the filled part, replaced only after new rows are written
        self._row_of_slot: Slots = np.zeros(0, np.int32)

    def __len__(self) -> int:
        return len(self._rows.slots)

    @property
    def width(self) -> int:
        """The length of each vector; 0 while there is none."""
        return int(self._rows.matrix.shape[1])

    def add(self, slots: Sequence[int], vectors: Sequence[bytes | Vector]) -> None:
        """One that is all zeros is left out: the model could not read its text."""
        if not slots:
            return
        matrix = np.frombuffer(b"".join(map(bytes, vectors)), np.int8).reshape(len(slots), -1)
        if not (read := matrix.any(axis=1)).all():
            self.add(np.array(slots)[read].tolist(), list(matrix[read]))
            return
        new = _Rows(np.array(slots, np.int32), _norms(matrix), matrix, self._sketches(matrix))
        start, end = len(self), len(self) + len(slots)
        if end > len(self._room.slots):
            self._room = _Rows.empty(2 * end, matrix.shape[1], len(new.sketches))
            if start:
                self._room.write(0, self._rows)
        self._room.write(start, new)
        if (last := max(slots)) >= len(self._row_of_slot):
            self._row_of_slot = np.append(self._row_of_slot, np.full(last + 1, _NO_ROW, np.int32))
        self._row_of_slot[new.slots] = np.arange(start, end)
        self._rows = self._room.first(end)

    def cosines_at(self, query: Vector, slots: Slots) -> Scores:
        """The cosine of each of these slots with the query; NaN where there is no vector yet."""
        _, norms, matrix, _ = self._rows
        row_of_slot = self._row_of_slot
        rows = np.full(len(slots), _NO_ROW, np.int32)
        in_range = slots < len(row_of_slot)
        rows[in_range] = row_of_slot.take(slots[in_range])
        known = rows < len(norms)
        cosines = np.full(len(slots), np.nan, np.float32)
        cosines[known] = _cosines(query, matrix.take(rows[known], axis=0), norms.take(rows[known]))
        return cosines

    def held(self, size: int) -> NDArray[np.bool_]:
        """Whether each slot below `size` has a vector."""
        held, rows = np.zeros(size, np.bool_), self._row_of_slot[:size]
        held[: len(rows)] = rows < len(self)
        return held

    def near(self, query: Vector, among: NDArray[np.bool_] | None = None) -> Slots:
        """The slots most likely to be nearest, in no order. Without sketches, that is all.

        Those that `among` leaves out take no other's place, though some may be given.
        """
        slots, _, _, sketches = self._rows
        if len(slots) <= _COMPARED_IN_FULL:
            return slots
        distances = np.zeros(len(slots), np.uint16)
        for row, word in zip(sketches, self._sketches(query[None]), strict=True):
            distances += np.bitwise_count(row ^ word)
        if among is not None:
            distances[~among.take(slots, mode="clip") | (slots >= len(among))] = _FURTHEST
        furthest = np.partition(distances, _COMPARED_IN_FULL)[_COMPARED_IN_FULL]
        nearest: Slots = slots[distances <= min(furthest, _FURTHEST - 1)]
        return nearest

    def _sketches(self, matrix: Vector) -> NDArray[np.uint64]:
        count, width = matrix.shape
        if not self._sketched:
            return np.empty((0, count), np.uint64)
        signs = np.zeros((count, -(-width // 64) * 64), np.bool_)
        signs[:, :width] = matrix > 0
        return np.packbits(signs, axis=1).view(np.uint64).T


def _cosines(query: Vector, matrix: Vector, norms: Scores) -> Scores:
    if not len(matrix):
        return np.zeros(0, np.float32)
    products = np.asarray(simsimd.dot(query, matrix), np.float32).reshape(-1)
    return products / (norms * _norms(query[None]))


def _norms(matrix: Vector) -> Scores:
    squares = np.asarray(simsimd.dot(matrix, matrix), np.float32).reshape(-1)
    return np.sqrt(np.maximum(squares, 1))
