"""What happens by the clock, with or without traffic."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from datetime import UTC

import structlog
from apscheduler.schedulers.asyncio import AsyncIOScheduler
from apscheduler.triggers.interval import IntervalTrigger

from brains.errors import GardenerError
from gardener.tending.observed import explained

Job = Callable[[], Awaitable[object]]

_CLOCK_CHECK_S = 60

_log = structlog.get_logger()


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
            self._schedule(name)

    async def run(self) -> None:
        """Until cancelled, which also cancels the jobs under way."""
        self._scheduler.start()
        try:
            while True:
                offset = time.time() - time.monotonic()
                await asyncio.sleep(_CLOCK_CHECK_S)
                jump = time.time() - time.monotonic() - offset
                if jump < -1:  # APScheduler would wait for the wall clock to come round again
                    for name in self._jobs:
                        self._schedule(name)
                elif jump > 1:  # its timer stood still during the suspend
                    self._scheduler.wakeup()
        finally:
            self._scheduler.shutdown(wait=False)
            for task in self._running.values():
                task.cancel()
            await asyncio.gather(*self._running.values(), return_exceptions=True)

    def _schedule(self, name: str) -> None:
        trigger = IntervalTrigger(seconds=self._jobs[name][0], timezone=UTC)
        self._scheduler.add_job(self._begin, trigger, [name], id=name, replace_existing=True)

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
