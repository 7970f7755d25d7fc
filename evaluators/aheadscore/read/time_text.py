"""Columns of moments and of times of day."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence
from datetime import date, datetime, time, timedelta
from itertools import pairwise
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from aheadscore.errors import Answer, InputError
from aheadscore.options import Options
from aheadscore.read import date_text
from aheadscore.read.cells import (
    PROBE,
    TOTAL,
    BadCells,
    Cells,
    count,
    is_text,
    matches,
    per_distinct,
    plain,
    refuse,
    tidy,
    try_cast,
)
from aheadscore.read.pieces import Piece
from aheadscore.read.window import Days

NAIVE, DURATION = pa.timestamp("us"), pa.duration("us")

_CLOCK = (
    r"(?P<hour>[01]?\d|2[0-4]):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?"
    r"[\s\x{202f}]*(?:(?P<half>[ap])\.?m\.?)?"
)
_OFFSET = r"\s*(?P<zone>(?:z|utc|gmt)?(?:(?P<sign>[+-])(?P<hours>[01]\d):?(?P<minutes>[0-5]\d)?)?)"
_MOMENT = rf"(?is)^(?P<day>.*?)(?:(?:t|[\s,_]+){_CLOCK}{_OFFSET})?$"
_CODES = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_DAY = r"\d{1,4}[-./]\d\d?[-./]\d{1,4}"
_TO = r"\s+(?:-|–|—|to)\s+"
_INTERVALS = (
    rf"^(.*\d:\d\d.*?){_TO}(.*\d:\d\d.*)$",
    rf"^({_DAY}){_TO}({_DAY})$",
    r"^(\d{4}-\d\d-\d\d[T ][^/]+)/(\d{4}-.*)$",
)
_SERIAL = r"[2-5]\d{4}([.,]\d+)?"  # 1954 to 2064
_SERIAL_CAUSE = "that looks like a spreadsheet's serial number for a date"
_NAME_FORMAT = "Say what they are with date_format=..."
_SERIALS: list[Answer] = [{"date_format": date_text.SERIAL}]
_OTHER_FORMATS = ("%b-%y", "%b %y", "%b/%y", "%y-%b", "%d%b%Y", "%d%b%y", "12 periods", "13 periods")
_ASK_ZONE = 'Name the zone of the data, such as timezone="Europe/Berlin" or timezone="UTC".'


def _number(parts: pa.StructArray, name: str) -> pa.Array:
    digits = pc.replace_substring(pc.struct_field(parts, name), ",", ".")
    return pc.utf8_lpad(digits, 1, "0").cast(pa.float64())


def _duration(hours: pa.Array, minutes: pa.Array, seconds: pa.Array | float = 0.0) -> pa.Array:
    total = pc.add(pc.multiply(pc.add(pc.multiply(hours, 60), minutes), 60), seconds)
    return pc.round(pc.multiply(total, 1e6)).cast(pa.int64()).cast(DURATION)


def _clock(parts: pa.StructArray) -> pa.Array:
    hour, half = _number(parts, "hour"), pc.ascii_lower(pc.struct_field(parts, "half"))
    hour = pc.if_else(pc.and_(pc.equal(half, "a"), pc.equal(hour, 12)), 0.0, hour)
    hour = pc.if_else(pc.and_(pc.equal(half, "p"), pc.less(hour, 12)), pc.add(hour, 12), hour)
    return _duration(hour, _number(parts, "minute"), _number(parts, "second"))


def _split(text: pa.Array) -> tuple[pa.Array, pa.Array, pa.Array]:
    """Each moment as its day, still in text, its time of day, and its UTC offset if it has one."""
    parts = pc.extract_regex(text, _MOMENT)
    offset = _duration(_number(parts, "hours"), _number(parts, "minutes"))
    offset = pc.if_else(pc.equal(pc.struct_field(parts, "sign"), "-"), pc.negate(offset), offset)
    offset = pc.if_else(pc.equal(pc.struct_field(parts, "zone"), ""), None, offset)
    return pc.struct_field(parts, "day"), _clock(parts), offset


def _as_iso(text: pa.Array, format_: str) -> pa.Array:
    """The text, with the cells that fit the format respelled. Others stay: the option serves every column."""
    read = date_text.reader(format_)
    return pa.array([cell and str(read(cell) or cell) for cell in text.to_pylist()], pa.string())


def _mostly(mask: pa.Array) -> bool:
    return count(mask) > 0.9 * (len(mask) - mask.null_count)


def _respelled(text: pa.Array, options: Options) -> pa.Array:
    """Tidy text in which an interval is its start, or its end if times mark ends, and the user's format is ISO."""
    text = tidy(text)
    for interval in _INTERVALS:
        text = pc.replace_substring_regex(text, interval, r"\2" if options.stamp == "end" else r"\1")
    return _as_iso(text, options.date_format) if options.date_format else text


