"""The verbs that change memories.

A verb's `revision` and `seen` are those that the caller read: if the text or the cited code has
changed since, it raises `Conflict`. None skips that check.
"""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace

from brains.anchors.capture import recapture
from brains.anchors.evidence import STALE, Evidence, Verdict
from brains.claims.checker import take_claims
from brains.context import Context
from brains.errors import Conflict, InvalidInput, Unavailable
from brains.files.roots import Place
from brains.memory import gate, lifecycle, refusals
from brains.memory.appraisal import close_settled_alerts
from brains.memory.freshness import Assessment, assess_all, revisit_due
from brains.memory.grounds import Grounds, fitting_anchors, take_grounds
from brains.memory.model import WAITING, Citation, Draft, Memory, MemoryLink, Proposal, Record
from brains.memory.reads import show_all
from brains.memory.review import linked_group
from brains.memory.serving import visible
from brains.memory.transaction import MemoryTransaction, transaction

# Through the gate, for any caller


async def remember(context: Context, draft: Draft, *, dry_run: bool = False) -> Memory:
    """Offer a new memory. Its status says whether it is served, waits, or was rejected."""
    return await _admitted(context, await gate.admit(context, draft, dry_run=dry_run))


async def verify(
    context: Context,
    id: str,
    revision: int | None = None,
    *,
    seen: str | None = None,
    revisit_when: str | None = None,
) -> Memory:
    """Say that a memory is still true, and add the present code and claims to its grounds."""
    record = await _active(context, id)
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
        retires=await asyncio.to_thread(revisit_due, context, record) is not None,
    )
    return await _admitted(context, await gate.admit(context, draft, amendment))


async def correct(
    context: Context,
    id: str,
    revision: int | None,
    text: str,
    *,
    anchors: Sequence[str] | None = None,
    seen: str | None = None,
) -> Memory:
    """Give a memory a new text. Without `anchors`, it cites what the old one did."""
    record = await _active(context, id)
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
        retires=assessed.freshness not in STALE,
    )
    draft = Draft(text, record.kind, refs, record.scope)
    return await _admitted(context, await gate.admit(context, draft, amendment))


# With no new text, for any caller


async def feedback(
    context: Context,
    id: str,
    revision: int | None = None,
    *,
    helpful: bool,
    seen: str | None = None,
) -> Memory:
    """Raise or lower a memory's authority."""
    async with _changing(context, id, revision, seen) as (edit, record):
        lifecycle.require_active(record)
        voted = (lifecycle.confirmed if helpful else lifecycle.doubted)(record, context.caller)
        if voted != record:
            record = await edit.save(voted, "feedback", helpful=helpful, authority=voted.authority)
    return await _answer(context, record)


async def supersede(
    context: Context, id: str, revision: int | None = None, *, by: str, seen: str | None = None
) -> Memory:
    """End a memory in favour of the memory `by`."""
    async with _changing(context, id, revision, seen) as (edit, record):
        successor = visible(await context.inspect(), edit.get(by))
        record = await lifecycle.replace_with(context, edit, record, successor)
    return await _answer(context, record)


# For operators


async def approve(
    context: Context, id: str, revision: int | None = None, *, seen: str | None = None
) -> Memory:
    """Serve what waits. It also restores a memory that ended, or whose refusal was lifted."""
    context.caller.require_operator("approve a memory")
    async with _changing(context, id, revision, seen) as (edit, record):
        record = await lifecycle.activate(edit, await _approvable(edit, record), "approve")
    return await _answer(context, record)


async def keep(
    context: Context, id: str, revision: int | None = None, *, seen: str | None = None
) -> Memory:
    """Dismiss a dispute, and the marks of conflict or duplication. All those memories stay."""
    context.caller.require_operator("settle a dispute")
    async with _changing(context, id, revision, seen) as (edit, record):
        lifecycle.require_active(record)
        for member in [record, *linked_group(edit.index, record, context.project_id)]:
            links = frozenset(MemoryLink(link.other_id, "distinct") for link in member.links)
            for link in sorted(links - member.links, key=lambda link: link.other_id):
                lifecycle.link_to(edit, link.other_id, MemoryLink(member.id, "distinct"))
                if member is not record:
                    lifecycle.link_to(edit, member.id, link)
        links = frozenset(MemoryLink(link.other_id, "distinct") for link in record.links)
        kept = replace(record, approved=True, disputed=False, links=links)
        record = await edit.save(kept, "keep")
    return await _answer(context, record)


