"""Injection: from an event in a conversation to the block that it is given."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from weakref import WeakValueDictionary

from brains.callers import Caller
from brains.context import Context
from brains.memory.reads import current_statuses
from gardener.agents.briefing import Briefing, ContextLine, compose
from gardener.agents.conversations import Conversation, ConversationEvent, Conversations, Mark
from gardener.agents.rendering import ToolOutput
from gardener.clients.missed import take_missed_start
from gardener.daemon.registry import Registry
from gardener.daemon.supervisor import Supervisor

_NO_CONVERSATION = "(none)"
_PATIENCE_S = 1.0  # for the last hook's receipt, and for diffs
_NEWS_TOKENS = 600
_MOST_UNDER_WAY = 1000


@dataclass(frozen=True, slots=True)
class InjectedContext:
    text: str = ""  # the marked block, or nothing
    ids: tuple[str, ...] = ()  # of the memories whose text it holds
    receipt: str | None = None  # to send back, once the text has reached the agent


class Injector:
    """Makes the blocks for hooks, loops and tools, and records what each conversation got."""

    def __init__(self, registry: Registry, conversations: Conversations) -> None:
        self._deliveries = _Deliveries()
        self._registry = registry
        self._conversations = conversations

    def open(self, caller: Caller, event: ConversationEvent) -> Conversation:
        """The event's conversation. A fresh start is saved at once, as its hook may time out."""
        name = event.conversation or _NO_CONVERSATION
        conversation = self._conversations.join(caller.name, name)
        happened = {event.event, take_missed_start(self._registry.home, name)}
        if "cleared" in happened:
            self._conversations.clear(conversation)
        elif "compacted" in happened:
            self._conversations.compact(conversation)
        elif not (conversation.is_new and "start" in happened):
            return conversation
        conversation = replace(conversation, unsent="wakeup")
        self._conversations.save(conversation)
        return conversation

    async def inject(
        self,
        supervisor: Supervisor,
        caller: Caller,
        event: ConversationEvent,
        deadline_ms: float | None,
    ) -> InjectedContext:
        patience_s = _PATIENCE_S if deadline_ms is None else deadline_ms / 1000 / 3
        name = event.conversation or _NO_CONVERSATION
        id = self._conversations.join(caller.name, name).id
        async with (
            self._registry.use(supervisor.name, caller, deadline_ms=deadline_ms) as context,
            self._deliveries.in_turn(id, min(patience_s, _PATIENCE_S)),
        ):
            conversation = self._conversations.join(caller.name, name)  # as the last hook left it
            return await self._brief(supervisor, context, event, conversation, patience_s)

    def confirm(self, caller: Caller, receipt: str) -> bool:
        """Records a block as given, now that it has reached the agent."""
        return self._deliveries.confirm(caller.name, receipt)

    async def news(
        self, context: Context, brain: str, name: str, tool: str, output: ToolOutput
    ) -> str:
        """The block before a tool's output: retractions, and open alerts if they have changed."""
        conversations, client = self._conversations, context.caller.name
        project_id = (await context.project()).project_id
        async with self._deliveries.in_turn(conversations.join(client, name).id, patience_s=0):
            conversation = conversations.join(client, name)  # as the last call left it
            marks = conversations.marks(conversation, project_id)
            marks |= {mark.id: mark for mark in output.shown if output.wrote}
            briefing = Briefing(context, marks)
            lines, alerts = await briefing.notices(_PATIENCE_S), await briefing.alerts()
            if alerts != conversation.alerts:
                conversations.save(replace(conversation, alerts=alerts))
                lines = [ContextLine(alerts), *lines] if alerts and tool != "wakeup" else lines
            block = compose(lines, _NEWS_TOKENS)
            told = [*briefing.quiet_marks, *output.shown, *block.marks]
            conversations.mark(conversation, told, project_id, brain, tool)
            return block.text

    async def _brief(
        self,
        supervisor: Supervisor,
        context: Context,
        event: ConversationEvent,
        conversation: Conversation,
        patience_s: float,
    ) -> InjectedContext:
        where = (await context.project()).project_id, supervisor.name, event.event
        if event.recalled:
            statuses = await current_statuses(context, event.recalled)
            shown = [
                Mark.of_shown(each.id, event.recalled[each.id], each.memory.freshness)
                for each in statuses
                if each.memory
            ]
            self._conversations.mark(conversation, shown, *where)
        marks = self._conversations.marks(conversation, where[0]) if event.conversation else {}
        briefing = Briefing(context, marks)
        if event.event == "turn":  # its block replaces the last one, so it must stand alone
            briefing.allow_repeats()
            conversation = replace(conversation, unsent="wakeup")

        lines = await briefing.notices(patience_s, event.paths if event.event == "edited" else ())
        lines += await briefing.governing() if conversation.unsent else []
        held_back = briefing.unchecked
        if event.event in ("prompt", "turn"):
            lines += await briefing.relevant_to(event.text)
        lines += await briefing.anchored_to(event.paths, edited=event.event == "edited")
        if conversation.unsent == "wakeup":
            lines = await briefing.with_overview(lines)
        block = compose(lines, supervisor.brain.inject_budget)
        self._conversations.mark(conversation, briefing.quiet_marks, *where)

        def record() -> None:
            self._conversations.mark(conversation, block.marks, *where)
            if conversation.unsent:
                unsent = replace(conversation, unsent="memories" if held_back else None)
                self._conversations.save(unsent)

        ids = tuple(mark.id for mark in block.marks if mark.shown)
        if event.event == "turn" or not block.text:
            record()
            return InjectedContext(block.text, ids)
        receipt = self._deliveries.send(context.caller.name, conversation.id, record)
        return InjectedContext(block.text, ids, receipt)


@dataclass
class _Delivery:
    client: str
    conversation: int
    record: Callable[[], None]
    awaited: bool = False
    confirmed: asyncio.Event = field(default_factory=asyncio.Event)


class _Deliveries:
    """Blocks on their way to an agent. Nothing counts as given until its receipt is back."""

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
