"""The one way in. New memories, corrections, verifications, imports and learned lines pass here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

import anyio.to_thread

from brains.callers import Caller
from brains.errors import Conflict, InvalidInput
from brains.memory import authority, citing, consistency, lifecycle, limits, refusals
from brains.memory.checks.quality import judge_quality, judge_time
from brains.memory.checks.safety import judge_safety
from brains.memory.model import (
    Citation,
    Draft,
    Judgement,
    MemoryLink,
    Proposal,
    Record,
    Refusal,
    Revision,
    Status,
    new_id,
    text_digest,
)
from brains.memory.transaction import Desk, MemoryTransaction
from brains.memory.viewpoint import Viewpoint

_CONSISTENT = Judgement("consistency", "approve", "It contradicts no memory.")


@dataclass(frozen=True, slots=True)
class Amendment:
    """A write that changes `target`, as it was read, where others would add a memory."""

    target: Record
    proposal: Proposal
    cite: Callable[[str], Sequence[Citation]]  # given the text as it will be stored
    retires: bool = False


class Admission(NamedTuple):
    record: Record
    offered: Revision  # the caller's own words, which are all that it gets of a withheld memory
    repeat: bool = False
    note: str | None = None


async def admit(
    desk: Desk,
    view: Viewpoint,
    caller: Caller,
    draft: Draft,
    amendment: Amendment | None = None,
    *,
    dry_run: bool = False,
) -> Admission:
    draft = limits.checked(draft)
    new = await anyio.to_thread.run_sync(_screened, view, caller, draft, amendment, desk.clock())
    async with desk.editing(caller) as edit:
        new = _dated(new, draft.recorded_at, edit.now)
        if amendment:
            _require_unchanged(edit, amendment.target)
        if refusal := await refusals.against(edit.tx.connection, new):
            if not dry_run:
                await _audit_refused(edit, new, refusal)
            return _refused(new, refusal)

        if known := _repeated(edit, new):
            if not dry_run:
                known = await _reinforce(edit, view, known, new)
            return Admission(known, new.latest, repeat=True)

        # While the ledger is locked the holdings stand still, so a thread may read them.
        new = await anyio.to_thread.run_sync(_ruled, edit, view, new, draft.hold, amendment)
        if dry_run:
            return Admission(new, new.latest)
        if new.status == "active":
            return Admission(await lifecycle.activate(edit, new, "remember"), new.latest)
        action = "propose" if amendment else "remember"
        return Admission(await edit.save(new, action, digest=new.latest.digest), new.latest)


def screen(
    text: str, valid_from: datetime | None, valid_until: datetime | None, now: datetime
) -> tuple[str, tuple[Judgement, ...]]:
    """The text that may be stored, and what the judges that need no store say of it."""
    text, safety = judge_safety(text)
    return text, (safety, judge_quality(text), judge_time(valid_from, valid_until, now))


def status_by(judgements: Sequence[Judgement]) -> Status:
    """The sternest verdict holds, whoever wrote the text."""
    verdicts = {each.verdict for each in judgements if each.judge != "consistency"}
    if "reject" in verdicts:
        return "rejected"
    return "quarantined" if "quarantine" in verdicts else "active"


def _screened(
    view: Viewpoint, caller: Caller, draft: Draft, amendment: Amendment | None, now: datetime
) -> Record:
    """All the work that needs no lock: judging the text, and taking evidence."""
    if amendment and amendment.proposal.verb == "verify":
        text = draft.text
        judgements = tuple(
            Judgement(each.judge, "approve", "The text is unchanged.")
            for each in amendment.target.latest.judgements[:-1]
        )
    else:
        text, judgements = screen(draft.text, draft.valid_from, draft.valid_until, now)
    citations = (
        amendment.cite(text) if amendment else citing.cite(view, draft.scope, text, draft.anchors)
    )
    revisit_at, revisit_on = citing.revisit(view, draft.revisit_when)
    # A person who imports a file does not thereby vouch for each line of it.
    by_person = caller.is_operator and draft.origin is None
    revision = Revision(
        number=1,
        text=text,
        digest=text_digest(text),
        author=caller.name,
        recorded_at=now,
        judgements=(*judgements, _CONSISTENT),
        citations=tuple(citations),
    )
    return Record(
        id=new_id("m"),
        project_id=amendment.target.project_id if amendment else view.project_id,
        scope=draft.scope,
        kind=draft.kind,
        status=status_by(judgements),
        owner=amendment.target.owner if amendment and draft.scope == "private" else caller.name,
        by_person=by_person,
        authority=authority.OF_PERSON if by_person else authority.OF_AGENT,
        recorded_at=now,
        updated_at=now,
        revisions=(revision,),
        valid_from=draft.valid_from,
        valid_until=draft.valid_until,
        revisit_at=revisit_at,
        revisit_on=revisit_on,
        supersedes=draft.supersedes,
        proposal=amendment.proposal if amendment else None,
        retires=amendment is not None and amendment.retires,
        origin=draft.origin and judge_safety(draft.origin)[0],
    )


def _dated(new: Record, claimed: datetime | None, now: datetime) -> Record:
    """By the ledger's clock, unless an import knows an earlier date."""
    recorded_at = min(claimed, now) if claimed and new.origin else now
    dated = replace(new, recorded_at=recorded_at, updated_at=now)
    return dated.with_revision(replace(new.latest, recorded_at=recorded_at))


