"""A read sees every write before it, or says that it does not."""

import asyncio
import errno
import os
import pkgutil
import shutil
import threading

import pytest

from brains.index.index import LANES, Index
from gardener.daemon.schedules import retry_delay
from gardener.daemon.ticker import Burst
from tests.support.daemons import until
from tests.support.repos import commit, git, make_repo, write

BACKENDS = ["inotify", "watchfiles", "polling"]


def function(name):
    return f"def {name}():\n    return 1\n"


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "shop", {"a.py": function("alpha") + function("keep")})


@pytest.fixture
def held(monkeypatch):
    """Clear `held.go` to stop each batch before it is read; `held.step` lets one more through."""
    apply = Index.apply

    class Held:
        go, step, batches = threading.Event(), threading.Semaphore(0), []

    def apply_when_let(self, batch):
        Held.batches.append(list(batch))
        while not Held.go.is_set() and not Held.step.acquire(timeout=0.01):
            pass
        return apply(self, batch)

    monkeypatch.setattr(Index, "apply", apply_when_let)
    Held.go.set()
    yield Held
    Held.go.set()


@pytest.mark.parametrize("backend", BACKENDS)
async def test_the_edit_is_in_the_answer_in_200_of_200_trials(garden, repo, backend):
    await garden.start(f'[tending]\nbackend = "{backend}"\n')
    await garden.add("shop", repo)
    assert (await garden.status("shop"))["watcher"] == backend
    for trial in range(200):
        write(repo, {"a.py": function(f"trial{trial:03}")})  # the same size each time
        answer = await garden.recall("shop", f"trial{trial:03}")
        assert answer["up_to_date"]
        assert [hit["symbol"] for hit in answer["hits"]] == [f"trial{trial:03}"]


@pytest.mark.parametrize("backend", BACKENDS)
async def test_atomic_saves_keep_the_file_and_its_memory(garden, repo, backend):
    await garden.start(f'[tending]\nbackend = "{backend}"\n')
    await garden.add("shop", repo)
    memory = await garden.remember("shop", "It always returns one.", "a.py::keep")

    write(repo, {"a.py.tmp": function("beta") + function("keep")})
    os.replace(repo / "a.py.tmp", repo / "a.py")
    assert await garden.finds("shop", "beta") == ["a.py"]
    os.replace(repo / "a.py", repo / "a.py~")
    write(repo, {"a.py": function("gamma") + function("keep")})
    (repo / "a.py~").unlink()

    assert await garden.finds("shop", "gamma") == ["a.py"]
    assert await garden.finds("shop", "alpha") == await garden.finds("shop", "beta") == []
    files = await garden.call("GET", "/v1/brains/shop/files")
    assert [file["path"] for file in files["files"]] == ["a.py"]
    shown = await garden.call("GET", f"/v1/brains/shop/memories/{memory['id']}")
    assert shown["freshness"] == "fresh"


async def test_edits_are_indexed_with_no_traffic(garden, repo):
    await garden.start()
    await garden.add("shop", repo)
    write(repo, {"b.py": function("beta")})
    stats = garden.supervisor("shop").stats
    await until(lambda: stats.files == 2)
    assert stats.ticks["events", "ok"] >= 1
    assert stats.ticks["read", "ok"] == 0


async def test_a_branch_switch_is_followed_and_a_known_branch_costs_no_parsing(garden, repo):
    commit(repo, {"only.py": function("only_main")})
    git(repo, "checkout", "-qb", "feat")
    commit(repo, {"only.py": function("only_feat")})
    git(repo, "checkout", "-q", "main")
    await garden.start()
    await garden.add("shop", repo)
    memory = await garden.remember("shop", "It returns one.", "only.py::only_main")
    path = f"/v1/brains/shop/memories/{memory['id']}"

    git(repo, "checkout", "-q", "feat")
    assert await garden.finds("shop", "only_feat") == ["only.py"]
    assert await garden.finds("shop", "only_main") == []
    assert (await garden.call("GET", path))["freshness"] in ("changed", "missing")
    parsed = garden.supervisor("shop").stats.files_parsed

    git(repo, "checkout", "-q", "main")
    assert await garden.finds("shop", "only_main") == ["only.py"]
    assert (await garden.call("GET", path))["freshness"] == "fresh"
    assert garden.supervisor("shop").stats.files_parsed == parsed


async def test_at_the_deadline_it_says_so_and_leaves_changed_files_out(garden, repo, held):
    write(repo, {"b.py": function("alpha_too")})
    await garden.start()
    await garden.add("shop", repo)
    memory = await garden.remember("shop", "It returns one.", "a.py::alpha")
    held.go.clear()
    write(repo, {"a.py": function("beta")})

    response = await garden.operator.post(
        "/v1/brains/shop/recall",
        json={"query": "alpha returns one"},
        headers={"Gardener-Deadline-Ms": "20"},
    )
    answer = response.json()
    assert (answer["up_to_date"], answer["pending_files"]) == (False, 1)
    assert "Still indexing" in answer["notes"][0]
    assert {hit["path"] for hit in answer["hits"] if hit["path"]} == {"b.py"}
    assert [hit["freshness"] for hit in answer["hits"] if hit["id"] == memory["id"]] == ["unknown"]

    held.go.set()
    assert await garden.finds("shop", "beta") == ["a.py"]


