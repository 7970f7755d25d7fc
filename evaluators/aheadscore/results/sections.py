"""Rolling a tally's cells up into the report's three sections, and evaluating the metrics there."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from aheadscore.blocks import Array, in_parallel
from aheadscore.kernel import SumTables
from aheadscore.kernel.sum_tables import SAMPLES
from aheadscore.metrics import Metric, Ranking
from aheadscore.prepare.bins import Bin, Bins, assign_bins

SECTIONS = ("all", "bin", "samplesAhead")
UNFIT = {"labels": ("scores", "probabilities"), "scores": ("probabilities",)}
"""The needs of metrics that each kind of classifier output cannot meet."""

Values = dict[str, dict[str, Array]]
"""By metric, then by the metric's outputs."""


@dataclass(frozen=True)
class Section:
    """One sample of one section: arrays with an element for each entry."""

    names: list[str]
    sums: dict[str, Array]
    values: Values


def evaluate(metrics: Sequence[Metric], sums: Mapping[str, Array], scores: str | None) -> Values:
    """The metrics that are formulas over sums. They are NaN where no row was scored."""
    scored, values = sums["rows"] > 0, {}
    for metric in metrics:
        if metric.ranked is None:
            defined = scored & (metric.needs not in UNFIT.get(scores or "", ()))
            values[metric.name] = {name: np.where(defined, v, np.nan) for name, v in metric.evaluate(sums).items()}
    return values


def roll_up(
    sum_tables: SumTables, metrics: Sequence[Metric], bins: Bins, scores: str | None
) -> tuple[list[Bin], dict[tuple[str, str], Section], dict[str, Ranking]]:
    """The bins, each side by section and sample, and each sample's whole ranking."""
    columns = [name for name in sum_tables.cells.columns if name not in ("sample", "step", "day")]
    sample, step, day = (sum_tables.cells[name].to_numpy() for name in ("sample", "step", "day"))
    cells = sum_tables.cells[columns].to_numpy(np.float64)
    listed = np.flatnonzero((step > 0) & (cells[:, columns.index("rows")] > 0))
    found, in_bin = assign_bins(bins, step[listed], day[listed])
    steps, in_step = np.unique(step[listed], return_inverse=True)
    layout = {
        "samplesAhead": ([str(number) for number in steps.tolist()], listed, in_step),
        "bin": ([entry.name for entry in found], listed, in_bin),
        "all": (["all"], np.arange(len(step)), np.zeros(len(step), np.intp)),
    }
    ranked = [metric for metric in metrics if metric.ranked]
    keys = list(zip(sample.tolist(), step.tolist(), day.tolist(), strict=True)) if ranked else []
    sides, whole = {}, {}
    for number, name in enumerate(SAMPLES):
        merged: dict[int, Ranking] = {}
        for section, (names, members, places) in layout.items():
            own = sample[members] == number
            totals = np.zeros((len(names), len(columns)))
            np.add.at(totals, places[own], cells[members[own]])
            sums = dict(zip(columns, totals.T, strict=True))
            values = evaluate(metrics, sums, scores)
            if ranked:
                groups = defaultdict(list)
                if section == "all":  # merging the bins is quicker than merging the steps again
                    unlisted = [one for key, one in sum_tables.rankings.items() if key[:2] == (number, 0)]
                    groups = defaultdict(list, {0: parts} if (parts := [*merged.values(), *unlisted]) else {})
                else:
                    for member, place in zip(members[own].tolist(), places[own].tolist(), strict=True):
                        groups[place].append(sum_tables.rankings[keys[member]])
                merged, more = _rank(ranked, groups, len(names), usable=scores != "labels")
                values |= more
            sides[section, name] = Section(names, sums, {metric.name: values[metric.name] for metric in metrics})
        if merged:
            whole[name] = merged[0]
    return found, sides, whole


def _rank(
    metrics: Sequence[Metric], groups: Mapping[int, list[Ranking]], entries: int, usable: bool
) -> tuple[dict[int, Ranking], Values]:
    values = {metric.name: np.full(entries, np.nan) for metric in metrics}

    def measure(place: int) -> Ranking:
        ranking = Ranking.merge(groups[place])
        for metric in metrics:
            if usable and metric.ranked:
                values[metric.name][place] = metric.ranked(ranking)
        return Ranking(ranking.negatives, ranking.positives)  # without what the metrics cached on it

    merged = dict(zip(groups, in_parallel(list(groups), measure), strict=True))
    return merged, {name: {name: found} for name, found in values.items()}
