"""The daily verdict on a challenger, which stays valid however often it is read.

A test at the 5% level that is repeated every day soon finds a difference between equal models. This is instead an
asymptotic confidence sequence (Waudby-Smith and others, 2024) over all days that the two versions share.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from aheadscore.daily.alerts.day_summary import LOSSES, DaySummary
from aheadscore.daily.alerts.window import samples_in_period
from aheadscore.errors import plural
from aheadscore.kernel import Pairs
from aheadscore.metrics.catalog import RMSE
from aheadscore.results.comparison import Comparison, left_out_notes, loss_for, row_counts
from aheadscore.results.difference import Difference
from aheadscore.results.lead_times import bin_lead_times
from aheadscore.results.paired_test import LEVEL, ROUNDING, cosine_variance
from aheadscore.table.settings import Settings
from aheadscore.times.bins import assign_bins

LEAST_DAYS = 14
TUNING = 0.132  # makes the sequence tightest at about two months


class Losses(NamedTuple):
    rows: int
    weight: float
    champion: float
    challenger: float


class PairedDay(BaseModel, frozen=True):
    """Two versions' total losses on the rows of one day that both forecast."""

    losses: dict[str, Losses]
    """By bin, and `all`."""
    counts: dict[str, int]
    horizon: float = 1
    """In periods."""
    lead_times: dict[str, str] = {}

    @classmethod
    def of(cls, pairs: Pairs, settings: Settings) -> PairedDay:
        sums = pairs.losses()
        step, day, totals = sums["step"].to_numpy(), sums["day"].to_numpy(), sums[list(Losses._fields)].to_numpy(float)
        bins, places = assign_bins(settings.bins, step[step > 0], day[step > 0])
        parts = {"all": totals} | {entry.name: totals[step > 0][places == place] for place, entry in enumerate(bins)}
        return cls(
            losses={name: Losses(*part.sum(axis=0).tolist()) for name, part in parts.items() if len(part)},
            counts=row_counts(pairs),
            horizon=step.max(initial=1) / samples_in_period(settings.grid),
            lead_times=bin_lead_times(bins, int(step.max(initial=1)), settings.grid.freq),
        )

    @classmethod
    def of_digests(cls, champion: DaySummary, challenger: DaySummary, metric: str) -> PairedDay | None:
        """For a day whose rows are no longer at hand. It takes both versions to have scored as many in every bin."""
        term = next((loss.term for loss in LOSSES if loss.name == metric), "")
        ours, theirs = (
            {name: cell.sums.get(term) for name, cell in one.cells.items()} for one in (champion, challenger)
        )
        losses = {}
        for name in dict.fromkeys([*ours, *theirs]):
            first, second = ours.get(name), theirs.get(name)
            if not first or not second or not np.isclose(first[1], second[1], rtol=1e-9):
                return None
            rows = round(champion.scored * first[1] / champion.cells["all"].sums[term][1])
            losses[name] = Losses(rows, first[1], first[0], second[0])
        return cls(losses=losses, counts={"shared": champion.scored})

    def swapped(self) -> PairedDay:
        """With the champion and the challenger in each other's place."""
        other = {"championOnly": "challengerOnly", "challengerOnly": "championOnly"}
        losses = {name: Losses(*one[:2], one.challenger, one.champion) for name, one in self.losses.items()}
        counts = {other.get(name, name): count for name, count in self.counts.items()}
        return self.model_copy(update={"losses": losses, "counts": counts})


