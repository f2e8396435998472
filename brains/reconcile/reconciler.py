"""Bringing the ledger's record of one brain up to date: read, plan, and commit if nothing moved."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal, get_args

import anyio
import anyio.to_thread
from sqlalchemy import select

from brains.alerts import (
    Finding,
    StoredAlert,
    Topic,
    raise_alert,
    read_alerts,
    triage,
    write_alerts,
)
from brains.anchors.evidence import Freshness, Place
from brains.blocks.leases import live_lease
from brains.blocks.members import BlockMembers
from brains.blocks.model import BlockMap
from brains.blocks.store import raise_store_version, read_blocks, read_store_version
from brains.callers import DAEMON
from brains.clock import Clock, utc_now
from brains.ledger.ledger import Ledger, Transaction
from brains.ledger.tables import memories
from brains.memory.store import Cursor, Memories
from brains.memory.viewpoint import Viewpoint
from brains.reconcile.appraisal import Appraisals
from brains.reconcile.plan import (
    CONFLICT,
    ReconcilePlan,
    Recorded,
    Seen,
    plan,
    read_recorded,
    read_sequence,
    write_recorded,
)

Inspector = Callable[[Viewpoint], Mapping[Topic, Finding | None]]
"""Another source of alerts that close by themselves. It runs in a thread, on a settled checkout.

