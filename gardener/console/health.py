"""What the overview says of each brain, and of all of them in one sentence, and its charts."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass
from datetime import date, timedelta
from typing import Literal, NamedTuple

from brains.alerts import STALE_MEMORY, count_alerts
from brains.callers import Caller
from brains.claims.model import Support
from brains.clock import utc_now
from brains.errors import Unavailable
from brains.memory.review import count_waiting
from brains.services import Services
from gardener.console.wording import STATES, SUPPORT
from gardener.daemon.stats import PastTick
from gardener.daemon.status import Status, status_of
from gardener.daemon.supervisor import Supervisor
from gardener.daemon.support_history import DAYS_KEPT, SupportHistory, support_history
from gardener.wording import plural

Tone = Literal["good", "warn", "bad", "quiet"]


@dataclass(frozen=True, slots=True)
class Health:
    """One brain, as the overview and the frame of its pages show it."""

    status: Status
    ticks: Sequence[PastTick]
    support: Mapping[Support, int] | None  # only a warm brain checks its memories
    stale: int  # for a cold brain, as of its last reconcile
    alerts: Counter[str]
    history: SupportHistory
    stale_notes: int  # they are corrected in their files, and so are not in the review

    @property
    def name(self) -> str:
        return self.status.name

    @property
    def waiting(self) -> int:
        return sum(astuple(self.status.waiting)) if self.status.waiting else 0

    @property
    def to_review(self) -> int:
        return self.stale + self.waiting

    @property
    def other_alerts(self) -> int:
        """A stale memory counts as one thing to do, and not again for its alert."""
        return self.alerts.total() - self.alerts[STALE_MEMORY]

    @property
    def left_stale(self) -> int:
        """Of a brain that is off, and so can check none: how many its last reconcile found."""
        return 0 if self.status.enabled else self.alerts[STALE_MEMORY]

    @property
    def checks_all(self) -> bool:
        """Whether every stale memory is known to be so."""
        return bool(
            self.status.state == "watching" and self.support and not self.support["unknown"]
        )

    @property
    def in_trouble(self) -> bool:
        return STATES[self.status.state].tone == "bad"


@dataclass(frozen=True, slots=True)
class Headline:
    tone: Tone
    title: str
    detail: str
    action: tuple[str, str, str] | None = None  # its label, a brain, and a page of that brain


async def health_of(supervisor: Supervisor, services: Services, caller: Caller) -> Health:
    """A brain's status and counts. This warms nothing."""
    status = await status_of(supervisor, services, caller)
    support, stale, alerts, notes = None, 0, Counter[str](), 0
    history: SupportHistory = {}
    with suppress(Unavailable):  # the status has a note on that
        brain_id = (await supervisor.project.registration()).brain_id
        alerts = (await count_alerts(services.ledger, [brain_id], caller))[brain_id]
        stale = alerts[STALE_MEMORY] if status.enabled else 0
        if context := await supervisor.peek(caller):
            support = await supervisor.support(context)
            history = {**await support_history(context), context.now.date(): support}
            found = await supervisor.stale(context)
            notes = sum(each.file is not None for each in found)
            stale = len(found) - notes
    return Health(
        status, list(supervisor.stats.recent_ticks), support, stale, alerts, history, notes
    )


async def waiting_everywhere(services: Services) -> int:
    """How many global memories wait. They are all that a project with no memories would count."""
    with suppress(Unavailable):
        return sum(astuple(await count_waiting(services.replica, project_id="")))
    return 0


def headline(brains: Sequence[Health], everywhere: int) -> Headline:
    """The most pressing thing that is true of one or more brains."""
    return _broken(brains) or _wanting_a_person(brains, everywhere) or _at_rest(brains)


def _broken(brains: Sequence[Health]) -> Headline | None:
    if any(brain.status.waiting is None for brain in brains):
        detail = "Agents still get code and documents. `gardener doctor` says how to fix it."
        return Headline("bad", "The ledger is out of reach", detail)
    troubled = [brain for brain in brains if brain.in_trouble]
    if not troubled:
        return None
    first = troubled[0]
    state = STATES[first.status.state]
    more = f", and {len(troubled) - 1} more in trouble" if troubled[1:] else ""
    detail = f"{first.status.last_error or state.meaning} `gardener doctor` says how to fix it."
    action = ("See its alerts", first.name, "alerts") if first.other_alerts else None
    return Headline("bad", f"{first.name} is {state.label.lower()}{more}", detail, action)


