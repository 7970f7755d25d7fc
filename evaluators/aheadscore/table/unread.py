"""What the columns that were not read have to say, once the rows have shown that some of them share their keys."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence

from aheadscore.columns import Columns
from aheadscore.columns.doubts import unread
from aheadscore.columns.proposals import is_like
from aheadscore.columns.repeats import SharedRows
from aheadscore.columns.rules import USUAL_NAMES
from aheadscore.errors import Answer, BadRows, Check, Doubt, InputError, listing
from aheadscore.read.base import Kind, column_key
from aheadscore.read.cells import count
from aheadscore.read.values import holds_any
from aheadscore.table.input import Input
from aheadscore.table.remarks import ADDED_LINES, REISSUED, Remark


def with_answers(fault: BadRows, input: Input) -> Doubt:
    """The refusal of rows that contradict each other, with the columns that tell them apart as answers."""
    for roles in (roles for roles in input.stored if not roles.kept):
        of_actuals, answers = roles is input.actuals, list[Answer]()
        if fault.check == Check.FORECASTS_DIFFER and not of_actuals:
            shared = _shared(input, roles, _identity(input, roles))
            telling = shared.telling(shared.forecasts)
        elif roles.actual and fault.check == (Check.ACTUALS_DIFFER if of_actuals else Check.OWN_ACTUALS_DIFFER):
            shared = _shared(input, roles, _subject(roles))
            telling = shared.telling([roles.actual])
            answers = [{"origin_col": roles.time}] if roles.step and roles.time and not roles.origin else []
            answers += [{"freq": freq} for freq in ("h", "D", "MS") if roles.timed_by_steps and not telling]
        else:
            continue
        answers += shared.answers(telling, of_actuals) if telling else []
        if roles.time and input.options.time_col is None and column_key(roles.time) not in USUAL_NAMES["time"]:
            are_apart = not shared.clashes(telling, shared.forecasts) or any(
                "series_col" not in one for one in answers[:1]
            )
            answers.insert(len(answers) if are_apart else 0, {"time_col": []})
        if answers:
            differ = f" They differ in {listing(telling)}." if telling else ""
            first, last = ([one for one in fault.answers if ("task" in one) == later] for later in (False, True))
            return Doubt(fault.finding + differ, answers=[*first, *answers, *last])
    return fault


def notes_on_shared_rows(input: Input, remarks: Iterable[Remark], has_repeats: bool) -> Iterator[str]:
    """Rows that share their keys and were scored may still be in doubt. Exact repeats only get a note."""
    sentences = {remark.sentence for remark in remarks}
    if ADDED_LINES in sentences and input.actuals:
        _check_lines(input, input.actuals)
    for roles in (roles for roles in input.stored if roles.has_forecasts and not roles.kept):
        if not (has_repeats or (REISSUED in sentences and roles.origin)) or not _others(input, roles):
            continue
        shared = _shared(input, roles, _identity(input, roles))
        if REISSUED in sentences and (telling := shared.telling(shared.forecasts, keys_only=True)):
            finding = f"Different forecasts share a series, time and step, and {listing(telling)} tells them apart."
            ignoring = input.options.ignoring(*telling)
            raise Doubt(finding, "Name its part.", [*shared.answers(telling), ignoring], ignoring)
        if has_repeats and (telling := shared.telling(())):
            yield f"The repeated rows differ in {listing(telling)}. If that tells series apart, add it to series_col."


def _check_lines(input: Input, roles: Columns) -> None:
    """Rows of the actuals that were added up must be neither revisions nor copies of each other."""
    options, others = input.options, _others(input, roles)
    shared = _shared(
        input,
        roles,
        _subject(roles),
        [*others, *filter(input.sources[roles.source].columns.__contains__, options.ignore_cols or ())],
    )
    if revising := [name for name in shared.telling(()) if name in others and is_like("vintage", name)]:
        finding = f"Rows of the actuals share a series and time, and {revising[0]!r} may say that one revises another."
        raise Doubt(
            finding, "If so, name it with vintage_col.", [{"vintage_col": revising[0]}, options.ignoring(*revising)]
        )
    if options.aggregate == "sum" and len(
        equal := shared.rows[shared.rows.duplicated() & shared.rows[roles.actual].fillna(0).astype(bool)]
    ):
        raise InputError(
            f"Some rows of {input.sources[roles.source].name} are equal in every column, for example "
            f"({', '.join(map(str, equal.iloc[0]))}). If each is a sale of its own, add a column that tells "
            "them apart, such as an order number. If they are copies, drop them."
        )


def _identity(input: Input, roles: Columns) -> list[str]:
    extra = (name for name in input.extra if name in input.sources[roles.source].columns)
    return list(dict.fromkeys([*roles.keys, *filter(None, [roles.model]), *extra]))


def _subject(roles: Columns) -> list[str]:
    """The columns that say what an actual is of."""
    times = (roles.origin, roles.step) if roles.timed_by_steps and not roles.in_columns else (roles.time, roles.hour)
    return list(filter(None, (*roles.series, *times, *roles.calendar.values(), roles.id, roles.vintage)))


def _others(input: Input, roles: Columns) -> list[str]:
    of_models = (
        own
        for model in input.models
        if model.source == roles.source
        for own in model.wanted(input.sources[roles.source], input.options)
    )
    return unread(input.sources[roles.source], roles, input.options, [*input.extra, *of_models])


def _shared(input: Input, roles: Columns, keys: Sequence[str], others: Collection[str] = ()) -> SharedRows:
    others = list(others or _others(input, roles))
    return SharedRows(input.sources[roles.source], roles, keys, others, input.windows[roles.source])


def notes_on_where(input: Input) -> Iterator[str]:
    """A value among several that no table has is likely misspelt. One alone would have left no row."""
    for name, values in (input.options.where or {}).items():
        holders = [
            (source, column)
            for source in input.sources
            for column in source.columns
            if column_key(column) == column_key(name)
        ]
        held = [source.distinct({column: Kind.ID})[0] for source, column in holders] if len(values) > 1 else []
        zone = input.options.timezone
        if held and (lacking := [one for one in values if not any(count(holds_any(own, [one], zone)) for own in held)]):
            yield f"`where` asks for {listing(lacking)} in {name!r}, which no row has."
