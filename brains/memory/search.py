"""Finding memories by what they say and by what they cite, and putting them in order."""

import asyncio
import posixpath
from collections import ChainMap
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

from brains.anchors.evidence import Evidence
from brains.claims.model import Claim, Support
from brains.context import Context
from brains.files.checkout import SourceFile
from brains.files.paths import PathMatcher, key_of
from brains.files.roots import FileKey, Place
from brains.graph.references import Graph
from brains.index.embedder import as_words
from brains.index.vectors import Vector
from brains.memory.explaining import SEARCH_WAIT_S, find_commits
from brains.memory.freshness import Assessment, assess_all
from brains.memory.index import MemoryIndex, TextKey
from brains.memory.model import AGENT_AUTHORITY, Kind, Match, Memory, Record, check_text, places_of
from brains.memory.reads import governing, show, show_assessed
from brains.memory.relevance import content_terms, likeness, most_relevant
from brains.memory.replica import Memories
from brains.memory.serving import admits, in_scope

_PlaceFilter = Callable[[Place], bool]

_BY_SUPPORT: dict[Support, float] = {"refuted": 0.6, "unknown": 0.9, "touched": 0.95}
_WITHHELD = 0.7  # a touched memory, in a brain that withholds those
_PER_AUTHORITY = 0.015
_FADED = 0.7  # the least that is left of an unused memory's score
_HALF_FADED_AFTER = timedelta(days=90)
_ALIKE = 0.6  # the share of terms from which two results count as saying the same
_SAID_ALREADY = 0.6
_RIVAL = 0.5  # less relevant than this, a conflicting memory disagrees on something else
_PLAINLY_RELEVANT = 0.5  # however much better the best is
_USED = 0.3  # a memory that only trails in an answer keeps fading

_WAIT_FOR_NOTES_S = 3  # a recall must not hold back code and other memories for them

_GOVERNING: tuple[Kind, ...] = ("constraint", "decision", "failure")
_LONGEST_PLAN = 50_000
_RELEVANT_TO_A_PLAN = 0.2
_CITES_THE_PATH = 0.8
_CITED_THE_PATH = 0.5


class Threshold(NamedTuple):
    """How relevant memories must be. One word in common with a task scores about 0.2."""

    each: float = 0
    best: float = 0  # or none is given
    share_of_best: float = 0


NO_THRESHOLD = Threshold()
BESIDE_FILES = Threshold(each=0.23, share_of_best=0.75)  # for places that files could have too
BY_THEMSELVES = Threshold(best=0.3)  # weaker ones cost nothing, and several may make up an answer


@dataclass(slots=True)
class _Candidate:
    record: Record
    assessed: Assessment
    relevance: float
    score: float


async def search(
    context: Context,
    query: str,
    *,
    vector: Vector | None = None,
    limit: int = 10,
    paths: Sequence[str] = (),
    kinds: Collection[Kind] = (),
    within: _PlaceFilter | None = None,
    threshold: Threshold = NO_THRESHOLD,
    at_once: bool = False,
) -> list[Match]:
    """The memories that best answer a query. Every filter applies before the limit.

    `paths` keeps those whose code is in these files, folders or globs, or was when it was cited.
    `within` keeps those whose code is now in a place that it accepts.
    `at_once` raises `StillLoading` rather than wait for a large ledger to be loaded.
    """
    memories = await context.memories(_WAIT_FOR_NOTES_S if context.patience else None, only=())
    whole = bool(paths or kinds or within or context.historical)
    await context.replica.make_searchable(memories.stored, whole=whole, at_once=at_once)
    matches = await _ranked(
        context, memories, query, vector, limit, kinds, paths, within, threshold
    )
    context.replica.use((each.memory.id for each in matches if each.score >= _USED), context.now)
    return matches


async def check_plan(
    context: Context, text: str, paths: Sequence[str] = (), *, limit: int = 20
) -> list[Match]:
    """The constraints, then decisions, then failures that are relevant to a proposed change.

    A stale memory is included, labelled: its reason may well still stand.
    """
    await context.project()
    check_text("The plan", text, _LONGEST_PLAN)
    vector = await query_vector(context, text)
    memories = await context.memories()
    found = await _ranked(context, memories, " ".join([text, *paths]), vector, limit, _GOVERNING)
    if paths:  # a long list of paths must not drown the text
        found += await _ranked(context, memories, text, vector, limit, _GOVERNING)
    citing = await _citing(context, memories, _patterns(context, paths))
    found += [
        Match(memory, _CITED_THE_PATH if context.is_stale(memory) else _CITES_THE_PATH)
        for memory in await show_assessed(context, [c for c in citing if c[0].kind in _GOVERNING])
    ]
    found += [Match(rule, _CITES_THE_PATH) for rule in await constraints_on_callees(context, paths)]
    best: dict[str, Match] = {}
    for match in sorted(found, key=lambda match: -match.score):
        if match.score >= _RELEVANT_TO_A_PLAN:
            best.setdefault(match.memory.id, match)
    chosen = list(best.values())[:limit]
    return sorted(chosen, key=lambda match: _GOVERNING.index(match.memory.kind))


