"""Many clients, long churn, a late barrier and a failing model: no call fails, nothing is lost."""

import asyncio
import os
import re
import sqlite3
import threading
from contextlib import closing

import pytest

from brains.index.index import Index
from tests.support.conversations import over_http
from tests.support.daemons import WordEmbedder, until
from tests.support.repos import write

SOAK = os.environ.get("GARDENER_SOAK") == "1"
B = "/v1/brains/shop"

pytestmark = pytest.mark.timeout(3600 if SOAK else 300)


def functions(count, word, each=1):
    def module(number):
        return "".join(f"def f{n}():\n    return '{word} {number}'\n" for n in range(each))

    return {f"p{number % 50}/m{number}.py": module(number) for number in range(count)}


async def test_four_clients_write_and_search_through_a_whole_reindex(garden, tmp_path):
    files, each_stores = (5000, 50) if SOAK else (500, 8)
    await garden.start("[tending]\nbarrier_timeout_ms = 20\n")
    await garden.add("shop", root := write(tmp_path / "shop", functions(files, "before")))

    async def client(name):
        ids = set()
        async with over_http(garden) as tools:
            for number in range(each_stores):
                stored = await tools("remember", text=f"Customer {name}{number} pays by invoice.")
                ids.add(re.search(r"Remembered: \[(\w+)", stored)[1])
                assert "pays by invoice" in await tools("recall", query=f"customer {name}{number}")
        return ids

    async def reindex(until_done):
        for number in range(1000):
            await asyncio.to_thread(write, root, functions(files, f"round{number}"))
            await garden.call("POST", f"{B}/ingest")
            if until_done.done():
                return

    clients = asyncio.gather(*map(client, "abcd"))
    await reindex(clients)
    acknowledged = set().union(*await clients)
    await garden.stop()
    await garden.start()
    kept = {memory["id"] for memory in (await garden.call("GET", f"{B}/memories"))["memories"]}
    assert (kept, len(kept)) == (acknowledged, 4 * each_stores)


async def test_a_read_does_not_wait_for_the_writer_of_either_store(garden, tmp_path):
    await garden.start()
    await garden.add("shop", write(tmp_path / "shop", {"a.py": "alpha = 1\n"}))
    await garden.remember("shop", "Alpha is never zero.")
    index = garden.supervisor("shop").live.index.store
    with (
        index.database.writing() as writing,
        closing(sqlite3.connect(garden.home.ledger)) as ledger,
    ):
        writing.execute("DELETE FROM contents")
        ledger.execute("DELETE FROM memory_revisions")
        hits = (await garden.recall("shop", "alpha"))["hits"]
        writing.rollback()
    assert {hit["text"] for hit in hits} == {"alpha = 1", "Alpha is never zero."}


@pytest.mark.parametrize("interface", ["http", "mcp"])
async def test_a_write_outwaits_the_barrier_for_the_file_it_cites(
    garden, tmp_path, monkeypatch, advance, interface
):
    await garden.start("[tending]\nbarrier_timeout_ms = 20000\n")
    await garden.add("shop", root := write(tmp_path / "shop", {"a.py": "alpha = 1\n"}))
    go_on, apply = threading.Event(), Index.apply
    monkeypatch.setattr(Index, "apply", lambda *given: go_on.wait(200) and apply(*given))
    write(root, {"a.py": "alpha = 2\n"})

    async def remember(**memory):
        if interface == "http":
            return (await garden.call("POST", f"{B}/memories", memory))["freshness"]
        body = {"brain": "shop", "arguments": memory}
        return (await garden.call("POST", "/v1/tools/remember", body))["text"]

    writing = asyncio.create_task(remember(text="Alpha is even.", anchors=["a.py"]))
    reading = asyncio.create_task(garden.recall("shop", "alpha"))
    await until(lambda: garden.supervisor("shop").live.ticker.waiters == 2)
    await advance(21)
    assert not (await reading)["up_to_date"]
    go_on.set()
    assert "fresh" in await writing


async def test_a_memory_is_stored_although_the_model_fails(garden, tmp_path):
    class Failing(WordEmbedder):
        def embed(self, text):
            self.texts.append(text)
            raise RuntimeError("out of order")

    await garden.start(embedder=(failing := Failing()))
    await garden.add("shop", write(tmp_path / "shop", {"a.py": "alpha = 1\n"}))
    memory = await garden.remember("shop", "Deploys need a ticket.")
    await until(lambda: any("ticket" in text for text in failing.texts))
    await garden.stop()
    await garden.start(embedder=WordEmbedder())
    assert (await garden.recall("shop", "deploys ticket"))["hits"][0]["id"] == memory["id"]


async def test_churn_that_puts_off_every_reconcile_does_not_grow_the_index(garden, tmp_path):
    def size(name):
        return sum(file.stat().st_size for file in (garden.home.indexes / name).glob("index.db*"))

    await garden.start()
    await garden.add("shop", root := write(tmp_path / "shop", functions(100, "first", each=30)))
    supervisor, sizes = garden.supervisor("shop"), []
    async with over_http(garden):  # connected, and idle
        for number in range(200 if SOAK else 8):
            write(root, functions(100, f"round{number}", each=30))
            assert await garden.finds("shop", f"round{number}")
            await until(lambda: not supervisor.in_use)
            sizes.append(size("shop"))
        for path in list(functions(100, ""))[::2]:
            (root / path).unlink()
        await garden.call("POST", f"{B}/reconcile")
    await garden.add("fresh", root)
    await garden.supervisor("fresh").compact()
    assert max(sizes[4:]) <= 1.1 * max(sizes[:4])
    assert size("shop") <= 2 * size("fresh")
    assert (garden.home.indexes / "shop/index.db-wal").stat().st_size == 0
