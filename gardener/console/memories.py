"""Finding memories, reviewing them, and trying a recall as an agent."""

from typing import Annotated, Literal, get_args

from fastapi import APIRouter, Query, Response

from brains.anchors.evidence import Freshness
from brains.callers import Caller, qualified
from brains.claims.model import Support
from brains.errors import InvalidInput
from brains.memory.model import Kind, Memory, Status
from brains.recall.answer import HitSource
from brains.recall.budget import tokens_in
from gardener.api import agents, memories
from gardener.api.operation import EVERYTHING, Body, Call, Paging
from gardener.api.tools import DEFAULT_BUDGET, MAX_BUDGET, ToolCall, call_tool
from gardener.console.pages import BRAIN_PAGES, Done, PageNumber, TheCall, page_of

router = APIRouter(prefix=BRAIN_PAGES)

Verb = Literal[
    "verify", "correct", "approve", "reject", "forget", "purge", "keep", "supersede", "pin", "unpin"
]

_MEMORIES_TO_A_PAGE = 50
_REVIEWS_TO_A_PAGE = 25
_INJECTIONS_SHOWN = 20
_DONE: dict[Verb, str] = {
    "verify": "Verified against the code as it is now.",
    "correct": "Saved. Agents get the new text.",
    "approve": "Approved.",
    "reject": "Rejected. That text is refused from now on.",
    "forget": "Forgotten.",
    "purge": "Erased.",
    "keep": "Kept.",
    "supersede": "Kept one. The other is superseded.",
    "pin": "Pinned.",
    "unpin": "Unpinned.",
}


class Decision(Body):
    """A person's decision. `revision` and `seen` are of the text and code that the page showed."""

    verb: Verb
    revision: int
    seen: str = ""
    text: str = ""
    anchors: str = ""  # one to a line; none: it cites what it did
    by: str = ""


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
async def review(call: TheCall, page: PageNumber = 1) -> Response:
    paging = page_of(page, _REVIEWS_TO_A_PAGE)
    queue = await memories.review(call, paging)
    return await call.show_list("review", paging, queue.total, queue=queue)


@router.post("/memories/{id}")
async def decide(call: TheCall, id: str, decision: Decision) -> Done:
    memory = await _carry_out(call, id, decision)
    if decision.verb in ("verify", "correct") and (memory.id != id or memory.status != "active"):
        raise _turned_down(memory)
    return Done((decision.verb == "purge" and memory.note) or _DONE[decision.verb])


@router.get("/recall")
async def try_recall(
    call: TheCall,
    q: str = "",
    source: HitSource | Literal[""] = "",
    agent: str = "agent",
    budget: Annotated[int, Query(ge=1, le=MAX_BUDGET)] = DEFAULT_BUDGET,
    verbatim: bool = False,
) -> Response:
    """The `recall` tool, called as the named agent, whose private memories then count."""
    caller, answer = call.caller, None
    if q.strip():
        as_agent = Call(
            call.agents, Caller(qualified(agent, caller.member), "agent", caller.projects)
        )
        arguments = {"query": q, "sources": [source] if source else [], "budget": budget}
        answer = await call_tool(
            as_agent, "recall", ToolCall(brain=call.brain, arguments=arguments)
        )
    named = call.daemon.tokens.identities if caller.projects is None else []
    return await call.show(
        "recall",
        answer=answer,
        tokens=tokens_in(answer.text) if answer else 0,
        most_tokens=MAX_BUDGET,
        asked={"q": q, "source": source, "agent": agent, "budget": budget, "verbatim": verbatim},
        agents=["agent", *(each.name for each in named if each.role == "agent" and each.digest)],
    )


async def _carry_out(call: Call, id: str, decision: Decision) -> Memory:
    verb, revision, seen = decision.verb, decision.revision, decision.seen or None
    change = memories.MemoryChange(revision=revision)
    match verb:
        case "verify":
            return await memories.verify(
                call, id, memories.Verification(revision=revision, seen=seen)
            )
        case "correct":
            anchors = [line.strip() for line in decision.anchors.split("\n") if line.strip()]
            correction = memories.Correction(
                revision=revision, seen=seen, text=decision.text, anchors=anchors or None
            )
            return await memories.correct(call, id, correction)
        case "approve":
            return await memories.approve(call, id, change)
        case "reject":
            return await memories.reject(call, id, change)
        case "keep":
            return await memories.keep(call, id, change)
        case "forget" | "purge":
            forgetting = memories.Forgetting(revision=revision, purge=verb == "purge")
            return await memories.forget(call, id, forgetting)
        case "supersede":
            succession = memories.Succession(revision=revision, by=decision.by)
            return await memories.supersede(call, id, succession)
        case "pin" | "unpin":
            pinning = memories.Pinning(revision=revision, pinned=verb == "pin")
            return await memories.pin(call, id, pinning)


def _turned_down(attempt: Memory) -> InvalidInput:
    """The gate answers with a memory whatever it decides. The person must hear that it said no."""
    reasons = [each.reason for each in attempt.judgements if each.verdict != "approve"]
    why = " ".join(reasons) or attempt.note
    return InvalidInput(f"The memory is unchanged: this text is {attempt.status}.", why)


def _says(memory: Memory, words: list[str]) -> bool:
    places = (f"{anchor.ref} {anchor.path or ''}" for anchor in memory.anchors)
    said = " ".join([memory.text, memory.id, memory.author, *places]).casefold()
    return all(word in said for word in words)
