"""Carrying out the MCP tools, for both transports."""

import asyncio
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

from brains.callers import Caller
from brains.errors import InvalidInput, NotFound, Unavailable
from brains.knowledge import View
from brains.memory.model import Draft
from brains.memory.store import Memories
from brains.memory.viewpoint import Viewpoint
from brains.recall.answer import Question, Recall
from brains.recall.recall import query_vector
from gardener.clients.mcp import tools
from gardener.server.agents import results
from gardener.server.agents.agents import Agents
from gardener.server.agents.block import MAX_TOKENS, Line, compose
from gardener.server.agents.briefing import Briefing
from gardener.server.agents.episodes import matching
from gardener.server.agents.events import Whereabouts
from gardener.server.agents.injection import with_overview
from gardener.server.agents.results import Result
from gardener.tending.status import status_of
from gardener.tending.supervisor import Supervisor

_MEMORY_ID = re.compile(r"m_[0-9a-z]{10}")
_NEWS_TOKENS = 600
_DIFFS_PATIENCE_S = 1.0


async def call_tool(
    agents: Agents, caller: Caller, where: Whereabouts, name: str, arguments: Mapping[str, Any]
) -> str:
    asked = tools.parse(name, arguments)
    where = where.model_copy(update={"brain": asked.brain or where.brain})
    call = _Call(agents, caller, await agents.brain_for(caller, where))
    result = await call.run(asked)
    news = ""
    if where.conversation:
        with suppress(Unavailable):  # the result stands, and the news will keep
            news = await call.news(where.conversation, name, result)
    return "\n".join(filter(None, (news, result.text)))


@dataclass(frozen=True)
class _Call:
    agents: Agents
    caller: Caller
    supervisor: Supervisor

    async def run(self, asked: tools.Tool) -> Result:
        match asked:
            case tools.Status():
                commons = self.agents.daemon.commons
                return results.of_status(await status_of(self.supervisor, commons, self.caller))
            case tools.Recall():
                return await self._recall(asked)
        async with self._viewing() as (view, viewpoint):
            match asked:
                case tools.Wakeup():
                    return await self._wakeup(view, viewpoint)
                case tools.CheckPlan():
                    return await self._check_plan(view, viewpoint, asked)
                case _:
                    return await self._write(viewpoint, asked)

    async def news(self, name: str, tool: str, result: Result) -> str:
        """Retractions, and the line on open alerts when it differs from the last one."""
        conversations = self.agents.conversations
        id = conversations.join(self.caller.name, name).id
        async with (
            self._viewing() as (view, viewpoint),
            self.agents.injector.deliveries.in_turn(id, 0),
        ):
            conversation = conversations.join(self.caller.name, name)
            marks = conversations.marks(conversation, viewpoint.project_id)
            marks |= {mark.id: mark for mark in result.shown if result.wrote}
            briefing = Briefing(view, viewpoint, self.caller, marks)
            lines, alerts = await briefing.notices(_DIFFS_PATIENCE_S), await briefing.alerts()
            if alerts != conversation.alerts:
                conversations.save(replace(conversation, alerts=alerts))
                lines = [Line(alerts), *lines] if alerts and tool != "wakeup" else lines
            block = compose(lines, _NEWS_TOKENS)
            told = [*briefing.quiet_marks, *result.shown]
            told += [line.mark for line in block.lines if line.mark]
            conversations.mark(conversation, told, viewpoint.project_id, self.supervisor.name, tool)
            return block.text

    async def _recall(self, asked: tools.Recall) -> Result:
        if _MEMORY_ID.fullmatch(asked.query.strip()):
            with suppress(NotFound):
                async with self._viewing() as (_, viewpoint):
                    memory = await self._memories.get(viewpoint, self.caller, asked.query.strip())
                    return results.of_memory(memory, asked.budget)
        sources = [source for source in asked.sources if source != "episode"]
        question = Question(
            **asked.model_dump(exclude={"brain", "sources", "budget"}),
            sources=sources,
            budget=max(asked.budget // 2, asked.budget - results.NOTES_TOKENS),
        )
        answer, episodes = Recall([], True, 0, []), []
        if sources or not asked.sources:
            answer = await self.agents.daemon.recall(self.supervisor.name, self.caller, question)
        if "episode" in asked.sources:
            project_id = await self.supervisor.membership.project_id()
            own = self.agents.learner.episodes.of(project_id, self.caller)
            episodes = (await asyncio.to_thread(matching, own, asked.query))[: asked.limit]
        first_root = self.supervisor.roots[0].name
        return results.of_recall(answer, question, episodes, asked.budget, first_root)

    async def _wakeup(self, view: View, viewpoint: Viewpoint) -> Result:
        briefing = Briefing(view, viewpoint, self.caller, {})
        block = compose(await with_overview(briefing, await briefing.governing()), MAX_TOKENS)
        lines = [block.text or "No pinned memory, constraint, block or open alert."]
        if briefing.unchecked:
            lines.append("Memories whose code cannot be checked now are left out.")
        return Result("\n".join(lines), [line.mark for line in block.lines if line.mark])

    async def _check_plan(self, view: View, viewpoint: Viewpoint, asked: tools.CheckPlan) -> Result:
        vector, _ = await query_vector(view, asked.text)
        found = await self._memories.check_plan(
            viewpoint, self.caller, asked.text, asked.paths, vector=vector
        )
        notes = [] if view.checkout.lag.up_to_date else ["The index is not up to date."]
        return results.of_plan([match.memory for match in found], notes, tools.DEFAULT_BUDGET)

    async def _write(self, viewpoint: Viewpoint, asked: tools.Tool) -> Result:
        memories, by = self._memories, (viewpoint, self.caller)
        match asked:
            case tools.Remember():
                draft = Draft(**asked.model_dump(exclude={"brain"}))
                return results.of_write(await memories.remember(*by, draft), "Remembered")
            case tools.Feedback():
                memory = await memories.feedback(
                    *by, asked.id, asked.revision, helpful=asked.helpful
                )
                return results.of_write(memory, "Noted")
            case tools.Verify(text=str(text)) as correction:
                memory = await memories.correct(
                    *by, correction.id, correction.revision, text, anchors=correction.anchors
                )
                return results.of_write(memory, "Corrected")
            case tools.Verify(anchors=None):
                memory = await memories.verify(*by, asked.id, asked.revision)
                return results.of_write(memory, "Verified")
        raise InvalidInput("`anchors` belong to a correction.", "Give its `text` too.")

    @property
    def _memories(self) -> Memories:
        return self.agents.daemon.commons.memories

    @asynccontextmanager
    async def _viewing(self) -> AsyncIterator[tuple[View, Viewpoint]]:
        async with self.agents.daemon.registry.use(self.supervisor.name, self.caller) as view:
            yield view, await view.viewpoint()