async def pin(
    context: Context,
    id: str,
    revision: int | None = None,
    *,
    pinned: bool = True,
    seen: str | None = None,
) -> Memory:
    """Put a memory above all that are not pinned, and beyond what an agent can change alone."""
    context.caller.require_operator("pin a memory")
    async with _changing(context, id, revision, seen) as (edit, record):
        lifecycle.require_active(record)
        if record.pinned != pinned:
            record = await edit.save(replace(record, pinned=pinned), "pin" if pinned else "unpin")
    return await _answer(context, record)


async def reject(
    context: Context, id: str, revision: int | None = None, *, seen: str | None = None
) -> Memory:
    """Turn one memory down. Its text stays in service where another memory already has it."""
    context.caller.require_operator("reject a memory")
    async with _changing(context, id, revision, seen) as (edit, record):
        digests = {each.digest for each in record.standing()} - _digests_of_target(edit, record)
        rejected = await lifecycle.end(edit, record, "rejected")
        await lifecycle.close_proposals(edit, record.id)
        for digest in sorted(digests):
            await refusals.refuse(edit.tx, record, digest, "rejected")
    return await _answer(context, rejected)


async def forget(
    context: Context,
    id: str,
    revision: int | None = None,
    *,
    purge: bool = False,
    seen: str | None = None,
) -> Memory:
    """End a memory, what was proposed for it, and every copy of its texts within its scope.

    `purge` also erases the texts.
    """
    context.caller.require_operator("forget a memory")
    async with _changing(context, id, revision, seen) as (edit, record):
        digests = {each.digest for each in record.revisions} - _digests_of_target(edit, record)
        for member in [record, *edit.index.proposals_for(record.id)]:
            await lifecycle.end(edit, member, "forgotten", purge=purge)
        for digest in sorted(digests):
            refusal = await refusals.refuse(edit.tx, record, digest, "forgotten")
            for copy in edit.index.with_text(digest):
                beyond = copy.scope == "global" and record.scope != "global"
                if copy.id not in edit.saved and refusals.covers(refusal, copy) and not beyond:
                    await lifecycle.withdraw(edit, copy, digests, purge=purge)
    memory = await _answer(context, edit.saved[id])
    return await _scrubbed(context, record, memory) if purge else memory


# What the verbs share


async def _active(context: Context, id: str) -> Record:
    context = await context.inspect()
    index = await context.replica.sync()
    record = visible(context, index.records.get(id))
    lifecycle.require_active(record)
    return record


@asynccontextmanager
async def _changing(
    context: Context, id: str, revision: int | None, seen: str | None
) -> AsyncIterator[tuple[MemoryTransaction, Record]]:
    context = await context.inspect()
    read = visible(context, (await context.replica.sync()).records.get(id))
    # Before the ledger is locked, since this may parse files and run git.
    if seen is not None or len(read.revisions) > 1 or revision not in (None, 1):
        await _reviewed(context, read, revision, seen)
    async with transaction(context.replica, context.caller) as edit:
        record = visible(context, edit.get(id))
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


async def _answer(context: Context, record: Record) -> Memory:
    """How every verb ends. The write has committed, so this must not fail without the ledger."""
    await close_settled_alerts(context)
    [memory] = await show_all(await context.inspect(), [record])
    return memory


async def _admitted(context: Context, admission: gate.Admission) -> Memory:
    """The answer to a write, which also says what will be watched."""
    record = admission.record
    memory = await _answer(context, record)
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
    if refusal := await refusals.against(edit.tx.connection, record):
        raise Conflict(
            f"The text of {record.id} is refused.",
            f"Lift the refusal first: `gardener memory lift {refusal.id}`.",
        )
    if record.status not in WAITING:
        expired = record.valid_until is not None and record.valid_until <= edit.now
        until = None if expired else record.valid_until
        record = replace(record, supersedes=None, valid_until=until)
    return record


def _digests_of_target(edit: MemoryTransaction, record: Record) -> set[str]:
    """A proposal may carry the very text of its target, which is not what is being turned down."""
    target = edit.get(record.proposal.id) if record.proposal else None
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
