"""The search for the claims of one statement: candidates are proposed, and those that hold kept."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from brains.claims.lookup import Lookup
from brains.claims.model import Claim, ClaimKind
from brains.claims.statements import Statement, Words
from brains.files.roots import Place

_NEAREST = 4


class Cited(NamedTuple):
    """What an anchor of the text points at: a file, or a definition, key or lines in it."""

    place: Place
    lines: tuple[int, int] | None = None
    is_key: bool = False


@dataclass
class ClaimSearch:
    """The kinds take turns, and each sees what those before it have found."""

    statement: Statement
    lookup: Lookup
    folder: str  # that of the file which the statement is in
    anchors: Sequence[Cited]
    confirm: Callable[[Claim], Claim | None]  # the claim with where it holds, if it does
    claims: list[Claim] = field(default_factory=list)
    _taken: set[int] = field(default_factory=set)

    def offer(self, candidate: Claim, *, take: bool = False) -> Claim | None:
        """Keeps the candidate if it holds. With `take`, no later candidate may use its words."""
        claim = self.confirm(candidate)
        if claim:
            self.claims.append(claim)
            if take:
                self.take(Words(claim.quote, claim.start))
        return claim

    def take(self, words: Words) -> None:
        self._taken.update(range(words.start, words.end))

    def is_taken(self, words: Words) -> bool:
        return not self._taken.isdisjoint(range(words.start, words.end))

    def near(self, words: Words, *kinds: ClaimKind, any_sentence: bool = False) -> list[Claim]:
        """The nearest claims of these kinds in the same sentence. What comes before is nearer."""
        sentence = self.statement.sentence

        def distance(claim: Claim) -> int:
            return words.start - claim.end if claim.end <= words.start else 2 * claim.start

        found = [
            claim
            for claim in self.claims
            if claim.kind in kinds and not claim.absent and claim.start != words.start
            if any_sentence or sentence(claim.start) == sentence(words.start)
        ]
        return sorted(found, key=distance)[:_NEAREST]
