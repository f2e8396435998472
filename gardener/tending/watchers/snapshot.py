"""Finds changes by comparing the stats of files with those of the last look."""

import time
from collections.abc import Collection, Mapping

from brains.errors import Unavailable
from brains.sources.gitstate import GitState
from brains.sources.listing import Listing, Stat, Survey, Tree
from gardener.tending.watchers.base import ROOT_LOST

_SECOND_NS = 1_000_000_000
_FINE_TICK_NS = 20_000_000


class Snapshot:
    def __init__(self, tree: Tree) -> None:
        self.known = Listing()
        self.git_states: dict[str, GitState] = {}
        self._tree = tree
        self._identity = tree.identity()
        self._too_new: set[str] = set()
        self._doubted: set[str] = set()

    def update(self, paths: Collection[str]) -> set[str]:
        """Look again at or below `paths`, and return the dirty paths. Raises Unavailable."""
        began = time.time_ns()
        survey = Survey(self._tree)
        new = survey.list(paths)
        ended = time.time_ns()
        if self._tree.identity() != self._identity:
            raise Unavailable(ROOT_LOST)
        old = self._take(paths)
        dirty = {
            path
            for path, stat in new.files.items()
            if old.files.get(path) != stat or path in self._too_new
        }
        dirty |= old.files.keys() - new.files.keys()
        dirty |= old.unreadable.keys() ^ new.unreadable.keys()

        self._too_new -= dirty
        self._too_new |= {path for path, stat in new.files.items() if too_new(stat, began, ended)}
        self.known.files |= new.files
        self.known.folders |= new.folders
        self.known.unreadable |= new.unreadable
        self.git_states = survey.git_states if "" in paths else self.git_states | survey.git_states
        doubted, self._doubted = self._doubted, set()
        return dirty | doubted

    def doubt(self, seen: Mapping[str, Stat | None]) -> None:
        """What the index saw otherwise is dirty at the next look, even if it is back as it was."""
        self._doubted |= {path for path, stat in seen.items() if self.known.files.get(path) != stat}

    def _take(self, paths: Collection[str]) -> Listing:
        """Remove and return what is known at or below `paths`."""
        known = self.known
        if "" in paths:
            self.known = Listing()
            return known
        taken = set(paths)
        if below := tuple(f"{path}/" for path in paths if path in known.folders):
            everything = (*known.files, *known.folders, *known.unreadable)
            taken.update(path for path in everything if path.startswith(below))
        known.folders -= taken
        return Listing(
            files={path: known.files.pop(path) for path in taken if path in known.files},
            unreadable={p: known.unreadable.pop(p) for p in taken if p in known.unreadable},
        )


def too_new(stat: Stat, began_ns: int, ended_ns: int) -> bool:
    """Whether a write just after this look could leave the file's times as they are."""
    # Some file systems count in whole seconds, or even in twos.
    tick = _FINE_TICK_NS if stat.ctime_ns % _SECOND_NS else 2 * _SECOND_NS
    earliest, latest = began_ns - tick, ended_ns + tick
    return earliest <= stat.ctime_ns <= latest or earliest <= stat.mtime_ns <= latest
