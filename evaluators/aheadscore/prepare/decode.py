"""From Arrow tables to a batch of arrays."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from numbers import Real

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aheadscore.blocks import Array
from aheadscore.errors import InputError, listing
from aheadscore.options import MAX_HORIZON, Options
from aheadscore.prepare import row_checks
from aheadscore.prepare.batch import NO_STEP, Forecasts, Observations, SeriesBatch
from aheadscore.prepare.columns import Columns
from aheadscore.prepare.draws import as_matrix, summarise
from aheadscore.prepare.labels import decode_classes, decode_samples
from aheadscore.prepare.series import encode_series
from aheadscore.prepare.times import NULL, Times, as_array
from aheadscore.read.base import Kind, is_numeric
from aheadscore.read.text import conform


@dataclass(frozen=True)
class Reading:
    """How a call's tables are to be read: all that is known before any row is."""

    options: Options
    forecasts: tuple[Columns, ...]
    """One for each model."""
    actuals: Columns | None
    table_of: tuple[int, ...]
    """Which table each model is in. Models of one table follow each other."""
    own_columns: tuple[Mapping[str, str], ...]
    """For each table, which of the columns that the options name it has, and how it spells them."""
    extra: tuple[str, ...] = ()

    @property
    def freq(self) -> int | str | None:
        """The frequency, where it need not be found from the times."""
        return self.forecasts[0].period if self.options.freq is None else self.options.freq

    @property
    def roles(self) -> tuple[Columns, ...]:
        """One for each table: those of forecasts, then that of actuals."""
        firsts = tuple(self.forecasts[self.table_of.index(table)] for table in dict.fromkeys(self.table_of))
        return firsts if self.actuals is None else (*firsts, self.actuals)


def decode(tables: Sequence[pa.Table], reading: Reading) -> SeriesBatch:
    """A batch from tables of whole series: those of forecasts, then that of actuals if there is one."""
    codes, ids = _series(tables, reading)
    labels: set[str] = set()
    actuals = None
    if reading.actuals is not None:
        table, series = tables[-1], codes[-1]
        if ids.num_columns and series.max(initial=0) >= ids.num_rows:
            wanted = series < ids.num_rows
            valued = {reading.actuals.time, reading.actuals.actual, *reading.own_columns[-1].values()}
            table = table.select([name for name in table.column_names if name in valued]).filter(wanted)
            series = series[wanted]
        actuals = _observations(table, series, -1, reading, labels)
    shared = {i: _shared_rows(tables[i], codes[i], i, reading, labels) for i in dict.fromkeys(reading.table_of)}
    if actuals is not None and reading.forecasts[0].time is None:  # in row order, the actuals come first
        history = np.bincount(actuals.series, minlength=max(ids.num_rows, 1))
        actuals = replace(actuals, time=Times(actuals.time.values - history[actuals.series], "integer"))
    keys = SeriesBatch(ids, tuple(shared.values()), actuals)
    _check_clocks(keys, reading)
    for rows, stored, roles in zip(keys.tables, tables, reading.roles, strict=True):
        if roles.time and stored[roles.time].null_count:
            row_checks.times_are_given(keys, rows, roles.time)

    shared = {i: with_train_end(rows, reading.options) for i, rows in shared.items()}
    models = zip(reading.table_of, reading.forecasts, strict=True)
    forecasts = tuple(_with_model(shared[i], tables[i], roles, reading.options, labels) for i, roles in models)
    batch = SeriesBatch(ids, forecasts, actuals, frozenset(labels), 0 if actuals is None else tables[-1].num_rows)
    _check_values(batch, reading)
    return batch


