"""Alerts from a model version's trailing days. Pure: the days and the clock are passed in."""

from aheadscore.monitoring.alert import Alert, Findings
from aheadscore.monitoring.config import AlertConfig, Limit
from aheadscore.monitoring.digest import Day, Digest
from aheadscore.monitoring.watch import COMPARISON_DAYS, TRAILING_DAYS, find_alerts

__all__ = [
    "COMPARISON_DAYS",
    "TRAILING_DAYS",
    "Alert",
    "AlertConfig",
    "Day",
    "Digest",
    "Findings",
    "Limit",
    "find_alerts",
]
