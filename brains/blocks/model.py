"""System blocks as values: what one is, and which one a file belongs to."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal
from uuid import uuid4

from pathspec import PathSpec

from brains.anchors.evidence import Place
from brains.errors import InvalidInput, NotFound, TooLarge
from brains.secrets import redact

# MERGED The paths and globs that say which files a block holds.

MAX_PATTERN_CHARACTERS = 1000
MAX_WILDCARDS = 6  # each one multiplies the time that a mismatch can take

_PARTS = re.compile(r"(!?)(?:@([^/]+)/)?((?:\./+)*)(.*)", re.S)


class _Rule:
    def __init__(self, pattern: str) -> None:
        parts = _PARTS.fullmatch(pattern)
        assert parts is not None
        negated, self.root, at_the_top, path = parts.groups()
        path = "**" if path in ("", ".") else path
        _check(pattern, path)
        self.includes = not negated
        self.depth = len(re.split(r"[*?]", path.rstrip("/"), maxsplit=1)[0])
        self._folder = path.rstrip("/") + "/"
        self._glob = None
        if re.search(r"[*?\[]", path):
            anywhere = not at_the_top and "*" in path and "/" not in path.rstrip("/")
            try:
                self._glob = PathSpec.from_lines(
                    "gitignore", [f"{'/**/' if anywhere else '/'}{path}"]
                )
            except (ValueError, re.error):
                raise _refused(pattern, "is not a valid glob") from None

    def matches(self, file: Place) -> bool:
        if file.root != self.root:
            return False
        # Taken literally first, since `app/[id]/` is a common name for a folder.
        if f"{file.path}/".startswith(self._folder):
            return True
        return self._glob is not None and self._glob.match_file(file.path)


class BlockPatterns:
    """A block's paths, compiled. The last one that matches a file decides."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._last_first = [_Rule(pattern) for pattern in reversed(patterns)]

    def closeness(self, file: Place) -> int | None:
        """How much of the file's path its pattern spells out, or None if it is not a member."""
        for rule in self._last_first:
            if rule.matches(file):
                return rule.depth if rule.includes else None
        return None

    def __contains__(self, file: Place) -> bool:
        return self.closeness(file) is not None


@lru_cache(maxsize=1024)
def compiled(patterns: tuple[str, ...]) -> BlockPatterns:
    return BlockPatterns(patterns)


def _check(pattern: str, path: str) -> None:
    if len(pattern) > MAX_PATTERN_CHARACTERS:
        raise TooLarge(f"A block's path is longer than {MAX_PATTERN_CHARACTERS} characters.")
    if not pattern.strip("! ") or not pattern.isprintable():
        raise _refused(pattern, "is empty or holds a control character")
    if path.startswith(("/", "~/")) or ".." in path.split("/"):
        raise _refused(pattern, "leaves the brain's root")
    if "\\" in path:
        raise _refused(pattern, "holds a backslash")
    if len(re.findall(r"\*+", path)) > MAX_WILDCARDS:
        raise _refused(pattern, f"has more than {MAX_WILDCARDS} wildcards")


def _refused(pattern: str, why: str) -> InvalidInput:
    return InvalidInput(
        f"The path {pattern!r} {why}.",
        "Write it relative to the root, with `/`: `src/billing/` or `src/**/*.sql`.",
    )


State = Literal["candidate", "ratified"]

MAX_BLOCKS = 500
MAX_PATHS = 500
MAX_NAME_CHARACTERS = 64
MAX_PURPOSE_CHARACTERS = 1000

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
    def patterns(self) -> BlockPatterns:
        return compiled(self.paths)

    @property
    def ratified(self) -> bool:
        return self.state == "ratified"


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
    compiled(block.paths)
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
        claims = {block: block.patterns.closeness(file) for block in self.ratified}
        held = [block for block, closeness in claims.items() if closeness is not None]
        return max(held, key=lambda block: claims[block] or 0, default=None)
