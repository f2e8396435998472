"""Picks the watcher for a root, and starts it."""

import asyncio
import os
import sys
from pathlib import Path
from typing import Literal

import psutil

from brains.sources.listing import Tree
from gardener.tending.watchers.base import Backend, OnChange, OnTrouble, OutOfWatches, Watcher
from gardener.tending.watchers.portable import PollingWatcher, WatchfilesWatcher

# File systems that another machine can change without an event on this one.
_REMOTE = frozenset(
    {"nfs", "nfs4", "cifs", "smb3", "smbfs", "afpfs", "afs", "ncpfs", "webdav", "davfs"}
    | {"9p", "drvfs", "virtiofs", "vboxsf", "vmhgfs", "vmhgfs-fuse", "prl_fs", "prl_fsd"}
    | {"fakeowner", "grpcfuse", "osxfs"}
    | {"ceph", "ceph-fuse", "glusterfs", "lustre", "gpfs", "beegfs", "gfs2", "ocfs2"}
    | {"sshfs", "rclone", "s3fs", "gcsfuse", "juicefs", "gvfsd-fuse", "macfuse"}
)


async def start_watcher(
    tree: Tree, backend: Literal["auto"] | Backend, on_change: OnChange, on_trouble: OnTrouble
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
        watcher = await _started(_watcher_class(backend)(tree, on_change, on_trouble))
    except OutOfWatches as error:
        watcher = await _started(PollingWatcher(tree, on_change, on_trouble))
        note = f"{error.message}; {error.hint}"
    watcher.note = note
    return watcher


def _watcher_class(backend: Backend) -> type[Watcher]:
    if backend == "inotify" and sys.platform == "linux":
        from gardener.tending.watchers.inotify import InotifyWatcher

        return InotifyWatcher
    return PollingWatcher if backend == "polling" else WatchfilesWatcher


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
