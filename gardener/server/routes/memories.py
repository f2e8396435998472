"""Writing, reading and governing memories."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

import fastapi
from fastapi import APIRouter, Query
from pydantic import Field

from brains.anchors.evidence import Freshness
from brains.memory.model import Draft, History, Kind, Memory, Refusal, ReviewItem, Scope, Status
from brains.recall.recall import query_vector
from gardener.server.dependencies import (
    Body,
    TheCaller,
    TheDaemon,
    ThePaging,
    TheView,
    TheViewpoint,
    TheWitness,
)

router = APIRouter(prefix="/v1/brains/{name}", tags=["memories"])


class NewMemory(Body):
    text: str
    kind: Kind = "fact"
    anchors: list[str] | None = None
    scope: Scope = "project"
    valid_from: datetime | None = None
    valid_until: datetime | None = None
    revisit_when: str | None = Field(None, description="A date, or an anchor.")
    supersedes: str | None = Field(None, description="The id of the memory that this replaces.")


class Verb(Body):
    revision: int | None = Field(
        None, description="The one that was read: 409 if it is not served."
    )
    seen: str | None = Field(None, description="As it was read: 409 if the code has changed since.")


class Verification(Verb):
    revisit_when: str | None = None


class Correction(Verb):
    text: str
    anchors: list[str] | None = Field(None, description="Left out: the same code as before.")


class Feedback(Verb):
    helpful: bool


class Succession(Verb):
    by: str


class Pinning(Verb):
    pinned: bool = True


class Forgetting(Verb):
    purge: bool = False


class Plan(Body):
    text: str = ""
    paths: list[str] = Field([], max_length=1000)
    limit: int = Field(20, ge=1, le=1000)


@dataclass
class MemoryList:
    memories: list[Memory]
    total: int


@dataclass
class Bearing:
    memories: list[Memory]
    up_to_date: bool


@dataclass
class Review:
    items: list[ReviewItem]
    total: int


@dataclass
class Refusals:
    refusals: list[Refusal]
    total: int


def _or_empty(body: type[Verb]) -> object:
    """A verb that needs nothing may be sent without a body."""
    return fastapi.Body(default_factory=body)


@router.post("/memories")
async def remember(
    body: NewMemory, daemon: TheDaemon, view: TheWitness, caller: TheCaller
) -> Memory:
    """Answers with the memory whatever the judges said: see its `status` and `note`."""
    draft = Draft(**body.model_dump(exclude_none=True))
    return await daemon.services.memories.remember(view, caller, draft)


@router.get("/memories")
async def list_memories(
    daemon: TheDaemon,
    view: TheViewpoint,
    caller: TheCaller,
    paging: ThePaging,
    status: Status = "active",
    freshness: Annotated[list[Freshness] | None, Query()] = None,
    kind: Kind | None = None,
) -> MemoryList:
    page = await daemon.services.memories.list(
        view,
        caller,
        status=status,
        freshness=freshness or (),
        kind=kind,
        limit=paging.limit,
        offset=paging.offset,
    )
    return MemoryList(page.items, page.total)


@router.get("/memories/{id}")
async def get_memory(id: str, daemon: TheDaemon, view: TheViewpoint, caller: TheCaller) -> Memory:
    """With the diff of each stale anchor's code."""
    return await daemon.services.memories.get(view, caller, id)


@router.get("/memories/{id}/history")
async def history(id: str, daemon: TheDaemon, view: TheViewpoint, caller: TheCaller) -> History:
    return await daemon.services.memories.history(view, caller, id)


@router.post("/memories/{id}/verify")
async def verify(
    id: str,
    body: Annotated[Verification, _or_empty(Verification)],
    daemon: TheDaemon,
    view: TheWitness,
    caller: TheCaller,
) -> Memory:
    """Still true: add the present code as evidence."""
    return await daemon.services.memories.verify(view, caller, id, **body.model_dump())


