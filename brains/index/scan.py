"""Finding what has changed: a record of each file, scans against them, and the work they find."""

import os
from collections import Counter
from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from brains.files.listing import Listing, Tree
from brains.files.roots import FileKey, Root, Stat, out_of_reach
from brains.languages.file_types import is_ignored_name

FileState = Literal["indexed", "pending", "skipped", "failed"]

_COARSEST_TIMESTAMP_NS = 2_000_000_000
_BATCH_FILES = 200
_BATCH_BYTES = 1024 * 1024
_LARGE_BYTES = 256 * 1024


class FileRecord(NamedTuple):
    """What the index knows of one file."""

    state: FileState  # pending: it waits for a slow conversion
    reason: str | None = None
    digest: str | None = None
    stat: Stat | None = None  # None: read it again at every look
    racy: bool = False  # it was so new when read that another write might leave its stat alone

    def same_as(self, other: "FileRecord | None") -> bool:
        """Whether a reader of the index could tell the two apart."""
        return other is not None and self[:3] == other[:3]


@dataclass
class Changes:
    """What differs from the index at and below some `paths` of one root."""

    root: str
    paths: Collection[str]
    to_read: dict[FileKey, int] = field(default_factory=dict)  # with each file's size
    unreadable: dict[FileKey, str] = field(default_factory=dict)
    gone: set[FileKey] = field(default_factory=set)

    def covers(self, key: FileKey) -> bool:
        return key.root == self.root and within(key.path, self.paths) is not None


def is_racy(stat: Stat, read_at_ns: int) -> bool:
    return stat.ctime_ns > read_at_ns - _COARSEST_TIMESTAMP_NS


def lineage(path: str) -> Iterator[str]:
    """The path, then each folder above it, down to the root's empty path."""
    while path:
        yield path
        path = path.rpartition("/")[0]
    yield ""


def within(path: str, places: Collection[str]) -> str | None:
    """The place that the path is, or lies below."""
    return next((place for place in lineage(path) if place in places), None)


def compare(
    root: str,
    paths: Collection[str],
    listing: Listing,
    known: Mapping[FileKey, FileRecord],
    expected: Iterable[FileKey],
) -> Changes:
    """A listing of `paths`, held against the records.

    `expected` are the known files that the listing would hold if nothing had changed.
    """
    changes = Changes(root, paths)
    for path, stat in listing.files.items():
        key = FileKey(root, path)
        record = known.get(key)
        # A file that an event names is read whatever its stat: a write through mmap may keep it.
        if record is None or record.stat != stat or record.racy or path in paths:
            changes.to_read[key] = stat.size
    for key in expected:
        if key.path in listing.files:
            continue
        closed = within(key.path, listing.unreadable)
        if closed is None:
            changes.gone.add(key)
        else:
            changes.unreadable[key] = listing.unreadable[closed]
    for path, reason in listing.unreadable.items():
        changes.unreadable[FileKey(root, path)] = reason
    return changes


class Facts(Protocol):
    """Named values that outlast the process. The index's store keeps them."""

    def fact(self, name: str) -> str | None: ...

    def set_fact(self, name: str, value: str) -> None: ...


class Scanner:
    """Compares the roots with the index: which can be reached, and what in them has changed."""

    def __init__(
        self, roots: Sequence[Root], exclude: Sequence[Path], facts: Facts, max_files: int
    ) -> None:
        self.trees = {root.name: Tree(root, exclude, max_files) for root in roots}
        self._facts = facts
        # Of each root that held files when it was last seen.
        self._identities = {name: facts.fact(f"root {name}") for name in self.trees}
        # Every folder that has held a known file, so that a file's event needs no search for more.
        self._folders: set[FileKey] = set()

    def add_known(self, keys: Iterable[FileKey]) -> None:
        self._folders |= _folders_of(keys)

    def set_known(self, keys: Iterable[FileKey]) -> None:
        self._folders = _folders_of(keys)

    def reachable(self, root: str) -> bool:
        """An empty folder in place of the one that was indexed is a disk that is not mounted."""
        tree = self.trees[root]
        identity = tree.identity()
        if identity is None or not os.access(tree.root.path, os.R_OK | os.X_OK, effective_ids=True):
            return False
        if self._identities[root] in (None, str(identity)):
            return True
        try:
            with os.scandir(tree.root.path) as entries:
                return next(entries, None) is not None
        except OSError:
            return False

    def scan(
        self, root: str, paths: Collection[str], known: Mapping[FileKey, FileRecord]
    ) -> Changes:
        """What differs at and below `paths`. Raises `Unavailable` if the root is out of reach."""
        tree = self.trees[root]
        identity = tree.identity()
        listing = tree.list(paths) if self.reachable(root) else None
        if listing is None or tree.identity() != identity:
            raise out_of_reach(tree.root.path)
        if listing.files and self._identities[root] != str(identity):
            self._facts.set_fact(f"root {root}", str(identity))
            self._identities[root] = str(identity)
        for path in [path for path in listing.files if is_ignored_name(path.rpartition("/")[2])]:
            del listing.files[path]
        return compare(root, paths, listing, known, self._expected(root, paths, known))

    def _expected(
        self, root: str, paths: Collection[str], known: Mapping[FileKey, FileRecord]
    ) -> list[FileKey]:
        if "" in paths:
            return [key for key in known if key.root == root]
        keys = [FileKey(root, path) for path in paths]
        expected = [key for key in keys if key in known]
        if folders := {key.path for key in keys if key in self._folders}:
            expected += [key for key in known if key.root == root and within(key.path, folders)]
        return expected


