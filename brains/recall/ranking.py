"""The parts of files that answer a question: one score for every chunk, and the best of them."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter

import numpy as np

from brains.files.roots import FileKey
from brains.index.postings import Scores, Slots
from brains.index.snapshot import IndexCheckout, IndexedFile, Role, SearchIndex
from brains.index.terms import split_identifier, words
from brains.index.vectors import Vector
from brains.recall.answer import Hit, Question
from brains.recall.evidence import (
    MOST_OF_A_QUERY,
    RELATED,
    WEIGHTS,
    Meaning,
    Wording,
    meaning_of,
    qualified,
    rarities,
    shares_held,
)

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

_DEFINITIONS_FROM = 0.85  # where a query is just a name, only its definitions score above this
_ANOTHER_FROM_THE_SAME_FILE = 0.7
_WEAK = 0.3  # of the best score
# The more chunks there are, the closer the nearest comes to any query by chance.
_FEW_CHUNKS = 100
_CLOSER_BY_CHANCE = 0.045


def search_files(
    checkout: IndexCheckout,
    question: Question,
    wording: Wording,
    vector: Vector | None,
    filters: Sequence[Callable[[FileKey], bool]],
) -> list[Hit]:
    """Best first. A file that is known to have changed since it was read gives none."""
    search = checkout.snapshot.search
    admitted = np.where(search.is_document, question.wants("document"), question.wants("code"))
    for admits in filters:
        admitted &= np.fromiter((admits(entry.key) for entry in search.entries), np.bool_)
    priors = _priors(question.query).take(search.roles) * admitted * search.paths.alive
    meaning = meaning_of(search, vector, wording, priors)
    if not _has_an_answer(search, question.query, wording, meaning):
        return []
    scores = _chunk_scores(search, question.query, wording, meaning, priors)
    # Room for the files that turn out to have changed.
    most = question.limit * (5 if checkout.lag.behind else 1)
    slots = _without_weak(search, wording, scores, _leading(search, scores, most))
    hits: list[Hit] = []
    for score, entry, place in _spread(search, scores, slots):
        read = (
            None if checkout.outdated(entry.key) else checkout.snapshot.chunk(entry.digest, place)
        )
        if read is None:
            continue
        chunk, text = read
        hits.append(
            Hit(
                source=entry.source,
                text=text.removesuffix("\n"),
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


def _has_an_answer(search: SearchIndex, query: str, wording: Wording, meaning: Meaning) -> bool:
    """False for nonsense, and for a subject that only stray words link to these files.

    Scores are relative to the best, so they cannot tell. In doubt there is an answer.
    """
    terms, chunks, cosines = wording.terms, search.chunks, meaning.cosines
    closest = 0.0 if cosines is None else float(np.fmax.reduce(cosines, initial=0))
    by_chance = RELATED + _CLOSER_BY_CHANCE * math.log(max(chunks.living / _FEW_CHUNKS, 1))
    if closest >= by_chance or wording.by_history or wording.has_own_name:
        return True
    found = chunks.all_matches(terms)
    known = np.count_nonzero(np.bincount(found.terms)) / (len(terms) or 1)
    if (
        cosines is not None
        and known
        and _is_judged(search, cosines, int(wording.in_words.argmax()))
    ):
        likely = known >= 0.5 and closest >= RELATED
    else:  # Words get the benefit of the doubt, and most of all pairs of characters.
        likely = known >= 0.5 or wording.in_names or not query.isascii()
        likely = likely or np.bincount(found.slots).max(initial=0) > 1
    if likely:
        return True
    weights = rarities(chunks, terms)
    held = (shares_held(each, terms, weights).max(initial=0) for each in (chunks, search.paths))
    return any(share >= MOST_OF_A_QUERY for share in held)


def _is_judged(search: SearchIndex, cosines: Scores, slot: int) -> bool:
    """Whether the model has had its say on a chunk. A bulk file waits for no vector."""
    return not np.isnan(cosines[slot]) or search.entries[search.owners[slot]].role == Role.BULK


def _chunk_scores(
    search: SearchIndex, query: str, wording: Wording, meaning: Meaning, priors: Scores
) -> Scores:
    """In (0, 1] for a hit, and 0 for any other slot. A file with a prior of 0 may not answer."""
    sizes = np.diff(search.starts)
    total: Scores = (wording.of_files + WEIGHTS.file_meaning * meaning.of_files).repeat(sizes)
    total += wording.of_chunks
    total += WEIGHTS.meaning * meaning.of_chunks
    total *= priors.repeat(sizes)

    found = wording.in_words > 0
    if meaning.cosines is not None:
        found |= meaning.cosines >= RELATED
    found[search.first_slots(wording.in_path.nonzero()[0])] = True
    found[search.first_slots(np.array(wording.by_history, np.intp))] = True
    total *= found
    total *= _DEFINITIONS_FROM / max(float(total.max(initial=0)), 1)

    name = qualified(query.strip().strip("`").removesuffix("()"))
    asked = search.definitions(name)
    asked = asked[(total[asked] > 0) & ~search.is_document[search.owners[asked]]]
    if len(asked) > 1 and len(others := np.setdiff1d(asked, search.definitions(f"{name}.{name}"))):
        asked = others  # a class, rather than its constructors
    total[asked] = _DEFINITIONS_FROM + total[asked] * (1 - _DEFINITIONS_FROM)
    return total


def _priors(query: str) -> Scores:
    said = {part for word in words(query) for part in split_identifier(word)}
    asked = {role for role, signs in _ASKED_FOR.items() if signs & said}
    priors = [_PRIOR_WHEN_ASKED_FOR if role in asked else _PRIORS[role] for role in Role]
    return np.array(priors, np.float32)


def _leading(search: SearchIndex, scores: Scores, most: int) -> Slots:
    """Each file's best keeps its score, so nothing below the `most` best of those can be wanted."""
    firsts = search.starts[:-1][search.starts[:-1] < search.starts[1:]]
    bests = np.maximum.reduceat(scores, firsts)
    least = np.partition(bests, -most)[-most] if len(bests) >= most else 0
    return np.flatnonzero(scores >= least if least else scores > 0).astype(np.int32)


