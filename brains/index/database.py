"""The index's SQLite file: its connections, and what their failures mean."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from brains.disk import lacked_room, no_room
from brains.errors import DiskFull, Unavailable

_SIGNS_OF_DAMAGE = (
    sqlite3.SQLITE_CORRUPT,
    sqlite3.SQLITE_NOTADB,
    sqlite3.SQLITE_ERROR,
    sqlite3.SQLITE_CONSTRAINT,
    sqlite3.SQLITE_MISMATCH,
)


class IndexDamaged(Unavailable):
    """The file cannot be trusted. Deleting it loses nothing."""

    code = "index_damaged"


class Database:
    """One connection writes and another reads, so a read never waits for a commit."""

    def __init__(self, path: Path, version: int, schema: str) -> None:
        """A file of another version is made anew."""
        self._path = path
        self._write_lock = threading.Lock()
        self._read_lock = threading.Lock()
        self._writer: sqlite3.Connection | None = None
        self._closed = False
        self.damage: IndexDamaged | None = None  # whoever met it, and whatever they did about it
        try:
            with _translated(path):
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                if _version_of(path) != version:
                    _create(path, schema)
                self._writer, self._reader = _connect_both(path)
        except DiskFull:
            # Even a reader needs room for the WAL's index, unless nothing can change the file.
            with _translated(path):
                if not _is_at_rest(path, version):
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
                raise Unavailable(f"The index {self._path} has been closed.")
            if self._writer is None:
                # Closing the immutable reader later would drop the new connections' locks.
                with self._read_lock:
                    self._reader.close()
                    try:
                        self._writer, self._reader = _connect_both(self._path)
                    except sqlite3.Error:
                        self._reader = _connect_immutable(self._path)
                        raise
            with self._writer:
                yield self._writer

    def damaged(self, cause: str) -> IndexDamaged:
        """For damage that SQLite cannot see."""
        self.damage = _damaged(self._path, cause)
        return self.damage

    @contextmanager
    def _noting_damage(self) -> Iterator[None]:
        try:
            with _translated(self._path):
                yield
        except IndexDamaged as damage:
            self.damage = damage
            raise


def discard(path: Path) -> None:
    for suffix in ("", "-wal", "-shm"):
        Path(f"{path}{suffix}").unlink(missing_ok=True)


def copy(source: Path, path: Path, amendments: str) -> None:
    """The copy appears whole, with the script `amendments` applied, or not at all."""
    draft = path.with_suffix(".seeding")
    with _translated(source):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        discard(draft)
        draft.touch(mode=0o600)
        with closing(_connect(source)) as original, closing(_connect(draft)) as duplicate:
            original.backup(duplicate)
            duplicate.executescript(amendments)
        discard(path)  # a WAL that a crash left there would be replayed into the copy
        draft.replace(path)


def _create(path: Path, schema: str) -> None:
    discard(path)
    path.touch(mode=0o600)
    with closing(sqlite3.connect(path)) as database:
        database.executescript(schema)


def _version_of(path: Path) -> int | None:
    if not path.exists():
        return None
    with closing(sqlite3.connect(path)) as database:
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


def _connect_both(path: Path) -> tuple[sqlite3.Connection, sqlite3.Connection]:
    with ExitStack() as on_failure:
        writer = on_failure.enter_context(closing(_connect(path)))
        reader = _connect(path)
        on_failure.pop_all()
    return writer, reader


def _connect(path: Path) -> sqlite3.Connection:
    database = sqlite3.connect(path, check_same_thread=False, timeout=30)
    try:
        # A power cut may lose the last commits, and the next scan finds their files again.
        database.executescript(
            "PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 4194304;"
            "PRAGMA cache_size = -1024;"
        )
    except sqlite3.Error:
        database.close()
        raise
    return database


@contextmanager
def _translated(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError, UnicodeDecodeError) as error:
        if lacked_room(error, path):
            raise no_room(path) from error
        if _shows_damage(error, path):
            raise _damaged(path, str(error)) from error
        cause = error.strerror if isinstance(error, OSError) else error
        raise Unavailable(f"The index {path} cannot be used: {cause}.") from error


def _shows_damage(error: Exception, path: Path) -> bool:
    """The statements are fixed, so one that makes no sense has met a garbled schema or row."""
    if not hasattr(error, "sqlite_errorcode"):  # Python's own, for text that is not UTF-8
        return isinstance(error, sqlite3.OperationalError | UnicodeDecodeError)
    if error.sqlite_errorcode == sqlite3.SQLITE_READONLY:  # the file's header can say so too
        return all(os.access(file, os.W_OK) for file in path.parent.glob(f"{path.name}*"))
    return error.sqlite_errorcode & 0xFF in _SIGNS_OF_DAMAGE


def _damaged(path: Path, cause: str) -> IndexDamaged:
    return IndexDamaged(f"The index {path} is damaged: {cause}.", "It is rebuilt from the files.")
