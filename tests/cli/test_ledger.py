import asyncio

import pytest

from brains.errors import GardenerError
from gardener.cli import ledger
from tests.support.repos import write

KEPT, SECRET = "Deploys need a ticket.", "Deploys go through zanzibar."


async def test_back_up_while_running_purge_and_restore(garden, shell, tmp_path):
    async def run(*arguments, **options):
        return await asyncio.to_thread(shell.json, *arguments, **options)

    await garden.start()
    await garden.add("shop", write(tmp_path / "shop", {"a.py": "alpha = 1\n"}))
    await garden.remember("shop", KEPT)
    secret = await garden.remember("shop", SECRET)
    file = tmp_path / "my backup.db"
    assert (await run("backup", file.name, cwd=tmp_path))["path"] == str(file)
    await garden.remember("shop", "Deploys were frozen in March.")
    path = f"/v1/brains/shop/memories/{secret['id']}/forget"
    assert str(file) in (await garden.call("POST", path, {"purge": True}))["backups"]

    with pytest.raises(GardenerError, match="already running"):
        ledger.restore(file)
    await garden.stop()
    restored = await run("restore", file)
    assert (restored["memories"], restored["memories_ended"]) == (1, 1)
    await garden.start()
    assert [hit["text"] for hit in (await garden.recall("shop", "deploys"))["hits"]] == [KEPT]
    assert (await garden.call("GET", "/v1/audit/verify"))["ok"]
    await garden.stop()


@pytest.fixture(autouse=True)
def _this_home(garden, monkeypatch):
    monkeypatch.setenv("GARDENER_HOME", str(garden.home.data))
    monkeypatch.delenv("GARDENER_URL", raising=False)


async def test_with_the_daemon_down_it_replaces_a_backup_and_nothing_else(garden, tmp_path):
    await garden.start()
    await garden.daemon.services.ledger.open()
    await garden.stop()
    for _ in range(2):
        ledger.backup(tmp_path / "nightly.db")
    assert [link.resolve() for link in garden.home.backups.glob("manual-*")] == [
        tmp_path / "nightly.db"
    ]

    (notes := tmp_path / "notes.md").write_text("mine")
    for target, said in [
        (notes, "is not a backup"),
        (tmp_path, "is a folder"),
        (tmp_path / "absent/a.db", "no folder"),
        (garden.home.ledger, "the ledger itself"),
        (garden.home.ledger.with_name("ledger.db-wal"), "the ledger itself"),
    ]:
        with pytest.raises(GardenerError, match=said):
            ledger.backup(target)
    assert notes.read_text() == "mine"


@pytest.mark.parametrize("command", [ledger.backup, ledger.restore])
def test_on_postgres_they_name_its_own_tools(command, tmp_path, monkeypatch):
    monkeypatch.setenv("GARDENER_LEDGER__URL", "postgresql://db.invalid/gardener")
    with pytest.raises(GardenerError) as raised:
        command(tmp_path / "a.db")
    assert "pg_dump" in raised.value.hint
