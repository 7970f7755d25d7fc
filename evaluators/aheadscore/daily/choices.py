"""The choices behind a day's numbers, as its fingerprint counts them.

Stored fingerprints must outlive a release, so nothing here follows a release's defaults: the lists below are those of
format 1 and never change, and a later option counts only when the config sets it.
"""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

from aheadscore.daily.config import ModelConfig
from aheadscore.daily.fingerprints import fingerprint
from aheadscore.metrics import Metric
from aheadscore.table.settings import Settings
from aheadscore.tracking.files import LostFile
from aheadscore.tracking.record import DailyRecord, Entry

_OPTIONS = {
    *("task", "freq", "timezone", "season", "scale", "bins", "steps", "train_end", "positive", "threshold"),
    *("metrics", "level", "sample_values", "date_format", "decimal", "encoding"),
}
UNHASHED = ("ignore_cols", "totals")
"""These only answer questions. What they change shows in the columns and the rows."""
_ROLES = ("series", "time", "origin", "step", "actual", "forecast", "sample")
_ACTUALS_ROLES = ("series", "time", "actual")
_POINT_METRICS = ["mae", "mape", "rmse", "mase", "smape", "wape", "bias", "rmsse", "skill"]
_QUANTILE_METRICS = ["pinball", "wql"]
_INTERVAL_METRICS = ["coverage", "width", "msis"]
_CLASS_METRICS = ["accuracy", "AUC", "confusionMatrix", "precision", "recall", "f1", "brier", "logLoss"]
_CLASS_METRICS += ["averagePrecision"]


def choices(settings: Settings) -> dict[str, Any]:
    resolved = settings.to_dict()
    columns, actuals = resolved["columns"], resolved["actuals_columns"]
    known = _OPTIONS | {"quantile_cols", *(f"{role}_col" for role in _ROLES)}
    return {
        **{name: resolved.get(name) for name in (*_OPTIONS, "scores")},
        "columns": {role: columns.get(role) for role in (*_ROLES, "quantiles")},
        "actuals_columns": actuals and {role: actuals.get(role) for role in _ACTUALS_ROLES},
        "metrics": _metric_names(settings, resolved),
        **settings.options.model_dump(exclude={*known, *UNHASHED}, exclude_defaults=True),
    }


@dataclass(frozen=True)
class Setup:
    """Tells a run that was made under other options from one that was made from other data."""

    record: DailyRecord
    entry: ModelConfig
    settings: Settings

    def to_tag(self) -> str:
        """A hash of what the config says, and one of the choices that followed. Either can change alone: the first
        when a default is spelled out, and the second when the data no longer shows its frequency.
        """
        options = self.settings.options
        given = options.model_dump(exclude={"metrics", *UNHASHED}, exclude_defaults=True)
        given["metrics"] = [getattr(metric, "name", metric) for metric in options.metrics or ()]
        job = self.record.timezone, self.entry.history, *self.entry.prediction_choices
        return ".".join(fingerprint(facts, job)[:16] for facts in (given, choices(self.settings)))

    def differs_from(self, run: Entry) -> bool:
        if stored := run.tag("options"):
            return all(then != now for then, now in zip(stored.split("."), self.to_tag().split("."), strict=True))
        try:
            details = json.loads(self.record.read(run, "details.json"))
        except (LostFile, ValueError):
            return False
        return fingerprint(details["settings"]) != fingerprint(choices(self.settings))


def _metric_names(settings: Settings, resolved: dict[str, Any]) -> list[str]:
    """Those that the config names. Where it names none, format 1's defaults stand for the defaults of any release."""
    asked = settings.options.metrics or ()
    own = list(dict.fromkeys(metric.name for metric in asked if isinstance(metric, Metric)))
    if not all(isinstance(metric, Metric) for metric in asked):
        return list(resolved["metrics"])
    if settings.task == "classification":
        return _CLASS_METRICS + own
    columns = resolved["columns"]
    quantiles = sorted(map(float, columns["quantiles"]), reverse=True)
    levels = [round(100 * (1 - 2 * low), 6) for low in quantiles if low < 0.5 and round(1 - low, 10) in quantiles]
    return [
        *(_POINT_METRICS if columns["forecast"] is not None else ()),
        *(_QUANTILE_METRICS if quantiles else ()),
        *(f"{name}{level:g}" for level in levels for name in _INTERVAL_METRICS),
        *own,
    ]
