"""Opting in, eviction, restarts, patrols, and a status that claims only what is so."""

import sqlite3
from contextlib import closing

import pytest
from inotify_simple import INotify

from brains.callers import DAEMON
from brains.errors import Unavailable
from gardener.daemon.supervisor import Phase
from gardener.watch import watchers
from tests.support.daemons import until
from tests.support.repos import commit, git, make_repo, write


def function(name):
    return f"def {name}():\n    return 1\n"


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "shop", {"a.py": function("alpha")})


def seen(status):
    return status["state"], status["warm"], status["watcher"]


async def test_a_brain_is_off_until_it_is_opted_in(garden, repo):
    await garden.start()
    await garden.add("shop", repo, enabled=False)
    status = await garden.status("shop")
    assert seen(status) == ("off", False, "none")
    assert status["files"] is status["last_tick_at"] is status["last_scan_at"] is None
    answer = await garden.recall("shop", "alpha")
    assert (answer["hits"], answer["up_to_date"]) == ([], False)

    assert (await garden.call("POST", "/v1/brains/shop/ingest"))["files"] == 1
    memory = await garden.remember("shop", "It returns one.", "a.py::alpha")
    assert memory["freshness"] == "unknown"
    write(repo, {"a.py": function("beta")})
    await garden.daemon.patrol()
    answer = await garden.recall("shop", "alpha", sources=["code"])
    assert ([hit["symbol"] for hit in answer["hits"]], answer["up_to_date"]) == (["alpha"], False)
    assert seen(await garden.status("shop")) == ("off", True, "none")
    outdated = {"text": "It is still here.", "anchors": ["a.py::alpha"]}
    assert (await garden.operator.post("/v1/brains/shop/memories", json=outdated)).is_error
    assert (await garden.operator.post("/v1/brains/shop/reconcile")).status_code == 409

    await garden.call("PATCH", "/v1/brains/shop", {"enabled": True})
    assert await garden.finds("shop", "beta") == ["a.py"]


async def test_the_switch_acts_at_once_and_survives_a_restart(garden, repo):
    await garden.start()
    await garden.add("shop", repo)
    off = await garden.call("PATCH", "/v1/brains/shop", {"enabled": False})
    assert (off["state"], off["watcher"], off["reconcile"]["due_at"]) == ("off", "none", None)
    await garden.stop()
    await garden.start()
    assert (await garden.status("shop"))["state"] == "off"
    await garden.call("PATCH", "/v1/brains/shop", {"enabled": True})
    await garden.stop()
    await garden.start()
    assert seen(await garden.reaches("shop", "watching")) == ("watching", True, "inotify")


async def test_an_evicted_brain_is_armed_again_by_its_next_request(garden, repo, tmp_path):
    await garden.start("[tending]\nmax_warm_brains = 1\n")
    await garden.add("shop", repo)
    await garden.add("blog", make_repo(tmp_path / "blog", {"b.py": function("post")}))
    assert seen(await garden.status("shop")) == ("cold", False, "none")

    write(repo, {"a.py": function("while_cold")})
    assert await garden.finds("shop", "while_cold") == ["a.py"]
    assert seen(await garden.status("shop")) == ("watching", True, "inotify")
    assert seen(await garden.status("blog")) == ("cold", False, "none")
    write(repo, {"new.py": function("after")})
    await until(lambda: garden.supervisor("shop").stats.files == 2)


async def test_a_supervisor_goes_through_its_phases(garden, repo):
    await garden.start()
    await garden.add("shop", repo)
    supervisor = garden.supervisor("shop")
    await supervisor.close_index()
    assert (supervisor.phase, supervisor.warm) == (Phase.REOPENING, True)
    async with supervisor.use(DAEMON, None):
        assert supervisor.phase is Phase.WARM
        supervisor.evict()
        assert (await garden.status("shop"))["state"] == "cold"
        assert supervisor.phase is Phase.VISITED  # for as long as it is held
    await until(lambda: supervisor.phase is Phase.COLD)
    async with supervisor.use(DAEMON, None, warm=False):
        assert (supervisor.phase, supervisor.watcher) == (Phase.VISITED, None)
    await garden.call("DELETE", "/v1/brains/shop")
    with pytest.raises(Unavailable, match="has been stopped"):
        await supervisor.warm_up()
    assert (supervisor.phase, supervisor.live) == (Phase.STOPPED, None)


