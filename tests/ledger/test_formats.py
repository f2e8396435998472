"""A ledger of each released format opens, with all that it held."""

import shutil
from pathlib import Path

import pytest
from sqlalchemy import select

from brains.alerts import count_alerts
from brains.blocks.store import block_map
from brains.ledger import audit, schema
from brains.ledger.backup import reading
from brains.ledger.ledger import Ledger
from brains.ledger.tables import metadata
from tests.ledger.formats.make import make
from tests.support.memories import ANN, BOB, PERSON, Clock, World

FORMATS = Path(__file__).with_name("formats")


def row_counts(path):
    with reading(path) as connection:
        names = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        return {n: connection.execute(f"SELECT count(*) FROM {n}").fetchone()[0] for (n,) in names}


def test_the_present_format_has_its_file():
    assert (FORMATS / f"{schema.latest()}.db").exists(), "run python -m tests.ledger.formats.make"


async def test_no_migration_has_changed_since_its_file_was_made(tmp_path):
    def definitions(path):
        with reading(path) as connection:
            return set(connection.execute("SELECT name, sql FROM sqlite_master"))

    new = Ledger(tmp_path / "ledger.db")
    await new.open()
    await new.close()
    released = definitions(FORMATS / f"{schema.latest()}.db")
    assert {"memories", "refused_text"} <= {name for name, _ in released}
    assert definitions(tmp_path / "ledger.db") == released, "add a migration instead"


@pytest.fixture(params=[*sorted(path.name for path in FORMATS.glob("*.db")), "made now"])
async def world(request, tmp_path):
    path = tmp_path / "ledger.db"
    if request.param == "made now":
        await make(path)
    else:
        shutil.copy(FORMATS / request.param, path)
    world = World(path, tmp_path, Clock())
    yield world
    await world.close()


async def test_it_opens_whole(world):
    before = row_counts(world.location)
    async with world.ledger.reading() as connection:
        for table in metadata.sorted_tables:
            rows = (await connection.execute(select(table))).all()
            assert len(rows) >= before.get(table.name, 0), table.name
    assert await audit.verify(world.ledger) == audit.ChainReport(await world.ledger.sequence())

    shop = await world.brain("shop")
    records = (await world.replica.changes(shop.project_id, None)).records
    assert {(each.latest.text, each.status) for each in records} == {
        ("Fetching retries 3 times.", "active"),
        ("Bodies are split on spaces.", "active"),
        ("Never log a card number.", "active"),
        ("Die Größe der Vorschau wählt 田中.", "active"),
        ("The old gateway takes refunds.", "active"),
        ("Invoices are numbered by year.", "pending"),
        ("Prices are kept in cents.", "active"),
        ("Mail goes out through the relay.", "superseded"),
        ("A queue worker sends all mail.", "active"),
        ("The session timeout is 30 minutes.", "active"),
        ("The session timeout is 60 minutes.", "active"),
        ("Tests may be skipped on Fridays.", "rejected"),
        ("The staging host is called otter.", "forgotten"),
        ("", "forgotten"),
    }
    assert [each.text for each in await shop.governing(BOB)] == ["Never log a card number."]

    async def freshness():
        return (await shop.search(ANN, "fetching retries"))[0].memory.freshness

    assert await freshness() == "fresh"
    shop.set_retries(5)
    assert await freshness() == "changed"

    assert (await block_map(shop.context())).named("net").ratified
    assert (await count_alerts(world.ledger, [shop.brain_id]))[shop.brain_id]["stale_memory"] == 1
    assert len(await shop.refusals(PERSON)) == 2
    assert (await shop.say(ANN, "The staging host is called otter.")).status == "rejected"
    assert (await shop.say(ANN, "Carts expire after a week.")).status == "active"
