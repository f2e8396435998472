"""One brain's keeper, for as long as the brain is in the settings: warm, cold or off."""

import asyncio
from collections.abc import AsyncIterator, Collection, Coroutine, Sequence
from contextlib import asynccontextmanager
from datetime import datetime
from pathlib import Path

import structlog

from brains.clock import utc_now
from brains.commons import Commons
from brains.errors import Conflict, DiskFull, GardenerError, Unavailable
from brains.index.index import INDEX_FILE, Absorbed, Index
from brains.index.store import IndexDamaged, discard
from brains.knowledge import Knowledge, View
from brains.membership import Membership
from brains.reconcile.reconciler import Outcome
from gardener.settings import Settings
from gardener.tending.alarms import Alarms
from gardener.tending.background import Background
from gardener.tending.observed import Observed, explained
from gardener.tending.patrol import Lookout
from gardener.tending.quiet import QuietWindow
from gardener.tending.session import Session
from gardener.tending.ticker import Tick, Ticker

_FAILURES_BEFORE_ALERT = 3


class Supervisor:
    def __init__(
        self,
        name: str,
        settings: Settings,
        commons: Commons,
        background: Background,
        exclude: Sequence[Path],
    ) -> None:
        self.name = name
        self.observed = Observed()
        self.session: Session | None = None
        self.warm = False
        self.last_used = 0.0
        self._commons = commons
        self._background = background
        self._exclude = exclude
        self._log = structlog.get_logger(brain=name)
        self._changing = asyncio.Lock()  # held to open or retire the session
        self._patrolling = asyncio.Lock()
        self._reconciling = asyncio.Lock()
        self._lookout: Lookout | None = None
        self.distrusts_events = False
        self._stopped = False
        self._next_date: datetime | None = None  # on which a memory expires or is to be revisited
        self._take(settings)
        self._join_project()
        self.quiet = QuietWindow(
            lambda: self._tending.quiet_window_s, self._reconcile_when_quiet, self._overdue
        )
        self._tasks = {asyncio.create_task(self.quiet.run())}
        self.owe_reconcile()

    @asynccontextmanager
    async def opened(self, *, warm: bool) -> AsyncIterator[Session]:
        """Holds the index open. Warming also arms an enabled brain; a visit leaves no trace."""
        async with self._changing:
            if self._stopped:
                raise Unavailable(f"The brain {self.name} has been stopped.")
            self.session = session = self.session or await self._open()
            session.users += 1
            if warm:
                self.warm, self.last_used = True, asyncio.get_running_loop().time()
                self._arm(session)
        try:
            yield session
        finally:
            session.users -= 1
            session.close_if_unused()
            if damage := session.index.catalogue.damage:
                self._spawn(self._rebuild(session, damage))
            elif not self.warm:
                await asyncio.shield(self._spawn(self.close_if_cold()))

    @asynccontextmanager
    async def view(self, timeout_s: float | None, *, warm: bool = True) -> AsyncIterator[View]:
        """The brain after the barrier, or after `timeout_s` if that comes first."""
        for last_try in (False, True):
            async with self.opened(warm=warm) as session:
                off = not self.brain.enabled
                caught_up = off or await session.barrier(timeout_s)
                try:
                    checkout = await session.checkout(caught_up=caught_up, off=off)
                except IndexDamaged as damage:
                    if last_try:
                        raise
                    await self._rebuild(session, damage)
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
        async with self.opened(warm=True) as session:
            try:
                await asyncio.to_thread(session.index.snapshot)
            except IndexDamaged as damage:
                await self._rebuild(session, damage)
        self._background.wake()

    async def close_if_cold(self) -> None:
        """After an eviction or a visit. One who still holds the index closes it on leaving."""
        async with self._changing:
            if not self.warm and self.session:
                await (self.session.unwatch() if self.session.users else self._retire())

    async def configure(self, settings: Settings) -> None:
        async with self._changing:
            roots, policy, project = self.roots, self._policy, self.brain.project
            watched_as = self.brain.enabled, self._tending.backend
            self._take(settings)
            if (roots, policy, project) != (self.roots, self._policy, self.brain.project):
                await self._retire()
                self._join_project()
            elif watched_as == (self.brain.enabled, self._tending.backend):
                self.quiet.reconsider()
                return
            self.distrusts_events = False
            self.quiet.forgive()
            self.owe_reconcile()
            if self.session:
                await self.session.unwatch()
        if self.warm:
            await self.warm_up()

    async def stop(self) -> None:
        self._stopped, self.warm = True, False
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        async with self._changing:
            await self._retire()
        await self.alarms.settle()

    async def ingest(self) -> None:
        """One whole pass, now, that also retries what failed. It works on a brain that is off."""
        async with self.opened(warm=True) as session:
            await asyncio.to_thread(session.index.retry_failed)
            if not await session.scan("manual"):
                raise Unavailable(f"The ingest failed. {self.observed.last_error or ''}".strip())
            if lost := [
                root.path for root in self.roots if root.name in session.ticker.unreachable
            ]:
                raise Unavailable(
                    f"The root {lost[0]} is out of reach.", "Mount it or put it back."
                )

    async def patrol(self) -> None:
        """A full scan, which also finds out whether the watcher has been reporting everything."""
        if not self.brain.enabled or self._patrolling.locked():
            return
        async with self._patrolling, self.opened(warm=False) as session:
            self._lookout = Lookout()
            try:
                missed = await self._lookout.patrol(session)
            finally:
                self._lookout = None
            if missed:
                await self._distrust_events(session, len(missed))
            elif not self.distrusts_events:
                self.alarms.set("watcher_missed", "watcher", None)
            while not self.warm and await asyncio.to_thread(session.index.convert_next):
                self.owe_reconcile()
            await asyncio.to_thread(session.index.tidy)
        if self._next_date and self._next_date <= utc_now():
            self.owe_reconcile()

    async def reconcile(self) -> Outcome:
        if not self.brain.enabled:
            raise Conflict(
                f"The brain {self.name} is off, so nothing about it can be checked.",
                f"Turn it on with `gardener brain enable {self.name}`.",
            )
        try:
            async with self._reconciling, self.view(None, warm=False) as view:
                if view.checkout.lag.behind:
                    raise Unavailable(f"The index is behind its files. {view.trouble or ''}")
                self.quiet.forgive()
                outcome = await view.reconcile()
                await asyncio.to_thread(view.knowledge.index.tidy)
        except Exception:
            self.observed.reconciled("error", utc_now())
            self.owe_reconcile()
            raise
        self.observed.reconciled(outcome.outcome, utc_now())
        self._next_date = outcome.due_at
        if outcome.outcome == "yielded":
            self.owe_reconcile()
        else:
            self.alarms.set("reconcile_overdue", "reconcile", None)
        self._log.debug("reconciled", outcome=outcome.outcome)
        return outcome

    def owe_reconcile(self) -> None:
        if self.brain.enabled:
            self.quiet.owe()

    def absorbed(self, absorbed: Absorbed) -> None:
        self.observed.files_changed += len(absorbed.changed)
        self.observed.files_parsed += absorbed.parsed
        if absorbed.changed:
            self.owe_reconcile()
            if self._lookout:
                self._lookout.changed(absorbed.changed)
        self._background.wake()

    def ticked(self, tick: Tick, failures: int) -> None:
        recovered = self.observed.last_error and not tick.error
        self.observed.ticked(tick, utc_now())
        self.observed.disk_full = isinstance(tick.error, DiskFull)
        if tick.error:
            expected = isinstance(tick.error, GardenerError)
            self._log.warning(
                "tick_failed",
                error=self.observed.last_error,
                failures=failures,
                exc_info=None if expected or failures > 1 else tick.error,
            )
        elif recovered:
            self._log.info("ticks_recovered")
        else:
            self._log.debug("ticked", trigger=tick.trigger, changed=tick.changed)
        if not tick.error or failures >= _FAILURES_BEFORE_ALERT:
            self.alarms.set("ticks_failing", "index", self.observed.last_error)
        if session := self.session:
            self._note_roots(session, tick)
            if isinstance(tick.error, IndexDamaged):
                self._spawn(self._rebuild(session, tick.error))

    def _note_roots(self, session: Session, tick: Tick) -> None:
        self.observed.files = session.index.catalogue.states["indexed"]
        session.scanned |= tick.scanned and not tick.error
        for root in self.roots:
            lost = root.name in session.ticker.unreachable
            message = f"{root.path} is out of reach. Nothing has been dropped; mount it again."
            self.alarms.set("root_unreachable", root.name, message if lost else None)

    def _take(self, settings: Settings) -> None:
        self.brain = settings.effective(self.name)
        self.roots = self.brain.named_roots()
        self._tending = settings.tending
        self._policy = settings.policy(self.brain)

    def _join_project(self) -> None:
        self.membership = Membership(
            self._commons, self.name, self.roots[0].path, self.brain.project
        )
        self.alarms = Alarms(self._commons, self.membership)

    async def _open(self) -> Session:
        folder, readers = self._commons.indexes / self.name, self._commons.readers

        def open_index() -> Index:
            return Index(folder, self.roots, readers, self._policy, self._exclude)

        try:
            index = await asyncio.to_thread(open_index)
        except IndexDamaged as damage:
            self._discard_index(damage)
            index = await asyncio.to_thread(open_index)
        self.observed.files = index.catalogue.states["indexed"]
        ticker = Ticker(index, lambda: self._tending, self, self._background.foreground)
        return Session(Knowledge(self._commons, self.membership, index), ticker)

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

    async def _distrust_events(self, session: Session, missed: int) -> None:
        self._log.warning("watcher_missed_changes", files=missed)
        self.observed.missed_changes += missed
        self.distrusts_events = True
        message = (
            f"A patrol found changes in {missed:,} files that the watcher never reported. Gardener "
            "polls this brain until it is restarted or enabled anew."
        )
        self.alarms.set("watcher_missed", "watcher", message)
        async with self._changing:
            await session.unwatch()
            self._arm(session)

    async def _retire(self) -> None:
        session, self.session = self.session, None
        if session:
            await session.retire()

    async def _rebuild(self, session: Session, damage: IndexDamaged) -> None:
        async with self._changing:
            if session is not self.session:
                return
            await self._retire()
            self._discard_index(damage)
        if self.warm:
            await self.warm_up()

    def _discard_index(self, damage: IndexDamaged) -> None:
        self._log.error("index_damaged", error=damage.message)
        self.alarms.set("index_rebuilt", "index", explained(damage))
        discard(self._commons.indexes / self.name / INDEX_FILE)

    async def _reconcile_when_quiet(self) -> None:
        try:
            await self.reconcile()
        except Exception as error:
            expected = isinstance(error, GardenerError)
            self._log.warning("reconcile_failed", error=explained(error), exc_info=not expected)

    def _overdue(self) -> None:
        message = "Files have kept changing for an hour, so alerts and blocks may be out of date."
        self.alarms.set("reconcile_overdue", "reconcile", f"{message} Run `gardener reconcile`.")

    def _spawn(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task
