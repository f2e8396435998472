"""What happens to a memory after the gate: it is served, voted on, amended, replaced or ended."""

import asyncio
from collections.abc import Collection
from dataclasses import replace
from typing import Literal, get_args

from brains.callers import Caller
from brains.context import Context
from brains.errors import Conflict, Forbidden, InvalidInput
from brains.memory import consistency
from brains.memory.model import (
    AGENT_AUTHORITY,
    LIVE,
    MAX_AUTHORITY,
    PERSON_AUTHORITY,
    WAITING,
    Citation,
    LinkKind,
    MemoryLink,
    Record,
    Revision,
    with_claims,
)
from brains.memory.transaction import MemoryTransaction

_ACTIONS = {"rejected": "reject", "forgotten": "forget"}


async def activate(edit: MemoryTransaction, record: Record, action: str) -> Record:
    """Start serving a record, or carry out what it proposes. Returns the memory that is served."""
    first_served = record.recorded_at
    if edit.get(record.id):  # it has waited, and what it contradicts may have changed
        first_served = edit.now
        record = replace(record, approved=action == "approve", doubted_by=frozenset())
        found = await asyncio.to_thread(consistency.contradicted, edit.index, record)
        record = replace(record, links=frozenset(MemoryLink(each.id, "conflict") for each in found))
    if record.proposal:
        return await _carry_out(edit, record)
    record = replace(
        record,
        status="active",
        authority=record.authority or AGENT_AUTHORITY,
        served_from=record.served_from or first_served,
        served_until=None,
        superseded_by=None,
        wait_reason=None,
    )
    record = await _save_with_conflicts(edit, record, action)
    replaced = edit.get(record.supersedes) if record.supersedes else None
    if replaced and replaced.status == "active":
        await _end(edit, replaced, record)
    return record


async def replace_with(
    context: Context, edit: MemoryTransaction, old: Record, new: Record
) -> Record:
    require_active(new)
    require_replaceable(old, new)
    guarded = context.review == "all" or needs_person_to_replace(old)
    if guarded and not edit.caller.is_operator:
        raise Forbidden(
            f"Only an operator may supersede {old.id}.",
            "Propose a correction, or send negative feedback, and a person will review it.",
        )
    ended = await _end(edit, old, new)
    await edit.save(replace(new, supersedes=old.id), "succeed", of=old.id)
    return ended


async def archive(edit: MemoryTransaction, record: Record, action: str = "archive") -> Record:
    await close_proposals(edit, record.id)
    return await edit.save(replace(record, status="archived", served_until=edit.now), action)


async def withdraw(
    edit: MemoryTransaction, copy: Record, digests: Collection[str], *, purge: bool
) -> None:
    """Take these texts out of service. A memory that only used to say them keeps its own."""
    if all(each.digest in digests for each in copy.standing()):
        await end(edit, copy, "forgotten", purge=purge)
        await close_proposals(edit, copy.id)
        return
    for revision in copy.revisions:
        if revision.digest in digests:
            withdrawn = replace(
                revision, retired_at=revision.retired_at or edit.now, withdrawn=True
            )
            copy = copy.with_revision(withdrawn.erased() if purge else withdrawn)
    if purge:
        await edit.erase_decisions(copy.id)
    await edit.save(copy, "withdraw", purged=purge)


async def end(
    edit: MemoryTransaction,
    record: Record,
    status: Literal["rejected", "forgotten"],
    *,
    purge: bool = False,
) -> Record:
    """Take a memory out of service for good. `purge` also erases its texts."""
    ended = replace(record, status=status, pinned=False, disputed=False, wait_reason=None)
    if purge:
        revisions = tuple(map(Revision.erased, record.revisions))
        ended = replace(ended, revisions=revisions, revisit_on=None, origin=None)
        await edit.erase_decisions(record.id)
    return await edit.save(ended, "purge" if purge else _ACTIONS[status])


def link_to(edit: MemoryTransaction, id: str, link: MemoryLink) -> None:
    """Give a memory this link, in place of any that it has to the same other."""
    record = edit.get(id)
    if record is not None and link not in record.links:
        links = _without(record, link.other_id) | {link}
        edit.stage(replace(record, links=links), "link", other=link.other_id, kind=link.kind)


async def close_proposals(
    edit: MemoryTransaction, target_id: str, revision: int | None = None
) -> None:
    """A proposal is against one exact revision, and lapses with it."""
    for each in edit.index.proposals_for(target_id):
        record = edit.get(each.id)
        assert record is not None
        assert record.proposal is not None
        if record.status in WAITING and revision in (None, record.proposal.revision):
            await edit.save(replace(record, status="archived", wait_reason=None), "lapse")


def confirmed(record: Record, caller: Caller) -> Record:
    """Authority rises once for each other identity. An agent's never reaches a person's."""
    if caller.name == record.latest.author or caller.name in record.confirmed_by:
        return record
    ceiling = MAX_AUTHORITY if record.by_person else PERSON_AUTHORITY - 1
    return replace(
        record,
        authority=min(record.authority + 1, ceiling),
        confirmed_by=record.confirmed_by | {caller.name},
    )


