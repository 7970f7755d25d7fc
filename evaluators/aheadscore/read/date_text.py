"""The ways in which a day is written, and the zone that a set of UTC offsets belongs to."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache, partial
from zoneinfo import ZoneInfo, available_timezones

from aheadscore.errors import InputError

ORDERS = DAY_FIRST, MONTH_FIRST, YEAR_FIRST = "day first", "month first", "year first"

FORMATS = {DAY_FIRST: "%d/%m/%Y", MONTH_FIRST: "%m/%d/%Y", YEAR_FIRST: "%y-%m-%d"}
"""Each settles the order, also for days that are written with other separators."""
SERIAL = "serial"
"""The `date_format` of a spreadsheet's day numbers, in which 45352.5 is noon on 1 March 2024."""

_MONTH = r"(?:[a-z]{3,9})"
_CERTAIN = {
    r"\d{4} \d\d? \d\d?": ["%Y %m %d"],
    r"\d{4} \d\d?": ["%Y %m"],
    r"\d\d? \d{4}": ["%m %Y"],
    r"\d{8}": ["%Y%m%d"],
    rf"\d\d? {_MONTH} \d+": ["%d %b %Y", "%d %B %Y", "%d %b %y", "%d %B %y"],
    rf"{_MONTH} \d\d? \d{{4}}": ["%b %d %Y", "%B %d %Y"],
    rf"\d{{4}} {_MONTH}( \d\d?)?": ["%Y %b %d", "%Y %B %d", "%Y %b", "%Y %B"],
    rf"{_MONTH} \d{{4}}": ["%b %Y", "%B %Y"],
    r"\d{4} w\d\d \d": ["%G w%V %u"],
}
_PERIODS = {
    "W": r"\d{4}\W*w\d\d",
    "QS": r"\d{4}\W*q[1-4]|q[1-4]\W*\d{4}",
    "MS": rf"\d{{4}}(\W+|m)(\d\d?|{_MONTH})|(\d\d?|{_MONTH})\W+\d{{4}}|(19|20)\d\d(0[1-9]|1[0-2])",
}
_FIRST_WEEKDAY = {"%V": ("%u", "1"), "%W": ("%w", "1"), "%U": ("%w", "0")}

# Of the zones that fit a column's offsets, any gives the same local times. These are the names that people know.
FAMILIAR_ZONES = (
    *("Europe/Berlin", "Europe/London", "Europe/Athens", "Australia/Sydney", "Australia/Adelaide", "Pacific/Auckland"),
    *("America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles"),
)


def by_format(text: str, *formats: str) -> datetime | None:
    for format_ in formats:
        try:
            return datetime.strptime(text, format_)
        except ValueError:
            continue
    return None


def reader(format_: str) -> Callable[[str], datetime | int | None]:
    """What reads text in a user's format. A week without a weekday is its first day."""
    if format_ == SERIAL:
        return _from_serial
    if fiscal := re.fullmatch(r"([1-46]|1[23]|26|5[23]) periods", format_):
        return partial(_from_fiscal, int(fiscal[1]))
    day, first = _FIRST_WEEKDAY.get(_week_code(format_), ("", ""))
    whole, probe = format_.replace("%-", "%") + day, datetime(2024, 11, 25, tzinfo=UTC)
    try:
        again = datetime.strptime(probe.strftime(whole), whole)
    except (ValueError, re.error):
        again = None
    if again is None or again.year != probe.year or ("%d" in whole and again.month != probe.month):
        raise InputError(
            f"date_format={format_!r} does not spell a date. Use %Y for the year, %m for the month, %d for the day, "
            "and %H:%M:%S for the time of day. A fiscal year may have 4, 12, 13, 52 or 53 periods."
        )
    return lambda text: by_format(text + first, whole)


def year_and_period(text: str) -> tuple[int, int] | None:
    """The two numbers in 2023012, 20234, 2312 or FY2023 P12."""
    found = re.fullmatch(r"(?i)(?:fy ?)?(?:((?:19|20)\d\d)\W*[pqw]?(\d{1,3})|(\d\d)\W*[pqw]?(\d\d))", text)
    return found and ((int(found[1]), int(found[2])) if found[1] else (2000 + int(found[3]), int(found[4])))


