"""Decisions on memories: what one was about, why it was made, and how to reverse it.

The audit chain is kept for good, so it holds no free text. A decision's reason is stored beside
it, where a purge can erase it.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import insert, select, update

from brains.context import Context
from brains.errors import Conflict, TooLarge
from brains.ledger.tables import decisions, decoding
from brains.memory import codec, refusals
from brains.memory.checks.safety import check_safety
from brains.memory.index import MemoryIndex
from brains.memory.model import (
    LIVE,
    MAX_LABEL_CHARACTERS,
    WAITING,
    Citation,
    Event,
    MemoryLink,
    Record,
    Revision,
    check_text,
)
from brains.memory.serving import admits
from brains.memory.transaction import MemoryTransaction

MAX_EVIDENCE = 20

# What a decision can change in a record, by the names under which it is stored.
_VALUES = (
    *("status", "by_person", "authority", "pinned", "approved", "disputed"),
    *("supersedes", "superseded_by", "wait_reason"),
)
_TIMES = ("served_from", "served_until", "valid_until", "revisit_at")
_SETS = ("confirmed_by", "doubted_by", "links")

_Json = dict[str, Any]
_decoded = decoding(json.loads)


# What was shown


def state_of(index: MemoryIndex, record: Record) -> str:
    """A token that changes with the memory, and with any other that a decision on it concerns."""
    return str(max(each.seq for each in _concerned(index, record)))


def require_state(context: Context, index: MemoryIndex, record: Record, state: str | None) -> None:
    """Refuses a decision that was made on an earlier state, and says what is new."""
    if state is None or state == state_of(index, record):
        return
    shown = int(state) if state.isdecimal() and len(state) < 20 else 0
    changed = [each for each in _concerned(index, record) if each.seq > shown]
    news = [_described(each, record) for each in changed if admits(context, each)]
    raise Conflict(
        " ".join([f"Something about {record.id} has changed since it was shown.", *news[:5]]),
        "Nothing was decided. Look at it again.",
    )


def _concerned(index: MemoryIndex, record: Record) -> list[Record]:
    """Those that have ended count too, or their ending would leave the state as it was."""
    found, linked = {record.id: record}, [record]
    for member in linked:
        for link in member.links:
            other = index.records.get(link.other_id)
            if other and link.kind != "distinct" and other.id not in found:
                found[other.id] = other
                if other.status == "active":
                    linked.append(other)
    targets = record.proposal and record.proposal.id, record.supersedes
    others = [index.records[id] for id in targets if id in index.records]
    others += index.proposals_for(record.id)
    others += [
        copy
        for revision in record.revisions
        for copy in index.with_text(revision.digest)
        if copy.project_id == record.project_id or record.scope == "global"
    ]
    return [*found.values(), *{each.id: each for each in others if each.id not in found}.values()]


def _described(changed: Record, decided: Record) -> str:
    if changed.proposal and changed.proposal.id == decided.id:
        return f"A proposal for it, {changed.id}, is {changed.status}."
    traits = [changed.status, *["pinned"] * changed.pinned, *["disputed"] * changed.disputed]
    traits += [f"at revision {changed.latest.number}"] * (changed.latest.number > 1)
    name = "It" if changed.id == decided.id else f"The related memory {changed.id}"
    return f"{name} is now {', '.join(traits)}, with authority {changed.authority}."


# Why


@dataclass(frozen=True, slots=True)
class Rationale:
    """Why a decision was made, and the places that show it."""

    reason: str | None = None
    evidence: tuple[str, ...] = ()

    @classmethod
    def checked(cls, reason: str | None, evidence: Sequence[str]) -> "Rationale":
        """With its secrets redacted, or an error that names the fault."""
        if len(evidence) > MAX_EVIDENCE:
            raise TooLarge(f"The evidence names over {MAX_EVIDENCE} places.", "Give the best ones.")
        check_text("The reason", reason or "", MAX_LABEL_CHARACTERS)
        for place in evidence:
            check_text("A piece of evidence", place, MAX_LABEL_CHARACTERS)
        redacted = tuple(check_safety(place)[0] for place in evidence)
        return cls(check_safety(reason)[0] if reason else None, redacted)


async def store(edit: MemoryTransaction, id: str, why: Rationale | None = None) -> None:
    """Store all that the transaction has done as one decision on the memory `id`."""
    if id not in edit.saved:
        return
    before = edit.index.records
    changes = {
        "memories": {
            each.id: [_snapshot(before[each.id], each), _snapshot(each, each)]
            for each in edit.saved.values()
            if each.id in before
        },
        "refusals": edit.refusal_ids,
    }
    why, sequence = why or Rationale(), edit.saved[id].seq
    row = {"sequence": sequence, "memory_id": id, "reason": why.reason}
    row["evidence"] = json.dumps(why.evidence)
    # A proposal that still waits has changed nothing yet.
    row["changes"] = json.dumps(changes, separators=(",", ":")) if id in before else None
    await edit.tx.connection.execute(insert(decisions), row)
    edit.decision = sequence if id in before else None


async def explained(context: Context, record: Record, events: Sequence[Event]) -> list[Event]:
    """A memory's events, with their reasons and whether they can be undone.

    A reason has not passed the gate, so only operators and its author are given it.
    """
    async with context.ledger.reading() as connection:
        found = await connection.execute(select(decisions).filter_by(memory_id=record.id))
        rows = {row.sequence: row for row in found}
    records = context.replica.index.records

    def explain(event: Event) -> Event:
        if (row := rows.get(event.seq)) is None:
            return event
        if row.changes and all(
            _is_reversible(records.get(id), *states)
            for id, states in _decoded(row.changes)["memories"].items()
        ):
            event = replace(event, decision=event.seq)
        if context.caller.is_operator or context.caller.name == event.actor:
            event = replace(event, reason=row.reason, evidence=tuple(_decoded(row.evidence)))
        return event

    return list(map(explain, events))


# Reversing


class StandingDecision(NamedTuple):
    """A decision on memories that has not been undone, with what it changed."""

    sequence: int
    memories: dict[str, list[_Json]]  # each one's snapshots, before and after
    refusal_ids: list[str]

    def is_reversible(self, edit: MemoryTransaction) -> bool:
        return all(_is_reversible(edit.get(id), *states) for id, states in self.memories.items())


async def find(
    edit: MemoryTransaction, id: str, sequence: int | None = None
) -> StandingDecision | None:
    """That decision, if it changed this memory. Without a number, the latest one on it."""
    query = select(decisions).where(decisions.c.changes.is_not(None))
    query = query.filter_by(**({"memory_id": id} if sequence is None else {"sequence": sequence}))
    found = await edit.tx.connection.execute(query.order_by(decisions.c.sequence.desc()).limit(1))
    if (row := found.first()) is None or id not in (changes := _decoded(row.changes))["memories"]:
        return None
    return StandingDecision(row.sequence, changes["memories"], changes["refusals"])


async def reverse(edit: MemoryTransaction, decision: StandingDecision) -> None:
    """Put back all that a decision changed, or nothing."""
    if not decision.is_reversible(edit):
        raise Conflict(
            "What that decision changed has changed again, so it cannot be undone.",
            "Undo the later decision first, or correct the memory.",
        )
    records: dict[str, Record] = {}
    renumbered: dict[tuple[str, int], int] = {}
    for id, (before, after) in decision.memories.items():
        record = _with_values(edit.index.records[id], before, after)
        if len(before["revisions"]) == len(after["revisions"]):
            records[id] = _with_revisions(record, before["revisions"], after["revisions"])
        else:
            records[id], numbers = _with_texts_again(record, before["revisions"], edit.now)
            renumbered |= {(id, old): new for old, new in numbers.items()}

    await refusals.lift_all(edit.tx, decision.refusal_ids)
    for record in records.values():
        if (proposal := record.proposal) and record.status in WAITING:
            number = renumbered.get((proposal.id, proposal.revision), proposal.revision)
            record = replace(record, proposal=replace(proposal, revision=number))
            target = records.get(proposal.id) or edit.index.records[proposal.id]
            if target.status != "active" or target.revision(number).retired_at:
                raise Conflict(f"{record.id} proposed a change to a text that no longer stands.")
        if record.status in LIVE:
            await refusals.require_none(edit.tx.connection, record)
        edit.stage(record, "undo", decision=decision.sequence)
    done = update(decisions).filter_by(sequence=decision.sequence)
    await edit.tx.connection.execute(done, {"changes": None})


def _snapshot(record: Record, after: Record) -> _Json:
    """What a decision can change, and none of its words.

    Evidence and sets of claims are only ever added, so they are told by their positions in `after`.
    """
    times = {name: getattr(record, name) for name in _TIMES}
    return {
        **{name: getattr(record, name) for name in _VALUES},
        **{name: moment and moment.isoformat() for name, moment in times.items()},
        "revisit_on": record.revisit_on and codec.evidence_json(record.revisit_on),
        "confirmed_by": sorted(record.confirmed_by),
        "doubted_by": sorted(record.doubted_by),
        "links": sorted(f"{link.other_id} {link.kind}" for link in record.links),
        "revisions": [
            {
                "stands": each.retired_at is None,
                "withdrawn": each.withdrawn,
                "citations": [[len(cited.evidence), cited.waived] for cited in each.citations],
                "claims": each.claims and list(map((later.claims or ()).index, each.claims)),
            }
            for each, later in zip(record.revisions, after.revisions, strict=False)
        ],
    }


def _is_reversible(record: Record | None, before: _Json, after: _Json) -> bool:
    """Whether all that the decision changed is still as it left it. Votes and links may go on."""
    if record is None:
        return False
    present = json.loads(json.dumps(_snapshot(record, record)))
    changed = {"status", *(name for name in after if before[name] != after[name])} - {*_SETS}
    return all(present[name] == after[name] for name in changed) and all(
        revision.text
        for revision, earlier in zip(record.revisions, before["revisions"], strict=False)
        if earlier["stands"]
    )


def _with_values(record: Record, before: _Json, after: _Json) -> Record:
    present = _snapshot(record, record)
    values = {name: before[name] for name in after if before[name] != after[name]}
    values.pop("revisions", None)
    for name in values.keys() & _TIMES:
        values[name] = values[name] and datetime.fromisoformat(values[name])
    for name in values.keys() & _SETS:
        values[name] = frozenset(before[name]) | ({*present[name]} - {*after[name]})
    if "links" in values:
        values["links"] = frozenset(MemoryLink(*link.split()) for link in values["links"])
    if values.get("revisit_on"):
        values["revisit_on"] = codec.evidence_from(values["revisit_on"])
    return replace(record, **values)


def _with_revisions(record: Record, before: list[_Json], after: list[_Json]) -> Record:
    for revision, earlier, later in zip(record.revisions, before, after, strict=False):
        if earlier != later and revision.text:
            record = record.with_revision(_as_it_was(revision, earlier))
    return record


def _as_it_was(revision: Revision, before: _Json) -> Revision:
    cited = zip(revision.citations, before["citations"], strict=True)
    sets, kept = revision.claims or (), before["claims"]
    return replace(
        revision,
        retired_at=None if before["stands"] else revision.retired_at,
        withdrawn=before["withdrawn"],
        citations=tuple(Citation(each.evidence[:count], waived) for each, (count, waived) in cited),
        claims=None if kept is None else tuple(sets[at] for at in kept),
    )


def _with_texts_again(
    record: Record, before: list[_Json], now: datetime
) -> tuple[Record, dict[int, int]]:
    """Undoes a correction, and gives each earlier text's new number.

    They come back as new revisions, so that history still says what was served when.
    """
    earlier = [each for each, was in zip(record.revisions, before, strict=False) if was["stands"]]
    numbers = {each.number: new for new, each in enumerate(earlier, record.latest.number + 1)}
    for each in record.standing():
        record = record.with_revision(replace(each, retired_at=now))
    for each in earlier:
        corrects = each.corrects and numbers.get(each.corrects, each.corrects)
        again = replace(each, number=numbers[each.number], corrects=corrects)
        record = record.with_revision(replace(again, recorded_at=now, retired_at=None))
    return record, numbers
