"""OLD: use brains.alerts."""

from functools import partial

from brains import alerts
from brains.alerts import AlertPage
from brains.ledger.ledger import Ledger

__all__ = ["AlertPage", "AlertStore"]


class AlertStore:
    def __init__(self, ledger: Ledger) -> None:
        self.raise_alert = partial(alerts.raise_alert, ledger)
        self.resolve = partial(alerts.resolve_alert, ledger)
        self.acknowledge = partial(alerts.acknowledge_alerts, ledger)
        self.list = partial(alerts.list_alerts, ledger)
        self.counts = partial(alerts.count_alerts, ledger)
