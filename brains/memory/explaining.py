"""Why a memory is refuted or touched: the commit behind a failed claim, and the reason in words."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import replace
from time import monotonic

from brains.anchors.evidence import Evidence, Verdict
from brains.claims.history import explained
from brains.context import Context, Explanation
from brains.errors import GardenerError
from brains.memory.freshness import Assessment, JudgedClaim

# How long a read waits for git. What is found later serves the next read.
SEARCH_WAIT_S = 0.15
LIST_WAIT_S = 1.0
RECONCILE_WAIT_S = 5.0

_ASK_AGAIN_AFTER_S = 1.0  # while the change is in no commit
_CAUSES_SHOWN = 3


async def find_commits(
    context: Context, assessments: Sequence[Assessment], wait_s: float | None
) -> None:
    """Ask git about the failed claims, so that `with_commits` has their commits.

    With no `wait_s`, each is asked about again, since a rebase may have replaced its commit.
    """
    brain = context.brain
    failed = [each for assessed in assessments for each in _explicable(assessed)]
    if wait_s is not None:
        failed = [each for each in failed if _is_worth_asking(brain.explanations.get(each), wait_s)]
        # Those never asked about lead, or a long list would use up its time on the same few.
        failed.sort(key=lambda each: each in brain.explanations)
    if not failed:
        return

    async def ask() -> None:
        for each in failed:
            try:
                verdict = await asyncio.to_thread(explained, context.checkout, *each)
            except GardenerError:  # the verdict stands without its commit
                verdict = each.verdict
            brain.explanations[each] = Explanation(verdict, monotonic())
            if wait_s is not None and monotonic() > deadline:
                return

    deadline = monotonic() + (wait_s or 0)
    if wait_s is None:
        await ask()
    elif brain.explaining is None or brain.explaining.done():
        brain.explaining = asyncio.create_task(ask())
        await asyncio.wait([brain.explaining], timeout=wait_s)


def _explicable(assessed: Assessment) -> list[JudgedClaim]:
    failed = assessed.failed if assessed.support == "refuted" else ()
    return [each for each in failed if each.claim.commit and not each.verdict.other_branch]


def _is_worth_asking(known: Explanation | None, wait_s: float) -> bool:
    if known is None or known.verdict.commit:
        return known is None
    return wait_s >= LIST_WAIT_S or monotonic() - known.asked_at > _ASK_AGAIN_AFTER_S


def with_commits(context: Context, assessed: Assessment) -> Assessment:
    """With what git has said of its failed claims so far."""
    if assessed.support != "refuted":
        return assessed
    known = context.brain.explanations
    claims = (
        each._replace(verdict=found.verdict) if (found := known.get(each)) else each
        for each in assessed.claims
    )
    return replace(assessed, claims=tuple(claims))


def support_reason(assessed: Assessment) -> str | None:
    """One line, such as "PAGE_SIZE is now 100 (9d1a103)". It may quote the memory."""
    if assessed.support in ("supported", "unchecked"):
        return None
    causes = list(dict.fromkeys(_causes(assessed)))
    more = len(causes) - _CAUSES_SHOWN
    return "; ".join(causes[:_CAUSES_SHOWN]) + (f"; and {more} more" if more > 0 else "")


def _causes(assessed: Assessment) -> Iterator[str]:
    tested = [verdict for _, verdict in assessed.claims if verdict.support == assessed.support]
    for each in tested:
        commit = f" ({each.commit[:7]})" if each.commit else ""
        yield f"{each.reason}{' on this branch' * each.other_branch}{commit}"
    if tested and assessed.support != "touched":  # the anchors would say the same, less exactly
        return
    for evidence, verdict in zip(assessed.evidence, assessed.verdicts, strict=True):
        if assessed.support == "unknown":
            if verdict.freshness == "unknown":
                yield f"{evidence.place} cannot be checked: {verdict.reason}"
        elif verdict.freshness in ("changed", "missing"):
            yield _what_happened(evidence, verdict)


def _what_happened(evidence: Evidence, verdict: Verdict) -> str:
    if verdict.other_branch:
        return f"{evidence.place} was cited on another branch"
    verb = "is" if verdict.freshness == "missing" else "was"
    lost = f", and lost {', '.join(verdict.lost)}" if verdict.lost else ""
    return f"{evidence.place} {verb} {verdict.reason}{lost}"
