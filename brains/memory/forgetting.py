"""Taking a text out of service for good, and erasing it."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Literal

from brains.memory import lifecycle, refusals
from brains.memory.model import Record, Revision
from brains.memory.replica import MemoryIndex
from brains.memory.transaction import MemoryTransaction

_Ending = Literal["rejected", "forgotten"]
_ACTIONS = {"rejected": "reject", "forgotten": "forget"}


async def reject(edit: MemoryTransaction, record: Record) -> Record:
    """Turn one memory down. Its text stays in service where another memory already has it."""
    digests = {revision.digest for revision in record.standing()} - _digests_of_target(edit, record)
    rejected = await end(edit, record, "rejected")
    await lifecycle.close_proposals(edit, record.id)
    for digest in sorted(digests):
        await refusals.refuse(edit.tx, record, digest, "rejected")
    return rejected


async def forget(edit: MemoryTransaction, record: Record, *, purge: bool) -> Record:
    """End a memory, what was proposed for it, and every copy of its texts within its scope."""
    digests = {revision.digest for revision in record.revisions} - _digests_of_target(edit, record)
    family = [record, *edit.index.proposals_for(record.id)]
    for member in family:
        await end(edit, member, "forgotten", purge=purge)
    for digest in sorted(digests):
        refusal = await refusals.refuse(edit.tx, record, digest, "forgotten")
        for copy in edit.index.with_text(digest):
            beyond = copy.scope == "global" and record.scope != "global"
            if copy.id not in edit.saved and refusals.covers(refusal, copy) and not beyond:
                await withdraw(edit, copy, digests, purge=purge)
    return edit.saved[record.id]


def what_remains(
    index: MemoryIndex, purged: Record, backups: Sequence[str], *, scrubbed: bool
) -> str:
    """Where a purged text may still be, as far as the ledger knows."""
    elsewhere = {
        record.id
        for digest in {revision.digest for revision in purged.revisions}
        for record in index.with_text(digest)
        if any(each.text and each.digest == digest for each in record.revisions)
    }
    notes = ["The text is erased."]
    if elsewhere:
        notes.append(f"Memories outside this one's scope still say it: {len(elsewhere)}.")
    if backups:
        notes.append(f"These backups still hold it: {', '.join(backups)}.")
    if not scrubbed:
        notes.append("The database's write-ahead log and its dumps may still hold it.")
    return " ".join(notes)


def _digests_of_target(edit: MemoryTransaction, record: Record) -> set[str]:
    """A proposal may carry the very text of its target, which is not what is being turned down."""
    target = edit.get(record.proposal.id) if record.proposal else None
    return {revision.digest for revision in target.standing()} if target else set()


async def withdraw(
    edit: MemoryTransaction, copy: Record, digests: Collection[str], *, purge: bool
) -> None:
    """A memory that only used to say this keeps its present text."""
    if all(each.digest in digests for each in copy.standing()):
        await end(edit, copy, "forgotten", purge=purge)
        await lifecycle.close_proposals(edit, copy.id)
        return
    for revision in copy.revisions:
        if revision.digest in digests:
            withdrawn = replace(
                revision, retired_at=revision.retired_at or edit.now, withdrawn=True
            )
            copy = copy.with_revision(_erased(withdrawn) if purge else withdrawn)
    await edit.save(copy, "withdraw", purged=purge)


async def end(
    edit: MemoryTransaction, record: Record, status: _Ending, *, purge: bool = False
) -> Record:
    ended = replace(record, status=status, pinned=False, disputed=False, wait_reason=None)
    if purge:
        revisions = tuple(map(_erased, record.revisions))
        ended = replace(ended, revisions=revisions, revisit_on=None, origin=None)
    return await edit.save(ended, "purge" if purge else _ACTIONS[status])


def _erased(revision: Revision) -> Revision:
    """Evidence goes too: the cited code, and names found in the text, may be what must go."""
    return replace(revision, text="", citations=())
