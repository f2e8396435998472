"""The ledger's projects, and binding a brain to one of them."""

from dataclasses import dataclass

from pydantic import Field

from brains.ledger.projects import ProjectSummary
from gardener.api.operation import BRAIN, Body, Call, Operator, Paging, operation
from gardener.daemon.status import Status, status_of
from gardener.settings import Label


class Binding(Body):
    project: Label
    new: bool = Field(default=False, description="Makes the project, which must not exist yet.")


@dataclass
class ProjectList:
    projects: list[ProjectSummary]
    total: int


@operation("GET", "/v1/projects", role=Operator("list projects"))
async def list_projects(call: Call, paging: Paging) -> ProjectList:
    """Those that no brain has any longer are listed too: their memories are kept."""
    visible = await call.daemon.registry.visible_to(call.caller)
    local = {each.name: await each.project.project_id() for each in visible}
    found = await call.services.projects.summaries(call.caller, local)
    return ProjectList(paging.of(found), len(found))


@operation("POST", f"{BRAIN}/project", role=Operator("bind a brain", of_every_project=True))
async def bind_project(call: Call, body: Binding) -> Status:
    """Its worktrees follow, and so do clones that are added later. No memory moves."""
    supervisor = await call.supervisor()
    await supervisor.project.bind(call.caller, body.project, new=body.new)
    if supervisor.brain.project:  # the setting would overrule the binding
        await call.daemon.brain_config.update(call.caller, call.brain, {"project": None})
    for each in list(call.daemon.registry.supervisors.values()):
        await each.project.refresh()
    return await status_of(supervisor, call.services, call.caller)
