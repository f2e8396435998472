"""The index's SQLite file. Everything in it can be made again from the files."""

import json
import os
import sqlite3
import threading
import time
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from brains.errors import DiskFull, Unavailable
from brains.index.bags import Bags
from brains.index.changes import FileRecord
from brains.index.content import Content, unpacked
from brains.sources.listing import Stat
from brains.sources.parsed import Parsed
from brains.sources.roots import FileKey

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
_EACH = "(SELECT value FROM json_each(?))"

# Readings that no file has now are kept for a return to their branch, up to this share of the rest.
_SPARE_SHARE = 0.75
_LEAST_SPARE_BYTES = 256 * 1024


class IndexDamaged(Unavailable):
    """The file cannot be trusted. Deleting it loses nothing."""

    code = "index_damaged"


class Store:
    """One connection writes and another reads, so a read never waits for a commit."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._write_lock = threading.Lock()
        self._read_lock = threading.Lock()
        with _translated(path):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if _format_of(path) != _FORMAT:
                _create(path)
            self._writer = _connect(path)
            self._reader = _connect(path)

    def close(self) -> None:
        with self._write_lock, self._read_lock:
            self._reader.close()
            self._writer.close()

    def fact(self, name: str) -> str | None:
        with self._reading() as database:
            row = database.execute("SELECT value FROM facts WHERE name = ?", [name]).fetchone()
        return row[0] if row else None

    def set_fact(self, name: str, value: str) -> None:
        if self.fact(name) != value:
            with self._writing() as database:
                database.execute("REPLACE INTO facts VALUES (?, ?)", [name, value])

    def files(self) -> dict[FileKey, FileRecord]:
        with self._reading() as database:
            rows = database.execute("SELECT * FROM files").fetchall()
        try:
            return {
                FileKey(root, os.fsdecode(path)): FileRecord(
                    state, reason, digest, stat and Stat(*map(int, stat.split())), bool(racy)
                )
                for root, path, state, reason, digest, stat, racy in rows
            }
        except (AttributeError, TypeError, ValueError) as error:
            raise _damaged(self.path, "a file's record is garbled") from error

    def distrust_stats(self) -> None:
        with self._writing() as database:
            database.execute("UPDATE files SET stat = NULL")

    def commit(
        self,
        records: Mapping[FileKey, FileRecord | None],
        contents: Mapping[str, Content],
        retired: Iterable[str],
    ) -> None:
        """Stores files (None deletes one) with their new readings, all or nothing."""
        kept = [_file_row(key, record) for key, record in records.items() if record]
        gone = [(key.root, os.fsencode(key.path)) for key, record in records.items() if not record]
        with self._writing() as database:
            database.executemany(
                "INSERT OR IGNORE INTO contents VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (_content_row(digest, content) for digest, content in contents.items()),
            )
            database.executemany("REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?)", kept)
            database.executemany("DELETE FROM files WHERE root = ? AND path = ?", gone)
            database.executemany(
                "REPLACE INTO retired VALUES (?, ?)", [(digest, time.time()) for digest in retired]
            )

    def known_digests(self, digests: Collection[str]) -> set[str]:
        with self._reading() as database:
            query = f"SELECT digest FROM contents WHERE digest IN {_EACH}"
            return {digest for (digest,) in database.execute(query, [json.dumps(list(digests))])}

    def searchable(self, digests: Collection[str]) -> dict[str, tuple[Bags, bytes]]:
        """Each content's bags and passage keys."""
        with self._reading() as database:
            rows = database.execute(
                "SELECT digest, bags_crc, passage_keys, sizes, terms, counts FROM contents"
                f" WHERE digest IN {_EACH}",
                [json.dumps(list(digests))],
            ).fetchall()
        sound = {row[0]: (Bags(*row[3:]), row[2]) for row in rows if _intact(row[1], row[2:])}
        if any(digest not in sound for digest in digests):
            raise _damaged(self.path, "a file's keywords are lost or garbled")
        return sound

    def parsed(self, digest: str) -> Parsed | None:
        with self._reading() as database:
            query = "SELECT text_crc, outline, text FROM contents WHERE digest = ?"
            row = database.execute(query, [digest]).fetchone()
        if row is None:
            return None
        if not _intact(row[0], row[1:]):
            raise _damaged(self.path, "a file's text is garbled")
        return unpacked(row[1].decode(), row[2].decode())

    def vectors(self, keys: Collection[int]) -> dict[int, bytes]:
        with self._reading() as database:
            query = f"SELECT key, vector FROM vectors WHERE key IN {_EACH}"
            return dict(database.execute(query, [json.dumps(list(keys))]).fetchall())

    def add_vectors(self, vectors: Mapping[int, bytes]) -> None:
        with self._writing() as database:
            database.executemany("REPLACE INTO vectors VALUES (?, ?)", vectors.items())

    def switch_model(self, identity: str) -> None:
        with self._writing() as database:
            database.execute("DELETE FROM vectors")
            database.execute("REPLACE INTO facts VALUES ('model', ?)", [identity])

    def tidy(self) -> None:
        """Drops the oldest spare readings and their vectors, and gives the room back."""
        with self._writing() as database:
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
        with self._write_lock, _translated(self.path):
            self._writer.executescript(
                "PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE); PRAGMA shrink_memory;"
            )

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        with self._read_lock, _translated(self.path):
            yield self._reader

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._write_lock, _translated(self.path), self._writer:
            yield self._writer


