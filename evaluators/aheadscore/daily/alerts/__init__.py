"""Alerts from a model version's trailing days. Pure: the days and the clock are passed in."""

from aheadscore.daily.alerts.alert import Alert, Fault, Findings
from aheadscore.daily.alerts.config import AlertConfig, Limit
from aheadscore.daily.alerts.day_summary import Day, DaySummary
from aheadscore.daily.alerts.limits import check_limits
from aheadscore.daily.alerts.probe import Probe, probe_batch
from aheadscore.daily.alerts.watch import COMPARISON_DAYS, TRAILING_DAYS, find_alerts
from aheadscore.daily.alerts.window import RECENT_PERIODS

__all__ = [
    "COMPARISON_DAYS",
    "RECENT_PERIODS",
    "TRAILING_DAYS",
    "Alert",
    "AlertConfig",
    "Day",
    "DaySummary",
    "Fault",
    "Findings",
    "Limit",
    "Probe",
    "check_limits",
    "find_alerts",
    "probe_batch",
]
