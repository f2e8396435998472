"""The ledger's daily backup, and the check of its audit chain after a start."""

import asyncio
from contextlib import suppress

import structlog

from brains.clock import utc_now
from brains.errors import GardenerError
from brains.ledger.audit import ChainReport, verify
from gardener.daemon.registry import Registry
from gardener.daemon.schedules import contained
from gardener.logs import explained

_AFTER_START_S = 2  # the first answers come first
_INTERVAL_S = 600

_log = structlog.get_logger()


class Backups:
    """The job that checks and backs up the ledger. A problem is an alert on every brain."""

    def __init__(self, registry: Registry) -> None:
        self.chain: ChainReport | None = None  # until the ledger could be read
        self._registry = registry
        self._ledger = registry.services.ledger
        self._apply_settings()  # before a migration's backup makes room by them

    async def run(self) -> None:
        await asyncio.sleep(_AFTER_START_S)
        with suppress(Exception):  # the daemon's own load reports it, and the check may say more
            await self._registry.services.replica.sync()
        while True:
            await contained("audit", self.check_chain)
            await contained("backup", self.back_up_if_due)
            await asyncio.sleep(_INTERVAL_S)

    async def check_chain(self) -> None:
        if self.chain is None:
            self.chain = await verify(self._ledger)
            if not self.chain.ok:
                _log.error("audit_chain_broken", reason=self.chain.reason)
        problem = self.chain.reason and (
            f"{self.chain.reason} Something other than Gardener has changed the ledger. Copy the "
            "backups somewhere safe; `gardener restore` accepts one from before the change."
        )
        for supervisor in self._registry.supervisors.values():
            supervisor.alerts.set("audit_broken", "ledger", problem)

    async def back_up_if_due(self) -> None:
        backups = self._ledger.backups
        if backups is None:
            return
        self._apply_settings()
        ledger_id, now, problem = await self._ledger.identity(), utc_now(), None
        try:
            if await asyncio.to_thread(backups.is_due, ledger_id, now):
                path = await asyncio.to_thread(backups.take, "daily", ledger_id, now)
                _log.info("backed_up", path=str(path))
        except GardenerError as error:
            problem = f"The daily backup failed. {explained(error)}"
            _log.error("backup_failed", error=error.message)
        for supervisor in self._registry.supervisors.values():
            supervisor.alerts.set("backup_failed", "ledger", problem)

    def _apply_settings(self) -> None:
        if self._ledger.backups:
            self._ledger.backups.kept = self._registry.settings.ledger.backups_kept
