"""Which chunks still lack a vector, and what the model is shown of them."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from brains.index.roles import Role
from brains.index.search import Entry
from brains.index.terms import split_identifier, words
from brains.index.vectors import Vectors
from brains.sources.roots import FileKey


class Owed(NamedTuple):
    entry: Entry
    keys: dict[int, int]  # passage keys, by the chunk's place in its file


class Unembedded:
    """The project's own source comes first and, within a role, the file that changed last."""

    def __init__(self) -> None:
        self._by_role: list[dict[FileKey, Owed]] = [{} for _ in Role]
        self.count = 0

    def expect(self, entry: Entry) -> None:
        keys = dict(enumerate(memoryview(entry.passage_keys).cast("q")))
        if keys:
            self._by_role[entry.role][entry.key] = Owed(entry, keys)
            self.count += len(keys)

    def forget(self, key: FileKey) -> None:
        for owing in self._by_role:
            if owed := owing.pop(key, None):
                self.count -= len(owed.keys)

    def next(self) -> Owed | None:
        return next((next(reversed(owing.values())) for owing in self._by_role if owing), None)

    def fill(self, entries: Iterable[Entry], found: Mapping[int, bytes], vectors: Vectors) -> None:
        """Files the vectors that were found under the slots of these entries."""
        slots, rows = [], []
        for entry in entries:
            owed = self._by_role[entry.role].get(entry.key)
            if owed is None or owed.entry is not entry:
                continue
            for place in [place for place, key in owed.keys.items() if key in found]:
                slots.append(entry.first_slot + place)
                rows.append(found[owed.keys.pop(place)])
            if not owed.keys:
                del self._by_role[entry.role][entry.key]
        vectors.add(slots, rows)
        self.count -= len(slots)


def as_words(text: str) -> str:
    """Code as a model of English reads it best: identifiers split, and punctuation dropped."""
    return " ".join(part for word in words(text) for part in split_identifier(word))
