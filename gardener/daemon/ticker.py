"""From dirty paths to the index: debounce, ticks, backoff, and the wait of the read barrier."""

import asyncio
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

from brains.errors import DiskFull, Unavailable
from brains.files.roots import FileKey, RootLost
from brains.index.index import LANES, Applied, Index
from brains.index.scan import Backlog, Changes, ScanBatch, within
from gardener.daemon.background import Foreground
from gardener.daemon.schedules import retry_delay
from gardener.settings import TendingSettings

Trigger = Literal["events", "read", "patrol", "warm", "manual"]

_MOST_PATHS = 10_000
_GIT_POLL_S = 0.05
_A_FEW = 100


class Dirty:
    """The paths that need another look, by root. Events are hints, so repeats merge.

    A folder stands for all below it, and the empty path for the whole root.
    """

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


@dataclass(frozen=True, slots=True)
class Burst:
    """A run of events, by the times of its first and its last."""

    first_at: float
    last_at: float

    def extended(self, now: float) -> "Burst":
        return Burst(self.first_at, now)

    def due_at(self, silence_s: float, ceiling_s: float, *, git_busy: bool = False) -> float:
        """A burst ends on silence, or at the ceiling. Git at work is not silence."""
        ceiling_at = self.first_at + ceiling_s
        return ceiling_at if git_busy else min(self.last_at + silence_s, ceiling_at)


@dataclass
class Tick:
    """One pass over the dirty paths, and how it went."""

    trigger: Trigger
    changed: int = 0
    parsed: int = 0
    seconds: float = 0.0
    scanned: bool = False  # it compared every file of a root
    error: Exception | None = field(default=None, repr=False)


