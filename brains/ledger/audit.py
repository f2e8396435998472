"""Checking the audit chain."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Row, RowMapping, select

from brains.ledger.ledger import Ledger, link_hash
from brains.ledger.tables import Garbled, audit, head

_PAGE = 1000


@dataclass(frozen=True, slots=True)
class ChainReport:
    """The result of a check: `checked` rows are sound. If the next is not, it is `broken_at`."""

    checked: int
    broken_at: int | None = None
    reason: str | None = None

    @property
    def ok(self) -> bool:
        return self.broken_at is None


async def verify(ledger: Ledger) -> ChainReport:
    """Walk the chain from its start, and stop at the first broken link."""
    checked, previous = 0, ""

    def broken(reason: str) -> ChainReport:
        return ChainReport(checked, checked + 1, f"Audit row {checked + 1} {reason}.")

    async with ledger.reading() as connection:
        end = (await connection.execute(select(head))).one()
        page = select(audit).order_by(audit.c.sequence).limit(_PAGE)
        while True:
            found = await connection.execute(page.where(audit.c.sequence > (start := checked)))
            try:
                for row in found.mappings():
                    if fault := _fault(row, checked, previous, end):
                        return broken(fault)
                    checked, previous = checked + 1, row["hash"]
            except (Garbled, ValueError, TypeError):  # SQLite lets any value into any column
                return broken("cannot be read")
            if checked == start:
                break
    if checked < end.sequence:
        return broken(f"is missing: the chain was cut off, and should reach row {end.sequence}")
    return ChainReport(checked)


def _fault(row: RowMapping, checked: int, previous_hash: str, end: Row[Any]) -> str | None:
    if row["sequence"] != checked + 1:
        return "is missing"
    if row["sequence"] > end.sequence:
        return "lies past the recorded end of the chain"
    last = row["sequence"] == end.sequence
    if row["hash"] != link_hash(previous_hash, row) or (last and row["hash"] != end.hash):
        return "does not match its hash"
    return None
