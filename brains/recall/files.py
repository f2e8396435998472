"""The parts of files that answer a question."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from brains.index.postings import Scores
from brains.index.search import Entry, Search
from brains.index.snapshot import IndexCheckout
from brains.index.vectors import Vector
from brains.recall.answer import Hit, Question
from brains.recall.ranking import chunk_scores
from brains.sources.roots import FileKey

_ANOTHER_FROM_THE_SAME_FILE = 0.75


def search_files(
    checkout: IndexCheckout,
    question: Question,
    terms: Sequence[int],
    vector: Vector | None,
    filters: Sequence[Callable[[FileKey], bool]],
) -> list[Hit]:
    """Best first. A file that is known to have changed since it was read gives none."""
    search = checkout.snapshot.search
    admitted = np.where(search.is_document, question.wants("document"), question.wants("code"))
    for admits in filters:
        admitted &= np.fromiter((admits(entry.key) for entry in search.entries), np.bool_)
    scores = chunk_scores(search, question.query, terms, vector, admitted)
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


def _spread(search: Search, scores: Scores, most: int) -> Iterator[tuple[float, Entry, int]]:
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