async def test_a_patrol_visits_a_cold_brain_and_warms_nothing(garden, repo, tmp_path):
    await garden.start("[tending]\nmax_warm_brains = 1\npatrol_interval_s = 0.2\n")
    await garden.add("shop", repo)
    await garden.add("blog", make_repo(tmp_path / "blog", {"b.py": function("post")}))
    await garden.reaches("shop", "cold")
    write(repo, {"new.py": function("while_cold")})
    stats = garden.supervisor("shop").stats
    await until(lambda: stats.files == 2)
    assert stats.ticks["patrol", "ok"]
    await garden.operator.get("/metrics")
    brains = (await garden.call("GET", "/v1/brains"))["brains"]
    assert [seen(brain)[1:] for brain in brains] == [(True, "inotify"), (False, "none")]


async def test_changes_made_while_down_are_found_before_it_claims_to_watch(garden, repo):
    commit(repo, {"gone.py": function("doomed"), "same.py": function("steady")})
    make_repo(repo / "nested", {"n.py": function("nested_old")})
    await garden.start()
    await garden.add("shop", repo)
    memory = await garden.remember("shop", "It returns one.", "a.py::alpha")
    await garden.stop()

    write(repo, {"a.py": "def alpha():\n    return 2\n", "new.py": function("arrived")})
    (repo / "gone.py").unlink()
    git(repo / "nested", "checkout", "-qb", "other")
    commit(repo / "nested", {"n.py": function("nested_new")})

    await garden.start()
    assert (await garden.reaches("shop", "watching"))["files"] == 4
    assert garden.supervisor("shop").stats.files_parsed == 3
    assert await garden.finds("shop", "arrived") == ["new.py"]
    assert await garden.finds("shop", "nested_new") == ["nested/n.py"]
    assert await garden.finds("shop", "doomed") == await garden.finds("shop", "nested_old") == []
    shown = await garden.call("GET", f"/v1/brains/shop/memories/{memory['id']}")
    assert shown["freshness"] == "changed"


async def test_without_a_watcher_status_says_so_and_reads_scan(garden, repo, monkeypatch):
    await garden.start()
    await garden.add("shop", repo)

    async def cannot_start(*_):
        raise OSError("no watcher today")

    with monkeypatch.context() as fault:
        fault.setattr(watchers, "start_watcher", cannot_start)
        await garden.supervisor("shop").live.watchers["shop"].close()
        assert (await garden.status("shop"))["watcher"] == "none"
        write(repo, {"a.py": function("beta")})
        assert await garden.finds("shop", "beta") == ["a.py"]
        status = await garden.status("shop")
        assert seen(status) == ("degraded", True, "none")
        assert "no watcher today" in status["notes"][0]
        assert 'gardener_watcher_armed{brain="shop"} 0' in (await garden.agent.get("/metrics")).text

    await garden.recall("shop", "beta")
    assert seen(await garden.status("shop")) == ("watching", True, "inotify")


async def test_a_patrol_catches_out_a_deaf_watcher_and_polls_instead(garden, repo, monkeypatch):
    await garden.start()
    await garden.add("shop", repo)
    write(repo, {"heard.md": "# Heard\n"})
    await garden.daemon.patrol()
    assert seen(await garden.status("shop")) == ("watching", True, "inotify")

    read = INotify.read
    monkeypatch.setattr(INotify, "read", lambda *given, **options: read(*given, **options)[:0])
    write(repo, {"late.md": "# Latecomer\n"})
    await garden.daemon.patrol()
    assert await garden.finds("shop", "Latecomer") == ["late.md"]
    status = await garden.status("shop")
    assert seen(status) == ("degraded", True, "polling")
    assert status["last_scan_at"]
    assert [each["kind"] for each in await until(lambda: garden.alerts("shop"))] == [
        "watcher_missed"
    ]
    write(repo, {"later.md": "# Straggler\n"})
    assert await garden.finds("shop", "Straggler") == ["later.md"]


