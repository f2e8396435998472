"""The watchers that work anywhere. They trust only stat scans; an event just prompts one."""

import asyncio
import os
import sys
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import NamedTuple

from brains.errors import Unavailable
from brains.files.ignore import RULE_FILES, GitState
from brains.files.listing import Listing, Tree, Walk
from brains.files.roots import FileKey, Stat
from brains.index.scan import Changes, compare, is_racy, within
from brains.languages.file_types import is_ignored_name
from gardener.watch.base import (
    ROOT_LOST,
    Backend,
    OnChange,
    OnTrouble,
    OutOfWatches,
    Records,
    Watcher,
    control_files,
    control_folders,
)

_SHORTEST_PAUSE_S = 1.0
_LONGEST_PAUSE_S = 120.0
_PAUSE_PER_SCAN = 200  # so polling takes half a percent of the time
_STEP_MS = 100
_SECOND_NS = 1_000_000_000
_FINE_TICK_NS = 20_000_000


class Look(NamedTuple):
    """One listing of some paths, and what in it differed from the index."""

    listing: Listing
    changes: Changes
    began_ns: int
    ended_ns: int


class StatScan:
    """A comparison of a root's files with the stats that the index has recorded for them.

    A record cannot vouch for its file if it has no stat, or was made so soon after a write that
    another might have left the stat alone. Such a file is dirty once for each stat that it has,
    and not at every look, or the files would never be quiet.
    """

    def __init__(self, tree: Tree, records: Records) -> None:
        self.folders: set[str] = set()
        self.git_states: dict[str, GitState] = {}
        self._tree = tree
        self._records = records
        self._identity = tree.identity()
        # For those files alone: the stat on disk when they were reported, and the record's.
        self._reported: dict[str, tuple[Stat, Stat | None]] = {}

    def look(self, paths: Collection[str]) -> Look:
        """Lists all at or below `paths`. It blocks, and raises Unavailable."""
        began_ns = time.time_ns()
        walk = Walk(self._tree)
        listing = walk.list(paths)
        ended_ns = time.time_ns()
        if self._tree.identity() != self._identity:
            raise Unavailable(ROOT_LOST)
        root, records = self._tree.root.name, self._records()
        expected = [key for path in paths if (key := FileKey(root, path)) in records]
        if "" in paths:
            expected = [key for key in records if key.root == root]
            self.folders, self.git_states = listing.folders, walk.git_states
        else:
            if folders := self.folders.intersection(paths):
                expected += [k for k in records if k.root == root and within(k.path, folders)]
                self.folders = {each for each in self.folders if not within(each, folders)}
            self.folders = self.folders | listing.folders
            self.git_states = self.git_states | walk.git_states
        # The paths are not passed on, since `compare` would take a file that they name for changed.
        changes = compare(root, (), listing, records, expected)
        return Look(listing, changes, began_ns, ended_ns)

    def dirty(self, look: Look, *, whole: bool) -> set[str]:
        """The paths to report, by the records as they are now: a tick may have come between."""
        records, reported = self._records(), self._reported
        if whole:
            self._reported = {}
        dirty = {key.path for key in look.changes.gone if key in records}
        dirty |= {
            key.path for key in look.changes.unreadable if key not in records or records[key].stat
        }
        for key in look.changes.to_read:
            if is_ignored_name(key.path.rpartition("/")[2]):
                continue
            stat, record = look.listing.files[key.path], records.get(key)
            if record is None or record.stat not in (stat, None):
                dirty.add(key.path)
                # The record that this report leads to is in doubt only if the file is new.
                doubt: tuple[Stat, Stat | None] | None
                doubt = (stat, stat) if is_racy(stat, look.ended_ns) else None
            elif record.stat is None or record.racy:
                doubt = stat, record.stat
                if reported.get(key.path) != doubt:
                    dirty.add(key.path)
            else:
                continue
            if doubt and not too_new(stat, look.began_ns, look.ended_ns):
                self._reported[key.path] = doubt
        return dirty


def too_new(stat: Stat, began_ns: int, ended_ns: int) -> bool:
    """Whether a write just after this look could leave the file's times as they are."""
    # Some file systems count in whole seconds, or even in twos.
    tick = _FINE_TICK_NS if stat.ctime_ns % _SECOND_NS else 2 * _SECOND_NS
    earliest, latest = began_ns - tick, ended_ns + tick
    return earliest <= stat.ctime_ns <= latest or earliest <= stat.mtime_ns <= latest


class PollingWatcher(Watcher):
    """A watcher that scans when it is synced, and otherwise at a pace that suits the tree."""

    backend: Backend = "polling"

    def __init__(
        self, tree: Tree, records: Records, on_change: OnChange, on_trouble: OnTrouble
    ) -> None:
        super().__init__(tree, on_change, on_trouble)
        self._stats = StatScan(tree, records)
        self._task: asyncio.Task[None] | None = None
        self._wanted: set[str] = set()
        self._wake = asyncio.Event()
        self._next_scan_done = asyncio.Event()
        self._full_scan_s = 0.0

    @property
    def alive(self) -> bool:
        return not self._stopped and self._task is not None and not self._task.done()

    async def start(self) -> None:
        await self._scan([""])
        await self._after_scan()
        self._task = self._loop.create_task(self._run())

    async def sync(self) -> None:
        if self.alive:
            self._want([""])
            await self._next_scan_done.wait()

    def indexed(self, paths: Collection[str]) -> None:
        """The next poll compares them anyway."""

    def _want(self, paths: Collection[str]) -> None:
        self._wanted.update(paths)
        self._wake.set()

    async def _run(self) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(self.pause_s()):
                    await self._wake.wait()
            self._wake.clear()
            paths, self._wanted = self._wanted or {""}, set()
            done, self._next_scan_done = self._next_scan_done, asyncio.Event()
            try:
                self._report(await self._scan(paths))
                done.set()
                await self._after_scan()
            except Exception as error:
                self._give_up(error)
                return
            finally:
                done.set()

    async def _scan(self, paths: Collection[str]) -> set[str]:
        began = time.monotonic()
        look = await self._off_loop(lambda: self._stats.look(paths))
        if "" in paths:
            self._full_scan_s = time.monotonic() - began
        return self._stats.dirty(look, whole="" in paths)

    def pause_s(self) -> float | None:
        """How long until the next scan that nothing prompts. None: there is none."""
        return min(max(self._full_scan_s * _PAUSE_PER_SCAN, _SHORTEST_PAUSE_S), _LONGEST_PAUSE_S)

    async def _after_scan(self) -> None:
        """Polling has nothing to keep in step with the folders."""

    def _detach(self) -> None:
        self._next_scan_done.set()
        if self._task:
            self._task.cancel()
            self._task = None  # its traceback leads back here

    def _release(self) -> None:
        """Polling holds none."""


