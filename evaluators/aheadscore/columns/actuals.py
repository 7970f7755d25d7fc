"""The columns of a table of actuals."""

from __future__ import annotations

from dataclasses import replace

from aheadscore.columns import proposals
from aheadscore.columns.header import Header
from aheadscore.columns.layouts import Layout
from aheadscore.columns.parts import Columns, TimeRange
from aheadscore.errors import Doubt, InputError, listing
from aheadscore.options import Options
from aheadscore.read.base import Kind, Source, Window
from aheadscore.read.cells import as_text

MADE_UP_NAMES = ("index", *(f"level_{number}" for number in range(9)))  # of unnamed index levels


def find_actual_columns(
    source: Source, options: Options, forecasts: Columns, of_forecasts: Source, spans: tuple[TimeRange | None, ...]
) -> Columns:
    """The columns under the names that the options give or the forecasts use, or else by the usual rules."""
    names = [{"actual": layout.names["actual"]} for layout in forecasts.layouts if "actual" in layout.names]
    header = Header(source, options, [Layout("the forecasts' producer", (), actual) for actual in names])
    event, vintage, named_actual = map(header.match, (options.id_col, options.vintage_col, options.actual_col))
    header.claim(event, vintage, named_actual)
    if options.id_col and not event and forecasts.time is None:
        raise header.lacks(options.id_col, "id_col")
    if options.actual_col and not (named_actual or forecasts.actual or forecasts.actual_at_origin):
        raise header.lacks(options.actual_col, "actual_col")
    series = _same_series(header, forecasts)
    found = Columns(**header.time_in(_time(header, forecasts)), id=event, vintage=vintage, ordered=source.ordered)
    if not event:
        _check_times(header, found, forecasts, of_forecasts)
    if not series and options.series_col != ():
        series = header.series(found.time)
    if not (series or event) and len(forecasts.series) == 1 and source is not of_forecasts:
        series = _holding_ids(
            header, found.window(spans[1]), of_forecasts, forecasts.series[0], forecasts.window(spans[0])
        )
    if series and forecasts.series and len(series) != len(forecasts.series):
        raise InputError(
            f"Series are told apart by {listing(forecasts.series)} in the forecasts but by {listing(series)} in "
            f"{source.name}. Use the same columns in both."
        )
    period, named_period = source.periods.get(found.time or ""), found.time and source.period_named_in(found.time)
    actual = named_actual or _actual(header, forecasts)
    return replace(found, series=series, actual=actual, period=period, named_period=named_period)


def _same_series(header: Header, forecasts: Columns) -> tuple[str, ...]:
    for names in (header.options.series_col or (), forecasts.series):
        if same := tuple(filter(None, map(header.match, names))):
            if len(same) < len(names):
                raise InputError(f"The series columns {listing(names)} are not all in {header.source.name}. Add them.")
            header.claim(*same)
            return same
    return ()


def _holding_ids(
    header: Header, window: Window | None, other: Source, ids: str, of_other: Window | None
) -> tuple[str, ...]:
    """The one column of text that holds ids of the forecasts. Producers rename the user's column, as to `unique_id`."""

    def values(source: Source, column: str, window: Window | None) -> set[str]:
        return set(as_text(source.distinct({column: Kind.ID}, window)[0]).drop_null().to_pylist())

    texts = header.holding(header.unused(), "text")
    wanted = values(other, ids, of_other) if texts else set()
    found = [name for name in texts if wanted & values(header.source, name, window)]
    header.claim(*found)
    return tuple(found) if len(found) == 1 else ()


def _time(header: Header, forecasts: Columns) -> list[str | None]:
    options = header.options
    if options.time_col == () and not forecasts.origin:
        return []
    own = forecasts.time or (forecasts.origin if forecasts.origin == options.origin_col else None)
    as_in_forecasts = (
        [] if own in MADE_UP_NAMES else [own, *forecasts.calendar.values(), *filter(None, [forecasts.hour])]
    )
    for names in (
        header.as_typed(options.time_col),
        as_in_forecasts,
        () if forecasts.calendar else as_in_forecasts[:1],
    ):
        if (named := list(map(header.match, names))) and all(named):
            return named
    if len(usual := header.by_name("time")) > 1:
        raise _which_time(header, usual)
    if time := next(iter(usual), None) or header.index_time(forecasts.indexed):
        return [time]
    if options.id_col:
        return []
    dates = header.dates()
    if len(dates) > 1:
        raise _which_time(header, dates)
    return [*(dates or header.calendar())]


def _which_time(header: Header, columns: list[str]) -> Doubt:
    if header.options.time_col is None:
        return header.several("time", columns, proposals.for_time(header))
    in_turn = sorted(columns, key=lambda name: proposals.is_like("origin", name))
    return header.several("time", columns, [header.naming("time", name, columns) for name in in_turn])


def _actual(header: Header, forecasts: Columns) -> str:
    own = header.match(forecasts.actual or forecasts.actual_at_origin)
    quantity = header.match(forecasts.quantity)  # as `sales` is of `sales_forecast`
    if actual := own or header.one_by_name("actual") or (quantity in header.values() and quantity):
        return actual
    left = header.values()
    found = header.numbers(left) or left
    if (target := header.weakly_named("actual")) and not rivals_of_target(header, target, left):
        return target
    if len(found) == 1:
        return found[0]
    if same_name := header.match(forecasts.forecast):
        return same_name
    if not found:
        raise InputError(f"There is no column of actuals in {header.listed}.")
    found = list(dict.fromkeys([*found, *filter(None, [target])]))
    raise header.several("actual", found, proposals.for_actual(header, found))


def rivals_of_target(header: Header, target: str, columns: list[str]) -> list[str]:
    """The other columns that could be the actual: numbers or, for a classifier, labels like those of `target`."""
    others = [column for column in columns if column != target]
    if header.options.task == "forecasting":
        return header.numbers(others)
    header.source.look_over(others)
    return [column for column in others if set() < header.labels(column) <= header.labels(target) | {"0", "1"}]


def _check_times(header: Header, found: Columns, forecasts: Columns, of_forecasts: Source) -> None:
    timed = forecasts.time or (forecasts.origin and forecasts.step)
    # With no times at all, bare actuals can only be the history of forecasts that carry their outcomes.
    if (found.time and timed) or (forecasts.actual and not (found.time or timed) and len(header.values()) == 1):
        return
    lacking = header if timed else Header(of_forecasts, header.options)
    lacking.claim(*([] if timed else forecasts.wanted(of_forecasts, header.options)))
    answers = proposals.for_time(lacking, None if timed else forecasts)
    if header.options.task == "classification":
        answers = [*proposals.for_event_id(header.source, of_forecasts.columns, header.unused()), *answers]
    finding = f"Forecasts and actuals are matched by time, and no column of {lacking.listed}, is known to be the time."
    raise Doubt(finding, "Name it with time_col=...", answers)
