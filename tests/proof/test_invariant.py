"""After any sequence of steps, an answer is up to date and equals that of an index built from
nothing, and no memory reads `fresh` whose code differs.

The daemon runs on a thread of its own, so its watchers and ticks race with the steps.
GARDENER_SOAK=1 searches for longer, and GARDENER_SEED searches elsewhere.
"""

import asyncio
import os
import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path

import psutil
import pytest
from anyio.from_thread import start_blocking_portal
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from gardener.daemon.restless import REST_S
from tests.proof import worktree
from tests.proof.worktree import OUTSIDE, WORD, WorkTree, is_file, is_folder, paths, picks, sources
from tests.support.daemons import Garden, until
from tests.support.repos import isolate_git, make_repo, write

SOAK = os.environ.get("GARDENER_SOAK") == "1"
EXAMPLES, STEPS, SECONDS = (6, 60, 90) if SOAK else (4, 25, 0)  # for each watcher
SAVES = st.sampled_from(["in place", "by rename", "with a backup", "keeping its time"])


async def skip(seconds):
    """Moves the clock of the daemon's event loop, which is this test's own."""
    loop = asyncio.get_running_loop()
    loop.ahead_s = getattr(loop, "ahead_s", 0) + seconds
    loop.time = lambda: time.monotonic() + loop.ahead_s
    for _ in range(3):
        await asyncio.sleep(0)


async def answer_of(garden, name):
    """All that a brain serves: every chunk with its place and score, and every file's state."""
    everything = {"limit": 1000, "budget": 10**6, "sources": ["code", "document"]}
    answer = await garden.recall(name, f"{WORD} {OUTSIDE} sow", **everything)
    files = await garden.call("GET", f"/v1/brains/{name}/files", limit=1000)
    return answer, files["files"]


async def from_nothing(reference, root):
    await reference.add("new", root, enabled=False)
    try:
        await reference.call("POST", "/v1/brains/new/ingest")
        return await answer_of(reference, "new")
    finally:
        await reference.call("DELETE", "/v1/brains/new")


