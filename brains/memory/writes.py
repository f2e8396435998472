"""The verbs that change memories.

A verb's `revision`, `seen` and `state` are those that the caller read: if the text, the cited code
or anything else that was shown has changed since, it raises `Conflict`. None skips that check.
"""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import datetime

from brains.anchors.capture import recapture
from brains.anchors.evidence import STALE, Evidence, Verdict
from brains.claims.checker import take_claims
from brains.context import Context
from brains.errors import Conflict, InvalidInput, Unavailable
from brains.files.roots import Place
from brains.memory import decisions, gate, lifecycle, refusals
from brains.memory.appraisal import close_settled_alerts
from brains.memory.decisions import Rationale
from brains.memory.freshness import Assessment, assess_all, revisit_due
from brains.memory.grounds import Grounds, fitting_anchors, take_grounds
from brains.memory.index import MemoryIndex
from brains.memory.model import (
    LIVE,
    WAITING,
    Citation,
    Draft,
    Memory,
    MemoryLink,
    Proposal,
    Record,
    Refusal,
)
from brains.memory.reads import show_all
from brains.memory.review import linked_group
from brains.memory.serving import refuse_note, visible
from brains.memory.succession import offer_to_supersede
from brains.memory.transaction import MemoryTransaction, transaction

# Through the gate, for any caller


async def remember(context: Context, draft: Draft, *, dry_run: bool = False) -> Memory:
    """Offer a new memory. Its status says whether it is served, waits, or was rejected."""
    if draft.supersedes:
        await refuse_note(context, draft.supersedes)
    admission = await gate.admit(context, draft, dry_run=dry_run)
    memory = await _admitted(context, admission)
    if memory.status not in ("active", "pending") or memory.supersedes or admission.repeat:
        return memory
    offer = await offer_to_supersede(context, admission.record)
    return replace(memory, note=" ".join(filter(None, (offer, memory.note))) or None)


async def verify(
    context: Context,
    id: str,
    revision: int | None = None,
    *,
    seen: str | None = None,
    state: str | None = None,
    revisit_when: str | None = None,
    reason: str | None = None,
    evidence: Sequence[str] = (),
) -> Memory:
    """Say that a memory is still true, and add the present code and claims to its grounds."""
    record = await _active(context, id, state)
    assessed = await _reviewed(context, record, revision, seen)
    _require_checked(context, record, assessed)
    # A claim that cannot be tested would be left out of the new set, and so never refute again.
    for claim, verdict in assessed.claims:
        if verdict.state == "unknown":
            raise Unavailable(
                f"{claim.description} cannot be checked now: {verdict.reason}.",
                "Try again once it can be.",
            )
    draft = Draft(
        assessed.revision.text, record.kind, scope=record.scope, revisit_when=revisit_when
    )
    amendment = gate.Amendment(
        record,
        Proposal("verify", record.id, assessed.revision.number),
        lambda _: _present_grounds(context, record, assessed),
        Rationale.checked(reason, evidence),
        state,
        retires=await asyncio.to_thread(revisit_due, context, record) is not None,
    )
    return await _admitted(context, await gate.admit(context, draft, amendment))


async def correct(
    context: Context,
    id: str,
    revision: int | None,
    text: str | None,
    *,
    anchors: Sequence[str] | None = None,
    seen: str | None = None,
    state: str | None = None,
    reason: str | None = None,
    evidence: Sequence[str] = (),
) -> Memory:
    """Give a memory a new text. Without `anchors`, it cites what the old one did.

    Without a text, the old one is given the new anchors.
    """
    if text is None and anchors is None:
        raise InvalidInput("A correction needs a text, or anchors.")
    record = await _active(context, id, state)
    assessed = await _reviewed(context, record, revision, seen)
    if anchors is None or record.project_id != context.project_id:
        _require_checked(context, record, assessed)
    if anchors and record.project_id != context.project_id:
        raise _elsewhere(record)
    refs = _present_refs(assessed) if anchors is None else anchors
    amendment = gate.Amendment(
        record,
        Proposal("correct", record.id, assessed.revision.number),
        lambda stored: take_grounds(context, record.scope, stored, refs),
        Rationale.checked(reason, evidence),
        state,
        retires=assessed.freshness not in STALE,
    )
    draft = Draft(assessed.revision.text if text is None else text, record.kind, refs, record.scope)
    return await _admitted(context, await gate.admit(context, draft, amendment))


