"""Ways in which tools like this one have failed their users, each followed through a daemon."""

import gc
import os
import shutil
import sys
import threading
import weakref
from pathlib import Path

import psutil
import pytest

from brains.files.roots import FileKey
from brains.index.scan import Backlog, Changes
from tests.support.conversations import FACT, FILES, QUESTION, Talk, edit_charge
from tests.support.daemons import WordEmbedder, until
from tests.support.repos import commit, git, make_repo, write

B = "/v1/brains/shop"


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "shop", FILES)


async def freshness(garden, memory):
    return (await garden.call("GET", f"{B}/memories/{memory['id']}"))["freshness"]


async def restart_without_indexes(garden):
    await garden.stop()
    shutil.rmtree(garden.home.indexes)
    await garden.start()


async def test_neither_a_branch_switch_nor_an_absent_root_embeds_anything_twice(garden, repo):
    async def embedded():
        assert await garden.finds("shop", "refund") == ["pay.py"]
        return (await garden.status("shop"))["unembedded"] == 0

    model = WordEmbedder()
    git(repo, "checkout", "-qb", "feat")
    commit(repo, {"only.py": "def only_feat():\n    return 1\n"})
    await garden.start(embedder=model)
    await garden.add("shop", repo)
    for branch in ("feat", "main", "feat"):
        git(repo, "checkout", "-q", branch)
        await until(embedded)
    away = repo.rename(repo.with_name("away"))
    await garden.daemon.patrol()
    away.rename(repo)
    await until(embedded)
    passages = [text for text in model.texts if text != "refund"]
    assert len(passages) == len(set(passages)) == 4


def test_small_files_are_read_before_large_ones():
    large, small = FileKey("root", "large.json"), [FileKey("root", f"{n}.py") for n in range(20)]
    sizes = dict.fromkeys(small[:10], 100) | {large: 2_000_000} | dict.fromkeys(small[10:], 100)
    backlog = Backlog()
    backlog.add(Changes("root", [""], sizes), 1)
    assert backlog.next_batch().to_read[20:] == [large]


async def test_a_forgotten_memory_returns_by_no_import_restart_or_rebuild(garden, repo):
    async def served(session):
        return [
            str(await garden.recall("shop", QUESTION, sources=["memory"])),
            str(await garden.call("GET", f"{B}/memories")),
            await Talk(garden, repo, session).ask(),
        ]

    await garden.start()
    await garden.add("shop", repo)
    notes = {"files": [{"name": "notes.md", "text": FACT}]}
    [row] = (await garden.call("POST", f"{B}/import", notes))["rows"]
    export = {"name": "export.jsonl", "text": (await garden.call("GET", f"{B}/export"))["text"]}
    assert all(FACT in each for each in await served("before"))

    await garden.call("POST", f"{B}/memories/{row['id']}/forget", {"revision": 1})
    await garden.call("POST", f"{B}/import", notes)
    await restart_without_indexes(garden)
    await garden.call("POST", f"{B}/import", {"files": [export]})
    assert not any(FACT in each for each in await served("after"))


async def test_restarts_and_evictions_leave_no_process_thread_or_descriptor(garden, repo, tmp_path):
    def held():
        me = psutil.Process()
        threads = [each for each in threading.enumerate() if "asyncio_" not in each.name]
        own = [each for each in threads if "AnyIO" not in each.name]  # pools rest by themselves
        return len(me.children()), len(own), me.num_fds()

    garden.own_workers = True
    await garden.start("[tending]\nmax_warm_brains = 1\n")
    await garden.add("shop", repo)
    await garden.add("blog", write(tmp_path / "blog", {"post.md": "A post."}))
    await garden.stop()
    before = held()
    for tries in range(5):
        await garden.start()
        edit_charge(repo, 70 + tries)
        assert await garden.finds("shop", f"range({70 + tries})") == ["pay.py"]
        assert await garden.finds("blog", "post") == ["post.md"]
        await garden.stop()
    await until(lambda: all(now <= then for now, then in zip(held(), before, strict=True)))


