import json
import re

import pytest

from brains.memory.model import MAX_TEXT_CHARACTERS
from brains.recall.budget import tokens_in
from gardener.api.tools import DEFAULT_BUDGET, INSTRUCTIONS
from tests.support.conversations import FACT, QUESTION, edit_charge, over_http
from tests.support.repos import make_repo, write

B = "/v1/brains/shop"


async def test_the_tool_list_is_small_and_says_what_only_reads(garden, shop):
    async with over_http(garden) as tools:
        listed = (await tools.client.list_tools()).tools
    assert {tool.name: tool.annotations.read_only_hint for tool in listed} == {
        "recall": True,
        "remember": False,
        "review": True,
        "verify": False,
        "feedback": False,
        "wakeup": True,
        "check_plan": True,
        "status": True,
        "inspect": True,
    }
    sent = [tool.model_dump(by_alias=True, exclude_none=True) for tool in listed]
    assert len(json.dumps(sent)) < 6000


def test_the_start_of_the_instructions_stands_alone():
    whole_sentences = INSTRUCTIONS[:250].rpartition(". ")[0]
    assert all(word in whole_sentences for word in ("wakeup", "recall", "remember", "refuted"))


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_every_tool_over_http(garden, shop, mode):
    await garden.remember("shop", "Refunds never pass 30 days.", kind="constraint")
    async with over_http(garden, mode=mode) as tools:
        stored = await tools("remember", text=FACT, anchors=["pay.py::charge"], supersedes=None)
        id = re.match(r"Remembered: \[(\w+) r1 \| agent \| fresh\]", stored)[1]
        assert (await tools("remember", text=FACT, anchors=["pay.py::charge"])).startswith(
            "Already"
        )

        found = await tools("recall", query="charge gateway")
        assert "pay.py:1-5 charge\n```\ndef charge(order):" in found
        assert f"[{id} r1 | agent | fresh] {FACT}" in found
        assert "30 days" in await tools("wakeup")
        assert "30 days" in await tools("check_plan", text="Allow refunds after 90 days")
        assert "Brain shop of project shop: watching" in await tools("status")
        assert (await tools("feedback", id=id, helpful=True)).startswith("Noted")

        edit_charge(shop)
        assert "+    for attempt in range(5):" in await tools("recall", query=id)
        corrected = await tools("verify", id=id, revision=1, text=FACT.replace("3", "5"))
        assert corrected.startswith(f"Corrected: [{id} r2 | agent | fresh]")
        edit_charge(shop, "5 + 0")
        assert (await tools("verify", id=id)).startswith(f"Verified: [{id} r2 | agent | fresh]")


async def test_retractions_and_alerts_come_once_with_the_next_result(garden, shop, fact):
    async with over_http(garden, mode="legacy") as one, over_http(garden, mode="legacy") as other:
        await one("recall", query=QUESTION)
        edit_charge(shop)
        await garden.call("POST", f"{B}/reconcile")
        unaware = await other("status")
        assert "Open alerts: 1 stale_memory." in unaware
        assert fact not in unaware

        news = await one("status")
        assert f"Retracted: [{fact} r1 | agent | changed, refuted]" in news
        assert "Open alerts: 1 stale_memory." in news
        assert (await one("status")).startswith("Brain shop")
        assert "pay.py::charge, which changed" in await one("recall", query=QUESTION)


async def test_errors_are_tool_errors_with_a_hint(garden, shop):
    async with over_http(garden) as tools:
        assert "The tools are: recall" in await tools("forget", fails=True)
        assert "`query`: Field required" in await tools("recall", fails=True)
        assert "`author`" in await tools("remember", fails=True, text=FACT, author="operator")
        typo = await tools("remember", fails=True, text=FACT, anchors=["pay.py::charges"])
        assert "pay.py::charge" in typo.replace("pay.py::charges", "")
        waits = await tools("remember", text="Prices must be whole cents.", kind="constraint")
        assert waits.startswith("Waiting for a person")
        assert "gardener review" in waits
    refused = await (await garden.client("wrong")).post("/mcp", json={})
    assert refused.status_code == 401


async def test_the_brain_is_named_or_the_only_one_in_reach(garden, shop, tmp_path):
    await garden.add("blog", make_repo(tmp_path / "blog", {"a.md": "Posts"}))
    async with over_http(garden) as tools:
        assert "The brains are: blog, shop." in await tools("status", fails=True)
        assert "Brain blog" in await tools("status", brain="blog")
    async with over_http(garden, "?brain=shop") as tools:
        assert "Brain shop" in await tools("status")
    issued = await garden.call("POST", "/v1/tokens", {"name": "writer", "projects": ["blog"]})
    async with over_http(garden, token=issued["token"]) as tools:
        assert "Brain blog" in await tools("status")
        assert "does not reach" in await tools("status", fails=True, brain="shop")


async def test_nothing_found_still_indexing_and_unavailable_read_differently(
    garden, shop, monkeypatch
):
    async def behind(timeout_s):
        return False

    async with over_http(garden) as tools:
        assert (await tools("recall", query="zebra")).startswith("Nothing found.")
        with monkeypatch.context() as patch:
            patch.setattr(garden.supervisor("shop").live, "barrier", behind)
            indexing = await tools("recall", query="zebra")
        shop.rename(shop.with_name("away"))
        lost = await tools("recall", query="zebra")
    assert "Still indexing" in indexing
    assert "unavailable" in lost
    assert "Nothing found" not in indexing + lost


async def test_a_broad_search_keeps_to_its_budget_and_says_what_was_cut(garden, shop):
    body = "".join(f"    total += ledger[{n}] * widget\n" for n in range(60))
    write(shop, {f"many/m{n}.py": f"def widget_{n}(ledger):\n{body}" for n in range(250)})
    largest = " ".join(f"The widget of shelf {n} is counted weekly." for n in range(300))
    memory = await garden.remember("shop", largest[:MAX_TEXT_CHARACTERS])
    assert memory["status"] == "active"
    async with over_http(garden) as tools:
        found = await tools("recall", query="widget")
        assert tokens_in(found) <= DEFAULT_BUDGET
        assert "many/m" in found
        assert "Raise `budget`" in found
        assert "raise `limit`" in found
        for budget in (200, 1000, 20_000):
            found = await tools("recall", query="widget", limit=200, budget=budget)
            assert tokens_in(found) <= budget
            assert len(found.encode()) <= 30_000
            assert "`budget`" in found
