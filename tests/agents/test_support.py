"""What agents are told of memories that are touched, refuted or cannot be checked."""

from dataclasses import replace

import pytest

from brains.callers import Caller
from brains.files.roots import FileKey
from brains.index.snapshot import Lag
from brains.markers import holds_recalled_text, without_recalled_text
from gardener.agents.briefing import Briefing
from tests.support.conversations import FACT, PAY, Talk, edit_charge, over_http
from tests.support.repos import git, write

B = "/v1/brains/shop"
PAGES = "`PAGE_SIZE` in web/pages.py is 50."
RULE = "`charge` must never log card numbers, and tries 3 times."


def touch_charge(shop, call="audit(order)"):
    (shop / "pay.py").write_text(PAY.replace("    return False", f"    {call}\n    return False"))


def commit(shop, files):
    write(shop, files)
    git(shop, "add", ".")
    git(shop, "commit", "-qm", "Change the pages")
    return git(shop, "rev-parse", "HEAD")[:7]


def body(block):
    return block.split("\n")[2:-1]


async def test_a_touched_memory_is_served_with_its_changed_lines(garden, shop, talk, fact):
    touch_charge(shop)
    [line] = body(await talk.ask())
    assert line.startswith(f"[{fact} r1 | agent | changed, touched] {FACT}")
    assert "added `audit(order)`" in line
    assert holds_recalled_text(line)
    assert without_recalled_text(f"Mine.\n{line}") == "Mine.\n"
    assert await talk.use("Edit", "pay.py") == ""


async def test_its_own_edit_gets_one_short_line_and_later_a_retraction(shop, talk, fact):
    await talk.ask()
    touch_charge(shop)
    [line] = body(await talk.use("Edit", "pay.py"))
    assert line.startswith(f"Your edit touched [{fact} r1 | agent | changed, touched]")
    assert len(line) < 160
    touch_charge(shop, "report(order)")
    assert await talk.use("Edit", "pay.py") + await talk.ask() == ""
    edit_charge(shop)
    assert f"Retracted: [{fact}" in await talk.use("Edit", "pay.py")


async def test_only_an_edit_during_its_work_is_news(garden, shop, talk, fact):
    working = Talk(garden, shop, "working")
    assert FACT in await talk.ask()
    assert FACT in await working.ask()
    touch_charge(shop)
    assert await talk.ask("Carry on") + await talk.use("Edit", "pay.py") == ""
    assert "An edit touched" in await working.hook("PostToolUse", tool_name="Bash", tool_input={})


async def test_withhold_treats_a_touched_memory_as_stale(garden, shop, talk, fact):
    await garden.call("PATCH", B, {"touched": "withhold"})
    await talk.ask()
    touch_charge(shop)
    notice = await talk.use("Edit", "pay.py")
    assert f"Retracted: [{fact} r1 | agent | changed, touched] Your edit made it stale" in notice
    assert "added `audit(order)`" in notice
    assert await talk.ask() + await Talk(garden, shop, "two").ask() == ""


async def test_a_refuted_memory_is_retracted_with_reason_and_commit(garden, shop, talk):
    commit(shop, {"web/pages.py": "PAGE_SIZE = 50\n"})
    id = (await garden.remember("shop", PAGES))["id"]
    assert PAGES in await talk.use("Read", "web/pages.py")
    breaking = commit(shop, {"web/pages.py": "PAGE_SIZE = 100\n"})
    [notice] = body(await talk.ask("Carry on"))
    assert notice.startswith(f"Retracted: [{id} r1 | operator | changed, refuted]")
    assert f"PAGE_SIZE is now 100 ({breaking})" in notice
    assert PAGES.replace("50", "100") in notice
    assert await Talk(garden, shop, "two").ask("What is PAGE_SIZE?") == ""

    async with over_http(garden) as tools:
        found = await tools("recall", query="PAGE_SIZE", sources=["memory"])
    assert f"refuted] {PAGES}" in found
    assert "PAGE_SIZE is now 100" in found
    for support, ids in (("refuted", [id]), ("supported", [])):
        listed = await garden.call("GET", f"{B}/memories", support=support)
        assert [memory["id"] for memory in listed["memories"]] == ids


@pytest.mark.parametrize("kind", ["constraint", "pinned"])
@pytest.mark.parametrize("touched", ["label", "withhold"])
async def test_a_rule_never_vanishes(garden, shop, talk, kind, touched):
    await garden.call("PATCH", B, {"touched": touched})
    options = {"kind": kind} if kind == "constraint" else {}
    id = (await garden.remember("shop", RULE, "pay.py::charge", **options))["id"]
    if kind == "pinned":
        await garden.call("POST", f"{B}/memories/{id}/pin")
    assert RULE in await talk.start()
    touch_charge(shop)
    [line] = body(await Talk(garden, shop, "two").start())
    assert "touched]" in line
    assert RULE in line

    edit_charge(shop)
    for said in (await talk.use("Edit", "pay.py"), await talk.start("compact")):
        [line] = body(said)
        assert all(each in line for each in (RULE, "refuted]", "refuted: ", "5"))
        assert "Retracted" not in line
        assert await talk.use("Read", "pay.py") == ""


async def test_a_file_that_lags_withholds_only_its_own_memories(garden, shop, fact):
    other = await garden.remember("shop", "The index view greets.", "web/views.py::index")
    async with garden.daemon.registry.use("shop", Caller("agent")) as context:
        lag = Lag(behind=True, changed={FileKey("shop", "web/views.py")})
        briefing = Briefing(replace(context, checkout=replace(context.checkout, lag=lag)), {})
        lines = await briefing.anchored_to(["pay.py", "web/views.py"], edited=False)
    assert other["support"] == "supported"
    assert [line.mark.id for line in lines] == [fact]


async def test_remember_says_what_is_watched_or_offers_anchors(garden, shop):
    commit(shop, {"web/pages.py": "PAGE_SIZE = 50\n"})
    async with over_http(garden) as tools:
        assert "PAGE_SIZE = 50" in await tools("remember", text=PAGES)
        vague = await tools("remember", text="To refund an order we go by the gateway.")
    assert "Nothing in it can be checked" in vague
    assert "pay.py::refund" in vague


async def test_a_file_brings_the_constraints_on_what_it_calls(garden, shop, talk, fact):
    write(shop, {"checkout.py": "from pay import charge\n\n\ndef buy(order):\n    charge(order)\n"})
    await garden.remember("shop", RULE, "pay.py::charge", kind="constraint")
    assert await talk.use("Read", "web/views.py") == ""
    [line] = body(await talk.use("Read", "checkout.py"))
    assert RULE in line
