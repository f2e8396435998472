import asyncio
import errno
import os
import random
import shutil
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from brains.errors import Unavailable
from brains.files.listing import Tree
from brains.files.roots import FileKey, Root, Stat
from brains.index.scan import FileRecord, is_racy
from gardener.watch.polling import StatScan, too_new
from gardener.watch.watchers import start_watcher
from tests.support.daemons import until
from tests.support.repos import commit, git, isolate_git, make_repo, write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="inspects inotify")
every_backend = pytest.mark.parametrize("backend", ["inotify", "watchfiles", "polling"])


class Mirror:
    """A copy of a tree's contents that learns only from a watcher, as an index does."""

    def __init__(self, top, advance):
        self.advance = advance
        self.top, self.tree = top, Tree(Root("main", top))
        self.dirty, self.troubles, self.records = set(), [], {}

    async def start(self, backend):
        self.watcher = await start_watcher(
            self.tree, lambda: self.records, backend, self.dirty.update, self.troubles.append
        )
        self.contents = {}
        self.take_in([""])

    def read(self, paths):
        return {path: (self.top / path).read_bytes() for path in self.tree.list(paths).files}

    def take_in(self, dirty):
        kept = {key: each for key, each in self.records.items() if not covers(dirty, key.path)}
        self.records = kept | records_of(self.tree, dirty, time.time_ns())
        kept = {path: text for path, text in self.contents.items() if not covers(dirty, path)}
        self.contents = kept | self.read(dirty)

    async def sync(self):
        """Catch up, check the copy against the files, and return what was dirty."""
        await self.watcher.sync()
        dirty = set(self.dirty)
        self.dirty.clear()
        self.take_in(dirty)
        assert self.contents == self.read([""])
        assert self.watcher.alive
        return dirty

    async def settle(self):
        while await self.sync():
            await asyncio.sleep(0.01)

    async def hears_of(self, path):
        """With no sync to prompt the watcher."""

        async def heard():
            await self.advance(0.1)  # towards the next poll
            return covers(self.dirty, path)

        await until(heard)


def records_of(tree, paths, now_ns):
    return {
        FileKey("main", path): FileRecord("indexed", stat=stat, racy=is_racy(stat, now_ns))
        for path, stat in tree.list(paths).files.items()
    }


def covers(dirty, path):
    return any(each in ("", path) or path.startswith(f"{each}/") for each in dirty)


def watched(top):
    """The folders below `top`, git's own aside, that the kernel watches for this process."""
    inodes = set()
    for info in Path("/proc/self/fdinfo").iterdir():
        with suppress(OSError):
            lines = [line for line in info.read_text().splitlines() if line.startswith("inotify")]
            inodes |= {int(line.split()[2].removeprefix("ino:"), 16) for line in lines}
    folders = (Path(folder) for folder, _, _ in os.walk(top))
    found = (folder.relative_to(top) for folder in folders if folder.stat().st_ino in inodes)
    return {"/".join(folder.parts) for folder in found if ".git" not in folder.parts}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    (tmp_path / "home/.config/git").mkdir(parents=True)
    return isolate_git(monkeypatch, tmp_path / "home")


@pytest.fixture
def top(tmp_path):
    return make_repo(tmp_path / "repo", {"src/a.py": "a", ".gitignore": "*.log\nbuild/\n"})


@pytest.fixture
async def watch(top, advance):
    mirrors = []

    async def start(backend, folder=top):
        mirror = Mirror(folder, advance)
        await mirror.start(backend)
        mirrors.append(mirror)
        await mirror.settle()
        return mirror

    yield start
    for mirror in mirrors:
        await mirror.watcher.close()


@every_backend
async def test_a_sync_sees_each_of_200_writes(watch, top, backend):
    mirror = await watch(backend)
    assert (mirror.watcher.backend, mirror.watcher.note) == (backend, None)
    for trial in range(200):
        write(top, {"src/a.py": f"{trial:03}"})
        assert await mirror.sync() == {"src/a.py"}


@every_backend
async def test_changes_arrive_with_no_sync(watch, top, backend):
    mirror = await watch(backend)
    for path, text in [("src/a.py", "1"), ("p/q/x.py", "2"), ("p/q/x.py", "3")]:
        write(top, {path: text})
        await mirror.hears_of(path)
        await mirror.settle()


