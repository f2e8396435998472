"""Memories as rows of the ledger, and the names under which their fields are stored.

A stored name never changes. To rename an attribute, give its entry in the tables below the form
`stored_name="new_attribute"`. The export shares these tables.
"""

import json
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache, lru_cache
from itertools import groupby
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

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
from brains.claims.model import Claim
from brains.files.roots import Place
from brains.ledger import tables
from brains.ledger.tables import confirmations, decoding, evidence, links, memories, revisions
from brains.memory.model import (
    Citation,
    ClaimSet,
    Judgement,
    MemoryLink,
    Proposal,
    Record,
    Refusal,
    Revision,
    ScopeKey,
)

Names = dict[str, str]  # from a stored name to the attribute that holds its value


def names(*same: str, **renamed: str) -> Names:
    return {name: name for name in same} | renamed


# Only plain values are listed: the ledger and the export each nest the rest in their own way.
RECORD = names(
    *("id", "scope", "kind", "status", "owner", "by_person", "authority", "pinned", "disputed"),
    *("recorded_at", "served_from", "served_until", "valid_from", "valid_until", "revisit_at"),
    *("supersedes", "superseded_by", "retires", "origin", "wait_reason", "approved"),
)
REVISION = names(
    "number", "text", "digest", "author", "recorded_at", "corrects", "retired_at", "withdrawn"
)
EVIDENCE = names(
    *("ref", "form", "given", "root", "path", "symbol", "start_line", "end_line"),
    *("text", "before", "after", "file_digest", "flawed", "commit", "clone", "surroundings"),
    twins="known_copies",
)
CLAIM = names(
    *("kind", "test", "quote", "starts", "subject", "stated", "within", "absent"),
    *("place", "line", "digests", "fingerprint", "commit", "clone"),
)
LINK = names("other_id", "kind")
REFUSAL = names("id", "digest", "scope", "owner", "memory_id", "reason", "refused_by", "refused_at")

# These mean something only within one ledger, so the export leaves them out.
_RECORD_COLUMNS = RECORD | names("project_id", "seq", "updated_at")
REFUSAL_COLUMNS = REFUSAL | names("project_id")

# Added to a released format. Left out while None, so what was stored is written back unchanged.
_ADDED = frozenset({"surroundings", "claims"})

_REPETITIVE = frozenset({"project_id", "scope", "kind", "status", "owner", "origin", "author"})
_PARTS = (tables.revisions, tables.evidence, tables.confirmations, tables.links)
_NOTHING: frozenset[Any] = frozenset()

_Rows = Sequence[Row[Any]]
_Row = dict[str, Any]


def stored(value: object, names: Names) -> _Row:
    """The value's attributes, by their stored names."""
    held = ((name, getattr(value, attribute)) for name, attribute in names.items())
    return {name: each for name, each in held if each is not None or name not in _ADDED}


def refusal_from(row: Mapping[Any, Any]) -> Refusal:
    return Refusal(**{attribute: row[name] for name, attribute in REFUSAL_COLUMNS.items()})


def _reader(table: Table, names: Names) -> Callable[[Row[Any]], dict[str, Any]]:
    """A function from a whole row of the table to attributes. Positions are the fastest way in."""
    columns = table.c.keys()
    places = [(names[name], columns.index(name), name in _REPETITIVE) for name in names]
    return lambda row: {
        attribute: _shared(row[at]) if repetitive else row[at]
        for attribute, at, repetitive in places
    }


_record_attributes = _reader(memories, _RECORD_COLUMNS)
_revision_attributes = _reader(revisions, REVISION)
_link_attributes = _reader(links, LINK)
_check_columns = itemgetter(
    *(
        revisions.c.keys().index(f"{check}_{part}")
        for check in tables.GATE_CHECKS
        for part in ("verdict", "reason")
    )
)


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
                **_record_attributes(row),
                revisit_on=row.revisit_on and evidence_from(row.revisit_on),
                proposal=row.proposes
                and Proposal(row.proposes, row.target_id, row.target_revision),
                revisions=tuple(_revision(each, evidence[row.id]) for each in revisions[row.id]),
                confirmed_by=frozenset(each.name for each in confirmations[row.id]) or _NOTHING,
                doubted_by=frozenset(json.loads(row.doubted_by)) if row.doubted_by else _NOTHING,
                links=frozenset(MemoryLink(**_link_attributes(each)) for each in links[row.id])
                or _NOTHING,
            )
            for row in self.memories
        ]


class SearchText(NamedTuple):
    """What a search indexes of one revision."""

    id: str
    revision: int
    text: str
    recorded_at: datetime
    cited: Sequence[tuple[str, str | None]]  # the path and symbol of each anchor that was given

    @classmethod
    def of(cls, record: Record, number: int) -> "SearchText":
        revision = record.revision(number)
        first = (citation.evidence[0] for citation in revision.citations)
        cited = [(each.path, each.symbol) for each in first if each.given]
        return cls(record.id, number, revision.text, revision.recorded_at, cited)


