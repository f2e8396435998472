"""What a memory is: the `Draft` that a caller gives, the `Record` that the ledger holds, and the
`Memory` that a caller gets back. The field names of `Memory` are those of the HTTP interface.
"""

import hashlib
import re
import secrets
import unicodedata
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, Generic, Literal, NamedTuple, TypeVar, get_args

from brains.anchors.evidence import Evidence, Freshness
from brains.claims.model import Claim, ClaimKind, Support
from brains.errors import InvalidInput, TooLarge
from brains.files.roots import Place

Kind = Literal["fact", "constraint", "decision", "failure", "pattern", "state"]
Scope = Literal["project", "global", "private"]
Status = Literal[
    "active", "pending", "quarantined", "superseded", "archived", "rejected", "forgotten"
]
Proposes = Literal["correct", "verify", "retire"]
Concern = Literal["pending", "quarantined", "disputed", "conflicting", "duplicate", "stale"]

Judge = Literal["safety", "quality", "time", "consistency"]  # the gate's checks
Verdict = Literal["approve", "quarantine", "reject"]

Item = TypeVar("Item")

MAX_TEXT_CHARACTERS = 8000
MAX_LABEL_CHARACTERS = 2000  # an anchor, an origin or a reason

# Authority is how far a memory is trusted.
AGENT_AUTHORITY = 3
PERSON_AUTHORITY = 8
MAX_AUTHORITY = 10

# What a caller gives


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
    hold: str | None = None  # a reason to wait for a person, whatever the checks say

    def checked(self) -> "Draft":
        """The draft with its times in UTC, or an error that names the fault. Nothing is cut."""
        one_of("kind", self.kind, get_args(Kind))
        one_of("scope", self.scope, get_args(Scope))
        check_text("A memory's text", self.text, MAX_TEXT_CHARACTERS)
        for ref in self.anchors:
            check_text("An anchor", ref, MAX_LABEL_CHARACTERS)
        for name in ("revisit_when", "origin", "hold"):
            check_text(f"`{name}`", getattr(self, name) or "", MAX_LABEL_CHARACTERS)
        return replace(
            self,
            valid_from=in_utc(self.valid_from),
            valid_until=in_utc(self.valid_until),
            recorded_at=in_utc(self.recorded_at),
        )


def one_of(name: str, value: str, allowed: tuple[str, ...]) -> None:
    if value not in allowed:
        raise InvalidInput(f"{value!r} is not a {name}.", f"Use one of: {', '.join(allowed)}.")


def check_text(what: str, text: str, limit: int) -> None:
    if len(text) > limit:
        raise TooLarge(
            f"{what} has {len(text):,} characters, and the limit is {limit:,}.",
            "Shorten it. A memory should state one fact, and cite longer material by an anchor.",
        )
    if "\0" in text or text.encode(errors="replace").decode() != text:
        raise InvalidInput(
            f"{what} holds a NUL or bytes that are not text.", "Send it as UTF-8, without them."
        )


def in_utc(moment: datetime | None) -> datetime | None:
    """A time without a zone is taken to be UTC already."""
    if moment is None or moment.tzinfo is None:
        return moment and moment.replace(tzinfo=UTC)
    try:
        return moment.astimezone(UTC)
    except OverflowError:
        raise InvalidInput(f"{moment.isoformat()} is out of range.") from None


# What a caller gets


@dataclass(frozen=True, slots=True)
class Judgement:
    """What one of the gate's checks said of a text.

    The reason never quotes the text: it is shown and kept where the text may not be.
    """

    judge: Judge
    verdict: Verdict
    reason: str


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
class CheckedClaim:
    """One thing that a text states, and whether it holds. None: that cannot be told now."""

    quote: str
    kind: ClaimKind
    holds: bool | None
    root: str | None = None
    path: str | None = None  # where it holds, or where what replaced it is
    line: int | None = None
    reason: str | None = None
    commit: str | None = None  # the one that made it fail
    other_branch: bool = False


@dataclass(frozen=True, slots=True)
class Proposal:
    """What a pending memory will do to another one, once it is approved."""

    verb: Proposes
    id: str
    revision: int


