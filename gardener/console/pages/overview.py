"""Every brain at a glance. Looking warms nothing."""

from fastapi import APIRouter, Request, Response

from gardener.console.health import headline, health_of, waiting_everywhere
from gardener.console.rendering import Done, render
from gardener.server.dependencies import Body, TheCaller, TheDaemon

router = APIRouter()


class Switch(Body):
    enabled: bool


@router.get("/")
async def overview(request: Request, daemon: TheDaemon, caller: TheCaller) -> Response:
    supervisors = await daemon.brains_to_show(caller)
    healths = [await health_of(each, daemon.services, caller) for each in supervisors]
    said = headline(healths, await waiting_everywhere(daemon.services)) if healths else None
    return render(request, "overview", {"healths": healths, "headline": said})


@router.get("/console/pulse")
async def pulse() -> Done:
    """For the pages that must not change under their reader, but say when the daemon is lost."""
    return Done("The daemon is running.")


@router.post("/console/brains/{name}/switch")
async def switch(name: str, body: Switch, daemon: TheDaemon, caller: TheCaller) -> Done:
    await daemon.brain_config.update(caller, name, {"enabled": body.enabled})
    return Done(f"{name} is {'on' if body.enabled else 'off'}.")
