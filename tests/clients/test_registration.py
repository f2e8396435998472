import json
import subprocess
import tomllib
from typing import get_args

import pytest
import tomlkit

from brains.errors import InvalidInput
from gardener.clients.registration import (
    changes_to_connect,
    changes_to_disconnect,
    registered_identity,
    wiring_state,
)
from gardener.clients.table import CLIENTS, ClientName
from tests.support.repos import write

THEIR_HOOK = {"matcher": "Bash", "hooks": [{"type": "command", "command": "./gardener hook.sh"}]}
SETTINGS = {"permissions": {"allow": ["Bash(ls)"]}, "hooks": {"PreToolUse": [THEIR_HOOK]}}
SERVERS = {"mcpServers": {"café": {"command": "brew", "env": {"KEY": "their-secret"}}}}
CODEX = '# Mine\nmodel = "o3"\n\n[mcp_servers.other]\ncommand = "x" # kept\n\n[tui]\nbell = true\n'


@pytest.fixture(autouse=True)
def _own_folders(tmp_path, monkeypatch):
    for variable in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "COPILOT_HOME"):
        monkeypatch.delenv(variable)
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("GARDENER_HOME", "/a home/with 'quotes'")


def pretty(document):
    return json.dumps(document, indent=2, ensure_ascii=False) + "\n"


def apply(changes):
    for change in changes:
        change.apply()
    return changes


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("client", CLIENTS.values(), ids=list(CLIENTS))
@pytest.mark.parametrize("newline", [None, "\n", "\r\n"])
def test_connecting_is_safe_to_repeat_and_is_undone_exactly(tmp_path, client, newline):
    files = {
        ".mcp.json": json.dumps(SERVERS, indent=4, ensure_ascii=False) + "\n",
        ".cursor/mcp.json": json.dumps(SERVERS, indent="\t", ensure_ascii=False) + "\n",
        ".claude/settings.local.json": json.dumps(SETTINGS, indent=2) + "\n",
        ".codex/config.toml": CODEX,
        ".claude.json": pretty({"userID": "their-secret", "projects": {"/other": SERVERS}}),
        ".codex/hooks.json": pretty({"hooks": SETTINGS["hooks"]}),
        ".gemini/settings.json": pretty(SERVERS | {"hooks": {"AfterTool": [THEIR_HOOK]}}),
        ".config/opencode/opencode.json": pretty({"mcp": SERVERS["mcpServers"]}),
        ".cursor/hooks.json": pretty({"version": 1, "hooks": {"postToolUse": [{"command": "x"}]}}),
        ".copilot/mcp-config.json": pretty(SERVERS),
    }
    if newline:
        write(tmp_path, {path: text.replace("\n", newline) for path, text in files.items()})
    before = contents(tmp_path)

    changes = apply(changes_to_connect(client, tmp_path, "me"))
    assert len(changes) == {"claude": 3, "gemini": 1}.get(client.name, 2)
    assert not any("their-secret" in change.diff for change in changes)
    assert registered_identity(client, tmp_path) == "me"
    assert changes_to_connect(client, tmp_path, "me") == []

    apply(changes_to_disconnect(client, tmp_path))
    assert contents(tmp_path) == before
    assert changes_to_disconnect(client, tmp_path) == []


def test_connecting_anew_replaces_its_own_entries_and_keeps_additions(tmp_path):
    write(tmp_path, {".codex/config.toml": CODEX})
    config = tmp_path / ".codex/config.toml"
    apply(changes_to_connect(CLIENTS["codex"], tmp_path, "old"))
    config.write_text(config.read_text().replace("args =", "tool_timeout_sec = 9\nargs ="))
    config.chmod(0o640)
    apply(changes_to_connect(CLIENTS["codex"], tmp_path, "new"))
    entry = tomllib.loads(config.read_text())["mcp_servers"]["gardener"]
    assert (entry["args"][-3:], entry["tool_timeout_sec"]) == (["mcp", "--as", "new"], 9)
    assert config.stat().st_mode & 0o777 == 0o640

    for identity in ("old", "new"):
        apply(changes_to_connect(CLIENTS["claude"], tmp_path, identity))
    hooks = (tmp_path / ".claude/settings.local.json").read_text()
    assert (hooks.count("--as new"), hooks.count("--as old")) == (8, 0)


