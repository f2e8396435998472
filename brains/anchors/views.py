"""One version of one file, parsed at most once and only when its normal form is asked for."""

import re
from bisect import bisect_right
from functools import cached_property
from threading import Lock
from typing import NamedTuple

from brains.anchors.likeness import shared_start
from brains.anchors.normal import data
from brains.anchors.normal.forms import Document, Excerpt, Form
from brains.anchors.recent import Recent
from brains.errors import InvalidInput
from brains.secrets import mask_secrets
from brains.sources.checkout import SourceFile
from brains.sources.parsed import Symbol

# A syntax tree weighs some fifty times its text. Content is the key, so all brains can share.
_views: Recent[tuple[str, str], "View"] = Recent(capacity=500_000)


class Span(NamedTuple):
    start: int
    end: int


def view_of(file: SourceFile) -> "View":
    key = (file.key.path, file.digest)
    return _views.get(key) or _views.put(
        key, View(file.key.path, file.text, tuple(file.symbols)), len(file.text) + 500
    )


class View:
    def __init__(self, path: str, text: str, symbols: tuple[Symbol, ...]) -> None:
        self.path = path
        self.text = text
        self.symbols = symbols
        self.whole = Span(0, len(text))
        self._lock = Lock()
        self._forms: Recent[Span, Form] = Recent(capacity=8)
        self._values: dict[str, data.Value | None] = {}

    @cached_property
    def _document(self) -> Document:
        return Document(self.path, self.text)

    def form(self, span: Span) -> Form:
        with self._lock:
            return self._forms.get(span) or self._forms.put(span, self._document.form(*span))

    def broken(self, span: Span) -> bool:
        with self._lock:
            return self._document.broken(*span)

    def excerpt(self, span: Span) -> Excerpt:
        with self._lock:
            return self._document.excerpt(*span)

    def find(self, form: Form) -> list[Span]:
        with self._lock:
            return [Span(*found) for found in self._document.find(form)]

    def value(self, key: str) -> data.Value | None:
        """What a key of a data file holds; None too if the file does not parse."""
        if key not in self._values:
            try:
                self._values[key] = data.value_at(self.path, self.text, key)
            except InvalidInput:
                self._values[key] = None
        return self._values[key]

    def spans_of(self, name: str) -> list[Span]:
        """Every definition of the name: overloads, accessors and reopened classes have several."""
        return [Span(symbol.start, symbol.end) for symbol in self.symbols if symbol.name == name]

    def around(self, lines: tuple[int, int]) -> str | None:
        """The name of the smallest symbol that holds these lines."""
        holding = [s for s in self.symbols if s.start_line <= lines[0] and lines[1] <= s.end_line]
        return min(holding, key=lambda s: s.end - s.start).name if holding else None

    def trimmed(self, lines: tuple[int, int]) -> tuple[int, int]:
        """The lines as a search finds them: without the comments and blank lines at their edges."""
        copies = map(self.lines_of, self.find(self.form(self.span_of(lines))))
        return next((c for c in copies if lines[0] <= c[0] and c[1] <= lines[1]), lines)

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(newline.end() for newline in re.finditer("\n", self.text))]

    def lines_of(self, span: Span) -> tuple[int, int]:
        last = max(span.start, span.end - 1)
        return bisect_right(self._line_starts, span.start), bisect_right(self._line_starts, last)

    def span_of(self, lines: tuple[int, int]) -> Span:
        starts = self._line_starts
        start = starts[min(lines[0], len(starts)) - 1]
        return Span(start, starts[lines[1]] - 1 if lines[1] < len(starts) else len(self.text))

    @property
    def masked(self) -> "View":
        """With digests for secrets. The whole file is masked, since context gives a secret away."""
        return self._masked or self

    @cached_property
    def _masked(self) -> "View | None":
        text = mask_secrets(self.text)
        if text == self.text:
            return None
        masked = View(self.path, text, ())
        masked.symbols = tuple(
            symbol._replace(
                start=self._offset_in(masked, symbol.start), end=self._offset_in(masked, symbol.end)
            )
            for symbol in self.symbols
        )
        return masked

    def _offset_in(self, masked: "View", offset: int) -> int:
        """Masking keeps every line, and what stands on it before and after its secrets."""
        line = (bisect_right(self._line_starts, offset),) * 2
        old, new = self.span_of(line), masked.span_of(line)
        kept = shared_start(self.text[slice(*old)], masked.text[slice(*new)])
        if offset - old.start <= kept:
            return new.start + offset - old.start
        return max(new.start, new.end - (old.end - offset))
