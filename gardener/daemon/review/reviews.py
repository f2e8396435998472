"""The reviews under way: those that a command runs, and those that follow a reconcile."""

import asyncio
from collections.abc import AsyncIterator, Hashable, Mapping, Sequence
from contextlib import asynccontextmanager
from datetime import datetime, timedelta
from typing import Any, Literal
from uuid import uuid4

import structlog
from cachetools import LRUCache
from pydantic import BaseModel, TypeAdapter

from brains.blocks.leases import current_lease
from brains.callers import REVIEWER, Caller, qualified
from brains.clock import utc_now
from brains.context import Context
from brains.errors import Forbidden, GardenerError, NotFound, Unavailable
from gardener.clients.reviewers import REVIEWERS, ask
from gardener.daemon.registry import Registry
from gardener.daemon.review.batch import DEFAULT_LIMIT, Batch, next_batch
from gardener.daemon.review.verdicts import ReviewReport, apply_verdicts
from gardener.daemon.schedules import contained
from gardener.daemon.supervisor import Supervisor
from gardener.home import write_private
from gardener.logs import explained

_BATCHES_KEPT = 8  # each holds a snapshot of an index
_ASK_AGAIN_AFTER = timedelta(days=30)
_LEASE_POLL_S = 5

_log = structlog.get_logger()


class ReviewLog(BaseModel):
    """What the daemon has lately spent on one brain."""

    started: list[datetime] = []
    asked: dict[str, datetime] = {}  # by a statement's fingerprint

    def as_of(self, now: datetime) -> "ReviewLog":
        return ReviewLog(
            started=[at for at in self.started if abs(now - at) < timedelta(days=1)],
            asked={key: at for key, at in self.asked.items() if abs(now - at) < _ASK_AGAIN_AFTER},
        )


_LOGS = TypeAdapter(dict[str, ReviewLog])