class Ticker:
    """The loop that takes dirty paths into one index.

    They are collected in numbered rounds, and a reader waits for the rounds before it. `on_tick`
    is also given the number of failures in a row.
    """

    def __init__(
        self,
        index: Index,
        settings: Callable[[], TendingSettings],
        foreground: Foreground,
        on_batch: Callable[[Applied], None],
        on_tick: Callable[[Tick, int], None],
    ) -> None:
        self._index = index
        self._settings = settings
        self._foreground = foreground
        self._on_batch = on_batch
        self._on_tick = on_tick
        self._loop = asyncio.get_running_loop()
        self._round = 1  # the one that is being collected
        self._dirty = Dirty()
        self._scanning = Dirty()  # the round before, until its finds are in the backlog
        self._backlog = Backlog()
        self._burst: Burst | None = None
        self._urgent: Trigger | None = None
        self._waiting: dict[asyncio.Future[bool], int] = {}
        self._wake = asyncio.Event()
        self._retry_at: float | None = None
        self._stopping = False
        self.failures = 0
        self.unreachable: set[str] = set()

    @property
    def idle(self) -> bool:
        return not (self._dirty or self._scanning or self._backlog)

    @property
    def catching_up(self) -> bool:
        """Whether more is waiting than the ordinary few files of a debounce."""
        marked = (*self._dirty.paths.values(), *self._scanning.paths.values())
        return len(self._backlog) > _A_FEW or any("" in paths for paths in marked)

    @property
    def waiters(self) -> int:
        """How many calls of `flush` are waiting."""
        return len(self._waiting)

    def pending(self) -> set[FileKey]:
        """The files known to be waiting for a tick."""
        return {*self._backlog, *self._scanning.named(), *self._dirty.named()}

    def mark(self, root: str, paths: Collection[str]) -> None:
        now = self._loop.time()
        self._dirty.add(root, paths)
        if self._burst is None:
            self._wake.set()
        self._burst = self._burst.extended(now) if self._burst else Burst(now, now)

    def hurry(self, trigger: Trigger) -> None:
        """Skips the debounce. Only a person's `manual` also cuts a backoff short."""
        if self._dirty:
            self._urgent = self._urgent or trigger
        if trigger == "manual" and self._retry_at is not None:
            self._retry_at = self._loop.time()
        self._wake.set()

    async def flush(self, trigger: Trigger) -> bool:
        """Waits for what is marked now, not for later marks. False, at once, while ticks fail."""
        if self.idle:
            return True
        self.hurry(trigger)
        if self._stopping or (self._retry_at is not None and self._retry_at > self._loop.time()):
            return False
        waiter = self._loop.create_future()
        self._waiting[waiter] = self._round if self._dirty else self._round - 1
        try:
            return bool(await waiter)
        finally:
            del self._waiting[waiter]

    async def run(self) -> None:
        """Ticks until `stop`."""
        try:
            while await self._due():
                await self.tick()
        finally:
            self._stopping = True
            self._release(succeeded=False)

    def stop(self) -> None:
        """The batch under way still commits."""
        self._stopping = True
        self._wake.set()

    async def tick(self) -> Tick:
        """One pass over all that is dirty. It never raises: a failure leaves its paths dirty."""
        tick, started_at = Tick(self._urgent or "events"), self._loop.time()
        self._retry_at = None
        try:
            with self._foreground.working():
                await self._work(tick)
        except Exception as error:
            tick.error = error
        self.failures = self.failures + 1 if tick.error else 0
        tick.seconds = self._loop.time() - started_at
        if tick.error:
            delay = retry_delay(self.failures, disk_full=isinstance(tick.error, DiskFull))
            self._retry_at = self._loop.time() + delay
        if not self._stopping:
            self._on_tick(tick, self.failures)
        self._release(succeeded=tick.error is None)
        return tick

    async def _work(self, tick: Tick) -> None:
        await self._scan(tick)
        while self._backlog and not self._stopping:
            self._release(succeeded=True)
            try:
                await self._apply_until_more_is_dirty(tick)
            except Unavailable as error:
                if not self._set_aside_lost_roots(error):
                    raise
                continue
            if self._backlog and self._dirty:
                await self._scan(tick)

    async def _apply_until_more_is_dirty(self, tick: Tick) -> None:
        """No batch is under way when it ends, so a scan sees all that was read before it."""
        taken: set[FileKey] = set()
        failures: list[Exception] = []

        async def lane() -> None:
            try:
                while batch := self._backlog.next_batch(taken):
                    taken.update(batch)
                    await self._apply(batch, tick)
                    if failures or self._dirty or self._stopping or not self._backlog:
                        return
                    self._release(succeeded=True)
            except Exception as error:
                failures.append(error)

        await asyncio.gather(*(lane() for _ in range(LANES)))
        if failures:
            raise failures[0]

    async def _apply(self, batch: ScanBatch, tick: Tick) -> None:
        applied = await asyncio.to_thread(self._index.apply, batch)
        self._backlog.done(batch)
        tick.changed += len(applied.changed)
        tick.parsed += applied.parsed
        self._on_batch(applied)

    async def _scan(self, tick: Tick) -> None:
        self._scanning, self._dirty = self._dirty, Dirty()
        self._burst = self._urgent = None
        self._round += 1
        try:
            for root, paths in list(self._scanning.paths.items()):
                if root in self.unreachable and "" not in paths:
                    continue
                try:
                    changes = await asyncio.to_thread(self._changes, root, paths)
                except Unavailable as error:
                    if root not in self._set_aside_lost_roots(error):
                        raise
                    continue
                self._backlog.add(changes, self._round - 1)
                if "" in paths:
                    self.unreachable.discard(root)
                    tick.scanned = True
        except Exception:
            self._dirty.merge(self._scanning)
            raise
        finally:
            self._scanning = Dirty()

    def _changes(self, root: str, paths: Collection[str]) -> Changes:
        """A root that was replaced under one scan is there for the next, so no read need fail."""
        with suppress(Unavailable):
            return self._index.scan(root, paths)
        return self._index.scan(root, paths)

    def _set_aside_lost_roots(self, error: Unavailable) -> set[str]:
        """A root that is out of reach is no failure of the tick. It is scanned on its return."""
        lost = {root for root in self._index.trees if not self._index.reachable(root)}
        for root in self._index.roots:
            if isinstance(error, RootLost) and error.root == root.path and root.name not in lost:
                lost.add(root.name)  # it is back already, and may hold anything
                self.mark(root.name, [""])
        self.unreachable |= lost
        self._backlog.drop_roots(lost)
        return lost

    def _release(self, *, succeeded: bool) -> None:
        unfinished = min(self._backlog.oldest_round or self._round, self._round)
        for waiter, awaited_round in self._waiting.items():
            if not waiter.done() and (not succeeded or awaited_round < unfinished):
                waiter.set_result(succeeded)

    async def _due(self) -> bool:
        while not self._stopping:
            self._wake.clear()
            delay = self._delay()
            if delay is not None and delay <= 0:
                return True
            with suppress(TimeoutError):
                async with asyncio.timeout(delay):
                    await self._wake.wait()
        return False

    def _delay(self) -> float | None:
        now = self._loop.time()
        if self._retry_at is not None:
            return self._retry_at - now
        if self._urgent:
            return 0
        if self._burst is None:
            return None
        limits = self._settings().debounce_ms / 1000, self._settings().max_delay_ms / 1000
        if (delay := self._burst.due_at(*limits) - now) > 0:
            return delay
        busy = any(tree.git_is_busy() for tree in self._index.trees.values())
        return min(self._burst.due_at(*limits, git_busy=busy) - now, _GIT_POLL_S)
