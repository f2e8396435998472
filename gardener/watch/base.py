"""What all watchers have in common."""

import asyncio
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Literal, TypeVar

import structlog

from brains.errors import GardenerError, Unavailable
from brains.files.ignore import GitState
from brains.files.listing import Tree
from brains.files.roots import FileKey
from brains.index.scan import FileRecord

Backend = Literal["inotify", "watchfiles", "polling"]
OnChange = Callable[[Collection[str]], None]
OnTrouble = Callable[[str], None]
Records = Callable[[], Mapping[FileKey, FileRecord]]  # the index's, as they are now

ROOT_LOST = "the root was moved, removed or replaced"

_Result = TypeVar("_Result")
_log = structlog.get_logger()


class OutOfWatches(Unavailable):
    """The system will not watch any more folders. Polling still works."""

    def __init__(self) -> None:
        super().__init__(
            "the system's limit on file watches was reached",
            "raise fs.inotify.max_user_watches and fs.inotify.max_user_instances with sysctl",
        )


class Watcher(ABC):
    """The source of one root's dirty paths, which it reports on the event loop.

    A folder stands for all below it, and the empty path for everything. `on_trouble` is called at
    most once, when the watcher has stopped for good and has let go of what it held.
    """

    backend: Backend
    note: str | None = None
    """Why this backend is in use, if it is not the usual one or the one asked for."""

    def __init__(self, tree: Tree, on_change: OnChange, on_trouble: OnTrouble) -> None:
        self._tree = tree
        self._on_change = on_change
        self._on_trouble = on_trouble
        self._loop = asyncio.get_running_loop()
        self._stopped = False
        # A thread of its own: a sync must not queue behind parsing, nor a hung mount starve others.
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="watcher")

    @property
    @abstractmethod
    def alive(self) -> bool:
        """Whether changes are being noticed now."""

    @abstractmethod
    async def start(self) -> None:
        """On return, everything is watched. Raises Unavailable."""

    @abstractmethod
    async def sync(self) -> None:
        """On return, every change made before the call has been passed to `on_change`.

        That holds while the watcher is alive. A stopped one returns at once.
        """

    @abstractmethod
    def indexed(self, paths: Collection[str]) -> None:
        """Is told of files that the index has just changed, by a reading that may be outdated."""

    async def close(self) -> None:
        """Stop. Neither callback is called afterwards."""
        self._stop()
        await asyncio.shield(self._released)

    @abstractmethod
    def _detach(self) -> None:
        """Stop all that runs on the event loop."""

    @abstractmethod
    def _release(self) -> None:
        """Free the system's resources. Runs on the thread, after any work in flight."""

    def _off_loop(self, work: Callable[[], _Result]) -> asyncio.Future[_Result]:
        return self._loop.run_in_executor(self._thread, work)

    def _report(self, paths: Collection[str]) -> None:
        if paths and not self._stopped:
            self._on_change(paths)

    def _stop(self) -> None:
        if not self._stopped:
            self._stopped = True
            self._detach()
            self._released = self._off_loop(self._release)
            self._thread.shutdown(wait=False)

    def _give_up(self, cause: Exception) -> None:
        if self._stopped:
            return
        if not isinstance(cause, GardenerError):
            _log.error("watcher_failed", root=str(self._tree.root.path), exc_info=cause)
        self._stop()
        try:
            self._on_change([""])
        finally:
            self._on_trouble(str(cause) or repr(cause))


def control_files(states: Iterable[GitState]) -> set[str]:
    """Git's control files, where an event about them would show."""
    return {os.path.realpath(file) for state in states for file in state.stamps}


def control_folders(states: Iterable[GitState]) -> set[str]:
    """Git replaces its files by renaming, so it is their folders that must be watched."""
    files = control_files(states) - {os.devnull}
    folders = set(map(os.path.dirname, files))
    return {folder for folder in folders if os.path.isdir(folder) and os.access(folder, os.R_OK)}
