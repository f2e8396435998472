"""The hook as a process: it exits 0, silently, whatever it is given and whoever listens."""

import asyncio
import json
import os
import socket
import subprocess
import sys

import pytest

from gardener import lock
from gardener.clients.missed import given_up, hook_failures, note_missed_start, take_missed_start
from gardener.home import Home
from tests.support.conversations import (
    FACT,
    PATIENT,
    QUESTION,
    Talk,
    edit_charge,
    environment,
    hook_input,
    run_hook,
)


@pytest.fixture
def home(tmp_path):
    home = Home.at(tmp_path / "elsewhere")
    home.create()
    (home.tokens / "agent").write_text("token")
    return home


def listen_at(home, port):
    home.address.write_text(json.dumps({"url": f"http://127.0.0.1:{port}"}))


def prompt(folder="/"):
    return hook_input("UserPromptSubmit", folder, prompt=QUESTION)


async def test_bad_input_and_options_print_nothing_where_good_input_does(garden, shop, fact):
    for stdin in (
        b"",
        b"\xff{",
        b"[]",
        b"[" * 100_000,
        prompt(shop) | {"prompt": 7},
        prompt(shop) | {"hook_event_name": "Notification"},
        prompt(shop.parent),
        hook_input("Stop", shop, last_assistant_message=QUESTION),
    ):
        assert await run_hook(garden.home, stdin, *PATIENT) == b""
    assert await run_hook(garden.home, prompt(shop), "--deadline-ms", "soon") == b""
    assert await run_hook(garden.home, prompt(shop), "--as", "nobody", *PATIENT) == b""

    huge = prompt(shop) | {"prompt": f"{QUESTION} \ud83d" + " the" * 1_000_000}
    output = json.loads(await run_hook(garden.home, huge, "--unknown", *PATIENT))
    assert output.keys() == {"hookSpecificOutput"}
    assert output["hookSpecificOutput"].keys() == {"hookEventName", "additionalContext"}
    assert FACT in output["hookSpecificOutput"]["additionalContext"]


async def test_a_notice_that_could_not_be_printed_is_given_again(garden, shop, talk, fact):
    await talk.ask()
    edit_charge(shop)
    reader, writer = os.pipe()
    os.close(reader)
    await run_hook(garden.home, prompt(shop), *PATIENT, stdout=writer)
    os.close(writer)
    assert b"Retracted" in await run_hook(garden.home, prompt(shop), *PATIENT)
    assert await run_hook(garden.home, prompt(shop), *PATIENT) == b""


async def test_a_conversation_that_began_before_the_daemon_still_gets_its_wakeup(garden, shop):
    rule = "Refunds never pass 30 days."
    await garden.remember("shop", rule, kind="constraint")
    await garden.stop()
    assert await run_hook(garden.home, hook_input("SessionStart", shop), *PATIENT) == b""
    assert garden.home.missed_starts.stat().st_mode & 0o077 == 0
    await garden.start()
    assert rule in await Talk(garden, shop).ask()
    assert await Talk(garden, shop).ask() == await Talk(garden, shop, "another").ask() == ""

    await garden.stop()
    await run_hook(garden.home, hook_input("SessionStart", shop, source="compact"), *PATIENT)
    await garden.start()
    assert rule in await Talk(garden, shop).ask()
    assert await Talk(garden, shop).ask() == ""


def test_the_record_of_missed_starts_is_bounded_and_outlives_damage(home):
    home.missed_starts.write_bytes(b"\xff\0\n")
    note_missed_start(home, "two\nlines", "start")
    note_missed_start(home, "two\nlines", "cleared")
    assert take_missed_start(home, "two") is None
    assert [take_missed_start(home, "two\nlines") for _ in range(2)] == ["cleared", None]

    for number in range(200):
        note_missed_start(home, f"{number:01000}", "start")
    assert home.missed_starts.stat().st_size < 70_000
    assert take_missed_start(home, f"{199:01000}") == "start"


async def test_it_gives_up_on_a_daemon_that_is_absent_starting_or_paused(home):
    """None of these ever answers, so a hook that waited would never end."""
    assert await run_hook(home, prompt()) == b""
    with lock.holding(home), socket.create_server(("127.0.0.1", 0)) as never_accepting:
        assert await run_hook(home, prompt()) == b""
        listen_at(home, never_accepting.getsockname()[1])
        assert await asyncio.gather(*(run_hook(home, prompt()) for _ in range(5))) == [b""] * 5
    assert not home.log.exists()  # it started no daemon
    assert given_up(home) >= 5  # on a busy machine, the first two may have run out of time too
    assert hook_failures(home)[-1][1:] == ("agent", "It ran out of time.")


async def test_a_refusal_is_recorded_and_a_folder_with_no_brain_is_not(garden, shop, fact):
    assert FACT.encode() in await run_hook(garden.home, prompt(shop), *PATIENT)
    await run_hook(garden.home, prompt(shop.parent), *PATIENT)
    assert given_up(garden.home) == 0
    (garden.home.tokens / "revoked").write_text("no token")
    await run_hook(garden.home, prompt(shop), "--as", "revoked", *PATIENT)
    with garden.home.hook_failures.open("ab") as file:
        file.write(b"\xff\n[1]\n")
    [failure] = hook_failures(garden.home)
    assert failure.identity == "revoked"
    assert "token" in failure.reason


async def test_a_prompt_may_wait_longer_than_a_tool(home):
    deadlines = []

    async def note(reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        deadlines.append(int(head.partition(b"Gardener-Deadline-Ms: ")[2].split()[0]))
        writer.close()

    tool = hook_input("PostToolUse", "/", tool_name="Bash", tool_input={"command": "ls"})
    async with await asyncio.start_server(note, "127.0.0.1", 0) as server:
        with lock.holding(home):
            listen_at(home, server.sockets[0].getsockname()[1])
            while not deadlines:  # on a busy machine it may give up before it has asked
                await run_hook(home, tool)
            assert deadlines.pop() <= 250
            for _ in range(10):
                await run_hook(home, prompt())
                if deadlines and deadlines[-1] > 250:
                    break
    assert 250 < deadlines[-1] <= 1000


async def test_it_passes_its_deadline_and_gives_up_on_an_endless_answer(home):
    requests = []

    async def drip(reader, writer):
        requests.append(await reader.readuntil(b"\r\n\r\n"))
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        while not writer.is_closing():
            writer.write(b" ")
            await asyncio.sleep(0.05)

    async with await asyncio.start_server(drip, "127.0.0.1", 0) as server:
        with lock.holding(home):
            listen_at(home, server.sockets[0].getsockname()[1])
            deadline_ms = 250
            while not requests:  # on a busy machine it may give up before it has asked
                deadline_ms *= 2
                assert await run_hook(home, prompt(), "--deadline-ms", str(deadline_ms)) == b""
    passed = requests[0].partition(b"Gardener-Deadline-Ms: ")[2].split()[0]
    assert 0 <= int(passed) < deadline_ms


async def test_it_gives_up_on_a_stdin_that_never_closes(home):
    reader, writer = os.pipe()
    assert await run_hook(home, None, stdin=reader) == b""
    os.close(reader)
    os.close(writer)


def test_the_hook_the_bridge_and_the_loop_import_only_the_standard_library(home):
    script = """
import sys
before = set(sys.modules)
import gardener.__main__, gardener.clients.hook, gardener.clients.table, gardener.clients.mcp_bridge
from gardener import inject
print(*{name.partition(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
"""
    found = subprocess.check_output([sys.executable, "-c", script], env=environment(home))
    assert set(found.split()) == {b"brains", b"gardener"}
