"""The context of a request: who asks, of which brain, at what moment. Every verb takes one."""

import asyncio
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from datetime import datetime
from functools import cached_property, partial
from typing import Literal, NamedTuple, Protocol, Self, TypeVar

from cachetools import LRUCache
from sqlalchemy import select

from brains.anchors.checker import FreshnessChecker
from brains.anchors.evidence import STALE, CodeChange, Evidence, Freshness, Verdict
from brains.callers import Caller
from brains.claims.checker import ClaimChecker
from brains.claims.model import Claim, ClaimVerdict, Support
from brains.clock import utc_now
from brains.errors import Forbidden
from brains.files.notes import NOTE_FOLDERS
from brains.files.patience import Patience
from brains.files.roots import Place
from brains.index.commits import CommitHistory
from brains.index.index import Index
from brains.index.snapshot import IndexCheckout
from brains.instructions.check import Instructions
from brains.instructions.latest import LatestReports
from brains.ledger.ledger import Ledger
from brains.ledger.projects import Registration
from brains.ledger.tables import places
from brains.memory.notes import Notes
from brains.memory.replica import Memories, Replica
from brains.project_link import ProjectLink
from brains.services import Services

T = TypeVar("T")

_TOO_SLOW = "its file is still being parsed; ask again in a moment"

_EXPLANATIONS_KEPT = 10_000


class Explanation(NamedTuple):
    """A failed claim's verdict with what git said of it, and when by the monotonic clock."""

    verdict: ClaimVerdict
    asked_at: float


class Judged(Protocol):
    """A memory, or the assessment of one."""

    @property
    def freshness(self) -> Freshness: ...

    @property
    def support(self) -> Support: ...


class OpenBrain:
    """A brain's open index and its project, with what requests share for as long as it is open."""

    def __init__(self, services: Services, link: ProjectLink, index: Index) -> None:
        self.services = services
        self.link = link
        self.index = index
        self.checker = FreshnessChecker()
        self.claim_checker = ClaimChecker()
        self.instructions = Instructions()
        self.instruction_reports = LatestReports(self.instructions)
        self.notes = Notes()
        services.replica.embed_too(self.notes.index)
        # These two belong to the event loop. See `memory.explaining`.
        self.explanations: LRUCache[Hashable, Explanation] = LRUCache(_EXPLANATIONS_KEPT)
        self.explaining: asyncio.Task[None] | None = None
        # Where cited code was last found, if it has moved. Each reconcile replaces it.
        self.hints: Mapping[Place, Place] | None = None

    @cached_property
    def histories(self) -> Mapping[str, CommitHistory]:
        """By the name of each root."""
        return {root.name: CommitHistory(root) for root in self.index.roots}

    async def registration(self) -> Registration:
        """Only the first call reads the ledger."""
        registration = await self.link.registration()
        if self.hints is None:
            async with self.services.ledger.reading() as connection:
                query = select(places).filter_by(brain_id=registration.brain_id)
                moved = await connection.execute(query)
                self.hints = {Place(*row.cited): Place(*row.found) for row in moved}
        return registration


