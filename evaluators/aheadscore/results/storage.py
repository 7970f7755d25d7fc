"""A report as bytes: a zip of one JSON file and a few Arrow tables. Reading it runs no code."""

from __future__ import annotations

import io
import json
import zipfile
from typing import Any

import numpy as np
import pyarrow as pa

from aheadscore.errors import InputError
from aheadscore.kernel import SumTables
from aheadscore.metrics import Ranking, Scores

FORMAT_VERSION = 1
FRAMES = ("cells", "series", "periods", "week", "extracts")
PLAIN = ("period_width", "dated", "revised")


def dump(sum_tables: SumTables, settings: dict[str, Any]) -> bytes:
    scores = [side for ranking in sum_tables.rankings.values() for side in (ranking.negatives, ranking.positives)]
    header = {
        "formatVersion": FORMAT_VERSION,
        "settings": settings,
        **{name: getattr(sum_tables, name) for name in PLAIN},
        "rankings": [
            [*cell, len(r.negatives.values), len(r.positives.values)] for cell, r in sum_tables.rankings.items()
        ],
    }
    tables = {
        name: pa.Table.from_pandas(getattr(sum_tables, name), preserve_index=False, nthreads=1) for name in FRAMES
    }
    tables["scores"] = pa.table(
        {
            "score": np.concatenate([np.empty(0), *(side.values for side in scores)]),
            "rows": np.concatenate([np.empty(0, np.int64), *(side.weights for side in scores)]),
        }
    )
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(zipfile.ZipInfo("report.json"), json.dumps(header, allow_nan=False))
        for name, table in tables.items():
            sink, plain = pa.BufferOutputStream(), table.replace_schema_metadata(None)
            with pa.ipc.new_stream(sink, plain.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
                writer.write_table(plain)
            archive.writestr(zipfile.ZipInfo(f"{name}.arrows"), memoryview(sink.getvalue()))
    return buffer.getvalue()


def load(data: bytes) -> tuple[SumTables, dict[str, Any]]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            header = json.loads(archive.read("report.json"))
            if header["formatVersion"] > FORMAT_VERSION:
                raise InputError(f"This report is in format {header['formatVersion']}. Upgrade aheadscore to read it.")
            tables = {
                name: pa.ipc.open_stream(archive.read(f"{name}.arrows")).read_all() for name in (*FRAMES, "scores")
            }
    except (zipfile.BadZipFile, KeyError, pa.ArrowException) as error:
        raise InputError(f"These bytes are not a whole stored report: {error}") from None
    cuts = np.cumsum([size for ranking in header["rankings"] for size in ranking[3:]], dtype=np.int64)
    values, counts = (np.split(column.to_numpy(), cuts) for column in tables["scores"].columns)
    scores = [Scores(some, None if (rows == 1).all() else rows) for some, rows in zip(values, counts, strict=True)]
    rankings = {tuple(cell[:3]): Ranking(*scores[2 * i : 2 * i + 2]) for i, cell in enumerate(header["rankings"])}
    frames = {name: tables[name].to_pandas(use_threads=False) for name in FRAMES}
    return SumTables(**frames, **{name: header[name] for name in PLAIN}, rankings=rankings), header["settings"]
