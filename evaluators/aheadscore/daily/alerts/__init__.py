"""Alerts from a model version's trailing days. Pure: the days and the clock are passed in."""

from aheadscore.daily.alerts.alert import Alert, Findings
from aheadscore.daily.alerts.config import AlertConfig, Limit
from aheadscore.daily.alerts.day_summary import Day, DaySummary
from aheadscore.daily.alerts.watch import COMPARISON_DAYS, TRAILING_DAYS, find_alerts

__all__ = [
    "COMPARISON_DAYS",
    "TRAILING_DAYS",
    "Alert",
    "AlertConfig",
    "Day",
    "DaySummary",
    "Findings",
    "Limit",
    "find_alerts",
]