async def retire(
    context: Context,
    id: str,
    revision: int | None = None,
    *,
    seen: str | None = None,
    state: str | None = None,
    reason: str | None = None,
    evidence: Sequence[str] = (),
) -> Memory:
    """Archive a memory that no longer holds. Unlike `forget`, it refuses no text.

    An agent does so alone only to an agent's memory that is refuted or touched. Otherwise the
    answer is a proposal.
    """
    record = await _active(context, id, state)
    assessed = await _reviewed(context, record, revision, seen)
    hold = None
    if not context.caller.is_operator and not record.needs_person_to_retire:
        if assessed.support not in ("refuted", "touched"):
            hold = "It retires a memory that is neither refuted nor touched."
        elif assessed.other_branch:
            hold = "It retires a memory that was written on another branch."
    amendment = gate.Amendment(
        record,
        Proposal("retire", record.id, assessed.revision.number),
        lambda _: Grounds(),
        Rationale.checked(reason, evidence),
        state,
    )
    draft = Draft(assessed.revision.text, record.kind, scope=record.scope, hold=hold)
    admission = await gate.admit(context, draft, amendment)
    memory = await _answer(context, admission.record, admission.decision)
    return replace(memory, repeat=admission.repeat, note=admission.note or memory.note)


# With no new text, for any caller


async def feedback(
    context: Context,
    id: str,
    revision: int | None = None,
    *,
    helpful: bool,
    seen: str | None = None,
    state: str | None = None,
) -> Memory:
    """Raise or lower a memory's authority."""
    async with _changing(context, id, revision, seen, state) as (edit, record):
        lifecycle.require_active(record)
        voted = (lifecycle.confirmed if helpful else lifecycle.doubted)(record, context.caller)
        if voted != record:
            record = await edit.save(voted, "feedback", helpful=helpful, authority=voted.authority)
    return await _answer(context, record)


async def supersede(
    context: Context,
    id: str,
    revision: int | None = None,
    *,
    by: str,
    seen: str | None = None,
    state: str | None = None,
) -> Memory:
    """End a memory in favour of the memory `by`."""
    async with _changing(context, id, revision, seen, state) as (edit, record):
        successor = visible(await context.inspect(), edit.get(by))
        record = await lifecycle.replace_with(context, edit, record, successor)
        await decisions.store(edit, id)
    return await _answer(context, record, edit.decision)


# For operators


async def approve(
    context: Context,
    id: str,
    revision: int | None = None,
    *,
    seen: str | None = None,
    state: str | None = None,
) -> Memory:
    """Serve what waits. It also restores a memory that ended, or whose refusal was lifted."""
    context.caller.require_operator("approve a memory")
    async with _changing(context, id, revision, seen, state) as (edit, record):
        record = await lifecycle.activate(edit, await _approvable(edit, record), "approve")
        await decisions.store(edit, record.id)
    return await _answer(context, record, edit.decision)


async def keep(
    context: Context,
    id: str,
    revision: int | None = None,
    *,
    only: bool = False,
    seen: str | None = None,
    state: str | None = None,
) -> Memory:
    """Dismiss a dispute, and the marks of conflict or duplication.

    All those memories stay, or with `only`, this one supersedes the others.
    """
    context.caller.require_operator("settle a dispute")
    async with _changing(context, id, revision, seen, state) as (edit, record):
        lifecycle.require_active(record)
        group = linked_group(edit.index, record, context.project_id)
        for other in group if only else ():
            await lifecycle.replace_with(context, edit, other, record)
            record = edit.saved[id]
        for member in [] if only else [record, *group]:
            links = frozenset(MemoryLink(link.other_id, "distinct") for link in member.links)
            for link in sorted(links - member.links, key=lambda link: link.other_id):
                lifecycle.link_to(edit, link.other_id, MemoryLink(member.id, "distinct"))
                if member is not record:
                    lifecycle.link_to(edit, member.id, link)
        links = frozenset(MemoryLink(link.other_id, "distinct") for link in record.links)
        kept = replace(record, approved=True, disputed=False, links=links)
        record = await edit.save(kept, "keep")
        await decisions.store(edit, id)
    return await _answer(context, record, edit.decision)


