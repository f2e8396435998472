"""A brain's status. What was not observed is None."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Literal

from brains.alerts import count_alerts
from brains.callers import Caller
from brains.clock import utc_now
from brains.disk import is_full
from brains.errors import Unavailable
from brains.files.roots import Place, obstacle_to
from brains.memory.model import Waiting
from brains.memory.review import count_waiting
from brains.services import Services
from gardener.daemon.restless import READ_EVERY_S
from gardener.daemon.stats import ReconcileOutcome
from gardener.daemon.supervisor import State, Supervisor


@dataclass(frozen=True, slots=True)
class ReconcileStatus:
    last_at: datetime | None
    last_outcome: ReconcileOutcome | None
    due_at: datetime | None


@dataclass(frozen=True, slots=True)
class RootStatus:
    name: str
    path: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Status:
    name: str
    project: str | None
    roots: list[RootStatus]
    enabled: bool
    warm: bool
    state: State
    watcher: Literal["inotify", "watchfiles", "polling", "none"]
    files: int | None
    skipped_files: int | None
    failed_files: int | None
    pending_files: int | None
    pending_documents: int | None
    unembedded: int | None
    ticks: int
    rescans: int
    last_event_at: datetime | None
    last_tick_at: datetime | None
    last_scan_at: datetime | None
    last_error: str | None
    open_alerts: int | None
    waiting: Waiting | None  # memories that wait for a person
    reconcile: ReconcileStatus
    settings: dict[str, object]
    notes: list[str]


async def status_of(supervisor: Supervisor, services: Services, caller: Caller) -> Status:
    """The status of a brain, as the caller may see it. This warms nothing."""
    project = open_alerts = waiting = None
    notes = []
    try:
        registration = await supervisor.project.registration()
        project, brain_id = registration.project_name, registration.brain_id
        open_alerts = (await count_alerts(services.ledger, [brain_id], caller))[brain_id].total()
        waiting = await count_waiting(services.replica, registration.project_id)
    except Unavailable as error:
        notes.append(f"Memory is unavailable. {error.message} {error.hint or ''}".strip())

    stats, index = supervisor.stats, supervisor.warm_index

    due_in_s = supervisor.reconcile_due_in_s
    if full := _full_folder(services):
        notes.append(f"The disk that holds {full} is full. Writes wait for room; reads go on.")
    if supervisor.brain.enabled:
        obstacles = filter(None, (obstacle_to(root.path) for root in supervisor.roots))
        notes += [f"{each.message} {each.hint}" for each in obstacles]
    for key in supervisor.restless_files:
        notes.append(
            f"{Place.of(supervisor.roots, key)} never rests. If it is large, it is read only every "
            f"{READ_EVERY_S} s. Add it to .gardenerignore if it is not worth searching."
        )
    if services.embedder is None:
        notes.append(f"Ranking by keywords only: {services.without_model}.")
    return Status(
        name=supervisor.name,
        project=project,
        roots=[RootStatus(root.name, str(root.path)) for root in supervisor.roots],
        enabled=supervisor.brain.enabled,
        warm=index is not None,
        state="disk_full" if full and supervisor.brain.enabled else supervisor.state,
        watcher=(supervisor.watcher if index else None) or "none",
        files=index.states["indexed"] if index else stats.files,
        skipped_files=index.states["skipped"] if index else None,
        failed_files=index.states["failed"] if index else None,
        pending_files=supervisor.pending_files if index else None,
        pending_documents=index.states["pending"] if index else None,
        unembedded=index.unembedded(services.embedder) if index else None,
        ticks=stats.ticks.total(),
        rescans=stats.rescans,
        last_event_at=stats.last_event_at,
        last_tick_at=stats.last_tick_at,
        last_scan_at=stats.last_scan_at,
        last_error=stats.last_error,
        open_alerts=open_alerts,
        waiting=waiting,
        reconcile=ReconcileStatus(
            stats.last_reconcile_at,
            stats.last_reconcile_outcome,
            None if due_in_s is None else utc_now() + timedelta(seconds=due_in_s),
        ),
        settings=supervisor.brain.model_dump(),
        notes=[*(supervisor.watcher_notes if index else ()), *notes],
    )


def _full_folder(services: Services) -> Path | None:
    ledger = [Path(services.ledger.label).parent] if services.ledger.backups else []  # if a file
    return next(filter(is_full, [*ledger, services.indexes]), None)