async def anchored_to(context: Context, path: str) -> list[Memory]:
    """The current memories whose anchors or claims are in a file, or have moved there."""
    memories = await context.memories()
    key = key_of(context.checkout.roots, path)
    return await show_assessed(context, await _citing(context, memories, [key] if key else []))


async def constraints_on_callees(context: Context, paths: Sequence[str]) -> list[Memory]:
    """The constraints on the functions that these files call, which an edit of them may break."""
    keys = [key for path in paths if (key := key_of(context.checkout.roots, path))]
    if not keys:
        return []
    rules = [rule for rule in await governing(context) if rule.kind == "constraint"]

    def called() -> list[Memory]:
        graph = Graph(context.checkout)
        return [
            rule
            for rule in rules
            if any(
                graph.calls(key, FileKey(anchor.root or "", anchor.path or ""), anchor.symbol)
                for anchor in rule.anchors
                if anchor.symbol
                for key in keys
            )
        ]

    return await asyncio.to_thread(called) if rules else []


async def query_vector(context: Context, text: str) -> Vector | None:
    """The text's vector, if a model is loaded and works."""
    services = context.services
    if services.embedder is None:
        return None
    try:
        return await asyncio.to_thread(services.embedder.embed, as_words(text))
    except Exception as error:
        services.without_model = f"the model failed ({type(error).__name__})"
        return None


async def _ranked(
    context: Context,
    memories: Memories,
    query: str,
    vector: Vector | None,
    limit: int,
    kinds: Collection[Kind],
    paths: Sequence[str] = (),
    within: _PlaceFilter | None = None,
    threshold: Threshold = NO_THRESHOLD,
) -> list[Match]:
    scopes = [
        scope
        for index in memories
        for key, scope in index.scopes.items()
        if in_scope(context, key.scope_key) and (key.current or context.historical)
    ]
    if not scopes or limit < 1:
        return []
    records = ChainMap(memories.stored.records, memories.notes.records)
    in_paths = _place_filter(context, _patterns(context, paths)) if paths else None
    filters = [each for each in (in_paths, within) if each]

    def wanted(record: Record) -> bool:
        return (not kinds or record.kind in kinds) and admits(context, record)

    def possible(entry: TextKey) -> bool:
        record = records.get(entry.id)  # None until it has been loaded
        return record is None or (
            wanted(record)
            and any(each.number == entry.revision for each in record.standing(context.known_at))
            and all(_may_cite(context, record, each) for each in filters)
        )

    def placed(assessed: Assessment) -> bool:
        return (in_paths is None or _cites(assessed, in_paths)) and (
            within is None or any(map(within, _present_places(assessed)))
        )

    # Where code is now is known only once it is assessed, so a filter may need more candidates.
    enough = asked = 2 * limit + 5
    while True:
        found = most_relevant(scopes, query, vector, asked, possible, threshold.each)
        if await context.replica.fill(memories.stored, (each.entry.id for each in found)):
            continue
        chosen = [records[each.entry.id] for each in found]
        assessments = await assess_all(context, chosen)
        candidates = [
            _Candidate(record, assessed, relevance, relevance * _weight(context, record, assessed))
            for (relevance, entry), record, assessed in zip(found, chosen, assessments, strict=True)
            if assessed.revision.number == entry.revision and placed(assessed)
        ]
        if not filters or len(found) < asked or len(candidates) >= enough:
            break
        asked *= 4
    candidates = _above(threshold, candidates)
    ordered = _with_conflicts(context, _diversified(candidates[:enough], limit))
    await find_commits(context, [each.assessed for each in ordered[:limit]], SEARCH_WAIT_S)
    # Assessing may have let a write in, so the predicate is asked again, of the present record.
    served = [each for each in ordered if wanted(records[each.record.id])][:limit]
    return [
        Match(show(context, each.record, each.assessed), min(each.score, 1.0)) for each in served
    ]


async def _citing(
    context: Context, memories: Memories, patterns: Sequence[FileKey]
) -> list[tuple[Record, Assessment]]:
    """The memories with an anchor or claim in these files, folders or globs: now, or at first."""
    return [pair for index in memories for pair in await _citing_in(context, index, patterns)]


async def _citing_in(
    context: Context, index: MemoryIndex, patterns: Sequence[FileKey]
) -> list[tuple[Record, Assessment]]:
    checkout, project_id = context.checkout, context.project_id
    if not (patterns and index.cited_paths.get(project_id)):
        return []
    within = _place_filter(context, patterns)
    suspects: dict[str, Record] = {}
    # What is asked for by file is found below by its symbols, wherever it was before.
    are_files = all(checkout.digest(key) is not None for key in patterns)
    names = {posixpath.basename(key.path) for key in patterns}
    for root, path in index.cited_paths[project_id]:
        place = Place(root, path)
        if within(place):
            suspects |= {each.id: each for each in index.citing_path(project_id, root, path)}
        elif checkout.digest(place.key(checkout.roots)) is None:  # perhaps moved
            suspects |= {
                each.id: each
                for each in index.citing_path(project_id, root, path)
                if not are_files
                or posixpath.basename(path) in names
                or any(cited.path == path and not cited.is_named for cited in each.evidence())
            }
    for file in map(checkout.file, patterns):
        for symbol in file.symbols if isinstance(file, SourceFile) else ():
            suspects |= {r.id: r for r in index.citing_symbol(project_id, symbol.short_name)}

    records = [record for record in suspects.values() if admits(context, record)]
    assessed = zip(records, await assess_all(context, records), strict=True)
    return [pair for pair in assessed if _cites(pair[1], within)]


