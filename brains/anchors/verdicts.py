"""What became of cited code."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from brains.anchors.evidence import Place

Freshness = Literal["fresh", "moved", "changed", "missing", "unanchored", "unknown"]

WORST_FIRST: tuple[Freshness, ...] = ("missing", "changed", "unknown", "moved", "fresh")
HOLDS: frozenset[Freshness] = frozenset({"fresh", "moved"})
STALE: frozenset[Freshness] = frozenset({"changed", "missing"})


@dataclass(frozen=True, slots=True)
class Verdict:
    """One anchor, judged against one checkout. The place is where the code is now, if anywhere.

    Unless `searched` or `unknown`, the verdict stands for as long as the cited file and the file
    at `path` keep their content, whatever happens to other files.
    """

    freshness: Freshness
    root: str | None = None  # as in `Place`
    path: str | None = None
    symbol: str | None = None
    start_line: int | None = None
    end_line: int | None = None
    lost: tuple[str, ...] = ()  # names and numbers that the memory states and the code dropped
    reason: str | None = None  # a short phrase for people; None when fresh
    other_branch: bool = False  # stale only because this branch never had the cited code
    seen: str | None = None  # a digest of the present code's normal form
    searched: bool = False

    @property
    def place(self) -> Place | None:
        return None if self.path is None else Place(self.root, self.path, self.symbol)


@dataclass(frozen=True, slots=True)
class Change:
    """What happened to cited code: a short unified diff, and the commit that did it, if any."""

    diff: str
    commit: str | None = None
    subject: str | None = None
    added: int = 0  # lines, also those that the diff had no room for
    removed: int = 0


def worst(verdicts: Iterable[Verdict]) -> Freshness:
    """The freshness of a text with these anchors."""
    found = (verdict.freshness for verdict in verdicts)
    return min(found, key=WORST_FIRST.index, default="unanchored")
