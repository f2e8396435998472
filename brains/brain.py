"""A brain for a program of your own: no daemon, no watcher."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from os import PathLike
from pathlib import Path
from typing import Self

from brains.callers import Caller
from brains.context import Context, OpenBrain
from brains.errors import InvalidInput
from brains.files.roots import named_roots
from brains.index.embedder import OnnxEmbedder
from brains.index.index import Index
from brains.ledger.ledger import Ledger
from brains.memory import writes
from brains.memory.backfill import backfill_claims
from brains.memory.model import Draft, Kind, Memory
from brains.project_link import ProjectLink
from brains.recall.answer import DEFAULT_BUDGET, HitSource, Question, Recall
from brains.recall.inspect import DEFAULT_LIMIT, Inquiry, Inspection, inspect
from brains.recall.recall import recall
from brains.services import Services

_OWNER = Caller("operator", "operator")


class Brain:
    """The index of some folders, and the memories about them.

    Every call first compares the files with the index, so it sees each write before it.
    """

    def __init__(self, brain: OpenBrain) -> None:
        self._brain = brain

    @classmethod
    @asynccontextmanager
    async def open(
        cls, *roots: str | PathLike[str], state: str | PathLike[str], model: str | None = None
    ) -> AsyncIterator[Self]:
        """The brain of these folders, kept in the folder `state`, which is this brain's alone.

        `model` is a hub name or a folder. Without one, recall ranks by keywords.
        """
        named = named_roots([Path(root) for root in roots])
        if not named:
            raise InvalidInput("A brain needs at least one root.")
        if missing := [root.path for root in named if not root.path.is_dir()]:
            raise InvalidInput(f"The root {missing[0]} is not a folder.")
        folder = Path(state).expanduser().absolute()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        async with AsyncExitStack() as stack:
            services = Services(Ledger(folder / "ledger.db"), folder / "indexes", "library")
            stack.push_async_callback(services.close)
            if model:
                services.embedder = await asyncio.to_thread(OnnxEmbedder, model)
            index = await asyncio.to_thread(
                Index, services.indexes / "brain", named, services.readers, exclude=[folder]
            )
            stack.callback(index.close)
            yield cls(
                OpenBrain(services, ProjectLink(services, "brain", named[0].path, None), index)
            )

    async def ingest(self) -> int:
        """Reads what has changed and, with a model, embeds it. Returns how many files it holds."""
        await backfill_claims(await self._context())
        services, index = self._brain.services, self._brain.index
        if embedder := services.embedder:
            for step in (services.replica.embed_next, index.embed_next):
                while await asyncio.to_thread(step, embedder):
                    pass
        await asyncio.to_thread(index.compact)
        return index.states["indexed"]

    async def remember(
        self, text: str, *, anchors: Sequence[str] = (), kind: Kind = "fact"
    ) -> Memory:
        return await writes.remember(await self._context(), Draft(text, kind=kind, anchors=anchors))

    async def verify(self, id: str) -> Memory:
        """Say that a memory is still true of the files as they are."""
        return await writes.verify(await self._context(), id)

    async def correct(self, id: str, text: str, *, anchors: Sequence[str] | None = None) -> Memory:
        """Give a memory a new text. Without `anchors`, it cites what the old one did."""
        return await writes.correct(await self._context(), id, None, text, anchors=anchors)

    async def forget(self, id: str, *, purge: bool = False) -> Memory:
        """End a memory, and refuse its text from now on. `purge` also erases the text."""
        return await writes.forget(await self._context(), id, purge=purge)

    async def recall(
        self,
        query: str,
        *,
        limit: int = 10,
        sources: Sequence[HitSource] = (),
        paths: Sequence[str] = (),
        budget: int = DEFAULT_BUDGET,
    ) -> Recall:
        question = Question(query, limit, sources, paths, budget)
        return await recall(await self._context(), question)

    async def inspect(
        self, target: str | None = None, *, since: str | None = None, limit: int = DEFAULT_LIMIT
    ) -> Inspection:
        """A symbol, a file or a folder, or else what has changed `since` a git revision."""
        return await inspect(await self._context(), Inquiry(target, since, limit))

    async def _context(self) -> Context:
        index = self._brain.index
        checkout = await asyncio.to_thread(lambda: index.checkout(index.ingest()))
        return Context(self._brain, checkout, _OWNER)
