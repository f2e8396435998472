"""The verbs that read memories by id or by status, and how a record is shown to a caller."""

import asyncio
import json
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import get_args

from sqlalchemy import select

from brains.anchors.evidence import Evidence, Freshness, Verdict
from brains.anchors.history import CHANGED_LINES
from brains.claims.model import Support, suggestion
from brains.context import Context
from brains.ledger.tables import audit
from brains.memory import decisions
from brains.memory.explaining import (
    LIST_WAIT_S,
    SEARCH_WAIT_S,
    find_commits,
    support_reason,
    with_commits,
)
from brains.memory.freshness import Assessment, JudgedClaim, assess_all
from brains.memory.model import (
    WAITING,
    Anchor,
    CheckedClaim,
    CurrentStatus,
    Event,
    History,
    Kind,
    Memory,
    Page,
    Record,
    Status,
    Version,
    how_to_approve,
    one_of,
)
from brains.memory.serving import admits, in_scope, visible


async def get_memory(context: Context, id: str) -> Memory:
    """One memory, with what changed in its code."""
    context = await context.inspect()
    return await show_with_changes(context, visible(context, (await context.memories()).get(id)))


async def memory_history(context: Context, id: str) -> History:
    """A memory's texts, and what the audit chain says of it."""
    context = await context.inspect()
    record = visible(context, (await context.memories()).get(id))
    query = select(audit).where(audit.c.subject == id).order_by(audit.c.sequence)
    async with context.ledger.reading() as connection:
        events = [
            Event(row.sequence, row.at, row.actor, row.action, json.loads(row.detail))
            for row in await connection.execute(query)
        ]
    versions = [
        Version(
            revision=each.number,
            text="" if each.withdrawn else each.text,
            author=each.author,
            recorded_at=each.recorded_at,
            retired_at=each.retired_at,
            anchors=tuple(citation.evidence[0].ref for citation in each.citations),
        )
        for each in record.revisions
    ]
    return History(versions, await decisions.explained(context, record, events))


async def list_memories(
    context: Context,
    *,
    status: Status = "active",
    freshness: Collection[Freshness] = (),
    support: Collection[Support] = (),
    kind: Kind | None = None,
    limit: int = 100,
    offset: int = 0,
) -> Page[Memory]:
    """A page of memories, newest first. Filtered by freshness or support, refuted ones lead."""
    one_of("status", status, get_args(Status))
    for each in support:
        one_of("support", each, get_args(Support))
    context = await context.inspect()
    records = [
        record
        for record in (await context.memories()).all()
        if record.status == status
        and kind in (None, record.kind)
        # An expired memory is not listed as active while it waits to be archived.
        and not (status == "active" and record.valid_until and record.valid_until <= context.now)
        and admits(context, record)
    ]
    records.sort(key=lambda record: record.recorded_at)
    records.reverse()
    if not freshness and not support:
        page = await show_all(context, records[offset : offset + limit], LIST_WAIT_S)
        return Page(page, len(records))
    chosen = [
        (record, assessed)
        for record, assessed in zip(records, await assess_all(context, records), strict=True)
        if (not freshness or assessed.freshness in freshness)
        and (not support or assessed.support in support)
    ]
    chosen.sort(key=lambda pair: urgency(pair[1]))
    page = await show_assessed(context, chosen[offset : offset + limit], LIST_WAIT_S)
    return Page(page, len(chosen))


def urgency(assessed: Assessment) -> tuple[bool, bool]:
    """A key that sorts refuted memories first, and of those the ones that state something false."""
    return assessed.support != "refuted", not (assessed.failed or assessed.lost)


async def governing(context: Context) -> list[Memory]:
    """The pinned memories, then the constraints, by authority."""
    await context.project()
    records = [record for record in await context.replica.governing() if admits(context, record)]
    return await show_all(context, sorted(records, key=lambda record: -record.rank))


async def current_statuses(context: Context, ids: Collection[str]) -> list[CurrentStatus]:
    """What became of memories that the caller was given earlier."""
    if not ids:
        await context.project()
        return []
    held = await context.memories(only=ids)
    known = {
        id: record if record and in_scope(context, record.scope_key) else None
        for id in ids
        for record in (held.get(id),)
    }
    served = [record for record in known.values() if record and admits(context, record)]
    memories = {memory.id: memory for memory in await show_all(context, served)}
    return [
        CurrentStatus(id, record.status if record else None, memories.get(id))
        for id, record in known.items()
    ]


