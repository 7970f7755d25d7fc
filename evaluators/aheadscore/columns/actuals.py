"""The columns of a table of actuals."""

from __future__ import annotations

from dataclasses import replace

from aheadscore.columns.header import Header
from aheadscore.columns.layouts import Layout
from aheadscore.columns.parts import Columns
from aheadscore.errors import InputError, listing
from aheadscore.options import Options
from aheadscore.read.base import Source

MADE_UP_NAMES = ("index", *(f"level_{number}" for number in range(9)))  # of unnamed index levels


def find_actual_columns(source: Source, options: Options, forecasts: Columns) -> Columns:
    """Under the names that the options give or the forecasts use, or else under the usual ones."""
    names = [{"actual": layout.names["actual"]} for layout in forecasts.layouts if "actual" in layout.names]
    header = Header(source, options, [Layout("the forecasts' producer", (), actual) for actual in names])
    event, vintage, named_actual = map(header.match, (options.id_col, options.vintage_col, options.actual_col))
    header.claim(event, vintage, named_actual)
    if options.id_col and not event and forecasts.time is None:
        raise header.lacks(options.id_col, "id_col")
    if options.actual_col and not (named_actual or forecasts.actual or forecasts.actual_at_origin):
        raise header.lacks(options.actual_col, "actual_col")
    same_series = _same_series(header, forecasts)
    time, hour = _time(header, forecasts)
    series = same_series or (() if options.series_col == () else header.series(time))
    if series and forecasts.series and len(series) != len(forecasts.series):
        raise InputError(
            f"Series are told apart by {listing(forecasts.series)} in the forecasts but by {listing(series)} in "
            f"{source.name}. Use the same columns in both."
        )
    actual = named_actual or _actual(header, forecasts)
    if not event:
        _check_times(header, time, forecasts)
    found = Columns(series=series, time=time, hour=hour, id=event, actual=actual, vintage=vintage)
    period, named_period = source.periods.get(time or ""), time and source.period_named_in(time)
    return replace(found, period=period, named_period=named_period, ordered=source.ordered)


def _same_series(header: Header, forecasts: Columns) -> tuple[str, ...]:
    for names in (header.options.series_col or (), forecasts.series):
        if same := tuple(filter(None, map(header.match, names))):
            if len(same) < len(names):
                raise InputError(f"The series columns {listing(names)} are not all in {header.source.name}. Add them.")
            header.claim(*same)
            return same
    return ()


def _time(header: Header, forecasts: Columns) -> tuple[str | None, str | None]:
    """The time and, if it is in two columns, the hour."""
    if header.options.time_col == () and not forecasts.origin:
        return None, None
    named = [header.match(name) for name in header.as_typed(header.options.time_col)]
    if not (named and all(named)):
        own = forecasts.time or (forecasts.origin if forecasts.origin == header.options.origin_col else None)
        named = [None if own in MADE_UP_NAMES else header.match(own)]
    time = named[0] or header.one_by_name("time") or header.index_time(forecasts.indexed)
    if time is None and (forecasts.time or forecasts.origin) and not header.options.id_col:
        dates = header.dates()
        time = dates[0] if len(dates) == 1 else None
    hour = named[1] if len(named) > 1 else None
    header.claim(time, hour)
    return time, hour


def _actual(header: Header, forecasts: Columns) -> str:
    own = forecasts.actual or forecasts.actual_at_origin
    if header.match(own):  # this may be the table of forecasts again, whose other columns are then no rivals
        header.claim(*map(header.match, (*forecasts.keys, forecasts.forecast, *forecasts.quantiles.values())))
    actual = None if forecasts.actual_in_doubt else header.match(own)
    actual = actual or _quantity(header, forecasts) or header.one_by_name("actual")
    if actual is None and (target := header.doubtful("actual")):
        header.claim(target)
        if others := header.could_be_actuals(header.values(), target):
            if header.options.task == "classification" or target in header.source.numeric:
                raise header.doubt_about_actual(target, others)
        else:
            actual = target
    if actual is None:
        values = [column for column in header.values() if column in header.source.numeric] or header.values()
        actual = values[0] if len(values) == 1 else header.match(forecasts.forecast)
    if actual is None:
        raise InputError(
            f"It is not clear which column of {header.source.name} holds the actuals: its columns are "
            f"{listing(header.source.columns)}. Name it with actual_col=..."
        )
    header.claim(actual)
    return actual


def _quantity(header: Header, forecasts: Columns) -> str | None:
    """The column that a forecast such as `sales_forecast` is named after."""
    column = header.match(forecasts.quantity)
    return column if column in header.values() and not header.by_name("actual") else None


def _check_times(header: Header, time: str | None, forecasts: Columns) -> None:
    timed = forecasts.time or (forecasts.origin and forecasts.step)
    # With no times at all, bare actuals can only be the history of forecasts that carry their outcomes.
    bare_history = not (time or timed or header.values()) and forecasts.actual
    if not (time and timed) and not bare_history:
        raise InputError(
            "Forecasts and actuals are matched by time, and there is no time column in "
            f"{'the forecasts' if time else header.listed}. Name it with time_col=..."
            + (" Events are matched by id_col=..." if header.options.task == "classification" else "")
        )