def is_moment(type_: pa.DataType) -> bool:
    return pa.types.is_timestamp(type_) or pa.types.is_date(type_) or pa.types.is_integer(type_)


def looks_dated(cells: Cells, options: Options) -> bool:
    """Whether the cells are dates or times, stored as such or, in most of them, spelled in a way that is read."""
    if not is_text(cells.type):
        return pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type)
    days, _, _ = _split(_respelled(plain(cells), options).drop_null())
    return 2 * sum(bool(date_text.readings(day)) for day in days.to_pylist()) > len(days)


class Moments:
    def __init__(self, name: str, options: Options) -> None:
        self.name, self.options = name, options
        self.days: set[str] = set()
        self.zoned: set[tuple[str, timedelta, timedelta]] = set()
        """The first and last time of day under each day and UTC offset."""
        self.orders: Sequence[str] = date_text.ORDERS
        self.extremes: set[int] = set()
        """The least and greatest whole number of each piece that may hold a spreadsheet's day numbers."""
        self.codes: set[int] | None = None if options.date_format or isinstance(options.freq, int) else set()
        """The whole numbers so far, for as long as each could be a year and a period, as 202412 could."""
        self.formats: list[str] = []
        """The ways to read those."""

    def look(self, cells: Cells, piece: Piece) -> Cells:
        cells = self._convert(plain(cells))
        suspect = (piece.spreadsheet or "date" in self.name.lower()) and not isinstance(self.options.freq, int)
        if suspect and pa.types.is_integer(cells.type):
            self.extremes |= set(pc.min_max(cells).as_py().values()) - {None}
        return cells

    def _convert(self, cells: Cells) -> Cells:
        if cells.null_count == len(cells) and (is_text(cells.type) or pa.types.is_floating(cells.type)):
            return pa.nulls(len(cells))
        if pa.types.is_floating(cells.type) or pa.types.is_decimal(cells.type):
            cells = cells.cast(pa.float64())
            cells = pc.if_else(pc.is_nan(cells), None, cells)
            cells = cells.cast(pa.string()) if self.options.date_format == date_text.SERIAL else _whole(cells)
        if pa.types.is_integer(cells.type):
            return self._look_at_integers(cells)
        if not is_text(cells.type):
            return cells
        iso = None if self.options.date_format else try_cast(cells, NAIVE)
        return per_distinct(cells, self._look_at_text) if iso is None else iso

    def _look_at_integers(self, cells: Cells) -> Cells:
        first = pc.drop_null(cells)[:PROBE]
        for some in (first, cells):
            if self.codes is not None:
                distinct = pc.unique(some).drop_null().to_pylist()
                self.codes = self.codes.union(distinct) if all(map(_is_code, distinct)) else None
        return per_distinct(cells, self._decode) if self.codes is None and self._codes(first) else cells

    def _codes(self, numbers: Cells) -> str | None:
        """The format of integers that may be dates, such as 20240131. Counting steps in them would be wrong."""
        first = str(numbers[0].as_py()) if len(numbers) else ""
        if self.options.date_format or isinstance(self.options.freq, int):
            return self.options.date_format
        return _CODES.get(len(first)) if "1900" <= first[:4] < "2100" else None

    def _decode(self, numbers: pa.Array) -> pa.Array:
        filled = pc.drop_null(numbers)
        if not (format_ := self._codes(filled)):
            return numbers
        text = numbers.cast(pa.string())
        if self.options.date_format or _mostly(matches(text, r"\d{4}(0[1-9]|1[0-2])([0-3]\d(\d\d)*)?")):
            iso = _as_iso(text, format_)
            if _mostly(pc.not_equal(iso, text)):
                refuse(pc.equal(iso, text), "that is not a date like the others", "Correct it.")
                return self._look_at_text(iso)
        return numbers

    def _look_at_text(self, text: pa.Array) -> pa.Array:
        text = _respelled(text, self.options)
        if text.null_count == len(text):
            return pa.nulls(len(text))
        whole = matches(text, r"-?\d{1,18}(\.0)?")
        if _mostly(serial := matches(text, _SERIAL)):
            refuse(pc.and_not(serial, whole), _SERIAL_CAUSE, _NAME_FORMAT, _SERIALS)
        if count(whole) * 2 > len(text) - text.null_count:
            refuse(pc.invert(whole), "that is not a whole number like the others", "Correct it.", _totals(text))
            return self._look_at_integers(pc.replace_substring(text, ".0", "").cast(pa.int64()))
        if (iso := try_cast(text, NAIVE)) is not None:
            return iso
        day, clock, offset = _split(text)
        self.days.update(pc.unique(day).drop_null().to_pylist())
        zoned = pa.table({"day": day, "clock": clock.cast(pa.int64()), "offset": offset}).drop_null()
        for row in zoned.group_by(["day", "offset"]).aggregate([("clock", "min"), ("clock", "max")]).to_pylist():
            for end in ("clock_min", "clock_max"):
                self.zoned.add((row["day"], timedelta(microseconds=row[end]), row["offset"]))
        return text

    def _likely_orders(self) -> list[str]:
        """The orders under which the most days can be read."""
        fits = Counter(order for day in self.days for order in date_text.readings(day))
        most = max(fits.values(), default=0)
        return [order for order in date_text.ORDERS if fits[order] == most]

    def settle(self, types: Collection[pa.DataType], peers: Sequence[Self]) -> None:
        own, named = self._likely_orders(), date_text.order_of(self.options.date_format)
        others = [peer._likely_orders() for peer in peers if peer.days]
        shared = [order for order in own if all(order in orders for orders in others)]
        self.orders = [named] if named else shared or own
        self.serial = bool(self.extremes) and min(self.extremes) > 20_000 and 30_000 < max(self.extremes) < 60_000
        types = {type_ for type_ in types if not is_text(type_)}
        if self.codes:
            self.formats = date_text.formats_of_codes(
                self.codes.union(*(peer.codes or () for peer in peers)), self.name
            )
            if "%Y%m" in self.formats and re.match(r"(?i)\d*(m[se]?$|mo|q|y)", str(self.options.freq)):
                self.formats = ["%Y%m"]
        if self.formats == ["%Y%m"]:
            types = {NAIVE if pa.types.is_integer(type_) else type_ for type_ in types}
        if self.days:
            types.add(pa.timestamp("us", self._zone()))
        self.type = types.pop() if len(types) == 1 else self._common(types)

    def _zone(self) -> str | None:
        if not self.zoned:
            return None
        times = [
            (datetime.combine(read, time()) + clock, offset)
            for day, clock, offset in self.zoned
            if (read := date_text.readings(day).get(self.orders[0]))
        ]
        if zone := self.options.timezone or date_text.zone_of(times):
            return zone
        if self.options.bins == "calendar" or len({local.time() for local, _ in times}) == 1:
            raise InputError(f"The days in column {self.name!r} have UTC offsets that fit no one zone. {_ASK_ZONE}")
        return "UTC"

    def _common(self, types: set[pa.DataType]) -> pa.DataType:
        integers = [pa.types.is_integer(type_) for type_ in types]
        if any(integers):
            if not all(integers):
                raise InputError(f"Column {self.name!r} mixes dates with whole numbers. Write its times in one way.")
            return pa.int64()
        zones = {getattr(type_, "tz", None) for type_ in types}
        if len(zones) > 1 and not self.options.timezone:
            found = ", ".join(sorted(zone or "none" for zone in zones))
            raise InputError(f"Column {self.name!r} mixes times of different zones ({found}). {_ASK_ZONE}")
        return pa.timestamp("us", self.options.timezone if len(zones) > 1 else next(iter(zones), None))

    def parse(self, cells: Cells) -> Cells:
        if is_text(cells.type):
            return per_distinct(cells, self._parse_text)
        if self.serial:
            refuse(pc.is_valid(cells), _SERIAL_CAUSE, _NAME_FORMAT, [*_SERIALS, {"freq": 1}])
        if self.formats and pa.types.is_integer(cells.type):
            if self.formats != ["%Y%m"]:
                answers: list[Answer] = [*({"date_format": format_} for format_ in self.formats), {"freq": 1}]
                as_read = {"date_format": "%Y%m"} if "%Y%m" in self.formats else None
                cause = "that may be a year with a month, a week or a fiscal period"
                refuse(pc.is_valid(cells), cause, _NAME_FORMAT, answers, as_read)
            cells = per_distinct(cells, lambda codes: _as_iso(codes.cast(pa.string()), "%Y%m").cast(NAIVE))
        if getattr(self.type, "tz", None) and not getattr(cells.type, "tz", None):
            return self._localise(cells.cast(NAIVE, safe=False))
        return cells.cast(self.type, safe=False)

    def _parse_text(self, text: pa.Array) -> pa.Array:
        day, clock, offset = _split(text)
        local = pc.add(per_distinct(day, self._parse_days).cast(NAIVE), clock)
        if not self.type.tz:
            return local
        unzoned = pc.if_else(pc.is_null(offset), local, None)
        return pc.coalesce(pc.subtract(local, offset).cast(self.type), self._localise(unzoned))

    def outside(self, cells: Cells, days: Days) -> Cells:
        """The cells that lie outside the days, in whichever order their day and month are still to be read."""

        def text_outside(text: pa.Array) -> pa.Array:
            found = self._dates(_split(_respelled(text, self.options))[0])
            return pa.array([bool(dates and all(days.excludes(day, day) for day in dates)) for dates in found])

        cells = plain(cells)
        if pa.types.is_temporal(cells.type):
            return pc.invert(days.holds(cells)).fill_null(True)
        return per_distinct(cells.cast(pa.string()), text_outside)

    def _dates(self, days: pa.Array) -> list[set[date] | None]:
        """What each day may stand for."""
        return [
            None if day is None else {read for order, read in date_text.readings(day).items() if order in self.orders}
            for day in days.to_pylist()
        ]

    def _parse_days(self, days: pa.Array) -> pa.Array:
        found = self._dates(days)
        if (unread := pa.array([dates == set() for dates in found], pa.bool_())).true_count:
            example = days.filter(unread)[0].as_py()
            answers = [{"date_format": format_} for format_ in _OTHER_FORMATS if date_text.reader(format_)(example)]
            if not any(found) and not re.search(r"\d", example):  # such as the airport in a column `origin`
                answers.append(self.options.ignoring(self.name))
            fix = "Correct it, or give the column's strftime format as the option date_format."
            raise BadCells(unread, "that cannot be read as a date or time", fix, [*_totals(days), *answers])
        if (unclear := pa.array([len(dates or ()) > 1 for dates in found], pa.bool_())).true_count:
            answers = [{"date_format": date_text.FORMATS[order]} for order in sorted(self.orders, key=self._unevenness)]
            raise BadCells(unclear, "that is ambiguous: the day or the month may come first", _NAME_FORMAT, answers)
        return pa.array([dates.pop() if dates else None for dates in found], pa.date32())

    def _unevenness(self, order: str) -> tuple[float, bool]:
        """How odd the days are if they are read in one order. Even gaps are usual, and so are the firsts of months."""
        days = sorted(filter(None, {date_text.readings(day).get(order) for day in self.days}))
        gaps = [(later - earlier).days for earlier, later in pairwise(days)] or [1]
        return round(max(gaps) / min(gaps)), any(day.day > 1 for day in days)

    def _localise(self, local: Cells) -> Cells:
        """Times without an offset, in a column where others have one."""
        if not self.options.timezone:
            refuse(pc.is_valid(local), "with no UTC offset, where others have one", _ASK_ZONE)
            return pa.nulls(len(local), self.type)
        first, last = (
            pc.assume_timezone(local, self.options.timezone, ambiguous=end, nonexistent=end)
            for end in ("earliest", "latest")
        )
        refuse(pc.not_equal(first, last), "that a clock change skips or repeats", "Write it with its UTC offset.")
        return first.cast(self.type)