class WatchfilesWatcher(PollingWatcher):
    """A watcher that scans the paths that watchfiles names, in place of polling."""

    backend = "watchfiles"

    def __init__(
        self, tree: Tree, records: Records, on_change: OnChange, on_trouble: OnTrouble
    ) -> None:
        super().__init__(tree, records, on_change, on_trouble)
        self._top = os.path.realpath(tree.root.path)
        self._listener: _Listener | None = None
        self._covered: tuple[set[str], set[str]] | None = None
        self._control_files: set[str] = set()

    async def start(self) -> None:
        await super().start()
        assert self._listener is not None
        await self._listener.settled.wait()
        if isinstance(self._listener.failure, OutOfWatches):
            raise self._listener.failure

    def indexed(self, paths: Collection[str]) -> None:
        """An event during their tick was compared with the records from before it."""
        if paths:
            self._want(paths)

    def pause_s(self) -> None:
        return None

    async def _after_scan(self) -> None:
        """watchfiles takes its folders once, so a change among them calls for a new listener."""
        if self._listener and isinstance(self._listener.failure, OutOfWatches):
            raise self._listener.failure
        states = self._stats.git_states.values()
        folders = self._stats.folders
        stamped = {file for state in states for file in state.stamps}
        if self._covered == (folders, stamped) and self._listener and not self._listener.failure:
            return
        self._covered = set(folders), stamped
        if self._listener:
            await self._off_loop(self._release)
        self._control_files = await self._off_loop(lambda: control_files(states))
        places = await self._off_loop(lambda: control_folders(states))
        places |= {os.path.join(self._top, folder).rstrip("/") or "/" for folder in folders}
        self._listener = _Listener(self._top, places, self._on_events, lambda: self._want([""]))

    def _on_events(self, places: Collection[str]) -> None:
        paths = set()
        for place in places:
            if place in self._control_files:
                paths.add("")
            elif f"{place}/".startswith(inside := os.path.join(self._top, "")):
                path = place[len(inside) :]
                folder, _, name = path.rpartition("/")
                paths.add(folder if name in RULE_FILES else path)
                if self._covered and path in self._covered[0]:
                    self._covered = None  # it may be a new folder under the old name
        if paths:
            self._want(paths)

    def _release(self) -> None:
        if self._listener:
            self._listener.stop()
            self._listener = None


class _Listener:
    """One run of watchfiles, on a thread of its own. The callbacks run on the event loop."""

    def __init__(
        self,
        top: str,
        folders: set[str],
        on_events: Callable[[Collection[str]], None],
        on_gap: Callable[[], None],
    ) -> None:
        self.failure: Exception | None = None
        self.settled = asyncio.Event()
        """Set once it listens, or has failed to."""
        self._loop = asyncio.get_running_loop()
        self._on_events = on_events
        self._on_gap = on_gap
        self._stop = threading.Event()
        # On macOS one watch covers a whole tree. Elsewhere each folder costs one.
        self._recursive = sys.platform == "darwin"
        self._folders = {top} if self._recursive else folders
        self._thread = threading.Thread(target=self._run, name="watchfiles", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stop.set()
        self._thread.join()

    def _run(self) -> None:
        try:
            self._listen()
        except Exception as error:
            # A folder vanished before it was watched, or a name is not UTF-8: start afresh.
            exhausted = "limit reached" in str(error) or "Too many open files" in str(error)
            self._stop.wait(0 if exhausted else _SHORTEST_PAUSE_S)
            self.failure = OutOfWatches() if exhausted else error
            with suppress(RuntimeError):  # the event loop has ended
                self._loop.call_soon_threadsafe(self._close_gap)

    def _listen(self) -> None:
        import watchfiles

        batches = watchfiles.watch(
            *filter(_is_utf8, self._folders),
            watch_filter=None,
            debounce=4 * _STEP_MS,
            step=_STEP_MS,
            rust_timeout=_STEP_MS,
            yield_on_timeout=True,  # the first batch, empty or not, shows that it listens
            stop_event=self._stop,
            force_polling=False,
            recursive=self._recursive,
            ignore_permission_denied=False,
        )
        for count, batch in enumerate(batches):
            if not count:
                self._loop.call_soon_threadsafe(self._close_gap)
            if batch:
                self._loop.call_soon_threadsafe(self._on_events, [place for _, place in batch])

    def _close_gap(self) -> None:
        self.settled.set()
        self._on_gap()


def _is_utf8(place: str) -> bool:
    return not any("\udc80" <= character <= "\udcff" for character in place)
