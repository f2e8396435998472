"""A brain's alerts."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from datetime import datetime

from fastapi import APIRouter

from brains.reconcile.alerts import AlertPage
from gardener.server.dependencies import Body, TheCaller, TheDaemon, ThePaging, TheViewpoint

router = APIRouter(prefix="/v1/brains/{name}", tags=["alerts"])


class Acknowledgement(Body):
    ids: list[str]


@dataclass
class Alert:
    id: str
    kind: str
    subject: str
    message: str
    count: int
    urgent: bool
    acknowledged: bool
    detail: Mapping[str, list[str]]
    opened_at: datetime
    raised_at: datetime


@dataclass
class Alerts:
    alerts: list[Alert]
    total: int
    dropped: int


@router.get("/alerts")
async def list_alerts(
    view: TheViewpoint,
    daemon: TheDaemon,
    caller: TheCaller,
    paging: ThePaging,
    acknowledged: bool = False,
) -> Alerts:
    """The open alerts, urgent and then newest first; with `acknowledged`, those ones too."""
    page = await daemon.services.alerts.list(
        caller, view.brain_id, acknowledged=acknowledged, limit=paging.limit, offset=paging.offset
    )
    return _shown(page)


@router.post("/alerts/ack")
async def acknowledge_alerts(
    body: Acknowledgement, view: TheViewpoint, daemon: TheDaemon, caller: TheCaller
) -> Alerts:
    """Answers with the alerts that are still open."""
    await daemon.services.alerts.acknowledge(caller, view.brain_id, body.ids)
    return _shown(await daemon.services.alerts.list(caller, view.brain_id))


def _shown(page: AlertPage) -> Alerts:
    alerts = [Alert(*(getattr(each, f.name) for f in fields(Alert))) for each in page.alerts]
    return Alerts(alerts, page.total, page.dropped)
