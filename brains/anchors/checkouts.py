"""Checkouts that need no index: the files on disk, and a git revision. Both are parsed lazily."""

import hashlib
import os
import posixpath
import re
import sys
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from heapq import nlargest

from brains.anchors.comparing import overlap, vocabulary
from brains.anchors.recent import Recent
from brains.files.checkout import SourceFile, Unchecked
from brains.files.git import git
from brains.files.listing import Tree
from brains.files.parsed import Skipped, Unreadable
from brains.files.roots import FileKey, Root
from brains.files.text import decode
from brains.languages.table import language_of
from brains.readers.reading import file_type, is_slow, read

# MERGED A quick guess at the names that a file defines, to tell which files are worth parsing.
#
# It may list too many, since the parser has the last word.

_PYTHON = re.compile(
    r"^[ \t]*(?:(?:async +)?def|class|type) +(\w+)|^[ \t]{0,4}(\w[\w, ]*?) *[:=]", re.MULTILINE
)
# In other languages a name is declared before the first bracket, quote or "=" of its line.
_LEAD = re.compile(
    r"""^[ \t]*+(?!import |use |return |//|\* |/\*|\#\ )
        (?:func\ \([^)\n]*\)|pub\([^)\n]*\)|@\w+\([^)\n]*\))?+([^=({"'`\n]{2,200})""",
    re.MULTILINE | re.VERBOSE,
)
_HEADING = re.compile(r"^[#=]+ +(.+)|^(\S.*)\n[-=~^*#+]{3}", re.MULTILINE)


def declared(path: str, text: str) -> frozenset[str]:
    """The words of the names, so that one of several words, like a heading, is found by each."""
    language = language_of(path)
    pattern = _PYTHON if language == "python" else _LEAD if language else _HEADING
    leads = " ".join(match[match.lastindex or 0] for match in pattern.finditer(text))
    return frozenset(map(sys.intern, set(re.findall(r"\w+", leads))))


_MAX_BYTES = 1_000_000
_BYTES_PER_BATCH = 16_000_000
_UNREAD = Unchecked("its content cannot be read", exists=True)
_WITH_HEADINGS = ("markdown", "rst", "asciidoc")


def blob_id(data: bytes) -> str:
    """The id that git gives this content, so that a file on disk is known as a revision's blob."""
    return hashlib.sha1(b"blob %d\0" % len(data) + data, usedforsecurity=False).hexdigest()


def read_source(key: FileKey, digest: str, data: bytes) -> SourceFile | Unchecked:
    if refusal := _refusal(key.path, len(data)):
        return refusal
    try:
        parsed = read(file_type(key.path), data)
    except (Skipped, Unreadable) as reason:
        return Unchecked(str(reason), exists=True)
    return SourceFile(key, digest, parsed.text, parsed.symbols)


def _refusal(path: str, size: int) -> Unchecked | None:
    if size > _MAX_BYTES or is_slow(file_type(path)):
        return Unchecked("too large or slow to read without the daemon", exists=True)
    return None


@dataclass(frozen=True)
class Readings:
    """What was learnt from file contents. Revisions that share it read each content once."""

    names: dict[str, frozenset[str]] = field(default_factory=dict)
    files: Recent[tuple[FileKey, str], SourceFile | Unchecked] = field(
        default_factory=lambda: Recent(8_000_000)
    )


