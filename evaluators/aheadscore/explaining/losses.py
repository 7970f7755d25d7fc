"""The scored out-of-sample rows, each with its loss and with what it can be grouped by."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from aheadscore.blocks import Array, join
from aheadscore.errors import InputError
from aheadscore.explaining.ratios import Ratio
from aheadscore.kernel.align import align
from aheadscore.kernel.aligned import Block
from aheadscore.metrics import SKILL
from aheadscore.results.notes import COUNTED
from aheadscore.table.remarks import REVISED, Remark, merge_remarks
from aheadscore.table.rows import Batch
from aheadscore.table.settings import Settings


class Losses(NamedTuple):
    terms: dict[str, Array]
    """What is summed: `rows`, `loss` and `weight`, and perhaps the loss of the `naive`."""
    places: dict[str, Array]
    """Each row's `series` by its code, its local time as `wall`, its `step`, and for calendar bins its `day`."""
    dated: bool
    ids: pa.Table
    columns: pa.Table
    """Those in `by`."""
    remarks: Sequence[Remark]


@np.errstate(all="ignore")  # NaN is how a row is left out
def losses_of(batch: Batch, settings: Settings, ratio: Ratio, with_naive: bool) -> Losses:
    """Those of one batch."""
    table = align(batch, settings)
    remarks = [*table.remarks, *([Remark(REVISED, table.revised, "actual")] if table.revised else [])]
    if table.rows.in_sample is not None:
        table = table.take(np.flatnonzero(~table.rows.in_sample))
    rows, block = table.rows, table.block(slice(None))
    columns = pa.table({name: rows.columns[name] for name in settings.options.by or ()})
    if left_out := block.left_out():
        remarks += [
            Remark(COUNTED[why][0].format(rows="{count}"), int(mask.sum()), "row") for why, mask in left_out.items()
        ]
        block = table.block(np.flatnonzero(~np.logical_or.reduce(list(left_out.values()))))
        columns = columns.take(block.which) if columns.num_columns else columns
    terms = {"rows": np.ones(len(block), bool)}
    if len(block):
        terms["loss"], terms["weight"] = ratio.of(block.of(0))
        if with_naive and settings.task == "forecasting" and (settings.ordered or not settings.needs_order(SKILL)):
            terms["naive"], _ = ratio.of(_naive_as_model(block))
    places = {"series": block.codes, "step": block.step, "wall": rows.time[block.which].wall(settings.zone)}
    places |= {} if rows.day is None else {"day": rows.day[block.which]}
    return Losses(terms, places, rows.time.kind != "integer", rows.ids, columns, remarks)


def _naive_as_model(block: Block) -> Any:
    """The rows as a metric sees them, with the naive forecast for the point, for every quantile and as one draw."""
    rows: Any = block.of(0)
    rows.forecast, rows.quantiles = block.naive, dict.fromkeys(rows.quantiles, block.naive)
    rows.draws, rows.draw_spread = block.naive[:, None], 0 * block.naive
    return rows


def merge_losses(batches: Sequence[Losses]) -> Losses:
    """Those of all batches, whose series are numbered on from each other's."""
    if not (scored := [batch for batch in batches if "loss" in batch.terms]):
        raise InputError("No out-of-sample row has both a forecast and an actual, so there is no error to explain.")
    terms, places, dated, ids, columns, _ = zip(*scored, strict=True)
    for own, first in zip(places[1:], accumulate(map(len, ids)), strict=False):
        own["series"] = own["series"] + first
    arrays = ({name: join([own[name] for own in each]) for name in each[0]} for each in (terms, places))
    tables = (pa.concat_tables(each, promote_options="permissive") for each in (ids, columns))
    remarks = merge_remarks(remark for batch in batches for remark in batch.remarks)
    return Losses(*arrays, dated[0], *tables, remarks)  # type: ignore[arg-type, call-arg]
