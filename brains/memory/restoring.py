"""Putting a backup in a SQLite ledger's place. All is done on a draft, which moves in last."""

from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from anyio.to_thread import run_sync
from sqlalchemy import select, update

from brains.callers import Caller
from brains.clock import utc_now
from brains.errors import InvalidInput
from brains.ledger import audit
from brains.ledger.backup import BackupFolder, Unsound, copy_ledger, drafting, put_in_place
from brains.ledger.ledger import Ledger, Transaction
from brains.ledger.tables import brains, head
from brains.memory.store import Memories
from brains.memory.tombstones import Tombstones


@dataclass(frozen=True, slots=True)
class Restored:
    memories: int  # that are active
    refusals_carried: int
    memories_ended: int  # since the backup, and so again
    replaced: Path | None  # where the ledger that was there is kept
    unread: list[Path]  # refusals that only these hold could not be carried


async def restore(
    file: Path, ledger: Path, caller: Caller, daemon_id: str, *, force: bool = False
) -> Restored:
    """Nobody may have `ledger` open. `force` accepts a backup whose audit chain is broken."""
    caller.require_operator("restore a backup")
    if not file.is_file():
        raise InvalidInput(f"There is no file {file}.", "Give the path of a backup.")
    backups, place = BackupFolder(ledger), ledger.resolve()
    with drafting(place.parent) as copy:
        await run_sync(copy_ledger, file, copy)
        draft = Ledger(copy)
        memories = Memories(draft, copy.with_name("search.db"))
        try:
            await _check_chain(draft, file, force=force)
            endings = Tombstones()
            await run_sync(endings.read, copy)
            if endings.unread:
                raise Unsound(file, "its memories cannot be read")
            replaced = await run_sync(backups.set_aside, utc_now()) if place.exists() else None
            for backup in backups.all():
                await run_sync(endings.read, backup.path)
            async with memories.desk.editing(caller) as edit:
                await _begin_anew(edit.tx, daemon_id)
                carried = await endings.apply(edit)
                records = (edit.holdings.records | edit.saved).values()
        finally:
            await memories.close()
            await draft.close()
        whole = copy.with_name("whole.db")
        await run_sync(copy_ledger, copy, whole)
        await run_sync(put_in_place, whole, place)
    active = sum(record.status == "active" for record in records)
    return Restored(active, carried, len(edit.saved), replaced, sorted(endings.unread))


async def _check_chain(draft: Ledger, file: Path, *, force: bool) -> None:
    chain = await audit.verify(draft)
    if not (chain.ok or force):
        raise InvalidInput(
            f"The audit chain of {file} is broken. {chain.reason} Nothing was changed.",
            "Use an earlier backup, or pass --force to accept this one as it is.",
        )


async def _begin_anew(tx: Transaction, daemon_id: str) -> None:
    """From here the chain parts from the one that any search copy followed, so each rebuilds."""
    was = await tx.connection.scalar(select(head.c.ledger_id))
    await tx.connection.execute(update(head), {"ledger_id": uuid4().hex})
    await tx.audit("ledger.restore", ledger=was)
    # On a new machine, brains find their projects again by their names.
    if len(set(await tx.connection.scalars(select(brains.c.daemon_id)))) == 1:
        await tx.connection.execute(update(brains), {"daemon_id": daemon_id})
