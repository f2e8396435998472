"""A record, as one reader is shown it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import anyio.to_thread

from brains.anchors.evidence import Evidence, Verdict
from brains.memory.freshness import Assessment, assess_all
from brains.memory.model import WAITING, Anchor, Memory, Record
from brains.memory.replica import Holdings
from brains.memory.serving import Reading, admits
from brains.memory.viewpoint import Viewpoint


@dataclass(frozen=True, slots=True)
class Scene:
    """One read: the memories that there are, the checkout that judges them, and the reader."""

    holdings: Holdings
    view: Viewpoint
    reading: Reading

    def admits(self, record: Record) -> bool:
        return admits(self.reading, record)

    async def assess(self, records: Sequence[Record]) -> list[Assessment]:
        return await assess_all(records, self.view, self.reading.known_at)

    async def show_all(self, records: Sequence[Record]) -> list[Memory]:
        return list(map(self.show, records, await self.assess(records)))

    async def explain(self, record: Record) -> Memory:
        """With what changed in the cited code, which may take several runs of git."""
        [assessed] = await self.assess([record])
        memory = self.show(record, assessed)
        if assessed.freshness in ("fresh", "unanchored") or not memory.anchors:
            return memory
        changes = await anyio.to_thread.run_sync(
            lambda: [
                self.view.judge.explain(self.view.checkout, evidence, verdict)
                for evidence, verdict in zip(assessed.evidence, assessed.verdicts, strict=True)
            ]
        )
        anchors = (
            replace(anchor, diff=change.diff or None, commit=change.commit)
            for anchor, change in zip(memory.anchors, changes, strict=True)
        )
        return replace(memory, anchors=tuple(anchors))

    def show(self, record: Record, assessed: Assessment) -> Memory:
        """The last check: whatever the path, a reader who is not admitted gets no text."""
        revision, admitted = assessed.revision, self.admits(record)
        anchors = map(self._anchor, assessed.evidence, assessed.verdicts)
        return Memory(
            id=record.id,
            revision=revision.number,
            text=revision.text if admitted else "",
            kind=record.kind,
            scope=record.scope,
            status=record.status,
            author=revision.author,
            authority=record.authority,
            freshness=assessed.freshness,
            anchors=tuple(anchors) if admitted else (),
            conflicts=tuple(other.id for other in self.linked(record, "conflict")),
            duplicates=tuple(other.id for other in self.linked(record, "duplicate")),
            judgements=revision.judgements,
            project_id=record.project_id,
            recorded_at=revision.recorded_at,
            pinned=record.pinned,
            valid_from=record.valid_from,
            valid_until=record.valid_until,
            revisit_when=_revisit_when(record) if admitted else None,
            supersedes=record.supersedes,
            superseded_by=record.superseded_by,
            proposal=record.proposal,
            origin=record.origin if admitted else None,
            seen=assessed.seen,
            note=_note(record),
        )

    def linked(self, record: Record, kind: str) -> list[Record]:
        """The others that are served to this reader."""
        if not record.links:
            return []
        others = (self.holdings.records.get(id) for id in record.linked(kind))
        return [
            other
            for other in others
            if other
            and self.admits(other)
            and (other.status == "active" or self.reading.historical)
        ]

    def _anchor(self, evidence: Evidence, verdict: Verdict) -> Anchor:
        place = verdict.place or evidence.place
        return Anchor(
            ref=evidence.ref,
            root=place.key(self.view.checkout.roots).root,
            path=place.path,
            symbol=place.symbol,
            freshness=verdict.freshness,
            lost=verdict.lost,
            start_line=verdict.start_line,
            end_line=verdict.end_line,
            reason=verdict.reason,
            other_branch=verdict.other_branch,
        )


def _revisit_when(record: Record) -> str | None:
    if record.revisit_at:
        return record.revisit_at.isoformat()
    return record.revisit_on.ref if record.revisit_on else None


def _note(record: Record) -> str | None:
    if record.status in WAITING:
        waits = "This is a proposal, and" if record.proposal else "It"
        return (
            f"{record.wait_reason} {waits} waits until a person approves it, with "
            f"`gardener review` or `gardener memory approve {record.id}`."
        )
    if record.disputed:
        return "An agent has doubted it, and a person will see that in `gardener review`."
    return record.wait_reason
