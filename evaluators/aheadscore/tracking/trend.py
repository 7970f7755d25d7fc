"""A version's trend: one run whose metrics have a point a day, so that MLflow can chart them against the date.

MLflow cannot delete a point. So new days are added to the run, and a revised day replaces it.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import date, timedelta

from mlflow.entities import Metric as Point
from mlflow.entities import Run, RunTag

from aheadscore.pages.trend import lead_metric
from aheadscore.tracking.evaluated import overall_metrics
from aheadscore.tracking.paragraphs import DESCRIPTION, link, run_note
from aheadscore.tracking.record import DailyRecord, Entry
from aheadscore.tracking.side_runs import clock, digest

PREFIX = "daily/"
EPOCH = date(1970, 1, 1)
_KEY = "aheadscore.trend_key"
_SHOWN = "aheadscore.shown"
_POINTS = "aheadscore.points"
_NOTED_DAYS = 100
_ONE_BATCH = 900  # points; MLflow splits a larger one
_ABOUT = (
    "The out-of-sample accuracy of this version, day by day. Open **Model metrics**, and set a chart's x-axis to "
    "**Time (wall)** to see dates. The step is the day, counted from 1 January 1970."
)

Days = Mapping[date, Mapping[str, float]]


def headline(entry: Entry) -> dict[str, float]:
    """A day's out-of-sample metrics over all steps."""
    return overall_metrics(entry.run)


def update_trend(record: DailyRecord, version: str, entries: Iterable[Entry]) -> None:
    """Make the trend agree with these days of the record, and leave its other days."""
    days, key = _days_of(version, entries), digest(record.identity, version)
    side = record.side
    runs = side.find(_KEY, key)
    run, shown = _current(runs), digest(sorted(days.items()))
    if run is None and not any(days.values()):
        return
    if run is None or run.data.tags[_SHOWN] != shown:
        if run and (new := _additions(run, days)) is not None:
            _log(record, run, new, _noted(run) | _hashes(new), shown)
        else:
            drawn = _drawn(record, run) if run else {}
            if run and drawn is not None and all(drawn[day] == days[day] for day in days if day in drawn):
                _log(
                    record, run, {day: days[day] for day in days if day not in drawn}, _hashes({**drawn, **days}), shown
                )
            else:
                whole = {**(drawn or _days_of(version, record.current().values())), **days}
                _log(record, _create(record, version, key, runs), whole, _hashes(whole), shown)
                run = _current(runs := side.find(_KEY, key, afresh=True))
    if run is None:  # another job is replacing it
        return
    side.tag(run, {})
    for other in (other for other in runs if other is not run):
        successor = link("Open the current trend", record.server.run_link(run.info.experiment_id, run.info.run_id))
        note = run_note(other, f"**This trend has been replaced.** {successor}")
        side.remove(other, {**note, "mlflow.runName": f"Replaced: {other.info.run_name}"})


def trend_link(record: DailyRecord, version: str, metrics: Mapping[str, float]) -> str | None:
    """The address of the trend's chart of whichever of these metrics leads."""
    if (run := _current(record.side.listed(_KEY, digest(record.identity, version)))) is None:
        return None
    chart = PREFIX + (lead_metric([metrics]) or "rows")
    return record.server.metric_link(run.info.experiment_id, [run.info.run_id], chart, x_axis="wall")


def _hashes(days: Days) -> dict[str, str]:
    return {str(day): digest(values)[:8] for day, values in days.items() if values}


def _noted(run: Run) -> dict[str, str]:
    """A hash of the points of each of the run's last days, which spares reading every metric's history."""
    return dict(json.loads(run.data.tags.get(_POINTS, "{}")))


def _additions(run: Run, days: Days) -> Days | None:
    """The days that the run lacks, if its note shows that it has the others as they are. Otherwise None."""
    noted, hashes = _noted(run), _hashes(days)
    if not noted or (latest := date.fromisoformat(max(noted))) not in days:
        return None
    # A job that was killed may have logged points that the note does not know.
    unnoted = any(run.data.metrics.get(PREFIX + name) != value for name, value in days[latest].items())
    if unnoted or any(noted.get(str(day)) != hashes.get(str(day)) for day in days if day <= latest):
        return None
    return {day: values for day, values in days.items() if day > latest}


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
    tags = {"aheadscore.trend": record.model, "aheadscore.version": version, _KEY: key, DESCRIPTION: _ABOUT}
    start = max([clock(), *(run.info.start_time + 1 for run in replaced)])
    return record.side.create(tags, f"{record.model} v{version} trend", start)


def _log(record: DailyRecord, run: Run, days: Days, hashes: Mapping[str, str], shown: str) -> None:
    client, run_id, points = record.server.client, run.info.run_id, []
    for day, values in sorted(days.items()):
        midnight, step = record.start_of(day), (day - EPOCH).days
        points += [Point(PREFIX + name, value, midnight, step) for name, value in values.items()]
    noted = json.dumps(dict(sorted(hashes.items())[-_NOTED_DAYS:]))
    marks = [RunTag(_POINTS, noted), RunTag(_SHOWN, shown)]
    with record.server.unless_deleted(run_id):
        if run.info.status != "FINISHED" or len(points) > _ONE_BATCH:  # the marks must come after all of the points
            client.log_batch(run_id, metrics=points, synchronous=True)
            client.set_terminated(run_id)
            points = []
        client.log_batch(run_id, metrics=points, tags=marks, synchronous=True)
