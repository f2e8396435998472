"""The daemon's side of every client: one object that hooks, loops and MCP tools all go through."""

import asyncio
import json
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial

from cachetools import LRUCache, TTLCache

from brains.callers import DAEMON, Caller
from brains.clock import Clock, utc_now
from brains.errors import Forbidden, InvalidInput, NotFound
from brains.ledger.ledger import Transaction
from gardener.agents.conversations import (
    MAX_CONVERSATIONS,
    SHARED_CONVERSATION,
    AnnouncedCall,
    BrainSelector,
    ConversationEvent,
    Conversations,
    conversation_db,
)
from gardener.agents.injection import InjectedContext, Injector
from gardener.agents.learning import Learner
from gardener.daemon.daemon import Daemon
from gardener.daemon.schedules import Job, contained
from gardener.daemon.supervisor import Supervisor

_SWEEP_INTERVAL_S = 60
_GRACE_S = 5  # for learning that is under way at a stop
_CALL_WAITS_S = 600  # after its announcement, since a person may have to allow it first


class Agents:
    """The conversations of one daemon, with what is injected into them and learned from them."""

    def __init__(self, daemon: Daemon, clock: Clock = utc_now) -> None:
        self.daemon = daemon
        self._db = conversation_db(daemon.home.state / "conversations.db")
        self.conversations = Conversations(self._db, clock)
        self.injector = Injector(daemon.registry, self.conversations)
        self.learner = Learner(daemon.registry, self._db, clock)
        self.episodes = self.learner.episodes
        self._tasks: set[asyncio.Task[None]] = set()
        # Where agents are: by the call that a hook announced, and then by the MCP conversation.
        self._announced: TTLCache[str, str] = TTLCache(MAX_CONVERSATIONS, _CALL_WAITS_S)
        self._folders: LRUCache[tuple[str, str | None], str] = LRUCache(MAX_CONVERSATIONS)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        listeners = self.daemon.services.ledger.listeners
        listeners.append(self._ledger_changed)
        self.daemon.schedules.every(_SWEEP_INTERVAL_S, "conversations", self.sweep)
        try:
            yield
        finally:
            listeners.remove(self._ledger_changed)
            if self._tasks:
                for task in (await asyncio.wait(self._tasks, timeout=_GRACE_S))[1]:
                    task.cancel()
            self.conversations.save_all_marks()
            self._db.close()

    async def handle(
        self, caller: Caller, event: ConversationEvent, deadline_ms: float | None
    ) -> InjectedContext:
        """Answers one event with its block, and learns from it."""
        if event.event == "calling":
            if event.call and event.folder:
                self._announced[_call_key(caller, event.call)] = event.folder
            return InjectedContext()
        if event.event == "delegated":
            self.injector.delegate(caller, event)
            return InjectedContext()
        supervisor = await self.brain_for(caller, event)
        if event.paths:  # the file may be in another worktree than the agent is
            supervisor = await self._checkout_at(
                os.path.dirname(event.paths[0]), supervisor, caller
            )
        brain, injected = supervisor.brain, InjectedContext()
        if not brain.inject and brain.learn == "off":
            return injected
        conversation = self.injector.open(caller, event)
        try:
            if brain.inject and event.event not in ("reply", "end"):
                injected = await self.injector.inject(supervisor, caller, event, deadline_ms)
        finally:
            # Afterwards, so that a teaching is not injected into the prompt that it came from.
            spoken = event.conversation and not event.subagent
            if brain.learn != "off" and spoken and event.event in ("prompt", "reply", "end"):
                learning = partial(self.learner.learn, supervisor, conversation, event)
                wait_s = None if deadline_ms is None else deadline_ms / 1000 / 2
                await asyncio.wait([self._spawn("learning", learning)], timeout=wait_s)
        return injected

    async def brain_for(self, caller: Caller, where: BrainSelector) -> Supervisor:
        """The named brain, else the one that holds the folder, else the only one in reach."""
        registry = self.daemon.registry
        if where.brain:
            return await registry.supervisor(where.brain, caller)
        if where.folder:
            return await self.daemon.brain_config.locate(where.folder, caller)
        visible = await registry.visible_to(caller)
        candidates = [each for each in visible if not each.brain.worktree_of] or visible
        if len(candidates) == 1:
            return candidates[0]
        if not candidates:
            raise NotFound("This token reaches no brain.", "Run `gardener up` in a repository.")
        names = ", ".join(each.name for each in visible)
        raise InvalidInput("Say which `brain` is meant.", f"The brains are: {names}.")

    async def brain_for_call(
        self, caller: Caller, where: BrainSelector, call: AnnouncedCall
    ) -> Supervisor:
        """As `brain_for`, but in the worktree that the agent has entered.

        Its MCP server stays in the folder where it was started, so only its hooks can tell.
        """
        supervisor, key = await self.brain_for(caller, where), (caller.name, where.conversation)
        folder = self._announced.pop(_call_key(caller, call), None) or self._folders.get(key)
        if where.brain or folder is None:
            return supervisor
        if where.conversation not in (None, SHARED_CONVERSATION):
            self._folders[key] = folder  # for a call whose hook gives up
        return await self._checkout_at(folder, supervisor, caller)

    async def sweep(self) -> None:
        await contained("worktrees", self.daemon.brain_config.drop_removed_worktrees)
        await contained("purges", self.learner.follow_purges)  # a teammate's are not heard of
        await contained("learning", self.learner.submit_abandoned)
        self.conversations.save_all_marks()
        self.conversations.expire()

    async def _checkout_at(self, folder: str, supervisor: Supervisor, caller: Caller) -> Supervisor:
        """The brain that holds a folder, if it is of the same project as `supervisor`."""
        with suppress(NotFound, Forbidden, InvalidInput):
            holder = await self.daemon.brain_config.locate(folder, caller)
            if holder is supervisor:
                return holder
            if await holder.project.project_id() == await supervisor.project.project_id():
                return holder
        return supervisor

    def _ledger_changed(self, transaction: Transaction) -> None:
        if transaction.caller.is_operator and transaction.caller != DAEMON:
            self._spawn("purges", self.learner.follow_purges)

    def _spawn(self, name: str, job: Job) -> asyncio.Task[None]:
        task = asyncio.create_task(contained(name, job))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task


def _call_key(caller: Caller, call: AnnouncedCall) -> str:
    """What a hook and the MCP server both know of a call."""
    return json.dumps([caller.name, call.tool, call.arguments], sort_keys=True)
