"""OLD"""

from collections.abc import Sequence

STALE_INSTRUCTION = "stale_instruction"


class InstructionInspector:
    def __init__(self, extra_globs: Sequence[str] = ()) -> None:
        self.extra_globs = extra_globs
