"""A passing failure passes, with no read and no patrol; and one file never costs the others."""

import os
import shutil
import threading

import pytest

from brains.anchors.checker import FreshnessChecker
from brains.callers import DAEMON
from brains.files.listing import Walk
from brains.files.roots import FileKey
from brains.index import parsing
from brains.index.index import Index
from gardener.daemon.restless import READ_EVERY_S, REST_S
from gardener.watch import watchers
from tests.support import readers as faulty
from tests.support.daemons import until
from tests.support.repos import git, make_repo, write

BACKENDS = ["inotify", "watchfiles", "polling"]
B = "/v1/brains/shop"
ALPHA = "def alpha():\n    return 1\n"
LOG = "".join(f"request {number} was served in time\n" for number in range(5000))


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "shop", {"a.py": ALPHA})


async def freshness(garden, memory):
    return (await garden.call("GET", f"{B}/memories/{memory['id']}"))["freshness"]


async def test_a_worker_that_is_killed_or_stopped_fails_no_file(garden, repo, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.getcwd())
    monkeypatch.setattr(parsing, "prepare", faulty.prepare_or_fail)
    garden.own_workers = True
    await garden.start()
    await garden.add("shop", repo)
    for name in ("SIGKILL", "SIGSTOP"):
        write(repo, {"note.txt": f"once {name} {repo.parent / name}"})
        assert await garden.finds("shop", name) == ["note.txt"]
        assert (repo.parent / name).exists()


@pytest.mark.parametrize("restart", [False, True])
async def test_a_file_saved_during_an_upgrade_is_read_after_it(garden, repo, monkeypatch, restart):
    half_done = write(repo.parent / "packages", {"tree_sitter_go.py": "import not_yet_there"})
    monkeypatch.setenv("PYTHONPATH", str(half_done))
    garden.own_workers = True
    await garden.start()
    await garden.add("shop", repo)
    write(repo, {"b.go": "package b\n\nfunc Beta() {}\n"})
    assert await garden.finds("shop", "alpha") == ["a.py"]
    assert (await garden.status("shop"))["failed_files"] == 1
    assert "files that are left out: 1." in str((await garden.recall("shop", "Beta"))["notes"])

    if restart:
        await garden.stop()
    shutil.rmtree(half_done)
    if restart:
        await garden.start()
    supervisor = garden.supervisor("shop")
    await until(lambda: supervisor.live and not supervisor.live.index.states["failed"])
    assert await garden.finds("shop", "Beta") == ["b.go"]


@pytest.mark.parametrize("backend", [*BACKENDS, "cold"])
async def test_a_root_that_comes_back_is_noticed_with_no_read(garden, repo, backend, advance):
    async def reported_lost():
        await supervisor.alerts.flush()
        return "root_unreachable" in [alert["kind"] for alert in await garden.alerts("shop")]

    cold = backend == "cold"
    await garden.start(f'[tending]\nbackend = "{"auto" if cold else backend}"\n')
    await garden.add("shop", repo)
    supervisor = garden.supervisor("shop")
    away = repo.rename(repo.with_name("away"))
    await supervisor.patrol()
    assert await reported_lost()
    if cold:
        supervisor.evict()
        await until(lambda: supervisor.live is None)

    write(away, {"b.py": "beta = 1\n"}).rename(repo)
    await advance(2)
    await until(lambda: supervisor.stats.files == 2)
    await until(lambda: supervisor.state == ("cold" if cold else "watching"))
    assert supervisor.watcher == (None if cold else backend)
    assert not await reported_lost()


async def test_a_root_that_is_replaced_under_a_scan_fails_no_read(garden, repo, monkeypatch):
    await garden.start()
    await garden.add("shop", repo)
    successors, confirm = [write(repo.with_name("new"), {"b.py": "beta = 1\n"})], Walk.confirm_root

    def replace_first(self):
        if successors:
            repo.rename(repo.with_name("old"))
            successors.pop().rename(repo)
        confirm(self)

    monkeypatch.setattr(Walk, "confirm_root", replace_first)
    await garden.call("POST", f"{B}/ingest")
    assert await garden.finds("shop", "beta") == ["b.py"]