class _LazyCheckout(ABC):
    """A `Checkout` of a fixed list of files, each with its size."""

    settled = True

    def __init__(
        self, roots: Sequence[Root], sizes: Mapping[FileKey, int], readings: Readings | None
    ) -> None:
        self.roots = roots
        self.version: Hashable = object()
        self._sizes = sizes
        self._readings = readings or Readings()

    @abstractmethod
    def _content_id(self, key: FileKey) -> str | Unchecked: ...

    @abstractmethod
    def _contents(self, keys: Sequence[FileKey]) -> Iterator[tuple[FileKey, bytes]]:
        """Leaves out what cannot be read."""

    def digest(self, key: FileKey) -> str | Unchecked | None:
        if key not in self._sizes:
            return None
        return _refusal(key.path, self._sizes[key]) or self._content_id(key)

    def file(self, key: FileKey) -> SourceFile | Unchecked | None:
        return self._files([key])[key]

    def _files(self, keys: Sequence[FileKey]) -> dict[FileKey, SourceFile | Unchecked | None]:
        digests = {key: self.digest(key) for key in keys}
        files = {
            key: self._readings.files.get((key, d)) or _UNREAD if isinstance(d, str) else d
            for key, d in digests.items()
        }
        for key, data in self._contents([key for key in keys if files[key] is _UNREAD]):
            digest = str(digests[key])
            file = read_source(key, digest, data)
            files[key] = self._readings.files.put((key, digest), file, len(data) + 200)
        return files

    def paths(self) -> Collection[FileKey]:
        return self._sizes.keys()

    def named(self, file_name: str) -> Sequence[FileKey]:
        return self._by_name.get(file_name, ())

    def defining(self, short_name: str) -> Sequence[FileKey]:
        words = vocabulary(short_name)
        keys = [key for key, names in self._declared.items() if words and words <= names]
        return [
            file.key
            for file in self._files(keys).values()
            if isinstance(file, SourceFile)
            and any(symbol.short_name == short_name for symbol in file.symbols)
        ]

    def resembling(self, text: str, limit: int) -> Sequence[FileKey]:
        words = vocabulary(text)
        sharing = (key for key, names in self._declared.items() if not words.isdisjoint(names))
        return nlargest(limit, sharing, key=lambda key: overlap(words, self._declared[key]))

    @cached_property
    def _by_name(self) -> Mapping[str, list[FileKey]]:
        by_name = defaultdict(list)
        for key in self._sizes:
            by_name[posixpath.basename(key.path)].append(key)
        return by_name

    @cached_property
    def _declared(self) -> Mapping[FileKey, frozenset[str]]:
        known = self._readings.names
        digests = {
            key: digest
            for key in self._sizes
            if language_of(key.path) or file_type(key.path) in _WITH_HEADINGS
            if isinstance(digest := self.digest(key), str)
        }
        for key, data in self._contents([key for key in digests if digests[key] not in known]):
            known[digests[key]] = declared(key.path, decode(data))
        return {key: known[digest] for key, digest in digests.items() if digest in known}


class WorkTree(_LazyCheckout):
    """The files on disk that git would list. Make a new one after they change."""

    def __init__(self, roots: Sequence[Root], readings: Readings | None = None) -> None:
        """Raises `Unavailable` if a root cannot be read."""
        self._folders = {root.name: root.path for root in roots}
        self._ids: dict[FileKey, str | Unchecked] = {}
        sizes = {
            FileKey(root.name, path): stat.size
            for root in roots
            for path, stat in sorted(Tree(root).list().files.items())
        }
        super().__init__(roots, sizes, readings)

    def _content_id(self, key: FileKey) -> str | Unchecked:
        if key not in self._ids:
            ids = (blob_id(data) for _, data in self._contents([key]))
            self._ids[key] = next(ids, _UNREAD)
        return self._ids[key]

    def _contents(self, keys: Sequence[FileKey]) -> Iterator[tuple[FileKey, bytes]]:
        for key in keys:
            try:
                yield key, (self._folders[key.root] / key.path).read_bytes()
            except OSError:
                continue


class GitRevision(_LazyCheckout):
    """One root as a commit has it. It is empty if git cannot read the commit."""

    def __init__(self, root: Root, commit: str, readings: Readings | None = None) -> None:
        self._ids: dict[FileKey, str] = {}
        sizes = {}
        listed = git(root.path, "ls-tree", "-r", "-l", "-z", commit) or b""
        for entry in os.fsdecode(listed).split("\0")[:-1]:
            fields, _, path = entry.partition("\t")
            mode, _, blob, size = fields.split()
            if mode.startswith("100") and size.isdecimal():  # neither a link nor a submodule
                key = FileKey(root.name, path)
                self._ids[key], sizes[key] = blob, int(size)
        super().__init__([root], sizes, readings)

    def _content_id(self, key: FileKey) -> str:
        return self._ids[key]

    def _contents(self, keys: Sequence[FileKey]) -> Iterator[tuple[FileKey, bytes]]:
        batch: list[FileKey] = []
        size = 0
        for key in keys:
            batch.append(key)
            size += self._sizes[key]
            if size > _BYTES_PER_BATCH or key == keys[-1]:
                yield from self._blobs(batch)
                batch, size = [], 0

    def _blobs(self, keys: Sequence[FileKey]) -> Iterator[tuple[FileKey, bytes]]:
        wanted = "".join(f"{self._ids[key]}\n" for key in keys).encode()
        output = git(self.roots[0].path, "cat-file", "--batch", stdin=wanted)
        if not output:
            return
        position = 0
        for key in keys:
            start = output.index(b"\n", position) + 1
            if not output.endswith(b" missing\n", position, start):
                yield key, output[start : start + self._sizes[key]]
                start += self._sizes[key] + 1
            position = start