def _require_unchanged(edit: MemoryTransaction, read: Record) -> None:
    present = edit.get(read.id)
    if present is None or present.status != "active" or _shape(present) != _shape(read):
        raise Conflict(f"{read.id} was changed meanwhile.", "Read it again, then retry.")


def _shape(record: Record) -> list[int]:
    return [revision.number for revision in record.standing()]


async def _audit_refused(edit: MemoryTransaction, new: Record, refusal: Refusal) -> None:
    await edit.tx.audit(
        "memory.refuse", project_id=new.project_id, subject=refusal.memory_id, refusal=refusal.id
    )


def _refused(new: Record, refusal: Refusal) -> Admission:
    """Nothing is stored, not even as rejected: the text may have been purged."""
    reason = f"An operator has refused this text ({refusal.reason})."
    answer = replace(
        _judged(new, Judgement("consistency", "reject", reason)),
        id=refusal.memory_id,
        status="rejected",
    )
    note = f"{reason} Only a person can let it back: `gardener memory lift {refusal.id}`."
    return Admission(answer, answer.latest, note=note)


def _repeated(edit: MemoryTransaction, new: Record) -> Record | None:
    if new.proposal:
        return consistency.repeated_proposal(edit.holdings, new)
    return consistency.repeated(edit.holdings, new)


async def _reinforce(
    edit: MemoryTransaction, view: Viewpoint, known: Record, new: Record
) -> Record:
    if new.origin is not None or new.proposal or new.status != "active":
        return known
    if edit.caller.is_operator:
        if new.kind not in ("fact", known.kind):
            known = await edit.save(replace(known, kind=new.kind), "reclassify", kind=new.kind)
        if known.status == "pending":
            known = await lifecycle.activate(edit, known, "approve")
    if known.status != "active":
        return known
    if new.supersedes not in (None, known.id, known.supersedes):
        assert new.supersedes is not None
        await lifecycle.supersede(edit, view, edit.find(view.project_id, new.supersedes), known)
        known = edit.saved[known.id]
    reinforced = authority.confirmed(known, edit.caller)
    return known if reinforced is known else await edit.save(reinforced, "reinforce")


def _ruled(
    edit: MemoryTransaction,
    view: Viewpoint,
    new: Record,
    hold: str | None,
    amendment: Amendment | None,
) -> Record:
    """The record with its conflicts, the consistency judge's verdict, and its status."""
    replaced = edit.find(view.project_id, new.supersedes) if new.supersedes else None
    if replaced:
        lifecycle.require_replaceable(replaced, new)
    if new.status == "rejected":
        if amendment:
            raise InvalidInput(f"The correction was rejected. {_objection(new)}")
        return replace(new, wait_reason=_objection(new))

    target = edit.get(amendment.target.id) if amendment else None
    verifying = new.proposal is not None and new.proposal.verb == "verify"
    contradicted = [] if verifying else consistency.contradicted(edit.holdings, new)
    new = _judged(new, _judge_consistency(edit, new, contradicted, verifying))
    new = replace(new, links=frozenset(MemoryLink(each.id, "conflict") for each in contradicted))
    if new.status == "quarantined":
        return replace(new, wait_reason=_objection(new))
    if not edit.caller.is_operator:
        hold = hold or _objection(new) or _risk(view, new, target, replaced)
    return replace(new, status="pending", wait_reason=hold) if hold else new


def _judge_consistency(
    edit: MemoryTransaction, new: Record, contradicted: Sequence[Record], verifying: bool
) -> Judgement:
    if not edit.caller.is_operator and not verifying:
        if any(authority.rank(each) > new.authority for each in contradicted):
            return Judgement("consistency", "quarantine", "It contradicts a higher authority.")
        if consistency.corrected_as_wrong(edit.holdings, new):
            return Judgement("consistency", "quarantine", "This text was corrected as wrong.")
    if contradicted:
        return Judgement("consistency", "approve", "It contradicts another memory. Both are kept.")
    return _CONSISTENT


def _risk(
    view: Viewpoint, new: Record, target: Record | None, replaced: Record | None
) -> str | None:
    """Why an agent's write waits for a person, if it does."""
    verifying = new.proposal is not None and new.proposal.verb == "verify"
    if view.review == "all":
        return "Every agent's write is reviewed in this brain."
    if target and target.pinned:
        return "The memory is pinned."
    if new.kind == "constraint":
        return "A constraint needs a person's approval."
    if verifying:
        return None
    if target and target.by_person:
        return "It corrects a person's memory."
    if target and new.retires and target.authority > new.authority:
        return "It calls a memory wrong that others have confirmed."
    if new.scope == "global":
        return "A global memory needs a person's approval."
    if replaced and authority.needs_person_to_replace(replaced):
        return "It supersedes a memory of higher authority."
    return None


def _judged(new: Record, verdict: Judgement) -> Record:
    return new.with_revision(replace(new.latest, judgements=(*new.latest.judgements[:-1], verdict)))


def _objection(record: Record) -> str:
    return " ".join(each.reason for each in record.latest.judgements if each.verdict != "approve")
