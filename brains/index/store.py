"""The index's SQLite file. Everything in it can be made again from the files."""

import json
import os
import sqlite3
import threading
import time
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args

from cachetools import LRUCache

from brains.database import Damaged, Database, Layout, copy
from brains.files.parsed import Chunk, Parsed
from brains.files.roots import FileKey, Stat
from brains.index.content import Content, unpacked, unpacked_chunk
from brains.index.scan import FileRecord, FileState
from brains.index.terms import TermCounts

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
# A power cut may lose the last commits, and the next scan finds their files again.
_SETTINGS = """
PRAGMA synchronous = NORMAL;
PRAGMA journal_size_limit = 4194304;
PRAGMA cache_size = -1024;
"""
_LAYOUT = Layout("index", _FORMAT, on_create=_SCHEMA, on_connect=_SETTINGS)
_STATES = get_args(FileState)
_EACH = "(SELECT value FROM json_each(?))"

# Contents that no file has now are kept for a return to their branch, up to this share of the rest.
_SPARE_SHARE = 0.75
_LEAST_SPARE_BYTES = 256 * 1024
_COMPACT_AT_SHARE = 0.25
_CACHED_CHARACTERS = 3_000_000


class Store:
    """Records by file, contents by digest, and vectors by passage. Safe in any thread."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._cache: LRUCache[str, Parsed] = LRUCache(_CACHED_CHARACTERS, _cache_size)
        self._cache_lock = threading.Lock()
        self.database = Database(path, _LAYOUT)
        try:
            # Kept in the file, so that a brain that is often evicted is compacted too.
            retired = str(self.fact("retired"))
            self.retired_bytes = int(retired) if retired.isdecimal() else 0
            self.written_since_compaction = self.retired_bytes > 0
            self._compact_at_bytes = self._compaction_threshold()
        except BaseException:
            self.close()
            raise

    @property
    def needs_compaction(self) -> bool:
        return self.retired_bytes > self._compact_at_bytes

    @property
    def damage(self) -> Damaged | None:
        return self.database.damage

    def close(self) -> None:
        self.database.close()

    def fact(self, name: str) -> str | None:
        with self.database.reading() as connection:
            row = connection.execute("SELECT value FROM facts WHERE name = ?", [name]).fetchone()
        return row[0] if row else None

    def set_fact(self, name: str, value: str) -> None:
        if self.fact(name) != value:
            with self._writing() as connection:
                connection.execute("REPLACE INTO facts VALUES (?, ?)", [name, value])

    def files(self) -> dict[FileKey, FileRecord]:
        with self.database.reading() as connection:
            rows = connection.execute("SELECT * FROM files").fetchall()
        try:
            return dict(map(_file_of, rows))
        except (AttributeError, TypeError, ValueError) as error:
            raise self.database.damaged("a file's record is garbled") from error

    def distrust_stats(self) -> None:
        with self._writing() as connection:
            connection.execute("UPDATE files SET stat = NULL")

    def commit(
        self,
        records: Mapping[FileKey, FileRecord | None],
        contents: Mapping[str, Content],
        retired: Collection[str],
    ) -> None:
        """Stores files (None deletes one) with their new contents, all or nothing."""
        kept = [_file_row(key, record) for key, record in records.items() if record]
        gone = [(key.root, os.fsencode(key.path)) for key, record in records.items() if not record]
        with self._writing() as connection:
            connection.executemany(
                "INSERT OR IGNORE INTO contents VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (_content_row(digest, content) for digest, content in contents.items()),
            )
            connection.executemany("REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?)", kept)
            connection.executemany("DELETE FROM files WHERE root = ? AND path = ?", gone)
            connection.executemany(
                "REPLACE INTO retired VALUES (?, ?)", [(digest, time.time()) for digest in retired]
            )
            total = self.retired_bytes
            if retired:
                query = f"SELECT total(size) FROM contents WHERE digest IN {_EACH}"
                total += int(connection.execute(query, [json.dumps(list(retired))]).fetchone()[0])
                connection.execute("REPLACE INTO facts VALUES ('retired', ?)", [total])
        self.retired_bytes = total

    def known_digests(self, digests: Collection[str]) -> set[str]:
        with self.database.reading() as connection:
            query = f"SELECT digest FROM contents WHERE digest IN {_EACH}"
            return {digest for (digest,) in connection.execute(query, [json.dumps(list(digests))])}

    def searchable(self, digests: Collection[str]) -> dict[str, tuple[TermCounts, bytes]]:
        """Each content's term counts and passage keys."""
        with self.database.reading() as connection:
            rows = connection.execute(
                "SELECT digest, bags_crc, passage_keys, sizes, terms, counts FROM contents"
                f" WHERE digest IN {_EACH}",
                [json.dumps(list(digests))],
            ).fetchall()
        sound = {row[0]: (TermCounts(*row[3:]), row[2]) for row in rows if _intact(*row)}
        if any(digest not in sound for digest in digests):
            raise self.database.damaged("a file's keywords are lost or garbled")
        return sound

    def parsed(self, digest: str) -> Parsed | None:
        """None also for a damaged row: `damage` tells of it, and a read goes on without it."""
        with self._cache_lock:
            if parsed := self._cache.get(digest):
                return parsed
            try:
                row = self._read_text(digest)
            except Damaged:
                return None
            parsed = unpacked(*row) if row else None
            if parsed and _cache_size(parsed) <= _CACHED_CHARACTERS:
                self._cache[digest] = parsed
            return parsed

    def chunk(self, digest: str, place: int) -> tuple[Chunk, str] | None:
        """A chunk and its text. Hits come from all over, so their files are not cached."""
        with self._cache_lock:
            parsed = self._cache.get(digest)
        if parsed:
            chunk, text = parsed.chunks[place], parsed.text
        else:
            try:
                row = self._read_text(digest)
            except Damaged:
                return None
            if row is None:
                return None
            chunk, text = unpacked_chunk(row[0], place), row[1]
        return chunk, text[chunk.start : chunk.end]

    def clear_cache(self) -> None:
        with self._cache_lock:
            self._cache.clear()

    def _read_text(self, digest: str) -> tuple[str, str] | None:
        """The outline and the text."""
        with self.database.reading() as connection:
            query = "SELECT text_crc, outline, text FROM contents WHERE digest = ?"
            row = connection.execute(query, [digest]).fetchone()
        if row is None:
            return None
        if not _intact(digest, *row):
            raise self.database.damaged("a file's text is garbled")
        return row[1].decode(), row[2].decode()

    def vectors(self, keys: Collection[int]) -> dict[int, bytes]:
        with self.database.reading() as connection:
            query = f"SELECT key, vector FROM vectors WHERE key IN {_EACH}"
            found = dict(connection.execute(query, [json.dumps(list(keys))]).fetchall())
        widths = {len(each) if isinstance(each, bytes) else 0 for each in found.values()}
        if len(widths) > 1 or 0 in widths:
            raise self.database.damaged("a vector is garbled")
        return found

    def add_vectors(self, vectors: Mapping[int, bytes]) -> None:
        with self._writing() as connection:
            connection.executemany("REPLACE INTO vectors VALUES (?, ?)", vectors.items())

    def switch_model(self, identity: str) -> None:
        with self._writing() as connection:
            connection.execute("DELETE FROM vectors")
            connection.execute("REPLACE INTO facts VALUES ('model', ?)", [identity])

    def compact(self) -> None:
        """Drops the oldest spare contents and their vectors, and gives the room back."""
        with self.database.writing() as connection:
            connection.executemany("DELETE FROM contents WHERE digest = ?", _surplus(connection))
            connection.execute(
                "DELETE FROM retired WHERE digest NOT IN (SELECT digest FROM contents)"
            )
            wanted: set[int] = set()
            for (keys,) in connection.execute("SELECT passage_keys FROM contents"):
                wanted.update(memoryview(keys).cast("q"))
            stored = connection.execute("SELECT key FROM vectors").fetchall()
            orphans = [row for row in stored if row[0] not in wanted]
            connection.executemany("DELETE FROM vectors WHERE key = ?", orphans)
            connection.execute("DELETE FROM facts WHERE name = 'retired'")
        self.retired_bytes = 0
        with self.database.writing() as connection:
            connection.executescript(
                "PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE); PRAGMA shrink_memory;"
            )
            self.written_since_compaction = False
        self._compact_at_bytes = self._compaction_threshold()

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self.database.writing() as connection:
            self.written_since_compaction = True
            yield connection

    def _compaction_threshold(self) -> float:
        """Compaction reads the whole file, so a larger one waits for more to be replaced."""
        with self.database.reading() as connection:
            query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            size: int = connection.execute(query).fetchone()[0]
        return max(_LEAST_SPARE_BYTES, _COMPACT_AT_SHARE * size)


