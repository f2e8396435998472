"""Prometheus metrics. They are gathered at each scrape, so a removed brain leaves no series."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from importlib.metadata import version
from itertools import chain, product
from typing import get_args

from prometheus_client import Histogram, ProcessCollector, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    InfoMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector
from sqlalchemy import func, select

from brains.alerts import STALE_MEMORY, count_alerts
from brains.callers import DAEMON
from brains.clock import utc_now
from brains.errors import GardenerError
from brains.ledger import tables
from brains.memory.ageing import oldest_touched
from gardener.clients.missed import given_up
from gardener.daemon.daemon import Daemon
from gardener.daemon.review.tally import DECISIONS, Decider
from gardener.daemon.stats import ReconcileOutcome
from gardener.daemon.supervisor import Supervisor
from gardener.daemon.ticker import Trigger

ALERT_KINDS = (
    *("stale_memory", "stale_instruction", "bad_note", "revisit", "block_boundary"),
    *("reconcile_conflict", "reconcile_overdue", "ticks_failing", "watcher_missed"),
    *("root_unreachable", "index_rebuilt", "settings", "audit_broken", "backup_failed"),
    *("review_failed", "other"),
)

LEDGER_TIMEOUT_S = 3  # Prometheus gives up after 10, and would then call the daemon down
_VERSION = version("gardenerd")
_STARTED_AT = utc_now()


@dataclass
class _Scraped(Collector):
    families: list[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.families


async def scrape(daemon: Daemon) -> bytes:
    """The page of metrics. It warms no brain, and leaves out what the ledger is slow to tell."""
    alerts = daemon.shared("scrape of alerts", lambda: _alerts(daemon))
    memories = daemon.shared("scrape of memories", lambda: _memories(daemon))
    backlog = daemon.shared("scrape of the backlog", lambda: _backlog(daemon))
    ended, _ = await asyncio.wait([alerts, memories, backlog], timeout=LEDGER_TIMEOUT_S)
    told = {task: task.result() for task in (alerts, memories, backlog) if task in ended}
    brains = list(daemon.registry.supervisors.values())
    families = [
        *_counters(brains),
        *_gauges(brains),
        *chain.from_iterable(told.values()),
        *_of_the_daemon(daemon, ledger_up=bool(told.get(alerts))),
        *ProcessCollector(registry=None).collect(),
    ]
    return generate_latest(_Scraped(families))


def _of_the_daemon(daemon: Daemon, *, ledger_up: bool) -> Iterator[Metric]:
    report, backups = daemon.backups.chain, daemon.services.ledger.backups
    backed_up_at = (_timestamp(backups.last_taken_at(utc_now())) or 0) if backups else None
    chain_ok = report.ok if report else None
    patrol_interval_s = daemon.settings.tending.patrol_interval_s
    for name, meaning, value in (
        ("start_timestamp_seconds", "When the daemon started.", _STARTED_AT.timestamp()),
        ("patrol_interval_seconds", "The setting patrol_interval_s.", patrol_interval_s),
        ("ledger_up", "Whether the ledger answered this scrape.", ledger_up),
        ("audit_chain_ok", "Whether the audit chain held when checked.", chain_ok),
        ("last_backup_timestamp_seconds", "When the last backup was taken, or 0.", backed_up_at),
    ):
        yield GaugeMetricFamily(f"gardener_{name}", meaning, value)
    yield CounterMetricFamily(
        "gardener_hooks_given_up", "Hooks that ran out of time or failed.", given_up(daemon.home)
    )
    yield InfoMetricFamily("gardener_build", "The version that runs.", {"version": _VERSION})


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
        stats = brain.stats
        for labels in product(get_args(Trigger), ("ok", "error")):
            ticks.add_metric([brain.name, *labels], stats.ticks[labels])
        for outcome in get_args(ReconcileOutcome):
            reconciles.add_metric([brain.name, outcome], stats.reconciles[outcome])
        parsed.add_metric([brain.name], stats.files_parsed)
        _add_samples(tick_seconds, brain.name, stats.tick_seconds)
        _add_samples(recall_seconds, brain.name, stats.recall_seconds)
    yield from (ticks, reconciles, parsed, tick_seconds, recall_seconds)


def _add_samples(family: HistogramMetricFamily, brain: str, histogram: Histogram) -> None:
    """A brain's own histogram, under its label."""
    [collected] = histogram.collect()
    for sample in collected.samples:
        if (suffix := sample.name.removeprefix(collected.name)) != "_created":
            family.add_sample(family.name + suffix, {"brain": brain, **sample.labels}, sample.value)