@dataclass(frozen=True, slots=True)
class FetchedTexts:
    """Raw rows of only what a search indexes, which is a small part of the records."""

    revisions: Sequence[Any]
    evidence: Sequence[Any]

    def texts(self) -> list[tuple[ScopeKey, SearchText]]:
        return decoding(FetchedTexts._texts)(self)

    def _texts(self) -> list[tuple[ScopeKey, SearchText]]:
        cited, scope_key = defaultdict(list), cache(ScopeKey.of)
        for id, number, text in self.evidence:
            if (piece := json.loads(text))["given"]:
                cited[id, number].append((piece["path"], piece["symbol"]))
        return [
            (
                scope_key(scope, project, owner),
                SearchText(id, number, text, at, cited.get((id, number), ())),
            )
            for scope, project, owner, id, number, text, at in self.revisions
        ]


class AuditRange(NamedTuple):
    """A range of audit rows, both ends included, which stands for the memories that they made."""

    first: int
    last: int


async def changed_after(connection: AsyncConnection, seq: int) -> Fetched:
    return await _fetch(connection, tables.memories.c.seq > seq)


async def created_in(connection: AsyncConnection, page: AuditRange) -> Fetched:
    return await _fetch(connection, memories.c.first_seq.between(*page))


async def with_ids(connection: AsyncConnection, ids: Sequence[str]) -> Fetched:
    return await _fetch(connection, memories.c.id.in_(ids))


async def creation_order(connection: AsyncConnection) -> Sequence[int]:
    """For each memory, the audit row that made it."""
    query = select(memories.c.first_seq).order_by(memories.c.first_seq)
    return (await connection.scalars(query)).all()


async def governing_ids(connection: AsyncConnection) -> Sequence[str]:
    query = select(memories.c.id).where(memories.c.pinned | (memories.c.kind == "constraint"))
    return (await connection.scalars(query)).all()


async def current_texts(connection: AsyncConnection, page: AuditRange) -> FetchedTexts:
    """The standing texts of active memories, in the order in which they were written."""
    m, r, e = memories.c, revisions.c, evidence.c
    in_page = m.first_seq.between(*page)
    texts = (
        select(m.scope, m.project_id, m.owner, m.id, r.number, r.text, r.recorded_at)
        .join_from(memories, revisions)
        .where(in_page, m.status == "active", m.served_from.is_not(None))
        .where(r.retired_at.is_(None), r.text != "", ~r.withdrawn)
        .order_by(m.first_seq, r.number)
    )
    cited = select(e.memory_id, e.revision, e.evidence).where(
        e.memory_id.in_(select(m.id).where(in_page)), e.number == 0
    )
    return FetchedTexts(*[(await connection.execute(query)).all() for query in (texts, cited)])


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
    own = (piece for piece in evidence if piece.revision == row.number)
    citations = []
    for _, pieces in groupby(own, attrgetter("anchor")):
        texts = [piece.evidence for piece in pieces]
        citations.append(Citation(tuple(map(evidence_from, filter(None, texts))), None in texts))
    return Revision(
        **_revision_attributes(row),
        judgements=_judgements(_check_columns(row)),
        citations=tuple(citations),
        claims=None if row.claims is None else _claims_from(row.claims),
    )


@lru_cache(maxsize=256)  # most memories were told the same, and can share it
def _judgements(columns: tuple[Any, ...]) -> tuple[Judgement, ...]:
    said = zip(tables.GATE_CHECKS, columns[::2], columns[1::2], strict=True)
    return tuple(Judgement(*each) for each in said)


def evidence_from(text: str) -> Evidence:
    return Evidence(**{EVIDENCE[name]: _shared(value) for name, value in json.loads(text).items()})


def _claims_from(text: str) -> tuple[ClaimSet, ...]:
    return tuple(tuple(map(_claim_from, claims)) for claims in json.loads(text))


def _claim_from(row: _Row) -> Claim:
    held = {CLAIM[name]: _shared(value) for name, value in row.items()}
    for name in ("within", "place"):
        held[name] = held[name] and Place(*held[name])
    held["digests"] = tuple((Place(*place), digest) for place, digest in held["digests"])
    return Claim(**held)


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
    """Write what differs between two states of each memory, in a few statements however many."""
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
        yield "drop link", _of(memory_id=id, **stored(link, LINK))
    for link in after.links - linked:
        yield "add link", {"memory_id": id, **stored(link, LINK)}


def _revision_differences(
    id: str, before: Revision | None, after: Revision
) -> Iterator[tuple[str, _Row]]:
    row = stored(after, REVISION) | {"memory_id": id, "claims": None}
    if after.claims is not None:
        row["claims"] = _compact([[stored(claim, CLAIM) for claim in c] for c in after.claims])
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
            yield "add evidence", place | {"evidence": piece and evidence_json(piece)}


def _memory_row(record: Record) -> _Row:
    proposal = record.proposal
    return stored(record, _RECORD_COLUMNS) | {
        "revision": record.latest.number,
        "revisit_on": record.revisit_on and evidence_json(record.revisit_on),
        "doubted_by": _compact(sorted(record.doubted_by)) if record.doubted_by else None,
        "proposes": proposal and proposal.verb,
        "target_id": proposal and proposal.id,
        "target_revision": proposal and proposal.revision,
    }


def evidence_json(piece: Evidence) -> str:
    return _compact(stored(piece, EVIDENCE))


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))
