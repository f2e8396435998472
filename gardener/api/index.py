"""Searching a brain, listing its files, and bringing it up to date now."""

import asyncio
import os
import time
from dataclasses import dataclass
from typing import Literal

from brains.errors import InvalidInput
from brains.files.listing import Walk
from brains.files.paths import key_of
from brains.files.roots import FileKey, Place
from brains.index.scan import FileState, within
from brains.languages.file_types import is_ignored_name
from brains.recall.answer import Question, Recall
from brains.recall.recall import recall as recall_in
from brains.reconcile.reconciler import Outcome
from gardener.api.operation import BRAIN, Call, Operator, Paging, body_of, operation
from gardener.wording import plural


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
class ExplainedPath:
    path: str
    state: FileState | Literal["folder", "ignored", "missing", "outside", "unread"]
    reason: str | None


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


@operation("GET", f"{BRAIN}/files/explain", role=Operator("ask about any path"), opens="barrier")
async def explain_path(call: Call, path: str = ".") -> ExplainedPath:
    """Whether a file or a folder is in the index and, if not, the rule that leaves it out."""
    if not path:
        raise InvalidInput("`path` is empty.", "Name a file or a folder.")
    checkout = call.context.checkout
    key = key_of(checkout.roots, path)
    if key is None:
        return ExplainedPath(path, "outside", "it is in none of this brain's roots")
    shown, files = str(Place.of(checkout.roots, key)), checkout.snapshot.files
    if record := files.get(key):
        return ExplainedPath(shown, record.state, record.reason)
    key = FileKey(key.root, "" if key.path == "." else key.path)
    tree = call.context.index.trees[key.root]
    try:
        rule = await asyncio.to_thread(lambda: Walk(tree).why_left_out(key.path))
    except FileNotFoundError:
        sparse = key.path in tree.outside
        reason = "the sparse checkout leaves it out" if sparse else "there is no such file"
        return ExplainedPath(shown, "missing", reason)
    if rule:
        return ExplainedPath(shown, "ignored", rule)
    if os.path.isdir(tree.root.path / key.path):
        below = [each for each in files if each.root == key.root and within(each.path, [key.path])]
        indexed = sum(files[each].state == "indexed" for each in below)
        return ExplainedPath(
            shown, "folder", f"{indexed:,} of {plural(len(below), 'file')} indexed"
        )
    if is_ignored_name(key.path.rpartition("/")[2]):
        return ExplainedPath(shown, "ignored", "it is the lock file of an office program")
    return ExplainedPath(shown, "unread", "no rule leaves it out, and no scan has read it yet")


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
