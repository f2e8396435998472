"""The gate: the checks that every new text passes before it is stored.

New memories, corrections, verifications, retirements, imports and learned lines all come through
`admit`. The checks of safety, quality and time need no store, and run first, as does taking
evidence from the code. Refusals, repeats and consistency are then decided under the ledger's lock.
"""

import asyncio
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

from brains.anchors.capture import capture
from brains.anchors.evidence import Evidence
from brains.context import Context
from brains.errors import Conflict, InvalidInput
from brains.memory import consistency, decisions, lifecycle, refusals
from brains.memory.checks.quality import check_quality, check_time
from brains.memory.checks.safety import check_safety
from brains.memory.grounds import Grounds, take_grounds
from brains.memory.model import (
    AGENT_AUTHORITY,
    PERSON_AUTHORITY,
    Draft,
    Judgement,
    MemoryLink,
    Proposal,
    Record,
    Refusal,
    Revision,
    Status,
    in_utc,
    new_id,
    text_digest,
)
from brains.memory.serving import visible
from brains.memory.transaction import MemoryTransaction, transaction

_LIKE_A_DATE = re.compile(r"\d{4}-\d\d?-\d\d?(?:[T ][\d:.+Z-]+)?", re.IGNORECASE)
_CONSISTENT = Judgement("consistency", "approve", "It contradicts no memory.")


@dataclass(frozen=True, slots=True)
class Amendment:
    """A write that changes `target`, as it was read, where others would add a memory."""

    target: Record
    proposal: Proposal
    grounds: Callable[[str], Grounds]  # given the text as it will be stored
    why: decisions.Rationale
    state: str | None  # as the caller was shown it
    retires: bool = False


class Admission(NamedTuple):
    """What the gate decided. The record's status says whether it is served."""

    record: Record
    offered: Revision  # the caller's own words, which are all that it gets of a withheld memory
    repeat: bool = False
    note: str | None = None
    decision: int | None = None


async def admit(
    context: Context, draft: Draft, amendment: Amendment | None = None, *, dry_run: bool = False
) -> Admission:
    """Check a draft, and store it with the status that it has earned."""
    context, draft = await context.inspect(), draft.checked()
    new = await asyncio.to_thread(_screened, context, draft, amendment)
    async with transaction(context.replica, context.caller) as edit:
        new = _dated(new, draft.recorded_at, edit.now)
        if amendment:
            _require_unchanged(context, edit, amendment)
        if refusal := await refusals.against(edit.tx.connection, new):
            if not dry_run:
                await _audit_refused(edit, new, refusal)
            return _refused(new, refusal)

        if known := _repeated(edit, new):
            if not dry_run:
                known = await _reinforce(context, edit, known, new)
            return Admission(known, new.latest, repeat=True)

        # While the ledger is locked the index stands still, so a thread may read it.
        new = await asyncio.to_thread(_decided, context, edit, new, draft.hold, amendment)
        if dry_run:
            return Admission(new, new.latest)
        if new.status == "active":
            stored = await lifecycle.activate(edit, new, "remember")
        else:
            action = "propose" if amendment else "remember"
            stored = await edit.save(new, action, digest=new.latest.digest)
        if amendment:
            await decisions.store(edit, stored.id, amendment.why)
        return Admission(stored, new.latest, decision=edit.decision)


def screen(
    text: str, valid_from: datetime | None, valid_until: datetime | None, now: datetime
) -> tuple[str, tuple[Judgement, ...]]:
    """The text that may be stored, and what the checks that need no store say of it."""
    text, safety = check_safety(text)
    return text, (safety, check_quality(text), check_time(valid_from, valid_until, now))


def status_by(judgements: Sequence[Judgement]) -> Status:
    """The sternest verdict holds, whoever wrote the text."""
    verdicts = {each.verdict for each in judgements if each.judge != "consistency"}
    if "reject" in verdicts:
        return "rejected"
    return "quarantined" if "quarantine" in verdicts else "active"


