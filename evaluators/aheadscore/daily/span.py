"""Reports on any span of days, from the sums that the daily runs hold."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from itertools import pairwise

from aheadscore.daily.config import Config
from aheadscore.errors import InputError, listing
from aheadscore.results import Report
from aheadscore.tracking.contents import SUMS
from aheadscore.tracking.record import PROVISIONAL, DailyRecord, Entry
from aheadscore.tracking.server import reach


@dataclass(frozen=True)
class SpanReport:
    report: Report
    version: str
    days: list[date]
    """The days that the report covers."""
    provisional: list[date]
    notes: list[str]
    """On runs that were left out."""


def report_span(config: Config, model: str, first: date, last: date, version: str | int | None = None) -> SpanReport:
    """What scoring one version's days at once would give. `version` may be left out if only one has runs."""
    entry = config.model(model)
    if entry is None:
        raise InputError(f"No pattern under `models:` matches {model!r}.")
    found, notes = [], []
    with reach() as server:
        record = DailyRecord(server, entry.experiment, model, config.timezone)
        for run in _runs_of(record, first, last, version):
            try:
                found.append((run, Report.from_bytes(record.read(run, SUMS), entry.own_metrics)))
            except InputError as error:
                notes.append(
                    f"{run.day} is left out. {error} `aheadscore daily --day {run.day} --force` writes it again."
                )
    if not found:
        raise InputError(notes[0])
    _check_one_timezone(found)
    days = [run.day for run, _ in found]
    provisional = [run.day for run, _ in found if run.tag("status") == PROVISIONAL]
    return SpanReport(Report.merge(report for _, report in found), found[0][0].version, days, provisional, notes)


def _runs_of(record: DailyRecord, first: date, last: date, version: str | int | None) -> list[Entry]:
    runs = list(record.current(first, last).values())
    versions = sorted({int(run.version) for run in runs})
    if version is None and len(versions) > 1:
        raise InputError(f"Versions {listing(versions)} have runs on these days. Say which: --version {versions[0]}.")
    runs = [run for run in runs if version is None or run.version == str(version)]
    if not runs:
        others = f" Version {listing(versions)} has." if versions else " Score them with `aheadscore daily`."
        which = "" if version is None else f" version {version}"
        raise InputError(f"{record.model!r}{which} has no runs from {first} to {last}.{others}")
    return runs


def _check_one_timezone(days: Sequence[tuple[Entry, Report]]) -> None:
    """Days of two zones overlap, or leave a gap. A run without the tag tells its zone only by its settings."""
    for pair in pairwise(days):
        zones = [run.tag("timezone") for run, _ in pair]
        if not all(zones):
            zones = [report.settings["timezone"] or run.tag("timezone") or "UTC" for run, report in pair]
        if zones[0] != zones[1]:
            earlier, later = (run.day for run, _ in pair)
            raise InputError(
                f"The timezone changed from {zones[0]} to {zones[1]} on {later}, so the days on either side do not "
                f"add up. Report them apart, or score the earlier ones again: `aheadscore daily --from "
                f"{days[0][0].day} --to {earlier}`."
            )
