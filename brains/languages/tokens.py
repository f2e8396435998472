"""A file as one flat run of tokens, so that any span has a form and any form can be looked for.

Between the tokens stand marks, which have no place in the text. They say where statements and
operands begin and end. That is all that is kept of the tree's shape, and it is what makes commas,
semicolons, grouping parentheses and indentation redundant.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

# No token of a file can be taken for a mark: only a string ends in a space, and it has a quote.
STATEMENT, STATEMENT_END = "⟦ ", "⟧ "
OPERAND, OPERAND_END = "⟨ ", "⟩ "
GROUP, GROUP_END = "⟮ ", "⟯ "  # a list whose brackets are optional
UNORDERED, UNORDERED_END = "⦃ ", "⦄ "  # may change places with neighbours that are marked alike
HEADER_END = "⊣ "

_OPENING = frozenset({STATEMENT, OPERAND, GROUP, UNORDERED})
_CLOSING = frozenset({STATEMENT_END, OPERAND_END, GROUP_END, UNORDERED_END, HEADER_END})

Span = tuple[int, int]


class Lexeme(NamedTuple):
    """A token and the text that it stands for."""

    text: str
    start: int
    end: int


class Stream:
    """Tokens and marks, in the order of the text."""

    def __init__(self, parts: Iterable[Lexeme | str]) -> None:
        self._texts: list[str] = []
        self._indexes: list[int] = []  # of the tokens, among `_texts`
        self._starts: list[int] = []
        self._ends: list[int] = []
        for part in parts:
            if isinstance(part, str):
                self._texts.append(part)
            else:
                self._indexes.append(len(self._texts))
                self._texts.append(part.text)
                self._starts.append(part.start)
                self._ends.append(part.end)

    def run(self, start: int, end: int) -> tuple[str, ...]:
        """The tokens that touch a span, with the marks among them and at their edges.

        The marks at the edges keep `x = 1` from being found in `self.x = 1 + 2`. They stop at the
        innermost statement, so that a run does not depend on what it is nested in.
        """
        first, last = bisect_right(self._ends, start), bisect_left(self._starts, end) - 1
        if first > last or start >= end:
            return ()
        low = self._edge(self._indexes[first], -1, _OPENING, STATEMENT, UNORDERED)
        high = self._edge(self._indexes[last], 1, _CLOSING, STATEMENT_END, UNORDERED_END)
        return _in_order(self._texts[low : high + 1])

    def find(self, run: tuple[str, ...]) -> list[Span]:
        """The span of each occurrence of a run."""
        spans = []
        for at in self._candidates(run):
            if _in_order(self._texts[at : at + len(run)]) == run:
                first = bisect_left(self._indexes, at)
                last = bisect_left(self._indexes, at + len(run)) - 1
                spans.append((self._starts[first], self._ends[last]))
        return spans

    def _edge(self, at: int, step: int, marks: frozenset[str], last: str, around_last: str) -> int:
        texts = self._texts
        while 0 <= at + step < len(texts) and texts[at + step] in marks:
            if texts[at] == last:
                return at + step if texts[at + step] == around_last else at
            at += step
        return at

    def _candidates(self, run: tuple[str, ...]) -> Iterator[int]:
        """Where the same tokens stand in any order: there, their hashes have the same sum."""
        if not run:
            return iter(())
        sums = [0, *accumulate(map(hash, self._texts))]
        wanted = sum(map(hash, run))
        windows = enumerate(zip(sums, sums[len(run) :], strict=False))
        return (at for at, (before, after) in windows if after - before == wanted)


def _in_order(texts: Sequence[str]) -> tuple[str, ...]:
    """Sort each row of unordered items, innermost first. One that the edge cuts stays in place."""
    if UNORDERED not in texts:
        return tuple(texts)
    done: list[str] = []
    opened: list[tuple[int, list[list[str]]]] = []
    row: list[list[str]] = []  # the finished items that end `done`
    for text in texts:
        if text == UNORDERED:
            opened.append((len(done), row))
            row = []
        elif row:
            _sort_tail(done, row)
            row = []
        done.append(text)
        if text == UNORDERED_END and opened:
            start, row = opened.pop()
            row.append(done[start:])
    _sort_tail(done, row)
    return tuple(done)


def _sort_tail(done: list[str], row: list[list[str]]) -> None:
    tail = [text for item in sorted(row) for text in item]
    done[len(done) - len(tail) :] = tail
