"""What an operation is, and the call that it is given.

An operation is a handler under `@operation`. That one declaration gives it an HTTP route and an
entry in /openapi.json, and the MCP tools and the console call it as a function.
"""

import dataclasses
import re
import sys
import time
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import (
    Any,
    Concatenate,
    Generic,
    Literal,
    ParamSpec,
    Self,
    TypeVar,
    get_args,
    get_origin,
    get_type_hints,
)

from pydantic import BaseModel, ConfigDict, Field, create_model

from brains.callers import Caller
from brains.context import Context
from brains.errors import Forbidden, InvalidInput
from brains.ledger.projects import Registration
from gardener.agents.agents import Agents
from gardener.daemon.supervisor import Supervisor

BRAIN = "/v1/brains/{name}"

Method = Literal["GET", "POST", "PUT", "PATCH", "DELETE"]
Opening = Literal[
    "barrier",  # warm the brain, and wait until saved edits are in its index
    "citing",  # the same with a longer wait, for a write that takes evidence from the files
]

_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
# What a person or a model wrote is checked, or put up with, by whatever reads it.
_FREE_TEXT = ("text", "query", "arguments")

_Arguments = ParamSpec("_Arguments")
_Answer = TypeVar("_Answer")
_Item = TypeVar("_Item")


class Call:
    """One request: who asks, about which brain, and for how long they will wait.

    The brain is opened at most once and stays open until the `async with` ends, so operations
    that share a call see the same checkout.
    """

    context: Context  # once the brain is open

    def __init__(
        self, agents: Agents, caller: Caller, brain: str = "", deadline_ms: float | None = None
    ) -> None:
        self.agents = agents
        self.daemon = agents.daemon
        self.services = agents.daemon.services
        self.caller = caller
        self.brain = brain
        self.deadline_ms = deadline_ms
        self.started_at = time.perf_counter()
        self._exits = AsyncExitStack()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *raised: Any) -> None:
        await self._exits.__aexit__(*raised)

    async def open(self, how: Opening = "barrier", *, wait: bool = True) -> Context:
        if not hasattr(self, "context"):
            self.context = await self._exits.enter_async_context(
                self.daemon.registry.use(
                    self.brain,
                    self.caller,
                    deadline_ms=self.deadline_ms if wait else 0,
                    citing=how == "citing",
                )
            )
        return self.context

    async def supervisor(self) -> Supervisor:
        """The brain's supervisor, if the caller may know of it. This opens nothing."""
        return await self.daemon.registry.supervisor(self.brain, self.caller)

    async def project(self) -> Registration:
        """The brain's ids in the ledger. This opens nothing."""
        return await (await self.supervisor()).project.registration()


@dataclass(frozen=True)
class Operator:
    """The role that an operation needs. `action` ends the sentence "Only an operator may …"."""

    action: str
    of_every_project: bool = False

    def require(self, caller: Caller) -> None:
        caller.require_operator(self.action)
        if self.of_every_project and caller.projects is not None:
            raise Forbidden(f"Only an operator of every project may {self.action}.")


@dataclass(frozen=True)
class Operation(Generic[_Arguments, _Answer]):
    """A handler, with its route, the role that it needs and how it opens the brain.

    The handler's name is the operation's, and its docstring the description. After the call, its
    parameters are those of the path, then a `Body`, `Paging` or those of the query.
    """

    method: Method
    path: str
    handler: Callable[Concatenate[Call, _Arguments], Awaitable[_Answer]]
    tag: str
    role: Operator | None
    opens: Opening | None
    waits: bool

    @property
    def name(self) -> str:
        return self.handler.__name__

    async def __call__(
        self, call: Call, /, *values: _Arguments.args, **named: _Arguments.kwargs
    ) -> _Answer:
        if self.role:
            self.role.require(call.caller)
        for name, value in named.items():
            _require_text(name, value)
        for value in values:
            _require_text("request", value)
        if self.opens:
            await call.open(self.opens)
        return await self.handler(call, *values, **named)


def _require_text(name: str, value: object) -> None:
    """A request can carry a NUL or half of a surrogate pair, which no file name or database can."""
    if name in _FREE_TEXT:
        return
    if isinstance(value, BaseModel):
        for field, each in value:
            _require_text(field, each)
    elif isinstance(value, list | dict):
        for each in value:
            _require_text(name, each)
    elif isinstance(value, str) and _NOT_TEXT.search(value):
        raise InvalidInput(
            f"`{name}` holds a NUL or bytes that are not text.", "Send it as UTF-8, without them."
        )


DECLARED: list[Operation[..., Any]] = []


def operation(
    method: Method,
    path: str,
    *,
    role: Operator | None = None,
    opens: Opening | None = None,
    waits: bool = False,
    tag: str | None = None,
) -> Callable[
    [Callable[Concatenate[Call, _Arguments], Awaitable[_Answer]]], Operation[_Arguments, _Answer]
]:
    """Declares an operation.

    `waits`: the handler itself finds a brain and waits at its barrier, so it takes a deadline.
    `tag`: its group in /openapi.json, if that is not the name of its module.
    """

    def declare(
        handler: Callable[Concatenate[Call, _Arguments], Awaitable[_Answer]],
    ) -> Operation[_Arguments, _Answer]:
        group = tag or handler.__module__.rpartition(".")[2]
        declared = Operation(method, path, handler, group, role, opens, waits or bool(opens))
        DECLARED.append(declared)
        return declared

    return declare


class Body(BaseModel):
    """The base of request bodies. An unknown field is an error that names it."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)


def body_of(kind: type, *, nullable: Collection[str] = ()) -> type[Body]:
    """A request body with the fields of a dataclass, so that they are declared only there."""
    hints = get_type_hints(kind)
    fields: dict[str, Any] = {}
    for field in dataclasses.fields(kind):
        hint = hints[field.name]
        default = ... if field.default is dataclasses.MISSING else field.default
        if get_origin(hint) is Sequence:
            hint, default = list[get_args(hint)[0]], None  # type: ignore[misc]
        hint = hint | None if field.name in nullable else hint
        fields[field.name] = (hint, Field(default, description=field.metadata.get("description")))
    return create_model(f"{kind.__name__}Body", __base__=Body, **fields)


@dataclass(frozen=True)
class Paging:
    """The part of a long list that is asked for."""

    limit: int
    offset: int

    def of(self, items: Sequence[_Item]) -> list[_Item]:
        return list(items[self.offset : self.offset + self.limit])


EVERYTHING = Paging(sys.maxsize, 0)
