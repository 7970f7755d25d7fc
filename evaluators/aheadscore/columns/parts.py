"""The columns of one table, by the part that they play."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from aheadscore.columns.layouts import Layout
from aheadscore.options import Options
from aheadscore.read.base import Kind, Source, Window

TimeRange = tuple[datetime | None, datetime | None]
ScoreKind = Literal["labels", "probabilities", "scores"]


@dataclass(frozen=True)
class InRows:
    """One forecast takes several rows, each with a quantile or a draw."""

    label: str
    """The column that says which quantile or draw a row holds."""
    value: str
    quantiles: Mapping[float, str] | None = None
    """The column that each label's values go to. None for draws."""
    median: float | None = None
    """Its label: 0.5, or 50 among percentages."""
    words: Mapping[str, float | None] | None = None
    """Where the labels are text, such as q10 or mean, the number that each stands for."""


@dataclass(frozen=True)
class InColumns:
    """One row holds forecasts for several steps."""

    steps: Mapping[int, Mapping[str, str]]
    """For each step, the stored column that each new column is filled from."""
    padded: bool
    """An empty cell is no forecast that went missing."""


@dataclass(frozen=True)
class Columns:
    """Names are those of the table as it is scored, which is after reshaping. `wanted` gives the stored ones."""

    series: tuple[str, ...] = ()
    time: str | None = None
    hour: str | None = None
    """Added to the day in `time` by reshaping."""
    calendar: Mapping[str, str] = field(default_factory=dict)
    """If `time` holds only the year, the columns of its other parts, such as the month and the day."""
    origin: str | None = None
    origin_clock: str | None = None
    step: str | None = None
    fold: str | None = None
    """Only where steps are counted from the start."""
    id: str | None = None
    """What identifies an event."""
    sample: str | None = None
    actual: str | None = None
    vintage: str | None = None
    """What orders the revisions of an actual."""
    forecast: str | None = None
    quantiles: dict[float, str] = field(default_factory=dict)
    draws: str | None = None
    """A list of each forecast's draws. With no `forecast`, their median is the forecast."""
    draw_columns: tuple[str, ...] = ()
    """With a column for each draw, those that reshaping gathers into `draws`."""

    name: str | None = None
    """What the model is called."""
    model: str | None = None
    """For models in rows, the column that holds `name` on this model's rows."""
    in_columns: InColumns | None = None
    in_rows: InRows | None = None
    actual_at_origin: str | None = None
    """With steps in columns and a row for each origin, the row's actual is of its origin, not of its forecasts."""

    layouts: tuple[Layout, ...] = ()
    period: str | None = None
    """The frequency, where the times are pandas' periods."""
    named_period: str | None = None
    """What each time names, if that is a whole week, month or quarter. Quarters may well be named by months."""
    indexed: bool = False
    """The time is a level of a pandas index."""
    ordered: bool = True
    """The order of the rows means something, as that of a query with no ORDER BY does not."""
    quantity: str | None = None
    """What is forecast, where the forecast's name tells: `sales` for `sales_forecast`."""
    label: str | None = None
    """In a table with no series and no time, the first column, in which a line of totals is called so."""
    narrowed: bool = False
    """In the actuals: `where` keeps rows by a column that the forecasts lack, so their series need not be here."""
    passed_over: str | None = None
    """A column that is named like the actual, and is not used because the table of actuals has another."""
    notes: tuple[str, ...] = ()
    """For the report: columns that look as if they play a part, and why they were left out."""

    source: int = 0
    """Which of a call's stored tables this is in."""
    own: Mapping[str, str] = field(default_factory=dict)
    """The user's columns that are read from this table: by their names in the options, as the table spells them."""
    steps: str | None = None
    """How to count steps for rows with neither origin nor step: as the caller says, or the table's producer."""
    scores: ScoreKind | None = None
    """What a classifier's forecasts are, once the survey has shown it."""
    positive_number: float | None = None
    """The forecast that names the positive class, if the forecasts are labels."""
    scales: tuple[str, ...] = ()
    """In a table of scored rows, the columns of the naive forecast and the two scales."""
    kept: Mapping[str, Any] = field(default_factory=dict)
    """In such a table, what it carries about this model."""
    first_read: Columns | None = None
    """For scored rows that meet a table of actuals anew, the columns of the table that they came from."""

    @property
    def has_forecasts(self) -> bool:
        return bool(self.forecast or self.quantiles or self.draws)

    @property
    def timed_by_steps(self) -> bool:
        """Whether each row's time is to be worked out from its origin and step."""
        return self.time is None and self.origin is not None

    @property
    def keys(self) -> tuple[str, ...]:
        """The stored columns that identify a row of one model."""
        step = None if self.in_columns else self.step
        label = self.in_rows.label if self.in_rows else None
        times = self.time, *self.calendar.values(), self.hour, self.origin, self.origin_clock
        return tuple(dict.fromkeys(filter(None, (*self.series, *times, step, self.fold, self.id, self.sample, label))))

    @property
    def time_col(self) -> str | tuple[str, ...] | None:
        """The time, as the option of that name gives it."""
        parts = tuple(filter(None, (self.time, *self.calendar.values(), self.hour)))
        return parts if len(parts) > 1 else self.time

    def window(self, span: TimeRange | None) -> Window | None:
        return Window(self.time, *span) if span and self.time and not self.calendar else None

    def wanted(self, source: Source, options: Options) -> dict[str, Kind]:
        """What to read."""
        classes = options.task == "classification"
        are_numbers = not classes and self.actual in source.numeric
        if source.lenient and self.actual and options.positive is None:  # a stray word is a bad cell, and no class
            are_numbers = are_numbers or source.holds(self.actual) == "numbers"
        kinds = [
            *((column, Kind.ID) for column in (*self.series, self.id, self.fold, self.model, self.label)),
            *((column, Kind.NUMBER) for column in self.scales),
            (self.sample, Kind.ID if self.kept else Kind.LABEL),  # our own two words need no parsing
            (None if self.in_columns else self.step, Kind.NUMBER),
            (self.vintage, Kind.TIME if self.vintage and source.holds(self.vintage) == "dates" else Kind.ID),
            (self.time, Kind.ID if self.calendar else Kind.TIME),
            *((column, Kind.ID) for column in self.calendar.values()),
            (self.hour, Kind.NUMBER if self.hour in source.numeric else Kind.CLOCK),
            (self.origin, Kind.TIME),
            (self.origin_clock, Kind.CLOCK),
            (self.actual, Kind.NUMBER if are_numbers else Kind.LABEL),
            *self._forecast_kinds(Kind.LABEL if classes and self.forecast not in source.numeric else Kind.NUMBER),
        ]
        return {column: kind for column, kind in kinds if column is not None}

    def _forecast_kinds(self, point: Kind) -> list[tuple[str | None, Kind]]:
        rows = self.in_rows
        label = [(rows.label, Kind.ID if rows.quantiles is None or rows.words else Kind.NUMBER)] if rows else []
        if self.in_columns:
            return [*label, *((name, Kind.NUMBER) for step in self.in_columns.steps.values() for name in step.values())]
        if rows:
            return [*label, (rows.value, Kind.NUMBER)]
        numbers = [(name, Kind.NUMBER) for name in (*self.quantiles.values(), *self.draw_columns)]
        return [(self.forecast, point), *numbers, (None if self.draw_columns else self.draws, Kind.DRAWS)]

    def describe(self) -> dict[str, object]:
        """For a report's settings. The parts that few tables have are left out where they are not played."""
        if self.first_read:
            return self.first_read.describe()
        usual = {part: getattr(self, part) for part in ("time", "origin", "step", "actual", "forecast", "sample")}
        rare = {part: name for part in ("hour", "fold", "id", "vintage", "draws") if (name := getattr(self, part))}
        rare |= {"model": self.name} if self.model else {}
        rare |= {"calendar": list(self.calendar.values())} if self.calendar else {}
        quantiles = {str(probability): column for probability, column in self.quantiles.items()}
        return {"series": list(self.series), **usual, "quantiles": quantiles, **rare}


def level_name(columns: Sequence[str]) -> str:
    """What a level of a hierarchy is called, given the series columns that it keeps."""
    return "/".join(columns) or "total"
