"""Where memories are read and written from."""

from dataclasses import dataclass
from typing import Literal

from brains.anchors.judge import Judge
from brains.sources.checkout import Checkout


@dataclass(frozen=True, slots=True)
class Viewpoint:
    """One brain at one moment."""

    project_id: str
    brain_id: str
    checkout: Checkout  # to judge by
    witness: Checkout  # to take evidence from; differs only for a brain that is off
    judge: Judge
    review: Literal["risky", "all"] = "risky"
