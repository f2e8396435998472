"""Slow and failing work on files: how long a read waits for it, and when it is tried again."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, TypeVar

from cachetools import LRUCache

T = TypeVar("T")

_FAILURES_KEPT = 500_000  # one for each file of the largest brain


class _Failure(NamedTuple):
    times: int
    retry_at: float
    reason: str


class Retries:
    """The work that has failed, and when each piece may be tried again. Safe in any thread.

    One failure cannot show whether the file or its reader was at fault, so none is final. The wait
    doubles each time, and starts at twice what the failure cost. So a fault heals within about as
    long as it lasted, and a file that is really at fault takes an ever smaller share of the time.
    """

    def __init__(self, first_wait_s: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._first_wait_s = first_wait_s
        self.clock = clock
        self._lock = threading.Lock()
        self._failures: LRUCache[Hashable, _Failure] = LRUCache(_FAILURES_KEPT)

    def failed(self, work: Hashable, reason: str, cost_s: float) -> None:
        with self._lock:
            count = self._failures[work].times if work in self._failures else 0
            wait_s = max(self._first_wait_s, 2 * cost_s) * 2 ** min(count, 20)
            self._failures[work] = _Failure(count + 1, self.clock() + wait_s, reason)

    def forget(self, work: Hashable) -> None:
        with self._lock:
            self._failures.pop(work, None)

    def due_in_s(self, work: Hashable) -> float:
        """Zero if it may be tried now, as it may if no failure of it is known."""
        with self._lock:
            failure = self._failures.get(work)
        return max(0, failure.retry_at - self.clock()) if failure else 0

    def refusal(self, work: Hashable) -> str | None:
        """Why it last failed, until it may be tried again."""
        with self._lock:
            failure = self._failures.get(work)
        return failure.reason if failure and failure.retry_at > self.clock() else None


@dataclass
class _Line:
    """The jobs on one file, oldest first. The first has been running since `since`."""

    since: float = field(default_factory=time.monotonic)
    jobs: dict[Hashable, tuple[Callable[[], Any], Future[Any]]] = field(default_factory=dict)


class FileJobs:
    """Jobs that go on when their callers stop waiting. Safe in any thread.

    Those on one file take turns, so a slow file occupies one parser however often it is asked for.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._lines: dict[Hashable, _Line] = {}

    def submit(
        self, file: Hashable, name: Hashable, job: Callable[[], T]
    ) -> tuple[Future[T], float]:
        """The job, or an unfinished one of that name, and for how long the line has stood still."""
        with self._lock:
            if file not in self._lines:
                threading.Thread(target=self._run, args=[file], name="file", daemon=True).start()
                self._lines[file] = _Line()
            line = self._lines[file]
            _, future = line.jobs.setdefault(name, (job, Future()))
            return future, time.monotonic() - line.since

    def _run(self, file: Hashable) -> None:
        while True:
            with self._lock:
                line = self._lines[file]
                if not line.jobs:
                    del self._lines[file]
                    return
                line.since = time.monotonic()
                name, (job, future) = next(iter(line.jobs.items()))
            try:
                finish = partial(future.set_result, job())
            except Exception as error:
                finish = partial(future.set_exception, error)
            with self._lock:  # or one who has the result and asks again could get the same job
                del line.jobs[name]
                finish()


class Patience:
    """One request's allowance of time for the jobs on each file."""

    def __init__(self, jobs: FileJobs, seconds: float) -> None:
        self._jobs = jobs
        self.seconds = seconds
        self._spent_s: defaultdict[Hashable, float] = defaultdict(float)

    def wait(self, file: Hashable, name: Hashable, job: Callable[[], T]) -> T | None:
        """What the job returns or raises. None if it takes too long; it is still done."""
        began = time.monotonic()
        future, stood_s = self._jobs.submit(file, name, job)
        wait([future], max(0, self.seconds - max(self._spent_s[file], stood_s)))
        self._spent_s[file] += time.monotonic() - began
        return future.result() if future.done() else None
