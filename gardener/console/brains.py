"""The overview of all brains, and each one's alerts and files."""

import re
from contextlib import suppress
from typing import get_args

from fastapi import APIRouter, Response

from brains.errors import Conflict, Unavailable
from brains.index.scan import FileState
from gardener.api import alerts, blocks, brains, index
from gardener.api.operation import Body
from gardener.console.health import headline, health_of, waiting_everywhere
from gardener.console.pages import (
    BRAIN_PAGES,
    Done,
    PageNumber,
    TheCall,
    Undo,
    link,
    page_of,
    render,
)
from gardener.wording import plural

router = APIRouter()

_ALERTS_TO_A_PAGE = 50
_FILES_TO_A_PAGE = 200
_OUTCOMES = {
    "applied": "Reconciled.",
    "unchanged": "Reconciled. Nothing had changed.",
    "yielded": "Someone holds the lease, so the reconcile waits.",
    "conflict": "Edits came in while it was planning, so it wrote nothing. Try again.",
}


class AlertsForm(Body):
    shown: str  # each alert as `id:count`, with spaces between them


class Reopening(Body):
    ids: list[str]


class Switch(Body):
    enabled: bool


@router.get("/")
async def overview(call: TheCall) -> Response:
    """Every brain at a glance. Looking warms none of them."""
    supervisors = await call.daemon.brains_to_show(call.caller)
    healths = [await health_of(each, call.services, call.caller) for each in supervisors]
    said = headline(healths, await waiting_everywhere(call.services)) if healths else None
    return render(call.request, "overview", {"healths": healths, "headline": said})


@router.get("/console/pulse")
async def pulse() -> Done:
    """For the pages that must not change under their reader, but say when the daemon is lost."""
    return Done("The daemon is running.")


@router.get(f"{BRAIN_PAGES}/pulse")
async def brain_pulse(call: TheCall) -> Response:
    """The same for a brain's pages, with the parts of them that are kept up to date."""
    held = None
    with suppress(Unavailable):  # the status says so
        held = await blocks.current_lease(call)
    return render(call.request, "pulse", {"status": await brains.get_brain(call), "held": held})


@router.post(f"{BRAIN_PAGES}/switch")
async def switch(call: TheCall, body: Switch) -> Done:
    status = await brains.change_brain(call, brains.BrainChange(enabled=body.enabled))
    if status.enabled != body.enabled:
        parent = status.settings["worktree_of"]
        raise Conflict(f"{call.brain} stays off until {parent} is on and watches its worktrees.")
    return Done(f"{call.brain} is {'on' if body.enabled else 'off'}.")


@router.get(f"{BRAIN_PAGES}/alerts")
async def list_alerts(call: TheCall, acknowledged: bool = False, page: PageNumber = 1) -> Response:
    """It leaves the brain closed: the alerts of one that cannot be opened matter most."""
    paging = page_of(page, _ALERTS_TO_A_PAGE)
    found = await alerts.list_alerts.handler(call, paging, acknowledged)
    return await call.show_list(
        "alerts", paging, found.total, found=found, acknowledged=acknowledged
    )


@router.post(f"{BRAIN_PAGES}/alerts")
async def acknowledge(call: TheCall, body: AlertsForm) -> Done:
    counts = {id: int(count) for id, count in re.findall(r"(\S+):(\d{1,18})", body.shown)}
    number = await alerts.acknowledge(call, list(counts), counts)
    undo = Undo(link(call.brain, "alerts", "reopen"), {"ids": list(counts)})
    return Done(f"Acknowledged {plural(number, 'alert')}.", undo=undo if number else None)


@router.post(f"{BRAIN_PAGES}/alerts/reopen")
async def reopen(call: TheCall, body: Reopening) -> Done:
    number = await alerts.acknowledge(call, body.ids, acknowledged=False)
    return Done(f"Opened {plural(number, 'alert')} again.")


@router.post(f"{BRAIN_PAGES}/reconcile")
async def reconcile(call: TheCall) -> Done:
    return Done(_OUTCOMES[(await index.reconcile(call)).outcome])


@router.get(f"{BRAIN_PAGES}/files")
async def list_files(
    call: TheCall, state: FileState | None = None, path: str = "", page: PageNumber = 1
) -> Response:
    """The files that are not in the index, and why."""
    states = (await call.open()).index.states
    counts = {each: states[each] for each in get_args(FileState)}
    state = state or ("failed" if counts["failed"] else "skipped")
    paging = page_of(page, _FILES_TO_A_PAGE)
    found = await index.list_files(call, paging, state)
    explained = await index.explain_path(call, path.strip()) if path.strip() else None
    values = {"found": found, "state": state, "counts": counts, "explained": explained}
    return await call.show_list("files", paging, found.total, path=path, **values)


@router.post(f"{BRAIN_PAGES}/ingest")
async def ingest(call: TheCall) -> Done:
    done = await index.ingest(call)
    return Done(f"Scanned. {plural(done.files, 'file')} indexed, {done.changed:,} changed.")
