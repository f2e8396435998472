"""OLD NAME."""

from gardener.daemon.stats import _BUCKETS_S, Durations, PastTick, ReconcileOutcome

DURATION_BOUNDS_S = _BUCKETS_S
__all__ = ["Durations", "PastTick", "ReconcileOutcome"]
