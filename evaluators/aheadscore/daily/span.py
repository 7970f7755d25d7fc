"""Reports on any span of days, from the sums and the rows that the daily runs hold."""

from __future__ import annotations

from collections.abc import Callable, Container, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from itertools import groupby, pairwise
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from aheadscore.blocks import Array
from aheadscore.daily.calendar import before, sample_days
from aheadscore.daily.config import Config
from aheadscore.daily.merging import stacked
from aheadscore.daily.serving import champion_among, served_origins
from aheadscore.daily.stock import origins_of, report_on, rows_in
from aheadscore.errors import InputError, listing
from aheadscore.metrics import Metric
from aheadscore.read.cells import carried_by
from aheadscore.results import Report
from aheadscore.results.merging import SAME_TO_MERGE
from aheadscore.table.carried import ROWS
from aheadscore.tracking.contents import SUMS
from aheadscore.tracking.record import PROVISIONAL, DailyRecord, Entry
from aheadscore.tracking.server import reach

Json = Mapping[str, Any]
_SAME_TO_STACK = (*SAME_TO_MERGE, "season")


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
    entry = config.entry_of(model)
    with reach() as server:
        span = Span(DailyRecord(server, entry.experiment, model, config.timezone), first, last, version, entry.champion)
        found = span.report(entry.own_metrics)
        return replace(found, rows=span.rows(found.days)) if with_rows else found


class Span:
    """The runs of some days that are one version's or, by default, were served."""

    def __init__(
        self,
        record: DailyRecord,
        first: date,
        last: date,
        version: str | int | None,
        champion: str,
        keep: Callable[[Hashable, Callable[[], Any]], Any] = lambda key, read: read(),
    ) -> None:
        """`champion` is an alias. `keep` may remember what is read from a run, as a run's files never change."""
        self._record, self._keep = record, keep
        self._origins: dict[str, tuple[int, ...]] = {}
        """Those that were served, for the runs of which only some were."""
        self.runs = list(self._served(_runs_of(record, first, last, version), champion))
        if not self.runs:
            raise InputError("None of these days' forecasts is the champion's. Name a --version.")
        self.key = tuple((run.id, self._origins.get(run.id)) for run in self.runs)
        """It changes whenever the rows do."""

    def report(self, own_metrics: Sequence[Metric] = ()) -> SpanReport:
        """From the stored sums, and from the rows of those runs whose sums will not do."""
        found, notes = [], []
        for run, key in zip(self.runs, self.key, strict=True):
            try:
                found.append((run, self._keep(("report", key), partial(self._report_of, run, own_metrics))))
            except InputError as error:
                notes.append(f"{run.day} is left out. {error} Delete that run, and score its day again.")
        if not found:
            raise InputError(notes[0])
        _check_alike([(run, report.settings) for run, report in found])
        runs = [run for run, _ in found]
        days = sorted({run.day for run in runs})
        provisional = sorted({run.day for run in runs if run.tag("status") == PROVISIONAL})
        versions = sorted({run.version for run in runs}, key=int)
        return SpanReport(Report.merge(report for _, report in found), versions, days, provisional, notes)

    def rows(self, days: Container[date] | None = None) -> pa.Table:
        """Those of all days, or of some."""
        found = []
        for run in (run for run in self.runs if days is None or run.day in days):
            if (table := self._served_rows(run)) is None:
                raise InputError(f"The run of {run.day} holds no rows. Start the span after it.")
            found.append((run, table))
        return joined_rows(found)

    def _report_of(self, run: Entry, own_metrics: Sequence[Metric]) -> Report:
        if run.id in self._origins:
            return report_on(self._served_rows(run), own_metrics)
        try:
            return Report.from_bytes(self._record.read(run, SUMS), own_metrics)
        except InputError:
            if (rows := self._rows_in(run)) is None:
                raise
            return report_on(rows, own_metrics)

    def _rows_in(self, run: Entry) -> pa.Table | None:
        return self._keep(("rows", run.id, run.tag("kept_rows")), partial(rows_in, self._record, run))

    def _served_rows(self, run: Entry) -> pa.Table | None:
        rows, origins = self._rows_in(run), self._origins.get(run.id)
        return rows if rows is None or origins is None else rows.filter(np.isin(origins_of(rows), origins))

    def _origins_in(self, run: Entry) -> Array | None:
        def distinct() -> Array | None:
            return None if (rows := self._rows_in(run)) is None else np.sort(pd.unique(origins_of(rows)))

        return self._keep(("origins", run.id, run.tag("kept_rows")), distinct)

    def _served(self, runs: Sequence[Entry], champion: str) -> Iterator[Entry]:
        """Each run of which any row was served."""
        several = len({run.version for run in runs}) > 1
        origins = {
            (run.version, run.day): own for run in runs if several and (own := self._origins_in(run)) is not None
        }
        lead = max(int(run.tag("lead") or 0) * sample_days(run.run.data.params.get("aheadscore.freq")) for run in runs)
        sightings = self._record.current(before(runs[0].day, ceil(lead) + 2), runs[-1].day).values() if origins else ()
        masks = served_origins(origins, sightings) if origins else {}
        for day, grouped in groupby(runs, key=lambda run: run.day):
            of_day = list(grouped)
            if all((run.version, day) in masks for run in of_day):
                for run in (run for run in of_day if masks[run.version, day].any()):
                    if not (mask := masks[run.version, day]).all():
                        self._origins[run.id] = tuple(origins[run.version, day][mask].tolist())
                    yield run
            elif only := of_day[0] if len(of_day) == 1 else champion_among(of_day, champion):
                yield only
            else:
                raise InputError(
                    f"Versions {listing(int(run.version) for run in of_day)} have runs on {day}, which kept no rows to "
                    f"tell whose forecasts were served. Say which version to report: --version {of_day[0].version}."
                )


