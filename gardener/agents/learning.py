"""Learning from conversations, by the brain's `learn` setting. The tiers exclude each other.

A teaching is a sentence in which a person asks for something to be remembered.
"""

import asyncio
import re
from contextlib import suppress
from datetime import timedelta

from sqlalchemy import select

from brains.callers import Caller
from brains.clock import Clock
from brains.database import BestEffortDatabase
from brains.errors import InvalidInput, NotFound, Unavailable
from brains.ledger.tables import audit
from brains.markers import without_recalled_text
from brains.memory.checks.safety import check_safety
from brains.memory.model import Draft, text_digest
from brains.memory.writes import remember
from gardener.agents.conversations import Conversation, ConversationEvent
from gardener.agents.episodes import EpisodeStore, abridged
from gardener.daemon.registry import Registry
from gardener.daemon.supervisor import Supervisor

MAX_TEACHINGS = 3  # of one conversation
ABANDONED_AFTER = timedelta(hours=6)  # a client that crashes never says that it has ended

_HOLD = "It was learned from a conversation."


class Learner:
    """Keeps episodes, or collects teachings and sends them to the gate."""

    def __init__(self, registry: Registry, db: BestEffortDatabase, clock: Clock) -> None:
        self.episodes = EpisodeStore(db, clock)
        self._registry = registry
        self._db = db
        self._clock = clock
        self._in_order = asyncio.Lock()
        self._purges_seen_to = 0

    async def learn(
        self, supervisor: Supervisor, conversation: Conversation, event: ConversationEvent
    ) -> None:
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
                self.episodes.begin(conversation, await supervisor.project.project_id(), prompt)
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
        if not self._db.run(f"{holds_text} LIMIT 1"):
            return
        ledger = self._registry.services.ledger
        sequence = await ledger.sequence()
        purges = select(audit.c.project_id, audit.c.at).where(
            audit.c.sequence > self._purges_seen_to, audit.c.action == "memory.purge"
        )
        async with ledger.reading() as connection:
            rows = [(project, at.timestamp()) for project, at in await connection.execute(purges)]
        before = "WHERE project = ? AND at <= ?"
        self._db.run_each(f"DELETE FROM episodes {before}", rows)
        self._db.run_each(f"UPDATE teachings SET text = NULL {before}", rows)
        self._purges_seen_to = sequence

    async def _collect(self, supervisor: Supervisor, conversation: Conversation, text: str) -> None:
        def redacted() -> list[str]:
            return [check_safety(each)[0] for each in teachings_in(text)[: 10 * MAX_TEACHINGS]]

        project_id, now = await supervisor.project.project_id(), self._clock().timestamp()
        self._db.run_each(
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
        for row, client, project_id, brain, text in self._db.run(
            "SELECT teachings.rowid, client, project, brain, text FROM teachings JOIN "
            f"conversations ON id = conversation WHERE text NOT NULL AND {condition} ORDER BY 1",
            value,
        ):
            with suppress(Unavailable):  # it goes on waiting
                with suppress(InvalidInput, NotFound):
                    await self._remember(Caller(client), project_id, brain, text)
                self._db.run("UPDATE teachings SET text = NULL WHERE rowid = ?", row)

    async def _remember(self, author: Caller, project_id: str, brain: str, text: str) -> None:
        """As an agent's write, whoever's token the hook had: no person has seen the result."""
        supervisor = await self._still_learning(author, project_id, brain)
        if supervisor is None:
            return
        hold = _HOLD if supervisor.brain.learn == "batch" else None
        async with self._registry.use(supervisor.name, author) as context:
            await remember(context, Draft(text, origin="learned", hold=hold))

    async def _still_learning(
        self, author: Caller, project_id: str, brain: str
    ) -> Supervisor | None:
        """The brain, or another of its project: a worktree may go when its conversation ends."""
        supervisors = await self._registry.visible_to(author)
        for supervisor in sorted(supervisors, key=lambda each: each.name != brain):
            if await supervisor.project.project_id() == project_id:
                return supervisor if supervisor.brain.learn in ("batch", "full") else None
        return None


# Finding teachings. A frame is an opening such as "remember that" or "from now on".

_LONGEST = 500  # characters; a longer "sentence" was pasted
_LONGEST_MESSAGE = 50_000
_FEWEST_WORDS = 2

_FENCED = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1[^\n]*$|\Z)", re.MULTILINE | re.DOTALL)
# Clients put tools' output, notifications and selections into the prompt between tags.
_TAGGED = re.compile(
    r"<([a-z]+(?:[-_][a-z]+)+)\b[^<>]*>.*?(?:</\1>|\Z)|^<([a-z]+)\b[^<>]*>.*?</\2>",
    re.MULTILINE | re.DOTALL,
)
_STRING = re.compile(r"(\"\"\"|''').*?\1|/\*\s.*?\*/|<!--.*?-->", re.DOTALL)
_QUOTED_LINE = re.compile(r"\s{4}|\t|\s*(?:[>#$|+;%@\[{]|//|/\*|--|\d+[:\t→]|\S+:\d+:)")
_CODE_LINE = re.compile(r"\s(?:#|//)\s|\w\('|^\s*[\w.]+ = |^\s*(?:ERROR|WARN(?:ING)?|INFO|DEBUG)\b")
_BULLET = re.compile(r"\s*(?:[-*•]|\d+[.)])\s+")
_PROTECTED = re.compile(r"`[^`\n]*`|\"[^\"\n]*\"|“[^”\n]*”|\b(?:e\.g|i\.e|etc|vs)\.")
_SENTENCE_END = re.compile(r"[.!?]+(?=\s|$)")

