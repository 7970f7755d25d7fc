"""The `alerts:` section of the daily config."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Literal, Self, get_args

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from aheadscore.blocks import Array
from aheadscore.errors import did_you_mean
from aheadscore.metrics import BUILT_IN, Metric, known

ArrivalRule = Literal["missing", "overdue", "lost", "unscored", "invalid"]
BrokenRule = Literal["frozen", "units", "dead", "shifted", "scores"]
AccuracyRule = Literal["record", "backtest", "naive", "bias", "coverage"]
Rule = Literal[ArrivalRule, BrokenRule, AccuracyRule]
Segment = dict[str, str | bool | int | float]
"""A value for each of some columns in `by`."""
_NO_SUMS: dict[str, Array] = defaultdict(lambda: np.ones(1))


def output_names(metrics: Iterable[Metric]) -> list[str]:
    """The names under which these metrics give values."""
    return [name for metric in metrics for name in ([metric.name] if metric.ranked else metric.evaluate(_NO_SUMS))]


def limit_kind(metric: str, bin_name: str, segment: Segment, bound: float) -> str:
    """What tells one bound of one limit from all others."""
    return repr((metric.lower(), bin_name, sorted(segment.items()), bound))


class Limit(BaseModel):
    """The range that one metric must keep to, overall or in one bin or segment."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    metric: str
    bin: str = "all"
    segment: Segment = {}
    min: float | None = Field(default=None, allow_inf_nan=False)
    max: float | None = Field(default=None, allow_inf_nan=False)

    @field_validator("metric")
    @classmethod
    def _usual_spelling(cls, name: str) -> str:
        metric = known(name)
        return metric.name if metric and metric.name.lower() == name.lower() else name

    @field_validator("bin")
    @classmethod
    def _a_bin(cls, name: str) -> str:
        if not re.fullmatch(r"all|S\+\d+:S\+\d+|D\+\d+", name):
            raise ValueError("name the bin as the report does, such as 'all', 'S+1:S+24' or 'D+1'")
        return name

    @model_validator(mode="after")
    def _a_range(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("a limit needs min, max or both")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max, so no value could pass")
        return self

    @property
    def bounds(self) -> dict[str, tuple[float, int]]:
        """By the kind of fault that breaks it, each bound and its sign: 1 for the upper and -1 for the lower."""
        given = ((bound, sign) for bound, sign in ((self.max, 1), (self.min, -1)) if bound is not None)
        return {limit_kind(self.metric, self.bin, self.segment, bound): (bound, sign) for bound, sign in given}

    def __str__(self) -> str:
        places = [f"{column}={value}" for column, value in self.segment.items()]
        places += [] if self.bin == "all" else [f"bin {self.bin}"]
        return f"{self.metric} in {', '.join(places)}" if places else self.metric


class AlertConfig(BaseModel):
    """The rules to switch off, the user's own limits, and the days between reminders of an open alert."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    disable: tuple[Rule, ...] = ()
    limits: tuple[Limit, ...] = ()
    remind: int = Field(default=7, ge=1, le=3660)

    @field_validator("disable", mode="before")
    @classmethod
    def _one_or_many(cls, rules: object) -> object:
        return (rules,) if isinstance(rules, str) else rules

    def watches(self, kind: str) -> bool:
        """Whether a kind of fault is looked for: its rule is not switched off, or its limit is still set."""
        return kind not in self.disable if kind in get_args(Rule) else any(kind in one.bounds for one in self.limits)

    def check_metric_names(self, own: Iterable[Metric]) -> None:
        """Raise a ValueError for a limit on a metric that is neither built in nor among the user's own."""
        names = [*output_names(own), *output_names(BUILT_IN)]
        for limit in self.limits:
            if not known(limit.metric) and limit.metric.lower() not in map(str.lower, names):
                advice = did_you_mean(limit.metric, [*names, "coverage80"])
                raise ValueError(f"there is no metric {limit.metric!r}.{advice}")
