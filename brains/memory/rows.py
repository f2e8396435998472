"""Records to and from the ledger's tables."""

import json
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache
from itertools import groupby
from operator import attrgetter
from typing import Any

from sqlalchemy import ColumnElement, Row, Table, delete, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from brains.anchors.evidence import Evidence
from brains.ledger.damage import decoding
from brains.ledger.tables import memories as tables
from brains.memory.judges.judgement import Judgement
from brains.memory.model import Proposal
from brains.memory.records import Citation, Link, Record, Revision

_COMPOSED = {"first_seq", "revision", "revisit_on", "proposes", "target_id", "target_revision"}
_MEMORY_COLUMNS, _REVISION_COLUMNS = tables.memories.c.keys(), tables.revisions.c.keys()
_PLAIN = [name for name in _MEMORY_COLUMNS if name not in _COMPOSED]
_REPETITIVE = frozenset({"project_id", "scope", "kind", "status", "owner", "origin", "author"})
_REVISION_FIELDS = (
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
                **_picked(fields, _PLAIN),
                revisit_on=row.revisit_on and _evidence_from(row.revisit_on),
                proposal=row.proposes
                and Proposal(row.proposes, row.target_id, row.target_revision),
                revisions=tuple(_revision(each, evidence[row.id]) for each in revisions[row.id]),
                confirmed_by=frozenset(each.name for each in confirmations[row.id]) or _NOTHING,
                links=frozenset(Link(each.other_id, each.kind) for each in links[row.id])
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


async def store(connection: AsyncConnection, before: Record | None, after: Record) -> None:
    """Write what differs between two states of one memory."""
    if before is None:
        row = _memory_row(after) | {"first_seq": after.seq}
        await connection.execute(insert(tables.memories), row)
    else:
        this = tables.memories.c.id == after.id
        await connection.execute(update(tables.memories).where(this), _memory_row(after))

    for revision in after.revisions:
        known = before is not None and revision.number <= len(before.revisions)
        earlier = before.revision(revision.number) if before and known else None
        if earlier is not revision:
            await _store_revision(connection, after.id, earlier, revision)

    if after.confirmed_by != (before.confirmed_by if before else _NOTHING):
        names = [{"name": name} for name in after.confirmed_by]
        await _replace(connection, tables.confirmations, {"memory_id": after.id}, names)
    await _store_links(connection, after.id, before.links if before else _NOTHING, after.links)


async def _store_links(
    connection: AsyncConnection, memory_id: str, before: frozenset[Link], after: frozenset[Link]
) -> None:
    """Only those that differ: a much disputed memory has hundreds."""
    for link in before - after:
        await connection.execute(
            delete(tables.links).filter_by(memory_id=memory_id, **asdict(link))
        )
    if added := [asdict(link) | {"memory_id": memory_id} for link in after - before]:
        await connection.execute(insert(tables.links), added)


async def _store_revision(
    connection: AsyncConnection, memory_id: str, before: Revision | None, after: Revision
) -> None:
    row = {name: getattr(after, name) for name in _REVISION_FIELDS} | {"memory_id": memory_id}
    for judgement in after.judgements:
        row[f"{judgement.judge}_verdict"] = judgement.verdict
        row[f"{judgement.judge}_reason"] = judgement.reason
    if before is None:
        await connection.execute(insert(tables.revisions), row)
    else:
        this = update(tables.revisions).filter_by(memory_id=memory_id, number=after.number)
        await connection.execute(this, row)

    if after.citations != (before.citations if before else ()):
        pieces = [
            {"anchor": anchor, "number": number, "evidence": piece and _evidence_json(piece)}
            for anchor, citation in enumerate(after.citations)
            for number, piece in enumerate([*citation.evidence, *[None] * citation.waived])
        ]
        owner = {"memory_id": memory_id, "revision": after.number}
        await _replace(connection, tables.evidence, owner, pieces)


async def _replace(
    connection: AsyncConnection, table: Table, owner: dict[str, Any], rows: list[dict[str, Any]]
) -> None:
    await connection.execute(delete(table).filter_by(**owner))
    if rows:
        await connection.execute(insert(table), [row | owner for row in rows])


def _memory_row(record: Record) -> dict[str, Any]:
    proposal = record.proposal
    return {name: getattr(record, name) for name in _PLAIN} | {
        "revision": record.latest.number,
        "revisit_on": record.revisit_on and _evidence_json(record.revisit_on),
        "proposes": proposal and proposal.verb,
        "target_id": proposal and proposal.id,
        "target_revision": proposal and proposal.revision,
    }


def _revision(row: Row[Any], evidence: Iterable[Row[Any]]) -> Revision:
    fields = dict(zip(_REVISION_COLUMNS, row, strict=True))
    own = (piece for piece in evidence if piece.revision == row.number)
    citations = []
    for _, pieces in groupby(own, attrgetter("anchor")):
        texts = [piece.evidence for piece in pieces]
        citations.append(Citation(tuple(map(_evidence_from, filter(None, texts))), None in texts))
    return Revision(
        **_picked(fields, _REVISION_FIELDS),
        judgements=_judgements(row[-2 * len(tables.JUDGES) :]),
        citations=tuple(citations),
    )


@lru_cache(maxsize=256)  # most memories were told the same, and can share it
def _judgements(columns: tuple[Any, ...]) -> tuple[Judgement, ...]:
    said = zip(tables.JUDGES, columns[::2], columns[1::2], strict=True)
    return tuple(Judgement(*each) for each in said)


def _evidence_json(evidence: Evidence) -> str:
    return json.dumps(asdict(evidence), separators=(",", ":"))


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
