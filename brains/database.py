"""SQLite files whose contents can be made again or done without: the index, and the caches."""

import os
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import structlog

from brains.disk import needing_room
from brains.errors import DiskFull, Unavailable

_log = structlog.get_logger()

_SIGNS_OF_DAMAGE = (
    sqlite3.SQLITE_CORRUPT,
    sqlite3.SQLITE_NOTADB,
    sqlite3.SQLITE_ERROR,
    sqlite3.SQLITE_CONSTRAINT,
    sqlite3.SQLITE_MISMATCH,
)


class Damaged(Unavailable):
    """The file cannot be trusted, and has to be made anew."""

    code = "index_damaged"  # only an index's damage ever reaches a caller


class Layout(NamedTuple):
    """One kind of database."""

    name: str  # for messages
    version: int = 0  # a file with another `user_version` is made anew
    on_create: str = ""  # the script that fills a new file
    on_connect: str = ""  # the script that each connection starts with
    timeout_s: float = 30  # how long to wait for another program's lock


class Database:
    """A SQLite file that is safe in any thread, and whose failures are `Unavailable` errors.

    One connection writes and another reads, so that with a WAL a read never waits for a commit.
    """

    def __init__(self, path: Path, layout: Layout) -> None:
        self._path = path
        self._layout = layout
        self._write_lock = threading.Lock()
        self._read_lock = threading.Lock()
        self._writer: sqlite3.Connection | None = None
        self._closed = False
        self.damage: Damaged | None = None  # whoever met it, and whatever they did about it
        try:
            with _translated(path, layout):
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                if _version_of(path, layout) != layout.version:
                    _create(path, layout.on_create)
                self._writer, self._reader = _connect_both(path, layout)
        except DiskFull:
            # Even a reader needs room for the WAL's index, unless nothing can change the file.
            with _translated(path, layout):
                if not _is_at_rest(path, layout.version):
                    raise
                self._reader = _connect_immutable(path)

    def close(self) -> None:
        with self._write_lock, self._read_lock:
            self._closed = True
            self._reader.close()
            if self._writer:
                self._writer.close()

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with self._read_lock, self._noting_damage():
            yield self._reader

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        with self._write_lock, self._noting_damage():
            if self._closed:
                raise Unavailable(f"The {self._layout.name} {self._path} has been closed.")
            if self._writer is None:
                # Closing the immutable reader later would drop the new connections' locks.
                with self._read_lock:
                    self._reader.close()
                    try:
                        self._writer, self._reader = _connect_both(self._path, self._layout)
                    except sqlite3.Error:
                        self._reader = _connect_immutable(self._path)
                        raise
            with self._writer:
                yield self._writer

    def damaged(self, cause: str) -> Damaged:
        """For damage that SQLite cannot see."""
        self.damage = _damaged(self._path, self._layout, cause)
        return self.damage

    @contextmanager
    def _noting_damage(self) -> Iterator[None]:
        try:
            with _translated(self._path, self._layout):
                yield
        except Damaged as damage:
            self.damage = damage
            raise


class BestEffortDatabase:
    """A `Database` whose failures are logged and never raised: a failed statement gives no rows.

    It opens on first use and again after a failure, and a damaged file is made anew.
    `schema` runs on every connection, so it has to say `IF NOT EXISTS`.
    """

    def __init__(
        self, path: Path, schema: str, *, failure_event: str, timeout_s: float = 5
    ) -> None:
        self._path = path
        self._layout = Layout("database", on_connect=schema, timeout_s=timeout_s)
        self._failure_event = failure_event
        self._lock = threading.RLock()
        self._database: Database | None = None

    def run(self, statement: str, *values: object) -> list[Any]:
        return self.run_each(statement, [values])

    def run_each(self, statement: str, rows: Sequence[Sequence[object]]) -> list[Any]:
        """Runs the statement once for each row of values, in one transaction."""
        if not rows:
            return []
        with self._lock:
            try:
                self._database = self._database or Database(self._path, self._layout)
                with self._database.writing() as connection:
                    return [found for row in rows for found in connection.execute(statement, row)]
            except Unavailable as failure:
                cause = failure.__cause__
                _log.warning(self._failure_event, path=str(self._path), error=str(cause))
                self.close()
                # Only for a corrupt file. Here a broken constraint is no sign of damage.
                if type(cause) is sqlite3.DatabaseError:
                    discard(self._path)
                return []

    def close(self) -> None:
        with self._lock:
            database, self._database = self._database, None
            if database:
                database.close()