async def test_a_root_that_is_away_for_one_batch_fails_no_tick(garden, repo, monkeypatch):
    await garden.start()
    await garden.add("shop", repo)
    apply = Index.apply

    def while_away(self, batch):
        monkeypatch.setattr(Index, "apply", apply)
        away = repo.rename(repo.with_name("away"))
        try:
            return apply(self, batch)
        finally:
            away.rename(repo)

    monkeypatch.setattr(Index, "apply", while_away)
    write(repo, {"b.py": "beta = 1\n"})
    stats = garden.supervisor("shop").stats
    await until(lambda: stats.files == 2)
    assert {outcome for _, outcome in +stats.ticks} == {"ok"}
    assert await garden.finds("shop", "beta") == ["b.py"]


async def test_a_watcher_that_could_not_start_is_tried_again(garden, repo, monkeypatch, advance):
    await garden.start()
    with monkeypatch.context() as fault:
        fault.setattr(watchers, "start_watcher", lambda *_: 1 / 0)
        await garden.call("POST", "/v1/brains", {"name": "shop", "roots": [str(repo)]})
        await garden.call("PATCH", B, {"enabled": True})
        supervisor = garden.supervisor("shop")
        await until(lambda: supervisor.state == "degraded" and supervisor.stats.files)
    await advance(1)
    await until(lambda: supervisor.state == "watching")


async def append(garden, file, advance, seconds, every_s=2):
    for _ in range(0, seconds, every_s):
        with file.open("a") as stream:
            stream.write("another request was served\n")
        await garden.recall("shop", "alpha")
        await advance(every_s)


@pytest.mark.parametrize("backend", BACKENDS)
async def test_a_log_that_never_rests_costs_only_what_cites_it(garden, repo, backend, advance):
    write(repo, {"server.log": LOG, "b.py": "def beta():\n    return 2\n"})
    await garden.start(f'[tending]\nbackend = "{backend}"\nbarrier_timeout_ms = 600000\n')
    await garden.add("shop", repo)
    on_log = await garden.remember("shop", "Requests are logged.", "server.log:1-3")
    on_alpha = await garden.remember("shop", "It returns one.", "a.py::alpha")
    on_beta = await garden.remember("shop", "It returns two.", "b.py::beta")
    supervisor, log = garden.supervisor("shop"), repo / "server.log"
    await append(garden, log, advance, 14)
    (repo / "b.py").unlink()

    verdicts = [await freshness(garden, each) for each in (on_log, on_alpha, on_beta)]
    assert verdicts == ["unknown", "fresh", "missing"]
    await append(garden, log, advance, 2)
    assert "server.log never rests" in str((await garden.status("shop"))["notes"])
    answer = await garden.recall("shop", "served")
    assert (answer["up_to_date"], answer["pending_files"]) == (False, 0)
    assert "as last read: server.log" in answer["notes"][0]
    assert answer["hits"][0]["path"] == "server.log"

    parsed, index = supervisor.stats.files_parsed, supervisor.live.index
    before = index.files[FileKey("shop", "server.log")]
    await append(garden, log, advance, 2 * READ_EVERY_S)
    await until(lambda: index.files[FileKey("shop", "server.log")].digest != before.digest)
    assert supervisor.stats.files_parsed == parsed  # by ticks, which barriers wait for
    assert [alert["kind"] for alert in await until(lambda: garden.alerts("shop"))] == [
        "stale_memory"
    ]

    with log.open("a") as stream:
        stream.write("goodbye\n")

    async def has_rested():
        await advance(REST_S)
        return (await garden.recall("shop", "goodbye"))["up_to_date"]

    await until(has_rested)
    assert await garden.finds("shop", "goodbye") == ["server.log"]
    assert await freshness(garden, on_log) == "fresh"
    assert "never rests" not in str((await garden.status("shop"))["notes"])