def show(context: Context, record: Record, assessed: Assessment) -> Memory:
    """The one place where a `Memory` is made. A caller who is not admitted gets no text."""
    revision, admitted = assessed.revision, admits(context, record)
    assessed = with_commits(context, assessed)
    claims = (_claim(context, each) for each in assessed.claims if not each.claim.absent)
    anchors = map(partial(_anchor, context), assessed.evidence, assessed.verdicts)
    return Memory(
        id=record.id,
        revision=revision.number,
        text=revision.text if admitted else "",
        kind=record.kind,
        scope=record.scope,
        status=record.status,
        author=revision.author,
        authority=record.authority,
        freshness=assessed.freshness,
        anchors=tuple(anchors) if admitted else (),
        conflicts=tuple(other.id for other in _linked(context, record, "conflict")),
        duplicates=tuple(other.id for other in _linked(context, record, "duplicate")),
        judgements=revision.judgements,
        project_id=record.project_id,
        recorded_at=revision.recorded_at,
        pinned=record.pinned,
        valid_from=record.valid_from,
        valid_until=record.valid_until,
        revisit_when=_revisit_when(record) if admitted else None,
        supersedes=record.supersedes,
        superseded_by=record.superseded_by,
        proposal=record.proposal,
        origin=record.origin if admitted else None,
        file=record.file,
        seen=assessed.seen,
        state=decisions.state_of(context.replica.index, record),
        support=assessed.support,
        support_reason=support_reason(assessed) if admitted else None,
        suggestion=_suggestion(assessed) if admitted else None,
        changed_lines=_changed_lines(assessed) if admitted else None,
        claims=tuple(claims) if admitted else (),
        note=_note(record),
    )


async def show_all(
    context: Context, records: Sequence[Record], wait_s: float = SEARCH_WAIT_S
) -> list[Memory]:
    assessments = await assess_all(context, records)
    return await show_assessed(context, list(zip(records, assessments, strict=True)), wait_s)


async def show_assessed(
    context: Context, pairs: Sequence[tuple[Record, Assessment]], wait_s: float = SEARCH_WAIT_S
) -> list[Memory]:
    """`wait_s` is how long git may take to name the commits that refuted them."""
    await find_commits(context, [assessed for _, assessed in pairs], wait_s)
    return [show(context, *pair) for pair in pairs]


async def show_with_changes(context: Context, record: Record) -> Memory:
    """The memory with a diff of its cited code, which may take several runs of git."""
    [assessed] = await assess_all(context, [record])
    await find_commits(context, [assessed], None)
    memory = show(context, record, assessed)
    if assessed.freshness in ("fresh", "unanchored") or not memory.anchors:
        return memory
    explain = partial(context.code_change, text=memory.text)
    changes = await asyncio.to_thread(list, map(explain, assessed.evidence, assessed.verdicts))
    # Of several commits that edited the code, the one that broke a claim in its file is to blame.
    broke = {claim.path: claim.commit for claim in reversed(memory.claims) if claim.commit}
    anchors = (
        replace(
            anchor,
            diff=change.diff or None,
            commit=change.commit and broke.get(anchor.path, change.commit),
        )
        for anchor, change in zip(memory.anchors, changes, strict=True)
    )
    return replace(memory, anchors=tuple(anchors))


def _linked(context: Context, record: Record, kind: str) -> list[Record]:
    """The memories linked to this one that are served to the caller."""
    if not record.links:
        return []
    others = map(context.replica.index.records.get, record.linked(kind))
    return [
        other
        for other in others
        if other and admits(context, other) and (other.status == "active" or context.historical)
    ]


def _anchor(context: Context, evidence: Evidence, verdict: Verdict) -> Anchor:
    place = verdict.place or evidence.place
    return Anchor(
        ref=evidence.ref,
        root=place.key(context.checkout.roots).root,
        path=place.path,
        symbol=place.symbol,
        freshness=verdict.freshness,
        lost=verdict.lost,
        start_line=verdict.start_line,
        end_line=verdict.end_line,
        reason=verdict.reason,
        other_branch=verdict.other_branch,
    )


def _claim(context: Context, tested: JudgedClaim) -> CheckedClaim:
    claim, verdict = tested
    place = verdict.place or claim.place or claim.within
    if claim.kind == "path" and claim.within and (verdict.holds or not verdict.place):
        place = claim.within  # not the file that showed a folder to exist
    return CheckedClaim(
        claim.quote,
        claim.kind,
        verdict.holds,
        root=place.key(context.checkout.roots).root if place else None,
        path=place.path if place else None,
        line=verdict.line,
        reason=verdict.reason,
        commit=verdict.commit,
        other_branch=verdict.other_branch,
    )


def _suggestion(assessed: Assessment) -> str | None:
    if assessed.support != "refuted":
        return None
    claims, verdicts = [c for c, _ in assessed.claims], [v for _, v in assessed.claims]
    return suggestion(assessed.revision.text, claims, verdicts)


def _changed_lines(assessed: Assessment) -> str | None:
    if assessed.support != "touched":
        return None
    changed = "\n".join(filter(None, (verdict.changed_lines for verdict in assessed.verdicts)))
    return "\n".join(changed.split("\n")[:CHANGED_LINES]) or None


def _revisit_when(record: Record) -> str | None:
    if record.revisit_at:
        return record.revisit_at.isoformat()
    return record.revisit_on.ref if record.revisit_on else None


def _note(record: Record) -> str | None:
    if record.status in WAITING:
        return f"{record.wait_reason} {how_to_approve(record.id, record.proposal)}"
    if record.disputed:
        return "An agent has doubted it, and a person will see that in `gardener review`."
    return record.wait_reason
