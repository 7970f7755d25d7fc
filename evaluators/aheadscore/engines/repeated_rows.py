"""When rows share an identity, the tables are read again for the column that tells them apart."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from aheadscore.engines.tables import Opened, Tables
from aheadscore.errors import BadRows, Check, InputError
from aheadscore.options import Options
from aheadscore.prepare.columns.header import USUAL_NAMES
from aheadscore.prepare.columns.repeats import RepeatedRows
from aheadscore.prepare.row_checks import SEVERAL_SERIES
from aheadscore.read.base import column_key


@contextmanager
def naming_what_differs(tables: Tables) -> Iterator[None]:
    """Give a refusal of rows that contradict each other the fix that fits these tables."""
    try:
        yield
    except BadRows as fault:
        if advice := next(filter(None, _advice(tables, fault.check)), None):
            particular, general, _ = fault.fix.partition(SEVERAL_SERIES)
            fix = f"{advice} {particular}".strip() if general and fault.check == Check.FORECASTS_DIFFER else advice
            raise type(fault)(fault.check, fault.cause, fault.count, fault.examples, fix) from None
        raise


def _advice(tables: Tables, check: Check) -> Iterator[str | None]:
    options = tables.options
    if check == Check.FORECASTS_DIFFER:
        for table in tables.forecasts:
            keys, model = _identity(table), table.models[0]
            values = [name for name in model.wanted(table.source, options) if name not in (*keys, model.actual)]
            repeats = _look(table, keys, options)
            yield repeats.advice(repeats.telling(values))
    elif check in (Check.OWN_ACTUALS_DIFFER, Check.ACTUALS_DIFFER):
        separate = check == Check.ACTUALS_DIFFER
        for table in filter(None, [tables.actuals]) if separate else tables.forecasts:
            model = table.models[0]
            keys = list(filter(None, (*model.series, model.time, model.hour, model.id, model.vintage)))
            repeats = _look(table, keys, options)
            yield repeats.advice(repeats.telling([model.actual]), separate) if model.actual else None
            if model.step and model.time and not (model.origin or model.in_columns):
                yield f"If {model.time!r} is when each forecast was made, pass origin_col={model.time!r}."


def notes_on_repeats(tables: Tables) -> list[str]:
    """Repeats that are another model's forecasts are refused, since the two models' other rows would be pooled."""
    notes = []
    for table in tables.forecasts:
        repeats = _look(table, _identity(table), tables.options)
        if advice := repeats.advice(telling := repeats.telling(())):
            if any(column_key(name) in USUAL_NAMES["model"] for name in telling):
                raise InputError(f"Some rows of {table.source.name} are for the same series and time. {advice}")
            notes.append(f"The repeated rows are alike only in what was read. {advice}")
    return notes


def _identity(table: Opened) -> list[str]:
    model = table.models[0]
    extra = (name for name in table.extra if name in table.source.columns)
    return list(dict.fromkeys([*model.keys, *filter(None, [model.model]), *extra]))


def _look(table: Opened, keys: Sequence[str], options: Options) -> RepeatedRows:
    read = {name for model in table.models for name in model.wanted(table.source, options)}
    others = [name for name in table.source.columns if name not in read and name not in keys]
    return RepeatedRows(table.source, table.models[0], keys, others, table.models[0].window(table.span))