async def test_a_small_file_that_is_written_now_and_then_stays_current_and_stops_no_reconcile(
    garden, repo, advance
):
    write(repo, {"pulse.txt": "alive\n"})
    await garden.start()
    await garden.add("shop", repo)
    await append(garden, repo / "pulse.txt", advance, 300, every_s=20)
    assert await garden.finds("shop", "served") == ["pulse.txt"]
    await until(lambda: garden.supervisor("shop").stats.reconciles.total())


async def test_a_slow_verdict_is_unknown_alone_and_is_there_later(garden, repo, monkeypatch):
    go, check = threading.Event(), FreshnessChecker.check

    def slowly(self, checkout, evidence, *rest):
        assert evidence.path != "lock.yaml" or go.wait()
        return check(self, checkout, evidence, *rest)

    write(repo, {"lock.yaml": "react: 18\nvue: 3\n"})
    await garden.start("[tending]\nbarrier_timeout_ms = 2000\n")
    await garden.add("shop", repo)
    slow = await garden.remember("shop", "The framework is pinned.", "lock.yaml::react")
    other = await garden.remember("shop", "It returns one.", "a.py::alpha")
    monkeypatch.setattr(FreshnessChecker, "check", slowly)
    write(repo, {"lock.yaml": "react: 19\nvue: 3\n"})
    await until(lambda: garden.supervisor("shop").stats.files_parsed == 3)
    try:
        listed = (await garden.call("GET", f"{B}/memories"))["memories"]
    finally:
        go.set()
    verdicts = {memory["id"]: memory["freshness"] for memory in listed}
    assert verdicts == {slow["id"]: "unknown", other["id"]: "fresh"}

    async def is_known():
        return await freshness(garden, slow) == "changed"

    await until(is_known)


async def test_a_root_that_is_no_folder_any_more_says_so(garden, repo):
    await garden.start()
    await garden.add("shop", repo)
    repo.rename(repo.with_name("away"))
    repo.touch()
    response = await garden.operator.post(f"{B}/ingest")
    [alert] = await until(lambda: garden.alerts("shop"))
    for said in (response.text, alert["message"], str((await garden.status("shop"))["notes"])):
        assert "is not a folder" in said


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("index", ["--no-sparse-index", "--sparse-index"])
async def test_what_a_sparse_checkout_leaves_out_is_unknown(garden, tmp_path, backend, index):
    files = {"api/a.py": ALPHA, "web/b.py": "def beta():\n    return 2\n", "web/c.py": "c = 1\n"}
    repo = make_repo(tmp_path / "shop", files)
    await garden.start(f'[tending]\nbackend = "{backend}"\n')
    await garden.add("shop", repo)
    memories = [
        await garden.remember("shop", "It returns one.", "api/a.py::alpha"),
        await garden.remember("shop", "The service is short.", "api/a.py"),
        await garden.remember("shop", "The service lives apart.", "api/"),
        await garden.remember("shop", "It returns two.", "web/b.py::beta"),
    ]

    async def verdicts():
        return [await freshness(garden, memory) for memory in memories]

    git(repo, "sparse-checkout", "set", index, "web")
    (repo / "web/b.py").unlink()
    assert await verdicts() == ["unknown", "unknown", "unknown", "missing"]
    await garden.call("POST", f"{B}/reconcile")
    assert [alert["subject"] for alert in await garden.alerts("shop")] == [memories[3]["id"]]
    async with garden.supervisor("shop").use(DAEMON, None) as context:
        assert context.checkout.containing("alpha") == [FileKey("shop", "api/a.py")]

    git(repo, "sparse-checkout", "disable")
    assert (await verdicts())[:3] == ["fresh"] * 3
    shutil.rmtree(repo / "api")
    assert (await verdicts())[:3] == ["missing"] * 3
