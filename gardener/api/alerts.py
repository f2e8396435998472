"""A brain's alerts."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from datetime import datetime

from pydantic import Field

from brains import alerts
from gardener.api.operation import BRAIN, EVERYTHING, Body, Call, Operator, Paging, operation


class Acknowledgement(Body):
    ids: list[str]
    counts: dict[str, int] = Field(
        default={}, description="Each `count` as it was read, by id: 409 if one has grown."
    )
    acknowledged: bool = Field(default=True, description="False opens them again.")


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


@operation("GET", f"{BRAIN}/alerts", opens="barrier")
async def list_alerts(call: Call, paging: Paging, acknowledged: bool = False) -> Alerts:
    """The open alerts, urgent and then newest first; with `acknowledged`, those ones too."""
    page = await alerts.list_alerts(
        call.services.ledger,
        call.caller,
        (await call.project()).brain_id,
        acknowledged=acknowledged,
        limit=paging.limit,
        offset=paging.offset,
    )
    shown = [Alert(*(getattr(each, f.name) for f in fields(Alert))) for each in page.alerts]
    return Alerts(shown, page.total, page.dropped)


@operation("POST", f"{BRAIN}/alerts/ack", role=Operator("acknowledge alerts"), opens="barrier")
async def acknowledge_alerts(call: Call, body: Acknowledgement) -> Alerts:
    """Answers with the alerts that are still open."""
    await acknowledge(call, body.ids, body.counts, acknowledged=body.acknowledged)
    return await list_alerts(call, EVERYTHING)


async def acknowledge(
    call: Call,
    ids: list[str],
    counts: Mapping[str, int] | None = None,
    *,
    acknowledged: bool = True,
) -> int:
    """Returns how many of them this changed. This opens no brain."""
    brain_id = (await call.project()).brain_id
    return await alerts.acknowledge_alerts(
        call.services.ledger, call.caller, brain_id, ids, counts, acknowledged=acknowledged
    )
