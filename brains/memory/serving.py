"""Who may be given which memory. Every read asks here, and nowhere else."""

from dataclasses import dataclass
from datetime import datetime

from brains.callers import Caller
from brains.memory.model import HISTORICAL, Record, ScopeKey


@dataclass(frozen=True, slots=True)
class Reading:
    """Who reads, where, and about which time.

    `inspecting` is for reads by id or by status. They also show the past to everyone, a withheld
    memory to its own author, and everything in the project to an operator.
    """

    caller: Caller
    project_id: str
    now: datetime
    valid_at: datetime | None = None
    known_at: datetime | None = None
    all_projects: bool = False
    inspecting: bool = False

    @property
    def historical(self) -> bool:
        return self.valid_at is not None or self.known_at is not None


def admits(reading: Reading, record: Record) -> bool:
    """The serving predicate: scope, status and validity."""
    if not shares(reading, record.scope_key):
        return False
    if reading.inspecting:
        if reading.caller.is_operator or record.servable:
            return True
        return record.status != "forgotten" and record.latest.author == reading.caller.name
    if reading.historical:
        return _held(record, reading.valid_at, reading.known_at)
    return is_current(record, reading.now)


def shares(reading: Reading, scope_key: ScopeKey) -> bool:
    if scope_key.project_id is None:
        return True
    caller = reading.caller
    if not caller.reaches(scope_key.project_id):
        return False
    if scope_key.project_id != reading.project_id and not reading.all_projects:
        return False
    return scope_key.owner in (None, caller.name) or (reading.inspecting and caller.is_operator)


def is_current(record: Record, now: datetime) -> bool:
    return record.status == "active" and _within(record.valid_from, now, record.valid_until)


def _held(record: Record, valid_at: datetime | None, known_at: datetime | None) -> bool:
    """Whether it was true at `valid_at`, by what was known at `known_at`."""
    if not record.servable or record.served_from is None:
        return False
    if known_at is not None and (known_at < record.served_from or not record.standing(known_at)):
        return False
    moment = valid_at or known_at
    assert moment is not None
    start = record.valid_from or (record.served_from if record.supersedes else None)
    ended = record.served_until if record.status in HISTORICAL else None
    if ended is not None and known_at is not None and known_at < ended:
        ended = None
    return _within(start, moment, record.valid_until) and _within(None, moment, ended)


def _within(start: datetime | None, moment: datetime, end: datetime | None) -> bool:
    return (start is None or start <= moment) and (end is None or moment < end)
