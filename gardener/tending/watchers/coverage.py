"""Keeps one inotify watch on each folder that counts, and none on any other."""

import errno
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from inotify_simple import INotify, flags

from brains.sources.gitstate import GitState
from brains.sources.listing import Survey, Tree, outermost
from brains.sources.rules import Rules
from gardener.tending.watchers.base import OutOfWatches, control_folders

_EVENTS = (
    (flags.MODIFY | flags.ATTRIB | flags.CLOSE_WRITE)  # only the close shows a write through mmap
    | (flags.CREATE | flags.DELETE | flags.MOVED_FROM | flags.MOVED_TO)
    | (flags.DELETE_SELF | flags.MOVE_SELF)
    | (flags.ONLYDIR | flags.DONT_FOLLOW | flags.EXCL_UNLINK)
)
# The folder went away or is closed to us. Its parent's watch will tell when that changes.
_NOT_WATCHABLE = (errno.ENOENT, errno.ENOTDIR, errno.EACCES, errno.ELOOP, errno.ENAMETOOLONG)


class Watch(NamedTuple):
    folder: str
    rules: Rules | None
    """None where nothing counts until a rule file changes, as in another checkout."""


class Coverage:
    """Not for two threads at once: the watcher reads no events while `update` runs."""

    def __init__(self, tree: Tree, inotify: INotify) -> None:
        self.watches: dict[int, Watch] = {}
        self._tree = tree
        self._inotify = inotify
        self._git_states: dict[str, GitState] = {}
        self._control_watches: set[int] = set()

    def git_is_unchanged(self) -> bool:
        return all(state.is_current() for state in self._git_states.values())

    def update(self, folders: Collection[str]) -> set[str]:
        """Cover `folders` anew, and follow git's control files. Returns the dirty paths."""
        dirty = set(outermost({*folders, *self._follow_git()}))
        before = self.watches.keys() | self._control_watches
        if dirty:
            self._cover(dirty)
        watches = map(self._watch, control_folders(self._git_states.values()))
        self._control_watches = {watch for watch in watches if watch is not None}
        for watch in before - self.watches.keys() - self._control_watches:
            with suppress(OSError):  # the kernel drops a deleted folder's watch by itself
                self._inotify.rm_watch(watch)
        return dirty

    def _cover(self, paths: set[str]) -> None:
        """Each folder is watched before it is read, so one pass leaves no gap."""
        below = tuple(f"{path}/" if path else "" for path in paths)
        self.watches = {
            number: watch
            for number, watch in self.watches.items()
            if not f"{watch.folder}/".startswith(below)
        }
        self._git_states = {
            folder: state
            for folder, state in self._git_states.items()
            if not f"{folder}/".startswith(below)
        }
        survey = Survey(self._tree)
        numbers: dict[str, int] = {}

        def watch(folder: str) -> None:
            if (number := self._watch(survey.place(folder))) is not None:
                numbers[folder] = number
                self.watches[number] = Watch(folder, None)

        for path in paths:
            for folder, rules, _ in survey.walk(path, before_reading=watch):
                if folder in numbers:
                    self.watches[numbers[folder]] = Watch(folder, rules)
        survey.confirm_root()
        # A state that is already known stays until `_follow_git` has seen what changed since.
        self._git_states = survey.git_states | self._git_states

    def _follow_git(self) -> set[str]:
        """The paths that count, or no longer do, because a control file changed."""
        dirty = set()
        for folder, old in self._git_states.items():
            if old.is_current():
                continue
            new = self._git_states[folder] = self._tree.git_state(folder)
            # A tick may have gone by a state in between, which has left no difference to see.
            skipped = new.serial > old.serial + 1
            if skipped or new != old or (new.ignored and bool(new.tracked) != bool(old.tracked)):
                dirty.add(folder)
            elif new.tracked != old.tracked:
                dirty |= self._retrack(old, new)
        return dirty

    def _retrack(self, old: GitState, new: GitState) -> set[str]:
        """Being tracked matters only to a path that git would otherwise ignore."""
        rules_in: dict[str, Rules] = {}
        for number, (folder, rules) in self.watches.items():
            if rules and rules.git.folder == new.folder:
                rules_in[folder] = rules._replace(git=new)
                self.watches[number] = Watch(folder, rules_in[folder])
        dirty = set()
        for tracked in set(old.tracked).symmetric_difference(new.tracked):
            path, folder = tracked, tracked.rpartition("/")[0]
            while folder and folder not in rules_in:
                path, folder = folder, folder.rpartition("/")[0]
            rules = rules_in.get(folder)
            # A tracked path may be a folder too: a submodule.
            if rules and (rules.git_ignores(path, True) or rules.git_ignores(path, False)):
                while folder and not new.tracks(folder, True) and rules_in[folder].ignored:
                    path, folder = folder, folder.rpartition("/")[0]
                dirty.add(path)
        return dirty

    def _watch(self, place: str) -> int | None:
        try:
            return int(self._inotify.add_watch(place, _EVENTS))
        except OSError as error:
            if error.errno in _NOT_WATCHABLE:
                return None
            if error.errno in (errno.ENOSPC, errno.ENOMEM):
                raise OutOfWatches from error
            raise
