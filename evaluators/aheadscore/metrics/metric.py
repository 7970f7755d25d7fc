"""What a metric is, and what it is computed from."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, Literal, Protocol

import numpy as np

from aheadscore.blocks import Array
from aheadscore.errors import InputError
from aheadscore.metrics.ranking import Ranking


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
        """The seasonal naive forecast from the same origin."""

    @property
    def quantiles(self) -> Mapping[float, Array]:
        """The quantile forecasts, by rising probability."""

    @property
    def pinball(self) -> Array:
        """The pinball loss, averaged over the quantiles."""

    @property
    def predicted(self) -> Array:
        """Whether the score reaches the threshold, as booleans."""


Term = Callable[[Rows], Array]


class Sums:
    """The sums of a metric's terms. Each method gives an array with one number for each cell of the report."""

    def __init__(self, columns: Mapping[str, Array], prefix: str = "") -> None:
        self._columns, self._prefix = columns, prefix

    def total(self, term: str) -> Array:
        return self._columns[self._prefix + term]

    def rows(self, term: str) -> Array:
        """How many rows have the term."""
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
    unit: str = ""
    description: str = ""
    undefined: str = "its formula has no finite value"
    """Why a cell can have no value, to follow "where"."""
    elsewhere: str = ""
    """Where other libraries' conventions differ."""
    needs: Literal["point", "quantiles", "classes", "scores", "probabilities"] | None = None
    """Set on built-in metrics, which share their terms by name."""
    ranked: Callable[[Ranking], float] | None = None
    """In place of terms, a formula over a cell's ordered scores."""

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_.-]{0,99}", self.name):
            raise InputError(f"A metric's name is letters, digits, '_', '.' or '-', from a letter: not {self.name!r}.")
        if not isinstance(self.terms, Mapping) or not all(map(callable, self.terms.values())):
            raise InputError(f"The terms of {self.name!r} must be a dict of functions: {{'name': lambda rows: ...}}.")
        if self.formula is None and self.ranked is None and len(self.terms) != 1:
            raise InputError(f"The metric {self.name!r} needs a formula, or exactly one term to take the mean of.")

    @cached_property
    def _prefix(self) -> str:
        return "" if self.needs else f"{self.name}/"

    @property
    def stored_terms(self) -> dict[str, Term]:
        """The terms under the names that their sums are kept by."""
        return {self._prefix + name: term for name, term in self.terms.items()}

    def evaluate(self, columns: Mapping[str, Array]) -> dict[str, Array]:
        """The metric's values from sums, by output name: its own, or those of its several outputs. Undefined is NaN."""
        sums = Sums(columns, self._prefix)
        with np.errstate(all="ignore"):
            result = self.formula(sums) if self.formula else sums.mean(next(iter(self.terms)))
        outputs = result if isinstance(result, Mapping) else {self.name: result}
        return {name: np.where(np.isfinite(values), values, np.nan) for name, values in outputs.items()}
