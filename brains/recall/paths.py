"""Narrowing a recall to some files, folders or globs."""

from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from brains.errors import InvalidInput
from brains.files.roots import FileKey, Root


def path_filter(paths: Sequence[str], roots: Sequence[Root]) -> Callable[[FileKey], bool]:
    """A path without `@name/` in front holds in every root. In a glob, `*` crosses folders."""
    places = [_place(path, roots) for path in paths]

    def admits(key: FileKey) -> bool:
        return any(root in (None, key.root) and _matches(key.path, path) for root, path in places)

    return admits


def _matches(path: str, pattern: str) -> bool:
    if pattern in ("", path) or path.startswith(f"{pattern}/"):
        return True
    return fnmatchcase(path, pattern) or fnmatchcase(path, pattern.replace("**/", ""))


def _place(given: str, roots: Sequence[Root]) -> tuple[str | None, str]:
    parts = PurePosixPath(given).parts
    if given.startswith("/"):
        for root in roots:
            if Path(given).is_relative_to(root.path):
                return root.name, "/".join(Path(given).relative_to(root.path).parts)
        raise InvalidInput(f"{given} is outside this brain's roots.")
    if parts and parts[0] in {f"@{root.name}" for root in roots}:
        return parts[0][1:], "/".join(parts[1:])
    return None, "/".join(parts)
