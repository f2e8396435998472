"""Conversations with agents: their events, and which memories each one was given.

They are kept in a small SQLite file of the daemon's own, which is not shared and can be lost.
Of a memory it holds the id and revision, never the text.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from cachetools import LRUCache
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from brains.claims.model import Support
from brains.clock import Clock
from brains.database import BestEffortDatabase
from brains.memory.model import Page

KEPT_FOR = timedelta(days=30)
MAX_CONVERSATIONS = 2000
MAX_MARKS = 500  # of one conversation

# MCP clients that name no conversation and keep no session all have this one.
SHARED_CONVERSATION = "mcp/"

Occasion = Literal[
    "start",
    "resumed",
    "compacted",
    "cleared",
    "prompt",
    "file",
    "edited",
    "tool",
    "calling",
    "delegated",
    "reply",
    "end",
    "turn",
]

Standing = Literal[
    "given",  # its text is in the conversation, so it is not given again
    "touched",  # the same, and the edit of its code is no news
    "refuted",  # the same, for a rule that the conversation knows to be stale
    "faded",  # it may be given again, and may be believed: after a compaction, or in a fork
    "retracted",  # the conversation knows that it is stale
    "stale",  # it was stale before the conversation touched its file, or is a refuted instruction
    "gone",  # there is nothing more to say about it
]
IN_CONTEXT: tuple[Standing, ...] = ("given", "touched", "refuted")
BELIEVED: tuple[Standing, ...] = (*IN_CONTEXT, "faded")


# The column `owed` holds `Conversation.needs_wakeup`: users' files have it under that name.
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


_Name = Annotated[str, Field(min_length=1, max_length=300)]


class BrainSelector(BaseModel):
    """Which brain a client means, and in which conversation."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    brain: str | None = None
    folder: str | None = Field(default=None, description="An absolute path; finds the brain.")
    conversation: _Name | None = None
    client: _Name | None = Field(default=None, description="The agent's program, as `claude`.")


class AnnouncedCall(BaseModel):
    """A call of one of Gardener's tools that the agent is about to make."""

    tool: str
    arguments: dict[str, Any] = Field(default={})


class ConversationEvent(BrainSelector):
    """What happened in a conversation, in words that belong to no one client."""

    event: Occasion = "turn"
    text: Annotated[str, AfterValidator(_encodable)] = Field(
        "", description="The person's prompt, a subagent's task, the reply, or a turn's subject."
    )
    paths: list[Annotated[str, AfterValidator(_encodable)]] = Field(
        [], max_length=50, description="The files read or edited."
    )
    subagent: bool = Field(False, description="No person speaks in this conversation.")
    parent: _Name | None = Field(None, description="Where a subagent or a fork came from.")
    recalled: dict[str, Annotated[int, Field(ge=0, lt=2**31)]] = Field(
        {}, max_length=200, description="The revisions, by id, that a tool has just shown."
    )
    call: AnnouncedCall | None = None


class Mark(NamedTuple):
    """What a conversation knows of one memory. `shown`: it is being given the text now."""

    id: str
    revision: int
    standing: Standing
    shown: bool = False

    @classmethod
    def of_shown(cls, id: str, revision: int, support: Support | None) -> "Mark":
        """For a memory that is shown with its label, as a tool also shows refuted ones."""
        standings: dict[Support | None, Standing] = {"refuted": "retracted", "touched": "touched"}
        return cls(id, revision, standings.get(support, "given"), shown=True)


@dataclass(frozen=True, slots=True)
class Conversation:
    id: int  # 0 while it cannot be saved
    client: str
    name: str
    is_new: bool = False
    needs_wakeup: bool = False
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
    """The file. A failure in it costs a repeated line or an episode, and no call or retraction.

    Statements are small and nothing waits for the disk, so they run on the event loop.
    """
    return BestEffortDatabase(path, _SCHEMA, failure_event="conversations_not_kept", timeout_s=0)


class _MarkRow(NamedTuple):
    mark: Mark
    project_id: str
    brain: str
    occasion: str
    at: float


