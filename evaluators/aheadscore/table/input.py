"""A call's tables, opened: which models they hold, and what to read of each. No row has been read yet."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any

from aheadscore.columns import Columns, TimeRange, find_actual_columns, find_models
from aheadscore.columns.doubts import check_event_id, check_fitted, check_same_series
from aheadscore.columns.forecasts import Taking
from aheadscore.columns.header import match
from aheadscore.columns.wide import with_times_in_rows
from aheadscore.errors import Doubt, InputError, did_you_mean, listing
from aheadscore.options import Options
from aheadscore.read import open_source
from aheadscore.read.base import Kind, Source, Window
from aheadscore.table import carried
from aheadscore.table.kept import reading as kept
from aheadscore.table.reshape import whole_times
from aheadscore.table.rows import Batch
from aheadscore.times.times import Times

MAX_MODELS = 500


@dataclass(frozen=True)
class Input:
    options: Options
    models: tuple[Columns, ...]
    actuals: Columns | None
    sources: tuple[Source, ...]
    """The stored tables: those of forecasts, then that of actuals. Spark's executors get none."""
    wanted: tuple[Mapping[str, Kind], ...]
    windows: tuple[Window | None, ...]
    """What to read of each."""
    notes: tuple[str, ...] = ()
    """What the tables' maker wants every report on them to say."""
    extra: tuple[str, ...] = ()
    """Columns to carry along where a table has them. The first tells a registered model's versions apart."""
    by_day: bool = False
    """The rows are a stretch of a longer record, so a table may be empty, and actuals that are absent may be late."""
    vet: Callable[[Batch, Any], object] | None = None
    """With `by_day`: raises what scoring a batch under the settings would, so that bad rows are set aside."""
    names: tuple[str, ...] = ()
    """What the caller calls the models."""
    total: tuple[Any, ...] = ()
    """With totals="drop", the ids of a series that was found to add up the others."""
    actuals_ends: Times | None = None
    """With absent="zero", how far the actuals reach before `where` has left any out."""

    @cached_property
    def side_by_side(self) -> list[list[Columns]]:
        """The models, in a list for each `Rows` that they make. Models in rows have one each."""
        return [list(models) for _, models in groupby(self.models, key=_rows_and_keys)]

    @cached_property
    def roles(self) -> list[Columns]:
        """One for each `Rows`: those of forecasts, then that of actuals."""
        return [*(models[0] for models in self.side_by_side), *filter(None, [self.actuals])]

    @cached_property
    def stored(self) -> list[Columns]:
        """One for each stored table."""
        return [next(roles) for _, roles in groupby(self.roles, key=lambda roles: roles.source)]

    @property
    def freq(self) -> int | str | None:
        """The frequency, where it need not be found from the times."""
        return self.models[0].period if self.options.freq is None else self.options.freq

    @property
    def timed_by_steps(self) -> bool:
        return any(roles.timed_by_steps for roles in self.models)

    @property
    def needs_no_grid(self) -> bool:
        """Whether the rows are a classifier's, and say nothing of a horizon."""
        if self.models[0].kept:
            return self.models[0].kept["events"]
        stepped = any(roles.origin or roles.step or roles.steps for roles in self.models)
        return self.options.task == "classification" and not stepped

    @property
    def joins_by_id(self) -> bool:
        return self.actuals is not None and self.actuals.id is not None


def _rows_and_keys(roles: Columns) -> tuple[object, ...]:
    return roles.source, roles.keys, roles.actual, roles.model and roles.name, roles.in_rows, roles.in_columns


def open_models(forecasts: Any, actuals: Any, options: Options, taking: Taking, baseline: str | None = None) -> Input:
    """Open all models of a table, or of a dict of name: table.

    A `baseline` that is a column is one of the models, whether or not `forecast_col` names it.
    """
    found: dict[str, tuple[Any, str | None]]
    if isinstance(forecasts, Mapping):
        found = {str(name): (table, None) for name, table in forecasts.items()}
    else:
        source = open_table(forecasts, options, "forecasts")
        options, actuals = carried.with_options(source, actuals, options, _open_actuals)
        if carried.holds_scored_rows(source):
            names = kept.model_names(source, options, baseline)
        else:
            models = find_models(source, options, actuals or False, taking=taking)
            names = [model.name or "forecast" for model in models]
            if baseline in source.columns and baseline not in names and not models[0].model:
                names.append(baseline)
        found = {name: (source, name if len(names) > 1 else None) for name in names}
    if not 0 < len(found) <= MAX_MODELS:
        raise InputError(
            f"There are {len(found):,} models, and from 1 to the limit of {MAX_MODELS} can be scored at once. "
            "Name those that you want: forecast_col=[...]."
        )
    if baseline is not None and baseline not in found:
        raise InputError(
            f"baseline={baseline!r} is not one of the models: {listing(found)}.{did_you_mean(baseline, found)}"
        )
    return replace(open_input(list(found.values()), actuals, options), names=tuple(found))


