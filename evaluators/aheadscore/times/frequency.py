"""Working out the grid from the times that follow each other within a series."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from aheadscore.blocks import Array
from aheadscore.errors import Doubt, InputError
from aheadscore.times.grid import FIRST_WEEKDAY, LAST_WEEKDAY, Grid, Unit, parse_freq
from aheadscore.times.times import DAY, HOUR, MONDAY, NULL, SATURDAY, Times

STRAY_SHARE = 0.1
"""Up to this share of gaps may break a pattern before it counts as no pattern. Such times are refused, not fitted."""
ODDS = 30
"""How unlikely a pattern must be to arise by chance before strays are held against it."""
SPARSEST = 12
"""A quarter of the gaps must be at most this many samples long."""
FEW_GAPS = 4
USUAL_COUNTS = {"day": (1, 7, 14), "month": (1, 3, 6, 12, 60, 120)}


class UnknownFrequency(Doubt):
    """The times do not show their grid."""


@dataclass(frozen=True)
class Spacing:
    """What the tables show of their grid, all on one kind of clock."""

    times: Times
    """Distinct times, rising."""
    earlier: Times
    later: Times
    """The distinct pairs of times that are neighbours in some series."""
    origins: Times

    @classmethod
    def of(cls, columns: Sequence[tuple[Array, Times, Times | None]], zone: str | None) -> Spacing:
        """From some tables' series, times and origins."""
        kind = "zoned" if any(times.kind == "zoned" for _, times, _ in columns) else columns[0][1].kind
        on_clock = Times.instants if kind == "zoned" else Times.wall
        ranks, distinct = pd.factorize(np.concatenate([on_clock(times, zone) for _, times, _ in columns]), sort=True)
        count = np.int64(max(len(distinct), 1))
        series = np.concatenate([codes for codes, _, _ in columns])
        series, ranks = np.divmod(np.sort(pd.unique(series * count + ranks)), count)
        earlier, later = np.divmod(pd.unique((ranks[:-1] * count + ranks[1:])[series[1:] == series[:-1]]), count)
        origins = np.concatenate([distinct[:0], *(pd.unique(on_clock(own, zone)) for _, _, own in columns if own)])
        found = distinct, distinct[earlier], distinct[later], origins[origins != NULL]
        return cls(*(Times(values, kind, zone) for values in found))

    @classmethod
    def merge(cls, several: Sequence[Spacing]) -> Spacing:
        first, *others = several = [spacing for spacing in several if len(spacing.times)] or several[:1]
        if not others:
            return first
        times, earlier, later, origins = (
            np.concatenate([getattr(spacing, name).values for spacing in several]) for name in vars(first)
        )
        pairs = pd.DataFrame({"earlier": earlier, "later": later}).drop_duplicates().to_numpy().T
        found = np.unique(times), *pairs, np.unique(origins)
        return cls(*(replace(first.times, values=values) for values in found))

    @property
    def elapsed(self) -> Array:
        """The time between each pair of neighbours."""
        return self.later.values - self.earlier.values


def grid_if_any(spacing: Spacing, freq: int | str | None, zone: str | None, partial: bool = False) -> Grid | None:
    """As `settle_grid`, but None where there are no times or they leave doubt."""
    try:
        return settle_grid(spacing, freq, zone, partial) if len(spacing.times) else None
    except UnknownFrequency:
        return None


def settle_grid(spacing: Spacing, freq: int | str | None, zone: str | None, partial: bool = False) -> Grid:
    """The coarsest grid that holds the times, strays apart. With `partial` evidence, doubt raises too."""
    integers = spacing.times.kind == "integer"
    if freq is not None:
        unit, count = parse_freq(freq)
        if integers != (unit == "integer"):
            held, fitting = ("integers or row order", "1") if integers else ("dates", "'D'")
            raise InputError(f"freq={freq!r} does not fit times that are {held}. Use one such as freq={fitting}.")
        grid = _best_fit((replace(grid, count=count) for grid in _variants(unit, spacing, zone)), spacing)
    elif integers:
        grid = _integer_grid(spacing, partial)
    elif len(spacing.later):
        grid = _calendar_grid(spacing, zone, partial)
    elif partial:
        raise UnknownFrequency
    else:
        grid = Grid("unknown", zone=zone)
    phases, counts = np.unique(grid.positions(spacing.times) % grid.width, return_counts=True)
    return replace(grid, phase=int(phases[counts.argmax()]))


