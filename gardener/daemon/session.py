"""A brain while its index is open: warm, or opened for one visit."""

import asyncio
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Literal

from brains.context import OpenBrain
from brains.index.snapshot import IndexCheckout, Lag
from gardener.daemon.ticker import Ticker, Trigger
from gardener.watch.base import Backend
from gardener.watch.roots import Watching


class Session:
    def __init__(self, knowledge: OpenBrain, ticker: Ticker) -> None:
        self.knowledge = knowledge
        self.index = knowledge.index
        self.ticker = ticker
        self.watching: Watching | None = None
        self.retired = False
        self.scanned = False  # since the watchers were last armed
        self._users = 0
        self._ticking = asyncio.create_task(ticker.run())

    @contextmanager
    def used(self) -> Iterator[None]:
        """The index stays open meanwhile, even if the session is retired."""
        self._users += 1
        try:
            yield
        finally:
            self._users -= 1
            self._close_if_unused()

    def watch(
        self, backend: Literal["auto"] | Backend, on_change: Callable[[str, Collection[str]], None]
    ) -> None:
        """Arms the watchers. Each root is scanned as soon as it is watched."""
        if self.watching is None and not self.retired:
            self.scanned = False
            self.watching = Watching(self.index, backend, on_change, self._catch_up)
            self.watching.arm()

    async def unwatch(self) -> None:
        watching, self.watching = self.watching, None
        if watching:
            await asyncio.shield(watching.close())

    async def barrier(self, timeout_s: float | None, trigger: Trigger = "read") -> bool:
        """Whether every change made before the call is now in the index."""
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout_s):
                while watching := self.watching:
                    if watching.backend != "inotify":  # so it hears what a tick under way has seen
                        await self.ticker.flush(trigger)
                    await watching.sync()
                    if watching is self.watching:
                        self._look_for_lost_roots()
                        return await self.ticker.flush(trigger) and not self.retired
                return await self.scan(trigger)
        return False

    async def scan(self, trigger: Trigger) -> bool:
        for root in self.index.trees:
            self.ticker.mark(root, [""])
        return await self.ticker.flush(trigger)

    async def checkout(self, *, caught_up: bool, off: bool) -> IndexCheckout:
        if not self.index.catalogue.loaded:
            await asyncio.to_thread(self.index.snapshot)
        lost = {root for root in self.index.trees if not self.index.reachable(root)}
        if off:
            return self.index.checkout(Lag(off=True, unreachable=frozenset(lost)))
        changed = frozenset() if caught_up else self.ticker.pending()
        unreachable = frozenset(lost | self.ticker.unreachable)
        return self.index.checkout(Lag(not caught_up, changed, unreachable))

    async def retire(self) -> None:
        """Stops all work. Requests that hold the session can still read from it."""
        self.retired = True
        self.ticker.stop()
        await self.unwatch()
        await asyncio.wait([self._ticking])
        self._close_if_unused()

    def _close_if_unused(self) -> None:
        if self.retired and not self._users and self._ticking.done():
            self.index.close()

    def _catch_up(self, root: str) -> None:
        self.ticker.mark(root, [""])
        self.ticker.hurry("warm")

    def _look_for_lost_roots(self) -> None:
        for root in self.ticker.unreachable:
            if self.index.reachable(root):
                self.ticker.mark(root, [""])
