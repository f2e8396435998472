"""From an event in a conversation to the block that it is given."""

from dataclasses import dataclass, replace

from brains.callers import Caller
from brains.context import View
from gardener.agents.briefing import Briefing
from gardener.agents.context_block import ContextLine, compose
from gardener.agents.conversations import Conversation, Conversations, Deliveries, Mark
from gardener.agents.events import ConversationEvent
from gardener.clients.missed import take_missed_start
from gardener.daemon.registry import Registry
from gardener.daemon.supervisor import Supervisor

_NO_CONVERSATION = "(none)"
_PATIENCE_S = 1.0  # for the last hook's receipt, and for diffs


@dataclass(frozen=True, slots=True)
class Context:
    text: str = ""  # the marked block, or nothing
    ids: tuple[str, ...] = ()  # of the memories whose text it holds
    receipt: str | None = None  # to send back, once the text has reached the agent


class Injector:
    def __init__(self, registry: Registry, conversations: Conversations) -> None:
        self.deliveries = Deliveries()
        self._registry = registry
        self._conversations = conversations

    def open(self, caller: Caller, event: ConversationEvent) -> Conversation:
        """Notes a fresh start at once, so that a later hook makes up for one that timed out."""
        name = event.conversation or _NO_CONVERSATION
        conversation = self._conversations.join(caller.name, name)
        happened = {event.event, take_missed_start(self._registry.home, name)}
        if "cleared" in happened:
            self._conversations.clear(conversation)
        elif "compacted" in happened:
            self._conversations.compact(conversation)
        elif not (conversation.is_new and "start" in happened):
            return conversation
        conversation = replace(conversation, owed="wakeup")
        self._conversations.save(conversation)
        return conversation

    async def context(
        self,
        supervisor: Supervisor,
        caller: Caller,
        event: ConversationEvent,
        deadline_ms: float | None,
    ) -> Context:
        patience_s = _PATIENCE_S if deadline_ms is None else deadline_ms / 1000 / 3
        name = event.conversation or _NO_CONVERSATION
        id = self._conversations.join(caller.name, name).id
        async with (
            self._registry.use(supervisor.name, caller, deadline_ms=deadline_ms) as view,
            self.deliveries.in_turn(id, min(patience_s, _PATIENCE_S)),
        ):
            conversation = self._conversations.join(caller.name, name)  # as the last hook left it
            return await self._brief(supervisor, view, caller, event, conversation, patience_s)

    async def _brief(
        self,
        supervisor: Supervisor,
        view: View,
        caller: Caller,
        event: ConversationEvent,
        conversation: Conversation,
        patience_s: float,
    ) -> Context:
        viewpoint = await view.viewpoint()
        where = viewpoint.project_id, supervisor.name, event.event
        if event.recalled:
            fates = await view.services.memories.fates(viewpoint, caller, event.recalled)
            shown = [
                Mark.of_shown(fate.id, event.recalled[fate.id], fate.memory.freshness)
                for fate in fates
                if fate.memory
            ]
            self._conversations.mark(conversation, shown, *where)
        marks = self._conversations.marks(conversation, where[0]) if event.conversation else {}
        briefing = Briefing(view, viewpoint, caller, marks)
        if event.event == "turn":  # its block replaces the last one, so it must stand alone
            briefing.allow_repeats()
            conversation = replace(conversation, owed="wakeup")

        lines = await briefing.notices(patience_s, event.paths if event.event == "edited" else ())
        lines += await briefing.governing() if conversation.owed else []
        still_owed = briefing.unchecked
        if event.event in ("prompt", "turn"):
            lines += await briefing.bearing_on(event.text)
        lines += await briefing.anchored_to(event.paths, edited=event.event == "edited")
        if conversation.owed == "wakeup":
            lines = await with_overview(briefing, lines)
        block = compose(lines, supervisor.brain.inject_budget)
        self._conversations.mark(conversation, briefing.quiet_marks, *where)

        def record() -> None:
            self._conversations.mark(conversation, block.marks, *where)
            if conversation.owed:
                owed = replace(conversation, owed="memories" if still_owed else None)
                self._conversations.save(owed)

        ids = tuple(mark.id for mark in block.marks if mark.shown)
        if event.event == "turn" or not block.text:
            record()
            return Context(block.text, ids)
        return Context(block.text, ids, self.deliveries.send(caller.name, conversation.id, record))


async def with_overview(briefing: Briefing, lines: list[ContextLine]) -> list[ContextLine]:
    """The line on alerts goes first, where no budget can squeeze it out. Blocks go last."""
    alerts = await briefing.alerts()
    return [*([ContextLine(alerts)] if alerts else []), *lines, *await briefing.blocks()]
