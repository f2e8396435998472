"""Metrics, made from what is observed at each scrape. So a removed brain leaves no series."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import accumulate, product
from typing import get_args

from prometheus_client import ProcessCollector, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from brains.errors import Unavailable
from brains.knowledge import View
from gardener.server.daemon import Daemon
from gardener.tending.observed import DURATION_BOUNDS_S, Durations, ReconcileOutcome
from gardener.tending.supervisor import Supervisor
from gardener.tending.ticker import Trigger

ALERT_KINDS = (
    *("stale_memory", "stale_instruction", "revisit", "block_boundary"),
    *("reconcile_conflict", "reconcile_overdue", "ticks_failing", "watcher_missed"),
    *("root_unreachable", "index_rebuilt", "settings"),
)


@dataclass
class _Scraped(Collector):
    families: list[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.families


async def scrape(daemon: Daemon) -> bytes:
    """It warms no brain, and passes no barrier."""
    brains = list(daemon.registry.supervisors.values())
    families = [*_counters(brains), *_gauges(brains), *ProcessCollector(registry=None).collect()]
    ledger_up = GaugeMetricFamily("gardener_ledger_up", "Whether the ledger answered this scrape.")
    reached = False
    with suppress(Unavailable):
        await daemon.commons.ledger.sequence()
        families += [await _alerts(daemon, brains), await _memories(brains)]
        reached = True
    ledger_up.add_metric([], reached)
    return generate_latest(_Scraped([*families, ledger_up]))


def _counters(brains: Sequence[Supervisor]) -> Iterator[Metric]:
    ticks = CounterMetricFamily(
        "gardener_ticks", "Passes over changed files.", labels=["brain", "trigger", "outcome"]
    )
    reconciles = CounterMetricFamily(
        "gardener_reconciles", "Reconciles of the ledger.", labels=["brain", "outcome"]
    )
    parsed = CounterMetricFamily("gardener_files_parsed", "Files parsed.", labels=["brain"])
    tick_seconds = HistogramMetricFamily(
        "gardener_tick_duration_seconds", "How long ticks took.", labels=["brain"]
    )
    recall_seconds = HistogramMetricFamily(
        "gardener_recall_duration_seconds",
        "How long recalls took, with the barrier.",
        labels=["brain"],
    )
    for brain in brains:
        observed = brain.observed
        for labels in product(get_args(Trigger), ("ok", "error")):
            ticks.add_metric([brain.name, *labels], observed.ticks[labels])
        for outcome in get_args(ReconcileOutcome):
            reconciles.add_metric([brain.name, outcome], observed.reconciles[outcome])
        parsed.add_metric([brain.name], observed.files_parsed)
        _add_durations(tick_seconds, brain.name, observed.tick_durations)
        _add_durations(recall_seconds, brain.name, observed.recall_durations)
    yield from (ticks, reconciles, parsed, tick_seconds, recall_seconds)


def _add_durations(family: HistogramMetricFamily, brain: str, durations: Durations) -> None:
    bounds = [*(str(float(bound)) for bound in DURATION_BOUNDS_S), "+Inf"]
    buckets = list(zip(bounds, accumulate(durations.counts), strict=True))
    family.add_metric([brain], buckets, durations.total_s)


def _gauges(brains: Sequence[Supervisor]) -> Iterator[Metric]:
    for name, meaning, read in (
        ("brain_enabled", "Whether the brain is opted in.", lambda each: each.brain.enabled),
        ("brain_warm", "Whether the brain is open.", lambda each: each.warm),
        ("watcher_armed", "Whether every root has a running watcher.", _armed),
        ("pending_files", "Changed files that wait for a tick.", _pending),
        ("last_tick_timestamp_seconds", "When the last tick ended.", _last_tick),
        ("last_scan_timestamp_seconds", "When the last full scan ended well.", _last_scan),
    ):
        family = GaugeMetricFamily(f"gardener_{name}", meaning, labels=["brain"])
        for brain in brains:
            if (value := read(brain)) is not None:
                family.add_metric([brain.name], value)
        yield family


def _armed(brain: Supervisor) -> bool:
    return bool(brain.session and brain.session.watching and brain.session.watching.backend)


def _pending(brain: Supervisor) -> int:
    return len(brain.session.ticker.pending()) if brain.session else 0


def _last_tick(brain: Supervisor) -> float | None:
    return _timestamp(brain.observed.last_tick_at)


def _last_scan(brain: Supervisor) -> float | None:
    return _timestamp(brain.observed.last_scan_at)


def _timestamp(moment: datetime | None) -> float | None:
    return None if moment is None else moment.timestamp()


async def _alerts(daemon: Daemon, brains: Sequence[Supervisor]) -> Metric:
    family = GaugeMetricFamily("gardener_alerts_open", "Open alerts.", labels=["brain", "kind"])
    names = {(await brain.membership.registration()).brain_id: brain.name for brain in brains}
    counts = await daemon.commons.alerts.counts(list(names))
    for brain_id, name in names.items():
        for kind in dict.fromkeys((*ALERT_KINDS, *counts[brain_id])):
            family.add_metric([name, kind], counts[brain_id][kind])
    return family


async def _memories(brains: Sequence[Supervisor]) -> Metric:
    family = GaugeMetricFamily(
        "gardener_memories",
        "Active memories, as a warm brain sees them.",
        labels=["brain", "freshness"],
    )
    for brain in brains:
        session = brain.session
        if not (brain.warm and session and session.index.catalogue.loaded):
            continue
        caught_up = session.scanned and not session.ticker.catching_up
        checkout = await session.checkout(caught_up=caught_up, off=not brain.brain.enabled)
        viewpoint = await View(session.knowledge, checkout).viewpoint()
        for freshness, count in (await session.knowledge.reconciler.freshness(viewpoint)).items():
            family.add_metric([brain.name, freshness], count)
    return family
