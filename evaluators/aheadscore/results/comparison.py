"""The comparison of two models: overall and by bin."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from aheadscore.errors import InputError, listing, plural
from aheadscore.kernel import Pairs
from aheadscore.kernel.pairs import LOSSES
from aheadscore.prepare.bins import assign_bins
from aheadscore.prepare.settings import Settings
from aheadscore.results import comparison_text as display
from aheadscore.results.difference import Difference, Verdict

ROOTS = {"rmse": "mse", "rmsse": "msse"}
LOSS_OF = {loss: loss for loss in LOSSES} | ROOTS | {"accuracy": "errorRate"}


def default_metric(settings: Settings) -> str:
    """The loss to compare by when none is named: the first that both models' columns allow."""
    if settings.task == "classification":
        return "brier" if all(table.scores == "probabilities" for table in settings.tables) else "errorRate"
    return "mae" if all(table.roles.forecast for table in settings.tables) else "pinball"


def loss_for(metric: str) -> str:
    """The row loss behind a metric."""
    known = {name.lower(): loss for name, loss in LOSS_OF.items()}
    if (loss := known.get(str(metric).lower().replace("_", "").replace("-", ""))) is None:
        raise InputError(f"Models cannot be compared by metric={metric!r}. Choose from {listing(LOSS_OF)}.")
    return loss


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

    @classmethod
    def of(cls, pairs: Pairs, settings: Settings, metric: str, names: tuple[str, str]) -> Comparison:
        root = metric.lower() in ROOTS
        stepped = pairs.sums[pairs.sums["step"] > 0]
        bins, places = assign_bins(settings.bins, stepped["step"].to_numpy(), stepped["day"].to_numpy())
        by_bin = zip(bins, stepped.groupby(places), strict=True)
        return cls(
            metric.lower() if root else loss_for(metric),
            names,
            Difference.of("all", pairs.sums, root),
            tuple(Difference.of(entry.name, sums, root) for entry, (_, sums) in by_bin),
            dict(pairs.counts),
            tuple(_notes(pairs.counts, names, unknown_steps=len(stepped) < len(pairs.sums))),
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
        return display.summary(self)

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

    def __repr__(self) -> str:
        return display.as_text(self)

    def _repr_html_(self) -> str:
        return display.as_html(self)


def _notes(counts: dict[str, int], names: tuple[str, str], unknown_steps: bool) -> Iterator[str]:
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
