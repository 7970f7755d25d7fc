"""The user's own limits."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import takewhile

from aheadscore.daily.alerts.alert import Fault
from aheadscore.daily.alerts.blame import most_to_blame
from aheadscore.daily.alerts.config import Limit
from aheadscore.daily.alerts.day_summary import Day
from aheadscore.results.report_text import number


def values_of(limit: Limit, days: Sequence[Day]) -> list[tuple[Day, float]]:
    """The limited value on each day that has one."""
    cells = ((day, day.digest.cells.get(limit.bin)) for day in days)
    return [(day, cell.values[limit.metric]) for day, cell in cells if cell and limit.metric in cell.values]


def beyond_limit(limit: Limit, values: Sequence[tuple[Day, float]]) -> Fault | None:
    """Check the latest value."""
    latest, value = values[-1]
    for bound, sign, side in ((limit.max, 1, "above"), (limit.min, -1, "below")):
        if bound is not None and sign * value > sign * bound:
            beyond = [(day, sign * each > sign * bound) for day, each in reversed(values)]
            streak = [day for day, _ in takewhile(lambda each: each[1], beyond)]
            earlier = [day for day, _ in values[: -len(streak)]]
            return Fault(
                rule="limit",
                bin=limit.bin,
                metric=limit.metric,
                value=value,
                reference=bound,
                since=streak[-1].day,
                series=most_to_blame(_topic(limit.metric, value, latest), streak, earlier),
                finding=f"{limit.metric} is {number(value)} on {latest.day}, {side} the limit of {bound:g}",
            )
    return None


def _topic(metric: str, value: float, day: Day) -> str:
    """What series are blamed by: the metric itself where digests rank them by it, else their error."""
    if metric == "bias":
        return "high" if value > 0 else "low"
    if metric.startswith("coverage"):
        return "uncovered"
    return next((topic for topic in (metric, "mae", "brier", "errorRate", "pinball") if topic in day.digest.blame), "")
