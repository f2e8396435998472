"""What the local copy keeps on disk: vectors, and when each memory was last used. No text."""

import hashlib
import sqlite3
import threading
from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import structlog

from brains.index.vectors import Vector

_SCHEMA = """
PRAGMA secure_delete = ON;
PRAGMA synchronous = OFF;
PRAGMA cache_size = -256;
CREATE TABLE IF NOT EXISTS vectors (text BLOB PRIMARY KEY, model TEXT, vector BLOB);
CREATE TABLE IF NOT EXISTS uses (id TEXT PRIMARY KEY, at REAL NOT NULL) WITHOUT ROWID;
"""

log = structlog.get_logger()


class Cache:
    """Safe on any thread. It can all be made again, so a failure costs time and never a call."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None

    def vector(self, model: str, text: str) -> Vector | None:
        query = "SELECT vector FROM vectors WHERE text = ? AND model = ?"
        found = self._run(query, (_key(text), model))
        return np.frombuffer(found[0][0], np.int8) if found else None

    def keep_vector(self, model: str, text: str, vector: Vector) -> None:
        self._run("REPLACE INTO vectors VALUES (?, ?, ?)", (_key(text), model, vector.tobytes()))

    def drop_vectors(self, texts: Collection[str]) -> None:
        self._drop({_key(text) for text in texts})

    def drop_vectors_except(self, texts: Collection[str]) -> None:
        held = {key for (key,) in self._run("SELECT text FROM vectors", ())}
        self._drop(held - set(map(_key, texts)))

    def uses(self) -> dict[str, datetime]:
        found = self._run("SELECT id, at FROM uses", ())
        return {id: datetime.fromtimestamp(at, UTC) for id, at in found}

    def keep_uses(self, uses: Mapping[str, datetime]) -> None:
        rows = [(id, at.timestamp()) for id, at in uses.items()]
        self._run("REPLACE INTO uses VALUES (?, ?)", *rows)

    def close(self) -> None:
        with self._lock:
            self._disconnect()

    def _drop(self, keys: set[bytes]) -> None:
        self._run("DELETE FROM vectors WHERE text = ?", *((key,) for key in keys))

    def _run(self, statement: str, *each: tuple[object, ...]) -> list[Any]:
        """Run a statement once for each set of values, in one transaction."""
        if not each:
            return []
        with self._lock:
            try:
                with self._connect() as connection:
                    return [row for values in each for row in connection.execute(statement, values)]
            except (OSError, sqlite3.Error) as error:
                log.warning("memory_cache_failed", path=str(self._path), error=str(error))
                self._disconnect()
                if type(error) is sqlite3.DatabaseError:  # damaged, as opposed to full or busy
                    self._path.unlink(missing_ok=True)
                return []

    def _connect(self) -> sqlite3.Connection:
        if self._connection is None:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._path.touch(mode=0o600)
            self._connection = sqlite3.connect(self._path, check_same_thread=False)
            self._connection.executescript(_SCHEMA)
        return self._connection

    def _disconnect(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None


def _key(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=16).digest()
