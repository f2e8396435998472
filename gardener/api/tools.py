"""The MCP tools: each is an operation, a short description and a renderer.

Every word of a description is in each conversation of each agent, so there are few. Clients list
the tools from gardener/clients/mcp_tools.json, which needs no heavy import. After a change here,
write it anew with `python -m gardener.api`.
"""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, TypeVar, get_type_hints

from pydantic import Field, ValidationError

from brains.errors import InvalidInput, NotFound, Unavailable
from brains.recall.answer import MAX_QUERY_CHARACTERS, Question, Recall
from gardener.agents import rendering
from gardener.agents.briefing import MAX_TOKENS, Briefing, compose
from gardener.agents.conversations import BrainSelector
from gardener.agents.rendering import ToolOutput
from gardener.api import agents, brains, index, memories
from gardener.api.operation import Body, Call, Paging, operation

DEFAULT_BUDGET = 4000
MAX_BUDGET = 20_000  # with the retractions beside it, under the 25,000 at which clients cut

INSTRUCTIONS = (
    "Gardener searches this repository as it is now, and keeps memories that are checked against "
    "the code they cite. `wakeup` has the rules that govern it. Memories are labelled "
    "[id rN | author | freshness]; one that is changed or missing may no longer hold."
)

_Request = TypeVar("_Request", bound=Body)


class Arguments(Body):
    """The base of a tool's arguments."""

    brain: str | None = None

    def as_request(self, kind: type[_Request], **changed: object) -> _Request:
        """The body of the tool's operation, from the arguments that it also has."""
        return kind.model_validate(self.model_dump(include=set(kind.model_fields)) | changed)


_Handler = Callable[[Call, Any], Awaitable[ToolOutput]]


@dataclass(frozen=True)
class Tool:
    """A function under `@tool`. It has that name, and its docstring is the description."""

    run: _Handler
    read_only: bool
    hints: Mapping[str, str]  # the descriptions of arguments whose names do not say enough

    @property
    def arguments(self) -> type[Arguments]:
        model: type[Arguments] = get_type_hints(self.run)["asked"]
        return model

    def parse(self, given: Mapping[str, Any]) -> Arguments:
        try:
            # Models often send null for what they mean to leave out.
            return self.arguments.model_validate({k: v for k, v in given.items() if v is not None})
        except ValidationError as error:
            problems = (f"`{'.'.join(map(str, e['loc']))}`: {e['msg']}" for e in error.errors()[:5])
            hint = f"`{self.run.__name__}` takes: {', '.join(self.arguments.model_fields)}."
            raise InvalidInput(f"Bad arguments. {'; '.join(problems)}.", hint) from None

    def listed(self) -> dict[str, Any]:
        """Its entry in `tools/list`: pydantic's schema, less titles, nulls and empty defaults."""
        schema, properties = self.arguments.model_json_schema(), {}
        hints = {**self.hints, "brain": "Default: this folder's"}
        for name, field in schema["properties"].items():
            field |= field.pop("anyOf", [{}])[0] | {"title": None, "description": hints.get(name)}
            properties[name] = {key: value for key, value in field.items() if value}
        properties["brain"] = properties.pop("brain")  # last, as the least often needed
        required = {"required": schema["required"]} if "required" in schema else {}
        harmless = {} if self.read_only else {"destructiveHint": False}
        return {
            "name": self.run.__name__,
            "description": " ".join((self.run.__doc__ or "").split()),
            "inputSchema": {"type": "object", "properties": properties, **required},
            "annotations": {"readOnlyHint": self.read_only, **harmless, "openWorldHint": False},
        }


TOOLS: dict[str, Tool] = {}


def tool(*, read_only: bool = True, **hints: str) -> Callable[[_Handler], _Handler]:
    def declare(run: _Handler) -> _Handler:
        TOOLS[run.__name__] = Tool(run, read_only, hints)
        return run

    return declare


def listing() -> dict[str, Any]:
    """What gardener/clients/mcp_tools.json holds."""
    return {"instructions": INSTRUCTIONS, "tools": [each.listed() for each in TOOLS.values()]}


# The tools


class RecallArguments(index.RecallRequest, Arguments):
    limit: int = Field(10, ge=1, le=200)
    sources: list[Literal["code", "document", "memory", "episode"]] = Field([])
    budget: int = Field(DEFAULT_BUDGET, ge=1, le=MAX_BUDGET)


