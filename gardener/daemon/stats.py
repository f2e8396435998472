"""What this daemon has counted of one brain. None of it is stored, so none can be outdated."""

from collections import Counter, deque
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple

from prometheus_client import Histogram

from brains.errors import DiskFull
from gardener.daemon.ticker import Tick, Trigger
from gardener.logs import explained

ReconcileOutcome = Literal["applied", "unchanged", "yielded", "conflict", "error"]

_BUCKETS_S = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120)


def _durations() -> Histogram:
    """In no registry: a scrape copies it under the brain's name, so it goes with the brain."""
    return Histogram("seconds", "", buckets=_BUCKETS_S, registry=None)


class PastTick(NamedTuple):
    at: datetime
    trigger: Trigger
    seconds: float
    changed: int
    ok: bool


@dataclass
class BrainStats:
    """The counts and times behind a brain's status and metrics."""

    ticks: Counter[tuple[Trigger, str]] = field(default_factory=Counter)
    recent_ticks: deque[PastTick] = field(default_factory=lambda: deque(maxlen=60))
    tick_seconds: Histogram = field(default_factory=_durations)
    recall_seconds: Histogram = field(default_factory=_durations)
    reconciles: Counter[ReconcileOutcome] = field(default_factory=Counter)
    files: int | None = None
    files_changed: int = 0
    files_parsed: int = 0
    rescans: int = 0  # full scans that a watcher asked for, as after an overflow
    missed_changes: int = 0  # found by a patrol, and never reported by the watcher
    last_event_at: datetime | None = None
    last_tick_at: datetime | None = None
    last_scan_at: datetime | None = None
    last_error: str | None = None
    disk_full: bool = False
    last_reconcile_at: datetime | None = None
    last_reconcile_outcome: ReconcileOutcome | None = None

    def ticked(self, tick: Tick, now: datetime) -> None:
        ok = tick.error is None
        self.ticks[tick.trigger, "ok" if ok else "error"] += 1
        self.recent_ticks.append(PastTick(now, tick.trigger, tick.seconds, tick.changed, ok))
        self.tick_seconds.observe(tick.seconds)
        self.last_tick_at = now
        self.last_error = None if tick.error is None else explained(tick.error)
        self.disk_full = isinstance(tick.error, DiskFull)
        if ok and tick.scanned:
            self.last_scan_at = now

    def reconciled(self, outcome: ReconcileOutcome, now: datetime) -> None:
        self.reconciles[outcome] += 1
        self.last_reconcile_at, self.last_reconcile_outcome = now, outcome
