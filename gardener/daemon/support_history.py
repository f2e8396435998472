"""A brain's memories by support, as the last reconcile of each recent day counted them.

The counts are of one checkout, so they are kept in its index, and go when that is rebuilt.
"""

import asyncio
import json
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, timedelta

from brains.claims.model import Support
from brains.context import Context
from brains.errors import GardenerError

DAYS_KEPT = 30

SupportHistory = Mapping[date, Mapping[Support, int]]

_FACT = "support by day"


async def support_history(context: Context) -> SupportHistory:
    """A day on which nothing was counted is left out."""
    stored = None
    with suppress(GardenerError):  # a damaged index is the ticks' to report
        stored = await asyncio.to_thread(context.index.store.fact, _FACT)
    today = context.now.date()
    days = {date.fromisoformat(day): counts for day, counts in json.loads(stored or "{}").items()}
    return {day: days[day] for day in days if today - timedelta(DAYS_KEPT) < day <= today}


async def record_support(context: Context, counts: Mapping[Support, int]) -> None:
    days = {**await support_history(context), context.now.date(): counts}
    stored = json.dumps({day.isoformat(): each for day, each in days.items() if any(each.values())})
    with suppress(GardenerError):  # a chart is no reason to fail a reconcile
        await asyncio.to_thread(context.index.store.set_fact, _FACT, stored)
