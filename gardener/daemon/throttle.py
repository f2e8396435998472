"""The limit on how fast one agent may write. It is on the ledger, so every interface has it."""

import asyncio
import math
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from pathlib import Path

from brains.callers import Caller
from brains.errors import RateLimited
from brains.ledger.ledger import Ledger, Transaction

_WINDOW_S = 60

_admitted: ContextVar[set[str] | None] = ContextVar("admitted", default=None)


@contextmanager
def as_one_write() -> Iterator[None]:
    """What is written inside counts once, so an import is refused whole or not at all."""
    outer = _admitted.get()
    _admitted.set(set())
    try:
        yield
    finally:
        _admitted.set(outer)


class ThrottledLedger(Ledger):
    """A ledger that refuses an agent's writes past its limit."""

    def __init__(self, location: Path | str, writes_per_minute: Callable[[], int]) -> None:
        super().__init__(location)
        self._writes_per_minute = writes_per_minute
        self._written_at: defaultdict[str, deque[float]] = defaultdict(deque)

    @asynccontextmanager
    async def writing(self, caller: Caller) -> AsyncIterator[Transaction]:
        admitted = _admitted.get()
        if not caller.is_operator and caller.name not in (admitted or ()):
            self._admit(caller.name)
            if admitted is not None:
                admitted.add(caller.name)
        async with super().writing(caller) as transaction:
            yield transaction

    def _admit(self, agent: str) -> None:
        now, limit = asyncio.get_running_loop().time(), self._writes_per_minute()
        times = self._written_at[agent]
        while times and times[0] <= now - _WINDOW_S:
            times.popleft()
        if len(times) >= limit:
            wait_s = math.ceil(times[-limit] + _WINDOW_S - now)
            raise RateLimited(
                f"{agent} has reached its limit of {limit:,} writes a minute. Nothing was written.",
                f"Try again in {wait_s} s, or raise [limits] agent_writes_per_minute.",
            )
        times.append(now)
