"""The supervisor of one brain: it opens and closes the index, and runs patrols and reconciles."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Coroutine, Sequence
from contextlib import asynccontextmanager, nullcontext
from dataclasses import replace
from datetime import datetime
from enum import Enum, auto
from pathlib import Path
from typing import Literal

import structlog

from brains.anchors.evidence import Freshness
from brains.callers import DAEMON, Caller
from brains.claims.model import Support
from brains.clock import utc_now
from brains.context import Context, OpenBrain
from brains.database import Damaged, discard
from brains.errors import Conflict, DiskFull, GardenerError, Unavailable
from brains.files.notes import NOTE_FOLDERS
from brains.files.patience import FileJobs, Patience
from brains.files.roots import FileKey, Root, obstacle_to, out_of_reach
from brains.index.index import INDEX_FILE, Applied, Index
from brains.ledger.identity import has_entries
from brains.memory.model import Record
from brains.project_link import ProjectLink
from brains.reconcile.reconciler import Outcome, Reconciler
from brains.services import Services
from gardener.daemon.alerts import DaemonAlerts
from gardener.daemon.background import Background
from gardener.daemon.live_index import LiveIndex, MissedEvents
from gardener.daemon.restless import RestlessFiles
from gardener.daemon.schedules import QuietWindow, contained, retry_delay
from gardener.daemon.stats import BrainStats
from gardener.daemon.support_history import record_support
from gardener.daemon.ticker import Tick, Ticker
from gardener.logs import explained
from gardener.settings import Settings
from gardener.watch.base import Backend

State = Literal["off", "cold", "catching_up", "watching", "degraded", "unavailable", "disk_full"]
"""How a brain is, as its status tells it: its phase, together with its switch and its health."""

_FAILURES_BEFORE_ALERT = 3
_LOOK_FOR_ROOTS_S = 2


class Phase(Enum):
    """Where a supervisor is in its life. Whether the brain is enabled is a separate matter."""

    COLD = auto()  # the index is closed
    VISITED = auto()  # open until nobody holds it, as for a patrol or just after an eviction
    WARM = auto()  # open until it is evicted, and watched if the brain is enabled
    REOPENING = auto()  # still warm, but closed for a moment, for new settings or a rebuild
    STOPPED = auto()


Transition = Literal["open", "use", "evict", "close", "stop"]

# What a phase does not list leaves it as it is.
_TRANSITIONS: dict[Phase, dict[Transition, Phase]] = {
    Phase.COLD: {"open": Phase.VISITED, "stop": Phase.STOPPED},
    Phase.VISITED: {"use": Phase.WARM, "close": Phase.COLD, "stop": Phase.STOPPED},
    Phase.WARM: {"evict": Phase.VISITED, "close": Phase.REOPENING, "stop": Phase.STOPPED},
    Phase.REOPENING: {"open": Phase.WARM, "evict": Phase.COLD, "stop": Phase.STOPPED},
    Phase.STOPPED: {},
}


class Supervisor:
    """What runs one brain, for as long as the brain is in the settings.

    It outlives each opening of the index, so its counts and a reconcile that is due survive an
    eviction. Opening and closing run in tasks of its own, so no caller can abandon them halfway.
    """

    def __init__(
        self,
        name: str,
        settings: Settings,
        services: Services,
        background: Background,
        exclude: Sequence[Path],
    ) -> None:
        self.name = name
        self.phase = Phase.COLD
        self.live: LiveIndex | None = None
        self.stats = BrainStats()
        self.last_used = 0.0  # by the event loop's clock
        self._services = services
        self._background = background
        self._exclude = exclude
        self._log = structlog.get_logger(brain=name)
        self._holders = 0  # including those who still wait for the index to open
        self._opening_or_closing = asyncio.Lock()
        self._reconciling = asyncio.Lock()
        self._tasks: set[asyncio.Task[None]] = set()
        self._patrolling: MissedEvents | None = None
        self._distrusts_events = False
        self._lost_roots: set[str] = set()
        self._recovering: asyncio.Task[None] | None = None
        self._slow_verdicts = FileJobs()
        self._next_date: datetime | None = None  # on which a memory expires or is to be revisited
        self._read_settings(settings)
        self._link_project()
        self._quiet = QuietWindow(
            lambda: self._timing.quiet_window_s,
            self._reconcile_when_quiet,
            lambda: self.alerts.reconcile_overdue(overdue=True),
        )
        self._quiet_task = asyncio.create_task(self._quiet.run())
        self.request_reconcile()

    # How it is. None of these opens the index or delays an eviction.

    @property
    def warm(self) -> bool:
        return self.phase in (Phase.WARM, Phase.REOPENING)

    @property
    def in_use(self) -> bool:
        return self._holders > 0

    @property
    def warm_index(self) -> Index | None:
        return self.live.index if self.live and self.warm else None

    @property
    def watcher(self) -> Backend | None:
        """The backend that is running. None unless every root has a watcher."""
        return self.live.backend if self.live else None

    @property
    def watcher_notes(self) -> list[str]:
        """Why a root has no watcher, or not the usual one."""
        return self.live.watchers.notes if self.live and self.live.watchers else []

    @property
    def restless_files(self) -> list[FileKey]:
        return self.live.restless.named() if self.live else []

    @property
    def pending_files(self) -> int:
        return len(self.live.ticker.pending()) if self.live else 0

    @property
    def reconcile_due_in_s(self) -> float | None:
        return self._quiet.due_in_s

    @property
    def state(self) -> State:
        live = self.live
        if not self.brain.enabled:
            return "off"
        if live is None or not self.warm:
            return "unavailable" if any(obstacle_to(root.path) for root in self.roots) else "cold"
        if live.unreachable_roots():
            return "unavailable"
        if self.stats.disk_full:
            return "disk_full"
        if live.failing or self._distrusts_events:
            return "degraded"
        return "watching" if live.backend and live.caught_up else "catching_up"

    async def peek(self, caller: Caller = DAEMON) -> Context | None:
        """The brain as it stands, without the barrier. None unless it is warm and loaded."""
        live = self.live
        if not (self.warm and live and live.index.loaded):
            return None
        return await self._context(live, caller, caught_up=live.caught_up)

    # What it is asked to do

    @asynccontextmanager
    async def use(
        self,
        caller: Caller,
        timeout_s: float | None,
        *,
        warm: bool = True,
        patience_s: float | None = None,
    ) -> AsyncIterator[Context]:
        """The brain after the barrier, or after `timeout_s` if that comes first.

        `patience_s` is how long its verdicts may take for each file.
        """
        for last_try in (False, True):
            async with self._holding(warm=warm) as live:
                caught_up = not self.brain.enabled or await live.barrier(timeout_s)
                try:
                    context = await self._context(live, caller, caught_up=caught_up)
                except Damaged as damage:
                    if last_try:
                        raise
                    await self._rebuild(live, damage)
                    continue
                if patience_s is not None:
                    context = replace(context, patience=Patience(self._slow_verdicts, patience_s))
                yield context
                return

    async def warm_up(self) -> None:
        async with self._holding(warm=True) as live:
            try:
                await asyncio.to_thread(live.index.snapshot)
            except Damaged as damage:
                await self._rebuild(live, damage)
        self._background.wake()

    def evict(self) -> None:
        """Makes the brain cold. Its index closes in the background, once nobody holds it."""
        self._move("evict")
        self._in_background("closing", self._close_if_unused)

    async def configure(self, settings: Settings) -> bool:
        """Returns whether the watchers were stopped, so that a warm brain must be warmed again."""
        roots, policy, project = self.roots, self._policy, self.brain.project
        watched_as = self.brain.enabled, self._timing.backend
        self._read_settings(settings)
        reopen = (roots, policy, project) != (self.roots, self._policy, self.brain.project)
        if not reopen and watched_as == (self.brain.enabled, self._timing.backend):
            self._quiet.window_changed()
            return False
        self._distrusts_events = False
        self._quiet.clear()
        self.request_reconcile()
        if reopen:
            self.alerts.roots([root for root in roots if root not in self.roots], lost=())
            self._link_project()
            await self.close_index()
        elif self.live:
            await self.live.unwatch()
        return True

    async def close_index(self) -> None:
        """Whoever comes next opens it anew. Those who hold it can still read from it."""

        async def close() -> None:
            async with self._opening_or_closing:
                await self._close()

        await asyncio.shield(self._spawn(close()))

    async def stop(self) -> None:
        self._quiet_task.cancel()
        await asyncio.wait([self._quiet_task])
        self._move("stop")
        if self._recovering:
            self._recovering.cancel()
        await self.close_index()
        while self._tasks:
            await asyncio.wait(self._tasks)
        await self.alerts.flush()

    async def ingest(self) -> None:
        """One whole pass, now, that also retries what failed. It works on a brain that is off."""
        async with self._holding(warm=True) as live:
            await asyncio.to_thread(live.index.retry_failed)
            if not await live.scan("manual"):
                failure = DiskFull if self.stats.disk_full else Unavailable
                raise failure(f"The ingest failed. {self.stats.last_error or ''}".strip())
            for root in self.roots:
                if root.name in live.ticker.unreachable:
                    raise out_of_reach(root.path)

    async def patrol(self) -> None:
        """A full scan, which also finds out whether the watcher has been reporting everything."""
        if not self.brain.enabled or self._patrolling:
            return
        unwatched_notes = self.warm and self.brain.notes  # they may lie outside the roots
        if unwatched_notes or (self._next_date and self._next_date <= utc_now()):
            self.request_reconcile()
        self._patrolling = missed_events = MissedEvents()
        try:
            async with self._holding(warm=False) as live:
                if missed := await missed_events.find(live):
                    self._log.warning("watcher_missed_changes", files=len(missed))
                    self.stats.missed_changes += len(missed)
                    self._distrusts_events = True
                    await live.unwatch()
                    self._watch(live)
                if missed or not self._distrusts_events:
                    self.alerts.missed_changes(len(missed))
                while not self.warm and await asyncio.to_thread(live.index.convert_next):
                    self.request_reconcile()
                if not self.warm and await asyncio.to_thread(live.index.retry_due):
                    self.request_reconcile()
                await self.compact()
        finally:
            self._patrolling = None

    def compact(self) -> asyncio.Future[None]:
        """Frees the unused room in the open index. It goes on unawaited, and never raises."""

        async def compact() -> None:
            if self.live:
                async with self._holding(warm=False) as live:
                    await asyncio.to_thread(live.index.compact)

        return asyncio.shield(self._in_background("compaction", compact))

    # Reconciles

    def request_reconcile(self) -> None:
        """It runs once the files have been quiet for the window."""
        if self.brain.enabled:
            self._quiet.request()

    async def reconcile(self) -> Outcome:
        """One reconcile, now. If it fails or yields to a lease, another is requested."""
        if not self.brain.enabled:
            raise Conflict(
                f"The brain {self.name} is off, so nothing about it can be checked.",
                f"Turn it on with `gardener brain enable {self.name}`.",
            )
        try:
            async with self._reconciling, self.use(DAEMON, None, warm=False) as context:
                if context.checkout.lag.behind:
                    raise Unavailable(f"The index is behind its files. {context.trouble or ''}")
                self._quiet.clear()
                outcome = await self._reconciler_for(context).run(context)
                await record_support(context, await self.support(context))
                await self.compact()
        except BaseException as error:  # also when the caller gives up: it is still needed
            if isinstance(error, Exception):
                self.stats.reconciled("error", utc_now())
            self.request_reconcile()
            raise
        self.stats.reconciled(outcome.outcome, utc_now())
        if self._services.replica.unembedded:  # it may have read notes
            self._background.wake()
        self._next_date = outcome.due_at
        if outcome.outcome == "yielded":
            self.request_reconcile()
        else:
            self.alerts.reconcile_overdue(overdue=False)
            for listener in self._background.after_reconcile:
                listener(self.name)
        self._log.debug("reconciled", outcome=outcome.outcome)
        return outcome

    async def freshness(self, context: Context) -> dict[Freshness, int]:
        """How many of the project's current memories have each verdict. It writes nothing."""
        # The reconciler keeps these verdicts, so none may be `unknown` for lack of time.
        return await self._reconciler_for(context).freshness(replace(context, patience=None))

    async def support(self, context: Context) -> dict[Support, int]:
        """The same, by support."""
        return await self._reconciler_for(context).support(replace(context, patience=None))

    async def stale(self, context: Context) -> list[Record]:
        return await self._reconciler_for(context).stale(replace(context, patience=None))

    def _reconciler_for(self, context: Context) -> Reconciler:
        """A reconciler remembers its last pass over one open index, and goes when that closes."""
        live = self.live
        return live.reconciler if live and live.brain is context.brain else Reconciler()

    async def _reconcile_when_quiet(self) -> None:
        try:
            async with nullcontext() if self.warm else self._background.cold_reconcile:
                await self.reconcile()
        except Exception as error:
            expected = isinstance(error, GardenerError)
            self._log.warning("reconcile_failed", error=explained(error), exc_info=not expected)

    # What the watchers and the ticker report

    def _on_change(self, root: str, paths: Collection[str]) -> None:
        self.stats.last_event_at = utc_now()
        self.stats.rescans += "" in paths
        if self._patrolling:
            self._patrolling.reported(root, paths)
        if self.live is None or self.live.restless.report(root, paths):
            self._quiet.disturb()

    def _on_restless_read(self) -> None:
        self.request_reconcile()
        self._background.wake()

    def _on_batch(self, applied: Applied) -> None:
        self.stats.files_changed += len(applied.changed)
        self.stats.files_parsed += applied.parsed
        if applied.changed:
            self.request_reconcile()
            if self.live and self.live.watchers:
                self.live.watchers.indexed(applied.changed)
            if self._patrolling:
                self._patrolling.changed(applied.changed)
        self._background.wake()

    def _on_tick(self, tick: Tick, failures: int) -> None:
        self._record(tick, failures)
        if (live := self.live) is None:
            return
        self.stats.files = live.index.states["indexed"]
        live.scanned |= tick.scanned and not tick.error
        lost = set(live.ticker.unreachable)
        self.alerts.roots(self.roots, lost)
        if self._lost_roots - lost:  # nothing in it could be checked while it was away
            self.request_reconcile()
        self._lost_roots = lost
        if self._needs_recovery and (self._recovering is None or self._recovering.done()):
            self._recovering = self._in_background("recovery", self._recover)
        if isinstance(tick.error, Damaged):
            self._rebuild(live, tick.error)
        elif live.index.needs_compaction and not tick.error:  # churn puts reconciles off
            self.compact()

    @property
    def _needs_recovery(self) -> bool:
        watchers = self.live and self.live.watchers
        troubled = bool(self._lost_roots or (watchers and watchers.trouble))
        return troubled and self.brain.enabled and self.phase is not Phase.STOPPED

    async def _recover(self) -> None:
        """Looks for lost roots and starts failed watchers, with no read and no patrol to ask."""
        tries = 0
        while self._needs_recovery:
            tries = 0 if self._lost_roots else tries + 1
            await asyncio.sleep(_LOOK_FOR_ROOTS_S if self._lost_roots else retry_delay(tries))
            lost = [root for root in self.roots if root.name in self._lost_roots]
            if self.live and self.warm:
                self.live.recover()
            elif not lost or any(map(_holds_anything, lost)):
                await contained(f"patrol of {self.name}", self.patrol)

    def _record(self, tick: Tick, failures: int) -> None:
        """Puts a tick in the status, the log and the alerts."""
        recovered = self.stats.last_error and not tick.error
        self.stats.ticked(tick, utc_now())
        if tick.error:
            expected = isinstance(tick.error, GardenerError)
            self._log.warning(
                "tick_failed",
                error=self.stats.last_error,
                failures=failures,
                exc_info=None if expected or failures > 1 else tick.error,
            )
        elif recovered:
            self._log.info("ticks_recovered")
        else:
            self._log.debug("ticked", trigger=tick.trigger, changed=tick.changed)
        if not tick.error or failures >= _FAILURES_BEFORE_ALERT:
            self.alerts.set("ticks_failing", "index", self.stats.last_error)

    # Opening and closing

    def _move(self, transition: Transition) -> None:
        self.phase = _TRANSITIONS[self.phase].get(transition, self.phase)

    @asynccontextmanager
    async def _holding(self, *, warm: bool) -> AsyncIterator[LiveIndex]:
        """The open index. Without `warm` this is a visit, which leaves a cold brain cold."""
        self._holders += 1
        try:
            while (live := self.live) is None:
                await asyncio.shield(self._spawn(self._open()))
            if warm:
                self._move("use")
                self.last_used = asyncio.get_running_loop().time()
                self._watch(live)
            try:
                with live.reading():
                    yield live
            finally:
                if damage := live.index.damage:
                    self._rebuild(live, damage)
        finally:
            self._holders -= 1
            if not self.warm:
                self._in_background("closing", self._close_if_unused)

    async def _open(self) -> None:
        folder, readers = self._services.indexes / self.name, self._services.readers

        def open_index() -> Index:
            return Index(folder, self.roots, readers, self._policy, self._exclude)

        async with self._opening_or_closing:
            if self.phase is Phase.STOPPED:
                raise Unavailable(f"The brain {self.name} has been stopped.")
            if self.live:
                return
            try:
                index = await asyncio.to_thread(open_index)
            except Damaged as damage:
                self._discard_index(damage)
                index = await asyncio.to_thread(open_index)
            self.stats.files = index.states["indexed"]
            foreground = self._background.foreground
            ticker = Ticker(index, lambda: self._timing, foreground, self._on_batch, self._on_tick)
            restless = RestlessFiles(
                index, ticker, lambda: self._timing.quiet_window_s, self._on_restless_read
            )
            self.live = LiveIndex(OpenBrain(self._services, self.project, index), ticker, restless)
            for history in self.live.brain.histories.values():
                history.start()
            self._move("open")

    async def _close(self) -> None:
        """The caller holds `_opening_or_closing`."""
        live, self.live = self.live, None
        self._move("close")
        if live:
            await live.stop()

    async def _close_if_unused(self) -> None:
        async with self._opening_or_closing:
            if not (self.warm or self.in_use):
                await self._close()

    def _rebuild(self, live: LiveIndex, damage: Damaged) -> Awaitable[None]:
        """Replaces a damaged index by an empty one. It goes on whether or not it is awaited."""

        async def rebuild() -> None:
            async with self._opening_or_closing:
                if live is self.live:
                    await self._close()
                    self._discard_index(damage)
            if self.warm:
                async with self._holding(warm=True):
                    pass

        return asyncio.shield(self._in_background("rebuild", rebuild))

    def _discard_index(self, damage: Damaged) -> None:
        self._log.error("index_damaged", error=damage.message)
        self.alerts.set("index_rebuilt", "index", explained(damage))
        discard(self._services.indexes / self.name / INDEX_FILE)

    def _watch(self, live: LiveIndex) -> None:
        if self.brain.enabled:
            backend = "polling" if self._distrusts_events else self._timing.backend
            live.watch(backend, self._on_change)

    async def _context(self, live: LiveIndex, caller: Caller, *, caught_up: bool) -> Context:
        checkout = await live.checkout(caught_up=caught_up, off=not self.brain.enabled)
        failing = not caught_up and live.ticker.failures
        return Context(
            live.brain,
            checkout,
            caller,
            pending_files=0 if caught_up else len(live.ticker.pending()),
            trouble=self.stats.last_error if failing else None,
            review=self.brain.review,
            touched=self.brain.touched,
            instructions=self.brain.instructions,
            notes=(*NOTE_FOLDERS, *self.brain.notes) if self.brain.enabled else (),
        )

    def _read_settings(self, settings: Settings) -> None:
        self.brain = settings.effective(self.name)
        self.roots = self.brain.named_roots()
        self._timing = settings.tending
        self._policy = settings.policy(self.brain)

    def _link_project(self) -> None:
        first_root = self.roots[0].path
        self.project = ProjectLink(self._services, self.name, first_root, self.brain.project)
        self.alerts = DaemonAlerts(self._services.ledger, self.project)

    def _in_background(self, job: str, work: Callable[[], Awaitable[None]]) -> asyncio.Task[None]:
        return self._spawn(contained(f"{job} of {self.name}", work))

    def _spawn(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        """A task that `stop` waits for."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task


def _holds_anything(root: Root) -> bool:
    """An empty folder may be where a disk is mounted."""
    return has_entries(root.path) and not obstacle_to(root.path)