def compare_days(days: Mapping[date, PairedDay], metric: str, names: tuple[str, str]) -> Comparison:
    """The comparison over all of these days."""
    paired = [days[day] for day in sorted(days)]
    horizon = max(day.horizon for day in paired)
    counts = Counter(dict.fromkeys(("shared", "championOnly", "challengerOnly", "missingActual", "noLoss"), 0))
    for day in paired:
        counts.update(day.counts)
    overall, *bins = (
        judge(name, [day.losses[name] for day in paired if name in day.losses], horizon)
        for name in dict.fromkeys(["all", *(name for day in paired for name in day.losses)])
    )
    if metric == RMSE.name:
        overall, *bins = map(_rooted, (overall, *bins))
    span = (
        f"This covers {plural(len(days), 'day')} from {min(days)} to {max(days)}, and each day counts as one origin. "
        "The verdict, its p-value and its interval stay valid although they are read every day."
    )
    notes = (span, *left_out_notes(counts, names))
    words = {name: words for day in paired for name, words in day.lead_times.items()}
    lead_times = {one.name: words.get(one.name, f"in {one.name}") for one in bins}
    label = loss_for(metric).label
    return Comparison(metric, names, overall, tuple(bins), dict(counts), notes, label, lead_times=lead_times)


def _rooted(squared: Difference) -> Difference:
    """The days are tested by their squared errors, and the figures are given as the root of their mean."""
    if squared.champion is None or squared.challenger is None:
        return squared
    mean, ours = squared.champion, squared.champion**0.5
    change, low, high = (
        None if gap is None else max(mean + gap, 0) ** 0.5 - ours
        for gap in (squared.challenger - mean, squared.low, squared.high)
    )
    relative = change / ours if ours and change is not None else None
    return replace(
        squared,
        champion=ours,
        challenger=squared.challenger**0.5,
        difference=change,
        relative=relative,
        low=low,
        high=high,
    )


def judge(name: str, days: Sequence[Losses], horizon: float) -> Difference:
    """The difference over some days, for forecasts that reach `horizon` days ahead."""
    if not days:
        return Difference(name, 0, 0, reason="no row has both versions' forecasts and an actual")
    rows, weight, champion, challenger = np.array(days).T
    count, ours, theirs = len(days), float(champion.sum() / weight.sum()), float(challenger.sum() / weight.sum())
    change = theirs - ours
    found = Difference(name, int(rows.sum()), count, ours, theirs, change, change / ours if ours else None)
    if count < LEAST_DAYS:
        return replace(found, reason=f"too few days to tell skill from luck: {count}, of {LEAST_DAYS} needed")
    if (abs(challenger - champion) <= ROUNDING * champion).all():
        return replace(found, low=0.0, high=0.0, p_value=1.0, reason="both have the same loss on every day")
    terms = min(round(count ** (2 / 3)), int(count / max(horizon, 1)))
    reach = _boundary(count, terms)
    if reach is None:
        return replace(found, reason=f"{count} days are too few for forecasts that reach so far ahead")
    residual = (challenger - champion - change * weight) / weight.mean()
    error = max((cosine_variance(residual, terms) / count) ** 0.5, ROUNDING * max(ours, theirs))
    statistic = change / error
    p_value = min(1 / _evidence(statistic, count, terms), 1.0)
    found = replace(
        found, low=change - reach * error, high=change + reach * error, statistic=statistic, p_value=p_value
    )
    if p_value < LEVEL:
        return replace(found, verdict="better" if change < 0 else "worse")
    return replace(found, reason="the difference is within what chance could give")


def _evidence(statistic: float, days: int, terms: int) -> float:
    """How much likelier the days are if the versions differ than if they are equal."""
    growth, ratio = 1 + TUNING * days, statistic**2 / terms
    logarithm = (terms + 1) / 2 * (np.log1p(ratio) - np.log1p(ratio / growth)) - np.log(growth) / 2
    return float(np.exp(min(logarithm, 700)))


def _boundary(days: int, terms: int) -> float | None:
    """The size of the statistic whose evidence is just enough. With few terms, none is."""
    growth = 1 + TUNING * days
    needed = (growth**0.5 / LEVEL) ** (2 / (terms + 1))
    return (terms * (needed - 1) / (1 - needed / growth)) ** 0.5 if needed < growth else None
