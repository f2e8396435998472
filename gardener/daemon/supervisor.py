"""One brain's keeper, for as long as the brain is in the settings: warm, cold or off."""

import asyncio
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from brains.clock import utc_now
from brains.context import OpenBrain, View
from brains.errors import DiskFull, Unavailable
from brains.index.index import INDEX_FILE, Absorbed, Index
from brains.index.store import IndexDamaged, discard
from brains.project_link import ProjectLink
from brains.reconcile.reconciler import Outcome
from brains.services import Services
from gardener.daemon.alarms import Alarms
from gardener.daemon.background import Background
from gardener.daemon.berth import Berth
from gardener.daemon.observed import Observed
from gardener.daemon.patrol import MissedEvents
from gardener.daemon.reconciling import Reconciling
from gardener.daemon.reports import Reports
from gardener.daemon.session import Session
from gardener.daemon.ticker import Tick, Ticker
from gardener.settings import Settings


class Supervisor:
    def __init__(
        self,
        name: str,
        settings: Settings,
        services: Services,
        background: Background,
        exclude: Sequence[Path],
    ) -> None:
        self.name = name
        self.observed = Observed()
        self.berth = Berth(name, self._open, self._arm, self._discard_index)
        self.distrusts_events = False
        self._services = services
        self._background = background
        self._exclude = exclude
        self._lookout: MissedEvents | None = None  # during a patrol
        self._lost_roots: set[str] = set()
        self._take(settings)
        self._join_project()
        self._reconciling = Reconciling(
            self, lambda: self._tending.quiet_window_s, background.visiting
        )
        self.quiet = self._reconciling.quiet
        self.request_reconcile()

    @property
    def session(self) -> Session | None:
        return self.berth.session

    @property
    def warm(self) -> bool:
        return self.berth.warm

    @asynccontextmanager
    async def view(self, timeout_s: float | None, *, warm: bool = True) -> AsyncIterator[View]:
        """The brain after the barrier, or after `timeout_s` if that comes first."""
        for last_try in (False, True):
            async with self.berth.held(warm=warm) as session:
                off = not self.brain.enabled
                caught_up = off or await session.barrier(timeout_s)
                try:
                    checkout = await session.checkout(caught_up=caught_up, off=off)
                except IndexDamaged as damage:
                    if last_try:
                        raise
                    await self.berth.rebuild(session, damage)
                    continue
                failing = not caught_up and session.ticker.failures
                yield View(
                    session.knowledge,
                    checkout,
                    pending_files=0 if caught_up else len(session.ticker.pending()),
                    trouble=self.observed.last_error if failing else None,
                    review=self.brain.review,
                    instructions=self.brain.instructions,
                )
                return

    async def warm_up(self) -> None:
        async with self.berth.held(warm=True) as session:
            try:
                await asyncio.to_thread(session.index.snapshot)
            except IndexDamaged as damage:
                await self.berth.rebuild(session, damage)
        self._background.wake()

    async def configure(self, settings: Settings) -> bool:
        """Returns whether the watchers were let go, so that a warm brain must be warmed again."""
        roots, policy, project = self.roots, self._policy, self.brain.project
        watched_as = self.brain.enabled, self._tending.backend
        self._take(settings)
        reopen = (roots, policy, project) != (self.roots, self._policy, self.brain.project)
        if not reopen and watched_as == (self.brain.enabled, self._tending.backend):
            self.quiet.reconsider()
            return False
        self.distrusts_events = False
        self.quiet.forgive()
        self.request_reconcile()
        if reopen:
            self._reports.roots([root for root in roots if root not in self.roots], lost=())
            self._join_project()
            await self.berth.close()
        elif self.session:
            await self.session.unwatch()
        return True

    async def stop(self) -> None:
        await self._reconciling.stop()
        await self.berth.stop()
        await self.alarms.settle()

    async def ingest(self) -> None:
        """One whole pass, now, that also retries what failed. It works on a brain that is off."""
        async with self.berth.held(warm=True) as session:
            await asyncio.to_thread(session.index.retry_failed)
            if not await session.scan("manual"):
                failure = DiskFull if self.observed.disk_full else Unavailable
                raise failure(f"The ingest failed. {self.observed.last_error or ''}".strip())
            for root in self.roots:
                if root.name in session.ticker.unreachable:
                    raise Unavailable(
                        f"The root {root.path} is out of reach.", "Mount it or put it back."
                    )

    async def patrol(self) -> None:
        """A full scan, which also finds out whether the watcher has been reporting everything."""
        if not self.brain.enabled or self._lookout:
            return
        self._reconciling.owe_if_a_date_has_come()
        self._lookout = lookout = MissedEvents()
        try:
            async with self.berth.held(warm=False) as session:
                if missed := await lookout.patrol(session):
                    self.distrusts_events = True
                    await session.unwatch()
                    self._arm(session)
                if missed or not self.distrusts_events:
                    self._reports.missed_changes(len(missed))
                while not self.warm and await asyncio.to_thread(session.index.convert_next):
                    self.request_reconcile()
                await self.tidy()
        finally:
            self._lookout = None

    async def reconcile(self) -> Outcome:
        return await self._reconciling.run()

    def request_reconcile(self) -> None:
        self._reconciling.owe()

    def tidy(self) -> asyncio.Future[None]:
        """Gives back the open index's spare room. It goes on unawaited, and never raises."""

        async def tidy() -> None:
            if self.session:
                async with self.berth.held(warm=False) as session:
                    await asyncio.to_thread(session.index.tidy)

        return asyncio.shield(self.berth.meanwhile("tidying", tidy))

    def absorbed(self, absorbed: Absorbed) -> None:
        self.observed.files_changed += len(absorbed.changed)
        self.observed.files_parsed += absorbed.parsed
        if absorbed.changed:
            self.request_reconcile()
            if self.session and self.session.watching:
                self.session.watching.indexed(absorbed.changed)
            if self._lookout:
                self._lookout.changed(absorbed.changed)
        self._background.wake()

    def ticked(self, tick: Tick, failures: int) -> None:
        self._reports.tick(tick, failures)
        if (session := self.session) is None:
            return
        self.observed.files = session.index.catalogue.states["indexed"]
        session.scanned |= tick.scanned and not tick.error
        lost = set(session.ticker.unreachable)
        self._reports.roots(self.roots, lost)
        if self._lost_roots - lost:  # nothing in it could be judged while it was away
            self.request_reconcile()
        self._lost_roots = lost
        if isinstance(tick.error, IndexDamaged):
            self.berth.rebuild(session, tick.error)
        elif session.index.overgrown and not tick.error:  # churn puts reconciles off
            self.tidy()

    def _take(self, settings: Settings) -> None:
        self.brain = settings.effective(self.name)
        self.roots = self.brain.named_roots()
        self._tending = settings.tending
        self._policy = settings.policy(self.brain)

    def _join_project(self) -> None:
        self.membership = ProjectLink(
            self._services, self.name, self.roots[0].path, self.brain.project
        )
        self.alarms = Alarms(self._services, self.membership)
        self._reports = Reports(self.name, self.observed, self.alarms)

    async def _open(self) -> Session:
        folder, readers = self._services.indexes / self.name, self._services.readers

        def open_index() -> Index:
            return Index(folder, self.roots, readers, self._policy, self._exclude)

        try:
            index = await asyncio.to_thread(open_index)
        except IndexDamaged as damage:
            self._discard_index(damage)
            index = await asyncio.to_thread(open_index)
        self.observed.files = index.catalogue.states["indexed"]
        ticker = Ticker(index, lambda: self._tending, self, self._background.foreground)
        return Session(OpenBrain(self._services, self.membership, index), ticker)

    def _arm(self, session: Session) -> None:
        if self.brain.enabled:
            backend = "polling" if self.distrusts_events else self._tending.backend
            session.watch(backend, self._on_change)

    def _on_change(self, root: str, paths: Collection[str]) -> None:
        self.observed.last_event_at = utc_now()
        self.observed.rescans += "" in paths
        self.quiet.disturb()
        if self._lookout:
            self._lookout.reported(root, paths)
        if self.session:
            self.session.ticker.mark(root, paths)

    def _discard_index(self, damage: IndexDamaged) -> None:
        self._reports.damage(damage)
        discard(self._services.indexes / self.name / INDEX_FILE)
