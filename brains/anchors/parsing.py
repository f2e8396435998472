"""The questions about a file that take parsing. A `Parser` asks them, in the daemon's workers.

Each is a pure function of a path and a text. Answers are small: no tree or list of tokens leaves
this module. The parsers are imported on first use, so the process that only asks never loads them.
"""

from __future__ import annotations

from collections.abc import Sequence
from difflib import get_close_matches
from threading import Lock
from typing import TYPE_CHECKING, NamedTuple

from cachetools import LRUCache, cached

from brains.errors import InvalidInput
from brains.languages import data
from brains.languages.tokens import Excerpt, Form, Span
from brains.secrets import mask_secrets

if TYPE_CHECKING:
    from brains.languages.forms import Document

_CHARACTERS_KEPT = 300_000  # a syntax tree weighs some fifty times its text


class Fingerprint(NamedTuple):
    """What is needed of a normal form: its digest, and its names and numbers."""

    digest: str
    words: frozenset[str]

    @classmethod
    def of(cls, form: Form) -> Fingerprint:
        return cls(form.digest, form.words)


class KeyValue(NamedTuple):
    """What a key of a data file holds, as JSON with its keys in order."""

    text: str
    form: Fingerprint
    line: int | None


class Surrounding(NamedTuple):
    """A guard of a symbol's definition, or a later assignment. Evidence stores these as lists."""

    definition: int  # which one, counting from 0
    label: str
    text: str
    digest: str  # of the text's normal form


@cached(
    LRUCache(_CHARACTERS_KEPT, lambda kept: min(len(kept.text) + 500, _CHARACTERS_KEPT * 0.9)),
    lock=Lock(),
)
def _document(path: str, text: str) -> Document:
    """Several questions about one file come in a row, so even the largest is kept."""
    from brains.languages.forms import Document

    return Document(path, text)


def fingerprint(path: str, text: str, span: Span) -> Fingerprint:
    return Fingerprint.of(_document(path, text).form(*span))


def is_broken(path: str, text: str, span: Span) -> bool:
    return _document(path, text).broken(*span)


def excerpt(path: str, text: str, span: Span) -> Excerpt:
    return _document(path, text).excerpt(*span)


def copies_of_span(path: str, text: str, span: Span) -> list[Span]:
    document = _document(path, text)
    return document.find(document.form(*span))


def copies_of_excerpt(path: str, text: str, cited_path: str, cited: Excerpt) -> list[Span]:
    return _document(path, text).find(_document(cited_path, cited.source).form(*cited.span))


def possibly_surrounded(path: str, text: str) -> tuple[list[Span], set[str]]:
    return _document(path, text).possibly_surrounded()


def surroundings(path: str, text: str, name: str, spans: Sequence[Span]) -> list[Surrounding]:
    document = _document(path, text)
    return [
        Surrounding(number, label, text[start:end], document.form(start, end).digest[:16])
        for number, fragments in enumerate(document.surroundings(name, spans))
        for label, start, end in fragments
    ]


def value_at(path: str, text: str, key: str) -> KeyValue | None:
    """None too if the file's syntax is broken."""
    try:
        value = data.value_at(path, text, key)
    except InvalidInput:
        return None
    return KeyValue(value.text, Fingerprint.of(value.form), value.line) if value else None


def keys_like(path: str, text: str, key: str) -> list[str]:
    """The nearest keys that the file has. Raises `InvalidInput` if its syntax is broken."""
    return get_close_matches(key[:200], data.keys(path, text), n=3, cutoff=0.3)


def fingerprint_of_value(path: str, text: str) -> Fingerprint:
    """`text` is a `KeyValue`'s."""
    return Fingerprint.of(data.form_of_value(text))


def masked(path: str, text: str) -> str | None:
    """The text with a digest for each secret, or None if it holds none."""
    without_secrets = mask_secrets(text)
    return None if without_secrets == text else without_secrets