def doubted(record: Record, caller: Caller) -> Record:
    """Authority falls once for each identity. What a person let in, only a person takes out."""
    needed_a_person = record.approved or record.kind == "constraint" or record.scope == "global"
    if (record.protected or needed_a_person) and not caller.is_operator:
        return replace(record, disputed=True)
    if caller.name in record.doubted_by:
        return record
    record = replace(record, doubted_by=record.doubted_by | {caller.name})
    if record.authority > 1:
        return replace(record, authority=record.authority - 1)
    reason = "Negative feedback took its authority to 0."
    return replace(record, authority=0, status="quarantined", pinned=False, wait_reason=reason)


def needs_person_to_replace(record: Record) -> bool:
    return (
        record.protected
        or record.authority > AGENT_AUTHORITY
        or record.kind == "constraint"
        or record.scope == "global"
    )


def require_active(record: Record) -> None:
    if record.status != "active":
        waits = record.status in LIVE
        raise Conflict(
            f"{record.id} is {record.status}, not active.",
            "A person decides on it first, with `gardener review`." if waits else None,
        )


def require_replaceable(old: Record, new: Record) -> None:
    require_active(old)
    if old.id == new.id:
        raise InvalidInput("A memory cannot supersede itself.")
    if new.scope_key != old.scope_key and new.scope != "global" and old.scope != "private":
        raise InvalidInput(
            f"{old.id} is shared more widely than the memory that would supersede it.",
            f"Give the new one the scope {old.scope!r}.",
        )


async def _end(edit: MemoryTransaction, old: Record, new: Record) -> Record:
    """If the successor only holds from a later date, the old memory is served until then."""
    until = min(filter(None, (old.valid_until, new.valid_from)), default=None)
    old = replace(old, superseded_by=new.id, valid_until=until)
    if new.valid_from is None or new.valid_from <= edit.now:
        await close_proposals(edit, old.id)
        old = replace(old, status="superseded", served_until=edit.now)
    return await edit.save(old, "supersede", by=new.id)


async def _carry_out(edit: MemoryTransaction, proposed: Record) -> Record:
    assert proposed.proposal is not None
    target = edit.get(proposed.proposal.id)
    assert target is not None
    require_active(target)
    amended = target.revision(proposed.proposal.revision)
    if edit.get(proposed.id):
        done = replace(proposed, status="archived", superseded_by=target.id, wait_reason=None)
        await edit.save(done, "approve")
    if proposed.proposal.verb == "verify":
        return await _verify(edit, target, amended, proposed)
    if proposed.proposal.verb == "retire":
        return await archive(edit, target, "retire")
    await close_proposals(edit, target.id, amended.number)
    return await _correct(edit, target, amended, proposed)


async def _verify(
    edit: MemoryTransaction, target: Record, verified: Revision, proposed: Record
) -> Record:
    citations = tuple(
        Citation(tuple(dict.fromkeys(old.evidence + new.evidence)), old.waived or new.waived)
        for old, new in zip(verified.citations, proposed.latest.citations, strict=True)
    )
    claims = verified.claims
    if (present := proposed.latest.claims) is not None:
        claims = with_claims(claims or (), present[-1] if present else ())
    record = replace(
        confirmed(target, edit.caller),
        disputed=target.disputed and not edit.caller.is_operator,
    ).with_revision(replace(verified, citations=citations, claims=claims))
    revisited = proposed.retires or proposed.revisit_at or proposed.revisit_on
    if revisited and (edit.caller.is_operator or not target.protected):
        record = replace(record, revisit_at=proposed.revisit_at, revisit_on=proposed.revisit_on)
    return await edit.save(record, "verify", revision=verified.number)


async def _correct(
    edit: MemoryTransaction, target: Record, corrected: Revision, proposed: Record
) -> Record:
    """Confirmations were of the old text, so the new one starts from its own author's authority."""
    record = replace(
        target,
        by_person=target.by_person or proposed.by_person,
        authority=PERSON_AUTHORITY if target.by_person else proposed.authority,
        approved=proposed.approved,
        confirmed_by=frozenset(),
        doubted_by=frozenset(),
        disputed=False,
        links=proposed.links,
    )
    reworded = corrected.digest != proposed.latest.digest
    for revision in target.standing() if proposed.retires else ():
        if revision is corrected or (reworded and revision.digest == corrected.digest):
            record = record.with_revision(replace(revision, retired_at=edit.now))
    revision = replace(
        proposed.latest,
        number=target.latest.number + 1,
        corrects=corrected.number,
        recorded_at=edit.now,
    )
    return await _save_with_conflicts(
        edit,
        record.with_revision(revision),
        "correct",
        corrects=corrected.number,
        retired=proposed.retires,
    )


async def _save_with_conflicts(
    edit: MemoryTransaction, record: Record, action: str, **detail: object
) -> Record:
    """Its earlier links were about another text or another time, so the other ends go too."""
    contradicted, before = record.linked("conflict"), edit.get(record.id) or record
    for other_id in sorted({link.other_id for link in before.links} - set(contradicted)):
        other = edit.get(other_id)
        if other and (links := _without(other, record.id)) != other.links:
            edit.stage(replace(other, links=links), "unlink", other=record.id)
    record = await edit.save(record, action, digest=record.latest.digest, **detail)
    for other_id in contradicted:
        link_to(edit, other_id, MemoryLink(record.id, "conflict"))
    return record


def _without(record: Record, other_id: str) -> frozenset[MemoryLink]:
    return record.links - {MemoryLink(other_id, kind) for kind in get_args(LinkKind)}
