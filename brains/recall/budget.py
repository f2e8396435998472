"""Keeping an answer within a budget of tokens, without losing what matched."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import TypeVar

from brains.index.terms import count_terms
from brains.recall.answer import Hit

Item = TypeVar("Item")

_BYTES_PER_TOKEN = 3  # fewer than most tokenizers give for code, so the estimate errs high
_LABEL_TOKENS = 12
_LEAST_EXCERPT_TOKENS = 40


def tokens_in(text: str) -> int:
    return -(-len(text.encode(errors="replace")) // _BYTES_PER_TOKEN)


def fit(
    items: Iterable[Item],
    room: int,
    cost: Callable[[Item], int],
    shorter: Callable[[Item], Item | None] = lambda _: None,
) -> list[Item]:
    """In order, each item that the room still has space for, or else its shorter form."""
    kept = []
    for item in items:
        form = item if cost(item) <= room else shorter(item)
        if form is not None and (spent := cost(form)) <= room:
            kept.append(form)
            room -= spent
    return kept


def within_budget(hits: Sequence[Hit], budget: int, terms: Collection[int]) -> list[Hit]:
    """The best hits that fit. Long parts of files are shortened first; a memory is never cut."""
    kept = fit(hits, budget, _least_tokens)
    spare = budget - sum(map(_least_tokens, kept))
    extras = [0 if hit.id else max(0, tokens_in(hit.text) - _LEAST_EXCERPT_TOKENS) for hit in kept]
    most = _LEAST_EXCERPT_TOKENS + _fair_share(extras, spare)
    return [
        hit if hit.id or tokens_in(hit.text) <= most else _shortened(hit, most, terms)
        for hit in kept
    ]


def _least_tokens(hit: Hit) -> int:
    """What a hit costs at its shortest, with its label."""
    text = tokens_in(hit.text) if hit.id else min(tokens_in(hit.text), _LEAST_EXCERPT_TOKENS)
    labels = [hit.path, hit.symbol, hit.block, hit.block_purpose, hit.id, hit.author]
    labels += [hit.support_reason, hit.suggestion, hit.changed_lines]
    labels += [anchor.ref for anchor in hit.anchors or ()]
    return text + _LABEL_TOKENS + tokens_in(" ".join(filter(None, labels)))


def _fair_share(wants: Sequence[int], room: int) -> int:
    """The largest cap under which all the wants together fit the room."""
    for place, want in enumerate(sorted(wants)):
        if want * (len(wants) - place) > room:
            return room // (len(wants) - place)
        room -= want
    return max(wants, default=0)


def _shortened(hit: Hit, tokens: int, terms: Collection[int]) -> Hit:
    """The lines around the one that holds most of the query."""
    room = tokens * _BYTES_PER_TOKEN
    lines = hit.text.split("\n")
    first = last = _best(lines, terms)
    if _size(lines[first]) > room:
        text = around_match(lines[first], room, terms)
    else:
        room -= _size(lines[first])
        while True:
            # What follows a match says more than what leads up to it.
            before = first > 0 and (last + 1 == len(lines) or (last - first) % 3 == 2)
            neighbour = first - 1 if before else last + 1
            if neighbour == len(lines) or (room := room - _size(lines[neighbour]) - 1) < 0:
                break
            first, last = min(first, neighbour), max(last, neighbour)
        text = "\n".join(lines[first : last + 1])
    start = hit.start_line or 1
    return replace(hit, text=text, start_line=start + first, end_line=start + last, shortened=True)


def around_match(line: str, room: int, terms: Collection[int]) -> str:
    """The part of a long line, of so many bytes, that holds most of the query."""
    width = max(2, room * len(line) // _size(line))
    windows = [line[at : at + width] for at in range(0, len(line), width // 2)]
    return windows[_best(windows, terms)].encode()[:room].decode(errors="ignore")


def match_scores(pieces: Sequence[str], terms: Collection[int]) -> list[float]:
    """How many of the terms each piece holds, those that fewer pieces hold counting for more."""
    wanted = set(terms)
    held = [wanted.intersection(count_terms(piece)) for piece in pieces]
    spread = Counter(chain.from_iterable(held))
    return [sum(1 / spread[term] for term in each) if each else 0 for each in held]


def _best(pieces: Sequence[str], terms: Collection[int]) -> int:
    scores = match_scores(pieces, terms)
    return scores.index(max(scores))


def _size(text: str) -> int:
    return len(text.encode())