@every_backend
async def test_files_in_brand_new_folders(watch, top, backend):
    mirror = await watch(backend)
    for trial in range(100 if backend == "inotify" else 10):
        for text in ("new", "edited"):
            write(top, {f"p{trial}/q/r/s/x.py": text})
            assert "" not in await mirror.sync()
            assert mirror.contents[f"p{trial}/q/r/s/x.py"] == text.encode()
        shutil.rmtree(top / f"p{trial}")


@every_backend
async def test_every_way_to_change_a_file(watch, top, backend):
    mirror, file = await watch(backend), top / "src/a.py"

    def save_by_rename():
        write(top, {"src/a.py.tmp": "renamed"})
        os.replace(top / "src/a.py.tmp", file)

    def become_a_folder():
        file.unlink()
        write(file, {"inner.py": ""})

    with file.open("ab", buffering=0) as still_open:
        steps = [lambda: still_open.write(b"more"), lambda: file.chmod(0o755), save_by_rename]
        for step in [*steps, become_a_folder]:
            step()
            assert "src/a.py" in await mirror.sync()
            await mirror.settle()
    assert set(mirror.contents) == {".gitignore", "src/a.py/inner.py"}


@every_backend
async def test_reads_ignored_files_and_gits_housekeeping_are_not_changes(watch, top, backend):
    write(top, {"untracked.py": ""})
    mirror = await watch(backend)
    write(top, {"src/debug.log": "line", "build/deep/out.js": ""})
    (top / "src/a.py").read_text()
    git(top, "status")
    commit(top)
    git(top, "config", "branch.main.remote", "origin")
    assert await mirror.sync() == set()
    write(top, {"src/a.py": "edited"})
    assert await mirror.sync() == {"src/a.py"}


@every_backend
async def test_ignore_files_change_what_is_watched(watch, top, backend):
    write(top, {"build/deep/out.js": "1"})
    mirror = await watch(backend)
    write(top, {".gitignore": "", "src/.gardenerignore": "a.py"})
    await mirror.sync()
    write(top, {"build/deep/out.js": "2"})
    await mirror.sync()
    assert set(mirror.contents) == {".gitignore", "src/.gardenerignore", "build/deep/out.js"}


@every_backend
async def test_gits_control_files(watch, top, home, backend):
    write(top, {"build/deep/kept.js": "", "src/kept.log": "", "b.py": "", "c.py": ""})
    mirror = await watch(backend)
    git(top, "add", "-f", "build/deep/kept.js", "src/kept.log")
    assert "" not in await mirror.sync()
    write(top, {"build/deep/kept.js": "edited", "src/kept.log": "edited"})
    await mirror.sync()
    assert mirror.contents["build/deep/kept.js"] == mirror.contents["src/kept.log"] == b"edited"
    git(top, "rm", "-qf", "--cached", "build/deep/kept.js", "src/kept.log")
    write(top, {".git/info/exclude": "b.py"})
    await mirror.settle()
    write(home, {".config/git/ignore": "c.py"})
    await mirror.hears_of("c.py")
    await mirror.sync()
    assert set(mirror.contents) == {".gitignore", "src/a.py"}


@every_backend
async def test_repositories_that_appear_inside(watch, top, tmp_path, backend):
    library = make_repo(tmp_path / "library", {"lib.py": "", ".gitignore": "*.tmp"})
    mirror = await watch(backend)
    # On a thread, so that the watcher meets each repository half made.
    await asyncio.to_thread(git, top, "worktree", "add", "-q", "trees/one")
    await asyncio.to_thread(git, top, "submodule", "add", "-q", library, "lib")
    write(top, {"lib/x.tmp": "", "lib/x.log": ""})
    await mirror.settle()
    git(top / "lib", "add", "-f", "x.tmp")
    assert await mirror.sync() == {"lib/x.tmp"}
    assert {"lib/lib.py", "lib/x.log"} < set(mirror.contents)
    assert "trees/one/src/a.py" not in mirror.contents


@every_backend
async def test_a_root_below_the_top_follows_the_rules_above_it(watch, top, backend):
    write(top, {"src/x.log": ""})
    mirror = await watch(backend, top / "src")
    write(top, {".gitignore": ""})
    await mirror.sync()
    assert set(mirror.contents) == {"a.py", "x.log"}


@every_backend
async def test_names_that_are_not_utf8(watch, top, backend):
    mirror = await watch(backend)
    for path in ("src/caf\udce9.py", "\udcff/x.py", "src/a.py"):
        write(top, {path: "new"})
        await mirror.hears_of(path)
        await mirror.settle()