def _gauges(brains: Sequence[Supervisor]) -> Iterator[Metric]:
    for name, meaning, read in (
        ("brain_enabled", "Whether the brain is opted in.", lambda each: each.brain.enabled),
        ("brain_warm", "Whether the brain is open.", lambda each: each.warm),
        (
            "watcher_armed",
            "Whether every root has a running watcher.",
            lambda each: bool(each.watcher),
        ),
        ("pending_files", "Changed files that wait for a tick.", lambda each: each.pending_files),
        ("last_tick_timestamp_seconds", "When the last tick ended.", _last_tick),
        ("last_scan_timestamp_seconds", "When the last full scan ended well.", _last_scan),
    ):
        family = GaugeMetricFamily(f"gardener_{name}", meaning, labels=["brain"])
        for brain in brains:
            if (value := read(brain)) is not None:
                family.add_metric([brain.name], value)
        yield family


def _last_tick(brain: Supervisor) -> float | None:
    return _timestamp(brain.stats.last_tick_at)


def _last_scan(brain: Supervisor) -> float | None:
    return _timestamp(brain.stats.last_scan_at)


def _timestamp(moment: datetime | None) -> float | None:
    return None if moment is None else moment.timestamp()


async def _alerts(daemon: Daemon) -> list[Metric]:
    """Nothing if the ledger is out of reach."""
    brains = list(daemon.registry.supervisors.values())
    try:
        names = {(await each.project.registration()).brain_id: each.name for each in brains}
        counts = await count_alerts(daemon.services.ledger, list(names))
    except GardenerError:
        return []
    family = GaugeMetricFamily("gardener_alerts_open", "Open alerts.", labels=["brain", "kind"])
    for brain_id, name in names.items():
        kinds = Counter(
            each if each in ALERT_KINDS else "other" for each in counts[brain_id].elements()
        )
        for kind in ALERT_KINDS:
            family.add_metric([name, kind], kinds[kind])
    return [family]


async def _backlog(daemon: Daemon) -> list[Metric]:
    """Its age, and who clears it. Its size is in the memories by support."""
    brains, alerts = list(daemon.registry.supervisors.values()), tables.alerts.c
    query = select(alerts.brain_id, func.min(alerts.opened_at)).where(alerts.kind == STALE_MEMORY)
    try:
        names = {(await each.project.registration()).brain_id: each.name for each in brains}
        async with daemon.services.ledger.reading() as connection:
            rows = await connection.execute(query.group_by(alerts.brain_id))
            since = {row[0]: row[1].timestamp() for row in rows}
        counts = await daemon.decisions.read()
    except GardenerError:
        return []
    oldest = GaugeMetricFamily(
        "gardener_oldest_stale_memory_timestamp_seconds",
        "Since when the longest-waiting stale memory has been so, or 0.",
        labels=["brain"],
    )
    for brain_id, name in names.items():
        oldest.add_metric([name], since.get(brain_id, 0))
    decisions = CounterMetricFamily(
        "gardener_memory_decisions",
        "Decisions on memories, in the ledger.",
        labels=["by", "action"],
    )
    for labels in product(get_args(Decider), DECISIONS):
        decisions.add_metric(labels, counts[labels])
    return [oldest, decisions]


async def _memories(daemon: Daemon) -> list[Metric]:
    meaning = "Active memories, as a warm brain sees them."
    by_freshness = GaugeMetricFamily("gardener_memories", meaning, labels=["brain", "freshness"])
    by_support = GaugeMetricFamily("gardener_memory_support", meaning, labels=["brain", "support"])
    oldest = GaugeMetricFamily(
        "gardener_oldest_touched_memory_timestamp_seconds",
        "Since when the longest-waiting touched memory of a warm brain has been so, or 0.",
        labels=["brain"],
    )
    for brain in list(daemon.registry.supervisors.values()):
        with suppress(GardenerError):  # the ledger is away, or the brain was closed meanwhile
            if context := await brain.peek(DAEMON):
                for freshness, count in (await brain.freshness(context)).items():
                    by_freshness.add_metric([brain.name, freshness], count)
                for support, count in (await brain.support(context)).items():
                    by_support.add_metric([brain.name, support], count)
                oldest.add_metric([brain.name], _timestamp(await oldest_touched(context)) or 0)
    return [by_freshness, by_support, oldest]
