"""Who may be given which memory. Every read asks here, and nowhere else."""

from datetime import datetime

from brains.context import Context
from brains.errors import Conflict, NotFound
from brains.memory.model import HISTORICAL, Record, ScopeKey


def admits(context: Context, record: Record) -> bool:
    """The serving predicate: scope, status and validity."""
    if not in_scope(context, record.scope_key) or is_stored_too(context, record):
        return False
    if context.inspecting:
        if context.caller.is_operator or record.servable:
            return True
        return record.status != "forgotten" and record.latest.author == context.caller.name
    if context.historical:
        return _held(record, context.valid_at, context.known_at)
    return is_current(record, context.now)


def visible(context: Context, record: Record | None) -> Record:
    """The record, or an error that is the same for a withheld memory as for one that never was."""
    if record is None or not admits(context, record):
        raise NotFound("There is no such memory here.", "Find its id with `gardener memory list`.")
    return record


async def refuse_note(context: Context, id: str) -> None:
    """For a verb that changes a memory: a note is changed only by editing its file."""
    record = (await context.memories()).get(id)
    if record and record.file and record.status == "active":
        raise Conflict(
            f"{id} is a note, and follows its file.",
            f"Edit or remove it in {record.file.path}, at line {record.file.line}.",
        )


def is_stored_too(context: Context, record: Record) -> bool:
    """Whether it is a note that a memory of the ledger also says, which is served in its place."""
    return record.file is not None and any(
        other.scope_key in (record.scope_key, ScopeKey())
        and other.latest.digest == record.latest.digest
        and is_current(other, context.now)
        for other in context.replica.index.with_text(record.latest.digest)
    )


def in_scope(context: Context, scope_key: ScopeKey) -> bool:
    if scope_key.project_id is None:
        return True
    caller = context.caller
    if not caller.reaches(scope_key.project_id):
        return False
    if scope_key.project_id != context.project_id and not context.all_projects:
        return False
    return scope_key.owner in (None, caller.name) or (context.inspecting and caller.is_operator)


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