async def test_a_read_waits_for_earlier_changes_and_not_for_later_ones(garden, repo, held):
    await garden.start("[tending]\nbarrier_timeout_ms = 60000\n")
    await garden.add("shop", repo)
    held.go.clear()
    held.batches.clear()
    write(repo, {"early.py": function("early")})
    reading = asyncio.create_task(garden.finds("shop", "early"))
    await until(lambda: garden.supervisor("shop").live.ticker.waiters and held.batches)
    write(repo, {"late.py": function("late")})
    held.step.release()
    assert await reading == ["early.py"]
    assert garden.supervisor("shop").stats.files == 2


async def test_a_fresh_edit_overtakes_a_large_backlog(garden, repo, held):
    await garden.start()
    await garden.add("shop", repo)
    held.go.clear()
    held.batches.clear()
    write(repo.parent / "bulk", {f"f{number}.py": function("bulk") for number in range(900)})
    (repo.parent / "bulk").rename(repo / "bulk")
    await until(lambda: len(held.batches) == LANES)
    assert set(held.batches[0]).isdisjoint(held.batches[1])
    assert (await garden.status("shop"))["state"] == "catching_up"

    write(repo, {"a.py": function("urgent")})
    await garden.supervisor("shop").live.watchers.sync()
    held.step.release(LANES)
    await until(lambda: len(held.batches) == 2 * LANES)
    assert "a.py" in [batch[0].path for batch in held.batches[LANES:]]


async def test_a_file_that_becomes_ignored_in_the_backlog_is_not_indexed(garden, repo, held):
    await garden.start("[tending]\nbarrier_timeout_ms = 60000\n")
    await garden.add("shop", repo)
    held.go.clear()
    held.batches.clear()
    write(repo.parent / "out", {f"f{number}.py": function("built") for number in range(900)})
    (repo.parent / "out").rename(repo / "out")
    await until(lambda: held.batches)
    write(repo, {".gitignore": "out/\n"})
    await garden.supervisor("shop").live.watchers.sync()
    held.go.set()
    assert await garden.finds("shop", "built") == []
    assert await garden.finds("shop", "alpha") == ["a.py"]


async def test_a_failing_tick_fails_no_call_and_is_retried(garden, repo, monkeypatch, advance):
    write(repo, {"b.py": function("alpha_too")})
    await garden.start()
    await garden.add("shop", repo)
    ticker = garden.supervisor("shop").live.ticker
    with monkeypatch.context() as fault:
        fault.setattr(Index, "apply", lambda *_: 1 / 0)
        write(repo, {"a.py": function("beta")})
        answer = await garden.recall("shop", "alpha")
        assert not answer["up_to_date"]
        assert "ZeroDivisionError" in answer["notes"][0]
        assert [hit["path"] for hit in answer["hits"]] == ["b.py"]
        assert (await garden.remember("shop", "Deploys happen on Fridays."))["status"] == "active"

        status = await garden.status("shop")
        assert (status["state"], status["pending_files"]) == ("degraded", 1)
        assert "ZeroDivisionError" in status["last_error"]
        while (failures := ticker.failures) < 3:
            await advance(retry_delay(failures))
            await until(lambda failures=failures: ticker.failures > failures)
        assert [each["kind"] for each in await until(lambda: garden.alerts("shop"))] == [
            "ticks_failing"
        ]

    await advance(retry_delay(ticker.failures))
    assert (await garden.reaches("shop", "watching"))["last_error"] is None
    assert await garden.finds("shop", "beta") == ["a.py"]
    await garden.supervisor("shop").alerts.flush()
    assert await garden.alerts("shop") == []


@pytest.mark.parametrize("target", ["brains.index.parsing.open_below", "os.scandir"])
async def test_running_out_of_descriptors_fails_the_tick_and_no_file(
    garden, repo, monkeypatch, advance, target
):
    await garden.start()
    await garden.add("shop", repo)
    real = pkgutil.resolve_name(target)

    def exhausted(*arguments):
        if "new" in str(arguments[-1]).split("/"):
            raise OSError(errno.EMFILE, "Too many open files")
        return real(*arguments)

    with monkeypatch.context() as fault:
        fault.setattr(target, exhausted)
        write(repo, {"new/b.py": function("beta")})
        answer = await garden.recall("shop", "beta")
        assert not answer["up_to_date"]
        assert "Too many open files" in answer["notes"][0]

    await advance(retry_delay(garden.supervisor("shop").live.ticker.failures + 1))
    await until(lambda: not garden.supervisor("shop").stats.last_error)
    for name in ("beta", "gamma"):
        assert await garden.finds("shop", name) == ["new/b.py"]
        write(repo, {"new/b.py": function("gamma")})


