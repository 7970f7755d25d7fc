"""The scored rows that a result takes along, so that its run can keep them."""

from __future__ import annotations

import json
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from aheadscore.read.cells import ATTRS, carried_by
from aheadscore.table.carried import ROWS

MOST_KEPT = 5_000_000


@dataclass(frozen=True)
class KeptRows:
    table: pa.Table | None
    """With its settings in its metadata."""
    why_not: str = ""

    def of_model(self, name: str) -> KeptRows:
        """Without the other models' columns."""
        if self.table is None:
            return self
        kept = carried_by(self.table.schema)[ROWS]
        others = [model for model in kept["models"] if model["name"] != name]
        columns = {
            column
            for model in others
            for column in (model["point"], model["draws"], *dict(model["quantiles"]).values())
        }
        own = kept | {"models": [model for model in kept["models"] if model["name"] == name]}
        return KeptRows(carrying(self.table.drop_columns(list(filter(None, columns))), own))


ON_SPARK = KeptRows(None, "they are on Spark")
TOO_MANY = KeptRows(None, f"there are more than {MOST_KEPT:,}")


def carrying(table: pa.Table, settings: dict[str, object]) -> pa.Table:
    """The table with its settings where pandas keeps a frame's `attrs` in Parquet."""
    return table.replace_schema_metadata({ATTRS: json.dumps({ROWS: settings})})


def as_frame(table: pa.Table) -> pd.DataFrame:
    gapped = [name for name in table.column_names if table[name].null_count and pa.types.is_integer(table[name].type)]
    integers = {name: pd.array(table[name].to_pandas(integer_object_nulls=True)) for name in gapped}
    frame = table.to_pandas().assign(**integers)
    frame.attrs = carried_by(table.schema)
    return frame


def as_parquet(table: pa.Table) -> bytes:
    recurring = [field.name for field in table.schema if not pa.types.is_floating(field.type)]
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="zstd", use_dictionary=recurring, write_statistics=["time"])
    return sink.getvalue().to_pybytes()
