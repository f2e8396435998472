"""A reviewer's verdicts: which can be relied on, and what each does to its statement."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

from pydantic import BaseModel, Field, ValidationError

from brains.anchors.references import resolve
from brains.context import Context
from brains.errors import Conflict, GardenerError, InvalidInput
from brains.files.checkout import Checkout
from brains.files.roots import FileKey
from brains.memory import writes
from brains.memory.model import MAX_LABEL_CHARACTERS, WAITING, Memory
from brains.memory.reads import get_memory
from gardener.daemon.review.batch import Batch, ReviewedText

ReviewOutcome = Literal["confirmed", "corrected", "retired", "proposed", "edit", "dropped", "left"]

_MOST_PLACES = 10


class ReviewerVerdict(BaseModel):
    """One line of a reviewer's output."""

    verdict: Literal["true", "false", "unsure"]
    text: str | None = None
    reason: str | None = None
    evidence: list[str] = Field(default=[])


@dataclass(frozen=True, slots=True)
class ReviewResult:
    """What became of one statement."""

    id: str
    outcome: ReviewOutcome
    text: str
    new_text: str | None = None
    reason: str | None = None  # the reviewer's; for a dropped verdict, Gardener's
    evidence: tuple[str, ...] = ()
    place: str | None = None  # the file and line of a note or an instruction


@dataclass(frozen=True, slots=True)
class ReviewReport:
    results: list[ReviewResult]
    counts: dict[ReviewOutcome, int]  # `dropped` includes verdicts on what was not asked
    dry_run: bool


async def apply_verdicts(
    context: Context, batch: Batch, verdicts: Sequence[Mapping[str, Any]], *, dry_run: bool = False
) -> ReviewReport:
    """Each verdict stands or falls alone. The context's caller is the one who writes."""
    results = []
    for statement in batch.statements:
        place = statement.file and f"{statement.file}:{statement.line}"
        result = ReviewResult(statement.id, "left", statement.text, place=place)
        try:
            verdict = verdict_by_id(statement.id, verdicts)
            if verdict:
                result = replace(result, reason=verdict.reason)
            if verdict and verdict.verdict != "unsure":
                verdict = await _checked(context, batch, statement, verdict)
                outcome = await _apply(context, statement, verdict, dry_run)
                evidence = tuple(verdict.evidence)
                result = replace(result, outcome=outcome, new_text=verdict.text, evidence=evidence)
        except GardenerError as error:
            result = replace(result, outcome="dropped", reason=error.message)
        results.append(result)
    outcomes = [result.outcome for result in results]
    counts = {outcome: outcomes.count(outcome) for outcome in get_args(ReviewOutcome)}
    asked = [statement.id for statement in batch.statements]
    counts["dropped"] += sum(each.get("id") not in asked for each in verdicts)
    return ReviewReport(results, counts, dry_run)


def verdict_by_id(id: str, verdicts: Sequence[Mapping[str, Any]]) -> ReviewerVerdict | None:
    """The verdict on one statement, if any. `InvalidInput` if it is malformed, or there are two."""
    try:
        given = [ReviewerVerdict.model_validate(v) for v in verdicts if v.get("id") == id]
    except ValidationError as error:
        raise InvalidInput(f"Its `{error.errors()[0]['loc'][0]}` is malformed.") from None
    if len({(each.verdict, each.text) for each in given}) > 1:
        raise InvalidInput("The reviewer gave verdicts that differ.")
    return given[-1] if given else None


def real_places(checkout: Checkout, evidence: Sequence[str]) -> dict[str, FileKey]:
    """The places that exist, each with its file."""
    places = {}
    for ref in evidence[:_MOST_PLACES]:
        ref = ref.removeprefix(f"{checkout.roots[0].path}/")
        with suppress(GardenerError):
            places[ref] = resolve(checkout, ref).key
    return places


async def _checked(
    context: Context, batch: Batch, statement: ReviewedText, verdict: ReviewerVerdict
) -> ReviewerVerdict:
    """The verdict as it will be recorded, provided that it rests on what is there now."""
    checkout = context.checkout
    places = await asyncio.to_thread(real_places, checkout, verdict.evidence)
    if not places:
        raise InvalidInput("Its evidence names no real place.")
    files = list(places.values())
    if shown := statement.memory:
        now = await get_memory(context, shown.id)
        if (now.revision, now.seen, now.state) != (shown.revision, shown.seen, shown.state):
            raise Conflict("The memory or its code changed meanwhile.")
    elif statement.file:
        files.append(statement.file.key(checkout.roots))
    if changed := [key for key in files if checkout.digest(key) != batch.checkout.digest(key)]:
        raise Conflict(f"{changed[0].path} changed meanwhile.")
    return ReviewerVerdict(
        verdict=verdict.verdict,
        text=(verdict.text or "").strip() or None if verdict.verdict == "false" else None,
        reason=(verdict.reason or "")[:MAX_LABEL_CHARACTERS] or None,
        evidence=list(places),
    )


async def _apply(
    context: Context, statement: ReviewedText, verdict: ReviewerVerdict, dry_run: bool
) -> ReviewOutcome:
    holds, shown = verdict.verdict == "true", statement.memory
    if statement.file or shown is None:
        return "left" if holds else "edit"
    outcome: ReviewOutcome = "confirmed" if holds else "corrected" if verdict.text else "retired"
    if dry_run:
        return outcome
    after = await _write(context, shown, verdict)
    if after.status == "rejected":
        objections = [each.reason for each in after.judgements if each.verdict == "reject"]
        raise InvalidInput(f"The gate rejected it: {'; '.join(objections) or after.note}")
    return "proposed" if after.status in WAITING else outcome


async def _write(context: Context, shown: Memory, verdict: ReviewerVerdict) -> Memory:
    basis: dict[str, Any] = {"seen": shown.seen, "state": shown.state}
    basis |= {"reason": verdict.reason, "evidence": verdict.evidence}
    if verdict.verdict == "true":
        return await writes.verify(context, shown.id, shown.revision, **basis)
    if verdict.text:
        return await writes.correct(context, shown.id, shown.revision, verdict.text, **basis)
    return await writes.retire(context, shown.id, shown.revision, **basis)