@dataclass(frozen=True, slots=True)
class NoteFile:
    """Where a note is written. The path is relative to the first root, or absolute outside it."""

    path: str
    line: int

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"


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
    file: NoteFile | None = None  # of a note, which follows its file and is not in the ledger
    seen: str | None = None  # a digest of the cited code and the failed claims, as they are now
    # Changes with the memory, its proposals and those linked to it. A decision sends it back.
    state: str | None = field(default=None, compare=False)
    decision: int | None = field(default=None, compare=False)  # in an answer: what `undo` takes
    support: Support = "unchecked"
    support_reason: str | None = None  # "PAGE_SIZE is now 100 (9d1a103)"
    suggestion: str | None = None  # the text with what is outdated replaced
    changed_lines: str | None = None  # of a touched memory, those that share most with its text
    claims: tuple[CheckedClaim, ...] = ()
    # In the answer to a write: what will be checked, and if that is nothing, anchors that may fit.
    watched: tuple[str, ...] = field(default=(), compare=False)
    suggested_anchors: tuple[str, ...] = field(default=(), compare=False)
    backups: tuple[str, ...] = ()  # in the answer to a purge: those that still hold the text
    repeat: bool = False  # the write found this memory there already
    note: str | None = None  # why it waits, or what the call did

    @property
    def lost(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(fact for anchor in self.anchors for fact in anchor.lost))

    @property
    def other_branch(self) -> bool:
        """True if it is stale only because this branch never had what it cites or states."""
        stale = [claim.other_branch for claim in self.claims if claim.holds is False]
        worse = ("missing",) if stale else ("changed", "missing")
        stale += [anchor.other_branch for anchor in self.anchors if anchor.freshness in worse]
        return bool(stale) and all(stale)

    @property
    def is_rule(self) -> bool:
        """A rule is needed most while its code is edited, so it is labelled and never withheld."""
        return self.pinned or self.kind == "constraint"

    @property
    def wait_reason(self) -> str | None:
        """The note of a memory that waits for a person, less the commands that approve it."""
        if self.status not in WAITING or self.note is None:
            return None
        return self.note.removesuffix(f" {how_to_approve(self.id, self.proposal)}")


def how_to_approve(id: str, proposal: Proposal | None) -> str:
    return (
        f"{'This is a proposal, and' if proposal else 'It'} waits until a person approves it, with "
        f"`gardener review` or `gardener memory approve {id}`."
    )


@dataclass(frozen=True, slots=True)
class CurrentStatus:
    """What became of a memory that a caller was once given. No memory: it is withheld now."""

    id: str
    status: Status | None
    memory: Memory | None


class Match(NamedTuple):
    """A search result. `score` is in (0, 1]: from about 0.5 the memory is clearly relevant."""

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
    reason: str | None = None
    evidence: tuple[str, ...] = ()
    decision: int | None = None  # what `undo` takes, for as long as it can be undone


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


# What the ledger holds

WAITING: frozenset[Status] = frozenset({"pending", "quarantined"})
LIVE: frozenset[Status] = WAITING | {"active"}
HISTORICAL: frozenset[Status] = frozenset({"superseded", "archived"})

LinkKind = Literal["conflict", "duplicate", "distinct"]  # distinct: a person chose to keep both

MEMORY_ID = re.compile(r"m_[0-9a-z]{10}")
_ID_LETTERS = "23456789abcdefghjkmnpqrstuvwxyz"


def new_id(prefix: str) -> str:
    return f"{prefix}_" + "".join(secrets.choice(_ID_LETTERS) for _ in range(10))


def text_digest(text: str) -> str:
    """Equal for texts that differ only in case, spacing, invisible marks or Unicode form."""
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    if not folded.isascii():
        folded = "".join(char for char in folded if unicodedata.category(char) != "Cf")
    return hashlib.sha256(" ".join(folded.split()).encode()).hexdigest()


class ScopeKey(NamedTuple):
    """Who shares a memory: everyone, a project, or one author within a project."""

    project_id: str | None = None
    owner: str | None = None

    @classmethod
    def of(cls, scope: Scope, project_id: str, owner: str) -> "ScopeKey":
        if scope == "global":
            return cls()
        return cls(project_id, owner if scope == "private" else None)


