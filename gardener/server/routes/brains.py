"""The list of brains, and each one's status. None of these warms a brain by asking about it."""

from dataclasses import dataclass, replace
from typing import Literal

from fastapi import APIRouter
from pydantic import Field

from gardener.daemon.status import Status, status_of
from gardener.server.dependencies import Body, TheCaller, TheDaemon, ThePaging
from gardener.settings import BrainName, Label, RootPath

router = APIRouter(prefix="/v1", tags=["brains"])


class BrainChange(Body):
    """A field that is left out stays as it is. One that is null returns to its default."""

    roots: list[RootPath] | None = Field(None, min_length=1)
    enabled: bool | None = None
    project: Label | None = None
    worktrees: bool | None = None
    documents: bool | None = None
    instructions: list[str] | None = None
    review: Literal["risky", "all"] | None = None
    inject: bool | None = None
    inject_budget: int | None = Field(None, ge=0)
    learn: Literal["off", "capture", "batch", "full"] | None = None
    force: bool = Field(False, description="Allows a home folder or / as a root.")

    def values(self) -> dict[str, object]:
        return self.model_dump(exclude_unset=True, exclude={"name", "force"})


class NewBrain(BrainChange):
    name: BrainName
    roots: list[RootPath] = Field(min_length=1)


class Whereabouts(Body):
    folder: str


@dataclass
class Brains:
    brains: list[Status]
    total: int


@dataclass
class Located:
    name: str


@router.get("/brains")
async def list_brains(daemon: TheDaemon, caller: TheCaller, paging: ThePaging) -> Brains:
    visible = await daemon.brains_to_show(caller)
    statuses = [await status_of(each, daemon.services, caller) for each in paging.of(visible)]
    return Brains(statuses, len(visible))


@router.post("/brains")
async def add_brain(body: NewBrain, daemon: TheDaemon, caller: TheCaller) -> Status:
    supervisor = await daemon.brain_config.add(caller, body.name, body.values(), force=body.force)
    return await status_of(supervisor, daemon.services, caller)


@router.get("/brains/{name}")
async def get_brain(name: str, daemon: TheDaemon, caller: TheCaller) -> Status:
    return await status_of(await daemon.registry.supervisor(name, caller), daemon.services, caller)


@router.patch("/brains/{name}")
async def change_brain(
    name: str, body: BrainChange, daemon: TheDaemon, caller: TheCaller
) -> Status:
    await daemon.brain_config.update(caller, name, body.values(), force=body.force)
    return await get_brain(name, daemon, caller)


@router.delete("/brains/{name}")
async def remove_brain(name: str, daemon: TheDaemon, caller: TheCaller) -> Status:
    """Answers with the last status that the brain had. Its project's memories stay."""
    status = await get_brain(name, daemon, caller)
    await daemon.brain_config.remove(caller, name)
    return replace(status, enabled=False, warm=False, state="off", watcher="none")


@router.post("/locate")
async def locate_brain(body: Whereabouts, daemon: TheDaemon, caller: TheCaller) -> Located:
    """The brain that holds a folder. A new worktree of an enabled brain becomes one."""
    return Located((await daemon.brain_config.locate(body.folder, caller)).name)