async def pin(
    context: Context,
    id: str,
    revision: int | None = None,
    *,
    pinned: bool = True,
    seen: str | None = None,
    state: str | None = None,
) -> Memory:
    """Put a memory above all that are not pinned, and beyond what an agent can change alone."""
    context.caller.require_operator("pin a memory")
    async with _changing(context, id, revision, seen, state) as (edit, record):
        lifecycle.require_active(record)
        if record.pinned != pinned:
            record = await edit.save(replace(record, pinned=pinned), "pin" if pinned else "unpin")
        await decisions.store(edit, id)
    return await _answer(context, record, edit.decision)


async def reject(
    context: Context,
    id: str,
    revision: int | None = None,
    *,
    seen: str | None = None,
    state: str | None = None,
) -> Memory:
    """Turn one memory down. Its text stays in service where another memory already has it."""
    context.caller.require_operator("reject a memory")
    async with _changing(context, id, revision, seen, state) as (edit, record):
        digests = {each.digest for each in record.standing()} - _digests_of_target(
            edit.index, record
        )
        rejected = await lifecycle.end(edit, record, "rejected")
        await lifecycle.close_proposals(edit, record.id)
        for digest in sorted(digests):
            refusal = refusals.refusal_of(record, digest, "rejected", edit.caller.name, edit.now)
            await _refuse(edit, refusal)
        await decisions.store(edit, id)
    return await _answer(context, rejected, edit.decision)


async def forget(
    context: Context,
    id: str,
    revision: int | None = None,
    *,
    purge: bool = False,
    seen: str | None = None,
    state: str | None = None,
) -> Memory:
    """End a memory, what was proposed for it, and every copy of its texts within its scope.

    `purge` also erases the texts.
    """
    context.caller.require_operator("forget a memory")
    async with _changing(context, id, revision, seen, state) as (edit, record):
        refused, copies = _forgetting(edit.index, record, edit.caller.name, edit.now)
        for member in [record, *edit.index.proposals_for(record.id)]:
            await lifecycle.end(edit, member, "forgotten", purge=purge)
        for refusal in refused:
            await _refuse(edit, refusal)
        for copy in copies:
            present = edit.saved.get(copy.id, copy)
            await lifecycle.withdraw(edit, present, [each.digest for each in refused], purge=purge)
        if not purge:
            await decisions.store(edit, id)
    memory = await _answer(context, edit.saved[id], edit.decision)
    return await _scrubbed(context, record, memory) if purge else memory


async def ended_by_forgetting(context: Context, id: str) -> list[Memory]:
    """The other served or waiting memories that forgetting this would end, or take a text from."""
    context.caller.require_operator("forget a memory")
    context = await context.inspect()
    await refuse_note(context, id)
    index = await context.replica.sync()
    record = visible(context, index.records.get(id))
    refused, copies = _forgetting(index, record, context.caller.name, context.now)
    digests = {each.digest for each in refused}
    copies = [copy for copy in copies if any(each.digest in digests for each in copy.standing())]
    others = [each for each in (*copies, *index.proposals_for(id)) if each.status in LIVE]
    return await show_all(replace(context, all_projects=True), others)


async def undo(context: Context, id: str, decision: int | None = None) -> Memory:
    """Reverse all that one decision did. Without its number, the latest on this memory."""
    context.caller.require_operator("undo a decision")
    async with _changing(context, id, None, None, None) as (edit, _):
        if (found := await decisions.find(edit, id, decision)) is None:
            raise Conflict(
                f"There is no such decision on {id} to undo.", "It may be undone already."
            )
        await decisions.reverse(edit, found)
    return await _answer(context, edit.saved[id])


async def restore(
    context: Context,
    id: str,
    revision: int | None = None,
    *,
    seen: str | None = None,
    state: str | None = None,
) -> Memory:
    """Bring back a memory that has ended, and lift the refusals of its text.

    One that was forgotten or rejected while it waited for a person waits again.
    """
    context.caller.require_operator("restore a memory")
    async with _changing(context, id, revision, seen, state) as (edit, record):
        if record.status in LIVE:
            raise Conflict(f"{id} is {record.status}, so there is nothing to restore.")
        ending = await decisions.find(edit, id) if not record.servable else None
        if ending and ending.memories[id][0]["status"] in LIVE and ending.is_reversible(edit):
            await decisions.reverse(edit, ending)
        else:
            digests = [each.digest for each in record.standing()]
            standing = await refusals.of_texts(edit.tx.connection, digests)
            # One of a wider scope was made for other memories too, and is lifted on its own.
            own = [r.id for r in standing if refusals.covers(r, record) and r.scope == record.scope]
            await refusals.lift_all(edit.tx, own)
            await lifecycle.activate(edit, await _approvable(edit, record), "approve")
            if not own:
                await decisions.store(edit, id)
    return await _answer(context, edit.saved[id], edit.decision)


