import json
import tomllib
from typing import get_args

import pytest

from brains.errors import InvalidInput
from gardener.clients.registration import (
    changes_to_connect,
    changes_to_disconnect,
    registered_identity,
)
from gardener.clients.table import CLIENTS, ClientName
from tests.support.repos import write

THEIR_HOOK = {"matcher": "Bash", "hooks": [{"type": "command", "command": "./gardener hook.sh"}]}
SETTINGS = {"permissions": {"allow": ["Bash(ls)"]}, "hooks": {"PreToolUse": [THEIR_HOOK]}}
SERVERS = {"mcpServers": {"café": {"command": "brew", "env": {"KEY": "their-secret"}}}}
CODEX = '# Mine\nmodel = "o3"\n\n[mcp_servers.other]\ncommand = "x" # kept\n\n[tui]\nbell = true\n'


@pytest.fixture(autouse=True)
def _own_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / ".codex"))
    monkeypatch.setenv("GARDENER_HOME", "/a home/with 'quotes'")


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
    }
    if newline:
        write(tmp_path, {path: text.replace("\n", newline) for path, text in files.items()})
    before = contents(tmp_path)

    changes = apply(changes_to_connect(client, tmp_path, "me"))
    assert len(changes) == (2 if client.name == "claude" else 1)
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
    assert (hooks.count("--as new"), hooks.count("--as old")) == (7, 0)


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


def test_disconnecting_removes_the_folders_that_it_emptied_in_the_project_alone(tmp_path):
    (project := tmp_path / "shop").mkdir()
    for client in CLIENTS.values():
        apply(changes_to_connect(client, project, client.token_name("shop")))
    assert {path.name for path in project.iterdir()} == {".mcp.json", ".claude", ".cursor"}
    for client in CLIENTS.values():
        assert client.owns_token(registered_identity(client, project))
        apply(changes_to_disconnect(client, project))
    assert set(tmp_path.rglob("*")) == {project, tmp_path / ".codex"}
