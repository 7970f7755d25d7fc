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
from aheadscore.prepare.identities import Identities, of_forecasts
from aheadscore.prepare.labels import count_classes, decode_classes, decode_samples
from aheadscore.prepare.numbering import turns
from aheadscore.prepare.times import NULL, Times, as_array
from aheadscore.prepare.vintages import rank_vintages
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

    @property
    def first_step(self) -> int:
        return 1 if self.options.first_step is None else self.options.first_step

    @property
    def timed_by_steps(self) -> bool:
        """Whether times are to be worked out from origins and steps."""
        return any(roles.time is None and roles.origin for roles in self.forecasts)

    @property
    def needs_no_grid(self) -> bool:
        """A classifier's rows that say nothing of a horizon need none."""
        stepped = any(roles.origin or roles.step or self.steps_of(roles) for roles in self.forecasts)
        return self.options.task == "classification" and not stepped

    def steps_of(self, roles: Columns) -> str | None:
        """How to count steps for rows with neither origin nor step: as the caller says, or the table's producer."""
        implied = (layout.steps for layout in roles.layouts if layout.steps and not (roles.origin or roles.step))
        return self.options.steps or next(implied, None)


def decode(tables: Sequence[pa.Table], reading: Reading) -> SeriesBatch:
    """A batch from tables of whole series: those of forecasts, then that of actuals if there is one."""
    _check_id_col(reading)
    given = tables[-1]
    identities = Identities(tables, reading.roles, reading.actuals)
    codes, ids, lacking = identities.series()
    events, folds = identities.events(), identities.folds()
    labels: set[str] = set()
    actuals = None
    if reading.actuals is not None:
        wanted = of_forecasts(codes, ids, events)
        table, series, event = given, codes[-1], events[-1]
        if wanted is not None:
            roles = reading.actuals
            valued = {roles.time, roles.actual, roles.vintage, *reading.own_columns[-1].values()}
            table = table.select([name for name in table.column_names if name in valued]).filter(wanted)
            series, event = series[wanted], None if event is None else event[wanted]
        tables, actuals = [*tables[:-1], table], replace(_observations(table, series, -1, reading, labels), event=event)
    shared = {
        i: replace(_shared_rows(tables[i], codes[i], i, reading, labels), event=events[i], fold=folds[i])
        for i in dict.fromkeys(reading.table_of)
    }
    if actuals is not None and not (reading.forecasts[0].time or reading.timed_by_steps or reading.roles[-1].id):
        history = np.bincount(actuals.series, minlength=max(ids.num_rows, 1))  # in row order, the actuals come first
        actuals = replace(actuals, time=Times(actuals.time.values - history[actuals.series], "integer"))
    keys = SeriesBatch(ids, tuple(shared.values()), actuals)
    _check_clocks(keys, reading)
    for rows, stored, roles in zip(keys.tables, tables, reading.roles, strict=True):
        dated = None if rows is actuals and roles.id else roles.time or roles.origin
        if dated and stored[dated].null_count:
            row_checks.times_are_given(keys, rows, dated)

    shared = {i: with_train_end(rows, reading.options) for i, rows in shared.items()}
    models = zip(reading.table_of, reading.forecasts, strict=True)
    batch = SeriesBatch(
        ids,
        tuple(_with_model(shared[i], tables[i], roles, reading.options, labels) for i, roles in models),
        actuals,
        frozenset(labels),
        0 if actuals is None else given.num_rows,
        classes=_classes(tables[-1], labels, reading),
        without_actuals=lacking,
        actuals_end=_actuals_end(given, reading),
        labels_have_series=reading.actuals is not None and bool(reading.actuals.series),
    )
    _check_values(batch, reading)
    return batch


def _classes(table: pa.Table, labels: set[str], reading: Reading) -> dict[object, int]:
    """From the table whose actuals count. 0 and 1 are never the odd label out, so they need no counting."""
    if labels <= {"0", "1"} and reading.options.positive is None:
        return dict.fromkeys(map(int, labels), 1)
    column = reading.roles[-1].actual
    return count_classes(table[column]) if column and labels else {}


