"""Work behind the barrier: it runs on threads of its own, and gives way to reads and ticks."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import structlog

from gardener.daemon.pacing import retry_delay

_NICENESS = 10
_LONGEST_PAUSE_S = 1.0  # constant traffic slows background work, and never stops it

_log = structlog.get_logger()


class Foreground:
    """Counts the reads and ticks under way. The event loop counts; any thread may wait."""

    def __init__(self) -> None:
        self._under_way = 0
        self._clear = threading.Event()
        self._clear.set()

    @contextmanager
    def working(self) -> Iterator[None]:
        self._under_way += 1
        self._clear.clear()
        try:
            yield
        finally:
            self._under_way -= 1
            if not self._under_way:
                self._clear.set()

    def give_way(self, longest_s: float = _LONGEST_PAUSE_S) -> None:
        self._clear.wait(longest_s)


class Chore:
    """Repeats `step` on a thread of low priority for as long as it finds work, then sleeps."""

    def __init__(self, name: str, step: Callable[[], bool]) -> None:
        self._step = step
        self._woken = threading.Event()
        self._pause_over = threading.Event()
        self._stopped = False
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._woken.set()

    def retry_now(self) -> None:
        """As `wake`, and it also ends the pause after a failure."""
        self._pause_over.set()
        self._woken.set()

    def stop(self) -> None:
        self._stopped = True
        self.retry_now()

    def join(self, timeout_s: float) -> None:
        if self._thread.is_alive():
            self._thread.join(timeout_s)

    def _run(self) -> None:
        if sys.platform == "linux":  # elsewhere a priority belongs to the whole process
            with suppress(OSError):
                os.nice(_NICENESS)
        failures = 0
        while not self._stopped:
            self._woken.clear()
            self._pause_over.clear()
            try:
                worked = self._step()
            except Exception as error:
                if self._stopped:
                    return
                failures += 1
                _log.warning("chore_failed", chore=self._thread.name, error=str(error))
                self._pause_over.wait(retry_delay(failures))
                continue
            failures = 0
            if not worked and not self._stopped:
                self._woken.wait()
