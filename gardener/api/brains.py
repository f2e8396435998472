"""The list of brains, and each one's status. Asking about a brain does not warm it."""

from dataclasses import dataclass, replace
from typing import Literal

from pydantic import Field

from gardener.api.operation import BRAIN, Body, Call, Operator, Paging, operation
from gardener.clients.table import ReviewerName
from gardener.daemon.status import Status, status_of
from gardener.settings import BrainName, Label, RootPath


class BrainChange(Body):
    """A field that is left out stays as it is. One that is null returns to its default."""

    roots: list[RootPath] | None = Field(default=None, min_length=1)
    enabled: bool | None = None
    project: Label | None = None
    worktrees: bool | None = None
    documents: bool | None = None
    instructions: list[str] | None = None
    notes: list[str] | None = None
    review: Literal["risky", "all"] | None = None
    touched: Literal["label", "withhold"] | None = None
    reviewer: ReviewerName | None = None
    reviews_per_day: int | None = Field(default=None, ge=0)
    inject: bool | None = None
    inject_budget: int | None = Field(default=None, ge=0)
    learn: Literal["off", "capture", "batch", "full"] | None = None
    force: bool = Field(default=False, description="Allows a home folder or / as a root.")

    def values(self) -> dict[str, object]:
        return self.model_dump(exclude_unset=True, exclude={"name", "force"})


class NewBrain(BrainChange):
    name: BrainName
    roots: list[RootPath] = Field(min_length=1)


class LocateRequest(Body):
    folder: str


@dataclass
class Brains:
    brains: list[Status]
    total: int


@dataclass
class Located:
    name: str


@operation("GET", "/v1/brains")
async def list_brains(call: Call, paging: Paging) -> Brains:
    visible = await call.daemon.brains_to_show(call.caller)
    statuses = [await status_of(each, call.services, call.caller) for each in paging.of(visible)]
    return Brains(statuses, len(visible))


@operation("POST", "/v1/brains", role=Operator("add a brain", of_every_project=True))
async def add_brain(call: Call, body: NewBrain) -> Status:
    config = call.daemon.brain_config
    supervisor = await config.add(call.caller, body.name, body.values(), force=body.force)
    return await status_of(supervisor, call.services, call.caller)


@operation("GET", BRAIN)
async def get_brain(call: Call) -> Status:
    return await status_of(await call.supervisor(), call.services, call.caller)


@operation("PATCH", BRAIN, role=Operator("change a brain's settings"))
async def change_brain(call: Call, body: BrainChange) -> Status:
    await call.daemon.brain_config.update(call.caller, call.brain, body.values(), force=body.force)
    return await get_brain(call)


@operation("DELETE", BRAIN, role=Operator("remove a brain"))
async def remove_brain(call: Call) -> Status:
    """Answers with the last status that the brain had. Its project's memories stay."""
    status = await get_brain(call)
    await call.daemon.brain_config.remove(call.caller, call.brain)
    return replace(status, enabled=False, warm=False, state="off", watcher="none")


@operation("POST", "/v1/locate")
async def locate_brain(call: Call, body: LocateRequest) -> Located:
    """The brain that holds a folder. A new worktree of an enabled brain becomes one."""
    return Located((await call.daemon.brain_config.locate(body.folder, call.caller)).name)