def _actuals_end(table: pa.Table, reading: Reading) -> Times | None:
    if not (reading.options.absent and reading.actuals and reading.actuals.time and table.num_rows):
        return None
    times = Times.of(table[reading.actuals.time], reading.actuals.time)
    return times[[times.values.argmax()]]


def _observations(table: pa.Table, series: Array, number: int, reading: Reading, labels: set[str]) -> Observations:
    roles, options = reading.roles[number], reading.options
    if roles.time is not None:
        time = Times.of(table[roles.time], roles.time)
    elif roles.origin is not None:
        time = _origins(table, roles) or Times.of(table[roles.origin], roles.origin)
    else:
        time = Times(turns(series).astype(np.int64) + 1, "integer")
    actual = None
    if roles.actual is not None and options.task == "forecasting":
        actual = as_numbers(_numeric_actuals(table[roles.actual], roles.actual, options))
    elif roles.actual is not None:
        actual, met = decode_classes(table[roles.actual], options.positive)
        labels |= met
    own = {name: table[spelled] for name, spelled in reading.own_columns[number].items()}
    vintage = None if roles.vintage is None else rank_vintages(table[roles.vintage], roles.vintage)
    return Observations(series, time, actual, columns=own, vintage=vintage)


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
        step=None if roles.step is None else _steps(table[roles.step], roles.step, reading.first_step),
        in_sample=in_sample,
        columns=base.columns,
        extra={name: table[name] for name in reading.extra if name in table.column_names},
        sample_codes=sample_codes,
        vintage=base.vintage,
        timed_by_steps=roles.time is None and roles.origin is not None,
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
        rows = replace(rows, forecast=_point_forecasts(table[roles.forecast], options.threshold))
    return replace(rows, quantiles={level: as_numbers(table[name]) for level, name in roles.quantiles.items()})


def _point_forecasts(column: pa.ChunkedArray, threshold: float | None) -> Array:
    """In 32 bits 0.7 is 0.69999999, and such a score must still reach a threshold of 0.7."""
    values = as_numbers(column)
    if threshold is None or not pa.types.is_float32(column.type):
        return values
    return np.where(values == float(np.float32(threshold)), threshold, values)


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


def _steps(column: pa.ChunkedArray, name: str, first_step: int) -> Array:
    """Steps from 1, as int32. Those past the limit stay past it."""
    if pa.types.is_signed_integer(column.type) and not column.null_count and first_step == 1:
        return np.clip(column.to_numpy(), -MAX_HORIZON, np.int64(MAX_HORIZON + 1)).astype(np.int32)
    steps = np.clip(as_numbers(column) + (1 - first_step), -MAX_HORIZON, MAX_HORIZON + 1)
    if len(broken := steps[steps % 1 > 0]):
        raise InputError(
            f"The steps in {name!r} must be whole numbers of samples, unlike {broken.min() + first_step - 1:g}."
        )
    return np.where(np.isnan(steps), NO_STEP, steps).astype(np.int32)


def _check_id_col(reading: Reading) -> None:
    if (name := reading.options.id_col) and not reading.needs_no_grid:
        raise InputError(
            "id_col identifies a classifier's events, which have task='classification' and no origin, step or steps. "
            f"If {name!r} tells series apart, pass series_col={name!r} instead."
        )


def _check_clocks(batch: SeriesBatch, reading: Reading) -> None:
    kinds = {}
    for table, roles in zip(batch.tables, reading.roles, strict=True):
        where = "forecasts" if isinstance(table, Forecasts) else "actuals"
        if where == "actuals" and roles.id:  # labels that are joined by id need no time
            continue
        for name, times in ((roles.time or roles.origin, table.time), (roles.origin, getattr(table, "origin", None))):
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
