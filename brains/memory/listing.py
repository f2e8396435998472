"""Reads that pick memories by status, by id, or by what a change would touch."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime

from brains.anchors.evidence import STALE, Freshness
from brains.index.vectors import Vector
from brains.memory import search
from brains.memory.limits import check_text
from brains.memory.model import CurrentStatus, Kind, Match, Memory, Page, Record, Status
from brains.memory.serving import shares
from brains.memory.views import Scene

_GOVERNING: tuple[Kind, ...] = ("constraint", "decision", "failure")
_LONGEST_PLAN = 50_000
_BEARS = 0.2
_CITES_THE_PATH = 0.8
_CITED_THE_PATH = 0.5


def with_status(scene: Scene, status: Status) -> list[Record]:
    """An expired memory is not listed as active while it waits to be archived."""
    now = scene.reading.now
    return [
        record
        for record in scene.holdings.records.values()
        if record.status == status
        and not (status == "active" and record.valid_until and record.valid_until <= now)
        and scene.admits(record)
    ]


async def page(
    scene: Scene,
    status: Status,
    freshness: Collection[Freshness],
    kind: Kind | None,
    limit: int,
    offset: int,
) -> Page[Memory]:
    records = [record for record in with_status(scene, status) if kind in (None, record.kind)]
    records.sort(key=lambda record: record.recorded_at)
    records.reverse()
    if not freshness:
        return Page(await scene.show_all(records[offset : offset + limit]), len(records))
    chosen = [
        (record, assessed)
        for record, assessed in zip(records, await scene.assess(records), strict=True)
        if assessed.freshness in freshness
    ]
    chosen.sort(key=lambda each: not each[1].lost)
    return Page([scene.show(*each) for each in chosen[offset : offset + limit]], len(chosen))


async def fates(scene: Scene, ids: Iterable[str]) -> list[CurrentStatus]:
    known = {
        id: record if record and shares(scene.reading, record.scope_key) else None
        for id in ids
        for record in (scene.holdings.records.get(id),)
    }
    served = [record for record in known.values() if record and scene.admits(record)]
    memories = {memory.id: memory for memory in await scene.show_all(served)}
    return [
        CurrentStatus(id, record.status if record else None, memories.get(id))
        for id, record in known.items()
    ]


async def bearing_on(
    scene: Scene,
    text: str,
    paths: Sequence[str],
    vector: Vector | None,
    limit: int,
    last_used: Mapping[str, datetime],
) -> list[Match]:
    """Constraints first. A stale memory is included, labelled: its reason may well still stand."""
    check_text("The plan", text, _LONGEST_PLAN)
    query = " ".join([text, *paths])
    said = await search.search(
        scene, query, vector=vector, limit=limit, kinds=_GOVERNING, last_used=last_used
    )
    if paths:  # a long list of paths must not drown the text
        said += await search.search(
            scene, text, vector=vector, limit=limit, kinds=_GOVERNING, last_used=last_used
        )
    cited = [
        Match(
            scene.show(record, assessed),
            _CITED_THE_PATH if assessed.freshness in STALE else _CITES_THE_PATH,
        )
        for record, assessed in await search.citing(scene, paths)
        if record.kind in _GOVERNING
    ]
    best: dict[str, Match] = {}
    for match in sorted([*said, *cited], key=lambda match: -match.score):
        if match.score >= _BEARS:
            best.setdefault(match.memory.id, match)
    chosen = list(best.values())[:limit]
    return sorted(chosen, key=lambda match: _GOVERNING.index(match.memory.kind))
