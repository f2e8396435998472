"""Learning from conversations, by the brain's `learn` setting. The tiers exclude each other."""

import asyncio
from contextlib import suppress
from datetime import timedelta

from sqlalchemy import select

from brains.callers import Caller
from brains.clock import Clock
from brains.errors import InvalidInput, NotFound, Unavailable
from brains.ledger.tables.core import audit
from brains.memory.judges.safety import judge_safety
from brains.memory.model import Draft
from brains.memory.records import text_digest
from gardener.server.agents.conversations import Conversation
from gardener.server.agents.episodes import Episodes, abridged
from gardener.server.agents.events import Event
from gardener.server.agents.notebook import Notebook
from gardener.server.agents.teachings import teachings_in
from gardener.tending.registry import Registry
from gardener.tending.supervisor import Supervisor

MAX_TEACHINGS = 3  # of one conversation
ABANDONED_AFTER = timedelta(hours=6)  # a client that crashes never says that it has ended

_HOLD = "It was learned from a conversation."


class Learner:
    def __init__(self, registry: Registry, notebook: Notebook, clock: Clock) -> None:
        self.episodes = Episodes(notebook, clock)
        self._registry = registry
        self._notebook = notebook
        self._clock = clock
        self._in_order = asyncio.Lock()
        self._purges_seen_to = 0

    async def hear(self, supervisor: Supervisor, conversation: Conversation, event: Event) -> None:
        tier = supervisor.brain.learn
        async with self._in_order:
            if event.event == "end":
                await self._submit("conversation = ?", conversation.id)
            elif tier != "capture":
                self.episodes.abandon(conversation)
            elif event.event == "reply":
                self.episodes.finish(conversation, await asyncio.to_thread(abridged, event.text))
            else:
                prompt = await asyncio.to_thread(abridged, event.text)
                self.episodes.begin(conversation, await supervisor.membership.project_id(), prompt)
            if event.event == "prompt" and tier in ("batch", "full"):
                await self._collect(supervisor, conversation, event.text)
                if tier == "full":
                    await self._submit("conversation = ?", conversation.id)

    async def submit_abandoned(self) -> None:
        async with self._in_order:
            await self._submit("seen_at < ?", (self._clock() - ABANDONED_AFTER).timestamp())

    async def follow_purges(self) -> None:
        """A purged text may be in any words of its project from before, so all of those go."""
        holds_text = "SELECT 1 FROM episodes UNION ALL SELECT 1 FROM teachings WHERE text NOT NULL"
        if not self._notebook.run(f"{holds_text} LIMIT 1"):
            return
        ledger = self._registry.commons.ledger
        sequence = await ledger.sequence()
        purges = select(audit.c.project_id, audit.c.at).where(
            audit.c.sequence > self._purges_seen_to, audit.c.action == "memory.purge"
        )
        async with ledger.reading() as connection:
            rows = [(project, at.timestamp()) for project, at in await connection.execute(purges)]
        before = "WHERE project = ? AND at <= ?"
        self._notebook.run_each(f"DELETE FROM episodes {before}", rows)
        self._notebook.run_each(f"UPDATE teachings SET text = NULL {before}", rows)
        self._purges_seen_to = sequence

    async def _collect(self, supervisor: Supervisor, conversation: Conversation, text: str) -> None:
        def redacted() -> list[str]:
            return [judge_safety(each)[0] for each in teachings_in(text)[: 10 * MAX_TEACHINGS]]

        project_id, now = await supervisor.membership.project_id(), self._clock().timestamp()
        self._notebook.run_each(
            "INSERT OR IGNORE INTO teachings SELECT ?1, ?2, ?3, ?4, ?5, ?6 "
            f"WHERE (SELECT count(*) FROM teachings WHERE conversation = ?1) < {MAX_TEACHINGS}",
            [
                (
                    conversation.id,
                    text_digest(each.rstrip(".!")),
                    project_id,
                    supervisor.name,
                    now,
                    each,
                )
                for each in await asyncio.to_thread(redacted)
            ],
        )

    async def _submit(self, condition: str, value: float) -> None:
        """Sends waiting teachings to the gate. Only their digests stay, to know a repeat by."""
        for row, client, project_id, brain, text in self._notebook.run(
            "SELECT teachings.rowid, client, project, brain, text FROM teachings JOIN "
            f"conversations ON id = conversation WHERE text NOT NULL AND {condition} ORDER BY 1",
            value,
        ):
            with suppress(Unavailable):  # it goes on waiting
                with suppress(InvalidInput, NotFound):
                    await self._remember(Caller(client), project_id, brain, text)
                self._notebook.run("UPDATE teachings SET text = NULL WHERE rowid = ?", row)

    async def _remember(self, author: Caller, project_id: str, brain: str, text: str) -> None:
        """As an agent's write, whoever's token the hook had: no person has seen the result."""
        supervisor = await self._still_learning(author, project_id, brain)
        if supervisor is None:
            return
        hold = _HOLD if supervisor.brain.learn == "batch" else None
        async with self._registry.use(supervisor.name, author) as view:
            draft = Draft(text, origin="learned", hold=hold)
            await view.commons.memories.remember(await view.viewpoint(), author, draft)

    async def _still_learning(
        self, author: Caller, project_id: str, brain: str
    ) -> Supervisor | None:
        """The brain, or another of its project: a worktree may go when its conversation ends."""
        supervisors = await self._registry.visible_to(author)
        for supervisor in sorted(supervisors, key=lambda each: each.name != brain):
            if await supervisor.membership.project_id() == project_id:
                return supervisor if supervisor.brain.learn in ("batch", "full") else None
        return None
