"""Records from the ledger's tables."""

import json
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from operator import attrgetter
from typing import Any

from sqlalchemy import ColumnElement, Row, Table, select
from sqlalchemy.ext.asyncio import AsyncConnection

from brains.anchors.evidence import Evidence
from brains.ledger.damage import decoding
from brains.ledger.tables import memories as tables
from brains.memory.judges.judgement import Judgement
from brains.memory.model import Proposal
from brains.memory.records import Citation, Link, Record, Revision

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