@pytest.mark.parametrize("backend", ["inotify", "watchfiles", "polling"])
async def test_an_evicted_brain_is_freed_at_once(garden, repo, tmp_path, backend):
    """A full garbage collection may be hundreds of evictions away."""
    await garden.start(f'[tending]\nmax_warm_brains = 1\nbackend = "{backend}"\n', WordEmbedder())
    await garden.add("blog", write(tmp_path / "blog", {"post.md": "A post."}))
    await garden.add("shop", repo)
    gc.disable()
    try:
        await garden.remember("shop", FACT, "pay.py::charge")
        edit_charge(repo)
        await Talk(garden, repo).ask()
        assert await garden.finds("shop", "range(5)") == ["pay.py"]
        await garden.call("POST", f"{B}/reconcile")
        live = garden.supervisor("shop").live
        parts = [live, live.index, live.index.snapshot().search, live.brain.checker]
        held = weakref.WeakValueDictionary(enumerate(parts))
        del live, parts
        assert len(held) == 4
        assert await garden.finds("blog", "post") == ["post.md"]
        await until(lambda: not held)
    finally:
        gc.enable()


@pytest.mark.skipif(sys.platform != "linux", reason="overflows inotify's queue")
async def test_an_edit_that_the_kernel_dropped_still_flags_its_memory(garden, repo):
    write(repo, {"one.txt": "", "two.txt": ""})
    await garden.start()
    await garden.add("shop", repo)
    memory = await garden.remember("shop", FACT, "pay.py::charge")
    # The daemon's loop stands still meanwhile, and alternating events cannot merge.
    for number in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()) + 1):
        os.utime(repo / ("one.txt", "two.txt")[number % 2])
    edit_charge(repo)
    assert await freshness(garden, memory) == "changed"
    assert (await garden.status("shop"))["rescans"] == 1


async def test_memories_of_a_deleted_file_stay_flagged_however_often_they_are_read(garden, repo):
    await garden.start()
    await garden.add("shop", repo)
    memories = [
        await garden.remember("shop", "Greetings are plain strings.", "web/views.py"),
        await garden.remember("shop", "Greetings live in views.py for now."),
        await garden.remember("shop", "Greetings are never translated."),
    ]
    (repo / "web/views.py").unlink()
    for restart in (False, False, True):
        if restart:
            await garden.call("POST", f"{B}/reconcile")
            await restart_without_indexes(garden)
        hits = (await garden.recall("shop", "greetings"))["hits"]
        verdicts = {hit["id"]: hit["freshness"] for hit in hits}
        assert [verdicts[each["id"]] for each in memories] == ["missing", "missing", "unanchored"]


async def test_no_file_of_the_user_is_touched_gits_own_among_them(garden, repo):
    def state():
        files = [file for file in repo.rglob("*") if file.is_file()]
        return {file: (file.read_bytes(), file.stat().st_ctime_ns) for file in files}

    notes = {"valid.md": "---\na: 1\n---\n# One\n", "broken.md": "---\na: [\n", "none.md": "Bare."}
    commit(repo, notes | {"AGENTS.md": "Read `valid.md` first.\n"})
    os.utime(repo / "pay.py")  # so that git would refresh its index
    before = state()
    await garden.start()
    await garden.add("shop", repo)
    memory = await garden.remember("shop", "The first note is short.", "valid.md#One")
    away = repo.rename(repo.with_name("away"))
    await garden.daemon.patrol()
    away.rename(repo)
    await restart_without_indexes(garden)
    await garden.call("POST", f"{B}/reconcile")
    assert await freshness(garden, memory) == "fresh"
    assert state() == before


async def test_what_an_agent_was_told_is_not_stored_again(garden, repo):
    await garden.start()
    await garden.add("shop", repo)
    memory = await garden.remember("shop", FACT, "pay.py::charge")
    asked = {"arguments": {"query": QUESTION, "sources": ["memory"]}}
    recalled = (await garden.call("POST", "/v1/tools/recall", asked, garden.agent))["text"]
    for told in (recalled, await Talk(garden, repo).ask()):
        assert FACT in told
        await garden.remember("shop", told, client=garden.agent)
    listed = (await garden.call("GET", f"{B}/memories"))["memories"]
    assert [each["id"] for each in listed] == [memory["id"]]
