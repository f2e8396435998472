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
# A laptop that is shut in mid-write must not keep the whole team's chain locked. The server ends
# its transaction before those who wait for the lock give up.
_WRITE_LIMITS = text(
    "SELECT set_config('idle_in_transaction_session_timeout', '5s', true),"
    " set_config('lock_timeout', '8s', true)"
)
_PAUSE_AFTER_LOCK_TIMEOUT_S = 1.0
_MIGRATION_LOCK = int.from_bytes(b"gardener")
_UPKEEP_LOCK = _MIGRATION_LOCK + 1
_HOST = re.compile(r"(?:\[[^]]*\]|[^:]*)(?::\d*)?")
_TABLES_WITH_TEXT = "memories, memory_revisions, memory_evidence, memory_decisions"
_CONNECTION = {
    "command_timeout": 120,
    "server_settings": {
        "application_name": "gardener",
        "lock_timeout": "60s",  # these two are for migrations and reads, which may be long
        "idle_in_transaction_session_timeout": "30s",
        "tcp_keepalives_idle": "60",  # a laptop that is shut must not keep its turn at upkeep
    },
}
# libpq's parameters that asyncpg lacks, and would send to the server as settings.
_PASSED_OVER = re.compile(
    r"keepalives(?:_\w+)?=.*|(?:tcp_user_timeout|fallback_application_name|load_balance_hosts"
    r"|channel_binding|sslcompression|sslsni|gssdelegation)=.*"
    r"|gssencmode=(?:disable|prefer)|sslcertmode=allow|requiressl=0"
)
_UNSUPPORTED = re.compile(
    r"(gssencmode|sslcertmode|sslcrldir|requiressl|requirepeer|require_auth|hostaddr)=.*"
)


class Postgres:
    """What `Ledger` needs of a PostgreSQL server: connections, locks, and errors explained."""

    def __init__(self, url: str) -> None:
        url = url.replace("postgresql+asyncpg:", "postgresql:", 1)
        self.label = _without_credentials(url)
        self._url, self._connect_timeout_s = _for_asyncpg(url)
        self._head_reader: Any = None  # for `sequence`
        self._reading_head = asyncio.Lock()
        self._silent_until = self._locked_until = 0.0
        self.engine = create_async_engine(
            "postgresql+asyncpg://",
            async_creator=self._dial,  # asyncpg reads the URL as libpq does, `sslmode` included
            pool_size=2,
            max_overflow=6,
            pool_use_lifo=True,
            hide_parameters=True,
        )
        self._watchers: dict[object, asyncio.Task[None]] = {}  # by the pool's record
        event.listen(self.engine.sync_engine, "checkout", _ping)
        event.listen(self.engine.sync_engine, "checkout", self._on_checkout)
        event.listen(self.engine.sync_engine, "checkin", self._on_checkin)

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
        if time.monotonic() < self._locked_until:  # or each queued write would wait in its turn
            raise self._locked()
        await _read_committed(connection)
        await connection.execute(_WRITE_LIMITS)

    async def begin_migrating(self, connection: AsyncConnection) -> None:
        await _read_committed(connection)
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
        of_driver = asyncpg.PostgresError | asyncpg.InterfaceError
        if isinstance(error, of_driver) and time.monotonic() < self._silent_until:
            return self._unavailable("it does not answer")  # which is why it was cut off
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
        if state == "55P03":
            self._locked_until = time.monotonic() + _PAUSE_AFTER_LOCK_TIMEOUT_S
            return self._locked()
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

    def _locked(self) -> Unavailable:
        return Unavailable(
            f"The ledger at {self.label} is locked by another session. Nothing was written.",
            "Try again. If it lasts, look for that session in the server's pg_stat_activity.",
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
        watcher = asyncio.create_task(self._watch(session))
        try:
            yield session
        finally:
            watcher.cancel()
            with suppress(Exception):  # one that does not close is cut off
                await session.close(timeout=_ANSWER_TIMEOUT_S)

    def _on_checkout(self, connection: Any, record: object, _proxy: object) -> None:
        self._watchers[record] = asyncio.create_task(self._watch(connection.driver_connection))

    def _on_checkin(self, _connection: object, record: object) -> None:
        if watcher := self._watchers.pop(record, None):
            watcher.cancel()

    async def _watch(self, session: Any) -> None:
        """Cuts off a connection that is in use when the server falls silent.

        A statement may rightly take long, so it has no short limit: another connection is tried.
        """
        while True:
            await asyncio.sleep(_ANSWER_TIMEOUT_S)
            try:
                await (await self._dial()).close(timeout=_ANSWER_TIMEOUT_S)
            except OSError:  # which a timeout is too
                session.terminate()
                return
            except (asyncpg.PostgresError, asyncpg.InterfaceError):
                continue  # a refusal is an answer too

    async def _dial(self) -> Any:
        try:
            return await asyncpg.connect(self._url, timeout=self._connect_timeout_s, **_CONNECTION)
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


async def _read_committed(connection: AsyncConnection) -> None:
    """Whatever the server's default: each statement must see the previous holder's commit."""
    await connection.execution_options(isolation_level="READ COMMITTED")


def _for_asyncpg(url: str) -> tuple[str, float]:
    """libpq's URL with the parameters that asyncpg takes, and how long a connection may take."""
    address, _, query = url.partition("?")
    kept, timeout_s = [], _ANSWER_TIMEOUT_S
    for parameter in query.split("&"):
        if seconds := re.fullmatch(r"connect_timeout=(-?\d+)", parameter):
            timeout_s = max(timeout_s, float(seconds[1]))
        elif _PASSED_OVER.fullmatch(parameter):
            continue
        elif unsupported := _UNSUPPORTED.fullmatch(parameter):
            raise InvalidInput(
                f"The ledger's URL has `{unsupported[1]}`, which Gardener's driver cannot honour.",
                "Leave it out. `sslmode=verify-full` makes sure of the server.",
            )
        else:
            kept.append(parameter)
    return f"{address}?{'&'.join(kept)}".removesuffix("?"), timeout_s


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
