"""Reports on any span of days, from the sums that the daily runs hold."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import date

from aheadscore.daily.config import Config
from aheadscore.errors import InputError, listing
from aheadscore.results import Report
from aheadscore.tracking.logging import SUMS
from aheadscore.tracking.record import PROVISIONAL, DailyRecord
from aheadscore.tracking.server import reach


@dataclass(frozen=True)
class SpanReport:
    report: Report
    version: str
    days: list[date]
    """The days that have a run."""
    provisional: list[date]


def report_span(config: Config, model: str, first: date, last: date, version: str | int | None = None) -> SpanReport:
    """What scoring one version's days at once would give. `version` may be left out if only one has runs."""
    entry = config.model(model)
    if entry is None:
        raise InputError(f"No pattern under `models:` matches {model!r}.")
    with reach() as server:
        record = DailyRecord(server, entry.experiment, model)
        runs = list(record.current(first, last).values())
        versions = sorted({int(run.version) for run in runs})
        if version is None and len(versions) > 1:
            raise InputError(
                f"Versions {listing(versions)} have runs on these days. Say which: --version {versions[0]}."
            )
        runs = [run for run in runs if version is None or run.version == str(version)]
        if not runs:
            others = f" Version {listing(versions)} has." if versions else " Score them with `aheadscore daily`."
            which = "" if version is None else f" version {version}"
            raise InputError(f"{model!r}{which} has no runs from {first} to {last}.{others}")
        report = Report.merge(Report.from_bytes(record.read(run, SUMS)) for run in runs)
    provisional = [run.day for run in runs if run.tag("status") == PROVISIONAL]
    return SpanReport(report, runs[0].version, [run.day for run in runs], provisional)
