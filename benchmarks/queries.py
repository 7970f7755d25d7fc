"""Hand-written Polars queries. They check nothing, and assume all that their workload allows, as an expert would."""

from __future__ import annotations

from typing import TYPE_CHECKING

import polars as pl

if TYPE_CHECKING:
    from benchmarks.workloads import Workload

MICROSECONDS = {"15min": 900e6, "h": 3_600e6, "D": 86_400e6, "W": 7 * 86_400e6}
Answer = dict[str, float]


def roll_up(by_step: pl.DataFrame, shape: Workload) -> Answer:
    """Roll sums by step up to bins and to all, and give the overall values."""
    values = {
        "mae": pl.col("absolute") / pl.col("n"),
        "mape": 100 * pl.col("relative") / pl.col("n_relative"),
        "rmse": (pl.col("squared") / pl.col("n")).sqrt(),
        "mase": pl.col("scaled") / pl.col("n_scaled"),
    }
    if "pinball" in by_step.columns:
        values["pinball"] = pl.col("pinball") / pl.col("n")
    by_step.select(**values)
    by_step.group_by(bin=(pl.col("step") - 1) // shape.bin).sum().select(**values)
    return by_step.sum().select(**values).row(0, named=True)


def polars_query(forecasts: pl.DataFrame, actuals: pl.DataFrame, shape: Workload, engine: str) -> Answer:
    ids, y, history = list(shape.ids), pl.col("y"), actuals.lazy()
    if shape.gaps:
        shift = pl.duration(microseconds=int(shape.season * MICROSECONDS[shape.freq]))
        earlier = history.select(*ids, pl.col("ds") + shift, earlier=y)
        history = history.join(earlier, on=[*ids, "ds"], how="left", maintain_order="left")
        gap = (y - pl.col("earlier")).abs()
    else:
        history = history.sort(*ids, "ds") if shape.order == "shuffled" else history
        gap = (y - y.shift(shape.season)).abs()
    running = (gap.fill_null(0).cum_sum() / gap.cum_count()).over(ids)
    origins = forecasts.lazy().select(pl.col("cutoff").unique()).collect(engine=engine).to_series().implode()
    scales = history.select(*ids, cutoff="ds", scale=running).filter(
        pl.col("cutoff").is_in(origins), pl.col("scale") > 0
    )

    time, origin = pl.col("ds").dt, pl.col("cutoff").dt
    if shape.freq == "MS":
        step = 12 * (time.year() - origin.year()) + time.month() - origin.month()
    else:
        step = (time.epoch("us") - origin.epoch("us")) // int(MICROSECONDS[shape.freq])
    error = (pl.col("yhat") - y).abs()
    terms = {
        "absolute": error,
        "squared": error * error,
        "relative": pl.when(y != 0).then(error / y.abs()),
        "scaled": error / pl.col("scale"),
    }
    if shape.quantiles:
        under = {q: y - pl.col(str(q)) for q in shape.quantiles}
        terms["pinball"] = pl.mean_horizontal(pl.max_horizontal(q * u, (q - 1) * u) for q, u in under.items())
    rows = forecasts.lazy().join(scales, on=[*ids, "cutoff"], how="left").select(step=step, **terms)
    counts = {"n": pl.len(), "n_relative": pl.count("relative"), "n_scaled": pl.count("scaled")}
    return roll_up(rows.group_by("step").agg(pl.sum(*terms), **counts).collect(engine=engine), shape)


def polars_difference(champion: pl.DataFrame, challenger: pl.DataFrame) -> Answer:
    """The sums by origin and time that a paired test starts from."""
    keys, y = ["unique_id", "cutoff", "ds"], pl.col("y")
    both = champion.lazy().join(challenger.lazy().select(*keys, other="yhat"), on=keys)
    difference = (pl.col("other") - y).abs() - (pl.col("yhat") - y).abs()
    sums = both.group_by("cutoff", "ds").agg(n=pl.len(), total=difference.sum()).collect(engine="streaming")
    return {"difference": sums["total"].sum() / sums["n"].sum()}
