"""Episodes: a short, redacted record of each turn, searched on request, and never injected."""

import asyncio
from dataclasses import dataclass
from datetime import UTC, datetime

from brains.callers import Caller
from brains.clock import Clock
from brains.database import BestEffortDatabase
from brains.index.terms import count_terms, query_terms
from brains.markers import without_recalled_text
from brains.memory.checks.safety import check_safety
from gardener.agents.conversations import Conversation
from gardener.wording import shortened

MAX_EPISODES = 2000  # of one project
_KEPT_CHARACTERS = 400
_READ_CHARACTERS = 8000  # far past what is kept, so that no secret is cut before it is known


@dataclass(frozen=True, slots=True)
class Episode:
    client: str
    conversation: str
    at: datetime
    prompt: str
    reply: str | None  # None for a turn that failed, was interrupted or is under way


def abridged(text: str) -> str:
    redacted, _ = check_safety(without_recalled_text(text)[:_READ_CHARACTERS].replace("\0", ""))
    return shortened(" ".join(redacted.split()), _KEPT_CHARACTERS)


class EpisodeStore:
    def __init__(self, db: BestEffortDatabase, clock: Clock) -> None:
        self._db = db
        self._clock = clock

    def begin(self, conversation: Conversation, project_id: str, prompt: str) -> None:
        self.abandon(conversation)
        self._db.run(
            "INSERT INTO episodes VALUES (NULL, ?, ?, ?, ?, NULL, 1)",
            conversation.id,
            project_id,
            self._clock().timestamp(),
            prompt,
        )
        self._db.run(
            "DELETE FROM episodes WHERE id IN "
            "(SELECT id FROM episodes WHERE project = ? ORDER BY id DESC LIMIT -1 OFFSET ?)",
            project_id,
            MAX_EPISODES,
        )

    def finish(self, conversation: Conversation, reply: str) -> None:
        """After a failed turn, the last message that a client has is the reply before it."""
        self._db.run(
            "UPDATE episodes SET open = 0, reply = nullif(nullif(?2, ''), (SELECT reply FROM "
            "episodes WHERE conversation = ?1 AND reply IS NOT NULL ORDER BY id DESC LIMIT 1)) "
            "WHERE conversation = ?1 AND open",
            conversation.id,
            reply,
        )

    def abandon(self, conversation: Conversation) -> None:
        self.finish(conversation, "")

    async def search(self, project_id: str, caller: Caller, query: str) -> list[Episode]:
        """The caller's own, or for an operator everyone's. Without a query, newest first."""
        rows = self._db.run(
            "SELECT client, name, at, prompt, reply FROM episodes "
            "JOIN conversations ON conversations.id = conversation "
            "WHERE project = ? AND (client = ? OR ?) ORDER BY episodes.id DESC",
            project_id,
            caller.name,
            caller.is_operator,
        )
        episodes = [
            Episode(client, name, datetime.fromtimestamp(at, UTC), prompt, reply)
            for client, name, at, prompt, reply in rows
        ]
        return await asyncio.to_thread(_matching, episodes, query)


def _matching(episodes: list[Episode], query: str) -> list[Episode]:
    """Those that hold most of the query come first, the rarer words counting for more."""
    wanted = set(query_terms(query))
    if not wanted:
        return episodes
    held = [wanted & count_terms(f"{each.prompt} {each.reply or ''}").keys() for each in episodes]
    spread = {term: sum(term in each for each in held) for term in wanted}
    scores = [sum(1 / spread[term] for term in each) for each in held]
    ranked = sorted(zip(scores, episodes, strict=True), key=lambda each: -each[0])
    return [episode for score, episode in ranked if score]
