"""The view of one series: its actuals, with the forecasts from any origin or step."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from aheadscore.pages.charts import Chart
from aheadscore.pages.over_time import against_actuals, series_chart
from aheadscore.pages.view import View
from aheadscore.read.cells import as_numbers
from aheadscore.ui.address import EMPTY
from aheadscore.ui.narrowing import HeldRows

CHOICES = ("origin", "step")
TITLE = "Forecast against actual"
LEAST_BEFORE = 14
"""So many actuals are drawn before an origin's forecasts, or twice as many as those if that is more."""


def series_parts(view: View, rows: HeldRows, filters: Mapping[str, str], model: str) -> dict[str, Any]:
    """The chart, which shows the worst stretch until an origin or a step is chosen, and what there is to choose."""
    around = np.flatnonzero(rows.mask({key: text for key, text in filters.items() if key not in CHOICES}))
    choices = {key: _choices(rows, key, around) for key in CHOICES}
    if filters.keys() & CHOICES:
        chart: Chart | None = _chart(view, rows, np.flatnonzero(rows.mask(filters)), filters, model)
    else:
        worst = (replace(one, title=f"{TITLE}, in the worst stretch") for one in against_actuals(view))
        chart = next(worst, None)
    return {"series_chart": chart, "choices": choices, "against_actuals": []}


def _choices(rows: HeldRows, column: str, positions: np.ndarray) -> list[str]:
    codes, texts = rows.coded(column)
    in_order = pd.unique(codes[positions[np.argsort(rows.table[column].take(positions).to_numpy())]])
    return [text for text in texts[in_order] if text != EMPTY]


def _chart(view: View, rows: HeldRows, chosen: np.ndarray, filters: Mapping[str, str], model: str) -> Chart:
    own, table = rows.models[model], rows.table.take(chosen)
    quantiles = [column for _, column in sorted(own["quantiles"])]
    columns = {"step": "step", "actual": "actual", "forecast": own["point"]}
    columns |= {"lower": quantiles[0], "upper": quantiles[-1]} if len(quantiles) > 1 else {}
    drawn = pd.DataFrame({name: as_numbers(table[column]) for name, column in columns.items() if column})
    drawn = drawn.assign(time=rows.clock[chosen]).drop_duplicates(["time", "actual"])
    if "origin" in filters:
        earlier = _actuals_before(rows, chosen[0], drawn["time"].min())
        drawn = pd.concat([earlier.tail(max(LEAST_BEFORE, 2 * len(drawn))), drawn])
    names = ["time", "step", "actual", "forecast", "lower", "upper"]
    drawn = drawn.sort_values("time").reindex(columns=names)
    return series_chart(view, TITLE, drawn.fillna({"step": drawn["step"].min()}))


def _actuals_before(rows: HeldRows, row: int, time: int) -> pd.DataFrame:
    """Those of a row's series, whatever the filters."""
    mask = rows.clock < time
    for codes, _ in map(rows.coded, rows.carried["series"]):
        mask &= codes == codes[row]
    actuals = pd.DataFrame({"time": rows.clock[mask], "actual": as_numbers(rows.table["actual"].filter(mask))})
    return actuals.drop_duplicates(["time", "actual"]).sort_values("time")
