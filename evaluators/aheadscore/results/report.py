"""The report: metrics evaluated over a tally."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from aheadscore.errors import InputError
from aheadscore.kernel import SumTables
from aheadscore.kernel.sum_tables import LEFT_OUT, SAMPLES
from aheadscore.metrics import Metric, Ranking, choose_metrics
from aheadscore.prepare.settings import Settings
from aheadscore.results import report_text as display
from aheadscore.results import storage
from aheadscore.results.notes import write_notes
from aheadscore.results.sections import SECTIONS, Section, evaluate, roll_up

COUNTS = (*LEFT_OUT, "zeroActual", "noScale", "crossedQuantiles")
SAME_TO_MERGE = ("task", "freq", "season", "scale", "bins", "metrics", "positive", "threshold")


class Report:
    """How accurate forecasts were: overall, by bin and by step ahead, in-sample and out-of-sample."""

    def __init__(self, sum_tables: SumTables, settings: dict[str, Any], metrics: Sequence[Metric]) -> None:
        self.sum_tables, self.settings, self.metrics = sum_tables, settings, tuple(metrics)
        self.bins, self._sides, self._rankings = roll_up(sum_tables, metrics, settings["bins"], settings["scores"])

    @classmethod
    def of(cls, summed: Sequence[SumTables], settings: Settings) -> Report:
        return cls(SumTables.merge(summed), settings.to_dict(), settings.metrics)

    @classmethod
    def merge(cls, reports: Iterable[Report]) -> Report:
        """The report on all rows of several reports, which must share their settings and no row."""
        reports = list(reports)
        if not reports:
            raise InputError("There are no reports to merge.")
        for first, other in zip(map(_essentials, reports), map(_essentials, reports[1:]), strict=False):
            for name in (name for name in first if first[name] != other[name]):
                raise InputError(
                    f"Reports made with {name}={first[name]!r} and {name}={other[name]!r} cannot be merged. "
                    "Score them with the same options."
                )
        kinds = {report.settings["scores"] for report in reports}
        scores = next((kind for kind in ("scores", "probabilities", "labels") if kind in kinds), None)
        metrics = [metric for metric in reports[0].metrics if all(metric.name in r._names for r in reports)]
        return cls(
            SumTables.merge([report.sum_tables for report in reports]),
            {**reports[0].settings, "scores": scores},
            metrics,
        )

    def to_bytes(self) -> bytes:
        """The sums and settings, from which `from_bytes` makes the same report."""
        return storage.dump(self.sum_tables, self.settings)

    @classmethod
    def from_bytes(cls, data: bytes, metrics: Iterable[Metric] = ()) -> Report:
        """Read a stored report. Its makers' own metrics are left out unless their records are passed again."""
        sum_tables, settings = storage.load(data)
        columns = settings["columns"]
        built_in = choose_metrics(
            None, settings["task"], columns["forecast"] is not None, [*map(float, columns["quantiles"])]
        )
        known = {metric.name: metric for metric in (*built_in, *metrics) if isinstance(metric, Metric)}
        return cls(sum_tables, settings, [known[name] for name in settings["metrics"] if name in known])

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_bytes, (self.to_bytes(), [metric for metric in self.metrics if not metric.needs])

    @cached_property
    def _names(self) -> set[str]:
        return {metric.name for metric in self.metrics}

    @cached_property
    def counts(self) -> dict[str, dict[str, int]]:
        """By sample: all rows, those scored, those left out, and those scored with a reservation."""
        counts = {}
        for sample in SAMPLES:
            sums = {name: int(self.side("all", sample).sums[name][0]) for name in ("rows", *COUNTS)}
            scored = sums.pop("rows")
            counts[sample] = {"rows": scored + sum(sums[name] for name in LEFT_OUT), "scored": scored, **sums}
        return counts

    @cached_property
    def notes(self) -> list[str]:
        """What was left out, and why a value is undefined."""
        return list(write_notes(self.sum_tables, self._sides, self.metrics, self.settings))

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
            kind = int if metric.unit == "rows" else float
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

    def by_series(self) -> pd.DataFrame:
        """A row for each series and sample: its ids, sample, scored rows, and every metric that is a sum."""
        ids = self.sum_tables.id_columns
        series = self.sum_tables.series.sort_values([*ids, "sample"], ignore_index=True)
        sums = {name: series[name].to_numpy() for name in series.columns if name not in ids}
        values = evaluate(self.metrics, sums, self.settings["scores"])
        columns = {"sample": np.array(SAMPLES, object)[sums["sample"]], "rows": sums["rows"].astype(np.int64)}
        columns |= {name: found for outputs in values.values() for name, found in outputs.items()}
        names = self.settings["columns"]["series"] or (self.settings["actuals_columns"] or {}).get("series", ())
        labels = {f"series_{n}" if n in columns else n: series[i] for n, i in zip(names, ids, strict=False)}
        return pd.DataFrame(labels | columns)

    def __repr__(self) -> str:
        return display.as_text(self)

    def _repr_html_(self) -> str:
        return display.as_html(self)


def _essentials(report: Report) -> dict[str, Any]:
    columns = report.settings["columns"]
    shape = {"quantiles": list(columns["quantiles"]), "id columns": len(report.sum_tables.id_columns)}
    return {name: report.settings[name] for name in SAME_TO_MERGE} | shape
