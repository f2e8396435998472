"""Writing, reading, reviewing, importing and exporting memories."""

# ruff: noqa: B008  (a body is frozen, so one can be the default of a request that sends none)

from dataclasses import dataclass
from datetime import datetime

from pydantic import Field

from brains.anchors.evidence import Freshness
from brains.claims.model import Support
from brains.memory import reads, refusals, search, writes
from brains.memory.model import Draft, History, Kind, Memory, Refusal, ReviewItem, Scope, Status
from brains.memory.review import review_queue
from brains.memory.transfer.exporting import ExportFormat, export_memories
from brains.memory.transfer.importing import import_memories
from brains.memory.transfer.model import Format, ImportReport, Upload
from gardener.api.operation import BRAIN, Body, Call, Operator, Paging, operation

_MEMORY = f"{BRAIN}/memories/{{id}}"

# Writing


class NewMemory(Body):
    text: str
    kind: Kind = "fact"
    anchors: list[str] | None = None
    scope: Scope = "project"
    valid_from: datetime | None = None
    valid_until: datetime | None = None
    revisit_when: str | None = Field(default=None, description="A date, or an anchor.")
    supersedes: str | None = Field(
        default=None, description="The id of the memory that this replaces."
    )


class MemoryChange(Body):
    revision: int | None = Field(
        default=None, description="The one that was read: 409 if it is not served."
    )
    seen: str | None = Field(
        default=None, description="As it was read: 409 if the code has changed since."
    )
    state: str | None = Field(
        default=None,
        description="As it was read: 409 if it, a proposal or a linked memory has changed since.",
    )


class ReasonedChange(MemoryChange):
    reason: str | None = Field(default=None, description="Kept in the memory's history.")
    evidence: list[str] = Field(default=[], description="Places that show it: src/a.py:12.")


class Retirement(ReasonedChange):
    pass


class Verification(ReasonedChange):
    revisit_when: str | None = None


class Correction(ReasonedChange):
    text: str | None = Field(default=None, description="Left out: the same text, cited anew.")
    anchors: list[str] | None = Field(
        default=None, description="Left out: the same code as before."
    )


class Feedback(MemoryChange):
    helpful: bool


class Succession(MemoryChange):
    by: str


@operation("POST", f"{BRAIN}/memories", opens="citing")
async def remember(call: Call, body: NewMemory) -> Memory:
    """Answers with the memory whatever the gate decided: see its `status` and `note`."""
    return await writes.remember(call.context, Draft(**body.model_dump(exclude_none=True)))


@operation("POST", f"{_MEMORY}/verify", opens="citing")
async def verify(call: Call, id: str, body: Verification = Verification()) -> Memory:
    """Still true: add the present code as evidence."""
    return await writes.verify(call.context, id, **body.model_dump())


@operation("POST", f"{_MEMORY}/correct", opens="citing")
async def correct(call: Call, id: str, body: Correction) -> Memory:
    return await writes.correct(call.context, id, **body.model_dump())


@operation("POST", f"{_MEMORY}/retire", opens="barrier")
async def retire(call: Call, id: str, body: Retirement = Retirement()) -> Memory:
    """No longer true: archive it. Where an agent may not, the answer is a proposal."""
    return await writes.retire(call.context, id, **body.model_dump())


@operation("POST", f"{_MEMORY}/feedback", opens="barrier")
async def feedback(call: Call, id: str, body: Feedback) -> Memory:
    return await writes.feedback(call.context, id, **body.model_dump())


@operation("POST", f"{_MEMORY}/supersede", opens="barrier")
async def supersede(call: Call, id: str, body: Succession) -> Memory:
    return await writes.supersede(call.context, id, **body.model_dump())


# Reading


class PlanRequest(Body):
    text: str = ""
    paths: list[str] = Field(default=[], max_length=1000)
    limit: int = Field(default=20, ge=1, le=1000)


@dataclass
class MemoryList:
    memories: list[Memory]
    total: int


@dataclass
class PlanMatches:
    memories: list[Memory]
    up_to_date: bool


@operation("GET", f"{BRAIN}/memories", opens="barrier")
async def list_memories(
    call: Call,
    paging: Paging,
    status: Status = "active",
    freshness: list[Freshness] | None = None,
    kind: Kind | None = None,
    support: list[Support] | None = None,
) -> MemoryList:
    page = await reads.list_memories(
        call.context,
        status=status,
        freshness=freshness or (),
        support=support or (),
        kind=kind,
        limit=paging.limit,
        offset=paging.offset,
    )
    return MemoryList(page.items, page.total)


@operation("GET", _MEMORY, opens="barrier")
async def get_memory(call: Call, id: str) -> Memory:
    """With the diff of each stale anchor's code."""
    return await reads.get_memory(call.context, id)


@operation("GET", f"{_MEMORY}/history", opens="barrier")
async def history(call: Call, id: str) -> History:
    return await reads.memory_history(call.context, id)


@operation("POST", f"{BRAIN}/check_plan", opens="barrier")
async def check_plan(call: Call, body: PlanRequest) -> PlanMatches:
    """The constraints, decisions and failures that apply to a proposed change."""
    matches = await search.check_plan(call.context, body.text, body.paths, limit=body.limit)
    return PlanMatches([match.memory for match in matches], call.context.checkout.lag.up_to_date)


# Reviewing


class Pinning(MemoryChange):
    pinned: bool = True


