"""Alerts and verdicts from a model's days. Pure: the days and the clock are passed in.

`probe_batch` and `DaySummary` reduce a day to what the rules need. `Rules` finds one version's faults in its days, and
`Replay` turns those into episodes. `compare_days` gives the verdict on a challenger.
"""

from aheadscore.daily.alerts.alert import Fault
from aheadscore.daily.alerts.config import AlertConfig, Limit
from aheadscore.daily.alerts.day_summary import Day, DaySummary
from aheadscore.daily.alerts.episodes import Acceptance, Ending, Episode, Occasion
from aheadscore.daily.alerts.limits import check_limits
from aheadscore.daily.alerts.probe import Probe, probe_batch
from aheadscore.daily.alerts.replay import Replay
from aheadscore.daily.alerts.verdict import PairedDay, compare_days
from aheadscore.daily.alerts.watch import HISTORY_PERIODS, Rules
from aheadscore.daily.alerts.window import RECENT_PERIODS

__all__ = [
    "HISTORY_PERIODS",
    "RECENT_PERIODS",
    "Acceptance",
    "AlertConfig",
    "Day",
    "DaySummary",
    "Ending",
    "Episode",
    "Fault",
    "Limit",
    "Occasion",
    "PairedDay",
    "Probe",
    "Replay",
    "Rules",
    "check_limits",
    "compare_days",
    "probe_batch",
]
