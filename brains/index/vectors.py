"""Unit vectors as int8, compared with SIMD."""

from collections.abc import Sequence

import numpy as np
import simsimd
from numpy.typing import NDArray

from brains.index.postings import Scores, Slots

Vector = NDArray[np.int8]

_BLOCK_ROWS = 2048


def quantized(vector: NDArray[np.float32]) -> Vector:
    """Only the direction matters, so each vector uses the whole range."""
    largest = float(np.abs(vector).max()) or 1.0
    scaled: NDArray[np.float32] = np.rint(vector * (127 / largest))
    return scaled.astype(np.int8)


class Vectors:
    """A growing set of vectors, each filed under a slot. One thread adds while others search."""

    def __init__(self) -> None:
        self._blocks: list[Vector] = []
        # Replaced as a pair, and only after the rows are written.
        self._rows: tuple[Slots, Scores] = np.zeros(0, np.int32), np.zeros(0, np.float32)

    def __len__(self) -> int:
        return len(self._rows[0])

    def add(self, slots: Sequence[int], vectors: Sequence[bytes]) -> None:
        if not slots:
            return
        matrix = np.frombuffer(b"".join(vectors), np.int8).reshape(len(slots), -1)
        written = 0
        while written < len(matrix):
            block, row = divmod(len(self) + written, _BLOCK_ROWS)
            if block == len(self._blocks):
                self._blocks.append(np.empty((_BLOCK_ROWS, matrix.shape[1]), np.int8))
            part = matrix[written : written + _BLOCK_ROWS - row]
            self._blocks[block][row : row + len(part)] = part
            written += len(part)
        known_slots, known_norms = self._rows
        self._rows = (
            np.concatenate([known_slots, np.array(slots, np.int32)]),
            np.concatenate([known_norms, _norms(matrix)]),
        )

    def cosines(self, query: Vector, size: int) -> tuple[Slots, Scores]:
        """The slots below `size` that have a vector, and the cosine of each with the query."""
        slots, norms = self._rows
        products = np.empty(len(slots), np.float32)
        for start in range(0, len(slots), _BLOCK_ROWS):
            block = self._blocks[start // _BLOCK_ROWS][: len(slots) - start]
            products[start : start + len(block)] = np.asarray(simsimd.dot(query, block))
        known = slots < size
        return slots[known], (products / (norms * _norms(query[None])))[known]


def _norms(matrix: Vector) -> Scores:
    squares = np.asarray(simsimd.dot(matrix, matrix), np.float32).reshape(-1)
    return np.sqrt(np.maximum(squares, 1))
