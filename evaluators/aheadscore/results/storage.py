"""A report as bytes: a zip of one JSON file and a few Arrow tables. Reading it runs no code."""

from __future__ import annotations

import io
import json
import zipfile
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from aheadscore.errors import InputError
from aheadscore.kernel import SumTables
from aheadscore.kernel.sum_tables import CELL_KEYS, FRAMES, Level, OriginSums, Rankings, Segments
from aheadscore.metrics import Ranking, Scores
from aheadscore.table.remarks import Remark

FORMAT_VERSION = 1
PLAIN = ("period_width", "dated", "revised")


def dump(sums: SumTables, settings: dict[str, Any]) -> bytes:
    frames = {name: getattr(sums, name) for name in FRAMES}
    sizes, scores = _flatten(sums.rankings)
    cell_keys = sums.cells[CELL_KEYS].to_numpy().tolist()
    header = {
        "formatVersion": FORMAT_VERSION,
        "settings": settings,
        **{name: getattr(sums, name) for name in PLAIN},
        "rankings": [[*cell_keys[row], negatives, positives] for row, negatives, positives in sizes],
        "sameForecasts": sums.same_forecasts,
        "remarks": [asdict(remark) for remark in sums.remarks],
        "levels": list(sums.levels),
    }
    tables = {"scores": scores}
    if sums.calibration is not None:
        frames["calibration"] = sums.calibration
    if sums.origins is not None:
        tables["origins"], header["originWidth"] = pa.table(sums.origins.columns), sums.origins.width
    if sums.segments is not None:
        frames |= {"segments/cells": sums.segments.cells, "segments/series": sums.segments.series}
        header["segmentRankings"], tables["segments/scores"] = _flatten(sums.segments.rankings)
    for number, level in enumerate(sums.levels.values()):
        frames |= {f"levels/{number}/cells": level.cells, f"levels/{number}/series": level.series}
    tables |= {name: pa.Table.from_pandas(frame, preserve_index=False, nthreads=1) for name, frame in frames.items()}

    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(zipfile.ZipInfo("report.json"), json.dumps(header, allow_nan=False))
        for name, table in tables.items():
            sink, plain = pa.BufferOutputStream(), table.replace_schema_metadata(None)
            with pa.ipc.new_stream(sink, plain.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
                writer.write_table(plain)
            archive.writestr(zipfile.ZipInfo(f"{name}.arrows"), memoryview(sink.getvalue()))
    return buffer.getvalue()


def _flatten(rankings: Rankings) -> tuple[list[list[int]], pa.Table]:
    """The row of each ranking with its numbers of negative and positive scores, and all of those scores in turn."""
    held = {row: ranking for row, ranking in enumerate(rankings or ()) if ranking is not None}
    sides = [side for ranking in held.values() for side in (ranking.negatives, ranking.positives)]
    scores = {
        "score": np.concatenate([np.empty(0), *(side.values for side in sides)]),
        "rows": np.concatenate([np.empty(0, np.int64), *(side.weights for side in sides)]),
    }
    return [[row, len(one.negatives.values), len(one.positives.values)] for row, one in held.items()], pa.table(scores)


def load(data: bytes) -> tuple[SumTables, dict[str, Any]]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            header = json.loads(archive.read("report.json"))
            if header["formatVersion"] > FORMAT_VERSION:
                raise InputError(f"This report is in format {header['formatVersion']}. Upgrade aheadscore to read it.")
            return _sum_tables(archive, header), header["settings"]
    except (zipfile.BadZipFile, KeyError, pa.ArrowException) as error:
        raise InputError(f"These bytes are not a whole stored report: {error}") from None


def _sum_tables(archive: zipfile.ZipFile, header: dict[str, Any]) -> SumTables:
    def table(name: str) -> pa.Table:
        return pa.ipc.open_stream(archive.read(f"{name}.arrows")).read_all()

    def frame(name: str) -> pd.DataFrame:
        return table(name).to_pandas(use_threads=False, integer_object_nulls=True)

    frames = {name: frame(name) for name in FRAMES}
    cell_keys = frames["cells"][CELL_KEYS].to_numpy().tolist() if header["rankings"] else []
    row_of = {tuple(keys): row for row, keys in enumerate(cell_keys)}
    sizes = [[row_of[tuple(ranking[:3])], *ranking[3:]] for ranking in header["rankings"]]
    segments = origins = None
    if "originWidth" in header:
        origins = OriginSums({name: own.to_numpy() for name, own in frame("origins").items()}, header["originWidth"])
    if "segmentRankings" in header:
        cells = frame("segments/cells")
        rankings = _rankings(header["segmentRankings"], table("segments/scores"), len(cells))
        segments = Segments(cells, frame("segments/series"), rankings)
    return SumTables(
        **frames,
        **{name: header[name] for name in PLAIN},
        rankings=_rankings(sizes, table("scores"), len(frames["cells"])),
        same_forecasts=header.get("sameForecasts"),
        remarks=tuple(Remark(**one | {"examples": tuple(one["examples"])}) for one in header.get("remarks", ())),
        calibration=frame("calibration") if "calibration.arrows" in archive.namelist() else None,
        segments=segments,
        origins=origins,
        levels={
            name: Level(frame(f"levels/{number}/cells"), frame(f"levels/{number}/series"))
            for number, name in enumerate(header.get("levels", ()))
        },
    )


def _rankings(sizes: list[list[int]], scores: pa.Table, rows: int) -> Rankings:
    if not sizes:
        return None
    cuts = np.cumsum([size for _, *both in sizes for size in both], dtype=np.int64)
    values, counts = (np.split(column.to_numpy(), cuts) for column in scores.columns)
    sides = [Scores(some, None if (held == 1).all() else held) for some, held in zip(values, counts, strict=True)]
    found = {row: Ranking(*sides[2 * number : 2 * number + 2]) for number, (row, *_) in enumerate(sizes)}
    return [found.get(row) for row in range(rows)]
