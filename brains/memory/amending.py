"""`verify` and `correct`, as writes for the gate."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

import anyio.to_thread

from brains.anchors.evidence import STALE
from brains.errors import Conflict, InvalidInput, Unavailable
from brains.memory import citing
from brains.memory.freshness import Assessment, assess_all, revisit_due
from brains.memory.gate import Amendment
from brains.memory.model import Draft, Proposal, Record
from brains.memory.viewpoint import Viewpoint


async def reviewed(
    view: Viewpoint, record: Record, revision: int | None, seen: str | None = None
) -> Assessment:
    """The memory against the present code, provided that this is what the caller looked at."""
    [assessed] = await assess_all([record], replace(view, checkout=view.witness))
    [shown] = await assess_all([record], view)  # differs only in a brain that is off
    if revision not in (None, assessed.revision.number, shown.revision.number):
        raise Conflict(
            f"{record.id} is at revision {assessed.revision.number} here, not {revision}.",
            "Read it again, then retry.",
        )
    if seen not in (None, assessed.seen, shown.seen):
        raise Conflict(
            f"The code that {record.id} cites has changed since it was reviewed.",
            "Read it again, then retry.",
        )
    return assessed


async def verification(
    view: Viewpoint, record: Record, assessed: Assessment, revisit_when: str | None, now: datetime
) -> tuple[Draft, Amendment]:
    _require_judged(view, record, assessed)
    draft = replace(_draft(record, assessed.revision.text), revisit_when=revisit_when)
    proposal = Proposal("verify", record.id, assessed.revision.number)
    due = await anyio.to_thread.run_sync(revisit_due, record, view, now)
    return draft, Amendment(
        record, proposal, lambda _: citing.as_it_is_now(view, assessed), retires=due is not None
    )


def correction(
    view: Viewpoint, record: Record, assessed: Assessment, text: str, refs: Sequence[str] | None
) -> tuple[Draft, Amendment]:
    """Without `refs`, the new text cites what the old one did."""
    if refs is None or record.project_id != view.project_id:
        _require_judged(view, record, assessed)
    if refs and record.project_id != view.project_id:
        raise _elsewhere(record)
    anchors = citing.present_refs(assessed) if refs is None else refs
    return replace(_draft(record, text), anchors=anchors), Amendment(
        record,
        Proposal("correct", record.id, assessed.revision.number),
        lambda stored: citing.cite(view, record.scope, stored, anchors),
        retires=assessed.freshness not in STALE,
    )


def _draft(record: Record, text: str) -> Draft:
    return Draft(text, kind=record.kind, scope=record.scope)


def _require_judged(view: Viewpoint, record: Record, assessed: Assessment) -> None:
    for evidence, verdict in zip(assessed.evidence, assessed.verdicts, strict=True):
        if record.project_id != view.project_id:
            raise _elsewhere(record)
        if verdict.freshness == "unknown":
            raise Unavailable(
                f"{evidence.ref} cannot be checked now: {verdict.reason}.",
                "Try again once it can be, or correct the memory with other anchors.",
            )


def _elsewhere(record: Record) -> InvalidInput:
    return InvalidInput(
        f"The anchors of {record.id} belong to another project.",
        "Do this from a brain of that one.",
    )
