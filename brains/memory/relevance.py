"""How relevant a text is to a query, on a scale that does not depend on what else was found.

Recall merges these scores with those of code, and hooks inject by a threshold, so ranks or
standardised scores would not do: the best of a poor lot must still score low.
"""

import math
import re
from collections.abc import Callable, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from brains.index.postings import Scores, Slots, rarity
from brains.index.terms import STOP_WORDS, count_terms, query_terms
from brains.index.vectors import Vector
from brains.memory.index import ScopeIndex, TextKey, highest

_STOP_TERMS = frozenset(count_terms(" ".join(STOP_WORDS)))
_UNSEEN_TEXTS = 50  # in a store of three memories, a word that all three hold is not common yet
# Nor can a small store tell that these say little. They are what requests are phrased in.
_EVERYDAY = frozenset(
    query_terms(
        """add all also always any change check code each file find fix get go here just keep know
        let like look make may more must need never new no not now one only other out please put
        see show some still sure take tell thing try up use want way work"""
    )
)
_EVERYDAY_WEIGHT = 0.25
_FULL_QUERY = 3.0  # rare words; of a longer query, a text need only answer a part
_SATURATION = 0.9
_LENGTH_EFFECT = 0.3
_KEYWORD_POOL = 400

_KEYWORD_SHARE = 0.8
_MEANING_SHARE = 0.6
_UNRELATED_COSINE = 0.15
_PARAPHRASE = ((0.22, 0.55, 1.0), (0.0, 0.5, 1.2))  # cosines, and what they are worth alone
_LEAST_RELEVANCE = 0.11

_IN_THE_PERIOD = 0.5
_SESSION = np.timedelta64(10, "m")
_SESSION_REACH = 2

_MONTHS = "january february march april may june july august september october november december"
_NUMBER_OF = {name: number for number, name in enumerate(_MONTHS.split(), 1)}
_ISO = re.compile(r"\b(?P<year>\d{4})-(?P<month>\d\d)(?:-(?P<day>\d\d))?\b", re.ASCII)
_SPELLED = re.compile(
    rf"""\b(?:(?P<day>\d\d?)(?:st|nd|rd|th)?,?\ (?:of\ )?|(?P<in>in\ ))?
    (?P<month>{"|".join(_NUMBER_OF)})\b
    (?:\ (?P<day_after>\d\d?)(?:st|nd|rd|th)?\b)?(?:,?\ (?P<year>\d{{4}}))?""",
    re.ASCII | re.IGNORECASE | re.VERBOSE,
)


class Period(NamedTuple):
    """The time that a query names, as in "what did we decide in March 2025"."""

    year: int | None
    month: int
    day: int | None

    def closeness(self, moments: NDArray[np.datetime64]) -> NDArray[np.int64]:
        """1 for a moment in the month, 2 for one on the very day, else 0."""
        months = moments.astype("datetime64[M]")
        year, month = np.divmod(months.astype(np.int64), 12)
        day = (moments.astype("datetime64[D]") - months).astype(np.int64) + 1
        inside = (month + 1 == self.month) & (self.year is None or year + 1970 == self.year)
        return np.where(inside, 1 + (day == (self.day or 0)), 0)


def period_in(query: str) -> Period | None:
    if found := _ISO.search(query):
        return Period(int(found["year"]), int(found["month"]), _number(found["day"]))
    for found in _SPELLED.finditer(query):
        year, day = _number(found["year"]), _number(found["day"] or found["day_after"])
        if year or day or found["in"]:  # alone, "may" and "march" are verbs
            return Period(year, _NUMBER_OF[found["month"].lower()], day)
    return None


def _number(digits: str | None) -> int | None:
    return int(digits) if digits else None


class Relevant(NamedTuple):
    relevance: float
    entry: TextKey


def most_relevant(
    scopes: Sequence[ScopeIndex],
    query: str,
    vector: Vector | None,
    wanted: int,
    admit: Callable[[TextKey], bool],
    least: float = 0,
) -> list[Relevant]:
    """The best entries that `admit` lets through, best first. Each earns `least` by itself."""
    found: list[Relevant] = []
    period = period_in(query)
    for scope, coverage in zip(scopes, _coverage(scopes, query_terms(query)), strict=True):
        for size in (max(_KEYWORD_POOL, wanted), len(coverage)):
            pool = highest(coverage, size)
            scored = _scored(scope, pool, coverage, vector, period, least)
            taken = _take(scope, *scored, wanted, admit)
            if len(taken) == wanted or len(pool) < size:  # else a filter may have drained the pool
                break
        found += taken
    return sorted(found, key=lambda each: -each.relevance)[:wanted]


