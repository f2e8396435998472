"""What one judge said about one write."""

from dataclasses import dataclass
from typing import Literal

Judge = Literal["safety", "quality", "time", "consistency"]
Verdict = Literal["approve", "quarantine", "reject"]


@dataclass(frozen=True, slots=True)
class Judgement:
    """The reason never quotes the text: it is shown and kept where the text may not be."""

    judge: Judge
    verdict: Verdict
    reason: str
