"""A version's trend: one run whose metrics have a point a day, so that MLflow can chart them against the date.

MLflow cannot delete a point. So new days are added to the run, and a revised day replaces it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import date, timedelta

from mlflow.entities import Metric as Point
from mlflow.entities import Run

from aheadscore.pages.trend import lead_metric
from aheadscore.tracking.paragraphs import DESCRIPTION
from aheadscore.tracking.record import DailyRecord, Entry, clock
from aheadscore.tracking.side_runs import digest, find_runs, remove_run

HEADLINE = "outOfSample/all/"
PREFIX = "daily/"
EPOCH = date(1970, 1, 1)
_KEY = "aheadscore.trend_key"
_SHOWN = "aheadscore.shown"
_ABOUT = (
    "The out-of-sample accuracy of this version, day by day. Open **Model metrics**, and set a chart's x-axis to "
    "**Time (wall)** to see dates. The step is the day, counted from 1 January 1970."
)

Days = Mapping[date, Mapping[str, float]]


def headline(entry: Entry) -> dict[str, float]:
    """A day's out-of-sample metrics over all steps."""
    metrics = entry.run.data.metrics
    return {key.removeprefix(HEADLINE): value for key, value in metrics.items() if key.startswith(HEADLINE)}


def update_trend(record: DailyRecord, version: str, entries: Iterable[Entry]) -> str | None:
    """Make the trend agree with these days of the record, and leave its other days. Returns a link to its chart."""
    days, key = _days_of(version, entries), digest(record.model, version)
    runs = find_runs(record, _KEY, key)
    run, shown = _current(runs), digest(sorted(days.items()))
    if run is None and not any(days.values()):
        return None
    if run is None or run.data.tags[_SHOWN] != shown:
        drawn = _drawn(record, run) if run else {}
        if run and drawn is not None and all(drawn[day] == days[day] for day in days if day in drawn):
            _log(record, run, {day: days[day] for day in days if day not in drawn}, shown)
        else:
            earlier = drawn or _days_of(version, record.current().values())
            _log(record, _create(record, version, key, runs), {**earlier, **days}, shown)
            run = _current(runs := find_runs(record, _KEY, key))
    if run is None:  # another job is replacing it
        return None
    for other in runs:
        if other is not run:
            remove_run(record, other)
    chart = PREFIX + (lead_metric(days.values()) or "rows")
    return record.server.metric_link(run.info.experiment_id, [run.info.run_id], chart, x_axis="wall")


def _days_of(version: str, entries: Iterable[Entry]) -> Days:
    """A day that still waits for all of its actuals has no point, and so needs no revision when they come."""
    own = (entry for entry in entries if entry.version == version)
    return {entry.day: headline(entry) if entry.counts["scored"] else {} for entry in own}


def _current(runs: list[Run]) -> Run | None:
    """The latest one that was written to the end."""
    return next((run for run in reversed(runs) if _SHOWN in run.data.tags), None)


def _drawn(record: DailyRecord, run: Run) -> Days | None:
    """The run's points. None if racing jobs gave some day two."""
    days: dict[date, dict[str, float]] = defaultdict(dict)
    for key in (key for key in run.data.metrics if key.startswith(PREFIX)):
        for point in record.server.client.get_metric_history(run.info.run_id, key):
            values, name = days[EPOCH + timedelta(point.step)], key.removeprefix(PREFIX)
            if name in values:
                return None
            values[name] = point.value
    return dict(days)


def _create(record: DailyRecord, version: str, key: str, replaced: list[Run]) -> Run:
    assert record.experiment_id is not None
    return record.server.client.create_run(
        record.experiment_id,
        start_time=max([clock(), *(run.info.start_time + 1 for run in replaced)]),
        tags={"aheadscore.trend": record.model, "aheadscore.version": version, _KEY: key, DESCRIPTION: _ABOUT},
        run_name=f"{record.model} v{version} trend",
    )


def _log(record: DailyRecord, run: Run, days: Days, shown: str) -> None:
    client, run_id, points = record.server.client, run.info.run_id, []
    for day, values in sorted(days.items()):
        midnight, step = record.start_of(day), (day - EPOCH).days
        points += [Point(PREFIX + name, value, midnight, step) for name, value in values.items()]
    with record.server.unless_deleted(run_id):
        client.log_batch(run_id, metrics=points, synchronous=True)
        if run.info.status != "FINISHED":
            client.set_terminated(run_id)
        client.set_tag(run_id, _SHOWN, shown, synchronous=True)