def open_table(table: Any, options: Options, role: str) -> Source:
    return with_times_in_rows(open_source(table, options, role), options, role.removesuffix("s"))


def _open_actuals(table: Any, options: Options) -> Source:
    return open_table(table, options, "actuals")


def open_input(
    forecasts: Sequence[tuple[Any, str | None]],
    actuals: Any,
    options: Options,
    *,
    extra: Sequence[str] = (),
    spans: tuple[TimeRange | None, TimeRange | None] = (None, None),
    by_day: bool = False,
) -> Input:
    """Open each model's table, given with the model's name if it holds several, and a table of actuals or None.

    The `spans` narrow, loosely, what is read of the forecasts and of the actuals.
    """
    groups = [list(models) for _, models in groupby(forecasts, key=lambda model: id(model[0]))]
    sources = [open_table(models[0][0], options, "forecasts") for models in groups]
    names = [[name for _, name in models] for models in groups]
    options, given = carried.with_options(sources[0], actuals, options, _open_actuals)
    notes, outcomes = tuple(sources[0].carried.get(carried.NOTES, ())), None
    if any(map(carried.holds_scored_rows, sources)):
        tables, options = kept.open_rows(sources, names, given, options)
    else:
        tables = [_models_in(*each, options, given, extra, spans[0]) for each in zip(sources, names, strict=True)]
        for source, table in zip(sources, tables, strict=True) if not by_day else ():
            check_fitted(source, table[0], options)
        if outcomes := _actuals_of(sources[0], tables[0][0], given, options, extra, spans):
            sources, tables = [*sources, outcomes[0]], [*tables, [outcomes[1]]]

    for option in ("where", "ignore_cols"):
        for name in getattr(options, option) or ():
            _holders(sources, option, name)
    ids, windows, wanted = tables[0][0].series, [], []
    for number, (source, own) in enumerate(zip(sources, _own_columns(sources, tables, options), strict=True)):
        is_actuals = outcomes is not None and number == len(sources) - 1
        first = tables[number][0]
        series = ids if set(first.series) == set(ids) else first.series
        tables[number] = [replace(roles, source=number, own=own, series=series) for roles in tables[number]]
        windows.append(None if is_actuals and first.id else first.window(spans[is_actuals]))  # labels come any time
        kinds = {name: Kind.ID for name in extra if name in source.columns and not is_actuals}
        kinds |= {spelled: _kind_of(name, options) for name, spelled in own.items()}
        for roles in tables[number]:
            kinds |= roles.wanted(source, options)
        wanted.append(kinds)
    of_actuals = tables.pop()[0] if outcomes else None
    models = tuple(roles for table in tables for roles in table)
    found = Input(
        options, models, of_actuals, tuple(sources), tuple(wanted), tuple(windows), notes, tuple(extra), by_day
    )
    _check_options(found)
    return replace(found, actuals_ends=_unfiltered_ends(found)) if options.absent and options.where else found


def _check_options(input: Input) -> None:
    """Refuse options that cannot apply to these tables, and models whose steps cannot be set against each other."""
    options, models = input.options, input.models
    if not input.by_day:  # a stored config must go on working
        options.check_task()
    if options.id_col and not input.needs_no_grid:
        raise InputError(
            "id_col identifies a classifier's events, which have task='classification' and no origin, step or steps. "
            f"If {options.id_col!r} tells series apart, pass series_col={options.id_col!r} instead."
        )
    if options.gap and (origin := next(filter(None, (model.origin for model in models)), None)):
        raise InputError(f"gap is for a table that states no origin, and {origin!r} does. Leave it out.")
    if len({bool(model.origin or model.step or model.steps) for model in models}) > 1:
        finding = (
            "Some of the tables say how far ahead their rows are and others do not, so their rows cannot be paired."
        )
        answers = [{"steps": steps} for steps in ("from-start", "one-ahead", "day-ahead")]
        raise Doubt(finding, "Say how to count with steps=...", answers)


