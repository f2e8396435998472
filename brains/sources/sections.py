"""A text and its headings into `Parsed`: the last step of reading any document."""

from collections.abc import Iterable
from typing import NamedTuple

from brains.sources.lines import Cut, Lines
from brains.sources.parsed import Parsed

_MAX_TITLE_CHARS = 200
_OWN_CHUNK_CHARS = 80  # less than this after a section, such as its closing tags, stays with it


class Heading(NamedTuple):
    start: int
    level: int
    title: str


class Section(NamedTuple):
    title: str
    start: int
    end: int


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
    naming = _tidy(sections)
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
    citable = _tidy([*naming, *also])
    symbols = tuple(lines.symbol(title, "section", start, end) for title, start, end in citable)
    return Parsed(text, lines.chunks(cuts), symbols)


def _indent(text: str, section: Section) -> int:
    at = section.start
    while at < section.end and text[at].isspace():
        at += 1
    return at - section.start


def _tidy(sections: Iterable[Section]) -> list[Section]:
    tidied = (
        Section(" ".join(s.title.split())[:_MAX_TITLE_CHARS], s.start, s.end) for s in sections
    )
    kept = (section for section in tidied if section.title and section.start < section.end)
    return sorted(kept, key=lambda section: (section.start, -section.end))
