"""Keeping the local copy level with the ledger."""

import threading
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import anyio
import anyio.to_thread
from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from brains.index.embedder import Embedder
from brains.index.embedding import as_words
from brains.ledger.ledger import Ledger
from brains.ledger.tables.core import audit, head
from brains.memory import rows
from brains.memory.local.cache import Cache
from brains.memory.local.holdings import Holdings, Unembedded
from brains.memory.records import Record

_PAGE = 5000  # audit rows; bounds the memory that a rebuild takes beside its result
_EMBEDDED_AT_ONCE = 8
_LOADED_AT_ONCE = 1000


class Position(NamedTuple):
    """A link of the audit chain. Its hash stands for everything before it."""

    sequence: int
    hash: str


class Follower:
    def __init__(self, ledger: Ledger, cache_path: Path) -> None:
        self.holdings = Holdings()
        self.position: Position | None = None
        self.last_used: dict[str, datetime] = {}
        self._unsaved_uses: dict[str, datetime] = {}
        self._ledger = ledger
        self._cache = Cache(cache_path)
        self._following = anyio.Lock()
        self._model: tuple[str, Holdings] | None = None
        self._vector_lock = threading.Lock()  # so that no vector is kept after its text is gone

    async def follow(self) -> Holdings:
        """The holdings, with every change that was committed before this call."""
        sequence = await self._ledger.sequence()
        if self.position is None or sequence != self.position.sequence:
            async with self._following, self._ledger.reading() as connection:
                end = await connection.execute(select(head.c.sequence, head.c.hash))
                await self._reach(connection, Position(*end.one()))
        return self.holdings

    async def follow_to(self, connection: AsyncConnection, end: Position) -> Holdings:
        """For a writer, which has locked the ledger at `end` and has written nothing yet."""
        if end != self.position:
            async with self._following:
                await self._reach(connection, end)
        return self.holdings

    def take(self, start: Position, end: Position, written: Sequence[Record]) -> None:
        """Take in a write of our own without reading it back, unless a reader already is."""
        if self.position == start and not self._following.locked():
            self._apply(written)
            self.position = end

    def use(self, ids: Iterable[str], now: datetime) -> None:
        for id in ids:
            self.last_used[id] = self._unsaved_uses[id] = now

    async def save_uses(self) -> None:
        uses, self._unsaved_uses = self._unsaved_uses, {}
        await anyio.to_thread.run_sync(self._cache.keep_uses, uses)

    async def close(self) -> None:
        await self.save_uses()
        self._cache.close()

    def embed_next(self, embedder: Embedder) -> bool:
        holdings, model = self.holdings, embedder.identity
        if self._model is not None and self._model[1] is holdings and self._model[0] != model:
            _start_over(holdings)
        self._model = model, holdings
        embedded = 0
        for _ in range(_LOADED_AT_ONCE):
            if not holdings.unembedded or embedded == _EMBEDDED_AT_ONCE:
                break
            try:
                embedded += self._embed(embedder, holdings.unembedded[0])
            except Exception:
                holdings.unembedded.rotate(-1)  # one bad text must not hold up the rest
                raise
            holdings.unembedded.popleft()
        return bool(holdings.unembedded)

    def _embed(self, embedder: Embedder, waiting: Unembedded) -> bool:
        """True if the model had to run."""
        shelf, entry, text = waiting
        if entry not in shelf.slots:
            return False
        cached = self._cache.vector(embedder.identity, text)
        vector = embedder.embed(as_words(text)) if cached is None else cached
        with self._vector_lock:
            if (slot := shelf.slots.get(entry)) is not None:
                shelf.put_vector(slot, vector)
                if cached is None:
                    self._cache.keep_vector(embedder.identity, text, vector)
        return cached is None

    async def _reach(self, connection: AsyncConnection, end: Position) -> None:
        if end == self.position:
            return
        if self.position is not None and await _leads_to(connection, self.position):
            changed = await rows.changed_after(connection, self.position.sequence)
            self._apply(await anyio.to_thread.run_sync(changed.records))
        else:
            await self._rebuild(connection, end)
        self.position = end

    async def _rebuild(self, connection: AsyncConnection, end: Position) -> None:
        holdings = Holdings()

        def take_in(page: rows.Fetched) -> None:
            holdings.apply(page.records())

        for after in range(0, end.sequence, _PAGE):
            page = await rows.created_between(connection, after + 1, after + _PAGE)
            await anyio.to_thread.run_sync(take_in, page)
        holdings.restore_order()
        texts = [each.text for each in holdings.unembedded]
        await anyio.to_thread.run_sync(self._cache.drop_vectors_except, texts)
        self.last_used = await anyio.to_thread.run_sync(self._cache.uses) | self.last_used
        self.holdings = holdings

    def _apply(self, changed: Sequence[Record]) -> None:
        withdrawn = [
            revision.text
            for record in changed
            if (before := self.holdings.records.get(record.id))
            for revision in before.revisions
            if not record.servable or not record.revision(revision.number).text
        ]
        self.holdings.apply(changed)
        if withdrawn:
            with self._vector_lock:
                self._cache.drop_vectors(withdrawn)


async def _leads_to(connection: AsyncConnection, position: Position) -> bool:
    """False for a ledger that was restored or replaced since the copy was at `position`."""
    if position.sequence == 0:
        return True
    query = select(audit.c.hash).where(audit.c.sequence == position.sequence)
    return bool(await connection.scalar(query) == position.hash)


def _start_over(holdings: Holdings) -> None:
    """Vectors of two models never meet."""
    for shelf in list(holdings.shelves.values()):
        shelf.neighbours = None
        holdings.unembedded.extend(
            Unembedded(shelf, entry, holdings.records[entry.id].revision(entry.revision).text)
            for entry in list(shelf.slots)
        )
