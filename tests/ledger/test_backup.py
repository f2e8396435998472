import asyncio
import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from brains.callers import DAEMON
from brains.errors import Unavailable
from brains.ledger import audit, schema
from brains.ledger.backup import Unsound, copy_ledger, drafting, reading
from brains.ledger.ledger import Ledger

NOON = datetime(2030, 1, 1, 12, tzinfo=UTC)
DAY, HOUR = timedelta(days=1), timedelta(hours=1)


@pytest.fixture
def ledger_location(tmp_path):
    return tmp_path / "a 100% odd? #folder" / "ledger.db"


async def note(ledger):
    async with ledger.writing(DAEMON) as tx:
        await tx.audit("test.note")
        await tx.audit("test.note")


def days(backups):
    return [(each.taken_at - NOON).days for each in backups.all()]


async def test_a_copy_taken_during_writes_is_of_one_moment(ledger, ledger_location, tmp_path):
    async def write():
        while True:
            await note(ledger)

    writer = asyncio.create_task(write())
    for number in range(3):
        await note(ledger)
        acknowledged, target = await ledger.sequence(), tmp_path / f"{number}.db"
        await asyncio.to_thread(copy_ledger, ledger_location, target)
        assert [file.stat().st_mode & 0o777 for file in tmp_path.glob(f"{number}.*")] == [0o600]
        chain = await audit.verify(copy := Ledger(target))
        await copy.close()
        assert (chain.ok, chain.checked % 2, chain.checked >= acknowledged) == (True, 0, True)
    writer.cancel()
    await asyncio.wait([writer])


async def test_a_backup_is_due_a_day_after_the_last_whatever_the_clock_did(ledger):
    backups = ledger.backups
    assert backups.is_due("a", NOON)
    backups.take("daily", "a", NOON)
    due = [backups.is_due("a", NOON + later) for later in (HOUR, 23 * HOUR, DAY, -HOUR)]
    assert due == [False, False, True, True]
    assert backups.is_due("another", NOON + HOUR)
    assert (backups.last_taken_at(NOON + DAY), backups.last_taken_at(NOON - DAY)) == (NOON, None)


async def test_the_newest_are_kept_and_the_last_of_a_lost_ledger(ledger):
    backups = ledger.backups
    backups.kept = 2
    backups.take("migration", "lost", NOON)
    (own := backups.folder / "mine.db").write_text("a person's")
    for day in range(1, 8):
        backups.take("daily", "lost" if day <= 3 else "new", NOON + day * DAY)
    assert days(backups) == [0, 3, 6, 7]
    backups.take("daily", "new", NOON - DAY)  # the clock was put back
    assert days(backups) == [-1, 0, 3, 7]
    assert own.exists()


async def test_a_damaged_ledger_pushes_out_no_backup(ledger, ledger_location):
    ledger.backups.kept = 1
    sound = ledger.backups.take("daily", "a", NOON)
    await ledger.close()
    with ledger_location.open("r+b") as file:
        file.seek(8192)
        file.write(b"\xff" * 4096)
    with pytest.raises(Unsound):
        ledger.backups.take("daily", "a", NOON + DAY)
    assert list(ledger.backups.folder.iterdir()) == [sound]


def test_a_draft_that_a_crash_left_is_cleared_away(tmp_path):
    with drafting(tmp_path) as old, drafting(tmp_path) as under_way:
        os.utime(old.parent, (0, 0))
        with drafting(tmp_path):
            assert (old.exists(), under_way.exists()) == (False, True)


@pytest.fixture
async def outdated(ledger_location, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(schema, "latest", lambda: "0001")
        await note(ledger := Ledger(ledger_location))
        await ledger.close()
    yield ledger
    await ledger.close()


async def test_a_ledger_is_backed_up_before_it_is_migrated(outdated):
    assert (await outdated.stored_schema(), outdated.backups.all()) == ("0001", [])
    await outdated.open()
    (backup,) = outdated.backups.all()
    with reading(backup.path) as connection:
        held = connection.execute("SELECT version_num, sequence FROM schema_version, head")
        assert held.fetchall() == [("0001", 2)]
    assert await outdated.stored_schema() == schema.latest()


async def test_without_its_backup_there_is_no_migration(outdated):
    outdated.backups.folder.write_text("in the way")
    with pytest.raises(Unavailable, match="backups cannot be written"):
        await outdated.open()
    assert await outdated.stored_schema() == "0001"


def test_another_programs_database_is_no_ledger(tmp_path):
    with closing(sqlite3.connect(tmp_path / "other.db")) as other:
        other.execute("CREATE TABLE songs (title)")
    with pytest.raises(Unsound, match="other program"):
        copy_ledger(tmp_path / "other.db", tmp_path / "copy.db")
    assert [path.name for path in tmp_path.iterdir()] == ["other.db"]


async def test_a_ledger_in_a_folder_that_cannot_be_written_is_copied():
    with tempfile.TemporaryDirectory() as name:  # pytest's own is closed to other users
        folder = Path(name)
        ledger = Ledger(source := folder / "home" / "ledger.db")
        identity = await ledger.identity()
        await ledger.close()
        for path, mode in ((source, 0o444), (source.parent, 0o555), (folder, 0o777)):
            path.chmod(mode)
        script = (  # nothing is read-only to root
            "import os, sys, pathlib; from brains.ledger.backup import copy_ledger;"
            "os.geteuid() or os.setuid(65534); copy_ledger(*map(pathlib.Path, sys.argv[1:]))"
        )
        subprocess.run([sys.executable, "-c", script, source, folder / "copy.db"], check=True)
        with reading(folder / "copy.db") as copy:
            assert copy.execute("SELECT ledger_id FROM head").fetchall() == [(identity,)]
