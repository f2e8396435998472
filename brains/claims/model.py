"""A claim, its verdict, and what the verdicts of a text add up to."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from brains.files.roots import Place

ClaimKind = Literal[
    "path", "name", "place", "value", "signature", "command", "dependency", "quote", "set"
]
Support = Literal["supported", "touched", "refuted", "unchecked", "unknown"]

_WORST_FIRST: tuple[Support, ...] = ("refuted", "unknown", "touched", "supported", "unchecked")


@dataclass(frozen=True, slots=True, kw_only=True)
class Claim:
    """One thing that a text states, and that held when the text was written. It never changes.

    It holds words of the text, paths and digests, and none of the code. What `subject`, `stated`
    and `test` mean is up to the kind's module. They are stored, so their meaning is fixed.
    """

    kind: ClaimKind
    test: str  # which of the kind's tests applies
    quote: str  # the text's own words
    starts: tuple[int, ...]  # where in the text they stand
    subject: str
    stated: tuple[str, ...] = ()
    within: Place | None = None  # the folder, file or definition that it is about
    absent: bool = False  # the text says that there is no such thing
    place: Place | None = None  # a file in which it was seen to hold
    line: int | None = None
    digests: tuple[tuple[Place, str], ...] = ()  # it holds for as long as these files have them
    fingerprint: str | None = None  # what a successor is recognised by
    commit: str | None = None
    clone: str | None = None

    @property
    def start(self) -> int:
        return self.starts[0]

    @property
    def end(self) -> int:
        return self.starts[0] + len(self.quote)

    @property
    def description(self) -> str:
        """What is watched, in a few words: `PAGE_SIZE = 50`."""
        if self.absent:
            return f"no {self.subject}"
        match self.kind:
            case "value" if self.subject != self.quote:
                return f"{self.subject} = {self.quote}"
            case "place" if self.within and self.test != "member":
                return f"{self.subject} in {self.within}"
            case "dependency":
                return " ".join([self.subject, *self.stated[:1]])
            case "command":
                return f"{self.stated[0]} {self.quote}".strip()
            case "set":
                return f"{self.subject}: {self.quote}"
        return self.quote

    def following(self, moves: Mapping[Place, Place]) -> "Claim":
        """The same claim about a definition that an anchor has traced to another place."""
        moved = moves.get(self.within) if self.within and self.within.symbol else None
        return replace(self, within=moved, digests=()) if moved else self


class Edit(NamedTuple):
    """Words of a text, and the words that would be true in their place."""

    old: str
    new: str


@dataclass(frozen=True, slots=True)
class ClaimVerdict:
    """One claim, tested against one checkout.

    `unclear` is for a claim whose subject is no longer there to ask, or which says that something
    is absent that has appeared. `unknown` is for one whose files cannot be read now.
    """

    state: Literal["holds", "fails", "unclear", "unknown"]
    place: Place | None = None  # where it holds, or where what replaced it is
    line: int | None = None
    reason: str | None = None  # a short sentence: "PAGE_SIZE is now 100"
    successor: Edit | None = None
    commit: str | None = None  # the one that made it fail
    subject: str | None = None  # that commit's
    other_branch: bool = False  # it fails only because this branch never had what it states

    @property
    def holds(self) -> bool | None:
        return {"holds": True, "fails": False}.get(self.state)

    @property
    def support(self) -> Support:
        return _SUPPORT[self.state]


_SUPPORT: dict[str, Support] = {
    "holds": "supported",
    "fails": "refuted",
    "unclear": "touched",
    "unknown": "unknown",
}


def failed(
    claim: Claim, reason: str, successor: str | None = None, place: Place | None = None
) -> ClaimVerdict:
    """The verdict on a claim that no longer holds. `successor` would replace its quote."""
    edit = Edit(claim.quote, successor) if successor and successor != claim.quote else None
    return ClaimVerdict("fails", place, reason=reason, successor=edit)


def worst_support(supports: Iterable[Support]) -> Support:
    return min(supports, key=_WORST_FIRST.index, default="unchecked")


def suggestion(text: str, claims: Sequence[Claim], verdicts: Sequence[ClaimVerdict]) -> str | None:
    """The text with what is outdated replaced, if every failed claim has exactly one successor."""
    judged = list(zip(claims, verdicts, strict=True))
    edits: dict[tuple[int, int], str] = {}
    for failure, verdict in judged:
        if verdict.state != "fails":
            continue
        if verdict.successor is None:
            return None
        old, new = verdict.successor
        replaced = [failure]
        if old != failure.quote:  # a name has left its file, so the file's path is replaced
            if any(c.kind == "place" and c.within == failure.within and v.holds for c, v in judged):
                return None
            replaced = [claim for claim in claims if claim.kind == "path" and claim.quote == old]
        for start in (start for claim in replaced for start in claim.starts):
            if edits.setdefault((start, start + len(old)), new) != new:
                return None
    limit = len(text)
    for (start, end), new in sorted(edits.items(), reverse=True):
        if end > limit:
            return None
        text, limit = text[:start] + new + text[end:], start
    return text if edits else None
