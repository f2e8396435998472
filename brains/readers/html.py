"""HTML: the visible text of a page, or the source of a template or app. Both keep their lines."""

import re
from html.parser import HTMLParser

from brains.files.parsed import Parsed
from brains.readers.chunks import Heading, Lines, by_headings, read_lines

_Position = tuple[int, int]  # a line and a column of the source

_UNSEEN = {"script", "style", "svg", "noscript"}
_QUOTING = {"pre", "code"}
_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_CONTROLS = {"form", "input", "button", "select", "textarea", "canvas", "template"}
_WITHIN_A_WORD = {
    *("a", "abbr", "b", "cite", "code", "del", "em", "font", "i", "ins", "kbd", "mark", "q"),
    *("s", "samp", "small", "span", "strong", "sub", "sup", "tt", "u", "var", "wbr"),
}

_TEMPLATE_SYNTAX = re.compile(r"\{%|\{\{|<%|@model\b")
_ESCAPED_NEWLINE = re.compile(r"&(?:#0*1[03](?!\d)|#x0*[ad](?![\da-f])|NewLine);?", re.IGNORECASE)
_SPACES = re.compile(r"[^\S\n]+")
_MARGINS = re.compile(r" ?\n ?")
_PERMALINK_MARKS = {"¶", "#", "§", "\u200b", "\uf0c1"}
# With less visible text than this for each template tag, or beside a form, the markup matters.
_PAGE_MIN_CHARS = 1000


def read_html(text: str) -> Parsed:
    page = _VisibleText()
    try:
        # The last space flushes the parser. `close` would take quadratic time on unclosed tags.
        page.feed(_ESCAPED_NEWLINE.sub(lambda found: " " * len(found[0]), text) + " ")
    except AssertionError:  # how the parser refuses a malformed declaration
        return read_lines(text)
    visible = "".join(page.parts)
    body_chars = len(visible) - visible.count("\n") - page.title_chars
    if body_chars > _PAGE_MIN_CHARS * max(page.template_tags, page.has_controls):
        return by_headings(visible, (heading for heading, _ in page.headings))
    lines = Lines(text)
    in_source = (h._replace(start=lines.start_of(n) + column) for h, (n, column) in page.headings)
    return by_headings(text, in_source)


class _VisibleText(HTMLParser):
    """Collects visible text, each piece on the line that it has in the source."""

    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self.headings: list[tuple[Heading, _Position]] = []
        self.template_tags = 0
        self.has_controls = False
        self.title_chars = 0
        self._length = 0
        self._line = 1
        self._inside = dict.fromkeys((*_UNSEEN, *_QUOTING, "title"), 0)
        self._heading: tuple[Heading, _Position, int] | None = None  # and its first part
        self._gap = ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.has_controls |= tag in _CONTROLS
        self.template_tags += any(_TEMPLATE_SYNTAX.match(value or name) for name, value in attrs)
        if tag in self._inside:
            self._inside[tag] += 1
        if tag in ("td", "th"):
            self._gap = " | "
        elif tag not in _WITHIN_A_WORD:
            self._gap = self._gap or " "
        if tag in _HEADINGS:
            self._end_heading()
            self._catch_up()
            heading = Heading(self._length, _HEADINGS[tag], "")
            self._heading = (heading, self.getpos(), len(self.parts))

    def handle_endtag(self, tag: str) -> None:
        if self._inside.get(tag):
            self._inside[tag] -= 1
        if tag in _HEADINGS:
            self._end_heading()
        if tag not in _WITHIN_A_WORD:
            self._gap = self._gap or " "

    def handle_pi(self, data: str) -> None:
        self.template_tags += data.startswith(("php", "="))

    def handle_data(self, data: str) -> None:
        if any(self._inside[tag] for tag in _UNSEEN):
            return
        if not any(self._inside[tag] for tag in _QUOTING):
            self.template_tags += len(_TEMPLATE_SYNTAX.findall(data))
        if data.isspace() and not self._inside["pre"]:
            self._gap = self._gap or " "
            return
        self._catch_up()
        if not self._inside["pre"]:
            data = _MARGINS.sub("\n", _SPACES.sub(" ", data))
            if not self.parts or self.parts[-1][-1].isspace():
                data = data.lstrip(" ")
        if self._inside["title"]:
            self.title_chars += len(data)
        self._write(data)

    def _catch_up(self) -> None:
        """Move to the source's line, or else keep two blocks on one line apart."""
        self._write("\n" * (self.getpos()[0] - self._line))
        if self.parts and not self.parts[-1][-1].isspace():
            self._write(self._gap)
        self._gap = ""

    def _write(self, text: str) -> None:
        if text:
            self.parts.append(text)
            self._length += len(text)
            self._line += text.count("\n")

    def _end_heading(self) -> None:
        if self._heading:
            heading, position, first = self._heading
            shown = (part for part in self.parts[first:] if part.strip() not in _PERMALINK_MARKS)
            self.headings.append((heading._replace(title="".join(shown)), position))
            self._heading = None
