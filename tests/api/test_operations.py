"""What holds for every operation, and for every interface that is made from them."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest

from gardener.api import OPERATIONS
from gardener.api.tools import listing
from gardener.clients.mcp_protocol import LISTING
from tests.support.consoles import B as PAGES
from tests.support.consoles import Shop, Visitor, words

HTTP = (Path(__file__).parents[2] / "docs" / "http.md").read_text()
BODIES = {
    "create_token": {"name": "ada"},
    "add_brain": {"name": "blog", "roots": ["/nowhere"]},
    "change_brain": {},
    "begin_review": {},
    "finish_review": {"verdicts": []},
    "bind_project": {"project": "shop"},
    "acknowledge_alerts": {"ids": []},
    "ratify_block": {"store_version": 0},
    "share_memories": {"all": True},
}


@pytest.fixture
async def shop(garden, tmp_path):
    return await Shop(garden, tmp_path / "shop").open()


@pytest.fixture
async def console(shop):
    async with Visitor(shop.garden.daemon.url) as visitor:
        await visitor.sign_in(await shop.link())
        yield visitor


async def tool(shop, name, **arguments):
    body = {"brain": "shop", "arguments": arguments}
    return (await shop.garden.call("POST", f"/v1/tools/{name}", body, shop.garden.agent))["text"]


def test_names_and_routes_are_unique():
    names = Counter(each.name for each in OPERATIONS)
    routes = Counter((each.method, each.path) for each in OPERATIONS)
    assert set(names.values()) == set(routes.values()) == {1}


def test_clients_list_the_tools_that_are_declared():
    assert json.loads(LISTING.read_text()) == listing(), "run `python -m gardener.api`"


def test_the_reference_marks_the_role_of_each_operation():
    for each in OPERATIONS:
        route = f"`{each.method} {each.path.replace('/v1/brains/{name}', 'B')}`"
        mark = re.search(f"{re.escape(route)}( [†‡])?", HTTP)[1]
        assert mark == (each.role and (" ‡" if each.role.of_every_project else " †")), route


async def test_an_operation_refuses_a_token_below_its_role(garden, shop):
    body = {"name": "lead", "role": "operator", "projects": ["shop"]}
    lead = await garden.client((await garden.call("POST", "/v1/tokens", body))["token"])
    restricted = [each for each in OPERATIONS if each.role]
    assert {"forget", "download_backup"} <= {each.name for each in restricted}
    for each in restricted:
        path = each.path.format(name="shop", id="m_0", block="app")
        for client in (garden.agent, lead) if each.role.of_every_project else (garden.agent,):
            refused = await client.request(each.method, path, json=BODIES.get(each.name))
            assert refused.status_code == 403, each.name
            assert each.role.action in refused.json()["error"]["message"]


async def test_the_console_recalls_what_an_agent_does(shop, console):
    id = await shop.remember("`retries` gives 3 tries.", "retries")
    shop.edit(**{f"retries_of_job_{number}": number for number in range(30)})
    for number in range(12):
        (shop.root / f"job{number}.py").write_text(f"# retries of the job {number}\n" * 12)

    async def both(query, budget):
        page = await console.page(f"{PAGES}/recall", q=query, budget=budget)
        shown = [words(hit.find_class("mono")[0]) for hit in page.find_class("hit")]
        given = await tool(shop, "recall", query=query, budget=budget)
        assert shown == re.findall(r"(?m)^\[?(m_\w+|\S+:\d+-\d+)", given)
        return shown

    assert await both(id, 4000) == [id]
    assert 0 < len(await both("retries", 500)) < len(await both("retries", 4000))


async def test_every_interface_closes_the_alert_of_a_memory_that_it_verifies(shop, console):
    async def alerted():
        return {each["subject"] for each in await shop.garden.alerts("shop")}

    await shop.garden.call("PATCH", "/v1/brains/shop", {"touched": "withhold"})
    shop.edit(port=80)
    ids = [await shop.remember(f"`{name}` is kept low.", name) for name in shop.limits]
    by_http, by_tool, by_console, untouched = ids
    shop.edit(retries=5, timeout=60, workers=9, port=81)
    await shop.call("POST", "reconcile")
    assert await alerted() == set(ids)

    await shop.call("POST", f"memories/{by_http}/verify")
    assert await alerted() == {by_tool, by_console, untouched}
    await tool(shop, "verify", id=by_tool)
    assert await alerted() == {by_console, untouched}
    await console.press(await console.page(f"{PAGES}/memories/{by_console}"), "Verify")
    assert await alerted() == {untouched}
