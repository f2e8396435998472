"""What a route can ask to be given."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Annotated, TypeVar

from fastapi import Depends, Header, Query, Request
from pydantic import BaseModel, ConfigDict

from brains.callers import Caller
from brains.context import View
from brains.memory.viewpoint import Viewpoint
from gardener.daemon.daemon import Daemon

MAX_PAGE = 10_000

_Item = TypeVar("_Item")


class Body(BaseModel):
    """The base of request bodies. An unknown field is an error that names it."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


async def _daemon(request: Request) -> Daemon:
    daemon: Daemon = request.app.state.daemon
    return daemon


async def _caller(request: Request) -> Caller:
    caller: Caller = request.state.caller
    return caller


TheDaemon = Annotated[Daemon, Depends(_daemon)]
TheCaller = Annotated[Caller, Depends(_caller)]
Deadline = Annotated[
    float | None,
    Header(alias="Gardener-Deadline-Ms", ge=0, description="The longest to wait at the barrier."),
]


async def _view(
    name: str, daemon: TheDaemon, caller: TheCaller, deadline_ms: Deadline = None
) -> AsyncIterator[View]:
    async with daemon.registry.use(name, caller, deadline_ms=deadline_ms) as view:
        yield view


TheView = Annotated[View, Depends(_view, scope="function")]
"""The brain in the path's `{name}`: warm, and after the barrier."""


async def _viewpoint(view: TheView) -> Viewpoint:
    return await view.viewpoint()


TheViewpoint = Annotated[Viewpoint, Depends(_viewpoint)]


async def _witness(
    name: str, daemon: TheDaemon, caller: TheCaller, deadline_ms: Deadline = None
) -> AsyncIterator[Viewpoint]:
    async with daemon.registry.use(name, caller, deadline_ms=deadline_ms, citing=True) as view:
        yield await view.viewpoint()


TheWitness = Annotated[Viewpoint, Depends(_witness, scope="function")]
"""As `TheViewpoint`, for a write that takes evidence. It waits longer at the barrier."""


@dataclass(frozen=True)
class Paging:
    limit: int
    offset: int

    def of(self, items: list[_Item]) -> list[_Item]:
        return items[self.offset : self.offset + self.limit]


async def _paging(
    limit: Annotated[int, Query(ge=0, le=MAX_PAGE)] = 1000,
    offset: Annotated[int, Query(ge=0)] = 0,
) -> Paging:
    return Paging(limit, offset)


ThePaging = Annotated[Paging, Depends(_paging)]
