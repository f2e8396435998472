"""Which text of a memory a checkout is served, and whether it still holds there.

- An anchor takes the best verdict of all its evidence, and a text that of its worst anchor.
- A text has a set of claims for each time that it was found true, and takes the best set.
- Its support is the worst that its anchors and claims give.
- Of a memory's standing texts, a checkout gets one that holds in it. A correction of a stale text
  only said that the code had moved on, so where the earlier text still holds, the earlier wins.
"""

import asyncio
import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

from brains.anchors.evidence import HOLDS, STALE, WORST_FIRST, Evidence, Freshness, Verdict, worst
from brains.claims.model import Claim, ClaimVerdict, Support, worst_support
from brains.context import Context, OpenBrain
from brains.files.roots import Place
from brains.memory.model import Citation, ClaimSet, Record, Revision, statements_of

_MOST_ON_THE_LOOP = 200
_ASSESSMENTS_KEPT = 2000
_ELSEWHERE = Verdict("unknown", reason="it cites the code of another project")
_CLAIMED_ELSEWHERE = ClaimVerdict("unknown", reason="it is about the code of another project")
_WAIVED = Verdict("unanchored", reason="verified with this code gone")


class JudgedClaim(NamedTuple):
    claim: Claim
    verdict: ClaimVerdict


@dataclass(frozen=True, slots=True)
class Assessment:
    """A memory's text for one checkout. `evidence` and `verdicts` have an item for each anchor."""

    revision: Revision
    freshness: Freshness = "unanchored"
    support: Support = "unchecked"
    evidence: tuple[Evidence, ...] = ()
    verdicts: tuple[Verdict, ...] = ()
    claims: tuple[JudgedClaim, ...] = ()
    # All that led to this, also of the texts that were not chosen. Only `assess` lists them.
    consulted: tuple[Verdict, ...] = ()
    consulted_claims: tuple[Claim, ...] = ()

    @property
    def holds(self) -> bool:
        is_intact = self.freshness in HOLDS or self.freshness == "unanchored"
        return is_intact and self.support != "unknown"

    @property
    def lost(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(fact for verdict in self.verdicts for fact in verdict.lost))

    @property
    def failed(self) -> list[JudgedClaim]:
        return [each for each in self.claims if each.verdict.state == "fails"]

    @property
    def other_branch(self) -> bool:
        """True if it is stale only because this branch never had what it cites or states."""
        stale = [each.verdict.other_branch for each in self.failed]
        worse = ("missing",) if stale else STALE
        stale += [each.other_branch for each in self.verdicts if each.freshness in worse]
        return bool(stale) and all(stale)

    @property
    def seen(self) -> str | None:
        """A digest of the cited code and the failed claims, by which to say what was looked at."""
        states = [verdict.seen or verdict.freshness for verdict in self.verdicts]
        states += [each.verdict.reason or "" for each in self.failed]
        return hashlib.sha256(" ".join(states).encode()).hexdigest()[:16] if states else None


class _Checkers(NamedTuple):
    anchor: Callable[[Evidence, str], Verdict]
    claim: Callable[[Claim], ClaimVerdict]


_OF_ANOTHER_PROJECT = _Checkers(lambda *_: _ELSEWHERE, lambda _: _CLAIMED_ELSEWHERE)


# For each brain: what its assessments were made in, and each with its record, by id.
_last_assessed: WeakKeyDictionary[OpenBrain, tuple[object, dict[str, tuple[Record, Assessment]]]]
_last_assessed = WeakKeyDictionary()


class _NotCached(Exception):
    pass


def assess(context: Context, record: Record) -> Assessment:
    """This may parse files and run git."""
    consulted: list[Verdict] = []
    claims: list[Claim] = []

    def check(evidence: Evidence, text: str) -> Verdict:
        consulted.append(context.verdict(evidence, text))
        return consulted[-1]

    def test(claim: Claim) -> ClaimVerdict:
        claims.append(claim)
        return context.claim_verdict(claim)

    assessed = _assess(context, record, _Checkers(check, test))
    if not (consulted or claims):
        return assessed
    return replace(assessed, consulted=tuple(consulted), consulted_claims=tuple(claims))


async def assess_all(context: Context, records: Sequence[Record]) -> list[Assessment]:
    """`assess`, in a thread for those that need a file read, or if the memories are many."""
    if len(records) > _MOST_ON_THE_LOOP:
        return await asyncio.to_thread(lambda: [assess(context, record) for record in records])
    known = _assessed_from_caches(context, records)
    if all(known):
        return list(filter(None, known))
    pairs = zip(records, known, strict=True)
    return await asyncio.to_thread(lambda: [kept or assess(context, each) for each, kept in pairs])


def _assessed_from_caches(context: Context, records: Sequence[Record]) -> list[Assessment | None]:
    """Each is kept until a file changes, since every call asks after a conversation's memories."""

    def check(evidence: Evidence, text: str) -> Verdict:
        if verdict := context.cached_verdict(evidence, text):
            return verdict
        raise _NotCached

    def test(claim: Claim) -> ClaimVerdict:
        if verdict := context.brain.claim_checker.cached(context.checkout, claim):
            return verdict
        raise _NotCached

    def assessed(record: Record) -> Assessment | None:
        was, assessment = kept.get(record.id, (None, None))
        if was is not record:
            try:
                assessment = _assess(context, record, checkers)
            except _NotCached:
                return None
            kept[record.id] = record, assessment
        return assessment

    brain, checkers = context.brain, _Checkers(check, test)
    state = context.checkout.version, context.project_id, context.known_at, brain.hints
    kept_for, kept = _last_assessed.get(brain, (None, {}))
    if kept_for != state or len(kept) > _ASSESSMENTS_KEPT or not context.checkout.settled:
        _, kept = _last_assessed[brain] = state, {}
    return list(map(assessed, records))


