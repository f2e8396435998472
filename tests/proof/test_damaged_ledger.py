"""Seeded damage to the ledger's file. GARDENER_SOAK=1 tries much more of it."""

import os
import random
import sqlite3
from contextlib import closing

import pytest

from tests.proof.damage import spoiled
from tests.support.conversations import FACT, FILES
from tests.support.repos import make_repo

SOAK = os.environ.get("GARDENER_SOAK") == "1"
B = "/v1/brains/shop"
PAGE = 4096

pytestmark = pytest.mark.timeout(3600 if SOAK else 300)


@pytest.fixture
async def sound(garden, tmp_path):
    """The bytes of a ledger with something in each table that a recall reads."""
    await garden.start()
    await garden.add("shop", make_repo(tmp_path / "shop", FILES))
    await garden.remember("shop", FACT, "pay.py::charge")
    version = (await garden.call("GET", f"{B}/blocks"))["store_version"]
    block = {"store_version": version, "purpose": "Takes the money.", "paths": ["pay.py"]}
    await garden.call("PUT", f"{B}/blocks/payments", block)
    await garden.call("POST", f"{B}/reconcile")
    await garden.stop()
    return garden.home.ledger.read_bytes()


def put_back(garden, data):
    for file in garden.home.data.glob("ledger.db*"):
        file.unlink()
    garden.home.ledger.write_bytes(data)


async def survives(garden):
    """Code is served, and a memory call either works or says what to do. Gives a recall's notes."""
    await garden.start()
    answer = await garden.recall("shop", "refund", sources=["code", "memory"])
    assert (answer["up_to_date"], answer["hits"][0]["path"]) == (True, "pay.py")
    await garden.status("shop")
    listed = await garden.operator.get(f"{B}/memories")
    assert listed.is_success or "gardener restore" in listed.json()["error"]["hint"], listed.text
    await garden.stop()
    return " ".join(answer["notes"])


async def test_no_damage_keeps_code_from_being_served(garden, sound):
    for seed in range(150 if SOAK else 4):
        print("Seed", seed)
        put_back(garden, spoiled(sound, random.Random(seed), PAGE))
        await survives(garden)


async def test_a_schema_that_is_not_text_is_damage(garden, sound):
    put_back(garden, sound.replace(b"CREATE TABLE blocks", b"CREATE \xe3ABLE blocks"))
    assert "is damaged" in await survives(garden)


GARBLINGS = [
    "UPDATE memory_evidence SET evidence = substr(evidence, 2)",
    "UPDATE memory_evidence SET evidence = replace(evidence, 'path', 'qath')",
    "UPDATE memory_revisions SET text = CAST(x'ff' AS TEXT)",
    "UPDATE memory_revisions SET recorded_at = 'x'",
    "UPDATE blocks SET paths = '['",
    "UPDATE brains SET project_id = 'x'",
]


async def test_a_value_that_cannot_be_read_is_damage_too(garden, sound):
    for garbling in GARBLINGS:
        put_back(garden, sound)
        with closing(sqlite3.connect(garden.home.ledger)) as database, database:
            database.execute(garbling)
        assert "is damaged" in await survives(garden), garbling


async def test_an_index_that_has_lost_a_row_hides_no_memory_in_silence(garden, sound):
    query = "SELECT rootpage FROM sqlite_master WHERE name = 'ix_memories_first_seq'"
    with closing(sqlite3.connect(garden.home.ledger)) as database:
        [(page,)] = database.execute(query)
    data = bytearray(sound)
    data[page * PAGE - 1] |= 0x80  # its one key is now negative
    put_back(garden, data)
    assert "is damaged" in await survives(garden)
    assert garden.home.ledger.read_bytes() == data
