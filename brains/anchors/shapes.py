"""Cited code and present code, each reduced to what is compared."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass

from brains.anchors.evidence import Evidence
from brains.anchors.normal import data
from brains.anchors.normal.forms import Excerpt, Form, form_of
from brains.anchors.recent import Recent
from brains.anchors.refs import Target
from brains.anchors.views import Span, View, view_of
from brains.sources.checkout import SourceFile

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


def view_for(evidence: Evidence, file: SourceFile) -> View:
    """The file, treated as the evidence was."""
    view = view_of(file)
    return view.masked if _MASK.search(evidence.text) else view


def spans(view: View, target: Target) -> list[Span]:
    """Where a file, symbol, heading or range stands in the text."""
    if target.form == "key":
        return []
    if target.lines:
        return [view.span_of(target.lines)]
    return [view.whole] if target.symbol is None else view.spans_of(target.symbol)


def present(view: View, target: Target) -> Shape | None:
    """None if the file has no such thing."""
    if value := _value(view, target):
        return Shape([value.form])
    found = spans(view, target)
    return Shape([view.form(span) for span in found]) if found else None


def text_of(view: View, target: Target) -> str:
    if value := _value(view, target):
        return value.text
    return SEPARATOR.join(view.text[slice(*span)] for span in spans(view, target))


def lines_of(view: View, target: Target) -> tuple[int, int] | None:
    if value := _value(view, target):
        return (value.line, value.line) if value.line else None
    found = spans(view, target)
    return view.lines_of(Span(found[0].start, found[-1].end)) if found else None


def _value(view: View, target: Target) -> data.Value | None:
    return view.value(target.symbol or "") if target.form == "key" else None


def stands_in(evidence: Evidence, file: SourceFile) -> bool:
    """Whether this version of a file holds the cited code, whatever its lines."""
    if evidence.form == "mention":
        return True
    view = view_for(evidence, file)
    if evidence.form == "range":
        return bool(view.find(cited(evidence).forms[0]))
    return is_the_same(evidence, view, Target(evidence.form, file.key, evidence.symbol))


def is_the_same(evidence: Evidence, view: View, target: Target) -> bool:
    if evidence.text == text_of(view, target):  # most often so, and then nothing is parsed
        return True
    shape = present(view, target)
    return shape is not None and shape.digest == cited(evidence).digest
