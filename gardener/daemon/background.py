"""What follows behind the barrier: the model, vectors, slow conversions, and giving memory back."""

import asyncio
from collections.abc import Callable, Sequence

import structlog

from brains.errors import Unavailable
from brains.index.embedder import Embedder, OnnxEmbedder
from brains.services import Services
from gardener import heap
from gardener.daemon.observed import explained
from gardener.daemon.session import Session
from gardener.daemon.threads import Chore, Foreground
from gardener.settings import EmbeddingSettings

_LOAD_DEFERRED_S = 30.0  # at most, for a first scan to have both the cores and the memory
_REST_AFTER_S = 5.0
_SLEEP_AFTER_S = 300.0
_STOP_TIMEOUT_S = 2.0


_log = structlog.get_logger()


class Background:
    """`sessions` gives the open brains, the one that was used last first."""

    def __init__(
        self,
        services: Services,
        sessions: Callable[[], Sequence[Session]],
        converted: Callable[[Session], None],
        load_model: Callable[[str], Embedder] = OnnxEmbedder,
    ) -> None:
        self.foreground = Foreground()
        self.visiting = asyncio.Lock()  # held to reconcile a cold brain
        self._services = services
        self._sessions = sessions
        self._converted = converted
        self._load_model = load_model
        self._loop = asyncio.get_running_loop()
        self._settings: EmbeddingSettings | None = None
        self._chores = [Chore("embed", self._embed), Chore("convert", self._convert)]
        self._resting: asyncio.Task[None] | None = None

    def start(self) -> None:
        for chore in self._chores:
            chore.start()

    def configure(self, settings: EmbeddingSettings) -> None:
        if settings != self._settings:
            self._settings = settings
            self._services.embedder = None
            self._services.without_model = (
                "the model is still loading" if settings.enabled else "[embedding] is not enabled"
            )
            self._chores[0].retry_now()

    def wake(self) -> None:
        for chore in self._chores:
            chore.wake()
        self.rest_soon()

    def rest_soon(self) -> None:
        """Memory is given back once nothing has happened for a while."""
        if self._resting:
            self._resting.cancel()
        self._resting = asyncio.create_task(self._rest())

    async def stop(self) -> None:
        if self._resting:
            self._resting.cancel()
        for chore in self._chores:
            chore.stop()
        await asyncio.to_thread(self._chores[0].join, _STOP_TIMEOUT_S)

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
        if self._services.memories.embed_next(embedder) or self._first_with_work(
            lambda session: (
                session.index.catalogue.loaded
                and session.index.embed_next(embedder, self.foreground.give_way)
            )
        ):
            return True
        self._loop.call_soon_threadsafe(self.rest_soon)
        return False

    def _load(self, settings: EmbeddingSettings) -> None:
        try:
            embedder = self._load_model(settings.model)
        except Exception as error:
            self._services.without_model = f"the model cannot be loaded. {explained(error)}".rstrip(
                "."
            )
            raise
        if settings is self._settings:
            self._services.embedder = embedder
            _log.info("model_loaded", model=settings.model)
            self._loop.call_soon_threadsafe(self.rest_soon)

    def _convert(self) -> bool:
        session = self._first_with_work(lambda session: session.index.convert_next())
        if session:
            self._loop.call_soon_threadsafe(self._converted, session)
        return session is not None

    def _first_with_work(self, step: Callable[[Session], bool]) -> Session | None:
        """One brain's failure holds up no other."""
        failure = None
        for session in self._sessions():
            try:
                if step(session):
                    return session
            except Unavailable as error:
                failure = failure if session.retired else error
        if failure:
            raise failure
        return None

    async def _rest(self) -> None:
        await asyncio.sleep(_REST_AFTER_S)
        for session in self._sessions():
            session.index.catalogue.forget_parses()
        await asyncio.to_thread(self._services.readers.rest)
        await asyncio.to_thread(heap.give_back)
        await asyncio.sleep(_SLEEP_AFTER_S)
        await asyncio.to_thread(self._services.readers.sleep)