def seed(path: Path, sibling: Path) -> None:
    """Starts an index with another's contents and vectors, and none of its files."""
    copy(sibling, path, _LAYOUT, "DELETE FROM files; DELETE FROM facts WHERE name != 'model';")


def _cache_size(parsed: Parsed) -> int:
    return len(parsed.text) + 1000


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
    terms = (content.passage_keys, *content.term_counts)
    text = (content.outline.encode(), content.text.encode())
    return (
        digest,
        sum(map(len, terms + text)),
        _crc(digest, terms),
        *terms,
        _crc(digest, text),
        *text,
    )


def _crc(digest: str, parts: Iterable[bytes]) -> int:
    crc = zlib.crc32(digest.encode())  # a damaged lookup may lead to another file's sound row
    for part in parts:
        crc = zlib.crc32(part, crc)
    return crc


def _intact(digest: str, crc: int, *parts: bytes) -> bool:
    """SQLite notices a damaged structure, but not a damaged value."""
    return all(isinstance(part, bytes) for part in parts) and _crc(digest, parts) == crc


def _surplus(connection: sqlite3.Connection) -> list[tuple[str]]:
    rows = connection.execute(
        "SELECT digest, size, digest IN (SELECT digest FROM files WHERE digest IS NOT NULL)"
        " FROM contents LEFT JOIN retired USING (digest) ORDER BY at DESC"
    ).fetchall()
    room = max(_LEAST_SPARE_BYTES, _SPARE_SHARE * sum(size for _, size, used in rows if used))
    surplus = []
    for digest, size, used in rows:
        if not used and (room := room - size) < 0:
            surplus.append((digest,))
    return surplus
