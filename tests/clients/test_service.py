import asyncio
import json
import os
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from uuid import uuid4

import pytest

from brains.errors import Conflict, Unavailable
from brains.files.git import Repository
from gardener import lock
from gardener.clients import launch, systemd
from gardener.home import Home
from tests.support import systemctl
from tests.support.daemons import until
from tests.support.repos import make_repo

UNITS = Path(__file__).parents[2] / "systemd"

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="systemd is Linux's")


@pytest.fixture
def manager(tmp_path, monkeypatch):
    """The folder of the stand-in for systemd."""
    for name, value in systemctl.install(tmp_path / "manager").items():
        monkeypatch.setenv(name, value)
    return tmp_path / "manager"


def calls(manager):
    return (manager / "calls").read_text().split()


def test_the_wheel_ships_the_user_unit():
    shipped = Path(systemd.__file__).with_name("gardener.service")
    assert shipped.read_text() == (UNITS / "user/gardener.service").read_text()


def test_once_installed_the_unit_starts_and_stops_the_daemon(manager, shell):
    assert shell.json("service", "install")["unit"] == str(systemd.unit_file())
    assert "enable" in calls(manager)
    assert lock.holder(shell.home) == int((manager / "pid").read_text())

    assert launch.stop(shell.home)
    assert ((manager / "state").read_text(), lock.is_held(shell.home)) == ("inactive", False)
    assert shell.home.stopped.exists()

    assert launch.ensure_running(shell.home)
    assert lock.holder(shell.home) == int((manager / "pid").read_text())

    assert shell.json("service", "uninstall") == {"removed": True}
    assert not systemd.unit_file().exists()
    asyncio.run(until(lambda: not lock.is_held(shell.home)))


def test_a_unit_that_fails_points_to_the_journal(manager, shell):
    systemd.install(shell.home)
    shell.home.settings.write_text("[server]\nprot = 1\n")
    with pytest.raises(Unavailable, match=r"start gardener\.service` failed") as raised:
        launch.ensure_running(shell.home)
    assert "journalctl --user" in raised.value.hint


@pytest.mark.parametrize("absent", ["session", "systemctl"])
def test_without_systemd_it_says_so_and_writes_nothing(manager, tmp_path, monkeypatch, absent):
    (manager / "no-session").touch()
    if absent == "systemctl":
        monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Unavailable, match="no systemd user session"):
        systemd.install(Home.at(tmp_path))
    assert not systemd.unit_file().exists()


def test_the_unit_serves_one_home_and_only_while_systemd_answers(manager, tmp_path):
    home, other = Home.at(tmp_path / "a"), Home.at(tmp_path / "ab")
    systemd.install(home)
    assert (systemd.manages(home), systemd.manages(other)) == (True, False)
    launch.stop(other)
    assert "stop" not in calls(manager)
    for change in (systemd.install, systemd.uninstall):
        with pytest.raises(Conflict, match="another home"):
            change(other)
    (manager / "no-session").touch()
    assert not systemd.manages(home)


def test_a_unit_copied_by_hand_serves_the_default_home(manager, tmp_path, monkeypatch):
    for name in ("GARDENER_HOME", "XDG_STATE_HOME"):
        monkeypatch.delenv(name, raising=False)
    systemd.unit_file().parent.mkdir(parents=True)
    shutil.copy(UNITS / "user/gardener.service", systemd.unit_file())
    assert systemd.is_installed(Home.from_environment())
    assert not systemd.is_installed(Home.at(tmp_path))


def test_paths_and_overrides_stay_text_in_the_unit(manager, monkeypatch):
    monkeypatch.setattr(sys, "executable", "/opt/my $env/python")
    monkeypatch.setenv("GARDENER_LEDGER__MEMBER", "a\nExecStartPre=/bin/false")
    monkeypatch.setenv("GARDENER_TOKEN", "a secret")
    systemd.install(home := Home.at(Path('/srv/100% "mine"')))
    text = systemd.unit_file().read_text()
    assert 'ExecStart=":/opt/my $env/python" -P -m gardener serve\n' in text
    assert 'Environment="GARDENER_HOME=/srv/100%% \\x22mine\\x22"\n' in text
    assert 'Environment="GARDENER_LEDGER__MEMBER=a\\x0aExecStartPre=/bin/false"\n' in text
    assert "a secret" not in text
    assert systemd.unit_file().stat().st_mode & 0o077 == 0
    assert systemd.is_installed(home)


