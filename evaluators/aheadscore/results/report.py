"""The report: metrics evaluated over tables of sums."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from aheadscore.errors import InputError, did_you_mean, listing
from aheadscore.kernel import SumTables
from aheadscore.kernel.sum_by import LEFT_OUT
from aheadscore.kernel.sum_tables import SAMPLES
from aheadscore.metrics import Metric, Offer, Ranking
from aheadscore.results import storage
from aheadscore.results.findings.finding import Assessment, Finding
from aheadscore.results.findings.verdict import judge
from aheadscore.results.lead_times import bin_lead_times
from aheadscore.results.merging import merge_sums
from aheadscore.results.notes import write_notes
from aheadscore.results.report_text import report_table
from aheadscore.results.sections import SECTIONS, Section, roll_up
from aheadscore.results.slices import Breakdown, weighs_series, weighted_by_value
from aheadscore.results.step_curve import step_curve
from aheadscore.results.text_table import TextTable
from aheadscore.results.view import ReportView
from aheadscore.table.kept.storing import KeptRows
from aheadscore.table.remarks import Remark, merge_remarks
from aheadscore.table.settings import Settings

COUNTS = (*LEFT_OUT, "zeroActual", "noScale", "crossedQuantiles")
MOST_IN_HEADLINE = 7
USUAL_COVERAGE = 0.8
INTERMITTENT = 0.1
"""With a larger share of zero actuals, MAPE leaves out too many rows to lead."""


class Report:
    """How accurate forecasts were: overall, by bin and by step ahead, in-sample and out-of-sample."""

    kept_rows: KeptRows | None = None

    def __init__(self, sum_tables: SumTables, settings: dict[str, Any], metrics: Sequence[Metric]) -> None:
        self.sum_tables, self.settings, self.metrics = sum_tables, settings, tuple(metrics)
        self.bins, self._sides, self._rankings = roll_up(sum_tables, metrics, settings["bins"], settings["scores"])
        self._breakdown = Breakdown(sum_tables, settings, self.metrics)
        for metric in filter(weighs_series, self.metrics):
            by_level = [weighted_by_value(metric, level) for level in self._breakdown.levels.values()]
            self.side("all", SAMPLES[0]).values[metric.name][metric.name][0] = np.mean(by_level)

    @classmethod
    def of(cls, sums: SumTables, settings: Settings) -> Report:
        """From the sums of the settings' first model."""
        remarks = merge_remarks([*sums.remarks, *settings.remarks]) if settings.remarks else sums.remarks
        return cls(
            sums if remarks is sums.remarks else replace(sums, remarks=remarks), settings.to_dict(), settings.metrics
        )

    @classmethod
    def merge(cls, reports: Iterable[Report]) -> Report:
        """The report on all rows of several reports, which must share their settings and no row.

        It has the metrics that all of them have. One that cannot be merged exactly is null, and a note says why.
        """
        reports = list(reports)
        if not reports:
            raise InputError("There are no reports to merge.")
        metrics = [metric for metric in reports[0].metrics if all(report._has_sums_of(metric) for report in reports)]
        return cls(
            *merge_sums([one.sum_tables for one in reports], [one.settings for one in reports], metrics), metrics
        )

    def _has_sums_of(self, metric: Metric) -> bool:
        return any((own.name, own.built_in) == (metric.name, metric.built_in) for own in self.metrics)

    def with_notes(self, sentences: Iterable[str]) -> Report:
        """The same report with more notes, which are stored with it."""
        if not (more := list(map(Remark, sentences))):
            return self
        noted = replace(self.sum_tables, remarks=merge_remarks([*self.sum_tables.remarks, *more]))
        return type(self)(noted, self.settings, self.metrics)

    def to_bytes(self) -> bytes:
        """The sums and settings, from which `from_bytes` makes the same report."""
        return storage.dump(self.sum_tables, self.settings)

    @classmethod
    def from_bytes(cls, data: bytes, metrics: Iterable[Metric] = ()) -> Report:
        """Read a stored report. Its makers' own metrics are left out unless their records are passed again."""
        sum_tables, settings = storage.load(data)
        quantiles = [*map(float, settings["columns"]["quantiles"])]
        built_in = Offer(settings["task"], True, quantiles, draws=True, hierarchy=True).applicable()
        weights, stored = settings.get("weight_col") is not None, set(sum_tables.cells.columns)
        records = (metric for metric in (*built_in, *metrics) if isinstance(metric, Metric))
        summed = {metric.name: metric for metric in records if stored >= metric.stored_terms(weights).keys()}
        own = {name.partition("/")[0] for name in stored}  # a user's metric may have the name of a later built-in one
        chosen = (summed[name] for name in settings["metrics"] if name in summed)
        return cls(sum_tables, settings, [m for m in chosen if not (m.built_in and m.name in own - stored)])

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_bytes, (self.to_bytes(), [metric for metric in self.metrics if not metric.built_in])

    def __getitem__(self, metric: str) -> Any:
        """A metric over all out-of-sample rows, or None if it is undefined."""
        values = {name.casefold(): value for name, value in self._overall.items()} | self._overall
        if (name := metric if metric in values else str(metric).casefold()) not in values:
            names = [own.name for own in self.metrics]
            raise KeyError(f"This report's metrics are {listing(names, 40)}.{did_you_mean(metric, names)}")
        return values[name]

    def get(self, metric: str) -> Any:
        """As `report[metric]`, but None also for a metric that the report does not have."""
        return self._overall.get(metric)

    def __contains__(self, metric: str) -> bool:
        return metric in self._overall

    __iter__ = None  # a report is not a sequence, although it has items

    @cached_property
    def _overall(self) -> dict[str, Any]:
        (entry,) = self._entries("all", SAMPLES[0])
        entry = entry or dict.fromkeys(metric.name for metric in self.metrics)
        return {
            name: value for parts in entry.values() if isinstance(parts, dict) for name, value in parts.items()
        } | entry

    @cached_property
    def headline(self) -> list[Metric]:
        """The few metrics that fit in a line: the caller's own, then the best known, in the report's order."""
        single = [metric for metric in self.metrics if metric.direction is not None or not metric.built_in]
        zeros, scored = (sum(counts[name] for counts in self.counts.values()) for name in ("zeroActual", "scored"))
        intermittent = zeros > INTERMITTENT * scored

        def precedence(metric: Metric) -> tuple[bool, float, float]:
            leads = metric.headline is not None and metric.intermittent in (None, intermittent)
            off_usual = abs(metric.target - USUAL_COVERAGE) if metric.interval and metric.target else np.inf
            return metric.built_in, (metric.headline or 0) if leads else np.inf, off_usual

        first = sorted(single, key=precedence)[:MOST_IN_HEADLINE]
        return [metric for metric in single if metric in first]

    @property
    def series_columns(self) -> list[str]:
        return self._breakdown.ids

    @cached_property
    def counts(self) -> dict[str, dict[str, int]]:
        """By sample: all rows, those scored, those left out, and those scored with a reservation."""
        counts = {}
        for sample in SAMPLES:
            sums = {name: int(self.side("all", sample).sums[name][0]) for name in ("rows", *COUNTS)}
            scored = sums.pop("rows")
            counts[sample] = {"rows": scored + sum(sums[name] for name in LEFT_OUT), "scored": scored, **sums}
        for remark in self.sum_tables.remarks:
            if remark.counted:  # rows that were set aside before scoring
                sample, _, reason = remark.counted.partition(".")
                counts[sample] |= {"rows": counts[sample]["rows"] + remark.count, reason: remark.count}
        return counts

    @cached_property
    def notes(self) -> list[str]:
        """What was left out, and why a value is undefined."""
        return list(write_notes(self.sum_tables, self._sides, self.metrics, self.settings))

    @cached_property
    def assessment(self) -> Assessment:
        """What the report comes to: the model against its baseline, with the findings."""
        return judge(ReportView(self))

    @property
    def findings(self) -> list[Finding]:
        """What a careful reader would remark on, warnings first. Each has a `kind` and a `text`."""
        return list(self.assessment.findings)

    def side(self, section: str, sample: str) -> Section:
        """One sample of one section as arrays, with NaN for undefined values and for entries with no rows."""
        return self._sides[section, sample]

    def sums(self, section: str, sample: str) -> pd.DataFrame:
        """The sums behind a section's entries, by name."""
        side = self.side(section, sample)
        return pd.DataFrame(side.sums, index=pd.Index(side.names, name="name"))

    def ranking(self, sample: str) -> Ranking | None:
        """A classifier's ordered scores over all rows of a sample."""
        return self._rankings.get(sample)

    def to_dict(self) -> dict[str, Any]:
        """The accuracy JSON: `all`, `bin` and `samplesAhead`."""
        sections = {}
        for section in SECTIONS:
            sides = {sample: self._entries(section, sample) for sample in sorted(SAMPLES)}
            names = self.side(section, SAMPLES[0]).names
            sections[section] = [{"name": name} | {s: sides[s][i] for s in sides} for i, name in enumerate(names)]
        return {**sections, "all": sections["all"][0]}

    def _entries(self, section: str, sample: str) -> list[dict[str, Any] | None]:
        side = self.side(section, sample)
        columns: dict[str, list[Any]] = {}
        for metric in self.metrics:
            kind = int if metric.unit == "rows" and not (metric.weighted and self.settings.get("weight_col")) else float
            outputs = {
                n: [None if v != v else kind(v) for v in a.tolist()] for n, a in side.values[metric.name].items()
            }
            several = (dict(zip(outputs, values, strict=True)) for values in zip(*outputs.values(), strict=True))
            columns[metric.name] = outputs[metric.name] if list(outputs) == [metric.name] else list(several)
        scored = enumerate(side.sums["rows"].tolist())
        return [{name: values[i] for name, values in columns.items()} if rows else None for i, rows in scored]

    def to_frame(self) -> pd.DataFrame:
        """A row for each value: sample, section, name, metric, value (NaN if undefined) and the entry's scored rows."""
        frames: list[pd.DataFrame] = []
        for sample in SAMPLES:
            for section in SECTIONS:
                side = self.side(section, sample)
                outputs = {name: values for metric in side.values.values() for name, values in metric.items()}
                entries = np.flatnonzero(side.sums["rows"])
                columns = {
                    "name": np.array(side.names, object)[entries].repeat(len(outputs)),
                    "metric": np.tile(np.array(list(outputs), object), len(entries)),
                    "value": np.array([values[entries] for values in outputs.values()]).T.ravel(),
                    "rows": side.sums["rows"][entries].astype(np.int64).repeat(len(outputs)),
                }
                if len(entries) or not frames:
                    frames.append(pd.DataFrame({"sample": sample, "section": section} | columns))
        return pd.concat([frame for frame in frames if len(frame)] or frames, ignore_index=True)

    def by(self, *keys: str) -> pd.DataFrame:
        """A row for each sample and each combination of the keys: those, the scored `rows`, and every metric.

        The keys are "step", "bin", "series", "level", the series columns, and the columns that `by=` named.
        """
        return self._breakdown.frame(keys)

    def by_series(self) -> pd.DataFrame:
        """A row for each series and sample: its ids, sample, scored rows, and every metric that is a sum."""
        frame = self._breakdown.by_series()
        ids = list(frame.columns[1 : frame.columns.get_loc("rows")])
        return frame[[*ids, *frame.columns.drop(ids)]].sort_values(ids, kind="stable", ignore_index=True)

    def slices(self) -> pd.DataFrame:
        """Every segment and level in one table: sample, kind ("by" or "level"), column, value, rows, the metrics."""
        keys = [("by", column) for column in self._breakdown.by] + [("level", "level")] * self._breakdown.has_levels
        frames = []
        for kind, column in keys:
            frame = self.by(column) if kind == "by" else self._breakdown.by_level(["level"])
            values = (
                frame.pop(frame.columns[1]).map(lambda value: None if pd.isna(value) else str(value)).astype(object)
            )
            labels = pd.DataFrame({"sample": frame.pop("sample"), "kind": kind, "column": column, "value": values})
            frames.append(pd.concat([labels, frame.drop(columns=labels.columns, errors="ignore")], axis=1))
        return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()

    def calibration(self) -> pd.DataFrame:
        """For each sample and quantile, the `share` of actuals at or below it, which should be the quantile."""
        sums = self.sum_tables.calibration
        if sums is None:
            return pd.DataFrame({"sample": [], "quantile": [], "share": []})
        sums = sums[sums["rows"] > 0].sort_values(["sample", "quantile"], ignore_index=True)
        samples = np.array(SAMPLES, object)[sums["sample"].to_numpy()]
        return pd.DataFrame(
            {"sample": samples, "quantile": sums["quantile"], "share": sums["atOrBelow"] / sums["rows"]}
        )

    @property
    def lead_times(self) -> dict[str, str]:
        """Each bin in words, by its name."""
        steps = self.side("samplesAhead", SAMPLES[0]).names
        return bin_lead_times(self.bins, int(steps[-1]) if steps else 0, self.settings["freq"])

    def _table(self) -> TextTable:
        metrics = [metric.name for metric in self.headline]
        table = report_table(self._sides, metrics, self.lead_times, self.settings, self.counts, self.notes)
        return replace(table, below=[str(finding) for finding in self.findings if finding.text not in self.notes])

    def __repr__(self) -> str:
        return self._table().as_text()

    def _repr_html_(self) -> str:
        return self._table().as_html() + step_curve(self._sides, self.metrics, self.settings["freq"])
