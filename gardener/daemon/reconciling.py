"""One brain's reconciles: whether one is owed, running it, and what follows from its outcome."""

import asyncio
from collections.abc import Callable
from contextlib import nullcontext
from datetime import datetime
from typing import TYPE_CHECKING

import structlog

from brains.clock import utc_now
from brains.errors import Conflict, GardenerError, Unavailable
from brains.reconcile.reconciler import Outcome
from gardener.daemon.observed import explained
from gardener.daemon.quiet import QuietWindow

if TYPE_CHECKING:
    from gardener.daemon.supervisor import Supervisor

_OVERDUE = (
    "Files have kept changing for an hour, so alerts and blocks may be out of date. "
    "Run `gardener reconcile`."
)

_log = structlog.get_logger()


class Reconciling:
    """`visiting` is shared by all brains: one write may owe a reconcile to many cold ones."""

    def __init__(
        self, supervisor: "Supervisor", window_s: Callable[[], float], visiting: asyncio.Lock
    ) -> None:
        self.quiet = QuietWindow(window_s, self._when_quiet, lambda: self._overdue(_OVERDUE))
        self._supervisor = supervisor
        self._visiting = visiting
        self._running = asyncio.Lock()
        self._next_date: datetime | None = None  # on which a memory expires or is to be revisited
        self._waiting = asyncio.create_task(self.quiet.run())

    def owe(self) -> None:
        if self._supervisor.brain.enabled:
            self.quiet.owe()

    def owe_if_a_date_has_come(self) -> None:
        if self._next_date and self._next_date <= utc_now():
            self.owe()

    async def run(self) -> Outcome:
        supervisor = self._supervisor
        if not supervisor.brain.enabled:
            raise Conflict(
                f"The brain {supervisor.name} is off, so nothing about it can be checked.",
                f"Turn it on with `gardener brain enable {supervisor.name}`.",
            )
        try:
            async with self._running, supervisor.view(None, warm=False) as view:
                if view.checkout.lag.behind:
                    raise Unavailable(f"The index is behind its files. {view.trouble or ''}")
                self.quiet.forgive()
                outcome = await view.reconcile()
                await supervisor.tidy()
        except BaseException as error:  # a caller who gives up must not take the debt along
            if isinstance(error, Exception):
                supervisor.observed.reconciled("error", utc_now())
            self.owe()
            raise
        supervisor.observed.reconciled(outcome.outcome, utc_now())
        self._next_date = outcome.due_at
        if outcome.outcome == "yielded":
            self.owe()
        else:
            self._overdue(None)
        _log.debug("reconciled", brain=supervisor.name, outcome=outcome.outcome)
        return outcome

    async def stop(self) -> None:
        self._waiting.cancel()
        await asyncio.wait([self._waiting])

    async def _when_quiet(self) -> None:
        try:
            async with nullcontext() if self._supervisor.warm else self._visiting:
                await self.run()
        except Exception as error:
            _log.warning(
                "reconcile_failed",
                brain=self._supervisor.name,
                error=explained(error),
                exc_info=not isinstance(error, GardenerError),
            )

    def _overdue(self, message: str | None) -> None:
        self._supervisor.alarms.set("reconcile_overdue", "reconcile", message)
