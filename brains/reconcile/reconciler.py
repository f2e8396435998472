"""Bringing the ledger's record of one brain up to date: read, plan, and commit if nothing moved."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal, get_args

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
from brains.anchors.evidence import Freshness
from brains.blocks.leases import live_lease
from brains.blocks.model import BlockMap, BlockMembers
from brains.blocks.store import raise_store_version, read_blocks, read_store_version
from brains.callers import DAEMON
from brains.claims.model import Support
from brains.context import Context
from brains.files.roots import Place
from brains.ledger.ledger import Transaction
from brains.ledger.tables import memories
from brains.memory.ageing import archive_long_refuted, record_touched
from brains.memory.appraisal import Appraisals
from brains.memory.backfill import backfill_claims
from brains.memory.explaining import RECONCILE_WAIT_S, find_commits
from brains.memory.model import Record
from brains.memory.replica import Cursor
from brains.reconcile.plan import CONFLICT, ReconcilePlan, Seen, plan
from brains.reconcile.record import Recorded, read_recorded, read_sequence, write_recorded

STALE_INSTRUCTION = "stale_instruction"
BAD_NOTE = "bad_note"

_FAILURES_SHOWN = 3

Inspector = Callable[[Context], Mapping[Topic, Finding | None]]
"""A source of alerts that close by themselves. It runs in a thread, on a settled checkout.

It returns all that it finds now, with None for a topic that it cannot check.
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
    complete: bool = True  # false if files were waiting to be read, so another pass is needed
    due_at: datetime | None = None  # when a memory's date calls for a pass, whatever else happens


@dataclass(frozen=True, slots=True)
class _Start:
    """What a plan starts from."""

    brain_id: str
    sequence: int
    drawn: BlockMap
    alerts: Mapping[Topic, StoredAlert]
    recorded: Recorded


def _stale_instructions(context: Context) -> dict[Topic, Finding | None]:
    """What `gardener check` finds in instruction files, as alerts."""
    # No line number: a line that only shifts must not undo an acknowledgement.
    findings = (
        Finding(
            STALE_INSTRUCTION,
            stale.subject,
            f"{Place(stale.root, stale.path)}: {stale.message}. See `gardener check`.",
            urgent=stale.kind == "lost",
        )
        for stale in context.brain.instructions.findings(context.checkout, context.instructions)
    )
    return {finding.topic: finding for finding in findings}


def _bad_notes(context: Context) -> dict[Topic, Finding | None]:
    """One alert for each file with a note that is not served."""
    findings = (
        Finding(BAD_NOTE, path, f"A note is not served. {' '.join(failures[:_FAILURES_SHOWN])}")
        for path, failures in context.brain.notes.failures.items()
    )
    return {finding.topic: finding for finding in findings}


