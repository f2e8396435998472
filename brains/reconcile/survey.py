"""Every memory of a project as one checkout sees it, kept up to date by looking at what changed."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from datetime import datetime

from brains.anchors.evidence import Place
from brains.anchors.verdicts import Freshness
from brains.memory.records import Record
from brains.memory.viewpoint import Viewpoint
from brains.reconcile.appraisal import Appraisal, appraise
from brains.reconcile.triage import Finding, Topic
from brains.sources.checkout import Checkout, Unchecked
from brains.sources.roots import FileKey


class Survey:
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