def discard(path: Path) -> None:
    for suffix in ("", "-wal", "-shm"):
        Path(f"{path}{suffix}").unlink(missing_ok=True)


def copy(source: Path, path: Path, layout: Layout, amendments: str) -> None:
    """Copies a database. It appears whole, with the script `amendments` applied, or not at all."""
    draft = path.with_suffix(".seeding")
    with _translated(source, layout):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        discard(draft)
        draft.touch(mode=0o600)
        with (
            closing(_connect(source, layout)) as original,
            closing(_connect(draft, layout)) as duplicate,
        ):
            original.backup(duplicate)
            duplicate.executescript(amendments)
        discard(path)  # a WAL that a crash left there would be replayed into the copy
        draft.replace(path)


def _create(path: Path, schema: str) -> None:
    discard(path)
    path.touch(mode=0o600)
    with closing(sqlite3.connect(path)) as database:
        database.executescript(schema)


def _version_of(path: Path, layout: Layout) -> int | None:
    if not path.exists():
        return None
    with closing(sqlite3.connect(path, layout.timeout_s)) as database:
        return int(database.execute("PRAGMA user_version").fetchone()[0])


def _is_at_rest(path: Path, version: int) -> bool:
    """Whether the file is of this version, and has no commits that are only in its WAL."""
    wal = Path(f"{path}-wal")
    if not path.exists() or (wal.exists() and wal.stat().st_size):
        return False
    with closing(_connect_immutable(path)) as database:
        return bool(database.execute("PRAGMA user_version").fetchone()[0] == version)


def _connect_immutable(path: Path) -> sqlite3.Connection:
    uri = f"{path.absolute().as_uri()}?immutable=1"
    return sqlite3.connect(uri, uri=True, check_same_thread=False)


def _connect_both(path: Path, layout: Layout) -> tuple[sqlite3.Connection, sqlite3.Connection]:
    with ExitStack() as on_failure:
        writer = on_failure.enter_context(closing(_connect(path, layout)))
        reader = _connect(path, layout)
        on_failure.pop_all()
    return writer, reader


def _connect(path: Path, layout: Layout) -> sqlite3.Connection:
    database = sqlite3.connect(path, check_same_thread=False, timeout=layout.timeout_s)
    try:
        database.executescript(layout.on_connect)
    except sqlite3.Error:
        database.close()
        raise
    return database


@contextmanager
def _translated(path: Path, layout: Layout) -> Iterator[None]:
    try:
        with needing_room(path):
            yield
    except (sqlite3.Error, OSError, UnicodeDecodeError) as error:
        if _shows_damage(error, path):
            raise _damaged(path, layout, str(error)) from error
        cause = error.strerror if isinstance(error, OSError) else error
        raise Unavailable(f"The {layout.name} {path} cannot be used: {cause}.") from error


def _shows_damage(error: Exception, path: Path) -> bool:
    """The statements are fixed, so one that makes no sense has met a garbled schema or row."""
    if not hasattr(error, "sqlite_errorcode"):  # Python's own, for text that is not UTF-8
        return isinstance(error, sqlite3.OperationalError | UnicodeDecodeError)
    if error.sqlite_errorcode == sqlite3.SQLITE_READONLY:  # the file's header can say so too
        return all(os.access(file, os.W_OK) for file in path.parent.glob(f"{path.name}*"))
    return error.sqlite_errorcode & 0xFF in _SIGNS_OF_DAMAGE


def _damaged(path: Path, layout: Layout, cause: str) -> Damaged:
    return Damaged(
        f"The {layout.name} {path} is damaged: {cause}.", "It is rebuilt from the files."
    )