def revisit_due(context: Context, record: Record) -> str | None:
    """Why a decision should be looked at again, if its time has come."""
    if record.revisit_at is not None and record.revisit_at <= context.now:
        return f"its date, {record.revisit_at:%Y-%m-%d}, has come"
    if record.revisit_on is not None and record.project_id == context.project_id:
        verdict = context.brain.checker.check(context.checkout, record.revisit_on, "")
        if verdict.freshness in STALE and not verdict.other_branch:
            happened = "has changed" if verdict.freshness == "changed" else "is gone"
            return f"{record.revisit_on.place} {happened}"
    return None


def _assess(context: Context, record: Record, checkers: _Checkers) -> Assessment:
    check = checkers if record.project_id == context.project_id else _OF_ANOTHER_PROJECT
    standing = record.standing(context.known_at) or [record.latest]
    texts = [_of_text(each, check) for each in standing]
    return texts[0] if len(texts) == 1 else _choose(record, texts)


def _choose(record: Record, texts: Sequence[Assessment]) -> Assessment:
    holding = {text.revision.number for text in texts if text.holds}
    for text in reversed(texts):
        if text.holds and holding.isdisjoint(_corrected_by(record, text.revision)):
            return text
    latest = next((text for text in reversed(texts) if not text.other_branch), texts[-1])
    return next((text for text in reversed(texts) if _is_right_instead(text, latest)), latest)


def _corrected_by(record: Record, revision: Revision) -> list[int]:
    """The revisions that this one came from."""
    numbers = []
    while revision.corrects is not None:
        numbers.append(revision.corrects)
        revision = record.revision(revision.corrects)
    return numbers


def _is_right_instead(text: Assessment, refuted: Assessment) -> bool:
    """Whether a touched text states the very thing that the code has in place of the refuted one.

    Being merely not refuted is too little: it may have been corrected for what no claim covers.
    """
    successors = {each.verdict.successor.new for each in refuted.failed if each.verdict.successor}
    return text.support == "touched" and any(
        verdict.holds and claim.quote in successors for claim, verdict in text.claims
    )


def _of_text(revision: Revision, check: _Checkers) -> Assessment:
    if not revision.citations and not revision.claims:
        return Assessment(revision)
    best = [_of_anchor(citation, revision.text, check) for citation in revision.citations]
    verdicts = tuple(verdict for _, verdict in best)
    moves = {
        evidence.place: verdict.place
        for citation, verdict in zip(revision.citations, verdicts, strict=True)
        if verdict.freshness != "fresh" and verdict.place
        for evidence in citation.evidence
    }
    claims = _best_claims(revision.claims, moves, check) if revision.claims else ()
    support = worst_support(_supports(revision, best, claims))
    freshness = worst(verdict for verdict in verdicts if verdict is not _WAIVED)
    if support == "refuted" and freshness not in STALE:
        freshness = "changed"
    evidence = tuple(evidence for evidence, _ in best)
    return Assessment(revision, freshness, support, evidence, verdicts, claims)


def _supports(
    revision: Revision, anchors: Sequence[tuple[Evidence, Verdict]], claims: Sequence[JudgedClaim]
) -> Iterator[Support]:
    for claim, tested in claims:
        if not (claim.absent and tested.holds):  # it shows nothing about the rest of the text
            yield tested.support
    for evidence, verdict in anchors:
        if verdict.freshness in HOLDS:
            yield "supported"
        elif verdict.freshness == "unknown":
            yield "unknown"
        elif verdict.freshness == "changed":
            # Until a text has its claims, a lost fact is the only sign that it is false.
            yield "refuted" if verdict.lost and revision.claims is None else "touched"
        elif verdict.freshness == "missing":
            is_outlived = not evidence.given and claims and all(c.verdict.holds for c in claims)
            yield "touched" if verdict.name_remains or is_outlived else "refuted"


def _of_anchor(citation: Citation, text: str, check: _Checkers) -> tuple[Evidence, Verdict]:
    checked = []
    for evidence in reversed(citation.evidence):
        verdict = check.anchor(evidence, text)
        if verdict.freshness == "fresh":
            return evidence, verdict
        checked.append((evidence, verdict))
    # Among equals: the latest evidence that this branch has had.
    evidence, verdict = max(
        checked, key=lambda pair: (WORST_FIRST.index(pair[1].freshness), not pair[1].other_branch)
    )
    return evidence, _WAIVED if citation.waived and verdict.freshness == "missing" else verdict


def _best_claims(
    sets: Sequence[ClaimSet], moves: Mapping[Place, Place], check: _Checkers
) -> tuple[JudgedClaim, ...]:
    def tested(claims: ClaimSet) -> tuple[JudgedClaim, ...]:
        followed = (claim.following(moves) for claim in claims) if moves else claims
        return tuple(JudgedClaim(claim, check.claim(claim)) for claim in followed)

    def merit(claims: Sequence[JudgedClaim]) -> tuple[bool, bool, int]:
        failed = [verdict for _, verdict in claims if verdict.state == "fails"]
        was_ours = not all(verdict.other_branch for verdict in failed)
        return not failed, was_ours, 0 if failed else len(claims)

    latest = tested(sets[-1])
    if len(sets) == 1:
        return latest
    # An earlier set that only lacks a claim does not excuse that claim's failing here.
    extended = statements_of(sets[-1]) if merit(latest)[:2] == (False, True) else None
    earlier = (each for each in sets[-2::-1] if not (extended and statements_of(each) < extended))
    return max([latest, *map(tested, earlier)], key=merit)