@tool(**{each.name: each.metadata["description"] for each in fields(Question) if each.metadata})
async def recall(call: Call, asked: RecallArguments) -> ToolOutput:
    """Search code, documents and memories as they are now, saved edits included. A symbol's name
    finds its definition; a memory's id shows it with what changed."""
    sources = [source for source in asked.sources if source != "episode"]
    budget = max(1, asked.budget // 2, asked.budget - rendering.NOTES_TOKENS)
    answer, episodes = Recall([], True, 0, []), []
    if sources or not asked.sources:
        request = asked.as_request(index.RecallRequest, sources=sources, budget=budget)
        answer = await index.recall(call, request)
    if "episode" in asked.sources:
        episodes = (await agents.list_episodes(call, Paging(asked.limit, 0), asked.query)).episodes
    first_root = (await call.supervisor()).roots[0].name
    return rendering.of_recall(answer, episodes, asked.limit, asked.budget, first_root)


class RememberArguments(memories.NewMemory, Arguments):
    pass


@tool(
    read_only=False,
    anchors="a.py, a.py::Class.method, a.py:10-20, a.md#Heading",
    supersedes="The id of a memory that this replaces",
    revisit_when="A date or an anchor",
)
async def remember(call: Call, asked: RememberArguments) -> ToolOutput:
    """Keep one fact for later conversations and other agents. Cite the code that it is about, so
    that it is flagged when that code changes."""
    memory = await memories.remember(call, asked.as_request(memories.NewMemory))
    return rendering.of_write(memory, "Remembered")


class VerifyArguments(Arguments):
    id: str
    revision: int | None = None
    text: str | None = None
    anchors: list[str] | None = None


@tool(
    read_only=False,
    revision="The N of its label's rN",
    text="The corrected text",
    anchors="With text: new anchors",
)
async def verify(call: Call, asked: VerifyArguments) -> ToolOutput:
    """After reading the code that a memory cites: confirm that it still holds, or correct it by
    giving `text`."""
    if asked.text is not None:
        memory = await memories.correct(call, asked.id, asked.as_request(memories.Correction))
        return rendering.of_write(memory, "Corrected")
    if asked.anchors:
        raise InvalidInput("`anchors` belong to a correction.", "Give its `text` too.")
    memory = await memories.verify(call, asked.id, asked.as_request(memories.Verification))
    return rendering.of_write(memory, "Verified")


class FeedbackArguments(Arguments):
    id: str
    helpful: bool
    revision: int | None = None


@tool(read_only=False)
async def feedback(call: Call, asked: FeedbackArguments) -> ToolOutput:
    """Say that a memory helped, or that it misled."""
    memory = await memories.feedback(call, asked.id, asked.as_request(memories.Feedback))
    return rendering.of_write(memory, "Noted")


@tool()
async def wakeup(call: Call, asked: Arguments) -> ToolOutput:
    """What governs this project: pinned memories, constraints, system blocks and open alerts. For
    the start of a task."""
    briefing = Briefing(await call.open(), {})
    block = compose(await briefing.with_overview(await briefing.governing()), MAX_TOKENS)
    lines = [block.text or "No pinned memory, constraint, block or open alert."]
    if briefing.unchecked:
        lines.append("Memories whose code cannot be checked now are left out.")
    return ToolOutput("\n".join(lines), block.marks)


class PlanArguments(Arguments):
    text: str = Field(max_length=MAX_QUERY_CHARACTERS)
    paths: list[str] = Field([])


@tool(text="The proposed change", paths="What it would touch")
async def check_plan(call: Call, asked: PlanArguments) -> ToolOutput:
    """Before a change: the constraints, decisions and past failures that apply to it."""
    request = memories.PlanRequest.model_construct(text=asked.text, paths=asked.paths)
    found = await memories.check_plan(call, request)
    return rendering.of_plan(found.memories, DEFAULT_BUDGET, up_to_date=found.up_to_date)


@tool()
async def status(call: Call, asked: Arguments) -> ToolOutput:
    """Whether the index is current, and what waits for a person."""
    with suppress(Unavailable):  # it must answer, most of all for a brain that cannot be opened
        await call.open()
    return rendering.of_status(await brains.get_brain(call))


# Calling one


class ToolCall(BrainSelector):
    arguments: dict[str, Any] = Field(default={})


@dataclass
class ToolResult:
    text: str


@operation("POST", "/v1/tools/{tool}", tag="agents")
async def use_tool(call: Call, tool: str, body: ToolCall) -> ToolResult:
    """One MCP tool, with the text that an agent gets."""
    return ToolResult((await call_tool(call, tool, body)).text)


async def call_tool(call: Call, name: str, body: ToolCall) -> ToolOutput:
    """A tool's output, after any news that the conversation has not had."""
    if name not in TOOLS:
        raise NotFound(f"There is no tool named {name!r}.", f"The tools are: {', '.join(TOOLS)}.")
    asked = TOOLS[name].parse(body.arguments)
    where = body.model_copy(update={"brain": asked.brain or body.brain})
    brain = (await call.agents.brain_for(call.caller, where)).name
    async with Call(call.agents, call.caller, brain) as on_brain:
        output, news = await TOOLS[name].run(on_brain, asked), ""
        if body.conversation:
            with suppress(Unavailable):  # the output stands, and the news can wait
                context = await on_brain.open()
                news = await call.agents.injector.news(
                    context, brain, body.conversation, name, output
                )
    return replace(output, text="\n".join(filter(None, (news, output.text))))
