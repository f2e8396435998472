"""System blocks as values: what one is, and which files of a checkout it holds."""

import hashlib
import heapq
import re
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal
from uuid import uuid4

from brains.errors import InvalidInput, NotFound, TooLarge
from brains.files.checkout import Checkout
from brains.files.paths import PathMatcher
from brains.files.roots import Place
from brains.secrets import redact

State = Literal["candidate", "ratified"]
Paths = tuple[str, ...]

MAX_BLOCKS = 500
MAX_PATHS = 500
MAX_NAME_CHARACTERS = 64
MAX_PURPOSE_CHARACTERS = 1000
MAX_UNMAPPED = 500

_NAME = re.compile(rf"\w[\w.-]{{0,{MAX_NAME_CHARACTERS - 1}}}")


@dataclass(frozen=True, slots=True)
class Block:
    """A named part of a codebase. Two are equal when a person would read them as the same."""

    name: str
    purpose: str
    paths: tuple[str, ...]
    state: State = "candidate"
    proposed: bool = field(default=False, compare=False)  # suggested, and not edited since
    id: str = field(default_factory=lambda: uuid4().hex, compare=False)

    @property
    def patterns(self) -> PathMatcher:
        return _matcher(self.paths)

    @property
    def ratified(self) -> bool:
        return self.state == "ratified"

    @property
    def seen(self) -> str:
        """A digest of all that a person reads of it, by which an edit says what it was about."""
        shown = "\n".join([self.state, self.purpose, *self.paths])
        return hashlib.sha256(shown.encode(errors="backslashreplace")).hexdigest()[:16]


@lru_cache(maxsize=1024)
def _matcher(paths: Paths) -> PathMatcher:
    return PathMatcher.for_block(paths)


def checked(name: str, purpose: str, paths: list[str], state: State = "candidate") -> Block:
    """A block from a user's words, with its purpose on one line and free of secrets."""
    if not _NAME.fullmatch(name):
        raise InvalidInput(
            f"{name[:100]!r} cannot be a block's name.",
            f"Use up to {MAX_NAME_CHARACTERS} letters, digits, `_`, `-` and `.`.",
        )
    purpose = " ".join(purpose.split())
    if len(purpose) > MAX_PURPOSE_CHARACTERS:
        raise TooLarge(
            f"The purpose of {name} is longer than {MAX_PURPOSE_CHARACTERS} characters.",
            "Say in a sentence or two what belongs there.",
        )
    if re.search(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", purpose):
        raise InvalidInput(f"The purpose of {name} holds a control character.", "Remove it.")
    if len(paths) > MAX_PATHS:
        raise TooLarge(f"{name} has more than {MAX_PATHS} paths.", "Name folders, or use globs.")
    block = Block(name, redact(purpose)[0], tuple(path.strip() for path in paths), state)
    if all(path.startswith("!") for path in block.paths):
        raise InvalidInput(f"{name} has no paths.", "Give at least one folder, file or glob.")
    _matcher(block.paths)
    return block


@dataclass(frozen=True, slots=True)
class BlockMap:
    """A project's blocks, by name, at one `store_version`."""

    store_version: int
    blocks: Mapping[str, Block]

    @property
    def ratified(self) -> list[Block]:
        return [block for block in self.blocks.values() if block.ratified]

    def named(self, name: str) -> Block:
        if name not in self.blocks:
            raise NotFound(f"There is no block named {name!r}.", "`gardener blocks` lists them.")
        return self.blocks[name]

    def of(self, file: Place) -> Block | None:
        """The ratified block that names this file most closely."""
        closeness = {block: block.patterns.closeness(file) for block in self.ratified}
        holding = [block for block in closeness if closeness[block] is not None]
        return max(holding, key=lambda block: closeness[block] or 0, default=None)


@dataclass(frozen=True, slots=True)
class Unmapped:
    """The first files that no ratified block holds, and how many there are."""

    first: tuple[str, ...] = ()
    total: int = 0


@dataclass(frozen=True, slots=True)
class BlockCoverage:
    members: Mapping[Paths, frozenset[str]]  # by a block's paths
    unmapped: Unmapped


class BlockMembers:
    """The files of each block. It matches only the files and paths that are new to it."""

    def __init__(self) -> None:
        self._version: Hashable = None
        self._files: frozenset[Place] = frozenset()
        self._coverage = BlockCoverage({}, Unmapped())

    def resolve(self, checkout: Checkout, blocks: Iterable[Block]) -> BlockCoverage:
        wanted = {block.paths for block in blocks}
        if not wanted:  # where nobody drew a map, nothing is missing from it
            return BlockCoverage({}, Unmapped())
        known, version = self._coverage.members, checkout.version
        files = self._files if version == self._version else files_of(checkout)
        if files != self._files or wanted != known.keys():
            new, gone = files - self._files, {_name(file) for file in self._files - files}
            members = {
                paths: (known[paths] - gone) | matching(paths, new)
                if paths in known
                else matching(paths, files)
                for paths in wanted
            }
            loose = {_name(file) for file in files}.difference(*members.values())
            unmapped = Unmapped(tuple(heapq.nsmallest(MAX_UNMAPPED, loose)), len(loose))
            self._coverage = BlockCoverage(members, unmapped)
        self._version, self._files = version, files
        return self._coverage


def files_of(checkout: Checkout) -> frozenset[Place]:
    roots = checkout.roots
    return frozenset(Place.of(roots, key) for key in checkout.paths())


def matching(paths: Paths, files: Iterable[Place]) -> frozenset[str]:
    patterns = _matcher(paths)
    return frozenset(_name(file) for file in files if file in patterns)


def _name(file: Place) -> str:
    """Bytes that are not UTF-8 are spelled out."""
    return str(file).encode(errors="surrogateescape").decode(errors="backslashreplace")