@router.post("/memories/{id}/correct")
async def correct(
    id: str, body: Correction, daemon: TheDaemon, view: TheWitness, caller: TheCaller
) -> Memory:
    return await daemon.services.memories.correct(view, caller, id, **body.model_dump())


@router.post("/memories/{id}/feedback")
async def feedback(
    id: str, body: Feedback, daemon: TheDaemon, view: TheViewpoint, caller: TheCaller
) -> Memory:
    return await daemon.services.memories.feedback(view, caller, id, **body.model_dump())


@router.post("/memories/{id}/supersede")
async def supersede(
    id: str, body: Succession, daemon: TheDaemon, view: TheViewpoint, caller: TheCaller
) -> Memory:
    return await daemon.services.memories.supersede(view, caller, id, **body.model_dump())


@router.post("/memories/{id}/approve")
async def approve(
    id: str,
    body: Annotated[Verb, _or_empty(Verb)],
    daemon: TheDaemon,
    view: TheViewpoint,
    caller: TheCaller,
) -> Memory:
    """For a proposal, the answer is the memory that it changed."""
    return await daemon.services.memories.approve(view, caller, id, **body.model_dump())


@router.post("/memories/{id}/keep")
async def keep(
    id: str,
    body: Annotated[Verb, _or_empty(Verb)],
    daemon: TheDaemon,
    view: TheViewpoint,
    caller: TheCaller,
) -> Memory:
    """Dismiss a dispute, and the marks of conflict or duplication."""
    return await daemon.services.memories.keep(view, caller, id, **body.model_dump())


@router.post("/memories/{id}/pin")
async def pin(
    id: str,
    body: Annotated[Pinning, _or_empty(Pinning)],
    daemon: TheDaemon,
    view: TheViewpoint,
    caller: TheCaller,
) -> Memory:
    return await daemon.services.memories.pin(view, caller, id, **body.model_dump())


@router.post("/memories/{id}/reject")
async def reject(
    id: str,
    body: Annotated[Verb, _or_empty(Verb)],
    daemon: TheDaemon,
    view: TheViewpoint,
    caller: TheCaller,
) -> Memory:
    return await daemon.services.memories.reject(view, caller, id, **body.model_dump())


@router.post("/memories/{id}/forget")
async def forget(
    id: str,
    body: Annotated[Forgetting, _or_empty(Forgetting)],
    daemon: TheDaemon,
    view: TheViewpoint,
    caller: TheCaller,
) -> Memory:
    return await daemon.services.memories.forget(view, caller, id, **body.model_dump())


@router.post("/check_plan")
async def check_plan(body: Plan, daemon: TheDaemon, view: TheView, caller: TheCaller) -> Bearing:
    """The constraints, decisions and failures that bear on a proposed change."""
    vector, _ = await query_vector(view, body.text) if body.text.strip() else (None, None)
    matches = await daemon.services.memories.check_plan(
        await view.viewpoint(), caller, body.text, body.paths, vector=vector, limit=body.limit
    )
    return Bearing([match.memory for match in matches], view.checkout.lag.up_to_date)


@router.get("/review")
async def review(
    daemon: TheDaemon, view: TheViewpoint, caller: TheCaller, paging: ThePaging
) -> Review:
    """What waits for a person, the most urgent first."""
    memories = daemon.services.memories
    page = await memories.review(view, caller, limit=paging.limit, offset=paging.offset)
    return Review(page.items, page.total)


@router.get("/refusals")
async def list_refusals(
    daemon: TheDaemon, view: TheViewpoint, caller: TheCaller, paging: ThePaging
) -> Refusals:
    refusals = await daemon.services.memories.refusals(view, caller)
    return Refusals(paging.of(refusals), len(refusals))


@router.post("/refusals/{id}/lift")
async def lift(id: str, daemon: TheDaemon, view: TheViewpoint, caller: TheCaller) -> Refusals:
    """`id` is a refusal's, or that of the memory that left it. Answers with those lifted."""
    lifted = await daemon.services.memories.lift(view, caller, id)
    return Refusals(lifted, len(lifted))