def _revisit(context: Context, when: str | None) -> tuple[datetime | None, Evidence | None]:
    if not when:
        return None, None
    if not _LIKE_A_DATE.fullmatch(when.strip()):
        return None, capture(context.citable, [when])[0]
    try:
        return in_utc(datetime.fromisoformat(when.strip())), None
    except ValueError:
        raise InvalidInput(f"{when!r} is not a date.", "Write it as 2030-01-31.") from None


def _screened(context: Context, draft: Draft, amendment: Amendment | None) -> Record:
    """All the work that needs no lock: checking the text, and taking evidence."""
    caller, now = context.caller, context.now
    if amendment and amendment.proposal.verb != "correct":
        text = draft.text
        judgements = tuple(
            Judgement(each.judge, "approve", "The text is unchanged.")
            for each in amendment.target.latest.judgements[:-1]
        )
    else:
        text, judgements = screen(draft.text, draft.valid_from, draft.valid_until, now)
    grounds = (
        amendment.grounds(text)
        if amendment
        else take_grounds(context, draft.scope, text, draft.anchors)
    )
    revisit_at, revisit_on = _revisit(context, draft.revisit_when)
    # A person who imports a file does not thereby vouch for each line of it.
    by_person = caller.is_operator and draft.origin is None
    revision = Revision(
        number=1,
        text=text,
        digest=text_digest(text),
        author=caller.name,
        recorded_at=now,
        judgements=(*judgements, _CONSISTENT),
        citations=grounds.citations,
        claims=grounds.claims,
    )
    return Record(
        id=new_id("m"),
        project_id=amendment.target.project_id if amendment else context.project_id,
        scope=draft.scope,
        kind=draft.kind,
        status=status_by(judgements),
        owner=amendment.target.owner if amendment and draft.scope == "private" else caller.name,
        by_person=by_person,
        authority=PERSON_AUTHORITY if by_person else AGENT_AUTHORITY,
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
        origin=draft.origin and check_safety(draft.origin)[0],
    )


def _dated(new: Record, claimed: datetime | None, now: datetime) -> Record:
    """By the ledger's clock, unless an import knows an earlier date."""
    recorded_at = min(claimed, now) if claimed and new.origin else now
    dated = replace(new, recorded_at=recorded_at, updated_at=now)
    return dated.with_revision(replace(new.latest, recorded_at=recorded_at))


def _require_unchanged(context: Context, edit: MemoryTransaction, amendment: Amendment) -> None:
    read = amendment.target
    if present := edit.get(read.id):
        decisions.require_state(context, edit.index, present, amendment.state)
    if present is None or present.status != "active" or not present.has_texts_of(read):
        raise Conflict(f"{read.id} was changed meanwhile.", "Read it again, then retry.")


async def _audit_refused(edit: MemoryTransaction, new: Record, refusal: Refusal) -> None:
    await edit.tx.audit(
        "memory.refuse", project_id=new.project_id, subject=refusal.memory_id, refusal=refusal.id
    )


def _refused(new: Record, refusal: Refusal) -> Admission:
    """Nothing is stored, not even as rejected: the text may have been purged."""
    reason = f"An operator has refused this text ({refusal.reason})."
    answer = replace(
        _with_consistency(new, Judgement("consistency", "reject", reason)),
        id=refusal.memory_id,
        status="rejected",
    )
    note = f"{reason} Only a person can let it back: `gardener memory lift {refusal.id}`."
    return Admission(answer, answer.latest, note=note)


def _repeated(edit: MemoryTransaction, new: Record) -> Record | None:
    if new.proposal:
        return consistency.repeated_proposal(edit.index, new)
    return consistency.repeated(edit.index, new)


