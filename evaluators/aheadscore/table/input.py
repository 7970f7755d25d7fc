"""A call's tables, opened: which models they hold, and what to read of each. No row has been read yet."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any

from aheadscore.columns import Columns, TimeRange, find_actual_columns, find_models
from aheadscore.columns.header import match
from aheadscore.columns.unread import refuse_totals, refuse_unnamed_id, with_series_matched
from aheadscore.errors import InputError, did_you_mean, listing
from aheadscore.options import Options
from aheadscore.read import open_source
from aheadscore.read.base import Kind, Source, Window
from aheadscore.table import carried
from aheadscore.table.kept import reading as kept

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


def list_models(
    forecasts: Any, actuals: Any, options: Options, baseline: str | None = None, every: bool = False
) -> tuple[dict[str, tuple[Any, str | None]], Any]:
    """What `open_input` takes for each model, by its name, and the actuals again, since a stream opens only once.

    A `baseline` that is a column is one of the models, whether or not `forecast_col` names it.
    With `every`, a column with a usual name such as `forecast` is one model among others, and not the only one.
    """
    found: dict[str, tuple[Any, str | None]]
    if isinstance(forecasts, Mapping):
        found = {str(name): (table, None) for name, table in forecasts.items()}
    else:
        source = open_source(forecasts, options)
        actuals = None if actuals is None else open_source(actuals, options, "actuals")
        if carried.holds_scored_rows(source):
            names = kept.model_names(source, options, baseline)
        else:
            options = carried.with_names(source, options)
            models = find_models(source, options, actuals or False, taking="all" if every else "several")
            names = [model.name or "forecast" for model in models]
            if baseline in source.columns and baseline not in names and not models[0].model:
                names.append(baseline)
        found = {name: (source, name if len(names) > 1 else None) for name in names}
    if not 0 < len(found) <= MAX_MODELS:
        raise InputError(
            f"There are {len(found):,} models, and from 1 to the limit of {MAX_MODELS} can be scored at once. "
            "Name those that you want: forecast_col=[...]."
        )
    return found, actuals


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
    sources = [open_source(models[0][0], options) for models in groups]
    names = [[name for _, name in models] for models in groups]
    given = None if actuals is None else open_source(actuals, options, "actuals")
    notes, outcomes = tuple(sources[0].carried.get(carried.NOTES, ())), None
    if any(map(carried.holds_scored_rows, sources)):
        tables, options = kept.open_rows(sources, names, given, options)
    else:
        options = carried.with_names(sources[0], options)
        tables = [_models_in(*each, options, given, extra, spans[0]) for each in zip(sources, names, strict=True)]
        if outcomes := _actuals_of(sources[0], tables[0][0], given, options, spans):
            sources, tables = [*sources, outcomes[0]], [*tables, [outcomes[1]]]

    for name in options.where or ():
        _holders(sources, "where", name)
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
    if options.id_col and not found.needs_no_grid:
        raise InputError(
            "id_col identifies a classifier's events, which have task='classification' and no origin, step or steps. "
            f"If {options.id_col!r} tells series apart, pass series_col={options.id_col!r} instead."
        )
    return found


def _models_in(
    source: Source,
    names: Sequence[str | None],
    options: Options,
    actuals: Source | None,
    extra: Sequence[str],
    span: TimeRange | None,
) -> list[Columns]:
    def find(names: Sequence[str]) -> list[Columns]:
        return find_models(source, options, actuals or False, extra, names=names, span=span)

    named = list(dict.fromkeys(filter(None, names)))
    by_name: dict[str | None, Columns] = dict(zip(named, find(named), strict=True)) if named else {}
    if None in names:
        (by_name[None],) = find([])
    first = by_name[names[0]]
    refuse_totals(source, first, options)
    # A stretch of a longer record does not start where a forecast does, whatever its producer's output did.
    implied = (layout.steps for layout in first.layouts if layout.steps and not (first.origin or first.step or span))
    steps = next(filter(None, (options.steps, *implied)), None)
    return [replace(by_name[name], steps=steps) for name in names]


def _actuals_of(
    source: Source, model: Columns, given: Source | None, options: Options, spans: Sequence[TimeRange | None]
) -> tuple[Source, Columns] | None:
    # A row's actual belongs to its origin plus its step, so such a table cannot serve as the table of actuals.
    if given is not None and not (given is source and model.timed_by_steps):
        columns = find_actual_columns(given, options, model)
        refuse_unnamed_id((source, given), (model, columns), options)
        return given, with_series_matched((source, given), (model, columns), options, spans)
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
