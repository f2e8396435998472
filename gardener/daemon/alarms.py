"""The alerts that the daemon raises about its own work on a brain."""

import asyncio

import structlog

from brains.errors import GardenerError
from brains.project_link import ProjectLink
from brains.services import Services

_log = structlog.get_logger()


class Alarms:
    """Callers say how things stand. Only a change is written, in the background and in order."""

    def __init__(self, services: Services, membership: ProjectLink) -> None:
        self._services = services
        self._membership = membership
        self._wanted: dict[tuple[str, str], str | None] = {}
        self._written: dict[tuple[str, str], str | None] = {}
        self._writing: asyncio.Task[None] | None = None

    def set(self, kind: str, subject: str, message: str | None) -> None:
        """None closes the alert."""
        self._wanted[kind, subject] = message
        if self._wanted != self._written and (self._writing is None or self._writing.done()):
            self._writing = asyncio.create_task(self._write())

    async def settle(self) -> None:
        if self._writing:
            await asyncio.shield(self._writing)

    async def _write(self) -> None:
        alerts = self._services.alerts
        try:
            brain_id = (await self._membership.registration()).brain_id
            while news := self._wanted.items() - self._written.items():
                for topic, message in news:
                    if message is None:
                        await alerts.resolve(brain_id, *topic)
                    else:
                        await alerts.raise_alert(brain_id, *topic, message)
                    self._written[topic] = message
        except GardenerError as error:  # the next `set` tries again
            _log.debug("alert_not_recorded", error=error.message)
