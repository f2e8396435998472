"""A parsed file in the form that the index stores. Workers import this, so it stays light."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from brains.files.parsed import Chunk, Parsed, Skipped, Symbol, Unreadable
from brains.index.terms import (
    TERMS_VERSION,
    TermCounts,
    count_terms,
    definition_term,
    in_name,
    split_word,
)
from brains.readers.reading import READER_VERSION, read

CONTENT_VERSION = f"{READER_VERSION}.{TERMS_VERSION}.1"

_PASSAGE_CHARACTERS = 1500  # more than the model reads


class Content(NamedTuple):
    term_counts: TermCounts
    passage_keys: bytes  # int64 a chunk: what its vector is filed under
    outline: str  # JSON: the chunks and the symbols
    text: str


def content_digest(file_type: str, data: bytes) -> str:
    """The key of a `Content`. The same bytes, read in another way, get another key."""
    digest = hashlib.sha256(f"{CONTENT_VERSION} {file_type} ".encode())
    digest.update(data)
    return digest.hexdigest()[:32]


def prepare(files: Sequence[tuple[str, bytes]]) -> list[Content | Skipped | Unreadable]:
    """Reads each (file_type, bytes). One file's trouble is that file's result."""
    results: list[Content | Skipped | Unreadable] = []
    for file_type, data in files:
        try:
            results.append(_packed(read(file_type, data)))
        except (Skipped, Unreadable) as refusal:
            results.append(refusal)
        except MemoryError:
            raise
        except Exception as error:
            results.append(Unreadable(f"its reader failed: {error!r}"))
    return results


def unpacked(outline: str, text: str) -> Parsed:
    chunks, symbols = json.loads(outline)
    return Parsed(text, tuple(map(Chunk._make, chunks)), tuple(map(Symbol._make, symbols)))


def passage(parsed: Parsed, chunk: Chunk) -> str:
    """What a chunk's vector is made from."""
    end = min(chunk.end, chunk.start + _PASSAGE_CHARACTERS)
    return f"{chunk.symbol or ''}\n{parsed.text[chunk.start : end]}"


def passage_key(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="replace")).digest()[:8]


def _packed(parsed: Parsed) -> Content:
    counts = [_chunk_terms(parsed, chunk) for chunk in parsed.chunks]
    at = 0
    for symbol in sorted(parsed.symbols, key=lambda symbol: symbol.start) if counts else ():
        while at + 1 < len(counts) and parsed.chunks[at].end <= symbol.start:
            at += 1
        for name in {symbol.name, symbol.short_name}:
            counts[at][definition_term(name)] = 1
    for at, (before, chunk) in enumerate(pairwise(parsed.chunks), 1):
        if before.end == chunk.start:  # a very long line may have been cut inside a word
            for term in count_terms(split_word(parsed.text, chunk.start)):
                counts[at].setdefault(term, 1)
    return Content(
        TermCounts.of(counts),
        b"".join(passage_key(passage(parsed, chunk)) for chunk in parsed.chunks),
        json.dumps([parsed.chunks, parsed.symbols], separators=(",", ":")),
        parsed.text.encode(errors="replace").decode(),  # SQLite takes no lone surrogate
    )


def _chunk_terms(parsed: Parsed, chunk: Chunk) -> Counter[int]:
    name = chunk.symbol or ""
    terms = count_terms(f"{name}\n{parsed.text[chunk.start : chunk.end]}")
    if chunk.defines:
        for term in count_terms(name):
            terms[in_name(term)] = 1
    return terms
