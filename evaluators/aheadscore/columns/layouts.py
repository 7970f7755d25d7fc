"""What known producers' tables mean beyond the usual names. To add a producer, add a row to `LAYOUTS`.

Every text here is a regular expression for a whole column name in lower case.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from aheadscore.read.base import column_key


@dataclass(frozen=True)
class Layout:
    producer: str
    marks: tuple[str, ...]
    """A table is this producer's if each of these matches one of its columns, or several that follow each other."""
    names: Mapping[str, str] = field(default_factory=dict)
    """Its own name for a part: series, time, origin, actual, forecast, model, fold, quantile, level, or other.

    A `quantity` column holds the name of what is forecast.
    """
    series_before: str | None = None
    """The series columns keep the user's names, and stand before this column."""
    time_after: str | None = None
    """The time column keeps the user's name, and stands right after this column."""
    models_in_columns: bool = False
    """Every column of numbers that plays no other part is a model."""
    level: float | None = None
    """What its lower and upper bounds cover by default, in percent."""
    steps: str | None = None
    step_cols: str | None = None
    """Each step has a column, which is empty where no forecast reaches. A row's date is the time forecast."""
    fitted_before_origin: bool = False
    """A table that lies wholly at or before its origins holds fitted values."""
    may_be_fitted: bool = False
    """The table holds nothing but fitted values, unless it is a user's own with the same columns."""
    fitted_unmarked: bool = False
    """Fitted values come before the forecasts, and nothing says where they end."""
    coded_samples: bool = False
    """The sample column holds integers whose meaning is not published."""
    blank_series: bool = False
    """The series column is there even for one series, and is then empty."""
    distributions: bool = False
    """A column named after the actuals holds the forecast distributions, as text such as N(410, 100)."""


_PARAMETERS = r".+-(loc|scale|df|total_count|logits|log_mu|(mu|std|lambda|total_count|probs|weight)-\d+)"
LAYOUTS = (
    Layout("AutoGluon", ("item_id", "timestamp", "mean"), {"forecast": "mean", "actual": "target"}, steps="from-start"),
    Layout(
        "BigQuery",
        ("forecast_timestamp", "forecast_value"),
        {
            "time": "forecast_timestamp",
            "forecast": "forecast_value",
            "level": "confidence_level",
            "other": "standard_error|confidence_interval_.*",
        },
        series_before="forecast_timestamp",
        level=95,
    ),
    Layout(
        "Chronos",
        ("target_name", "predictions"),
        {"forecast": "predictions", "actual": "target", "quantity": "target_name"},
        series_before="target_name",
        steps="from-start",
    ),
    Layout(
        "Databricks",
        (r"(.+)_forecast(\n\1_(lower|upper)){2}",),
        {"forecast": ".+_forecast"},
        series_before=".+_forecast",
        level=95,
    ),
    Layout(
        "fable",
        (r"\.model", r"\.mean"),
        {"forecast": r"\.mean", "fold": r"\.id"},
        series_before=r"\.model",
        time_after=r"\.model",
        steps="from-start",
        distributions=True,
    ),
    Layout(
        "A forecast hub",
        ("output_type", "output_type_id", "value"),
        {
            "series": "location",
            "time": "target_end_date",
            "origin": "reference_date|origin_date",
            "forecast": "value",
            "model": "model_id",
            "quantile": "output_type_id",
        },
    ),
    Layout(
        "NeuralProphet",
        ("ds", "yhat1", "trend"),
        {"series": "id", "forecast": "yhat1"},
        step_cols="yhat{step}",
    ),
    Layout("Nixtla", ("unique_id", "ds"), models_in_columns=True),
    Layout("NeuralForecast's parameters", (_PARAMETERS,), {"other": _PARAMETERS}),
    Layout("Nixtla's backtest", ("unique_id", "ds", "cutoff"), {"actual": "target"}, fitted_before_origin=True),
    Layout("MLForecast's fitted values", (r"\Aunique_id\nds\n(fold\ny|y(\n.+)*\nh)",), may_be_fitted=True),
    Layout("Prophet's predict", ("ds", "yhat", "trend"), fitted_unmarked=True),
    Layout("R's forecast", ("point[ .]forecast",), {"forecast": "point[ .]forecast"}, steps="from-start"),
    Layout("skforecast", (r"level\n(fold\n)?(pred|pred_boot_0|q_0\.\d+)",), {"series": "level", "forecast": "pred"}),
    Layout("skforecast's backtest", (r"fold\n(pred|pred_boot_0|q_0\.\d+)",), {"forecast": "pred"}, steps="from-start"),
    Layout("Snowflake", ("ts", "forecast", "lower_bound", "upper_bound"), {"time": "ts"}, level=95, blank_series=True),
    Layout(
        "TIM",
        ("samples_ahead|relative_distance|model_index", "date_from|forecast_type"),
        {"actual": "target"},
        level=90,
    ),
    Layout("TIM's codes", ("forecast_type",), coded_samples=True),
)


def named_like(pattern: str, columns: Iterable[str]) -> list[str]:
    return [column for column in columns if re.fullmatch(pattern, column_key(column))]


def layouts_of(columns: list[str], ignored: Iterable[str] = ()) -> tuple[Layout, ...]:
    left_out = set(map(column_key, ignored))
    header = "\n".join(key for key in map(column_key, columns) if key not in left_out)
    return tuple(each for each in LAYOUTS if all(re.search(f"(?m)^(?:{mark})$", header) for mark in each.marks))