# What the verbs share


async def _active(context: Context, id: str, state: str | None) -> Record:
    context = await context.inspect()
    await refuse_note(context, id)
    index = await context.replica.sync()
    record = visible(context, index.records.get(id))
    decisions.require_state(context, index, record, state)
    lifecycle.require_active(record)
    return record


@asynccontextmanager
async def _changing(
    context: Context, id: str, revision: int | None, seen: str | None, state: str | None
) -> AsyncIterator[tuple[MemoryTransaction, Record]]:
    context = await context.inspect()
    await refuse_note(context, id)
    index = await context.replica.sync()
    read = visible(context, index.records.get(id))
    decisions.require_state(context, index, read, state)
    # Before the ledger is locked, since this may parse files and run git.
    if seen is not None or len(read.revisions) > 1 or revision not in (None, 1):
        await _reviewed(context, read, revision, seen)
    async with transaction(context.replica, context.caller) as edit:
        record = visible(context, edit.get(id))
        decisions.require_state(context, edit.index, record, state)
        if (revision, seen) != (None, None) and not record.has_texts_of(read):
            raise Conflict(f"{id} was changed meanwhile.", "Read it again, then retry.")
        yield edit, record


async def _reviewed(
    context: Context, record: Record, revision: int | None, seen: str | None
) -> Assessment:
    """The memory against the present code, provided that this is what the caller looked at."""
    [assessed] = await assess_all(replace(context, checkout=context.citable), [record])
    [shown] = await assess_all(context, [record])  # differs only in a brain that is off
    if revision not in (None, assessed.revision.number, shown.revision.number):
        raise Conflict(
            f"{record.id} is at revision {assessed.revision.number} here, not {revision}.",
            "Read it again, then retry.",
        )
    if seen not in (None, assessed.seen, shown.seen):
        raise Conflict(
            f"The code that {record.id} cites has changed since it was reviewed.",
            "Read it again, then retry.",
        )
    return assessed


async def _answer(context: Context, record: Record, decision: int | None = None) -> Memory:
    """How every verb ends. The write has committed, so this must not fail without the ledger."""
    await close_settled_alerts(context)
    [memory] = await show_all(await context.inspect(), [record])
    return replace(memory, decision=decision)


async def _admitted(context: Context, admission: gate.Admission) -> Memory:
    """The answer to a write, which also says what will be watched."""
    record = admission.record
    memory = await _answer(context, record, admission.decision)
    note = admission.note or memory.note
    if admission.repeat and memory.status == "active" and memory.freshness in STALE:
        note = "This memory exists, and its code has changed since. If it still holds, verify it."
    revision = record.revision(memory.revision) if memory.text else admission.offered
    memory = replace(memory, text=revision.text, repeat=admission.repeat, note=note)
    if memory.status not in ("active", "pending"):
        return memory
    claims = revision.claims[-1] if revision.claims else ()
    watched = [claim.description for claim in claims]
    watched += [
        str(evidence.place) if evidence.form == "symbol" else evidence.ref
        for citation in revision.citations
        if (evidence := citation.evidence[-1]).given and not citation.waived
    ]
    if watched or record.scope == "global":
        return replace(memory, watched=tuple(dict.fromkeys(watched)))
    fitting = await asyncio.to_thread(fitting_anchors, context.citable, revision.text)
    return replace(memory, suggested_anchors=fitting)


def _require_checked(context: Context, record: Record, assessed: Assessment) -> None:
    if record.project_id != context.project_id and (assessed.evidence or assessed.claims):
        raise _elsewhere(record)
    for evidence, verdict in zip(assessed.evidence, assessed.verdicts, strict=True):
        if verdict.freshness == "unknown":
            raise Unavailable(
                f"{evidence.ref} cannot be checked now: {verdict.reason}.",
                "Try again once it can be, or correct the memory with other anchors.",
            )


def _elsewhere(record: Record) -> InvalidInput:
    return InvalidInput(
        f"The anchors of {record.id} belong to another project.",
        "Do this from a brain of that one.",
    )


