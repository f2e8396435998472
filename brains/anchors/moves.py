"""The search for things that look like cited code, by which a move is followed.

It runs twice. When code is cited, all that it finds are known copies, which can never be a
destination. When the code has left its place, whatever else it finds is a candidate. The first
search goes further than the second, so that an old copy cannot drift into view.
"""

import json
import posixpath
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from brains.anchors.comparing import (
    cited,
    digest_of,
    is_the_same,
    overlap,
    shared_start,
    view_for,
    vocabulary,
)
from brains.anchors.evidence import Evidence
from brains.anchors.references import NotParsed, Target, files_in
from brains.files.checkout import Checkout, SourceFile
from brains.files.roots import FileKey, Place

_ENOUGH_WORDS = 3  # to recognise a file by, under another name
_IDENTICAL = 0.5  # less alike than this, two texts are not worth parsing to compare
_ANY = ""  # in place of a symbol: the file existed, under the same name or with the same symbol


class SearchLimits(NamedTuple):
    """How far a search goes."""

    most_files: int  # more files than this with one name are narrowed down, not all read
    resembling: int
    likeness: float  # what something under another name must have


WIDE = SearchLimits(most_files=48, resembling=12, likeness=0.55)
NEAR = SearchLimits(most_files=24, resembling=4, likeness=0.75)


class Lookalike(NamedTuple):
    """A place that has the cited name, or code like the cited code."""

    target: Target
    likeness: float
    same_name: bool
    file: SourceFile | None = None


def lookalikes(
    checkout: Checkout, evidence: Evidence, limits: SearchLimits, also: Iterable[FileKey] = ()
) -> list[Lookalike]:
    """For a range, the cited lines themselves are among them. Files in `also` are always read."""
    home = evidence.place.key(checkout.roots)
    if evidence.is_named:
        likely = [] if limits is WIDE else [home, *also]  # its neighbours are ruled out anyway
        return list(_definitions(checkout, evidence, limits, likely))
    if evidence.form == "range":
        return list(_passages(checkout, evidence, limits, [home, *also]))
    if evidence.path.endswith("/"):
        return list(_folders(checkout, evidence, limits))
    return list(_files(checkout, evidence, limits, also))


def related_files(checkout: Checkout, evidence: Evidence, limits: SearchLimits) -> list[FileKey]:
    """For a part of a file, the other files of that name; for a range, those with its symbol."""
    if not evidence.is_named and evidence.form != "range":
        return []
    home = evidence.place.key(checkout.roots)
    by_symbol = evidence.form == "range" and checkout.defining(_split(evidence)[1])
    groups = [by_symbol or (), _same_named(checkout, evidence)]
    keys = (key for group in groups if len(group) <= limits.most_files for key in group)
    return [key for key in dict.fromkeys(keys) if key != home]


def _same_named(checkout: Checkout, evidence: Evidence) -> list[FileKey]:
    """The other files with the cited file's name."""
    home = evidence.place.key(checkout.roots)
    return [key for key in checkout.named(posixpath.basename(home.path)) if key != home]


def outline(file: SourceFile) -> str:
    """Enough to recognise a mentioned file by, without keeping its content."""
    return " ".join(list(dict.fromkeys(symbol.short_name for symbol in file.symbols))[:40])


def _read(checkout: Checkout, keys: Iterable[FileKey]) -> Iterator[SourceFile]:
    files = (checkout.file(key) for key in dict.fromkeys(keys))
    return (file for file in files if isinstance(file, SourceFile))


def _split(evidence: Evidence) -> tuple[str, str]:
    """The short names of the cited symbol's owner and of the symbol."""
    if evidence.form == "heading":
        return "", evidence.symbol or ""
    owner, _, name = (evidence.symbol or "").rpartition(".")
    return owner.rpartition(".")[2], name


def _defining(checkout: Checkout, evidence: Evidence, limits: SearchLimits) -> list[FileKey]:
    owner, name = _split(evidence)
    keys = list(checkout.defining(name))
    if len(keys) <= limits.most_files:
        return keys
    narrowed = set(checkout.defining(owner) if owner else _same_named(checkout, evidence))
    narrowed.update(checkout.resembling(evidence.text, limits.resembling))
    return [key for key in keys if key in narrowed]


def _definitions(
    checkout: Checkout, evidence: Evidence, limits: SearchLimits, likely: list[FileKey]
) -> Iterator[Lookalike]:
    """Under the same name anywhere, and under any name in `likely`."""
    _, name = _split(evidence)
    words = vocabulary(evidence.text) - vocabulary(name)
    for file in _read(checkout, [*likely, *_defining(checkout, evidence, limits)]):
        texts: dict[tuple[str, str], str] = {}
        for symbol in file.symbols:
            same_sort = (symbol.kind == "section") == (evidence.form == "heading")
            if same_sort and (file.key in likely or symbol.short_name == name):
                names = (symbol.name, symbol.short_name)
                texts[names] = f"{texts.get(names, '')} {file.text[symbol.start : symbol.end]}"
        for (full, short), text in texts.items():
            likeness = overlap(words, vocabulary(text) - vocabulary(short))
            if full == evidence.symbol or likeness >= limits.likeness:
                target = Target(evidence.form, file.key, full)
                yield Lookalike(target, likeness, full == evidence.symbol, file)