@dataclass(frozen=True, slots=True)
class Citation:
    """One anchor of a text, with every state of its code that the text was found true of."""

    evidence: tuple[Evidence, ...]  # oldest first
    waived: bool = False  # the text was also found true with this code gone


ClaimSet = tuple[Claim, ...]
"""The claims of a text that held at one time when it was found true."""


def statement_of(claim: Claim) -> Hashable:
    """What a claim states, whenever and wherever that was seen."""
    return claim.kind, claim.test, claim.start, claim.subject, claim.stated, claim.within


def statements_of(claims: ClaimSet) -> set[Hashable]:
    return set(map(statement_of, claims))


def with_claims(sets: tuple[ClaimSet, ...], new: ClaimSet) -> tuple[ClaimSet, ...]:
    """With `new` as the latest set. An earlier one that states the same stands in for it."""
    same = next((each for each in sets if statements_of(each) == statements_of(new)), new)
    return (*(each for each in sets if each is not same), same) if sets or new else ()


def places_of(claim: Claim) -> list[Place]:
    """The files, folders and definitions that a claim is about."""
    # A folder or a glob was seen to hold in any one of its files.
    if claim.kind == "path" and claim.test != "ending":
        return [claim.within] if claim.within and not claim.absent else []
    if claim.kind == "path" and claim.stated[0].endswith("/"):
        return []
    return [place for place in (claim.within, claim.place) if place]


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
    claims: tuple[ClaimSet, ...] | None = None  # oldest first; None until they have been taken
    corrects: int | None = None
    retired_at: datetime | None = None
    withdrawn: bool = False  # its text was forgotten as part of another memory

    def erased(self) -> "Revision":
        """Evidence and claims go too: the cited code, and the text's words, may be what must go."""
        return replace(self, text="", citations=(), claims=None)


@dataclass(frozen=True, slots=True)
class MemoryLink:
    """A likeness to another memory. Both memories carry it."""

    other_id: str
    kind: LinkKind


@dataclass(frozen=True, slots=True, kw_only=True)
class Record:
    """A memory as the ledger holds it: the same for every caller and checkout."""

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
    approved: bool = False  # a person has let its text in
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
    file: NoteFile | None = None  # of a note, which is read from its file and never stored
    wait_reason: str | None = None  # never quotes a memory
    confirmed_by: frozenset[str] = frozenset()
    doubted_by: frozenset[str] = frozenset()
    links: frozenset[MemoryLink] = frozenset()
    seq: int = 0  # the audit row of its last change

    @property
    def latest(self) -> Revision:
        return self.revisions[-1]

    @property
    def scope_key(self) -> ScopeKey:
        return ScopeKey.of(self.scope, self.project_id, self.owner)

    @property
    def rank(self) -> int:
        """Its authority, but that a pinned memory outranks all that are not."""
        return MAX_AUTHORITY + 1 if self.pinned else self.authority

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

    @property
    def needs_person_to_retire(self) -> bool:
        return self.protected or self.kind == "constraint"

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

    def evidence(self, known_at: datetime | None = None) -> Iterator[Evidence]:
        """All that its standing revisions rest on."""
        for revision in self.standing(known_at):
            for citation in revision.citations:
                yield from citation.evidence

    def claims(self, known_at: datetime | None = None) -> Iterator[Claim]:
        """All that its standing revisions state."""
        for revision in self.standing(known_at):
            for claims in revision.claims or ():
                yield from claims

    def has_texts_of(self, other: "Record") -> bool:
        """Whether the same revisions stand as in another state of this memory."""
        ours, theirs = ([each.number for each in r.standing()] for r in (self, other))
        return ours == theirs

    def with_revision(self, revision: Revision) -> "Record":
        """Replace the revision of that number, or add it as the next."""
        at = revision.number - 1
        return replace(self, revisions=(*self.revisions[:at], revision, *self.revisions[at + 1 :]))

    def linked(self, kind: str) -> list[str]:
        return sorted(link.other_id for link in self.links if link.kind == kind)