def _folders_of(keys: Iterable[FileKey]) -> set[FileKey]:
    nearest = {(key.root, key.path.rpartition("/")[0]) for key in keys}
    return {FileKey(root, above) for root, folder in nearest for above in lineage(folder)}


@dataclass
class ScanBatch:
    """The changes that are read and committed together."""

    to_read: list[FileKey] = field(default_factory=list)
    unreadable: dict[FileKey, str] = field(default_factory=dict)
    gone: list[FileKey] = field(default_factory=list)

    def __iter__(self) -> Iterator[FileKey]:
        yield from (*self.to_read, *self.unreadable, *self.gone)

    def __bool__(self) -> bool:
        return bool(self.to_read or self.unreadable or self.gone)


class Backlog:
    """The changes that scans have found and the index has yet to apply.

    Later ones go first, so a fresh edit overtakes a large scan.
    Each carries the number of the round that made it. A file that is found again keeps its
    first number, since whoever waits for that round still waits for that file.
    """

    def __init__(self) -> None:
        self._rounds: dict[FileKey, int] = {}
        self._left: Counter[int] = Counter()
        self._to_read: dict[FileKey, int] = {}
        self._unreadable: dict[FileKey, str] = {}
        self._gone: set[FileKey] = set()

    def __len__(self) -> int:
        return len(self._rounds)

    def __iter__(self) -> Iterator[FileKey]:
        return iter(self._rounds)

    @property
    def oldest_round(self) -> int | None:
        return min(self._left, default=None)

    def add(self, changes: Changes, round_number: int) -> None:
        """A scan also overrules what earlier ones found in its part of the tree."""
        found = {*changes.to_read, *changes.unreadable, *changes.gone}
        self.done([key for key in self._rounds if key not in found and changes.covers(key)])
        for key in found:
            self._withdraw(key)
            if key not in self._rounds:
                self._rounds[key] = round_number
                self._left[round_number] += 1
        # The end of the dict is read first, so large files go in first.
        for key in sorted(changes.to_read, key=lambda key: changes.to_read[key] < _LARGE_BYTES):
            self._to_read[key] = changes.to_read[key]
        self._unreadable |= changes.unreadable
        self._gone |= changes.gone

    def next_batch(self, taken: Container[FileKey] = ()) -> ScanBatch:
        """It stays in the backlog until it is `done`, so a failure loses nothing."""
        batch = ScanBatch(
            unreadable={key: why for key, why in self._unreadable.items() if key not in taken},
            gone=[key for key in self._gone if key not in taken],
        )
        room = _BATCH_BYTES
        for key in (key for key in reversed(self._to_read) if key not in taken):
            if room <= 0 or len(batch.to_read) == _BATCH_FILES:
                break
            batch.to_read.append(key)
            room -= self._to_read[key]
        return batch

    def drop_roots(self, roots: Container[str]) -> None:
        self.done([key for key in self._rounds if key.root in roots])

    def done(self, keys: Iterable[FileKey]) -> None:
        for key in keys:
            self._withdraw(key)
            round_number = self._rounds.pop(key)
            self._left[round_number] -= 1
            if not self._left[round_number]:
                del self._left[round_number]

    def _withdraw(self, key: FileKey) -> None:
        self._to_read.pop(key, None)
        self._unreadable.pop(key, None)
        self._gone.discard(key)
