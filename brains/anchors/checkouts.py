"""Checkouts that need no index: the files on disk, and a git revision. Both are parsed lazily."""

import hashlib
import os
import posixpath
from abc import ABC, abstractmethod
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from functools import cache, cached_property, partial
from heapq import nlargest
from typing import Any

from cachetools import LRUCache

from brains.files.checkout import IN_PROCESS, Parser, SourceFile, Unchecked
from brains.files.git import git
from brains.files.listing import Tree
from brains.files.parsed import Skipped, Symbol, Unreadable
from brains.files.roots import FileKey, Root
from brains.languages.file_types import file_type, is_slow
from brains.languages.table import language_of
from brains.readers.reading import read, text_of

_MAX_BYTES = 1_000_000
_BYTES_PER_BATCH = 16_000_000
_CHARACTERS_KEPT = 8_000_000
_BYTES_KEPT = 64_000_000
_UNREAD = Unchecked("its content cannot be read", exists=True)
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
    if size > _MAX_BYTES or is_slow(file_type(path)):
        return Unchecked("too large or slow to read without the daemon", exists=True)
    return None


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


class Readings:
    """What was learnt from file contents. Checkouts that share it read each content once.

    It is for one thread at a time. In the daemon, give it the `parser` of the brain's checkout.
    """

    def __init__(self, parser: Parser = IN_PROCESS) -> None:
        self.parser = parser
        self.contents: LRUCache[str, bytes] = LRUCache(_BYTES_KEPT, len)
        self.scanned: set[str] = set()  # digests
        self.with_word: dict[bytes, list[str]] = defaultdict(list)
        self.files: LRUCache[tuple[FileKey, str], SourceFile | Unchecked] = LRUCache(
            _CHARACTERS_KEPT, lambda file: 200 + len(getattr(file, "text", ""))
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
        self.parser = self._readings.parser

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
        with_word, keys = self._readings.with_word, self._by_digest
        digests = None
        for part in _words(word.encode(errors="replace")):
            words = [each for each in with_word if part in each.lower()] if in_part else [part]
            found = {digest for each in words for digest in with_word.get(each, ())}
            digests = found if digests is None else digests & found
        chosen = keys.keys() if digests is None else digests & keys.keys()
        return sorted(key for digest in chosen for key in keys[digest])

    def defining(self, short_name: str) -> Sequence[FileKey]:
        keys = self.containing(short_name)
        files = (
            self.file(key)
            for key in keys
            if language_of(key.path) or file_type(key.path) in _WITH_HEADINGS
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
        if language_of(key.path):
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
    def _by_digest(self) -> Mapping[str, list[FileKey]]:
        """The files by content. One pass finds their words, and most of the next revision's."""
        keys, readings = defaultdict(list), self._readings
        for key in self._sizes:
            if isinstance(digest := self.digest(key), str):
                keys[digest].append(key)
        new = {same[0]: digest for digest, same in keys.items() if digest not in readings.scanned}
        for key, data in self._contents(list(new)):
            digest = new[key]
            readings.scanned.add(digest)
            readings.contents[digest] = data
            for word in _words_in(data):
                readings.with_word[word].append(digest)
        return dict(keys)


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
    """One root as a commit has it, or `only` some paths. It is empty if git cannot read it."""

    def __init__(
        self, root: Root, commit: str, readings: Readings | None = None, only: Sequence[str] = ()
    ) -> None:
        self._ids: dict[FileKey, str] = {}
        sizes = {}
        listed = (
            git(root.path, "ls-tree", "-r", "-l", "-z", "--end-of-options", commit, *only) or b""
        )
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
