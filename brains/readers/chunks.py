"""Cutting a text into chunks of a size that suits search: at definitions, sections or lines."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import accumulate, pairwise
from typing import NamedTuple

from brains.files.parsed import Chunk, Parsed, Symbol

MAX_CHUNK_LINES = 80
MAX_CHUNK_CHARS = 3000

_MAX_INDENT_CHARS = MAX_CHUNK_CHARS // 4  # of the blank space that may open a chunk
_MAX_TITLE_CHARS = 200
_OWN_CHUNK_CHARS = 80  # less than this after a section, such as its closing tags, stays with it
_VISIBLE = re.compile(r"\S")


class Cut(NamedTuple):
    """Where a run of text that belongs to `symbol` begins. It lasts until the next cut.

    `defined_at` is the offset at which the symbol itself begins, if that is in this run.
    """

    start: int
    symbol: str | None = None
    defined_at: int | None = None


class Heading(NamedTuple):
    """A title at an offset. A lower `level` is a higher heading."""

    start: int
    level: int
    title: str


class Section(NamedTuple):
    """A titled span of a document."""

    title: str
    start: int
    end: int


class Lines:
    """A text and where its lines start. Only `\\n` ends a line, as in git and most editors."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._starts = [0, *accumulate([len(line) + 1 for line in text.split("\n")])]
        # The number of the line at an offset. It is called often, and a method is slower.
        self.number_at: Callable[[int], int] = partial(bisect_right, self._starts)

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
        while start < end and (visible := _VISIBLE.search(text, start, end)):
            first = visible.start()
            if first > start:
                start = max(start, text.rfind("\n", start, first) + 1, first - _MAX_INDENT_CHARS)
            stop = self._end_of_piece(start, end)
            last = start + len(text[start:stop].rstrip())
            line_end = text.find("\n", last, stop)
            yield start, stop if line_end < 0 else line_end
            start = stop

    def _end_of_piece(self, start: int, end: int) -> int:
        text = self.text
        if end - start <= MAX_CHUNK_CHARS and text.count("\n", start, end) < MAX_CHUNK_LINES:
            return end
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


def sections_under(headings: Iterable[Heading], end: int) -> list[Section]:
    """Each heading's section lasts until the next heading of the same or a higher level."""
    sections: list[Section] = []
    later: list[Heading] = []
    for heading in reversed(list(headings)):
        while later and later[-1].level > heading.level:
            later.pop()
        sections.append(Section(heading.title, heading.start, later[-1].start if later else end))
        later.append(heading)
    return sections[::-1]


def by_headings(text: str, headings: Iterable[Heading]) -> Parsed:
    return by_sections(text, sections_under(headings, len(text)))


def by_sections(text: str, sections: Iterable[Section], also: Iterable[Section] = ()) -> Parsed:
    """Chunks named for `sections`, which may nest. Those in `also` can be cited, and name none."""
    lines = Lines(text)
    naming = _normalised(sections)
    cuts: list[Cut] = []
    around: list[Section] = []
    for section in (*naming, Section("", len(text), len(text))):
        while around and around[-1].end <= section.start:
            end = around.pop().end
            resumed_until = min(section.start, around[-1].end) if around else section.start
            if resumed_until - end >= _OWN_CHUNK_CHARS:
                cuts.append(Cut(end, around[-1].title if around else None))
        cuts.append(Cut(section.start, section.title, section.start + _indent(text, section)))
        around.append(section)
    citable = _normalised([*naming, *also])
    symbols = tuple(lines.symbol(title, "section", start, end) for title, start, end in citable)
    return Parsed(text, lines.chunks(cuts), symbols)


def _indent(text: str, section: Section) -> int:
    at = section.start
    while at < section.end and text[at].isspace():
        at += 1
    return at - section.start


def _normalised(sections: Iterable[Section]) -> list[Section]:
    tidied = (
        Section(" ".join(s.title.split())[:_MAX_TITLE_CHARS], s.start, s.end) for s in sections
    )
    kept = (section for section in tidied if section.title and section.start < section.end)
    return sorted(kept, key=lambda section: (section.start, -section.end))
