"""Looking at a brain without disturbing it."""

from brains.context import View
from gardener.daemon.supervisor import Supervisor


async def view_if_warm(supervisor: Supervisor) -> View | None:
    """The index as it stands. This warms nothing, passes no barrier and delays no eviction."""
    session = supervisor.session
    if not (supervisor.warm and session and session.index.catalogue.loaded):
        return None
    caught_up = session.scanned and not session.ticker.catching_up
    checkout = await session.checkout(caught_up=caught_up, off=not supervisor.brain.enabled)
    return View(session.knowledge, checkout)
