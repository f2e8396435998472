"""Whether the ledger is whole, backed up, and has room."""

import asyncio
import os
import shutil
from collections.abc import Iterator
from datetime import timedelta

from brains.clock import utc_now
from brains.errors import GardenerError
from brains.ledger import audit, schema
from brains.ledger.backup import BackupFolder, Unsound, check_soundness
from brains.ledger.ledger import Ledger
from gardener import lock
from gardener.cli.checkups.finding import Diagnosis, editing, quoted
from gardener.cli.output import age, plural
from gardener.home import Home
from gardener.settings import Settings

_LEAST_ROOM_BYTES = 100_000_000
_BACKUP_OVERDUE = timedelta(hours=26)


def check(settings: Settings, home: Home) -> Iterator[Diagnosis]:
    if url := settings.ledger.url:
        remedy = f"{editing(home.settings)}  # [ledger] url, if the server is up"
        yield asyncio.run(_examine(url.get_secret_value(), remedy, "gardener audit verify"))
    else:
        yield from _check_file(home)
    for folder in sorted({home.data, home.cache}):
        if folder.is_dir() and (free := shutil.disk_usage(folder).free) < _LEAST_ROOM_BYTES:
            message = f"Only {free / 1e6:.0f} MB are free for {folder}."
            yield Diagnosis("disk", "problem", message, f"df -h {quoted(folder)}  # and free some")


def _check_file(home: Home) -> Iterator[Diagnosis]:
    backups, path = BackupFolder(home.ledger), home.ledger
    earlier = [each.path.resolve() for each in backups.all() if each.kind != "replaced"]
    way_back = (
        f"gardener down && mv {quoted(path)} {quoted(f'{path}.damaged')}  # there is no backup"
    )
    if earlier:
        way_back = f"gardener down && gardener restore {quoted(earlier[-1])}"
    if not path.exists() or not path.stat().st_size:
        if earlier:
            yield Diagnosis("ledger", "problem", f"{path} is gone, but has backups.", way_back)
        else:
            yield Diagnosis("ledger", "ok", f"{path} is made at the first start.")
        return
    unusable = f'sudo chown -R "$USER" {quoted(home.data)} && chmod -R u+rwX {quoted(home.data)}'
    if not os.access(path, os.R_OK | os.W_OK):
        yield Diagnosis("ledger", "problem", f"{path} cannot be read and written.", unusable)
        return
    try:
        check_soundness(path)
    except GardenerError as error:
        remedy = way_back if isinstance(error, Unsound) else unusable
        yield Diagnosis("ledger", "problem", error.message, remedy)
        return
    broken = f"ls {quoted(backups.folder)}  # `gardener restore` accepts one from before the change"
    yield asyncio.run(_examine(str(path), unusable, broken))
    yield _check_backups(backups, running=lock.is_held(home))


async def _examine(location: str, if_unusable: str, if_broken: str) -> Diagnosis:
    ledger = None
    try:
        ledger = Ledger(location)
        found = await ledger.stored_schema()
        if found and found > schema.latest():
            message = f"{ledger.label} was written by a newer Gardener (schema {found})."
            return Diagnosis(
                "ledger", "problem", message, "pipx install --force .  # in a newer clone"
            )
        if found != schema.latest():
            return Diagnosis("ledger", "ok", f"{ledger.label} is migrated at the next start.")
        chain = await audit.verify(ledger)
    except GardenerError as error:
        return Diagnosis("ledger", "problem", error.message, if_unusable)
    finally:
        if ledger:
            await ledger.close()
    if not chain.ok:
        return Diagnosis(
            "ledger", "problem", f"The audit chain is broken. {chain.reason}", if_broken
        )
    links = plural(chain.checked, "link")
    return Diagnosis("ledger", "ok", f"{ledger.label} opens, and its audit chain of {links} holds.")


def _check_backups(backups: BackupFolder, *, running: bool) -> Diagnosis:
    now, remedy = utc_now(), "gardener backup ~/gardener-backup.db"
    last = backups.last_taken_at(now)
    if last is None:
        return Diagnosis("backups", "note", "There is no backup yet.", remedy)
    message = f"The last was taken {age(last.isoformat())}; see {backups.folder}."
    if running and now - last > _BACKUP_OVERDUE:
        return Diagnosis("backups", "problem", f"The daily one is overdue. {message}", remedy)
    return Diagnosis("backups", "ok", message)
