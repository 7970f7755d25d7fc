"""The options of `score`, declared once for the library, the command line, the evaluator and the daily config."""

from __future__ import annotations

import difflib
from collections.abc import Mapping
from itertools import pairwise
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from aheadscore.errors import InputError

MAX_HORIZON = 1_000_000
MAX_QUANTILES = 1_000
MAX_SPAN = 10**12


def _option(description: str, default: Any = None, **limits: Any) -> Any:
    return Field(default=default, description=description, **limits)


class Options(BaseModel):
    """Every option as the caller gave it. None means: work it out from the tables."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    series_col: tuple[str, ...] | None = _option("The column or columns that tell series apart.")
    time_col: str | None = _option("The column of the moment forecast: dates, periods or integers.")
    origin_col: str | None = _option("The column of the last moment whose actual was known.")
    step_col: str | None = _option("The column of samples ahead, counted from 1.")
    actual_col: str | None = _option("The column of what happened.")
    forecast_col: str | None = _option("The column of the point forecast, or of the positive class's score.")
    sample_col: str | None = _option("The column that says inSample or outOfSample.")
    sample_values: dict[str, Literal["inSample", "outOfSample"]] | None = _option(
        "What each code in the sample column stands for: inSample or outOfSample."
    )
    quantile_cols: dict[Annotated[float, Field(gt=0, lt=1)], str] | None = _option(
        "The column of each quantile, by its probability."
    )
    level: float | None = _option("The coverage of a lower and upper bound pair, in percent.", ge=1, lt=100)
    task: Literal["forecasting", "classification"] = _option("forecasting or classification.", "forecasting")
    freq: int | str | None = _option("The spacing of samples, such as 30min, h, D, B, W, MS, QE, Y, or an integer.")
    timezone: str | None = _option("The zone of calendar days and of times written without one.")
    season: int | None = _option("Samples in a season, for MASE and the seasonal naive.", ge=1, le=10**9)
    scale: Literal["history", "window"] | None = _option("Which actuals scale MASE: history or window.")
    bins: int | tuple[int, ...] | Literal["calendar"] | None = _option("A bin width, upper edges, or calendar.")
    steps: Literal["one-ahead", "from-start"] | None = _option(
        "How to count steps for rows with neither origin nor step: one-ahead or from-start."
    )
    train_end: Any = _option("The last in-sample time.")
    positive: Any = _option("The label of the positive class.")
    threshold: float | None = _option("The score from which a forecast is positive (0.5).", allow_inf_nan=False)
    metrics: tuple[Any, ...] | None = _option("The metrics to compute; all that apply by default.", min_length=1)
    date_format: str | None = _option("The strftime format of dates written as text, such as %d/%m/%Y.")
    decimal: Literal[".", ","] | None = _option("The decimal mark of numbers written as text.")
    encoding: str | None = _option("The encoding of text files (UTF-8).")

    @field_validator("series_col", "metrics", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return value if value is None or (hasattr(value, "__iter__") and not isinstance(value, str)) else (value,)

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


def parse_options(given: Mapping[str, Any]) -> Options:
    """Check the options, or raise an InputError that names the bad one."""
    for name in given:
        if name not in Options.model_fields:
            nearest = difflib.get_close_matches(str(name), Options.model_fields, n=1, cutoff=0)[0]
            raise InputError(f"There is no option {name!r}. Did you mean {nearest!r}?")
    try:
        return Options(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        first = error.errors()[0]
        name, advice = str(first["loc"][0]), first["msg"].removeprefix("Value error, ")
        raise InputError(f"{name}={given[name]!r} is not valid: {advice[0].lower()}{advice[1:]}.") from None
