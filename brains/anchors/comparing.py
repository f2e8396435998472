"""Cited code and present code, each reduced to what is compared."""

import hashlib
import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from operator import eq
from threading import Lock
from typing import NamedTuple, TypeVar

from brains.anchors.evidence import Evidence
from brains.anchors.recent import Recent
from brains.anchors.refs import Target
from brains.errors import InvalidInput
from brains.files.checkout import SourceFile
from brains.files.parsed import Symbol
from brains.languages import data
from brains.languages.forms import Document, Excerpt, Form, form_of
from brains.secrets import mask_secrets

# MERGED How alike two texts or two paths are. Cheap enough to ask without parsing.

T = TypeVar("T")

_CLEAR_LEAD = 0.1


def vocabulary(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", text))


def overlap(one: frozenset[str], other: frozenset[str]) -> float:
    """Dice's coefficient: 1 for the same words, 0 for none in common."""
    return 2 * len(one & other) / (len(one) + len(other)) if one or other else 1.0


def kinship(one: str, other: str) -> tuple[int, int]:
    """How many segments two paths share at the end, and at the start."""
    first, second = one.split("/"), other.split("/")
    return shared_start(first[::-1], second[::-1]), shared_start(first, second)


def shared_start(one: Sequence[str], other: Sequence[str]) -> int:
    return sum(takewhile(bool, map(eq, one, other)))


def leaders(scored: Sequence[tuple[float, T]]) -> list[T]:
    """The best, and any that is too close to it to be ruled out."""
    best = max((score for score, _ in scored), default=0.0)
    return [item for score, item in scored if score > best - _CLEAR_LEAD]


# MERGED One version of one file, parsed at most once and only when its normal form is asked for.

# A syntax tree weighs some fifty times its text. Content is the key, so all brains can share.
_views: Recent[tuple[str, str], "FileVersion"] = Recent(capacity=500_000)


class Span(NamedTuple):
    start: int
    end: int


def view_of(file: SourceFile) -> "FileVersion":
    key = (file.key.path, file.digest)
    return _views.get(key) or _views.put(
        key, FileVersion(file.key.path, file.text, tuple(file.symbols)), len(file.text) + 500
    )


class FileVersion:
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
    def masked(self) -> "FileVersion":
        """With digests for secrets. The whole file is masked, since context gives a secret away."""
        return self._masked or self

    @cached_property
    def _masked(self) -> "FileVersion | None":
        text = mask_secrets(self.text)
        if text == self.text:
            return None
        masked = FileVersion(self.path, text, ())
        masked.symbols = tuple(
            symbol._replace(
                start=self._offset_in(masked, symbol.start), end=self._offset_in(masked, symbol.end)
            )
            for symbol in self.symbols
        )
        return masked

    def _offset_in(self, masked: "FileVersion", offset: int) -> int:
        """Masking keeps every line, and what stands on it before and after its secrets."""
        line = (bisect_right(self._line_starts, offset),) * 2
        old, new = self.span_of(line), masked.span_of(line)
        kept = shared_start(self.text[slice(*old)], masked.text[slice(*new)])
        if offset - old.start <= kept:
            return new.start + offset - old.start
        return max(new.start, new.end - (old.end - offset))


# Stands between the definitions of an overloaded name, in an evidence's text and its context.
SEPARATOR = "\n\x1e\n"

_MASK = re.compile(r"MASKED_[0-9a-f]{8}|\b1\d{11}\b")

_cited: Recent[Evidence, "Shape"] = Recent(capacity=1_000_000)


@dataclass(frozen=True, slots=True)
class Shape:
    """The normal forms of something's definitions. Their order is layout, and does not count."""

    forms: Sequence[Form]

    @property
    def digest(self) -> str:
        return digest_of(" ".join(sorted(form.digest for form in self.forms)))

    @property
    def words(self) -> frozenset[str]:
        return frozenset(word for form in self.forms for word in form.words)

    @property
    def is_distinctive(self) -> bool:
        """False for the likes of `return None`, which turn up anywhere by chance."""
        return len(self.words) >= 5


def digest_of(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def cited(evidence: Evidence) -> Shape:
    """Always made from the text, so that both sides pass through the same grammar."""
    return _cited.get(evidence) or _cited.put(evidence, _shape(evidence), len(evidence.text) + 200)


def _shape(evidence: Evidence) -> Shape:
    if evidence.form == "key":
        return Shape([data.form_of_value(evidence.text)])
    return Shape([form_of(evidence.path, excerpt) for excerpt in excerpts(evidence)])


def excerpts(evidence: Evidence) -> list[Excerpt]:
    columns = (evidence.text, evidence.before, evidence.after)
    if SEPARATOR not in evidence.before:
        return [Excerpt(*columns)]
    return [Excerpt(*row) for row in zip(*(c.split(SEPARATOR) for c in columns), strict=False)]


def view_for(evidence: Evidence, file: SourceFile) -> FileVersion:
    """The file, treated as the evidence was."""
    view = view_of(file)
    return view.masked if _MASK.search(evidence.text) else view


def spans(view: FileVersion, target: Target) -> list[Span]:
    """Where a file, symbol, heading or range stands in the text."""
    if target.form == "key":
        return []
    if target.lines:
        return [view.span_of(target.lines)]
    return [view.whole] if target.symbol is None else view.spans_of(target.symbol)


def present(view: FileVersion, target: Target) -> Shape | None:
    """None if the file has no such thing."""
    if value := _value(view, target):
        return Shape([value.form])
    found = spans(view, target)
    return Shape([view.form(span) for span in found]) if found else None


def text_of(view: FileVersion, target: Target) -> str:
    if value := _value(view, target):
        return value.text
    return SEPARATOR.join(view.text[slice(*span)] for span in spans(view, target))


def lines_of(view: FileVersion, target: Target) -> tuple[int, int] | None:
    if value := _value(view, target):
        return (value.line, value.line) if value.line else None
    found = spans(view, target)
    return view.lines_of(Span(found[0].start, found[-1].end)) if found else None


def _value(view: FileVersion, target: Target) -> data.Value | None:
    return view.value(target.symbol or "") if target.form == "key" else None


def stands_in(evidence: Evidence, file: SourceFile) -> bool:
    """Whether this version of a file holds the cited code, whatever its lines."""
    if evidence.form == "mention":
        return True
    view = view_for(evidence, file)
    if evidence.form == "range":
        return bool(view.find(cited(evidence).forms[0]))
    return is_the_same(evidence, view, Target(evidence.form, file.key, evidence.symbol))


def is_the_same(evidence: Evidence, view: FileVersion, target: Target) -> bool:
    if evidence.text == text_of(view, target):  # most often so, and then nothing is parsed
        return True
    shape = present(view, target)
    return shape is not None and shape.digest == cited(evidence).digest