def _series(tables: Sequence[pa.Table], reading: Reading) -> tuple[list[Array], pa.Table]:
    """Each table's codes, and the ids of the series that have forecasts; any higher code has only actuals."""
    keyed = [(table, roles) for table, roles in zip(tables, reading.roles, strict=True) if roles.series]
    nameless = [np.zeros(table.num_rows, np.int32) for table in tables]
    if not keyed:
        return nameless, pa.table({})
    names = keyed[0][1].series
    if any(len(roles.series) != len(names) for _, roles in keyed):
        raise InputError(f"Series are told apart by {listing(names)} in only one of the tables. Use the same in both.")
    codes, ids = encode_series([[table[name] for name in roles.series] for table, roles in keyed], names)
    if len(keyed) == len(tables):
        used = max(int(series.max(initial=-1)) for series in codes[: reading.table_of[-1] + 1]) + 1
        return codes, ids.slice(0, used)
    if ids.num_rows > 1:
        raise InputError(
            f"One table holds {ids.num_rows:,} series in {listing(names)}, and another has no series column. "
            "Give that column one name in both tables, and pass it as series_col=..."
        )
    return nameless, ids if ids.num_rows else pa.table({})


def _observations(table: pa.Table, series: Array, number: int, reading: Reading, labels: set[str]) -> Observations:
    roles, options = reading.roles[number], reading.options
    if roles.time is None:
        time = Times(pd.Series(series).groupby(series).cumcount().to_numpy(np.int64) + 1, "integer")
    else:
        time = Times.of(table[roles.time], roles.time)
    actual = None
    if roles.actual is not None and options.task == "forecasting":
        actual = as_numbers(_numeric_actuals(table[roles.actual], roles.actual, options))
    elif roles.actual is not None:
        actual, met = decode_classes(table[roles.actual], options.positive)
        labels |= met
    own = {name: table[spelled] for name, spelled in reading.own_columns[number].items()}
    return Observations(series, time, actual, columns=own)


def _numeric_actuals(column: pa.ChunkedArray, name: str, options: Options) -> pa.ChunkedArray:
    if is_numeric(column.type) and not pa.types.is_boolean(column.type):
        return column
    labels = pc.unique(column).drop_null().to_pylist()
    if 0 < len(labels) <= 2 and not any(str(label).strip("-+ ")[:1].isdigit() for label in labels):
        raise InputError(
            f"The actuals in {name!r} are labels ({listing(sorted(labels))}), not numbers. "
            "To score a classifier, pass task='classification'."
        )
    return conform(column, Kind.NUMBER, name, options)


def _shared_rows(table: pa.Table, series: Array, number: int, reading: Reading, labels: set[str]) -> Forecasts:
    """All that the models of one table have in common."""
    roles, options = reading.roles[number], reading.options
    base = _observations(table, series, number, reading, labels)
    in_sample, sample_codes = None, frozenset[str]()
    if roles.sample is not None:
        coded = any(layout.coded_samples for layout in roles.layouts)
        in_sample, sample_codes = decode_samples(table[roles.sample], roles.sample, options, coded)
    return Forecasts(
        series,
        base.time,
        base.actual,
        origin=_origins(table, roles),
        step=None if roles.step is None else _steps(table[roles.step], roles.step),
        in_sample=in_sample,
        columns=base.columns,
        extra={name: table[name] for name in reading.extra if name in table.column_names},
        sample_codes=sample_codes,
    )


def _with_model(rows: Forecasts, table: pa.Table, roles: Columns, options: Options, labels: set[str]) -> Forecasts:
    if roles.draws is not None:
        draws = as_matrix(table[roles.draws])
        median, spread = summarise(draws)
        rows = replace(rows, forecast=median, draws=draws, draw_spread=spread)
    if roles.forecast is not None and options.task == "classification" and not is_numeric(table[roles.forecast].type):
        forecast, met = decode_classes(table[roles.forecast], options.positive)
        labels |= met
        rows = replace(rows, forecast=forecast, labelled=True)
    elif roles.forecast is not None:
        rows = replace(rows, forecast=as_numbers(table[roles.forecast]))
    return replace(rows, quantiles={level: as_numbers(table[name]) for level, name in roles.quantiles.items()})


def as_numbers(column: pa.ChunkedArray) -> Array:
    if pa.types.is_decimal(column.type):  # through text, which rounds as a reader of the same digits would
        column = column.cast(pa.string())
    return as_array(column.cast(pa.float64(), safe=False))


