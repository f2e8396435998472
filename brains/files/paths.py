"""Paths as users write them: files, folders and globs, with `@root/` in front or without."""

import os
import posixpath
import re
from collections.abc import Callable, Iterable, Sequence
from fnmatch import translate
from pathlib import Path, PurePath, PurePosixPath
from typing import NamedTuple, Self

from pathspec import GitIgnoreSpec, PathSpec

from brains.errors import InvalidInput, TooLarge
from brains.files.roots import FileKey, Place, Root

MAX_PATTERN_CHARACTERS = 1000
MAX_WILDCARDS = 6  # each one multiplies the time that a mismatch can take

_NO_NAME = re.compile("[\\0\\ud800-\\udfff]")
_BLOCK_PATTERN = re.compile(r"(!?)(?:@([^/]+)/)?((?:\./+)*)(.*)", re.S)
_EVERY_ROOT = "/"  # no root has this name


def key_of(roots: Sequence[Root], path: str) -> FileKey | None:
    """Where a path points, or None if that is outside the roots. The file need not exist."""
    if _NO_NAME.search(path):
        return None
    if path.startswith(("/", "~/")):
        return _below_a_root(roots, os.path.expanduser(path))
    name, _, rest = path.partition("/")
    named = next((root for root in roots if name == f"@{root.name}"), None)
    path = posixpath.normpath(rest if named else path)
    if path.partition("/")[0] in ("..", ""):
        return None
    return FileKey((named or roots[0]).name, path)


def _below_a_root(roots: Sequence[Root], path: str) -> FileKey | None:
    for spelling in (os.path.normpath, os.path.realpath):
        for root in sorted(roots, key=lambda root: len(root.path.parts), reverse=True):
            file, folder = PurePath(spelling(path)), spelling(str(root.path))
            if file.is_relative_to(folder):
                return FileKey(root.name, file.relative_to(folder).as_posix())
    return None


class _PathRule(NamedTuple):
    root: str | None
    path: str | None  # a file or a folder, taken literally; empty for the whole root
    glob: Callable[[str], object] | None
    includes: bool = True

    def holds_in(self, root: str | None) -> bool:
        return self.root in (root, _EVERY_ROOT)

    def matches(self, file: FileKey | Place) -> bool:
        if not self.holds_in(file.root):
            return False
        # Taken literally first, since `app/[id]/` is a common name for a folder.
        if self.path is not None and (not self.path or f"{file.path}/".startswith(f"{self.path}/")):
            return True
        return bool(self.glob and self.glob(file.path))


class PathMatcher:
    """A set of files, given by a list of paths. The last path that matches a file decides.

    Each constructor reads one of the notations that users write.
    """

    def __init__(self, rules: Iterable[_PathRule]) -> None:
        self._last_first = list(rules)[::-1]

    @classmethod
    def for_search(cls, paths: Iterable[str], roots: Sequence[Root]) -> Self:
        """A path without `@name/` in front holds in every root. In a glob, `*` crosses folders."""
        return cls.for_keys(_searched_key(path, roots) for path in paths)

    @classmethod
    def for_keys(cls, keys: Iterable[FileKey]) -> Self:
        """As `for_search`, of paths that `key_of` has placed in one root each."""
        return cls(
            _PathRule(root, "" if path == "." else path, _shell_glob(path)) for root, path in keys
        )

    @classmethod
    def for_block(cls, patterns: Iterable[str]) -> Self:
        """Globs as in `.gitignore`, with `!`. It matches a `Place`, whose first root is unnamed."""
        return cls(map(_block_rule, patterns))

    @classmethod
    def for_gitignore(cls, lines: Sequence[str]) -> Self:
        """The lines of a `.gitignore` at the top of every root. Raises ValueError for a bad one."""
        glob = GitIgnoreSpec.from_lines(lines).match_file
        return cls([_PathRule(_EVERY_ROOT, None, glob)] if lines else [])

    def __contains__(self, file: FileKey | Place) -> bool:
        return self._including(file) is not None

    def closeness(self, file: FileKey | Place) -> int | None:
        """How much of the file's path its pattern spells out, or None if it is not in the set."""
        rule = self._including(file)
        return None if rule is None else len(re.split(r"[*?]", rule.path or "", maxsplit=1)[0])

    def overlaps(self, cited: FileKey) -> bool:
        """Whether it is in the set, or is a folder, ending in "/", that holds one of the paths."""
        return cited in self or (
            cited.path.endswith("/")
            and any(
                rule.includes and rule.holds_in(cited.root) and rule.path.startswith(cited.path)
                for rule in self._last_first
                if rule.path
            )
        )

    def _including(self, file: FileKey | Place) -> _PathRule | None:
        for rule in self._last_first:
            if rule.matches(file):
                return rule if rule.includes else None
        return None


def _searched_key(given: str, roots: Sequence[Root]) -> FileKey:
    if given.startswith("/"):
        for root in roots:
            if Path(given).is_relative_to(root.path):
                return FileKey(root.name, "/".join(Path(given).relative_to(root.path).parts))
        raise InvalidInput(f"{given} is outside this brain's roots.")
    parts = PurePosixPath(given).parts
    if parts and parts[0] in {f"@{root.name}" for root in roots}:
        return FileKey(parts[0][1:], "/".join(parts[1:]))
    return FileKey(_EVERY_ROOT, "/".join(parts))


def _shell_glob(path: str) -> Callable[[str], object] | None:
    """`**/` may also stand for no folder at all."""
    if not _is_glob(path):
        return None
    return re.compile("|".join(map(translate, {path, path.replace("**/", "")}))).match


def _is_glob(path: str) -> bool:
    return any(mark in path for mark in "*?[")


def _block_rule(pattern: str) -> _PathRule:
    parts = _BLOCK_PATTERN.fullmatch(pattern)
    assert parts is not None
    negated, root, at_the_top, path = parts.groups()
    path = "**" if path in ("", ".") else path
    _check_block_pattern(pattern, path)
    glob = None
    if _is_glob(path):
        anywhere = not at_the_top and "*" in path and "/" not in path.rstrip("/")
        line = f"/**/{path}" if anywhere else f"/{path}"
        try:
            glob = PathSpec.from_lines("gitignore", [line]).match_file
        except (ValueError, re.error):
            raise _refused(pattern, "is not a valid glob") from None
    return _PathRule(root, path.rstrip("/"), glob, includes=not negated)


def _check_block_pattern(pattern: str, path: str) -> None:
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
