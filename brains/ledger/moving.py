"""Carrying a ledger whole into an empty database, where a team will share it."""

import hashlib
from collections.abc import AsyncIterator, Iterable
from typing import Any

from sqlalchemy import Table, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from brains.callers import Caller, qualified
from brains.errors import Conflict, InvalidInput, Unavailable
from brains.ledger import audit, tables
from brains.ledger.ledger import Ledger, Transaction
from brains.ledger.tables import head, metadata

_PAGE = 1000
# The audit's own names are under its hashes, and stay as they were.
_IDENTITIES = {
    tables.memories: ("owner",),
    tables.revisions: ("author",),
    tables.confirmations: ("name",),
    tables.refusals: ("owner", "refused_by"),
    tables.leases: ("holder",),
    tables.alerts: ("owner",),
}

_Rows = list[dict[str, Any]]


async def move(source: Ledger, target: Ledger, caller: Caller) -> dict[str, int]:
    """All or nothing, and `source` is only read. Returns how many rows each table has.

    Its identities become those of the caller's member, who so keeps their private memories.
    """
    caller.require_operator("move the ledger")
    if not (chain := await audit.verify(source)).ok:
        raise InvalidInput(
            f"The audit chain of {source.label} is broken. {chain.reason} Nothing was moved.",
            "Restore a backup first, or carry the memories over with `export` and `import`.",
        )
    async with source.reading() as original, target.writing(caller) as tx:
        if tx.sequence:
            raise Conflict(
                f"{target.label} already holds a ledger. Nothing was moved.",
                "Name an empty database. To join this one, use `export` and `import`.",
            )
        rows = {table.name: await _copy_table(table, original, tx) for table in _in_order()}
        end = (await original.execute(select(head))).one()
        await tx.connection.execute(update(head), end._asdict())
        tx.sequence, tx.hash = end.sequence, end.hash
        await tx.audit("ledger.move", member=caller.member)
    return rows


def _in_order() -> list[Table]:
    """Refusals come last: a memory may rightly hold a text that was refused after it."""
    others = (table for table in metadata.sorted_tables if table is not head)
    return sorted(others, key=lambda table: table is tables.refusals)


async def _copy_table(table: Table, original: AsyncConnection, tx: Transaction) -> int:
    """Copy a table, and read it back."""
    count = sent = arrived = 0
    async for rows in _pages(original, table):
        for row in rows:
            for column in _IDENTITIES.get(table, ()):
                row[column] = row[column] and qualified(row[column], tx.caller.member)
        await tx.connection.execute(insert(table), rows)
        count, sent = count + len(rows), sent + _checksum(rows)
    async for rows in _pages(tx.connection, table):
        arrived += _checksum(rows)
    if arrived != sent:
        raise Unavailable(
            f"The table {table.name} did not arrive as it was sent. Nothing was moved.",
            "Check that the database is empty, and that nothing in it rewrites rows.",
        )
    return count


async def _pages(connection: AsyncConnection, table: Table) -> AsyncIterator[_Rows]:
    result = await connection.stream(select(table))
    async for page in result.mappings().partitions(_PAGE):
        yield [dict(row) for row in page]


def _checksum(rows: Iterable[dict[str, Any]]) -> int:
    """A sum, since two databases return rows in different orders."""
    return sum(int.from_bytes(hashlib.sha256(ascii(row).encode()).digest()) for row in rows)
