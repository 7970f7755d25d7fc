"""The user's own limits."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from aheadscore.daily.alerts.alert import Fault
from aheadscore.daily.alerts.blame import most_to_blame
from aheadscore.daily.alerts.config import AlertConfig, Limit, output_names
from aheadscore.daily.alerts.day_summary import Day
from aheadscore.daily.alerts.window import Issued, samples_in_period
from aheadscore.engines import Job
from aheadscore.errors import InputError, did_you_mean, listing
from aheadscore.prepare.batch import SeriesBatch
from aheadscore.prepare.bins import Bins, assign_bins
from aheadscore.prepare.settings import Settings
from aheadscore.results.report_text import number


def values_of(limit: Limit, days: Sequence[Day]) -> list[tuple[Day, float]]:
    """The limited value on each day that has one."""
    cells = ((day, day.digest.cells.get(limit.bin)) for day in days)
    return [(day, cell.values[limit.metric]) for day, cell in cells if cell and limit.metric in cell.values]


def beyond_limit(limit: Limit, values: Sequence[tuple[Day, float]]) -> Fault | None:
    """Check the latest value."""
    latest, value = values[-1]
    for bound, sign, side in ((limit.max, 1, "above"), (limit.min, -1, "below")):
        if bound is not None and sign * value > sign * bound:
            beyond = [(day, sign * each > sign * bound) for day, each in reversed(values)]
            streak = [day for day, _ in takewhile(lambda each: each[1], beyond)]
            earlier = [day for day, _ in values[: -len(streak)]]
            return Fault(
                rule="limit",
                bin=limit.bin,
                metric=limit.metric,
                value=value,
                reference=bound,
                since=streak[-1].day,
                series=most_to_blame(_topic(limit.metric, value, latest), streak, earlier),
                finding=f"{limit.metric} is {number(value)} on {latest.day}, {side} the limit of {bound:g}",
            )
    return None


def _topic(metric: str, value: float, day: Day) -> str:
    """What series are blamed by: the metric itself where digests rank them by it, else their error."""
    if metric == "bias":
        return "high" if value > 0 else "low"
    if metric.startswith("coverage"):
        return "uncovered"
    return next((topic for topic in (metric, "mae", "brier", "errorRate", "pinball") if topic in day.digest.blame), "")


def check_limits(config: AlertConfig, job: Job) -> None:
    """Refuse a limit that would never have a value to check."""
    for limit in config.limits:
        if (
            problem := _lacks_metric(limit, job.settings)
            or _lacks_segment(limit, job.settings)
            or _lacks_bin(limit, job)
        ):
            raise InputError(f"The limit on {limit} cannot be checked: {problem}")


def _lacks_metric(limit: Limit, settings: Settings) -> str | None:
    names = output_names(settings.metrics)
    if limit.metric.lower() in map(str.lower, names):
        return None
    return f"the model has no such metric.{did_you_mean(limit.metric, names)} It has {listing(names, 40)}."


def _lacks_segment(limit: Limit, settings: Settings) -> str | None:
    lacking = [column for column in limit.segment if column not in (settings.options.by or ())]
    return f"the model is not scored by {listing(lacking)}. Add that to `by` under `options:`." if lacking else None


def _lacks_bin(limit: Limit, job: Job) -> str | None:
    if limit.bin == "all":
        return None
    bins, grid = job.settings.bins, job.settings.grid
    longest, span = np.max([(0, 0), *job.map(_reach)], axis=0).tolist()
    start = int(re.findall(r"\d+", limit.bin)[0])
    if limit.bin.startswith("D") != (bins == "calendar"):
        example = (
            "D+1" if bins == "calendar" else assign_bins(bins, *np.array([[1, max(longest, 1)], [0, 0]]))[0][0].name
        )
        return f"the model's bins have names such as {example!r}. Correct the name, or `bins` under `options:`."
    if bins == "calendar":
        start = (start - 1) * samples_in_period(grid) + 1 if grid.unit == "elapsed" else 1
    elif (name := _bin_of(start, bins, longest)) != limit.bin and (longest < span or isinstance(bins, int)):
        return f"step {start} is in the bin {name!r}. Correct the name, or `bins` under `options:`."
    if 0 < longest < start <= span:  # forecasts that far ahead would have been due by now
        return f"the model forecasts no further than step {longest}."
    return None


def _bin_of(step: int, bins: Bins, horizon: int) -> str:
    steps = np.array([step, max(step, horizon)])
    return assign_bins(bins, steps, steps)[0][0].name


def _reach(batch: SeriesBatch, settings: Settings) -> tuple[int, int]:
    """The longest step, and the samples from the first origin to the last time."""
    tables = [Issued.of(table, settings.grid) for table in batch.forecasts]
    step, tick = (np.concatenate(arrays) for arrays in zip(*((one.step, one.tick) for one in tables), strict=True))
    return (int(step.max()), int(tick.max() - (tick - step).min())) if len(step) else (0, 0)
