"""The parts of files that answer a question.

Every chunk gets one score, from its words, its name and its meaning, and those of its file.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from brains.files.roots import FileKey
from brains.index.postings import Scores
from brains.index.snapshot import IndexCheckout, IndexedFile, Role, SearchIndex
from brains.index.terms import STOP_WORDS, in_name, query_terms, split_identifier, words
from brains.index.vectors import Vector
from brains.recall.answer import Hit, Question


class Weights(NamedTuple):
    """Each kind of evidence is scaled so that the best in the index has 1. These sum to 1.

    A file that is about the query counts for more than a chunk that happens to match it.
    """

    words: float = 0.14
    name: float = 0.03
    meaning: float = 0.08
    definition: float = 0.06  # of a name that the query mentions
    file_words: float = 0.28
    file_names: float = 0.06
    file_meaning: float = 0.23
    path: float = 0.12


WEIGHTS = Weights()
_NAMED_FILE = 0.5  # on top of the weights, for a file that the query names
_PRIORS = {
    Role.SOURCE: 1.0,
    Role.DOCUMENT: 0.85,
    Role.OTHER: 0.85,
    Role.EXAMPLE: 0.75,
    Role.TEST: 0.7,
    Role.BULK: 0.55,
}
_ASKED_FOR = {
    Role.TEST: {"test", "tests", "spec", "specs", "fixture", "fixtures"},
    Role.DOCUMENT: {"doc", "docs", "documentation", "readme", "guide", "changelog", "tutorial"},
    Role.EXAMPLE: {"example", "examples", "sample", "demo", "benchmark"},
    Role.BULK: {"translation", "translations", "locale", "vendored", "lockfile"},
}
_PRIOR_WHEN_ASKED_FOR = 0.9

_UNRELATED = 0.1  # the cosine of texts that have nothing to do with each other
_RELATED = 0.3  # below it, meaning alone makes no hit
_DEFINITIONS_FROM = 0.85  # where a query is just a name, only its definitions score above this
_NAME = re.compile(r"[\w$]+(?:(?:\.|::|#)[\w$]+)*")
_MOST_NAMES = 100
_ANOTHER_FROM_THE_SAME_FILE = 0.75


def search_files(
    checkout: IndexCheckout,
    question: Question,
    vector: Vector | None,
    filters: Sequence[Callable[[FileKey], bool]],
) -> list[Hit]:
    """Best first. A file that is known to have changed since it was read gives none."""
    search = checkout.snapshot.search
    admitted = np.where(search.is_document, question.wants("document"), question.wants("code"))
    for admits in filters:
        admitted &= np.fromiter((admits(entry.key) for entry in search.entries), np.bool_)
    scores = chunk_scores(search, question.query, query_terms(question.query), vector, admitted)
    hits: list[Hit] = []
    # Room for the files that turn out to have changed.
    most = question.limit * (5 if checkout.lag.behind else 1)
    for score, entry, place in _spread(search, scores, most):
        parsed = None if checkout.outdated(entry.key) else checkout.snapshot.parsed(entry.digest)
        if parsed is None:
            continue
        chunk = parsed.chunks[place]
        hits.append(
            Hit(
                source=entry.source,
                text=parsed.text[chunk.start : chunk.end].removesuffix("\n"),
                score=round(score, 4),
                root=entry.key.root,
                path=entry.key.path,
                start_line=chunk.start_line,
                end_line=chunk.end_line,
                symbol=chunk.symbol,
            )
        )
        if len(hits) == question.limit:
            break
    return hits


def chunk_scores(
    search: SearchIndex,
    query: str,
    terms: Sequence[int],
    vector: Vector | None,
    admitted: NDArray[np.bool_],
) -> Scores:
    """In (0, 1] for a hit, and 0 for any other slot. `admitted` says which files may answer."""
    in_words, in_file = map(_scaled, search.keyword_scores(terms))
    in_names, in_file_names = map(_scaled, search.keyword_scores([in_name(t) for t in terms]))
    in_path = _scaled(search.paths.scores(terms))
    meaning, related = _meaning(search, vector, in_words)

    of_file = (
        WEIGHTS.file_words * in_file
        + WEIGHTS.file_names * in_file_names
        + WEIGHTS.file_meaning * _scaled(_pooled(search, meaning))
        + WEIGHTS.path * in_path
    )
    for path in _paths_in(query):
        numbers = search.named(path)
        of_file[numbers] += _NAMED_FILE / max(len(numbers), 1)
    total: Scores = of_file.take(search.owners)
    total += WEIGHTS.words * in_words
    total += WEIGHTS.name * in_names
    total += WEIGHTS.meaning * meaning
    for name in _names_in(query):
        slots = search.definitions(name)
        if len(slots):  # a name that many files define says little about any of them
            total[slots] += WEIGHTS.definition / len(np.unique(search.owners[slots]))

    priors = _priors(query).take(search.roles) * admitted * search.paths.alive
    total *= priors.take(search.owners)
    found = related | (in_words > 0)
    found[search.first_slots(np.flatnonzero(in_path > 0))] = True
    total *= found
    total *= _DEFINITIONS_FROM / max(float(total.max(initial=0)), 1)

    asked = search.definitions(_qualified(query.strip().strip("`").removesuffix("()")))
    asked = asked[(total[asked] > 0) & ~search.is_document[search.owners[asked]]]
    total[asked] = _DEFINITIONS_FROM + total[asked] * (1 - _DEFINITIONS_FROM)
    return total


def _meaning(
    search: SearchIndex, vector: Vector | None, in_words: Scores
) -> tuple[Scores, NDArray[np.bool_]]:
    """How close each chunk is to the query, and whether that alone makes it a hit."""
    if vector is None or not vector.any():  # all zeros: the model cannot read the query
        return in_words, np.zeros(len(in_words), np.bool_)
    slots, cosines = search.vectors.cosines(vector, len(in_words))
    alive = search.chunks.alive.take(slots)
    slots, cosines = slots[alive], cosines[alive]
    # Words stand in for a vector that is still to come, or an edit would sink its own chunk.
    meaning, related = in_words.copy(), np.zeros(len(in_words), np.bool_)
    best = max(float(cosines.max(initial=0)), _RELATED)
    meaning[slots] = np.maximum(cosines - _UNRELATED, 0) / (best - _UNRELATED)
    related[slots] = cosines >= _RELATED
    return meaning, related


def _pooled(search: SearchIndex, of_chunks: Scores) -> Scores:
    """For each file, between its best chunk's score and the sum of all: their 6-norm."""
    powers = np.square(of_chunks)
    powers *= np.square(powers)
    pooled: Scores = search.sums_by_file(powers) ** np.float32(1 / 6)
    return pooled


