"""The MCP tools: each is an operation, a short description and a renderer.

Every word of a description is in each conversation of each agent, so there are few. Clients list
the tools from gardener/clients/mcp_tools.json, which needs no heavy import. After a change here,
write it anew with `python -m gardener.api`.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from importlib.metadata import version
from typing import Any, Literal, TypeVar, get_type_hints

from pydantic import Field, ValidationError

from brains.errors import InvalidInput, NotFound, Unavailable
from brains.memory.review import backlog
from brains.recall.answer import MAX_QUERY_CHARACTERS, Question, Recall
from brains.recall.budget import fit, tokens_in
from brains.recall.excerpts import DefinitionLines, excerpts
from brains.recall.recall import index_notes
from gardener.agents import rendering
from gardener.agents.briefing import MAX_TOKENS, Briefing, compose
from gardener.agents.conversations import AnnouncedCall, BrainSelector
from gardener.agents.injection import NEWS_TOKENS, InjectedContext
from gardener.agents.rendering import ToolOutput, inert
from gardener.api import agents, brains, index, memories
from gardener.api.operation import Body, Call, Paging, operation

DEFAULT_BUDGET = 4000
MAX_BUDGET = 20_000  # that may be asked for
# Clients cut a longer result, or put it in a file. Codex is the first, at 10,000 of its own tokens.
MAX_RESULT_TOKENS = 10_000
_MAX_OUTPUT_TOKENS = MAX_RESULT_TOKENS - NEWS_TOKENS - 400  # and a line that names the checkout

# Some clients pass on only the first 250 characters, so those must be enough.
INSTRUCTIONS = (
    "Gardener searches this repository as it is now, and keeps memories that are checked against "
    "its code. Call `wakeup` for its rules, `recall` to search, and `remember` to keep a fact. "
    "A memory labelled refuted is no longer true. `review` lists those, and `verify` settles one. "
    "A label is [id rN | author | state]. Touched means that cited code was edited, and nothing "
    "that the memory states was found false."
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
    tools = [each.listed() for each in TOOLS.values()]
    return {"version": version("gardenerd"), "instructions": INSTRUCTIONS, "tools": tools}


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
    most = min(asked.budget, _MAX_OUTPUT_TOKENS)
    budget = max(1, most // 2, most - rendering.NOTES_TOKENS)
    brief = asked.model_fields_set.isdisjoint({"limit", "budget"})
    answer, episodes = Recall([], True, 0, []), []
    shown: list[DefinitionLines | None] = []
    if sources or not asked.sources:
        budget = MAX_BUDGET if brief else budget  # excerpts are taken from whole hits
        request = asked.as_request(index.RecallRequest, sources=sources, budget=budget)
        answer = await index.recall(call, request)
        checkout = call.context.checkout
        shown = await asyncio.to_thread(excerpts, checkout, asked.query, answer.hits, brief=brief)
    if "episode" in asked.sources:
        episodes = (await agents.list_episodes(call, Paging(asked.limit, 0), asked.query)).episodes
    first_root = (await call.supervisor()).roots[0].name
    if most < asked.budget:
        answer = replace(answer, notes=[*answer.notes, f"A `budget` counts up to {most:,} here."])
    return rendering.of_recall(answer, shown, episodes, asked.limit, most, first_root)


class RememberArguments(memories.NewMemory, Arguments):
    pass


@tool(
    read_only=False,
    anchors="a.py, a.py::Class.method, a.py:10-20, a.md#Heading",
    supersedes="The id of a memory that this replaces",
    revisit_when="A date or an anchor",
)
async def remember(call: Call, asked: RememberArguments) -> ToolOutput:
    """Keep one fact for later conversations and other agents. Write exact paths, names, values and
    commands, as in "`PAGE_SIZE` in api/list.py is 50": it is flagged once they stop holding. Cite
    the code that it is about."""
    memory = await memories.remember(call, asked.as_request(memories.NewMemory))
    return rendering.of_write(memory, "Remembered")


class ReviewArguments(Arguments):
    limit: int = Field(8, ge=1, le=_MAX_OUTPUT_TOKENS // rendering.REVIEW_ITEM_TOKENS)
    paths: list[str] = Field([], max_length=1000)


@tool(paths="Memories on these come first")
async def review(call: Call, asked: ReviewArguments) -> ToolOutput:
    """The next memories that may no longer be true, with why. Settle each with `verify`."""
    context = await call.open()
    page = await backlog(context, limit=asked.limit, paths=asked.paths)
    lags = [] if context.up_to_date else list(index_notes(context))
    return rendering.of_backlog(page, context.checkout, lags)


class VerifyArguments(Arguments):
    id: str
    revision: int | None = None
    holds: bool = True
    text: str | None = None
    anchors: list[str] | None = None
    reason: str | None = None


@tool(
    read_only=False,
    revision="The N of its label's rN",
    holds="False, with no text, retires it",
    text="The corrected text",
    anchors="New anchors",
)
async def verify(call: Call, asked: VerifyArguments) -> ToolOutput:
    """After reading the code that a memory is about: confirm it, correct it, cite other code for
    it, or retire it."""
    if asked.text is None and not asked.holds:
        if asked.anchors:
            raise InvalidInput("A retired memory cites nothing.", "To correct it, give `text`.")
        memory = await memories.retire(call, asked.id, asked.as_request(memories.Retirement))
        return rendering.of_write(memory, "Retired", of_text=False)
    if asked.text is not None or asked.anchors:
        memory = await memories.correct(call, asked.id, asked.as_request(memories.Correction))
        return rendering.of_write(memory, "Cited anew" if asked.text is None else "Corrected")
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
    return rendering.of_write(memory, "Noted", of_text=False)


@tool()
async def wakeup(call: Call, asked: Arguments) -> ToolOutput:
    """What governs this project: pinned memories, constraints, system blocks and open alerts. For
    the start of a task."""
    briefing = Briefing(await call.open(), {})
    block = compose(await briefing.with_overview(await briefing.governing()), MAX_TOKENS)
    return ToolOutput(
        block.text or "No pinned memory, constraint, block or open alert.", block.marks
    )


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
    confirms: bool = Field(
        default=False, description="The news counts as told only once its receipt is sent back."
    )
    started_at: float | None = Field(
        default=None,
        description="When the connection began, in Unix seconds. It may carry on any earlier one.",
    )


@dataclass
class ToolResult:
    text: str
    receipt: str | None = None


@operation("POST", "/v1/tools/{tool}", tag="agents")
async def use_tool(call: Call, tool: str, body: ToolCall) -> ToolResult:
    """One MCP tool, with the text that an agent gets."""
    output = await call_tool(call, tool, body)
    return ToolResult(output.text, output.receipt)


async def call_tool(call: Call, name: str, body: ToolCall) -> ToolOutput:
    """A tool's output, after any news that the conversation has not had."""
    if name not in TOOLS:
        raise NotFound(f"There is no tool named {name!r}.", f"The tools are: {', '.join(TOOLS)}.")
    asked = TOOLS[name].parse(body.arguments)
    agents, caller, news = call.agents, call.caller, InjectedContext()
    where = body.model_copy(update={"brain": asked.brain or body.brain})
    announced = AnnouncedCall(tool=name, arguments=body.arguments)
    supervisor = await agents.brain_for_call(caller, where, announced)
    if body.conversation and body.started_at:
        conversation = agents.conversations.join(caller.name, body.conversation)
        if conversation.is_new:
            agents.conversations.inherit_from_connections(conversation, body.started_at)
    async with Call(agents, caller, supervisor.name) as on_brain:
        output = await TOOLS[name].run(on_brain, asked)
        if body.conversation:
            with suppress(Unavailable):  # the output stands, and the news can wait
                context = await on_brain.open()
                context.ledger.refuse_long_wait()
                news = await agents.injector.news(
                    context, supervisor.name, body.conversation, name, output
                )
    if news.receipt and not body.confirms:
        agents.injector.confirm(caller, news.receipt)
    checkout = supervisor.brain.worktree_of and f"In the worktree {supervisor.roots[0].path}:"
    text = "\n".join(filter(None, (news.text, inert(checkout or ""), output.text)))
    return replace(output, text=_passed_on(text), receipt=news.receipt if body.confirms else None)


def _passed_on(text: str) -> str:
    """Budgets keep searches within the limit. This is for the rest, such as a very long status."""
    if tokens_in(text) <= MAX_RESULT_TOKENS:
        return text
    kept = fit(text.split("\n"), MAX_RESULT_TOKENS - 20, lambda line: tokens_in(f"{line}\n"))
    return "\n".join([*kept, "Some lines are left out, for length."])
