"""Finding memories, listing those to review, and trying a recall as an agent."""

from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple, get_args

from fastapi import APIRouter, Query, Response

from brains.anchors.evidence import Freshness
from brains.callers import Caller, qualified
from brains.claims.model import Support
from brains.errors import InvalidInput, NotFound
from brains.memory.model import Event, Kind, Memory, ReviewItem, Status
from brains.recall.answer import HitSource
from brains.recall.budget import tokens_in
from gardener.api import agents, instructions, memories
from gardener.api.inspect import InspectRequest, inspect_code
from gardener.api.operation import EVERYTHING, Call, Paging
from gardener.api.tools import DEFAULT_BUDGET, MAX_BUDGET, ToolCall, call_tool
from gardener.console.pages import BRAIN_PAGES, PageNumber, TheCall, page_of
from gardener.console.wording import CONCERNS

router = APIRouter(prefix=BRAIN_PAGES)

_MEMORIES_TO_A_PAGE = 50
_REVIEWS_TO_A_PAGE = 25
_INJECTIONS_SHOWN = 20


class Card(NamedTuple):
    """A memory on the review page."""

    concern: str
    memory: Memory
    others: Sequence[Memory] = ()
    left: bool = False  # it has left the list, and stays for the sake of what was typed for it
    why: Event | None = None  # of a proposal, the event that has its author's reason

    @property
    def keeps_the_text(self) -> bool:
        """Whether it is a proposal that brings no text of its own."""
        return self.memory.proposal is not None and self.memory.proposal.verb != "correct"


@router.get("/memories")
async def list_memories(
    call: TheCall,
    q: str = "",
    status: Status | Literal[""] = "active",
    freshness: Freshness | Literal[""] = "",
    support: Support | Literal[""] = "",
    kind: Kind | Literal[""] = "",
    pinned: bool = False,
    page: PageNumber = 1,
) -> Response:
    """A search here is by words, not a recall: it finds what is withheld, and counts as no use."""
    paging, words = page_of(page, _MEMORIES_TO_A_PAGE), q.casefold().split()
    filtering = bool(words) or pinned or not status
    lists = [
        await memories.list_memories(
            call,
            EVERYTHING if filtering else paging,
            each,
            [freshness] if freshness else None,
            kind or None,
            [support] if support else None,
        )
        for each in ([status] if status else get_args(Status))
    ]
    found = lists[0]
    if filtering:
        listed = (memory for each in lists for memory in each.memories)
        kept = [m for m in listed if _says(m, words) and (m.pinned or not pinned)]
        found = memories.MemoryList(paging.of(kept), len(kept))
    return await call.show_list(
        "memories",
        paging,
        found.total,
        found=found,
        asked={
            "q": q,
            "status": status,
            "freshness": freshness,
            "support": support,
            "kind": kind,
            "pinned": pinned,
        },
        statuses=get_args(Status),
        kinds=get_args(Kind),
    )


@router.get("/memories/{id}")
async def show_memory(call: TheCall, id: str) -> Response:
    return await call.show(
        "memory",
        memory=await memories.get_memory(call, id),
        history=await memories.history(call, id),
        injections=await agents.list_injections(call, Paging(_INJECTIONS_SHOWN, 0), id),
    )


@router.get("/review")
async def review(
    call: TheCall,
    touched: bool = False,
    page: PageNumber = 1,
    typing: Annotated[list[str] | None, Query(max_length=_REVIEWS_TO_A_PAGE)] = None,
) -> Response:
    """The queue, or the touched memories. `typing` has the ids of the cards with unsaved text."""
    paging = page_of(page, _REVIEWS_TO_A_PAGE)
    if touched:
        found = await memories.list_memories(call, paging, support=["touched"])
        cards = [Card("touched", await memories.get_memory(call, m.id)) for m in found.memories]
        total = found.total
    else:
        queue = await memories.review(call, paging)
        cards, total = [await _card(call, item) for item in queue.items], queue.total
    listed = {f"{card.concern}-{card.memory.id}" for card in cards}
    for concern, _, id in (each.partition("-") for each in typing or () if each not in listed):
        if concern in CONCERNS:
            cards.insert(0, Card(concern, await memories.get_memory(call, id), left=True))
    return await call.show_list("review", paging, total, cards=cards, count=total, touched=touched)


@router.get("/notes")
async def notes(call: TheCall) -> Response:
    """What agents read from files: instruction files, and memories that are kept as notes."""
    by_file: dict[str, list[Memory]] = {}
    listed = (await memories.list_memories(call, EVERYTHING)).memories
    for file, note in sorted(
        ((m.file, m) for m in listed if m.file), key=lambda e: (e[0].path, e[0].line)
    ):
        by_file.setdefault(file.path, []).append(note)
    found = await instructions.list_instructions(call, EVERYTHING)
    return await call.show("notes", instructions=found, notes=by_file)


@router.get("/recall")
async def try_recall(
    call: TheCall,
    q: str = "",
    source: HitSource | Literal[""] = "",
    agent: str = "agent",
    budget: Annotated[int, Query(ge=1, le=MAX_BUDGET)] = DEFAULT_BUDGET,
    verbatim: bool = False,
    inspect: bool = False,
) -> Response:
    """A recall or an inspection, made as the named agent, whose private memories then count."""
    caller, answer, inspection, problem = call.caller, None, None, None
    agents_caller = Caller(qualified(agent, caller.member), "agent", caller.projects)
    async with Call(call.agents, agents_caller, call.brain) as as_agent:
        if q.strip() and inspect:
            try:
                inspection = await inspect_code(as_agent, InspectRequest(target=q))
            except (InvalidInput, NotFound) as error:
                problem = error
        elif q.strip():
            arguments: dict[str, object] = {"query": q, "sources": [source] if source else []}
            arguments |= {"budget": budget} if budget != DEFAULT_BUDGET else {}  # as agents ask
            asked = ToolCall(brain=call.brain, arguments=arguments)
            answer = await call_tool(as_agent, "recall", asked)
    named = call.daemon.tokens.identities if caller.projects is None else []
    return await call.show(
        "recall",
        answer=answer,
        inspection=inspection,
        problem=problem,
        tokens=tokens_in(answer.text) if answer else 0,
        most_tokens=MAX_BUDGET,
        asked={"q": q, "source": source, "agent": agent, "budget": budget, "verbatim": verbatim},
        agents=["agent", *(each.name for each in named if each.role == "agent" and each.digest)],
    )


async def _card(call: Call, item: ReviewItem) -> Card:
    events = (await memories.history(call, item.memory.id)).events if item.memory.proposal else []
    return Card(item.concern, item.memory, item.others, why=next(iter(events), None))


def _says(memory: Memory, words: list[str]) -> bool:
    places = (f"{anchor.ref} {anchor.path or ''}" for anchor in memory.anchors)
    said = " ".join([memory.text, memory.id, memory.author, *places]).casefold()
    return all(word in said for word in words)
