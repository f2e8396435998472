"""Asking about structure: `inspect`, as an operation and as a tool."""

from dataclasses import asdict, fields, replace

from pydantic import Field

from brains.recall.inspect import Inquiry, Inspection
from brains.recall.inspect import inspect as inspect_in
from gardener.agents import rendering
from gardener.agents.rendering import ToolOutput
from gardener.api.operation import BRAIN, Call, body_of, operation
from gardener.api.tools import DEFAULT_BUDGET, Arguments, tool
from gardener.inspection import inspection_lines


class InspectRequest(body_of(Inquiry)):  # type: ignore[misc]
    pass


@operation("POST", f"{BRAIN}/inspect", waits=True, tag="index")
async def inspect_code(call: Call, body: InspectRequest) -> Inspection:
    """A symbol, a file or a folder, or what changed `since` a revision, and what concerns it."""
    inquiry = Inquiry(**body.model_dump())  # a bad one warms no brain
    return await inspect_in(await call.open(), inquiry)


class InspectArguments(InspectRequest, Arguments):
    limit: int = Field(30, ge=1, le=200)


@tool(**{each.name: each.metadata["description"] for each in fields(Inquiry)})
async def inspect(call: Call, asked: InspectArguments) -> ToolOutput:
    """A symbol's definition, callers, callees, tests and memories; a file's outline and importers;
    or what a change affects. Saved edits included."""
    found = await inspect_code(call, asked.as_request(InspectRequest))
    first_root = call.context.checkout.roots[0].name
    lines = inspection_lines(asdict(replace(found, memories=())), first_root)
    return rendering.of_inspection(list(lines), found.memories, found.notes, DEFAULT_BUDGET)
