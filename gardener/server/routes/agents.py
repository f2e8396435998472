"""Context for hooks and agent loops, the MCP tools for thin clients, and the record of both."""

import asyncio
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request
from pydantic import Field

from brains.callers import Caller
from gardener.agents.agents import Agents
from gardener.agents.conversations import Injection
from gardener.agents.episodes import Episode, matching
from gardener.agents.events import BrainSelector, ConversationEvent
from gardener.agents.injection import Context
from gardener.agents.tools import call_tool
from gardener.server.dependencies import Deadline, TheCaller, ThePaging

router = APIRouter(prefix="/v1", tags=["agents"])


async def _agents(request: Request) -> Agents:
    agents: Agents = request.app.state.agents
    return agents


TheAgents = Annotated[Agents, Depends(_agents)]


class ContextRequest(ConversationEvent):
    """One event of a conversation."""


class ToolCall(BrainSelector):
    arguments: dict[str, Any] = Field({})


@dataclass
class ToolResult:
    text: str


@dataclass
class Confirmed:
    recorded: bool


@dataclass
class Injections:
    injections: list[Injection]
    total: int


@dataclass
class Episodes:
    episodes: list[Episode]
    total: int


@router.post("/context")
async def get_context(
    event: ContextRequest, agents: TheAgents, caller: TheCaller, deadline_ms: Deadline = None
) -> Context:
    """The marked block for one event of a conversation. It is empty when nothing is to be said."""
    return await agents.hear(caller, event, deadline_ms)


@router.post("/context/{receipt}")
async def confirm_context(receipt: str, agents: TheAgents, caller: TheCaller) -> Confirmed:
    """The block has reached the agent, so what it said is not said again."""
    return Confirmed(agents.injector.deliveries.confirm(caller.name, receipt))


@router.post("/tools/{tool}")
async def use_tool(tool: str, body: ToolCall, agents: TheAgents, caller: TheCaller) -> ToolResult:
    """One MCP tool, with the text that an agent gets."""
    return ToolResult(await call_tool(agents, caller, body, tool, body.arguments))


@router.get("/brains/{name}/injections")
async def list_injections(
    name: str, agents: TheAgents, caller: TheCaller, paging: ThePaging, memory: str | None = None
) -> Injections:
    """Which conversations were given the project's memories, or one of them. Newest first."""
    caller.require_operator("see where memories were injected")
    project_id = await _project_id(agents, name, caller)
    page = agents.conversations.injections(
        project_id, memory, limit=paging.limit, offset=paging.offset
    )
    return Injections(page.items, page.total)


@router.get("/brains/{name}/episodes")
async def list_episodes(
    name: str, agents: TheAgents, caller: TheCaller, paging: ThePaging, query: str = ""
) -> Episodes:
    """What `learn = "capture"` kept: the caller's own turns, or for an operator everyone's."""
    episodes = agents.learner.episodes.of(await _project_id(agents, name, caller), caller)
    found = await asyncio.to_thread(matching, episodes, query)
    return Episodes(paging.of(found), len(found))


async def _project_id(agents: Agents, name: str, caller: Caller) -> str:
    return await (await agents.daemon.registry.supervisor(name, caller)).membership.project_id()
