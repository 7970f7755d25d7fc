"""Looking for columns in a table's header, and keeping track of those that are taken."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from aheadscore.blocks import Array
from aheadscore.columns.layouts import Layout, named_like
from aheadscore.columns.rules import CALENDAR, NOT_VALUES, USUAL_NAMES, WEAK_NAMES
from aheadscore.errors import Answer, Doubt, InputError, did_you_mean, listing
from aheadscore.options import Options
from aheadscore.read.base import Kind, Source, Window, column_key
from aheadscore.read.cells import label_text

_PERIOD = r"(.*[_ ])?(date|day|week|month|quarter|year|period)([_ ](start|end|ending|id|no))?"
_DATE_AS_NUMBER = re.compile(r"[345]\d{4}|(19|20)\d\d(0[1-9]|1[0-2])([0-3]\d)?")


def match(columns: Sequence[str], name: str) -> str | None:
    """The column that a name means, whatever its case."""
    if name in columns:
        return name
    alike = [column for column in columns if column_key(column) == column_key(name)]
    return alike[0] if name and len(alike) == 1 else None


def quantity_of(model: str) -> str:
    """What a forecast's name says that it is of: `sales` for `sales_forecast`."""
    return re.sub(r"(?i)(?<=.)[_ ](forecast|pred|mean)$", "", model)


def numbers_among(cells: Iterable[object]) -> Array:
    """The numbers, read well enough to tell probabilities from incomes."""
    texts = pd.Series([str(cell).replace(",", ".") for cell in cells], dtype=object)
    return np.asarray(pd.to_numeric(texts, errors="coerce").dropna(), np.float64)


def are_probabilities(numbers: Array) -> bool:
    return bool(((numbers >= 0) & (numbers <= 1)).all())


