"""What the rules need to know of a day's rows, beyond its report. This runs wherever the rows are, on Spark too."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from aheadscore.blocks import Array
from aheadscore.daily.alerts.series_ranks import BLAMED, series_name
from aheadscore.daily.alerts.shadow import periods_needed, shadow_errors
from aheadscore.daily.alerts.window import (
    RECENT_PERIODS,
    RecentPeriods,
    mean_of_known,
    point_forecasts,
    quantiles_of_known,
)
from aheadscore.read.cells import as_pandas
from aheadscore.table.rows import Batch, Rows
from aheadscore.table.settings import Settings
from aheadscore.times.grid import Grid
from aheadscore.times.times import HOUR

TOO_HIGH, TOO_LOW = 5, 20  # times
LEVEL_PERIODS = 28
MOST_OUTLIERS = 30


class Repeats(BaseModel, frozen=True):
    """Of the series that could be compared with the period before, those whose forecasts are all the same."""

    compared: int = 0
    series: int = 0
    values: int = 0
    names: tuple[str, ...] = ()
    earlier: tuple[tuple[int, int], ...] = ()
    """`series` and `compared` for the periods before, which show what is usual while there is no record."""


class Outlier(BaseModel, frozen=True):
    """A series whose forecasts are of another size than its recent actuals. Both sizes are mean absolute values."""

    name: str
    forecast: float
    actual: float
    sudden: bool
    """The day's own actuals bear it out, and the forecasts were not like this in the days before."""


class ScoreRange(BaseModel, frozen=True):
    """Enough of a classifier's scores to tell that they are all equal, or the same as another day's."""

    rows: int
    lowest: float
    highest: float
    total: float


class Signs(BaseModel, frozen=True):
    """The signs of a broken pipeline in a day's forecasts."""

    repeats: Repeats = Repeats()
    outliers: tuple[Outlier, ...] = ()
    misfit: dict[int, tuple[float, float]] = {}
    """By a delay in minutes: how badly the forecasts' movements fit the actuals' as they stand, and if that late."""
    lead: int = 0
    """The longest step among the latest forecasts of each time."""
    scores: ScoreRange | None = None
    flagged: tuple[int, int] = (0, 0)
    """How many of a classifier's rows are at or above its threshold, and how many have a score."""


@dataclass(frozen=True)
class Probe:
    signs: Signs = field(default_factory=Signs)
    shadow: Array = field(default_factory=lambda: np.zeros((0, 2)))
    """By step, the model's and the shadow forecast's total scaled error."""

    @classmethod
    def merge(cls, probes: Sequence[Probe]) -> Probe:
        shadow = np.zeros((max(len(probe.shadow) for probe in probes), 2))
        for probe in probes:
            shadow[: len(probe.shadow)] += probe.shadow
        return cls(_merge_signs([probe.signs for probe in probes]), shadow)


def probe_batch(batch: Batch, earlier: Rows, settings: Settings) -> Probe:
    """Look at one version's rows of one day, with their history, and at its `earlier` forecasts."""
    if settings.task == "classification":
        return Probe(_classifier_signs(batch.forecasts[0], settings))
    grid = settings.grid
    if not (window := RecentPeriods.of(batch, earlier, grid, periods_needed(grid))):
        return Probe()
    stored = batch.forecasts[0].ids
    ids = pd.DataFrame(
        {name: as_pandas(stored[name].take(window.codes)) for name in stored.column_names},
        index=range(len(window.codes)),
    ).to_numpy(object)
    with np.errstate(all="ignore"):
        signs = Signs(
            repeats=_repeats(window, ids),
            outliers=_outliers(window, ids),
            misfit=_misfit(window, grid),
            lead=int(window.steps.max()),
        )
        return Probe(signs, shadow_errors(window, grid))


def _classifier_signs(table: Rows, settings: Settings) -> Signs:
    scores = point_forecasts(table)
    if not len(scores := scores[~np.isnan(scores)]):
        return Signs()
    if settings.models[0].scores == "labels":
        return Signs(flagged=(int(np.count_nonzero(scores)), len(scores)))
    return Signs(
        scores=ScoreRange(rows=len(scores), lowest=scores.min(), highest=scores.max(), total=scores.sum()),
        flagged=(int(np.sum(scores >= settings.threshold)), len(scores)),
    )


def _repeats(window: RecentPeriods, ids: Array) -> Repeats:
    """Zeros are no sign: nights and slow sellers are forecast as 0 day after day."""
    before, after = window.forecasts[:, :-1], window.forecasts[:, 1:]
    telling = ~np.isnan(after - before) & ((after != 0) | (before != 0))
    compared = telling.any(axis=2)
    repeated = compared & ~(telling & (after != before)).any(axis=2)
    *earlier, today = zip(repeated.sum(axis=0).tolist(), compared.sum(axis=0).tolist(), strict=True)
    return Repeats(
        series=today[0],
        compared=today[1],
        values=telling[repeated[:, -1], -1].sum(),
        names=tuple(sorted(filter(None, map(series_name, ids[repeated[:, -1]])))[:BLAMED]),
        earlier=tuple(earlier),
    )


