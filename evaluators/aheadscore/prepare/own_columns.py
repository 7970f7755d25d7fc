"""The user's own columns that options name: segments, weights, a baseline, and what their metrics read."""

from __future__ import annotations

from collections.abc import Sequence

from aheadscore.errors import InputError, did_you_mean, listing
from aheadscore.options import Options
from aheadscore.prepare.columns.header import match
from aheadscore.read.base import Kind, Source

LEVEL_SEPARATOR, TOP_LEVEL = "/", "total"


def find_own_columns(sources: Sequence[Source], has_actuals: bool, options: Options) -> tuple[dict[str, str], ...]:
    """For each table, how it spells the columns that are read from it: the forecasts', or else the actuals'."""
    found: tuple[dict[str, str], ...] = tuple({} for _ in sources)
    for name in options.carried_cols:
        holders = {i: spelled for i, source in enumerate(sources) if (spelled := match(source.columns, name))}
        if not holders:
            columns = list(dict.fromkeys(column for source in sources for column in source.columns))
            raise InputError(
                f"{_option_naming(name, options)} names {name!r}, but the columns are {listing(columns)}."
                f"{did_you_mean(name, columns)}"
            )
        values_series = name == options.weight_col and options.hierarchy is not None
        if has_actuals and len(holders) > 1 and not values_series:
            holders.pop(len(sources) - 1, None)
        for table, spelled in holders.items():
            found[table][name] = spelled
    return found


def kind_of(name: str, options: Options) -> Kind:
    """How a column is read. One that only a metric reads is numbers if it holds numbers."""
    if name in (options.weight_col, options.baseline_col):
        return Kind.NUMBER
    return Kind.ID if name in (options.by or ()) else Kind.LABEL


def upper_levels(options: Options, series: Sequence[str]) -> dict[str, list[int]]:
    """The levels above the table's own, by name: which of the series columns each keeps."""
    if options.hierarchy is not None and options.task == "classification":
        raise InputError("A hierarchy adds up forecasts, and a classifier's do not add. Use by=... for its segments.")
    levels: dict[frozenset[int], list[int]] = {}
    for level in options.hierarchy or ():
        spelled = [match(series, name) for name in level]
        if None in spelled:
            stranger = level[spelled.index(None)]
            raise InputError(
                f"A level of the hierarchy is made of series columns, which are {listing(series) or 'none'}, and "
                f"{stranger!r} is not one of them. Add it to them: series_col={[*series, stranger]!r}."
            )
        kept = list(dict.fromkeys(series.index(name) for name in spelled))
        levels.setdefault(frozenset(kept), kept)
    return {level_name([series[i] for i in kept]): kept for kept in levels.values() if len(kept) < len(series)}


def level_name(columns: Sequence[str]) -> str:
    return LEVEL_SEPARATOR.join(columns) or TOP_LEVEL


def _option_naming(name: str, options: Options) -> str:
    named = {"by": options.by or (), "weight_col": (options.weight_col,), "baseline_col": (options.baseline_col,)}
    return next((option for option, names in named.items() if name in names), "A metric")
