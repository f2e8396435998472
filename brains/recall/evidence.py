"""What speaks for each chunk and each file as the answer to a query: its words and its meaning."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from brains.files.roots import FileKey
from brains.index.commits import CommitHistory, CommitLog
from brains.index.postings import Postings, Scores, rarity
from brains.index.snapshot import SearchIndex
from brains.index.terms import (
    STOP_WORDS,
    definition_term,
    in_name,
    query_terms,
    reference_term,
    words,
)
from brains.index.vectors import Vector


class Weights(NamedTuple):
    """Each kind of evidence is scaled so that the best in the index has 1.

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
    references: float = 0.08  # to names that the query mentions
    history: float = 0.25
    named_file: float = 0.5


WEIGHTS = Weights()

_NAME = re.compile(r"[\w$]+(?:(?:\.|::|#)[\w$]+)*")
_NO_PLAIN_WORD = re.compile(r"[_.]|[a-z][A-Z]")
_MOST_NAMES = 100
_FULL_REFERENCES = 2  # names that no other file uses

_BEST_COMMITS = 15
_HALF_FADED_AFTER = 500  # commits; the oldest still count half

_COMPARED_IN_FULL = 10_000  # vectors
_LEADING_FILES = 60
_UNRELATED = 0.1  # the cosine of texts that have nothing to do with each other
RELATED = 0.3  # below it, meaning alone makes no hit
MOST_OF_A_QUERY = 0.45  # of its words, the rarer ones counting for more


class Wording(NamedTuple):
    """The evidence that needs no model, so it is gathered while the query is embedded."""

    terms: Sequence[int]
    in_words: Scores  # of each chunk, scaled
    of_chunks: Scores  # these two are weighted sums
    of_files: Scores
    in_path: Scores
    in_names: bool  # whether a name or a path has one of the terms
    has_own_name: bool  # whether the query has an identifier that is defined here
    by_history: Sequence[int]  # the files of commits whose messages have most of the query
    whole_history: bool


class Meaning(NamedTuple):
    """How close each chunk, and each file, is to the query."""

    of_chunks: Scores
    of_files: Scores
    cosines: Scores | None  # NaN where there is no vector


def wording_of(
    search: SearchIndex,
    histories: Mapping[str, CommitHistory],
    query: str,
    patience_s: float | None,
) -> Wording:
    terms, names = query_terms(query), _names_in(query)
    in_words, in_file = map(_scaled, search.keyword_scores([*terms, *_joined(query, terms)]))
    in_names, in_file_names = map(_scaled, search.keyword_scores([in_name(t) for t in terms]))
    in_path = _scaled(search.paths.scores(terms))
    caught_up = [history.catch_up(patience_s) for history in histories.values()]
    logs = {root: history.log for root, history in histories.items()}
    in_history, by_history = _in_history(search, logs, terms)

    of_files = (
        WEIGHTS.file_words * in_file
        + WEIGHTS.file_names * in_file_names
        + WEIGHTS.path * in_path
        + WEIGHTS.references * _references(search, names)
        + WEIGHTS.history * in_history
    )
    for path in _paths_in(query):
        numbers = search.named(path)
        of_files[numbers] += WEIGHTS.named_file / max(len(numbers), 1)
    of_chunks = WEIGHTS.words * in_words
    of_chunks += WEIGHTS.name * in_names
    defined, slots, _ = search.chunks.all_matches(map(definition_term, names))
    files = Counter(
        name for name, _ in {*zip(defined.tolist(), search.owners[slots].tolist(), strict=True)}
    )
    # A name that many files define says little about any of them.
    np.add.at(of_chunks, slots, [WEIGHTS.definition / files[name] for name in defined.tolist()])
    is_named = bool(in_file_names.any() or in_path.any() or files)
    is_own = any(_NO_PLAIN_WORD.search(names[name]) for name in files)
    return Wording(
        terms, in_words, of_chunks, of_files, in_path, is_named, is_own, by_history, all(caught_up)
    )


def meaning_of(
    search: SearchIndex, vector: Vector | None, wording: Wording, priors: Scores
) -> Meaning:
    """Words stand in for a vector that is still to come, or an edit would sink its own chunk."""
    in_words = close = wording.in_words
    cosines = None
    if vector is not None and vector.any():  # all zeros: the model cannot read the query
        cosines = _cosines(search, vector, wording.of_files * priors, priors > 0)
        best = float(np.fmax.reduce(cosines, initial=RELATED))
        close = np.maximum(cosines - _UNRELATED, 0) / (best - _UNRELATED)
        np.copyto(close, in_words, where=np.isnan(close))
    # For each file, between its best chunk's score and the sum of all: their 6-norm.
    powers = np.square(close)
    powers *= np.square(powers)
    return Meaning(close, _scaled(search.sums_by_file(powers) ** np.float32(1 / 6)), cosines)


