"""When background work runs: at intervals, after a quiet window, and again after a failure."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import structlog
from apscheduler.schedulers.asyncio import AsyncIOScheduler
from apscheduler.triggers.interval import IntervalTrigger

from brains.errors import GardenerError
from gardener.logs import explained

Job = Callable[[], Awaitable[object]]

_CLOCK_CHECK_S = 60
_OVERDUE_AFTER_S = 3600
_SHORTEST_WINDOW_S = 0.25  # between two runs: a window of zero must not make a busy loop
_FIRST_RETRY_S = 1.0
_LONGEST_RETRY_S = 300.0
_LONGEST_WAIT_FOR_ROOM_S = 5.0  # someone is freeing it now, and watching the status

_log = structlog.get_logger()


class _FromNow(IntervalTrigger):  # type: ignore[misc]
    """APScheduler lists every run that was missed: millions, when a clock leaps from 1970."""

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        return now + timedelta(seconds=self.interval_length)


class Schedules:
    """Jobs that run at intervals, with or without traffic.

    One that is late, as after a suspend, runs once. One that fails runs again next time.
    """

    def __init__(self) -> None:
        defaults = {"misfire_grace_time": None, "coalesce": True}
        self._scheduler = AsyncIOScheduler(timezone=UTC, job_defaults=defaults)
        self._jobs: dict[str, tuple[float, Job]] = {}
        self._running: dict[str, asyncio.Task[None]] = {}

    def every(self, seconds: float, name: str, job: Job) -> None:
        """Adds a job, or changes its interval."""
        if name not in self._jobs or self._jobs[name][0] != seconds:
            self._jobs[name] = seconds, job
            trigger = _FromNow(seconds=seconds, timezone=UTC)
            self._scheduler.add_job(self._begin, trigger, [name], id=name, replace_existing=True)

    async def run_now(self, name: str) -> None:
        """Runs a job out of turn, and waits for it."""
        await self._jobs[name][1]()

    async def run(self) -> None:
        """Until cancelled, which also cancels the jobs under way."""
        self._scheduler.start()
        try:
            while True:
                offset = time.time() - time.monotonic()
                await asyncio.sleep(_CLOCK_CHECK_S)
                jump = time.time() - time.monotonic() - offset
                if jump < -1:  # APScheduler would wait for the wall clock to come round again
                    self._bring_forward(timedelta(seconds=-jump))
                elif jump > 1:  # its timer stood still during the suspend
                    self._scheduler.wakeup()
        finally:
            self._scheduler.shutdown(wait=False)
            for task in self._running.values():
                task.cancel()
            await asyncio.gather(*self._running.values(), return_exceptions=True)

    def _bring_forward(self, by: timedelta) -> None:
        """Starting each wait anew would starve a job on a clock that is stepped back often."""
        for job in self._scheduler.get_jobs():
            job.modify(next_run_time=job.next_run_time - by)

    async def _begin(self, name: str) -> None:
        if name not in self._running or self._running[name].done():
            self._running[name] = asyncio.create_task(contained(name, self._jobs[name][1]))


class QuietWindow:
    """A timer that runs a requested job once the files have been left alone for a while.

    A job that does not get its work done must request itself again. `on_overdue` is called, once,
    when changes have put the job off for an hour.
    """

    def __init__(
        self, window_s: Callable[[], float], job: Job, on_overdue: Callable[[], None]
    ) -> None:
        self._window_s = window_s
        self._job = job
        self._on_overdue = on_overdue
        self._loop = asyncio.get_running_loop()
        self._requested_at: float | None = None
        self._quiet_since = self._loop.time()
        self._reported_overdue = False
        self._wake = asyncio.Event()

    @property
    def due_in_s(self) -> float | None:
        if self._requested_at is None:
            return None
        return max(self._requested_at, self._quiet_since) + self._window_s() - self._loop.time()

    def request(self) -> None:
        """A second request puts nothing off, or agents that keep writing would starve the job."""
        if self._requested_at is None:
            self._requested_at = self._loop.time()
        self._wake.set()

    def clear(self) -> None:
        """Withdraws the request."""
        self._requested_at = None
        self._reported_overdue = False

    def disturb(self) -> None:
        self._quiet_since = self._loop.time()

    def window_changed(self) -> None:
        self._wake.set()

    async def run(self) -> None:
        while True:
            self._wake.clear()
            delay = self.due_in_s
            if delay is not None and delay <= 0:
                self.clear()
                await self._job()
                await asyncio.sleep(max(0, _SHORTEST_WINDOW_S - self._window_s()))
            elif self._newly_overdue():
                self._reported_overdue = True
                self._on_overdue()
            else:
                with suppress(TimeoutError):
                    async with asyncio.timeout(delay):
                        await self._wake.wait()

    def _newly_overdue(self) -> bool:
        if self._requested_at is None or self._reported_overdue:
            return False
        return self._quiet_since - self._requested_at >= _OVERDUE_AFTER_S


def retry_delay(failures: int, *, disk_full: bool = False) -> float:
    """How long to wait after this many failures in a row."""
    longest = _LONGEST_WAIT_FOR_ROOM_S if disk_full else _LONGEST_RETRY_S
    return min(_FIRST_RETRY_S * 2.0 ** min(failures - 1, 20), longest)


async def contained(name: str, job: Job) -> None:
    """Runs background work, whose failure is logged and stops nothing else."""
    try:
        await job()
    except Exception as error:
        expected = isinstance(error, GardenerError)
        _log.warning("job_failed", job=name, error=explained(error), exc_info=not expected)
