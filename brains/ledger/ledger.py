"""The store of all that cannot be rebuilt: snapshots to read, and audited transactions to write."""

import asyncio
import hashlib
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import anyio
from sqlalchemy import exc, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from brains.callers import Caller
from brains.clock import Clock, utc_now
from brains.errors import GardenerError, InvalidInput, StillLoading, Unavailable
from brains.ledger import schema
from brains.ledger.backup import BackupFolder
from brains.ledger.sqlite import Sqlite
from brains.ledger.tables import audit, head

if TYPE_CHECKING:
    from brains.ledger.postgres import Postgres

_LOCK_HEAD = select(head.c.sequence, head.c.hash).with_for_update()
_SCHEMA = select(schema.schema_version.c.version_num)
_ADD_AUDIT, _MOVE_HEAD = insert(audit), update(head)
_HASHED = ("sequence", "actor", "role", "action", "project_id", "subject", "detail")


def link_hash(previous_hash: str, row: Mapping[Any, Any]) -> str:
    """The hash that binds an audit row to the one before it.

    Every ledger ever written depends on this formula: it cannot change.
    """
    at = row["at"].astimezone(UTC).isoformat(timespec="microseconds")
    fields = [previous_hash, at, *(row[name] for name in _HASHED)]
    return hashlib.sha256(json.dumps(fields).encode()).hexdigest()


class Transaction:
    """One write. No other runs beside it, on any daemon, so what it reads stays true."""

    def __init__(
        self, connection: AsyncConnection, caller: Caller, now: datetime, sequence: int, hash: str
    ) -> None:
        self.connection = connection
        self.caller = caller
        self.now = now
        self.sequence = sequence
        self.hash = hash
        self.project_ids: set[str | None] = set()  # of its audit rows
        self._unsent: list[dict[str, object]] = []

    async def audit(
        self,
        action: str,
        *,
        project_id: str | None = None,
        subject: str | None = None,
        **detail: object,
    ) -> int:
        """Add a link to the chain and return its number. It is kept for good: give no free text."""
        sequence = self.audit_later(action, project_id, subject, detail)
        await self.send_audit()
        return sequence

    def audit_later(
        self, action: str, project_id: str | None, subject: str | None, detail: Mapping[str, object]
    ) -> int:
        """The same, but the row travels with others, at the latest with the commit."""
        row = {
            "sequence": self.sequence + 1,
            "at": self.now,
            "actor": self.caller.name,
            "role": self.caller.role,
            "action": action,
            "project_id": project_id,
            "subject": subject,
            "detail": json.dumps(detail, sort_keys=True, separators=(",", ":"), default=str),
        }
        hashed = link_hash(self.hash, row)
        self._unsent.append(row | {"hash": hashed})
        self.sequence, self.hash = self.sequence + 1, hashed
        self.project_ids.add(project_id)
        return self.sequence

    async def send_audit(self) -> None:
        rows, self._unsent = self._unsent, []
        if rows:
            await self.connection.execute(_ADD_AUDIT, rows)


