import sqlite3
from contextlib import closing

from gardener import lock
from tests.support.repos import make_repo


async def test_the_chain_is_checked_with_no_daemon(garden, shell, tmp_path):
    shell.environment["GARDENER_HOME"] = str(tmp_path / "unused")
    assert "There is no ledger" in shell("audit", "verify", status=2).stderr

    shell.environment["GARDENER_HOME"] = str(garden.home.data)
    await garden.start()
    await garden.add("shop", make_repo(tmp_path / "shop"))
    await garden.remember("shop", "Refunds take ten days.")
    served = (await garden.operator.get("/v1/audit/verify")).json()
    await garden.stop()
    assert shell.json("audit", "verify", "--operator") == served

    with closing(sqlite3.connect(garden.home.ledger)) as ledger, ledger:
        ledger.execute("UPDATE audit SET actor = 'nobody' WHERE sequence = 2")
    assert shell.json("audit", "verify", status=1)["broken_at"] == 2
    assert not lock.is_held(garden.home)
