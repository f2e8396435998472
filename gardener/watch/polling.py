"""The watchers that work anywhere. They trust only stat scans; an event just prompts one."""

import asyncio
import os
import sys
import threading
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress

from brains.errors import Unavailable
from brains.files.ignore import RULE_FILES, GitState
from brains.files.listing import Listing, Stat, Survey, Tree
from gardener.watch.base import (
    ROOT_LOST,
    Backend,
    OnChange,
    OnTrouble,
    OutOfWatches,
    Watcher,
    control_files,
    control_folders,
)

# MERGED Finds changes by comparing the stats of files with those of the last look.

_SECOND_NS = 1_000_000_000
_FINE_TICK_NS = 20_000_000


class StatScan:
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


_SHORTEST_PAUSE_S = 1.0
_LONGEST_PAUSE_S = 120.0
_PAUSE_PER_SCAN = 200  # so polling takes half a percent of the time
_STEP_MS = 100


class PollingWatcher(Watcher):
    """Scans when it is synced, and otherwise at a pace that suits the size of the tree."""

    backend: Backend = "polling"

    def __init__(self, tree: Tree, on_change: OnChange, on_trouble: OnTrouble) -> None:
        super().__init__(tree, on_change, on_trouble)
        self._snapshot = StatScan(tree)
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

    def indexed(self, seen: Mapping[str, Stat | None]) -> None:
        if not self._stopped:
            self._thread.submit(self._snapshot.doubt, seen)

    def _want(self, paths: Collection[str]) -> None:
        self._wanted.update(paths)
        self._wake.set()

    async def _run(self) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(self._pause_s()):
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
        dirty = await self._off_loop(lambda: self._snapshot.update(paths))
        if "" in paths:
            self._full_scan_s = time.monotonic() - began
        return dirty

    def _pause_s(self) -> float | None:
        return min(max(self._full_scan_s * _PAUSE_PER_SCAN, _SHORTEST_PAUSE_S), _LONGEST_PAUSE_S)

    async def _after_scan(self) -> None:
        """Polling has nothing to keep in step with the snapshot."""

    def _detach(self) -> None:
        self._next_scan_done.set()
        if self._task:
            self._task.cancel()
            self._task = None  # its traceback leads back here

    def _release(self) -> None:
        """Polling borrows nothing."""


class WatchfilesWatcher(PollingWatcher):
    """Scans the paths that watchfiles names, in place of polling."""

    backend = "watchfiles"

    def __init__(self, tree: Tree, on_change: OnChange, on_trouble: OnTrouble) -> None:
        super().__init__(tree, on_change, on_trouble)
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

    def _pause_s(self) -> None:
        return None

    async def _after_scan(self) -> None:
        """watchfiles takes its folders once, so a change among them calls for a new listener."""
        if self._listener and isinstance(self._listener.failure, OutOfWatches):
            raise self._listener.failure
        states = self._snapshot.git_states.values()
        folders = self._snapshot.known.folders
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
