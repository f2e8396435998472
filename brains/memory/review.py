"""The review queue: the memories that wait for a person's decision."""

from collections import Counter
from collections.abc import Iterator, Sequence

from brains.context import Context
from brains.memory.freshness import assess_all
from brains.memory.model import Concern, LinkKind, Page, Record, ReviewItem, Waiting
from brains.memory.reads import show_all, show_with_changes, urgency
from brains.memory.replica import MemoryIndex, Replica
from brains.memory.serving import admits

_ORDER: tuple[Concern, ...] = ("quarantined", "pending", "disputed", "conflicting", "duplicate")
_LINKED: dict[LinkKind, Concern] = {"conflict": "conflicting", "duplicate": "duplicate"}


async def review_queue(context: Context, *, limit: int = 100, offset: int = 0) -> Page[ReviewItem]:
    """A page of the queue, most urgent first."""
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
    checked = [
        record
        for record in index.records.values()
        if record.status == "active"
        and admits(context, record)
        and (any(record.evidence()) or any(record.claims()))
    ]
    stale = [
        (record, assessed)
        for record, assessed in zip(checked, await assess_all(context, checked), strict=True)
        if context.is_stale(assessed) and not assessed.other_branch
    ]
    return [record for record, _ in sorted(stale, key=lambda each: urgency(each[1]))]


def linked_group(
    index: MemoryIndex, record: Record, project_id: str, kinds: Sequence[LinkKind] = tuple(_LINKED)
) -> list[Record]:
    """The other active memories of a project that links of one kind lead to, oldest first."""
    group: dict[str, Record] = {}
    for kind in kinds:
        members, seen = [record], {record.id}
        for member in members:
            for other in map(index.records.get, set(member.linked(kind)) - seen):
                if other and other.status == "active" and _is_in(other, project_id):
                    seen.add(other.id)
                    members.append(other)
        group |= {each.id: each for each in members[1:]}
    return sorted(group.values(), key=_age)


def _is_in(record: Record, project_id: str) -> bool:
    return record.project_id == project_id or record.scope == "global"


def _concerns(
    index: MemoryIndex, project_id: str
) -> Iterator[tuple[Concern, Record, list[Record]]]:
    """Memories that are linked to one another are one concern, filed under the latest."""
    filed: set[tuple[LinkKind, str]] = set()

    def active(ids: list[str]) -> list[Record]:
        others = (index.records.get(id) for id in ids)
        return [each for each in others if each and each.status == "active" and here(each)]

    def here(record: Record) -> bool:
        return _is_in(record, project_id)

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
        for kind, concern in _LINKED.items():
            if (kind, record.id) not in filed:
                others = linked_group(index, record, project_id, [kind])
                filed.update((kind, each.id) for each in others)
                *earlier, latest = sorted([record, *others], key=_age)
                if earlier:
                    yield concern, latest, earlier


def _age(record: Record) -> tuple[object, ...]:
    return record.latest.recorded_at, record.id
