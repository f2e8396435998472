"""Where memories are read and written from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from brains.anchors.checker import FreshnessChecker
from brains.anchors.evidence import Place
from brains.files.checkout import Checkout


@dataclass(frozen=True, slots=True)
class Viewpoint:
    """One brain at one moment."""

    project_id: str
    brain_id: str
    checkout: Checkout  # to judge by
    witness: Checkout  # to take evidence from; differs only for a brain that is off
    judge: FreshnessChecker
    review: Literal["risky", "all"] = "risky"
    hints: Mapping[Place, Place] = field(default_factory=dict)  # where cited code was last found
