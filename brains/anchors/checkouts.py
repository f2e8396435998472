"""Checkouts that need no index: the files on disk, and a git revision. Both are parsed lazily."""

import hashlib
import os
import posixpath
import re
from abc import ABC, abstractmethod
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from functools import cache, cached_property, lru_cache, partial
from heapq import nlargest
from itertools import islice
from typing import Any, NamedTuple

from cachetools import LRUCache

from brains.files.checkout import IN_PROCESS, OUTSIDE_SPARSE, Parser, SourceFile, Unchecked
from brains.files.git import git
from brains.files.listing import Tree
from brains.files.parsed import Skipped, Symbol, Unreadable
from brains.files.roots import FileKey, Root
from brains.languages.file_types import LINES, NO_EXTENSION, file_type, is_slow
from brains.languages.table import language_of
from brains.readers.reading import read, text_of

_MAX_BYTES = 1_000_000
_BYTES_PER_BATCH = 16_000_000
_CHARACTERS_KEPT = 8_000_000
_BYTES_KEPT = 64_000_000
_UNREAD = Unchecked("its content cannot be read", exists=True)
_REFUSED = Unchecked("too large or slow to read without the daemon", exists=True)
_WITH_HEADINGS = ("markdown", "rst", "asciidoc")
_WORDS_ONLY = bytes(c if bytes([c]).isalnum() or c == ord("_") else ord(" ") for c in range(256))


def blob_id(data: bytes) -> str:
    """The id that git gives this content, so that a file on disk is known as a revision's blob."""
    return hashlib.sha1(b"blob %d\0" % len(data) + data, usedforsecurity=False).hexdigest()


def read_source(key: FileKey, digest: str, data: bytes, parser: Parser) -> SourceFile | Unchecked:
    if refusal := _refusal(key.path, len(data)):
        return refusal
    try:
        text, symbols = parser.run_uncached(_text_and_symbols, key.path, data)
    except (Skipped, Unreadable) as reason:
        return Unchecked(str(reason), exists=True)
    return SourceFile(key, digest, text, symbols, parser)


def _text_and_symbols(path: str, data: bytes) -> tuple[str, Sequence[Symbol]]:
    parsed = read(file_type(path), data)
    return parsed.text, parsed.symbols


def _refusal(path: str, size: int) -> Unchecked | None:
    return _REFUSED if size > _MAX_BYTES or _is_slow(path) else None


@lru_cache(maxsize=50_000)
def _is_slow(path: str) -> bool:
    return is_slow(file_type(path))


def _words(data: bytes) -> set[bytes]:
    """The runs of ASCII letters, digits and underscores, which need no decoding to be found."""
    return set(data.translate(_WORDS_ONLY).split())


def _words_in(data: bytes) -> set[bytes]:
    if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        data = data.decode("utf-16", errors="replace").encode()
    elif b"\0" in data:  # UTF-16 without a mark, or else binary
        data = data.replace(b"\0", b"") if data.count(0) > len(data) / 3 else b""
    return _words(data)


class _LazySymbols(Sequence[Symbol]):
    """A file's symbols, found at their first use. A file that fails its parser has none."""

    def __init__(self, key: FileKey, digest: str, data: bytes, parser: Parser) -> None:
        self._read = cache(partial(read_source, key, digest, data, parser))

    def __getitem__(self, at: Any) -> Any:
        return getattr(self._read(), "symbols", ())[at]

    def __len__(self) -> int:
        return len(getattr(self._read(), "symbols", ()))


class _Listing(NamedTuple):
    """The files of a commit."""

    ids: dict[FileKey, str]
    sizes: dict[FileKey, int]


class Readings:
    """What was learnt from file contents. Checkouts that share it read each content once.

    It is for one thread at a time. In the daemon, give it the `parser` of the brain's checkout.
    """

    def __init__(self, parser: Parser = IN_PROCESS) -> None:
        self.parser = parser
        self.git_failed = False  # to give a listing or contents
        self.lacking: set[str] = set()  # the blobs that git did not have, as in a partial clone
        self.contents: LRUCache[str, bytes] = LRUCache(_BYTES_KEPT, len)
        self.scanned: set[tuple[FileKey, str]] = set()
        self.keys_of: dict[str, list[FileKey]] = {}  # by digest, in any checkout
        self.with_word: dict[bytes, list[str]] = defaultdict(list)
        self.listings: LRUCache[tuple[Root, str], _Listing] = LRUCache(8)  # by commit
        self.last_listed: tuple[Root, str] | None = None
        self.files: LRUCache[tuple[FileKey, str], SourceFile | Unchecked] = LRUCache(
            _CHARACTERS_KEPT, lambda file: 200 + len(getattr(file, "text", ""))
        )
        self._vocabulary = self._folded = b"\n"  # the words of `with_word`, one a line
        self._words_listed = 0

    def words_with(self, part: bytes) -> Iterator[bytes]:
        """The words that have this in them, in any case."""
        if self._words_listed < len(self.with_word):
            new = b"\n".join([*islice(self.with_word, self._words_listed, None), b""])
            self._vocabulary, self._folded = self._vocabulary + new, self._folded + new.lower()
            self._words_listed = len(self.with_word)
        end = 0
        while (at := self._folded.find(part, end)) >= 0:
            end = self._folded.index(b"\n", at)
            yield self._vocabulary[self._folded.rindex(b"\n", 0, at) + 1 : end]


