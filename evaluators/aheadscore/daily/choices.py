"""The choices behind a day's numbers, as its fingerprint counts them.

Stored fingerprints must outlive a release, so nothing here follows a release's defaults: the lists below are those of
format 1 and never change, and a later option counts only when the config sets it.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from aheadscore.daily.config import ModelConfig
from aheadscore.daily.fingerprints import fingerprint
from aheadscore.metrics import Metric
from aheadscore.options import Options
from aheadscore.prepare.settings import Settings
from aheadscore.tracking.record import Entry

_OPTIONS = {
    *("task", "freq", "timezone", "season", "scale", "bins", "steps", "train_end", "positive", "threshold"),
    *("metrics", "level", "sample_values", "date_format", "decimal", "encoding"),
}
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
    return {
        **{name: resolved.get(name) for name in (*_OPTIONS, "scores")},
        "columns": {role: columns.get(role) for role in (*_ROLES, "quantiles")},
        "actuals_columns": actuals and {role: actuals.get(role) for role in _ACTUALS_ROLES},
        "metrics": _metric_names(settings, resolved),
        **_later_options(settings.options),
    }


@dataclass(frozen=True)
class Setup:
    """Tells a run that was made under other options from one that was made from other data."""

    configured: str
    """A hash of what the config says."""
    resolved: str
    """A hash of the choices that followed. Data can change them too, as when it no longer shows the frequency."""
    has_later_options: bool

    @classmethod
    def of(cls, entry: ModelConfig, settings: Settings, timezone: str) -> Setup:
        given = settings.options.model_dump(exclude={"metrics"}, exclude_defaults=True)
        given["metrics"] = [getattr(metric, "name", metric) for metric in settings.options.metrics or ()]
        job = timezone, entry.history, *entry.prediction_choices
        hashes = fingerprint(given, job), fingerprint(choices(settings), job)
        return cls(hashes[0][:16], hashes[1][:16], bool(_later_options(settings.options)))

    def to_tag(self) -> str:
        return f"{self.configured}.{self.resolved}"

    def differs_from(self, run: Entry) -> bool:
        if not run.tag("options"):
            return self.has_later_options
        configured, resolved = run.tag("options").split(".")
        return configured != self.configured and resolved != self.resolved


def _later_options(options: Options) -> dict[str, Any]:
    known = _OPTIONS | {"quantile_cols", *(f"{role}_col" for role in _ROLES)}
    return options.model_dump(exclude=known, exclude_defaults=True)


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
