"""The normal form: a flat run of tokens, so that any span has one and any can be looked for.

Between the tokens stand marks, which have no place in the text. They say where statements and
operands begin and end. That is all that is kept of the tree's shape, and it is what makes commas,
semicolons, grouping parentheses and indentation redundant.
"""

import hashlib
import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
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

_NUMBER = re.compile(
    r"(?P<based>0x[0-9a-f]+|0b[01]+|0o[0-7]+)(?P<based_suffix>[g-oq-z]\w*)?"
    r"|(?P<decimal>(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,3})?)(?P<suffix>[a-df-z]\w*)?"
)
_WORD = re.compile(
    r"[^\W\d]\w*|0[xX][0-9a-fA-F_]+|\d+(?:\.\d+){2,}"
    r"|\d{1,3}(?:,\d{3})+(?!\d)|\d+(?:_\d+)*(?:\.\d+)?(?:[eE][-+]?\d{1,3}\b)?"
)
_STRING_PREFIX = re.compile(r'^\w*"')

Span = tuple[int, int]


@dataclass(frozen=True)
class Form:
    """A normal form. Equal tokens mean the same code. They may change with any release."""

    tokens: tuple[str, ...]

    @cached_property
    def digest(self) -> str:
        return hashlib.blake2b(json.dumps(self.tokens).encode(), digest_size=16).hexdigest()

    @cached_property
    def words(self) -> frozenset[str]:
        """The names, numbers (by value) and words of strings that the code holds."""
        return words_of(" ".join(_STRING_PREFIX.sub("", token) for token in set(self.tokens)))


class Excerpt(NamedTuple):
    """Cited text, with what must stand around it for its form to be computed again."""

    text: str
    before: str = ""
    after: str = ""

    @property
    def source(self) -> str:
        return self.before + self.text + self.after

    @property
    def span(self) -> Span:
        """Where `text` stands in `source`."""
        return len(self.before), len(self.before) + len(self.text)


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


def number(spelling: str, *, one_type: bool = False) -> str:
    """`0X10` is `16` and `1.50` is `1.5`. `1` is not `1.0`, unless numbers have `one_type`."""
    plain = spelling.lower().replace("_", "").replace("'", "")
    match = _NUMBER.fullmatch(plain)
    if not match or re.fullmatch(r"0\d+[a-z]*", plain):  # octal in some languages, not in all
        return plain
    if match["based"]:
        return f"{Decimal(int(match['based'], 0))}{match['based_suffix'] or ''}"
    whole, _, fraction = f"{Decimal(match['decimal']):f}".partition(".")
    fraction = fraction.rstrip("0")
    if not fraction and not one_type and not match["decimal"].isdigit():
        fraction = "0"
    return f"{whole}.{fraction}".rstrip(".") + (match["suffix"] or "")


def words_of(text: str) -> frozenset[str]:
    """The names and numbers in any text, spelled as `Form.words` spells them."""
    return frozenset(
        number(word.replace(",", ""), one_type=True) if word[0].isdigit() else word
        for word in _WORD.findall(text)
    )
