"""Forecasts that were scored before, against a table of actuals that is read now. Only that table takes the steps."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa

from aheadscore.columns import Columns
from aheadscore.options import Options
from aheadscore.read.base import Kind
from aheadscore.read.frames import FrameSource
from aheadscore.table.carried import EVENT, LAG, SCALES
from aheadscore.table.input import Input
from aheadscore.table.kept.writing import ONE_MODEL, column_names
from aheadscore.table.settings import Settings


def in_place_of_forecasts(
    input: Input,
    tables: Sequence[tuple[pa.Table, Columns]],
    freq: int | str | None,
    extra: Sequence[str],
    at_starts: bool,
) -> Input:
    """The input with other forecasts: each a table of scored rows, with the columns that it was first read from.

    With `at_starts`, their times are the starts of the periods that `aggregate` made.
    """
    named = str(freq or input.options.freq) if at_starts else None
    models, sources, wanted = [], [], []
    for number, (table, first) in enumerate(tables):
        roles = replace(_roles(first, input), source=number, period=freq, named_period=named)  # type: ignore[arg-type]
        own = {name: input.wanted[first.source][first.own[name]] for name in first.own}
        kinds = dict.fromkeys(("step", LAG, "actual"), Kind.NUMBER) | dict.fromkeys(["sample", *extra], Kind.ID)
        kinds |= {spelled: own[name] for name, spelled in roles.own.items()}
        for name in {*roles.quantiles.values(), *roles.own.values()} - set(table.column_names):
            table = table.append_column(name, pa.nulls(table.num_rows, pa.float64()))
        source = FrameSource(table, Options(), "kept forecasts")
        models.append(roles)
        sources.append(source)
        wanted.append(kinds | roles.wanted(source, input.options))
    actuals = slice(len(input.sources) - (input.actuals is not None), None)
    return replace(
        input,
        models=tuple(models),
        actuals=input.actuals and replace(input.actuals, source=len(tables)),
        sources=(*sources, *input.sources[actuals]),
        wanted=(*wanted, *input.wanted[actuals]),
        windows=(*(None for _ in tables), *input.windows[actuals]),
        extra=(*input.extra, *extra),
    )


def _roles(first: Columns, input: Input) -> Columns:
    names = column_names(Settings(input.options, (first,), input.actuals), ONE_MODEL)
    (model,), stepped = names["models"], bool(first.origin or first.step or first.steps)
    return Columns(
        series=tuple(names["series"]) if first.series else (),
        time="time",
        origin="origin" if stepped else None,
        step="step" if stepped else None,
        steps=first.steps,
        id=EVENT if first.id else None,
        forecast=model["point"],
        quantiles=dict(model["quantiles"]),
        draws=model["draws"],
        own={name: names["own"].get(name, SCALES[0]) for name in first.own},
        first_read=first,
    )
