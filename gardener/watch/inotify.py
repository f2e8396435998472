"""The Linux watcher: it sleeps until the kernel has news, and syncs by reading all of it."""

import asyncio
import errno
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from inotify_simple import Event, INotify, flags

from brains.errors import Unavailable
from brains.files.ignore import RULE_FILES, GitState, IgnoreRules
from brains.files.listing import Tree, Walk, join, outermost
from gardener.watch.base import (
    ROOT_LOST,
    OnChange,
    OnTrouble,
    OutOfWatches,
    Watcher,
    control_folders,
)

_EVENTS = (
    (flags.MODIFY | flags.ATTRIB | flags.CLOSE_WRITE)  # only the close shows a write through mmap
    | (flags.CREATE | flags.DELETE | flags.MOVED_FROM | flags.MOVED_TO)
    | (flags.DELETE_SELF | flags.MOVE_SELF)
    | (flags.ONLYDIR | flags.DONT_FOLLOW | flags.EXCL_UNLINK)
)
# The folder went away or is closed to us. Its parent's watch will tell when that changes.
_NOT_WATCHABLE = (errno.ENOENT, errno.ENOTDIR, errno.EACCES, errno.ELOOP, errno.ENAMETOOLONG)

# The kernel merges repeated events while we rest, so a busy log cannot keep the loop busy.
# The rest doubles for as long as no event matters. A sync does not wait for it.
_SHORTEST_REST_S = 0.02
_LONGEST_REST_S = 0.5

# Plain numbers, since arithmetic on an enumeration is slow.
_OVERFLOW = int(flags.Q_OVERFLOW)
_FOLDER = int(flags.ISDIR)
_ATTRIBUTES = int(flags.ATTRIB)
_UNMOUNTED = int(flags.UNMOUNT)
_SELF_GONE = int(flags.DELETE_SELF | flags.MOVE_SELF | flags.UNMOUNT | flags.IGNORED)


class Watch(NamedTuple):
    folder: str
    rules: IgnoreRules | None
    """None where nothing counts until a rule file changes, as in another checkout."""


class FolderWatches:
    """One inotify watch on each folder that counts, and none on any other.

    Not for two threads at once: the watcher reads no events while `update` runs.
    """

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
        walk = Walk(self._tree)
        numbers: dict[str, int] = {}

        def watch(folder: str) -> None:
            if (number := self._watch(walk.place(folder))) is not None:
                numbers[folder] = number
                self.watches[number] = Watch(folder, None)

        for path in paths:
            for folder, rules, _ in walk.walk(path, before_reading=watch):
                if folder in numbers:
                    self.watches[numbers[folder]] = Watch(folder, rules)
        walk.confirm_root()
        # A state that is already known stays until `_follow_git` has seen what changed since.
        self._git_states = walk.git_states | self._git_states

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
        rules_in: dict[str, IgnoreRules] = {}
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


class InotifyWatcher(Watcher):
    """The watcher of one root by inotify.

    Reading events and moving watches take turns, so each event meets settled rules.
    """

    backend = "inotify"

    def __init__(self, tree: Tree, on_change: OnChange, on_trouble: OnTrouble) -> None:
        super().__init__(tree, on_change, on_trouble)
        try:
            self._inotify = INotify(nonblocking=True)
        except OSError as error:
            if error.errno in (errno.EMFILE, errno.ENFILE, errno.ENOSPC, errno.ENOMEM):
                raise OutOfWatches from error
            raise
        self._identity = tree.identity()
        self._coverage = FolderWatches(tree, self._inotify)
        self._covering: asyncio.Task[None] | None = None
        self._resting: asyncio.TimerHandle | None = None
        self._rest_s = _SHORTEST_REST_S

    @property
    def alive(self) -> bool:
        return not (self._stopped or self._inotify.closed)

    async def start(self) -> None:
        await self._off_loop(lambda: self._coverage.update([""]))
        self._listen()

    async def sync(self) -> None:
        if self._covering:  # it began before this call, and later events wait behind it
            await asyncio.shield(self._covering)
        self._drain()
        if self._covering:
            await asyncio.shield(self._covering)

    def indexed(self, paths: Collection[str]) -> None:
        """However briefly a state lasted, its end is an event."""

    def _listen(self) -> None:
        self._resting = None
        if not (self._stopped or self._covering):
            self._loop.add_reader(self._inotify, self._on_readable)

    def _on_readable(self) -> None:
        self._loop.remove_reader(self._inotify)
        self._drain()
        if not self._stopped:
            self._resting = self._loop.call_later(self._rest_s, self._listen)
            self._rest_s = min(2 * self._rest_s, _LONGEST_REST_S)

    def _drain(self) -> None:
        if self._stopped or self._covering:
            return
        try:
            if self._tree.identity() != self._identity:
                raise Unavailable(ROOT_LOST)
            files, folders = _interpret(self._inotify.read(timeout=0), self._coverage.watches)
            if files or folders:
                self._rest_s = _SHORTEST_REST_S
            self._report(files)
            if not self._stopped and (folders or not self._coverage.git_is_unchanged()):
                self._loop.remove_reader(self._inotify)
                self._covering = self._loop.create_task(self._cover(folders))
        except Exception as error:
            self._give_up(error)

    async def _cover(self, folders: set[str]) -> None:
        try:
            self._report(await self._off_loop(lambda: self._coverage.update(folders)))
        except Exception as error:
            self._give_up(error)
        finally:
            self._covering = None
        # A control file may have changed before its folder was watched.
        self._drain()
        if not self._resting:
            self._listen()

    def _detach(self) -> None:
        if not self._inotify.closed:
            self._loop.remove_reader(self._inotify)
        if self._resting:
            self._resting.cancel()

    def _release(self) -> None:
        self._inotify.close()


def _interpret(events: Iterable[Event], watches: Mapping[int, Watch]) -> tuple[set[str], set[str]]:
    """The dirty files, and the folders to cover anew."""
    files: set[str] = set()
    folders: set[str] = set()
    for number, mask, _, name in events:
        if mask & _OVERFLOW:
            folders.add("")
        if number not in watches:
            continue
        folder, rules = watches[number]
        if not name:  # about the folder itself; most such news also comes from its parent
            if not folder and mask & _SELF_GONE:
                raise Unavailable(ROOT_LOST)
            if mask & _UNMOUNTED or (not folder and mask & _ATTRIBUTES):
                folders.add(folder)
        elif name in RULE_FILES:
            folders.add(folder)
        elif rules and rules.admits(path := join(folder, name), bool(mask & _FOLDER)):
            (folders if mask & _FOLDER else files).add(path)
    return files, folders
