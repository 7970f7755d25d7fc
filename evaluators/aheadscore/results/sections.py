"""Rolling the cells up into the report's three sections, and evaluating the metrics there."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from aheadscore.blocks import Array, in_parallel
from aheadscore.kernel import SumTables
from aheadscore.kernel.sum_tables import CELL_KEYS, SAMPLES
from aheadscore.metrics import Metric, Ranking
from aheadscore.metrics.choosing import UNMET
from aheadscore.times.bins import Bin, Bins, assign_bins

SECTIONS = ("all", "bin", "samplesAhead")

Values = dict[str, dict[str, Array]]
"""By metric, then by the metric's outputs."""


@dataclass(frozen=True)
class Section:
    """One sample of one section: arrays with an element for each entry."""

    names: list[str]
    sums: dict[str, Array]
    values: Values


Sections = dict[tuple[str, str], Section]
"""By the section's name and the sample."""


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
) -> tuple[list[Bin], Sections, dict[str, Ranking]]:
    """The bins, each section by its name and sample, and each sample's whole ranking."""
    cells = sum_tables.arrays("cells")
    sample, step, day = (np.asarray(cells[name]) for name in CELL_KEYS)
    listed = np.flatnonzero((step > 0) & (np.asarray(cells["rows"]) > 0))
    found, in_bin = assign_bins(bins, step[listed], day[listed])
    steps, in_step = np.unique(step[listed], return_inverse=True)
    names = {"all": ["all"], "bin": [one.name for one in found], "samplesAhead": list(map(str, steps.tolist()))}

    # The entries of all sections and samples stand in one row, so that each formula runs once.
    per_sample = 1 + len(found) + len(steps)
    member = np.concatenate([np.arange(len(step)), listed, listed])
    entry = np.concatenate([np.zeros(len(step), np.intp), 1 + in_bin, 1 + len(found) + in_step])
    entry += per_sample * sample[member].astype(np.intp)
    columns = (name for name in cells if name not in CELL_KEYS)
    sums = {name: np.bincount(entry, np.asarray(cells[name])[member], 2 * per_sample).astype(float) for name in columns}
    values, whole = evaluate(metrics, sums, scores), {}
    if any(metric.ranked for metric in metrics):
        rankings = _merge_rankings(
            sum_tables.rankings or [None] * len(step), member, entry, step, per_sample, len(found)
        )
        values |= measure_rankings(metrics, rankings, scores)
        whole = {name: own for name, own in zip(SAMPLES, rankings[::per_sample], strict=True) if own}

    sections, start = {}, 0
    for sample_name, section in product(SAMPLES, SECTIONS):
        own = slice(start, start := start + len(names[section]))
        sections[section, sample_name] = Section(
            names[section],
            {name: column[own] for name, column in sums.items()},
            {one.name: {name: column[own] for name, column in values[one.name].items()} for one in metrics},
        )
    return found, sections, whole


def _merge_rankings(
    of_cells: Sequence[Ranking | None], member: Array, entry: Array, step: Array, per_sample: int, bins: int
) -> list[Ranking | None]:
    """For each entry. `all` is merged from its bins and the cells in none, which is quicker than from every cell."""
    parts: list[list[Ranking | None]] = [[] for _ in range(2 * per_sample)]
    for cell, place in zip(member.tolist(), entry.tolist(), strict=True):
        if place % per_sample or not step[cell]:
            parts[place].append(of_cells[cell])

    def merged(several: Sequence[Ranking | None]) -> Ranking | None:
        return Ranking.merge(held) if (held := list(filter(None, several))) else None

    rankings = in_parallel(parts, merged)
    for place in (0, per_sample):
        rankings[place] = merged(rankings[place : place + 1 + bins])
    return rankings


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
