"""Unattended review, by the command and by the daemon, with small programs as the reviewers."""

import asyncio
import json
import os
import sys

import psutil
import pytest

from gardener.clients.reviewers import TIME_LIMIT_S
from tests.support.daemons import until
from tests.support.repos import git, make_repo, write

B = "/v1/brains/shop"
CODE = "PAGE_SIZE = 50\nRETRY_LIMIT = 3\n\n\ndef fetch(url):\n    return url\n"
CHANGED = "PAGE_SIZE = 100\nRETRY_LIMIT = 7\n\n\ndef fetch(url):\n    return url.strip()\n"
TEXTS = {
    "size": "`PAGE_SIZE` in net.py is 50.",
    "retry": "`RETRY_LIMIT` in net.py is 3.",
    "fetch": "Fetching hands back the address that it was given.",
    "taste": "Nobody here likes deep inheritance.",
}
NEW_SIZE = "`PAGE_SIZE` in net.py is 100."
# It keeps each task, does what `then` holds, and prints `output`.
PROGRAM = """\
import json, os, pathlib, subprocess, sys, time
here, task = pathlib.Path(__file__).parent, sys.stdin.read()
with open(here / "tasks", "a") as tasks:
    print(json.dumps(task), file=tasks)
exec((here / "then").read_text())
print((here / "output").read_text())
"""
HANG = """\
child = subprocess.Popen(["sleep", "600"], start_new_session=True)
(here / "pids.new").write_text(f"{os.getpid()} {child.pid}")
(here / "pids.new").rename(here / "pids")
time.sleep(600)
"""


class Reviewed:
    """A brain with two refuted memories, a touched one and an unchecked one, and a reviewer."""

    def __init__(self, garden, shell, folder):
        self.garden, self.shell, self.bin = garden, shell, folder / "bin"
        self.folder = make_repo(folder / "shop", {"net.py": CODE, "notes.txt": "Flat is best.\n"})
        write(self.bin, {"claude": f"#!{sys.executable}\n{PROGRAM}", "tasks": ""})
        (self.bin / "claude").chmod(0o700)
        self.says()

    async def start(self):
        await self.garden.start()
        await self.garden.add("shop", self.folder)
        self.ids = {}
        for name, text in TEXTS.items():
            anchors = ["net.py::fetch"] * (name == "fetch")
            memory = await self.garden.remember("shop", text, *anchors, client=self.garden.agent)
            self.ids[name] = memory["id"]
        write(self.folder, {"net.py": CHANGED})

    def verdict(self, name, verdict, evidence="net.py:1", **more):
        fields = {"verdict": verdict, "reason": "I read it.", "evidence": [evidence], **more}
        return json.dumps({"id": self.ids.get(name, name), **fields})

    def says(self, *lines, then=""):
        write(self.bin, {"output": "\n".join(lines), "then": then})

    @property
    def tasks(self):
        return [json.loads(line) for line in (self.bin / "tasks").read_text().splitlines()]

    async def command(self, *options, status=0):
        words = ["review", "--agent-command", self.bin / "claude", *options]
        return await asyncio.to_thread(self.shell, *words, cwd=self.folder, status=status)

    async def outcomes(self, *options):
        report = json.loads((await self.command("--json", *options)).stdout)
        names = {id: name for name, id in self.ids.items()}
        return {names[each["id"]]: each["outcome"] for each in report["results"]}

    async def memory(self, name):
        return await self.garden.call("GET", f"{B}/memories/{self.ids[name]}")

    async def events(self):
        paths = (f"{B}/memories/{id}/history" for id in self.ids.values())
        events = [e for path in paths for e in (await self.garden.call("GET", path))["events"]]
        assert events
        return [event for event in events if event["actor"] == "gardener-reviewer"]

    async def turn_on(self, **settings):
        await self.garden.call("PATCH", B, {"reviewer": "claude", **settings})

    async def reconcile(self):
        """Returns once the review that follows, if any, is over."""
        await self.garden.call("POST", f"{B}/reconcile")
        await until(lambda: self.garden.daemon.reviews.phase == "idle")

    async def failure(self):
        await self.garden.supervisor("shop").alerts.flush()
        alerts = await self.garden.alerts("shop")
        return "".join(each["message"] for each in alerts if each["kind"] == "review_failed")

    async def hanging(self):
        await until((self.bin / "pids").exists)
        return [psutil.Process(int(pid)) for pid in (self.bin / "pids").read_text().split()]


