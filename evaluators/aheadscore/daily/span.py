"""Reports on any span of days, from the sums and the rows that the daily runs hold."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import groupby, pairwise
from math import ceil

import pyarrow as pa

from aheadscore.daily.calendar import before, sample_days
from aheadscore.daily.config import Config, ModelConfig
from aheadscore.daily.merging import stacked
from aheadscore.daily.serving import champion_among, served_rows
from aheadscore.daily.stock import report_on, rows_in
from aheadscore.errors import InputError, listing
from aheadscore.results import Report
from aheadscore.tracking.contents import SUMS
from aheadscore.tracking.record import PROVISIONAL, DailyRecord, Entry
from aheadscore.tracking.server import reach


@dataclass(frozen=True)
class SpanReport:
    report: Report
    versions: list[str]
    days: list[date]
    """The days that the report covers."""
    provisional: list[date]
    notes: list[str]
    """On runs that were left out."""
    rows: pa.Table | None = None


def report_span(
    config: Config, model: str, first: date, last: date, version: str | int | None = None, with_rows: bool = False
) -> SpanReport:
    """What scoring some days at once would give: one version's forecasts or, by default, those that were served."""
    entry = config.model(model)
    if entry is None:
        raise InputError(f"No pattern under `models:` matches {model!r}.")
    found, tables, notes = [], [], []
    with reach() as server:
        record = DailyRecord(server, entry.experiment, model, config.timezone)
        for run, part in _served(record, _runs_of(record, first, last, version), entry):
            try:
                stored = part is None and Report.from_bytes(record.read(run, SUMS), entry.own_metrics)
            except InputError as error:
                if (part := rows_in(record, run)) is None:
                    notes.append(f"{run.day} is left out. {error} Delete that run, and score its day again.")
                    continue
                stored = False
            found.append((run, stored or report_on(part, entry.own_metrics)))
            if with_rows:
                tables.append(part or _all_rows(record, run))
    if not found:
        raise InputError(notes[0] if notes else "None of these days' forecasts is the champion's. Name a --version.")
    _check_one_timezone(found)
    _check_same_rows(found)
    runs = [run for run, _ in found]
    days = sorted({run.day for run in runs})
    provisional = sorted({run.day for run in runs if run.tag("status") == PROVISIONAL})
    versions = sorted({run.version for run in runs}, key=int)
    return SpanReport(Report.merge(report for _, report in found), versions, days, provisional, notes, _joined(tables))


def _runs_of(record: DailyRecord, first: date, last: date, version: str | int | None) -> list[Entry]:
    runs = list(record.current(first, last).values())
    versions = sorted({int(run.version) for run in runs})
    runs = [run for run in runs if version is None or run.version == str(version)]
    if not runs:
        others = f" Version {listing(versions)} has." if versions else " Score them with `aheadscore daily`."
        which = "" if version is None else f" version {version}"
        raise InputError(f"{record.model!r}{which} has no runs from {first} to {last}.{others}")
    return runs


def _served(record: DailyRecord, runs: Sequence[Entry], entry: ModelConfig) -> Iterator[tuple[Entry, pa.Table | None]]:
    """Each run of which any row was served, with those rows unless they are all of them."""
    several = len({run.version for run in runs}) > 1
    rows = {(run.version, run.day): table for run in runs if several and (table := rows_in(record, run)) is not None}
    lead = max(int(run.tag("lead") or 0) * sample_days(run.run.data.params.get("aheadscore.freq")) for run in runs)
    sightings = record.current(before(runs[0].day, ceil(lead) + 2), runs[-1].day).values() if rows else ()
    masks = served_rows(rows, sightings) if rows else {}
    for day, grouped in groupby(runs, key=lambda run: run.day):
        of_day = list(grouped)
        if all((run.version, day) in masks for run in of_day):
            for run in (run for run in of_day if masks[run.version, day].any()):
                mask = masks[run.version, day]
                yield run, None if mask.all() else rows[run.version, day].filter(mask)
        elif only := of_day[0] if len(of_day) == 1 else champion_among(of_day, entry.champion):
            yield only, None
        else:
            raise InputError(
                f"Versions {listing(int(run.version) for run in of_day)} have runs on {day}, which kept no rows to "
                f"tell whose forecasts were served. Say which version to report: --version {of_day[0].version}."
            )


def _all_rows(record: DailyRecord, run: Entry) -> pa.Table:
    if (table := rows_in(record, run)) is None:
        raise InputError(f"The run of {run.day} holds no rows. Start the span after it, or leave out --rows.")
    return table


def _joined(tables: Sequence[pa.Table]) -> pa.Table | None:
    """With the settings of the last, and without the columns that only the job needs."""
    if not tables:
        return None
    table = stacked(tables).replace_schema_metadata(tables[-1].schema.metadata)
    return table.select([name for name in table.column_names if not name.startswith("aheadscore_")])


def _check_same_rows(days: Sequence[tuple[Entry, Report]]) -> None:
    for (_, earlier), (run, later) in pairwise(days):
        for name in (name for name in ("where", "totals") if earlier.settings.get(name) != later.settings.get(name)):
            raise InputError(
                f"The option {name} changed on {run.day}, so the days on either side are of different rows. "
                "Report them apart, or score the earlier ones again."
            )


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
