"""Merging reports that were made apart. What their sums cannot give exactly becomes null, with a note."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from aheadscore.errors import InputError
from aheadscore.kernel import SumTables
from aheadscore.kernel.sum_tables import SERIES_VALUE, Level, label_columns, with_common_labels
from aheadscore.metrics import Metric
from aheadscore.table.remarks import Remark, merge_remarks

OF_THE_GRID = ("freq", "season", "bins")
SAME_TO_MERGE = (
    *("task", "scale", "positive", "threshold", "aggregate", "stamp", "absent", "first_step"),
    *("by", "weight_col", "baseline_col", "hierarchy"),
)


def merge_sums(
    several: Sequence[SumTables], settings: Sequence[dict[str, Any]], metrics: Sequence[Metric]
) -> tuple[SumTables, dict[str, Any]]:
    """`metrics` are those that all of the reports have."""
    for first, other in pairwise(map(_essentials, several, settings)):
        for name in (name for name in first if first[name] != other[name]):
            raise InputError(
                f"Reports made with {name}={first[name]!r} and {name}={other[name]!r} cannot be merged. "
                "Score them with the same options."
            )
    if not metrics:
        raise InputError("These reports share no metric, so they cannot be merged. Score them with the same metrics.")
    kinds = {own["scores"] for own in settings}
    scores = next((kind for kind in ("scores", "probabilities", "labels") if kind in kinds), None)
    merged = SumTables.merge(several)
    if len(several) > 1:
        merged = _without_inexact_levels(merged, several, metrics)
        merged = _without_inexact_scales(merged, several, metrics, settings[0]["scale"])
    return merged, {**settings[0], "scores": scores, "metrics": [metric.name for metric in metrics]}


def _essentials(sums: SumTables, settings: dict[str, Any]) -> dict[str, Any]:
    stepped = settings["steps"] or settings["columns"]["origin"] or settings["columns"]["step"]
    needs_grid = stepped or settings["task"] != "classification"  # events have one only for their charts
    return {name: settings.get(name) for name in SAME_TO_MERGE} | {
        **{name: settings[name] if needs_grid else None for name in OF_THE_GRID},
        "quantiles": list(settings["columns"]["quantiles"]),
        "id columns": len(sums.id_columns),
        "timezone": settings["timezone"] if settings["bins"] == "calendar" else None,
    }


def _series_in_each(frames: Sequence[pd.DataFrame]) -> pd.Series:
    """By sample and series: in how many of the frames it occurs."""
    keys = label_columns(frames[0])
    return pd.concat(with_common_labels([frame[keys] for frame in frames])).groupby(keys).size()


def _without_inexact_scales(
    merged: SumTables, several: Sequence[SumTables], metrics: Sequence[Metric], scale: str
) -> SumTables:
    """The window scale comes from all of a series' rows, so a report on some of them has another."""
    scaled = [metric for metric in metrics if metric.scaled]
    if scale != "window" or not scaled:
        return merged
    if (
        _series_in_each(
            [one.series.assign(sample=0).drop_duplicates(["sample", *one.id_columns]) for one in several]
        ).max()
        < 2
    ):
        return merged
    terms = {name for metric in scaled for weights in (False, True) for name in metric.stored_terms(weights)}
    segments = merged.segments
    if segments is not None:
        segments = segments._replace(cells=_blanked(segments.cells, terms), series=_blanked(segments.series, terms))
    note = (
        f"These are null, because the merged reports each scaled a series by their own rows of it: "
        f"{', '.join(metric.name for metric in scaled)}. Give each the history as actuals, or score the rows at once."
    )
    return replace(
        merged,
        cells=_blanked(merged.cells, terms),
        series=_blanked(merged.series, terms),
        segments=segments,
        levels={name: Level(*(_blanked(frame, terms) for frame in level)) for name, level in merged.levels.items()},
        remarks=merge_remarks([*merged.remarks, Remark(note)]),
    )


def _without_inexact_levels(merged: SumTables, several: Sequence[SumTables], metrics: Sequence[Metric]) -> SumTables:
    """Errors of sums add up over times and origins, but not over the members of one sum."""
    if SERIES_VALUE not in merged.series.columns:
        return merged
    same_series = _series_in_each([one.series for one in several]).min() == len(several)
    levels = {
        name: level._replace(series=_blanked(level.series, [SERIES_VALUE]))
        for name, level in merged.levels.items()
        if same_series or _series_in_each([one.levels[name].series for one in several]).max() < 2
    }
    notes = [
        f"{metric.name} is null, because it weighs each series by the time before its first origin, which the merged "
        "reports do not share. Score the rows at once."
        for metric in metrics
        if metric.built_in and metric.needs == "hierarchy"
    ]
    if lost := [name for name in merged.levels if name not in levels]:
        notes.append(f"These levels are left out, because each merged report summed other series: {', '.join(lost)}.")
    remarks = merge_remarks([*merged.remarks, *map(Remark, notes)])
    return replace(merged, series=_blanked(merged.series, [SERIES_VALUE]), levels=levels, remarks=remarks)


def _blanked(frame: pd.DataFrame, names: Collection[str]) -> pd.DataFrame:
    return frame.assign(**{name: np.nan for name in names if name in frame.columns})