def test_down_does_not_claim_to_have_stopped_another_users_daemon(tmp_path, monkeypatch):
    monkeypatch.setenv("GARDENER_URL", "http://gardener.invalid")
    with pytest.raises(Conflict, match="not this user's to stop"):
        launch.stop(Home.at(tmp_path))


def test_no_command_starts_a_daemon_in_the_system_units_home(manager, shell, tmp_path):
    repo = make_repo(tmp_path / "shop")
    assert "Start it with `gardener up`." in shell("status", status=2).stderr
    systemctl.install_system_unit(manager, shell.home)
    for command in (["status"], ["up", repo], ["brain", "add", repo], ["brain", "enable", "shop"]):
        assert "`sudo systemctl start gardener`" in shell(*command, status=2).stderr
    assert not shell.home.log.exists()
    assert not systemd.system_unit_runs(Home.at(tmp_path))


@pytest.mark.parametrize("journal", [True, False])
def test_lines_carry_their_priority_only_into_the_journal(shell, tmp_path, journal):
    def lines_of_a_run():
        with (log := tmp_path / "log").open("w") as stream:
            named = log.stat() if journal else tmp_path.stat()
            told = shell.environment | {"JOURNAL_STREAM": f"{named.st_dev}:{named.st_ino}"}
            with subprocess.Popen([*shell.command, "serve"], env=told, stderr=stream) as daemon:
                asyncio.run(until(lambda: shell.home.address.exists() or daemon.poll()))
                daemon.terminate()
        return log.read_text().splitlines()

    last = lines_of_a_run()[-1]
    assert last.startswith("<6>{" if journal else "{")
    assert json.loads(last.removeprefix("<6>"))["event"] == "stopped"
    shell.home.settings.write_text("[server]\nprot = 1\n")
    said = lines_of_a_run()
    assert "server.prot: unknown key" in said[0]
    assert {line.startswith("<3>") for line in said} == {journal}


def test_a_notify_socket_hears_of_readiness_the_watchdog_and_the_stop(shell):
    address = uuid4().hex
    told = {"NOTIFY_SOCKET": f"@{address}", "WATCHDOG_USEC": "300000"}
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notices:
        notices.bind(f"\0{address}")
        notices.settimeout(120)
        with subprocess.Popen([*shell.command, "serve"], env=shell.environment | told) as daemon:
            try:
                assert notices.recv(100) == b"READY=1"
                assert shell.home.address.exists()
                assert [notices.recv(100) for _ in range(3)] == [b"WATCHDOG=1"] * 3
            finally:
                daemon.terminate()
            assert (
                next(each for each in iter(lambda: notices.recv(100), None) if b"DOG" not in each)
                == b"STOPPING=1"
            )
    assert daemon.returncode == 0


@pytest.mark.skipif(os.getuid() != 0, reason="only root can give a repository to another user")
def test_the_system_units_environment_lets_git_read_another_users_repository(tmp_path, monkeypatch):
    repo = make_repo(tmp_path / "shop", {"a.py": "x = 1\n"})
    for place in (repo, repo / ".git"):
        os.chown(place, 12345, 12345)
    for name in ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"):
        monkeypatch.setenv(name, os.devnull)
    monkeypatch.setenv("GIT_CONFIG_COUNT", "0")
    assert Repository.containing(repo) is None
    for line in (UNITS / "system/gardener.service").read_text().splitlines():
        if line.startswith("Environment="):
            for assignment in shlex.split(line.partition("=")[2]):
                monkeypatch.setenv(*assignment.split("=", 1))
    assert Repository.containing(repo).top == repo