def _may_cite(context: Context, record: Record, within: _PlaceFilter) -> bool:
    """A cheap first test: it cited such a place, or a file that its code may since have left."""
    checkout = context.checkout

    def may_have_moved(evidence: Evidence) -> bool:
        digest = checkout.digest(evidence.place.key(checkout.roots))
        return digest is None or digest != evidence.file_digest

    def may_hold_elsewhere(claim: Claim) -> bool:
        known = context.brain.claim_checker.cached(checkout, claim)
        return known is None or (known.place is not None and within(known.place))

    if record.project_id != context.project_id:
        return False
    evidence, claims = record.evidence(context.known_at), record.claims(context.known_at)
    return any(within(each.place) or may_have_moved(each) for each in evidence) or any(
        any(map(within, places_of(each))) or may_hold_elsewhere(each) for each in claims
    )


def _cites(assessed: Assessment, within: _PlaceFilter) -> bool:
    cited = (evidence.place for evidence in assessed.evidence)
    claimed = (place for claim, _ in assessed.claims for place in places_of(claim))
    return any(map(within, [*_present_places(assessed), *cited, *claimed]))


def _present_places(assessed: Assessment) -> Iterable[Place]:
    for evidence, verdict in zip(assessed.evidence, assessed.verdicts, strict=True):
        yield verdict.place or evidence.place
    for claim, tested in assessed.claims:
        if tested.place and not (claim.kind == "path" and tested.holds):
            yield tested.place
        else:
            yield from places_of(claim)


def _patterns(context: Context, paths: Iterable[str]) -> list[FileKey]:
    """A relative path with no `@name/` holds in every root. One outside the roots is left out."""
    roots = context.checkout.roots
    keys = (key_of([first, *roots], path) for path in paths for first in roots)
    return list(dict.fromkeys(filter(None, keys)))


def _place_filter(context: Context, patterns: Sequence[FileKey]) -> _PlaceFilter:
    matcher, roots = PathMatcher.for_keys(patterns), context.checkout.roots
    return lambda place: matcher.overlaps(place.key(roots))


def _weight(context: Context, record: Record, assessed: Assessment) -> float:
    """What a memory's relevance is multiplied by, whatever the query."""
    trust = 1 + _PER_AUTHORITY * (record.rank - AGENT_AUTHORITY)
    if assessed.support == "touched" and context.is_stale(assessed):
        return trust * _WITHHELD
    if assessed.support != "unchecked" or record.pinned:
        return trust * _BY_SUPPORT.get(assessed.support, 1)
    used = max(record.updated_at, context.replica.last_used.get(record.id, record.updated_at))
    idle = max(context.now - used, timedelta()) / _HALF_FADED_AFTER
    return trust * (_FADED + (1 - _FADED) * float(0.5**idle))


def _above(threshold: Threshold, candidates: Sequence[_Candidate]) -> list[_Candidate]:
    """Those nearly as relevant as the best, and whatever contradicts one of them."""
    best = max((each.relevance for each in candidates), default=0)
    if best < threshold.best:
        return []
    least = min(threshold.share_of_best * best, _PLAINLY_RELEVANT)
    near = [each.record for each in candidates if each.relevance >= least]
    kept = {id for record in near for id in (record.id, *record.linked("conflict"))}
    return [each for each in candidates if each.record.id in kept]


def _diversified(candidates: list[_Candidate], limit: int) -> list[_Candidate]:
    """A result that says what a better one has said gives way to those that say something else."""
    said: list[set[int]] = []
    candidates.sort(key=lambda each: -each.score)
    for each in candidates:
        if len(said) >= min(limit, 50):
            break
        terms = content_terms(each.assessed.revision.text)
        if any(likeness(terms, other) >= _ALIKE for other in said):
            each.score *= _SAID_ALREADY
        else:
            said.append(terms)
    return sorted(candidates, key=lambda each: -each.score)


def _with_conflicts(context: Context, ranked: Sequence[_Candidate]) -> list[_Candidate]:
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
            ordered += sorted([best, *group], key=partial(_credit, context), reverse=True)
    return ordered


def _credit(context: Context, candidate: _Candidate) -> tuple[bool, int, datetime]:
    assessed = candidate.assessed
    holds = not context.is_stale(assessed)
    return holds, candidate.record.rank, assessed.revision.recorded_at