def _origins(table: pa.Table, roles: Columns) -> Times | None:
    if roles.origin is None or table[roles.origin].null_count == table.num_rows > 0:
        return None
    origin = Times.of(table[roles.origin], roles.origin)
    if roles.origin_clock is None:
        return origin
    clock = table[roles.origin_clock].cast(pa.duration("us")).cast(pa.int64()).fill_null(0).to_numpy()
    return replace(origin, values=np.where(origin.values == NULL, NULL, origin.values + clock))


def _steps(column: pa.ChunkedArray, name: str) -> Array:
    """Steps as int32. Those past the limit stay past it."""
    if pa.types.is_signed_integer(column.type) and not column.null_count:
        return np.clip(column.to_numpy(), -MAX_HORIZON, np.int64(MAX_HORIZON + 1)).astype(np.int32)
    steps = np.clip(as_numbers(column), -MAX_HORIZON, MAX_HORIZON + 1)
    if len(broken := steps[steps % 1 > 0]):
        raise InputError(f"The steps in {name!r} must be whole numbers of samples, unlike {broken.min():g}.")
    return np.where(np.isnan(steps), NO_STEP, steps).astype(np.int32)


def _check_clocks(batch: SeriesBatch, reading: Reading) -> None:
    kinds = {}
    for table, roles in zip(batch.tables, reading.roles, strict=True):
        where = "forecasts" if isinstance(table, Forecasts) else "actuals"
        for name, times in ((roles.time, table.time), (roles.origin, getattr(table, "origin", None))):
            if times is not None and len(times):
                kinds[times.kind] = f"{name!r} in the {where}"
    if "integer" in kinds and len(kinds) > 1:
        dated = kinds.get("naive") or kinds["zoned"]
        raise InputError(f"{kinds['integer']} holds integers but {dated} holds dates. Use one kind of time throughout.")
    if len(kinds) > 1 and reading.options.timezone is None:
        raise InputError(
            f"{kinds['zoned']} has a time zone but {kinds['naive']} has none. "
            "Say which zone the times without one are in: timezone='Europe/Berlin'."
        )


def _check_values(batch: SeriesBatch, reading: Reading) -> None:
    for rows, roles in zip(batch.tables, reading.roles, strict=True):
        row_checks.values_are_finite(batch, rows, {roles.actual: rows.actual})
    for model, roles in zip(batch.forecasts, reading.forecasts, strict=True):
        columns = {roles.draws: model.draw_spread} | ({roles.forecast: model.forecast} if roles.forecast else {})
        columns |= {roles.quantiles[level]: values for level, values in model.quantiles.items()}
        row_checks.values_are_finite(batch, model, columns)


def with_train_end(table: Forecasts, options: Options) -> Forecasts:
    if options.train_end is None or table.in_sample is not None or not len(table):
        return table
    end = _train_end(options)
    if (end.kind == "integer") != (table.time.kind == "integer"):
        held = "integers" if table.time.kind == "integer" else "dates"
        raise InputError(f"train_end={options.train_end!r} does not fit times that are {held}.")
    if end.kind == table.time.kind:
        return replace(table, in_sample=table.time.values <= end.values[0], sample_codes=frozenset())
    zone = options.timezone or table.time.zone
    if zone is None:
        raise InputError("train_end has a time zone but the times have none. Say which they are in: timezone='UTC'.")
    return replace(table, in_sample=table.time.wall(zone) <= end.wall(zone)[0], sample_codes=frozenset())


def _train_end(options: Options) -> Times:
    value = options.train_end
    if isinstance(value, pd.Period):
        value = value.end_time.floor("us")
    elif isinstance(value, np.datetime64):
        value = pd.Timestamp(value)
    if not isinstance(value, str | date | Real) or pd.isna(value):
        raise InputError(f"train_end={value!r} is not a time. Give a date such as '2024-03-31', or an integer.")
    column = conform(pa.chunked_array([pa.array([value])]), Kind.TIME, "train_end", options)
    return Times.of(column, "train_end")
