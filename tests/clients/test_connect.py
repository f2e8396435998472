"""`connect` and `disconnect` as commands, and what `doctor` says of their work."""

import asyncio
import json
import os
import re
import subprocess

import pytest

from gardener.clients.missed import note_given_up
from tests.support.conversations import FACT, PATIENT, QUESTION, hook_input
from tests.support.daemons import Shell
from tests.support.repos import git


@pytest.fixture
def person(tmp_path, garden, shop):
    """Runs commands in the shop as another user of the daemon, who has a home of their own."""
    shell = Shell(tmp_path / "ada")
    shell.environment |= {"GARDENER_URL": garden.daemon.url, "CODEX_HOME": str(tmp_path / "codex")}
    shell.environment["GARDENER_TOKEN"] = (garden.home.tokens / "operator").read_text()

    async def run(*arguments, **options):
        return await asyncio.to_thread(shell, *arguments, cwd=shop, **options)

    run.shell = shell
    return run


async def token_names(garden):
    return [each["name"] for each in (await garden.call("GET", "/v1/tokens"))["tokens"]]


async def test_a_client_is_wired_with_the_agents_token_that_was_given(garden, shop, fact, person):
    body = {"name": "ada", "projects": [(await garden.status("shop"))["project"]]}
    token = (await garden.call("POST", "/v1/tokens", body))["token"]
    person.shell.environment["GARDENER_TOKEN"] = token
    await person("connect", "claude")
    assert await token_names(garden) == ["ada"]
    assert (person.shell.home.tokens / "claude-shop").read_text() == token
    assert "Nothing to change" in (await person("connect", "claude")).stdout
    assert "claude is connected" in (await person("doctor")).stdout

    servers, settings = (shop / ".mcp.json").read_text(), shop / ".claude/settings.local.json"
    assert garden.daemon.url in servers
    assert token not in servers + settings.read_text()
    [group] = json.loads(settings.read_text())["hooks"]["UserPromptSubmit"]
    printed = await asyncio.to_thread(
        subprocess.check_output,
        group["hooks"][0]["command"].replace(" --as", f" {' '.join(PATIENT)} --as"),
        shell=True,
        input=json.dumps(hook_input("UserPromptSubmit", shop, prompt=QUESTION)).encode(),
        env={"PATH": os.defpath},
    )
    assert FACT.encode() in printed

    note_given_up(person.shell.home, "claude-shop", "It ran out of time.")
    assert "1 hook gave up in the last day" in (await person("doctor")).stdout

    assert "an operator runs" in (await person("disconnect", "claude")).stderr
    assert git(shop, "status", "--short", "--ignored") == ""
    assert not (person.shell.home.tokens / "claude-shop").exists()


async def test_an_operators_token_is_never_handed_to_an_agent(garden, person):
    await person("connect", "codex")
    assert await token_names(garden) == ["codex"]
    kept = (person.shell.home.tokens / "codex").read_text()
    assert kept != person.shell.environment["GARDENER_TOKEN"]


async def test_with_no_client_named_it_offers_those_that_are_installed(garden, person, tmp_path):
    (programs := tmp_path / "bin").mkdir()
    person.shell.environment["PATH"] = str(programs)
    assert "No agent client" in (await person("connect", status=2)).stderr

    (programs / "codex").touch(mode=0o755)
    shown = (await person("connect")).stdout
    assert "Codex:" in shown
    assert "Claude Code:" not in shown
    assert await token_names(garden) == []
    assert "/hooks" in (await person("connect", "--yes")).stdout
    assert await token_names(garden) == ["codex"]


async def test_a_clients_memory_folder_is_watched_only_after_a_yes(garden, shop, person, tmp_path):
    async def watched():
        return (await garden.status("shop"))["settings"]["notes"]

    homes = {"CLAUDE_CONFIG_DIR": f"{tmp_path}/claude", "GEMINI_CLI_HOME": f"{tmp_path}/gemini"}
    person.shell.environment |= homes
    await person("connect", "claude", "--yes")  # the daemon is another user's
    del person.shell.environment["GARDENER_URL"], person.shell.environment["GARDENER_TOKEN"]
    person.shell.environment["GARDENER_HOME"] = str(garden.home.data)
    assert "connect claude --yes" in (await person("connect", "claude")).stdout
    await person("connect", "claude", "--yes", "--dry-run")
    assert await watched() == []

    for client in ("claude", "gemini", "claude"):
        await person("connect", client, "--yes")
    dashed = re.sub("[^A-Za-z0-9]", "-", str(shop))
    assert await watched() == [
        f"{tmp_path}/claude/projects/{dashed}/memory",
        f"{tmp_path}/gemini/.gemini/tmp/shop/memory",
    ]
