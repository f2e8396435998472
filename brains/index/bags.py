"""The terms of several documents, packed as they are stored and as `Postings` takes them."""

from array import array
from collections.abc import Iterable, Mapping
from typing import NamedTuple

_MOST_OCCURRENCES = 255


class Bags(NamedTuple):
    sizes: bytes = b""  # uint32 a document: how many distinct terms it has
    terms: bytes = b""  # uint32, one document after the other
    counts: bytes = b""  # uint8 a term

    @classmethod
    def of(cls, documents: Iterable[Mapping[int, int]]) -> "Bags":
        sizes, terms, counts = array("I"), array("I"), bytearray()
        for document in documents:
            sizes.append(len(document))
            terms.extend(document)
            try:
                counts += bytes(document.values())
            except ValueError:
                counts += bytes(min(count, _MOST_OCCURRENCES) for count in document.values())
        return cls(sizes.tobytes(), terms.tobytes(), bytes(counts))

    @classmethod
    def joined(cls, several: Iterable["Bags"]) -> "Bags":
        return cls(*(b"".join(column) for column in zip(*several, strict=True)))

    @property
    def documents(self) -> int:
        return len(self.sizes) // 4
