"""What the replica keeps on disk: vectors, and each memory's last use and count. No text."""

import hashlib
from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from brains.database import BestEffortDatabase
from brains.index.vectors import Vector

_SCHEMA = """
PRAGMA secure_delete = ON;
PRAGMA synchronous = OFF;
PRAGMA cache_size = -256;
CREATE TABLE IF NOT EXISTS vectors (text BLOB PRIMARY KEY, model TEXT, vector BLOB);
CREATE TABLE IF NOT EXISTS uses (id TEXT PRIMARY KEY, at REAL NOT NULL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS use_counts (id TEXT PRIMARY KEY, count INTEGER NOT NULL) WITHOUT ROWID;
"""


class VectorCache:
    """The replica's file, safe in any thread. A failure costs time, and never fails a call."""

    def __init__(self, path: Path) -> None:
        self._database = BestEffortDatabase(path, _SCHEMA, failure_event="memory_cache_failed")

    def vectors(self, model: str, texts: Collection[str]) -> dict[str, Vector]:
        """Of those texts that have one."""
        keys = {_key(text): text for text in texts}
        marks = ", ".join("?" * len(keys))
        query = f"SELECT text, vector FROM vectors WHERE model = ? AND text IN ({marks})"
        found = self._database.run(query, model, *keys)
        return {keys[key]: np.frombuffer(vector, np.int8) for key, vector in found}

    def keep_vector(self, model: str, text: str, vector: Vector) -> None:
        row = _key(text), model, vector.tobytes()
        self._database.run("REPLACE INTO vectors VALUES (?, ?, ?)", *row)

    def drop_vectors(self, texts: Collection[str]) -> None:
        self._drop({_key(text) for text in texts})

    def drop_vectors_except(self, texts: Collection[str]) -> None:
        held = {key for (key,) in self._database.run("SELECT text FROM vectors")}
        self._drop(held - set(map(_key, texts)))

    def uses(self) -> dict[str, datetime]:
        found = self._database.run("SELECT id, at FROM uses")
        return {id: datetime.fromtimestamp(at, UTC) for id, at in found}

    def use_counts(self) -> dict[str, int]:
        return dict(self._database.run("SELECT id, count FROM use_counts"))

    def keep_uses(self, uses: Mapping[str, datetime], counts: Mapping[str, int]) -> None:
        self._database.run_each("REPLACE INTO use_counts VALUES (?, ?)", list(counts.items()))
        rows = [(id, at.timestamp()) for id, at in uses.items()]
        self._database.run_each("REPLACE INTO uses VALUES (?, ?)", rows)

    def close(self) -> None:
        self._database.close()

    def _drop(self, keys: set[bytes]) -> None:
        self._database.run_each("DELETE FROM vectors WHERE text = ?", [(key,) for key in keys])


def _key(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=16).digest()
