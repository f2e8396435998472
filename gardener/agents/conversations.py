"""Conversations with agents: their events, and which memories each one was given.

They are kept in a small SQLite file of the daemon's own, which is not shared and can be lost.
Of a memory it holds the id and revision, never the text.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from brains.anchors.evidence import STALE, Freshness
from brains.clock import Clock
from brains.database import BestEffortDatabase
from brains.memory.model import Page

KEPT_FOR = timedelta(days=30)
MAX_CONVERSATIONS = 2000
MAX_MARKS = 500  # of one conversation


Occasion = Literal[
    "start", "compacted", "cleared", "prompt", "file", "edited", "tool", "reply", "end", "turn"
]


Standing = Literal[
    "given",  # its text is in the conversation, so it is not given again
    "faded",  # it may be given again, and may still be believed: after a compaction
    "retracted",  # the conversation knows that it is stale
    "stale",  # it was stale before the conversation touched its file, and was never given
    "gone",  # there is nothing more to say about it
]
# What is still to be sent: all of a wakeup, or its memories that could not be checked.
Unsent = Literal["wakeup", "memories"]


# The column `owed` holds `Conversation.unsent`: users' files have it under that name.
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


def _encodable(text: str) -> str:
    """JSON can carry half of a surrogate pair, which UTF-8 cannot."""
    return text.encode(errors="replace").decode()


class BrainSelector(BaseModel):
    """Which brain a client means, and in which conversation."""

    model_config = ConfigDict(extra="forbid")

    brain: str | None = None
    folder: str | None = Field(default=None, description="An absolute path; finds the brain.")
    conversation: str | None = Field(default=None, min_length=1, max_length=300)


class ConversationEvent(BrainSelector):
    """What happened in a conversation, in words that belong to no one client."""

    event: Occasion = "turn"
    text: Annotated[str, AfterValidator(_encodable)] = Field(
        "", description="The person's prompt, the reply, or what a turn is about."
    )
    paths: list[str] = Field([], max_length=50, description="The files read or edited.")
    subagent: bool = Field(False, description="No person speaks in this conversation.")
    recalled: dict[str, int] = Field(
        {}, max_length=200, description="The revisions, by id, that a tool has just shown."
    )


class Mark(NamedTuple):
    """What a conversation knows of one memory. `shown`: it is being given the text now."""

    id: str
    revision: int
    standing: Standing
    shown: bool = False

    @classmethod
    def of_shown(cls, id: str, revision: int, freshness: Freshness | None) -> "Mark":
        """For a tool's result, which also shows stale memories, labelled."""
        return cls(id, revision, "retracted" if freshness in STALE else "given", shown=True)


@dataclass(frozen=True, slots=True)
class Conversation:
    id: int
    is_new: bool = False
    unsent: Unsent | None = None
    alerts: str | None = None  # what it was last told of open alerts


@dataclass(frozen=True, slots=True)
class Injection:
    """The last time that a conversation was given a memory."""

    memory_id: str
    revision: int
    client: str
    conversation: str
    brain: str
    occasion: str  # a hook's event, or a tool's name
    at: datetime
    standing: Standing


def conversation_db(path: Path) -> BestEffortDatabase:
    """The file. A failure in it costs a repeated line or an episode, and never a call.

    Statements are small and nothing waits for the disk, so they run on the event loop.
    """
    return BestEffortDatabase(path, _SCHEMA, failure_event="conversations_not_kept", timeout_s=0)