class Conversations:
    """The conversations that were seen lately, and their marks."""

    def __init__(self, db: BestEffortDatabase, clock: Clock) -> None:
        self._db = db
        self._clock = clock
        # What the file would not take, as on a full disk: by client and name, then by memory.
        self._unsaved: LRUCache[tuple[str, str], dict[str, _MarkRow]] = LRUCache(MAX_CONVERSATIONS)

    def join(self, client: str, name: str) -> Conversation:
        """Finds or adds a conversation. Names are per client, so no token reaches another's."""
        conversation = self._find(client, name) or self._add(client, name)
        self._save_marks(conversation)
        return conversation

    def save(self, conversation: Conversation) -> None:
        self._db.run(
            "UPDATE conversations SET owed = ?, alerts = ? WHERE id = ?",
            "wakeup" if conversation.needs_wakeup else None,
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
        unsaved = self._unsaved.get((conversation.client, conversation.name), {})
        marks = {row[0]: Mark(*row) for row in rows}
        marks |= {id: row.mark for id, row in unsaved.items() if row.project_id == project_id}
        return {id: mark for id, mark in marks.items() if mark.standing != "gone"}

    def mark(
        self,
        conversation: Conversation,
        marks: Iterable[Mark],
        project_id: str,
        brain: str,
        occasion: str,
    ) -> None:
        now = self._clock().timestamp()
        if rows := {mark.id: _MarkRow(mark, project_id, brain, occasion, now) for mark in marks}:
            self._unsaved.setdefault((conversation.client, conversation.name), {}).update(rows)
            self._save_marks(conversation)

    def save_all_marks(self) -> None:
        for client, name in list(self._unsaved):
            self.join(client, name)

    def inherit(self, conversation: Conversation, parent: str | None) -> None:
        """A fork may believe what its parent did. If that is unknown, it could be any."""
        if parent and self._find(conversation.client, parent):
            self._inherit(conversation, "name = ?3", parent)
        else:
            self._inherit(conversation, "id != ?1")

    def inherit_from_connections(self, conversation: Conversation, started_at: float) -> None:
        """A new MCP connection may carry on the conversation of any earlier one.

        What a hook has reported is left to the hooks, which know their conversation.
        """
        self._inherit(
            conversation,
            "name LIKE 'mcp/%' AND coalesce(given_at, marked_at) < ?3 AND memory NOT IN "
            "(SELECT memory FROM marks JOIN conversations ON id = conversation "
            "WHERE client = ?2 AND occasion = 'tool')",
            started_at,
        )

    def faded_within(self, conversation: Conversation, period: timedelta) -> set[str]:
        rows = self._db.run(
            "SELECT memory FROM marks "
            "WHERE conversation = ? AND standing = 'faded' AND marked_at > ?",
            conversation.id,
            (self._clock() - period).timestamp(),
        )
        return {id for (id,) in rows}

    def compact(self, conversation: Conversation) -> None:
        """A summary may have kept what a memory said, so retractions go on."""
        self._db.run(
            "UPDATE marks SET standing = 'faded' "
            f"WHERE conversation = ? AND standing IN {IN_CONTEXT}",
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

    def _find(self, client: str, name: str) -> Conversation | None:
        now = self._clock().timestamp()
        for id, needs_wakeup, alerts, seen_at in self._db.run(
            "SELECT id, owed, alerts, seen_at FROM conversations WHERE client = ? AND name = ?",
            client,
            name,
        ):
            if abs(now - seen_at) > 60:  # most hooks then write nothing
                self._db.run("UPDATE conversations SET seen_at = ? WHERE id = ?", now, id)
            return Conversation(id, client, name, needs_wakeup=bool(needs_wakeup), alerts=alerts)
        return None

    def _add(self, client: str, name: str) -> Conversation:
        self._db.run(
            "DELETE FROM conversations WHERE id IN "
            "(SELECT id FROM conversations ORDER BY seen_at DESC LIMIT -1 OFFSET ?)",
            MAX_CONVERSATIONS - 1,
        )
        added = self._db.run(
            "INSERT INTO conversations (client, name, seen_at) VALUES (?, ?, ?) RETURNING id",
            client,
            name,
            self._clock().timestamp(),
        )
        return Conversation(added[0][0] if added else 0, client, name, is_new=True)

    def _save_marks(self, conversation: Conversation) -> None:
        key = conversation.client, conversation.name
        if self._db.run_each(
            "INSERT INTO marks VALUES (?1, ?2, ?3, ?4, ?6, ?7, ?8, iif(?5, ?9, NULL), ?9) "
            "ON CONFLICT (conversation, memory) DO UPDATE SET "
            "revision = ?3, standing = ?4, project = ?6, marked_at = ?9, "
            "brain = iif(?5, ?7, brain), occasion = iif(?5, ?8, occasion), "
            "given_at = iif(?5, ?9, given_at) RETURNING 1",
            [(conversation.id, *row.mark, *row[1:]) for row in self._unsaved.get(key, {}).values()],
        ):
            del self._unsaved[key]
            self._db.run(
                "DELETE FROM marks WHERE conversation = ?1 AND memory IN (SELECT memory FROM marks "
                "WHERE conversation = ?1 ORDER BY marked_at DESC LIMIT -1 OFFSET ?2)",
                conversation.id,
                MAX_MARKS,
            )

    def _inherit(self, conversation: Conversation, condition: str, *values: object) -> None:
        """Of two revisions it takes the earlier, whose retraction also gives the later."""
        self.save_all_marks()
        self._db.run(
            "INSERT OR IGNORE INTO marks SELECT ?1, memory, min(revision), 'faded', project, "
            "brain, 'resumed', NULL, max(marked_at) AS latest "
            "FROM marks JOIN conversations ON id = conversation "
            f"WHERE client = ?2 AND standing IN {BELIEVED} AND {condition} "
            f"GROUP BY memory ORDER BY latest DESC LIMIT {MAX_MARKS}",
            conversation.id,
            conversation.client,
            *values,
        )
