"""Trying a recall with an agent's rights."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response

from brains.callers import Caller, qualified
from brains.recall.answer import HitSource, Question, Recall
from brains.recall.budget import tokens_in
from gardener.agents.events import BrainSelector
from gardener.agents.tools import call_tool
from gardener.clients.mcp_tools import DEFAULT_BUDGET
from gardener.console.rendering import TheFrame
from gardener.server.routes.agents import TheAgents

router = APIRouter(prefix="/console/brains/{name}")


@router.get("/recall")
async def try_recall(
    frame: TheFrame,
    agents: TheAgents,
    q: str = "",
    source: HitSource | Literal[""] = "",
    agent: str = "agent",
    budget: Annotated[int, Query(ge=1)] = DEFAULT_BUDGET,
    verbatim: bool = False,
) -> Response:
    """The agent's name decides whose private memories count. An operator may read them all."""
    as_agent = Caller(qualified(agent, frame.caller.member), "agent", frame.caller.projects)
    sources = [source] if source else []
    answer: Recall | str | None = None
    tokens = 0
    if q.strip() and verbatim:
        arguments = {"query": q, "sources": sources, "budget": budget}
        where = BrainSelector(brain=frame.name, folder=None, conversation=None)
        answer = await call_tool(agents, as_agent, where, "recall", arguments)
        tokens = tokens_in(answer)
    elif q.strip():
        question = Question(q, sources=sources, budget=budget)
        answer = await frame.daemon.recall(frame.name, as_agent, question)
        tokens = sum(tokens_in(hit.text) for hit in answer.hits)
    named = frame.daemon.tokens.identities if frame.caller.projects is None else []
    return await frame.show(
        "recall",
        answer=answer,
        tokens=tokens,
        asked={"q": q, "source": source, "agent": agent, "budget": budget, "verbatim": verbatim},
        agents=["agent", *(each.name for each in named if each.role == "agent" and each.digest)],
    )
