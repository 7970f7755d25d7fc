"""A tally: all that a report needs from some rows, in a form that adds up exactly."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from aheadscore.blocks import Array, in_parallel
from aheadscore.metrics import Ranking
from aheadscore.prepare.times import DAY, HOUR, SECOND

SAMPLES = ("outOfSample", "inSample")
"""By the number in a tally's `sample` columns."""
LEFT_OUT = ("missingActual", "missingForecast", "duplicates")
FLAGGED = ("zeroActual", "noScale", "crossedQuantiles", "missingQuantile")

MOST_PERIODS = 500
WORST_SERIES = 4
EXTRACT_TIMES = 300
# Each width is a multiple of the one before, so that a coarser tally can be made from a finer one.
DATED_WIDTHS = (1, SECOND, 60 * SECOND, 900 * SECOND, HOUR, 6 * HOUR, DAY, *(7 * DAY * 4**power for power in range(8)))
INTEGER_WIDTHS = tuple(factor * 10**power for power in range(18) for factor in (1, 5))

Cell = tuple[int, int, int]


@dataclass(frozen=True)
class SumTables:
    """In each frame, `rows` counts scored rows, and a term has its sum and, as `term:rows`, how many rows have it."""

    cells: pd.DataFrame
    """By sample, step (0 if unknown) and day (0 without calendar bins): rows, terms, LEFT_OUT and FLAGGED counts."""
    series: pd.DataFrame
    """The same by sample and id0, id1 and so on."""
    periods: pd.DataFrame
    """By sample and time (the local start of a period, in microseconds if `dated`): rows, loss, error."""
    period_width: int
    dated: bool
    week: pd.DataFrame
    """By sample, weekday (Monday is 0) and hour (-1 for daily data): rows, loss, error. Empty for coarser data."""
    extracts: pd.DataFrame
    """The latest forecasts of the worst series: sample, ids, time, step, actual, forecast, lower, upper."""
    rankings: dict[Cell, Ranking]
    revised: int
    """Actuals of the forecast table that the table of actuals overrode."""

    @property
    def id_columns(self) -> list[str]:
        return [name for name in self.extracts.columns if name.startswith("id")]

    @property
    def loss(self) -> str:
        """The term that ranks series and periods: absolute error, wrong classes, or pinball loss."""
        return next(term for term in ("wrong", "absError", "pinball") if term in self.cells.columns)

    @classmethod
    def merge(cls, summed: Sequence[SumTables]) -> SumTables:
        first = summed[0]
        if len(summed) == 1:
            return first
        ids = first.id_columns
        series = add_up([sum_tables.series for sum_tables in summed], ["sample", *ids])
        periods, width = coarsen(
            pd.concat([sum_tables.periods for sum_tables in summed]),
            max(sum_tables.period_width for sum_tables in summed),
            first.dated,
        )
        worst = series.iloc[worst_series(series, first.loss)][["sample", *ids]]
        for sum_tables in summed:  # a series is drawn whole or not at all
            undrawn = ~_among(worst, sum_tables.extracts) & _among(
                worst, sum_tables.series[sum_tables.series["rows"] > 0]
            )
            worst = worst[~undrawn]
        rankings = defaultdict(list)
        for sum_tables in summed:
            for cell, ranking in sum_tables.rankings.items():
                rankings[cell].append(ranking)
        return cls(
            add_up([sum_tables.cells for sum_tables in summed], ["sample", "step", "day"]),
            series,
            periods,
            width,
            first.dated,
            add_up([sum_tables.week for sum_tables in summed], ["sample", "weekday", "hour"]),
            _latest(worst.merge(pd.concat([sum_tables.extracts for sum_tables in summed])), ["sample", *ids]),
            dict(zip(rankings, in_parallel(list(rankings.values()), Ranking.merge), strict=True)),
            sum(sum_tables.revised for sum_tables in summed),
        )


def add_up(frames: Sequence[pd.DataFrame], keys: list[str]) -> pd.DataFrame:
    return pd.concat(frames).groupby(keys, as_index=False).sum()


def sum_by(keys: dict[str, Array], sums: dict[str, Array]) -> pd.DataFrame:
    """Add up columns by integer keys, in the keys' order."""
    combined = np.zeros(len(next(iter(keys.values()))), np.int64)
    for values in keys.values():
        codes, distinct = pd.factorize(values, sort=True)
        combined = combined * len(distinct) + codes
    groups, distinct = pd.factorize(combined, sort=True)
    member = np.empty(len(distinct), np.int64)
    member[groups] = np.arange(len(groups))
    totals = {name: np.bincount(groups, values, len(distinct)) for name, values in sums.items()}
    return pd.DataFrame({name: values[member] for name, values in keys.items()} | totals, copy=False)


def coarsen(periods: pd.DataFrame, width: int, dated: bool) -> tuple[pd.DataFrame, int]:
    """Sums by time, in the finest periods, from a given width up, of which there are few enough to draw."""
    times = periods["time"].to_numpy()
    distinct = pd.unique(times)
    for wider in (size for size in (DATED_WIDTHS if dated else INTEGER_WIDTHS) if size >= width):
        width = wider
        if len(pd.unique(distinct[: 4 * MOST_PERIODS] // width)) > MOST_PERIODS:
            continue
        if len(distinct := pd.unique(distinct // width) * width) <= MOST_PERIODS:
            break
    sums = {name: periods[name].to_numpy() for name in ("rows", "loss", "error")}
    return sum_by({"sample": periods["sample"].to_numpy(), "time": times // width * width}, sums), width


def worst_series(series: pd.DataFrame, loss: str) -> Array:
    """The positions of the series with the most loss, worst first: out-of-sample, unless no such row was scored."""
    scored, sample = series["rows"].to_numpy() > 0, series["sample"].to_numpy()
    candidates = np.flatnonzero(scored & (sample == sample[scored].min(initial=1)))
    losses = -series[loss].to_numpy()[candidates]
    few = np.argpartition(losses, WORST_SERIES)[:WORST_SERIES] if len(losses) > WORST_SERIES else np.arange(len(losses))
    return candidates[few[losses[few].argsort()]]


def _among(keys: pd.DataFrame, frame: pd.DataFrame) -> Array:
    """Which rows of keys occur in a frame."""
    found = keys.reset_index(names="row").merge(frame[keys.columns])["row"]
    return keys.index.isin(found)


def _latest(extracts: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    nearest = extracts.sort_values(["time", "step"]).drop_duplicates([*keys, "time"])
    return nearest.groupby(keys).tail(EXTRACT_TIMES).reset_index(drop=True)
