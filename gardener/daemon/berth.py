"""When a brain's index is open: for as long as it is warm, or someone holds it."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager

from brains.errors import Unavailable
from brains.index.store import IndexDamaged
from gardener.daemon.schedules import contained
from gardener.daemon.session import Session


class Berth:
    """Opening and closing run in tasks of its own, so no caller can abandon them halfway."""

    def __init__(
        self,
        name: str,
        open_session: Callable[[], Awaitable[Session]],
        arm: Callable[[Session], None],
        discard_index: Callable[[IndexDamaged], None],
    ) -> None:
        self.session: Session | None = None
        self.warm = False
        self.last_used = 0.0
        self.holders = 0  # with those who still wait for it to open
        self._name = name
        self._open_session = open_session
        self._arm = arm
        self._discard_index = discard_index
        self._changing = asyncio.Lock()
        self._tasks: set[asyncio.Task[None]] = set()
        self._stopped = False

    @asynccontextmanager
    async def held(self, *, warm: bool) -> AsyncIterator[Session]:
        """Warming also arms an enabled brain; a visit leaves no trace."""
        self.holders += 1
        try:
            while (session := self.session) is None:
                await asyncio.shield(self._spawn(self._open()))
            if warm:
                self.warm, self.last_used = True, asyncio.get_running_loop().time()
                self._arm(session)
            try:
                with session.used():
                    yield session
            finally:
                if damage := session.index.catalogue.damage:
                    self.rebuild(session, damage)
        finally:
            self.holders -= 1
            if not self.warm:
                self.cool()

    def cool(self) -> None:
        """The index closes in the background, once nobody holds it."""
        self.warm = False
        self.meanwhile("closing", self._close_if_cold)

    async def close(self) -> None:
        """Whoever comes next opens it anew. Those who hold it can still read from it."""
        await asyncio.shield(self._spawn(self._close()))

    def rebuild(self, session: Session, damage: IndexDamaged) -> Awaitable[None]:
        """It goes on whether or not it is awaited."""

        async def rebuild() -> None:
            async with self._changing:
                if session is self.session:
                    await self._retire()
                    self._discard_index(damage)
            if self.warm:
                async with self.held(warm=True):
                    pass

        return asyncio.shield(self.meanwhile("rebuild", rebuild))

    def meanwhile(self, job: str, work: Callable[[], Awaitable[None]]) -> asyncio.Task[None]:
        """Background work that a stop waits for."""
        return self._spawn(contained(f"{job} of {self._name}", work))

    async def stop(self) -> None:
        self._stopped, self.warm = True, False
        await self.close()
        while self._tasks:
            await asyncio.wait(self._tasks)

    async def _open(self) -> None:
        async with self._changing:
            if self._stopped:
                raise Unavailable(f"The brain {self._name} has been stopped.")
            self.session = self.session or await self._open_session()

    async def _close(self) -> None:
        async with self._changing:
            await self._retire()

    async def _close_if_cold(self) -> None:
        async with self._changing:
            if not (self.warm or self.holders):
                await self._retire()

    async def _retire(self) -> None:
        session, self.session = self.session, None
        if session:
            await session.retire()

    def _spawn(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task
