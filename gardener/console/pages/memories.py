"""Finding memories of any status, and one memory with its past."""

import sys
from typing import Literal, get_args

from fastapi import APIRouter, Response

from brains.anchors.evidence import Freshness
from brains.memory.model import Kind, Memory, Page, Status
from gardener.console.rendering import ConsolePage, PageNumber, TheFrame
from gardener.server.dependencies import TheViewpoint
from gardener.server.routes.agents import TheAgents

router = APIRouter(prefix="/console/brains/{name}/memories")

_PAGE = 50
_INJECTIONS = 20


@router.get("")
async def list_memories(
    frame: TheFrame,
    view: TheViewpoint,
    q: str = "",
    status: Status = "active",
    freshness: Freshness | Literal[""] = "",
    kind: Kind | Literal[""] = "",
    pinned: bool = False,
    page: PageNumber = 1,
) -> Response:
    """A search here is by words, not a recall: it finds what is withheld, and counts as no use."""
    leaf, words = ConsolePage(page, _PAGE), q.casefold().split()
    sifting = bool(words) or pinned
    found = await frame.daemon.services.memories.list(
        view,
        frame.caller,
        status=status,
        freshness=[freshness] if freshness else [],
        kind=kind or None,
        limit=sys.maxsize if sifting else leaf.size,
        offset=0 if sifting else leaf.offset,
    )
    if sifting:
        kept = [each for each in found.items if _says(each, words) and (each.pinned or not pinned)]
        found = Page(kept[leaf.offset :][: leaf.size], len(kept))
    return await frame.show(
        "memories",
        found=found,
        leaf=leaf,
        asked={"q": q, "status": status, "freshness": freshness, "kind": kind, "pinned": pinned},
        statuses=get_args(Status),
        kinds=get_args(Kind),
    )


@router.get("/{id}")
async def show_memory(id: str, frame: TheFrame, view: TheViewpoint, agents: TheAgents) -> Response:
    memories = frame.daemon.services.memories
    return await frame.show(
        "memory",
        memory=await memories.get(view, frame.caller, id),
        history=await memories.history(view, frame.caller, id),
        injections=agents.conversations.injections(view.project_id, id, limit=_INJECTIONS),
    )


def _says(memory: Memory, words: list[str]) -> bool:
    places = (f"{anchor.ref} {anchor.path or ''}" for anchor in memory.anchors)
    said = " ".join([memory.text, memory.id, memory.author, *places]).casefold()
    return all(word in said for word in words)
