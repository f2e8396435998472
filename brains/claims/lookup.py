"""The questions that claims ask of a checkout, and a record of what the answers rested on."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from threading import Lock
from typing import Literal, NamedTuple, TypeVar

from cachetools import LRUCache, cached

from brains.claims.code import Code, whole_words
from brains.claims.manifests import declarations, is_manifest
from brains.claims.model import ClaimVerdict
from brains.errors import GardenerError
from brains.files.checkout import Checkout, SourceFile, Unchecked
from brains.files.parsed import Unreadable
from brains.files.roots import FileKey, Place
from brains.index.snapshot import Role, role_of

_Result = TypeVar("_Result")

_MOST_MANIFESTS = 300

BUILD_OUTPUT = re.compile(r"(^|/)(dist|_?build|out|target|coverage|\.next|_site|\.yarn)/")
_NOT_WRITTEN_HERE = re.compile(
    rf"(?i){BUILD_OUTPUT.pattern}|(^|/)(__snapshots__|archived?)/"
    r"|(^|/)(change(log|s)|history|release[-_]?notes)[^/]*$|(^|/)(\.changeset|changelog\.d)/"
    r"|\.(jsonl|ndjson|log|patch|diff|har|txt|golden)$|\.(min|bundle)\.\w+$"
    r"|(^|/)\.(cursor|windsurf|cline)rules|\.mdc$|(^|/)\.gardener[-/]"
)


@lru_cache(maxsize=50_000)
def ownership(path: str) -> Literal["product", "tests"] | None:
    """Whether a file is the project's own code or configuration, or only tests or shows it.

    Prose, changelogs, lock files, data and build output are neither.
    """
    role = role_of(path)
    is_setting = path.endswith((".json", ".xml")) and not re.search(r"(^|/)docs?/", path)
    if role == Role.BULK or (role == Role.DOCUMENT and not is_setting):
        return None
    if _NOT_WRITTEN_HERE.search(path) and not re.search(r"(^|/)src/(?!.*\.txt$)", path):
        return None
    if role in (Role.TEST, Role.EXAMPLE):
        return None if path.endswith((".md", ".rst")) else "tests"
    return "product"


_is_manifest = lru_cache(maxsize=50_000)(is_manifest)


class PathTable:
    """The paths of a checkout, by folder and by name. A folder's path ends in "/"."""

    def __init__(self, keys: frozenset[FileKey]) -> None:
        self.keys = keys

    @cached_property
    def entries(self) -> dict[FileKey, list[str]]:
        """The names in each folder. The root's path is empty."""
        entries: dict[FileKey, list[str]] = {}
        for root, path in sorted(self.keys):
            suffix = ""
            while True:
                path, slash, name = path.rpartition("/")
                folder = FileKey(root, path + slash)
                is_known = folder in entries
                entries.setdefault(folder, []).append(name + suffix)
                if is_known or not slash:
                    break
                suffix = "/"
        return entries

    def ending_in(self, path: str) -> list[FileKey]:
        """The files, or with a closing "/" the folders, whose path ends like this."""
        name = posixpath.basename(path.rstrip("/")) + "/" * path.endswith("/")
        return [key for key in self.by_name.get(name, ()) if f"/{key.path}".endswith(f"/{path}")]

    def files_in(self, folder: FileKey) -> Iterator[FileKey]:
        """At any depth."""
        for name in self.entries.get(folder, ()):
            key = FileKey(folder.root, folder.path + name)
            yield from self.files_in(key) if name.endswith("/") else [key]

    @cached_property
    def manifests(self) -> list[FileKey]:
        """Less those of tests, examples and vendored code. The nearest to the top come first."""
        found = (key for key in self.keys if _is_manifest(key.path))
        own = (key for key in found if ownership(f"{posixpath.dirname(key.path)}/") == "product")
        return sorted(own, key=lambda key: (key.path.count("/"), key))[:_MOST_MANIFESTS]

    @cached_property
    def by_name(self) -> dict[str, list[FileKey]]:
        """The nearest to the top come first."""
        named = defaultdict(list)
        for (root, folder), names in sorted(self.entries.items(), key=_depth):
            for name in names:
                named[name].append(FileKey(root, folder + name))
        return dict(named)

    @cached_property
    def keys_by_stem(self) -> dict[str, list[FileKey]]:
        """Files and folders, by their name without its extension."""
        named: dict[str, list[FileKey]] = defaultdict(list)
        for name, keys in self.by_name.items():
            named[name.rstrip("/").partition(".")[0]] += keys
        return dict(named)


