"""What a daemon answers while it loads a large ledger."""

import threading

import pytest

from brains.ledger import sqlite
from tests.support.daemons import WordEmbedder, until
from tests.support.loading import PARCEL, Pause, make_large
from tests.support.repos import make_repo

LEFT_OUT = "Memories are still being loaded, and are left out. Ask again in a moment."
BY_KEYWORDS = "Many memories have no vector yet, and are found by keywords only."


@pytest.fixture
async def stocked(garden, tmp_path, monkeypatch):
    await garden.start(embedder=WordEmbedder())
    await garden.add("shop", make_repo(tmp_path / "shop", {"post.py": "def parcel(): ...\n"}))
    first = await garden.remember("shop", PARCEL.format(0))
    await make_large(monkeypatch, garden.daemon.services.replica, first["id"])
    await tool(garden)  # so that the conversation holds memories, which may need retracting
    await garden.stop()
    return garden


async def recalled(garden):
    answer = await garden.recall("shop", "parcel by road")
    return {hit["source"] for hit in answer["hits"]}, answer["notes"]


async def tool(garden):
    body = {"arguments": {"query": "parcel by road"}, "brain": "shop", "conversation": "talk"}
    text = (await garden.call("POST", "/v1/tools/recall", body, garden.agent))["text"]
    return "post.py" in text, LEFT_OUT in text


async def test_code_comes_at_once_and_the_answer_says_what_it_lacks(stocked, monkeypatch):
    pause = Pause(monkeypatch)
    pause.over.clear()
    await stocked.start(embedder=WordEmbedder())
    services = stocked.daemon.services
    await until(lambda: services.embedder)
    assert await recalled(stocked) == ({"code"}, [LEFT_OUT])
    assert await tool(stocked) == (True, True)

    pause.searchable = True
    await until(lambda: not services.replica.index.unindexed)
    assert await recalled(stocked) == ({"code", "memory"}, [BY_KEYWORDS])

    pause.over.set()
    await until(lambda: not (services.replica.index.unread or services.replica.unembedded))
    assert await recalled(stocked) == ({"code", "memory"}, [])


async def test_code_does_not_wait_for_the_check_of_a_large_file(stocked, monkeypatch):
    began, over, check = threading.Event(), threading.Event(), sqlite.integrity_fault

    def held(connection, **options):
        began.set()
        over.wait(60)
        return check(connection, **options)

    monkeypatch.setattr(sqlite, "integrity_fault", held)
    monkeypatch.setattr(sqlite, "_SLOW_TO_CHECK_BYTES", 0)
    try:
        await stocked.start(embedder=WordEmbedder())
        await until(lambda: began.is_set() and stocked.daemon.services.embedder)
        assert await recalled(stocked) == ({"code"}, [LEFT_OUT])
        assert await tool(stocked) == (True, True)
    finally:
        over.set()
    assert (await stocked.recall("shop", "parcel", sources=["memory"]))["hits"]
