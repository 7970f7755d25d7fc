"""When rows share an identity, the tables are read again for the column that tells them apart."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from aheadscore.columns import Columns
from aheadscore.columns.header import USUAL_NAMES
from aheadscore.columns.repeats import RepeatedRows
from aheadscore.errors import BadRows, Check, InputError
from aheadscore.read.base import column_key
from aheadscore.table.input import Input


def with_advice(fault: BadRows, input: Input) -> BadRows:
    """The refusal of rows that contradict each other, with the fix that fits these tables if there is one."""
    advice = next(filter(None, _advice(input, fault.check)), None)
    return (
        BadRows(fault.check, fault.cause, fault.count, fault.examples, f"{advice} {fault.hint}".strip())
        if advice
        else fault
    )


def _advice(input: Input, check: Check) -> Iterator[str | None]:
    for roles in (roles for roles in input.stored if not roles.kept):
        of_actuals = roles is input.actuals
        if check == Check.FORECASTS_DIFFER and not of_actuals:
            keys, wanted = _identity(input, roles), roles.wanted(input.sources[roles.source], input.options)
            repeats = _look(input, roles, keys)
            yield repeats.advice(repeats.telling([name for name in wanted if name not in (*keys, roles.actual)]))
        elif check == (Check.ACTUALS_DIFFER if of_actuals else Check.OWN_ACTUALS_DIFFER):
            repeats = _look(
                input, roles, list(filter(None, (*roles.series, roles.time, roles.hour, roles.id, roles.vintage)))
            )
            yield repeats.advice(repeats.telling([roles.actual]), of_actuals) if roles.actual else None
            if roles.step and roles.time and not (roles.origin or roles.in_columns):
                yield f"If {roles.time!r} is when each forecast was made, pass origin_col={roles.time!r}."


def notes_on_repeats(input: Input) -> Iterator[str]:
    """For a report that counts repeated rows: the unread column in which they differ, if there is one.

    Repeats that are another model's forecasts are refused, since the two models' other rows would be pooled.
    """
    for roles in (roles for roles in input.stored if roles is not input.actuals and not roles.kept):
        repeats = _look(input, roles, _identity(input, roles))
        if advice := repeats.advice(telling := repeats.telling(())):
            if any(column_key(name) in USUAL_NAMES["model"] for name in telling):
                raise InputError(
                    f"Some rows of {input.sources[roles.source].name} are for the same series and time. {advice}"
                )
            yield f"The repeated rows are alike only in what was read. {advice}"


def _identity(input: Input, roles: Columns) -> list[str]:
    extra = (name for name in input.extra if name in input.sources[roles.source].columns)
    return list(dict.fromkeys([*roles.keys, *filter(None, [roles.model]), *extra]))


def _look(input: Input, roles: Columns, keys: Sequence[str]) -> RepeatedRows:
    source = input.sources[roles.source]
    read = input.wanted[roles.source].keys() - (set(roles.own.values()) - roles.wanted(source, input.options).keys())
    others = [name for name in source.columns if name not in read and name not in keys]
    return RepeatedRows(source, roles, keys, others, input.windows[roles.source])
