import sqlite3
from contextlib import closing

import pytest

from brains.clock import utc_now
from brains.errors import GardenerError
from brains.ledger import audit
from brains.ledger.backup import copy_ledger, reading
from brains.ledger.projects import Projects
from brains.memory.restoring import restore
from tests.support.memories import ANN, PERSON

KEPT, SECRET = "Deploys need a ticket.", "Deploys go through zanzibar."


@pytest.fixture
def ledger_location(tmp_path):
    return tmp_path / "ledger.db"


@pytest.fixture
def file(tmp_path):
    return tmp_path / "backup.db"


@pytest.fixture
async def secret(world, shop, file):
    """One of the two memories in the backup."""
    await shop.say(ANN, KEPT)
    memory = await shop.say(ANN, SECRET)
    copy_ledger(world.location, file)
    return memory


async def put_back(world, file, daemon_id="test", **options):
    await world.restart()  # which leaves the ledger closed until its next use
    return await restore(file, world.location, PERSON, daemon_id, **options)


def run(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(statement)


async def test_it_brings_back_that_moment_and_keeps_what_it_replaces(world, shop, secret, file):
    later = await shop.say(ANN, "Deploys were frozen in March.")
    assert len(await shop.texts(ANN, "deploys")) == 3
    done = await put_back(world, file)
    await shop.say(ANN, "Carts expire after a week.")
    assert set(await shop.texts(ANN, "deploys")) == {KEPT, SECRET}
    assert (done.memories, done.refusals_carried, done.unread) == (2, 0, [])
    assert (await audit.verify(world.ledger)).ok

    await put_back(world, done.replaced)
    assert (await shop.get(ANN, later.id)).status == "active"


@pytest.mark.parametrize("verb", ["forget", "reject"])
async def test_what_was_refused_since_stays_away(world, shop, secret, file, verb):
    await getattr(shop, verb)(PERSON, secret.id)
    done = await put_back(world, file)
    assert (done.refusals_carried, done.memories_ended) == (1, 1)
    assert await shop.texts(ANN, "deploys") == [KEPT]
    assert (await shop.say(ANN, SECRET)).status == "rejected"
    assert (await audit.verify(world.ledger)).ok


@pytest.mark.parametrize("forgotten_before", [False, True])
async def test_what_was_purged_since_is_not_in_the_file(
    world, shop, secret, file, forgotten_before
):
    if forgotten_before:
        await shop.forget(PERSON, secret.id)
        copy_ledger(world.location, file)
    await shop.forget(PERSON, secret.id, purge=True)
    await put_back(world, file)
    assert b"zanzibar" in file.read_bytes()
    held = b"".join(path.read_bytes() for path in world.folder.glob("ledger.db*"))
    assert (b"zanzibar" in held, b"a ticket" in held) == (False, True)


async def test_a_lifted_refusal_stays_lifted_and_its_memory_forgotten(world, shop, secret, file):
    await shop.forget(PERSON, secret.id)
    world.ledger.backups.take("daily", "a", utc_now())
    await shop.lift(PERSON, secret.id)
    await put_back(world, file)
    assert await shop.texts(ANN, "deploys") == [KEPT]
    assert (await shop.say(ANN, SECRET)).status == "active"


async def test_a_text_does_not_return_as_a_memorys_earlier_wording(world, shop, secret, file):
    await shop.correct(PERSON, secret.id, 1, "Releases are cut on Tuesdays.")
    await shop.forget(PERSON, (await shop.say(ANN, SECRET)).id)
    await put_back(world, file)
    assert await shop.texts(ANN, "deploys") == [KEPT]


async def test_a_refusal_holds_in_a_project_that_is_newer_than_the_backup(
    world, shop, secret, file
):
    blog = await world.brain("blog")
    await blog.forget(PERSON, (await blog.say(ANN, SECRET)).id)
    await put_back(world, file)
    assert (await (await world.brain("blog")).say(ANN, SECRET)).status == "rejected"
    assert SECRET in await shop.texts(ANN, "deploys")


async def test_refusals_come_from_a_ledger_that_began_anew(world, shop, secret, file):
    await world.restart()
    world.location.unlink()
    anew = await world.brain("shop")
    await anew.forget(PERSON, (await anew.say(ANN, SECRET)).id)
    await put_back(world, file)
    assert await shop.texts(ANN, "deploys") == [KEPT]


async def test_a_damaged_ledger_is_kept_and_later_backups_tell_of_refusals(
    world, shop, secret, file
):
    await shop.forget(PERSON, secret.id)
    world.ledger.backups.take("daily", "a", utc_now())
    await world.ledger.close()
    world.location.write_bytes(wreck := b"\0" * 100 + world.location.read_bytes()[100:])
    done = await put_back(world, file)
    assert (done.replaced.read_bytes(), done.unread) == (wreck, [done.replaced])
    assert await shop.texts(ANN, "deploys") == [KEPT]


async def test_on_a_new_machine_a_brain_finds_its_project(world, shop, secret, file):
    await put_back(world, file, "new")
    found = await Projects(world.ledger).register(
        daemon_id="new", brain_name="shop", location="/elsewhere", remote=None, project=None
    )
    assert found.project_id == shop.project_id


async def test_a_backup_of_an_older_schema_is_migrated(world, file, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("brains.ledger.schema.latest", lambda: "0001")
        await world.brain("shop")
        copy_ledger(world.location, file)
    await put_back(world, file)
    assert (await (await world.brain("shop")).say(ANN, KEPT)).status == "active"
    with reading(file) as untouched:
        assert untouched.execute("SELECT * FROM schema_version").fetchall() == [("0001",)]


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda file: file.unlink(), "There is no file"),
        (lambda file: file.write_bytes(b""), "it is empty"),
        (lambda file: file.write_text('{"an": "export"}\n' * 50), "not a database"),
        (lambda file: file.write_bytes(file.read_bytes()[:-6000]), "not a sound ledger"),
        (lambda file: run(file, "DELETE FROM head"), "not a sound ledger"),
        (lambda file: run(file, "DROP TABLE refusals"), "not a sound ledger"),
        (lambda file: run(file, "UPDATE schema_version SET version_num = '9999'"), "schema 9999"),
        (lambda file: run(file, "UPDATE audit SET actor = 'eve' WHERE sequence = 2"), "row 2"),
        (lambda file: run(file, "UPDATE audit SET at = 'noon' WHERE sequence = 2"), "row 2"),
    ],
)
async def test_a_bad_backup_changes_nothing(world, secret, file, spoil, said):
    spoil(file)
    await world.ledger.close()
    before = world.location.read_bytes()
    with pytest.raises(GardenerError, match=said):
        await put_back(world, file)
    assert (world.location.read_bytes(), world.ledger.backups.all()) == (before, [])


async def test_a_broken_chain_can_be_accepted_and_still_shows(world, secret, file):
    run(file, "UPDATE audit SET actor = 'eve' WHERE sequence = 2")
    assert (await put_back(world, file, force=True)).memories == 2
    assert (await audit.verify(world.ledger)).broken_at == 2
