"""What a metric is, and what it is computed from."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal, Protocol

import numpy as np

from aheadscore.blocks import Array
from aheadscore.errors import InputError, listing
from aheadscore.metrics.ranking import Ranking
from aheadscore.metrics.stand_ins import quantities_read

Need = Literal["point", "quantiles", "symmetric", "draws", "hierarchy", "classes", "scores", "probabilities"]


class Rows(Protocol):
    """A block of scored rows, as float64 arrays of one length. NaN marks a value that a row does not have."""

    @property
    def actual(self) -> Array:
        """What happened; for classification, 1 for the positive class and 0 for the other."""

    @property
    def forecast(self) -> Array:
        """The point forecast, or the positive class's score."""

    @property
    def error(self) -> Array:
        """Forecast minus actual."""

    @property
    def abs_error(self) -> Array:
        """The size of the error."""

    @property
    def abs_actual(self) -> Array:
        """The size of the actual."""

    @property
    def nonzero_abs_actual(self) -> Array:
        """The same, but NaN for 0: what a percentage is of."""

    @property
    def step(self) -> Array:
        """Samples ahead, as integers; 0 where that is not known."""

    @property
    def scale(self) -> Array:
        """The series' mean absolute seasonal difference."""

    @property
    def squared_scale(self) -> Array:
        """The series' mean squared seasonal difference."""

    @property
    def naive(self) -> Array:
        """The seasonal naive forecast from the same origin, or the forecast in `baseline_col`."""

    @property
    def quantiles(self) -> Mapping[float, Array]:
        """The quantile forecasts, by rising probability."""

    @property
    def pinball(self) -> Array:
        """The pinball loss, averaged over the quantiles."""

    @property
    def predicted(self) -> Array:
        """Whether the score reaches the threshold, as booleans."""

    @property
    def draws(self) -> Array:
        """The simulated outcomes, with one more axis. NaN pads a row that has fewer than the others."""

    @property
    def draw_spread(self) -> Array:
        """The mean distance between two draws, over all ordered pairs."""

    def __getitem__(self, column: str) -> Array:
        """One of the columns that the metric declares."""


Term = Callable[[Rows], Array]

UNWEIGHTED = "unweighted/"
"""Where rows have weights, this stands before the names of the sums that ignore them."""


class Sums:
    """The sums of a metric's terms. Each method gives an array with one number for each cell of the report."""

    def __init__(self, columns: Mapping[str, Array], prefix: str = "") -> None:
        self._columns, self._prefix = columns, prefix

    def total(self, term: str) -> Array:
        return self._columns[self._prefix + term]

    def rows(self, term: str) -> Array:
        """How many rows have the term or, if rows have weights, their total weight."""
        return self._columns[f"{self._prefix}{term}:rows"]

    def mean(self, term: str) -> Array:
        return self.total(term) / self.rows(term)


@dataclass(frozen=True, eq=False)
class Metric:
    """A metric, as terms that add up over rows and a formula over their sums.

    A term gives one number a row; NaN leaves that row out of the term. With a single term and no formula,
    the metric is the term's mean:

        Metric("shortfall", {"short": lambda rows: np.maximum(-rows.error, 0)})
    """

    name: str
    terms: Mapping[str, Term]
    formula: Callable[[Sums], Any] | None = None
    _: KW_ONLY
    direction: Literal["lower", "higher", "zero", "target"] | None = "lower"
    target: float | None = None
    columns: Sequence[str] = ()
    """The table's own columns that the terms read, as in `rows["price"]`."""
    loss: str | None = None
    """The term that is a row's loss. It lets two models be compared by a built-in metric."""
    label: str = ""
    """How pages and messages spell the name, within a sentence."""
    headline: int | None = None
    """Its place among the few metrics that lead a table, from 1."""
    intermittent: bool | None = None
    """True if it leads only where many actuals are 0, and False if only where few are."""
    unit: str = ""
    description: str = ""
    undefined: str = "its formula has no finite value"
    """Why a cell can have no value, to follow "where"."""
    elsewhere: str = ""
    """Where other libraries' conventions differ."""
    needs: Need | None = None
    """What the forecasts must hold for a built-in metric to apply."""
    interval: tuple[float, float] | None = None
    """The two quantiles of a metric that judges one interval."""
    part_of: str | None = None
    """The metric that this one and its siblings add up to."""
    weighted: bool = True
    """Whether the rows' weights count."""
    ranked: Callable[[Ranking], float] | None = None
    """In place of terms, a formula over a cell's ordered scores."""

    built_in: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_.-]{0,99}", self.name):
            raise InputError(f"A metric's name is letters, digits, '_', '.' or '-', from a letter: not {self.name!r}.")
        if not isinstance(self.terms, Mapping) or not all(map(callable, self.terms.values())):
            raise InputError(f"The terms of {self.name!r} must be a dict of functions: {{'name': lambda rows: ...}}.")
        if self.formula is None and self.ranked is None and len(self.terms) != 1:
            raise InputError(f"The metric {self.name!r} needs a formula, or exactly one term to take the mean of.")
        if self.loss is not None and self.loss not in self.terms:
            raise InputError(f"The loss of {self.name!r} must name one of its terms: {listing(self.terms)}.")
        object.__setattr__(self, "label", self.label or self.name)
        object.__setattr__(self, "columns", (self.columns,) if isinstance(self.columns, str) else tuple(self.columns))

    @property
    def prefix(self) -> str:
        """What stands before its terms' names among the sums. Built-in metrics share their terms, and have none."""
        return "" if self.built_in else f"{self.name}/"

    @property
    def comparable(self) -> bool:
        """Whether models can be ranked and tested by it."""
        has_loss = self.loss is not None if self.built_in else self.ranked is None
        return has_loss and self.direction in ("lower", "higher")

    @property
    def adds_up(self) -> bool:
        """Whether it applies to sums of series, which have a point forecast and none of the user's columns."""
        if self.built_in:
            return self.needs in ("point", "hierarchy")
        return not self.columns and not self.reads & {"quantiles", "pinball", "draws", "draw_spread"}

    @property
    def scaled(self) -> bool:
        return bool(self.reads & {"scale", "squared_scale"})

    @cached_property
    def reads(self) -> frozenset[str]:
        """The quantities of `Rows` that its terms use."""
        return frozenset(quantities_read(self.terms.values()))

    def stored_terms(self, weights: bool = False) -> dict[str, Term]:
        """The terms under the names that their sums are kept by, where rows have weights or have none."""
        prefix = UNWEIGHTED + self.prefix if weights and not self.weighted else self.prefix
        return {prefix + name: term for name, term in self.terms.items()}

    def evaluate(self, columns: Mapping[str, Array]) -> dict[str, Array]:
        """The metric's values from sums, by output name: its own, or those of its several outputs. Undefined is NaN."""
        apart = not self.weighted and all(name in columns for name in self.stored_terms(weights=True))
        sums = Sums(columns, UNWEIGHTED + self.prefix if apart else self.prefix)
        with np.errstate(all="ignore"):
            result = self.formula(sums) if self.formula else sums.mean(next(iter(self.terms)))
        outputs = result if isinstance(result, Mapping) else {self.name: result}
        return {name: np.where(np.isfinite(values), values, np.nan) for name, values in outputs.items()}


class BuiltIn(Metric):
    """A metric of the catalog."""

    built_in = True