def _depth(item: tuple[FileKey, object]) -> int:
    return item[0].path.count("/")


@cached(LRUCache(4), key=lambda checkout: checkout.version, lock=Lock())
def path_table(checkout: Checkout) -> PathTable:
    """The same object for as long as no file comes or goes."""
    return _table_of(frozenset(checkout.paths()))


_table_of = lru_cache(maxsize=4)(PathTable)


@cached(
    LRUCache(8_000_000, getsizeof=lambda code: len(code.file.text) + 500),
    key=lambda file: (file.key, file.digest, file.parser),  # a parser may since have been closed
    lock=Lock(),
)
def _code_of(file: SourceFile) -> Code:
    return Code(file)


class Declared(NamedTuple):
    """One of a manifest's declarations, and where it stands."""

    name: str
    value: str
    source: str
    place: Place
    line: int

    @property
    def verdict(self) -> ClaimVerdict:
        return ClaimVerdict("holds", self.place, self.line)


_manifests: LRUCache[tuple[Place, object], dict[str, list[Declared]]] = LRUCache(2000)
_manifests_lock = Lock()


@dataclass
class Trace:
    """All that a verdict rests on. While these answers stay the same, so does the verdict."""

    digests: dict[FileKey, str | Unchecked | None] = field(default_factory=dict)
    searches: dict[tuple[str, bool], frozenset[FileKey]] = field(default_factory=dict)
    listing: PathTable | None = None

    @property
    def is_local(self) -> bool:
        """Whether only the files in `digests` can change the verdict."""
        return not self.searches and self.listing is None

    def stands(self, checkout: Checkout) -> bool:
        return (
            all(checkout.digest(key) == digest for key, digest in self.digests.items())
            and all(_own(checkout, *asked) == keys for asked, keys in self.searches.items())
            and (self.listing is None or self.listing is path_table(checkout))
        )


def _own(checkout: Checkout, word: str, in_part: bool) -> frozenset[FileKey]:
    found = checkout.containing(word, in_part=in_part)
    return frozenset(key for key in found if ownership(key.path))


