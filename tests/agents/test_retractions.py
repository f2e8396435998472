"""A retraction reaches every conversation that may believe the memory."""

import asyncio
import sqlite3
import time
from contextlib import closing
from datetime import timedelta

import pytest

from brains.callers import Caller
from brains.clock import utc_now
from gardener.agents.agents import Agents
from gardener.api.operation import Call
from gardener.api.tools import ToolCall, call_tool
from tests.support.conversations import FACT, QUESTION, Talk, edit_charge, over_http


async def event(garden, conversation, name, **fields):
    body = {"brain": "shop", "conversation": conversation, "event": name, **fields}
    context = await garden.call("POST", "/v1/context", body, garden.agent)
    if context["receipt"]:
        await garden.call("POST", f"/v1/context/{context['receipt']}", client=garden.agent)
    return context["text"]


async def tool(garden, conversation, name="status", arguments=None, **fields):
    body = {"conversation": conversation, "arguments": arguments or {}, **fields}
    return await garden.call("POST", f"/v1/tools/{name}", body, garden.agent)


@pytest.mark.parametrize("parent", ["one", None, "never seen"])
async def test_a_fork_hears_of_what_its_parent_was_given(garden, shop, talk, fact, parent):
    assert FACT in await talk.ask()
    edit_charge(shop)
    assert f"Retracted: [{fact}" in await event(garden, "fork", "resumed", parent=parent)
    assert await event(garden, "fork", "resumed", parent=parent) == ""
    assert await event(garden, "subagent", "start", parent="one") == ""
    assert f"Retracted: [{fact}" in await talk.ask()


async def test_a_fork_inherits_from_no_other_token_nor_past_a_known_parent(garden, shop, fact):
    assert FACT in await Talk(garden, shop, client=garden.operator).ask()
    await event(garden, "parent", "start")
    assert await event(garden, "early fork", "resumed") == ""
    assert FACT in await event(garden, "stranger", "prompt", text=QUESTION)
    edit_charge(shop)
    assert await event(garden, "early fork", "tool") == ""
    assert await event(garden, "fork", "resumed", parent="parent") == ""


async def test_a_block_whose_receipt_was_lost_is_retracted_too(shop, talk, fact):
    assert FACT in await talk.ask(printed=False)
    edit_charge(shop)
    assert f"Retracted: [{fact}" in await talk.ask("Carry on")


async def test_a_new_connection_may_carry_on_an_earlier_one(garden, shop, fact):
    before = time.time()
    await tool(garden, "mcp/first", "recall", {"query": QUESTION}, started_at=before)
    after = time.time()
    edit_charge(shop)
    assert fact not in (await tool(garden, "mcp/beside", started_at=before))["text"]
    assert f"Retracted: [{fact}" in (await tool(garden, "mcp/next", started_at=after))["text"]
    assert fact not in (await tool(garden, "mcp/next", started_at=after))["text"]
    async with over_http(garden, mode="legacy") as tools:
        assert f"Retracted: [{fact}" in await tools("status")


async def test_what_hooks_follow_is_not_told_to_new_connections(garden, shop, fact):
    await tool(garden, "mcp/first", "recall", {"query": QUESTION})
    await event(garden, "one", "tool", recalled={fact: 1})
    edit_charge(shop)
    assert fact not in (await tool(garden, "mcp/next", started_at=time.time()))["text"]
    assert f"Retracted: [{fact}" in await event(garden, "one", "resumed")


async def test_news_is_repeated_until_its_receipt_is_back(garden, shop, fact):
    await tool(garden, "c", "recall", {"query": QUESTION}, confirms=True)
    edit_charge(shop)
    for _ in range(2):
        result = await tool(garden, "c", "recall", {"query": QUESTION}, confirms=True)
        assert f"Retracted: [{fact}" in result["text"]
    await garden.call("POST", f"/v1/context/{result['receipt']}", client=garden.agent)
    assert fact not in (await tool(garden, "c", confirms=True))["text"]


async def test_a_call_that_is_cancelled_over_http_keeps_its_news(garden, shop, fact, monkeypatch):
    async def send(**message):
        headers = {"Accept": "application/json, text/event-stream"}
        body = {"jsonrpc": "2.0", **message}
        return (await garden.agent.post("/mcp?conversation=c", json=body, headers=headers)).text

    def call(name, **arguments):
        return send(id=1, method="tools/call", params={"name": name, "arguments": arguments})

    assert FACT in await call("recall", query=QUESTION)
    edit_charge(shop)
    live, waiting, cancelled = garden.supervisor("shop").live, asyncio.Event(), asyncio.Event()
    barrier = live.barrier

    async def slow(*arguments):
        waiting.set()
        await cancelled.wait()
        return await barrier(*arguments)

    monkeypatch.setattr(live, "barrier", slow)
    ignored = asyncio.create_task(call("status"))
    await waiting.wait()
    await send(method="notifications/cancelled", params={"requestId": 1})
    cancelled.set()
    await ignored
    assert f"Retracted: [{fact}" in await call("status")
    assert fact not in await call("status")


async def test_clients_that_cannot_be_told_apart_all_hear_it(garden, shop, fact):
    async with over_http(garden) as one, over_http(garden) as other:
        assert FACT in await one("recall", query=QUESTION)
        edit_charge(shop)
        assert f"Retracted: [{fact}" in await other("status")
        await other("verify", id=fact, text=FACT.replace("3", "5"))
        assert f"Retracted: r1 of {fact} was corrected" in await one("status")


async def test_they_hear_it_for_a_day(garden, shop, fact):
    now = utc_now()
    agents = Agents(garden.daemon, lambda: now)

    async def call(name, **arguments):
        body = ToolCall(conversation="mcp/", arguments=arguments)
        return (await call_tool(Call(agents, Caller("agent")), name, body)).text

    async with agents.running():
        await call("recall", query=QUESTION)
        edit_charge(shop)
        heard = []
        for hours in (48, 12, 13, 1):
            now += timedelta(hours=hours)
            heard.append(f"Retracted: [{fact}" in await call("status"))
    assert heard == [True, True, True, False]


@pytest.mark.parametrize("restart", [False, True])
async def test_what_was_given_while_nothing_could_be_saved(garden, shop, talk, fact, restart):
    await garden.remember("shop", "Prices are whole cents, never floats.", kind="constraint")
    await Talk(garden, shop, "makes the file").start()
    with closing(sqlite3.connect(garden.home.state / "conversations.db")) as blocker:
        blocker.execute("BEGIN EXCLUSIVE")
        assert "whole cents" in await talk.start()
        assert FACT in await talk.ask()
        assert await talk.ask() == ""
    if restart:
        await garden.stop()
        await garden.start()
    await garden.call("POST", f"/v1/brains/shop/memories/{fact}/forget")
    assert f"Retracted: {fact} was forgotten" in await talk.ask("Carry on")


async def test_a_subagents_task_brings_memories(garden, shop, fact):
    assert await event(garden, "one", "delegated", text=QUESTION) == ""
    await event(garden, "one", "delegated", text="Center the logo")
    assert await event(garden, "two/a", "start", parent="two") == ""
    for subagent in ("one/a", "one/b"):
        assert FACT in await event(garden, subagent, "start", parent="one", subagent=True)
    assert await event(garden, "one/c", "start", parent="one") == ""
    assert FACT in await event(garden, "one/d", "start", parent="one", text=QUESTION)
