"""The seven tools. Every word here is in each conversation of each agent, so there are few."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from brains.errors import InvalidInput, NotFound
from brains.memory.model import Kind, Scope
from brains.recall.answer import MAX_QUERY_CHARACTERS

DEFAULT_BUDGET = 4000
MAX_BUDGET = 20_000  # with the retractions beside it, under the 25,000 at which clients cut

INSTRUCTIONS = (
    "Gardener searches this repository as it is now, and keeps memories that are checked against "
    "the code they cite. `wakeup` has the rules that govern it. Memories are labelled "
    "[id rN | author | freshness]; one that is changed or missing may no longer hold."
)


class Tool(BaseModel):
    """A tool's arguments. A subclass's docstring is its description."""

    model_config = ConfigDict(extra="forbid")
    read_only: ClassVar[bool] = True

    brain: str | None = None


class RecallTool(Tool):
    """Search code, documents and memories as they are now, saved edits included. A symbol's name
    finds its definition; a memory's id shows it with what changed."""

    query: str
    limit: int = Field(10, ge=1, le=200)
    sources: list[Literal["code", "document", "memory", "episode"]] = []
    paths: list[str] = Field([], description="Files, folders or globs")
    block: str | None = None
    budget: int = Field(DEFAULT_BUDGET, ge=1, le=MAX_BUDGET, description="Tokens")
    valid_at: datetime | None = Field(None, description="Memories that held then")
    known_at: datetime | None = Field(None, description="Memories as known then")
    all_projects: bool = False


class RememberTool(Tool):
    """Keep one fact for later conversations and other agents. Cite the code that it is about, so
    that it is flagged when that code changes."""

    read_only = False

    text: str
    kind: Kind = "fact"
    anchors: list[str] = Field([], description="a.py, a.py::Class.method, a.py:10-20, a.md#Heading")
    scope: Scope = "project"
    supersedes: str | None = Field(None, description="The id of a memory that this replaces")
    valid_from: datetime | None = None
    valid_until: datetime | None = None
    revisit_when: str | None = Field(None, description="A date or an anchor")


class VerifyTool(Tool):
    """After reading the code that a memory cites: confirm that it still holds, or correct it by
    giving `text`."""

    read_only = False

    id: str
    revision: int | None = Field(None, description="The N of its label's rN")
    text: str | None = Field(None, description="The corrected text")
    anchors: list[str] | None = Field(None, description="With text: new anchors")


class FeedbackTool(Tool):
    """Say that a memory helped, or that it misled."""

    read_only = False

    id: str
    helpful: bool
    revision: int | None = None


class WakeupTool(Tool):
    """What governs this project: pinned memories, constraints, system blocks and open alerts. For
    the start of a task."""


class CheckPlanTool(Tool):
    """Before a change: the constraints, decisions and past failures that bear on it."""

    text: str = Field(max_length=MAX_QUERY_CHARACTERS, description="The proposed change")
    paths: list[str] = Field([], description="What it would touch")


class StatusTool(Tool):
    """Whether the index is current, and what waits for a person."""


TOOLS: dict[str, type[Tool]] = {
    "recall": RecallTool,
    "remember": RememberTool,
    "verify": VerifyTool,
    "feedback": FeedbackTool,
    "wakeup": WakeupTool,
    "check_plan": CheckPlanTool,
    "status": StatusTool,
}


def parse(name: str, arguments: Mapping[str, Any]) -> Tool:
    if name not in TOOLS:
        raise NotFound(f"There is no tool named {name!r}.", f"The tools are: {', '.join(TOOLS)}.")
    try:
        # Models often send null for what they mean to leave out.
        given = {key: value for key, value in arguments.items() if value is not None}
        return TOOLS[name].model_validate(given)
    except ValidationError as error:
        problems = (f"`{'.'.join(map(str, e['loc']))}`: {e['msg']}" for e in error.errors()[:5])
        hint = f"`{name}` takes: {', '.join(TOOLS[name].model_fields)}."
        raise InvalidInput(f"Bad arguments. {'; '.join(problems)}.", hint) from None


def description(tool: type[Tool]) -> str:
    return " ".join((tool.__doc__ or "").split())


def input_schema(tool: type[Tool]) -> dict[str, Any]:
    """Pydantic's schema, less its titles, nulls and empty defaults."""
    schema = tool.model_json_schema()
    properties = {}
    for name, field in schema["properties"].items():
        field |= field.pop("anyOf", [{}])[0]
        properties[name] = {key: value for key, value in field.items() if value and key != "title"}
    properties["brain"] = properties.pop("brain") | {"description": "Default: this folder's"}
    required = {"required": schema["required"]} if "required" in schema else {}
    return {"type": "object", "properties": properties, **required}
