"""What waits for review: a person's queue, and the backlog that agents can clear."""

import asyncio
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from brains.anchors.comparing import view_of
from brains.context import Context
from brains.files.checkout import SourceFile
from brains.files.paths import PathMatcher
from brains.memory.explaining import LIST_WAIT_S
from brains.memory.freshness import Assessment, assess_all
from brains.memory.index import MemoryIndex
from brains.memory.model import (
    WAITING,
    Concern,
    LinkKind,
    Memory,
    Page,
    Record,
    ReviewItem,
    Waiting,
    places_of,
)
from brains.memory.reads import show_all, show_assessed, show_with_changes, urgency
from brains.memory.replica import Replica
from brains.memory.serving import admits, is_current

_ORDER: tuple[Concern, ...] = ("quarantined", "pending", "disputed", "conflicting", "duplicate")
_LINKED: dict[LinkKind, Concern] = {"conflict": "conflicting", "duplicate": "duplicate"}


async def review_queue(context: Context, *, limit: int = 100, offset: int = 0) -> Page[ReviewItem]:
    """A page of the queue, most urgent first."""
    context.caller.require_operator("review memories")
    context = replace(await context.inspect(), patience=None)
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


async def backlog(
    context: Context, *, limit: int = 5, paths: Sequence[str] = (), unchecked: bool = False
) -> Page[Memory]:
    """The next memories to check against the code, each with the lines that concern it.

    Those on `paths` lead. Then the refuted come before the touched, and the most used first. With
    `unchecked`, those that nothing can check follow, the longest unconfirmed first. One with a
    proposal waits for a person, and a note is listed only if refuted, since nothing confirms one.
    """
    context = replace(context, patience=None)  # or one that is slow to check would go unlisted
    memories, roots = await context.memories(), context.checkout.roots
    in_play, uses = PathMatcher.for_search(paths, roots), context.replica.use_counts
    records = [
        record
        for record in memories.all()
        if record.project_id == context.project_id
        and admits(context, record)
        and is_current(record, context.now)
        and (unchecked or any(record.evidence()) or any(record.claims()))
        and not has_proposal(context.replica.index, record)
    ]
    wanted = ("refuted", "touched", "unchecked") if unchecked else ("refuted", "touched")

    def order(pair: tuple[Record, Assessment]) -> tuple[object, ...]:
        record, assessed = pair
        places = [each.place for each in assessed.evidence]
        places += [place for claim, _ in assessed.claims for place in places_of(claim)]
        places += [each.place for each in assessed.verdicts if each.place]
        places += [verdict.place for _, verdict in assessed.claims if verdict.place]
        elsewhere = not (paths and any(in_play.overlaps(place.key(roots)) for place in places))
        used = 0 if assessed.support == "unchecked" else uses[record.id]
        return elsewhere, wanted.index(assessed.support), -used, record.updated_at, record.id

    due = [
        (record, assessed)
        for record, assessed in zip(records, await assess_all(context, records), strict=True)
        if assessed.support in (("refuted",) if record.file else wanted)
        and not assessed.other_branch
    ]
    first = sorted(due, key=order)[:limit]
    shown = await show_assessed(context, first, LIST_WAIT_S)
    lines = await asyncio.to_thread(lambda: [_lines(context, assessed) for _, assessed in first])
    page = [replace(each, changed_lines=found) for each, found in zip(shown, lines, strict=True)]
    return Page(page, len(due))


def has_proposal(index: MemoryIndex, record: Record) -> bool:
    return any(each.status in WAITING for each in index.proposals_for(record.id))


def _lines(context: Context, assessed: Assessment) -> str | None:
    """As in a diff: what changed in the cited code, or else what stands where a claim failed."""
    lines = [line for each in assessed.verdicts for line in (each.changed_lines or "").splitlines()]
    for _, verdict in () if lines else assessed.failed:
        if verdict.place and verdict.line:
            file = context.checkout.file(verdict.place.key(context.checkout.roots))
            if isinstance(file, SourceFile):
                found = view_of(file).masked.text.split("\n")[verdict.line - 1 : verdict.line]
                lines += [f"+{line.strip()}" for line in found]
    return "\n".join(dict.fromkeys(lines)) or None


async def count_waiting(replica: Replica, project_id: str) -> Waiting:
    """The size of the queue less its stale memories, which needs no open brain."""
    concerns = _concerns(await replica.sync(), project_id)
    counts: Counter[str] = Counter(concern for concern, _, _ in concerns)
    return Waiting(**counts)


async def _stale(context: Context, index: MemoryIndex) -> list[Record]:
    checked = [
        record
        for record in index.records.values()
        if is_current(record, context.now)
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
