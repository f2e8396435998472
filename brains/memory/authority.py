"""How far a memory is trusted, from 0 to 10, and what an agent may do without a person."""

from dataclasses import replace

from brains.callers import Caller
from brains.memory.model import Record

OF_AGENT = 3
OF_PERSON = 8
_HIGHEST = 10


def rank(record: Record) -> int:
    """A pinned memory outranks all that are not."""
    return _HIGHEST + 1 if record.pinned else record.authority


def confirmed(record: Record, caller: Caller) -> Record:
    """One step up for each other identity, once. Agents' words never come to equal a person's."""
    if caller.name == record.latest.author or caller.name in record.confirmed_by:
        return record
    ceiling = _HIGHEST if record.by_person else OF_PERSON - 1
    return replace(
        record,
        authority=min(record.authority + 1, ceiling),
        confirmed_by=record.confirmed_by | {caller.name},
    )


def doubted(record: Record, caller: Caller) -> Record:
    if record.protected and not caller.is_operator:
        return replace(record, disputed=True)
    if record.authority > 1:
        return replace(record, authority=record.authority - 1)
    reason = "Negative feedback took its authority to 0."
    return replace(record, authority=0, status="quarantined", pinned=False, wait_reason=reason)


def needs_person_to_replace(record: Record) -> bool:
    return (
        record.protected
        or record.authority > OF_AGENT
        or record.kind == "constraint"
        or record.scope == "global"
    )