@pytest.fixture
async def reviewed(garden, shell, tmp_path, monkeypatch):
    reviewed = Reviewed(garden, shell, tmp_path)
    monkeypatch.setenv("PATH", f"{reviewed.bin}{os.pathsep}{os.defpath}")
    await reviewed.start()
    return reviewed


def have_ended(processes):
    try:
        return all(not p.is_running() or p.status() == psutil.STATUS_ZOMBIE for p in processes)
    except psutil.NoSuchProcess:
        return False


async def test_verdicts_confirm_correct_and_retire_and_can_be_undone(reviewed):
    reviewed.says(
        "Here is what I found:",
        reviewed.verdict("size", "false", text=NEW_SIZE),
        reviewed.verdict("retry", "false", "net.py:2"),
        reviewed.verdict("fetch", "true", "net.py::fetch"),
        reviewed.verdict("taste", "unsure"),
    )
    tried = await reviewed.outcomes("--dry-run", "--limit", 3)
    assert tried == {"size": "corrected", "retry": "retired", "fetch": "confirmed"}
    assert await reviewed.events() == []

    done = await reviewed.command()
    assert "about 4 statements" in done.stderr
    assert "1 confirmed, 1 corrected, 1 retired, 1 left." in done.stdout
    shown = [json.loads(line) for line in reviewed.tasks[-1].splitlines() if line.startswith("{")]
    assert [each["statement"] for each in shown[2:]] == [TEXTS["fetch"], TEXTS["taste"]]
    [size] = [each for each in shown if each["id"] == reviewed.ids["size"]]
    assert (size["suggestion"], size["hits"][0]["place"]) == (NEW_SIZE, "net.py:1")

    size = await reviewed.memory("size")
    assert (size["text"], size["author"], size["authority"]) == (NEW_SIZE, "gardener-reviewer", 3)
    assert (await reviewed.memory("fetch"))["support"] == "supported"
    assert (await reviewed.memory("retry"))["status"] == "archived"
    assert [(each["reason"], each["evidence"]) for each in await reviewed.events()] == [
        ("I read it.", [place]) for place in ("net.py:1", "net.py:2", "net.py::fetch")
    ]
    await reviewed.garden.call("POST", f"{B}/memories/{reviewed.ids['retry']}/undo")
    assert (await reviewed.memory("retry"))["status"] == "active"


async def test_it_has_only_an_agents_rights(reviewed):
    await reviewed.garden.call("POST", f"{B}/memories/{reviewed.ids['size']}/pin")
    reviewed.says(reviewed.verdict("size", "false"), reviewed.verdict("taste", "false"))
    outcomes = await reviewed.outcomes()
    assert outcomes["size"] == outcomes["taste"] == "proposed"
    assert {(await reviewed.memory(name))["status"] for name in TEXTS} == {"active"}
    for method, path, body in ("POST", f"{B}/reviews", {}), ("PATCH", B, {"reviewer": "claude"}):
        assert (await reviewed.garden.agent.request(method, path, json=body)).status_code == 403