@dataclass(frozen=True, slots=True)
class Context:
    """One caller, and one brain as it stands at one moment: in the daemon, after the barrier.

    It needs no ledger until `project` is awaited, so code is served while the ledger is away.
    """

    brain: OpenBrain
    checkout: IndexCheckout
    caller: Caller
    _: KW_ONLY
    now: datetime = field(default_factory=utc_now)

    # The brain's settings
    review: Literal["risky", "all"] = "risky"
    touched: Literal["label", "withhold"] = "label"
    instructions: Sequence[str] = ()  # globs of more instruction files
    notes: Sequence[str] = NOTE_FOLDERS  # the folders of note files

    # How far the index is behind the files
    pending_files: int = 0
    trouble: str | None = None  # why, if not for lack of time
    patience: Patience | None = None  # how long verdicts are waited for; without it, to the end

    # Which memories a read is about. By default, those that are current in this project.
    valid_at: datetime | None = None
    known_at: datetime | None = None
    all_projects: bool = False
    inspecting: bool = False  # see `inspect`

    async def project(self) -> Registration:
        """The brain's project, if the caller reaches it. `Unavailable` without the ledger."""
        registration = await self.brain.registration()
        if not self.caller.reaches(registration.project_id):
            raise Forbidden(
                "This token does not reach this project.", "Ask an operator for one that does."
            )
        return registration

    async def memories(
        self, wait_s: float | None = None, *, only: Collection[str] | None = None
    ) -> Memories:
        """The ledger's memories and the brain's notes, with all that was written before now.

        With `wait_s`, it has no notes if a brain that just opened takes longer to read them.
        With `only`, it may lack all but the records of those ids while a large ledger is loaded.
        """
        project_id = (await self.project()).project_id
        await self.brain.notes.sync(self.checkout, self.notes, project_id, self.now, wait_s)
        stored = await (self.replica.sync() if only is None else self.replica.sync_only(only))
        return Memories(stored, self.brain.notes.index)

    async def inspect(self) -> Self:
        """The context for a read by id or by status, once `project` has let the caller in.

        Such a read also shows the past to everyone, a withheld memory to its own author, and
        everything in the project to an operator.
        """
        await self.project()
        return self if self.inspecting else replace(self, inspecting=True)

    @property
    def project_id(self) -> str:
        """For code that cannot wait, and runs after `project` has been awaited."""
        registration = self.brain.link.known
        assert registration is not None, "await Context.project() first"
        return registration.project_id

    @property
    def services(self) -> Services:
        return self.brain.services

    @property
    def ledger(self) -> Ledger:
        return self.services.ledger

    @property
    def replica(self) -> Replica:
        return self.services.replica

    @property
    def index(self) -> Index:
        return self.brain.index

    @property
    def up_to_date(self) -> bool:
        return self.checkout.lag.up_to_date and not self.index.damage

    @property
    def historical(self) -> bool:
        return self.valid_at is not None or self.known_at is not None

    @property
    def citable(self) -> IndexCheckout:
        """The checkout to take evidence from. It differs only for a brain that is off."""
        return self.checkout.as_citable()

    def is_stale(self, memory: Judged) -> bool:
        """Whether a memory is no longer served as a fact, and waits for someone to look at it."""
        return memory.support == "refuted" or (
            self.touched == "withhold" and memory.freshness in STALE
        )

    def claim_verdict(self, claim: Claim) -> ClaimVerdict:
        """Whether what a text states still holds here. This may parse files and run git."""
        checker = self.brain.claim_checker
        try:
            check = partial(checker.check, self.checkout, claim)
            verdict = checker.cached(self.checkout, claim) or self._in_time(
                claim.place or claim.within, claim, check
            )
            return verdict or ClaimVerdict("unknown", reason=_TOO_SLOW)
        except (AssertionError, LookupError, ValueError):  # it must not cost the other memories
            return ClaimVerdict("unknown", reason="the stored claim is malformed")

    def verdict(self, evidence: Evidence, text: str) -> Verdict:
        """Whether the code that a text cites still holds here. This may parse files and run git."""
        check = partial(
            self.brain.checker.check, self.checkout, evidence, text, self._hint(evidence)
        )
        verdict = self.cached_verdict(evidence, text) or self._in_time(
            evidence.place, (evidence, text), check
        )
        return verdict or Verdict("unknown", reason=_TOO_SLOW)

    def cached_verdict(self, evidence: Evidence, text: str) -> Verdict | None:
        return self.brain.checker.cached(self.checkout, evidence, text, self._hint(evidence))

    def code_change(self, evidence: Evidence, verdict: Verdict, text: str) -> CodeChange:
        """What happened to the cited code. This may run git several times."""
        return self.brain.checker.explain(self.checkout, evidence, verdict, text)

    def _in_time(self, place: Place | None, name: Hashable, check: Callable[[], T]) -> T | None:
        """None if the read cannot wait. The check goes on, and its checker keeps the verdict."""
        if self.patience is None:
            return check()
        return self.patience.wait(place.key(self.checkout.roots) if place else name, name, check)

    def _hint(self, evidence: Evidence) -> Place | None:
        hints = self.brain.hints
        return hints.get(evidence.place) if hints else None
