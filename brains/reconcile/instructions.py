"""What `gardener check` finds in instruction files, as alerts."""

from collections.abc import Sequence

from brains.alerts import Finding, Topic
from brains.anchors.evidence import Place
from brains.instructions.check import Instructions
from brains.memory.viewpoint import Viewpoint

STALE_INSTRUCTION = "stale_instruction"


class InstructionInspector:
    """One for each brain. `extra_globs` name more files to treat as instruction files."""

    def __init__(self, extra_globs: Sequence[str] = ()) -> None:
        self.extra_globs = extra_globs
        self._instructions = Instructions()

    def __call__(self, view: Viewpoint) -> dict[Topic, Finding | None]:
        # No line number: a line that only shifts must not undo an acknowledgement.
        findings = (
            Finding(
                STALE_INSTRUCTION,
                stale.subject,
                f"{Place(stale.root, stale.path)}: {stale.message}. See `gardener check`.",
                urgent=stale.kind == "lost",
            )
            for stale in self._instructions.findings(view.checkout, self.extra_globs)
        )
        return {finding.topic: finding for finding in findings}
