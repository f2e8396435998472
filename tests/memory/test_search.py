"""Ranking, and the local copy that it runs on."""

import shutil
import sqlite3
from datetime import UTC, datetime

import numpy as np
import pytest

from brains.errors import DiskFull
from brains.index.vectors import Vectors, quantized
from brains.memory import codec
from brains.memory.relevance import period_in
from tests.support.memories import ANN, BOB, PERSON, WordEmbedder, World

RETRIES = "Uploads are retried three times before the job fails"
OTHERS = ["Invoices are sent on Mondays", "The cache lives in Redis", "我们的数据库使用主从复制"]


@pytest.fixture
async def stocked(shop):
    for text in (RETRIES, *OTHERS):
        await shop.say(ANN, text)
    return shop


def embed_all(world, embedder):
    while world.replica.embed_next(embedder):
        pass


async def test_scores_are_absolute(stocked):
    [clear] = await stocked.search(BOB, "how often are uploads retried?")
    [faint] = await stocked.search(BOB, "add a job title field to the profile page")
    assert clear.memory.text == faint.memory.text == RETRIES
    assert 0 < faint.score < 0.35 < 0.5 < clear.score <= 1
    assert await stocked.search(BOB, "what is the colour of the button?") == []


async def test_an_everyday_word_alone_does_not_make_a_memory_relevant(stocked):
    await stocked.say(ANN, "The frontend uses Vue")
    [match] = await stocked.search(BOB, "which database do we use?")
    assert match.score < 0.3
    [match] = await stocked.search(BOB, "which frontend do we use?")
    assert match.score > 0.5


@pytest.mark.parametrize("query", ["数据库", '"数据库" OR (x*', "数据库\0\udc80"])
async def test_a_query_is_text_in_any_script(stocked, query):
    assert await stocked.texts(BOB, query) == [OTHERS[2]]


async def test_a_memory_is_found_by_what_it_cites(stocked):
    await stocked.say(ANN, "This is slow on Fridays", "net.py::fetch")
    assert await stocked.texts(BOB, "fetch") == ["This is slow on Fridays"]
    assert await stocked.texts(BOB, "Fridays Mondays", paths=["*.py"]) == [
        "This is slow on Fridays"
    ]


async def test_vectors_find_other_words_and_keywords_what_has_no_vector_yet(world, stocked):
    embedder = WordEmbedder(synonyms={"bills": "invoices", "posted": "sent", "weekly": "mondays"})
    embed_all(world, embedder)
    await stocked.say(ANN, "Weekly bills are large")
    query = "bills posted weekly"
    found = await stocked.texts(BOB, query, vector=embedder.embed(query))
    assert found[:2] == [OTHERS[0], "Weekly bills are large"]


async def test_vectors_are_kept_across_restarts_and_never_mixed(world, stocked):
    embed_all(world, WordEmbedder())
    await world.restart()
    await stocked.list(BOB)
    same = WordEmbedder()
    embed_all(world, same)
    assert (same.embedded, world.replica.unembedded) == ([], 0)
    for embedder in (same, WordEmbedder("other"), WordEmbedder("wide", width=200)):
        embed_all(world, embedder)
        assert (await stocked.texts(BOB, "?", vector=embedder.embed(RETRIES)))[0] == RETRIES


async def test_stale_memories_rank_lower(shop):
    await shop.say(ANN, "Requests carry a signed header", "net.py::parse")
    await shop.say(ANN, "Requests wait", "net.py::fetch")
    assert (await shop.texts(BOB, "requests"))[0] == "Requests wait"
    shop.set_retries(5)
    assert (await shop.texts(BOB, "requests"))[1] == "Requests wait"


async def test_only_unused_unanchored_unpinned_memories_fade(world, shop, clock):
    await shop.say(ANN, "Apples are stored cold")
    await shop.say(ANN, "Pears are stored cold")
    await shop.say(ANN, "Plums are stored cold", "net.py::fetch")
    await shop.pin(PERSON, (await shop.say(ANN, "Limes are stored cold")).id)

    async def score(fruit):
        return (await shop.search(BOB, fruit))[0].score

    fruits = ["apples", "pears", "plums", "limes"]
    before = [await score(fruit) for fruit in fruits]
    clock.skip(days=365)
    await score("pears")
    await world.restart()
    left = [await score(fruit) / was for fruit, was in zip(fruits, before, strict=True)]
    assert left[0] < 0.8
    assert left[1:] == pytest.approx([1, 1, 1], abs=0.01)


async def test_one_statement_in_many_wordings_does_not_crowd_out_another(shop):
    for ending in ("today", "daily", "always", "usually"):
        await shop.say(ANN, f"The search index is rebuilt by the worker {ending}")
    other = "A corrupt search index makes the checkout page time out for every customer"
    await shop.say(ANN, other)
    assert (await shop.texts(BOB, "search index"))[1] == other


async def test_check_plan_gives_what_governs_a_change(shop):
    rule = await shop.say(PERSON, "Never log card numbers", kind="constraint")
    failed = await shop.say(ANN, "Threads here deadlocked", "net.py::fetch", kind="failure")
    await shop.say(ANN, "Card numbers have sixteen digits", "net.py::parse")
    await shop.say(ANN, "We chose Vue for the storefront", kind="decision")
    found = await shop.check_plan(BOB, "log the card number of each payment", ["net.py"])
    assert [match.memory.id for match in found] == [rule.id, failed.id]


