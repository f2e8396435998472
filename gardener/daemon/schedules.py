"""What happens by the clock, with or without traffic."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta

import structlog
from apscheduler.schedulers.asyncio import AsyncIOScheduler
from apscheduler.triggers.interval import IntervalTrigger

from brains.errors import GardenerError
from gardener.daemon.observed import explained

Job = Callable[[], Awaitable[object]]

_CLOCK_CHECK_S = 60

_log = structlog.get_logger()


class _FromNow(IntervalTrigger):  # type: ignore[misc]
    """APScheduler lists every run that was missed: millions, when a clock leaps from 1970."""

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        return now + timedelta(seconds=self.interval_length)


class Schedules:
    """A job that is late, as after a suspend, runs once. One that fails runs again next time."""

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


async def contained(name: str, job: Job) -> None:
    """Runs background work, whose failure is logged and stops nothing else."""
    try:
        await job()
    except Exception as error:
        expected = isinstance(error, GardenerError)
        _log.warning("job_failed", job=name, error=explained(error), exc_info=not expected)
