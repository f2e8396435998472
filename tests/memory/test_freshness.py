"""Verdicts on read, and upkeep that spoils no other checkout."""

import pytest

from brains.errors import Conflict, InvalidInput, Unavailable
from brains.memory.freshness import assess_all, revisit_due
from brains.memory.model import Draft
from brains.memory.writes import remember
from tests.support.memories import ANN, BOB, FETCH, OTHER, PERSON

THREE, FIVE = "Downloads are tried 3 times", "Downloads are tried 5 times"


@pytest.fixture
async def branch(world, shop):
    return await world.brain("branch", project="shop")


@pytest.fixture
async def cited(shop):
    return await shop.say(ANN, THREE, "net.py::fetch")


async def served(brain):
    matches = await brain.search(BOB, "downloads")
    return [(each.memory.text, each.memory.revision, each.memory.freshness) for each in matches]


async def test_an_edit_flags_a_memory_and_reading_never_clears_it(world, shop, cited):
    assert cited.freshness == "fresh"
    shop.save({"net.py": "# moved down\n\n" + FETCH + OTHER.replace("split", "strip")})
    assert await served(shop) == [(THREE, 1, "fresh")]

    shop.set_retries(5)
    for _ in range(2):
        assert await served(shop) == [(THREE, 1, "changed")]
        await world.restart()
    [anchor] = (await shop.get(BOB, cited.id)).anchors
    assert (anchor.ref, anchor.root, anchor.lost) == ("net.py::fetch", "shop", ("3",))
    assert "retries=5" in anchor.diff


async def test_a_memory_takes_its_worst_anchor(shop):
    memory = await shop.say(ANN, "These two work together", "net.py::fetch", "net.py::parse")
    shop.save({"net.py": FETCH})
    memory = await shop.get(ANN, memory.id)
    assert memory.freshness == "missing"
    assert [anchor.freshness for anchor in memory.anchors] == ["fresh", "missing"]


async def test_verify_adds_evidence_and_keeps_the_old(world, shop, branch, cited):
    branch.set_retries(4)
    verified = await branch.verify(ANN, cited.id, 1)
    assert (verified.freshness, verified.revision) == ("fresh", 1)
    await world.restart()
    assert await served(shop) == await served(branch) == [(THREE, 1, "fresh")]

    branch.set_retries(9)
    assert await served(branch) == [(THREE, 1, "changed")]


async def test_verifying_fresh_code_again_piles_up_no_evidence(world, shop, cited):
    for _ in range(3):
        await shop.verify(ANN, cited.id, 1)
    [record] = (await world.replica.changes(shop.project_id)).records
    assert len(list(record.evidence())) == 1


async def test_a_memory_of_deleted_code_is_flagged_until_verified(world, shop, branch):
    given = await shop.say(ANN, "Nobody should build on this", "net.py")
    named = await shop.say(ANN, "net.py is deprecated")
    (shop.folder / "net.py").unlink()
    for memory in (given, named):
        assert (await shop.get(ANN, memory.id)).freshness == "missing"
        await shop.verify(ANN, memory.id, 1)
        await world.restart()
        assert (await shop.get(ANN, memory.id)).freshness == "unanchored"
        assert (await branch.get(ANN, memory.id)).freshness == "fresh"


async def test_verify_refuses_code_that_was_not_the_one_reviewed(shop, cited):
    shop.set_retries(4)
    seen = (await shop.get(ANN, cited.id)).seen
    shop.set_retries(6)
    with pytest.raises(Conflict, match="changed since it was reviewed"):
        await shop.verify(ANN, cited.id, 1, seen=seen)
    shop.set_retries(4)
    assert (await shop.verify(ANN, cited.id, 1, seen=seen)).freshness == "fresh"


async def test_code_that_cannot_be_checked_is_neither_verified_nor_corrected(shop, cited):
    shop.save({"net.py": "def fetch(url:\n    return get(url, retries=\n"})
    assert await served(shop) == [(THREE, 1, "unknown")]
    with pytest.raises(Unavailable):
        await shop.verify(ANN, cited.id, 1)
    with pytest.raises(Unavailable):
        await shop.correct(ANN, cited.id, 1, FIVE)


async def test_correcting_a_stale_memory_leaves_the_old_text_to_the_old_code(shop, branch, cited):
    branch.set_retries(5)
    corrected = await branch.correct(BOB, cited.id, 1, FIVE)
    assert (corrected.id, corrected.revision, corrected.author) == (cited.id, 2, "bob")
    assert await served(branch) == [(FIVE, 2, "fresh")]
    assert await served(shop) == [(THREE, 1, "fresh")]

    shop.set_retries(5)
    assert await served(shop) == [(FIVE, 2, "fresh")]
    shop.set_retries(7)
    assert await served(shop) == [(FIVE, 2, "changed")]


