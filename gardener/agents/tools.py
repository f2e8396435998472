"""Carrying out the MCP tools, for both transports."""

import asyncio
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from brains.callers import Caller
from brains.context import View
from brains.errors import InvalidInput, NotFound, Unavailable
from brains.memory.model import Draft
from brains.recall.answer import Question, Recall
from brains.recall.recall import query_vector, recall
from gardener.agents import results
from gardener.agents.agents import Agents
from gardener.agents.briefing import Briefing
from gardener.agents.context_block import MAX_TOKENS, ContextLine, compose
from gardener.agents.episodes import matching
from gardener.agents.events import BrainSelector
from gardener.agents.injection import with_overview
from gardener.agents.results import Result
from gardener.clients import mcp_tools
from gardener.daemon.status import status_of
from gardener.daemon.supervisor import Supervisor

_MEMORY_ID = re.compile(r"m_[0-9a-z]{10}")
_NEWS_TOKENS = 600
_DIFFS_PATIENCE_S = 1.0


async def call_tool(
    agents: Agents, caller: Caller, where: BrainSelector, name: str, arguments: Mapping[str, Any]
) -> str:
    asked, started_at = mcp_tools.parse(name, arguments), time.perf_counter()
    where = where.model_copy(update={"brain": asked.brain or where.brain})
    supervisor = await agents.brain_for(caller, where)
    citing = isinstance(asked, mcp_tools.RememberTool | mcp_tools.VerifyTool)
    try:
        async with agents.daemon.registry.use(supervisor.name, caller, citing=citing) as view:
            call = _Call(agents, caller, supervisor, view)
            result, news = await call.run(asked), ""
            if name == "recall":
                supervisor.observed.recall_durations.add(time.perf_counter() - started_at)
            with suppress(Unavailable):  # the result stands, and the news will keep
                news = await call.news(where.conversation, name, result)
    except Unavailable:
        if name != "status":  # which must answer, most of all for a brain that cannot be opened
            raise
        return (await _status(agents, caller, supervisor)).text
    return "\n".join(filter(None, (news, result.text)))


async def _status(agents: Agents, caller: Caller, supervisor: Supervisor) -> Result:
    return results.of_status(await status_of(supervisor, agents.daemon.services, caller))


@dataclass(frozen=True)
class _Call:
    agents: Agents
    caller: Caller
    supervisor: Supervisor
    view: View

    async def run(self, asked: mcp_tools.Tool) -> Result:
        match asked:
            case mcp_tools.StatusTool():
                return await _status(self.agents, self.caller, self.supervisor)
            case mcp_tools.RecallTool():
                return await self._by_id(asked) or await self._recall(asked)
            case mcp_tools.WakeupTool():
                return await self._wakeup()
            case mcp_tools.CheckPlanTool():
                return await self._check_plan(asked)
        return await self._write(asked)

    async def news(self, name: str | None, tool: str, result: Result) -> str:
        """Retractions, and the line on open alerts when it differs from the last one."""
        if name is None:
            return ""
        conversations, viewpoint = self.agents.conversations, await self.view.viewpoint()
        id = conversations.join(self.caller.name, name).id
        async with self.agents.injector.deliveries.in_turn(id, patience_s=0):
            conversation = conversations.join(self.caller.name, name)  # as the last call left it
            marks = conversations.marks(conversation, viewpoint.project_id)
            marks |= {mark.id: mark for mark in result.shown if result.wrote}
            briefing = Briefing(self.view, viewpoint, self.caller, marks)
            lines, alerts = await briefing.notices(_DIFFS_PATIENCE_S), await briefing.alerts()
            if alerts != conversation.alerts:
                conversations.save(replace(conversation, alerts=alerts))
                lines = [ContextLine(alerts), *lines] if alerts and tool != "wakeup" else lines
            block = compose(lines, _NEWS_TOKENS)
            told = [*briefing.quiet_marks, *result.shown, *block.marks]
            conversations.mark(conversation, told, viewpoint.project_id, self.supervisor.name, tool)
            return block.text

    async def _by_id(self, asked: mcp_tools.RecallTool) -> Result | None:
        if _MEMORY_ID.fullmatch(id := asked.query.strip()):
            with suppress(NotFound):
                viewpoint = await self.view.viewpoint()
                memory = await self.view.services.memories.get(viewpoint, self.caller, id)
                return results.of_memory(memory, asked.budget)
        return None

    async def _recall(self, asked: mcp_tools.RecallTool) -> Result:
        sources = [source for source in asked.sources if source != "episode"]
        question = Question(
            **asked.model_dump(exclude={"brain", "sources", "budget"}),
            sources=sources,
            budget=max(1, asked.budget // 2, asked.budget - results.NOTES_TOKENS),
        )
        answer, episodes = Recall([], True, 0, []), []
        if sources or not asked.sources:
            answer = await recall(self.view, self.caller, question)
        if "episode" in asked.sources:
            project_id = await self.supervisor.membership.project_id()
            own = self.agents.learner.episodes.of(project_id, self.caller)
            episodes = (await asyncio.to_thread(matching, own, asked.query))[: asked.limit]
        first_root = self.supervisor.roots[0].name
        return results.of_recall(answer, question, episodes, asked.budget, first_root)

    async def _wakeup(self) -> Result:
        briefing = Briefing(self.view, await self.view.viewpoint(), self.caller, {})
        block = compose(await with_overview(briefing, await briefing.governing()), MAX_TOKENS)
        lines = [block.text or "No pinned memory, constraint, block or open alert."]
        if briefing.unchecked:
            lines.append("Memories whose code cannot be checked now are left out.")
        return Result("\n".join(lines), block.marks)

    async def _check_plan(self, asked: mcp_tools.CheckPlanTool) -> Result:
        vector, _ = await query_vector(self.view, asked.text)
        found = await self.view.services.memories.check_plan(
            await self.view.viewpoint(), self.caller, asked.text, asked.paths, vector=vector
        )
        notes = [] if self.view.checkout.lag.up_to_date else ["The index is not up to date."]
        return results.of_plan([match.memory for match in found], notes, mcp_tools.DEFAULT_BUDGET)

    async def _write(self, asked: mcp_tools.Tool) -> Result:
        memories, by = self.view.services.memories, (await self.view.viewpoint(), self.caller)
        match asked:
            case mcp_tools.RememberTool():
                draft = Draft(**asked.model_dump(exclude={"brain"}))
                return results.of_write(await memories.remember(*by, draft), "Remembered")
            case mcp_tools.FeedbackTool(id=id, revision=revision, helpful=helpful):
                memory = await memories.feedback(*by, id, revision, helpful=helpful)
                return results.of_write(memory, "Noted")
            case mcp_tools.VerifyTool(id=id, revision=revision, text=str(text), anchors=anchors):
                memory = await memories.correct(*by, id, revision, text, anchors=anchors)
                return results.of_write(memory, "Corrected")
            case mcp_tools.VerifyTool(id=id, revision=revision, anchors=None | []):
                return results.of_write(await memories.verify(*by, id, revision), "Verified")
        raise InvalidInput("`anchors` belong to a correction.", "Give its `text` too.")
