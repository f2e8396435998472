"""Seeded damage to an index's file. GARDENER_SOAK=1 tries much more of it."""

import os
import random
import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.proof.damage import spoiled
from tests.support.daemons import WordEmbedder, until
from tests.support.repos import write

SOAK = os.environ.get("GARDENER_SOAK") == "1"
FILES = {f"p{n % 3}/m{n}.py": f"def f{n}():\n    return 'needle {n}'" for n in range(30)}
PAGE = 8192

pytestmark = pytest.mark.timeout(3600 if SOAK else 300)


class Shop:
    """A brain whose index can be put back as it was, with some damage."""

    def __init__(self, garden, root):
        self.garden, self.root = garden, root
        self.file = garden.home.indexes / "shop/index.db"
        self.sound = None

    async def close(self):
        supervisor = self.garden.supervisor("shop")
        await until(lambda: not supervisor.in_use)
        supervisor.evict()
        await supervisor.close_index()

    async def alerts(self):
        return [alert["kind"] for alert in await self.garden.alerts("shop")]

    async def reset(self):
        await self.close()
        (self.root / "late.py").unlink(missing_ok=True)
        for file in self.file.parent.glob("index.db*"):
            file.unlink()
        self.file.write_bytes(self.sound)

    async def answers_rightly(self, files):
        """An answer may say that it is not up to date. It may not be wrong, or fail."""
        answer = await self.garden.recall("shop", "needle", limit=100)
        found = {hit["path"]: hit["text"] for hit in answer["hits"]}
        assert found == files if answer["up_to_date"] else found.items() <= files.items()
        return answer["up_to_date"] and (await self.garden.status("shop"))["unembedded"] == 0

    async def recovers(self):
        await until(lambda: self.answers_rightly(FILES))
        late = {"late.py": "def late():\n    return 'needle'"}
        write(self.root, late)
        await until(lambda: self.answers_rightly(FILES | late))
        await self.garden.supervisor("shop").compact()
        await until(lambda: self.answers_rightly(FILES | late))


@pytest.fixture
async def shop(garden, tmp_path, monkeypatch):
    # A file that was new when it was read is read again, which would hide damage to its record.
    monkeypatch.setattr("brains.index.parsing.is_racy", lambda *_: False)
    shop = Shop(garden, write(tmp_path / "shop", FILES))
    await garden.start(embedder=WordEmbedder())
    await garden.add("shop", shop.root)
    await until(lambda: shop.answers_rightly(FILES))
    await shop.close()
    shop.sound = shop.file.read_bytes()
    return shop


async def test_no_damage_makes_an_answer_wrong_or_lasts(shop):
    for seed in range(400 if SOAK else 12):
        print("Seed", seed)
        await shop.reset()
        shop.file.write_bytes(spoiled(shop.sound, random.Random(seed), PAGE))
        await shop.recovers()
    assert await shop.alerts() == ["index_rebuilt"]


def changing(*statements):
    def change(file):
        with closing(sqlite3.connect(file, isolation_level=None)) as database:
            for statement in statements:
                database.execute(statement)

    return change


def read_only_by_its_header(file):
    data = bytearray(file.read_bytes())
    data[18] = 9
    file.write_bytes(data)


def without_its_free_list(file):
    """Only a write that needs a new page, or a compaction, meets this."""
    data = bytearray(file.read_bytes())
    data[32:40] = (9999).to_bytes(4) + (1).to_bytes(4)
    file.write_bytes(data)


KINDS = {
    "a state": changing("UPDATE files SET state = 'indexel' WHERE instr(path, 'm7.')"),
    "not UTF-8": changing("UPDATE files SET digest = CAST(x'ff' AS TEXT) WHERE instr(path, 'm7.')"),
    "a vector": changing("UPDATE vectors SET vector = x'01' WHERE key % 2"),
    "another file's row": changing(
        "CREATE TEMP TABLE first AS SELECT text_crc, outline, text FROM contents LIMIT 1",
        "UPDATE contents SET (text_crc, outline, text) = (SELECT * FROM first)",
    ),
    "a table": changing("DROP TABLE retired"),
    "the header": read_only_by_its_header,
    "the free list": without_its_free_list,
}


async def test_each_kind_of_damage_ends_in_a_rebuild_with_an_alert(shop):
    for kind, damage in KINDS.items():
        print("Damaged:", kind)
        await shop.reset()
        damage(shop.file)
        await shop.recovers()
        [alert] = await until(lambda: shop.garden.alerts("shop"))
        assert (alert["kind"], "is damaged" in alert["message"]) == ("index_rebuilt", True)
        await shop.garden.call("POST", "/v1/brains/shop/alerts/ack", {"ids": [alert["id"]]})


async def test_an_index_that_is_deleted_while_open_costs_nothing(shop):
    await shop.answers_rightly(FILES)
    shutil.rmtree(shop.garden.home.indexes)
    await shop.recovers()
    await shop.close()
    (shop.root / "late.py").unlink()
    await shop.recovers()
    assert shop.file.exists()