async def test_background_ticks_wait_for_git_up_to_the_ceiling(garden, repo, advance):
    await garden.start("[tending]\nmax_delay_ms = 600000\n")
    await garden.add("shop", repo)
    supervisor = garden.supervisor("shop")
    (repo / ".git/index.lock").touch()
    write(repo, {"b.py": function("beta")})
    await supervisor.live.watchers.sync()
    ticks = supervisor.stats.ticks.total()
    await advance(10)
    assert (await garden.status("shop"))["pending_files"] == 1
    assert supervisor.stats.ticks.total() == ticks
    await advance(600)
    await until(lambda: supervisor.stats.files == 2)


def test_a_burst_ends_on_silence_or_at_the_ceiling():
    assert Burst(10, 10).due_at(0.2, 5) == 10.2
    assert Burst(10, 10).extended(12).due_at(0.2, 5) == 12.2
    assert Burst(10, 14.9).due_at(0.2, 5) == 15
    assert Burst(10, 10).due_at(0.2, 5, git_busy=True) == 15


def test_retries_slow_down_up_to_a_limit():
    assert [retry_delay(failures) for failures in (1, 2, 3, 10_000)] == [1, 2, 4, 300]


@pytest.mark.parametrize("left_empty", [False, True])
async def test_an_unreachable_root_is_not_an_empty_one(garden, repo, left_empty):
    await garden.start()
    await garden.add("shop", repo)
    memory = await garden.remember("shop", "It returns one.", "a.py::alpha")
    path = f"/v1/brains/shop/memories/{memory['id']}"
    away = repo.rename(repo.with_name("away"))
    if left_empty:
        repo.mkdir()

    for restart in (False, True):
        if restart:
            await garden.stop()
            await garden.start()
        await garden.daemon.patrol()
        answer = await garden.recall("shop", "alpha")
        assert not answer["up_to_date"]
        assert "unavailable" in answer["notes"][0]
        assert "a.py" in [hit["path"] for hit in answer["hits"]]
        assert (await garden.status("shop"))["state"] == "unavailable"
        assert (await garden.call("GET", path))["freshness"] == "unknown"
        await garden.call("POST", "/v1/brains/shop/reconcile")
        await garden.supervisor("shop").alerts.flush()
        assert [alert["kind"] for alert in await garden.alerts("shop")] == ["root_unreachable"]

    shutil.rmtree(repo, ignore_errors=True)
    away.rename(repo)
    assert await garden.finds("shop", "alpha") == ["a.py"]
    assert (await garden.call("GET", path))["freshness"] == "fresh"
    assert (await garden.status("shop"))["watcher"] == "inotify"
    assert garden.supervisor("shop").stats.files_parsed == 0


async def test_a_root_whose_files_were_all_deleted_is_empty(garden, tmp_path):
    root = write(tmp_path / "plain", {"a.py": function("alpha")})
    await garden.start()
    await garden.add("plain", root)
    assert await garden.finds("plain", "alpha") == ["a.py"]
    (root / "a.py").unlink()
    assert await garden.finds("plain", "alpha") == []


async def test_equal_paths_in_two_roots_stay_apart(garden, tmp_path):
    one = write(tmp_path / "one/api", {"a.py": function("alpha")})
    two = write(tmp_path / "two/api", {"a.py": function("alpha") + function("beta")})
    await garden.start()
    await garden.add("both", one, two)
    hits = (await garden.recall("both", "alpha"))["hits"]
    assert {(hit["root"], hit["path"]) for hit in hits} == {("api", "a.py"), ("two-api", "a.py")}
    memory = await garden.remember("both", "It returns one.", "@two-api/a.py::alpha")
    write(one, {"a.py": function("other")})
    shown = await garden.call("GET", f"/v1/brains/both/memories/{memory['id']}")
    assert shown["freshness"] == "fresh"

    await garden.call("PATCH", "/v1/brains/both", {"roots": [str(one)]})
    assert await garden.finds("both", "beta") == []
    assert await garden.finds("both", "other") == ["a.py"]


async def test_reads_and_ignored_writes_cause_no_work(garden, tmp_path):
    root = make_repo(tmp_path, {".gitignore": "*.log\n", "a.py": function("alpha")})
    await garden.start()  # its own folder lies inside the root
    await garden.add("shop", root)
    await garden.call("POST", "/v1/brains/shop/reconcile")
    stats = garden.supervisor("shop").stats
    index = [file for file in (garden.home.indexes / "shop").iterdir() if "shm" not in file.name]
    before = stats.ticks.total(), stats.files_parsed
    written = [file.stat().st_mtime_ns for file in index]

    for _ in range(20):
        (root / "a.py").read_text()
        with (root / "app.log").open("a") as log:
            log.write("line\n")
        assert await garden.finds("shop", "alpha") == ["a.py"]
    assert (stats.ticks.total(), stats.files_parsed) == before
    await garden.daemon.patrol()
    assert [file.stat().st_mtime_ns for file in index] == written
    assert git(root, "status", "--porcelain", "--", ":!home") == ""
