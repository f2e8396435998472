"""Context for hooks and agent loops, and the record of what conversations got and said."""

from dataclasses import dataclass

from gardener.agents.conversations import ConversationEvent, Injection
from gardener.agents.episodes import Episode
from gardener.agents.injection import InjectedContext
from gardener.api.operation import BRAIN, Call, Operator, Paging, operation


class ContextRequest(ConversationEvent):
    """One event of a conversation."""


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


@operation("POST", "/v1/context", waits=True)
async def get_context(call: Call, event: ContextRequest) -> InjectedContext:
    """The marked block for one event of a conversation. It is empty when nothing is to be said."""
    return await call.agents.handle(call.caller, event, call.deadline_ms)


@operation("POST", "/v1/context/{receipt}")
async def confirm_context(call: Call, receipt: str) -> Confirmed:
    """The block has reached the agent, so what it said is not said again."""
    return Confirmed(call.agents.injector.confirm(call.caller, receipt))


@operation("GET", f"{BRAIN}/injections", role=Operator("see where memories were injected"))
async def list_injections(call: Call, paging: Paging, memory: str | None = None) -> Injections:
    """Which conversations were given the project's memories, or one of them. Newest first."""
    page = call.agents.conversations.injections(
        (await call.project()).project_id, memory, limit=paging.limit, offset=paging.offset
    )
    return Injections(page.items, page.total)


@operation("GET", f"{BRAIN}/episodes")
async def list_episodes(call: Call, paging: Paging, query: str = "") -> Episodes:
    """What `learn = "capture"` kept: the caller's own turns, or for an operator everyone's."""
    found = await call.agents.episodes.search((await call.project()).project_id, call.caller, query)
    return Episodes(paging.of(found), len(found))
