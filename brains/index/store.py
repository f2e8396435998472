"""The index's tables. Everything in them can be made again from the files."""

import json
import os
import sqlite3
import threading
import time
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, get_args

from brains.disk import lacked_room, no_room
from brains.errors import DiskFull, Unavailable
from brains.files.listing import Stat
from brains.files.parsed import Parsed
from brains.files.roots import FileKey
from brains.index.content import Content, unpacked
from brains.index.scan import FileRecord, FileState
from brains.index.terms import TermCounts

# MERGED The index's SQLite file: its connections, and what their failures mean.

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


_FORMAT = 1
_SCHEMA = f"""
PRAGMA page_size = 8192;
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE files (
    root TEXT, path BLOB, state TEXT NOT NULL, reason TEXT, digest TEXT, stat TEXT, racy INTEGER,
    PRIMARY KEY (root, path)
) WITHOUT ROWID;
CREATE TABLE contents (
    digest TEXT NOT NULL UNIQUE, size INTEGER,
    bags_crc INTEGER, passage_keys BLOB, sizes BLOB, terms BLOB, counts BLOB,
    text_crc INTEGER, outline BLOB, text BLOB
);
CREATE TABLE retired (digest TEXT PRIMARY KEY, at REAL NOT NULL) WITHOUT ROWID;
CREATE TABLE vectors (key INTEGER PRIMARY KEY, vector BLOB NOT NULL);
PRAGMA user_version = {_FORMAT};
COMMIT;
"""
_STATES = get_args(FileState)
_EACH = "(SELECT value FROM json_each(?))"

# Readings that no file has now are kept for a return to their branch, up to this share of the rest.
_SPARE_SHARE = 0.75
_LEAST_SPARE_BYTES = 256 * 1024
_PATIENCE_SHARE = 0.25


class Store:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = Database(path, _FORMAT, _SCHEMA)
        try:
            # Kept in the file, so that a brain that is often evicted is tidied too.
            retired = str(self.fact("retired"))
            self.retired_bytes = int(retired) if retired.isdecimal() else 0
            self._patience_bytes = self._patience()
        except BaseException:
            self.close()
            raise

    @property
    def overgrown(self) -> bool:
        return self.retired_bytes > self._patience_bytes

    @property
    def damage(self) -> IndexDamaged | None:
        return self._file.damage

    def close(self) -> None:
        self._file.close()

    def fact(self, name: str) -> str | None:
        with self._file.reading() as database:
            row = database.execute("SELECT value FROM facts WHERE name = ?", [name]).fetchone()
        return row[0] if row else None

    def set_fact(self, name: str, value: str) -> None:
        if self.fact(name) != value:
            with self._file.writing() as database:
                database.execute("REPLACE INTO facts VALUES (?, ?)", [name, value])

    def files(self) -> dict[FileKey, FileRecord]:
        with self._file.reading() as database:
            rows = database.execute("SELECT * FROM files").fetchall()
        try:
            return dict(map(_file_of, rows))
        except (AttributeError, TypeError, ValueError) as error:
            raise self._file.damaged("a file's record is garbled") from error

    def distrust_stats(self) -> None:
        with self._file.writing() as database:
            database.execute("UPDATE files SET stat = NULL")

    def commit(
        self,
        records: Mapping[FileKey, FileRecord | None],
        contents: Mapping[str, Content],
        retired: Collection[str],
    ) -> None:
        """Stores files (None deletes one) with their new readings, all or nothing."""
        kept = [_file_row(key, record) for key, record in records.items() if record]
        gone = [(key.root, os.fsencode(key.path)) for key, record in records.items() if not record]
        with self._file.writing() as database:
            database.executemany(
                "INSERT OR IGNORE INTO contents VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (_content_row(digest, content) for digest, content in contents.items()),
            )
            database.executemany("REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?)", kept)
            database.executemany("DELETE FROM files WHERE root = ? AND path = ?", gone)
            database.executemany(
                "REPLACE INTO retired VALUES (?, ?)", [(digest, time.time()) for digest in retired]
            )
            total = self.retired_bytes
            if retired:
                query = f"SELECT total(size) FROM contents WHERE digest IN {_EACH}"
                total += int(database.execute(query, [json.dumps(list(retired))]).fetchone()[0])
                database.execute("REPLACE INTO facts VALUES ('retired', ?)", [total])
        self.retired_bytes = total

    def known_digests(self, digests: Collection[str]) -> set[str]:
        with self._file.reading() as database:
            query = f"SELECT digest FROM contents WHERE digest IN {_EACH}"
            return {digest for (digest,) in database.execute(query, [json.dumps(list(digests))])}

    def searchable(self, digests: Collection[str]) -> dict[str, tuple[TermCounts, bytes]]:
        """Each content's bags and passage keys."""
        with self._file.reading() as database:
            rows = database.execute(
                "SELECT digest, bags_crc, passage_keys, sizes, terms, counts FROM contents"
                f" WHERE digest IN {_EACH}",
                [json.dumps(list(digests))],
            ).fetchall()
        sound = {row[0]: (TermCounts(*row[3:]), row[2]) for row in rows if _intact(*row)}
        if any(digest not in sound for digest in digests):
            raise self._file.damaged("a file's keywords are lost or garbled")
        return sound

    def parsed(self, digest: str) -> Parsed | None:
        with self._file.reading() as database:
            query = "SELECT text_crc, outline, text FROM contents WHERE digest = ?"
            row = database.execute(query, [digest]).fetchone()
        if row is None:
            return None
        if not _intact(digest, *row):
            raise self._file.damaged("a file's text is garbled")
        return unpacked(row[1].decode(), row[2].decode())

    def vectors(self, keys: Collection[int]) -> dict[int, bytes]:
        with self._file.reading() as database:
            query = f"SELECT key, vector FROM vectors WHERE key IN {_EACH}"
            found = dict(database.execute(query, [json.dumps(list(keys))]).fetchall())
        widths = {len(each) if isinstance(each, bytes) else 0 for each in found.values()}
        if len(widths) > 1 or 0 in widths:
            raise self._file.damaged("a vector is garbled")
        return found

    def add_vectors(self, vectors: Mapping[int, bytes]) -> None:
        with self._file.writing() as database:
            database.executemany("REPLACE INTO vectors VALUES (?, ?)", vectors.items())

    def switch_model(self, identity: str) -> None:
        with self._file.writing() as database:
            database.execute("DELETE FROM vectors")
            database.execute("REPLACE INTO facts VALUES ('model', ?)", [identity])

    def tidy(self) -> None:
        """Drops the oldest spare readings and their vectors, and gives the room back."""
        with self._file.writing() as database:
            database.executemany("DELETE FROM contents WHERE digest = ?", _surplus(database))
            database.execute(
                "DELETE FROM retired WHERE digest NOT IN (SELECT digest FROM contents)"
            )
            wanted: set[int] = set()
            for (keys,) in database.execute("SELECT passage_keys FROM contents"):
                wanted.update(memoryview(keys).cast("q"))
            stored = database.execute("SELECT key FROM vectors").fetchall()
            orphans = [row for row in stored if row[0] not in wanted]
            database.executemany("DELETE FROM vectors WHERE key = ?", orphans)
            database.execute("DELETE FROM facts WHERE name = 'retired'")
        self.retired_bytes = 0
        with self._file.writing() as database:
            database.executescript(
                "PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE); PRAGMA shrink_memory;"
            )
        self._patience_bytes = self._patience()

    def _patience(self) -> float:
        """A tidy reads the whole file, so a larger one waits for more to be replaced."""
        with self._file.reading() as database:
            query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            size: int = database.execute(query).fetchone()[0]
        return max(_LEAST_SPARE_BYTES, _PATIENCE_SHARE * size)


