"""A backup for a client to keep. The daemon writes to no path that a request names."""

import asyncio
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO

from fastapi import APIRouter
from fastapi.responses import StreamingResponse

from brains.errors import Forbidden
from brains.ledger.backup import copy_ledger, drafting, not_for_postgres
from gardener.server.dependencies import TheCaller, TheDaemon

router = APIRouter(prefix="/v1/backup", tags=["ledger"])


@router.get("", response_class=StreamingResponse)
async def download_backup(daemon: TheDaemon, caller: TheCaller) -> StreamingResponse:
    """The whole ledger at this moment, as a SQLite file that has passed its check."""
    caller.require_operator("back up the ledger")
    if caller.projects is not None:
        raise Forbidden("Only an operator of every project may back up the ledger.")
    ledger = daemon.services.ledger
    if ledger.backups is None:
        raise not_for_postgres()
    await ledger.open()
    copy = await asyncio.to_thread(_nameless_copy, ledger.backups.ledger)
    return StreamingResponse(_pieces(copy), media_type="application/vnd.sqlite3")


def _nameless_copy(ledger: Path) -> BinaryIO:
    """It is gone once it is closed, however the request ends."""
    with drafting(ledger.parent) as draft:
        copy_ledger(ledger, draft)
        return draft.open("rb")


def _pieces(file: BinaryIO) -> Iterator[bytes]:
    with file:
        yield from iter(partial(file.read, 1 << 20), b"")