def _scaled(scores: Scores) -> Scores:
    scores /= np.float32(scores.max(initial=0) or 1)
    return scores


def _priors(query: str) -> Scores:
    said = {part for word in words(query) for part in split_identifier(word)}
    asked = {role for role, signs in _ASKED_FOR.items() if signs & said}
    priors = [_PRIOR_WHEN_ASKED_FOR if role in asked else _PRIORS[role] for role in Role]
    return np.array(priors, np.float32)


def _names_in(query: str) -> list[str]:
    names = {_qualified(name) for name in _NAME.findall(query)[:_MOST_NAMES]}
    return sorted((names | {part for name in names for part in name.split(".")}) - STOP_WORDS)


def _paths_in(query: str) -> list[str]:
    candidates = (each.rstrip(".").removeprefix("./") for each in re.findall(r"[\w./-]+", query))
    return sorted({each for each in candidates if "." in each})[:_MOST_NAMES]


def _qualified(name: str) -> str:
    return name.replace("::", ".").replace("#", ".")


def _spread(
    search: SearchIndex, scores: Scores, most: int
) -> Iterator[tuple[float, IndexedFile, int]]:
    """The best chunks, so ordered that one file does not crowd out the rest.

    Ties go by path, so the order does not depend on when each file was read.
    """
    slots = np.flatnonzero(scores > 0)
    if len(slots) > most:
        # Each file's best keeps its score, so nothing below the `most` best of those can be wanted.
        values = scores.take(slots)
        firsts = np.flatnonzero(np.diff(search.owners.take(slots), prepend=-1) > 0)
        bests = np.maximum.reduceat(values, firsts)
        if len(bests) >= most:
            slots = slots[values >= np.partition(bests, -most)[-most]]
    numbers = search.owners.take(slots).tolist()
    taken: Counter[int] = Counter()
    ranked = []
    candidates = zip(scores.take(slots).tolist(), slots.tolist(), numbers, strict=True)
    for score, slot, number in sorted(candidates, key=lambda each: (-each[0], each[1])):
        entry = search.entries[number]
        discounted = score * _ANOTHER_FROM_THE_SAME_FILE ** min(taken[number], 8)
        ranked.append((-discounted, entry.key, slot - entry.first_slot, entry))
        taken[number] += 1
    return ((-score, entry, place) for score, _, place, entry in sorted(ranked))
