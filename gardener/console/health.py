"""What the overview says of each brain, and of all of them in one sentence."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass
from typing import Literal

from brains.anchors.evidence import STALE, Freshness
from brains.callers import Caller
from brains.errors import Unavailable
from brains.reconcile.appraisal import STALE_MEMORY
from brains.services import Services
from gardener.console.wording import STATES, plural
from gardener.daemon.glance import view_if_warm
from gardener.daemon.observed import PastTick
from gardener.daemon.status import Status, status_of
from gardener.daemon.supervisor import Supervisor

Tone = Literal["good", "warn", "bad", "quiet"]


@dataclass(frozen=True, slots=True)
class Health:
    status: Status
    ticks: Sequence[PastTick]
    freshness: Mapping[Freshness, int] | None  # only a warm brain judges its memories
    stale: int  # for a cold brain, as of its last reconcile
    alerts: Counter[str]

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
    def in_trouble(self) -> bool:
        return STATES[self.status.state].tone == "bad"


@dataclass(frozen=True, slots=True)
class Headline:
    tone: Tone
    title: str
    detail: str
    action: tuple[str, str, str] | None = None  # its label, a brain, and a page of that brain


async def health_of(supervisor: Supervisor, services: Services, caller: Caller) -> Health:
    """It warms nothing."""
    status = await status_of(supervisor, services, caller)
    freshness, stale, alerts = None, 0, Counter[str]()
    with suppress(Unavailable):  # the status has a note on that
        brain_id = (await supervisor.membership.registration()).brain_id
        alerts = (await services.alerts.counts([brain_id], caller))[brain_id]
        stale = alerts[STALE_MEMORY] if status.enabled else 0
        if view := await view_if_warm(supervisor):
            viewpoint = await view.viewpoint()
            freshness = await view.knowledge.reconciler.freshness(viewpoint)
            stale = sum(freshness[verdict] for verdict in STALE)
            if stale and status.waiting:  # those of another branch's code need no review
                queue = await services.memories.review(viewpoint, caller, limit=0)
                stale = max(0, queue.total - sum(astuple(status.waiting)))
    return Health(status, list(supervisor.observed.recent_ticks), freshness, stale, alerts)


async def waiting_everywhere(services: Services) -> int:
    """How many global memories wait. They are all that a project with no memories would count."""
    with suppress(Unavailable):
        return sum(astuple(await services.memories.waiting(project_id="")))
    return 0


def headline(brains: Sequence[Health], everywhere: int) -> Headline:
    """The most pressing thing that is true of one or more brains."""
    return _broken(brains) or _wanting_a_person(brains, everywhere) or _at_rest(brains)


def _broken(brains: Sequence[Health]) -> Headline | None:
    if any(brain.status.waiting is None for brain in brains):
        detail = "Agents still get code and documents. `gardener doctor` says how to mend it."
        return Headline("bad", "The ledger is out of reach", detail)
    troubled = [brain for brain in brains if brain.in_trouble]
    if not troubled:
        return None
    first = troubled[0]
    state = STATES[first.status.state]
    more = f", and {len(troubled) - 1} more in trouble" if troubled[1:] else ""
    detail = f"{first.status.last_error or state.meaning} `gardener doctor` says how to mend it."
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
            stale and f"{stale:,} {'cites' if stale == 1 else 'cite'} code that has changed.",
            waiting and f"{waiting:,} {'waits' if waiting == 1 else 'wait'} for a decision.",
            alerts and f"{plural(alerts, 'other alert is', 'other alerts are')} open.",
        ]
        worst = max(brains, key=lambda brain: (brain.to_review, brain.status.enabled))
        title = f"{plural(total, 'memory needs', 'memories need')} your review"
        action = (f"Review {worst.name}", worst.name, "review")
        return Headline("warn", title, " ".join(part for part in parts if part), action)
    if alerts:
        worst = max(brains, key=lambda brain: brain.other_alerts)
        title = f"{plural(alerts, 'alert is', 'alerts are')} open"
        action = (f"See the alerts of {worst.name}", worst.name, "alerts")
        return Headline("warn", title, "No memory waits for your review.", action)
    return None


def _at_rest(brains: Sequence[Health]) -> Headline:
    if not any(brain.status.enabled for brain in brains):
        detail = "Turn a brain on, and Gardener keeps its index and memories in step with the code."
        return Headline("quiet", "Nothing is being watched", detail)
    if behind := [brain.name for brain in brains if brain.status.state == "catching_up"]:
        return Headline("quiet", f"Catching up on {', '.join(behind)}", "Nothing waits for you.")
    cold = sum(brain.status.state == "cold" for brain in brains)
    unknown = sum(
        each.freshness["unknown"] for each in brains if each.freshness and each.status.enabled
    )
    parts = [
        "No memory is known to be stale, and nothing waits for you."
        if cold or unknown
        else "No memory is stale, and nothing waits for you.",
        unknown and f"{plural(unknown, 'memory', 'memories')} cannot be checked now.",
        cold and f"{plural(cold, 'cold brain is', 'cold brains are')} left to the patrol.",
    ]
    return Headline("good", "Memory is healthy", " ".join(part for part in parts if part))
