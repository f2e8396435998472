"""The quiet window: a reconcile that is owed runs once the files have been left alone."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

_TOO_LONG_S = 3600
_LEAST_RETRY_S = 0.25  # a window of zero must not make a busy loop


class QuietWindow:
    """It belongs to the supervisor, so what is owed survives the brain's eviction.

    A `reconcile` that does not pay the debt owes it again. `overdue` is told, once, that churn
    has put it off for an hour.
    """

    def __init__(
        self,
        window_s: Callable[[], float],
        reconcile: Callable[[], Awaitable[None]],
        overdue: Callable[[], None],
    ) -> None:
        self._window_s = window_s
        self._reconcile = reconcile
        self._overdue = overdue
        self._loop = asyncio.get_running_loop()
        self._owed_since: float | None = None
        self._quiet_since = self._loop.time()
        self._complained = False
        self._wake = asyncio.Event()

    @property
    def due_in_s(self) -> float | None:
        if self._owed_since is None:
            return None
        return max(self._owed_since, self._quiet_since) + self._window_s() - self._loop.time()

    def owe(self) -> None:
        """Owing again puts nothing off, or agents that keep writing would starve it."""
        if self._owed_since is None:
            self._owed_since = self._loop.time()
        self._wake.set()

    def reconsider(self) -> None:
        """To be called when the window's length may have changed."""
        self._wake.set()

    def disturb(self) -> None:
        self._quiet_since = self._loop.time()

    def forgive(self) -> None:
        self._owed_since = None
        self._complained = False

    async def run(self) -> None:
        while True:
            self._wake.clear()
            delay = self.due_in_s
            if delay is not None and delay <= 0:
                self.forgive()
                await self._reconcile()
                await asyncio.sleep(max(0, _LEAST_RETRY_S - self._window_s()))
            elif self._put_off_too_long():
                self._complained = True
                self._overdue()
            else:
                with suppress(TimeoutError):
                    async with asyncio.timeout(delay):
                        await self._wake.wait()

    def _put_off_too_long(self) -> bool:
        if self._owed_since is None or self._complained:
            return False
        return self._quiet_since - self._owed_since >= _TOO_LONG_S