It returns all that it finds now, with None for a topic that it cannot judge.
"""


@dataclass(frozen=True, slots=True)
class Outcome:
    outcome: Literal["applied", "unchanged", "yielded", "conflict"]
    attempts: int = 1
    appraised: int = 0  # memories that had to be looked at again
    alerts_raised: int = 0
    alerts_closed: int = 0
    anchors_moved: int = 0
    boundaries_moved: int = 0
    complete: bool = True  # false if files were waiting to be read, so another pass is owed
    due_at: datetime | None = None  # when a memory's date calls for a pass, whatever else happens


@dataclass(frozen=True, slots=True)
class _Start:
    """What a plan starts from."""

    sequence: int
    drawn: BlockMap
    alerts: Mapping[Topic, StoredAlert]
    recorded: Recorded


class Reconciler:
    """One for each brain. It remembers its last pass, so that the next costs only what changed."""

    def __init__(
        self,
        ledger: Ledger,
        memories: Memories,
        *,
        inspectors: Mapping[str, Inspector] | None = None,  # by the kind of alert that each finds
        clock: Clock = utc_now,
    ) -> None:
        self._ledger = ledger
        self._memories = memories
        self._inspectors = inspectors or {}
        self._clock = clock
        self._busy = anyio.Lock()
        self._survey = Appraisals()
        self._mark: Cursor | None = None
        self._membership = BlockMembers()
        self._recorded: Recorded | None = None

    async def hints(self, brain_id: str) -> Mapping[Place, Place]:
        """Where cited code was last found, for `Viewpoint.hints`. Only the first call reads."""
        if self._recorded is None:
            async with self._ledger.reading() as connection:
                self._recorded = await read_recorded(connection, brain_id)
        return self._recorded.places

    async def freshness(self, view: Viewpoint) -> dict[Freshness, int]:
        """How many of the project's current memories have each verdict here. Writes nothing."""
        async with self._busy:
            await self._update_survey(view)
            return {verdict: self._survey.freshness[verdict] for verdict in get_args(Freshness)}

    async def run(self, view: Viewpoint) -> Outcome:
        async with self._busy:
            outcome = await self._attempt(view)
            if outcome.outcome == "conflict":
                outcome = replace(await self._attempt(view), attempts=2)
            if outcome.outcome == "conflict":
                await raise_alert(
                    self._ledger,
                    view.brain_id,
                    *CONFLICT,
                    "Blocks or memories changed twice while a reconcile was planning, so it wrote "
                    "nothing. It runs again after the next change, or with `gardener reconcile`.",
                )
            return replace(outcome, due_at=self._survey.due_at)

    async def _attempt(self, view: Viewpoint) -> Outcome:
        snapshot = await self._read(view)
        if snapshot is None:
            return Outcome("yielded")
        view = replace(view, hints=snapshot.recorded.places)
        appraised = await self._update_survey(view)
        seen, planned = await anyio.to_thread.run_sync(self._plan, view, snapshot)
        if planned.is_empty:
            outcome = Outcome("unchanged")
        else:
            outcome = await self._commit(view, snapshot, planned)
        return replace(outcome, appraised=appraised, complete=seen.coverage is not None)

    async def _read(self, view: Viewpoint) -> _Start | None:
        """None while a lease is live."""
        sequence = await self._ledger.sequence()
        async with self._ledger.reading() as connection:
            if await live_lease(connection, view.project_id, await self._ledger.now(connection)):
                return None
            last_pass = await read_sequence(connection, view.brain_id)
            if self._recorded is None or self._recorded.sequence != last_pass:
                self._recorded = await read_recorded(connection, view.brain_id)
            return _Start(
                sequence,
                await read_blocks(connection, view.project_id),
                await read_alerts(connection, view.brain_id),
                self._recorded,
            )

    async def _update_survey(self, view: Viewpoint) -> int:
        changed = await self._memories.records(view.project_id, since=self._mark)
        if changed.whole:
            self._survey = Appraisals()
        self._survey.take(changed.records)
        self._mark = changed.mark
        return await anyio.to_thread.run_sync(self._survey.update, view, self._clock())

    def _plan(self, view: Viewpoint, snapshot: _Start) -> tuple[Seen, ReconcilePlan]:
        ratified, findings, coverage = snapshot.drawn.ratified, self._survey.findings, None
        if view.checkout.settled:
            coverage = self._membership.resolve(view.checkout, ratified)
            for inspect in self._inspectors.values():
                findings.update(inspect(view))
        else:
            findings.update(
                {each: None for each in snapshot.alerts if each.kind in self._inspectors}
            )
        seen = Seen(findings, self._survey.places, coverage)
        return seen, plan(snapshot.recorded, snapshot.alerts, ratified, seen)

    async def _commit(self, view: Viewpoint, snapshot: _Start, planned: ReconcilePlan) -> Outcome:
        outcome = Outcome(
            "applied",
            alerts_raised=len(planned.standing) + len(planned.events),
            alerts_closed=len(planned.closed),
            anchors_moved=len(planned.after.places.items() - planned.before.places.items()),
            boundaries_moved=planned.boundaries_moved,
        )
        # `writing` locks the row that taking a lease locks, so none can slip in after this check.
        async with self._ledger.writing(DAEMON) as tx:
            if await live_lease(tx.connection, view.project_id, tx.now):
                return Outcome("yielded")
            if await self._is_overtaken(tx, view, snapshot, planned):
                return Outcome("conflict")
            untouched = tx.sequence == snapshot.sequence
            alerts = (
                snapshot.alerts if untouched else await read_alerts(tx.connection, view.brain_id)
            )
            sequence = await tx.audit(
                "reconcile",
                project_id=view.project_id,
                subject=view.brain_id,
                alerts_raised=outcome.alerts_raised,
                alerts_closed=outcome.alerts_closed,
                anchors_moved=outcome.anchors_moved,
                boundaries_moved=outcome.boundaries_moved,
            )
            changes = triage(
                alerts,
                standing=planned.standing,
                events=planned.events,
                closed=planned.closed,
                now=tx.now,
                sequence=sequence,
            )
            await write_alerts(tx, view.brain_id, changes)
            after = replace(planned.after, sequence=sequence)
            await write_recorded(tx.connection, view.brain_id, planned.before, after)
            if planned.boundaries_moved:
                await raise_store_version(tx, view.project_id)
        self._recorded = after
        return outcome

    async def _is_overtaken(
        self, tx: Transaction, view: Viewpoint, snapshot: _Start, planned: ReconcilePlan
    ) -> bool:
        """Whether the blocks, the record, or a memory whose alert would change is not as read."""
        connection = tx.connection
        if await read_store_version(connection, view.project_id) != snapshot.drawn.store_version:
            return True
        if await read_sequence(connection, view.brain_id) != snapshot.recorded.sequence:
            return True
        subjects = {each.subject for each in planned.standing}
        subjects.update(each.subject for each in planned.closed)
        records = self._survey.records
        newer = select(memories.c.id, memories.c.seq).where(memories.c.seq > snapshot.sequence)
        return any(
            id in subjects and id in records and records[id].seq != seq
            for id, seq in await connection.execute(newer)
        )