def _without_weak(search: SearchIndex, wording: Wording, scores: Scores, slots: Slots) -> Slots:
    """A hit far below the best stays only if it has much of the query by itself."""
    values = scores.take(slots)
    kept = values >= _WEAK * values.max(initial=0)
    if not kept.all():
        terms, owners = wording.terms, search.owners.take(slots)
        weights = rarities(search.chunks, terms)
        kept |= shares_held(search.chunks, terms, weights).take(slots) >= MOST_OF_A_QUERY
        kept |= shares_held(search.paths, terms, weights).take(owners) >= MOST_OF_A_QUERY
        kept |= np.isin(owners, wording.by_history)
    return slots.compress(kept)


def _spread(
    search: SearchIndex, scores: Scores, slots: Slots
) -> Iterator[tuple[float, IndexedFile, int]]:
    """These chunks, so ordered that one file does not crowd out the rest.

    Ties go by path, so the order does not depend on when each file was read.
    """
    slots = slots.take(np.lexsort((-scores.take(slots), search.owners.take(slots))))
    owners = search.owners.take(slots)
    before = np.arange(len(slots)) - owners.searchsorted(owners)  # better ones of the same file
    values = scores.take(slots) * _ANOTHER_FROM_THE_SAME_FILE ** np.minimum(before, 8)
    order = np.argsort(-values)
    ranked = zip(*(each.take(order).tolist() for each in (values, owners, slots)), strict=True)
    for score, tied in groupby(ranked, itemgetter(0)):
        entries = ((search.entries[number], slot) for _, number, slot in tied)
        for entry, slot in sorted(entries):
            yield score, entry, slot - entry.first_slot
