"""Text as search terms. Parse workers import this, so it stays light.

A term is the CRC-32 of a word's stem, so there is no vocabulary to store or to keep in step.
Two words of a large repository collide about once in ten thousand, which costs a stray hit.
"""

import re
import threading
import unicodedata
import zlib
from array import array
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import NamedTuple

import Stemmer

TERMS_VERSION = 1

# Scripts that put no space between words: Thai and Lao, Myanmar, Khmer, kana, Han and Hangul.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
# `\w` leaves out the vowel signs that Hebrew, Arabic and the scripts of India write words with.
_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"

_GAPS_AS_SPACES = re.sub(rb"\W", b" ", bytes(range(256)))
_WORD = re.compile(rf"[\w{_MARKS}{UNSPACED}]+")
_UNSPACED_RUN = re.compile(rf"([{UNSPACED}]+)")
_ACCENT = re.compile("[\u0300-\u036f]")
_JOINT = re.compile(
    r"(?=[_A-Z\d])"  # passes over most letters at once
    r"(?:_+|(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=[a-zA-Z]{2})(?=\d+$))"
)
_LONGEST_WORD = 200
_IS_PLAIN = re.compile(rf"[A-Za-z][a-z]{{,{_LONGEST_WORD - 1}}}").fullmatch
_CACHED_WORDS = 25_000  # about 5 MB in each worker
_MOST_OCCURRENCES = 255

_STOP_WORDS = """
a about an and are as at be been being but by can could did do does for from had has have he her
him his how i if in into is it its me my of on or our s she should so t than that the their them
then there these they this those to us was we were what when where which who whom why will with
would you your
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())

_stemmer = Stemmer.Stemmer("english", 0)
_stemming = threading.Lock()


def words(text: str) -> list[str]:
    if text.isascii():  # twice as fast as a pattern
        return text.encode().translate(_GAPS_AS_SPACES).decode().split()
    return _WORD.findall(unicodedata.normalize("NFKC", text))


def split_word(text: str, at: int) -> str:
    """The word that a cut at this offset would split, or nothing."""
    before = _WORD.match(text[max(0, at - _LONGEST_WORD) : at][::-1])
    after = _WORD.match(text, at, at + _LONGEST_WORD)
    return before[0][::-1] + after[0] if before and after else ""


def split_identifier(word: str) -> list[str]:
    """`parseHTTPHeader` and `parse_http_header` both give parse, http, header."""
    return [part.casefold() for part in _JOINT.split(word) if part]


def terms_in(text: str) -> Iterable[int]:
    """With repeats. An identifier gives a term as a whole, and one for each of its parts."""
    return chain.from_iterable(map(_terms_of_word.__getitem__, words(text)))


def count_terms(text: str) -> Counter[int]:
    return Counter(terms_in(text))


def query_terms(text: str) -> list[int]:
    """The distinct terms to look for: without stop words, unless there is nothing else."""
    pieces = [piece for word in words(text) for piece in _pieces(word, lone_characters=False)]
    telling = [piece for piece in pieces if piece not in STOP_WORDS] or pieces
    return list(dict.fromkeys(map(_term, telling)))


def in_name(term: int) -> int:
    """A second term for the same word, which counts only its occurrences in a symbol's name."""
    return term ^ 0x9E3779B9


def definition_term(name: str) -> int:
    """The term of the chunks that define exactly this name."""
    return zlib.crc32(f"defines {name}".encode(errors="replace"))


def reference_term(name: str) -> int:
    """The term of the files that call, import or refer to exactly this name."""
    return zlib.crc32(f"uses {name}".encode(errors="replace"))


def _pieces(word: str, *, lone_characters: bool) -> list[str]:
    if _IS_PLAIN(word):  # most words, in most languages
        return [word.lower()]
    pieces: list[str] = []
    for position, run in enumerate(_UNSPACED_RUN.split(word)):
        if position % 2:
            pieces += [run[at : at + 2] for at in range(len(run) - 1)]
            if lone_characters or len(run) == 1:
                pieces += run
        elif len(run) <= _LONGEST_WORD:
            parts = split_identifier(_without_accents(run))
            pieces += [*parts, "".join(parts)] if len(parts) > 1 else parts
    return pieces


def _without_accents(word: str) -> str:
    return word if word.isascii() else _ACCENT.sub("", unicodedata.normalize("NFD", word))


def _term(piece: str) -> int:
    with _stemming:
        stem: bytes = _stemmer.stemWord(piece.encode())
    return zlib.crc32(stem)


class _TermCache(dict[str, tuple[int, ...]]):
    """A dict rather than `lru_cache`, so that counting a text's terms stays in C."""

    def __missing__(self, word: str) -> tuple[int, ...]:
        if len(self) >= _CACHED_WORDS:
            self.clear()
        terms = tuple(map(_term, _pieces(word, lone_characters=True)))
        if len(word) <= _LONGEST_WORD:
            self[word] = terms
        return terms


_terms_of_word = _TermCache()


class TermCounts(NamedTuple):
    """The terms of several documents, packed as they are stored and as `Postings` takes them."""

    sizes: bytes = b""  # uint32 a document: how many distinct terms it has
    terms: bytes = b""  # uint32, one document after the other
    counts: bytes = b""  # uint8 a term

    @classmethod
    def of(cls, documents: Iterable[Mapping[int, int]]) -> "TermCounts":
        sizes, terms, counts = array("I"), array("I"), bytearray()
        for document in documents:
            sizes.append(len(document))
            terms.fromlist(list(document))
            try:
                counts += bytes(document.values())
            except ValueError:
                counts += bytes(min(count, _MOST_OCCURRENCES) for count in document.values())
        return cls(sizes.tobytes(), terms.tobytes(), bytes(counts))

    @classmethod
    def joined(cls, several: Iterable["TermCounts"]) -> "TermCounts":
        return cls(*(b"".join(column) for column in zip(*several, strict=True)))

    @property
    def documents(self) -> int:
        return len(self.sizes) // 4
