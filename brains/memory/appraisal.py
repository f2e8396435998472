"""Which alerts a memory calls for in one checkout, and for how long that conclusion stands."""

import asyncio
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

from brains.alerts import (
    REVISIT,
    STALE_MEMORY,
    Finding,
    Topic,
    alerts_of_changed_memories,
    resolve_alert,
)
from brains.anchors.evidence import STALE, Freshness, Verdict
from brains.claims.model import Support
from brains.context import Context
from brains.errors import Unavailable
from brains.files.checkout import Checkout, Unchecked
from brains.files.roots import FileKey, Place
from brains.memory.freshness import Assessment, assess, revisit_due
from brains.memory.model import Record
from brains.memory.serving import is_current, is_stored_too

_ANCHORS_SHOWN = 3


@dataclass(frozen=True, slots=True)
class Appraisal:
    """A memory's alerts and moved anchors. It stands until `files` change or `due_at` comes."""

    freshness: Freshness | None = None  # None if the memory is not being served
    support: Support | None = None
    refuted: Assessment | None = None
    findings: Mapping[Topic, Finding | None] = field(default_factory=dict)
    places: Mapping[Place, Place | None] = field(default_factory=dict)
    files: tuple[FileKey, ...] = ()
    any_file: bool = False  # a change to any other file may alter it too
    due_at: datetime | None = None


async def close_settled_alerts(context: Context) -> None:
    """Close this brain's alerts that a change to their memory has settled, without a reconcile.

    Every verb of `writes.py` ends with this. Its change has committed, so a ledger that
    has gone away since is no error: the next reconcile closes what is left.
    """
    with suppress(Unavailable):
        brain_id = (await context.project()).brain_id
        for topic in await alerts_of_changed_memories(context.ledger, brain_id):
            record = (await context.replica.sync()).records[topic.subject]
            if topic not in (await asyncio.to_thread(appraise, context, record)).findings:
                await resolve_alert(context.ledger, brain_id, *topic)


def appraise(context: Context, record: Record) -> Appraisal:
    """This may parse files and run git."""
    now = context.now
    dates = record.valid_from, record.valid_until, record.revisit_at
    due_at = min((date for date in dates if date and date > now), default=None)
    if not is_current(record, now) or is_stored_too(context, record):
        return Appraisal(due_at=due_at)

    assessment = assess(context, record)
    owner = record.scope_key.owner
    findings: dict[Topic, Finding | None] = {}
    is_refuted = assessment.support == "refuted"
    if context.is_stale(assessment) and not assessment.other_branch:
        is_false = bool(assessment.failed or assessment.lost)
        stale = Finding(
            STALE_MEMORY, record.id, _stale_message(record, assessment), is_false, owner
        )
        findings[stale.topic] = stale
    elif assessment.support == "unknown":
        findings[Topic(STALE_MEMORY, record.id)] = None

    cited = [evidence.place for evidence in record.evidence()]
    verdicts = list(assessment.consulted)
    if record.revisit_on:
        cited.append(record.revisit_on.place)
        verdicts.append(context.brain.checker.check(context.checkout, record.revisit_on, ""))
        if verdicts[-1].freshness == "unknown":
            findings[Topic(REVISIT, record.id)] = None
    if reason := revisit_due(context, record):
        revisit = Finding(REVISIT, record.id, f"Revisit {record.id}: {reason}.", owner=owner)
        findings[revisit.topic] = revisit

    served = zip(assessment.evidence, assessment.verdicts, strict=True)
    touched = {*cited, *(verdict.place for verdict in verdicts if verdict.place)}
    files = {place.key(context.checkout.roots) for place in touched}
    rests_on = partial(context.brain.claim_checker.rests_on, context.checkout)
    claimed = list(map(rests_on, assessment.consulted_claims))
    return Appraisal(
        assessment.freshness,
        assessment.support,
        assessment if is_refuted else None,
        findings,
        places={each.place: found.place for each, found in served if found.place != each.place},
        files=tuple(files.union(*filter(None, claimed))),
        any_file=None in claimed or any(map(_depends_on_any_file, verdicts)),
        due_at=due_at,
    )


def _depends_on_any_file(verdict: Verdict) -> bool:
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
    for claim, verdict in assessment.failed:
        place = verdict.place or claim.place or claim.within
        where = f" in {place._replace(symbol=None)}" if place and claim.kind != "path" else ""
        stale.append(f"a {claim.kind} that it states no longer holds{where}")
    stale = list(dict.fromkeys(stale))
    more = len(stale) - _ANCHORS_SHOWN
    what = ", ".join(stale[:_ANCHORS_SHOWN]) + (f", and {more} more" if more > 0 else "")
    lost = " Its code no longer has a name or number that it states."
    lost = lost if assessment.lost and not assessment.failed else ""
    name = f"The note {record.id} in {record.file.path}" if record.file else f"Memory {record.id}"
    return f"{name} is stale: {what}.{lost} See `gardener memory show {record.id}`."


class Appraisals:
    """The appraisal of every memory of a project in one checkout, updated by what changed."""

    def __init__(self) -> None:
        self.records: dict[str, Record] = {}
        self.freshness: Counter[Freshness] = Counter()
        self.support: Counter[Support] = Counter()
        self.refuted: dict[str, Assessment] = {}
        self.touched: set[str] = set()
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

    def update(self, context: Context) -> int:
        """Appraise the memories that may have changed, and return how many those were."""
        version = context.checkout.version
        if version != self._version:
            self._note_changed_files(context.checkout)
        self._outdated.update(
            id
            for id, known in self._notable.items()
            if (known.any_file and version != self._version)
            or (known.due_at and known.due_at <= context.now)
        )
        self._version = version
        for id in self._outdated:
            self._forget(id)
            self._keep(id, appraise(context, self.records[id]), context.checkout)
        appraised = len(self._outdated)
        if (
            context.checkout.version == version
        ):  # or else the digests may be newer than the verdicts
            self._outdated.clear()
        return appraised

    @property
    def findings(self) -> dict[Topic, Finding | None]:
        notable = self._notable.values()
        return {topic: found for each in notable for topic, found in each.findings.items()}

    @property
    def stale(self) -> list[Record]:
        """Those that call for a `stale_memory` alert."""
        alerts = filter(None, self.findings.values())
        return [self.records[each.subject] for each in alerts if each.kind == STALE_MEMORY]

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
        if appraisal.freshness and appraisal.support:
            self.freshness[appraisal.freshness] += 1
            self.support[appraisal.support] += 1
        if appraisal.refuted:
            self.refuted[id] = appraisal.refuted
        if appraisal.support == "touched":
            self.touched.add(id)
        if appraisal.findings or appraisal.places or appraisal.any_file or appraisal.due_at:
            self._notable[id] = appraisal
        for key in appraisal.files:
            if key not in self._citing:
                self._citing[key], self._digests[key] = set(), checkout.digest(key)
            self._citing[key].add(id)

    def _forget(self, id: str) -> None:
        appraisal = self._appraisals.pop(id, None)
        if appraisal is None:
            return
        if appraisal.freshness and appraisal.support:
            self.freshness[appraisal.freshness] -= 1
            self.support[appraisal.support] -= 1
        self.refuted.pop(id, None)
        self.touched.discard(id)
        self._notable.pop(id, None)
        for key in appraisal.files:
            self._citing[key].remove(id)
            if not self._citing[key]:
                del self._citing[key], self._digests[key]