def content_terms(text: str) -> set[int]:
    return count_terms(text).keys() - _STOP_TERMS


def likeness(ours: set[int], theirs: set[int]) -> float:
    """The share of their terms that two texts have in common."""
    return len(ours & theirs) / (len(ours | theirs) or 1)


def _coverage(scopes: Sequence[ScopeIndex], terms: Sequence[int]) -> list[Scores]:
    """BM25 as a share of what the query asks for: about 1 for a text that has all of it."""
    texts = sum(scope.postings.living for scope in scopes) + _UNSEEN_TEXTS
    scores = [np.zeros(len(scope.postings), np.float32) for scope in scopes]
    asked = 0.0
    for term in terms:
        matches = [scope.postings.matches(term) for scope in scopes]
        weight = rarity(max(1, sum(len(slots) for slots, _ in matches)), texts)
        if term in _EVERYDAY:
            weight *= _EVERYDAY_WEIGHT
        asked += weight
        for scope, score, (slots, counts) in zip(scopes, scores, matches, strict=True):
            lengths = scope.postings.lengths.take(slots) * (_LENGTH_EFFECT / scope.mean_length)
            damping = _SATURATION * (1 - _LENGTH_EFFECT + lengths)
            np.add.at(score, slots, weight * (_SATURATION + 1) * counts / (counts + damping))
    enough = min(asked, math.sqrt(asked * _FULL_QUERY * rarity(1, texts)))
    return [score / (enough or 1) for score in scores]


def _scored(
    scope: ScopeIndex,
    slots: Slots,
    coverage: Scores,
    vector: Vector | None,
    period: Period | None,
    least: float,
) -> tuple[Slots, Scores]:
    """These slots and the vector's neighbours, less those that are not relevant to the query."""
    vectors = scope.vectors
    if vector is None or not vector.any() or vectors.width != len(vector):
        slots = np.sort(slots)
        scores = coverage[slots]
    else:
        slots = np.union1d(slots, vectors.near(vector))
        slots = slots[scope.postings.alive[slots]]
        scores = _fused(coverage[slots], vectors.cosines_at(vector, slots))
    relevant = scores >= _LEAST_RELEVANCE
    slots, scores = slots[relevant], scores[relevant]
    recorded = scope.recorded[slots]
    if period is not None:
        scores = (scores * (1 + _IN_THE_PERIOD * period.closeness(recorded))).astype(np.float32)
    kept = scores >= least
    return slots[kept], np.tanh(_in_context(slots[kept], scores[kept], recorded[kept]))


def _fused(coverage: Scores, cosines: Scores) -> Scores:
    """A text with no vector yet has only its keywords.

    The nearest text needs none if it is close enough to be a paraphrase. The same favour for all
    would let short texts that share one name with the query crowd out the answer.
    """
    meaning = np.maximum(cosines - _UNRELATED_COSINE, 0)
    both = _KEYWORD_SHARE * coverage + _MEANING_SHARE * meaning
    if not np.isnan(cosines).all():
        nearest = np.nanargmax(cosines)
        both[nearest] = max(both[nearest], np.interp(cosines[nearest], *_PARAPHRASE))
    return np.where(np.isnan(cosines), coverage, both).astype(np.float32)


def _in_context(slots: Slots, scores: Scores, recorded: NDArray[np.datetime64]) -> Scores:
    """Notes written one after another share a subject that each need not name again.

    So a better match beside a text lifts it: by half of the gap, and half of its own score at most.
    """
    beside = scores.copy()
    for step in range(1, _SESSION_REACH + 1):
        together = (slots[step:] - slots[:-step] <= _SESSION_REACH) & (
            abs(recorded[step:] - recorded[:-step]) <= _SESSION
        )
        beside[step:] = np.maximum(beside[step:], scores[:-step] * together)
        beside[:-step] = np.maximum(beside[:-step], scores[step:] * together)
    lifted: Scores = scores + np.minimum(beside - scores, scores) / 2
    return lifted


def _take(
    scope: ScopeIndex, slots: Slots, scores: Scores, wanted: int, admit: Callable[[TextKey], bool]
) -> list[Relevant]:
    order = np.argsort(scores, kind="stable")[::-1]  # of equals, the later first
    found = (Relevant(float(scores[at]), scope.entries[slots[at]]) for at in order)
    return list(islice((each for each in found if admit(each.entry)), wanted))
