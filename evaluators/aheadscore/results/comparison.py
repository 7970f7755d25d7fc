"""The comparison of two models: overall, by bin, segment and level, and whether the challenger passes the gate."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import pandas as pd

from aheadscore.errors import InputError, listing, plural
from aheadscore.kernel import Pairs
from aheadscore.metrics import Metric
from aheadscore.metrics.catalog import ERROR_RATE
from aheadscore.metrics.choosing import find_loss, usual_loss
from aheadscore.results.chosen import what_was_chosen, with_models
from aheadscore.results.comparison_text import closeness, comparison_table, gap, summary
from aheadscore.results.contest import Contest, series_losses
from aheadscore.results.difference import Difference, Verdict
from aheadscore.results.findings.finding import Assessment, Finding, Tone, warnings_first
from aheadscore.results.findings.of_comparison import (
    Part,
    also_skipped,
    broken_interval,
    losing_parts,
    no_demand,
    skipped_rows,
)
from aheadscore.results.gate import Gate
from aheadscore.results.lead_times import bin_lead_times
from aheadscore.results.leaderboard import Leaderboard
from aheadscore.results.paired_test import ROUNDING
from aheadscore.results.text_table import TextTable
from aheadscore.results.words import clip, quoted, segment_name
from aheadscore.table.kept.storing import KeptRows
from aheadscore.table.settings import Settings

MOST_LARGE_BINS = 10
"""Of more bins, none need hold enough of the weight to stop a challenger."""
TONES: dict[str, Tone] = {"better": "good", "worse": "bad", "undecided": "neutral"}
HEADLINES = {
    "better": "The challenger is better than the champion",
    "worse": "The challenger is worse than the champion",
    "undecided": "Undecided: neither model is shown to be better",
}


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
    segments: dict[str, tuple[Difference, ...]] = field(default_factory=dict)
    """By column of `by`, and for "level": where the challenger loses most comes first."""
    parts: tuple[Part, ...] | None = None
    """All in which a loss can stop the challenger. If None, they are the bins."""
    other_findings: tuple[Finding, ...] = ()
    """Those that do not depend on the gate."""
    gate: Gate | None = None
    """A daily verdict has none."""
    also_skipped: dict[str, float] = field(default_factory=dict)
    """What else of the champion's the challenger lacks a share of."""
    kept_rows: KeptRows | None = field(default=None, repr=False, compare=False)

    @classmethod
    def of(cls, board: Leaderboard, gate: Gate) -> Comparison:
        """From a leaderboard of two, whose first model is the champion."""
        pairs, loss, contest, settings = board.pairs, board.loss, board.contest, board.settings
        names = board.names[0], board.names[1]
        overall, bins = contest.difference("all"), dict(contest.by_bin(settings["bins"]))
        horizon = int(contest.step.max(initial=0))
        halves = (
            dict(contest.by_bin([horizon // 2]))
            if (len(bins) == 1 or len(bins) > MOST_LARGE_BINS) and horizon > 1
            else {}
        )
        (champion, challenger), _ = series_losses(pairs, loss, pairs.series).by_group([0, 1])
        series, wins = len(champion), int((challenger < champion).sum())
        if overall.p_value is None and series > 1:
            windows = "this window" if overall.origins == 1 else "these windows"
            described = f"{names[1]} has less error on {wins:,} of {series:,} series in {windows}"
            overall = replace(overall, reason=f"{overall.reason}; {described}")
        counts, lead_times = row_counts(pairs), bin_lead_times([*bins, *halves], horizon, settings["freq"])
        stretches = [
            _part(lead_times[entry.name], entry.name, own, contest) for entry, own in (*bins.items(), *halves.items())
        ]
        segments = {key: _segments(board, key) for key in board.segment_keys}
        every_part = (*stretches, *(part for parts in segments.values() for part in parts))
        return cls(
            loss.name,
            names,
            overall,
            tuple(part.test for part in stretches[: len(bins)]),
            counts,
            (*left_out_notes(counts, names, unknown_steps=not contest.step.all()), *board.reading_notes),
            loss.label,
            str(loss.direction),
            series,
            wins,
            lead_times,
            settings,
            {key: tuple(part.test for part in parts) for key, parts in segments.items()},
            tuple(
                part
                for part in every_part
                if part.test.rows != overall.rows or part.test.difference != overall.difference
            ),
            (
                *broken_interval(pairs, board.resolved),
                *no_demand(pairs.demand, board.resolved.task),
                *board.why_this_metric,
            ),
            gate,
            also_skipped(pairs, board.resolved),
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

    @cached_property
    def findings(self) -> list[Finding]:
        """What a careful reader would remark on. The warnings come first, and each of them stops the challenger."""
        gate, parts = self.gate or Gate(), self.parts
        if parts is None:
            parts = tuple(
                Part(self.lead_times[one.name], one.rows / self.rows, one)
                for one in self.bins
                if 0 < one.rows < self.rows
            )
        skipped = skipped_rows({"rows": self.skipped} | self.also_skipped, gate.max_skipped)
        found = (*skipped, *losing_parts(parts, gate.margin), *self.other_findings)
        if self.verdict == "undecided" and self.overall.excess_margin:
            text = f"The challenger has {gap(self.overall)}: {closeness(self.overall, gate.margin)}."
            found = (Finding(text, kind="tie"), *found)
        return warnings_first(
            Finding(f"{one.text} This is allowed.", kind=one.kind) if one.kind in gate.allow else one for one in found
        )

    @property
    def missed(self) -> list[str]:
        """Why the challenger does not pass the gate. Empty if it does."""
        unmet = (self.gate or Gate()).unmet(self.overall)
        return [*filter(None, [unmet]), *(f"{one.caveat} ({one.kind})" for one in self.findings if one.warning)]

    @property
    def passed(self) -> bool:
        """Whether the requirement is met, and no finding stands against the challenger."""
        return not self.missed

    @property
    def outcome(self) -> str:
        """The gate's answer in words. Empty if there is no gate."""
        if self.gate is None:
            return ""
        if missed := self.missed:
            return f"Gate missed: {'; '.join(missed)}."
        within = f"within {self.gate.margin:g}% of the champion's error"
        return f"Gate passed: the challenger is {'better' if self.verdict == 'better' else within}."

    @property
    def assessment(self) -> Assessment:
        """Green if the gate is passed, red if the challenger is worse, and otherwise amber for a warning."""
        tone, headline = TONES[self.verdict], HEADLINES[self.verdict]
        if self.gate and self.verdict == "undecided" and not self.gate.unmet(self.overall):
            tone, headline = "good", f"The challenger is within {self.gate.margin:g}% of the champion's error"
        return Assessment(tone, headline, self.findings).qualified(("good", "neutral"))

    def by(self, key: str) -> pd.DataFrame:
        """A row for each value of a column in `by=`, or for each "bin" or "level"."""
        if key not in (known := {"bin": self.bins} | self.segments):
            option = "hierarchy=... and a metric of point forecasts" if key == "level" else f"by={key!r}"
            raise InputError(f"This comparison is by {listing(known)}, not by {key!r}. Compare again with {option}.")
        return pd.DataFrame([asdict(entry) for entry in known[key]])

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
            "by": {key: [asdict(entry) for entry in entries] for key, entries in self.segments.items()},
            "findings": [finding.to_dict() for finding in self.findings],
            "gate": self.gate
            and asdict(self.gate) | {"allow": list(self.gate.allow), "passed": self.passed, "missed": self.missed},
            "chosen": self.chosen,
            "counts": dict(self.counts),
            "notes": list(self.notes),
        }

    def to_frame(self) -> pd.DataFrame:
        """A row for `all` and for each bin."""
        return pd.DataFrame([asdict(entry) for entry in (self.overall, *self.bins)])

    def _table(self) -> TextTable:
        table = comparison_table([self.overall, *self.bins], self.segments, self.metric, self.names, self.lead_times)
        above, below = (
            [*filter(None, [self.summary, self.chosen])],
            [*map(str, self.findings), *filter(None, [self.outcome])],
        )
        return replace(table, above=above, below=below, notes=self.notes)

    def __repr__(self) -> str:
        return self._table().as_text()

    def _repr_html_(self) -> str:
        return self._table().as_html()


def _part(where: str, name: str, own: Contest, whole: Contest | None) -> Part:
    """Some rows with their share of the whole. A level is a whole of its own."""
    if whole is None:
        return Part(where, 1.0, own.difference(name))
    share = own.share_of(whole, 0)
    by_error = share * whole.weight.sum() > own.weight.sum() * (1 + ROUNDING)
    return Part(where, share, own.difference(name), "the champion's error" if by_error else "the weight")


def _segments(board: Leaderboard, key: str) -> list[Part]:
    """The values of a column, or the levels: those in which the challenger loses most come first."""
    are_levels = key not in board.settings.get("by", ())
    where = "at the level" if are_levels else f"in {clip(key, 40)}"
    parts = [
        _part(f"{where} {quoted(value)}", segment_name(value, most=None), own, None if are_levels else board.contest)
        for value, own in board.contests(key)
    ]
    return sorted(parts, key=lambda part: -part.test.behind * part.share if part.share > 0 else 0)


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
