import contextlib
import sqlite3

import pytest
from sqlalchemy import delete, insert

from brains.callers import DAEMON
from brains.errors import DiskFull, Unavailable
from brains.ledger.ledger import Ledger
from brains.ledger.tables import projects


@pytest.fixture
def ledger_location(tmp_path):
    return tmp_path / "new folder?" / "ledger.db"


async def add_project(ledger, name, first="SELECT 1"):
    async with ledger.writing(DAEMON) as tx:
        await tx.connection.exec_driver_sql(first)
        row = {"id": name[:5], "name": name, "store_version": 0, "created_at": tx.now}
        await tx.connection.execute(insert(projects), row)
        await tx.audit("project.create")


async def test_it_is_private_and_durable(ledger, ledger_location):
    await add_project(ledger, "shop")
    modes = {path.name: path.stat().st_mode & 0o777 for path in ledger_location.parent.iterdir()}
    assert modes == {"ledger.db": 0o600, "ledger.db-wal": 0o600, "ledger.db-shm": 0o600}
    async with ledger.writing(DAEMON) as tx:
        assert (await tx.connection.exec_driver_sql("PRAGMA synchronous")).scalar() == 2


async def test_scrubbing_leaves_no_trace_of_a_deleted_row(ledger, ledger_location):
    await add_project(ledger, "stays-here")
    await add_project(ledger, "goes-for-good")
    async with ledger.writing(DAEMON) as tx:
        await tx.connection.execute(delete(projects).where(projects.c.name == "goes-for-good"))
    assert await ledger.scrub()
    content = b"".join(path.read_bytes() for path in ledger_location.parent.iterdir())
    assert b"stays-here" in content
    assert b"goes-for-good" not in content


async def test_a_full_disk_refuses_writes_until_there_is_room(ledger):
    with pytest.raises(DiskFull):
        await add_project(ledger, "x" * 100_000, first="PRAGMA max_page_count = 1")
    assert await ledger.sequence() == 0
    await add_project(ledger, "x" * 100_000, first="PRAGMA max_page_count = 100000")
    assert await ledger.sequence() == 1


async def test_the_log_of_a_large_write_is_given_back(ledger, ledger_location):
    log = ledger_location.with_name("ledger.db-wal")
    await add_project(ledger, "x" * 4_000_000)
    assert await ledger.sequence() == 1
    assert log.stat().st_size > 8_000_000
    await add_project(ledger, "small")
    assert log.stat().st_size <= 4 * 2**20


async def test_nothing_is_written_to_a_file_that_was_taken_away(ledger, ledger_location):
    away = ledger_location.rename(ledger_location.with_name("away"))
    with pytest.raises(Unavailable, match="moved, deleted or replaced"):
        await add_project(ledger, "shop")
    away.rename(ledger_location)
    await add_project(ledger, "shop")
    assert await ledger.sequence() == 1


def of_another_program(path):
    path.unlink()
    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.execute("CREATE TABLE recipes (name)")


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(b"not a database" * 100),
        lambda path: path.write_bytes(path.read_bytes()[:10_000]),
        lambda path: path.write_bytes((old := path.read_bytes())[:-4096] + old[:4096]),
        of_another_program,
    ],
)
async def test_a_damaged_file_is_left_alone_and_a_repaired_one_opens(
    ledger, ledger_location, damage
):
    await add_project(ledger, "shop")
    await ledger.close()
    sound = ledger_location.read_bytes()
    damage(ledger_location)
    damaged = ledger_location.read_bytes()

    with pytest.raises(Unavailable, match="is damaged") as caught:
        await add_project(ledger, "other")
    assert "gardener restore" in caught.value.hint
    assert ledger_location.read_bytes() == damaged

    ledger_location.write_bytes(sound)
    assert await ledger.sequence() == 1


async def test_a_path_that_cannot_hold_a_ledger_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(Unavailable, match=r"file/ledger\.db cannot be used"):
        await Ledger(tmp_path / "file" / "ledger.db").open()


async def test_a_folder_in_the_ledger_s_place_keeps_its_mode(tmp_path):
    mode = tmp_path.stat().st_mode
    with pytest.raises(Unavailable, match="cannot be used"):
        await Ledger(tmp_path).open()
    assert tmp_path.stat().st_mode == mode
