"""Looking for columns in a table's header, and keeping track of those that are taken."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from aheadscore.blocks import Array
from aheadscore.columns.layouts import Layout, named_like
from aheadscore.errors import InputError, did_you_mean, listing
from aheadscore.options import Options
from aheadscore.read.base import Kind, Source, Window, column_key
from aheadscore.read.cells import label_text

USUAL_NAMES = {
    "series": ("series", "unique_id", "item_id", "series_id"),
    "time": ("time", "timestamp", "ds", "date"),
    "origin": ("origin", "cutoff", "date_from"),
    "step": ("step", "samples_ahead", "h"),
    "actual": ("actual", "y"),
    "forecast": ("forecast", "yhat", "prediction"),
    "sample": ("sample", "forecast_type"),
    "model": ("model", ".model"),
    "fold": ("fold",),
    "draws": ("draws",),
}
# A budget is a target too, and a feature can be a mean. These are taken only when no other column could be meant.
DOUBTFUL_NAMES = {"actual": "target", "forecast": "mean"}
NAMES = USUAL_NAMES | {part: (*USUAL_NAMES[part], name) for part, name in DOUBTFUL_NAMES.items()}
# Numbers that say which row this is. They are neither forecasts nor actuals.
NOT_VALUES = re.compile(
    r"step|samples_ahead|h|horizon|lead_?time|fold|\.?id|index|level_0|unnamed: 0|model_(version|index)"
    r"|quantile(_level)?|output_type_id|sample_id"
)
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
    """Read roughly: well enough to tell probabilities from incomes."""
    texts = pd.Series([str(cell).replace(",", ".") for cell in cells], dtype=object)
    return np.asarray(pd.to_numeric(texts, errors="coerce").dropna(), np.float64)


def are_probabilities(numbers: Array) -> bool:
    return bool(((numbers >= 0) & (numbers <= 1)).all())


class Header:
    """One table's columns. A column that is claimed for one part is not guessed for another."""

    def __init__(self, source: Source, options: Options, layouts: Sequence[Layout]) -> None:
        self.source, self.options, self.layouts = source, options, layouts
        self.claimed: set[str] = set()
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
        """The free columns with a usual name for a part, or else with the producer's."""
        free = [column for column in self.source.columns if column not in self.claimed]
        usual = [column for column in free if column_key(column) in USUAL_NAMES.get(part, ())]
        own = [column for column in self.of_producer(part) if column in free]
        return usual or [column for column in own if part != "actual" or not self._names_the_quantity(column)]

    def _names_the_quantity(self, column: str) -> bool:
        """A `target` may hold words, such as load and wind, and then says what each row is of."""
        if column in self.source.numeric or self.options.task != "forecasting":
            return False
        return bool(self.first_labels(column)) and not len(self.first_numbers(column))

    def one_by_name(self, part: str) -> str | None:
        """Claims it. Several are an error, but a folder's date gives way to the files' own times."""
        found = self.by_name(part)
        own = [column for column in found if column not in self.source.folder_keys]
        if part == "time" and len(found) > len(own) == 1 and self.source.is_dated(own[0]):
            found = own
        if len(found) > 1:
            raise self.several(part, found)
        self.claim(*found)
        return next(iter(found), None)

    def several(self, part: str, found: Sequence[str]) -> InputError:
        fix = f"Say which: {part}_col={found[0]!r}."
        if part == "time" and len(found) == 2 and len(days := list(filter(self.source.is_dated, found))) == 1:
            (hour,) = set(found) - set(days)
            fix = f"If they are a day and its hour, name both: time_col={[days[0], hour]!r}. Otherwise name one."
        return InputError(f"Several columns of {self.source.name} could be the {part}: {listing(found)}. {fix}")

    def doubtful(self, part: str) -> str | None:
        """The free column with the doubtful name of a part."""
        found = [column for column in self.values() if column_key(column) == DOUBTFUL_NAMES[part]]
        return found[0] if len(found) == 1 else None

    def unused(self) -> list[str]:
        """The columns that play no part so far, and that no option names."""
        return [c for c in self.source.columns if c not in self.claimed and c not in self.set_aside]

    def values(self) -> list[str]:
        """The unused columns that could hold forecasts or actuals, as numbers or as labels."""
        apart = {*self.source.index, *self.source.lists}
        return [c for c in self.unused() if c not in apart and not NOT_VALUES.fullmatch(column_key(c))]

    def texts(self) -> list[str]:
        """The unused columns that hold neither numbers nor dates."""
        apart = self.source.numeric | self.source.lists
        return [column for column in self.unused() if column not in apart and not self.source.is_dated(column)]

    def dates(self) -> list[str]:
        """The columns of dates that could be the time. One that gives segments could."""
        free = [*self.unused(), *filter(None, map(self.match, self.options.by or ()))]
        return [c for c in dict.fromkeys(free) if c not in self.claimed and self._holds_dates(c)]

    def periods(self) -> list[str]:
        """The unused columns of numbers that are named after a stretch of time, such as Week."""
        return [column for column in named_like(_PERIOD, self.unused()) if column in self.source.numeric]

    def _holds_dates(self, column: str) -> bool:
        """Dates that lost their format count, under a name such as Month: 45306 or 202401."""
        if column not in self.source.numeric:
            return column not in self.source.lists and self.source.is_dated(column)
        labels = self.first_labels(column) if named_like(_PERIOD, [column]) else ()
        return bool(labels) and all(map(_DATE_AS_NUMBER.fullmatch, labels))

    def index_time(self, needed: bool) -> str | None:
        """The last index level, unless it may only number the rows."""
        index = self.source.index
        counts = index and (needed or len(index) > 1) and index[-1] in self.source.numeric
        return index[-1] if (self.source.dated_index or counts) and index[-1] not in self.claimed else None

    def series(self, time: str | None) -> tuple[str, ...]:
        """The column with a series' usual name, or the index levels before the time."""
        named, index = self.one_by_name("series"), self.source.index
        if index and time == index[-1] and (named is None or named in index):
            levels = tuple(level for level in index[:-1] if level == named or level not in self.claimed)
            self.claim(*levels)
            return levels
        return (named,) if named else ()

    def distinct(self, wanted: Mapping[str, Kind], date: str | None, window: Window | None) -> pa.Table:
        """The different rows of some columns. A file's blank lines are passed over only if its dates are read too."""
        rows = self.source.distinct(wanted, window)
        if date and any(column.null_count for column in rows.columns):
            return self.source.distinct({**wanted, date: Kind.TIME}, window).select(list(wanted))
        return rows

    def first_labels(self, column: str) -> set[str]:
        return {label_text(cell) for cell in self.source.head(column).to_pylist() if not pd.isna(cell)}

    def first_numbers(self, column: str) -> Array:
        return numbers_among(self.first_labels(column))

    def could_be_actuals(self, columns: Iterable[str], beside: str) -> list[str]:
        """Which columns hold what actuals do: numbers or, for a classifier, labels like those in `beside`."""
        if self.options.task == "forecasting":
            return [column for column in columns if column in self.source.numeric]
        labels = self.first_labels(beside) | {"0", "1"}
        return [column for column in columns if set() < self.first_labels(column) <= labels]

    def doubt_about_actual(self, target: str, others: Sequence[str]) -> InputError:
        return InputError(
            f"{target!r} in {self.source.name} may be a plan and not what happened, since {listing(others)} could be "
            f"that too. Say which column holds the actuals: actual_col={others[0]!r} or actual_col={target!r}."
        )
