"""A parsed file in the form that the index stores. Workers import this, so it stays light."""

import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from brains.files.parsed import Chunk, ImportedName, Parsed, Reference, Skipped, Symbol, Unreadable
from brains.index.terms import (
    TERMS_VERSION,
    TermCounts,
    count_terms,
    definition_term,
    in_name,
    reference_term,
    split_word,
)
from brains.readers.reading import READER_VERSION, read

CONTENT_VERSION = f"{READER_VERSION}.{TERMS_VERSION}.2"

_PASSAGE_CHARACTERS = 1500  # more than the model reads


class Content(NamedTuple):
    term_counts: TermCounts
    passage_keys: bytes  # int64 a chunk: what its vector is filed under
    outline: str  # a line of JSON with the chunks and the symbols, and then `Usages`
    text: str


class Usages:
    """A file's imports and references, as text that is decoded one name at a time.

    The first line is JSON with the imports. Each other line is a name, a tab, and its references.
    """

    def __init__(self, packed: str) -> None:
        self._packed = packed

    @staticmethod
    def pack(parsed: Parsed) -> str:
        by_name = defaultdict(list)
        for name, qualifier, kind, line, offset in parsed.references:
            by_name[name].append(f"{offset} {line} {kind[0]} {qualifier}")
        lines = ("\t".join([name, *each]) for name, each in by_name.items())
        imports = json.dumps(parsed.imports, separators=(",", ":"))
        return "\n".join([imports, *(line for line in lines if "\n" not in line), ""])

    @cached_property
    def imports(self) -> list[ImportedName]:
        return list(map(ImportedName._make, json.loads(self._packed[: self._packed.index("\n")])))

    def of(self, name: str) -> list[Reference]:
        start = self._packed.find(f"\n{name}\t") + 1
        return _references(self._packed[start : self._packed.index("\n", start)]) if start else []

    def between(self, start: int, end: int) -> list[Reference]:
        lines = self._packed.split("\n")[1:-1]
        return [each for line in lines for each in _references(line) if start <= each.offset < end]


def _references(line: str) -> list[Reference]:
    name, *listed = line.split("\t")
    return [
        Reference(name, qualifier, "call" if kind == "c" else "reference", int(line), int(offset))
        for offset, line, kind, qualifier in (each.split(" ", 3) for each in listed)
    ]


@dataclass(frozen=True, slots=True, kw_only=True)
class StoredFile(Parsed):
    """A file as the index gives it back. Its imports and references are in `usages`."""

    usages: Usages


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
            results.append(_packed(read(file_type, data, with_references=True)))
        except (Skipped, Unreadable) as refusal:
            results.append(refusal)
        except MemoryError:
            raise
        except Exception as error:
            results.append(Unreadable(f"its reader failed: {error!r}"))
    return results


def unpacked(outline: str, text: str) -> StoredFile:
    parts, _, usages = outline.partition("\n")
    chunks, symbols = json.loads(parts)
    return StoredFile(
        text,
        tuple(map(Chunk._make, chunks)),
        tuple(map(Symbol._make, symbols)),
        usages=Usages(usages),
    )


def unpacked_chunk(outline: str, place: int) -> Chunk:
    """One chunk, for a fraction of what all chunks and symbols cost."""
    return Chunk(*json.JSONDecoder().raw_decode(outline, 1)[0][place])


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
    names = {reference.name for reference in parsed.references}
    for each in parsed.imports:
        names.update([each.name, *re.findall(r"[\w-]+", each.module)])
    for name in names if counts else ():
        counts[0].setdefault(reference_term(name), 0)  # which adds nothing to the chunk's length
    outline = json.dumps([parsed.chunks, parsed.symbols], separators=(",", ":"))
    return Content(
        TermCounts.of(counts),
        b"".join(passage_key(passage(parsed, chunk)) for chunk in parsed.chunks),
        f"{outline}\n{Usages.pack(parsed)}".encode(errors="replace").decode(),
        parsed.text.encode(errors="replace").decode(),  # SQLite takes no lone surrogate
    )


def _chunk_terms(parsed: Parsed, chunk: Chunk) -> Counter[int]:
    name = chunk.symbol or ""
    terms = count_terms(f"{name}\n{parsed.text[chunk.start : chunk.end]}")
    if chunk.defines:
        for term in count_terms(name):
            terms[in_name(term)] = 1
    return terms
