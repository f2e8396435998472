"""The review queue: the memories that wait for a person's decision."""

from collections import Counter
from collections.abc import Iterator

from brains.anchors.evidence import STALE
from brains.context import Context
from brains.memory.freshness import assess_all
from brains.memory.model import Concern, Page, Record, ReviewItem, Waiting
from brains.memory.reads import show_all, show_with_changes
from brains.memory.replica import MemoryIndex, Replica
from brains.memory.serving import admits

_ORDER: tuple[Concern, ...] = ("quarantined", "pending", "disputed", "conflicting", "duplicate")


async def review_queue(context: Context, *, limit: int = 100, offset: int = 0) -> Page[ReviewItem]:
    """A page of the queue, most urgent first. Of stale memories, those that lost a fact lead."""
    context.caller.require_operator("review memories")
    context = await context.inspect()
    index = await context.replica.sync()
    waiting = sorted(_concerns(index, context.project_id), key=lambda each: _ORDER.index(each[0]))
    waiting += [("stale", record, []) for record in await _stale(context, index)]
    items = [
        ReviewItem(
            concern,
            await show_with_changes(context, record),
            tuple(await show_all(context, others)),
        )
        for concern, record, others in waiting[offset : offset + limit]
    ]
    return Page(items, len(waiting))


async def count_waiting(replica: Replica, project_id: str) -> Waiting:
    """The size of the queue less its stale memories, which needs no open brain."""
    concerns = _concerns(await replica.sync(), project_id)
    counts: Counter[str] = Counter(concern for concern, _, _ in concerns)
    return Waiting(**counts)


async def _stale(context: Context, index: MemoryIndex) -> list[Record]:
    anchored = [
        record
        for record in index.records.values()
        if record.status == "active" and admits(context, record) and any(record.evidence())
    ]
    stale = [
        (record, assessed)
        for record, assessed in zip(anchored, await assess_all(context, anchored), strict=True)
        if assessed.freshness in STALE and not assessed.other_branch
    ]
    return [record for record, _ in sorted(stale, key=lambda each: not each[1].lost)]


def _concerns(
    index: MemoryIndex, project_id: str
) -> Iterator[tuple[Concern, Record, list[Record]]]:
    """A pair of memories is one concern, filed under the later of the two."""

    def active(ids: list[str]) -> list[Record]:
        others = (index.records.get(id) for id in ids)
        return [each for each in others if each and each.status == "active" and here(each)]

    def here(record: Record) -> bool:
        return record.project_id == project_id or record.scope == "global"

    for record in filter(here, index.needing_attention()):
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
