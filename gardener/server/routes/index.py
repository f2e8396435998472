"""Asking a brain, listing its files, and making it look now."""

import os
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from fastapi import APIRouter

from brains.index.scan import FileState
from brains.recall.answer import DEFAULT_BUDGET, HitSource, Question, Recall
from brains.reconcile.reconciler import Outcome
from gardener.server.dependencies import Body, Deadline, TheCaller, TheDaemon, ThePaging, TheView

router = APIRouter(prefix="/v1/brains/{name}", tags=["index"])


class RecallRequest(Body):
    query: str
    limit: int = 10
    sources: list[HitSource] | None = None
    paths: list[str] | None = None
    budget: int | None = DEFAULT_BUDGET
    block: str | None = None
    valid_at: datetime | None = None
    known_at: datetime | None = None
    all_projects: bool = False


@dataclass
class File:
    root: str
    path: str
    state: FileState
    reason: str | None


@dataclass
class Files:
    files: list[File]
    total: int
    up_to_date: bool


@dataclass
class Ingested:
    outcome: Literal["ok"]
    files: int
    changed: int
    parsed: int


@router.post("/recall")
async def recall(
    name: str,
    body: RecallRequest,
    daemon: TheDaemon,
    caller: TheCaller,
    deadline_ms: Deadline = None,
) -> Recall:
    question = Question(**body.model_dump(exclude_none=True))
    return await daemon.recall(name, caller, question, deadline_ms)


@router.get("/files")
async def list_files(view: TheView, paging: ThePaging, state: FileState | None = None) -> Files:
    records = view.checkout.snapshot.files
    keys = sorted(key for key, record in records.items() if state in (None, record.state))
    files = [
        File(key.root, _legible(key.path), records[key].state, records[key].reason)
        for key in paging.of(keys)
    ]
    return Files(files, len(keys), view.checkout.lag.up_to_date)


@router.post("/ingest")
async def ingest(name: str, daemon: TheDaemon, caller: TheCaller) -> Ingested:
    """One whole pass. It also retries the files that failed, and works on a brain that is off."""
    supervisor = await daemon.registry.supervisor(name, caller)
    observed = supervisor.observed
    changed, parsed = observed.files_changed, observed.files_parsed
    async with daemon.registry.use(name, caller, deadline_ms=0):
        await supervisor.ingest()
    changed, parsed = observed.files_changed - changed, observed.files_parsed - parsed
    return Ingested("ok", observed.files or 0, changed, parsed)


@router.post("/reconcile")
async def reconcile(name: str, daemon: TheDaemon, caller: TheCaller) -> Outcome:
    """One pass now, without waiting for the quiet window. It still yields to a lease."""
    supervisor = await daemon.registry.supervisor(name, caller)
    async with daemon.registry.use(name, caller, deadline_ms=0):
        return await supervisor.reconcile()


def _legible(path: str) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")
