"""Suspend, resume and clock jumps: APScheduler goes by the wall clock, its timer by the loop's."""

import asyncio
import time
from datetime import datetime
from types import SimpleNamespace

import pytest

from gardener.daemon import schedules
from gardener.daemon.schedules import Schedules

INTERVAL_S = 900
A_YEAR_S = 365 * 24 * 3600


@pytest.fixture
async def machine(monkeypatch, advance):
    """`await machine.stays_up(seconds)` moves both clocks; `machine.skew` moves the wall alone."""
    loop = asyncio.get_running_loop()
    machine = SimpleNamespace(skew=time.time() - loop.time(), runs=0)

    def wall():
        return loop.time() + machine.skew

    class Wall(datetime):
        @classmethod
        def now(cls, zone=None):
            return datetime.fromtimestamp(wall(), zone)

    for module in ("schedulers.base", "triggers.interval", "executors.base"):
        monkeypatch.setattr(f"apscheduler.{module}.datetime", Wall)
    monkeypatch.setattr(schedules, "time", SimpleNamespace(time=wall, monotonic=loop.time))

    async def stays_up(seconds):
        for _ in range(seconds // 10):
            for passing in (10, 0, 0):
                await advance(passing)

    async def job():
        machine.runs += 1
        raise ValueError("a job that fails runs again")

    machine.stays_up, scheduled = stays_up, Schedules()
    scheduled.every(INTERVAL_S, "patrol", job)
    running = asyncio.create_task(scheduled.run())
    await stays_up(10)
    yield machine
    running.cancel()
    await asyncio.wait([running])


async def test_a_job_runs_at_its_interval(machine):
    await machine.stays_up(3 * INTERVAL_S + 100)
    assert machine.runs == 3


@pytest.mark.timeout(60)  # APScheduler would list every run that was missed, on the event loop
@pytest.mark.parametrize("seconds", [8 * 3600, 5000 * A_YEAR_S])
async def test_after_a_suspend_or_a_jump_ahead_it_runs_once_within_a_minute(machine, seconds):
    machine.skew += seconds
    await machine.stays_up(70)
    assert machine.runs == 1
    await machine.stays_up(INTERVAL_S)
    assert machine.runs == 2


async def test_a_clock_that_is_set_back_delays_it_by_a_minute_at_most(machine):
    await machine.stays_up(INTERVAL_S // 2)
    machine.skew -= A_YEAR_S
    await machine.stays_up(INTERVAL_S // 2 + 70)
    assert machine.runs == 1


async def test_a_clock_that_keeps_being_stepped_back_does_not_starve_it(machine):
    for _ in range(2 * INTERVAL_S // 30 + 6):
        machine.skew -= 2
        await machine.stays_up(30)
    assert machine.runs == 2