def _unfiltered_ends(input: Input) -> Times | None:
    roles, source = input.actuals, input.sources[-1]
    if (
        roles is None
        or roles.time is None
        or not any(match(source.columns, name) for name in input.options.where or ())
    ):
        return None
    parts = (roles.time, *roles.calendar.values(), roles.hour)
    kinds = {name: kind for name, kind in input.wanted[-1].items() if name in parts}
    times = source.reopened(input.options.model_copy(update={"where": None})).distinct(kinds, input.windows[-1])
    return Times.of(whole_times(times, roles, input.options), roles.time).ends()


def _models_in(
    source: Source,
    names: Sequence[str | None],
    options: Options,
    actuals: Source | None,
    extra: Sequence[str],
    span: TimeRange | None,
) -> list[Columns]:
    def find(names: Sequence[str]) -> list[Columns]:
        others = actuals if actuals and actuals is not source else False
        return find_models(source, options, others, extra, names=names, span=span)

    named = list(dict.fromkeys(filter(None, names)))
    by_name: dict[str | None, Columns] = dict(zip(named, find(named), strict=True)) if named else {}
    if None in names:
        (by_name[None],) = find([])
    first = by_name[names[0]]
    # A stretch of a longer record does not start where a forecast does, whatever its producer's output did.
    implied = (layout.steps for layout in first.layouts if layout.steps and not (first.origin or first.step or span))
    steps = next(filter(None, (options.steps, *implied)), None)
    return [replace(by_name[name], steps=steps) for name in names]


def _actuals_of(
    source: Source,
    model: Columns,
    given: Source | None,
    options: Options,
    extra: Sequence[str],
    spans: tuple[TimeRange | None, ...],
) -> tuple[Source, Columns] | None:
    # A row's actual belongs to its origin plus its step, so such a table cannot serve as the table of actuals.
    if given is not None and not (given is source and model.timed_by_steps):
        columns = find_actual_columns(given, options, model, source, spans)
        check_event_id((source, given), (model, columns), options)
        check_same_series((source, given), (model, columns), options, extra, spans)
        return given, replace(columns, narrowed=not all(match(source.columns, name) for name in options.where or ()))
    if model.actual_at_origin:
        own = Columns(model.series, model.origin, model.origin_clock, actual=model.actual_at_origin)
        return source, replace(own, period=model.period)
    return None


def _own_columns(
    sources: Sequence[Source], tables: Sequence[Sequence[Columns]], options: Options
) -> list[dict[str, str]]:
    """For each stored table, how it spells the user's columns that are read from it.

    They are the forecasts', or else the actuals'. With a hierarchy, the actuals' weights also value each series.
    """
    found = [dict(table[0].own) for table in tables]
    naming = dict.fromkeys(options.by or (), "by") | {
        options.weight_col: "weight_col",
        options.baseline_col: "baseline_col",
    }
    for name in (name for name in options.carried_cols if name not in found[0]):
        holders = _holders(sources, naming.get(name, "A metric"), name)
        values_series = name == options.weight_col and options.hierarchy is not None
        for number, spelled in holders.items():
            if tables[number][0].has_forecasts or len(holders) == 1 or values_series:
                found[number][name] = spelled
    return found


def _holders(sources: Sequence[Source], option: str, name: str) -> dict[int, str]:
    """The stored tables that have a column which an option names, and how each spells it."""
    found = {number: spelled for number, source in enumerate(sources) if (spelled := match(source.columns, name))}
    if not found:
        columns = list(dict.fromkeys(column for source in sources for column in source.columns))
        raise InputError(
            f"{option} names {name!r}, but the columns are {listing(columns)}.{did_you_mean(name, columns)}"
        )
    return found


def _kind_of(name: str, options: Options) -> Kind:
    """How one of the user's columns is read. One that only a metric reads is numbers if it holds numbers."""
    if name in (options.weight_col, options.baseline_col):
        return Kind.NUMBER
    return Kind.ID if name in (options.by or ()) else Kind.LABEL