async def _reinforce(
    context: Context, edit: MemoryTransaction, known: Record, new: Record
) -> Record:
    if new.origin is not None or new.proposal or new.status != "active":
        return known
    when, before = (new.revisit_at, new.revisit_on), (known.revisit_at, known.revisit_on)
    may_replace = edit.caller.is_operator or not known.protected or not any(before)
    if any(when) and when != before and may_replace:
        known = replace(known, revisit_at=new.revisit_at, revisit_on=new.revisit_on)
        known = await edit.save(known, "schedule")
    if edit.caller.is_operator:
        if new.kind not in ("fact", known.kind):
            known = await edit.save(replace(known, kind=new.kind), "reclassify", kind=new.kind)
        if known.status == "pending":
            known = await lifecycle.activate(edit, known, "approve")
    if known.status != "active":
        return known
    if new.supersedes not in (None, known.id, known.supersedes):
        assert new.supersedes is not None
        old = visible(context, edit.get(new.supersedes))
        await lifecycle.replace_with(context, edit, old, known)
        known = edit.saved[known.id]
    reinforced = lifecycle.confirmed(known, edit.caller)
    return known if reinforced is known else await edit.save(reinforced, "reinforce")


def _decided(
    context: Context,
    edit: MemoryTransaction,
    new: Record,
    hold: str | None,
    amendment: Amendment | None,
) -> Record:
    """The record with its conflicts, the consistency check's verdict, and its status."""
    replaced = visible(context, edit.get(new.supersedes)) if new.supersedes else None
    if replaced:
        lifecycle.require_replaceable(replaced, new)
    if new.status == "rejected":
        if amendment:
            raise InvalidInput(f"The correction was rejected. {_objection(new)}")
        return replace(new, wait_reason=_objection(new))

    target = edit.get(amendment.target.id) if amendment else None
    same_text = new.proposal is not None and new.proposal.verb != "correct"
    contradicted = [] if same_text else consistency.contradicted(edit.index, new)
    new = _with_consistency(new, _check_consistency(edit, new, contradicted, same_text))
    new = replace(new, links=frozenset(MemoryLink(each.id, "conflict") for each in contradicted))
    if new.status == "quarantined":
        return replace(new, wait_reason=_objection(new))
    if not edit.caller.is_operator:
        hold = hold or _objection(new) or _risk(context, new, target, replaced)
    return replace(new, status="pending", wait_reason=hold) if hold else new


def _check_consistency(
    edit: MemoryTransaction, new: Record, contradicted: Sequence[Record], same_text: bool
) -> Judgement:
    if not edit.caller.is_operator and not same_text:
        if any(each.rank > new.authority for each in contradicted):
            return Judgement("consistency", "quarantine", "It contradicts a higher authority.")
        if consistency.corrected_as_wrong(edit.index, new):
            return Judgement("consistency", "quarantine", "This text was corrected as wrong.")
    if contradicted:
        return Judgement("consistency", "approve", "It contradicts another memory. Both are kept.")
    return _CONSISTENT


def _risk(
    context: Context, new: Record, target: Record | None, replaced: Record | None
) -> str | None:
    """Why an agent's write waits for a person, if it does."""
    verb = new.proposal and new.proposal.verb
    if context.review == "all":
        return "Every agent's write is reviewed in this brain."
    if target and target.pinned:
        return "The memory is pinned."
    if new.kind == "constraint":
        return "A constraint needs a person's approval."
    if verb == "verify":
        return None
    if target and target.by_person:
        return f"It {'retires' if verb == 'retire' else 'corrects'} a person's memory."
    if target and new.retires and target.authority > new.authority:
        return "It calls a memory wrong that others have confirmed."
    if new.scope == "global":
        return "A global memory needs a person's approval."
    if replaced and lifecycle.needs_person_to_replace(replaced):
        return "It supersedes a memory of higher authority."
    return None


def _with_consistency(new: Record, verdict: Judgement) -> Record:
    return new.with_revision(replace(new.latest, judgements=(*new.latest.judgements[:-1], verdict)))


def _objection(record: Record) -> str:
    return " ".join(each.reason for each in record.latest.judgements if each.verdict != "approve")