def _present_grounds(context: Context, record: Record, assessed: Assessment) -> Grounds:
    """For each anchor, the evidence that the text holds in this checkout, and its claims here."""
    citations, anchors = [], []
    for evidence, verdict in zip(assessed.evidence, assessed.verdicts, strict=True):
        if verdict.freshness in ("missing", "unanchored"):
            citations.append(Citation((evidence,), waived=True))
            continue
        if verdict.freshness != "fresh":
            evidence = recapture(context.citable, evidence, verdict)
        citations.append(Citation((evidence,)))
        anchors.append(replace(evidence, start_line=verdict.start_line, end_line=verdict.end_line))
    if record.scope == "global" and not citations:
        return Grounds()
    claims = take_claims(context.citable, assessed.revision.text, anchors)
    return Grounds(tuple(citations), (tuple(claims),))


def _present_refs(assessed: Assessment) -> list[str]:
    """The anchors that the author gave, rewritten to where their code is now, if anywhere."""
    pairs = zip(assessed.evidence, assessed.verdicts, strict=True)
    return [
        _ref(evidence, verdict) for evidence, verdict in pairs if evidence.given and verdict.path
    ]


def _ref(evidence: Evidence, verdict: Verdict) -> str:
    assert verdict.path is not None
    file = str(Place(verdict.root, verdict.path))
    if evidence.form == "range" and verdict.start_line:
        return f"{file}:{verdict.start_line}-{verdict.end_line}"
    if verdict.symbol is None:
        return file
    return f"{file}{'#' if evidence.form == 'heading' else '::'}{verdict.symbol}"


async def _approvable(edit: MemoryTransaction, record: Record) -> Record:
    """What approving this memory activates: itself, or the one proposal that waits for it."""
    if record.status == "active":
        waiting = [each for each in edit.index.proposals_for(record.id) if each.status in WAITING]
        if len(waiting) != 1:
            raise Conflict(f"{record.id} is already active.", "See what waits: `gardener review`.")
        [record] = waiting
    if record.proposal and record.status not in WAITING:
        raise Conflict(f"The proposal {record.id} has already been settled or has lapsed.")
    if not record.latest.text:
        raise Conflict(f"The text of {record.id} is gone.", "Write it again.")
    if any(each.verdict == "reject" for each in record.latest.judgements):
        raise Conflict(
            f"The gate rejected {record.id}.", "Fix what it objected to, and write it again."
        )
    await refusals.require_none(edit.tx.connection, record)
    if record.status not in WAITING:
        expired = record.valid_until is not None and record.valid_until <= edit.now
        until = None if expired else record.valid_until
        record = replace(record, supersedes=None, valid_until=until)
    return record


def _forgetting(
    index: MemoryIndex, record: Record, by: str, at: datetime
) -> tuple[list[Refusal], list[Record]]:
    """The refusals that forgetting a memory makes, and the copies that they reach."""
    digests = {each.digest for each in record.revisions} - _digests_of_target(index, record)
    refused = [refusals.refusal_of(record, each, "forgotten", by, at) for each in sorted(digests)]
    own = {record.id, *(each.id for each in index.proposals_for(record.id))}
    copies = {
        copy.id: copy
        for refusal in refused
        for copy in index.with_text(refusal.digest)
        if copy.id not in own and refusals.ends(refusal, copy)
    }
    return refused, list(copies.values())


async def _refuse(edit: MemoryTransaction, refusal: Refusal) -> None:
    if await refusals.keep(edit.tx, refusal):
        edit.refusal_ids.append(refusal.id)


def _digests_of_target(index: MemoryIndex, record: Record) -> set[str]:
    """A proposal may carry the very text of its target, which is not what is being turned down."""
    target = index.records.get(record.proposal.id) if record.proposal else None
    return {revision.digest for revision in target.standing()} if target else set()


async def _scrubbed(context: Context, purged: Record, memory: Memory) -> Memory:
    """Clear a purged text from the database's free space, and say where else it may still be."""
    scrubbed = await context.ledger.scrub()
    index = await context.replica.sync()
    digests = [revision.digest for revision in purged.revisions]
    backups = tuple(map(str, await context.ledger.backups_holding(digests)))
    elsewhere = {
        record.id
        for digest in digests
        for record in index.with_text(digest)
        if any(each.text and each.digest == digest for each in record.revisions)
    }
    notes = ["The text is erased."]
    if elsewhere:
        notes.append(f"Memories outside this one's scope still say it: {len(elsewhere)}.")
    if backups:
        notes.append(f"These backups still hold it: {', '.join(backups)}.")
    if not scrubbed:
        notes.append("The database's write-ahead log and its dumps may still hold it.")
    return replace(memory, note=" ".join(notes), backups=backups)
