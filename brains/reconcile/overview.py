"""OLD"""

from brains.context import Context
from brains.reconcile import record
from brains.reconcile.record import Overview

__all__ = ["Overview", "overview"]


async def overview(ledger: object, view: Context) -> Overview:
    return await record.overview(view)