class Reconciler:
    """The reconciles of one brain. It remembers its last pass, so the next costs what changed.

    `inspectors` are by the kind of alert that each finds. Instructions and notes always have one.
    """

    def __init__(self, inspectors: Mapping[str, Inspector] | None = None) -> None:
        self._inspectors = dict(inspectors or {})
        self._inspectors |= {STALE_INSTRUCTION: _stale_instructions, BAD_NOTE: _bad_notes}
        self._busy = asyncio.Lock()
        self._appraisals = Appraisals()
        self._cursor: Cursor | None = None
        self._notes_taken = 0  # the `seq` of the last change to a note
        self._appraised_for: tuple[str, str] | None = None  # the project, and `touched`
        self._members = BlockMembers()
        self._recorded: Recorded | None = None

    async def freshness(self, context: Context) -> dict[Freshness, int]:
        """How many of the project's current memories have each verdict here. Writes nothing."""
        await context.project()
        async with self._busy:
            await self._appraise(context)
            return {verdict: self._appraisals.freshness[verdict] for verdict in get_args(Freshness)}

    async def support(self, context: Context) -> dict[Support, int]:
        """The same, by support."""
        await context.project()
        async with self._busy:
            await self._appraise(context)
            return {support: self._appraisals.support[support] for support in get_args(Support)}

    async def stale(self, context: Context) -> list[Record]:
        """The memories and notes that call for an alert here, whether or not it is open yet."""
        await context.project()
        async with self._busy:
            await self._appraise(context)
            return self._appraisals.stale

    async def run(self, context: Context) -> Outcome:
        """One pass, which is tried again once if what it read has changed by its commit."""
        project = await context.project()
        await backfill_claims(context)
        async with self._busy:
            outcome = await self._attempt(context)
            if outcome.outcome == "conflict":
                outcome = replace(await self._attempt(context), attempts=2)
            if outcome.outcome == "conflict":
                await raise_alert(
                    context.ledger,
                    project.brain_id,
                    *CONFLICT,
                    "Blocks or memories changed twice while a reconcile was planning, so it wrote "
                    "nothing. It runs again after the next change, or with `gardener reconcile`.",
                )
            refuted, due_at = list(self._appraisals.refuted.values()), self._appraisals.due_at
            if outcome.complete and outcome.outcome in ("applied", "unchanged"):
                due_at = min(filter(None, (due_at, await self._age(context))), default=None)
        await find_commits(context, refuted, RECONCILE_WAIT_S)  # so that reads need not ask git
        return replace(outcome, due_at=due_at)

    async def _age(self, context: Context) -> datetime | None:
        known = self._appraisals
        await record_touched(context, known.touched)
        refuted = [known.records[id] for id, each in known.refuted.items() if not each.other_branch]
        return await archive_long_refuted(context, refuted)

    async def _attempt(self, context: Context) -> Outcome:
        start = await self._read(context)
        if start is None:
            return Outcome("yielded")
        context.brain.hints = start.recorded.places
        appraised = await self._appraise(context)
        seen, planned = await asyncio.to_thread(self._plan, context, start)
        if planned.is_empty:
            outcome = Outcome("unchanged")
        else:
            outcome = await self._commit(context, start, planned)
        return replace(outcome, appraised=appraised, complete=seen.coverage is not None)

    async def _read(self, context: Context) -> _Start | None:
        """None while a lease is live."""
        brain_id = (await context.project()).brain_id
        sequence = await context.ledger.sequence()
        async with context.ledger.reading() as connection:
            if await live_lease(
                connection, context.project_id, await context.ledger.now(connection)
            ):
                return None
            last_pass = await read_sequence(connection, brain_id)
            if self._recorded is None or self._recorded.sequence != last_pass:
                self._recorded = await read_recorded(connection, brain_id)
            return _Start(
                brain_id,
                sequence,
                await read_blocks(connection, context.project_id),
                await read_alerts(connection, brain_id),
                self._recorded,
            )

    async def _appraise(self, context: Context) -> int:
        if self._appraised_for != (context.project_id, context.touched):
            self._appraised_for, self._cursor = (context.project_id, context.touched), None
        notes = (await context.memories()).notes
        changed = await context.replica.changes(context.project_id, self._cursor)
        if changed.whole:
            self._appraisals, self._notes_taken = Appraisals(), 0
        self._appraisals.take(changed.records)
        if saved := list(notes.changed_after(self._notes_taken)):
            self._appraisals.take(saved)
            self._notes_taken = saved[0].seq
        # A note is served only while no memory of the ledger says the same.
        digests = {each.digest for record in changed.records for each in record.revisions}
        self._appraisals.take(note for digest in digests for note in notes.with_text(digest))
        self._cursor = changed.cursor
        return await asyncio.to_thread(self._appraisals.update, context)

    def _plan(self, context: Context, start: _Start) -> tuple[Seen, ReconcilePlan]:
        ratified, findings, coverage = start.drawn.ratified, self._appraisals.findings, None
        if context.checkout.settled:
            coverage = self._members.resolve(context.checkout, ratified)
            for inspect in self._inspectors.values():
                findings.update(inspect(context))
        else:
            findings.update({each: None for each in start.alerts if each.kind in self._inspectors})
        seen = Seen(findings, self._appraisals.places, coverage)
        return seen, plan(start.recorded, start.alerts, ratified, seen)

    async def _commit(self, context: Context, start: _Start, planned: ReconcilePlan) -> Outcome:
        outcome = Outcome(
            "applied",
            alerts_raised=len(planned.standing) + len(planned.events),
            alerts_closed=len(planned.closed),
            anchors_moved=len(planned.after.places.items() - planned.before.places.items()),
            boundaries_moved=planned.boundaries_moved,
        )
        # `writing` locks the row that taking a lease locks, so none can slip in after this check.
        async with context.ledger.writing(DAEMON) as tx:
            if await live_lease(tx.connection, context.project_id, tx.now):
                return Outcome("yielded")
            if await self._is_overtaken(tx, context, start, planned):
                return Outcome("conflict")
            untouched = tx.sequence == start.sequence
            alerts = start.alerts if untouched else await read_alerts(tx.connection, start.brain_id)
            sequence = await tx.audit(
                "reconcile",
                project_id=context.project_id,
                subject=start.brain_id,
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
            await write_alerts(tx, start.brain_id, changes)
            after = replace(planned.after, sequence=sequence)
            await write_recorded(tx.connection, start.brain_id, planned.before, after)
            if planned.boundaries_moved:
                await raise_store_version(tx, context.project_id)
        self._recorded, context.brain.hints = after, after.places
        return outcome

    async def _is_overtaken(
        self, tx: Transaction, context: Context, start: _Start, planned: ReconcilePlan
    ) -> bool:
        """Whether the blocks, the record, or a memory whose alert would change is not as read."""
        connection = tx.connection
        if await read_store_version(connection, context.project_id) != start.drawn.store_version:
            return True
        if await read_sequence(connection, start.brain_id) != start.recorded.sequence:
            return True
        subjects = {each.subject for each in planned.standing}
        subjects.update(each.subject for each in planned.closed)
        records = self._appraisals.records
        newer = select(memories.c.id, memories.c.seq).where(memories.c.seq > start.sequence)
        return any(
            id in subjects and id in records and records[id].seq != seq
            for id, seq in await connection.execute(newer)
        )
