"""Markdown, reStructuredText, AsciiDoc and plain text, by section."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from brains.files.parsed import Parsed
from brains.readers.chunks import Heading, Lines, by_headings

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_FRONT_MATTER = re.compile(r"(---|\+\+\+)[ \t]*\n(?!\n)(?:.*\n)*?(?:\1|\.\.\.)[ \t]*(?:\n|\Z)")
_HEADING_ID = re.compile(r" ?\{ ?#[\w-]+ ?\}$")

_ADORNMENT = re.compile(r"\n(([!-/:-@\[-`{-~])\2*)[ \t]*(?=\n|\Z)")
_SURE_UNDERLINE = 4  # one this long counts even under a longer title
_RST_INLINE = re.compile(r"(?::[\w:+-]{1,40}:)?(`{1,2})~?([^`]+)\1_{0,2}")
_SPACED_HASH_HEADING = re.compile(r"(?:\A|(?<=\n\n))(#{1,6}) +(\S.*)(?=\n\n)")

_ASCIIDOC_TITLE = re.compile(r"(={1,6}|#{1,6})[ \t]+(\S.*)")
_ASCIIDOC_FENCE = re.compile(r"([-./+])\1{3,}$|```")
_ASCIIDOC_UNDERLINES = "=-~^+"


def read_markdown(text: str) -> Parsed:
    return by_headings(text, markdown_headings(text))


def read_rst(text: str) -> Parsed:
    return by_headings(text, _underlined_headings(text))


def read_asciidoc(text: str) -> Parsed:
    return by_headings(text, _asciidoc_headings(text))


def read_text(text: str) -> Parsed:
    """Plain text borrows its headings from reST, or else from Markdown."""
    headings = list(_underlined_headings(text)) or [
        Heading(found.start(), len(found[1]), found[2])
        for found in _SPACED_HASH_HEADING.finditer(text)
    ]
    return by_headings(text, headings)


def markdown_headings(text: str) -> Iterator[Heading]:
    """The headings outside front matter, fences, quotes and lists, titled as they are shown."""
    front_matter = _FRONT_MATTER.match(text)
    skipped = front_matter.end() if front_matter else 0
    body = Lines(text[skipped:])
    _, inlines = _markdown_parsers()
    tokens = markdown_blocks(body.text)
    for index, token in enumerate(tokens):
        if token.type == "heading_open" and token.level == 0 and token.map:
            (inline,) = inlines.parseInline(tokens[index + 1].content)
            title = "".join(
                " " if part.type == "softbreak" else part.content
                for part in inline.children or ()
                if part.type not in ("html_inline", "image")
            )
            start = skipped + body.start_of(token.map[0] + 1)
            yield Heading(start, int(token.tag[1]), _HEADING_ID.sub("", title))


def markdown_blocks(text: str) -> list[Token]:
    """The tokens of a text's blocks, tables included. Inline markup is left as it is written."""
    blocks, _ = _markdown_parsers()
    return blocks.parse(text)


@functools.cache
def _markdown_parsers() -> tuple[MarkdownIt, MarkdownIt]:
    """One for blocks alone, since inline markup is the slow part and only titles need it."""
    from markdown_it import MarkdownIt

    return MarkdownIt().enable("table").disable("inline"), MarkdownIt()


def _underlined_headings(text: str) -> Iterator[Heading]:
    """In reST, a style of adornment gets its level from the order in which the styles appear."""
    levels: dict[tuple[str, bool], int] = {}
    previous_end = -1
    for underline in _ADORNMENT.finditer(text):
        title_start, title = _line_ending_at(text, underline.start())
        above_start, above = _line_ending_at(text, title_start - 1)
        overlined = above == underline[1] and above_start > previous_end
        set_apart = not above or title_start - 1 == previous_end
        if (
            any(map(str.isalnum, title))
            and underline[1] != "```"
            and len(underline[1]) >= min(len(title.strip()), _SURE_UNDERLINE)
            and (overlined or (set_apart and not title[0].isspace()))
        ):
            level = levels.setdefault((underline[2], overlined), len(levels))
            start = above_start if overlined else title_start
            yield Heading(start, level, _RST_INLINE.sub(r"\2", title))
            previous_end = underline.end()


def _line_ending_at(text: str, end: int) -> tuple[int, str]:
    if end < 0:
        return 0, ""
    start = text.rfind("\n", 0, end) + 1
    return start, text[start:end].rstrip()


def _asciidoc_headings(text: str) -> Iterator[Heading]:
    open_fence = None
    start = previous_start = 0
    previous = ""  # the line above, if it could be an underlined title
    for whole in text.split("\n"):
        line, candidate = whole.rstrip(), ""
        fence = _ASCIIDOC_FENCE.match(line)
        if open_fence:
            open_fence = None if line == open_fence else open_fence
        elif level := _asciidoc_underline_level(previous, line):
            yield Heading(previous_start, level, previous.replace("`", ""))
        elif fence:
            open_fence = fence[0]
        elif title := _ASCIIDOC_TITLE.match(line):
            shown = title[2].removesuffix(f" {title[1]}").replace("`", "")
            yield Heading(start, len(title[1]), shown)
        elif line[:1].isalnum():
            candidate = line
        previous, previous_start, start = candidate, start, start + len(whole) + 1


def _asciidoc_underline_level(title: str, line: str) -> int:
    """0, unless `line` is one mark repeated, as long as the title, give or take a character."""
    fits = title and len(line) > 1 and abs(len(line) - len(title)) <= 1 and not line.strip(line[0])
    return _ASCIIDOC_UNDERLINES.find(line[0]) + 1 if fits else 0