def _is_code(number: int) -> bool:
    _, period = date_text.year_and_period(str(number)) or (0, 0)
    return 1 <= period <= {5: 4, 7: 366}.get(len(str(number)), 53)


def _totals(text: pa.Array) -> list[Answer]:
    return [{"totals": "drop"}] if count(matches(text, TOTAL)) else []


def _whole(numbers: Cells) -> Cells:
    broken = pc.or_(pc.not_equal(numbers, pc.floor(numbers)), pc.greater(pc.abs(numbers), 2.0**62))
    if count(broken) and _mostly(matches(numbers.cast(pa.string()), _SERIAL)):
        raise BadCells(broken, _SERIAL_CAUSE, _NAME_FORMAT, _SERIALS)
    refuse(broken, "that is neither a date nor a whole number", "Write times as dates or as whole numbers.")
    return numbers.cast(pa.int64(), safe=False)


def as_clocks(cells: Cells) -> Cells:
    """Times of day as durations since midnight."""
    cells = plain(cells)
    if pa.types.is_time(cells.type):
        cells = cells.cast(pa.time64("us"), safe=False).cast(pa.int64()).cast(DURATION)
    return per_distinct(cells, _parse_clocks) if is_text(cells.type) else cells


def _parse_clocks(text: pa.Array) -> pa.Array:
    text = tidy(text)
    parts = pc.extract_regex(text, rf"(?i)^(?:0 days )?{_CLOCK}$")
    refuse(pc.and_(pc.is_valid(text), pc.is_null(parts)), "that is not a time of day", "Write it as 02:00:00.")
    return _clock(parts)
