"""A report's metrics by any of its keys: step, bin, series, segment and level."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from aheadscore.blocks import Array
from aheadscore.columns.parts import level_name
from aheadscore.errors import InputError, did_you_mean, listing
from aheadscore.kernel import SumTables
from aheadscore.kernel.sum_tables import SAMPLES, SERIES_VALUE, Level, Rankings, add_up_ranked, label_columns
from aheadscore.metrics import Metric
from aheadscore.results.sections import evaluate, measure_rankings
from aheadscore.times.bins import Bin, assign_bins

STEP, BIN, SERIES, LEVEL = "step", "bin", "series", "level"


class Breakdown:
    def __init__(self, sums: SumTables, settings: Mapping[str, Any], metrics: Sequence[Metric]) -> None:
        self._sums, self._settings, self._metrics = sums, settings, metrics
        self.by: list[str] = list(settings.get("by") or ()) if sums.segments else []
        self.ids: list[str] = list(
            settings["columns"]["series"] or (settings["actuals_columns"] or {}).get("series", ())
        )
        self.has_levels = settings.get("hierarchy") is not None

    @property
    def levels(self) -> dict[str, Level]:
        """The upper levels, and then the table's own."""
        return {**self._sums.levels, level_name(self.ids): Level(self._sums.cells, self._sums.series)}

    def frame(self, keys: Sequence[str]) -> pd.DataFrame:
        known = [STEP, BIN, SERIES, *[LEVEL] * self.has_levels, *self.by, *self.ids]
        for key in keys:
            if key not in known:
                option = "hierarchy=..." if key == LEVEL else f"by={key!r}"
                raise InputError(
                    f"This report has no sums by {key!r}, only by {listing(dict.fromkeys(known))}."
                    f" Score again with {option}.{did_you_mean(key, known)}"
                )
        keys = list(dict.fromkeys(keys))
        if LEVEL not in keys or LEVEL in self.by or not self.has_levels:
            return self._frame(self._sums, keys, self.ids, self._metrics)
        return self.by_level(keys)

    def by_series(self) -> pd.DataFrame:
        """Those with no scored row too."""
        own = Level(self._sums.cells, self._sums.series)
        return self._frame(own, [SERIES], self.ids, self._metrics, keep_unscored=True)

    def by_level(self, keys: Sequence[str]) -> pd.DataFrame:
        others = [key for key in keys if key != LEVEL]
        if segments := [key for key in others if key not in (STEP, BIN, SERIES)]:
            raise InputError(f"A level's series are sums over all segments, so they have no {segments[0]!r}.")
        frames = []
        for name, level in self.levels.items():
            own = level.cells is self._sums.cells
            metrics = [metric for metric in self._metrics if own or metric.adds_up]
            ids = self.ids if own else next(kept for kept in self._settings["hierarchy"] if _is_named(kept, name))
            frame = self._frame(level, others, [self._spelled(column) for column in dict.fromkeys(ids)], metrics)
            frame.insert(1, LEVEL, name)
            for metric in (metric for metric in metrics if weighs_series(metric) and not others):
                frame[metric.name] = np.where(frame["sample"] == SAMPLES[0], weighted_by_value(metric, level), np.nan)
            frames.append(frame)
        stacked = pd.concat(frames, ignore_index=True)[frames[-1].columns]
        return stacked.sort_values("sample", ascending=False, kind="stable", ignore_index=True)

    def _spelled(self, column: str) -> str:
        return next(name for name in self.ids if name.strip().casefold() == column.strip().casefold())

    def _frame(
        self,
        sums: SumTables | Level,
        keys: Sequence[str],
        ids: Sequence[str],
        metrics: Sequence[Metric],
        keep_unscored: bool = False,
    ) -> pd.DataFrame:
        stored = self._stored_names(keys, ids, by=self.by if isinstance(sums, SumTables) else [])
        table, rankings = self._table_with(sums, list(stored.values()))
        bins: list[Bin] = []
        if {STEP, BIN} & set(stored.values()):
            listed = np.flatnonzero((table["step"] > 0) & (table["rows"] > 0))
            table, rankings = table.iloc[listed], rankings and [rankings[row] for row in listed]
            bins, places = assign_bins(self._settings["bins"], table["step"].to_numpy(), table["day"].to_numpy())
            table = table.assign(bin=places)
        labels = ["sample", *stored.values()]
        if sorted(labels) == sorted(label_columns(table)) and rankings is None:
            table = table.sort_values(labels, ignore_index=True)
        else:
            table, rankings = add_up_ranked([table], [rankings], labels)

        arrays = {name: table[name].to_numpy() for name in table.columns if name not in labels}
        values = evaluate([metric for metric in metrics if not weighs_series(metric)], arrays, self._settings["scores"])
        if rankings is not None:
            values |= measure_rankings(metrics, rankings, self._settings["scores"])
        found = {name: column for metric in metrics for name, column in values.get(metric.name, {}).items()}
        measured = {"rows": arrays["rows"].astype(np.int64)} | found
        named: dict[str, Any] = {"sample": np.array(SAMPLES, object)[table["sample"].to_numpy()]}
        for name, column in stored.items():
            shown = np.array([one.name for one in bins], object)[table[BIN]] if column == BIN else table[column]
            kind = "series" if column.startswith("id") else "by"
            named[f"{kind}_{name}" if name in measured or name == "sample" else name] = shown
        frame = pd.DataFrame(named | measured)
        return frame if keep_unscored else frame[frame["rows"] > 0].reset_index(drop=True)

    @staticmethod
    def _stored_names(keys: Sequence[str], ids: Sequence[str], by: Sequence[str]) -> dict[str, str]:
        """The result's key columns, and the stored column behind each. A column of the user's wins over our words."""
        stored = {}
        for key in keys:
            for name in ids if key == SERIES and key not in by else [key]:
                if name in by:
                    stored[name] = f"by{by.index(name)}"
                else:
                    stored[name] = (
                        f"id{ids.index(name)}" if name in ids and (key == SERIES or key not in (STEP, BIN)) else name
                    )
        return stored

    def _table_with(self, sums: SumTables | Level, stored: Sequence[str]) -> tuple[pd.DataFrame, Rankings]:
        """The smallest table of sums that has the keys."""
        series = [name for name in stored if name.startswith("id")]
        if series and {STEP, BIN} & set(stored):
            raise InputError(
                "A report does not keep each series' sums by step, as they are many. To have them, score again with "
                f"by={self.ids!r}."
            )
        segmented = any(name.startswith("by") for name in stored)
        tables = sums.segments if segmented and isinstance(sums, SumTables) and sums.segments else sums
        return (tables.series, None) if series else (tables.cells, getattr(tables, "rankings", None))


def _is_named(columns: Sequence[str], name: str) -> bool:
    return level_name([column.strip() for column in dict.fromkeys(columns)]).casefold() == name.casefold()


def weighs_series(metric: Metric) -> bool:
    return metric.built_in and metric.needs == "hierarchy"


def weighted_by_value(metric: Metric, level: Level) -> float:
    """The mean of a metric over a level's series, out-of-sample, by their value. A series without one has no say."""
    series = level.series[level.series["sample"] == 0]
    arrays: dict[str, Array] = {name: series[name].to_numpy() for name in series.columns}
    own, value = metric.evaluate(arrays)[metric.name], arrays[SERIES_VALUE].clip(0)  # more returns than sales
    counted = ~np.isnan(own)
    if not value[counted].sum() > 0:
        return np.nan
    return float(np.average(own[counted], weights=value[counted]))
