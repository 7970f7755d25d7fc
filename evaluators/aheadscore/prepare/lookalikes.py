"""Ids that one table spells differently from another, as a spreadsheet does that turns 06 into 6."""

from __future__ import annotations

import pyarrow as pa
import pyarrow.compute as pc

from aheadscore.prepare.series import as_text


def likeness(ids: pa.Array) -> pa.Array:
    """What ids share that differ only in case, outer spaces, leading zeros or `.0`."""
    text = pc.utf8_lower(pc.utf8_trim_whitespace(as_text(ids)))
    return pc.replace_substring_regex(text, r"^0*(\d+?)(\.0*)?$", r"\1")
