"""From each row's loss to an explanation: each value's part of the error or of its change, and the cause."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from aheadscore.errors import InputError
from aheadscore.explaining.blocks import WEEK, periods, split_time, weeks
from aheadscore.explaining.explanation import Explanation
from aheadscore.explaining.keys import keys_of
from aheadscore.explaining.losses import Losses
from aheadscore.explaining.search import find_cause
from aheadscore.explaining.sentences import on_cause, on_change, on_error, on_no_cause
from aheadscore.explaining.sums import Cells, Sums
from aheadscore.metrics import Metric
from aheadscore.results.words import moment
from aheadscore.table.numbering import first_rows, number_rows
from aheadscore.table.settings import Settings


@np.errstate(all="ignore")  # NaN is how a rate is undefined
def explanation_of(losses: Losses, settings: Settings, metric: Metric, since: object, notes: list[str]) -> Explanation:
    """Where the error lies or, with `since`, where it changed."""
    places, dated = losses.places, losses.dated
    moments = number_rows(places["wall"], sort=True)
    wall = places["wall"][first_rows(moments)]
    in_weeks, blocks = dated and settings.grid.length < WEEK, 0 * wall
    if since is not None:
        split = split_time(since, wall, dated, settings)
        blocks = weeks(wall - split) if in_weeks else periods(wall - split, moments - places["step"])
    numbers, blocks = np.unique(blocks, return_inverse=True)

    keys = keys_of(losses, settings, wall, moments)
    sums = Sums(losses.terms, blocks.astype(np.int32).take(moments), numbers >= 0, list(keys.values()))
    whole = sums.by_side(sums.by_block)
    if not np.isfinite(whole["loss"] / whole["weight"])[whole["rows"] > 0].all():
        raise InputError(
            f"{metric.name} is undefined for all rows, or on one side of since. "
            f"They have no weight, or {metric.undefined}."
        )
    frames = {
        name: _frame(key.values, sums.by_side(sums.by_key[number], number, len(key.values)), whole)
        for number, (name, key) in enumerate(keys.items())
    }
    if settings.options.hierarchy:
        notes = [*notes, "This is the error of the table's own series, and not of the upper levels."]
    ordered = [name for name, key in keys.items() if key.ordered]
    why = Explanation(metric, _frame([None], whole, whole).iloc[0], frames, ordered, settings.to_dict(), notes)
    if since is None:
        why.sentences = on_error(why)
        return why

    codes, named = find_cause(sums), list(keys.items())
    why.since = moment(split, dated)
    why.cause = {named[number][0]: named[number][1].values[code] for number, code in codes.items()} or None
    if why.cause:
        of_cause = sums.by_side(sums.by(list(codes), list(codes.values())))
        why.sentences = [on_change(why), on_cause(why, _frame([None], of_cause, whole).iloc[0])]
    else:
        why.sentences = [on_change(why), *on_no_cause(why, sums.is_new, "weeks" if in_weeks else "periods")]
    return why


def _frame(values: Sequence[Any], sums: Cells, whole: Cells) -> pd.DataFrame:
    """A row for each value that has rows, from its sums and those of all rows. `part` is of the change or the error."""
    rows, loss, weight = sums["rows"].sum(axis=0).astype(int), sums["loss"], sums["weight"]
    share = loss.sum(axis=0) / whole["loss"].sum()
    before, after = np.where(weight > 0, loss / weight, np.nan)
    if whole["rows"].all():
        shares, middle = weight / whole["weight"], (whole["loss"] / whole["weight"]).mean()
        (part,) = np.diff(loss / whole["weight"] - middle * shares, axis=0)
        rate = np.nan_to_num(shares.mean(axis=0) * (after - before))  # a group that comes or goes is all mix
        columns = {"before": before, "after": after, "rate": rate, "mix": part - rate, "part": part}
    else:
        naive = sums.get("naive", 0 * loss)[1]
        columns = {"naive_share": naive / naive.sum(), "error": after, "part": share}
    columns = {"rows": rows, "weight": weight.sum(axis=0), "share": share, **columns}
    return pd.DataFrame({"value": pd.Series(values, dtype=object), **columns})[rows > 0]
