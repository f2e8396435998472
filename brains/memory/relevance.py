"""How much a text bears on a query, on a scale that does not depend on what else was found.

Recall merges these scores with those of code, and hooks inject by a threshold, so ranks or
standardised scores would not do: the best of a poor lot must still score low.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from brains.index.postings import Scores, Slots, rarity
from brains.index.terms import query_terms
from brains.index.vectors import Vector
from brains.memory.local.shelf import Entry, Shelf, highest

_UNSEEN_TEXTS = 50  # in a store of three memories, a word that all three hold is not common yet
_FULL_QUERY = 3.0  # rare words; of a longer query, a text need only answer a part
_SATURATION = 0.9
_LENGTH_EFFECT = 0.4
_KEYWORD_POOL = 400

_KEYWORD_SHARE = 0.6
_MEANING_SHARE = 0.6
_UNRELATED_COSINE = 0.15
_LEAST_RELEVANCE = 0.11


class Found(NamedTuple):
    relevance: float
    entry: Entry


def most_relevant(
    shelves: Sequence[Shelf],
    query: str,
    vector: Vector | None,
    wanted: int,
    admit: Callable[[Entry], bool],
) -> list[Found]:
    """The best entries that `admit` lets through, best first."""
    found: list[Found] = []
    for shelf, coverage in zip(shelves, _coverage(shelves, query_terms(query)), strict=True):
        pool = highest(coverage, max(_KEYWORD_POOL, wanted))
        taken = _take(shelf, pool, coverage, vector, wanted, admit)
        if len(taken) < wanted and len(pool) >= _KEYWORD_POOL:  # a filter may have emptied it
            taken = _take(shelf, highest(coverage, len(coverage)), coverage, vector, wanted, admit)
        found += taken
    return sorted(found, key=lambda each: -each.relevance)[:wanted]


def _coverage(shelves: Sequence[Shelf], terms: Sequence[int]) -> list[Scores]:
    """BM25 as a share of what the query asks for: about 1 for a text that has all of it."""
    texts = sum(shelf.postings.living for shelf in shelves) + _UNSEEN_TEXTS
    scores = [np.zeros(len(shelf.postings), np.float32) for shelf in shelves]
    asked = 0.0
    for term in terms:
        matches = [shelf.postings.matches(term) for shelf in shelves]
        weight = rarity(max(1, sum(len(slots) for slots, _ in matches)), texts)
        asked += weight
        for shelf, score, (slots, counts) in zip(shelves, scores, matches, strict=True):
            lengths = shelf.postings.lengths.take(slots) * (_LENGTH_EFFECT / shelf.mean_length)
            damping = _SATURATION * (1 - _LENGTH_EFFECT + lengths)
            np.add.at(score, slots, weight * (_SATURATION + 1) * counts / (counts + damping))
    enough = min(asked, math.sqrt(asked * _FULL_QUERY * rarity(1, texts)))
    return [score / (enough or 1) for score in scores]


def _take(
    shelf: Shelf,
    slots: Slots,
    coverage: Scores,
    vector: Vector | None,
    wanted: int,
    admit: Callable[[Entry], bool],
) -> list[Found]:
    neighbours = shelf.neighbours
    if vector is None or neighbours is None or neighbours.width != len(vector):
        fused = coverage[slots]
    else:
        slots = np.union1d(slots, neighbours.near(vector))
        slots = slots[shelf.postings.alive[slots]]
        fused = _fused(coverage[slots], neighbours.cosines(vector, slots))
    relevance = np.tanh(fused)
    taken: list[Found] = []
    for at in np.lexsort((-slots, -relevance)):  # of equals, the later first
        if len(taken) == wanted or relevance[at] < _LEAST_RELEVANCE:
            break
        if admit(entry := shelf.entries[slots[at]]):
            taken.append(Found(float(relevance[at]), entry))
    return taken


def _fused(coverage: Scores, cosines: Scores) -> Scores:
    """A text that has no vector yet is taken at its keywords' word."""
    meaning = (cosines - _UNRELATED_COSINE) / (1 - 2 * _UNRELATED_COSINE)
    both = _KEYWORD_SHARE * coverage + _MEANING_SHARE * np.maximum(meaning, 0)
    return np.where(np.isnan(cosines), coverage, both).astype(np.float32)
