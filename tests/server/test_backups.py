import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest

from brains.clock import utc_now
from brains.ledger.backup import reading
from gardener.daemon import backups
from tests.support.daemons import until
from tests.support.repos import write

TEXT = "Deploys need a ticket."


@pytest.fixture
async def shop(garden, tmp_path, monkeypatch):
    monkeypatch.setattr(backups, "_AFTER_START_S", 0)
    await garden.start("[ledger]\nbackups_kept = 2\n")
    await until(garden.daemon.services.ledger.backups.all)
    await garden.add("shop", write(tmp_path / "shop", {"a.py": "alpha = 1\n"}))
    await garden.remember("shop", TEXT)


def texts(backup):
    with reading(backup) as connection:
        return [text for (text,) in connection.execute("SELECT text FROM memory_revisions")]


def change(ledger, statement):
    with closing(sqlite3.connect(ledger)) as connection, connection:
        connection.execute(statement)


async def metric(garden, name):
    lines = (await garden.agent.get("/metrics")).text.splitlines()
    return next(float(line.split()[1]) for line in lines if line.startswith(name))


async def kinds_of_alerts(garden):
    return [alert["kind"] for alert in await garden.alerts("shop")]


async def test_a_daemon_that_never_runs_for_long_still_backs_up_daily(garden, shop, monkeypatch):
    kept = garden.daemon.services.ledger.backups
    for day in (1, 2):
        await garden.stop()
        now = utc_now() + timedelta(days=day, hours=day)
        monkeypatch.setattr(backups, "utc_now", lambda now=now: now)
        await garden.start()
        await until(lambda now=now: len(found := kept.all()) == 2 and found[-1].taken_at == now)
    assert [texts(each.path) for each in kept.all()] == [[TEXT], [TEXT]]


async def test_a_failed_backup_is_an_alert_until_one_succeeds(garden, shop, tmp_path):
    assert await metric(garden, "gardener_last_backup") == pytest.approx(
        utc_now().timestamp(), abs=300
    )
    garden.home.backups.rename(tmp_path / "away")
    garden.home.backups.write_text("in the way")
    await garden.daemon.backups.back_up_if_due()
    assert await until(lambda: kinds_of_alerts(garden)) == ["backup_failed"]
    assert await metric(garden, "gardener_last_backup") == 0
    garden.home.backups.unlink()
    await garden.daemon.backups.back_up_if_due()
    await garden.supervisor("shop").alerts.flush()
    assert await kinds_of_alerts(garden) == []


async def test_a_broken_chain_is_reported_and_stops_nothing(garden, shop):
    await garden.stop()
    change(garden.home.ledger, "UPDATE audit SET actor = 'eve' WHERE sequence = 2")
    await garden.start()
    (alert,) = await until(lambda: garden.alerts("shop"))
    assert (alert["kind"], "Audit row 2" in alert["message"]) == ("audit_broken", True)
    assert await metric(garden, "gardener_audit_chain_ok") == 0
    assert (await garden.remember("shop", "Carts expire after a week."))["status"] == "active"


@pytest.mark.parametrize(
    ("fault", "remedy"), [("damaged", "gardener restore"), ("newer", "Upgrade")]
)
async def test_a_ledger_that_cannot_be_used_is_left_as_it_is(garden, shop, fault, remedy):
    await garden.stop()
    ledger, kept = garden.home.ledger, list(garden.home.backups.iterdir())
    if fault == "damaged":
        ledger.write_bytes(ledger.read_bytes()[:10_000])
    else:
        change(ledger, "UPDATE schema_version SET version_num = '9999'")
    before = ledger.read_bytes()
    await garden.start()
    assert await garden.finds("shop", "alpha") == ["a.py"]
    refused = await garden.operator.post("/v1/brains/shop/memories", json={"text": TEXT})
    assert (refused.status_code, remedy in refused.json()["error"]["hint"]) == (503, True)
    assert remedy in " ".join((await garden.status("shop"))["notes"])
    await garden.stop()
    assert (ledger.read_bytes(), list(garden.home.backups.iterdir())) == (before, kept)


async def test_only_an_operator_of_every_project_gets_a_copy(garden, shop, tmp_path):
    body = {"name": "lea", "role": "operator", "projects": ["shop"]}
    narrow = await garden.client((await garden.call("POST", "/v1/tokens", body))["token"])
    assert [(await each.get("/v1/backup")).status_code for each in (garden.agent, narrow)] == [
        403,
        403,
    ]
    (copy := tmp_path / "copy.db").write_bytes((await garden.operator.get("/v1/backup")).content)
    assert texts(copy) == [TEXT]
    assert not list(garden.home.data.glob(".gardener-draft-*"))
