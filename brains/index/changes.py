"""What the index knows of each file, and what a listing says has changed since."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from brains.sources.listing import Listing, Stat
from brains.sources.roots import FileKey

FileState = Literal["indexed", "pending", "skipped", "failed"]

_COARSEST_TIMESTAMP_NS = 2_000_000_000


class FileRecord(NamedTuple):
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
    """`expected` are the known files that the listing would hold if nothing had changed."""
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
