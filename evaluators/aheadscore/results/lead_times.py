"""Steps and bins as lead times in words."""

from __future__ import annotations

from collections.abc import Iterable

from aheadscore.errors import plural
from aheadscore.times.bins import Bin
from aheadscore.times.grid import parse_freq
from aheadscore.times.times import DAY, HOUR, SECOND

Freq = int | str | None
SPANS = {"week": 7 * DAY, "day": DAY, "hour": HOUR, "minute": 60 * SECOND, "second": SECOND, "millisecond": 1_000}
NOUNS = {"day": {7: "week", 1: "day"}, "business": {1: "business day"}, "month": {12: "year", 1: "month"}}
NEAR_DAYS = {0: "the same day", 1: "the next day"}


def span(microseconds: int) -> str:
    noun = next((noun for noun, size in SPANS.items() if microseconds % size == 0), "microsecond")
    return plural(microseconds // SPANS.get(noun, 1), noun)


def distance(steps: int, freq: Freq, most_hours: float = 96) -> str:
    """How long some steps are: "48 hours", or "48 steps" without a calendar."""
    unit, count = parse_freq(freq or 1)
    if unit == "elapsed":
        length = steps * count
        in_hours = length % (HOUR // 4) == 0 and length > 2 * HOUR and (length <= most_hours * HOUR or length % DAY)
        return f"{length / HOUR:,.10g} hours" if in_hours else span(length)
    for size, noun in NOUNS.get(unit, {}).items():
        if count % size == 0:
            return plural(steps * count // size, noun)
    return plural(steps, "step")


def lead_time(first: int, last: int, freq: Freq) -> str:
    """A stretch of steps: "25 to 48 hours ahead"."""
    if first == last:
        return f"{distance(last, freq)} ahead"
    near, far = (distance(steps, freq, most_hours=float("inf")) for steps in (first, last))
    count, _, noun = near.partition(" ")
    same_unit = far.partition(" ")[2] in (noun, f"{noun}s")
    return f"{count if same_unit else near} to {far} ahead"


def bin_lead_times(bins: Iterable[Bin], horizon: int, freq: Freq) -> dict[str, str]:
    """Each bin in words, by its name. The last bin's name may reach beyond the `horizon`, but its words do not."""
    words = {}
    for one in bins:
        if one.name.startswith("D"):
            words[one.name] = NEAR_DAYS.get(one.first, f"{one.first:,} days ahead")
        else:
            words[one.name] = lead_time(one.first, min(one.last, horizon), freq)
    return words
