"""How long memories have been refuted or touched in one brain, and archiving the long refuted.

The dates are of one checkout, so they are kept in its index. A rebuild starts them anew.
"""

import asyncio
import json
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from brains.callers import DAEMON
from brains.context import Context
from brains.errors import GardenerError
from brains.files.git import Repository
from brains.files.roots import Root
from brains.memory import decisions, lifecycle
from brains.memory.appraisal import close_settled_alerts
from brains.memory.model import Record
from brains.memory.review import has_proposal
from brains.memory.transaction import transaction

REFUTED_AT_MOST = timedelta(days=30)

_REFUTED = "refuted on the default branch since"
_TOUCHED = "touched since"
_WHY = f"It was refuted on the default branch for {REFUTED_AT_MOST.days} days, with no decision."


async def archive_long_refuted(context: Context, refuted: Collection[Record]) -> datetime | None:
    """Given all that are refuted now, archive those whose time is up. Returns when the next is."""
    index = await context.replica.sync()
    # Any change to a memory, an undo among them, starts its time anew.
    waiting = {
        f"{record.id} {record.seq}": record
        for record in refuted
        if not (record.file or record.needs_person_to_retire or has_proposal(index, record))
    }
    if not (waiting or await _dates(context, _REFUTED)):
        return None
    if not await asyncio.to_thread(_on_default_branch, context.checkout.roots):
        return None
    since = await _keep_dates(context, _REFUTED, waiting)
    ends = {key: date + REFUTED_AT_MOST for key, date in since.items()}
    if due := [waiting[key] for key, end in ends.items() if end <= context.now]:
        await _archive(context, due)
    return min((end for end in ends.values() if end > context.now), default=None)


async def record_touched(context: Context, ids: Collection[str]) -> None:
    await _keep_dates(context, _TOUCHED, ids)


async def oldest_touched(context: Context) -> datetime | None:
    """Since when the longest-waiting touched memory has been so, as of the last reconcile."""
    return min((await _dates(context, _TOUCHED)).values(), default=None)


async def _archive(context: Context, records: Sequence[Record]) -> None:
    """Each is a decision of its own, so that undoing one brings back no other."""
    for record in records:
        async with transaction(context.replica, DAEMON) as edit:
            present = edit.get(record.id)
            if present and present.seq == record.seq and not has_proposal(edit.index, record):
                await lifecycle.archive(edit, present)
                await decisions.store(edit, record.id, decisions.Rationale(_WHY))
    await close_settled_alerts(context)


def _on_default_branch(roots: Sequence[Root]) -> bool:
    repositories = [found for root in roots if (found := Repository.containing(root.path))]
    return bool(repositories) and all(each.on_default_branch() for each in repositories)


async def _dates(context: Context, fact: str) -> dict[str, datetime]:
    stored = None
    with suppress(GardenerError):  # a damaged index is the ticks' to report
        stored = await asyncio.to_thread(context.index.store.fact, fact)
    return {key: datetime.fromtimestamp(at, UTC) for key, at in json.loads(stored or "{}").items()}


async def _keep_dates(context: Context, fact: str, keys: Collection[str]) -> dict[str, datetime]:
    """Since when each of these keys has been among those given, without a break."""
    known = await _dates(context, fact)
    dates = {key: known.get(key, context.now) for key in keys}
    if dates != known:
        stored = json.dumps({key: date.timestamp() for key, date in dates.items()})
        with suppress(GardenerError):
            await asyncio.to_thread(context.index.store.set_fact, fact, stored)
    return dates
