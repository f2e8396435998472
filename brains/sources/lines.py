"""Lines of a text, and the cutting of a text into chunks of a size that suits search."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

from brains.sources.parsed import Chunk, Parsed, Symbol

MAX_CHUNK_LINES = 80
MAX_CHUNK_CHARS = 3000

_VISIBLE = re.compile(r"\S")


class Cut(NamedTuple):
    """Where a run of text that belongs to `symbol` begins. It lasts until the next cut.

    `defined_at` is the offset at which the symbol itself begins, if that is in this run.
    """

    start: int
    symbol: str | None = None
    defined_at: int | None = None


class Lines:
    """A text and where its lines start. Only `\\n` ends a line, as in git and most editors."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._starts = [0, *accumulate([len(line) + 1 for line in text.split("\n")])]

    def number_at(self, offset: int) -> int:
        return bisect_right(self._starts, offset)

    def start_of(self, number: int) -> int:
        """The offset of line `number`; past the last line, that of the end of the text."""
        return self._starts[number - 1] if number < len(self._starts) else len(self.text)

    def symbol(self, name: str, kind: str, start: int, end: int) -> Symbol:
        """The symbol that spans these offsets, less any blank space at its end."""
        while end > start + 1 and self.text[end - 1].isspace():
            end -= 1
        return Symbol(name, kind, self.number_at(start), self.number_at(end - 1), start, end)

    def chunks(self, cuts: Iterable[Cut] = ()) -> tuple[Chunk, ...]:
        """Chunks that hold all of the text but its blank space. `cuts` come in order."""
        return tuple(
            Chunk(
                cut.symbol,
                cut.defined_at is not None and start <= cut.defined_at < end,
                self.number_at(start),
                self.number_at(end - 1),
                start,
                end,
            )
            for cut, following in pairwise([Cut(0), *cuts, Cut(len(self.text))])
            for start, end in self._pieces(cut.start, following.start)
        )

    def _pieces(self, start: int, end: int) -> Iterator[tuple[int, int]]:
        text = self.text
        while visible := _VISIBLE.search(text, start, end):
            first = visible.start()
            start = max(start, text.rfind("\n", start, first) + 1, first - MAX_CHUNK_CHARS // 4)
            stop = self._end_of_piece(start, end)
            last = start + len(text[start:stop].rstrip())
            line_end = text.find("\n", last, stop)
            yield start, stop if line_end < 0 else line_end
            start = stop

    def _end_of_piece(self, start: int, end: int) -> int:
        text = self.text
        limit = min(start + MAX_CHUNK_CHARS, self.start_of(self.number_at(start) + MAX_CHUNK_LINES))
        if end <= limit or not _VISIBLE.search(text, limit, end):
            return min(end, limit)
        middle = (start + limit) // 2
        if (paragraph := text.rfind("\n\n", middle, limit)) >= 0:
            return paragraph + 1
        if (line := text.rfind("\n", start, limit + 1)) >= 0:
            return line if line == limit else line + 1
        # One line is longer than a whole chunk: end with a sentence, or else with a word.
        for separator in (". ", "。", "><", ", ", " ", ","):
            if (found := text.rfind(separator, middle, limit)) >= 0:
                return found + 1
        return limit


def read_lines(text: str) -> Parsed:
    """Text of no known structure."""
    return Parsed(text, Lines(text).chunks(), ())
