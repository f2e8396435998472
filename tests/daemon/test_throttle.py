"""The limit on an agent's write rate refuses that agent's writes, and nothing else."""

import pytest

from tests.support.conversations import FACT, FILES, Talk
from tests.support.repos import make_repo

MEMORIES = "/v1/brains/shop/memories"
FACTS = ["Deploys happen on Fridays.", "Invoices are sent monthly.", "Logs go to the journal."]


@pytest.fixture
async def shop(garden, tmp_path):
    await garden.start("[limits]\nagent_writes_per_minute = 2\n")
    await garden.add("shop", make_repo(tmp_path / "shop", FILES))
    await garden.remember("shop", FACT, "pay.py::charge")
    return tmp_path / "shop"


async def use_up_the_minute(garden):
    for text in FACTS[:2]:
        await garden.remember("shop", text, client=garden.agent)


async def read_in_every_way(garden, shop, session):
    agent, talk = garden.agent, Talk(garden, shop, session)
    await talk.start()
    assert FACT in await talk.ask()
    await talk.use("Edit", "pay.py")
    await talk.reply("Done.")
    await talk.end()
    for path in ("", "/files", "/memories", "/alerts", "/blocks", "/export"):
        await garden.call("GET", f"/v1/brains/shop{path}", client=agent)
    assert (await garden.recall("shop", "gateway", agent))["hits"]
    await garden.call("POST", "/v1/brains/shop/check_plan", {"text": "Retry more."}, agent)
    for tool, arguments in (("recall", {"query": "gateway"}), ("wakeup", {}), ("status", {})):
        await garden.call("POST", f"/v1/tools/{tool}", {"arguments": arguments}, agent)
    for upkeep in ("ingest", "reconcile"):
        await garden.call("POST", f"/v1/brains/shop/{upkeep}", client=agent)


async def test_a_write_past_the_limit_is_refused_until_the_minute_is_over(garden, shop, advance):
    await use_up_the_minute(garden)
    await advance(30)
    for _ in range(3):  # being refused uses up nothing
        refused = await garden.agent.post(MEMORIES, json={"text": FACTS[2]})
        assert refused.status_code == 429
    assert "raise [limits] agent_writes_per_minute" in refused.json()["error"]["hint"]
    assert (await garden.call("GET", MEMORIES))["total"] == 3
    await advance(30)
    assert (await garden.remember("shop", FACTS[2], client=garden.agent))["status"] == "active"


async def test_reads_and_hooks_are_neither_counted_nor_refused(garden, shop):
    await read_in_every_way(garden, shop, "before")
    await use_up_the_minute(garden)
    await read_in_every_way(garden, shop, "after")


async def test_each_token_has_its_own_limit_and_an_operator_has_none(garden, shop):
    await use_up_the_minute(garden)
    made = await garden.call("POST", "/v1/tokens", {"name": "other", "role": "agent"})
    await garden.remember("shop", FACTS[2], client=await garden.client(made["token"]))
    for text in ("Builds are cached.", "Images are signed.", "Tags are never moved."):
        await garden.remember("shop", text)
    assert (await garden.call("GET", MEMORIES))["total"] == 7


async def test_an_import_counts_once_so_it_is_never_cut_short(garden, shop):
    notes = [{"name": f"{number}.md", "text": text} for number, text in enumerate(FACTS)]
    await garden.call("POST", "/v1/brains/shop/import", {"files": notes}, garden.agent)
    await garden.remember("shop", "Builds are cached.", client=garden.agent)
    assert (await garden.call("GET", MEMORIES))["total"] == 5
    notes = [{"name": "more.md", "text": "Images are signed."}]
    refused = await garden.agent.post("/v1/brains/shop/import", json={"files": notes})
    assert refused.status_code == 429


async def test_a_teaching_past_the_limit_fails_no_hook_and_waits(garden, shop, advance):
    await garden.call("PATCH", "/v1/brains/shop", {"learn": "full"})
    await use_up_the_minute(garden)
    talk = Talk(garden, shop)
    assert FACT in await talk.ask(
        "Remember that makefiles need tabs. How does charging try the gateway?"
    )
    assert (await garden.call("GET", MEMORIES))["total"] == 3
    await advance(60)
    await talk.end()
    assert (await garden.call("GET", MEMORIES))["total"] == 4
