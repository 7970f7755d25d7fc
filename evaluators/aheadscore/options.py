"""The options of `score`, declared once for the library, the command line, the evaluator and the daily config."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from enum import StrEnum
from itertools import pairwise
from numbers import Real
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator

from aheadscore.errors import Answer, Doubt, InputError, did_you_mean, listing

MAX_HORIZON = 1_000_000
MAX_QUANTILES = 1_000
MAX_SPAN = 10**12
ONLY_FOR = {
    "classification": ("positive", "threshold"),
    "forecasting": ("season", "scale", "baseline_col", "level", "quantile_cols", "totals"),
}


class Purpose(StrEnum):
    """What an option is for. `--help` and the reference list the options under these headings."""

    COLUMNS = "Which column is which"
    SHAPE = "Models, quantiles, draws and steps"
    TIME = "Time and horizon"
    ROWS = "Which rows count"
    METRICS = "Metrics"
    SEGMENTS = "Segments, weights and levels"
    CLASSES = "Classifiers"
    FILES = "Reading files"

    def option(self, description: str, default: Any = None, **limits: Any) -> Any:
        return Field(default=default, description=description, title=self.value, **limits)


class Options(BaseModel):
    """Every option as the caller gave it. None means: work it out from the tables."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    series_col: tuple[str, ...] | None = Purpose.COLUMNS.option(
        "The column or columns that tell series apart. An empty list says that there is one series."
    )
    time_col: str | tuple[str, ...] | None = Purpose.COLUMNS.option(
        "The column of the moment forecast: dates, periods or integers. Several names give its parts, such as a day "
        "and an hour, or a year and a quarter. An empty list says that there is none."
    )
    origin_col: str | None = Purpose.COLUMNS.option("The column of the last moment whose actual was known.")
    step_col: str | None = Purpose.COLUMNS.option("The column of samples ahead.")
    actual_col: str | None = Purpose.COLUMNS.option("The column of what happened.")
    forecast_col: str | tuple[str, ...] | None = Purpose.COLUMNS.option(
        "The column of the point forecast, or of the positive class's score. To rank models, a list of them."
    )
    id_col: str | None = Purpose.COLUMNS.option("The column that identifies an event. Late labels are joined by it.")
    ignore_cols: tuple[str, ...] | None = Purpose.COLUMNS.option("Columns that play no part, and raise no question.")

    model_col: str | None = Purpose.SHAPE.option("For models in rows, the column that names the model.")
    quantile_cols: dict[Annotated[float, Field(gt=0, lt=1)], str] | None = Purpose.SHAPE.option(
        "The column of each quantile, by its probability."
    )
    quantile_col: str | None = Purpose.SHAPE.option("For quantiles in rows, the column that holds the probability.")
    level: float | None = Purpose.SHAPE.option(
        "The coverage of a lower and upper bound pair, in percent.", ge=1, lt=100
    )
    draw_col: str | None = Purpose.SHAPE.option("For simulated paths in rows, the column that numbers the draws.")
    step_cols: str | None = Purpose.SHAPE.option("For steps in columns, the pattern of their names, such as h{step}.")

    freq: int | str | None = Purpose.TIME.option(
        "The spacing of samples, such as 30min, h, D, B, W, MS, QE, Y, or an integer."
    )
    timezone: str | None = Purpose.TIME.option("The zone of calendar days and of times written without one.")
    steps: Literal["one-ahead", "from-start", "day-ahead"] | None = Purpose.TIME.option(
        "How to count steps for rows with neither origin nor step: one-ahead, from-start or day-ahead."
    )
    first_step: int | None = Purpose.TIME.option(
        "The number that the table gives its first forecast (1).", ge=-MAX_HORIZON, le=MAX_HORIZON
    )
    gap: int | None = Purpose.TIME.option(
        "The samples between the origin and its first forecast (0), in a backtest or a table that states no origin.",
        ge=0,
        le=MAX_HORIZON,
    )
    aggregate: Literal["sum", "mean"] | None = Purpose.TIME.option(
        "Combine finer values into periods of freq, by their sum or mean."
    )
    stamp: Literal["start", "end"] | None = Purpose.TIME.option(
        "Which end of its period a time marks: start (the default) or end."
    )

    where: dict[str, Annotated[tuple[Any, ...], Field(min_length=1)]] | None = Purpose.ROWS.option(
        "Keep only the rows with this value, or one of these values, in each table that has the column."
    )
    train_end: Any = Purpose.ROWS.option("The last in-sample time. A date with no time means the end of that day.")
    sample_col: str | None = Purpose.ROWS.option("The column that says inSample or outOfSample.")
    sample_values: dict[str, Literal["inSample", "outOfSample"]] | None = Purpose.ROWS.option(
        "What each code in the sample column stands for: inSample or outOfSample."
    )
    absent: Literal["zero"] | None = Purpose.ROWS.option("With zero, a time that has no row in the actuals was 0.")
    totals: Literal["drop", "keep"] | None = Purpose.ROWS.option(
        "What to do with series or lines that add up the others: drop or keep."
    )
    vintage_col: str | None = Purpose.ROWS.option(
        "For actuals that are revised in new rows, the column that orders them. The latest counts."
    )

    metrics: tuple[Any, ...] | None = Purpose.METRICS.option(
        "The metrics to compute; all that apply by default.", min_length=1
    )
    season: int | None = Purpose.METRICS.option("Samples in a season, for MASE and the seasonal naive.", ge=1, le=10**9)
    scale: Literal["history", "window", "first-sale"] | None = Purpose.METRICS.option(
        "Which actuals scale MASE: history, window, or first-sale for the history from the first actual that is not 0."
    )
    bins: int | tuple[int, ...] | Literal["calendar"] | None = Purpose.METRICS.option(
        "How steps are grouped: a bin width, upper edges, or calendar."
    )
    baseline_col: str | None = Purpose.METRICS.option("The column that replaces the seasonal naive in skill.")

    by: tuple[str, ...] | None = Purpose.SEGMENTS.option("Columns for whose every value accuracy is also reported.")
    weight_col: str | None = Purpose.SEGMENTS.option("The column of each row's weight, such as a price.")
    hierarchy: tuple[tuple[str, ...], ...] | None = Purpose.SEGMENTS.option(
        "Upper levels to sum and score, each as the series columns that it keeps: total, store, store/item."
    )

    task: Literal["forecasting", "classification"] = Purpose.CLASSES.option(
        "forecasting (the default) or classification.", "forecasting"
    )
    positive: Any = Purpose.CLASSES.option("The label of the positive class.")
    threshold: float | None = Purpose.CLASSES.option(
        "The score from which a forecast is positive (0.5).", allow_inf_nan=False
    )

    date_format: str | None = Purpose.FILES.option(
        "The strftime format of dates written as text, such as %d/%m/%Y, serial for a spreadsheet's day numbers, "
        "or the like of 13 periods for a fiscal year and a period's number."
    )
    decimal: Literal[".", ","] | None = Purpose.FILES.option("The decimal mark of numbers written as text.")
    missing_values: tuple[str, ...] | None = Purpose.FILES.option("More spellings of a missing cell, such as -.")
    encoding: str | None = Purpose.FILES.option("The encoding of text files (UTF-8).")
    sheet: str | None = Purpose.FILES.option("The sheet of a workbook to read.")

    @property
    def forecast_cols(self) -> tuple[str, ...]:
        """The models that `forecast_col` names: none, one or several."""
        return _many(self.forecast_col) or ()

    @property
    def one_forecast_col(self) -> str | None:
        """`forecast_col`, for a caller that scores one model."""
        if len(names := self.forecast_cols) > 1:
            raise InputError(
                f"forecast_col names {listing(names)}, but one model is scored here. "
                f"Keep one, forecast_col={names[0]!r}, or use aheadscore.rank."
            )
        return names[0] if names else None

    @property
    def first_number(self) -> int:
        """What the table calls its first step."""
        return 1 if self.first_step is None else self.first_step

    @property
    def narrowed(self) -> bool:
        """Whether `metrics` names the built-in ones to compute."""
        return any(isinstance(metric, str) for metric in self.metrics or ())

    @property
    def valued_cols(self) -> tuple[str, ...]:
        """The columns that the weights, the baseline and users' metrics read."""
        of_metrics = (name for metric in self.metrics or () for name in getattr(metric, "columns", ()))
        return tuple(dict.fromkeys(filter(None, (self.weight_col, self.baseline_col, *of_metrics))))

    @property
    def carried_cols(self) -> tuple[str, ...]:
        """Those and the segments. None of them is guessed to be a model."""
        return tuple(dict.fromkeys((*(self.by or ()), *self.valued_cols)))

    def ignoring(self, *columns: str) -> Answer:
        """The answer that some more columns play no part."""
        return {"ignore_cols": [*(self.ignore_cols or ()), *columns]}

    def check_task(self) -> None:
        """Refuse an option that means nothing for the task."""
        for task, names in ONLY_FOR.items():
            for name in (name for name in names if task != self.task and getattr(self, name) is not None):
                finding = f"{name} is an option of {task}, and the task is {self.task}."
                raise Doubt(finding, "Leave it out.", [{"task": task}] if task == "classification" else [])

    @field_validator("metrics", "by", "missing_values", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return _many(value)

    @field_validator("series_col", "ignore_cols", mode="before")
    @classmethod
    def _each_once(cls, value: Any) -> Any:
        return None if value is None else tuple(dict.fromkeys(map(str, _many(value))))

    @field_validator("time_col", "forecast_col", mode="before")
    @classmethod
    def _one_name_or_several(cls, value: Any, field: ValidationInfo) -> str | tuple[str, ...] | None:
        if value is None:
            return None
        given = _many(value)
        if not given and field.field_name == "time_col":
            return ()
        if not given or not all(isinstance(name, str | Real) for name in given):
            raise ValueError("give a column's name, or a list of names")
        names = tuple(dict.fromkeys(map(str, given)))
        if field.field_name == "time_col" and len(names) > 4:
            raise ValueError("give one column, or at most a year, a month, a day and an hour")
        return names if len(names) > 1 else names[0]

    @field_validator("where", mode="before")
    @classmethod
    def _values_to_keep(cls, value: Any) -> Any:
        if value is not None and not isinstance(value, Mapping):
            raise ValueError("give each column with its value or values, such as {'target': 'load'}")
        return {column: _many(kept) or () for column, kept in value.items()} if value else None

    @field_validator("hierarchy", mode="before")
    @classmethod
    def _levels(cls, value: Any) -> Any:
        """A level is a list of columns, or its name in the report."""

        def columns(level: Any) -> Any:
            return level if not isinstance(level, str) else () if level == "total" else level.split("/")

        return [columns(level) for level in _many(value) or ()] or None

    @field_validator("step_cols")
    @classmethod
    def _one_place_for_the_step(cls, pattern: str | None) -> str | None:
        if pattern is not None and pattern.count("{step}") != 1:
            raise ValueError("write {step} where the number stands in the names, such as 'h{step}' for h1, h2, h3")
        return pattern

    @field_validator("freq", mode="before")
    @classmethod
    def _offset_as_text(cls, value: Any) -> Any:
        if hasattr(value, "total_seconds"):
            return f"{round(value.total_seconds() * 1e6)}us"
        return getattr(value, "freqstr", value)

    @field_validator("timezone", mode="before")
    @classmethod
    def _known_zone(cls, value: Any) -> str | None:
        if value is None:
            return None
        try:
            return ZoneInfo(str(value)).key
        except (KeyError, ValueError, OSError):
            raise ValueError("use a zone name such as 'Europe/Berlin' or 'UTC'") from None

    @field_validator("bins", mode="wrap")
    @classmethod
    def _rising_bins(cls, value: Any, parse: Any) -> Any:
        advice = "give a width of 1 or more, rising upper edges such as [1, 6, 24], or 'calendar'"
        try:
            bins = parse(value)
        except ValidationError:
            raise ValueError(advice) from None
        edges = (bins,) if isinstance(bins, int) else bins
        if isinstance(edges, tuple) and (not edges or any(low >= high for low, high in pairwise((0, *edges)))):
            raise ValueError(advice)
        return bins


def _many(value: Any) -> Any:
    """One value or several, as a tuple. None stays None."""
    if value is None:
        return None
    return tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)


def options_by_purpose() -> dict[Purpose, list[str]]:
    fields = Options.model_fields
    return {purpose: [name for name, field in fields.items() if field.title == purpose] for purpose in Purpose}


def parse_options(given: Mapping[str, Any]) -> Options:
    """Check the options, or raise an InputError that names the bad one."""
    for name in given:
        if name not in Options.model_fields:
            raise InputError(f"There is no option {name!r}.{did_you_mean(name, Options.model_fields)}")
    try:
        return Options(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        first = error.errors()[0]
        name, advice = str(first["loc"][0]), first["msg"].removeprefix("Value error, ")
        raise InputError(f"{name}={given[name]!r} is not valid: {advice[0].lower()}{advice[1:]}.") from None
