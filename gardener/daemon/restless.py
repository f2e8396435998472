"""Files that never rest, such as a log that git does not ignore.

None of them puts off a reconcile. The large ones are also kept out of ticks, and so of barriers.
"""

import asyncio
import os
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from cachetools import LRUCache

from brains.files.roots import FileKey, Stat
from brains.index.index import Index
from gardener.daemon.schedules import contained
from gardener.daemon.ticker import Ticker

REST_S = 5  # a file that is left alone for this long has rested
READ_EVERY_S = 30

_CHANGES_WITHOUT_REST = 5
_CHANGES_WITHOUT_QUIET = 10
_LARGE_BYTES = 128 * 1024  # a smaller file is read in milliseconds
_LOOK_EVERY_S = 1
_FILES_FOLLOWED = 10_000


class Streak(NamedTuple):
    """A run of changes to one file. Those within a second count once: one save has many events."""

    changes: int = 0
    counted_at: float = float("-inf")

    def extended(self, now: float, longest_gap_s: float) -> "Streak":
        if now - self.counted_at < 1:
            return self
        return Streak(self.changes + 1 if now - self.counted_at <= longest_gap_s else 1, now)


@dataclass
class _Deferred:
    """A large restless file: as it was last seen, since when, and when it was last read."""

    stat: Stat | None
    changed_at: float
    read_at: float
    unmarked: bool = True  # the ticker has not been told of its last change
    watched: bool = True


class RestlessFiles:
    """Those of one open index. `on_read` is called when one has been read, or has come to rest."""

    def __init__(
        self,
        index: Index,
        ticker: Ticker,
        quiet_window_s: Callable[[], float],
        on_read: Callable[[], None],
    ) -> None:
        self._index = index
        self._ticker = ticker
        self._quiet_window_s = quiet_window_s
        self._on_read = on_read
        self._loop = asyncio.get_running_loop()
        # Without a rest, and without a quiet window.
        self._streaks: LRUCache[FileKey, tuple[Streak, Streak]] = LRUCache(_FILES_FOLLOWED)
        self._deferred: dict[FileKey, _Deferred] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    @property
    def deferred(self) -> frozenset[FileKey]:
        """Those that the index may lag behind, whatever a barrier says."""
        return frozenset(self._deferred)

    def named(self) -> list[FileKey]:
        since = self._loop.time() - REST_S
        found = {
            key
            for key, (streak, _) in self._streaks.items()
            if streak.changes >= _CHANGES_WITHOUT_REST and streak.counted_at > since
        }
        return sorted(key for key in found | self.deferred if key in self._index.files)

    def report(self, root: str, paths: Collection[str]) -> bool:
        """Passes a watcher's news on to the ticker. Returns whether it ends the quiet."""
        now, dirty, disturbs = self._loop.time(), [], False
        for path in paths:
            key = FileKey(root, path)
            brisk, steady = self._streaks.get(key, (Streak(), Streak()))
            if key in self._index.files:
                brisk = brisk.extended(now, REST_S)
                steady = steady.extended(now, self._quiet_window_s())
                self._streaks[key] = brisk, steady
            restless = brisk.changes >= _CHANGES_WITHOUT_REST or key in self._deferred
            disturbs |= not (restless or steady.changes >= _CHANGES_WITHOUT_QUIET)
            if not (restless and self._defer(key, now)):
                dirty.append(path)
        if dirty:
            self._ticker.mark(root, dirty)
        return disturbs

    def unwatch(self) -> None:
        """Ends the reading of the deferred files, each with one last tick."""
        for file in self._deferred.values():
            file.watched = False

    async def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _defer(self, key: FileKey, now: float) -> bool:
        stat, file = self._stat(key), self._deferred.get(key)
        if not _is_large(stat) or key not in self._index.files:
            return False
        if file:
            file.unmarked |= stat != file.stat
        else:
            self._deferred[key] = _Deferred(stat, now, now)
            task = asyncio.create_task(self._follow(key))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        return True

    async def _follow(self, key: FileKey) -> None:
        """Goes by the file's stat, since polling reports a file for as long as it is unread."""
        file = self._deferred[key]
        while key in self._deferred:
            await asyncio.sleep(_LOOK_EVERY_S)
            now, stat = self._loop.time(), self._stat(key)
            if stat != file.stat:
                file.stat, file.changed_at = stat, now
            counts = file.watched and _is_large(stat) and key in self._index.files
            if not counts or now - file.changed_at >= REST_S:
                await self._hand_back(key, file)
            elif now - file.read_at >= READ_EVERY_S:
                read = partial(asyncio.to_thread, self._index.read_anew, key)
                await contained("reading a restless file", read)
                file.read_at = self._loop.time()
                self._on_read()

    async def _hand_back(self, key: FileKey, file: _Deferred) -> None:
        """It stays deferred until a tick has read it, or an answer could pass for up to date."""
        self._ticker.mark(key.root, [key.path])
        file.unmarked = False
        if await self._ticker.flush("events") and not file.unmarked:
            del self._deferred[key]
            self._streaks.pop(key, None)
            self._on_read()

    def _stat(self, key: FileKey) -> Stat | None:
        try:
            return Stat.of(os.lstat(self._index.trees[key.root].root.path / key.path))
        except OSError:
            return None


def _is_large(stat: Stat | None) -> bool:
    return stat is not None and stat.size >= _LARGE_BYTES
