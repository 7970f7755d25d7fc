"""The comparison of two models: overall and by bin."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import pandas as pd

from aheadscore.errors import plural
from aheadscore.kernel import Pairs
from aheadscore.metrics import Metric
from aheadscore.metrics.catalog import ERROR_RATE
from aheadscore.metrics.choosing import find_loss, usual_loss
from aheadscore.results.chosen import what_was_chosen, with_models
from aheadscore.results.comparison_text import comparison_table, summary
from aheadscore.results.contest import series_losses
from aheadscore.results.difference import Difference, Verdict
from aheadscore.results.lead_times import bin_lead_times
from aheadscore.results.leaderboard import Leaderboard
from aheadscore.results.text_table import TextTable
from aheadscore.table.settings import Settings


def default_metric(settings: Settings) -> str:
    """The loss to compare by when none is named: the first that every model's columns allow."""
    return usual_loss(settings.offer()).name


def loss_for(metric: str | Metric, own: Iterable[object] = ()) -> Metric:
    """The record of a metric to compare by. Accuracy is compared as the error rate."""
    loss = find_loss(metric, own)
    return ERROR_RATE if loss.built_in and loss.loss == ERROR_RATE.loss else loss


@dataclass(frozen=True, repr=False)
class Comparison:
    """How a challenger fares against a champion on the rows that both forecast."""

    metric: str
    names: tuple[str, str]
    """The champion's, then the challenger's."""
    overall: Difference
    bins: tuple[Difference, ...]
    counts: dict[str, int]
    notes: tuple[str, ...]
    label: str = ""
    """The metric as a sentence spells it."""
    direction: str = "lower"
    series: int = 0
    wins: int = 0
    """In how many of the `series` the challenger has less loss. This describes; it is no test."""
    lead_times: dict[str, str] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    halves: tuple[Difference, ...] = ()
    """The first and the second half of a horizon that is one bin, in which a weak stretch would otherwise not show."""

    @classmethod
    def of(cls, board: Leaderboard) -> Comparison:
        """From a leaderboard of two, whose first model is the champion."""
        pairs, loss, contest, settings = board.pairs, board.loss, board.contest, board.settings
        names = board.names[0], board.names[1]
        overall, bins = contest.difference("all"), dict(contest.by_bin(settings["bins"]))
        horizon = int(contest.step.max(initial=0))
        halves = dict(contest.by_bin([horizon // 2])) if len(bins) == 1 and horizon > 1 else {}
        (champion, challenger), _ = series_losses(pairs, loss, pairs.series).by_group([0, 1])
        series, wins = len(champion), int((challenger < champion).sum())
        if overall.p_value is None and series > 1:
            windows = "this window" if overall.origins == 1 else "these windows"
            described = f"{names[1]} has less error on {wins:,} of {series:,} series in {windows}"
            overall = replace(overall, reason=f"{overall.reason}; {described}")
        counts = row_counts(pairs)
        return cls(
            loss.name,
            names,
            overall,
            tuple(own.difference(entry.name) for entry, own in bins.items()),
            counts,
            (*left_out_notes(counts, names, unknown_steps=not contest.step.all()), *board.reading_notes),
            loss.label,
            str(loss.direction),
            series,
            wins,
            bin_lead_times([*bins, *halves], horizon, settings["freq"]),
            settings,
            tuple(own.difference(entry.name) for entry, own in halves.items()),
        )

    @property
    def verdict(self) -> Verdict:
        """Whether the challenger is better or worse, at the 5% level."""
        return self.overall.verdict

    @property
    def reason(self) -> str | None:
        return self.overall.reason

    @property
    def p_value(self) -> float | None:
        return self.overall.p_value

    @property
    def statistic(self) -> float | None:
        return self.overall.statistic

    @property
    def rows(self) -> int:
        return self.overall.rows

    @property
    def difference(self) -> float | None:
        return self.overall.difference

    @property
    def interval(self) -> tuple[float, float] | None:
        low, high = self.overall.low, self.overall.high
        return None if low is None or high is None else (low, high)

    @property
    def skipped(self) -> float:
        """The share of the champion's forecasts that the challenger did not make."""
        issued = sum(count for name, count in self.counts.items() if name != "challengerOnly")
        return self.counts["championOnly"] / issued if issued else 0.0

    @property
    def summary(self) -> str:
        """The verdict and its grounds, in words."""
        return summary(self.overall, self.metric, self.names, self.counts["championOnly"], self.skipped)

    @property
    def chosen(self) -> str:
        """Which columns were taken, in words."""
        return what_was_chosen(with_models(self.settings, self.names)) if self.settings else ""

    def to_dict(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "summary": self.summary,
            "metric": self.metric,
            "champion": self.names[0],
            "challenger": self.names[1],
            "p_value": self.p_value,
            "rows": self.rows,
            "all": asdict(self.overall),
            "bin": [asdict(entry) for entry in self.bins],
            "counts": dict(self.counts),
            "notes": list(self.notes),
        }

    def to_frame(self) -> pd.DataFrame:
        """A row for `all` and for each bin."""
        return pd.DataFrame([asdict(entry) for entry in (self.overall, *self.bins)])

    def _table(self) -> TextTable:
        table = comparison_table([self.overall, *self.bins], self.metric, self.names, self.lead_times)
        return replace(table, above=[*filter(None, [self.summary, self.chosen])], notes=self.notes)

    def __repr__(self) -> str:
        return self._table().as_text()

    def _repr_html_(self) -> str:
        return self._table().as_html()


def row_counts(pairs: Pairs) -> dict[str, int]:
    """Of two models' out-of-sample rows."""
    both = sum(pairs.counts[name] for name in ("shared", "missingActual", "noLoss"))
    return {
        "shared": pairs.counts["shared"],
        "championOnly": pairs.issued[0] - both,
        "challengerOnly": pairs.issued[1] - both,
        "missingActual": pairs.counts["missingActual"],
        "noLoss": pairs.counts["noLoss"],
    }


def left_out_notes(counts: dict[str, int], names: tuple[str, str], unknown_steps: bool = False) -> Iterator[str]:
    left_out = {
        "championOnly": f"that only {names[0]} forecast",
        "challengerOnly": f"that only {names[1]} forecast",
        "missingActual": "without an actual",
        "noLoss": "for which the loss is undefined, as in a series with no scale",
    }
    yield from (f"Left out: {plural(counts[name], 'row')} {which}." for name, which in left_out.items() if counts[name])
    if unknown_steps:
        yield (
            "Rows with neither origin nor step are in no bin, and each of their times counts as an origin. "
            'Pass steps="one-ahead" or steps="from-start" to say which they are.'
        )