async def test_reads_write_nothing(world, stocked):
    sequence = await world.ledger.sequence()
    assert await stocked.search(BOB, "uploads")
    assert await world.ledger.sequence() == sequence


async def test_a_memory_is_stored_though_the_model_fails(world, stocked):
    class Choking(WordEmbedder):
        def embed(self, text):
            if text == RETRIES.lower():
                raise RuntimeError("out of memory")
            return super().embed(text)

    for _ in range(2):
        with pytest.raises(RuntimeError):
            embed_all(world, Choking())
    assert world.replica.unembedded == 1
    await world.restart()
    assert await stocked.texts(BOB, "uploads") == [RETRIES]


async def test_a_write_that_fails_is_an_error_and_leaves_nothing(world, stocked, monkeypatch):
    async def store_and_fill_the_disk(*arguments):
        await store(*arguments)
        raise DiskFull("The disk is full.")

    store, sequence = codec.store, await world.ledger.sequence()
    monkeypatch.setattr(codec, "store", store_and_fill_the_disk)
    with pytest.raises(DiskFull):
        await stocked.say(ANN, "Uploads are encrypted")
    assert await stocked.texts(BOB, "uploads") == [RETRIES]
    assert await world.ledger.sequence() == sequence


@pytest.mark.parametrize("harm", ["delete", "damage"])
async def test_the_copy_can_be_lost(world, stocked, harm):
    embed_all(world, WordEmbedder())
    await world.restart()
    copy = world.folder / "copy.db"
    copy.unlink() if harm == "delete" else copy.write_bytes(b"not a database" * 500)
    assert await stocked.texts(BOB, "uploads") == [RETRIES]
    embed_all(world, embedder := WordEmbedder())
    assert embedder.embed(RETRIES).tobytes() in copy.read_bytes()


async def test_the_copy_notices_a_restored_ledger(tmp_path, clock):
    path, backup = tmp_path / "ledger.db", tmp_path / "backup.db"
    world, other = World(path, tmp_path, clock), World(backup, tmp_path / "other", clock)
    shop = await world.brain("shop")
    await shop.say(ANN, RETRIES)
    await world.ledger.close()
    shutil.copy(path, backup)
    await shop.say(ANN, "Uploads are lost in the restore")
    mark = (await world.replica.changes(shop.project_id)).cursor
    elsewhere = await other.brain("shop")
    for text in ("Uploads are signed", "Cats purr"):
        await elsewhere.say(ANN, text)
    await other.close()

    source, target = sqlite3.connect(backup), sqlite3.connect(path)
    source.backup(target)
    source.close()
    target.close()
    assert sorted(await shop.texts(BOB, "uploads")) == [RETRIES, "Uploads are signed"]
    assert (await world.replica.changes(shop.project_id, mark)).whole
    await world.close()


async def test_a_reader_of_records_gets_only_what_changed(world, stocked):
    first = await world.replica.changes(stocked.project_id)
    await stocked.pin(PERSON, first.records[1].id)
    second = await world.replica.changes(stocked.project_id, first.cursor)
    assert (len(first.records), first.whole, second.whole) == (4, True, False)
    assert [record.id for record in second.records] == [first.records[1].id]
    assert (await world.replica.changes(stocked.project_id, second.cursor)).records == []


def test_sketches_keep_the_nearest_of_many_vectors():
    random = np.random.default_rng(0)
    points = random.standard_normal((6000, 384), np.float32)
    neighbours = Vectors(sketched=True)
    for slot, point in enumerate(points):
        neighbours.add([slot], [quantized(point)])
    for slot in range(0, 6000, 200):
        query = quantized(points[slot] + 2.5 * random.standard_normal(384, np.float32))
        near = neighbours.near(query)
        assert len(near) < 1500
        assert near[neighbours.cosines_at(query, near).argmax()] == slot


@pytest.mark.parametrize("when", ["in March", "on 4th March, 2024", "March 4", "2024-03"])
async def test_a_date_in_the_query_favours_what_was_recorded_then(shop, when):
    for text, month in [("We chose Redis", 3), ("We chose Kafka", 6), ("Cats purr", 3)]:
        await shop.say(ANN, text, origin="log", recorded_at=datetime(2024, month, 4, tzinfo=UTC))
    assert await shop.texts(BOB, f"what we chose {when}") == ["We chose Redis", "We chose Kafka"]
    assert period_in("what we chose may march on") is None


async def test_a_note_is_lifted_by_a_match_from_the_same_sitting(world, shop):
    notes = [("Exports go to Parquet", 1), ("The writer is slow", 1), ("Cats purr", 1)]
    for text, day in [*notes, ("The login is slow", 9)]:
        await shop.say(ANN, text, origin="log", recorded_at=datetime(2024, 1, day, tzinfo=UTC))
    first = (await shop.list(BOB)).items[-1]
    await shop.feedback(BOB, first.id, helpful=True)
    for _ in ("as it was written", "as it is read back"):
        found = await shop.texts(BOB, "why are parquet exports slow")
        assert found == ["Exports go to Parquet", "The writer is slow", "The login is slow"]
        await world.restart()
