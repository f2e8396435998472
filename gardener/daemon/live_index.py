"""An open index, with the watchers and the ticker that keep it in step with its files."""

import asyncio
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Literal

from brains.context import OpenBrain
from brains.files.roots import FileKey
from brains.index.snapshot import IndexCheckout, Lag
from brains.reconcile.reconciler import Reconciler
from gardener.daemon.restless import RestlessFiles
from gardener.daemon.ticker import Dirty, Ticker, Trigger
from gardener.watch.base import Backend
from gardener.watch.watchers import Watchers


class LiveIndex:
    """One opening of a brain's index. Requests can still read from it after it has stopped."""

    def __init__(self, brain: OpenBrain, ticker: Ticker, restless: RestlessFiles) -> None:
        self.brain = brain
        self.index = brain.index
        self.ticker = ticker
        self.restless = restless
        self.reconciler = Reconciler()
        self.watchers: Watchers | None = None
        self.scanned = False  # since the watchers were last started
        self._stopped = False
        self._readers = 0
        self._ticking = asyncio.create_task(ticker.run())

    @property
    def backend(self) -> Backend | None:
        return self.watchers.backend if self.watchers else None

    @property
    def caught_up(self) -> bool:
        """Whether it has been scanned, and no more than a few files wait for a tick."""
        return self.scanned and not self.ticker.catching_up

    @property
    def failing(self) -> bool:
        """Whether the last tick failed, or a watcher cannot start."""
        return bool(self.ticker.failures or (self.watchers and self.watchers.trouble))

    def unreachable_roots(self) -> frozenset[str]:
        """The roots that are away, or have not been scanned since they came back."""
        return self._absent_roots() | self.ticker.unreachable

    @contextmanager
    def reading(self) -> Iterator[None]:
        """The index stays open meanwhile, even after `stop`."""
        self._readers += 1
        try:
            yield
        finally:
            self._readers -= 1
            self._close_if_unused()

    def watch(
        self, backend: Literal["auto"] | Backend, on_change: Callable[[str, Collection[str]], None]
    ) -> None:
        """Starts the watchers. Each root is scanned as soon as it is watched."""
        if self.watchers is None and not self._stopped:
            self.scanned = False
            self.watchers = Watchers(self.index, backend, on_change, self._catch_up)
            self.watchers.start()

    async def unwatch(self) -> None:
        watchers, self.watchers = self.watchers, None
        self.restless.unwatch()
        if watchers:
            await asyncio.shield(watchers.close())

    async def barrier(self, timeout_s: float | None, trigger: Trigger = "read") -> bool:
        """Waits for every change made before the call. Returns whether all are in the index."""
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout_s):
                while watchers := self.watchers:
                    # The others compare with the index, which a tick under way has yet to change.
                    if watchers.backend != "inotify":
                        await self.ticker.flush(trigger)
                    await watchers.sync()
                    if watchers is self.watchers:
                        self._mark_returned_roots()
                        return await self.ticker.flush(trigger) and not self._stopped
                return await self.scan(trigger)
        return False

    async def scan(self, trigger: Trigger) -> bool:
        for root in self.index.trees:
            self.ticker.mark(root, [""])
        return await self.ticker.flush(trigger)

    async def checkout(self, *, caught_up: bool, off: bool) -> IndexCheckout:
        """The files as the index has them, and how they may lag behind the disk."""
        if not self.index.loaded:
            await asyncio.to_thread(self.index.snapshot)
        if off:
            return self.index.checkout(Lag(off=True, unreachable=self._absent_roots()))
        changed = frozenset() if caught_up else self.ticker.pending()
        files = self.index.files
        restless = frozenset(
            key for key in self.restless.deferred if key in files and files[key].state != "skipped"
        )
        lag = Lag(not caught_up, changed, self.unreachable_roots(), restless=restless)
        return self.index.checkout(lag)

    def recover(self) -> None:
        """Watches and scans the roots that have come back, and starts a watcher that failed."""
        if self.watchers:
            self.watchers.start(but=self._absent_roots())
        self._mark_returned_roots()

    async def stop(self) -> None:
        """Stops all work. The index closes after its last reader."""
        self._stopped = True
        self.ticker.stop()
        await self.unwatch()
        await self.restless.stop()
        await asyncio.wait([self._ticking])
        self._close_if_unused()

    def _close_if_unused(self) -> None:
        if self._stopped and not self._readers and self._ticking.done():
            self.index.close()

    def _catch_up(self, root: str) -> None:
        self.ticker.mark(root, [""])
        self.ticker.hurry("warm")

    def _absent_roots(self) -> frozenset[str]:
        return frozenset(root for root in self.index.trees if not self.index.reachable(root))

    def _mark_returned_roots(self) -> None:
        for root in self.ticker.unreachable:
            if self.index.reachable(root):
                self.ticker.mark(root, [""])


class MissedEvents:
    """A patrol's test of the watcher: what it reports, against what ticks find changed.

    Only inotify is tested. The other watchers compare every file at each sync, as a patrol does.
    """

    def __init__(self) -> None:
        self._reported = Dirty()
        self._changed: set[FileKey] = set()

    def reported(self, root: str, paths: Collection[str]) -> None:
        self._reported.add(root, paths)

    def changed(self, keys: Collection[FileKey]) -> None:
        self._changed.update(keys)

    async def find(self, live: LiveIndex) -> list[FileKey]:
        """Scans the brain. Returns the changes that a synced watcher had not reported."""
        watchers = live.watchers
        testable = (
            watchers is not None
            and await live.barrier(None, "patrol")
            and watchers.backend == "inotify"
            and not live.ticker.unreachable
        )
        self._changed.clear()
        before, deferred = live.index.files, live.restless.deferred
        await live.scan("patrol")
        if not (testable and watchers and watchers is live.watchers):
            return []
        await watchers.sync()
        return [
            key
            for key in self._changed
            if not (self._reported.covers(key) or key in deferred)
            # A file that could not be read, or waits to be, may change its state with no event.
            and (key not in before or (before[key].stat and before[key].state != "pending"))
        ]
