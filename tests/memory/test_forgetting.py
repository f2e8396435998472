"""Refusals, the triggers behind them, and purging."""

from pathlib import Path

import pytest
from sqlalchemy import delete, insert, select, update

from brains.errors import Conflict, NotFound
from brains.ledger import audit
from brains.ledger.tables import memories, metadata, refusals, revisions
from tests.support.memories import ANN, BOB, PERSON, WordEmbedder

GONE, KEPT = "Deploys go through Zanzibar", "Deploys take an hour"


@pytest.fixture
async def kept(shop):
    return await shop.say(ANN, KEPT)


@pytest.mark.parametrize("verb", ["reject", "forget"])
async def test_refused_text_comes_back_by_no_door_until_it_is_lifted(world, shop, kept, verb):
    memory = await shop.say(ANN, GONE)
    await getattr(shop, verb)(PERSON, memory.id, 1)
    await world.restart()
    attempts = [
        shop.say(BOB, "  deploys GO\tthrough Ｚanzi\u200bbar"),
        shop.say(PERSON, GONE, "net.py::fetch"),
        shop.say(ANN, GONE, scope="private"),
        shop.say(PERSON, GONE, scope="global"),
        shop.say(PERSON, GONE, origin="export.jsonl"),
        shop.correct(ANN, kept.id, 1, GONE),
    ]
    for attempt in attempts:
        answer = await attempt
        assert answer.status == "rejected"
        assert "gardener memory lift" in answer.note
    with pytest.raises(Conflict, match="refused"):
        await shop.approve(PERSON, memory.id)
    assert await shop.texts(BOB, "deploys") == [KEPT]

    [refusal] = await shop.refusals(PERSON)
    assert await shop.lift(PERSON, refusal.id) == [refusal]
    with pytest.raises(NotFound):
        await shop.lift(PERSON, refusal.id)
    assert await shop.texts(BOB, "deploys") == [KEPT]
    assert (await shop.approve(PERSON, memory.id)).status == "active"
    assert await shop.texts(BOB, "zanzibar") == [GONE]


async def test_a_refusal_stays_within_its_scope(world, shop):
    other = await world.brain("other")
    await shop.forget(PERSON, (await shop.say(ANN, GONE, scope="private")).id)
    assert (await shop.say(ANN, GONE, scope="private")).status == "rejected"
    shared = await shop.say(BOB, GONE)
    await shop.forget(PERSON, shared.id)
    assert shared.status == (await other.say(ANN, GONE)).status == "active"


async def test_forgetting_takes_every_revision_and_every_copy(shop, kept, clock):
    memory = await shop.say(ANN, GONE)
    await shop.say(BOB, GONE, "net.py::fetch")
    moved_on = await shop.say(BOB, GONE, "net.py::parse")
    then = clock()
    await shop.correct(BOB, moved_on.id, 1, "Deploys are manual")
    await shop.correct(ANN, memory.id, 1, "Deploys avoid Zanzibar")
    await shop.forget(PERSON, memory.id)

    assert sorted(await shop.texts(BOB, "deploys")) == ["Deploys are manual", KEPT]
    assert await shop.texts(BOB, "deploys", known_at=then) == [KEPT]
    assert "Zanzibar" not in repr(await shop.history(BOB, moved_on.id))
    assert len(await shop.lift(PERSON, memory.id)) == 2
    assert (await shop.say(ANN, GONE)).status != "rejected"


async def test_the_database_itself_keeps_refusals(world, shop, kept):
    memory = await shop.say(ANN, GONE)
    await shop.forget(PERSON, memory.id)
    async with world.ledger.reading() as connection:
        found = await connection.execute(select(revisions).filter_by(memory_id=memory.id))
        row = dict(found.mappings().one())
    statements = [
        update(memories).filter_by(id=memory.id).values(status="active"),
        insert(revisions).values(row | {"memory_id": kept.id, "number": 2}),
        update(revisions).filter_by(memory_id=kept.id).values(digest=row["digest"]),
        delete(refusals),
        update(refusals).values(lifted_seq=1),
        update(refusals).values(digest="other"),
    ]
    for statement in statements:
        with pytest.raises(Conflict):
            async with world.ledger.writing(PERSON) as tx:
                await tx.connection.execute(statement)

    await shop.lift(PERSON, memory.id)
    async with world.ledger.writing(PERSON) as tx:
        await tx.connection.execute(statements[0])


async def test_a_purge_leaves_the_text_in_no_table_and_no_file(world, shop, kept):
    memory = await shop.say(PERSON, GONE, "net.py::fetch", origin="zanzibar.md")
    await shop.say(BOB, GONE, scope="private")
    await shop.correct(PERSON, memory.id, 1, f"{GONE}, " + " ".join(f"stop{n}" for n in range(900)))
    await shop.correct(ANN, memory.id, 2, "Deploys avoid Zanzibar")
    embedder = WordEmbedder()
    while world.replica.embed_next(embedder):
        pass

    purged = await shop.forget(PERSON, memory.id, purge=True)
    assert (purged.status, purged.text) == ("forgotten", "")
    assert (await shop.say(ANN, GONE)).status == "rejected"
    async with world.ledger.reading() as connection:
        tables = repr([(await connection.execute(select(t))).all() for t in metadata.sorted_tables])
    assert KEPT in tables
    assert "zanzibar" not in tables.lower()
    if isinstance(world.location, Path):
        stored = b"".join(file.read_bytes() for file in world.location.parent.iterdir())
        assert KEPT.encode() in stored
        assert b"zanzibar" not in stored.lower()
    copy = (world.folder / "copy.db").read_bytes()
    assert embedder.embed(KEPT).tobytes() in copy
    assert embedder.embed(GONE).tobytes() not in copy
    assert (await audit.verify(world.ledger)).ok
