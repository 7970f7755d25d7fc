"""Ids that one table spells differently from another, as a spreadsheet does that turns 06 into 6."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aheadscore.blocks import Array, Groups, each_block
from aheadscore.errors import EXAMPLES
from aheadscore.prepare import row_checks
from aheadscore.prepare.remarks import Remark
from aheadscore.prepare.series import as_text


def likeness(ids: pa.Array) -> pa.Array:
    """What ids share that differ only in case, outer spaces, leading zeros or `.0`."""
    text = pc.utf8_lower(pc.utf8_trim_whitespace(as_text(ids)))
    return pc.replace_substring_regex(text, r"^0*(\d+?)(\.0*)?$", r"\1")


def without_actuals(ids: pa.Table, forecasts: Sequence[Array], actuals: Array, names: Sequence[str]) -> Array:
    """The codes that only forecasts have. Those of `ids` that only the actuals have must not look like one of them."""
    forecast = max(int(codes.max(initial=-1)) for codes in forecasts) + 1
    given = np.zeros(ids.num_rows, bool)
    each_block(len(actuals), lambda block: given.__setitem__(Groups(actuals[block]).keys, True))
    lacking = np.flatnonzero(~given[:forecast])
    if len(lacking) and forecast < ids.num_rows:
        found = pc.index_in(_joined(ids.take(lacking), loosely=True), _joined(ids.slice(forecast), loosely=True))
        alike = found.is_valid().to_numpy(zero_copy_only=False)
        own = _joined(ids.take(lacking[alike])).to_pylist()
        others = _joined(ids.slice(forecast).take(found.drop_null())).to_pylist()
        rows = max(int(np.isin(codes, lacking[alike]).sum()) for codes in forecasts) if own else 0
        row_checks.ids_are_spelled_alike([f"{a!r} for {b!r}" for a, b in zip(own, others, strict=True)], rows, names)
    return lacking


def naming(ids: pa.Table) -> Remark:
    """The remark on series that the actuals do not have."""
    first = pc.take(names := _joined(ids), pc.sort_indices(names)[:EXAMPLES]).to_pylist()
    return Remark("Not in the table of actuals: {count} ({examples}).", len(names), "series", tuple(map(repr, first)))


def _joined(ids: pa.Table, loosely: bool = False) -> pa.Array:
    texts = [(likeness if loosely else as_text)(column.combine_chunks()) for column in ids.columns]
    return pc.binary_join_element_wise(*texts, pa.scalar("/", pa.large_string()))
