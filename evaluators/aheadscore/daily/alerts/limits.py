"""The user's own limits."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from aheadscore.daily.alerts.alert import Fault, Sighting
from aheadscore.daily.alerts.blame import most_to_blame
from aheadscore.daily.alerts.config import AlertConfig, Limit, output_names
from aheadscore.daily.alerts.cusum import RECORD_DAYS
from aheadscore.daily.alerts.day_summary import LOSSES, SAMPLE, Day
from aheadscore.daily.alerts.track import Check
from aheadscore.daily.alerts.window import PointForecasts, samples_in_period
from aheadscore.engines import Job
from aheadscore.errors import InputError, did_you_mean, listing
from aheadscore.metrics import known
from aheadscore.results import Report
from aheadscore.results.figures import number
from aheadscore.table.rows import Batch
from aheadscore.table.settings import Settings
from aheadscore.times.bins import Bins, assign_bins


def value_of(limit: Limit, day: Day) -> float | None:
    if limit.segment:
        return day.in_segments.get(str(limit))
    cell = day.digest.cells.get(limit.bin)
    return _named(limit.metric, cell.values) if cell else None


def value_in_segment(limit: Limit, report: Report) -> float | None:
    """Digests hold no segments, as those may be thousands. So this takes the day's whole report."""
    if not set(limit.segment) <= set(report.settings.get("by") or ()):
        return None
    wanted = limit.segment if limit.bin == "all" else {**limit.segment, "bin": limit.bin}
    frame = report.by(*wanted)
    frame = frame[frame["sample"] == SAMPLE]
    for column, value in wanted.items():
        frame = frame[(frame[column] == value) | (frame[column].astype(str) == str(value))]
    found = _named(limit.metric, frame.iloc[0].drop([*wanted, "sample"]).to_dict()) if len(frame) else None
    return None if pd.isna(found) else found


def _named(metric: str, values: Mapping[str, float]) -> float | None:
    return values.get(metric, next((value for name, value in values.items() if name.lower() == metric.lower()), None))


def beyond_limit(limit: Limit, bound: float, sign: int, days: Sequence[Day]) -> Check:
    """Checks the latest value up to each day against one bound: an upper one if `sign` is 1, and a lower if -1."""
    values = [(position, value) for position, day in enumerate(days) if (value := value_of(limit, day)) is not None]

    def find(position: int) -> Sighting | None:
        so_far = [each for each in values if each[0] <= position]
        if not so_far or sign * so_far[-1][1] <= sign * bound:
            return None
        within = max((at for at, value in so_far if sign * value <= sign * bound), default=-1)
        bad = [days[at] for at, _ in so_far if at > within]
        value, earlier = so_far[-1][1], days[max(within + 1 - RECORD_DAYS, 0) : within + 1]
        side = "above" if sign > 0 else "below"
        fault = Fault(
            rule="limit",
            bin=limit.bin,
            segment=limit.segment,
            metric=limit.metric,
            value=value,
            reference=bound,
            since=bad[0].day,
            series=() if limit.segment else most_to_blame(_topic(limit.metric, value, bad[-1]), bad, earlier),
            finding=f"{limit.metric} is {number(value)} on {bad[-1].day}, {side} the limit of {bound:g}",
        )
        return Sighting(fault, days[position].day)

    def well_from(position: int, _: Fault) -> int | None:
        beyond = max((at for at, value in values if at <= position and sign * value > sign * bound), default=-1)
        return next((at for at, _ in values if beyond < at <= position), None) if position in dict(values) else None

    return Check(days, find, well_from)


def _topic(name: str, value: float, day: Day) -> str:
    """What series are blamed by: the metric itself where digests rank them by it, else their plain error."""
    metric = known(name)
    if metric and metric.direction == "zero":
        return "high" if value > 0 else "low"
    if metric and metric.interval and metric.target:
        return "uncovered"
    topics = (name, *(loss.name for loss in LOSSES if not loss.scaled))
    return next((topic for topic in topics if topic in day.digest.blame), "")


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
        example = _bin_of(1, bins, longest)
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


def _reach(batch: Batch, settings: Settings) -> tuple[int, int]:
    """The longest step, and the samples from the first origin to the last time."""
    tables = [PointForecasts.of(table, settings.grid) for table in batch.forecasts]
    step, tick = (np.concatenate(arrays) for arrays in zip(*((one.step, one.tick) for one in tables), strict=True))
    return (int(step.max()), int(tick.max() - (tick - step).min())) if len(step) else (0, 0)
