"""Which origins a backtest forecasts from."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from numbers import Integral
from typing import Any, Self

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
