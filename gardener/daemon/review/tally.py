"""Who clears the backlog: a count of the decisions on memories in the audit chain."""

from collections import Counter
from typing import Literal

from sqlalchemy import func, select

from brains.callers import DAEMON, REVIEWER
from brains.ledger.ledger import Ledger
from brains.ledger.tables import audit

Decider = Literal["person", "agent", "reviewer", "gardener"]
DECISIONS = ("verify", "correct", "retire", "supersede", "forget", "archive")

_BY_NAME: dict[str, Decider] = {REVIEWER: "reviewer", DAEMON.name: "gardener"}


class DecisionTally:
    """The count for a whole ledger. Each reading adds the rows since the last."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._counted_to = 0
        self._counts: Counter[tuple[Decider, str]] = Counter()

    async def read(self) -> Counter[tuple[Decider, str]]:
        """One caller at a time."""
        latest = await self._ledger.sequence()
        group = audit.c.actor, audit.c.role, audit.c.action
        query = (
            select(*group, func.count())
            .where(audit.c.sequence > self._counted_to, audit.c.sequence <= latest)
            .where(audit.c.action.in_([f"memory.{each}" for each in DECISIONS]))
            .group_by(*group)
        )
        async with self._ledger.reading() as connection:
            rows = (await connection.execute(query)).all()
        for actor, role, action, count in rows:
            other: Decider = "person" if role == "operator" else "agent"
            decider = _BY_NAME.get(actor.partition("@")[0], other)
            self._counts[decider, action.removeprefix("memory.")] += count
        self._counted_to = latest
        return self._counts
