"""Memories as callers give and get them. The field names are those of the HTTP interface."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from brains.anchors.verdicts import Freshness
from brains.memory.judges.judgement import Judgement

Kind = Literal["fact", "constraint", "decision", "failure", "pattern", "state"]
Scope = Literal["project", "global", "private"]
Status = Literal[
    "active", "pending", "quarantined", "superseded", "archived", "rejected", "forgotten"
]
Proposes = Literal["correct", "verify"]
Concern = Literal["pending", "quarantined", "disputed", "conflicting", "duplicate", "stale"]

Item = TypeVar("Item")


@dataclass(frozen=True, slots=True)
class Draft:
    """A memory on its way to the gate."""

    text: str
    kind: Kind = "fact"
    anchors: Sequence[str] = ()
    scope: Scope = "project"
    valid_from: datetime | None = None
    valid_until: datetime | None = None
    revisit_when: str | None = None  # an ISO date, or an anchor
    supersedes: str | None = None  # the id of the memory that this one replaces
    origin: str | None = None  # where imported or learned text came from
    recorded_at: datetime | None = None  # when that origin recorded it
    hold: str | None = None  # a reason to wait for a person, whatever the judges say


@dataclass(frozen=True, slots=True)
class Anchor:
    """A citation, and where its code is now. `diff` is filled only when one memory is asked for."""

    ref: str
    root: str | None
    path: str | None
    symbol: str | None
    freshness: Freshness
    lost: tuple[str, ...] = ()
    start_line: int | None = None
    end_line: int | None = None
    reason: str | None = None
    other_branch: bool = False
    diff: str | None = None
    commit: str | None = None  # the one that changed the code


@dataclass(frozen=True, slots=True)
class Proposal:
    """What a pending memory will do to another one, once it is approved."""

    verb: Proposes
    id: str
    revision: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Memory:
    """One memory, as one caller sees it from one checkout."""

    id: str
    revision: int
    text: str
    kind: Kind
    scope: Scope
    status: Status
    author: str
    authority: int
    freshness: Freshness
    anchors: tuple[Anchor, ...]
    conflicts: tuple[str, ...]
    judgements: tuple[Judgement, ...]
    project_id: str
    recorded_at: datetime
    pinned: bool = False
    valid_from: datetime | None = None
    valid_until: datetime | None = None
    revisit_when: str | None = None
    supersedes: str | None = None
    superseded_by: str | None = None
    duplicates: tuple[str, ...] = ()  # near-duplicates that wait for review
    proposal: Proposal | None = None
    origin: str | None = None
    seen: str | None = None  # a digest of the cited code as it is now
    backups: tuple[str, ...] = ()  # in the answer to a purge: those that still hold the text
    repeat: bool = False  # the write found this memory there already
    note: str | None = None  # why it waits, or what the call did

    @property
    def lost(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(fact for anchor in self.anchors for fact in anchor.lost))

    @property
    def other_branch(self) -> bool:
        """True if it is stale only because this branch never had the code that it cites."""
        stale = [anchor for anchor in self.anchors if anchor.freshness in ("changed", "missing")]
        return bool(stale) and all(anchor.other_branch for anchor in stale)


@dataclass(frozen=True, slots=True)
class Fate:
    """What became of a memory that a caller was once given. No memory: it is withheld now."""

    id: str
    status: Status | None
    memory: Memory | None


class Match(NamedTuple):
    """`score` is in (0, 1]. At about 0.5 the memory clearly bears on the query."""

    memory: Memory
    score: float


@dataclass(frozen=True, slots=True)
class Page(Generic[Item]):
    items: list[Item]
    total: int


@dataclass(frozen=True, slots=True)
class Version:
    """One of the texts that a memory has had."""

    revision: int
    text: str
    author: str
    recorded_at: datetime
    retired_at: datetime | None  # when it was corrected as wrong
    anchors: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Event:
    """A row of the audit chain about one memory."""

    seq: int
    at: datetime
    actor: str
    action: str
    detail: dict[str, Any]


@dataclass(frozen=True, slots=True)
class History:
    revisions: list[Version]
    events: list[Event]


@dataclass(frozen=True, slots=True)
class Refusal:
    """A text that may not come back, known only by its digest."""

    id: str
    digest: str
    scope: Scope
    project_id: str
    owner: str  # whose private memories it covers
    memory_id: str
    reason: Literal["rejected", "forgotten"]
    refused_by: str
    refused_at: datetime


@dataclass(frozen=True, slots=True)
class ReviewItem:
    """A memory that waits for a person, beside the memories that the decision is also about."""

    concern: Concern
    memory: Memory
    others: tuple[Memory, ...] = ()


@dataclass(frozen=True, slots=True)
class Waiting:
    """How many memories of a project wait for a person. Stale ones depend on the checkout."""

    pending: int = 0
    quarantined: int = 0
    disputed: int = 0
    conflicting: int = 0
    duplicate: int = 0
