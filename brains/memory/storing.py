"""Records into the ledger's tables, in a few statements however many records there are."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import Any

from sqlalchemy import ColumnElement, Executable, Table, and_, bindparam, delete, insert, update
from sqlalchemy.ext.asyncio import AsyncConnection

from brains.anchors.evidence import Evidence
from brains.ledger.tables.memories import confirmations, evidence, links, memories, revisions
from brains.memory.records import Record, Revision
from brains.memory.rows import PLAIN_FIELDS, REVISION_FIELDS

_Row = dict[str, Any]


def _matching(table: Table, *names: str) -> ColumnElement[bool]:
    return and_(*(table.c[name] == bindparam(f"of_{name}") for name in names))


def _of(**values: object) -> _Row:
    """The values for `_matching`. A column's own name would mean a value to set."""
    return {f"of_{name}": value for name, value in values.items()}


# In the order that keys and triggers need.
_STATEMENTS: dict[str, Executable] = {
    "add memory": insert(memories),
    "change memory": update(memories).where(_matching(memories, "id")),
    "change revision": update(revisions).where(_matching(revisions, "memory_id", "number")),
    "add revision": insert(revisions),
    "drop evidence": delete(evidence).where(_matching(evidence, "memory_id", "revision")),
    "add evidence": insert(evidence),
    "drop confirmation": delete(confirmations).where(_matching(confirmations, "memory_id", "name")),
    "add confirmation": insert(confirmations),
    "drop link": delete(links).where(_matching(links, "memory_id", "other_id", "kind")),
    "add link": insert(links),
}


async def store(
    connection: AsyncConnection, changes: Iterable[tuple[Record | None, Record]]
) -> None:
    """Write what differs between two states of each memory."""
    planned: dict[str, list[_Row]] = {name: [] for name in _STATEMENTS}
    for before, after in changes:
        for name, row in _differences(before, after):
            planned[name].append(row)
    for name, rows in planned.items():
        if rows:
            await connection.execute(_STATEMENTS[name], rows)


def _differences(before: Record | None, after: Record) -> Iterator[tuple[str, _Row]]:
    id = after.id
    if before is None:
        yield "add memory", _memory_row(after) | {"first_seq": after.seq}
    else:
        yield "change memory", _memory_row(after) | _of(id=id)

    known = {revision.number: revision for revision in before.revisions} if before else {}
    for revision in after.revisions:
        if (earlier := known.get(revision.number)) is not revision:
            yield from _revision_differences(id, earlier, revision)

    confirmed_by = before.confirmed_by if before else frozenset()
    for name in confirmed_by - after.confirmed_by:
        yield "drop confirmation", _of(memory_id=id, name=name)
    for name in after.confirmed_by - confirmed_by:
        yield "add confirmation", {"memory_id": id, "name": name}

    linked = before.links if before else frozenset()
    for link in linked - after.links:
        yield "drop link", _of(memory_id=id, **asdict(link))
    for link in after.links - linked:
        yield "add link", {"memory_id": id, **asdict(link)}


def _revision_differences(
    id: str, before: Revision | None, after: Revision
) -> Iterator[tuple[str, _Row]]:
    row = {name: getattr(after, name) for name in REVISION_FIELDS} | {"memory_id": id}
    for judgement in after.judgements:
        row[f"{judgement.judge}_verdict"] = judgement.verdict
        row[f"{judgement.judge}_reason"] = judgement.reason
    if before is None:
        yield "add revision", row
    else:
        yield "change revision", row | _of(memory_id=id, number=after.number)
        if after.citations == before.citations:
            return
        yield "drop evidence", _of(memory_id=id, revision=after.number)
    for anchor, citation in enumerate(after.citations):
        for number, piece in enumerate([*citation.evidence, *[None] * citation.waived]):
            place = {"memory_id": id, "revision": after.number, "anchor": anchor, "number": number}
            yield "add evidence", place | {"evidence": piece and _json(piece)}


def _memory_row(record: Record) -> _Row:
    proposal = record.proposal
    return {name: getattr(record, name) for name in PLAIN_FIELDS} | {
        "revision": record.latest.number,
        "revisit_on": record.revisit_on and _json(record.revisit_on),
        "proposes": proposal and proposal.verb,
        "target_id": proposal and proposal.id,
        "target_revision": proposal and proposal.revision,
    }


def _json(piece: Evidence) -> str:
    return json.dumps(asdict(piece), separators=(",", ":"))