class Undoing(Body):
    decision: int | None = Field(
        default=None,
        ge=1,
        lt=2**63,
        description="From an answer or an event. Left out: the latest.",
    )


class Forgetting(MemoryChange):
    purge: bool = False


@dataclass
class Review:
    items: list[ReviewItem]
    total: int


@dataclass
class Refusals:
    refusals: list[Refusal]
    total: int


@operation("GET", f"{BRAIN}/review", role=Operator("review memories"), opens="barrier")
async def review(call: Call, paging: Paging) -> Review:
    """What waits for a person, the most urgent first."""
    page = await review_queue(call.context, limit=paging.limit, offset=paging.offset)
    return Review(page.items, page.total)


@operation("POST", f"{_MEMORY}/approve", role=Operator("approve a memory"), opens="barrier")
async def approve(call: Call, id: str, body: MemoryChange = MemoryChange()) -> Memory:
    """For a proposal, the answer is the memory that it changed."""
    return await writes.approve(call.context, id, **body.model_dump())


@operation("POST", f"{_MEMORY}/keep", role=Operator("settle a dispute"), opens="barrier")
async def keep(call: Call, id: str, body: MemoryChange = MemoryChange()) -> Memory:
    """Dismiss a dispute, and the marks of conflict or duplication."""
    return await writes.keep(call.context, id, **body.model_dump())


@operation("POST", f"{_MEMORY}/keep_only", role=Operator("settle a dispute"), opens="barrier")
async def keep_only(call: Call, id: str, body: MemoryChange = MemoryChange()) -> Memory:
    """Supersede all the memories that conflict with it or repeat it, as one decision."""
    return await writes.keep(call.context, id, only=True, **body.model_dump())


@operation("POST", f"{_MEMORY}/pin", role=Operator("pin a memory"), opens="barrier")
async def pin(call: Call, id: str, body: Pinning = Pinning()) -> Memory:
    return await writes.pin(call.context, id, **body.model_dump())


@operation("POST", f"{_MEMORY}/reject", role=Operator("reject a memory"), opens="barrier")
async def reject(call: Call, id: str, body: MemoryChange = MemoryChange()) -> Memory:
    return await writes.reject(call.context, id, **body.model_dump())


@operation("POST", f"{_MEMORY}/forget", role=Operator("forget a memory"), opens="barrier")
async def forget(call: Call, id: str, body: Forgetting = Forgetting()) -> Memory:
    return await writes.forget(call.context, id, **body.model_dump())


@operation("GET", f"{_MEMORY}/forget", role=Operator("forget a memory"), opens="barrier")
async def preview_forget(call: Call, id: str) -> MemoryList:
    """The other memories that forgetting this one would end, or take a text from."""
    others = await writes.ended_by_forgetting(call.context, id)
    return MemoryList(others, len(others))


@operation("POST", f"{_MEMORY}/restore", role=Operator("restore a memory"), opens="barrier")
async def restore(call: Call, id: str, body: MemoryChange = MemoryChange()) -> Memory:
    """Bring back a forgotten, rejected or archived memory, and lift the refusal of its text."""
    return await writes.restore(call.context, id, **body.model_dump())


@operation("POST", f"{_MEMORY}/undo", role=Operator("undo a decision"), opens="barrier")
async def undo(call: Call, id: str, body: Undoing = Undoing()) -> Memory:
    """Reverse all that one decision did: 409 if any of that has changed since."""
    return await writes.undo(call.context, id, body.decision)


@operation("GET", f"{BRAIN}/refusals", role=Operator("list refusals"), opens="barrier")
async def list_refusals(call: Call, paging: Paging) -> Refusals:
    found = await refusals.list_refusals(call.context)
    return Refusals(paging.of(found), len(found))


@operation(
    "POST", f"{BRAIN}/refusals/{{id}}/lift", role=Operator("lift a refusal"), opens="barrier"
)
async def lift(call: Call, id: str) -> Refusals:
    """`id` is a refusal's, or that of the memory that left it. Answers with those lifted."""
    lifted = await refusals.lift_refusal(call.context, id)
    return Refusals(lifted, len(lifted))


# Import and export. Files arrive as text: no path in a request is ever read.


class UploadedFile(Body):
    name: str = Field(max_length=1000, description="Kept as the origin. `*.md` is read as notes.")
    text: str
    modified_at: datetime | None = Field(None, description="The date of a note that states none.")


class Import(Body):
    files: list[UploadedFile] = Field(min_length=1)
    format: Format | None = Field(None, description="Left out: recognised in each file.")
    scope: Scope = Field("project", description="Gardener's own export keeps its scopes.")
    dry_run: bool = False


@dataclass
class Export:
    format: ExportFormat
    complete: bool  # false for an agent, who gets only what it may read
    text: str


@operation("POST", f"{BRAIN}/import", opens="barrier")
async def import_files(call: Call, body: Import) -> ImportReport:
    """Takes each row through the gate and says what became of it. Safe to repeat."""
    uploads = [Upload(file.name, file.text, file.modified_at) for file in body.files]
    return await import_memories(
        call.context, uploads, format=body.format, scope=body.scope, dry_run=body.dry_run
    )


@operation("GET", f"{BRAIN}/export", opens="barrier")
async def export(call: Call, format: ExportFormat = "jsonl") -> Export:
    """The project's memories: JSON Lines that round-trip, or Markdown for reading."""
    return Export(format, call.caller.is_operator, await export_memories(call.context, format))
