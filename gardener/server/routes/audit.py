"""Checking the audit chain."""

from dataclasses import dataclass

from fastapi import APIRouter

from brains.ledger import audit
from gardener.server.dependencies import TheCaller, TheDaemon

router = APIRouter(prefix="/v1/audit", tags=["audit"])


@dataclass
class Chain:
    ok: bool
    checked: int
    broken_at: int | None
    reason: str | None


@router.get("/verify")
async def verify_chain(daemon: TheDaemon, caller: TheCaller) -> Chain:
    caller.require_operator("verify the audit chain")
    report = await audit.verify(daemon.services.ledger)
    return Chain(report.ok, report.checked, report.broken_at, report.reason)