class _LazyCheckout(ABC):
    """A `Checkout` of a fixed list of files, each with its size."""

    settled = True

    def __init__(self, roots: Sequence[Root], readings: Readings | None) -> None:
        self.roots = roots
        self.version: Hashable = object()
        self._readings = readings or Readings()
        self.parser = self._readings.parser
        self._containing: dict[tuple[str, bool], list[FileKey]] = {}

    @property
    @abstractmethod
    def _sizes(self) -> Mapping[FileKey, int]: ...

    @abstractmethod
    def _content_id(self, key: FileKey) -> str | Unchecked: ...

    @abstractmethod
    def _content_ids(self) -> Mapping[FileKey, str]:
        """Of every file that can be read, and perhaps of others."""

    @abstractmethod
    def _contents(self, keys: Sequence[FileKey]) -> Iterator[tuple[FileKey, bytes]]:
        """Leaves out what cannot be read."""

    def digest(self, key: FileKey) -> str | Unchecked | None:
        if key not in self._sizes:
            return None
        return _refusal(key.path, self._sizes[key]) or self._content_id(key)

    def file(self, key: FileKey) -> SourceFile | Unchecked | None:
        digest = self.digest(key)
        if not isinstance(digest, str):
            return digest
        if kept := self._readings.files.get((key, digest)):
            return kept
        if (data := self._readings.contents.get(digest)) is not None:
            return self._read(key, digest, data)
        return next((self._read(key, digest, data) for _, data in self._contents([key])), _UNREAD)

    def paths(self) -> Collection[FileKey]:
        return self._sizes.keys()

    def named(self, file_name: str) -> Sequence[FileKey]:
        return self._by_name.get(file_name, ())

    def containing(self, word: str, *, in_part: bool = False) -> Sequence[FileKey]:
        if (word, in_part) not in self._containing:
            ids, readings = self._scanned, self._readings
            digests = None
            for part in _words(word.encode(errors="replace")):
                words = readings.words_with(part) if in_part else [part]
                found = set().union(*(readings.with_word.get(each, ()) for each in words))
                digests = found if digests is None else digests & found
            self._containing[word, in_part] = sorted(
                key
                for digest in (readings.keys_of if digests is None else digests)
                for key in readings.keys_of[digest]
                if ids.get(key) == digest
            )
        return self._containing[word, in_part]

    def defining(self, short_name: str) -> Sequence[FileKey]:
        keys = self.containing(short_name)
        files = (
            self.file(key)
            for key in keys
            if language_of(key.path) or file_type(key.path) in (*_WITH_HEADINGS, NO_EXTENSION)
        )
        return [
            file.key
            for file in files
            if isinstance(file, SourceFile)
            and any(symbol.short_name == short_name for symbol in file.symbols)
        ]

    def resembling(self, text: str, limit: int) -> Sequence[FileKey]:
        """A shared word counts for more the fewer files have it. Of equals, the smaller wins."""
        scores: dict[FileKey, float] = defaultdict(float)
        for word in sorted(_words(text.encode(errors="replace"))):
            keys = self.containing(word.decode())
            for key in keys:
                scores[key] += 1 / len(keys)
        return nlargest(limit, sorted(scores), key=lambda key: (scores[key], -self._sizes[key]))

    def _read(self, key: FileKey, digest: str, data: bytes) -> SourceFile | Unchecked:
        """Code is parsed only when its symbols are asked for: most questions need only its text."""
        file: SourceFile | Unchecked
        if language_of(key.path) or file_type(key.path) in (LINES, NO_EXTENSION):
            try:
                text = text_of(file_type(key.path), data)
                symbols = _LazySymbols(key, digest, data, self.parser)
                file = SourceFile(key, digest, text, symbols, self.parser)
            except Skipped as reason:
                file = Unchecked(str(reason), exists=True)
        else:
            file = read_source(key, digest, data, self.parser)
        self._readings.files[key, digest] = file
        return file

    @cached_property
    def _by_name(self) -> Mapping[str, list[FileKey]]:
        by_name = defaultdict(list)
        for key in self._sizes:
            by_name[posixpath.basename(key.path)].append(key)
        return by_name

    @cached_property
    def _scanned(self) -> Mapping[FileKey, str]:
        """Each file's digest. One pass finds their words, and most of the next revision's."""
        ids, readings = self._content_ids(), self._readings
        new = []
        for key, digest in sorted(set(ids.items()) - readings.scanned):
            readings.scanned.add((key, digest))
            if not _refusal(key.path, self._sizes[key]):
                new += [] if digest in readings.keys_of else [key]
                readings.keys_of.setdefault(digest, []).append(key)
        for key, data in self._contents(new):
            digest = ids[key]
            readings.contents[digest] = data
            for word in _words_in(data):
                readings.with_word[word].append(digest)
        return ids


