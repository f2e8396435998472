"""Work that no read waits for: the model, vectors, conversions, retries, and giving memory back."""

import asyncio
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

import structlog

from brains.errors import Unavailable
from brains.index.embedder import Embedder, OnnxEmbedder
from brains.index.index import Index
from brains.services import Services
from gardener import heap
from gardener.daemon.schedules import contained, retry_delay
from gardener.logs import explained
from gardener.settings import EmbeddingSettings

_LOAD_DEFERRED_S = 30.0  # at most, for a first scan to have both the cores and the memory
_REST_AFTER_S = 5.0  # of quiet
_REST_WITHIN_S = 30.0  # or constant traffic would keep what a burst took
_SLEEP_AFTER_S = 300.0
_STOP_TIMEOUT_S = 2.0
_NICENESS = 10
_LONGEST_PAUSE_S = 1.0  # constant traffic slows background work, and never stops it

_log = structlog.get_logger()


class Foreground:
    """A count of the reads and ticks under way. The event loop counts; any thread may wait."""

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


class WorkerThread:
    """A thread of low priority. It repeats `step` for as long as that finds work, then sleeps.

    It sleeps until it is woken, or for `sleep_s` if that gives a time.
    """

    def __init__(
        self,
        name: str,
        step: Callable[[], bool],
        sleep_s: Callable[[], float | None] = lambda: None,
    ) -> None:
        self._step = step
        self._sleep_s = sleep_s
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
                _log.warning("job_failed", job=self._thread.name, error=str(error))
                self._pause_over.wait(retry_delay(failures))
                continue
            failures = 0
            if not worked and not self._stopped:
                self._woken.wait(self._sleep_s())


class Background:
    """The background work of all brains, which gives way to reads and ticks.

    `indexes` gives those of the warm brains, the one that was used last first.
    """

    def __init__(
        self,
        services: Services,
        indexes: Callable[[], Sequence[Index]],
        converted: Callable[[Index], None],
        load_model: Callable[[str], Embedder] = OnnxEmbedder,
    ) -> None:
        self.foreground = Foreground()
        # One write may call for a reconcile of many cold brains. They open one at a time.
        self.cold_reconcile = asyncio.Lock()
        self.after_reconcile: list[Callable[[str], None]] = []  # each is given the brain's name
        self._services = services
        self._indexes = indexes
        self._converted = converted
        self._load_model = load_model
        self._loop = asyncio.get_running_loop()
        self._settings: EmbeddingSettings | None = None
        self._embedding = WorkerThread("embed", self._embed)
        self._converting = WorkerThread("convert", self._convert, self._next_retry_s)
        self._resting: asyncio.Task[None] | None = None
        self._has_worked = asyncio.Event()  # since the last rest
        self._worked_at = 0.0

    def start(self) -> None:
        self._embedding.start()
        self._converting.start()
        self._resting = asyncio.create_task(self._rest_when_due())

    def configure(self, settings: EmbeddingSettings) -> None:
        if settings != self._settings:
            self._settings = settings
            self._services.embedder = None
            self._services.without_model = (
                "the model is still loading" if settings.enabled else "[embedding] is not enabled"
            )
            self._embedding.retry_now()

    def wake(self) -> None:
        self._embedding.wake()
        self._converting.wake()
        self.rest_soon()

    def rest_soon(self) -> None:
        """Memory is given back once nothing has happened for a while, or at last in any case."""
        self._worked_at = self._loop.time()
        self._has_worked.set()

    async def stop(self) -> None:
        if self._resting:
            self._resting.cancel()
        self._embedding.stop()
        self._converting.stop()
        await asyncio.to_thread(self._embedding.join, _STOP_TIMEOUT_S)

    def _embed(self) -> bool:
        settings = self._settings
        if settings is None or not settings.enabled:
            return False
        self.foreground.give_way()
        embedder = self._services.embedder
        if embedder is None:
            self.foreground.give_way(_LOAD_DEFERRED_S)
            self._load(settings)
            return True
        if self._services.replica.embed_next(embedder) or self._first_with_work(
            lambda index: index.loaded and index.embed_next(embedder, self.foreground.give_way)
        ):
            return True
        self._loop.call_soon_threadsafe(self.rest_soon)
        return False

    def _load(self, settings: EmbeddingSettings) -> None:
        try:
            embedder = self._load_model(settings.model)
        except Exception as error:
            reason = explained(error).rstrip(".")
            self._services.without_model = f"the model cannot be loaded. {reason}"
            raise
        if settings is self._settings:
            self._services.embedder = embedder
            _log.info("model_loaded", model=settings.model)
            self._loop.call_soon_threadsafe(self.rest_soon)

    def _convert(self) -> bool:
        index = self._first_with_work(lambda index: index.convert_next() or index.retry_due())
        if index:
            self._loop.call_soon_threadsafe(self._converted, index)
        return index is not None

    def _next_retry_s(self) -> float | None:
        waits = (index.retry_in_s for index in self._indexes())
        return min((wait_s for wait_s in waits if wait_s is not None), default=None)

    def _first_with_work(self, step: Callable[[Index], bool]) -> Index | None:
        """One brain's failure holds up no other."""
        failure = None
        for index in self._indexes():
            try:
                if step(index):
                    return index
            except Unavailable as error:
                failure = error if index in self._indexes() else failure  # or it was closed
        if failure:
            raise failure
        return None

    async def _rest_when_due(self) -> None:
        now = self._loop.time
        while True:
            await self._has_worked.wait()
            latest = now() + _REST_WITHIN_S
            while (due := min(self._worked_at + _REST_AFTER_S, latest)) > now():
                left_s = due - now()
                await asyncio.sleep(left_s)
            self._has_worked.clear()
            await contained("resting", self._rest)
            try:
                async with asyncio.timeout(_SLEEP_AFTER_S):
                    await self._has_worked.wait()
            except TimeoutError:
                await contained("resting", lambda: asyncio.to_thread(self._services.readers.sleep))

    async def _rest(self) -> None:
        for index in self._indexes():
            index.clear_cache()
        await asyncio.to_thread(self._services.readers.rest)
        await asyncio.to_thread(heap.give_back)
