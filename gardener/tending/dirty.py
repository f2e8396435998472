"""The paths that need another look. Events are hints, so repeats merge."""

from collections.abc import Collection

from brains.index.changes import within
from brains.sources.roots import FileKey

_MOST_PATHS = 10_000


class Dirty:
    """By root. A folder stands for all below it, and the empty path for the whole root."""

    def __init__(self) -> None:
        self.paths: dict[str, set[str]] = {}

    def __bool__(self) -> bool:
        return bool(self.paths)

    def add(self, root: str, paths: Collection[str]) -> None:
        known = self.paths.setdefault(root, set())
        known.update(paths)
        if len(known) > _MOST_PATHS:
            self.paths[root] = {""}

    def merge(self, other: "Dirty") -> None:
        for root, paths in other.paths.items():
            self.add(root, paths)

    def covers(self, key: FileKey) -> bool:
        return within(key.path, self.paths.get(key.root, ())) is not None

    def named(self) -> set[FileKey]:
        """The paths that an event named. A rescan names none."""
        return {FileKey(root, path) for root, paths in self.paths.items() for path in paths if path}
