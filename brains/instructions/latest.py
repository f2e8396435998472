"""The latest check of an open brain's instruction files, for callers that cannot wait for one."""

import asyncio
from collections.abc import Hashable, Sequence
from concurrent.futures import Future
from functools import partial

from brains.files.checkout import Checkout
from brains.files.patience import FileJobs
from brains.instructions.check import FileReport, Instructions


class LatestReports:
    """It checks on a thread of its own, which goes on when nobody waits. For the event loop."""

    def __init__(self, instructions: Instructions) -> None:
        self._instructions = instructions
        self._jobs = FileJobs()
        self._asked: Hashable = None
        self._check: Future[list[FileReport] | None] = Future()

    async def within(
        self, seconds: float, checkout: Checkout, globs: Sequence[str], *, anew: bool = False
    ) -> list[FileReport] | None:
        """The reports on this very checkout. None if they are not ready in time.

        Time that the running check has already taken counts, so a slow one is waited for once.
        `anew`: also see what changes no checkout, as a commit or an ignored file.
        """
        if not checkout.settled:
            return None
        asked = checkout.version, tuple(globs)
        if anew or asked != self._asked or not self._check.done():
            self._asked = asked
            job = partial(self._reports, asked, checkout, globs)
            self._check, taken_s = self._jobs.submit(None, asked, job)
            seconds -= taken_s
        check = self._check
        if seconds > 0 and not check.done():
            waiting = asyncio.wrap_future(check)
            waiting.add_done_callback(lambda done: done.exception())  # it is raised below
            await asyncio.wait([waiting], timeout=seconds)
        return check.result() if check.done() else None

    def _reports(
        self, asked: Hashable, checkout: Checkout, globs: Sequence[str]
    ) -> list[FileReport] | None:
        """A checkout that was replaced while it waited for its turn is skipped."""
        return self._instructions.reports(checkout, globs) if asked == self._asked else None
