"""What happens to a memory after the gate: it is served, amended, replaced or archived."""

from dataclasses import replace
from typing import get_args

import anyio.to_thread

from brains.errors import Conflict, Forbidden, InvalidInput
from brains.memory import authority, consistency, refusals
from brains.memory.model import LIVE, WAITING, Citation, LinkKind, MemoryLink, Record, Revision
from brains.memory.transaction import MemoryTransaction
from brains.memory.viewpoint import Viewpoint


async def activate(edit: MemoryTransaction, record: Record, action: str) -> Record:
    """Start serving a record, or carry out what it proposes. Returns the memory that is served."""
    first_served = record.recorded_at
    if edit.get(record.id):  # it has waited, and what it contradicts may have changed
        first_served = edit.now
        found = await anyio.to_thread.run_sync(consistency.contradicted, edit.holdings, record)
        record = replace(record, links=frozenset(MemoryLink(each.id, "conflict") for each in found))
    if record.proposal:
        return await _carry_out(edit, record)
    record = replace(
        record,
        status="active",
        authority=record.authority or authority.OF_AGENT,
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


async def approve(edit: MemoryTransaction, record: Record) -> Record:
    """Serve what waits. It also restores a memory that ended, or whose refusal was lifted."""
    if record.status == "active":
        waiting = [
            each for each in edit.holdings.proposals_for(record.id) if each.status in WAITING
        ]
        if len(waiting) != 1:
            raise Conflict(f"{record.id} is already active.", "See what waits: `gardener review`.")
        [record] = waiting
    if record.proposal and record.status not in WAITING:
        raise Conflict(f"The proposal {record.id} has already been settled or has lapsed.")
    if not record.latest.text:
        raise Conflict(f"The text of {record.id} is gone.", "Write it again.")
    if any(each.verdict == "reject" for each in record.latest.judgements):
        raise Conflict(f"A judge rejected {record.id}.", "Write it again, mended.")
    if refusal := await refusals.against(edit.tx.connection, record):
        raise Conflict(
            f"The text of {record.id} is refused.",
            f"Lift the refusal first: `gardener memory lift {refusal.id}`.",
        )
    if record.status not in WAITING:
        expired = record.valid_until is not None and record.valid_until <= edit.now
        until = None if expired else record.valid_until
        record = replace(record, supersedes=None, valid_until=until)
    return await activate(edit, record, "approve")


async def supersede(edit: MemoryTransaction, view: Viewpoint, old: Record, new: Record) -> Record:
    require_active(new)
    require_replaceable(old, new)
    guarded = view.review == "all" or authority.needs_person_to_replace(old)
    if guarded and not edit.caller.is_operator:
        raise Forbidden(
            f"Only an operator may supersede {old.id}.",
            "Propose a correction, or send negative feedback, and a person will review it.",
        )
    ended = await _end(edit, old, new)
    await edit.save(replace(new, supersedes=old.id), "succeed", of=old.id)
    return ended


async def keep(edit: MemoryTransaction, record: Record) -> Record:
    """A person has looked: the memory stays, and so do those that it was marked against."""
    require_active(record)
    for link in sorted(record.links, key=lambda link: link.other_id):
        if link.kind != "distinct":
            link_to(edit, link.other_id, MemoryLink(record.id, "distinct"))
    links = frozenset(MemoryLink(link.other_id, "distinct") for link in record.links)
    return await edit.save(replace(record, disputed=False, links=links), "keep")


async def feedback(edit: MemoryTransaction, record: Record, *, helpful: bool) -> Record:
    require_active(record)
    voted = (authority.confirmed if helpful else authority.doubted)(record, edit.caller)
    if voted == record:
        return record
    return await edit.save(voted, "feedback", helpful=helpful, authority=voted.authority)


async def pin(edit: MemoryTransaction, record: Record, *, pinned: bool) -> Record:
    require_active(record)
    if record.pinned == pinned:
        return record
    return await edit.save(replace(record, pinned=pinned), "pin" if pinned else "unpin")


async def archive(edit: MemoryTransaction, record: Record) -> Record:
    await close_proposals(edit, record.id)
    return await edit.save(replace(record, status="archived", served_until=edit.now), "archive")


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
    for each in edit.holdings.proposals_for(target_id):
        record = edit.get(each.id)
        assert record is not None
        assert record.proposal is not None
        if record.status in WAITING and revision in (None, record.proposal.revision):
            await edit.save(replace(record, status="archived", wait_reason=None), "lapse")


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
    await close_proposals(edit, target.id, amended.number)
    return await _correct(edit, target, amended, proposed)


async def _verify(
    edit: MemoryTransaction, target: Record, verified: Revision, proposed: Record
) -> Record:
    citations = tuple(
        Citation(tuple(dict.fromkeys(old.evidence + new.evidence)), old.waived or new.waived)
        for old, new in zip(verified.citations, proposed.latest.citations, strict=True)
    )
    record = replace(
        authority.confirmed(target, edit.caller),
        disputed=target.disputed and not edit.caller.is_operator,
    ).with_revision(replace(verified, citations=citations))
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
        authority=authority.OF_PERSON if target.by_person else proposed.authority,
        confirmed_by=frozenset(),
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