class Reviews:
    """A review has two steps, `begin` and `finish`. Between them, its reviewer runs."""

    def __init__(self, registry: Registry, member: str | None) -> None:
        self.phase: Literal["idle", "reviewing", "yielding"] = "idle"  # of the daemon's own
        self._registry = registry
        self._caller = Caller(qualified(REVIEWER, member))
        self._batches: LRUCache[tuple[str, str], Batch] = LRUCache(_BATCHES_KEPT)
        self._due: set[str] = set()
        self._wake = asyncio.Event()
        self._left_as: dict[str, Hashable] = {}  # each brain's state after its last review
        registry.background.after_reconcile.append(self._request)

    # For a command, which runs the reviewer as its own user

    async def begin(self, brain: str, limit: int) -> tuple[str, Batch]:
        """A batch, and the id under which its verdicts are taken."""
        async with self._open(brain) as context:
            id, batch = uuid4().hex, await next_batch(context, limit)
        self._batches[brain, id] = batch
        return id, batch

    async def finish(
        self, brain: str, id: str, verdicts: Sequence[Mapping[str, Any]], *, dry_run: bool
    ) -> ReviewReport:
        if (batch := self._batches.pop((brain, id), None)) is None:
            raise NotFound(
                "That review is over, or the daemon has restarted. Nothing was changed.",
                "Run it again.",
            )
        async with self._open(brain) as context:
            return await apply_verdicts(context, batch, verdicts, dry_run=dry_run)

    # For the setting `reviewer`

    async def run(self) -> None:
        """Reviews one brain at a time, until it is cancelled."""
        while await self._wake.wait():
            self._wake.clear()
            while self._due:
                await contained("review", self._review_next)
            self.phase = "idle"

    def _request(self, brain: str) -> None:
        self._due.add(brain)
        self._wake.set()
        if self.phase == "idle":
            self.phase = "reviewing"

    async def _review_next(self) -> None:
        supervisor = self._registry.supervisors.get(self._due.pop())
        if supervisor is None:
            return
        try:
            if not _is_on(supervisor) or await self._review(supervisor):
                supervisor.alerts.set("review_failed", "reviewer", None)
        except (GardenerError, OSError) as error:
            _log.warning("review_failed", brain=supervisor.name, error=explained(error))
            supervisor.alerts.set("review_failed", "reviewer", explained(error))

    async def _review(self, supervisor: Supervisor) -> bool:
        """False if none was called for."""
        name, folder = supervisor.name, supervisor.roots[0].path
        self._require_settings_outside_roots()
        log = self._read_logs().get(name, ReviewLog()).as_of(utc_now())
        if len(log.started) >= supervisor.brain.reviews_per_day:
            return False
        async with self._open(name) as context:
            # A review's own writes bring on a reconcile, which must not bring on another review.
            if not context.checkout.settled or self._left_as.get(name) == await _state(context):
                return False
            batch = await next_batch(context, DEFAULT_LIMIT, files=False, skip=log.asked)
        client = supervisor.brain.reviewer
        if client is None or not batch.statements or await self._is_leased(supervisor):
            return False
        log.started.append(utc_now())
        self._save(name, log)  # first, so that a crash cannot lead to more spending
        verdicts = await ask(REVIEWERS[client](folder), folder, batch.task)
        if not any(
            each.id == verdict.get("id") for each in batch.statements for verdict in verdicts
        ):
            raise Unavailable(f"The reviewer {client} gave no verdict, so nothing was changed.")
        while _is_on(supervisor) and await self._is_leased(supervisor):
            self.phase = "yielding"
            await asyncio.sleep(_LEASE_POLL_S)
            self.phase = "reviewing"
        if not _is_on(supervisor):
            return False
        async with self._open(name) as context:
            report = await apply_verdicts(context, batch, verdicts)
            self._left_as[name] = await _state(context)
        log.asked |= dict.fromkeys((each.fingerprint for each in batch.statements), utc_now())
        self._save(name, log)
        _log.info("reviewed", brain=name, reviewer=client, counts=report.counts)
        return True

    @asynccontextmanager
    async def _open(self, brain: str) -> AsyncIterator[Context]:
        """Like a reconcile, it waits for the index to the end, and leaves a cold brain cold."""
        supervisor = await self._registry.supervisor(brain, self._caller)
        async with supervisor.use(self._caller, None, warm=False) as context:
            yield context

    async def _is_leased(self, supervisor: Supervisor) -> bool:
        ledger = self._registry.services.ledger
        return await current_lease(ledger, await supervisor.project.project_id()) is not None

    def _require_settings_outside_roots(self) -> None:
        """Otherwise a pull could turn the reviewer on."""
        settings = self._registry.home.settings
        places = settings.resolve(), settings.parent.resolve()
        for supervisor in self._registry.supervisors.values():
            for root in supervisor.roots:
                if any(place.is_relative_to(root.path) for place in places):
                    raise Forbidden(
                        f"`reviewer` is ignored, since {settings} is inside the root {root.path}.",
                        "Move it out, or run `gardener review --agent` yourself.",
                    )

    def _read_logs(self) -> dict[str, ReviewLog]:
        file = self._registry.home.reviews
        try:
            return _LOGS.validate_json(file.read_bytes())
        except FileNotFoundError:
            return {}
        except ValueError:
            raise Unavailable(f"{file} is damaged, so no review is run.", "Delete it.") from None

    def _save(self, brain: str, log: ReviewLog) -> None:
        logs = _LOGS.dump_json(self._read_logs() | {brain: log})
        write_private(self._registry.home.reviews, logs.decode())


def _is_on(supervisor: Supervisor) -> bool:
    """Worktrees inherit the setting, and would each spend as much again."""
    brain = supervisor.brain
    return bool(brain.reviewer and brain.enabled and not brain.worktree_of)


async def _state(context: Context) -> Hashable:
    """It changes when a file or a memory does."""
    project_id = (await context.project()).project_id
    records = (await context.replica.sync()).records.values()
    changed_at = max((r.updated_at for r in records if r.project_id == project_id), default=None)
    files = context.checkout.snapshot.files
    return changed_at, hash(frozenset((key, file.digest) for key, file in files.items()))
