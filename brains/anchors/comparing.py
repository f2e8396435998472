"""Cited code and present code, each reduced to what is compared."""

import hashlib
import json
import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from operator import eq
from threading import Lock
from typing import NamedTuple, TypeVar

from cachetools import LRUCache, cached

from brains.anchors import parsing
from brains.anchors.evidence import Evidence
from brains.anchors.parsing import Fingerprint, KeyValue, Surrounding
from brains.anchors.references import Target, parsed
from brains.files.checkout import Parser, SourceFile
from brains.files.parsed import Symbol
from brains.files.text import unescape_letters
from brains.languages.file_types import was_read_by_lines
from brains.languages.table import language_of
from brains.languages.tokens import Excerpt

T = TypeVar("T")

# Stands between the definitions of one name, in an evidence's text and its context.
SEPARATOR = "\n\x1e\n"

_MASK = re.compile(r"MASKED_[0-9a-f]{8}|\b1\d{11}\b")
# Here a function never replaces an earlier one of its name, and their order decides nothing.
_OVERLOADING = frozenset({"c", "cpp", "csharp", "java", "rust"})
_ACCESSOR = re.compile(r"(?:(?:static|public|private|protected|override)\s+)*[gs]et\s")
_PLAIN = ".plain"  # an extension that has no grammar
_CHARACTERS_KEPT = 2_000_000


class Span(NamedTuple):
    start: int
    end: int


class FileVersion:
    """One version of one file. `parser` does all its parsing, which may raise `NotParsed`."""

    def __init__(self, parser: Parser, path: str, text: str, symbols: Sequence[Symbol]) -> None:
        self.parser = parser
        self.path = path
        self.text = text
        self.symbols = symbols
        self.whole = Span(0, len(text))

    def _ask(self, question: Callable[..., T], *args: object) -> T:
        return parsed(self.parser, question, self.path, self.text, *args)

    # Spans go to the parser as plain tuples, so that a worker need not import this module.

    def form(self, span: Span) -> Fingerprint:
        return self._ask(parsing.fingerprint, tuple(span))

    def broken(self, span: Span) -> bool:
        return self._ask(parsing.is_broken, tuple(span))

    def excerpt(self, span: Span) -> Excerpt:
        return self._ask(parsing.excerpt, tuple(span))

    def copies_of(self, evidence: Evidence) -> list[tuple[int, int]]:
        """The lines of each place that has the normal form of a cited range."""
        found = self._ask(parsing.copies_of_excerpt, _parsed_as(evidence), excerpts(evidence)[0])
        return [self.lines_of(Span(*span)) for span in found]

    def value(self, key: str) -> KeyValue | None:
        return self._ask(parsing.value_at, key)

    def surroundings(self, name: str) -> list[Surrounding]:
        """The guards of a symbol's definitions, and the later assignments to its name."""
        regions, names = self._ask(parsing.possibly_surrounded)
        places = self.spans_of(name)
        is_inside = any(low <= start < high for start, _ in places for low, high in regions)
        if not is_inside and name.rpartition(".")[2] not in names:
            return []
        return self._ask(parsing.surroundings, name, list(map(tuple, places)))

    def spans_of(self, name: str) -> list[Span]:
        """Every definition of the name: overloads, accessors and reopened classes have several."""
        return [Span(symbol.start, symbol.end) for symbol in self.symbols if symbol.name == name]

    def around(self, lines: tuple[int, int]) -> str | None:
        """The name of the smallest symbol that holds these lines."""
        holding = [s for s in self.symbols if s.start_line <= lines[0] and lines[1] <= s.end_line]
        return min(holding, key=lambda s: s.end - s.start).name if holding else None

    def trimmed(self, lines: tuple[int, int]) -> tuple[int, int]:
        """The lines as a search finds them: without the comments and blank lines at their edges."""
        found = self._ask(parsing.copies_of_span, tuple(self.span_of(lines)))
        copies = (self.lines_of(Span(*span)) for span in found)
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
        text = self._ask(parsing.masked)
        if text is None:
            return None
        masked = FileVersion(self.parser, self.path, text, ())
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


@cached(
    LRUCache(_CHARACTERS_KEPT, lambda view: len(view.text) + 500),
    key=lambda file: (file.parser, file.key.path, file.digest),
    lock=Lock(),
)
def view_of(file: SourceFile) -> FileVersion:
    return FileVersion(file.parser, file.key.path, file.text, file.symbols)


def view_for(evidence: Evidence, file: SourceFile) -> FileVersion:
    """The file, with its secrets masked if the evidence had any."""
    view = view_of(file)
    if _is_plain_text(evidence):
        view = FileVersion(file.parser, file.key.path + _PLAIN, file.text, ())
    return view.masked if _MASK.search(f"{evidence.text} {evidence.surroundings}") else view


def _is_plain_text(evidence: Evidence) -> bool:
    """Whether it was taken before its file had a grammar. It is then still compared by lines."""
    has_no_context = not evidence.before and not evidence.after
    return (
        has_no_context and evidence.form in ("file", "range") and was_read_by_lines(evidence.path)
    )


def _parsed_as(evidence: Evidence) -> str:
    return evidence.path + _PLAIN * _is_plain_text(evidence)


def spans(view: FileVersion, target: Target) -> list[Span]:
    """Where a file, symbol, heading or range stands in the text."""
    if target.form == "key":
        return []
    if target.lines:
        return [view.span_of(target.lines)]
    return [view.whole] if target.symbol is None else view.spans_of(target.symbol)


def text_of(view: FileVersion, target: Target) -> str:
    if value := _value(view, target):
        return value.text
    return SEPARATOR.join(view.text[slice(*span)] for span in spans(view, target))