def discard(path: Path) -> None:
    for suffix in ("", "-wal", "-shm"):
        Path(f"{path}{suffix}").unlink(missing_ok=True)


def seed(path: Path, sibling: Path) -> None:
    """Starts an index with another's readings and vectors, and none of its files."""
    draft = path.with_suffix(".seeding")
    with _translated(sibling):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        discard(draft)
        draft.touch(mode=0o600)
        with closing(_connect(sibling)) as source, closing(_connect(draft)) as copy:
            source.backup(copy)
            copy.executescript("DELETE FROM files; DELETE FROM facts WHERE name != 'model';")
        draft.replace(path)


def _create(path: Path) -> None:
    discard(path)
    path.touch(mode=0o600)
    with closing(sqlite3.connect(path)) as database:
        database.executescript(_SCHEMA)


def _format_of(path: Path) -> int | None:
    if not path.exists():
        return None
    with closing(sqlite3.connect(path)) as database:
        return int(database.execute("PRAGMA user_version").fetchone()[0])


def _connect(path: Path) -> sqlite3.Connection:
    database = sqlite3.connect(path, check_same_thread=False, timeout=30)
    # A power cut may lose the last commits, and the next scan finds their files again.
    database.executescript(
        "PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 4194304;"
        "PRAGMA cache_size = -1024;"
    )
    return database


def _file_row(key: FileKey, record: FileRecord) -> tuple[object, ...]:
    stat = record.stat and " ".join(map(str, record.stat))
    return key.root, os.fsencode(key.path), *record[:3], stat, record.racy


def _content_row(digest: str, content: Content) -> tuple[object, ...]:
    bags = (content.passage_keys, *content.bags)
    text = (content.outline.encode(), content.text.encode())
    return digest, sum(map(len, bags + text)), _crc(bags), *bags, _crc(text), *text


def _crc(parts: Iterable[bytes]) -> int:
    crc = 0
    for part in parts:
        crc = zlib.crc32(part, crc)
    return crc


def _intact(crc: int, parts: Collection[bytes]) -> bool:
    """SQLite notices a damaged structure, but not a damaged value."""
    return all(isinstance(part, bytes) for part in parts) and _crc(parts) == crc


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


def _damaged(path: Path, cause: str) -> IndexDamaged:
    return IndexDamaged(f"The index {path} is damaged: {cause}.", "It is rebuilt from the files.")


@contextmanager
def _translated(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_FULL:
            raise DiskFull(f"No room is left for {path}.", "Free some disk space.") from error
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
            raise _damaged(path, str(error)) from error
        raise Unavailable(f"The index {path} cannot be used: {error}.") from error
    except OSError as error:
        raise Unavailable(f"The index {path} cannot be used: {error.strerror}.") from error
