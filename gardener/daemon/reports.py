"""Telling people how a brain's tending goes: in its status, in the log, and by alerts."""

from collections.abc import Collection, Sequence

import structlog

from brains.clock import utc_now
from brains.errors import DiskFull, GardenerError
from brains.files.roots import Root
from brains.index.store import IndexDamaged
from gardener.daemon.alarms import Alarms
from gardener.daemon.observed import Observed, explained
from gardener.daemon.ticker import Tick

_FAILURES_BEFORE_ALERT = 3


class Reports:
    def __init__(self, name: str, observed: Observed, alarms: Alarms) -> None:
        self._observed = observed
        self._alarms = alarms
        self._log = structlog.get_logger(brain=name)

    def tick(self, tick: Tick, failures: int) -> None:
        observed = self._observed
        recovered = observed.last_error and not tick.error
        observed.ticked(tick, utc_now())
        observed.disk_full = isinstance(tick.error, DiskFull)
        if tick.error:
            expected = isinstance(tick.error, GardenerError)
            self._log.warning(
                "tick_failed",
                error=observed.last_error,
                failures=failures,
                exc_info=None if expected or failures > 1 else tick.error,
            )
        elif recovered:
            self._log.info("ticks_recovered")
        else:
            self._log.debug("ticked", trigger=tick.trigger, changed=tick.changed)
        if not tick.error or failures >= _FAILURES_BEFORE_ALERT:
            self._alarms.set("ticks_failing", "index", observed.last_error)

    def roots(self, roots: Sequence[Root], lost: Collection[str]) -> None:
        for root in roots:
            message = f"{root.path} is out of reach. Nothing has been dropped; mount it again."
            self._alarms.set("root_unreachable", root.name, message if root.name in lost else None)

    def missed_changes(self, files: int) -> None:
        """None at all closes the alert."""
        message = None
        if files:
            self._log.warning("watcher_missed_changes", files=files)
            self._observed.missed_changes += files
            message = (
                f"A patrol found changes in {files:,} files that the watcher never reported. "
                "Gardener polls this brain until it is restarted or enabled anew."
            )
        self._alarms.set("watcher_missed", "watcher", message)

    def damage(self, damage: IndexDamaged) -> None:
        self._log.error("index_damaged", error=damage.message)
        self._alarms.set("index_rebuilt", "index", explained(damage))