def lines_of(view: FileVersion, target: Target) -> tuple[int, int] | None:
    if value := _value(view, target):
        return (value.line, value.line) if value.line else None
    found = spans(view, target)
    return view.lines_of(Span(found[0].start, found[-1].end)) if found else None


def _value(view: FileVersion, target: Target) -> KeyValue | None:
    return view.value(target.symbol or "") if target.form == "key" else None


@dataclass(frozen=True, slots=True)
class NormalForms:
    """The normal form of each definition of something, in the order of the file."""

    forms: Sequence[Fingerprint]

    @property
    def digest(self) -> str:
        """The same in any order."""
        return digest_of(" ".join(sorted(form.digest for form in self.forms)))

    @property
    def words(self) -> frozenset[str]:
        return frozenset(word for form in self.forms for word in form.words)

    @property
    def is_distinctive(self) -> bool:
        """False for the likes of `return None`, which turn up anywhere by chance."""
        return len(self.words) >= 5


def cited(parser: Parser, evidence: Evidence) -> NormalForms:
    """Always made from the text, so that both sides pass through the same grammar."""
    path = _parsed_as(evidence)
    if evidence.form == "key":
        return NormalForms([parsed(parser, parsing.fingerprint_of_value, path, evidence.text)])
    parts = excerpts(evidence)
    return NormalForms([parsed(parser, parsing.fingerprint, path, p.source, p.span) for p in parts])


def present(view: FileVersion, target: Target) -> NormalForms | None:
    """None if the file has no such thing."""
    if value := _value(view, target):
        return NormalForms([value.form])
    found = spans(view, target)
    return NormalForms([view.form(span) for span in found]) if found else None


def excerpts(evidence: Evidence) -> list[Excerpt]:
    columns = (evidence.text, evidence.before, evidence.after)
    if SEPARATOR not in evidence.before:
        return [Excerpt(*columns)]
    return [Excerpt(*row) for row in zip(*(c.split(SEPARATOR) for c in columns), strict=False)]


def was_broken(parser: Parser, evidence: Evidence) -> bool:
    """Whether the grammar failed on the cited code itself."""
    parts, path = excerpts(evidence), _parsed_as(evidence)
    return any(parsed(parser, parsing.is_broken, path, p.source, p.span) for p in parts)


def stands_in(evidence: Evidence, file: SourceFile) -> bool:
    """Whether this version of a file holds the cited code, whatever its lines."""
    if evidence.form == "mention":
        return True
    view = view_for(evidence, file)
    if evidence.form == "range":
        return bool(view.copies_of(evidence))
    return is_the_same(evidence, view, Target(evidence.form, file.key, evidence.symbol))


def is_the_same(evidence: Evidence, view: FileVersion, target: Target) -> bool:
    return has_same_code(evidence, view, target) and has_same_surroundings(evidence, view, target)


def has_same_code(evidence: Evidence, view: FileVersion, target: Target) -> bool:
    if evidence.text == text_of(view, target):  # most often so, and then no form is needed
        return True
    now = present(view, target)
    if now is None:
        return False
    then = cited(view.parser, evidence)
    return now == then or (now.digest == then.digest and _are_overloads(view, target))


def _are_overloads(view: FileVersion, target: Target) -> bool:
    """Whether a name's definitions all hold at once, so that their order is only layout."""
    symbols = [symbol for symbol in view.symbols if symbol.name == target.symbol]
    functions = [symbol for symbol in symbols if symbol.kind in ("function", "method")]
    if not functions or len(symbols) - len(functions) > 1:  # one field may share their name
        return False
    are_accessors = all(_ACCESSOR.match(view.text, symbol.start) for symbol in symbols)
    if language_of(view.path) not in _OVERLOADING and not are_accessors:
        return False
    guards: list[list[tuple[str, str]]] = [[] for _ in symbols]
    for each in view.surroundings(symbols[0].name):
        guards[each.definition].append((each.label, each.digest))
    return all(guard == guards[0] for guard in guards)


def cited_surroundings(evidence: Evidence) -> list[Surrounding]:
    return [Surrounding(*each) for each in json.loads(evidence.surroundings or "[]")]


def has_same_surroundings(evidence: Evidence, view: FileVersion, target: Target) -> bool:
    """True too of evidence that has none recorded, which can say nothing about them.

    Equal texts are enough, since a stored digest may be of an earlier release's normal form.
    """
    if evidence.surroundings is None or target.symbol is None:
        return True
    before, after = cited_surroundings(evidence), view.surroundings(target.symbol)
    return len(before) == len(after) and all(
        (old.definition, old.label) == (new.definition, new.label)
        and (old.text == new.text or old.digest == new.digest)
        for old, new in zip(before, after, strict=True)
    )


def digest_of_change(
    evidence: Evidence, view: FileVersion, target: Target, now: NormalForms
) -> str:
    """Names what changed code has become. Reviews and acceptances store it.

    Order and surroundings go into it only where they changed, so those stored without them hold.
    """
    then = cited(view.parser, evidence)
    is_reordered = now != then and now.digest == then.digest
    if not is_reordered and has_same_surroundings(evidence, view, target):
        return now.digest
    around = view.surroundings(target.symbol or "")
    parts = [form.digest for form in now.forms]
    parts += (f"{each.definition} {each.label} {each.digest}" for each in around)
    return digest_of(" ".join(parts))


def digest_of(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def vocabulary(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", unescape_letters(text)))


def overlap(one: frozenset[str], other: frozenset[str]) -> float:
    """Dice's coefficient: 1 for the same words, 0 for none in common."""
    return 2 * len(one & other) / (len(one) + len(other)) if one or other else 1.0


def shared_start(one: Sequence[str], other: Sequence[str]) -> int:
    return sum(takewhile(bool, map(eq, one, other)))
