# ruff: noqa
"""OLD"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar
import builtins
from brains.callers import Caller
from brains.context import Context
from brains.memory import reads, refusals as r, review as v, search as s, writes as w
from brains.memory.curation import Curator
from brains.memory.model import (
    Match,
    Record,
    Waiting,
    Memory,
    Page,
    ReviewItem,
    Refusal,
    CurrentStatus,
    History,
)
from brains.memory.replica import Cursor as Cursor, Replica
from brains.memory.transaction import Desk

P = ParamSpec("P")
R = TypeVar("R")


class Changed(NamedTuple):
    records: list[Record]
    mark: Cursor
    whole: bool


def _old(f: Callable[Concatenate[Context, P], R]) -> Callable[Concatenate[Context, Caller, P], R]:
    def call(view: Context, caller: Caller, /, *a: P.args, **k: P.kwargs) -> R:
        return f(replace(view, caller=caller), *a, **k)

    return call


class Memories:
    def __init__(self, replica: Any, path: Any = None) -> None:
        self.replica: Replica = Replica(replica, path) if path else replica
        self.desk, self.curate = Desk(self.replica), Curator(self.replica).curate
        self.embed_next, self.close = self.replica.embed_next, self.replica.close
        self.remember = _old(w.remember)
        self.verify = _old(w.verify)
        self.correct = _old(w.correct)
        self.feedback = _old(w.feedback)
        self.supersede = _old(w.supersede)
        self.approve = _old(w.approve)
        self.keep = _old(w.keep)
        self.pin = _old(w.pin)
        self.reject = _old(w.reject)
        self.forget = _old(w.forget)
        self.get = _old(reads.get_memory)
        self.history = _old(reads.memory_history)
        self.list = _old(reads.list_memories)
        self.governing = _old(reads.governing)
        self.fates = _old(reads.current_statuses)
        self.search = _old(s.search)
        self.anchored_to = _old(s.anchored_to)
        self.review = _old(v.review_queue)
        self.refusals = _old(r.list_refusals)
        self.lift = _old(r.lift_refusal)

    async def check_plan(
        self, view: Context, caller: Caller, *a: Any, vector: Any = None, limit: int = 20
    ) -> builtins.list[Match]:
        return await s.check_plan(replace(view, caller=caller), *a, limit=limit)

    async def waiting(self, project_id: str) -> Waiting:
        return await v.count_waiting(self.replica, project_id)

    async def load(self) -> None:
        await self.replica.sync()

    async def records(self, project_id: str, since: Cursor | None = None) -> Changed:
        return Changed(*await self.replica.changes(project_id, since))

    @property
    def unembedded(self) -> int:
        return self.replica.unembedded
