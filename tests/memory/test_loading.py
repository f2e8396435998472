"""A ledger that is too large to be loaded in one pass, as it is seen while it loads."""

import asyncio

import pytest
from sqlalchemy import update

from brains.errors import StillLoading, Unavailable
from brains.ledger.tables import audit, revisions
from brains.memory import codec
from tests.support.daemons import until
from tests.support.loading import PARCEL, Pause, make_large
from tests.support.memories import ANN, BOB, PERSON, WordEmbedder, World

RETRIES, UPLOADS = "Fetching retries 3 times", "Uploads are signed with the release key"


@pytest.fixture
async def large(shop, monkeypatch):
    first = await shop.say(ANN, PARCEL.format(0))
    await make_large(monkeypatch, shop.world.replica, first.id)
    return shop


@pytest.fixture
def restart(large, monkeypatch):
    pause = Pause(monkeypatch)

    async def restart(*, searchable=True):
        await large.world.restart()
        pause.over.clear()
        pause.searchable = searchable
        return pause

    return restart


async def scored(shop, query, **options):
    found = await shop.search(BOB, query, **options)
    return [(each.text, each.conflicts, each.freshness, round(score, 4)) for each, score in found]


async def test_a_search_before_the_records_are_read_finds_what_it_finds_after(large, restart):
    await large.say(ANN, RETRIES, "net.py::fetch")
    await large.say(ANN, "The pool holds 10 connections")
    await large.say(BOB, "The pool holds 20 connections")
    await large.say(ANN, "Uploads are Ann's secret", scope="private")
    await large.say(ANN, "Uploads are limited everywhere", scope="global")
    await large.forget(PERSON, (await large.say(ANN, "Uploads go by carrier pigeon")).id)
    await large.correct(ANN, (await large.say(ANN, "Uploads are never checked")).id, 1, UPLOADS)
    queries = "net", "10", "uploads", "parcel 7 by road"
    expected = [await scored(large, query) for query in queries]
    assert all(expected)
    assert expected[1][0][1], "it names the memory that it conflicts with"

    pause = await restart()
    assert [await scored(large, query) for query in queries] == expected
    assert len(large.world.replica.index.records) < 40
    pause.over.set()
    assert len((await large.world.replica.sync()).records) == 57
    assert [await scored(large, query) for query in queries] == expected


async def test_who_will_not_wait_is_told_and_who_will_gets_all(large, restart):
    await large.say(ANN, RETRIES, "net.py::fetch")
    pause = await restart(searchable=False)
    with pytest.raises(StillLoading):
        await large.search(BOB, "retries", at_once=True)
    waiting = asyncio.create_task(large.texts(BOB, "retries"))
    pause.over.set()
    assert await waiting == [RETRIES]

    pause = await restart()
    assert await large.texts(BOB, "retries") == [RETRIES]
    assert len(await large.search(BOB, "retries", at_once=True)) == 1
    with pytest.raises(StillLoading):
        await large.search(BOB, "retries", paths=["net.py"], at_once=True)
    pause.over.set()
    assert await large.texts(BOB, "retries", paths=["net.py"]) == [RETRIES]


async def test_rules_and_retractions_wait_for_neither_pass(large, restart):
    pinned, gone = await large.say(PERSON, UPLOADS), await large.say(ANN, RETRIES)
    rule = await large.say(PERSON, "Never deploy on a Friday", kind="constraint")
    await large.pin(PERSON, pinned.id)
    await large.forget(PERSON, gone.id)
    await restart(searchable=False)
    assert [each.id for each in await large.governing(BOB)] == [pinned.id, rule.id]
    statuses = await large.current_statuses(BOB, [gone.id, "m_none"])
    assert [each.status for each in statuses] == ["forgotten", None]


@pytest.mark.parametrize("searchable", [False, True])
async def test_what_a_teammate_changes_meanwhile_is_seen(large, restart, tmp_path, searchable):
    purged = await large.say(ANN, "Uploads go by carrier pigeon")
    wrong = await large.say(ANN, "Uploads are never checked")
    other = World(large.world.location, tmp_path / "other", large.world.clock)
    theirs = await other.brain("shop")
    await other.replica.sync()
    pause = await restart(searchable=searchable)
    index = await large.world.replica.sync_only(())
    await until(lambda: not (searchable and index.unindexed))

    await theirs.forget(PERSON, purged.id, purge=True)
    await theirs.correct(ANN, wrong.id, 1, UPLOADS)
    await theirs.say(ANN, "Uploads are limited to a gigabyte")
    expected = sorted(await theirs.texts(BOB, "uploads"))
    await other.close()
    assert len(expected) == 2

    await large.world.replica.sync_only(())
    if searchable:
        assert sorted(await large.texts(BOB, "uploads")) == expected
    pause.over.set()
    await large.world.replica.sync()
    assert sorted(await large.texts(BOB, "uploads")) == expected
    assert await large.texts(BOB, "pigeon") == []
    current = [scope for key, scope in index.scopes.items() if key.current]
    assert sum(scope.postings.living for scope in current) == 52


async def test_a_ledger_that_is_replaced_meanwhile_is_loaded_afresh(large, restart):
    await large.say(ANN, UPLOADS)
    await restart()
    assert await large.texts(BOB, "uploads") == [UPLOADS]
    index = large.world.replica.index
    async with large.world.ledger.writing(PERSON) as tx:  # as if its chain had taken another way
        await tx.connection.execute(update(audit), {"hash": "other"})
        await tx.connection.execute(update(revisions).filter_by(text=UPLOADS), {"text": RETRIES})
        await tx.audit("ledger.restore")
    assert await large.texts(BOB, "uploads") == []
    assert await large.texts(BOB, "retries") == [RETRIES]
    with pytest.raises(StillLoading):  # for a search that was under way
        await large.world.replica.fill(index, ["m_none"])


async def test_a_load_that_fails_says_why_and_goes_on_later(large, monkeypatch):
    async def failing(*_):
        raise Unavailable("The disk fails.")

    async def failure():
        try:
            await large.search(BOB, "parcel", at_once=True)
        except Unavailable as error:
            return error.message == "The disk fails."

    await large.world.restart()
    with monkeypatch.context() as patched:
        patched.setattr(codec, "created_in", failing)
        await until(failure)
    assert len((await large.world.replica.sync()).records) == 50
    assert (await large.texts(BOB, "parcel 7"))[0] == "Parcel 7 goes by road"


async def test_no_vector_is_made_twice(large):
    for embedder, made in ((WordEmbedder(), 50), (WordEmbedder(), 0)):
        await large.world.restart()
        await large.world.replica.sync_only(())
        large.world.replica.embed_next(embedder)
        [scope] = (await large.world.replica.sync()).scopes.values()
        while large.world.replica.embed_next(embedder):
            pass
        assert (len(embedder.embedded), len(scope.vectors)) == (made, 50)
