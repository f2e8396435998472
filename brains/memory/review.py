"""What waits for a person."""

from collections import Counter
from collections.abc import Iterator

from brains.anchors.evidence import STALE
from brains.memory.model import Concern, Record, ReviewItem, Waiting
from brains.memory.replica import Holdings
from brains.memory.views import Scene

_ORDER: tuple[Concern, ...] = ("quarantined", "pending", "disputed", "conflicting", "duplicate")


def count(holdings: Holdings, project_id: str) -> Waiting:
    counts: Counter[str] = Counter(concern for concern, _, _ in _concerns(holdings, project_id))
    return Waiting(**counts)


async def queue(scene: Scene, limit: int, offset: int) -> tuple[list[ReviewItem], int]:
    """The most urgent first. Of stale memories, those that lost a fact lead."""
    waiting = sorted(
        _concerns(scene.holdings, scene.view.project_id), key=lambda each: _ORDER.index(each[0])
    )
    waiting += [("stale", record, []) for record in await _stale(scene)]
    items = [
        ReviewItem(concern, await scene.explain(record), tuple(await scene.show_all(others)))
        for concern, record, others in waiting[offset : offset + limit]
    ]
    return items, len(waiting)


async def _stale(scene: Scene) -> list[Record]:
    anchored = [
        record
        for record in scene.holdings.records.values()
        if record.status == "active" and scene.admits(record) and any(record.evidence())
    ]
    stale = [
        (record, assessed)
        for record, assessed in zip(anchored, await scene.assess(anchored), strict=True)
        if assessed.freshness in STALE and not assessed.other_branch
    ]
    return [record for record, _ in sorted(stale, key=lambda each: not each[1].lost)]


def _concerns(
    holdings: Holdings, project_id: str
) -> Iterator[tuple[Concern, Record, list[Record]]]:
    """A pair of memories is one concern, filed under the later of the two."""

    def active(ids: list[str]) -> list[Record]:
        others = (holdings.records.get(id) for id in ids)
        return [each for each in others if each and each.status == "active" and here(each)]

    def here(record: Record) -> bool:
        return record.project_id == project_id or record.scope == "global"

    for record in filter(here, holdings.needing_attention()):
        if record.status == "pending" or record.status == "quarantined":
            targets = [record.proposal.id if record.proposal else None, record.supersedes]
            yield (
                record.status,
                record,
                active([*filter(None, targets), *record.linked("conflict")]),
            )
            continue
        if record.disputed:
            yield "disputed", record, []
        pairs: dict[str, Concern] = {"conflict": "conflicting", "duplicate": "duplicate"}
        for kind, concern in pairs.items():
            if earlier := [
                each for each in active(record.linked(kind)) if _age(each) < _age(record)
            ]:
                yield concern, record, earlier


def _age(record: Record) -> tuple[object, ...]:
    return record.latest.recorded_at, record.id
