"""XML, JSON and BibTeX. The text stays as it is, and a file that does not parse is still read."""

import contextlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.parsers import expat

from brains.files.parsed import Parsed
from brains.files.text import character_offsets
from brains.readers.chunks import Cut, Heading, Lines, Section, by_headings, by_sections

_BIBTEX_ENTRY = re.compile(
    r"^[ \t]*@(?!comment|string|preamble)\w+\s*[{(]\s*([^\s,{}]+)\s*,", re.MULTILINE | re.IGNORECASE
)

_JSON_KEY = re.compile(r'\s*[{,]\s*("(?:[^"\\\n]|\\.)*+")\s*:\s*')
_OWN_CHUNK_CHARS = 400  # a shorter member of an object stays with its neighbours


def read_bibtex(text: str) -> Parsed:
    """Each entry is a section, named by its citation key."""
    return by_headings(text, (Heading(e.start(), 1, e[1]) for e in _BIBTEX_ENTRY.finditer(text)))


def read_json(text: str) -> Parsed:
    """Chunks are named for the top-level key that they are under, if its value is sizeable."""
    cuts: list[Cut] = []
    for key, start, end in _members(text):
        if end - start >= _OWN_CHUNK_CHARS:
            cuts.append(Cut(start if cuts or text[:start].strip() != "{" else 0, key, start))
        elif not cuts or cuts[-1].symbol is not None:
            cuts.append(Cut(start if cuts else 0))
    return Parsed(text, Lines(text).chunks(cuts), ())


def _members(text: str) -> Iterator[Section]:
    """The members of the outermost object, as far as it is well-formed."""
    decoder = json.JSONDecoder()
    end = 0
    with contextlib.suppress(ValueError, RecursionError):
        while key := _JSON_KEY.match(text, end):
            _, end = decoder.raw_decode(text, key.end())
            yield Section(key[1][1:-1], key.start(1), end)


def read_xml(text: str) -> Parsed:
    """An element with a `title` child is a section, as in DocBook, JATS, DITA and feeds."""
    source = text.encode()
    titled = _TitledElements(source).find()
    offset = character_offsets(source, (at for _, *span in titled for at in span))
    return by_sections(text, (Section(title, offset[a], offset[b]) for title, a, b in titled))


@dataclass
class _Element:
    start: int
    title: list[str] = field(default_factory=list)


class _TitledElements:
    """Spans in bytes, from expat, which opens no file or address of its own accord."""

    def __init__(self, source: bytes) -> None:
        self._source = source
        self._open: list[_Element] = []
        self._titled_depth: int | None = None  # of the element whose title is being read
        self._found: list[Section] = []
        self._parser = expat.ParserCreate("utf-8")
        self._parser.StartElementHandler = self._start
        self._parser.EndElementHandler = self._end
        self._parser.CharacterDataHandler = self._text
        self._parser.DefaultHandler = lambda _: None  # with one set, entities are not expanded

    def find(self) -> list[Section]:
        with contextlib.suppress(expat.ExpatError):
            self._parser.Parse(self._source, True)
        return self._found

    def _start(self, tag: str, _: object) -> None:
        is_title = tag.rpartition(":")[2].lower() == "title"
        if is_title and self._titled_depth is None and self._open and not self._open[-1].title:
            self._titled_depth = len(self._open) - 1
        self._open.append(_Element(self._parser.CurrentByteIndex))

    def _text(self, text: str) -> None:
        if self._titled_depth is not None:
            self._open[self._titled_depth].title.append(text)

    def _end(self, _: str) -> None:
        element = self._open.pop()
        if self._titled_depth == len(self._open) - 1:
            self._titled_depth = None
        if element.title:
            end = self._source.index(b">", self._parser.CurrentByteIndex) + 1
            self._found.append(Section("".join(element.title), element.start, end))