def seed(path: Path, sibling: Path) -> None:
    """Starts an index with another's readings and vectors, and none of its files."""
    copy(sibling, path, "DELETE FROM files; DELETE FROM facts WHERE name != 'model';")


def _file_row(key: FileKey, record: FileRecord) -> tuple[object, ...]:
    stat = record.stat and " ".join(map(str, record.stat))
    return key.root, os.fsencode(key.path), *record[:3], stat, record.racy


def _file_of(row: Sequence[Any]) -> tuple[FileKey, FileRecord]:
    root, path, state, reason, digest, stat, racy = row
    if state not in _STATES or (state == "indexed" and not isinstance(digest, str)):
        raise ValueError(state)
    stat = stat and Stat(*map(int, stat.split()))
    return FileKey(root, os.fsdecode(path)), FileRecord(state, reason, digest, stat, bool(racy))


def _content_row(digest: str, content: Content) -> tuple[object, ...]:
    bags = (content.passage_keys, *content.bags)
    text = (content.outline.encode(), content.text.encode())
    return digest, sum(map(len, bags + text)), _crc(digest, bags), *bags, _crc(digest, text), *text


def _crc(digest: str, parts: Iterable[bytes]) -> int:
    crc = zlib.crc32(digest.encode())  # a damaged lookup may lead to another file's sound row
    for part in parts:
        crc = zlib.crc32(part, crc)
    return crc


def _intact(digest: str, crc: int, *parts: bytes) -> bool:
    """SQLite notices a damaged structure, but not a damaged value."""
    return all(isinstance(part, bytes) for part in parts) and _crc(digest, parts) == crc


def _surplus(database: sqlite3.Connection) -> list[tuple[str]]:
    rows = database.execute(
        "SELECT digest, size, digest IN (SELECT digest FROM files WHERE digest IS NOT NULL)"
        " FROM contents LEFT JOIN retired USING (digest) ORDER BY at DESC"
    ).fetchall()
    room = max(_LEAST_SPARE_BYTES, _SPARE_SHARE * sum(size for _, size, used in rows if used))
    surplus = []
    for digest, size, used in rows:
        if not used and (room := room - size) < 0:
            surplus.append((digest,))
    return surplus