_COURTESY = r"(?:(?:ok(?:ay)?|and|also|but|so|oh|no|btw|by the way|please|just|thanks)\b[,:]?\s+)*"
_FRAME = re.compile(
    _COURTESY + r"(?:"
    r"(?:always\s+)?(?:remember|keep in mind|bear in mind|(?:don['’]t|do not|never) forget)"
    r"(?:\s+(?:this|for (?:next time|the future)))?"
    r"(?:\s*[:,]|\s+that\b[:,]?|\s+(?=we\s|to (?:always|never)\s))"
    r"|(?:from now on|from here on(?: out)?|going forwards?|in (?:the )?future,"
    r"|for future reference)\s*[:,]?"
    r")\s*(?:please\s+)?(?:to\s+(?=always|never))?",
    re.IGNORECASE,
)
_CLOSING_FRAME = re.compile(r",?\s+(?:from now on|going forwards?)(?=[.!]*$)", re.IGNORECASE)
_ORDER = re.compile(_COURTESY + r"(?=(?:always|never|use|prefer|don['’]t|do not|we)\b)", re.I)


def teachings_in(message: str) -> list[str]:
    """Each is a sentence of the person's own prose that opens with a frame, less the frame."""
    found = []
    for sentence in _sentences(_own_words(message[:_LONGEST_MESSAGE])):
        if len(sentence) > _LONGEST or "?" in sentence[-3:]:
            continue
        taught = _unframed(sentence)
        if taught and len(taught.split()) >= _FEWEST_WORDS:
            found.append(taught)
    return found


def _unframed(sentence: str) -> str | None:
    if frame := _FRAME.match(sentence):
        rest = sentence[frame.end() :]
        return _unframed(rest) or rest  # "Remember that from now on we…"
    order = _ORDER.match(sentence)
    if order and _CLOSING_FRAME.search(sentence):
        return _CLOSING_FRAME.sub("", sentence[order.end() :])
    return None


def _own_words(message: str) -> list[str]:
    """The paragraphs and list items that are left without code, quotations and recalled text."""
    text = without_recalled_text(message.replace("\r\n", "\n"))
    for pasted in (_FENCED, _TAGGED, _STRING):
        text = pasted.sub("\n\n", text)
    paragraphs = [""]
    for line in text.split("\n"):
        if not line.strip() or _QUOTED_LINE.match(line) or _CODE_LINE.search(line):
            paragraphs.append("")
        elif line.lstrip()[0].islower() and not _FRAME.match(line.lstrip()):  # it was wrapped
            paragraphs[-1] += f" {line.strip()}"
        else:
            bullet = _BULLET.match(line)
            paragraphs.append(line[bullet.end() if bullet else 0 :].strip())
    return paragraphs


def _sentences(paragraphs: list[str]) -> list[str]:
    sentences = []
    for paragraph in paragraphs:
        masked = _PROTECTED.sub(lambda found: "x" * len(found[0]), paragraph)
        ends = [found.end() for found in _SENTENCE_END.finditer(masked)]
        for start, end in zip([0, *ends], [*ends, len(paragraph)], strict=True):
            sentences.append(paragraph[start:end].strip())
    return sentences
