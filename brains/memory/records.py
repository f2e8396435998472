"""A memory as the ledger holds it: the same for every caller and checkout, and never mutated."""

import hashlib
import secrets
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal, NamedTuple

from brains.anchors.evidence import Evidence
from brains.memory.judges.judgement import Judgement
from brains.memory.model import Kind, Proposal, Scope, Status

WAITING: frozenset[Status] = frozenset({"pending", "quarantined"})
LIVE: frozenset[Status] = WAITING | {"active"}
HISTORICAL: frozenset[Status] = frozenset({"superseded", "archived"})

LinkKind = Literal["conflict", "duplicate", "distinct"]  # distinct: a person chose to keep both

_ID_LETTERS = "23456789abcdefghjkmnpqrstuvwxyz"


def new_id(prefix: str) -> str:
    return f"{prefix}_" + "".join(secrets.choice(_ID_LETTERS) for _ in range(10))


def text_digest(text: str) -> str:
    """Equal for texts that differ only in case, spacing, invisible marks or Unicode form."""
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    if not folded.isascii():
        folded = "".join(char for char in folded if unicodedata.category(char) != "Cf")
    return hashlib.sha256(" ".join(folded.split()).encode()).hexdigest()


class Realm(NamedTuple):
    """Who shares a memory: everyone, a project, or one author within a project."""

    project_id: str | None = None
    owner: str | None = None


@dataclass(frozen=True, slots=True)
class Citation:
    """One anchor of a text, with every state of its code that the text was found true of."""

    evidence: tuple[Evidence, ...]  # oldest first
    waived: bool = False  # the text was also found true with this code gone


@dataclass(frozen=True, slots=True, kw_only=True)
class Revision:
    """One text of a memory. Until it is retired, it is served wherever its evidence matches."""

    number: int
    text: str  # empty once purged
    digest: str
    author: str
    recorded_at: datetime
    judgements: tuple[Judgement, ...]
    citations: tuple[Citation, ...] = ()
    corrects: int | None = None
    retired_at: datetime | None = None
    withdrawn: bool = False  # its text was forgotten as part of another memory


@dataclass(frozen=True, slots=True)
class Link:
    """A likeness to another memory. Both memories carry it."""

    other_id: str
    kind: LinkKind


@dataclass(frozen=True, slots=True, kw_only=True)
class Record:
    id: str
    project_id: str
    scope: Scope
    kind: Kind
    status: Status
    owner: str  # its first author
    by_person: bool  # an operator wrote or corrected it
    authority: int
    recorded_at: datetime
    updated_at: datetime
    revisions: tuple[Revision, ...]  # numbered from 1
    pinned: bool = False
    disputed: bool = False  # an agent doubts a memory that it may not vote down
    served_from: datetime | None = None  # when it first became active
    served_until: datetime | None = None  # when it was superseded or archived
    valid_from: datetime | None = None
    valid_until: datetime | None = None
    revisit_at: datetime | None = None
    revisit_on: Evidence | None = None
    supersedes: str | None = None
    superseded_by: str | None = None
    proposal: Proposal | None = None
    retires: bool = False  # a correction retires the text as wrong; a verification, a due revisit
    origin: str | None = None
    wait_reason: str | None = None  # never quotes a memory
    confirmed_by: frozenset[str] = frozenset()
    links: frozenset[Link] = frozenset()
    seq: int = 0  # the audit row of its last change

    @property
    def latest(self) -> Revision:
        return self.revisions[-1]

    @property
    def realm(self) -> Realm:
        if self.scope == "global":
            return Realm()
        return Realm(self.project_id, self.owner if self.scope == "private" else None)

    @property
    def servable(self) -> bool:
        """It has been let in and not taken out, so that some read, now or of the past, gets it."""
        return self.served_from is not None and (
            self.status == "active" or self.status in HISTORICAL
        )

    @property
    def protected(self) -> bool:
        """A person stands behind it, so agents can only propose changes."""
        return self.by_person or self.pinned

    def revision(self, number: int) -> Revision:
        return self.revisions[number - 1]

    def standing(self, known_at: datetime | None = None) -> list[Revision]:
        """The revisions that some checkout may be served, now or as of `known_at`."""
        if known_at is None:
            return [each for each in self.revisions if each.retired_at is None]
        return [
            each
            for each in self.revisions
            if each.text
            and not each.withdrawn
            and each.recorded_at <= known_at
            and (each.retired_at is None or known_at < each.retired_at)
        ]

    def evidence(self) -> Iterator[Evidence]:
        """All that its standing revisions rest on."""
        for revision in self.standing():
            for citation in revision.citations:
                yield from citation.evidence

    def with_revision(self, revision: Revision) -> "Record":
        """Replace the revision of that number, or add it as the next."""
        at = revision.number - 1
        return replace(self, revisions=(*self.revisions[:at], revision, *self.revisions[at + 1 :]))

    def linked(self, kind: str) -> list[str]:
        return sorted(link.other_id for link in self.links if link.kind == kind)
