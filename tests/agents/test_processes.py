"""Clients as they really run: registered by `connect`, on stdio, against a daemon's process."""

import asyncio
import json
import os
import re
import subprocess
import sys
import tomllib

import psutil

from brains.recall.answer import Recall
from gardener import lock
from gardener.clients import launch
from tests.support.conversations import (
    FACT,
    FILES,
    PATIENT,
    QUESTION,
    edit_charge,
    environment,
    hook_input,
    over_http,
    over_stdio,
)
from tests.support.daemons import WordEmbedder, until
from tests.support.repos import git, make_repo

MCP = [sys.executable, "-P", "-m", "gardener", "mcp"]
HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "test", "version": "1"},
}


class Wire:
    """`gardener mcp`, spoken to line by line. Every line that it prints must be JSON-RPC."""

    @classmethod
    async def open(cls, folder, env):
        self = cls()
        self.process = await asyncio.create_subprocess_exec(
            *MCP, cwd=folder, env=env, stdin=-1, stdout=-1
        )
        await self.ask("initialize", HELLO)
        self.send({"method": "notifications/initialized"})
        return self

    def send(self, message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    async def ask(self, method, params):
        self.send({"id": 1, "method": method, "params": params})
        answer = json.loads(await self.process.stdout.readline())
        assert (answer["jsonrpc"], answer["id"]) == ("2.0", 1)
        return answer["result"]

    async def call(self, name, fails=False, **arguments):
        result = await self.ask("tools/call", {"name": name, "arguments": arguments})
        assert result["isError"] == fails, result
        return result["content"][0]["text"]

    async def close(self):
        self.process.stdin.close()
        assert await self.process.stdout.read() == b""
        assert await self.process.wait() == 0


async def test_one_client_teaches_and_another_is_told_then_untold(shell, tmp_path):
    shop = make_repo(tmp_path / "shop", FILES)
    with shell.home.settings.open("a") as settings:
        settings.write("[tending]\nbarrier_timeout_ms = 60000\n")
    shell.environment["CODEX_HOME"] = str(tmp_path / "codex")
    shell("up", cwd=shop)
    assert "SessionStart" in shell("connect", "claude", cwd=shop / "web").stdout
    shell("connect", "codex", cwd=shop)
    token = (shell.home.tokens / "claude-shop").read_text()
    assert shell.json("connect", "claude", cwd=shop)["changes"] == []
    assert (shell.home.tokens / "claude-shop").read_text() == token
    settings = (shop / ".claude/settings.local.json").read_text()
    assert token not in settings + (shop / ".mcp.json").read_text()

    def hook(event, session, **fields):
        [group] = json.loads(settings)["hooks"][event]
        done = subprocess.run(
            group["hooks"][0]["command"].replace(" --as", f" {' '.join(PATIENT)} --as"),
            shell=True,
            input=json.dumps(hook_input(event, shop, session, **fields)).encode(),
            env={"PATH": os.defpath},
            capture_output=True,
            check=True,
        )
        return done.stdout and json.loads(done.stdout)["hookSpecificOutput"]["additionalContext"]

    codex = tomllib.loads((tmp_path / "codex/config.toml").read_text())["mcp_servers"]["gardener"]
    async with over_stdio([codex["command"], *codex["args"]], shop, codex["env"]) as tools:
        stored = await tools("remember", text=FACT, anchors=["pay.py::charge"])
        id = re.search(r"m_\w+", stored)[0]
        assert f"[{id} r1 | codex | fresh] {FACT}" in hook("UserPromptSubmit", "a", prompt=QUESTION)

        edit_charge(shop)
        edit = {"tool_name": "Edit", "tool_input": {"file_path": str(shop / "pay.py")}}
        notice = hook("PostToolUse", "a", **edit)
        assert f"Retracted: [{id} r1 | codex | changed, refuted] Your edit made it stale" in notice
        assert "now has 5, not 3" in notice
        assert FACT.replace("3", "5") in notice  # the suggested text
        assert not hook("UserPromptSubmit", "a", prompt=QUESTION)
        assert not hook("SessionStart", "b", source="startup")
        assert not hook("UserPromptSubmit", "b", prompt=QUESTION)
        assert f"Retracted: [{id}" in await tools("status")

    shell("disconnect", "claude", cwd=shop / "web")
    assert git(shop, "status", "--short", "--ignored") == " M pay.py"
    tokens = shell.json("token", "list", "--operator")["tokens"]
    assert {each["name"]: each["revoked"] for each in tokens} == {
        "claude-shop": True,
        "codex": False,
    }


async def test_stdout_is_only_json_rpc_whatever_the_daemon_prints(garden, tmp_path, capfd):
    class Noisy(WordEmbedder):
        def embed(self, text):
            print("noise through Python")
            os.write(1, b"noise on the descriptor\n")
            return super().embed(text)

    await garden.start(embedder=Noisy())
    await garden.add("shop", shop := make_repo(tmp_path / "shop", FILES))
    await until(lambda: garden.daemon.services.embedder)
    wire = await Wire.open(shop / "web", environment(garden.home))
    id = re.search(r"m_\w+", await wire.call("remember", text=FACT, kind="decision"))[0]
    assert FACT in await wire.call("recall", query=QUESTION)
    assert FACT in await wire.call("check_plan", text=QUESTION)
    assert id in await wire.call("verify", id=id)
    assert id in await wire.call("feedback", id=id, helpful=True)
    assert "No pinned" in await wire.call("wakeup")
    assert "Brain shop" in await wire.call("status")
    await wire.close()
    assert "noise on the descriptor" in capfd.readouterr().out


async def test_clients_start_one_daemon_unless_it_was_stopped_and_leave_nothing(shell, tmp_path):
    shop = make_repo(tmp_path / "shop", FILES)
    with shell.home.settings.open("a") as settings:
        settings.write(f"[brains.shop]\nroots = [{json.dumps(str(shop))}]\nenabled = true\n")
    env = shell.environment | {"GARDENER_SERVER__LOG_LEVEL": "debug"}
    polite, killed = await asyncio.gather(Wire.open(shop, env), Wire.open(shop, env))
    for wire in (polite, killed):
        assert "Brain shop" in await wire.call("status")

    def daemons():
        family = psutil.Process().children(recursive=True)
        alive = [each for each in family if each.status() != psutil.STATUS_ZOMBIE]
        return [each.pid for each in alive if each.cmdline()[-1:] == ["serve"]]

    await until(lambda: daemons() == [lock.holder(shell.home)])
    killed.process.kill()
    await killed.process.wait()
    assert "Brain shop" in await polite.call("status")

    launch.stop(shell.home)
    assert len((await polite.ask("tools/list", {}))["tools"]) == 9
    assert "`gardener down`" in await polite.call("status", fails=True)
    assert not lock.is_held(shell.home)
    shell.home.stopped.unlink()  # as after a crash
    assert "Brain shop" in await polite.call("status")
    await polite.close()
    assert lock.is_held(shell.home)


async def test_a_client_exits_though_its_call_is_stuck(garden, shop, monkeypatch):
    asked, freed = asyncio.Event(), asyncio.Event()

    async def stuck(*_):
        asked.set()
        await freed.wait()
        return Recall([], True, 0, [])

    monkeypatch.setattr("gardener.api.index.recall_in", stuck)
    wire = await Wire.open(shop, environment(garden.home))
    params = {"name": "recall", "arguments": {"query": "charge"}}
    wire.send({"id": 2, "method": "tools/call", "params": params})
    await asked.wait()
    wire.process.stdin.close()
    assert await wire.process.wait() == 0
    freed.set()


async def test_a_hundred_connections_leave_no_task_or_descriptor(garden, shop):
    async with over_http(garden) as tools:
        await tools("status")
    me = psutil.Process()
    descriptors, tasks = me.num_fds(), len(asyncio.all_tasks())
    address = garden.agent.base_url
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": HELLO})
    request = (
        f"POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        f"Authorization: {garden.agent.headers['authorization']}\r\n"
        f"Accept: application/json, text/event-stream\r\nContent-Length: {len(body)}\r\n\r\n{body}"
    )
    for number in range(100):
        reader, writer = await asyncio.open_connection(address.host, address.port)
        writer.write(request.encode())
        if number % 2:  # the others vanish before their answer
            assert b" 200 " in await reader.readline()
        writer.close()
    await until(lambda: me.num_fds() <= descriptors + 2 and len(asyncio.all_tasks()) <= tasks + 2)


async def test_a_cancelled_answers_retraction_is_given_again(garden, shop, fact):
    wire = await Wire.open(shop, environment(garden.home))
    assert FACT in await wire.call("recall", query=QUESTION)
    edit_charge(shop)
    assert "Retracted" in await wire.call("status")
    wire.send({"method": "notifications/cancelled", "params": {"requestId": 1}})  # it crossed
    assert "Retracted" in await wire.call("status")
    assert "Retracted" not in await wire.call("status")

    for line, code in [
        (b"\xff{", -32700),
        (b"[]", -32600),
        (b'{"id": 2, "method": "resources/list"}', -32601),
        (b'{"id": 2, "method": "tools/call", "params": 3}', -32602),
    ]:
        wire.process.stdin.write(line + b"\n")
        assert json.loads(await wire.process.stdout.readline())["error"]["code"] == code
    assert "no tool named" in await wire.call("no such", fails=True)
    await wire.close()