@pytest.mark.parametrize("damage", ["header", "keywords", "text"])
async def test_a_damaged_index_is_rebuilt_with_an_alert(garden, repo, damage):
    await garden.start()
    await garden.add("shop", repo)
    await garden.stop()
    file = garden.home.indexes / "shop/index.db"
    if damage == "header":
        file.write_bytes(b"not a database" * 1000)
    elif damage == "text":
        file.write_bytes(file.read_bytes().replace(b"return 1", b"return 9"))
    else:
        with closing(sqlite3.connect(file)) as database, database:
            database.execute("UPDATE contents SET terms = zeroblob(3)")

    await garden.start()
    first = await garden.recall("shop", "alpha")
    assert not first["up_to_date"] or "return 1" in first["hits"][0]["text"]
    alerts = await until(lambda: garden.alerts("shop"))
    assert [alert["kind"] for alert in alerts] == ["index_rebuilt"]
    assert await garden.finds("shop", "return 1") == ["a.py"]


async def test_removing_a_brain_drops_its_index_and_keeps_its_memories(garden, repo):
    await garden.start()
    await garden.add("shop", repo)
    memory = await garden.remember("shop", "Deploys happen on Fridays.")
    await garden.call("DELETE", "/v1/brains/shop")
    assert not (garden.home.indexes / "shop").exists()
    assert 'brain="shop"' not in (await garden.agent.get("/metrics")).text
    await garden.add("again", repo)
    assert [hit["id"] for hit in (await garden.recall("again", "deploys"))["hits"]] == [
        memory["id"]
    ]


async def test_a_repository_that_was_moved_keeps_its_memories(garden, repo):
    await garden.start()
    await garden.add("shop", repo)
    memory = await garden.remember("shop", "Deploys happen on Fridays.")
    moved = repo.rename(repo.with_name("moved"))
    await garden.call("PATCH", "/v1/brains/shop", {"roots": [str(moved)]})
    assert [hit["id"] for hit in (await garden.recall("shop", "deploys"))["hits"]] == [memory["id"]]


async def test_saved_settings_take_effect_and_a_bad_edit_keeps_the_last_good_ones(garden, repo):
    await garden.start()
    file = garden.home.settings
    good = f'{file.read_text()}\n# Mine.\n[brains.shop]\nroots = ["{repo}"]\nenabled = true\n'
    file.write_text(good)
    await until(lambda: "shop" in garden.daemon.registry.supervisors)
    assert await garden.finds("shop", "alpha") == ["a.py"]

    file.write_text(f"{good}enabeld = false\n")
    [alert] = await until(lambda: garden.alerts("shop"))
    assert "brains.shop.enabeld: unknown key" in alert["message"]
    assert (await garden.status("shop"))["state"] == "watching"
    assert (await garden.operator.patch("/v1/brains/shop", json={"enabled": False})).is_error
    assert "enabeld" in file.read_text()

    file.write_text(good)

    async def closed():
        return not await garden.alerts("shop")

    await until(closed)
    await garden.call("PATCH", "/v1/brains/shop", {"enabled": False})
    assert file.read_text() == good.replace("enabled = true", "enabled = false")


async def test_saved_settings_take_effect_though_no_watch_is_left(garden, repo, monkeypatch):
    def exhausted(*_, **__):
        raise OSError("OS file watch limit reached.")

    monkeypatch.setattr("gardener.watch.single.awatch", exhausted)
    await garden.start()
    for name in ("shop", "again"):
        with garden.home.settings.open("a") as file:
            file.write(f'[brains.{name}]\nroots = ["{repo}"]\n')
        await until(lambda name=name: name in garden.daemon.registry.supervisors)


async def test_a_patrol_finds_a_write_through_another_hard_link(garden, repo, tmp_path):
    (tmp_path / "elsewhere.py").hardlink_to(repo / "a.py")
    await garden.start()
    await garden.add("shop", repo)
    (tmp_path / "elsewhere.py").write_text(function("unheard"))
    await garden.daemon.patrol()
    assert await garden.finds("shop", "unheard") == ["a.py"]
    (tmp_path / "elsewhere.py").write_text(function("polled"))
    assert await garden.finds("shop", "polled") == ["a.py"]
