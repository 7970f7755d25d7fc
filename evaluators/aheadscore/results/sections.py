"""Rolling the cells up into the report's three sections, and evaluating the metrics there."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from aheadscore.blocks import Array, in_parallel
from aheadscore.kernel import SumTables
from aheadscore.kernel.sum_tables import SAMPLES
from aheadscore.metrics import Metric, Ranking
from aheadscore.metrics.choosing import UNMET
from aheadscore.prepare.bins import Bin, Bins, assign_bins

SECTIONS = ("all", "bin", "samplesAhead")

Values = dict[str, dict[str, Array]]
"""By metric, then by the metric's outputs."""


@dataclass(frozen=True)
class Section:
    """One sample of one section: arrays with an element for each entry."""

    names: list[str]
    sums: dict[str, Array]
    values: Values


def evaluate(metrics: Sequence[Metric], sums: Mapping[str, Array], scores: str | None) -> Values:
    """The metrics that are formulas over sums. They are NaN where no row was scored.

    So is a metric that weighs whole series, until the report sets its one value.
    """
    scored, values = sums["rows"] > 0, {}
    for metric in metrics:
        if metric.ranked is None:
            defined = scored & (not metric.built_in or metric.needs not in ("hierarchy", *UNMET.get(scores or "", ())))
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
    rankings = sum_tables.rankings or []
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
                groups: dict[int, list[Ranking]] = defaultdict(list)
                if section == "all":  # merging the bins is quicker than merging the steps again
                    unlisted = [
                        one for cell, one in enumerate(rankings) if one and (sample[cell], step[cell]) == (number, 0)
                    ]
                    groups = defaultdict(list, {0: parts} if (parts := [*merged.values(), *unlisted]) else {})
                else:
                    for member, place in zip(members[own].tolist(), places[own].tolist(), strict=True):
                        groups[place] += filter(None, [rankings[member]])
                merged = dict(zip(groups, in_parallel(list(groups.values()), Ranking.merge), strict=True))
                values |= measure_rankings(ranked, [merged.get(place) for place in range(len(names))], scores)
            sides[section, name] = Section(names, sums, {metric.name: values[metric.name] for metric in metrics})
        if merged:
            whole[name] = merged[0]
    return found, sides, whole


def measure_rankings(metrics: Sequence[Metric], rankings: Sequence[Ranking | None], scores: str | None) -> Values:
    """The metrics that are formulas over ordered scores."""
    ranked = {metric.name: metric.ranked for metric in metrics if metric.ranked}

    def measure(ranking: Ranking | None) -> list[float]:
        if ranking is None or scores == "labels":
            return [np.nan] * len(ranked)
        own = Ranking(ranking.negatives, ranking.positives)  # what the metrics cache on it goes with it
        return [formula(own) for formula in ranked.values()]

    values = np.array(in_parallel(rankings, measure)).reshape(len(rankings), len(ranked))
    return {name: {name: found} for name, found in zip(ranked, values.T, strict=True)}
