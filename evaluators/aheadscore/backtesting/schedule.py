"""Which origins a backtest forecasts from, and what the model is given at each."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from numbers import Integral
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from aheadscore.errors import InputError
from aheadscore.options import MAX_HORIZON


class Schedule(BaseModel):
    """What a caller asks of a backtest. `origins` is how many, or a list of their times."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    horizon: int = Field(ge=1, le=MAX_HORIZON)
    origins: Any = None
    stride: int | None = Field(default=None, ge=1, le=MAX_HORIZON)
    known: tuple[str, ...] = ()
    refit: Any = None
    """At every how many origins a copy is fitted. True is 1, and False only the first, if the model is not fitted."""
    window: int | None = Field(default=None, ge=1)
    gap: int = Field(default=0, ge=0, le=MAX_HORIZON)
    lags: dict[str, Annotated[int, Field(ge=1, le=MAX_HORIZON)]] = {}

    @property
    def last_step(self) -> int:
        return self.gap + self.horizon

    @property
    def reach(self) -> int:
        """The most samples that lie between a forecast's time and the origin at which its model was fitted."""
        return self.last_step + max((self.refit or 1) - 1, 0) * (self.stride or self.horizon)

    def with_gap(self, gap: int | None) -> Self:
        """The schedule with the option `gap`, which a backtest shares with tables that state no origin."""
        if gap and self.gap and gap != self.gap:
            raise InputError(f"gap is {self.gap} in the backtest and {gap} in the options. Give only one.")
        return self.model_copy(update={"gap": gap}) if gap else self

    @field_validator("refit")
    @classmethod
    def _flag_or_count(cls, value: Any) -> bool | int | None:
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, Integral) and int(value) >= 1:
            return int(value)
        raise ValueError("give true, false, or after how many origins to fit again")

    @field_validator("known", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return (value,) if isinstance(value, str) else value

    @field_validator("origins")
    @classmethod
    def _count_or_times(cls, value: Any) -> int | tuple[Any, ...] | None:
        if value is None:
            return None
        if isinstance(value, Integral) and int(value) >= 1:
            return int(value)
        if hasattr(value, "__iter__") and not isinstance(value, str) and (times := tuple(value)):
            return times
        raise ValueError("give a count of 1 or more, or a list of times")

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        """Check the values, or raise an InputError that names the bad one."""
        try:
            return cls(**{name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            first = error.errors()[0]
            name, advice = str(first["loc"][0]), first["msg"].removeprefix("Value error, ").lower()
            if first["type"] == "missing":
                raise InputError("A backtest needs the number of samples to forecast, such as horizon=48.") from None
            raise InputError(f"{name}={given[name]!r} is not valid: {advice}.") from None


@dataclass(frozen=True)
class Covering:
    """The origins whose forecasts reach some local days. They are tied to the calendar, so every job finds the same."""

    first: date
    last: date
    timezone: str
    memory: timedelta | None = None
    """How much history the model sees before each origin."""