@pytest.mark.parametrize("anchors", [[], ["net.py::parse"]])
async def test_the_old_code_keeps_its_text_though_the_new_one_holds_too(
    shop, branch, cited, anchors
):
    branch.save({"net.py": OTHER})
    await branch.correct(BOB, cited.id, 1, "Downloads are gone", anchors=anchors)
    assert [text for text, *_ in await served(branch)] == ["Downloads are gone"]
    assert await served(shop) == [(THREE, 1, "fresh")]


async def test_correcting_a_fresh_memory_retires_the_text_everywhere(shop, branch, cited):
    branch.set_retries(4)
    await branch.verify(ANN, cited.id, 1)
    await branch.correct(BOB, cited.id, 1, "Downloads are retried")
    assert await served(branch) == [("Downloads are retried", 2, "fresh")]
    assert await served(shop) == [("Downloads are retried", 2, "changed")]


async def test_each_checkout_corrects_the_text_that_it_is_served(shop, branch, cited):
    branch.set_retries(5)
    await branch.correct(BOB, cited.id, 1, FIVE)
    with pytest.raises(Conflict, match="revision 1 here"):
        await shop.correct(ANN, cited.id, 2, "Downloads are tried thrice")
    await shop.correct(ANN, cited.id, 1, "Downloads are tried thrice")
    assert await served(shop) == [("Downloads are tried thrice", 3, "fresh")]
    assert await served(branch) == [(FIVE, 2, "fresh")]


async def test_a_correction_cites_the_code_where_it_has_gone(shop, cited):
    shop.save({"net.py": OTHER, "http.py": FETCH})
    assert [each.id for each in await shop.anchored_to(BOB, "http.py")] == [cited.id]
    corrected = await shop.correct(ANN, cited.id, 1, "Downloads are retried")
    assert [(a.ref, a.freshness) for a in corrected.anchors] == [("http.py::fetch", "fresh")]


async def test_an_old_revision_is_a_conflict(shop, cited):
    await shop.correct(ANN, cited.id, 1, FIVE)
    for call in (shop.verify(BOB, cited.id, 1), shop.forget(PERSON, cited.id, 1)):
        with pytest.raises(Conflict):
            await call
    assert await served(shop) == [(FIVE, 2, "fresh")]


async def test_anchors_are_judged_only_in_their_own_project(world, shop):
    memory = await shop.say(PERSON, THREE, "net.py::fetch", scope="global")
    other = await world.brain("other")
    assert await served(other) == [(THREE, 1, "unknown")]
    assert (await other.get(BOB, memory.id)).anchors[0].diff is None
    with pytest.raises(InvalidInput, match="another project"):
        await other.verify(PERSON, memory.id, 1)


async def test_evidence_comes_from_the_citable_checkout(shop):
    context = shop.context(ANN)
    context.checkout.file(next(iter(context.checkout.paths())))
    shop.set_retries(5)
    context.checkout.as_citable = lambda: shop.context().checkout  # as in a brain that is off
    await remember(context, Draft(FIVE, anchors=["net.py::fetch"]))
    assert await served(shop) == [(FIVE, 1, "fresh")]


async def test_the_worklist_leads_with_lost_facts(shop, cited):
    vague = await shop.say(ANN, "This may be slow", "net.py::fetch")
    await shop.say(ANN, "This is quick", "net.py::parse")
    shop.set_retries(5)
    stale = await shop.list(BOB, freshness=["changed"])
    assert [each.id for each in stale.items] == [cited.id, vague.id]


async def test_a_decision_is_revisited_on_a_date_or_an_edit(world, shop, clock):
    day = f"{clock().year + 1}-06-01"
    dated = await shop.say(ANN, "We stay on threads", kind="decision", revisit_when=day)
    edit = await shop.say(ANN, "We keep sockets", kind="decision", revisit_when="net.py::fetch")

    async def due():
        await world.restart()
        records = (await world.replica.changes(shop.project_id)).records
        return [revisit_due(shop.context(), record) for record in records]

    for memory in (dated, edit):  # too early to count
        await shop.verify(ANN, memory.id, 1)
    assert await due() == [None, None]
    clock.skip(days=800)
    shop.set_retries(5)
    assert await due() == [f"its date, {day}, has come", "net.py::fetch has changed"]
    assert (await shop.get(ANN, edit.id)).freshness == "unanchored"
    await shop.verify(ANN, edit.id, 1)
    assert (await due())[1] is None


async def test_an_assessment_is_kept_only_while_its_record_and_the_files_stay(shop):
    async def assessed(context):
        [assessment] = await assess_all(context, [(await context.memories()).get(memory.id)])
        return assessment

    memory = await shop.say(PERSON, "Fetching retries 3 times", "net.py::fetch")
    context = shop.context()
    first = await assessed(context)
    assert (first.support, await assessed(context) is first) == ("supported", True)
    await shop.correct(PERSON, memory.id, 1, "Fetching is retried 3 times")
    assert (await assessed(context)).revision.number == 2
    shop.set_retries(5)
    assert (await assessed(shop.context())).support == "refuted"