def _from_fiscal(periods: int, text: str) -> datetime | int | None:
    """Periods of whole months count as those months. Any others are numbered through."""
    year, period = year_and_period(text) or (0, 0)
    if not 1 <= period <= periods:
        return None
    return year * periods + period - 1 if 12 % periods else datetime(year, (period - 1) * 12 // periods + 1, 1)


def formats_of_codes(codes: Collection[int], column: str) -> list[str]:
    """The ways to read whole numbers that are each a year and a period, likeliest first, if plain counting is wrong."""
    years, periods = zip(*filter(None, (year_and_period(str(code)) for code in codes)), strict=True)
    digits, crosses_years = len(str(min(codes))), any(year + 1 in years for year in set(years))
    if digits == 6 and max(periods) <= 12:
        if len(set(years)) > 1 or re.search(r"(?i)mon|mm|ym", column):
            return ["%Y%m"]
        return ["%G%V", "%Y%m"] if re.search(r"(?i)w", column) else ["%Y%m", "%G%V"]
    if not crosses_years or len(set(periods)) == 1:
        return []
    fitting = [
        f"{count} periods" for count in (4, 12, 13, 52, 53) if max(periods) <= count and (count > 4 or digits == 5)
    ]
    return ["%G%V"] if digits == 6 and max(periods) > 13 else fitting[:1] or ["%Y%j"]


def _week_code(format_: str) -> str:
    """How a format numbers its weeks, if it names no day in them."""
    return next((code for code in _FIRST_WEEKDAY if code in format_ and not re.search("%-?[uwaAd]", format_)), "")


def period_of(text: str, format_: str | None) -> str | None:
    """The frequency of the period that the text names, if that is longer than a day, as 2024-04 does."""
    if format_ and format_ != SERIAL and reader(format_)(text):
        has_month, has_day = (re.search(f"%-?[{codes}]", format_) for codes in ("mbB", "dj"))
        return "W" if _week_code(format_) else "MS" if has_month and not has_day else None
    return next((freq for freq, shape in _PERIODS.items() if re.fullmatch(shape, text.lower())), None)


def _from_serial(text: str) -> datetime | None:
    if not re.fullmatch(r"\d{1,5}([.,]\d+)?", text):
        return None
    return datetime(1899, 12, 30) + timedelta(seconds=round(float(text.replace(",", ".")) * 86_400))


def _words(text: str) -> str:
    """Lower-case parts with single spaces, and no weekday. A quarter becomes its first month, a week its Monday."""
    text = re.sub(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\b|(?<=\d)(st|nd|rd|th)\b", "", text.lower())
    text = re.sub(r"[-/.,\s]+|:(?=q)", " ", text).strip().replace("sept ", "sep ")
    text = re.sub(r"q([1-4])", lambda quarter: f" {int(quarter[1]) * 3 - 2} ", text)
    text = re.sub(r"^(\d{4}) ?m(\d\d?)$", r"\1 \2", text)
    return " ".join(re.sub(r"^(\d{4}) ?(w\d\d)$", r"\1 \2 1", text).split())


@lru_cache(maxsize=1 << 16)
def readings(text: str) -> dict[str, date]:
    """The day that the text stands for under each order in which it can be read."""
    if span := re.fullmatch(r"(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d", text):  # how pandas writes a week
        text = span[1]
    words = _words(text)
    if re.fullmatch(r"\d\d? \d\d? (\d\d|\d{4})", words):
        formats = {DAY_FIRST: ["%d %m %Y", "%d %m %y"]}
        if "." not in text:  # nobody writes the month first with dots
            formats[MONTH_FIRST] = ["%m %d %Y", "%m %d %y"]
        if "-" in text:
            formats[YEAR_FIRST] = ["%y %m %d"]
    else:
        formats = dict.fromkeys(ORDERS, next((f for shape, f in _CERTAIN.items() if re.fullmatch(shape, words)), []))
    return {order: day.date() for order, each in formats.items() if (day := by_format(words, *each))}


def order_of(format_: str | None) -> str | None:
    """The order in which a strftime format has day, month and year. One without a day says nothing of that."""
    first = re.search(r"%-?([dmbByY])", format_ or "")
    if first is None or not re.search("%-?d", first.string):
        return None
    return {"d": DAY_FIRST, "y": YEAR_FIRST, "Y": YEAR_FIRST}.get(first[1], MONTH_FIRST)


def zone_of(times: Collection[tuple[datetime, timedelta]]) -> str | None:
    """A zone in which each local time has its UTC offset: the offset itself if there is only one."""
    if len(offsets := {offset for _, offset in times}) == 1:
        minutes = offsets.pop() // timedelta(minutes=1)
        return f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}" if minutes else "UTC"
    instants = [((local - offset).replace(tzinfo=UTC), offset) for local, offset in times if 1 < local.year < 9999]
    for name in (*FAMILIAR_ZONES, *sorted(available_timezones())):
        zone = ZoneInfo(name)
        if "/" in name and all(instant.astimezone(zone).utcoffset() == offset for instant, offset in instants):
            return name
    return None
