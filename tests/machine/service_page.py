"""docs/service.md, followed under a real systemd. `make test-units` runs this, and `pytest` not.

The tests share one machine, and each takes up where the last left off.
"""

import json
import re

import pytest

from tests.machine.machine import TOP, booted

pytestmark = pytest.mark.timeout(1800)

SETTINGS = "/var/lib/gardener/gardener.toml"
START = "sudo systemctl start gardener"


@pytest.fixture(scope="module")
def ada(tmp_path_factory):
    with booted(tmp_path_factory.mktemp("machine")) as ada:
        ada("chmod 700 ~ && git init -q -b main ~/src/shop && cd ~/src/shop")
        ada("echo 'def refund(order): return order.total' > pay.py && git add pay.py")
        ada("git -c user.name=Ada -c user.email=ada@example.invalid commit -qm Start")
        ada("sudo mkdir /var/cache/gardener")
        ada("sudo cp -r ~/.cache/huggingface/hub /var/cache/gardener")
        yield ada


def commands_under(heading):
    page = (TOP / "docs/service.md").read_text()
    return re.search(rf"(?s)# {heading}\n.*?```sh\n(.*?)```", page)[1].splitlines()


def follow(ada, heading):
    """What the last of the section's commands said. Each must succeed."""
    return [ada(line) for line in commands_under(heading)][-1]


def assert_an_agent_is_served(ada, fact):
    answers = json.loads(ada(f"python3 ~/gardener/tests/machine/agent.py '{fact}'"))
    assert "def refund" in answers["recalled"]
    assert fact in answers["injected"]


def advised(said):
    return re.findall(r"`(.+?)`", said)[-1]


def test_the_system_unit_is_installed(ada):
    ada("cd ~/gardener")
    follow(ada, "Install it")
    assert ada("systemctl is-active gardener") == "active"
    ada("gardenerctl backup /var/lib/gardener/early.db")


def test_a_root_that_the_unit_cannot_see_is_refused_with_the_cause(ada):
    said = ada("gardenerctl brain add shop ~/src/shop", status=2)
    assert "/home/ada is closed to the user gardener" in said
    assert advised(said) == "sudo setfacl -m u:gardener:x /home/ada"
    said = ada("mkdir /tmp/shop && gardenerctl up /tmp/shop", status=2)
    assert "has a /tmp of its own" in said


def test_a_repository_is_added_and_doctor_finds_no_problem(ada):
    said = follow(ada, "Add a repository")
    for finding in ("shop: 1 file in", "MiniLM-L6-v2 loads", "The system unit is active"):
        assert finding in said


def test_connect_through_gardenerctl_says_how_and_issues_no_token(ada):
    assert "GARDENER_TOKEN" in ada("gardenerctl connect claude --brain shop", status=2)
    assert json.loads(ada("gardenerctl token list --json"))["tokens"] == []


def test_an_agent_is_connected_with_the_token_that_was_given(ada):
    assert "claude is connected" in follow(ada, "Connect an agent")
    assert_an_agent_is_served(ada, "Deploys need a ticket from the release manager.")
    (memory,) = json.loads(ada("gardenerctl memory list --json"))["memories"]
    assert memory["author"] == "ada-agents"
    assert "Permission denied" in ada("cat /var/lib/gardener/tokens/operator", status=1)


def test_a_home_that_is_closed_later_is_opened_by_doctors_remedy(ada):
    ada("chmod 700 ~")
    assert "/home/ada is closed to the user gardener" in ada("gardenerctl status")
    checks = json.loads(ada("gardenerctl doctor --json", status=1))["checks"]
    problem = next(each for each in checks if each["level"] == "problem")
    assert "/home/ada is closed to the user gardener" in problem["message"]
    ada(problem["remedy"])
    ada("gardenerctl up ~/src/shop")
    ada("gardenerctl doctor")


def test_it_is_stopped_restored_and_started(ada):
    follow(ada, "Stop, start and restore")
    assert "Deploys need a ticket" in ada("gardener recall deploys ticket")


def test_a_stopped_unit_is_started_only_by_systemd(ada):
    ada("sudo systemctl stop gardener")
    for command in ("gardenerctl status", "gardenerctl up", "gardener status"):
        assert advised(ada(command, status=2)) == START
    ada("sudo test ! -e /var/lib/gardener/daemon.log")


def test_a_token_outlives_the_restore_of_a_backup_from_before_its_project(ada):
    said = ada("gardenerctl restore /var/lib/gardener/early.db")
    assert advised(said) == START
    ada(START)
    ada("gardenerctl up ~/src/shop")
    assert "def refund" in ada("gardener recall refund")


def test_the_journal_shows_why_a_start_failed_among_its_warnings(ada):
    ada("sudo systemctl stop gardener")  # or it would log the bad edit itself
    ada(f"printf '[server]\\nprot = 1\\n' | sudo tee {SETTINGS}")
    ada(START, status=1)
    ada("sudo systemctl disable --now gardener")
    warnings = ada("sudo journalctl -u gardener -p warning -o cat")
    assert "server.prot: unknown key" in warnings
    assert '"listening"' not in warnings
    assert '"listening"' in ada("sudo journalctl -u gardener -p info -o cat")


def test_the_user_unit_serves_an_agent(ada):
    ada("unset GARDENER_URL GARDENER_TOKEN")
    *setting_up, uninstall = commands_under("The user unit")
    for line in setting_up:
        ada(line)
    assert "has stopped" in ada("gardener down")
    ada("gardener up && gardener connect claude")
    assert_an_agent_is_served(ada, "Invoices are archived on the first Monday of each month.")
    said = ada("gardener doctor")
    assert "The user unit is active" in said
    assert "claude is connected" in said
    ada(uninstall)
    assert ada("systemctl --user is-active gardener", status=None) == "inactive"