def _wanting_a_person(brains: Sequence[Health], everywhere: int) -> Headline | None:
    stale = sum(brain.stale for brain in brains)
    # The brains of one project share the memories that wait, and all share the global ones.
    own = {brain.status.project: max(0, brain.waiting - everywhere) for brain in brains}
    waiting = everywhere + sum(own.values())
    alerts = sum(brain.other_alerts for brain in brains)
    if total := stale + waiting:
        parts = [
            stale and f"{stale:,} no longer {'matches' if stale == 1 else 'match'} the code.",
            waiting and f"{waiting:,} {'waits' if waiting == 1 else 'wait'} for a decision.",
            alerts and f"{plural(alerts, 'other alert is', 'other alerts are')} open.",
        ]
        worst = max(brains, key=lambda brain: (brain.to_review, brain.status.enabled))
        title = f"{plural(total, 'memory needs', 'memories need')} your review"
        action = (f"Review {worst.name}", worst.name, "review")
        return Headline("warn", title, " ".join(part for part in parts if part), action)
    if notes := sum(brain.stale_notes for brain in brains):
        worst = max(brains, key=lambda brain: brain.stale_notes)
        title = f"{plural(notes, 'note no longer matches', 'notes no longer match')} the code"
        action = (f"See the notes of {worst.name}", worst.name, "notes")
        return Headline("warn", title, "A note is corrected in its file.", action)
    if alerts:
        worst = max(brains, key=lambda brain: brain.other_alerts)
        title = f"{plural(alerts, 'alert is', 'alerts are')} open"
        action = (f"See the alerts of {worst.name}", worst.name, "alerts")
        return Headline("warn", title, "No memory is known to need your review.", action)
    worst = max(brains, key=lambda brain: brain.status.failed_files or 0)
    if worst.status.failed_files:
        title = f"{plural(worst.status.failed_files, 'file')} of {worst.name} could not be read"
        detail = "Agents cannot find what is in them."
        return Headline("warn", title, detail, ("See why", worst.name, "files"))
    return None


def _at_rest(brains: Sequence[Health]) -> Headline:
    if not any(brain.status.enabled for brain in brains):
        detail = "Turn a brain on, and Gardener keeps its index and memories in step with the code."
        return Headline("quiet", "Nothing is being watched", detail)
    if behind := [brain.name for brain in brains if brain.status.state == "catching_up"]:
        return Headline("quiet", f"Catching up on {', '.join(behind)}", "Nothing waits so far.")
    if off := [brain for brain in brains if not brain.status.enabled]:
        title = f"{off[0].name} is off" if len(off) == 1 else f"{len(off)} brains are off"
        left = sum(brain.left_stale for brain in off)
        detail = "No memory is checked there. Elsewhere, none is known to be stale."
        if left:
            detail = f"{plural(left, 'memory was', 'memories were')} stale when last checked there."
        return Headline("warn" if left else "quiet", title, detail)
    cold = sum(brain.status.state == "cold" for brain in brains)
    unknown = sum(
        each.support["unknown"] for each in brains if each.support and each.status.enabled
    )
    parts = [
        "No memory is known to be stale, and nothing waits for you."
        if cold or unknown
        else "No memory is stale, and nothing waits for you.",
        unknown and f"{plural(unknown, 'memory', 'memories')} cannot be checked now.",
        cold and f"{plural(cold, 'cold brain is', 'cold brains are')} left to the patrol.",
    ]
    detail = " ".join(part for part in parts if part)
    if unknown:
        return Headline("quiet", "Not every memory can be checked", detail)
    return Headline("good", "Memory is healthy", detail)


# The geometry of the charts. The content security policy leaves only SVG to draw them with.

TICKS_SHOWN = 30

_SHORTEST = 8  # percent of the height, so that the quickest tick can be seen
_NARROWEST = 1.5  # percent of the width, so that one stale memory in a thousand can be seen


class Bar(NamedTuple):
    tick: PastTick
    slot: int
    height: float  # in percent


class Share(NamedTuple):
    name: str
    start: float  # in percent
    width: float


class Day(NamedTuple):
    day: date
    counts: Mapping[Support, int] | None  # None: nothing was counted
    shares: list[Share]  # from the bottom, in percent of the day with the most memories


def days(history: SupportHistory) -> list[Day]:
    """The last days, with today at the right."""
    today, most = utc_now().date(), max(sum(each.values()) for each in history.values())
    drawn = []
    for day in (today - timedelta(back) for back in reversed(range(DAYS_KEPT))):
        counts = {str(name): number for name, number in history.get(day, {}).items()}
        scale = sum(counts.values()) / most
        parts = shares(counts, list(SUPPORT)) if scale else []
        scaled = [Share(name, start * scale, width * scale) for name, start, width in parts]
        drawn.append(Day(day, history.get(day), scaled))
    return drawn


def bars(ticks: Sequence[PastTick]) -> list[Bar]:
    """The latest at the right. The scale is logarithmic: a first ingest would flatten the rest."""
    shown = ticks[-TICKS_SHOWN:]
    sizes = [math.log1p(tick.seconds * 100) for tick in shown]
    tallest = max([1.0, *sizes])
    return [
        Bar(tick, slot, round(max(_SHORTEST, 100 * size / tallest), 1))
        for slot, (tick, size) in enumerate(
            zip(shown, sizes, strict=True), TICKS_SHOWN - len(shown)
        )
    ]


def shares(counts: Mapping[str, int], order: Sequence[str]) -> list[Share]:
    total = sum(counts.values())
    widths = {name: max(_NARROWEST, 100 * counts[name] / total) for name in order if counts[name]}
    laid, start = [], 0.0
    for name, width in widths.items():
        scaled = 100 * width / sum(widths.values())
        laid.append(Share(name, round(start, 2), round(scaled, 2)))
        start += scaled
    return laid
