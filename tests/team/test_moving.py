"""From one machine's SQLite file to the team's database."""

import asyncio
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from brains.callers import Caller
from brains.errors import Conflict, GardenerError, InvalidInput, Unavailable
from brains.ledger import audit
from brains.ledger.ledger import Ledger
from brains.ledger.moving import move
from brains.ledger.tables import metadata
from gardener.cli import ledger as commands
from tests.support.ledgers import needs_server, sql

pytestmark = needs_server

FORMATS = sorted((Path(__file__).parents[1] / "ledger/formats").glob("*.db"))
ADA = Caller("operator@ada", "operator")
DEPLOYS, SANDBOX = "Deploys need a ticket.", "Deploys are rehearsed in my sandbox."


async def moved(file, url):
    source, target = Ledger(file), Ledger(url)
    try:
        return await move(source, target, ADA), await audit.verify(target)
    finally:
        await source.close()
        await target.close()


def read(file, statement):
    with closing(sqlite3.connect(file)) as connection, connection:
        return connection.execute(statement).fetchall()


@pytest.fixture
def file(tmp_path):
    return Path(shutil.copy(FORMATS[-1], tmp_path / "ledger.db"))


@pytest.mark.parametrize("lived_in", FORMATS, ids=lambda path: path.stem)
async def test_every_row_arrives_and_the_chain_goes_on(lived_in, team, tmp_path):
    file = Path(shutil.copy(lived_in, tmp_path / "ledger.db"))
    rows, chain = await moved(file, team.url)
    assert (chain.ok, chain.checked) == (True, rows["audit"] + 1)
    assert rows.keys() == metadata.tables.keys() - {"head"}
    for table, count in rows.items():
        counting = f"SELECT count(*) FROM {table}"
        assert read(file, counting) == [(count,)]
        assert await sql(team.url, counting) == [(count + (table == "audit"),)]
    texts = "SELECT memory_id, number, text, author{} FROM memory_revisions"
    assert set(await sql(team.url, texts.format(""))) == set(read(file, texts.format("|| '@ada'")))

    tables = (table for name, table in metadata.tables.items() if name != "audit")
    for table in tables:
        values = {str(v) for row in await sql(team.url, f"SELECT * FROM {table}") for v in row}
        assert not values & {"ann", "bob", "olga"}, f"{table} keeps an identity with no member"


async def test_a_text_that_one_memory_holds_and_another_had_refused_moves(team, file):
    [(digest,)] = read(file, "SELECT digest FROM memory_revisions WHERE text LIKE 'Bodies%'")
    columns = "scope, project_id, owner, memory_id, reason, refused_by, refused_at, NULL"
    read(file, f"INSERT INTO refusals SELECT 'r_x', '{digest}', {columns} FROM refusals LIMIT 1")
    assert (await moved(file, team.url))[1].ok


async def test_a_database_in_use_is_refused(team, file):
    await (await team.join("bob")).say(DEPLOYS)
    with pytest.raises(Conflict, match="already holds a ledger"):
        await moved(file, team.url)
    assert await sql(team.url, "SELECT text FROM memory_revisions") == [(DEPLOYS,)]


async def test_a_broken_chain_is_not_handed_to_a_team(team, file):
    read(file, "UPDATE audit SET actor = 'eve' WHERE sequence = 3")
    with pytest.raises(InvalidInput, match="row 3"):
        await moved(file, team.url)


async def test_a_copy_that_differs_is_undone_and_the_move_can_be_repeated(team, file):
    empty = Ledger(team.url)
    await empty.open()
    await empty.close()
    body = "BEGIN NEW.text := upper(NEW.text); RETURN NEW; END"
    await sql(team.url, f"CREATE FUNCTION shout() RETURNS trigger LANGUAGE plpgsql AS '{body}'")
    on = "BEFORE INSERT ON memory_revisions FOR EACH ROW"
    await sql(team.url, f"CREATE TRIGGER shout {on} EXECUTE FUNCTION shout()")
    with pytest.raises(Unavailable, match="memory_revisions did not arrive"):
        await moved(file, team.url)
    assert await sql(team.url, "SELECT count(*) FROM audit") == [(0,)]
    await sql(team.url, "DROP FUNCTION shout CASCADE")
    assert (await moved(file, team.url))[1].ok


async def test_the_first_member_moves_and_the_next_imports(team, monkeypatch, capsys):
    ada, bob = team.machine("ada"), team.machine("bob")
    for member in (ada, bob):
        await member.start()
        await member.add("shop", member.clone)
    await ada.say(DEPLOYS)
    await ada.say(SANDBOX, scope="private")
    await bob.say(DEPLOYS)
    await bob.say("Deploys are tried on my laptop.", scope="private")

    monkeypatch.setenv("GARDENER_HOME", str(ada.home.data))
    monkeypatch.delenv("GARDENER_URL", raising=False)
    with pytest.raises(Conflict, match="already running"):
        commands.move(team.url)
    await ada.stop()
    capsys.readouterr()
    await asyncio.to_thread(commands.move, team.url, "ada", as_json=True)
    report = json.loads(capsys.readouterr().out)
    assert (report["member"], report["rows"]["memories"]) == ("ada", 2)
    await ada.start()
    assert set(await ada.recalls("deploys")) == {DEPLOYS, SANDBOX}
    assert (await ada.say(DEPLOYS))["authority"] == 3  # it is still the author

    export = (await bob.call("GET", "/v1/brains/shop/export"))["text"]
    await bob.stop()
    with bob.home.settings.open("a") as settings:
        settings.write(f'[ledger]\nurl = "{team.url}"\nmember = "bob"\n')
    await bob.start()
    files = [{"name": "mine.jsonl", "text": export}]
    imported = await bob.call("POST", "/v1/brains/shop/import", {"files": files})
    assert (imported["imported"], imported["duplicates"]) == (1, 1)
    assert set(await bob.recalls("deploys")) == {DEPLOYS, "Deploys are tried on my laptop."}
    assert set(await ada.recalls("deploys")) == {DEPLOYS, SANDBOX}


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["host=db password=hunter2"], "must start with postgresql://"),
        ([""], "must start with postgresql://"),
        (["postgresql://ada:hunter2/db"], "malformed"),
        (["postgresql://ada:hunter2@127.0.0.1/db", "a@b"], "member"),
    ],
)
def test_bad_arguments_change_nothing(arguments, said, file, monkeypatch):
    monkeypatch.setenv("GARDENER_HOME", str(file.parent))
    monkeypatch.delenv("GARDENER_URL", raising=False)
    with pytest.raises(GardenerError, match=said) as raised:
        commands.move(*arguments)
    assert "hunter2" not in raised.value.message
    assert not file.with_name("gardener.toml").exists()


def test_a_file_that_was_left_behind_is_not_moved_again(file, monkeypatch):
    monkeypatch.setenv("GARDENER_HOME", str(file.parent))
    monkeypatch.delenv("GARDENER_URL", raising=False)
    settings = '[ledger]\nurl = "postgresql://ada@127.0.0.1/first"\n'
    file.with_name("gardener.toml").write_text(settings)
    with pytest.raises(GardenerError, match="out of date"):
        commands.move("postgresql://ada@127.0.0.1/second")
    assert file.with_name("gardener.toml").read_text() == settings
