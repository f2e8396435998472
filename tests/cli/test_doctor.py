import asyncio
import os
import pwd
import shlex
import socket
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from brains.clock import utc_now
from brains.errors import InvalidInput
from gardener.cli import doctor
from gardener.cli.connect import connect
from gardener.clients import systemd
from gardener.daemon.brain_config import check_roots
from gardener.home import Home
from tests.support import systemctl
from tests.support.repos import make_repo


@pytest.fixture
async def shop(garden, tmp_path, monkeypatch):
    """A healthy brain in a running daemon, which the commands of this process reach."""
    variables = systemctl.install(tmp_path / "manager")
    variables |= {"GARDENER_HOME": garden.home.data, "CODEX_HOME": tmp_path / "codex"}
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    await garden.start()
    await garden.add("shop", repo := make_repo(tmp_path / "shop", {"src/a.py": "alpha = 1\n"}))
    await garden.remember("shop", "Deploys need a ticket.")
    return repo


async def findings(garden, level):
    found = await asyncio.to_thread(list, doctor.examine(garden.home))
    return [each for each in found if each.level == level]


async def the_problem(garden, check):
    (problem,) = await findings(garden, "problem")
    assert problem.check == check
    return problem


async def apply_remedy(garden, problem):
    """Runs the remedy as it is printed."""
    gardener = f'gardener() {{ {shlex.quote(sys.executable)} -m gardener "$@"; }}'
    command = ["sh", "-c", f"{gardener}; {problem.remedy}"]
    await asyncio.to_thread(subprocess.run, command, check=True, stdin=subprocess.DEVNULL)
    assert await findings(garden, "problem") == []


async def test_a_healthy_set_up_has_no_problem_with_or_without_the_daemon(garden, shop):
    await asyncio.to_thread(connect, "claude", "shop", yes=True)
    healthy = {"settings", "roots", "model", "ledger", "clients"}
    assert {each.check for each in await findings(garden, "ok")} >= healthy | {"daemon"}
    await garden.stop()
    assert {each.check for each in await findings(garden, "ok")} >= healthy
    assert await findings(garden, "problem") == []


def test_the_command_exits_1_on_a_problem_and_starts_nothing(shell):
    shell.home.settings.write_text("[tending]\ndebounce = 1\n")
    before = set(shell.home.data.rglob("*"))
    said = shell("doctor", status=1).stdout
    assert "tending.debounce: unknown key" in said
    assert f"${{EDITOR:-vi}} {shell.home.settings}" in said
    assert set(shell.home.data.rglob("*")) == before


async def test_a_daemon_from_before_an_upgrade(garden, shop, monkeypatch):
    monkeypatch.setattr(doctor, "version", lambda _: "99.0")
    problem = await the_problem(garden, "daemon")
    assert "99.0 is installed" in problem.message
    assert problem.remedy == "gardener down && gardener up"


async def test_a_missing_root(garden, shop):
    await garden.stop()
    shop.rename(shop.with_name("moved"))
    assert "gardener brain remove shop" in (await the_problem(garden, "roots")).remedy


@contextmanager
def as_nobody():
    os.seteuid(pwd.getpwnam("nobody").pw_uid)
    try:
        yield
    finally:
        os.seteuid(0)


@pytest.mark.skipif(os.getuid() != 0, reason="only root can act as another user")
@pytest.mark.parametrize(
    ("closed", "mode", "remedy"),
    [
        ("ada", 0o700, "sudo setfacl -m u:nobody:x {}"),
        ("ada/shop", 0o711, "sudo setfacl -R -m u:nobody:rX -m d:u:nobody:rX {}"),
        ("ada/shop", 0o744, "sudo setfacl -R -m u:nobody:rX -m d:u:nobody:rX {}"),
    ],
)
def test_a_root_that_is_closed_to_the_daemons_user(closed, mode, remedy):
    with tempfile.TemporaryDirectory() as name:  # only its owner can reach `tmp_path`
        top = Path(name).resolve()
        (root := top / "ada/shop").mkdir(parents=True)
        (home := Home.at(top / "home")).create()
        settings = (
            f'[server]\nport = 0\n[embedding]\nenabled = false\n[brains.shop]\nroots = ["{root}"]\n'
        )
        home.settings.write_text(settings)
        for place in (top, *top.rglob("*")):
            place.chmod(0o755)
        (top / closed).chmod(mode)
        with as_nobody():
            found = next(each for each in doctor.examine(home) if each.level == "problem")
            with pytest.raises(InvalidInput) as refused:
                check_roots([str(root)], force=False)
    for message in (found.message, refused.value.message):
        assert f"{top / closed} is closed to the user nobody" in message
    assert found.remedy == remedy.format(top / closed)
    assert found.remedy in refused.value.hint