async def test_a_reviewer_that_misbehaves_changes_nothing(reviewed):
    reviewed.says(
        '{"verdict": ',
        '["verdict"]',
        "[" * 5000 + '"verdict"',
        json.dumps({"id": [], "verdict": "true"}),
        reviewed.verdict("size", "false", "net.py:7"),
        reviewed.verdict("retry", "false", "../elsewhere.py:1"),
        reviewed.verdict("fetch", "true"),
        reviewed.verdict("fetch", "false"),
        reviewed.verdict("taste", "maybe"),
        then="print(task)",
    )
    assert "5 dropped, 0 left" in (await reviewed.command()).stdout

    reviewed.says(reviewed.verdict("taste", "true"), reviewed.verdict("fetch", "true"))
    assert "2 dropped, 2 left" in (await reviewed.command("--limit", 2)).stdout

    crash = f"print({reviewed.verdict('size', 'false')!r}); sys.exit('No credit is left.')"
    reviewed.says(then=crash)
    assert "No credit is left." in (await reviewed.command(status=2)).stderr
    reviewed.says(then="print('x' * 9_000_000)")
    assert "more than 8 MiB" in (await reviewed.command(status=2)).stderr
    assert await reviewed.events() == []


async def test_a_verdict_is_dropped_if_its_memory_or_its_code_changed_meanwhile(reviewed):
    garden = reviewed.garden
    review = await garden.call("POST", f"{B}/reviews", {})
    await garden.call("POST", f"{B}/memories/{reviewed.ids['retry']}/verify")
    write(reviewed.folder, {"notes.txt": "Deep is best.\n"})
    lines = [
        reviewed.verdict("retry", "false"),
        reviewed.verdict("taste", "true", "notes.txt:1"),
        reviewed.verdict("fetch", "true"),
    ]
    path, body = f"{B}/reviews/{review['id']}", {"verdicts": list(map(json.loads, lines))}
    counts = (await garden.call("POST", path, body))["counts"]
    assert (counts["dropped"], counts["confirmed"], len(await reviewed.events())) == (2, 1, 1)
    assert (await garden.operator.post(path, json=body)).status_code == 404


@pytest.mark.parametrize("file", ["AGENTS.md", "memory-bank/paging.md"])
async def test_for_a_file_it_prints_the_edit_and_writes_nothing(reviewed, file):
    old = "The default for `PAGE_SIZE` in net.py is 50.\n"
    write(reviewed.folder, {"net.py": CODE, file: old})
    git(reviewed.folder, "add", ".")
    git(reviewed.folder, "commit", "-m", "Say how large a page is")
    write(reviewed.folder, {"net.py": CHANGED})
    await reviewed.garden.call("POST", f"{B}/reconcile")
    answer = f"""\
[id] = [json.loads(line)["id"] for line in task.splitlines() if '"written_in"' in line]
print({reviewed.verdict("ID", "false", text=NEW_SIZE)!r}.replace("ID", id))
"""
    reviewed.says(then=answer)
    printed = (await reviewed.command()).stdout
    assert f"{file}:1\n  - {old}  + {NEW_SIZE}\n" in printed
    assert "1 for you to edit" in printed
    assert (reviewed.folder / file).read_text() == old


async def test_a_reviewer_fires_no_hook_and_starts_no_review(reviewed):
    await reviewed.garden.remember("shop", "Never log a card number.", kind="constraint")
    event = {"hook_event_name": "SessionStart", "session_id": "s", "cwd": str(reviewed.folder)}
    hook = ["hook", "--deadline-ms", "60000"]
    inside = f"""\
def run(*words):
    command = [*{reviewed.shell.command}, *words]
    done = subprocess.run(command, input={json.dumps(event)!r}, text=True, capture_output=True)
    return done.stdout + done.stderr
(here / "inside").write_text(run(*{hook}) + run("review", "--agent", "claude"))
"""
    reviewed.says(then=inside)
    await reviewed.command()
    assert (reviewed.bin / "inside").read_text() == "A reviewer cannot start a review.\n"
    outside = await asyncio.to_thread(reviewed.shell, *hook, input=json.dumps(event))
    assert "card number" in outside.stdout


