"""Searching a brain, listing its files, and bringing it up to date now."""

import os
import time
from dataclasses import dataclass
from typing import Literal

from brains.index.scan import FileState
from brains.recall.answer import Question, Recall
from brains.recall.recall import recall as recall_in
from brains.reconcile.reconciler import Outcome
from gardener.api.operation import BRAIN, Call, Paging, body_of, operation


class RecallRequest(body_of(Question, nullable=("sources", "paths", "budget"))):  # type: ignore[misc]
    pass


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


@operation("POST", f"{BRAIN}/recall", waits=True)
async def recall(call: Call, body: RecallRequest) -> Recall:
    question = Question(**body.model_dump(exclude_none=True))  # a bad one warms no brain
    stats = (await call.supervisor()).stats
    answer = await recall_in(await call.open(), question)
    stats.recall_seconds.observe(time.perf_counter() - call.started_at)
    return answer


@operation("GET", f"{BRAIN}/files", opens="barrier")
async def list_files(call: Call, paging: Paging, state: FileState | None = None) -> Files:
    checkout = call.context.checkout
    records = checkout.snapshot.files
    keys = sorted(key for key, record in records.items() if state in (None, record.state))
    files = [
        File(key.root, _legible(key.path), records[key].state, records[key].reason)
        for key in paging.of(keys)
    ]
    return Files(files, len(keys), checkout.lag.up_to_date)


@operation("POST", f"{BRAIN}/ingest")
async def ingest(call: Call) -> Ingested:
    """One whole pass. It also retries the files that failed, and works on a brain that is off."""
    supervisor = await call.supervisor()
    stats = supervisor.stats
    changed, parsed = stats.files_changed, stats.files_parsed
    await call.open(wait=False)
    await supervisor.ingest()
    changed, parsed = stats.files_changed - changed, stats.files_parsed - parsed
    return Ingested("ok", stats.files or 0, changed, parsed)


@operation("POST", f"{BRAIN}/reconcile")
async def reconcile(call: Call) -> Outcome:
    """One pass now, without waiting for the quiet window. It still yields to a lease."""
    await call.open(wait=False)
    return await (await call.supervisor()).reconcile()


def _legible(path: str) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")
