"""The main job, through the real command and a real daemon process."""

import json
import signal
import subprocess

import psutil

from gardener.cli.output import plain, table
from tests.support.daemons import until
from tests.support.repos import make_repo, write


def test_from_up_to_a_stale_memory_and_down(shell, tmp_path):
    repo = make_repo(tmp_path / "my shop", {"src/a.py": "def retries():\n    return 3\n"})
    write(repo, {"logo.png": b"\x89PNG\0\0"})
    assert "gardener up" in shell("status", status=2).stderr
    assert "does not exist" in shell("up", tmp_path / "nowhere", status=2).stderr

    assert "my-shop: 1 file indexed" in shell("up", cwd=repo / "src").stdout
    assert shell.json("up", repo)["name"] == "my-shop"
    shell("remember", "It retries 3 times.", "--anchor", "src/a.py::retries", cwd=repo)
    write(repo, {"src/a.py": "def retries():\n    return 5  # \x1b[2J\n"})
    shown = shell("recall", "retries", cwd=repo / "src").stdout
    assert "src/a.py:1-2  retries" in shown
    assert r"return 5  # \x1b[2J" in shown
    assert "changed" in shown
    assert "lost 3" in shown
    assert "1 raised" in shell("reconcile", cwd=repo).stdout
    assert "logo.png" in shell("files", cwd=repo).stdout
    assert "watching" in shell("status").stdout
    assert shell.json("recall", "x", cwd=tmp_path, status=2)["error"]["code"] == "not_found"

    other = make_repo(tmp_path / "blog")
    assert shell.json("brain", "add", "notes", other)["state"] == "off"
    assert shell.json("brain", "enable", "notes")["enabled"]
    assert not shell.json("brain", "disable", cwd=other)["enabled"]
    shell("brain", "remove", "notes")
    assert [brain["name"] for brain in shell.json("brain", "list")["brains"]] == ["my-shop"]
    assert "Only an operator" in shell("token", "create", "helper", status=2).stderr
    assert shell("token", "create", "helper", "--operator").stdout.startswith("gdn_")

    assert "already running" in shell("serve", status=2).stderr
    assert shell.json("down") == {"was_running": True}
    assert shell.json("down") == {"was_running": False}


async def test_sigterm_stops_it_in_order_and_its_log_is_json(shell, tmp_path):
    repo = make_repo(tmp_path / "shop", {"a.py": "alpha = 1\n"})
    command = [*shell.command, "serve"]
    with subprocess.Popen(command, env=shell.environment, stderr=subprocess.PIPE) as daemon:
        await until(shell.home.address.exists)
        assert json.loads(shell.home.address.read_text())["pid"] == daemon.pid
        shell("up", repo)
        workers = psutil.Process(daemon.pid).children()
        daemon.send_signal(signal.SIGTERM)
        events = [json.loads(line)["event"] for line in daemon.stderr]
    assert daemon.returncode == 0
    assert "listening" in events
    assert events[-2:] == ["stopping", "stopped"]
    assert workers
    assert not any(worker.is_running() for worker in workers)
    assert not shell.home.address.exists()


def test_bad_settings_stop_the_start_with_their_cause(shell, tmp_path):
    shell.home.settings.write_text("[server]\nprot = 1\n")
    assert "server.prot: unknown key" in shell("up", make_repo(tmp_path / "shop"), status=2).stderr


def test_users_text_cannot_steer_the_terminal():
    assert plain("a\x1b]0;title\x07\r\u202eb\n\tc") == "a\\x1b]0;title\\x07\\r\\u202eb\n\tc"
    assert table(["A", "B"], [["x\ny", "[red]z"]]) == "A     B\nx\\ny  [red]z"


def test_up_mentions_a_stale_instruction(shell, tmp_path):
    repo = make_repo(tmp_path / "shop", {"AGENTS.md": "See `src/a.py`.\n", "src/a.py": "A = 1\n"})
    (repo / "src/a.py").unlink()
    summary, first, _ = shell("up", repo).stdout.splitlines()[-3:]
    assert summary == "AGENTS.md: 1 of 1 checkable line is no longer true."
    assert first.startswith("  AGENTS.md:1: src/a.py is gone")
    (repo / "src/a.py").write_text("A = 1\n")
    assert shell("up", repo).stdout.endswith("AGENTS.md: 1 checkable line, and none is refuted.\n")
