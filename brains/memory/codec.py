"""Records from the ledger's tables."""

import json
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache
from itertools import groupby
from operator import attrgetter
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Executable,
    Row,
    Table,
    and_,
    bindparam,
    delete,
    insert,
    select,
    update,
)
from sqlalchemy.ext.asyncio import AsyncConnection

from brains.anchors.evidence import Evidence
from brains.ledger import tables
from brains.ledger.damage import decoding
from brains.ledger.tables import confirmations, evidence, links, memories, revisions
from brains.memory.model import Citation, Judgement, MemoryLink, Proposal, Record, Revision

_COMPOSED = {"first_seq", "revision", "revisit_on", "proposes", "target_id", "target_revision"}
_MEMORY_COLUMNS, _REVISION_COLUMNS = tables.memories.c.keys(), tables.revisions.c.keys()
PLAIN_FIELDS = [name for name in _MEMORY_COLUMNS if name not in _COMPOSED]
_REPETITIVE = frozenset({"project_id", "scope", "kind", "status", "owner", "origin", "author"})
REVISION_FIELDS = (
    "number",
    "text",
    "digest",
    "author",
    "recorded_at",
    "corrects",
    "retired_at",
    "withdrawn",
)
_PARTS = (tables.revisions, tables.evidence, tables.confirmations, tables.links)
_NOTHING: frozenset[Any] = frozenset()

_Rows = Sequence[Row[Any]]


@dataclass(frozen=True, slots=True)
class Fetched:
    """Raw rows. Building records from them is work that a large read leaves to a thread."""

    memories: _Rows
    parts: dict[Table, _Rows]

    def records(self) -> list[Record]:
        return decoding(Fetched._records)(self)

    def _records(self) -> list[Record]:
        revisions, evidence, confirmations, links = (
            _by_memory(self.parts.get(table, ())) for table in _PARTS
        )
        return [
            Record(
                **_picked(fields, PLAIN_FIELDS),
                revisit_on=row.revisit_on and _evidence_from(row.revisit_on),
                proposal=row.proposes
                and Proposal(row.proposes, row.target_id, row.target_revision),
                revisions=tuple(_revision(each, evidence[row.id]) for each in revisions[row.id]),
                confirmed_by=frozenset(each.name for each in confirmations[row.id]) or _NOTHING,
                links=frozenset(MemoryLink(each.other_id, each.kind) for each in links[row.id])
                or _NOTHING,
            )
            for row in self.memories
            for fields in (dict(zip(_MEMORY_COLUMNS, row, strict=True)),)
        ]


async def changed_after(connection: AsyncConnection, seq: int) -> Fetched:
    return await _fetch(connection, tables.memories.c.seq > seq)


async def created_between(connection: AsyncConnection, first: int, last: int) -> Fetched:
    return await _fetch(connection, tables.memories.c.first_seq.between(first, last))


async def _fetch(connection: AsyncConnection, chosen: ColumnElement[bool]) -> Fetched:
    """In the order in which they were written, so that every daemon's copy ranks alike."""
    query = select(tables.memories).where(chosen)
    memories = sorted(await connection.execute(query), key=attrgetter("first_seq"))
    parts: dict[Table, _Rows] = {}
    for table in _PARTS if memories else ():
        theirs = table.c.memory_id.in_(select(tables.memories.c.id).where(chosen))
        found = await connection.execute(select(table).where(theirs).order_by(*table.primary_key))
        parts[table] = found.all()
    return Fetched(memories, parts)


def _revision(row: Row[Any], evidence: Iterable[Row[Any]]) -> Revision:
    fields = dict(zip(_REVISION_COLUMNS, row, strict=True))
    own = (piece for piece in evidence if piece.revision == row.number)
    citations = []
    for _, pieces in groupby(own, attrgetter("anchor")):
        texts = [piece.evidence for piece in pieces]
        citations.append(Citation(tuple(map(_evidence_from, filter(None, texts))), None in texts))
    return Revision(
        **_picked(fields, REVISION_FIELDS),
        judgements=_judgements(row[-2 * len(tables.JUDGES) :]),
        citations=tuple(citations),
    )


@lru_cache(maxsize=256)  # most memories were told the same, and can share it
def _judgements(columns: tuple[Any, ...]) -> tuple[Judgement, ...]:
    said = zip(tables.JUDGES, columns[::2], columns[1::2], strict=True)
    return tuple(Judgement(*each) for each in said)


def _evidence_from(text: str) -> Evidence:
    return Evidence(**{name: _shared(value) for name, value in json.loads(text).items()})


def _picked(fields: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    return {name: _shared(fields[name]) if name in _REPETITIVE else fields[name] for name in names}


def _shared(value: Any) -> Any:
    """Many memories repeat one author, project or cited file, which then takes room once."""
    if isinstance(value, list):
        return tuple(map(_shared, value))
    return sys.intern(value) if isinstance(value, str) else value


def _by_memory(rows: _Rows) -> dict[str, list[Row[Any]]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row.memory_id].append(row)
    return grouped


# MERGED Records into the ledger's tables, in a few statements however many records there are.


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