class Ledger:
    """A ledger in a SQLite file or at a `postgresql://` URL.

    It opens on first use, and again after a failure.
    """

    def __init__(self, location: Path | str, *, clock: Clock = utc_now) -> None:
        # Called after each commit of this process that added to the audit chain.
        self.listeners: list[Callable[[Transaction], None]] = []
        self._database = _database_at(location, clock)
        # None on PostgreSQL, which has tools of its own for that.
        self.backups = (
            BackupFolder(Path(self.label)) if isinstance(self._database, Sqlite) else None
        )
        self._clock = clock
        self._id: str | None = None
        self._opening = asyncio.Lock()
        # Writers queue here, so that they hold one connection and leave the rest to readers.
        self._writer = asyncio.Lock()

    @property
    def label(self) -> str:
        """Where the ledger is, fit to be shown: it holds no password."""
        return self._database.label

    async def open(self) -> None:
        """Connect, and migrate if that is due."""
        if self._id is not None:
            return
        async with self._opening:
            if self._id is None:
                with self._explained():
                    await self._database.prepare()
                self._id = await self._bring_up_to_date()

    def refuse_long_wait(self) -> None:
        """Raises `StillLoading` while a large file is looked over, as it is at each opening."""
        if isinstance(self._database, Sqlite) and self._database.in_long_check:
            raise StillLoading

    async def close(self) -> None:
        self._id = None
        await _shielded(self._database.close())

    async def stored_schema(self) -> str | None:
        """The schema that the database has now. Unlike every other use, this migrates nothing."""
        with self._explained():
            await self._database.prepare()
        async with self._connected(self._database.begin_reading) as connection:
            return await schema.current(connection)

    async def identity(self) -> str:
        """Tells this ledger from any other: sequence numbers compare only within one."""
        await self.open()
        assert self._id is not None
        return self._id

    async def sequence(self) -> int:
        """The number of the last audit row. Every change raises it, in the order of commits."""
        await self.open()
        with self._explained():
            return await self._database.sequence()

    async def now(self, connection: AsyncConnection) -> datetime:
        """The time by the clock that all daemons of this ledger share."""
        return await self._database.now(connection)

    @asynccontextmanager
    async def reading(self) -> AsyncIterator[AsyncConnection]:
        """One snapshot. It never waits for a writer."""
        await self.open()
        async with self._connected(self._database.begin_reading) as connection:
            yield connection

    @asynccontextmanager
    async def writing(self, caller: Caller) -> AsyncIterator[Transaction]:
        """A transaction that is durable when the block ends, and undone if the block raises."""
        await self.open()
        async with self._writer, self._connected(self._database.begin_writing) as connection:
            sequence, last_hash = (await connection.execute(_LOCK_HEAD)).one()
            schema.refuse_newer(await connection.scalar(_SCHEMA))
            now = await self.now(connection)
            transaction = Transaction(connection, caller, now, sequence, last_hash)
            yield transaction
            if transaction.sequence != sequence:
                await transaction.send_audit()
                moved = {"sequence": transaction.sequence, "hash": transaction.hash}
                await connection.execute(_MOVE_HEAD, moved)
            await _shielded(self._commit(transaction))

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[bool]:
        """True for one daemon at a time, for upkeep that the others can then leave out."""
        await self.open()
        if isinstance(self._database, Sqlite):  # a file has one daemon
            yield True
            return
        with self._explained():
            async with self._database.turn() as ours:
                yield ours

    async def scrub(self) -> bool:
        """Clear deleted rows out of the database's files. False if its logs may still hold some."""
        await self.open()
        async with self._writer:
            with self._explained():
                return await self._database.scrub()

    async def backups_holding(self, digests: Collection[str]) -> list[Path]:
        """Where the texts with these digests outlive a purge."""
        return await asyncio.to_thread(self.backups.holding, digests) if self.backups else []

    async def _commit(self, transaction: Transaction) -> None:
        await transaction.connection.commit()
        if transaction.project_ids:
            for listener in self.listeners:
                listener(transaction)

    async def _bring_up_to_date(self) -> str:
        async with self._connected(self._database.begin_reading) as connection:
            if await schema.current(connection) == schema.latest():
                return await _read_identity(connection)
        async with self._connected(self._database.begin_migrating) as connection:
            schema.refuse_newer(found := await schema.current(connection))
            if self.backups and found not in (None, schema.latest()):
                identity, now = await _read_identity(connection), self._clock()
                await asyncio.to_thread(self.backups.take, "migration", identity, now)
            await schema.migrate(connection)
            identity = await _read_identity(connection)
            await _shielded(connection.commit())
        return identity

    @asynccontextmanager
    async def _connected(
        self, begin: Callable[[AsyncConnection], Awaitable[None]]
    ) -> AsyncIterator[AsyncConnection]:
        with self._explained():
            connection = await self._database.connect()
            try:
                await begin(connection)
                yield connection
            finally:
                await _shielded(connection.close())

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Replace a driver's error, which may quote a password or a row, and drop it for good."""
        try:
            yield
        except GardenerError:
            raise
        except exc.TimeoutError:
            raise Unavailable("The ledger is too busy to answer.", "Try again.") from None
        except Exception as error:
            cause: BaseException | None = error
            while cause is not None:
                if explanation := self._database.explain(cause):
                    raise explanation from None
                cause = cause.__cause__
            if isinstance(error, exc.DBAPIError):
                raise Unavailable(f"The ledger at {self.label} failed.", "Try again.") from None
            raise


def _database_at(location: Path | str, clock: Clock) -> "Sqlite | Postgres":
    if isinstance(location, Path) or "://" not in location:
        return Sqlite(Path(location).absolute(), clock)
    if not location.startswith(("postgresql://", "postgres://", "postgresql+asyncpg://")):
        raise InvalidInput(
            "The ledger's URL does not start with postgresql://.",
            "Correct `[ledger] url`, or leave it out to use a SQLite file.",
        )
    try:
        from brains.ledger.postgres import Postgres
    except ModuleNotFoundError:
        raise InvalidInput(
            "A PostgreSQL ledger needs the asyncpg driver, which is not installed.",
            "Install Gardener with its `postgres` extra; see docs/team.md.",
        ) from None
    return Postgres(location)


async def _read_identity(connection: AsyncConnection) -> str:
    identity: str = (await connection.execute(select(head.c.ledger_id))).scalar_one()
    return identity


async def _shielded(work: Awaitable[None]) -> None:
    """Lets `work` finish before a cancellation goes on its way."""
    task = asyncio.ensure_future(work)
    # The MCP SDK calls us inside anyio's scopes, which cancel again at every await. Only their own
    # shield stops that: waiting it out would spin.
    with anyio.CancelScope(shield=True):
        try:
            await asyncio.shield(task)
        except asyncio.CancelledError:
            await asyncio.wait([task])
            raise
