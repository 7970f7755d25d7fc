"""The `alerts:` section of the daily config."""

from __future__ import annotations

import difflib
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from aheadscore.metrics import Metric
from aheadscore.metrics.catalog import BUILT_IN, CONFUSION

ArrivalRule = Literal["missing", "overdue", "lost", "unscored"]
BrokenRule = Literal["frozen", "units", "dead", "shifted"]
AccuracyRule = Literal["record", "backtest", "naive", "bias", "coverage"]
Rule = Literal[ArrivalRule, BrokenRule, AccuracyRule]
_NO_SUMS = defaultdict(lambda: np.ones(1))


def output_names(metrics: Iterable[Metric]) -> list[str]:
    """The names under which these metrics give values."""
    return [name for metric in metrics for name in ([metric.name] if metric.ranked else metric.evaluate(_NO_SUMS))]


class Limit(BaseModel):
    """The range that one metric must keep to, in one bin."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    metric: str
    bin: str = "all"
    segment: dict[str, str | bool | int | float] = {}
    min: float | None = Field(default=None, allow_inf_nan=False)
    max: float | None = Field(default=None, allow_inf_nan=False)

    @field_validator("metric")
    @classmethod
    def _known(cls, name: str) -> str:
        if re.fullmatch(r"(coverage|width|msis)[\d.]+", name.lower()):
            return name.lower()
        names = [*(metric.name for metric in BUILT_IN if metric.direction), *CONFUSION, "coverage80"]
        known = {each.lower(): each for each in names}
        if name.lower() not in known:
            nearest = difflib.get_close_matches(name.lower(), known, n=1, cutoff=0)[0]
            raise ValueError(f"there is no metric {name!r}. Did you mean {known[nearest]!r}?")
        return known[name.lower()]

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

    def __str__(self) -> str:
        places = [f"{column}={value}" for column, value in self.segment.items()]
        places += [] if self.bin == "all" else [f"bin {self.bin}"]
        return f"{self.metric} in {', '.join(places)}" if places else self.metric


class AlertConfig(BaseModel):
    """The rules to switch off, and the user's own limits."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    disable: tuple[Rule, ...] = ()
    limits: tuple[Limit, ...] = ()

    @field_validator("disable", mode="before")
    @classmethod
    def _one_or_many(cls, rules: object) -> object:
        return (rules,) if isinstance(rules, str) else rules
