"""Which backups still hold a text that was purged."""

import json
import sqlite3
from collections.abc import Collection
from contextlib import closing
from pathlib import Path

import anyio.to_thread
from sqlalchemy import select

from brains.ledger.ledger import Ledger
from brains.ledger.tables.core import audit
from brains.ledger.tables.memories import revisions


async def backups_holding(ledger: Ledger, folder: Path, memory_id: str) -> list[str]:
    """Of the files in `folder`, and those that the audit chain says were written elsewhere."""
    async with ledger.reading() as connection:
        of_memory = select(revisions.c.digest).filter_by(memory_id=memory_id)
        digests = list(await connection.scalars(of_memory))
        made = await connection.scalars(select(audit.c.detail).filter_by(action="ledger.backup"))
        elsewhere = {Path(path) for detail in made if (path := json.loads(detail).get("path"))}

    def search() -> list[str]:
        files = {*folder.glob("*"), *elsewhere}
        return sorted(str(file) for file in files if file.is_file() and _holds(file, digests))

    return await anyio.to_thread.run_sync(search)


def _holds(file: Path, digests: Collection[str]) -> bool:
    query = f"SELECT 1 FROM {revisions.name} WHERE digest = ? AND text <> '' LIMIT 1"
    try:
        with closing(
            sqlite3.connect(f"{file.absolute().as_uri()}?immutable=1", uri=True)
        ) as backup:
            return any(backup.execute(query, (digest,)).fetchone() for digest in digests)
    except sqlite3.Error:  # not a ledger
        return False
