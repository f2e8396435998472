"""A ledger in a PostgreSQL database, which many daemons may share."""

import asyncio
import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from typing import Any
from urllib.parse import urlsplit

import asyncpg
from sqlalchemy import event, exc, func, select, text
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine

from brains.errors import Conflict, DiskFull, GardenerError, InvalidInput, Unavailable
from brains.ledger import schema

_ANSWER_TIMEOUT_S = 2.0
_PAUSE_AFTER_SILENCE_S = 5.0
_MIGRATION_LOCK = int.from_bytes(b"gardener")
_UPKEEP_LOCK = _MIGRATION_LOCK + 1
_HOST = re.compile(r"(?:\[[^]]*\]|[^:]*)(?::\d*)?")
_TABLES_WITH_TEXT = "memories, memory_revisions, memory_evidence"
_CONNECTION = {
    "timeout": _ANSWER_TIMEOUT_S,
    "command_timeout": 120,
    "server_settings": {
        "application_name": "gardener",
        "lock_timeout": "60s",
        # A laptop that is shut in mid-write must not keep the whole team's chain locked.
        "idle_in_transaction_session_timeout": "30s",
        "tcp_keepalives_idle": "60",  # nor keep its turn at upkeep
    },
}


class Postgres:
    """What `Ledger` needs of a PostgreSQL server: connections, locks, and errors explained."""

    def __init__(self, url: str) -> None:
        self._url = url.replace("postgresql+asyncpg:", "postgresql:", 1)
        self.label = _without_credentials(self._url)
        self._head_reader: Any = None  # for `sequence`
        self._reading_head = asyncio.Lock()
        self._silent_until = 0.0
        self.engine = create_async_engine(
            "postgresql+asyncpg://",
            async_creator=self._dial,  # asyncpg reads the URL as libpq does, `sslmode` included
            pool_size=2,
            max_overflow=6,
            pool_use_lifo=True,
            hide_parameters=True,
        )
        event.listen(self.engine.sync_engine, "checkout", _ping)

    async def prepare(self) -> None:
        """The server needs no preparing."""

    async def close(self) -> None:
        self._drop_head_reader()
        await self.engine.dispose()

    async def connect(self) -> AsyncConnection:
        self._fail_while_silent()
        return await self.engine.connect()

    async def begin_reading(self, connection: AsyncConnection) -> None:
        await connection.execution_options(
            isolation_level="REPEATABLE READ", postgresql_readonly=True
        )

    async def begin_writing(self, connection: AsyncConnection) -> None:
        # Whatever the server's default: each statement must see the previous holder's commit.
        await connection.execution_options(isolation_level="READ COMMITTED")

    async def begin_migrating(self, connection: AsyncConnection) -> None:
        await self.begin_writing(connection)
        await connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        listing = text("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
        tables = set(await connection.scalars(listing))
        if {"head", schema.schema_version.name} <= tables:
            await connection.execute(text("SELECT 1 FROM head FOR UPDATE"))
        elif tables:
            raise self._unfit("it holds some other program's tables")
        elif await connection.scalar(text("SHOW server_encoding")) != "UTF8":
            raise self._unfit("its encoding is not UTF8")

    async def now(self, connection: AsyncConnection) -> datetime:
        moment: datetime = await connection.scalar(text("SELECT clock_timestamp()"))
        return moment

    async def sequence(self) -> int:
        # One round trip, where a pooled connection would take a ping and a transaction too.
        async with self._reading_head:
            self._fail_while_silent()
            if self._head_reader is None or self._head_reader.is_closed():
                self._head_reader = await self._dial()
            try:
                query = "SELECT sequence, version_num FROM head, schema_version"
                sequence, found = await self._head_reader.fetchrow(query, timeout=_ANSWER_TIMEOUT_S)
            except BaseException as error:
                self._drop_head_reader()
                self._note_silence(error)
                raise
        # A teammate has upgraded, and the new schema may withhold what this version would serve.
        schema.refuse_newer(found)
        return int(sequence)

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[bool]:
        async with self._session() as session:
            yield await session.fetchval("SELECT pg_try_advisory_lock($1)", _UPKEEP_LOCK)

    async def scrub(self) -> bool:
        """Only a rewrite clears a table's pages. Everyone waits for it, so it yields to a dump."""
        async with self._session() as session:
            await session.execute("SET lock_timeout = '1s'")
            with suppress(asyncpg.LockNotAvailableError):
                await session.execute(f"VACUUM FULL {_TABLES_WITH_TEXT}")
        return False  # the server's own log of writes is beyond a client's reach

    def explain(self, error: BaseException) -> GardenerError | None:
        if isinstance(error, asyncpg.PostgresError):
            return self._explain_refusal(error.sqlstate or "", error)
        if isinstance(error, TimeoutError):
            return self._unavailable("it does not answer")
        if isinstance(error, OSError):
            return self._unavailable(error.strerror or "it cannot be reached")
        if isinstance(error, asyncpg.InterfaceError | asyncpg.InternalClientError):
            return self._unavailable("the connection failed")
        return None

    def _explain_refusal(self, state: str, error: Any) -> GardenerError:
        # Only the main message: the server's details quote the row.
        cause = error.message or "the connection failed"
        if state == "53100":
            return DiskFull(
                f"The disk of the ledger at {self.label} is full. Nothing was written.",
                "Free some room on the database server and try again.",
            )
        if state.startswith("22"):  # here even the main message may quote the value
            return InvalidInput(
                "A value cannot be stored in the ledger.",
                "Look for a NUL character, or a number that is too large.",
            )
        if state.startswith("23") or state == "P0001":
            return Conflict(f"The ledger refused the write: {cause}.", "Read again and retry.")
        return self._unavailable(cause)

    def _unavailable(self, cause: str) -> Unavailable:
        return Unavailable(
            f"The ledger at {self.label} is unavailable: {cause}.",
            "Check the database server and its URL. A running daemon reconnects by itself.",
        )

    def _unfit(self, cause: str) -> Unavailable:
        return Unavailable(
            f"{self.label} cannot hold a ledger: {cause}. It has been left as it is.",
            "Make an empty database for it, with `createdb --encoding UTF8 --template template0`.",
        )

    @asynccontextmanager
    async def _session(self) -> AsyncIterator[Any]:
        """A connection outside the pool, whose locks and settings end with it."""
        self._fail_while_silent()
        session = await self._dial()
        try:
            yield session
        finally:
            with suppress(Exception):  # one that does not close is cut off
                await session.close(timeout=_ANSWER_TIMEOUT_S)

    async def _dial(self) -> Any:
        try:
            return await asyncpg.connect(self._url, **_CONNECTION)
        except ValueError:  # its message may quote any part of the URL
            raise _malformed() from None
        except TimeoutError as error:
            self._note_silence(error)
            raise

    def _note_silence(self, error: BaseException) -> None:
        if isinstance(error, TimeoutError):
            self._silent_until = time.monotonic() + _PAUSE_AFTER_SILENCE_S

    def _fail_while_silent(self) -> None:
        """Spare each recall the wait for a server that has just failed to answer."""
        if time.monotonic() < self._silent_until:
            raise self._unavailable("it does not answer")

    def _drop_head_reader(self) -> None:
        if self._head_reader is not None:
            self._head_reader.terminate()
            self._head_reader = None


def _ping(connection: Any, *_: object) -> None:
    """Have the pool replace a dead connection. Its own ping would wait on a silent server."""
    try:
        connection.run_async(lambda driver: driver.execute("SELECT 1", timeout=_ANSWER_TIMEOUT_S))
    except Exception:
        connection.driver_connection.terminate()
        raise exc.DisconnectionError from None


def _without_credentials(url: str) -> str:
    try:
        parts = urlsplit(url)
    except ValueError:
        raise _malformed() from None
    # An unescaped `/`, `?`, `#` or `@` in a password would put the rest of it in another part.
    if url.count("@") > 1 or ("@" in url and "@" not in parts.netloc):
        raise _malformed()
    hosts = parts.netloc.rpartition("@")[2]
    if not all(map(_HOST.fullmatch, hosts.split(","))):  # as `USER:PASSWORD`, with no host
        raise _malformed()
    return f"postgresql://{hosts}{parts.path}"


def _malformed() -> InvalidInput:
    return InvalidInput(
        "The ledger's URL is malformed.",
        "Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with the password percent-encoded.",
    )
