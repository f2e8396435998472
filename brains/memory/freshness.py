"""Which text of a memory a checkout is served, and whether it still holds there.

- An anchor takes the best verdict of all its evidence, and a text that of its worst anchor.
- Of a memory's standing texts, a checkout gets one that holds in it. A correction of a stale text
  only said that the code had moved on, so where the earlier text still holds, the earlier wins.
"""

import asyncio
import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from brains.anchors.evidence import HOLDS, STALE, WORST_FIRST, Evidence, Freshness, Verdict, worst
from brains.context import Context
from brains.memory.model import Citation, Record, Revision

_Checker = Callable[[Evidence, str], Verdict]

_MOST_ON_THE_LOOP = 200
_ELSEWHERE = Verdict("unknown", reason="it cites the code of another project")
_WAIVED = Verdict("unanchored", reason="verified with this code gone")


@dataclass(frozen=True, slots=True)
class Assessment:
    """A memory's text for one checkout. `evidence` and `verdicts` have an item for each anchor."""

    revision: Revision
    freshness: Freshness
    evidence: tuple[Evidence, ...] = ()
    verdicts: tuple[Verdict, ...] = ()
    consulted: tuple[Verdict, ...] = ()  # every verdict that led to this; only `assess` lists them

    @property
    def holds(self) -> bool:
        return self.freshness in HOLDS or self.freshness == "unanchored"

    @property
    def lost(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(fact for verdict in self.verdicts for fact in verdict.lost))

    @property
    def other_branch(self) -> bool:
        stale = [verdict for verdict in self.verdicts if verdict.freshness in STALE]
        return bool(stale) and all(verdict.other_branch for verdict in stale)

    @property
    def seen(self) -> str | None:
        """A digest of the cited code as it is now, by which a reviewer says what they looked at."""
        if not self.verdicts:
            return None
        code = " ".join(verdict.seen or verdict.freshness for verdict in self.verdicts)
        return hashlib.sha256(code.encode()).hexdigest()[:16]


class _NotCached(Exception):
    pass


def assess(context: Context, record: Record) -> Assessment:
    """This may parse files and run git."""
    consulted: list[Verdict] = []

    def check(evidence: Evidence, text: str) -> Verdict:
        consulted.append(context.verdict(evidence, text))
        return consulted[-1]

    assessed = _assess(context, record, check)
    return replace(assessed, consulted=tuple(consulted)) if consulted else assessed


async def assess_all(context: Context, records: Sequence[Record]) -> list[Assessment]:
    """`assess`, in a thread unless the memories are few and their verdicts are all cached."""

    def cached(evidence: Evidence, text: str) -> Verdict:
        verdict = context.cached_verdict(evidence, text)
        if verdict is None:
            raise _NotCached
        return verdict

    try:
        if len(records) <= _MOST_ON_THE_LOOP:
            return [_assess(context, record, cached) for record in records]
    except _NotCached:
        pass
    return await asyncio.to_thread(lambda: [assess(context, record) for record in records])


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


def _assess(context: Context, record: Record, checker: _Checker) -> Assessment:
    check = checker if record.project_id == context.project_id else lambda *_: _ELSEWHERE
    standing = record.standing(context.known_at) or [record.latest]
    texts = [_of_text(each, check) for each in standing]
    return texts[0] if len(texts) == 1 else _choose(record, texts)


def _choose(record: Record, texts: Sequence[Assessment]) -> Assessment:
    holding = {text.revision.number for text in texts if text.holds}
    for text in reversed(texts):
        if text.holds and holding.isdisjoint(_corrected_by(record, text.revision)):
            return text
    return next((text for text in reversed(texts) if not text.other_branch), texts[-1])


def _corrected_by(record: Record, revision: Revision) -> list[int]:
    """The revisions that this one came from."""
    numbers = []
    while revision.corrects is not None:
        numbers.append(revision.corrects)
        revision = record.revision(revision.corrects)
    return numbers


def _of_text(revision: Revision, check: _Checker) -> Assessment:
    if not revision.citations:
        return Assessment(revision, "unanchored")
    best = (_of_anchor(citation, revision.text, check) for citation in revision.citations)
    evidence, verdicts = zip(*best, strict=True)
    return Assessment(revision, worst(v for v in verdicts if v is not _WAIVED), evidence, verdicts)


def _of_anchor(citation: Citation, text: str, check: _Checker) -> tuple[Evidence, Verdict]:
    checked = []
    for evidence in reversed(citation.evidence):
        verdict = check(evidence, text)
        if verdict.freshness == "fresh":
            return evidence, verdict
        checked.append((evidence, verdict))
    # Among equals: the latest evidence that this branch has had.
    evidence, verdict = max(
        checked, key=lambda pair: (WORST_FIRST.index(pair[1].freshness), not pair[1].other_branch)
    )
    return evidence, _WAIVED if citation.waived and verdict.freshness == "missing" else verdict
