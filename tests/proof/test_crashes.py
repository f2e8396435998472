"""SIGKILL at seeded moments. GARDENER_SOAK=1 makes it 200 kills; `-s` shows where they fell."""

import asyncio
import itertools
import os
import random
import shutil
import sqlite3
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

import httpx
import pytest

from brains.ledger import schema
from brains.ledger.backup import BackupFolder, check_soundness, reading
from brains.ledger.ledger import Ledger
from tests.support.crashes import Mortal, left_behind
from tests.support.daemons import until
from tests.support.repos import write

SOAK = os.environ.get("GARDENER_SOAK") == "1"
KILLS = 50 if SOAK else 2  # in each of the four kinds of work
B = "/v1/brains/shop"

pytestmark = pytest.mark.timeout(3 * 3600 if SOAK else 600)


@pytest.fixture
async def mortal(tmp_path):
    mortal = Mortal(tmp_path / "home")
    yield mortal
    await mortal.stop()


@pytest.fixture
def chance():
    return random.Random(1)


class Aim:
    """Delays for work that soon ends. A kill that comes too late is checked, but does not count."""

    def __init__(self, chance, span_s):
        self._chance, self._span_s = chance, span_s
        self.hits = self.misses = 0

    def delay_s(self):
        return self._chance.uniform(0, self._span_s)

    def landed(self, in_time):
        self.hits, self.misses = self.hits + in_time, self.misses + (not in_time)
        self._span_s *= 1.1 if in_time else 0.7  # so that the work's very end stays within reach


async def kill_during(mortal, delay_s, *loops):
    tasks = [asyncio.ensure_future(loop) for loop in loops]
    await asyncio.sleep(delay_s)
    assert not [task.result() for task in tasks if task.done()]
    await mortal.kill()
    for task in tasks:
        with suppress(httpx.TransportError):
            await task
    await mortal.stop()


async def restart(mortal):
    await mortal.start()
    chain = await mortal.call("GET", "/v1/audit/verify")
    assert (chain["ok"], chain["checked"] > 0) == (True, True), chain


async def texts(mortal, status):
    listed = await mortal.call("GET", f"{B}/memories", status=status, limit=10_000)
    return {memory["id"]: memory["text"] for memory in listed["memories"]}


def functions(count, value):
    return {f"p{n % 20}/m{n}.py": f"def f{n}():\n    return '{value}'\n" for n in range(count)}


async def test_no_acknowledged_write_is_lost(mortal, chance, tmp_path):
    await mortal.start()
    await mortal.add("shop", write(tmp_path / "shop", functions(5, "one")))
    active, forgotten, numbers = {}, set(), itertools.count()

    async def keep_writing():
        for number in numbers:
            text = f"Customer {number} has asked for a copy of every invoice."
            id = (await mortal.remember("shop", text, "p0/m0.py::f0"))["id"]
            if number % 5:
                active[id] = text
            else:
                await mortal.call("POST", f"{B}/memories/{id}/forget")
                forgotten.add(id)

    for _ in range(KILLS):
        # By count, so that a slow machine has as much at stake as a fast one.
        enough = len(active) + chance.randint(1, 10)
        writers = [asyncio.create_task(keep_writing()) for _ in range(4)]
        await until(lambda enough=enough: len(active) >= enough and forgotten)
        await kill_during(mortal, chance.uniform(0, 0.5), *writers)
        await restart(mortal)
        assert active.items() <= (await texts(mortal, "active")).items()
        assert forgotten <= (await texts(mortal, "forgotten")).keys()
    print(f"\n{KILLS} kills; {len(active)} memories kept and {len(forgotten)} forgotten")


async def test_indexing_resumes_where_it_was(mortal, chance, tmp_path):
    files, index = 1000, mortal.home.indexes / "shop/index.db"
    await mortal.start()
    started_at = time.monotonic()
    await mortal.add("shop", root := write(tmp_path / "shop", functions(files, "first")))
    aim, kept = Aim(chance, time.monotonic() - started_at), Counter()
    await mortal.stop()

    async def parsed():
        metrics = (await mortal.operator.get("/metrics")).text
        return float(metrics.split('gardener_files_parsed_total{brain="shop"}')[1].split()[0])

    while aim.hits < KILLS or not kept.keys() - {0, files}:
        word = f"round{kept.total()}x"
        write(root, functions(files, word))
        if chance.random() < 0.3:  # a first ingest, and the making of its file
            shutil.rmtree(index.parent)
        await mortal.start()
        await kill_during(mortal, aim.delay_s())
        query = "SELECT count(*) FROM contents WHERE instr(text, CAST(? AS BLOB))"
        committed = left_behind(index, tmp_path, query, word) or 0
        aim.landed(committed < files)
        kept[committed] += 1

        await restart(mortal)
        answer = await mortal.recall("shop", word, limit=2 * files, budget=10**6)
        found = [hit["path"] for hit in answer["hits"] if word in hit["text"]]
        assert (answer["up_to_date"], sorted(found)) == (True, sorted(functions(files, word)))
        assert await parsed() == files - committed
        assert await mortal.alerts("shop") == []
        await mortal.stop()
    print(f"\n{aim.hits} kills, and {aim.misses} too late; by files committed: {dict(kept)}")