def test_a_byte_order_mark_and_a_link_are_no_obstacle(tmp_path):
    write(tmp_path, {"dotfiles/mcp.json": b"\xef\xbb\xbf" + json.dumps(SERVERS).encode()})
    (tmp_path / ".mcp.json").symlink_to(tmp_path / "dotfiles/mcp.json")
    apply(changes_to_connect(CLIENTS["claude"], tmp_path, "me"))
    servers = json.loads((tmp_path / "dotfiles/mcp.json").read_bytes())["mcpServers"]
    assert list(servers) == ["café", "gardener"]


@pytest.mark.parametrize("text", ["{ // mine\n}", "[]", '{"hooks": []}', '{"hooks": {"Stop": 3}}'])
def test_a_file_that_cannot_be_understood_is_named(tmp_path, text):
    write(tmp_path, {".claude/settings.local.json": text})
    with pytest.raises(InvalidInput, match=r"settings\.local\.json.*Nothing was changed"):
        changes_to_connect(CLIENTS["claude"], tmp_path, "me")


def test_the_commands_accept_every_client_of_the_table():
    assert get_args(ClientName) == tuple(CLIENTS)


def test_disconnecting_removes_the_folders_that_it_emptied_but_not_a_clients_own(tmp_path):
    (project := tmp_path / "shop").mkdir()
    for client in CLIENTS.values():
        apply(changes_to_connect(client, project, client.token_name("shop")))
    assert {path.name for path in project.iterdir()} == {".mcp.json", ".claude", ".cursor"}
    for client in CLIENTS.values():
        assert client.owns_token(registered_identity(client, project))
        apply(changes_to_disconnect(client, project))
    assert set(tmp_path.rglob("*")) == {
        tmp_path / name for name in ("shop", ".codex", ".config", ".copilot")
    }


def released_wiring(folder):
    """Claude Code's and Codex's files as version 0.1 wrote them."""
    [change] = [
        each
        for each in changes_to_connect(CLIENTS["claude"], folder, "claude-shop")
        if each.path.name == ".mcp.json"
    ]
    entry = json.loads(change.text)["mcpServers"]["gardener"]
    del entry["alwaysLoad"]
    hook = {"type": "command", "command": "GARDENER_HOME=/h /bin/gardener hook --as claude-shop"}
    write(
        folder,
        {
            ".mcp.json": pretty({"mcpServers": {"gardener": entry}}),
            ".claude/settings.local.json": pretty({"hooks": {"PreToolUse": [{"hooks": [hook]}]}}),
            ".codex/config.toml": tomlkit.dumps({"mcp_servers": {"gardener": entry}}),
        },
    )


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_an_older_wiring_is_told_from_a_broken_one_and_is_upgraded(tmp_path, monkeypatch, name):
    released_wiring(tmp_path)
    client = CLIENTS[name]
    assert wiring_state(client, tmp_path, "claude-shop") == "older"
    apply(changes_to_connect(client, tmp_path, "claude-shop"))
    assert wiring_state(client, tmp_path, "claude-shop") == "current"
    assert (
        '/bin/gardener hook --as claude-shop"' not in client.hooks.file.path(tmp_path).read_text()
    )
    monkeypatch.setenv("GARDENER_HOME", "/another")
    assert wiring_state(client, tmp_path, "claude-shop") == "broken"


def test_the_grant_is_shown_and_the_persons_own_grants_are_not(tmp_path):
    write(tmp_path, {".claude/settings.local.json": pretty(SETTINGS)})
    shown = "\n".join(each.diff for each in changes_to_connect(CLIENTS["claude"], tmp_path, "me"))
    assert '+ permissions.allow[] = "mcp__gardener"' in shown
    assert "Bash(ls)" not in shown


def test_a_hook_whose_gardener_was_uninstalled_blocks_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.executable", str(tmp_path / "gone/python"))
    apply(changes_to_connect(CLIENTS["claude"], tmp_path, "me"))
    settings = json.loads((tmp_path / ".claude/settings.local.json").read_text())
    command = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"]
    assert "gone/python" in command
    done = subprocess.run(command, shell=True, input=b"{}", capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


def test_a_plugin_of_the_same_name_is_left_alone(tmp_path):
    write(tmp_path, {".config/opencode/plugins/gardener.js": "// waters the plants"})
    with pytest.raises(InvalidInput, match="not Gardener's plugin"):
        changes_to_connect(CLIENTS["opencode"], tmp_path, "me")
    assert changes_to_disconnect(CLIENTS["opencode"], tmp_path) == []
