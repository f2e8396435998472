"""What one memory means for a reconcile, and what that conclusion rests on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from brains.anchors.evidence import Place
from brains.anchors.verdicts import STALE, Freshness, Verdict
from brains.memory.freshness import Assessment, assess, revisit_due
from brains.memory.records import Record
from brains.memory.serving import is_current
from brains.memory.viewpoint import Viewpoint
from brains.reconcile.triage import Finding, Topic
from brains.sources.roots import FileKey

STALE_MEMORY = "stale_memory"
REVISIT = "revisit"

_ANCHORS_SHOWN = 3


@dataclass(frozen=True, slots=True)
class Appraisal:
    """It stands until one of `files` changes or `due_at` comes; if `restless`, any file at all."""

    freshness: Freshness | None = None  # None if the memory is not being served
    findings: Mapping[Topic, Finding | None] = field(default_factory=dict)
    places: Mapping[Place, Place | None] = field(default_factory=dict)
    files: tuple[FileKey, ...] = ()
    restless: bool = False
    due_at: datetime | None = None


def appraise(record: Record, view: Viewpoint, now: datetime) -> Appraisal:
    dates = record.valid_from, record.valid_until, record.revisit_at
    due_at = min((date for date in dates if date and date > now), default=None)
    if not is_current(record, now):
        return Appraisal(due_at=due_at)

    assessment = assess(record, view)
    owner = record.realm.owner
    findings: dict[Topic, Finding | None] = {}
    if assessment.freshness in STALE and not assessment.other_branch:
        message = _stale_message(record, assessment)
        stale = Finding(STALE_MEMORY, record.id, message, bool(assessment.lost), owner)
        findings[stale.topic] = stale
    elif any(verdict.freshness == "unknown" for verdict in assessment.verdicts):
        findings[Topic(STALE_MEMORY, record.id)] = None

    cited = [
        evidence.place
        for revision in record.standing()
        for citation in revision.citations
        for evidence in citation.evidence
    ]
    verdicts = list(assessment.consulted)
    if record.revisit_on:
        cited.append(record.revisit_on.place)
        verdicts.append(view.judge.judge(view.checkout, record.revisit_on, ""))
        if verdicts[-1].freshness == "unknown":
            findings[Topic(REVISIT, record.id)] = None
    if reason := revisit_due(record, view, now):
        revisit = Finding(REVISIT, record.id, f"Revisit {record.id}: {reason}.", owner=owner)
        findings[revisit.topic] = revisit

    served = zip(assessment.evidence, assessment.verdicts, strict=True)
    touched = {*cited, *(verdict.place for verdict in verdicts if verdict.place)}
    return Appraisal(
        assessment.freshness,
        findings,
        places={each.place: found.place for each, found in served if found.place != each.place},
        files=tuple({place.key(view.checkout.roots) for place in touched}),
        restless=any(map(_is_restless, verdicts)),
        due_at=due_at,
    )


def _is_restless(verdict: Verdict) -> bool:
    """Whether a change to some file that it does not name could alter the verdict."""
    no_one_file = verdict.path is None or verdict.path.endswith("/")
    return no_one_file or verdict.searched or verdict.freshness == "unknown"


def _stale_message(record: Record, assessment: Assessment) -> str:
    """Names code, and quotes nothing of the memory: a purge must have no copy to look for."""
    stale = [
        f"{evidence.place} {'is gone' if verdict.freshness == 'missing' else 'changed'}"
        for evidence, verdict in zip(assessment.evidence, assessment.verdicts, strict=True)
        if verdict.freshness in STALE
    ]
    more = len(stale) - _ANCHORS_SHOWN
    what = ", ".join(stale[:_ANCHORS_SHOWN]) + (f", and {more} more" if more > 0 else "")
    lost = " Its code no longer has a name or number that it states." if assessment.lost else ""
    return f"Memory {record.id} is stale: {what}.{lost} See `gardener memory show {record.id}`."
