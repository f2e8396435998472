"""What all the brains of one program share."""

import asyncio
from pathlib import Path

from brains.index.embedder import Embedder
from brains.index.parsing import Readers
from brains.ledger.identity import KnownRoots
from brains.ledger.ledger import Ledger
from brains.ledger.projects import Projects
from brains.memory.replica import Replica


class Services:
    """The ledger, its replica, the parse workers and the embedding model."""

    def __init__(
        self, ledger: Ledger, indexes: Path, daemon_id: str, *, data: Path | None = None
    ) -> None:
        self.ledger = ledger
        self.indexes = indexes
        self.daemon_id = daemon_id
        self.projects = Projects(ledger)
        self.known_roots = KnownRoots((data or indexes.parent) / "roots.json")
        # No brain's name starts with an underscore.
        self.replica = Replica(ledger, indexes / "_memories" / "vectors.db")
        self.readers = Readers()
        self.embedder: Embedder | None = None
        self.without_model = "no model is loaded"  # why, while `embedder` is None

    async def close(self) -> None:
        await asyncio.to_thread(self.readers.close)
        await self.replica.close()
        await self.ledger.close()
