"""When the daemon gives memory back."""

import asyncio
from unittest.mock import Mock

import pytest

from gardener import heap
from gardener.daemon.background import Background
from tests.support.daemons import until
from tests.support.repos import make_repo


@pytest.fixture
def trims(monkeypatch):
    monkeypatch.setattr(heap, "give_back", spy := Mock(wraps=heap.give_back))
    return spy


@pytest.fixture
async def idle(monkeypatch, trims):
    """The rule alone, on a clock that moves only when it is told to."""

    async def at_once(function):
        function()

    async def passes(seconds, *, busy=False):
        nonlocal now
        for _ in range(seconds):
            if busy:
                background.rest_soon()
            now += 1
            for _ in range(5):
                await asyncio.sleep(0)

    now, services = 0, Mock()
    with monkeypatch.context() as patched:
        patched.setattr(asyncio.get_running_loop(), "time", lambda: now)
        patched.setattr(asyncio, "to_thread", at_once)
        background = Background(services, list, print)
        background.start()
        yield passes, services.readers
    await background.stop()


async def test_it_rests_after_a_pause_and_only_once(idle, trims):
    passes, readers = idle
    await passes(10, busy=True)
    await passes(3)
    assert trims.call_count == 0
    await passes(2)
    assert (trims.call_count, readers.rest.call_count) == (1, 1)
    await passes(290)
    assert readers.sleep.call_count == 0
    await passes(600)
    assert (trims.call_count, readers.sleep.call_count) == (1, 1)


async def test_it_rests_twice_a_minute_if_no_pause_comes(idle, trims):
    passes, readers = idle
    await passes(28, busy=True)
    assert trims.call_count == 0
    await passes(600, busy=True)
    assert 19 <= trims.call_count == readers.rest.call_count <= 21
    assert readers.sleep.call_count == 0


async def test_a_rest_that_fails_does_not_end_the_later_ones(idle, trims):
    passes, readers = idle
    readers.rest.side_effect = [OSError(), None]
    await passes(70, busy=True)
    assert (readers.rest.call_count, trims.call_count) == (2, 1)


async def test_a_daemon_that_is_asked_every_second_rests(garden, tmp_path, advance, trims):
    await garden.start()
    await garden.add("shop", make_repo(tmp_path / "shop", {"pay.py": "def refund(): ...\n"}))

    async def asked_until_trimmed():
        assert await garden.finds("shop", "refund") == ["pay.py"]
        await advance(1)
        return trims.call_count > 1

    await until(asked_until_trimmed)
