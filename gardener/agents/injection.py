"""Injection: from an event in a conversation to the block that it is given."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta
from weakref import WeakValueDictionary

from cachetools import TTLCache

from brains.callers import Caller
from brains.context import Context
from brains.memory.reads import current_statuses
from gardener.agents.briefing import Briefing, ContextLine, compose
from gardener.agents.conversations import (
    BELIEVED,
    SHARED_CONVERSATION,
    Conversation,
    ConversationEvent,
    Conversations,
    Mark,
)
from gardener.agents.rendering import ToolOutput
from gardener.clients.missed import take_missed_start
from gardener.daemon.registry import Registry
from gardener.daemon.supervisor import Supervisor

_NO_CONVERSATION = "(none)"
_PATIENCE_S = 1.0  # for the last hook's receipt, and for diffs
NEWS_TOKENS = 600
_MOST_UNDER_WAY = 1000
_REPEATED_FOR = timedelta(days=1)  # a retraction to clients that cannot be told apart
_TASK_WAITS_S = 600  # for its subagent, which a person may have to allow first
_MOST_TASKS = 10  # of one conversation


@dataclass(frozen=True, slots=True)
class InjectedContext:
    text: str = ""  # the marked block, or nothing
    ids: tuple[str, ...] = ()  # of the memories whose text it holds
    receipt: str | None = None  # to send back, once the text has reached the agent


@dataclass
class _Delegation:
    """Tasks whose subagents are starting. No client says which is whose, so each gets them all."""

    tasks: list[str] = field(default_factory=list)
    started: int = 0


class Injector:
    """Makes the blocks for hooks, loops and tools, and records what each conversation got."""

    def __init__(self, registry: Registry, conversations: Conversations) -> None:
        self._deliveries = _Deliveries()
        self._registry = registry
        self._conversations = conversations
        self._delegations: TTLCache[tuple[str, str | None], _Delegation] = TTLCache(
            _MOST_UNDER_WAY, _TASK_WAITS_S
        )

    def open(self, caller: Caller, event: ConversationEvent) -> Conversation:
        """The event's conversation. A fresh start is saved at once, as its hook may time out."""
        name = event.conversation or _NO_CONVERSATION
        conversation = self._conversations.join(caller.name, name)
        happened = {event.event, take_missed_start(self._registry.home, name)}
        maybe_forked = event.parent and "start" not in happened  # its first hook gave up
        if conversation.is_new and (maybe_forked or happened & {"resumed", "compacted"}):
            self._conversations.inherit(conversation, event.parent)
        if "cleared" in happened:
            self._conversations.clear(conversation)
        elif "compacted" in happened:
            self._conversations.compact(conversation)
        elif not (conversation.is_new and happened & {"start", "resumed"}):
            return conversation
        conversation = replace(conversation, needs_wakeup=True)
        self._conversations.save(conversation)
        return conversation

    def delegate(self, caller: Caller, event: ConversationEvent) -> None:
        """Keeps a task for the subagent that is about to start."""
        key = caller.name, event.conversation
        delegation = self._delegations.get(key) or _Delegation()
        delegation.tasks = [*delegation.tasks, event.text][-_MOST_TASKS:]
        self._delegations[key] = delegation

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
    ) -> InjectedContext:
        """The block before a tool's output: retractions, and open alerts if they have changed."""
        conversations, client = self._conversations, context.caller.name
        where = (await context.project()).project_id, brain, tool
        async with self._deliveries.in_turn(conversations.join(client, name).id, patience_s=0):
            conversation = conversations.join(client, name)  # as the last call left it
            held = conversations.marks(conversation, where[0])
            briefing = Briefing(context, held | {m.id: m for m in output.shown if output.wrote})
            lines = await briefing.notices(_PATIENCE_S)
            # Each write that settles a memory changes the count, which can wait for the next read.
            alerts = conversation.alerts if output.wrote else await briefing.alerts()
            outdated = {line.mark.id for line in lines if line.mark}
            if alerts and alerts != conversation.alerts and tool != "wakeup":
                lines = [ContextLine(alerts), *lines]
            block = compose(lines, NEWS_TOKENS)
            told = [*briefing.quiet_marks, *output.shown, *block.marks]
            if name == SHARED_CONVERSATION:
                repeating = conversations.faded_within(conversation, _REPEATED_FOR)
                told = _still_repeated(told, held, outdated, repeating)
            # A call that is cancelled may have shown these too. It cannot have retracted any.
            conversations.mark(conversation, (m for m in told if m.id not in held), *where)

            def record() -> None:
                conversations.mark(conversation, (m for m in told if m.id in held), *where)
                if alerts != conversation.alerts:
                    conversations.save(replace(conversation, alerts=alerts))

            if not block.text:
                record()
                return InjectedContext()
            return InjectedContext(block.text, (), self._deliveries.send(conversation, record))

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
                Mark.of_shown(each.id, event.recalled[each.id], each.memory.support)
                for each in statuses
                if each.memory
            ]
            self._conversations.mark(conversation, shown, *where)
        marks = self._conversations.marks(conversation, where[0]) if event.conversation else {}
        main = self._registry.supervisors.get(supervisor.brain.worktree_of or "", supervisor)
        briefing = Briefing(context, marks, event.client, main.roots[0].path)
        if event.event == "turn":  # its block replaces the last one, so it must stand alone
            briefing.allow_repeats()
        # One that cannot be saved has no record of its start but this event.
        unsaved_start = conversation.is_new and event.event in ("start", "resumed", "compacted")
        waking = conversation.needs_wakeup or unsaved_start or event.event == "turn"

        edited = event.paths if event.event == "edited" else ()
        at_work = event.event in ("file", "edited", "tool")
        lines = await briefing.notices(patience_s, edited, at_work=at_work)
        lines += await briefing.governing() if waking else []
        places = [event.folder or "", *event.paths]
        lines += await briefing.refuted_instructions(places, patience_s, waking=waking)
        for subject in self._subjects(conversation, event):
            lines += await briefing.relevant_to(subject)
        lines += await briefing.anchored_to(event.paths, edited=bool(edited))
        if waking:
            lines = await briefing.with_overview(lines)
        block = compose(lines, supervisor.brain.inject_budget)
        # A hook can print its block and then run out of time for the receipt.
        believed = [Mark(m.id, m.revision, "faded") for m in block.marks if m.shown]
        ahead = [*briefing.quiet_marks, *(mark for mark in believed if mark.id not in marks)]
        self._conversations.mark(conversation, ahead, *where)

        def record() -> None:
            self._conversations.mark(conversation, block.marks, *where)
            if conversation.needs_wakeup:
                self._conversations.save(replace(conversation, needs_wakeup=False))

        ids = tuple(mark.id for mark in believed)
        if event.event == "turn" or not block.text:
            record()
            return InjectedContext(block.text, ids)
        return InjectedContext(block.text, ids, self._deliveries.send(conversation, record))

    def _subjects(self, conversation: Conversation, event: ConversationEvent) -> list[str]:
        """The texts whose relevant memories an event brings: a prompt, or a subagent's task."""
        if event.event in ("prompt", "turn"):
            return [event.text]
        if event.event not in ("start", "resumed"):
            return []
        key = conversation.client, event.parent
        if event.text or not event.parent or key not in self._delegations:
            return [event.text]
        delegation = self._delegations[key]
        delegation.started += 1
        if delegation.started >= len(delegation.tasks):
            del self._delegations[key]
        return delegation.tasks


def _still_repeated(
    told: Sequence[Mark],
    held: Mapping[str, Mark],
    outdated: Collection[str],
    repeating: Collection[str],
) -> list[Mark]:
    """What to record where one client's hearing a retraction does not mean that all have.

    When it is first said, the old mark only fades. That brings it up again, until it has been
    faded for too long to be among those `repeating`.
    """
    marks = {
        id: mark._replace(standing="given")  # it holds again, so its time starts anew
        for id, mark in held.items()
        if mark.standing == "faded" and id not in outdated
    }
    for mark in told:
        old = held.get(mark.id)
        if (
            old is None
            or old.standing not in BELIEVED
            or (mark.revision == old.revision and mark.standing in ("given", "touched"))
        ):
            marks[mark.id] = mark
        elif old.standing != "faded":
            marks[mark.id] = old._replace(standing="faded")
        elif mark.id in repeating:
            marks.pop(mark.id, None)
        else:
            marks[mark.id] = mark
    return list(marks.values())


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

    def send(self, conversation: Conversation, record: Callable[[], None]) -> str:
        receipt = secrets.token_hex(8)
        self._under_way[receipt] = _Delivery(conversation.client, conversation.id, record)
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
