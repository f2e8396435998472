"""A ledger in one SQLite file."""

import asyncio
import contextlib
import json
import sqlite3
import time
from datetime import datetime
from pathlib import Path
from typing import Any

from sqlalchemy import URL, event
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine

from brains.clock import Clock
from brains.disk import lacked_room, needing_room, no_room
from brains.errors import Conflict, GardenerError, Unavailable
from brains.ledger.backup import integrity_fault
from brains.ledger.tables import REMEDY, Garbled, decoding

_BUSY_TIMEOUT_S = 30
_SLOW_TO_CHECK_BYTES = 20_000_000  # about a tenth of a second
_PRAGMAS = (
    "PRAGMA synchronous = FULL",
    "PRAGMA fullfsync = ON",  # on macOS, a plain fsync leaves the write in the drive's cache
    "PRAGMA foreign_keys = ON",
    "PRAGMA secure_delete = ON",
    "PRAGMA journal_size_limit = 4194304",
    "PRAGMA cache_size = -1024",
)


class Sqlite:
    """What `Ledger` needs of a SQLite file: connections, locks, and errors explained."""

    def __init__(self, path: Path, clock: Clock) -> None:
        self.label = str(path)
        self._path = path
        self._clock = clock
        self._head_reader: sqlite3.Connection | None = None  # for `sequence`
        self._inode: int | None = None
        self.in_long_check = False
        self.engine = create_async_engine(
            URL.create("sqlite+aiosqlite", database=str(path)),
            connect_args={"timeout": _BUSY_TIMEOUT_S, "isolation_level": None},
            pool_size=4,
            # SQLite keeps the descriptor of a closed connection while another holds a lock.
            max_overflow=0,
            pool_use_lifo=True,
            hide_parameters=True,
            json_deserializer=decoding(json.loads),
        )
        event.listen(self.engine.sync_engine, "connect", _configure)

    async def prepare(self) -> None:
        if self._head_reader is None:
            self._head_reader = await asyncio.to_thread(self._check_file)

    async def close(self) -> None:
        await self.engine.dispose()
        if self._head_reader is not None:
            self._head_reader.close()
            self._head_reader = None

    async def connect(self) -> AsyncConnection:
        self._require_same_file()
        return await self.engine.connect()

    async def begin_reading(self, connection: AsyncConnection) -> None:
        await connection.exec_driver_sql("BEGIN")

    async def begin_writing(self, connection: AsyncConnection) -> None:
        await connection.exec_driver_sql("BEGIN IMMEDIATE")

    begin_migrating = begin_writing

    async def now(self, connection: AsyncConnection) -> datetime:
        return self._clock()

    async def sequence(self) -> int:
        # A reader of a WAL never waits, and this takes far less than a hop to a thread would.
        assert self._head_reader is not None
        return int(self._head_reader.execute("SELECT sequence FROM head").fetchall()[0][0])

    async def scrub(self) -> bool:
        async with self.engine.connect() as connection:
            result = await connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
            return not result.scalar()

    def explain(self, error: BaseException) -> GardenerError | None:
        if not isinstance(error, sqlite3.Error):
            return None
        if isinstance(error, sqlite3.OperationalError) and not hasattr(error, "sqlite_errorcode"):
            return Garbled(error)  # Python's own, for text that is not UTF-8
        if lacked_room(error, self._path):
            return no_room(self._path)
        match getattr(error, "sqlite_errorcode", 0) & 0xFF:
            case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
                return self._damaged(str(error))
            case sqlite3.SQLITE_CONSTRAINT:
                return Conflict(f"The ledger refused the write: {error}.", "Read again and retry.")
        return self._unusable(str(error))

    def _check_file(self) -> sqlite3.Connection:
        """Make the file if it is new, and look it over before anything is written to it."""
        try:
            with needing_room(self._path):
                self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                # Closing any other descriptor of an open database would drop SQLite's locks on it.
                with contextlib.suppress(FileExistsError):
                    self._path.touch(mode=0o600, exist_ok=False)
                if self._path.is_file():
                    self._path.chmod(0o600)  # SQLite gives the WAL the same mode
        except OSError as error:
            raise self._unusable(str(error.strerror)) from None
        with contextlib.ExitStack() as on_failure:
            connection = sqlite3.connect(
                self._path, _BUSY_TIMEOUT_S, isolation_level=None, check_same_thread=False
            )
            on_failure.callback(connection.close)
            self.in_long_check = self._path.stat().st_size > _SLOW_TO_CHECK_BYTES
            try:
                fault = integrity_fault(connection, may_be_empty=True)
            finally:
                self.in_long_check = False
            if fault:
                raise self._damaged(fault)
            _switch_to_wal(connection)
            self._inode = self._path.stat().st_ino
            on_failure.pop_all()
        return connection

    def _require_same_file(self) -> None:
        """SQLite would go on writing to a deleted file, and acknowledge what is already lost."""
        with contextlib.suppress(OSError):
            if self._path.stat().st_ino == self._inode:
                return
        raise Unavailable(
            f"The ledger {self._path} was moved, deleted or replaced while it was open.",
            "Put it back, or restart the daemon.",
        )

    def _damaged(self, cause: str) -> Unavailable:
        return Unavailable(
            f"The ledger {self._path} is damaged ({cause}). It has been left as it is.", REMEDY
        )

    def _unusable(self, cause: str) -> Unavailable:
        return Unavailable(
            f"The ledger {self._path} cannot be used: {cause}.",
            "Check its permissions, the room on its disk, and that no other program holds it.",
        )


def _configure(connection: Any, _record: object) -> None:
    cursor = connection.cursor()
    for pragma in _PRAGMAS:
        cursor.execute(pragma)
    cursor.close()


def _switch_to_wal(connection: sqlite3.Connection) -> None:
    """SQLite's own busy timeout does not cover two connections that switch at once."""
    deadline = time.monotonic() + _BUSY_TIMEOUT_S
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL").fetchall()
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
