"""A tick may see a state of the files that comes and goes between two looks of the watcher."""

import asyncio
import threading

import pytest

from brains.index.index import Index
from brains.index.parsing import Readers
from gardener.watch.polling import PollingWatcher, StatScan
from tests.support.daemons import until
from tests.support.repos import git, make_repo, write


@pytest.fixture
def repo(tmp_path):
    files = {"src/a.py": "alpha = 1\n", ".gitignore": "*.log\n"}
    return write(make_repo(tmp_path / "shop", files), {"run.log": "noise\n"})


@pytest.fixture
async def polled(garden, repo, monkeypatch):
    """The watcher looks only when it is synced, as between two polls of a large tree."""
    monkeypatch.setattr(PollingWatcher, "pause_s", lambda self: None)
    await garden.start('[tending]\nbackend = "polling"\n')
    await garden.add("shop", repo)
    live = garden.supervisor("shop").live

    async def settled():
        await live.watchers.sync()
        return live.ticker.idle

    await until(settled)
    return live


async def test_a_file_that_only_a_scan_saw_does_not_stay(garden, repo, polled):
    write(repo, {"draft.py": "fleeting = 1\n"})
    await polled.scan("patrol")
    assert garden.supervisor("shop").stats.files == 3
    (repo / "draft.py").unlink()
    assert await garden.finds("shop", "fleeting") == []


async def test_a_folder_that_was_away_during_a_scan_returns(garden, repo, polled):
    away = (repo / "src").rename(repo.parent / "away")
    await polled.scan("patrol")
    away.rename(repo / "src")
    assert await garden.finds("shop", "alpha") == ["src/a.py"]


async def test_a_file_deleted_while_a_scan_reads_it_is_in_no_later_answer(
    garden, repo, polled, monkeypatch
):
    apply, has_read, may_go_on = Index.apply, threading.Event(), threading.Event()

    def apply_slowly(self, batch):
        applied = apply(self, batch)
        has_read.set()
        may_go_on.wait()
        return applied

    monkeypatch.setattr(Index, "apply", apply_slowly)
    write(repo, {"draft.py": "fleeting = alpha\n"})
    scanning = asyncio.create_task(polled.scan("patrol"))
    await until(has_read.is_set)
    (repo / "draft.py").unlink()
    reading = asyncio.create_task(garden.finds("shop", "alpha"))
    await until(lambda: polled.ticker.waiters == 2)
    may_go_on.set()
    assert (await reading, await scanning) == (["src/a.py"], True)


async def test_a_file_whose_deletion_was_seen_before_it_was_indexed_goes_with_no_read(
    garden, repo, monkeypatch
):
    await garden.start('[tending]\nbackend = "watchfiles"\n')
    await garden.add("shop", repo)
    stats, changed = garden.supervisor("shop").stats, garden.supervisor("shop").stats.files_changed
    read, dirty = Readers.read, StatScan.dirty
    has_read, seen_gone = threading.Event(), threading.Event()

    def parse_after_the_deletion(self, raw):
        if raw:
            has_read.set()
            seen_gone.wait(60)
        return read(self, raw)

    def noting(self, look, **options):
        found = dirty(self, look, **options)
        if has_read.is_set() and not look.listing.files:
            seen_gone.set()
        return found

    monkeypatch.setattr(Readers, "read", parse_after_the_deletion)
    monkeypatch.setattr(StatScan, "dirty", noting)
    write(repo, {"draft.py": "fleeting = 1\n"})
    await until(has_read.is_set)
    (repo / "draft.py").unlink()
    await until(lambda: (stats.files_changed - changed, stats.files) == (2, 2))


async def test_a_file_that_git_tracked_only_during_a_scan_does_not_stay(garden, repo):
    await garden.start('[tending]\nbackend = "inotify"\n')
    await garden.add("shop", repo)
    index = garden.supervisor("shop").live.index
    # The event loop stands still meanwhile, so the watcher sees neither command's result alone.
    git(repo, "add", "-f", "run.log")
    index.ingest()
    assert index.states["indexed"] == 3
    git(repo, "rm", "-q", "--cached", "run.log")
    assert await garden.finds("shop", "noise") == []
