"""Verdicts on claims, which are kept for as long as the files that they rest on stay the same."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from threading import Lock

from cachetools import LRUCache

from brains.anchors.capture import head_of
from brains.anchors.evidence import Evidence
from brains.claims.engine import find_claims, verdict_on
from brains.claims.history import never_held
from brains.claims.lookup import Trace
from brains.claims.model import Claim, ClaimVerdict
from brains.claims.search import Cited
from brains.files.checkout import Checkout
from brains.files.roots import FileKey, Place

_VERDICTS_KEPT = 50_000


def take_claims(checkout: Checkout, text: str, anchors: Sequence[Evidence] = ()) -> list[Claim]:
    """The claims of a memory that is written now, with the commit that is checked out."""
    claims = find_claims(checkout, text, cited_by(anchors))
    roots = [
        (claim.place or claim.within or Place(None, "")).key(checkout.roots).root
        for claim in claims
    ]
    heads = {root: head_of(checkout, root) for root in set(roots)}
    return [
        replace(claim, commit=heads[root][0], clone=heads[root][1])
        for claim, root in zip(claims, roots, strict=True)
    ]


def cited_by(anchors: Iterable[Evidence]) -> list[Cited]:
    """What the anchors that an author gave say the text is about."""
    return [
        Cited(
            each.place._replace(symbol=each.symbol and each.symbol.rpartition(".")[2]), is_key=True
        )
        if each.form == "key"
        else Cited(
            each.place, (each.start_line or 1, each.end_line or 1) if each.form == "range" else None
        )
        for each in anchors
        if each.given and each.form != "heading"
    ]


@dataclass(slots=True)
class _KnownVerdict:
    verdict: ClaimVerdict
    trace: Trace
    version: Hashable  # the last checkout in which the trace was seen to stand


class ClaimChecker:
    """The verdicts on claims in one brain. Safe in any thread."""

    def __init__(self) -> None:
        self.tested = 0  # how often a claim's files had to be read
        self._known: LRUCache[Claim, _KnownVerdict] = LRUCache(_VERDICTS_KEPT)
        self._lock = Lock()

    def cached(self, checkout: Checkout, claim: Claim) -> ClaimVerdict | None:
        """The verdict, if it can be had without reading any file."""
        roots = checkout.roots
        if claim.digests and all(checkout.digest(at.key(roots)) == d for at, d in claim.digests):
            return ClaimVerdict("holds", claim.place, claim.line)
        with self._lock:
            known = self._known.get(claim)
        if known and known.version != checkout.version:
            is_sure = known.verdict.holds or (checkout.settled and known.verdict.state != "unknown")
            if not (is_sure and known.trace.stands(checkout)):
                return None
            known.version = checkout.version
        return known.verdict if known else None

    def check(self, checkout: Checkout, claim: Claim) -> ClaimVerdict:
        if verdict := self.cached(checkout, claim):
            return verdict
        version = checkout.version
        verdict, trace = verdict_on(checkout, claim)
        if verdict.state == "fails" and never_held(checkout, claim):
            verdict = replace(verdict, other_branch=True, successor=None)
        with self._lock:
            self.tested += 1
            if verdict.state != "unknown" or not checkout.settled:  # a parser may recover
                self._known[claim] = _KnownVerdict(verdict, trace, version)
        return verdict

    def rests_on(self, checkout: Checkout, claim: Claim) -> list[FileKey] | None:
        """The files that can change the verdict that `check` just gave, or None if any file can."""
        roots = checkout.roots
        if claim.digests and all(checkout.digest(at.key(roots)) == d for at, d in claim.digests):
            return [place.key(roots) for place, _ in claim.digests]
        with self._lock:
            known = self._known.get(claim)
        is_local = known and known.trace.is_local and known.verdict.state != "unknown"
        return list(known.trace.digests) if known and is_local else None
