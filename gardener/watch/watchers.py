"""The watchers of one brain: one for each root, started again whenever one has stopped."""

import asyncio
import os
import sys
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import Literal

import psutil
import structlog

from brains.files.listing import Tree
from brains.files.roots import FileKey
from brains.index.index import Index
from gardener.watch.base import Backend, OnChange, OnTrouble, OutOfWatches, Records, Watcher
from gardener.watch.polling import PollingWatcher, WatchfilesWatcher

_SLOWEST_FIRST: tuple[Backend, ...] = ("polling", "watchfiles", "inotify")

# File systems that another machine can change without an event on this one.
_REMOTE = frozenset(
    {"nfs", "nfs4", "cifs", "smb3", "smbfs", "afpfs", "afs", "ncpfs", "webdav", "davfs"}
    | {"9p", "drvfs", "virtiofs", "vboxsf", "vmhgfs", "vmhgfs-fuse", "prl_fs", "prl_fsd"}
    | {"fakeowner", "grpcfuse", "osxfs"}
    | {"ceph", "ceph-fuse", "glusterfs", "lustre", "gpfs", "beegfs", "gfs2", "ocfs2"}
    | {"sshfs", "rclone", "s3fs", "gcsfuse", "juicefs", "gvfsd-fuse", "macfuse"}
)

_log = structlog.get_logger()


async def start_watcher(
    tree: Tree,
    records: Records,
    backend: Literal["auto"] | Backend,
    on_change: OnChange,
    on_trouble: OnTrouble,
) -> Watcher:
    """On return everything is watched, so scan afterwards. Raises Unavailable for a lost root."""
    note = None
    if backend == "auto":
        backend = "inotify"
        if kind := await asyncio.to_thread(_remote_file_system, tree.root.path):
            backend, note = "polling", f"the root is on {kind}, which may deliver no events"
    elif backend == "inotify" and sys.platform != "linux":
        note = "inotify exists only on Linux"
    try:
        watcher = await _started(_new_watcher(backend, tree, records, on_change, on_trouble))
    except OutOfWatches as error:
        watcher = await _started(PollingWatcher(tree, records, on_change, on_trouble))
        note = f"{error.message}; {error.hint}"
    watcher.note = note
    return watcher


def _new_watcher(
    backend: Backend, tree: Tree, records: Records, on_change: OnChange, on_trouble: OnTrouble
) -> Watcher:
    if backend == "inotify" and sys.platform == "linux":
        from gardener.watch.inotify import InotifyWatcher

        return InotifyWatcher(tree, on_change, on_trouble)
    scanning = PollingWatcher if backend == "polling" else WatchfilesWatcher
    return scanning(tree, records, on_change, on_trouble)


async def _started(watcher: Watcher) -> Watcher:
    try:
        await watcher.start()
    except BaseException:
        await watcher.close()
        raise
    return watcher


def _remote_file_system(root: Path) -> str | None:
    """The type of the file system that holds `root`, if it is a remote one."""
    place = Path(os.path.realpath(root))
    # Of two mounts at one place, the later hides the earlier.
    kinds = {Path(mount.mountpoint): mount.fstype for mount in psutil.disk_partitions(all=True)}
    kind = next((kinds[folder] for folder in (place, *place.parents) if folder in kinds), "")
    return kind if kind.removeprefix("fuse.").lower() in _REMOTE else None


class Watchers:
    """The watchers of one index.

    `on_change` is told of changed paths, and `on_gap` of a root that went unwatched for a while.
    """

    def __init__(
        self,
        index: Index,
        backend: Literal["auto"] | Backend,
        on_change: Callable[[str, Collection[str]], None],
        on_gap: Callable[[str], None],
    ) -> None:
        self._index = index
        self._backend = backend
        self._on_change = on_change
        self._on_gap = on_gap
        self._watchers: dict[str, Watcher] = {}
        self._starting: dict[str, asyncio.Task[None]] = {}
        self._closed = False
        self.trouble: dict[str, str] = {}  # by root: why it has no watcher

    def __getitem__(self, root: str) -> Watcher:
        return self._watchers[root]

    @property
    def backend(self) -> Backend | None:
        """What is running now: None unless every root has a watcher that is alive."""
        alive = [watcher.backend for watcher in self._watchers.values() if watcher.alive]
        if len(alive) < len(self._index.trees):
            return None
        return min(alive, key=_SLOWEST_FIRST.index)

    @property
    def notes(self) -> list[str]:
        fallbacks = [
            f"Using {each.backend}: {each.note}" for each in self._watchers.values() if each.note
        ]
        return [*fallbacks, *(f"No watcher on {root}: {why}" for root, why in self.trouble.items())]

    def start(self, but: Collection[str] = ()) -> None:
        """Starts, in the background, the watchers that are not running, `but` for some roots."""
        for root in self._index.trees.keys() - set(but):
            self._ensure_started(root)

    async def sync(self) -> None:
        """On return, every earlier change has been reported, or is covered by a gap."""
        for root in self._index.trees:
            if watcher := self._watchers.get(root):
                await watcher.sync()
            if starting := self._ensure_started(root):
                await asyncio.wait([starting])  # which a close may cancel
                # It may have been reported as running before this caller's own last write.
                if watcher := self._watchers.get(root):
                    await watcher.sync()

    def indexed(self, keys: Collection[FileKey]) -> None:
        for root, watcher in self._watchers.items():
            watcher.indexed([key.path for key in keys if key.root == root])

    async def close(self) -> None:
        self._closed = True
        starting = list(self._starting.values())
        for task in starting:
            task.cancel()
        await asyncio.gather(*starting, return_exceptions=True)
        for watcher in self._watchers.values():
            await watcher.close()
        self._watchers.clear()  # they lead back here, and so to the whole index

    def _ensure_started(self, root: str) -> asyncio.Task[None] | None:
        watcher = self._watchers.get(root)
        if not self._closed and root not in self._starting and not (watcher and watcher.alive):
            self._starting[root] = asyncio.create_task(self._start(root))
        return self._starting.get(root)

    async def _start(self, root: str) -> None:
        try:
            if old := self._watchers.pop(root, None):
                await old.close()
            if self._index.reachable(root):
                self._watchers[root] = await start_watcher(
                    self._index.trees[root],
                    lambda: self._index.files,
                    self._backend,
                    partial(self._on_change, root),
                    partial(self._stopped, root),
                )
                self.trouble.pop(root, None)
        except Exception as error:
            if self.trouble.get(root) != str(error):
                _log.warning("watcher_not_started", root=root, error=str(error))
            self.trouble[root] = str(error)
        finally:
            del self._starting[root]
        self._on_gap(root)  # watch first, then scan; with no watcher, every read scans

    def _stopped(self, root: str, reason: str) -> None:
        _log.warning("watcher_stopped", root=root, reason=reason)
        self._ensure_started(root)
