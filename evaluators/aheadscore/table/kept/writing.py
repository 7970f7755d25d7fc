"""From the kernel's scored rows to a table that carries its settings."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pyarrow as pa

from aheadscore.table.carried import EVENT, KEYS, SCALES, VERSION
from aheadscore.table.events import IDENTICAL
from aheadscore.table.ids import hashed_ids
from aheadscore.table.kept.storing import carrying
from aheadscore.table.kept.whole import digests
from aheadscore.table.remarks import REISSUED, merge_remarks
from aheadscore.table.rows import Rows
from aheadscore.table.settings import CHANGEABLE, Settings

SHOWN_AGAIN = (IDENTICAL, REISSUED)
"""The remarks that scoring the rows gives by itself."""
ONE_MODEL = ("forecast",)
"""What the daily job calls the model in the rows that it keeps."""
SAMPLES = pa.array(["outOfSample", "inSample"])


def table_of(
    batches: Sequence[Rows],
    settings: Settings,
    models: Sequence[str],
    levels: Mapping[str, str] | None,
    extra: Sequence[str] = (),
) -> pa.Table:
    """The rows of all batches, given the models' names and the packed upper levels, with some `extra` columns."""
    options, names = settings.options, column_names(settings, models)
    table = pa.concat_tables([as_table(rows, names, extra) for rows in batches], promote_options="permissive")
    remarks = merge_remarks(remark for rows in batches for remark in rows.remarks if remark.sentence not in SHOWN_AGAIN)
    sums = map(sum, zip(*map(digests, batches), strict=True)) if remarks or levels else [None] * len(models)
    for number, (model, digest) in enumerate(zip(names["models"], sums, strict=True)):
        model |= {"number": number, "digest": digest, "settings": settings.of_models([number]).to_dict()}
    given = {name: str(value) for name, value in options if value is not None and name not in CHANGEABLE}
    carried = names | {
        "version": VERSION,
        "given": settings.models[0].kept.get("given", given),
        "metrics": [metric for metric in options.metrics or () if isinstance(metric, str)],
        "grid": asdict(settings.grid),
        "events": settings.events,
        "notes": settings.notes,
        "remarks": [asdict(remark) | {"examples": list(remark.examples)} for remark in remarks],
        "levels": levels,
    }
    return carrying(table, carried)


def column_names(settings: Settings, models: Sequence[str]) -> dict[str, Any]:
    """What each of the user's columns is called among the rows: as before or, if that is taken, after its kind."""
    options, taken = settings.options, {*KEYS.values(), *SCALES, EVENT}

    def free(name: str, kind: str) -> str:
        while name in taken:
            name = f"{kind}_{name}"
        taken.add(name)
        return name

    series = {name: free(name, "series") for name in settings.series_columns}
    of_models = []
    for name, roles in zip(models, settings.models, strict=True):
        point = free(name, "model") if roles.forecast or roles.draws else None
        quantiles = [[q, point if own == roles.forecast else free(own, name)] for q, own in roles.quantiles.items()]
        draws = roles.draws and free("draws", name)
        of_models.append({"name": name, "point": point, "quantiles": quantiles, "draws": draws})
    without_baseline = options.model_copy(update={"baseline_col": None})  # which is the column `naive`
    own = {name: series.get(name) or free(name, "by") for name in without_baseline.carried_cols}
    return {"series": list(series.values()), "own": own, "models": of_models, "event": bool(settings.models[0].id)}


def as_table(rows: Rows, names: Mapping[str, Any], extra: Sequence[str]) -> pa.Table:
    assert rows.step is not None and rows.origin is not None
    columns = {name: ids.take(rows.series) for name, ids in zip(names["series"], rows.ids.columns, strict=False)}
    if rows.roles.id:
        ids = rows.extra[rows.roles.id]
        columns[EVENT] = ids if rows.roles.kept or rows.roles.first_read else hashed_ids(ids)
    in_sample = np.zeros(len(rows), bool) if rows.in_sample is None else rows.in_sample
    columns |= {
        "origin": rows.origin.to_arrow(),
        "time": rows.time.to_arrow(),
        "step": pa.array(rows.step, pa.int64(), mask=rows.step == 0),
        "sample": pa.DictionaryArray.from_arrays(in_sample.view(np.int8), SAMPLES),
        "actual": rows.actual,
    }
    for model, own in zip(rows.models, names["models"], strict=True):
        if own["point"]:
            columns[own["point"]] = model.point
        columns |= {name: model.quantiles[level] for level, name in own["quantiles"]}
        if model.draws is not None:
            lists = pa.FixedSizeListArray.from_arrays(model.draws.ravel(), model.draws.shape[1])
            columns[own["draws"]] = lists.cast(pa.large_list(pa.float64()))
    if rows.scale is not None:
        columns |= {name: getattr(rows, name) for name in SCALES}
    columns |= {
        own: rows.columns[name] for name, own in names["own"].items() if own not in columns and name in rows.columns
    }
    return pa.table(columns | {name: rows.extra[name] for name in extra if name in rows.extra})
