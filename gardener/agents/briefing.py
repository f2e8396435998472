"""Gathering what one conversation should be told, from one view of a brain."""

import asyncio
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from brains.anchors.evidence import STALE
from brains.anchors.refs import key_of
from brains.callers import Caller
from brains.context import View
from brains.errors import NotFound
from brains.markers import without_recalled_text
from brains.memory.model import Memory
from brains.memory.viewpoint import Viewpoint
from brains.recall.recall import query_vector
from gardener.agents.context_block import ContextLine
from gardener.agents.conversations import Mark
from gardener.agents.notices import as_fact, is_fact, notice, recovered, stale_line
from gardener.agents.wording import alerts_line, inert, label, shortened

_BEARS = 0.35  # above what one shared word of a short prompt scores
_PER_PROMPT = 8
_PROMPT_ENDS = 2000  # characters; the middle of a longer prompt is what was pasted into it
_DIFFS = 3
_STALE_NAMED = 3


class Briefing:
    """Each method gives lines that no earlier one has given, so call them by importance."""

    def __init__(
        self, view: View, viewpoint: Viewpoint, caller: Caller, marks: Mapping[str, Mark]
    ) -> None:
        self.quiet_marks: list[Mark] = []  # to be recorded, though nothing is said
        self.unchecked = False  # a memory was held back because its code cannot be checked now
        self._view = view
        self._asking = viewpoint, caller
        self._memories = view.services.memories
        self._up_to_date = view.checkout.lag.up_to_date
        self._marks = marks
        self._said = {id for id, mark in marks.items() if mark.standing == "given"}

    def allow_repeats(self) -> None:
        self._said = set()

    async def notices(self, patience_s: float, edited: Collection[str] = ()) -> list[ContextLine]:
        """`patience_s` is how long finding the diffs may take. A notice does without them."""
        fates = await self._memories.fates(*self._asking, self._marks)
        news = []
        for fate in fates:
            mark = self._marks[fate.id]
            if anew := recovered(mark, fate):
                self.quiet_marks.append(anew)
            elif notice(mark, fate, up_to_date=self._up_to_date):
                news.append(fate)
        explained = await self._explained([each.memory for each in news if each.memory], patience_s)
        lines = [
            notice(
                self._marks[fate.id],
                replace(fate, memory=explained.get(fate.id, fate.memory)),
                up_to_date=self._up_to_date,
                just_edited=fate.memory is not None and self._broken_in(fate.memory, edited),
            )
            for fate in news
        ]
        self._said.update(fate.id for fate in news)
        return list(filter(None, lines))

    async def governing(self) -> list[ContextLine]:
        return self._facts(await self._memories.governing(*self._asking))

    async def alerts(self) -> str | None:
        viewpoint, caller = self._asking
        counts = await self._view.services.alerts.counts([viewpoint.brain_id], caller)
        return alerts_line(counts[viewpoint.brain_id])

    async def blocks(self) -> list[ContextLine]:
        blocks = await self._view.services.blocks.map(self._asking[0].project_id)
        return [
            ContextLine(
                inert(f"Block {each.name} ({shortened(' '.join(each.paths), 120)}): {each.purpose}")
            )
            for each in blocks.ratified
        ]

    async def bearing_on(self, prompt: str) -> list[ContextLine]:
        query = without_recalled_text(prompt).strip()
        if len(query) > 2 * _PROMPT_ENDS:
            query = f"{query[:_PROMPT_ENDS]} {query[-_PROMPT_ENDS:]}"
        if not query:
            return []
        vector, _ = await query_vector(self._view, query)
        # Stale ones take places too, and must not crowd out those that hold.
        found = await self._memories.search(
            *self._asking, query, vector=vector, limit=3 * _PER_PROMPT
        )
        bearing = [match.memory for match in found if match.score >= _BEARS]
        usable = [each for each in bearing if is_fact(each, up_to_date=self._up_to_date)]
        return self._facts(usable[:_PER_PROMPT])

    async def anchored_to(self, paths: Sequence[str], *, edited: bool) -> list[ContextLine]:
        """After an edit it also names, without their text, the memories that this left stale."""
        found = {
            memory.id: memory
            for path in paths
            for memory in await self._memories.anchored_to(*self._asking, path)
        }
        memories = sorted(found.values(), key=lambda each: (each.pinned, each.authority))[::-1]
        stale = [
            memory
            for memory in memories
            if memory.id not in self._marks and self._broken_in(memory, paths)
        ]
        if not edited:  # so that the next edit is not blamed for them
            self.quiet_marks += [Mark(each.id, each.revision, "stale") for each in stale]
            return self._facts(memories)
        named = [
            stale_line(each, f"{label(each)} cites what you edited, and is stale")
            for each in stale[:_STALE_NAMED]
        ]
        return [*named, *self._facts(memories)]

    def _facts(self, memories: Iterable[Memory]) -> list[ContextLine]:
        lines = []
        for memory in (each for each in memories if each.id not in self._said):
            if is_fact(memory, up_to_date=self._up_to_date):
                lines.append(as_fact(memory))
                self._said.add(memory.id)
            elif memory.freshness not in STALE:
                self.unchecked = True
        return lines

    def _broken_in(self, memory: Memory, paths: Iterable[str]) -> bool:
        files = {key_of(self._view.checkout.roots, path) for path in paths}
        return not memory.other_branch and any(
            anchor.freshness in STALE and (anchor.root, anchor.path) in files
            for anchor in memory.anchors
        )

    async def _explained(self, memories: Sequence[Memory], patience_s: float) -> dict[str, Memory]:
        explained = {}
        with suppress(TimeoutError, NotFound):
            async with asyncio.timeout(patience_s):
                for memory in [each for each in memories if each.freshness in STALE][:_DIFFS]:
                    again = await self._memories.get(*self._asking, memory.id)
                    if (again.status, again.revision) == (memory.status, memory.revision):
                        explained[memory.id] = again
        return explained
