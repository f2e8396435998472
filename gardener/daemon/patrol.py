"""Catching out a watcher that is alive but deaf."""

from collections.abc import Collection

from brains.files.roots import FileKey
from gardener.daemon.session import Session
from gardener.daemon.ticker import Dirty


class MissedEvents:
    """Listens during one patrol: to what the watcher reports, and to what ticks find changed."""

    def __init__(self) -> None:
        self._reported = Dirty()
        self._changed: set[FileKey] = set()

    def reported(self, root: str, paths: Collection[str]) -> None:
        self._reported.add(root, paths)

    def changed(self, keys: Collection[FileKey]) -> None:
        self._changed.update(keys)

    async def patrol(self, session: Session) -> list[FileKey]:
        """Scans the brain. Returns the changes that a synced watcher had not reported."""
        watching = session.watching
        testable = (
            watching is not None
            and await session.barrier(None, "patrol")
            and watching.backend in ("inotify", "watchfiles")
            and not session.ticker.unreachable
        )
        self._changed.clear()
        before = session.index.files
        await session.scan("patrol")
        if not (testable and watching and watching is session.watching):
            return []
        await watching.sync()
        return [
            key
            for key in self._changed
            if not self._reported.covers(key)
            # A file that could not be read, or waits to be, may change its state with no event.
            and (key not in before or (before[key].stat and before[key].state != "pending"))
        ]