async def test_a_reconcile_is_applied_whole_or_not_at_all(mortal, chance, tmp_path):
    cited = functions(12, "cited")
    await mortal.start()
    await mortal.add("shop", root := write(tmp_path / "shop", cited), touched="withhold")
    for number, path in enumerate(cited):
        await mortal.remember("shop", f"Report {number} depends on this.", f"{path}::f{number}")
    before, fell = await texts(mortal, "active"), Counter()

    async def flagged():
        return sum(alert["kind"] == "stale_memory" for alert in await mortal.alerts("shop"))

    async def reconcile(value):
        write(root, functions(len(cited), value))
        await mortal.call("POST", f"{B}/reconcile")

    async def keep_reconciling():
        for value in itertools.cycle(["edited", "cited"]):
            await reconcile(value)

    async def both_ways():
        """How long that took, so that kills fall all over it on a machine of any speed."""
        started_at = time.monotonic()
        for value, expected in (("edited", len(cited)), ("cited", 0)):
            await reconcile(value)
            assert await flagged() == expected
        return time.monotonic() - started_at

    span_s = await both_ways()
    for _ in range(KILLS):
        await kill_during(mortal, chance.uniform(0, span_s), keep_reconciling())
        await restart(mortal)
        fell[left := await flagged()] += 1
        assert left in (0, len(cited))
        assert (await mortal.status("shop"))["reconcile"]["due_at"]
        span_s = await both_ways()
        assert await texts(mortal, "active") == before
    print(f"\n{KILLS} kills; by alerts left open: {dict(fell)}")


@pytest.fixture
async def outdated(tmp_path, monkeypatch):
    """A ledger with the first schema that had memories, and those of the committed sample."""
    path = tmp_path / "outdated.db"
    with monkeypatch.context() as patch:
        patch.setattr(schema, "latest", lambda: "0002")
        await (ledger := Ledger(path)).open()
        await ledger.close()
    sample = shutil.copy(Path(__file__).parents[1] / "ledger/formats/0003.db", tmp_path)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("ATTACH ? AS sample", [sample])
        tables = "SELECT name FROM sqlite_master WHERE type = 'table' AND name != 'schema_version'"
        for (table,) in database.execute(tables).fetchall():
            columns = ", ".join(
                f'"{c[1]}"' for c in database.execute(f"PRAGMA table_info({table})")
            )
            database.execute(f"DELETE FROM main.{table}")
            database.execute(f"INSERT INTO main.{table} SELECT {columns} FROM sample.{table}")
    return path


async def test_a_migration_is_applied_whole_or_not_at_all(mortal, chance, outdated, tmp_path):
    home, backups, fell = mortal.home, BackupFolder(mortal.home.ledger), Counter()

    def memories(ledger):
        with reading(ledger) as connection:
            return connection.execute("SELECT text FROM memory_revisions ORDER BY 1").fetchall()

    with home.settings.open("a") as settings:
        settings.write(f"[brains.shop]\nroots = ['{write(tmp_path / 'shop', {'a.py': ''})}']\n")
        settings.write("enabled = true\n")
    before, aim = memories(outdated), Aim(chance, 0.3)
    assert len(before) > 10
    while aim.hits < KILLS:
        shutil.rmtree(home.backups, ignore_errors=True)
        for file in home.data.glob("ledger.db*"):
            file.unlink()
        shutil.copy(outdated, home.ledger)
        mortal.spawn()
        await until(home.backups.exists)  # the first thing that a migration does
        await kill_during(mortal, aim.delay_s())
        found = left_behind(home.ledger, tmp_path, "SELECT version_num FROM schema_version")
        assert found in ("0002", schema.latest())
        aim.landed(found == "0002")
        fell[f"schema {found}, {'after' if backups.all() else 'before'} the backup"] += 1

        await restart(mortal)
        assert memories(home.ledger) == before
        assert (await mortal.remember("shop", "Carts expire after a week."))["status"] == "active"
        await mortal.stop()
        taken = [each.path for each in backups.all() if each.kind == "migration"]
        assert taken
        for backup in taken:
            check_soundness(backup)
            assert memories(backup) == before
    print(f"\n{aim.hits} kills, and {aim.misses} too late: {dict(fell)}")
