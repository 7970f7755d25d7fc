"""What a table of scored rows carries for as long as it is whole, and how that is told."""

from __future__ import annotations

import base64
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from aheadscore.read.cells import as_text
from aheadscore.table.carried import SCALES
from aheadscore.table.numbering import encode_series, hash_text
from aheadscore.table.rows import Batch, Model, Rows
from aheadscore.table.settings import Settings
from aheadscore.times.times import Times

_COLUMNS = ("actual", "step", "lag", "day", "in_sample", *SCALES)
_VALUES = ""
"""Among the levels' names, that of the table of what each series is worth."""


def digests(rows: Rows) -> Iterator[int]:
    """For each model, a sum of hashes of its rows, which their order does not change."""
    ids = {name: hash_text(as_text(rows.ids[name]).combine_chunks())[rows.series] for name in rows.ids.column_names}
    in_sample = False if rows.in_sample is None else rows.in_sample
    keys = {**ids, "time": rows.time.values, "step": rows.step, "sample": in_sample}
    for model in rows.models:
        forecast = next(iter(model.quantiles.values())) if model.point is None else model.point
        frame = pd.DataFrame(keys | {"actual": rows.actual, "forecast": forecast}).fillna(np.inf)  # NaN has many forms
        yield int((pd.util.hash_pandas_object(frame, index=False).to_numpy() >> 32).sum())


def pack_levels(values: pa.Table, levels: Mapping[str, Rows]) -> dict[str, str]:
    """The series' values and each upper level's scored rows, as text."""
    tables = {_VALUES: values}
    for name, rows in levels.items():
        ids = {column: rows.ids[column].take(rows.series) for column in rows.ids.column_names}
        arrays = {column: values for column in _COLUMNS if (values := getattr(rows, column)) is not None}
        models = {str(number): model.point for number, model in enumerate(rows.models)}
        tables[name] = pa.table({**ids, "tick": rows.time.values, **arrays, **models})
    return {name: _as_text(table) for name, table in tables.items()}


def _as_text(table: pa.Table) -> str:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
        writer.write_table(table)
    return base64.b64encode(sink.getvalue()).decode()


def unpack_levels(packed: Mapping[str, str], settings: Settings) -> tuple[pa.Table, dict[str, Batch]]:
    """What `pack_levels` was given, for the levels and models of the settings."""
    tables = {name: pa.ipc.open_stream(base64.b64decode(text)).read_all() for name, text in packed.items()}
    batches = {}
    for name, kept in settings.upper_levels.items():
        table, series, ids = tables[name], np.zeros(len(tables[name]), np.int32), pa.table({})
        if kept:
            (series,), ids = encode_series([table.columns[: len(kept)]])
        arrays = {column: table[column].to_numpy() for column in _COLUMNS if column in table.column_names}
        models = tuple(Model(table[str(model.kept["number"])].to_numpy()) for model in settings.models)
        rows = Rows(ids, series, Times(table["tick"].to_numpy(), "integer"), models=models, **arrays)
        batches[name] = Batch((replace(rows, counted=True, repeats=np.zeros(len(rows), bool)),))
    return tables[_VALUES], batches
