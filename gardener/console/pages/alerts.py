"""A brain's alerts, and the reconcile that opens and closes them."""

from fastapi import APIRouter, Response

from gardener.console.rendering import ConsolePage, Done, PageNumber, TheFrame
from gardener.console.wording import plural
from gardener.server.dependencies import Body, TheCaller, TheDaemon
from gardener.server.routes import index

router = APIRouter(prefix="/console/brains/{name}")

_PAGE = 50
_OUTCOMES = {
    "applied": "Reconciled.",
    "unchanged": "Reconciled. Nothing had changed.",
    "yielded": "Someone holds the lease, so the reconcile waits.",
    "conflict": "Edits came in while it was planning, so it wrote nothing. Try again.",
}


class AlertsForm(Body):
    ids: str  # with spaces between them


@router.get("/alerts")
async def list_alerts(
    frame: TheFrame, acknowledged: bool = False, page: PageNumber = 1
) -> Response:
    """It needs no index: the alerts of a brain that cannot be opened matter most."""
    leaf, daemon, caller = ConsolePage(page, _PAGE), frame.daemon, frame.caller
    brain_id = await _brain_id(frame.name, daemon, caller)
    found = await daemon.services.alerts.list(
        caller, brain_id, acknowledged=acknowledged, limit=leaf.size, offset=leaf.offset
    )
    return await frame.show("alerts", found=found, leaf=leaf, acknowledged=acknowledged)


@router.post("/alerts")
async def acknowledge(name: str, body: AlertsForm, daemon: TheDaemon, caller: TheCaller) -> Done:
    brain_id = await _brain_id(name, daemon, caller)
    number = await daemon.services.alerts.acknowledge(caller, brain_id, body.ids.split())
    return Done(f"Acknowledged {plural(number, 'alert')}.")


@router.post("/reconcile")
async def reconcile(name: str, daemon: TheDaemon, caller: TheCaller) -> Done:
    return Done(_OUTCOMES[(await index.reconcile(name, daemon, caller)).outcome])


async def _brain_id(name: str, daemon: TheDaemon, caller: TheCaller) -> str:
    supervisor = await daemon.registry.supervisor(name, caller)
    return (await supervisor.membership.registration()).brain_id
