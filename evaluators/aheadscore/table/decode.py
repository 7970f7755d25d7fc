"""The door: from stored tables of whole series to `Rows`. Cells are checked here, and trusted from here on."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from numbers import Real

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aheadscore.blocks import Array
from aheadscore.columns import Columns
from aheadscore.errors import Check, Doubt, InputError, listing
from aheadscore.options import Options
from aheadscore.read.base import Kind
from aheadscore.read.cells import UNREAD, as_numbers, as_text, is_numeric, pickable, without_views
from aheadscore.read.date_text import period_of
from aheadscore.read.text import conform
from aheadscore.table import checks, reshape, totals
from aheadscore.table.carried import LAG
from aheadscore.table.draws import as_matrix, with_draws
from aheadscore.table.facts import Facts
from aheadscore.table.ids import hashed_ids, series_codes, shared_codes
from aheadscore.table.input import Input
from aheadscore.table.labels import count_classes, decode_classes, decode_samples, rank_vintages
from aheadscore.table.numbering import count_of, turns
from aheadscore.table.rows import LINE, Batch, Model, Rows, as_steps
from aheadscore.times.times import DAY, NULL, Times


def decode(stored: Sequence[pa.Table], input: Input) -> tuple[Batch, Facts]:
    """The batch, and the facts that only the stored tables show."""
    return _Decoding(stored, input).batch()


class _Decoding:
    def __init__(self, stored: Sequence[pa.Table], input: Input) -> None:
        self._input, self._options = input, input.options
        self._tables = [stored[roles.source] for roles in input.roles]
        if any(roles.model or roles.hour or roles.calendar for roles in input.roles):
            self._tables = [
                reshape.as_stored_rows(*each, input.options) for each in zip(self._tables, input.roles, strict=True)
            ]
        if input.models[0].first_read and input.actuals and (name := input.actuals.id):
            labels = self._tables[-1]
            self._tables[-1] = labels.set_column(labels.column_names.index(name), name, hashed_ids(labels[name]))
        self._dropped = self._drop_totals()
        self._labels: set[str] = set()
        self._sample_codes: list[tuple[int, str]] = []

    def _drop_totals(self) -> int:
        """How many rows of forecasts were dropped. A line of totals is a doubt unless the option says what to do."""
        input, size = self._input, len(self._tables[0])
        if self._options.totals == "drop":
            for number, (table, roles) in enumerate(zip(self._tables, input.roles, strict=True)):
                whole = pickable(table)
                self._tables[number] = whole.filter(~totals.named_rows(whole, roles, input.total))
        elif self._options.totals is None and self._options.task == "forecasting":
            totals.refuse_lines(self._tables[0], input.roles[0])
        return size - len(self._tables[0])

    def batch(self) -> tuple[Batch, Facts]:
        input, tables = self._input, self._tables
        if input.by_day:
            self._check_ids()
        series, ids, lacking = series_codes(tables, input)
        events = shared_codes(tables, [roles.id for roles in input.roles], input.joins_by_id)
        folds = shared_codes(tables, [roles.fold for roles in input.roles])
        found = [
            self._keys(number, ids, *codes) for number, codes in enumerate(zip(series, events, folds, strict=True))
        ]
        for rows, table in zip(found, tables, strict=True):
            if UNREAD in table.column_names:
                checks.cells_were_read(rows, table[UNREAD])
        facts, actuals = Facts(without_actuals=lacking, dropped_totals=self._dropped), None
        if input.actuals is not None:
            given = found.pop()
            actuals = self._of_forecasts(given, found)
            ends = (input.actuals_ends or given.time.ends(),) if self._options.absent and len(given) else ()
            facts = replace(facts, actuals_given=len(given), actuals_kept=len(actuals), actuals_ends=ends)
        _check_clocks(Batch(tuple(found), actuals).tables, self._options)
        batch = Batch(tuple(map(self._with_models, found, input.side_by_side)), actuals)
        for rows in batch.tables:
            _check_values(rows, self._options)
        labels, codes = tuple(self._labels), tuple(self._sample_codes)
        return batch, replace(facts, labels=labels, classes=self._classes(), sample_codes=codes)

    def _check_ids(self) -> None:
        """Refuse empty ids before the series are numbered, so that their rows are known and can be set aside."""
        for number, roles in enumerate(self._input.roles):
            for name in filter(None, (*roles.series, roles.id)):
                if (empty := self._tables[number][name].is_null(nan_is_null=True).to_numpy()).any():
                    rows = self._keys(number, pa.table({}), np.zeros_like(empty, int), None, None)
                    checks.refuse(rows, empty, Check.EMPTY_SERIES, f"[has|have] no id in {name!r}", checks.FILL)

    def _keys(self, number: int, ids: pa.Table, series: Array, event: Array | None, fold: Array | None) -> Rows:
        """All of a table but its forecasts and actuals."""
        table, roles, options = self._tables[number], self._input.roles[number], self._options
        origin, in_sample = _origins(table, roles), None
        if dated := roles.time or roles.origin:
            time = origin if origin and roles.timed_by_steps else Times.of(table[dated], dated)
        else:
            time = Times(turns(series).astype(np.int64) + 1, "integer")
        if roles.sample is not None and options.train_end is None:
            coded = any(layout.coded_samples for layout in roles.layouts)
            in_sample, codes = decode_samples(table[roles.sample], roles.sample, options, coded)
            self._sample_codes += [(number, code) for code in codes]
        has_steps = roles.step is not None and not (roles.in_columns or roles.first_read)
        first_number = options.first_number - (options.gap or 0)
        extra = [name for name in self._input.extra if name in table.column_names and roles.has_forecasts]
        if roles.in_rows:
            extra.append(roles.in_rows.label)
        if roles.id and roles.has_forecasts:  # scored rows keep a hash of it
            extra.append(roles.id)
        return Rows(
            ids,
            series,
            time,
            origin=origin,
            step=_steps(table[roles.step], str(roles.step), first_number) if has_steps else None,
            in_sample=in_sample,
            fold=fold,
            event=event,
            vintage=None if roles.vintage is None else rank_vintages(table[roles.vintage], roles.vintage),
            columns={name: without_views(table[spelled]) for name, spelled in roles.own.items()},
            extra={name: without_views(table[name]) for name in extra},
            line=table[LINE].to_numpy() if LINE in table.column_names else None,
            roles=roles,
            number=number,
            of_classes=options.task == "classification",
        )

    def _of_forecasts(self, actuals: Rows, forecasts: Sequence[Rows]) -> Rows:
        """The actuals of the series and events that were forecast."""
        table, roles = self._tables[-1], actuals.roles
        wanted = actuals.series < actuals.series_count if count_of(actuals.series) > actuals.series_count else None
        if actuals.event is not None:
            forecast = actuals.event < max(count_of(rows.event) for rows in forecasts if rows.event is not None)
            wanted = forecast if wanted is None else forecast & wanted
        values = without_views(table[roles.actual])
        if wanted is not None:
            actuals, values = actuals.take(wanted), values.filter(wanted)
        if not (forecasts[0].roles.time or self._input.timed_by_steps or roles.id):
            history = np.bincount(actuals.series)[actuals.series]  # in row order, the actuals come first
            actuals = replace(actuals, time=Times(actuals.time.values - history, "integer"))
        if roles.time and not roles.id and table[roles.time].null_count:
            _check_times(actuals, roles.time)
        return replace(actuals, actual=self._actuals(values, str(roles.actual)))

    def _with_models(self, rows: Rows, models: Sequence[Columns]) -> Rows:
        table, roles = self._tables[rows.number], rows.roles
        if (dated := roles.time or roles.origin) and table[dated].null_count:
            _check_times(rows, dated)
        if roles.actual is not None:
            rows = replace(rows, actual=self._actuals(table[roles.actual], roles.actual))
        if roles.scales:
            naive, scale, squared = (as_numbers(table[name]) for name in roles.scales)
            rows = replace(rows, naive=naive, scale=scale, squared_scale=squared)
        if roles.kept and rows.step is not None:
            rows = replace(rows, step=rows.step.clip(0), lag=rows.step.clip(1), counted=True)
        column: Callable[[str], Array] = lambda name: as_numbers(table[name])  # noqa: E731
        if roles.in_columns:
            rows, column = reshape.with_steps_in_rows(rows, table, self._options)
        if roles.in_rows:
            rows = reshape.with_one_row_each(rows, column(roles.in_rows.value))
        else:
            rows = replace(rows, models=tuple(self._model(table, column, one) for one in models))
        for model, own in zip(rows.models, models, strict=True):
            named = {own.draws: model.draw_spread} | ({own.forecast: model.point} if own.forecast else {})
            checks.values_are_finite(rows, named | {own.quantiles[q]: each for q, each in model.quantiles.items()})
        if roles.first_read:
            return _as_first_scored(rows, table)
        return rows if self._options.train_end is None or roles.timed_by_steps else with_train_end(rows, self._options)

    def _model(self, table: pa.Table, column: Callable[[str], Array], roles: Columns) -> Model:
        model = Model(quantiles={level: column(name) for level, name in roles.quantiles.items()})
        if roles.draw_columns:
            model = with_draws(model, np.column_stack(list(map(column, roles.draw_columns))))
        elif roles.draws is not None:
            model = with_draws(model, as_matrix(table[roles.draws]))
        if roles.forecast is None:
            return model
        stored, threshold = pa.float64() if roles.in_columns else table[roles.forecast].type, self._options.threshold
        if self._options.task == "classification" and not is_numeric(stored):
            return replace(model, point=self._classes_in(table[roles.forecast]))
        point = column(roles.forecast)
        if threshold is not None and stored == pa.float32():  # 0.7 is then 0.69999999, and must still reach 0.7
            point = np.where(point == float(np.float32(threshold)), threshold, point)
        return replace(model, point=point)

    def _actuals(self, column: pa.ChunkedArray, name: str) -> Array:
        if self._options.task == "classification":
            return self._classes_in(column)
        if is_numeric(column.type) and not pa.types.is_boolean(column.type):
            return as_numbers(column)
        labels = pc.unique(column).drop_null().to_pylist()
        if 0 < len(labels) <= 2 and not any(str(label).strip("-+ ")[:1].isdigit() for label in labels):
            finding = (
                f"The actuals in {name!r} are labels ({listing(sorted(labels))}), as a classifier's are, not numbers."
            )
            raise Doubt(finding, "Say so with task=...", [checks.AS_CLASSIFIER])
        return as_numbers(conform(column, Kind.NUMBER, name, self._options))

    def _classes_in(self, column: pa.ChunkedArray) -> Array:
        values, labels = decode_classes(column, self._options.positive)
        self._labels |= labels
        return values

    def _classes(self) -> Counter[object]:
        """From the table whose actuals count. 0 and 1 are never the odd label out, so they need no counting."""
        if self._labels <= {"0", "1"} and self._options.positive is None:
            return Counter(map(int, self._labels))
        column = self._input.roles[-1].actual
        return count_classes(self._tables[-1][column]) if column and self._labels else Counter()


def _as_first_scored(rows: Rows, table: pa.Table) -> Rows:
    """With the steps, samples and actuals that a table of scored rows states."""
    step, lag = as_numbers(table["step"]), as_numbers(table[LAG])
    return replace(
        rows,
        step=as_steps(step, ~np.isnan(step)),
        lag=np.where(np.isnan(step), 1, lag).astype(np.int32),
        counted=True,
        in_sample=pc.equal(as_text(table["sample"]), "inSample").to_numpy(),
        actual=as_numbers(table["actual"]),
    )


def _origins(table: pa.Table, roles: Columns) -> Times | None:
    if roles.origin is None or table[roles.origin].null_count == table.num_rows > 0:
        return None
    origin = Times.of(table[roles.origin], roles.origin)
    if roles.origin_clock is None:
        return origin
    clock = table[roles.origin_clock].cast(pa.duration("us")).cast(pa.int64()).fill_null(0).to_numpy()
    return replace(origin, values=origin.values + clock).only(origin.values != NULL)


def _steps(column: pa.ChunkedArray, name: str, first_number: int) -> Array:
    """The steps, counted from 1."""
    if pa.types.is_signed_integer(column.type) and not column.null_count and first_number == 1:
        return as_steps(column.to_numpy().astype(np.int64, copy=False))
    steps = as_numbers(column)
    if len(broken := steps[np.modf(steps)[0].astype(bool) & ~np.isnan(steps)]):
        raise InputError(f"The steps in {name!r} must be whole numbers of samples, unlike {broken.min():g}.")
    return as_steps(steps + (1 - first_number), ~np.isnan(steps))


def _check_times(rows: Rows, column: str) -> None:
    answers = [{"totals": "drop"}] if totals.names_of_totals(rows.ids) else []
    cause = f"[has|have] no time in {column!r}"
    checks.refuse(rows, rows.time.values == NULL, Check.EMPTY_TIME, cause, checks.FILL, answers)


def _check_clocks(tables: Sequence[Rows], options: Options) -> None:
    kinds = {}
    for rows in (rows for rows in tables if rows.roles.has_forecasts or not rows.roles.id):  # a label needs no time
        roles = rows.roles
        for name, times in ((roles.time or roles.origin, rows.time), (roles.origin, rows.origin)):
            if times:
                kinds[times.kind] = f"{name!r} in the {'forecasts' if roles.has_forecasts else 'actuals'}"
    if "integer" in kinds and len(kinds) > 1:
        dated = kinds.get("naive") or kinds["zoned"]
        raise InputError(f"{kinds['integer']} holds integers but {dated} holds dates. Use one kind of time throughout.")
    if len(kinds) > 1 and options.timezone is None:
        raise InputError(
            f"{kinds['zoned']} has a time zone but {kinds['naive']} has none. "
            "Say which zone the times without one are in: timezone='Europe/Berlin'."
        )


def _check_values(rows: Rows, options: Options) -> None:
    checks.values_are_finite(rows, {rows.roles.actual: rows.actual})
    for name in options.valued_cols:
        if name in rows.columns and is_numeric(rows.columns[name].type):
            checks.values_are_finite(rows, {name: (values := as_numbers(rows.columns[name]))})
            if name == options.weight_col:
                checks.weights_are_not_negative(rows, values, name)


def with_train_end(rows: Rows, options: Options) -> Rows:
    """The rows with those up to `train_end` in-sample."""
    if not len(rows):
        return rows
    end = last_moment(options.train_end, options)
    if (end.kind == "integer") != (rows.time.kind == "integer"):
        held = "integers" if rows.time.kind == "integer" else "dates"
        raise InputError(f"train_end={options.train_end!r} does not fit times that are {held}.")
    zone = None if end.kind == rows.time.kind else options.timezone or rows.time.zone
    if zone is None and end.kind != rows.time.kind:
        finding = "train_end has a time zone but the times have none."
        raise Doubt(finding, "Say which they are in with timezone=...", [{"timezone": end.zone}])
    times = rows.time.wall(zone)
    # Where hours are named by their ends, 24:00 is of its day.
    ends_hours = options.stamp == "end" and end.kind != "integer" and bool((times % DAY).any())
    return replace(rows, in_sample=times - ends_hours <= end.wall(zone)[0])


def _as_python(value: object) -> object:
    if isinstance(value, np.datetime64):
        return value.item() if value.dtype == "datetime64[D]" else pd.Timestamp(value)
    return value


def first_moment(value: object, options: Options, name: str) -> Times:
    """One time from an option. A day, a month or a quarter stands for its start."""
    value = value.start_time if isinstance(value, pd.Period) else _as_python(value)
    if not isinstance(value, str | date | Real) or pd.isna(value):
        raise InputError(f"{name}={value!r} is not a time. Give a date such as '2024-03-31', or an integer.")
    return Times.of(conform(pa.chunked_array([pa.array([value])]), Kind.TIME, name, options), name)


def last_moment(value: object, options: Options, name: str = "train_end") -> Times:
    """One time from an option. A day, a month or a quarter with no time of day stands for its last moment."""
    value = value.end_time.floor("us") if isinstance(value, pd.Period) else _as_python(value)
    time = first_moment(value, options, name)
    if time.kind != "naive" or time.values[0] % DAY or re.search(r"\d:\d", str(value)):
        return time
    start = pd.Timestamp(np.datetime64(int(time.values[0]), "us"))
    length = {"W": {"weeks": 1}, "MS": {"months": 1}, "QS": {"months": 3}}.get(
        period_of(str(value), options.date_format) or ""
    )
    return replace(
        time,
        values=np.array([(start + pd.DateOffset(**length or {"days": 1})).as_unit("us").asm8.astype(np.int64) - 1]),
    )