def _passages(
    checkout: Checkout, evidence: Evidence, limits: SearchLimits, likely: list[FileKey]
) -> Iterator[Lookalike]:
    """The very same code: in `likely`, in a symbol of the same name, or anywhere if distinctive."""
    distinctive = cited(checkout.parser, evidence).is_distinctive
    keys = [*likely, *(_defining(checkout, evidence, limits) if evidence.symbol else ())]
    if distinctive or not evidence.symbol:
        keys += checkout.resembling(evidence.text, limits.resembling)
    words = vocabulary(evidence.text)
    for file in _read(checkout, keys):
        if file.key not in likely and len(words & vocabulary(file.text)) < len(words) / 2:
            continue
        try:
            view = view_for(evidence, file)
            copies = view.copies_of(evidence)
        except NotParsed:  # passed over, as a file that could not be read is
            continue
        for lines in copies:
            around = view.around(lines)
            same_name = around == evidence.symbol and (
                around is not None or _same_file_name(evidence, file.key)
            )
            if same_name or distinctive or file.key in likely:
                yield Lookalike(Target("range", file.key, around, lines), 1.0, same_name, file)


def _files(
    checkout: Checkout, evidence: Evidence, limits: SearchLimits, also: Iterable[FileKey]
) -> Iterator[Lookalike]:
    words = vocabulary(evidence.text)
    keys = [*also, *_same_named(checkout, evidence)]
    if len(words) >= _ENOUGH_WORDS:
        keys += checkout.resembling(evidence.text, limits.resembling)
    for key in dict.fromkeys(keys):
        target = Target(evidence.form, key, evidence.symbol)
        same_name = _same_file_name(evidence, key)
        if same_name and limits is WIDE:  # a copy by its name alone: no need to read it
            yield Lookalike(target, 1.0, True)
        elif same_name or evidence.form != "key":
            yield from _compared(checkout, evidence, target, same_name, limits)


def _compared(
    checkout: Checkout, evidence: Evidence, target: Target, same_name: bool, limits: SearchLimits
) -> Iterator[Lookalike]:
    file = checkout.file(target.key)
    if isinstance(file, SourceFile):
        text = outline(file) if evidence.form == "mention" else file.text
        likeness = overlap(vocabulary(evidence.text), vocabulary(text))
        if same_name or likeness >= limits.likeness:
            yield Lookalike(target, likeness, same_name, file)
    elif file is not None and same_name:
        yield Lookalike(target, 1.0, True)


def _same_file_name(evidence: Evidence, key: FileKey) -> bool:
    return posixpath.basename(key.path) == posixpath.basename(evidence.path)


def _folders(checkout: Checkout, evidence: Evidence, limits: SearchLimits) -> Iterator[Lookalike]:
    """A folder's evidence lists some of its files. Its lookalikes hold most of them."""
    members = evidence.text.split("\n")
    holding = Counter(
        FileKey(key.root, key.path.removesuffix(member))
        for member in members
        for key in checkout.named(posixpath.basename(member))
        if key.path.endswith(f"/{member}")
    )
    name = posixpath.basename(evidence.path.rstrip("/"))
    for folder, count in holding.items():
        same_name = f"/{folder.path}".endswith(f"/{name}/")
        share = count / len(members)
        if share >= limits.likeness - 0.25 and (same_name or count > 1):
            yield Lookalike(Target("mention", folder), share, same_name)


def record_copies(checkout: Checkout, evidence: Evidence) -> tuple[str, ...]:
    """Each is the JSON of `[root, path, symbol, identical]`. The cited file's path is left empty.

    A range counts itself, since only their number tells equal lines within one symbol apart.
    The other names in the cited file are all ruled out too, and share one entry of short digests.
    """
    home = evidence.place.key(checkout.roots)
    found = [
        (alike.target, _is_identical(evidence, alike))
        for alike in lookalikes(checkout, evidence, WIDE)
        if evidence.form == "range" or alike.target.key != home
    ]
    found += [(Target("file", key, _ANY), False) for key in related_files(checkout, evidence, WIDE)]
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
    try:
        return is_the_same(evidence, view_for(evidence, alike.file), alike.target)
    except NotParsed:
        return False


class KnownCopies:
    """The lookalikes that existed when evidence was taken, in the checkout of today."""

    def __init__(self, checkout: Checkout, evidence: Evidence) -> None:
        self._checkout = checkout
        self._evidence = evidence
        self._counts: Counter[tuple[FileKey, str | None]] = Counter()
        self._identical: list[tuple[FileKey, str | None]] = []
        self._neighbours = ""
        for entry in map(json.loads, evidence.known_copies):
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

    def was_related(self, key: FileKey) -> bool:
        return bool(self._counts[key, _ANY])

    def candidates(self, found: Sequence[Lookalike]) -> list[Lookalike]:
        """Those that were not there before, and are not a known copy that has moved as well."""
        is_range = self._evidence.form == "range"
        now = Counter((alike.target.key, alike.target.symbol) for alike in found)
        return [
            alike
            for alike in found
            if now[alike.target.key, alike.target.symbol]
            > self.count(alike.target.key, alike.target.symbol)
            and (alike.same_name or is_range or not self.was_neighbour(alike.target.symbol))
            and not any(self._closeness(alike, path) < 0 for path in self._departed)
        ]

    def contested(self, alike: Lookalike) -> bool:
        """Whether a known copy that also left has as good a claim to this place."""
        return any(self._closeness(alike, path) == 0 for path in self._departed)

    def _closeness(self, alike: Lookalike, copy_path: str) -> int:
        """1 if the new path is closer to the cited one than to the copy's, -1 if it is further."""
        ours = _shared_segments(alike.target.key.path, self._evidence.path)
        theirs = _shared_segments(alike.target.key.path, copy_path)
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


def _shared_segments(one: str, other: str) -> tuple[int, int]:
    """How many segments two paths share at the end, and at the start."""
    first, second = one.split("/"), other.split("/")
    return shared_start(first[::-1], second[::-1]), shared_start(first, second)
