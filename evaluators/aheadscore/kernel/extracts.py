"""What the report page draws beyond the sums by step: error over time and over the week, and a few series."""

from __future__ import annotations

import numpy as np
import pandas as pd

from aheadscore.blocks import Array, fill, find
from aheadscore.kernel.panel import Panel
from aheadscore.kernel.sum_tables import EXTRACT_TIMES, coarsen, sum_by, worst_series
from aheadscore.prepare.times import DAY, HOUR


def over_time(
    panel: Panel, sample: Array, ticks: Array, sums: dict[str, Array]
) -> tuple[pd.DataFrame, int, pd.DataFrame]:
    """From sums by tick: those by period, the periods' width, and those by hour of the week."""
    grid = panel.settings.grid
    wall = fill(len(ticks), np.int64, lambda block: panel.axis.wall(ticks[block]))
    periods, width = coarsen(
        pd.DataFrame({"sample": sample, "time": wall} | sums, copy=False), 1, grid.unit != "integer"
    )
    hourly, daily = grid.unit == "elapsed", grid.unit in ("day", "business") and grid.count == 1
    some = slice(None if hourly or daily else 0)
    keys = (wall[some] + 3 * DAY) // HOUR % 168 + 168 * sample[some].astype(np.int64)  # 1970 began on a Thursday
    totals = {name: np.bincount(keys, values[some], 336) for name, values in sums.items()}
    used = np.flatnonzero(totals["rows"])
    hours = used % 24 if hourly else np.full(len(used), -1)
    keyed: dict[str, Array] = {"sample": (used // 168).astype(np.int8), "weekday": used % 168 // 24, "hour": hours}
    return periods, width, sum_by(keyed, {name: values[used] for name, values in totals.items()})


def extract(panel: Panel, series: pd.DataFrame, codes: Array, loss: str) -> pd.DataFrame:
    """For the last times of the worst series, the forecast made from the nearest origin."""
    table = panel.tables[0].table
    worst = worst_series(series, loss)
    sample = int(series["sample"].iloc[worst[0]]) if len(worst) else 0
    wanted = codes[worst].tolist()

    def is_wanted(block: slice) -> Array:
        codes = table.series[block]
        low, high = codes.min(), codes.max()
        chosen = np.logical_or.reduce([codes == code for code in wanted if low <= code <= high], initial=False)
        return chosen if table.in_sample is None else chosen & (table.in_sample[block] == sample)

    found = find(len(table), is_wanted)
    own = [found] if len(wanted) <= 1 else [found[table.series[found] == code] for code in wanted]
    which = np.concatenate([_latest(panel, positions) for positions in own])
    rows = panel.rows(which)
    bounds = list(rows.quantiles.values()) if len(table.quantiles) > 1 else [np.full(len(which), np.nan)]
    ids = panel.batch.ids_of(rows.codes)
    values = {
        "time": table.time[which].wall(panel.settings.zone),
        "step": rows.step,
        "actual": rows.actual,
        "forecast": rows.forecast,
        "lower": bounds[0],
        "upper": bounds[-1],
    }
    return pd.DataFrame({"sample": np.full(len(which), sample, np.int8)} | ids | values, copy=False)


def _latest(panel: Panel, positions: Array) -> Array:
    """Of some rows of one series, the scored one with the least step at each of the last times."""
    rows = panel.rows(positions)
    scored = ~(np.isnan(rows.actual) | rows.no_forecast)
    late = np.flatnonzero(scored & (rows.slot > rows.slot.max(initial=0, where=scored) - EXTRACT_TIMES))
    late = late[np.lexsort((panel.rows(positions[late]).step, rows.slot[late]))]
    return positions[late[np.diff(rows.slot[late], prepend=-1) > 0]]