async def test_a_command_that_is_stopped_ends_its_reviewer(reviewed):
    reviewed.says(then=HANG)
    running = asyncio.create_task(reviewed.command(status=2))
    processes = await reviewed.hanging()
    processes[0].parent().terminate()
    assert "nothing was changed" in (await running).stderr
    await until(lambda: have_ended(processes))


async def test_the_daemon_reviews_once_it_is_told_to_and_keeps_count_over_a_restart(reviewed):
    garden = reviewed.garden
    reviewed.says(reviewed.verdict("size", "false", text=NEW_SIZE))
    await reviewed.reconcile()
    await reviewed.turn_on()
    await garden.call("POST", f"{B}/lease", {})
    await reviewed.reconcile()
    assert reviewed.tasks == []

    await garden.call("DELETE", f"{B}/lease")
    await reviewed.reconcile()
    assert (await reviewed.memory("size"))["text"] == NEW_SIZE
    await reviewed.reconcile()
    assert len(reviewed.tasks) == 1

    write(reviewed.folder, {"net.py": CODE.replace("50", "200").replace("3", "7")})
    await reviewed.reconcile()
    assert reviewed.ids["size"] in reviewed.tasks[1]
    assert reviewed.ids["taste"] not in reviewed.tasks[1]

    await garden.stop()
    await garden.start()
    write(reviewed.folder, {"net.py": CODE.replace("50", "300")})
    await reviewed.reconcile()
    assert len(reviewed.tasks) == 2
    await reviewed.turn_on(reviews_per_day=3)
    await reviewed.reconcile()
    assert len(reviewed.tasks) == 3


async def test_verdicts_wait_for_a_lease_that_was_taken_meanwhile(reviewed, advance):
    garden = reviewed.garden
    wait = "while not (here / 'go').exists(): time.sleep(0.01)"
    reviewed.says(reviewed.verdict("retry", "false"), then=wait)
    await reviewed.turn_on()
    await garden.call("POST", f"{B}/reconcile")
    await until(lambda: reviewed.tasks)
    await garden.call("POST", f"{B}/lease", {})
    (reviewed.bin / "go").touch()
    await until(lambda: garden.daemon.reviews.phase == "yielding")
    assert await reviewed.events() == []
    await garden.call("DELETE", f"{B}/lease")
    await advance(5)
    await until(reviewed.events)


async def test_a_failure_is_an_alert_until_a_review_succeeds(reviewed, advance):
    await reviewed.turn_on(reviews_per_day=3)
    reviewed.says(then=HANG)
    await reviewed.garden.call("POST", f"{B}/reconcile")
    processes = await reviewed.hanging()
    assert await reviewed.garden.finds("shop", "PAGE_SIZE") == ["net.py"]
    await advance(TIME_LIMIT_S + 1)
    assert "stopped after 15 minutes" in await until(reviewed.failure)
    await until(lambda: have_ended(processes))

    reviewed.says("I would rather not.")
    await reviewed.reconcile()
    assert "gave no verdict" in await reviewed.failure()
    assert await reviewed.events() == []

    await reviewed.turn_on(reviews_per_day=9)
    reviewed.says(reviewed.verdict("fetch", "true"))
    await reviewed.reconcile()
    assert (await reviewed.failure(), len(await reviewed.events())) == ("", 1)


async def test_a_daemon_that_stops_ends_its_reviewer(reviewed):
    await reviewed.turn_on()
    reviewed.says(then=HANG)
    await reviewed.garden.call("POST", f"{B}/reconcile")
    processes = await reviewed.hanging()
    await reviewed.garden.stop()
    await until(lambda: have_ended(processes))


async def test_settings_that_lie_in_a_watched_tree_start_no_reviewer(reviewed):
    settings = reviewed.garden.home.settings
    settings.symlink_to(settings.rename(reviewed.folder / "gardener.toml"))
    await reviewed.turn_on()
    await reviewed.reconcile()
    assert "`reviewer` is ignored" in await reviewed.failure()
    assert reviewed.tasks == []