class Conversations:
    """The conversations that were seen lately, and their marks."""

    def __init__(self, db: BestEffortDatabase, clock: Clock) -> None:
        self._db = db
        self._clock = clock

    def join(self, client: str, name: str) -> Conversation:
        """Finds or adds a conversation. Names are per client, so no token reaches another's."""
        now = self._clock().timestamp()
        for id, unsent, alerts, seen_at in self._db.run(
            "SELECT id, owed, alerts, seen_at FROM conversations WHERE client = ? AND name = ?",
            client,
            name,
        ):
            if abs(now - seen_at) > 60:  # most hooks then write nothing
                self._db.run("UPDATE conversations SET seen_at = ? WHERE id = ?", now, id)
            return Conversation(id, False, unsent, alerts)
        self._db.run(
            "DELETE FROM conversations WHERE id IN "
            "(SELECT id FROM conversations ORDER BY seen_at DESC LIMIT -1 OFFSET ?)",
            MAX_CONVERSATIONS - 1,
        )
        self._db.run(
            "INSERT INTO conversations (client, name, seen_at) VALUES (?, ?, ?)", client, name, now
        )
        added = self._db.run("SELECT last_insert_rowid()")
        return Conversation(added[0][0] if added else 0, is_new=True)

    def save(self, conversation: Conversation) -> None:
        self._db.run(
            "UPDATE conversations SET owed = ?, alerts = ? WHERE id = ?",
            conversation.unsent,
            conversation.alerts,
            conversation.id,
        )

    def marks(self, conversation: Conversation, project_id: str) -> dict[str, Mark]:
        rows = self._db.run(
            "SELECT memory, revision, standing FROM marks "
            "WHERE conversation = ? AND project = ? AND standing != 'gone' ORDER BY marked_at",
            conversation.id,
            project_id,
        )
        return {row[0]: Mark(*row) for row in rows}

    def mark(
        self,
        conversation: Conversation,
        marks: Iterable[Mark],
        project_id: str,
        brain: str,
        occasion: str,
    ) -> None:
        now = self._clock().timestamp()
        rows = [
            (conversation.id, *mark[:3], project_id, brain, occasion, mark.shown, now)
            for mark in marks
        ]
        if not rows:
            return
        self._db.run_each(
            "INSERT INTO marks VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, iif(?8, ?9, NULL), ?9) "
            "ON CONFLICT (conversation, memory) DO UPDATE SET "
            "revision = ?3, standing = ?4, project = ?5, marked_at = ?9, "
            "brain = iif(?8, ?6, brain), occasion = iif(?8, ?7, occasion), "
            "given_at = iif(?8, ?9, given_at)",
            rows,
        )
        self._db.run(
            "DELETE FROM marks WHERE conversation = ?1 AND memory IN (SELECT memory FROM marks "
            "WHERE conversation = ?1 ORDER BY marked_at DESC LIMIT -1 OFFSET ?2)",
            conversation.id,
            MAX_MARKS,
        )

    def compact(self, conversation: Conversation) -> None:
        """A summary may have kept what a memory said, so retractions go on."""
        self._db.run(
            "UPDATE marks SET standing = 'faded' WHERE conversation = ? AND standing = 'given'",
            conversation.id,
        )

    def clear(self, conversation: Conversation) -> None:
        self._db.run("UPDATE marks SET standing = 'gone' WHERE conversation = ?", conversation.id)

    def injections(
        self, project_id: str, memory_id: str | None = None, *, limit: int = 100, offset: int = 0
    ) -> Page[Injection]:
        """Newest first. Its operation is for operators only."""
        found = (
            "FROM marks JOIN conversations ON conversations.id = conversation WHERE project = ?1 "
            f"AND given_at IS NOT NULL AND {'memory = ?2' if memory_id else '?2 IS NULL'}"
        )
        asked = project_id, memory_id or None
        rows = self._db.run(
            f"SELECT memory, revision, client, name, brain, occasion, given_at, standing {found} "
            "ORDER BY given_at DESC, memory LIMIT ?3 OFFSET ?4",
            *asked,
            limit,
            offset,
        )
        items = [
            Injection(id, revision, client, name, brain, why, datetime.fromtimestamp(at, UTC), how)
            for id, revision, client, name, brain, why, at, how in rows
        ]
        counted = self._db.run(f"SELECT count(*) {found}", *asked)
        return Page(items, counted[0][0] if counted else 0)

    def expire(self) -> None:
        oldest = (self._clock() - KEPT_FOR).timestamp()
        self._db.run("DELETE FROM conversations WHERE seen_at < ?", oldest)
