"""Which memories each conversation was given: ids and revisions, never their text."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple
from weakref import WeakValueDictionary

from brains.anchors.evidence import STALE, Freshness
from brains.clock import Clock
from brains.memory.model import Page
from gardener.agents.conversation_db import ConversationDb

KEPT_FOR = timedelta(days=30)
MAX_CONVERSATIONS = 2000
MAX_MARKS = 500  # of one conversation

Standing = Literal[
    "given",  # its text is in the conversation, so it is not given again
    "faded",  # it may be given again, and may still be believed: after a compaction
    "retracted",  # the conversation knows that it is stale
    "stale",  # it was stale before the conversation touched its file, and was never given
    "gone",  # there is nothing more to say about it
]
Owed = Literal["wakeup", "memories"]  # all of a wakeup, or its memories that could not be checked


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
    owed: Owed | None = None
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


class Conversations:
    def __init__(self, notebook: ConversationDb, clock: Clock) -> None:
        self._notebook = notebook
        self._clock = clock

    def join(self, client: str, name: str) -> Conversation:
        """Names are per client, so that no token can read or spoil another's conversation."""
        now = self._clock().timestamp()
        for id, owed, alerts, seen_at in self._notebook.run(
            "SELECT id, owed, alerts, seen_at FROM conversations WHERE client = ? AND name = ?",
            client,
            name,
        ):
            if abs(now - seen_at) > 60:  # most hooks then write nothing
                self._notebook.run("UPDATE conversations SET seen_at = ? WHERE id = ?", now, id)
            return Conversation(id, False, owed, alerts)
        self._notebook.run(
            "DELETE FROM conversations WHERE id IN "
            "(SELECT id FROM conversations ORDER BY seen_at DESC LIMIT -1 OFFSET ?)",
            MAX_CONVERSATIONS - 1,
        )
        self._notebook.run(
            "INSERT INTO conversations (client, name, seen_at) VALUES (?, ?, ?)", client, name, now
        )
        added = self._notebook.run("SELECT last_insert_rowid()")
        return Conversation(added[0][0] if added else 0, is_new=True)

    def save(self, conversation: Conversation) -> None:
        self._notebook.run(
            "UPDATE conversations SET owed = ?, alerts = ? WHERE id = ?",
            conversation.owed,
            conversation.alerts,
            conversation.id,
        )

    def marks(self, conversation: Conversation, project_id: str) -> dict[str, Mark]:
        rows = self._notebook.run(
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
        self._notebook.run_each(
            "INSERT INTO marks VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, iif(?8, ?9, NULL), ?9) "
            "ON CONFLICT (conversation, memory) DO UPDATE SET "
            "revision = ?3, standing = ?4, project = ?5, marked_at = ?9, "
            "brain = iif(?8, ?6, brain), occasion = iif(?8, ?7, occasion), "
            "given_at = iif(?8, ?9, given_at)",
            rows,
        )
        self._notebook.run(
            "DELETE FROM marks WHERE conversation = ?1 AND memory IN (SELECT memory FROM marks "
            "WHERE conversation = ?1 ORDER BY marked_at DESC LIMIT -1 OFFSET ?2)",
            conversation.id,
            MAX_MARKS,
        )

    def compact(self, conversation: Conversation) -> None:
        """A summary may have kept what a memory said, so retractions go on."""
        self._notebook.run(
            "UPDATE marks SET standing = 'faded' WHERE conversation = ? AND standing = 'given'",
            conversation.id,
        )

    def clear(self, conversation: Conversation) -> None:
        self._notebook.run(
            "UPDATE marks SET standing = 'gone' WHERE conversation = ?", conversation.id
        )

    def injections(
        self, project_id: str, memory_id: str | None = None, *, limit: int = 100, offset: int = 0
    ) -> Page[Injection]:
        """Newest first. It is for operators: the door checks that."""
        found = (
            "FROM marks JOIN conversations ON conversations.id = conversation WHERE project = ?1 "
            f"AND given_at IS NOT NULL AND {'memory = ?2' if memory_id else '?2 IS NULL'}"
        )
        asked = project_id, memory_id or None
        rows = self._notebook.run(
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
        counted = self._notebook.run(f"SELECT count(*) {found}", *asked)
        return Page(items, counted[0][0] if counted else 0)

    def expire(self) -> None:
        oldest = (self._clock() - KEPT_FOR).timestamp()
        self._notebook.run("DELETE FROM conversations WHERE seen_at < ?", oldest)


# MERGED Blocks on their way to a conversation. Nothing counts as given until its receipt is back.

_MOST_UNDER_WAY = 1000


@dataclass
class _Delivery:
    client: str
    conversation: int
    record: Callable[[], None]
    awaited: bool = False
    confirmed: asyncio.Event = field(default_factory=asyncio.Event)


class Deliveries:
    def __init__(self) -> None:
        self._under_way: dict[str, _Delivery] = {}
        self._turns: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()

    @asynccontextmanager
    async def in_turn(self, conversation: int, patience_s: float) -> AsyncIterator[None]:
        """Hooks of parallel tool calls queue here, or each of them would say the same."""
        async with self._turns.setdefault(conversation, asyncio.Lock()):
            for delivery in list(self._under_way.values()):
                if delivery.conversation == conversation and not delivery.awaited:
                    delivery.awaited = True
                    with suppress(TimeoutError):
                        await asyncio.wait_for(delivery.confirmed.wait(), patience_s)
            yield

    def send(self, client: str, conversation: int, record: Callable[[], None]) -> str:
        receipt = secrets.token_hex(8)
        self._under_way[receipt] = _Delivery(client, conversation, record)
        if len(self._under_way) > _MOST_UNDER_WAY:
            del self._under_way[next(iter(self._under_way))]
        return receipt

    def confirm(self, client: str, receipt: str) -> bool:
        delivery = self._under_way.get(receipt)
        if delivery is None or delivery.client != client:
            return False
        del self._under_way[receipt]
        delivery.record()
        delivery.confirmed.set()
        return True