def shares_held(postings: Postings, terms: Sequence[int], weights: Scores) -> Scores:
    """How much of the query each document has, from 0 to 1."""
    found = postings.all_matches(terms)
    held = np.bincount(found.slots, weights.take(found.terms), len(postings))
    return (held / (weights.sum() or 1)).astype(np.float32)


def rarities(postings: Postings, terms: Sequence[int]) -> Scores:
    """A term that no document has counts as the rarest."""
    counts = np.bincount(postings.all_matches(terms).terms, minlength=len(terms)).tolist()
    return np.array([rarity(max(each, 1), max(postings.living, 1)) for each in counts], np.float32)


def qualified(name: str) -> str:
    return name.replace("::", ".").replace("#", ".")


def _cosines(
    search: SearchIndex, vector: Vector, by_words: Scores, admitted: NDArray[np.bool_]
) -> Scores:
    """In a large index, only chunks that may matter are compared, and the rest count as unrelated.

    Those are the nearest by their sketches, and all of the files that lead by their words.
    """
    vectors, alive = search.vectors, search.chunks.alive
    compared = held = vectors.held(len(alive)) & alive
    if np.count_nonzero(held) > _COMPARED_IN_FULL and len(by_words) > _LEADING_FILES:
        sizes = np.diff(search.starts)
        leading = by_words > np.partition(by_words, -_LEADING_FILES)[-_LEADING_FILES]
        compared = leading.repeat(sizes)
        compared[vectors.near(vector, admitted.repeat(sizes))] = True
        compared &= held
    cosines = np.where(held, np.float32(0), np.float32(np.nan))
    slots = compared.nonzero()[0].astype(np.int32)
    cosines[slots] = vectors.cosines_at(vector, slots)
    return cosines


def _in_history(
    search: SearchIndex, logs: Mapping[str, CommitLog], terms: Sequence[int]
) -> tuple[Scores, list[int]]:
    """The best messages, credited to the files that each commit changed."""
    credit, plainly = np.zeros(len(search.entries), np.float32), []
    for root, log in logs.items():
        for score, held, paths in _best_commits(log, terms):
            numbers = (search.numbers.get(FileKey(root, path)) for path in paths)
            present = [number for number in numbers if number is not None]
            credit[present] += score**2 / len(paths) ** 0.25
            plainly += present if held >= MOST_OF_A_QUERY else []
    return _scaled(np.sqrt(credit)), plainly


def _best_commits(
    log: CommitLog, terms: Sequence[int]
) -> Iterator[tuple[float, float, Sequence[str]]]:
    """Each with its score, the share of the query that it has, and its files."""
    scores = log.messages.scores(terms)
    ages = scores.nonzero()[0]
    if len(ages):
        scores = scores.take(ages) * (1 + np.exp2(ages / -_HALF_FADED_AFTER))
        held = shares_held(log.messages, terms, rarities(log.messages, terms))
        for at in np.argsort(-scores, kind="stable")[:_BEST_COMMITS]:
            yield float(scores[at]), float(held[ages[at]]), log.paths[ages[at]]


def _references(search: SearchIndex, names: Sequence[str]) -> Scores:
    """For each file, how rare the names are that it calls or imports, of those in the query."""
    found, files = search.chunks.all_matches(map(reference_term, names)), search.paths.living
    weights = np.array([rarity(each, files) for each in np.bincount(found.terms).tolist()])
    owners = search.owners.take(found.slots)
    sums = np.bincount(owners, weights.take(found.terms), len(search.entries))
    shares: Scores = (sums / (_FULL_REFERENCES * rarity(1, files or 1))).astype(np.float32)
    return np.minimum(shares, 1)


def _scaled(scores: Scores) -> Scores:
    scores /= np.float32(scores.max(initial=0) or 1)
    return scores


def _joined(query: str, terms: Sequence[int]) -> list[int]:
    """The identifiers that neighbouring words would make: "order by" may mean `order_by`."""
    plain = [word.lower() for word in words(query)[:_MOST_NAMES] if word.isalpha()]
    pairs = " ".join(map("".join, pairwise(plain)))
    return [term for term in query_terms(pairs) if term not in terms]


def _names_in(query: str) -> list[str]:
    names = {qualified(name) for name in _NAME.findall(query)[:_MOST_NAMES]}
    return sorted((names | {part for name in names for part in name.split(".")}) - STOP_WORDS)


def _paths_in(query: str) -> list[str]:
    candidates = (each.rstrip(".").removeprefix("./") for each in re.findall(r"[\w./-]+", query))
    return sorted({each for each in candidates if "." in each})[:_MOST_NAMES]