@pytest.mark.parametrize("backend", ["inotify", "watchfiles"])
async def test_only_folders_that_count_are_watched(watch, top, tmp_path, backend):
    write(top, {f"build/{number}/x.js": "" for number in range(20)} | {"p/q/x.py": "", "r/y": ""})
    (top / "link").symlink_to(write(tmp_path / "outside", {"x": ""}))
    mirror = await watch(backend)
    assert watched(top) == {"", "src", "p", "p/q", "r"}
    (top / "p").rename(top / "src/moved")
    (top / "r").rename(top / "build/r")
    git(top, "add", "-f", "build/1/x.js")
    await mirror.settle()
    await until(lambda: watched(top) == {"", "src", "src/moved", "src/moved/q", "build", "build/1"})
    git(top, "rm", "-q", "--cached", "build/1/x.js")
    await mirror.settle()
    await until(lambda: watched(top) == {"", "src", "src/moved", "src/moved/q"})
    write(top, {"src/moved/q/x.py": "edited", "build/r/y": "edited"})
    assert await mirror.sync() == {"src/moved/q/x.py"}
    assert watched(tmp_path / "outside") == set()
    await mirror.watcher.close()
    await until(lambda: not watched(top))


@every_backend
async def test_a_burst_that_overflows_the_kernels_queue(watch, top, backend):
    limit = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    mirror = await watch(backend)
    write(top, {"one.log": "", "two.log": ""})
    for number in range(limit + 1):  # the loop stands still, and alternating events cannot merge
        os.utime(top / ("one.log", "two.log")[number % 2])
    write(top, {"src/a.py": "last", "late/x.py": ""})
    dirty = await mirror.sync()
    assert dirty == ({""} if backend == "inotify" else {"src/a.py", "late/x.py"})
    write(top, {"late/x.py": "watched"})
    assert "late/x.py" in await mirror.sync()


@every_backend
@pytest.mark.parametrize("replaced", [False, True])
async def test_a_lost_root_stops_the_watcher(watch, top, tmp_path, backend, replaced):
    mirror = await watch(backend)
    top.rename(tmp_path / "away")
    if replaced:
        top.mkdir()
    for _ in range(2):
        await mirror.watcher.sync()
    assert (mirror.watcher.alive, mirror.dirty, len(mirror.troubles)) == (False, {""}, 1)
    assert "root" in mirror.troubles[0]


@every_backend
async def test_a_root_whose_parent_moves(watch, top, tmp_path, backend):
    mirror = await watch(backend, top / "src")
    top.rename(tmp_path / "away")
    await mirror.watcher.sync()
    assert not mirror.watcher.alive
    with pytest.raises(Unavailable, match="cannot be read"):
        await watch(backend, top / "src")


async def test_inotify_notices_a_root_made_anew_by_itself(watch, top):
    mirror = await watch("inotify")
    shutil.rmtree(top)
    top.mkdir()  # often with the same inode
    await until(lambda: mirror.troubles)
    assert not mirror.watcher.alive


@every_backend
async def test_syncs_may_overlap_and_be_cancelled(watch, top, backend):
    mirror = await watch(backend)

    async def write_then_sync(number):
        await asyncio.sleep(number / 1000)
        write(top, {f"n{number}/x.py": ""})
        with suppress(TimeoutError):
            await asyncio.wait_for(mirror.watcher.sync(), 0.0001)
        await mirror.watcher.sync()
        return covers(mirror.dirty, f"n{number}/x.py")

    assert await asyncio.gather(*map(write_then_sync, range(30))) == [True] * 30


@every_backend
async def test_closing_releases_a_waiting_sync_and_every_thread(watch, top, backend):
    before = set(threading.enumerate())
    mirror = await watch(backend)
    write(top, {"new/x.py": ""})
    waiting = asyncio.create_task(mirror.watcher.sync())
    await asyncio.sleep(0)
    await mirror.watcher.close()
    await waiting
    assert (mirror.watcher.alive, mirror.troubles) == (False, [])
    await until(lambda: set(threading.enumerate()) <= before)


def churn(rng, top, outside):
    def anywhere():
        return top.joinpath(*rng.choices(["a", "b", "c", "build"], k=rng.randint(1, 3)))

    steps = [
        lambda: write(anywhere(), {rng.choice(["x.py", "x.log", "a"]): str(rng.random())}),
        lambda: write(anywhere(), {"y.py": str(rng.random())}),
        lambda: write(anywhere(), {".gitignore": rng.choice(["", "a", "*.py", "!*.log\n!build"])}),
        lambda: anywhere().rename(anywhere()),
        lambda: anywhere().rename(outside),
        lambda: outside.rename(anywhere()),
        lambda: shutil.rmtree(anywhere()),
    ]
    for _ in range(20):
        with suppress(OSError):
            rng.choice(steps)()
    git(top, *rng.choice([("add", "-f", "."), ("read-tree", "HEAD")]))