def _outliers(window: RecentPeriods, ids: Array) -> tuple[Outlier, ...]:
    forecasts = mean_of_known(np.abs(window.forecasts), 2)
    actuals = mean_of_known(np.abs(window.actuals[:, -LEVEL_PERIODS - 1 :]), 2)
    forecast, actual, past = forecasts[:, -1], actuals[:, -1], actuals[:, :-1]
    usual, usual_forecast = (quantiles_of_known(sizes, [0.5])[0] for sizes in (past, forecasts[:, :-1]))
    highest = np.fmax.reduce(actuals, axis=1)
    changes = (mean_of_known(np.abs(past[:, lag:] - past[:, :-lag]), 1) for lag in (1, 7))
    steady = np.fmin(*changes) < usual / 3
    first_forecast = np.isnan(usual_forecast) & steady

    high = (forecast > TOO_HIGH * highest) & (highest > 0)
    rose = high & ~np.isnan(actual) & (first_forecast | (forecast > TOO_HIGH * usual_forecast))

    ceiling, lately = TOO_LOW * forecast, quantiles_of_known(past[:, -RECENT_PERIODS:], [0.5])[0]
    low = ceiling < usual
    # A slow seller is often 0, so its forecast may well be.
    unlike_its_past = (steady | (ceiling < np.fmin.reduce(past, axis=1))) & (ceiling < np.minimum(actual, lately))
    fell = low & unlike_its_past & (first_forecast | (ceiling < usual_forecast))
    sudden, size = rose | fell, np.where(high, mean_of_known(actuals, 1), usual)
    found = [
        Outlier(name=series_name(ids[i]), forecast=forecast[i], actual=size[i], sudden=bool(sudden[i]))
        for i in np.flatnonzero(high | low)
    ]
    return _gravest(found)


def _gravest(outliers: Sequence[Outlier]) -> tuple[Outlier, ...]:
    ordered = sorted(outliers, key=lambda one: (not one.sudden, -abs(one.forecast - one.actual), one.name))
    return tuple(ordered[:MOST_OUTLIERS])


def _misfit(window: RecentPeriods, grid: Grid) -> dict[int, tuple[float, float]]:
    """For delays of a sample and of an hour. Movements show a delay far better than levels, which may all be off."""
    if grid.unit != "elapsed":
        return {}
    found = {}
    for samples in {1, max(HOUR // grid.count, 1)}:
        forecast, actual = (day[:, samples:] - day[:, :-samples] for day in _today(window))
        scale = mean_of_known(np.abs(actual), 1)[:, None]
        early, late = slice(None, -samples), slice(samples, None)
        for delay, ours, theirs in ((samples, late, early), (-samples, early, late)):
            errors = np.abs([forecast[:, ours] - actual[:, ours], forecast[:, ours] - actual[:, theirs]]) / scale
            in_place, moved = errors[:, np.isfinite(errors).all(axis=0)].sum(axis=1)
            if minutes := round(60 * delay * grid.count / HOUR):
                found[minutes] = (in_place, moved)
    return found


def _today(window: RecentPeriods) -> tuple[Array, Array]:
    return window.forecasts[:, -1], window.actuals[:, -1]


def _merge_signs(several: Sequence[Signs]) -> Signs:
    repeats = [signs.repeats for signs in several]
    ranges = [signs.scores for signs in several if signs.scores]
    return Signs(
        repeats=Repeats(
            compared=sum(one.compared for one in repeats),
            series=sum(one.series for one in repeats),
            values=sum(one.values for one in repeats),
            names=tuple(sorted(name for one in repeats for name in one.names)[:BLAMED]),
            earlier=tuple(_add_pairs([dict(enumerate(one.earlier)) for one in repeats]).values()),
        ),
        outliers=_gravest([outlier for signs in several for outlier in signs.outliers]),
        misfit=_add_pairs([signs.misfit for signs in several]),
        lead=max(signs.lead for signs in several),
        scores=_merge_ranges(ranges) if ranges else None,
        flagged=(sum(signs.flagged[0] for signs in several), sum(signs.flagged[1] for signs in several)),
    )


def _merge_ranges(ranges: Sequence[ScoreRange]) -> ScoreRange:
    return ScoreRange(
        rows=sum(one.rows for one in ranges),
        lowest=min(one.lowest for one in ranges),
        highest=max(one.highest for one in ranges),
        total=sum(one.total for one in ranges),
    )


def _add_pairs(several: Sequence[Mapping[int, tuple[float, float]]]) -> dict[int, Any]:
    keys = sorted({key for one in several for key in one})
    return {key: tuple(np.sum([one[key] for one in several if key in one], axis=0).tolist()) for key in keys}
