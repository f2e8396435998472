"""The alerts that the daemon raises about its own work on a brain."""

import asyncio
from collections.abc import Collection, Sequence

import structlog

from brains.alerts import raise_alert, resolve_alert
from brains.errors import GardenerError
from brains.files.roots import Root, out_of_reach
from brains.ledger.ledger import Ledger
from brains.project_link import ProjectLink
from gardener.logs import explained

_log = structlog.get_logger()


class DaemonAlerts:
    """One brain's alerts of this kind.

    Callers say how things stand. Only a change is written, in the background and in order.
    """

    def __init__(self, ledger: Ledger, project: ProjectLink) -> None:
        self._ledger = ledger
        self._project = project
        self._wanted: dict[tuple[str, str], str | None] = {}
        self._written: dict[tuple[str, str], str | None] = {}
        self._written_to: str | None = None  # the brain's id, which a new project changes
        self._writing: asyncio.Task[None] | None = None

    def set(self, kind: str, subject: str, message: str | None) -> None:
        """None closes the alert."""
        self._wanted[kind, subject] = message
        if (known := self._project.known) and known.brain_id != self._written_to:
            self._written, self._written_to = {}, known.brain_id
        if self._wanted != self._written and (self._writing is None or self._writing.done()):
            self._writing = asyncio.create_task(self._write())

    def roots(self, roots: Sequence[Root], lost: Collection[str]) -> None:
        for root in roots:
            message = None
            if root.name in lost:
                message = f"{explained(out_of_reach(root.path))} Nothing has been dropped."
            self.set("root_unreachable", root.name, message)

    def missed_changes(self, files: int) -> None:
        message = (
            f"A patrol found changes in {files:,} files that the watcher never reported. "
            "Gardener polls this brain until it is restarted or enabled anew."
        )
        self.set("watcher_missed", "watcher", message if files else None)

    def reconcile_overdue(self, *, overdue: bool) -> None:
        message = (
            "Files have kept changing for an hour, so alerts and blocks may be out of date. "
            "Run `gardener reconcile`."
        )
        self.set("reconcile_overdue", "reconcile", message if overdue else None)

    async def flush(self) -> None:
        """Waits for the writes under way."""
        if self._writing:
            await asyncio.shield(self._writing)

    async def _write(self) -> None:
        try:
            brain_id = (await self._project.registration()).brain_id
            if brain_id != self._written_to:
                self._written, self._written_to = {}, brain_id
            while news := self._wanted.items() - self._written.items():
                for topic, message in news:
                    if message is None:
                        await resolve_alert(self._ledger, brain_id, *topic)
                    else:
                        await raise_alert(self._ledger, brain_id, *topic, message)
                    self._written[topic] = message
        except GardenerError as error:  # the next `set` tries again
            _log.debug("alert_not_recorded", error=error.message)
