"""Lookalikes that existed when the code was cited, and so are never where it went."""

import json
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

from brains.anchors.evidence import Evidence, Place
from brains.anchors.likeness import kinship
from brains.anchors.lookalikes import WIDE, Lookalike, lookalikes, relatives
from brains.anchors.refs import Target, files_in
from brains.anchors.shapes import digest_of, is_the_same, view_for
from brains.sources.checkout import Checkout, SourceFile
from brains.sources.roots import FileKey

_IDENTICAL = 0.5  # less alike than this, two texts are not worth parsing to compare
_ANY = ""  # in place of a symbol: the file existed, under the same name or with the same symbol


def record_twins(checkout: Checkout, evidence: Evidence) -> tuple[str, ...]:
    """Each is the JSON of `[root, path, symbol, identical]`. The cited file's path is left empty.

    A range counts itself, since only their number tells equal lines within one symbol apart.
    The other names in the cited file are all twins, and share one entry of short digests.
    """
    home = evidence.place.key(checkout.roots)
    found = [
        (alike.target, _is_identical(evidence, alike))
        for alike in lookalikes(checkout, evidence, WIDE)
        if evidence.form == "range" or alike.target.key != home
    ]
    found += [(Target("file", key, _ANY), False) for key in relatives(checkout, evidence, WIDE)]
    entries: list[object] = [
        [
            Place.of(checkout.roots, t.key).root,
            "" if t.key == home else t.key.path,
            t.symbol,
            identical,
        ]
        for t, identical in found
    ]
    if evidence.form not in ("file", "mention", "key") and isinstance(
        file := checkout.file(home), SourceFile
    ):
        others = {symbol.name for symbol in file.symbols if symbol.name != evidence.symbol}
        entries.append(" ".join(sorted(map(_tag, others))))
    return tuple(json.dumps(entry, separators=(",", ":")) for entry in entries)


def _tag(name: str) -> str:
    return digest_of(name)[:5]


def _is_identical(evidence: Evidence, alike: Lookalike) -> bool:
    """Whether, found in a new place, it could not be told from the cited code."""
    if not evidence.is_named or alike.file is None:
        return alike.same_name
    if not alike.same_name or alike.likeness < _IDENTICAL:
        return False
    return is_the_same(evidence, view_for(evidence, alike.file), alike.target)


class Twins:
    """An evidence's twins, in the checkout that it is judged against."""

    def __init__(self, checkout: Checkout, evidence: Evidence) -> None:
        self._checkout = checkout
        self._evidence = evidence
        self._counts: Counter[tuple[FileKey, str | None]] = Counter()
        self._identical: list[tuple[FileKey, str | None]] = []
        self._neighbours = ""
        for entry in map(json.loads, evidence.twins):
            if isinstance(entry, str):
                self._neighbours = entry
                continue
            root, path, symbol, identical = entry
            key = Place(root, path or evidence.path).key(checkout.roots)
            self._counts[key, symbol] += 1
            if identical and path:
                self._identical.append((key, symbol))

    def count(self, key: FileKey, symbol: str | None) -> int:
        return self._counts[key, symbol]

    def count_in(self, key: FileKey) -> int:
        return sum(
            n for (file, symbol), n in self._counts.items() if file == key and symbol != _ANY
        )

    def was_neighbour(self, name: str | None) -> bool:
        return name is not None and _tag(name) in self._neighbours

    def is_relative(self, key: FileKey) -> bool:
        return bool(self._counts[key, _ANY])

    def newcomers(self, found: Sequence[Lookalike]) -> list[Lookalike]:
        """Those that were not there before, and are not a twin that has moved as well."""
        is_range = self._evidence.form == "range"
        now = Counter((alike.target.key, alike.target.symbol) for alike in found)
        return [
            alike
            for alike in found
            if now[alike.target.key, alike.target.symbol]
            > self.count(alike.target.key, alike.target.symbol)
            and (alike.same_name or is_range or not self.was_neighbour(alike.target.symbol))
            and not any(self._lead(alike, path) < 0 for path in self._departed)
        ]

    def contested(self, alike: Lookalike) -> bool:
        """Whether a twin that also left has as good a claim to this place."""
        return any(self._lead(alike, path) == 0 for path in self._departed)

    def _lead(self, alike: Lookalike, twin_path: str) -> int:
        """1 if the new path is closer to the cited one than to the twin's, -1 if it is further."""
        ours = kinship(alike.target.key.path, self._evidence.path)
        theirs = kinship(alike.target.key.path, twin_path)
        return (ours > theirs) - (ours < theirs)

    @cached_property
    def _departed(self) -> list[str]:
        return [key.path for key, symbol in self._identical if self._is_gone(key, symbol)]

    def _is_gone(self, key: FileKey, symbol: str | None) -> bool:
        if key.path.endswith("/"):
            return not any(files_in(self._checkout, key))
        if symbol is None or self._evidence.form == "key":
            return self._checkout.digest(key) is None
        file = self._checkout.file(key)
        if isinstance(file, SourceFile):
            return all(other.name != symbol for other in file.symbols)
        return file is None
