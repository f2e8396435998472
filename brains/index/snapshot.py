"""An index at one moment, and the `Checkout` that anchors are judged against."""

import os
import stat
from collections import defaultdict
from collections.abc import Callable, Collection, Container, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from brains.files.checkout import SourceFile, Unchecked
from brains.files.listing import Stat
from brains.files.parsed import Parsed
from brains.files.roots import FileKey, Root
from brains.index.scan import FileRecord
from brains.index.search import Search
from brains.index.terms import query_terms


@dataclass(frozen=True, eq=False)
class Snapshot:
    roots: Sequence[Root]
    files: Mapping[FileKey, FileRecord]
    search: Search
    model: str | None  # the identity of the embedder that made the vectors
    parsed: Callable[[str], Parsed | None]
    version: Hashable = field(default_factory=object)

    @cached_property
    def by_name(self) -> Mapping[str, list[FileKey]]:
        named = defaultdict(list)
        for key in sorted(self.files):
            named[key.path.rpartition("/")[2]].append(key)
        return dict(named)

    def lags_disk(self, key: FileKey) -> bool:
        """Whether a stat of the file shows a change that the index has not taken in."""
        record = self.files.get(key)
        folder = next(root.path for root in self.roots if root.name == key.root)
        try:
            found = os.lstat(folder / key.path)
        except (OSError, ValueError):
            return record is not None
        if record is None:
            return stat.S_ISREG(found.st_mode)
        return record.stat != Stat.of(found)


@dataclass(frozen=True)
class Lag:
    """How an index may differ from its files. The default is: not at all."""

    behind: bool = False  # changes made before the question may not be in yet
    changed: Container[FileKey] = frozenset()  # those of them that are known
    unreachable: frozenset[str] = frozenset()  # names of roots
    off: bool = False  # nothing watches the files

    @property
    def up_to_date(self) -> bool:
        return not (self.behind or self.unreachable or self.off)


@dataclass(frozen=True)
class IndexCheckout:
    snapshot: Snapshot
    lag: Lag = field(default_factory=Lag)

    @property
    def roots(self) -> Sequence[Root]:
        return self.snapshot.roots

    @cached_property
    def version(self) -> Hashable:
        if self.lag.behind:
            return object()  # its answers depend on the disk
        return self.snapshot.version, self.lag.unreachable, self.lag.off

    @property
    def settled(self) -> bool:
        return self.lag.up_to_date

    def as_citable(self) -> "IndexCheckout":
        """Where nothing watches, evidence can still be taken from a file whose stat is the same."""
        if not self.lag.off:
            return self
        return IndexCheckout(self.snapshot, replace(self.lag, off=False, behind=True))

    def outdated(self, key: FileKey) -> bool:
        """Whether the file is known to differ from what the index holds."""
        if not self.lag.behind or key.root in self.lag.unreachable:
            return False
        return key in self.lag.changed or self.snapshot.lags_disk(key)

    def digest(self, key: FileKey) -> str | Unchecked | None:
        if self.lag.off:
            return Unchecked("the brain is off")
        if key.root in self.lag.unreachable or all(root.name != key.root for root in self.roots):
            return Unchecked("its root is out of reach")
        if self.outdated(key):
            return Unchecked("it has changed since it was last read")
        record = self.snapshot.files.get(key)
        if record is None:
            return None
        if record.state == "indexed":
            return record.digest
        return Unchecked(record.reason or "it is waiting to be converted", exists=True)

    def file(self, key: FileKey) -> SourceFile | Unchecked | None:
        digest = self.digest(key)
        if not isinstance(digest, str):
            return digest
        parsed = self.snapshot.parsed(digest)
        if parsed is None:
            return Unchecked("it has changed since it was last read")
        return SourceFile(key, digest, parsed.text, parsed.symbols)

    def paths(self) -> Collection[FileKey]:
        return self.snapshot.files.keys()

    def named(self, file_name: str) -> Sequence[FileKey]:
        return self.snapshot.by_name.get(file_name, ())

    def defining(self, short_name: str) -> Sequence[FileKey]:
        search = self.snapshot.search
        numbers = search.owners[search.definitions(short_name)].tolist()
        return sorted({search.entries[number].key for number in numbers})

    def resembling(self, text: str, limit: int) -> Sequence[FileKey]:
        search = self.snapshot.search
        of_chunks, of_files = search.keyword_scores(query_terms(text)[:300])
        # The best chunk finds a function in a large file; the whole file finds a moved file.
        best_chunk = np.zeros_like(of_files)
        np.maximum.at(best_chunk, search.owners, of_chunks)
        scores = best_chunk + of_files
        best = np.argsort(-scores, kind="stable")[:limit]
        return [search.entries[number].key for number in best if scores[number] > 0]