class WorkTree(_LazyCheckout):
    """The files on disk that git would list. Make a new one after they change."""

    def __init__(self, roots: Sequence[Root], readings: Readings | None = None) -> None:
        """Raises `Unavailable` if a root cannot be read."""
        self._folders = {root.name: root.path for root in roots}
        self._ids: dict[FileKey, str | Unchecked] = {}
        self._listed: dict[FileKey, int] = {}
        self._outside: dict[FileKey, None] = {}  # what a sparse checkout leaves out
        for root in roots:
            tree = Tree(root)
            files = tree.list().files
            self._listed |= {FileKey(root.name, path): files[path].size for path in sorted(files)}
            absent = (path for path in tree.outside if path not in files)
            self._outside |= {FileKey(root.name, path): None for path in absent}
        self._listed |= dict.fromkeys(self._outside, 0)
        super().__init__(roots, readings)

    @property
    def _sizes(self) -> Mapping[FileKey, int]:
        return self._listed

    def _content_ids(self) -> Mapping[FileKey, str]:
        return {key: id_ for key in self._listed if isinstance(id_ := self.digest(key), str)}

    def containing(self, word: str, *, in_part: bool = False) -> Sequence[FileKey]:
        return [*super().containing(word, in_part=in_part), *self._outside]

    def _content_id(self, key: FileKey) -> str | Unchecked:
        if key in self._outside:
            return OUTSIDE_SPARSE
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
    """One root as a commit has it, or `only` some paths. It is empty if git cannot read it."""

    def __init__(
        self, root: Root, commit: str, readings: Readings | None = None, only: Sequence[str] = ()
    ) -> None:
        super().__init__([root], readings)
        self.commit = commit
        self._only = only

    @cached_property
    def _listing(self) -> _Listing:
        root, readings = self.roots[0], self._readings
        if self._only or not re.fullmatch(r"[0-9a-f]{40,64}", self.commit):
            return self._listed()
        listing = readings.listings.get((root, self.commit))
        last = readings.last_listed
        if listing is None and last and last[0] == root:
            listing = self._changed_from(last[1], readings.listings[last])
        listing = readings.listings[root, self.commit] = listing or self._listed()
        readings.last_listed = root, self.commit
        return listing

    def _listed(self) -> _Listing:
        root, listing = self.roots[0], _Listing({}, {})
        options = ("-r", "-l", "-z", "--end-of-options")
        listed = git(root.path, "ls-tree", *options, self.commit, *self._only)
        self._readings.git_failed |= listed is None
        for entry in os.fsdecode(listed or b"").split("\0")[:-1]:
            fields, _, path = entry.partition("\t")
            mode, _, blob, size = fields.split()
            if mode.startswith("100") and size.isdecimal():  # neither a link nor a submodule
                key = FileKey(root.name, path)
                listing.ids[key], listing.sizes[key] = blob, int(size)
            elif mode.startswith("100"):
                self._readings.lacking.add(blob)
        return listing

    def _changed_from(self, commit: str, other: _Listing) -> _Listing | None:
        """Listing what differs from another commit costs far less than listing all."""
        root, new = self.roots[0], {}
        options = ("-r", "-z", "--raw", "--no-renames", "--relative")
        changes = git(root.path, "diff-tree", *options, commit, self.commit)
        if changes is None or not other.ids:
            return None
        listing = _Listing(other.ids.copy(), other.sizes.copy())
        fields = os.fsdecode(changes).split("\0")
        for change, path in zip(fields[::2], fields[1::2], strict=False):
            key, (_, mode, _, blob, _) = FileKey(root.name, path), change.split()
            listing.ids.pop(key, None)
            listing.sizes.pop(key, None)
            if mode.startswith("100"):
                new[key] = blob
        asked = "".join(f"{blob}\n" for blob in new.values()).encode()
        sizes = git(root.path, "cat-file", "--batch-check=%(objectsize)", stdin=asked) or b""
        for key, size in zip(new, sizes.splitlines(), strict=False):
            if size.isdigit():
                listing.ids[key], listing.sizes[key] = new[key], int(size)
            else:
                self._readings.lacking.add(new[key])
        self._readings.git_failed |= bool(new) and not sizes
        return listing

    @property
    def _sizes(self) -> Mapping[FileKey, int]:
        return self._listing.sizes

    def _content_ids(self) -> Mapping[FileKey, str]:
        return self._listing.ids

    def _content_id(self, key: FileKey) -> str:
        return self._listing.ids[key]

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
        wanted = "".join(f"{self._content_id(key)}\n" for key in keys).encode()
        output = git(self.roots[0].path, "cat-file", "--batch", stdin=wanted)
        if not output:
            self._readings.git_failed = True
            return
        position = 0
        for key in keys:
            start = output.index(b"\n", position) + 1
            if not output.endswith(b" missing\n", position, start):
                yield key, output[start : start + self._sizes[key]]
                start += self._sizes[key] + 1
            else:
                self._readings.lacking.add(self._content_id(key))
            position = start
