"""From each row's loss to an explanation: each value's part of the error or of its change, and the cause."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from aheadscore.blocks import Array
from aheadscore.errors import InputError
from aheadscore.explaining.blocks import WEEK, split_time, stretches, weeks
from aheadscore.explaining.explanation import Change, Explanation
from aheadscore.explaining.keys import keys_of
from aheadscore.explaining.losses import Losses
from aheadscore.explaining.search import find_cause
from aheadscore.explaining.sums import Sums
from aheadscore.metrics import Metric
from aheadscore.results.words import moment
from aheadscore.table.numbering import first_rows, number_rows
from aheadscore.table.settings import Settings


def explanation_of(
    losses: Losses, settings: Settings, metric: Metric, since: object, notes: Sequence[str]
) -> Explanation:
    """Where the error lies or, with `since`, where it changed."""
    times = losses.time.wall(settings.zone)
    moments = number_rows(times, sort=True)
    wall, dated = times[first_rows(moments)], losses.time.kind != "integer"
    in_weeks, blocks = dated and settings.grid.length < WEEK, np.zeros(len(wall), int)
    if since is not None:
        split = split_time(since, wall, dated, settings)
        blocks = weeks(wall, split) if in_weeks else stretches(wall, split, moments, losses.places["step"])
    numbers, blocks = np.unique(blocks, return_inverse=True)
    is_new = numbers >= 0

    keys = keys_of(losses, settings, wall, moments)
    sums = Sums(losses.terms, blocks.astype(np.int32).take(moments), list(keys.values()))
    whole = sums.by_side(sums.by_block, is_new)
    if not whole["weight"][is_new.astype(int)].all():
        where = "" if since is None else " on one side of since"
        raise InputError(f"{metric.name} is undefined{where}, as it is where {metric.undefined}.")
    frames = {
        name: _frame(key.values, sums.by_side(sums.by_key[number], is_new, number), whole)
        for number, (name, key) in enumerate(keys.items())
    }
    change = None
    if since is not None:
        codes, named = find_cause(sums, is_new), list(keys.items())
        cause = {named[number][0]: named[number][1].values[code] for number, code in codes.items()}
        of_cause = sums.by_side(sums.by(list(codes), list(codes.values())), is_new)
        change = Change(
            moment(split, dated),
            _frame([None], whole, whole).iloc[0],
            (int(sum(~is_new)), int(sum(is_new))),
            "week" if in_weeks else "origin",
            cause or None,
            _frame([None], of_cause, whole).iloc[0],
        )
    value = float(whole["loss"].sum() / whole["weight"].sum())
    ordered = [name for name, key in keys.items() if key.ordered]
    return Explanation(metric, value, len(moments), frames, ordered, change, settings.to_dict(), list(notes))


def _frame(values: Sequence[Any], sums: Mapping[str, Array], whole: Mapping[str, Array]) -> pd.DataFrame:
    """A row for each value that has rows, from its sums and those of all rows, before and after."""
    rows, loss, weight = sums["rows"].sum(axis=0), sums["loss"], sums["weight"]
    columns: dict[str, Any] = {"value": pd.Series(values[: len(rows)], dtype=object), "rows": rows.astype(int)}
    with np.errstate(all="ignore"):
        columns["share"] = loss.sum(axis=0) / whole["loss"].sum()
        before, after = np.where(weight > 0, loss / weight, np.nan)
        if whole["rows"].all():
            shares, middle = weight / whole["weight"], (whole["loss"] / whole["weight"]).mean()
            (part,) = np.diff(loss / whole["weight"] - middle * shares, axis=0)
            rate = np.nan_to_num(shares.mean(axis=0) * (after - before))  # a group that comes or goes is all mix
            columns |= {"before": before, "after": after, "rate": rate, "mix": part - rate}
        else:
            naive = sums.get("naive", np.nan * loss)[1]
            columns |= {"naive_share": naive / naive.sum(), "error": after}
    return pd.DataFrame(columns)[rows > 0]