@pytest.mark.parametrize(("backend", "rounds"), [("inotify", 60), ("polling", 15)])
async def test_random_churn_while_the_watcher_works(watch, top, tmp_path, backend, rounds):
    mirror, rng = await watch(backend), random.Random(1)
    for _ in range(rounds):
        await asyncio.to_thread(churn, rng, top, tmp_path / "outside")
        await mirror.sync()
        if backend == "inotify":
            assert watched(top) == mirror.tree.list().folders


def failing(code):
    def fail(*arguments, **options):
        raise OSError(code, os.strerror(code))

    return fail


@pytest.mark.parametrize(
    ("backend", "target", "code"),
    [
        ("auto", "inotify_simple.INotify.add_watch", errno.ENOSPC),
        ("inotify", "inotify_simple.INotify.__init__", errno.EMFILE),
        ("watchfiles", "watchfiles.watch", errno.EMFILE),
    ],
)
async def test_with_no_watches_left_it_polls(watch, top, monkeypatch, backend, target, code):
    monkeypatch.setattr(target, failing(code))
    mirror = await watch(backend)
    assert mirror.watcher.backend == "polling"
    assert "max_user_watches" in mirror.watcher.note
    write(top, {"src/a.py": "edited"})
    assert await mirror.sync() == {"src/a.py"}


async def test_running_out_of_watches_later_is_trouble(watch, top, monkeypatch):
    mirror = await watch("inotify")
    monkeypatch.setattr("inotify_simple.INotify.add_watch", failing(errno.ENOSPC))
    write(top, {"new/x.py": ""})
    await mirror.watcher.sync()
    assert (mirror.watcher.alive, mirror.dirty) == (False, {""})
    assert mirror.troubles == ["the system's limit on file watches was reached"]


@pytest.mark.parametrize(
    ("kind", "backend"), [("nfs4", "polling"), ("fuse.sshfs", "polling"), ("ext4", "inotify")]
)
async def test_auto_goes_by_the_file_system(watch, top, monkeypatch, kind, backend):
    table = [("/", "9p"), (top.parent, "autofs"), (top.parent, kind), (f"{top}2", "cifs")]
    mounts = [SimpleNamespace(mountpoint=str(place), fstype=kind) for place, kind in table]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    watcher = (await watch("auto")).watcher
    assert watcher.backend == backend
    assert (kind in (watcher.note or "")) == (backend == "polling")


def poll(scan):
    return scan.dirty(scan.look([""]), whole=True)


def test_what_the_index_cannot_read_or_leaves_out_is_not_dirty_at_every_poll(top, monkeypatch):
    write(top, {"src/~$plan.docx": "lock", "src/new.py": ""})
    later = SimpleNamespace(time_ns=lambda: time.time_ns() + 10**10)
    monkeypatch.setattr("gardener.watch.polling.time", later)
    records = {FileKey("main", "a.py"): FileRecord("failed", "Permission denied")}
    scan = StatScan(Tree(Root("main", top / "src")), lambda: records)
    assert [poll(scan) for _ in range(2)] == [{"a.py", "new.py"}, {"new.py"}]
    write(top, {"src/a.py": "edited"})
    assert poll(scan) == {"a.py", "new.py"}


def test_a_file_as_new_as_the_last_scan_is_dirty_once_more(top, monkeypatch):
    second = 1_000_000_000
    clock = SimpleNamespace(time_ns=lambda: (top / "src/a.py").stat().st_ctime_ns)
    monkeypatch.setattr("gardener.watch.polling.time", clock)
    tree = Tree(Root("main", top / "src"))
    records = records_of(tree, [""], clock.time_ns())
    scan = StatScan(tree, lambda: records)
    poll(scan)
    clock.time_ns = lambda: (top / "src/a.py").stat().st_ctime_ns + 3 * second
    assert [poll(scan) for _ in range(2)] == [{"a.py"}, set()]

    assert too_new(Stat(0, 9 * second, 9 * second, 1), 10 * second, 10 * second)  # a coarse clock
    assert not too_new(Stat(0, 99 * second, 9 * second + 1, 1), 10 * second, 10 * second)
