"""The daemon's own small database about conversations. It is not shared, and not precious."""

import sqlite3
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import structlog

_SCHEMA = """
PRAGMA auto_vacuum = FULL;
PRAGMA secure_delete = ON;
PRAGMA synchronous = OFF;
PRAGMA foreign_keys = ON;
PRAGMA cache_size = -256;
CREATE TABLE IF NOT EXISTS conversations (
    id INTEGER PRIMARY KEY AUTOINCREMENT, client TEXT NOT NULL, name TEXT NOT NULL,
    seen_at REAL NOT NULL, owed TEXT, alerts TEXT, UNIQUE (client, name)
);
CREATE TABLE IF NOT EXISTS marks (
    conversation INTEGER REFERENCES conversations ON DELETE CASCADE, memory TEXT,
    revision INTEGER, standing TEXT, project TEXT, brain TEXT, occasion TEXT, given_at REAL,
    marked_at REAL, PRIMARY KEY (conversation, memory)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS marks_by_memory ON marks (memory);
CREATE TABLE IF NOT EXISTS teachings (
    conversation INTEGER REFERENCES conversations ON DELETE CASCADE, digest TEXT,
    project TEXT, brain TEXT, at REAL, text TEXT, PRIMARY KEY (conversation, digest)
);
CREATE TABLE IF NOT EXISTS episodes (
    id INTEGER PRIMARY KEY, conversation INTEGER REFERENCES conversations ON DELETE CASCADE,
    project TEXT, at REAL, prompt TEXT, reply TEXT, open INTEGER
);
CREATE INDEX IF NOT EXISTS episodes_by_conversation ON episodes (conversation);
"""

_log = structlog.get_logger()


class ConversationDb:
    """A failure here costs a repeated line or an episode, and never a call.

    Statements are small and nothing waits for the disk, so they run on the event loop.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._database: sqlite3.Connection | None = None

    def run(self, statement: str, *values: object) -> list[Any]:
        return self.run_each(statement, [values])

    def run_each(self, statement: str, rows: Sequence[Sequence[object]]) -> list[Any]:
        try:
            with self._opened() as database:
                return [found for row in rows for found in database.execute(statement, row)]
        except (OSError, sqlite3.Error) as error:
            _log.warning("conversations_not_kept", path=str(self._path), error=str(error))
            self.close()
            if type(error) is sqlite3.DatabaseError:  # damaged, as opposed to full or busy
                self._path.unlink(missing_ok=True)
            return []

    def close(self) -> None:
        database, self._database = self._database, None
        if database:
            database.close()

    def _opened(self) -> sqlite3.Connection:
        if self._database is None:
            self._path.touch(mode=0o600)
            self._database = sqlite3.connect(self._path, timeout=0)
            self._database.executescript(_SCHEMA)
        return self._database