def _runs_of(record: DailyRecord, first: date, last: date, version: str | int | None) -> list[Entry]:
    runs = list(record.current(first, last).values())
    versions = sorted({int(run.version) for run in runs})
    runs = [run for run in runs if version is None or run.version == str(version)]
    if not runs:
        others = f" Version {listing(versions)} has." if versions else " Score them with `aheadscore daily`."
        which = "" if version is None else f" version {version}"
        raise InputError(f"{record.model!r}{which} has no runs from {first} to {last}.{others}")
    return runs


def joined_rows(days: Sequence[tuple[Entry, pa.Table]]) -> pa.Table:
    """The rows of some runs, with the settings of the last, and without the columns that only the job needs."""
    tables = [table for _, table in days]
    settings = [(run, carried_by(table.schema)[ROWS]["models"][0]["settings"]) for run, table in days]
    _check_alike(settings, _SAME_TO_STACK)
    alike = all(own.schema.equals(tables[0].schema) for own in tables)  # then nothing is copied
    table = (pa.concat_tables if alike else stacked)(tables).replace_schema_metadata(tables[-1].schema.metadata)
    return table.select([name for name in table.column_names if not name.startswith("aheadscore_")])


def _check_alike(days: Sequence[tuple[Entry, Json]], options: Sequence[str] = ()) -> None:
    _check_one_timezone(days)
    for (_, earlier), (run, later) in pairwise(days):
        for name in (name for name in ("where", "totals", *options) if earlier.get(name) != later.get(name)):
            raise InputError(
                f"The option {name} changed on {run.day}, so the days on either side are of different rows. "
                "Report them apart, or score the earlier ones again."
            )


def _check_one_timezone(days: Sequence[tuple[Entry, Json]]) -> None:
    """Days of two zones overlap, or leave a gap. A run without the tag tells its zone only by its settings."""
    for pair in pairwise(days):
        zones = [run.tag("timezone") for run, _ in pair]
        if not all(zones):
            zones = [settings["timezone"] or run.tag("timezone") or "UTC" for run, settings in pair]
        if zones[0] != zones[1]:
            earlier, later = (run.day for run, _ in pair)
            raise InputError(
                f"The timezone changed from {zones[0]} to {zones[1]} on {later}, so the days on either side do not "
                f"add up. Report them apart, or score the earlier ones again: `aheadscore daily --from "
                f"{days[0][0].day} --to {earlier}`."
            )
