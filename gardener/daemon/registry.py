"""The brains of this daemon. `use` is the one way from a name to a brain's contents."""

import asyncio
import shutil
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from difflib import get_close_matches

import structlog

from brains.callers import DAEMON, Caller
from brains.context import Context
from brains.errors import Forbidden, GardenerError, NotFound, Unavailable
from brains.index.embedder import Embedder, OnnxEmbedder
from brains.index.index import Index
from brains.ledger.ledger import Transaction
from brains.services import Services
from gardener.daemon.background import Background
from gardener.daemon.supervisor import Supervisor
from gardener.daemon.throttle import as_one_write
from gardener.home import Home
from gardener.logs import explained
from gardener.settings import Settings

# A read that is late says so and goes on. A write that cites a waiting file could only fail.
_PATIENCE_TO_CITE = 10
_SHARE_FOR_VERDICTS = 0.5  # of the barrier's time: how long a read waits for one file's verdicts

_log = structlog.get_logger()


class Registry:
    """The supervisors, one for each brain in the settings, and the cap on how many are warm."""

    def __init__(
        self,
        home: Home,
        settings: Settings,
        services: Services,
        load_model: Callable[[str], Embedder] = OnnxEmbedder,
    ) -> None:
        self.home = home
        self.settings = settings
        self.services = services
        self.background = Background(services, self._warm_indexes, self._converted, load_model)
        self.background.configure(settings.embedding)
        self.supervisors = {name: self._supervise(name) for name in settings.brains}
        services.ledger.listeners.append(self._ledger_changed)

    @asynccontextmanager
    async def use(
        self, name: str, caller: Caller, *, deadline_ms: float | None = None, citing: bool = False
    ) -> AsyncIterator[Context]:
        """The brain for one request: warm, watched if it is enabled, and past the barrier."""
        supervisor = await self.supervisor(name, caller)
        barrier_ms = self.settings.tending.barrier_timeout_ms
        timeout_ms = barrier_ms * (_PATIENCE_TO_CITE if citing else 1)
        timeout_ms = timeout_ms if deadline_ms is None else min(timeout_ms, deadline_ms)
        patience_s = None if citing else min(timeout_ms, barrier_ms * _SHARE_FOR_VERDICTS) / 1000
        was_warm = supervisor.warm
        try:
            with self.background.foreground.working(), as_one_write():
                async with supervisor.use(
                    caller, timeout_ms / 1000, patience_s=patience_s
                ) as context:
                    yield context
        finally:
            if not was_warm or self.services.replica.unembedded:
                self.background.wake()
            else:
                self.background.rest_soon()
            self.evict_surplus()

    async def supervisor(self, name: str, caller: Caller) -> Supervisor:
        """The brain's supervisor, if the caller may know of it. This warms nothing."""
        supervisor = self.supervisors.get(name)
        if supervisor is None:
            known = [each.name for each in await self.visible_to(caller)]
            likely = get_close_matches(name, known, n=1)
            hint = f"Did you mean {likely[0]}?" if likely else "`gardener brain list` shows them."
            raise NotFound(f"There is no brain named {name!r}.", hint)
        if not await _reaches(caller, supervisor):
            raise Forbidden(
                f"This token does not reach the project of the brain {name}.",
                "An operator can make one that does, with `gardener token create`.",
            )
        return supervisor

    async def visible_to(self, caller: Caller) -> list[Supervisor]:
        visible = []
        for name in sorted(self.supervisors):
            with suppress(Unavailable, KeyError):
                if await _reaches(caller, supervisor := self.supervisors[name]):
                    visible.append(supervisor)
        return visible

    async def warm(self, name: str) -> None:
        """A brain that cannot be opened says why in its status, and fails nothing else."""
        if supervisor := self.supervisors.get(name):
            try:
                await supervisor.warm_up()
            except GardenerError as error:
                supervisor.stats.last_error = explained(error)
                _log.warning("brain_not_warmed", brain=name, error=error.message)
            self.evict_surplus()

    async def start(self) -> None:
        """Warms the enabled brains that fit. The others are visited by patrols."""
        enabled = [name for name, each in self.supervisors.items() if each.brain.enabled]
        with self.background.foreground.working():
            self.background.start()
            for name in enabled[: self.settings.tending.max_warm_brains]:
                await self.warm(name)

    async def apply(self, settings: Settings) -> None:
        """Makes the running brains those of the settings."""
        self.settings = settings
        self.background.configure(settings.embedding)
        for name in self.supervisors.keys() - settings.brains.keys():
            await self.supervisors.pop(name).stop()
        for name in settings.brains:
            supervisor = self.supervisors.get(name)
            was_enabled = supervisor is not None and supervisor.brain.enabled
            unwatched = supervisor is not None and await supervisor.configure(settings)
            if supervisor is None:
                supervisor = self.supervisors[name] = self._supervise(name)
            if (supervisor.brain.enabled and not was_enabled) or (supervisor.warm and unwatched):
                await self.warm(name)
        self.evict_surplus()

    async def forget(self, supervisor: Supervisor) -> None:
        """Deletes a stopped brain's index and alerts. Its project's memories stay."""
        await asyncio.to_thread(shutil.rmtree, self.services.indexes / supervisor.name, True)
        with suppress(Unavailable):
            if registration := supervisor.project.known:
                await self.services.projects.drop_brain(registration.brain_id)

    async def stop(self) -> None:
        await self.background.stop()
        await asyncio.gather(*(supervisor.stop() for supervisor in self.supervisors.values()))

    def _supervise(self, name: str) -> Supervisor:
        return Supervisor(
            name, self.settings, self.services, self.background, self.home.own_paths()
        )

    def evict_surplus(self) -> None:
        """One that is in use is passed over, so whoever has used a brain calls this afterwards."""
        warm = self._warm_latest_first()
        surplus = len(warm) - self.settings.tending.max_warm_brains
        if surplus > 0:
            idle = [each for each in warm[1:] if not each.in_use]
            for supervisor in idle[-surplus:]:
                supervisor.evict()
                _log.debug("brain_evicted", brain=supervisor.name)

    def _warm_latest_first(self) -> list[Supervisor]:
        warm = [each for each in self.supervisors.copy().values() if each.warm]
        return sorted(warm, key=lambda each: -each.last_used)

    def _warm_indexes(self) -> list[Index]:
        return [index for each in self._warm_latest_first() if (index := each.warm_index)]

    def _converted(self, index: Index) -> None:
        for supervisor in self.supervisors.values():
            if supervisor.live and supervisor.live.index is index:
                supervisor.request_reconcile()
        self.background.wake()

    def _ledger_changed(self, transaction: Transaction) -> None:
        if transaction.caller == DAEMON:
            return
        for supervisor in self.supervisors.values():
            known = supervisor.project.known
            if known is None or known.project_id in transaction.project_ids:
                supervisor.request_reconcile()


async def _reaches(caller: Caller, supervisor: Supervisor) -> bool:
    return caller.projects is None or caller.reaches(await supervisor.project.project_id())