def _integer_grid(spacing: Spacing, partial: bool) -> Grid:
    values = np.union1d(spacing.times.values, spacing.origins.values)
    gaps = np.diff(values)
    if len(gaps) < 2:  # any two numbers share a stride
        if partial:
            raise UnknownFrequency
        return Grid("integer")
    stride = _stride(gaps, most_strays=2)
    are_years = stride % 5 == 0 and 1_500 <= values[len(values) // 2] <= 2_300  # of which one may be mistyped
    return Grid("integer", stride if are_years else int(np.gcd.reduce(gaps)))


def _calendar_grid(spacing: Spacing, zone: str | None, partial: bool) -> Grid:
    elapsed = spacing.elapsed
    units: tuple[tuple[Unit, int, int], ...] = (("month", 25 * DAY, 30), ("day", 22 * HOUR, 24))
    for unit, shortest, odds in units:
        if 2 * np.count_nonzero(elapsed < shortest) > len(elapsed):
            continue
        grid = _best_fit(_variants(unit, spacing, zone), spacing)
        gaps = _gaps(grid, spacing)
        whole = (gaps % grid.width == 0) & (gaps > 0)
        if whole.all() or _only_strays(whole, odds):
            grid = _with_count(grid, gaps[whole], spacing, partial)
            is_business = (unit, grid.count) == ("day", 1) and _skips_weekends(spacing, grid.zone, partial)
            return replace(grid, unit="business") if is_business else grid
    return _with_count(Grid("elapsed", 1, zone), elapsed, spacing, partial)


def _with_count(unit: Grid, gaps: Array, spacing: Spacing, partial: bool) -> Grid:
    """From a few gaps an odd stride is more likely a choice of horizons, such as 1 and 7 days: origins tell."""
    gaps = gaps // unit.width
    count = _stride(gaps)
    is_usual = DAY % count == 0 if unit.unit == "elapsed" else count in USUAL_COUNTS[unit.unit]
    if not is_usual and len(gaps) < FEW_GAPS:
        if partial:
            raise UnknownFrequency
        leads = _leads(unit, spacing)
        count = int(np.gcd.reduce(leads[leads % unit.width == 0] // unit.width, initial=count))
        gaps = np.concatenate([gaps, abs(leads) // unit.width])
    if np.quantile(gaps, 0.25, method="lower") > SPARSEST * count:
        raise UnknownFrequency(
            "The times are too irregular to show a frequency. Put them on a regular grid, or name one with freq=..."
        )
    return replace(unit, count=count)


def _variants(unit: Unit, spacing: Spacing, zone: str | None) -> Iterator[Grid]:
    """The grids of one unit, likeliest first. Days stamped at UTC midnight stay days when shown in another zone."""
    in_utc = spacing.times.kind == "zoned" and unit != "elapsed"
    for candidate in dict.fromkeys([zone, "UTC"] if in_utc else [zone]):
        for month_day in (31, 30, 29, 28, FIRST_WEEKDAY, LAST_WEEKDAY) if unit == "month" else (31,):
            yield Grid(unit, 1, candidate, month_day)


def _best_fit(grids: Iterable[Grid], spacing: Spacing) -> Grid:
    """The first grid that holds the most times and, among those, the origins too."""
    misfits = {}
    for grid in grids:
        misfits[grid] = np.count_nonzero(_gaps(grid, spacing) % grid.width), (_leads(grid, spacing) % grid.width).any()
        if not any(misfits[grid]):
            break
    return min(misfits, key=misfits.__getitem__)


def _gaps(grid: Grid, spacing: Spacing) -> Array:
    return grid.positions(spacing.later) - grid.positions(spacing.earlier)


def _leads(grid: Grid, spacing: Spacing) -> Array:
    """From each origin to the first time."""
    return grid.positions(spacing.times[:1]) - grid.positions(spacing.origins)


def _only_strays(fits: Array, odds: float, most_strays: float | None = None) -> bool:
    """Whether so many gaps fit a pattern, each against the odds, that the others must be mistakes."""
    fitting = int(np.count_nonzero(fits))
    strays = len(fits) - fitting
    few = strays <= (most_strays or max(2, STRAY_SHARE * len(fits))) and fitting >= max(strays, 2)
    return few and bool(fitting * np.log(odds) >= np.log(ODDS))


def _stride(gaps: Array, most_strays: int | None = None) -> int:
    common = int(np.gcd.reduce(gaps))
    sizes, counts = np.unique(gaps, return_counts=True)
    usual = int(sizes[counts.argmax()])
    return usual if _only_strays(gaps % usual == 0, usual / common, most_strays) else common


def weekdays_elsewhere(spacing: Spacing, grid: Grid) -> bool:
    """Whether days with a time zone would be business days in another, as Berlin's midnights are in UTC."""
    clock = grid.phase % DAY
    if (grid.unit, grid.count, spacing.times.kind) != ("day", 1, "zoned") or not clock:
        return False
    days = Times(spacing.times.wall(grid.zone) + (DAY if clock >= 10 * HOUR else -DAY), "naive")
    return _skips_weekends(replace(spacing, times=days, origins=days[:0]), None, partial=False)


def _skips_weekends(spacing: Spacing, zone: str | None, partial: bool) -> bool:
    days = np.unique(spacing.times.wall(zone) // DAY)
    weekdays = np.is_busday(days.astype("datetime64[D]"))
    known = np.union1d(days, spacing.origins.wall(zone) // DAY)
    mondays = days[days % 7 == MONDAY]
    crossed = np.isin(mondays - 3, known) & ~np.isin(mondays - 2, days) & ~np.isin(mondays - 1, days)
    crossings, strays = int(crossed.sum()), int((~weekdays).sum())
    if strays:
        has_whole_weekend = np.isin(days[days % 7 == SATURDAY] + 1, days).any()
        return crossings >= 2 and strays <= max(1, crossings // 20) and not has_whole_weekend
    if partial and not crossings:
        raise UnknownFrequency
    return bool(crossings)
