"""What one memory means for a reconcile, and what that conclusion rests on."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from brains.alerts import REVISIT, STALE_MEMORY, Finding, Topic
from brains.anchors.evidence import STALE, Freshness, Place, Verdict
from brains.files.checkout import Checkout, Unchecked
from brains.files.roots import FileKey
from brains.memory.freshness import Assessment, assess, revisit_due
from brains.memory.model import Record
from brains.memory.serving import is_current
from brains.memory.viewpoint import Viewpoint

__all__ = ["STALE_MEMORY", "Appraisals"]  # OLD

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
    owner = record.scope_key.owner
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


# MERGED Every memory of a project as one checkout sees it, updated by what changed.


class Appraisals:
    def __init__(self) -> None:
        self.records: dict[str, Record] = {}
        self.freshness: Counter[Freshness] = Counter()
        self._appraisals: dict[str, Appraisal] = {}
        self._notable: dict[str, Appraisal] = {}  # the few with more to them than `files`
        self._citing: dict[FileKey, set[str]] = {}
        self._digests: dict[FileKey, str | Unchecked | None] = {}
        self._outdated: set[str] = set()
        self._version: Hashable = None

    def take(self, records: Iterable[Record]) -> None:
        for record in records:
            self.records[record.id] = record
            self._outdated.add(record.id)

    def update(self, view: Viewpoint, now: datetime) -> int:
        """Appraise the memories that may have changed, and return how many those were."""
        version = view.checkout.version
        if version != self._version:
            self._note_changed_files(view.checkout)
        self._outdated.update(
            id
            for id, known in self._notable.items()
            if (known.restless and version != self._version)
            or (known.due_at and known.due_at <= now)
        )
        self._version = version
        for id in self._outdated:
            self._forget(id)
            self._keep(id, appraise(self.records[id], view, now), view.checkout)
        appraised = len(self._outdated)
        if view.checkout.version == version:  # or else the digests may be newer than the verdicts
            self._outdated.clear()
        return appraised

    @property
    def findings(self) -> dict[Topic, Finding | None]:
        notable = self._notable.values()
        return {topic: found for each in notable for topic, found in each.findings.items()}

    @property
    def places(self) -> Mapping[Place, Place | None]:
        """Where memories disagree, as two ranges of one file can, the same one always wins."""
        places: dict[Place, Place | None] = {}
        for id in sorted(self._notable):
            for cited, found in self._notable[id].places.items():
                places[cited] = places.get(cited) or found
        return places

    @property
    def due_at(self) -> datetime | None:
        """When a date in some memory next passes."""
        return min((each.due_at for each in self._notable.values() if each.due_at), default=None)

    def _note_changed_files(self, checkout: Checkout) -> None:
        for key, known in self._digests.items():
            if (digest := checkout.digest(key)) != known:
                self._digests[key] = digest
                self._outdated |= self._citing[key]

    def _keep(self, id: str, appraisal: Appraisal, checkout: Checkout) -> None:
        self._appraisals[id] = appraisal
        if appraisal.freshness:
            self.freshness[appraisal.freshness] += 1
        if appraisal.findings or appraisal.places or appraisal.restless or appraisal.due_at:
            self._notable[id] = appraisal
        for key in appraisal.files:
            if key not in self._citing:
                self._citing[key], self._digests[key] = set(), checkout.digest(key)
            self._citing[key].add(id)

    def _forget(self, id: str) -> None:
        appraisal = self._appraisals.pop(id, None)
        if appraisal is None:
            return
        if appraisal.freshness:
            self.freshness[appraisal.freshness] -= 1
        self._notable.pop(id, None)
        for key in appraisal.files:
            self._citing[key].remove(id)
            if not self._citing[key]:
                del self._citing[key], self._digests[key]