class Header:
    """One table's columns. A column that is claimed for one part takes no other, unless an option says so."""

    def __init__(self, source: Source, options: Options, layouts: Sequence[Layout] = ()) -> None:
        self.source, self.options, self.layouts = source, options, layouts
        self.ignored = set(filter(None, map(self.match, options.ignore_cols or ())))
        self.claimed = set(self.ignored)
        self.set_aside = {self.match(name) for name in (*options.carried_cols, *(options.where or ()))}
        self.set_aside |= set(self.of_producer("other"))

    @property
    def listed(self) -> str:
        return f"{self.source.name}, whose columns are {listing(self.source.columns)}"

    def match(self, name: str | None) -> str | None:
        return None if name is None else match(self.source.columns, name)

    def as_typed(self, names: str | Sequence[str] | None) -> tuple[str, ...]:
        """The names in an option. The command line cuts a name at its commas, and this mends it."""
        if not names:
            return ()
        if isinstance(names, str):
            return (names,)
        whole = (c for c in self.source.columns if [part.strip() for part in c.split(",")] == list(names))
        return tuple(whole) or tuple(names)

    def require(self, name: str, option: str) -> str:
        if found := self.match(name):
            self.claimed.add(found)
            return found
        raise self.lacks(name, option)

    def lacks(self, name: str, option: str, other: Source | None = None) -> InputError:
        columns = self.source.columns
        elsewhere = f", and those of {other.name} are {listing(other.columns)}" if other else ""
        return InputError(
            f"{option} names {name!r}, but the columns of {self.source.name} are {listing(columns)}{elsewhere}."
            f"{did_you_mean(name, [*columns, *(other.columns if other else ())])}"
        )

    def claim(self, *columns: str | None) -> None:
        self.claimed.update(filter(None, columns))

    def of_producer(self, part: str) -> list[str]:
        patterns = [layout.names[part] for layout in self.layouts if part in layout.names]
        return named_like("|".join(patterns), self.source.columns) if patterns else []

    def by_name(self, part: str) -> list[str]:
        """The free columns with the producer's name for a part, or else with a usual one."""
        free = [column for column in self.source.columns if column not in self.claimed]
        usual = [column for column in free if column_key(column) in USUAL_NAMES.get(part, ())]
        own = [column for column in self.of_producer(part) if column in free]
        if part == "actual":  # producers that call it `target` also take `y`, and then a target is a feature
            return usual or [column for column in own if self.could_be_values(column)]
        if part == "time" and len(usual) > 1:  # a folder's date gives way to the files' own times
            in_files = [c for c in usual if c not in self.source.folder_keys and self.source.holds(c) == "dates"]
            usual = in_files if self.source.folder_keys.intersection(usual) and in_files else usual
        return own or usual

    def one_by_name(self, part: str) -> str | None:
        """The column, which is then claimed. Several are a doubt."""
        found = self.by_name(part)
        if len(found) > 1:
            together = [{"series_col": found}] if part == "series" else []
            raise self.several(part, found, [*together, *(self.naming(part, column, found) for column in found)])
        self.claim(*found)
        return next(iter(found), None)

    def several(self, part: str, found: Sequence[str], answers: Iterable[Answer]) -> Doubt:
        could = " or ".join(listing(found, most=5).rsplit(", ", 1)) if len(found) <= 5 else listing(found, most=4)
        finding = f"In {self.source.name}, {could} could be the {part}."
        return Doubt(finding, f"Name it with {part}_col=...", answers)

    def naming(self, part: str, column: str, rivals: Sequence[str]) -> Answer:
        """The answer that a column plays a part. If the other table has used up the option, its rivals are ignored."""
        if getattr(self.options, f"{part}_col") is None:
            return {f"{part}_col": column}
        return self.options.ignoring(*(rival for rival in rivals if rival != column))

    def weakly_named(self, part: str) -> str | None:
        found = [column for column in self.values() if column_key(column) == WEAK_NAMES[part]]
        return found[0] if len(found) == 1 and self.could_be_values(found[0]) else None

    def could_be_values(self, column: str) -> bool:
        """Whether it holds numbers or, for a classifier, labels. Words such as load only say what a row is of."""
        return self.options.task == "classification" or self.source.holds(column) == "numbers"

    def unused(self) -> list[str]:
        """The columns that play no part so far, and that no option names."""
        return [c for c in self.source.columns if c not in self.claimed and c not in self.set_aside]

    def values(self) -> list[str]:
        """The unused columns whose names allow them to hold forecasts or actuals."""
        apart = {*self.source.index, *self.source.lists}
        return [c for c in self.unused() if c not in apart and not NOT_VALUES.fullmatch(column_key(c))]

    def holding(self, columns: Iterable[str], *contents: str) -> list[str]:
        columns = list(columns)
        self.source.look_over(columns)
        return [column for column in columns if self.source.holds(column) in contents]

    def numbers(self, columns: Iterable[str]) -> list[str]:
        """Those that hold numbers. True and False are never a quantity, but may be a classifier's labels."""
        return self.holding(columns, "numbers", *(["flags"] if self.options.task == "classification" else []))

    def dates(self) -> list[str]:
        """The free columns of dates, with any that give segments, and numbers such as 202401 under Month."""
        segments = filter(None, map(self.match, self.options.by or ()))
        free = [column for column in dict.fromkeys([*self.unused(), *segments]) if column not in self.claimed]
        coded = (
            c
            for c in named_like(_PERIOD, free)
            if self.labels(c) and all(map(_DATE_AS_NUMBER.fullmatch, self.labels(c)))
        )
        found = {*self.holding(free, "dates"), *coded}
        return [column for column in free if column in found]

    def index_time(self, needed: bool) -> str | None:
        """The last index level, unless it may only number the rows, or is a part of a year."""
        index = self.source.index
        if len(index) > 1 and set(index) >= set(parts := self.calendar()) and index[-1] in parts:
            return None
        counts = index and (needed or len(index) > 1) and index[-1] in self.source.numeric
        return index[-1] if (self.source.dated_index or counts) and index[-1] not in self.claimed else None

    def calendar(self) -> list[str]:
        """The columns year and quarter, or year and month with any day and hour, if no week divides those further."""
        named = {column_key(column): column for column in self.source.columns if column not in self.claimed}
        for parts in ("year month day hour", "year month day", "year month", "year quarter"):
            if named.keys() >= set(parts.split()) and ("day" in parts or "week" not in named):
                return [named[part] for part in parts.split()]
        return []

    def time_in(self, columns: Sequence[str | None]) -> dict[str, Any]:
        """The fields of `Columns` for a time in one column, in a day and an hour, or in a year and its parts."""
        self.claim(*columns)
        first, *others = columns or [None]
        if not others or self.source.holds(str(first)) == "dates" or "date" in column_key(str(first)):
            return {"time": first, "hour": next(iter(others), None)}
        units = ["month", "day", "hour"][: len(others)]
        if len(others) == 1 and not (
            units := [unit for unit in CALENDAR[1:-2] if unit in column_key(str(others[0]))][:1]
        ):
            raise InputError(
                f"time_col names {listing(columns)}, but {first!r} holds no dates. Name a day and then its hour, or a "
                "year and then a column with quarter, month, week or period in its name."
            )
        parts = dict(zip(units, others, strict=True))
        return {"time": first, "hour": parts.pop("hour", None), "calendar": parts}

    def series(self, time: str | None) -> tuple[str, ...]:
        """The column with a series' usual name, or the index levels before the time."""
        named, index = self.one_by_name("series"), self.source.index
        ends_in_time = index and (time == index[-1] or (time in index and column_key(str(time)) == CALENDAR[0]))
        if ends_in_time and (named is None or named in index):
            levels = tuple(
                level for level in index[: index.index(str(time))] if level == named or level not in self.claimed
            )
            self.claim(*levels)
            return levels
        return (named,) if named else ()

    def distinct(self, wanted: Mapping[str, Kind], date: str | None, window: Window | None) -> pa.Table:
        """The different rows of some columns. A file's blank lines are passed over only if its dates are read too."""
        rows = self.source.distinct(wanted, window)
        if date and any(column.null_count for column in rows.columns):
            return self.source.distinct({**wanted, date: Kind.TIME}, window).select(list(wanted))
        return rows

    def labels(self, column: str) -> set[str]:
        """Some of a column's values, as text."""
        return {label_text(cell) for cell in self.source.examples(column).unique().to_pylist() if cell == cell}

    def some_numbers(self, column: str) -> Array:
        return numbers_among(self.labels(column))