class Gardening(RuleBasedStateMachine):
    def __init__(self, folder, backend, run, reference, seen):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp(dir=folder)).resolve()
        self.backend, self.run, self.reference, self.seen = backend, run, reference, seen
        self.tree = WorkTree(self.folder)
        self.garden = Garden(self.folder / "home")
        self.cited = {}  # by a memory's id: the path, the function and its syntax tree
        self.steps, self.saves = count(1), count()

    @initialize(debounce_ms=st.sampled_from([200, 0]), asks_every=st.sampled_from([3, 1, 6]))
    def start(self, debounce_ms, asks_every):
        self.asks_every = asks_every
        tending = f'backend = "{self.backend}"\ndebounce_ms = {debounce_ms}\nmax_warm_brains = 1\n'
        self.run(self.garden.start, f"[tending]\n{tending}")
        self.run(self.garden.add, "blog", write(self.folder / "blog", {"post.md": "A post."}))
        self.run(self.garden.add, "shop", self.tree.root)
        self.remember_some()

    def remember_some(self):
        for number in range(3):
            self.remember(number, number)

    def teardown(self):
        if isinstance(sys.exception(), Exception):  # Hypothesis calls a race only "flaky"
            traceback.print_exc()
        self.run(self.garden.stop)

    # What happens to the files

    @rule(path=paths, text=sources, how=SAVES)
    def save(self, path, text, how):
        self.tree.write(path, text, how)

    @rule(pick=picks, text=sources, how=SAVES)
    def edit(self, pick, text, how):
        if path := self.tree.pick(pick, lambda place: place.suffix == ".py" and is_file(place)):
            self.tree.write(path, text, how)

    @rule(pick=picks)
    def remove(self, pick):
        if path := self.tree.pick(pick):
            self.tree.remove(path)

    @rule(pick=picks, new=paths, kind=st.sampled_from([is_file, is_folder]))
    def rename(self, pick, new, kind):
        if old := self.tree.pick(pick, kind):
            self.tree.rename(old, new)

    @rule(pick=picks, text=sources)
    def turn_a_file_into_a_folder(self, pick, text):
        if path := self.tree.pick(pick, is_file):
            self.tree.write(f"{path}/x.py", text)

    @rule(path=paths, to=st.sampled_from(["x.py", "", "nowhere", "../shop/a"]))
    def link(self, path, to):
        self.tree.link(path, self.tree.outside / to)

    @rule(path=worktree.ignore_files, text=worktree.ignore_texts, how=SAVES)
    def edit_an_ignore_file(self, path, text, how):
        self.tree.write(path, text, how)

    @rule()
    def commit(self):
        self.tree.git("add", "-A")
        self.tree.git("commit", "-qm", "Change")

    @rule(commands=st.lists(st.sampled_from(worktree.GIT_COMMANDS), min_size=1, max_size=2))
    def run_git(self, commands):
        for command in commands:
            self.tree.git(*command)

    @rule(text=sources)
    def nest_a_repository(self, text):
        self.tree.remove("b")
        make_repo(self.tree.root / "b", {"y.py": text})

    @rule(pick=picks, then=st.sampled_from(["ask", "patrol", "nothing"]), whole=st.booleans())
    def move_away_and_back(self, pick, then, whole):
        place = self.tree.root / ("" if whole else self.tree.pick(pick, is_folder) or "")
        away = place.rename(self.folder / "away")
        if then == "ask":
            answer = self.run(self.garden.recall, "shop", WORD)
            assert answer["up_to_date"] == (place != self.tree.root)
        elif then == "patrol":
            self.patrol()
        away.rename(place)

    @rule(command=st.sampled_from([("set", "a"), ("set", "--sparse-index", "b"), ("disable",)]))
    def check_out_sparsely(self, command):
        self.tree.git("sparse-checkout", *command)
        self.check()

    @rule()
    def grow_without_rest(self):
        log = write(self.tree.root, {"server.txt": "A request was served.\n" * 7000}) / "server.txt"
        for number in count():
            with log.open("a") as stream:
                stream.write(f"Request r{number}x came last.\n")
            answer = self.run(self.garden.recall, "shop", f"r{number}x")
            if not answer["up_to_date"]:
                break
            assert any(f"r{number}x" in hit["text"] for hit in answer["hits"])
            assert number < 30, "it was never left for later"
            self.run(skip, 2)
        assert "server.txt" in str(answer["notes"])
        self.check_memories({file["path"] for file in self.files()})

        async def has_rested():
            await skip(REST_S)
            return (await self.garden.recall("shop", WORD))["up_to_date"]

        self.run(until, has_rested)
        assert self.run(self.garden.finds, "shop", f"r{number}x") == ["server.txt"]
        log.unlink()
        self.seen["restless files"] += 1

    @rule()
    def move_the_repository(self):
        place = Path(tempfile.mkdtemp(dir=self.folder)) / "shop"
        self.tree.root = self.tree.root.rename(place)
        self.run(self.garden.call, "PATCH", "/v1/brains/shop", {"roots": [str(place)]})
        self.seen["moves"] += 1
        self.check()

    @rule()
    def reuse_the_folder(self):
        shutil.rmtree(self.tree.root)
        self.tree.create()
        self.cited.clear()
        assert self.memories() == []
        self.seen["reuses"] += 1
        self.remember_some()

    # What happens to the daemon

    @rule(path=paths, text=sources, how=st.sampled_from([signal.SIGKILL, signal.SIGSTOP]))
    def lose_the_workers(self, path, text, how):
        async def ask_meanwhile():
            asking = asyncio.create_task(self.garden.recall("shop", WORD))
            await until(lambda: asking.done() or self.garden.supervisor("shop").pending_files)
            for child in psutil.Process().children():
                with suppress(psutil.Error):
                    if "brains.readers.worker_main" in child.cmdline():
                        child.send_signal(how)
            await asking
            await until(lambda: not self.garden.supervisor("shop").warm_index.states["failed"])

        self.tree.write(path, f"{text}# never parsed before: {next(self.saves)}\n")
        self.run(ask_meanwhile)
        self.seen["losses of workers"] += 1

    @rule(pick=picks, which=picks)
    def remember(self, pick, which):
        code = [file["path"] for file in self.files() if file["path"].endswith(".py")]
        path = code[pick % len(code)] if code else None
        if functions := path and self.tree.functions(path):
            name = sorted(functions)[which % len(functions)]
            text = f"Gardeners rely on this for bed {len(self.cited) + 100}."
            memory = self.run(self.garden.remember, "shop", text, f"{path}::{name}")
            self.cited[memory["id"]] = path, name, functions[name]

    @rule(text=sources, path=paths, asked=st.booleans())
    def switch_off_and_on(self, text, path, asked):
        self.run(self.garden.call, "PATCH", "/v1/brains/shop", {"enabled": False})
        self.tree.write(path, text)
        if asked:
            assert not self.run(self.garden.recall, "shop", WORD)["up_to_date"]
            assert {memory["freshness"] for memory in self.memories()} == {"unknown"}
        self.run(self.garden.call, "PATCH", "/v1/brains/shop", {"enabled": True})

    @rule()
    def evict(self):
        assert self.run(self.garden.finds, "blog", "post") == ["post.md"]

    @rule(command=st.sampled_from(worktree.GIT_COMMANDS))
    def restart(self, command):
        self.run(self.garden.stop)
        self.tree.git(*command)
        self.run(self.garden.start)

    @rule()
    def patrol(self):
        self.run(self.garden.daemon.patrol)
        assert not self.garden.supervisor("shop").stats.missed_changes

    @rule()
    def reconcile(self):
        self.run(self.garden.call, "POST", "/v1/brains/shop/reconcile")

    # What must hold

    @invariant()
    def holds(self):
        """Not after every step, since a question also brings the index up to date."""
        self.seen["steps"] += 1
        if not next(self.steps) % self.asks_every:
            self.check()

    def check(self):
        answer, files = self.run(answer_of, self.garden, "shop")
        assert answer["up_to_date"], answer["notes"]
        expected, expected_files = self.run(from_nothing, self.reference, self.tree.root)
        assert files == expected_files
        assert answer["hits"] == expected["hits"]
        self.seen.update(answers=1, hits=len(answer["hits"]))
        for hit in answer["hits"]:
            assert OUTSIDE not in hit["text"]
            on_disk = self.tree.lines(hit["path"], hit["start_line"], hit["end_line"])
            assert hit["text"].splitlines() == on_disk
        self.check_memories({file["path"] for file in files})
        assert self.run(self.garden.status, "shop")["watcher"] == self.backend

    def check_memories(self, counted):
        memories, outside = self.memories(), self.tree.outside_the_sparse_checkout() - counted
        assert {memory["id"] for memory in memories} == self.cited.keys()
        for memory in memories:
            path, name, code = self.cited[memory["id"]]
            [anchor], freshness = memory["anchors"], memory["freshness"]
            self.seen[freshness] += 1
            if path in outside:
                assert freshness == "unknown", memory
                self.seen["outside a sparse checkout"] += 1
            now = self.tree.functions(path) if path in counted else {}
            if now is not None:
                assert (freshness == "fresh") == (now.get(name) == code), memory
            if freshness == "moved" and (there := self.tree.functions(anchor["path"])) is not None:
                assert anchor["path"] in counted
                assert there.get(name) == code, memory

    def files(self):
        return self.run(self.garden.call, "GET", "/v1/brains/shop/files")["files"]

    def memories(self):
        return self.run(self.garden.call, "GET", "/v1/brains/shop/memories")["memories"]


def search(machine, start):
    limits = settings(
        max_examples=EXAMPLES,
        stateful_step_count=STEPS,
        deadline=None,
        database=None,
        phases=[Phase.generate],  # a race cannot be shrunk
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(start)(lambda: machine()), settings=limits)


@pytest.mark.timeout(1800 if SOAK else 300)
@pytest.mark.parametrize("backend", ["inotify", "watchfiles", "polling"])
def test_answers_equal_those_of_a_new_index_and_stale_code_never_reads_fresh(
    backend, tmp_path, monkeypatch
):
    isolate_git(monkeypatch, tmp_path / "user")
    seen, ends_at = Counter(), time.monotonic() + SECONDS
    with start_blocking_portal() as portal:
        reference = portal.call(Garden(tmp_path / "reference").start)
        try:
            for number in count():
                search(
                    partial(Gardening, tmp_path, backend, portal.call, reference, seen),
                    f"{backend} {os.environ.get('GARDENER_SEED', '')} {number}",
                )
                if time.monotonic() > ends_at:
                    break
        finally:
            portal.call(reference.stop)
    print(dict(seen))
    assert all(seen[each] for each in ("hits", "fresh"))
    assert seen["changed"] + seen["missing"]