async def test_the_system_units_remedies_are_for_its_operator(garden, shop, tmp_path):
    systemctl.install_system_unit(tmp_path / "manager", garden.home, "active")
    assert "The system unit is active." in [each.message for each in await findings(garden, "ok")]
    assert "clients" not in [each.check for each in await findings(garden, "note")]
    (garden.home.tokens / "operator").chmod(0o644)
    remedy = (await the_problem(garden, "tokens")).remedy
    assert remedy.startswith(f"sudo -u {pwd.getpwuid(os.getuid()).pw_name} chmod ")
    (garden.home.tokens / "operator").chmod(0o600)

    systemctl.install_system_unit(tmp_path / "manager", garden.home, "inactive")
    outside = await the_problem(garden, "service")
    assert outside.remedy == "gardenerctl down && sudo systemctl start gardener"
    await garden.stop()
    assert (await findings(garden, "note"))[-1].remedy == "sudo systemctl start gardener"


async def test_a_repository_that_git_refuses(garden, shop):
    await garden.stop()
    (shop / ".git/config").write_text("[broken")
    assert f"git -C {shop} status" in (await the_problem(garden, "roots")).remedy


async def test_too_few_watches(garden, shop, tmp_path, monkeypatch):
    (tmp_path / "max_user_watches").write_text("1\n")
    (tmp_path / "max_user_instances").write_text("128\n")
    monkeypatch.setattr(doctor, "INOTIFY_LIMITS", tmp_path)
    assert "fs.inotify.max_user_watches=524288" in (await the_problem(garden, "inotify")).remedy


async def test_a_model_that_does_not_load(garden, shop, tmp_path, monkeypatch):
    await garden.stop()
    (tmp_path / "model.onnx").write_text("cut short")
    monkeypatch.setenv("GARDENER_EMBEDDING__ENABLED", "true")
    monkeypatch.setenv("GARDENER_EMBEDDING__MODEL", str(tmp_path))
    assert "[embedding] model" in (await the_problem(garden, "model")).remedy


@pytest.mark.parametrize("fault", ["damaged", "deleted"])
async def test_a_lost_ledger_is_fixed_by_the_command_given(garden, shop, fault):
    garden.daemon.services.ledger.backups.take("daily", "a", utc_now())
    await garden.stop()
    garden.home.ledger.unlink()
    if fault == "damaged":
        garden.home.ledger.write_text("not a database " * 100)
    await apply_remedy(garden, await the_problem(garden, "ledger"))
    await garden.start()
    assert (await garden.call("GET", "/v1/brains/shop/memories"))["total"] == 1


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ("UPDATE audit SET actor = 'eve' WHERE sequence = 2", "Audit row 2"),
        ("UPDATE schema_version SET version_num = '9999'", "newer Gardener"),
    ],
)
async def test_a_ledger_that_something_else_wrote(garden, shop, change, said):
    await garden.stop()
    with closing(sqlite3.connect(garden.home.ledger)) as connection, connection:
        connection.execute(change)
    assert said in (await the_problem(garden, "ledger")).message


async def test_tokens_that_others_can_read(garden, shop):
    (garden.home.tokens / "operator").chmod(0o644)
    await apply_remedy(garden, await the_problem(garden, "tokens"))


async def test_a_port_that_is_taken(garden, shop, monkeypatch):
    await garden.stop()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        monkeypatch.setenv("GARDENER_SERVER__PORT", str(taken.getsockname()[1]))
        assert "[server] port" in (await the_problem(garden, "daemon")).remedy


async def test_a_unit_that_failed_or_is_of_another_installation(
    garden, shop, tmp_path, monkeypatch
):
    systemd.install(garden.home)
    (tmp_path / "manager/state").write_text("failed")
    assert "journalctl --user" in (await the_problem(garden, "service")).remedy
    monkeypatch.setattr(sys, "executable", os.devnull)
    assert "gardener service install" in (await the_problem(garden, "service")).remedy


@pytest.mark.parametrize("fault", ["revoked", "hooks gone"])
async def test_a_client_that_cannot_get_through(garden, shop, fault):
    await asyncio.to_thread(connect, "claude", "shop", yes=True)
    if fault == "revoked":
        await garden.call("DELETE", "/v1/tokens/claude-shop")
    else:
        (shop / ".claude/settings.local.json").unlink()
    await apply_remedy(garden, await the_problem(garden, "clients"))


async def test_another_users_daemon_is_only_asked(garden, shop, monkeypatch):
    monkeypatch.setenv("GARDENER_URL", garden.daemon.url)
    assert [each.check for each in await findings(garden, "ok")] == ["daemon"]
    monkeypatch.setenv("GARDENER_TOKEN", "a wrong one")
    assert "GARDENER_TOKEN" in (await the_problem(garden, "daemon")).remedy
