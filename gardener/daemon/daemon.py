"""The parts of a running daemon, and the order in which they start and stop."""

import asyncio
import getpass
import re
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any
from uuid import uuid4

import structlog

from brains.callers import Caller
from brains.index.embedder import Embedder, OnnxEmbedder
from brains.memory.curation import Curator
from brains.services import Services
from gardener.daemon.backups import Backups
from gardener.daemon.brain_config import BrainConfig
from gardener.daemon.registry import Registry
from gardener.daemon.review.reviews import Reviews
from gardener.daemon.review.tally import DecisionTally
from gardener.daemon.schedules import Schedules, contained
from gardener.daemon.supervisor import Supervisor
from gardener.daemon.throttle import ThrottledLedger
from gardener.daemon.tokens import Tokens
from gardener.home import Home, write_private
from gardener.settings import LedgerSettings, Settings
from gardener.watch.single import saves_of

_CURATION_INTERVAL_S = 3600

_log = structlog.get_logger()


class Daemon:
    """All that runs in a daemon, but for its HTTP server."""

    def __init__(
        self, home: Home, settings: Settings, load_model: Callable[[str], Embedder] = OnnxEmbedder
    ) -> None:
        self.home = home
        self.url = ""  # once it listens
        url = settings.ledger.url
        member = member_name(home, settings.ledger) if url else None
        self.tokens = Tokens(home.tokens, member)
        ledger = ThrottledLedger(
            url.get_secret_value() if url else home.ledger,
            lambda: self.settings.limits.agent_writes_per_minute,
        )
        self.services = Services(ledger, home.indexes, daemon_id(home), data=home.data)
        self.registry = Registry(home, settings, self.services, load_model)
        self.brain_config = BrainConfig(self.registry)
        self.schedules = Schedules()
        self.backups = Backups(self.registry)
        self.reviews = Reviews(self.registry, member)
        self.decisions = DecisionTally(ledger)
        self.curator = Curator(self.services.replica)
        self._under_way: dict[str, asyncio.Task[Any]] = {}
        self._patrolled_sequence: int | None = None

    @property
    def settings(self) -> Settings:
        return self.registry.settings

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Runs the background work, which starts without delaying the caller."""
        self.schedules.every(_CURATION_INTERVAL_S, "curation", self.curate)
        self._schedule_patrols()
        tasks = [
            asyncio.create_task(contained(name, job))
            for name, job in (
                ("warming", self.registry.start),
                ("memories", self._load_memories),
                ("schedules", self.schedules.run),
                ("settings", self._follow_settings),
                ("backups", self.backups.run),
                ("reviews", self.reviews.run),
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
            await self.services.close()

    def shared(
        self, name: str, work: Callable[[], Coroutine[None, None, Any]]
    ) -> asyncio.Task[Any]:
        """Work that outlasts a caller who gives up on it. The next caller joins it."""
        if name not in self._under_way or self._under_way[name].done():
            self._under_way[name] = asyncio.create_task(work())
        return self._under_way[name]

    async def brains_to_show(self, caller: Caller) -> list[Supervisor]:
        """A worktree that git has just dropped would otherwise look like a root out of reach."""
        await contained("worktrees", self.brain_config.drop_removed_worktrees)
        return await self.registry.visible_to(caller)

    async def patrol(self) -> None:
        """Visits the enabled brains one at a time, so that cold ones are not all open at once."""
        await contained("worktrees", self.brain_config.drop_removed_worktrees)
        for supervisor in list(self.registry.supervisors.values()):
            await contained(f"patrol of {supervisor.name}", supervisor.patrol)
            self.registry.evict_surplus()
        # Teammates write to a shared ledger without this daemon hearing of it.
        sequence = await self.services.ledger.sequence()
        if self.settings.ledger.url and sequence != self._patrolled_sequence:
            self._request_reconciles()
        self._patrolled_sequence = sequence

    async def curate(self) -> None:
        """By the ledger's clock: one machine's wrong date must not expire a team's memories."""
        ledger = self.services.ledger
        before = await ledger.sequence()
        async with ledger.reading() as connection:
            now = await ledger.now(connection)
        await self.curator.curate(now)
        if await ledger.sequence() != before:
            self._request_reconciles()

    async def _load_memories(self) -> None:
        await self.services.replica.sync()
        self.registry.background.wake()  # to give them their vectors

    def _request_reconciles(self) -> None:
        for supervisor in self.registry.supervisors.values():
            supervisor.request_reconcile()

    def _schedule_patrols(self) -> None:
        self.schedules.every(self.settings.tending.patrol_interval_s, "patrol", self.patrol)

    async def _follow_settings(self) -> None:
        async for _ in saves_of(self.home.settings):
            await contained("settings", self.brain_config.reload)
            self._schedule_patrols()


def daemon_id(home: Home) -> str:
    """What tells this daemon from a teammate's in a shared ledger."""
    if not home.daemon_id.exists():
        write_private(home.daemon_id, uuid4().hex)
    return home.daemon_id.read_text().strip()


def member_name(home: Home, ledger: LedgerSettings) -> str:
    """This member's name in a team. By default the login, made unique: many are `ubuntu`."""
    if ledger.member:
        return ledger.member
    login = ""
    with suppress(KeyError, OSError):  # a container's user may have no name
        login = re.sub(r"\W", "", getpass.getuser())[:32]
    return f"{login or 'member'}-{daemon_id(home)[:6]}"
