"""A memory's support: what its claims and anchors say of it, at each step of its life."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from sqlalchemy import select, update

from brains import Brain
from brains.callers import DAEMON
from brains.errors import Conflict, InvalidInput
from brains.ledger import audit, tables
from brains.memory.backfill import backfill_claims
from brains.memory.reads import list_memories
from brains.memory.review import review_queue
from brains.memory.transfer.exporting import export_memories
from brains.memory.transfer.importing import import_memories
from brains.memory.transfer.model import Upload
from tests.support.memories import ANN, BOB, FETCH, OTHER, PERSON, World
from tests.support.repos import commit, git, make_repo, write

FIFTY, HUNDRED = "PAGE_SIZE is 50.", "PAGE_SIZE is 100."
CLIENT = """\
class Client:
    def charge(self, card):
        log.info("charging")
        return self.gateway.send(card)
"""
FILES = {"paging.py": "PAGE_SIZE = 50\n", "client.py": CLIENT, "net.py": FETCH + OTHER}


@pytest.fixture
async def shop(world):
    return await world.brain("shop", files=FILES)


@pytest.fixture
async def branch(world, shop):
    return await world.brain("branch", project="shop", files=FILES)


def page_size(number):
    return {"paging.py": f"PAGE_SIZE = {number}\n"}


async def state(brain, memory):
    memory = await brain.get(BOB, memory.id)
    return memory.support, memory.freshness


async def without_claims(world):
    """As the release before claims stored them."""
    async with world.ledger.writing(DAEMON) as tx:
        await tx.audit("test.downgrade")
        await tx.connection.execute(update(tables.revisions).values(claims=None))
    await world.restart()


async def test_a_refuted_memory_says_why_since_when_and_what_would_be_true(world, shop):
    make_repo(shop.folder)
    memory = await shop.say(ANN, FIFTY)
    assert (memory.support, memory.freshness) == ("supported", "unanchored")
    assert "PAGE_SIZE = 50" in memory.watched

    commit(shop.folder, {"paging.py": "# Paging.\nPAGE_SIZE = 50\n"})
    shop.save(page_size(100))
    assert (await shop.get(BOB, memory.id)).support_reason == "PAGE_SIZE is now 100"
    culprit = commit(shop.folder)
    await world.restart()
    found = await shop.get(BOB, memory.id)
    assert (found.support, found.freshness, found.suggestion) == ("refuted", "changed", HUNDRED)
    assert found.support_reason == f"PAGE_SIZE is now 100 ({culprit[:7]})"
    [failed] = [claim for claim in found.claims if not claim.holds]
    assert (failed.kind, failed.quote, failed.path) == ("value", "50", "paging.py")
    assert [match.memory for match in await shop.search(BOB, "page size")] == [found]

    shop.save(page_size(50))
    assert await state(shop, memory) == ("supported", "unanchored")


async def test_an_edit_that_refutes_nothing_only_touches(shop):
    rule = await shop.say(PERSON, "`Client` must never log a card number.", kind="constraint")
    filler = "".join(f"        step_{n}()\n" for n in range(20))
    edited = CLIENT.replace('        log.info("charging")\n', f"{filler}        log.info(card)\n")
    shop.save({"client.py": edited})
    found = await shop.get(BOB, rule.id)
    assert (found.support, found.freshness) == ("touched", "changed")
    assert found.support_reason == "client.py::Client was edited"
    lines = found.changed_lines.split("\n")
    assert (len(lines), lines[0], lines[-1]) == (6, '-log.info("charging")', "+log.info(card)")

    assert (await shop.review(PERSON)).items == []
    [item] = (await review_queue(shop.context(touched="withhold"))).items
    assert (item.concern, item.memory.id) == ("stale", rule.id)


async def test_cited_code_that_is_gone_refutes_unless_its_file_has_the_name(shop):
    memory = await shop.say(ANN, "Downloads never block", "net.py::fetch")
    shop.save({"net.py": "from transport import fetch\n" + OTHER})
    assert (await state(shop, memory))[0] == "touched"
    shop.save({"net.py": "# fetch was here\n" + OTHER})
    assert await state(shop, memory) == ("refuted", "missing")
    assert (await shop.get(BOB, memory.id)).support_reason == "net.py::fetch is gone"


async def test_an_anchor_that_was_only_found_does_not_refute_claims_that_hold(shop):
    found = await shop.say(ANN, "`Client` is not thread-safe")
    given = await shop.say(ANN, "`Client` is slow to start", "client.py::Client")
    shop.save({"client.py": "x = 1\n", "app.py": "from gateway import Client\n"})
    assert await state(shop, found) == ("touched", "missing")
    assert await state(shop, given) == ("refuted", "missing")


async def test_what_is_said_to_be_absent_is_not_listed_and_touches_when_it_appears(shop):
    memory = await shop.say(ANN, "There is no setup.py here.")
    assert (memory.claims, memory.watched) == ((), ("no setup.py",))
    shop.save({"setup.py": "setup()\n"})
    assert await state(shop, memory) == ("touched", "unanchored")


async def test_verify_excuses_a_failed_claim_and_the_old_code_keeps_it(world, shop, branch):
    memory = await shop.say(ANN, FIFTY)
    branch.save(page_size(100))
    assert (await branch.verify(ANN, memory.id)).support == "supported"
    await world.restart()
    kinds = [{c.kind for c in (await b.get(BOB, memory.id)).claims} for b in (shop, branch)]
    assert kinds == [{"name", "value"}, {"name"}]
    branch.save({"paging.py": "x = 1\n"})
    assert (await state(branch, memory))[0] == "refuted"


async def test_verify_adds_a_claim_that_holds_only_now(world, shop):
    memory = await shop.say(ANN, HUNDRED)
    shop.save(page_size(100))
    for _ in range(3):
        assert "PAGE_SIZE = 100" in (await shop.verify(ANN, memory.id)).watched
    [record] = (await world.replica.changes(shop.project_id)).records
    assert len(record.latest.claims) == 2
    shop.save(page_size(200))
    assert (await state(shop, memory))[0] == "refuted"


async def test_verify_refuses_a_failure_that_was_not_the_one_reviewed(shop):
    memory = await shop.say(ANN, FIFTY)
    shop.save(page_size(100))
    seen = (await shop.get(ANN, memory.id)).seen
    shop.save(page_size(200))
    with pytest.raises(Conflict, match="since it was reviewed"):
        await shop.verify(ANN, memory.id, seen=seen)


async def test_each_checkout_gets_the_text_whose_claims_hold(shop, branch):
    memory = await shop.say(ANN, "`fetch` has retries=3")
    branch.set_retries(5)
    await branch.correct(ANN, memory.id, 1, (await branch.get(ANN, memory.id)).suggestion)
    shop.save({"net.py": FETCH.replace("get(", "send(")})
    found = [await brain.get(BOB, memory.id) for brain in (shop, branch)]
    assert [(each.text[-1], each.support) for each in found] == [
        ("3", "touched"),
        ("5", "supported"),
    ]


async def test_a_claim_of_another_branch_is_no_review_item(shop):
    make_repo(shop.folder)
    git(shop.folder, "switch", "-qc", "feature")
    commit(shop.folder, page_size(100))
    memory = await shop.say(ANN, HUNDRED)
    git(shop.folder, "switch", "-q", "main")
    found = await shop.get(BOB, memory.id)
    assert (found.support, found.other_branch, found.suggestion) == ("refuted", True, None)
    assert (await shop.review(PERSON)).total == 0


async def test_lists_searches_and_paths_go_by_support_and_claims(shop):
    refuted = await shop.say(ANN, "Listings use PAGE_SIZE, which is 50.")
    touched = await shop.say(ANN, "Listings are fetched lazily.", "net.py::fetch")
    unchecked = await shop.say(ANN, "Customers like short listings.")
    assert [each.id for each in await shop.anchored_to(BOB, "paging.py")] == [refuted.id]
    shop.save(page_size(100))
    shop.set_retries(5)
    expected = {"refuted": refuted, "touched": touched, "unchecked": unchecked}
    for support, memory in expected.items():
        assert [each.id for each in (await shop.list(BOB, support=[support])).items] == [memory.id]
    with pytest.raises(InvalidInput, match="not a support"):
        await list_memories(shop.context(), support=["stale"])
    assert (await shop.texts(BOB, "listings"))[-1] == refuted.text
    assert await shop.texts(BOB, "listings", paths=["paging.py"]) == [refuted.text]
    assert [item.memory.id for item in (await shop.review(PERSON)).items] == [refuted.id]


async def test_a_text_with_nothing_to_watch_is_offered_anchors(shop):
    memory = await shop.say(ANN, "A card is charged through the gateway.")
    assert (memory.support, memory.watched) == ("unchecked", ())
    assert memory.suggested_anchors == ("client.py::Client.charge",)
    anchored = await shop.say(ANN, memory.text, *memory.suggested_anchors)
    assert (anchored.watched, anchored.suggested_anchors) == (memory.suggested_anchors, ())


async def test_a_global_memory_claims_nothing_of_the_project_it_was_written_in(shop):
    memory = await shop.say(PERSON, FIFTY, scope="global")
    shop.save(page_size(100))
    assert await state(shop, memory) == ("unchecked", "unanchored")


async def test_a_purge_erases_the_claims(world, shop):
    async def stored():
        async with world.ledger.reading() as connection:
            return await connection.scalar(select(tables.revisions.c.claims))

    memory = await shop.say(ANN, FIFTY)
    assert "PAGE_SIZE" in await stored()
    purged = await shop.forget(PERSON, memory.id, purge=True)
    assert (await stored(), purged.claims) == (None, ())


async def test_old_texts_get_their_claims_once_from_the_commit_of_their_time(
    world, shop, monkeypatch
):
    make_repo(shop.folder)
    by_time = await shop.say(ANN, FIFTY)
    by_evidence = await shop.say(ANN, "Pages hold PAGE_SIZE = 50 rows.", "client.py")
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2090-01-01T00:00:00Z")
    culprit = commit(shop.folder, page_size(100))
    await without_claims(world)
    assert (await state(shop, by_time))[0] == "unchecked"

    assert [await backfill_claims(shop.context()) for _ in range(2)] == [2, 0]
    await world.restart()
    for memory in (by_time, by_evidence):
        found = await shop.get(BOB, memory.id)
        assert found.support_reason == f"PAGE_SIZE is now 100 ({culprit[:7]})"
    async with world.ledger.reading() as connection:
        rows = select(tables.audit.c.detail).filter_by(action="memories.claims")
        [detail] = await connection.scalars(rows)
    assert by_time.id in detail
    assert (await audit.verify(world.ledger)).ok


async def test_an_old_text_that_was_verified_since_is_not_refuted(world, shop):
    make_repo(shop.folder)
    memory = await shop.say(ANN, "net.py is deprecated")
    (shop.folder / "net.py").unlink()
    await shop.verify(ANN, memory.id)
    await without_claims(world)
    assert await backfill_claims(shop.context()) == 1
    assert await state(shop, memory) == ("unchecked", "unanchored")


async def test_the_released_ledger_gets_claims_without_git(tmp_path, clock):
    released = Path(__file__).parents[1] / "ledger/formats/0003.db"
    world = World(shutil.copy(released, tmp_path / "old.db"), tmp_path, clock)
    try:
        shop = await world.brain("shop")
        assert await backfill_claims(shop.context()) > 0
        shop.set_retries(5)
        [memory] = (await shop.list(BOB, support=["refuted"])).items
        assert memory.suggestion == "Fetching retries 5 times."
    finally:
        await world.close()


async def test_an_export_carries_the_claims_unless_their_text_was_edited(world, shop):
    await shop.say(ANN, FIFTY)
    export = await export_memories(shop.context())
    supports = []
    for name, text in {"same": export, "edited": export.replace(FIFTY, "Pages are short.")}.items():
        copy = await world.brain(name, files=page_size(100))
        await import_memories(copy.context(), [Upload("export.jsonl", text)])
        supports += [memory.support for memory in (await copy.list(BOB)).items]
    assert supports == ["refuted", "unchecked"]


async def test_a_malformed_claim_costs_only_its_own_memory(shop):
    await shop.say(ANN, FIFTY)
    context = shop.context()
    [record] = (await context.replica.changes(shop.project_id)).records
    claim = replace(next(record.claims()), kind="place", test="member", digests=())
    assert context.claim_verdict(claim).state == "unknown"


async def test_the_library_verifies_corrects_and_forgets(tmp_path):
    root = write(tmp_path / "shop", FILES)
    async with Brain.open(root, state=tmp_path / "state") as brain:
        memory = await brain.remember(FIFTY)
        write(root, page_size(100))
        [hit] = (await brain.recall("page size", sources=["memory"])).hits
        assert (hit.support, hit.support_reason) == ("refuted", "PAGE_SIZE is now 100")
        corrected = await brain.correct(memory.id, hit.suggestion)
        assert (corrected.text, corrected.support) == (HUNDRED, "supported")
        write(root, page_size(1000))
        assert (await brain.verify(memory.id)).support == "supported"
        assert (await brain.forget(memory.id)).status == "forgotten"
        assert (await brain.recall("page size", sources=["memory"])).hits == []