class Lookup:
    """A checkout as one claim's test sees it."""

    def __init__(self, checkout: Checkout) -> None:
        self.roots = checkout.roots
        self.trace = Trace()
        self.unread: str | None = None  # why a file that was asked for could not be read
        self._checkout = checkout

    @property
    def paths(self) -> PathTable:
        self.trace.listing = path_table(self._checkout)
        return self.trace.listing

    def key(self, place: Place | None) -> FileKey | None:
        return place.key(self.roots) if place else None

    def place(self, key: FileKey, symbol: str | None = None) -> Place:
        return Place.of(self.roots, key, symbol)

    def holds_at(self, code: Code, offset: int) -> ClaimVerdict:
        return ClaimVerdict("holds", self.place(code.key), code.line_at(offset))

    def exists(self, key: FileKey) -> bool:
        """Whether there is such a file. It need not be readable."""
        digest = self.trace.digests[key] = self._checkout.digest(key)
        if isinstance(digest, Unchecked) and not digest.exists:
            self._cannot_read(key, digest)
            return False
        return digest is not None

    def file(self, key: FileKey | None) -> SourceFile | None:
        if key is None:
            return None
        self.trace.digests[key] = self._checkout.digest(key)
        file = self._checkout.file(key)
        if isinstance(file, Unchecked):
            self._cannot_read(key, file)
            return None
        return file

    def code(self, key: FileKey | None) -> Code | None:
        """None for a file that is not there, or is not the project's own code."""
        file = self.file(key) if key and ownership(key.path) else None
        return _code_of(file) if file else None

    def parsed(self, read: Callable[[str, str], _Result], file: SourceFile) -> _Result | None:
        """What a parser makes of a file's path and text, or None if it failed on them."""
        try:
            return file.parse(read)
        except (Unreadable, GardenerError):
            self._cannot_read(file.key, Unchecked("it does not parse"))
            return None

    def declared(self, group: str, manifest: Place | None = None) -> list[Declared]:
        """What one manifest declares in a group, or all of them, the nearest to the top first."""
        if manifest:
            return self._declared_in(manifest.key(self.roots)).get(group, [])
        unread = self.unread
        found: list[Declared] = []
        for key in self.paths.manifests:
            found += self._declared_in(key).get(group, ())
        self.unread = unread  # a broken manifest matters only to what was seen in it
        return found

    def _declared_in(self, key: FileKey) -> Mapping[str, list[Declared]]:
        digest = self.trace.digests[key] = self._checkout.digest(key)
        place = self.place(key)
        with _manifests_lock:
            groups = _manifests.get((place, digest))
        if groups is None:
            file = self.file(key)
            found = self.parsed(declarations, file) if file else None
            if file is None or found is None:
                return {}
            groups = {}
            for group, name, value, source in found:
                line = file.text.count("\n", 0, next(whole_words(file.text, name), 0)) + 1
                groups.setdefault(group, []).append(Declared(name, value, source, place, line))
            with _manifests_lock:
                _manifests[place, digest] = groups
        return groups

    def having(
        self,
        *words: str,
        first: Place | None = None,
        tests: bool = False,
        under: str = "",
        sign: str = "",
    ) -> Iterator[Code]:
        """The files whose code has all these words: `first`, then sources, then the rest.

        `sign` is a pattern that a file's text must have. It spares most files their scan.
        """
        known = self.key(first)
        if known and known.path.startswith(under) and (code := self._with(known, words, sign)):
            yield code
        keys = frozenset.intersection(*map(self._search, words)) - {known}
        for key in sorted(keys, key=_likeliest_first):
            wanted = key.path.startswith(under) and (tests or ownership(key.path) == "product")
            unread = self.unread
            code = self._with(key, words, sign) if wanted else None
            is_skipped_for_good = self.unread != unread and self.exists(key)  # as if minified
            if is_skipped_for_good:
                self.unread = unread
            if code:
                yield code

    def mentioning(self, *parts: str) -> Iterator[Code]:
        """The product's files that may have each of these lower-case words as a part of a name."""
        keys = frozenset.intersection(*(self._search(part, in_part=True) for part in parts))
        for key in sorted(keys, key=_likeliest_first):
            if ownership(key.path) == "product" and (code := self.code(key)):
                yield code

    def _search(self, words: str, in_part: bool = False) -> frozenset[FileKey]:
        asked = max(re.findall(r"\w+", words), key=len, default=words), in_part
        if asked not in self.trace.searches:
            self.trace.searches[asked] = _own(self._checkout, *asked)
        return self.trace.searches[asked]

    def _with(self, key: FileKey, words: Sequence[str], sign: str) -> Code | None:
        file = self.file(key)
        if file is None or any(next(whole_words(file.text, w), None) is None for w in words):
            return None
        if not re.search(sign, file.text):
            return None
        code = _code_of(file)
        return code if all(code.first(word) is not None for word in words) else None

    def _cannot_read(self, key: FileKey, why: Unchecked) -> None:
        self.unread = self.unread or f"{self.place(key)} cannot be read now: {why.reason}"


@lru_cache(maxsize=50_000)
def _likeliest_first(key: FileKey) -> tuple[bool, int, int, FileKey]:
    return ownership(key.path) != "product", role_of(key.path), key.path.count("/"), key
