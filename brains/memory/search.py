"""Finding memories by what they say and by what they cite, and putting them in order."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from fnmatch import fnmatchcase

from brains.anchors.evidence import STALE, Place
from brains.anchors.refs import key_of
from brains.files.checkout import SourceFile
from brains.files.roots import FileKey
from brains.index.vectors import Vector
from brains.memory import authority
from brains.memory.consistency import likeness, telling_terms
from brains.memory.freshness import Assessment
from brains.memory.model import Kind, Match, Record
from brains.memory.relevance import most_relevant
from brains.memory.replica import TextKey
from brains.memory.serving import shares
from brains.memory.views import Scene

_STALE = 0.7
_LOST_A_FACT = 0.6
_UNKNOWN = 0.9
_PER_AUTHORITY = 0.015
_FADED = 0.7  # the least that is left of an unused memory's score
_HALF_FADED_AFTER = timedelta(days=90)
_ALIKE = 0.6  # the share of terms from which two results count as saying the same
_SAID_ALREADY = 0.6
_RIVAL = 0.5  # less relevant than this, a conflicting memory disagrees on something else


@dataclass(slots=True)
class _Candidate:
    record: Record
    assessed: Assessment
    relevance: float
    score: float


async def search(
    scene: Scene,
    query: str,
    *,
    vector: Vector | None,
    limit: int,
    last_used: Mapping[str, datetime],
    paths: Sequence[str] = (),
    kinds: Collection[Kind] = (),
) -> list[Match]:
    shelves = [
        shelf
        for key, shelf in scene.holdings.shelves.items()
        if shares(scene.reading, key.scope_key) and (key.current or scene.reading.historical)
    ]
    if not shelves or limit < 1:
        return []
    cited = {record.id for record, _ in await citing(scene, paths)} if paths else None

    def wanted(record: Record) -> bool:
        in_paths = cited is None or record.id in cited
        return in_paths and (not kinds or record.kind in kinds) and scene.admits(record)

    def admit(entry: TextKey) -> bool:
        record = scene.holdings.records[entry.id]
        standing = record.standing(scene.reading.known_at)
        return wanted(record) and any(each.number == entry.revision for each in standing)

    found = most_relevant(shelves, query, vector, 2 * limit + 5, admit)
    records = [scene.holdings.records[each.entry.id] for each in found]
    candidates = [
        _Candidate(
            record,
            assessed,
            each.relevance,
            each.relevance * _standing(scene, record, assessed, last_used),
        )
        for each, record, assessed in zip(found, records, await scene.assess(records), strict=True)
        if assessed.revision.number == each.entry.revision
    ]
    ordered = _with_conflicts(_diversified(candidates, limit))
    # Judging may have let a write in, so the predicate is asked again, of the present record.
    served = [each for each in ordered if wanted(scene.holdings.records[each.record.id])][:limit]
    return [Match(scene.show(each.record, each.assessed), min(each.score, 1.0)) for each in served]


async def citing(scene: Scene, paths: Iterable[str]) -> list[tuple[Record, Assessment]]:
    """The memories with an anchor in these files, folders or globs: now, or when it was cited."""
    holdings, checkout, project_id = scene.holdings, scene.view.checkout, scene.view.project_id
    roots = checkout.roots
    patterns = [key for path in paths if (key := key_of(roots, path))]

    def within(place: Place | None) -> bool:
        return place is not None and any(_covers(each, place.key(roots)) for each in patterns)

    suspects: dict[str, Record] = {}
    for root, path in holdings.cited_paths.get(project_id, ()) if patterns else ():
        place = Place(root, path)
        if within(place) or checkout.digest(place.key(roots)) is None:  # it may have moved here
            suspects |= {each.id: each for each in holdings.citing_path(project_id, root, path)}
    for file in map(checkout.file, patterns if holdings.cited_paths.get(project_id) else ()):
        for symbol in file.symbols if isinstance(file, SourceFile) else ():
            suspects |= {r.id: r for r in holdings.citing_symbol(project_id, symbol.short_name)}

    records = [record for record in suspects.values() if scene.admits(record)]
    return [
        (record, assessed)
        for record, assessed in zip(records, await scene.assess(records), strict=True)
        if any(
            within(verdict.place or evidence.place) or within(evidence.place)
            for evidence, verdict in zip(assessed.evidence, assessed.verdicts, strict=True)
        )
    ]


def _covers(pattern: FileKey, cited: FileKey) -> bool:
    """A cited folder, whose path ends in "/", also bears on what lies in it."""
    return pattern.root == cited.root and (
        pattern.path in (".", cited.path)
        or cited.path.startswith(f"{pattern.path}/")
        or (cited.path.endswith("/") and pattern.path.startswith(cited.path))
        or fnmatchcase(cited.path, pattern.path)
        or fnmatchcase(cited.path, pattern.path.replace("**/", ""))
    )


def _standing(
    scene: Scene, record: Record, assessed: Assessment, last_used: Mapping[str, datetime]
) -> float:
    """What a memory's relevance is multiplied by, whatever the query."""
    trust = 1 + _PER_AUTHORITY * (authority.rank(record) - authority.OF_AGENT)
    if assessed.freshness in STALE:
        return trust * (_LOST_A_FACT if assessed.lost else _STALE)
    if assessed.freshness == "unknown":
        return trust * _UNKNOWN
    if assessed.freshness != "unanchored" or record.pinned:
        return trust
    touched = max(record.updated_at, last_used.get(record.id, record.updated_at))
    idle = max(scene.reading.now - touched, timedelta()) / _HALF_FADED_AFTER
    return trust * (_FADED + (1 - _FADED) * float(0.5**idle))


def _diversified(candidates: list[_Candidate], limit: int) -> list[_Candidate]:
    """A result that says what a better one has said gives way to those that say something else."""
    said: list[set[int]] = []
    candidates.sort(key=lambda each: -each.score)
    for each in candidates:
        if len(said) >= min(limit, 50):
            break
        terms = telling_terms(each.assessed.revision.text)
        if any(likeness(terms, other) >= _ALIKE for other in said):
            each.score *= _SAID_ALREADY
        else:
            said.append(terms)
    return sorted(candidates, key=lambda each: -each.score)


def _with_conflicts(ranked: Sequence[_Candidate]) -> list[_Candidate]:
    """Contradicting answers to the query come together, so that no reader gets one side only."""
    waiting = {each.record.id: each for each in ranked}
    ordered = []
    for best in ranked:
        if waiting.pop(best.record.id, None):
            rivals = (waiting.get(id) for id in best.record.linked("conflict"))
            group = [each for each in rivals if each and each.relevance >= _RIVAL * best.relevance]
            for each in group:
                each.score = best.score
                del waiting[each.record.id]
            ordered += sorted([best, *group], key=_credit, reverse=True)
    return ordered


def _credit(candidate: _Candidate) -> tuple[bool, int, datetime]:
    assessed = candidate.assessed
    holds = assessed.freshness not in STALE
    return holds, authority.rank(candidate.record), assessed.revision.recorded_at
