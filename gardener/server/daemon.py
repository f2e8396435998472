"""The parts of a running daemon, and the order in which they start and stop."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any

import structlog

from brains.callers import Caller
from brains.commons import Commons
from brains.index.embedder import Embedder, OnnxEmbedder
from brains.recall.answer import Question, Recall
from brains.recall.recall import recall
from gardener.home import Home
from gardener.server.backups import Safekeeping
from gardener.server.identity import daemon_id, member_name
from gardener.server.tokens import Tokens
from gardener.settings import Settings
from gardener.tending.registry import Registry
from gardener.tending.roster import Roster
from gardener.tending.schedules import Schedules, contained
from gardener.tending.supervisor import Supervisor
from gardener.tending.throttle import ThrottledLedger
from gardener.tending.watchers.single import saves_of

_CURATION_INTERVAL_S = 3600

_log = structlog.get_logger()


class Daemon:
    def __init__(
        self, home: Home, settings: Settings, load_model: Callable[[str], Embedder] = OnnxEmbedder
    ) -> None:
        self.home = home
        self.url = ""  # once it listens
        url = settings.ledger.url
        self.tokens = Tokens(home.tokens, member_name(home, settings.ledger) if url else None)
        ledger = ThrottledLedger(
            url.get_secret_value() if url else home.ledger,
            lambda: self.settings.limits.agent_writes_per_minute,
        )
        self.commons = Commons(ledger, home.indexes, daemon_id(home))
        self.registry = Registry(home, settings, self.commons, load_model)
        self.roster = Roster(self.registry)
        self.schedules = Schedules()
        self.safekeeping = Safekeeping(self.registry)
        self._under_way: dict[str, asyncio.Task[Any]] = {}
        self._patrolled_sequence: int | None = None

    @property
    def settings(self) -> Settings:
        return self.registry.settings

    @asynccontextmanager
    async def tending(self) -> AsyncIterator[None]:
        """Background work, which starts without delaying the caller."""
        self.schedules.every(_CURATION_INTERVAL_S, "curation", self.curate)
        self._schedule_patrols()
        tasks = [
            asyncio.create_task(contained(name, job))
            for name, job in (
                ("warming", self.registry.start),
                ("memories", self.commons.memories.load),
                ("schedules", self.schedules.run),
                ("settings", self._follow_settings),
                ("safekeeping", self.safekeeping.run),
            )
        ]
        try:
            yield
        finally:
            tasks += self._under_way.values()
            for task in tasks:
                task.cancel()
            await self.registry.stop()
            await asyncio.gather(*tasks, return_exceptions=True)
            await self.commons.close()

    def shared(
        self, name: str, work: Callable[[], Coroutine[None, None, Any]]
    ) -> asyncio.Task[Any]:
        """Work that outlasts a caller who gives up on it. The next caller joins it."""
        if name not in self._under_way or self._under_way[name].done():
            self._under_way[name] = asyncio.create_task(work())
        return self._under_way[name]

    async def recall(
        self, name: str, caller: Caller, question: Question, deadline_ms: float | None = None
    ) -> Recall:
        started_at = time.perf_counter()
        async with self.registry.use(name, caller, deadline_ms=deadline_ms) as view:
            answer = await recall(view, caller, question)
        if supervisor := self.registry.supervisors.get(name):
            supervisor.observed.recall_durations.add(time.perf_counter() - started_at)
        return answer

    async def brains_to_show(self, caller: Caller) -> list[Supervisor]:
        """A worktree that git has just dropped would otherwise look like a root out of reach."""
        await contained("worktrees", self.roster.drop_removed_worktrees)
        return await self.registry.visible_to(caller)

    async def patrol(self) -> None:
        """Visits the enabled brains one at a time, so that cold ones are not all open at once."""
        await contained("worktrees", self.roster.drop_removed_worktrees)
        for supervisor in list(self.registry.supervisors.values()):
            await contained(f"patrol of {supervisor.name}", supervisor.patrol)
        # Teammates write to a shared ledger without this daemon hearing of it.
        sequence = await self.commons.ledger.sequence()
        if self.settings.ledger.url and sequence != self._patrolled_sequence:
            self._owe_reconciles()
        self._patrolled_sequence = sequence

    async def curate(self) -> None:
        """By the ledger's clock: one machine's wrong date must not expire a team's memories."""
        ledger = self.commons.ledger
        before = await ledger.sequence()
        async with ledger.reading() as connection:
            now = await ledger.now(connection)
        await self.commons.memories.curate(now)
        if await ledger.sequence() != before:
            self._owe_reconciles()

    def _owe_reconciles(self) -> None:
        for supervisor in self.registry.supervisors.values():
            supervisor.owe_reconcile()

    def _schedule_patrols(self) -> None:
        self.schedules.every(self.settings.tending.patrol_interval_s, "patrol", self.patrol)

    async def _follow_settings(self) -> None:
        async for _ in saves_of(self.home.settings):
            await contained("settings", self.roster.reload)
            self._schedule_patrols()
