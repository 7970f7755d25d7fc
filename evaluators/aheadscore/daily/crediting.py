"""Which version gets the credit for forecasts that name none."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from datetime import date

from aheadscore.daily.calendar import Calendar
from aheadscore.daily.days import days_between
from aheadscore.daily.deployed import Item
from aheadscore.daily.slices import Credit
from aheadscore.tracking.record import VersionDay

DELAY = 2
"""The origin's own sample must end before its actual is known, and the forecast is issued during the next."""


def credits(
    item: Item, recorded: Iterable[VersionDay], calendar: Calendar, served: str, keeps_rows: bool
) -> dict[date, Credit]:
    """A day once scored stays with its versions. The job's last day goes to the deployed one, as far as it existed.

    Forecasts issued before that, and days that were missed, go to the version that the record shows before them.
    `served` is the champion that the last job saw, and `date.max` stands for all days to come. Only kept rows can
    show that a forecast was there before a version that was created within its `DELAY`.
    """
    holder = item["versions"][0]["version"]
    created = {version["version"]: version["created"] for version in (*item["versions"], *item["others"])}
    by_day = defaultdict(list)
    for version, day in sorted(recorded, key=lambda slot: int(slot[0])):
        by_day[day].append(version)
    nearest = max((day for day in by_day if day < calendar.start), default=min(by_day, default=None))
    shown = by_day[nearest] if nearest else [holder]
    found = {}
    for day in (*days_between(calendar.start, calendar.last), date.max):
        if day in by_day:
            shown = by_day[day]
            former, latter = shown[0], shown[-1]
        else:
            earlier = [*shown, served] if served and day > max(by_day) else shown
            former, latter = next((version for version in reversed(earlier) if version != holder), holder), holder
            if day < calendar.last and holder not in (*shown, served):  # no job has seen the alias move by then
                latter = former
        found[day] = Credit(latter, created.get(latter, 0), former, DELAY if keeps_rows else 0)
    if len(item["versions"]) > 1:  # any of them may be meant, but for days that were settled before
        return {day: credit for day, credit in found.items() if day in by_day and day < calendar.usual_start}
    return found
