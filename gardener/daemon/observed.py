"""What this daemon has seen of a brain. None of it is persisted, so none of it can be outdated."""

from bisect import bisect_left
from collections import Counter, deque
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple

from brains.errors import GardenerError
from gardener.daemon.ticker import Tick, Trigger

ReconcileOutcome = Literal["applied", "unchanged", "yielded", "conflict", "error"]

DURATION_BOUNDS_S = (
    0.001,
    0.0025,
    0.005,
    0.01,
    0.025,
    0.05,
    0.1,
    0.25,
    0.5,
    1,
    2.5,
    5,
    10,
    30,
    120,
)


@dataclass
class Durations:
    """How many fell at or below each bound and above the one before; the last is the rest."""

    counts: list[int] = field(default_factory=lambda: [0] * (len(DURATION_BOUNDS_S) + 1))
    total_s: float = 0.0

    def add(self, seconds: float) -> None:
        self.counts[bisect_left(DURATION_BOUNDS_S, seconds)] += 1
        self.total_s += seconds


class PastTick(NamedTuple):
    at: datetime
    trigger: Trigger
    seconds: float
    changed: int
    ok: bool


@dataclass
class Observed:
    ticks: Counter[tuple[Trigger, str]] = field(default_factory=Counter)
    recent_ticks: deque[PastTick] = field(default_factory=lambda: deque(maxlen=60))
    tick_durations: Durations = field(default_factory=Durations)
    recall_durations: Durations = field(default_factory=Durations)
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
        self.tick_durations.add(tick.seconds)
        self.last_tick_at = now
        self.last_error = None if tick.error is None else explained(tick.error)
        if ok and tick.scanned:
            self.last_scan_at = now

    def reconciled(self, outcome: ReconcileOutcome, now: datetime) -> None:
        self.reconciles[outcome] += 1
        self.last_reconcile_at, self.last_reconcile_outcome = now, outcome


def explained(error: Exception) -> str:
    if isinstance(error, GardenerError):
        return " ".join(filter(None, (error.message, error.hint)))
    return f"{type(error).__name__}: {error}"
