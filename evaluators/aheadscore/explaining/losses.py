"""The scored out-of-sample rows, each with its loss and with what it can be grouped by."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from aheadscore.blocks import Array, join
from aheadscore.errors import InputError, plural
from aheadscore.explaining.ratios import Ratio
from aheadscore.kernel.align import align
from aheadscore.kernel.aligned import Block
from aheadscore.metrics import SKILL
from aheadscore.results.notes import COUNTED
from aheadscore.table.remarks import Remark, merge_remarks
from aheadscore.table.rows import Batch
from aheadscore.table.settings import Settings
from aheadscore.times.times import Times


class Losses(NamedTuple):
    terms: dict[str, Array]
    """What is summed: `loss` and `weight`, and perhaps the loss of the `naive`."""
    places: dict[str, Array]
    """Each row's `series` by its code, its `step`, and for calendar bins its `day`."""
    time: Times
    ids: pa.Table
    columns: pa.Table
    """Those in `by`."""
    left_out: Counter[str]
    remarks: Sequence[Remark]

    @property
    def notes(self) -> list[str]:
        """What was left out."""
        counts = (COUNTED[reason][0].format(rows=plural(count, "row")) for reason, count in self.left_out.items())
        return [*sorted(counts), *map(str, merge_remarks(self.remarks))]


def losses_of(batch: Batch, settings: Settings, ratio: Ratio, with_naive: bool) -> Losses:
    """Those of one batch."""
    table = align(batch, settings)
    rows, block = table.rows, table.block(slice(None))
    left_out = block.left_out()
    fitted = [] if rows.in_sample is None else [rows.in_sample]
    counts = +Counter(
        {reason: np.count_nonzero(mask & ~fitted[0] if fitted else mask) for reason, mask in left_out.items()}
    )
    columns = pa.table({name: rows.columns[name] for name in settings.options.by or ()})
    if left_out or fitted:
        scored = ~np.logical_or.reduce([*left_out.values(), *fitted])
        block = table.block(np.flatnonzero(scored))
        columns = columns.filter(scored) if columns.num_columns else columns
    terms = {}
    with np.errstate(all="ignore"):
        if len(block):
            terms["loss"], terms["weight"] = ratio.of(block.of(0))
            if with_naive and settings.task == "forecasting" and (settings.ordered or not settings.needs_order(SKILL)):
                terms["naive"], _ = ratio.of(_naive_as_model(block))
    places = {"series": block.codes, "step": block.step} | ({} if rows.day is None else {"day": rows.day[block.which]})
    return Losses(terms, places, rows.time[block.which], rows.ids, columns, counts, table.remarks)


def _naive_as_model(block: Block) -> Any:
    """The rows as a metric sees them, with the naive forecast for the point, for every quantile and as one draw."""
    rows: Any = block.of(0)
    rows.forecast, rows.quantiles = block.naive, dict.fromkeys(rows.quantiles, block.naive)
    rows.draws, rows.draw_spread = block.naive[:, None], 0 * block.naive
    return rows


def merge_losses(batches: Sequence[Losses]) -> Losses:
    """Those of all batches, whose series are numbered on from each other's."""
    if not (scored := [batch for batch in batches if batch.terms]):
        raise InputError("No out-of-sample row has both a forecast and an actual, so there is no error to explain.")
    first, series = scored[0], 0
    for batch in scored:
        if series:
            batch.places["series"] = batch.places["series"] + series
        series += len(batch.ids)
    return Losses(
        {name: join([batch.terms[name] for batch in scored]) for name in first.terms},
        {name: join([batch.places[name] for batch in scored]) for name in first.places},
        replace(first.time, values=join([batch.time.values for batch in scored]), second=None),
        pa.concat_tables([batch.ids for batch in scored], promote_options="permissive"),
        pa.concat_tables([batch.columns for batch in scored], promote_options="permissive"),
        sum((batch.left_out for batch in batches), Counter()),
        [remark for batch in batches for remark in batch.remarks],
    )
