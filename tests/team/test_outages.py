"""Daemons as processes, on a server of the test's own that goes away and comes back."""

import asyncio
import json
from collections import Counter
from contextlib import AsyncExitStack

import httpx
import pytest

from gardener.clients import launch
from tests.support.daemons import Shell, until
from tests.support.ledgers import needs_server, sql
from tests.support.memories import FETCH
from tests.support.postgres import PASSWORD
from tests.support.repos import write

pytestmark = needs_server

SHOP = "/v1/brains/shop"
DEPLOYS = "Deploys need a ticket."


class Machine:
    def __init__(self, folder, url):
        self.shell = Shell(folder / "home")
        self.home = self.shell.home
        self.tree = write(folder / "shop", {"net.py": FETCH, "guide.md": "# Fetch\nIt retries.\n"})
        self.heard = []  # the body of every answer
        self.shell.environment["GARDENER_SERVER__LOG_LEVEL"] = "debug"
        with self.home.settings.open("a") as settings:
            settings.write(
                f'[ledger]\nurl = "{url}"\nmember = "{folder.name}"\n'
                f'[brains.shop]\nroots = ["{self.tree}"]\nenabled = true\nproject = "shop"\n'
            )

    async def start(self, stack):
        stack.callback(launch.stop, self.home)
        await self.run("up", self.tree)
        client = httpx.AsyncClient(
            base_url=json.loads(self.home.address.read_text())["url"],
            headers={"Authorization": f"Bearer {(self.home.tokens / 'agent').read_text()}"},
            timeout=None,
            trust_env=False,
        )
        self.agent = await stack.enter_async_context(client)
        return self

    async def run(self, *arguments, **options):
        done = await asyncio.to_thread(self.shell, *arguments, **options)
        self.heard += [done.stdout, done.stderr]
        return done.stdout

    async def ask(self, method, path, body=None, **query):
        response = await self.agent.request(method, path, json=body, params=query)
        self.heard.append(response.text)
        return response

    async def insist(self, method, path, body=None, **query):
        """As a client should: a 503 is tried again, and anything else is the answer."""

        async def answered():
            response = await self.ask(method, path, body, **query)
            assert response.is_success or response.status_code == 503, response.text
            if response.is_success:
                return response.json()
            await asyncio.sleep(0.1)
            return None

        return await until(answered, timeout_s=120)

    async def recall(self, query):
        return (await self.ask("POST", f"{SHOP}/recall", {"query": query})).json()


@pytest.fixture
async def start(server, tmp_path):
    async with AsyncExitStack() as stack:
        yield lambda name, url=server.url: Machine(tmp_path / name, url).start(stack)


async def test_three_daemons_lose_and_duplicate_nothing_through_a_crash_and_a_restart(
    server, start
):
    machines = await asyncio.gather(*map(start, ("ada", "bob", "cat")))
    acknowledged, finished = [], asyncio.Event()

    async def write_on(machine, lane):
        """Each round has a text of its own, and one that every other writer sends too."""
        turn = 0
        while not finished.is_set():
            turn += 1
            for text in (f"Shelf {lane}{turn} holds spare parts.", f"Gate g{turn} opens at dawn."):
                memory = await machine.insist("POST", f"{SHOP}/memories", {"text": text})
                acknowledged.append((machine, text, memory["id"]))

    async def progress():
        """Until every daemon has written some more."""
        before = len(acknowledged)

        def enough():
            counts = Counter(machine for machine, _, _ in acknowledged[before:])
            return all(counts[machine] >= 12 for machine in machines)

        await until(enough, timeout_s=120)

    async with asyncio.TaskGroup() as writers:
        for lane, machine in zip("abcdef", machines * 2, strict=True):
            writers.create_task(write_on(machine, lane))
        for mode in ("immediate", "fast"):
            await progress()
            await asyncio.to_thread(server.stop, mode)
            for machine in machines:
                machine.heard.clear()
            await until(lambda: all("is unavailable" in "".join(each.heard) for each in machines))
            await asyncio.to_thread(server.start)
        await progress()
        finished.set()

    written = sorted({(text, id) for _, text, id in acknowledged})
    assert len(dict(written)) == len(written)  # a text got one id, whoever sent it and how often
    assert sorted(await sql(server.url, "SELECT text, memory_id FROM memory_revisions")) == written
    for machine in machines:
        listed = await machine.insist("GET", f"{SHOP}/memories", limit=10_000)
        assert sorted((each["text"], each["id"]) for each in listed["memories"]) == written
    remembered = await sql(server.url, "SELECT subject FROM audit WHERE action = 'memory.remember'")
    assert sorted(id for (id,) in remembered) == sorted(id for _, id in written)
    assert json.loads(await machines[0].run("audit", "verify", "--json"))["ok"]


async def test_an_outage_leaves_files_served_and_the_password_unsaid(server, start):
    ada = await start("ada")
    await ada.insist("POST", f"{SHOP}/memories", {"text": "Fetching retries 3 times."})
    wrong = await start("eve", server.url.replace(PASSWORD, f"{PASSWORD}4"))
    assert "password authentication failed" in str((await wrong.recall("retries"))["notes"])
    server.stop()
    bob = await start("bob")  # it has never seen the ledger

    for machine in (ada, bob):
        write(machine.tree, {"late.py": "retries = 7\n"})
        answer = await machine.recall("retries")
        assert {hit["path"] for hit in answer["hits"]} == {"net.py", "guide.md", "late.py"}
        assert answer["up_to_date"]
        assert any("Memory is unavailable" in note for note in answer["notes"])
        for body in (None, {"text": DEPLOYS}):
            refused = await machine.ask("POST" if body else "GET", f"{SHOP}/memories", body)
            assert refused.status_code == 503
            assert f"127.0.0.1:{server.port}/postgres is unavailable" in refused.text
    assert (await ada.ask("GET", "/metrics")).is_success
    assert "Memory is unavailable" in await ada.run("status", "--json", "--brain", "shop")
    assert "is unavailable" in await ada.run("doctor", "--json", status=1)

    server.start()
    await bob.insist("POST", f"{SHOP}/memories", {"text": DEPLOYS})
    for machine in (ada, bob):
        assert (await machine.insist("GET", f"{SHOP}/memories"))["total"] == 2
    assert DEPLOYS in [hit["text"] for hit in (await ada.recall("deploys"))["hits"]]

    for machine in (ada, bob, wrong):
        await asyncio.to_thread(launch.stop, machine.home)
        assert "listening" in machine.home.log.read_text()
        assert PASSWORD not in "".join(machine.heard)
        files = (file for file in machine.home.data.rglob("*") if file.is_file())
        assert [f for f in files if PASSWORD.encode() in f.read_bytes()] == [machine.home.settings]
