"""What one brain knows, and the view of it that one request works from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from brains.anchors.checker import FreshnessChecker
from brains.index.index import Index
from brains.index.snapshot import IndexCheckout
from brains.memory.viewpoint import Viewpoint
from brains.project_link import ProjectLink
from brains.reconcile.instructions import STALE_INSTRUCTION, InstructionInspector
from brains.reconcile.reconciler import Outcome, Reconciler
from brains.services import Services


class OpenBrain:
    """An open index, joined to its project."""

    def __init__(self, services: Services, membership: ProjectLink, index: Index) -> None:
        self.services = services
        self.membership = membership
        self.index = index
        self.judge = FreshnessChecker()
        self.instructions = InstructionInspector(())
        self.reconciler = Reconciler(
            services.ledger, services.memories, inspectors={STALE_INSTRUCTION: self.instructions}
        )


@dataclass(frozen=True)
class View:
    """A brain at one moment: after the barrier, in the daemon."""

    knowledge: OpenBrain
    checkout: IndexCheckout
    pending_files: int = 0
    trouble: str | None = None  # why the index is behind, if not for lack of time
    review: Literal["risky", "all"] = "risky"
    instructions: Sequence[str] = ()

    @property
    def services(self) -> Services:
        return self.knowledge.services

    async def viewpoint(self) -> Viewpoint:
        """What memories are read and written from. Raises `Unavailable` without the ledger."""
        registration = await self.knowledge.membership.registration()
        return Viewpoint(
            project_id=registration.project_id,
            brain_id=registration.brain_id,
            checkout=self.checkout,
            witness=self.checkout.as_citable(),
            judge=self.knowledge.judge,
            review=self.review,
            hints=await self.knowledge.reconciler.hints(registration.brain_id),
        )

    async def reconcile(self) -> Outcome:
        self.knowledge.instructions.extra_globs = self.instructions
        return await self.knowledge.reconciler.run(await self.viewpoint())
