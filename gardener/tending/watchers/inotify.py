"""The Linux watcher: it sleeps until the kernel has news, and syncs by reading all of it."""

import asyncio
import errno
from collections.abc import Iterable, Mapping

from inotify_simple import Event, INotify, flags

from brains.errors import Unavailable
from brains.sources.listing import Stat, Tree, join
from brains.sources.rules import RULE_FILES
from gardener.tending.watchers.base import ROOT_LOST, OnChange, OnTrouble, OutOfWatches, Watcher
from gardener.tending.watchers.coverage import Coverage, Watch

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


class InotifyWatcher(Watcher):
    """Reading events and moving watches take turns, so each event meets settled rules."""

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
        self._coverage = Coverage(tree, self._inotify)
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

    def indexed(self, seen: Mapping[str, Stat | None]) -> None:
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
