"""Hand-written Polars queries. They check nothing, and assume all that their workload allows, as an expert would."""

from __future__ import annotations

from datetime import timedelta
from typing import TYPE_CHECKING

import polars as pl

if TYPE_CHECKING:
    from benchmarks.workloads import Workload

MICROSECONDS = {"15min": 900e6, "h": 3_600e6, "D": 86_400e6, "W": 7 * 86_400e6}
ENGINES = ("streaming", "in-memory")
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


def _scaled_rows(forecasts: pl.DataFrame, actuals: pl.DataFrame, shape: Workload, engine: str) -> pl.LazyFrame:
    """The forecasts with their step and their scale."""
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
    return forecasts.lazy().join(scales, on=[*ids, "cutoff"], how="left").with_columns(step=step)


def _terms(model: str) -> dict[str, pl.Expr]:
    y = pl.col("y")
    error = (pl.col(model) - y).abs()
    return {
        "absolute": error,
        "squared": error * error,
        "relative": pl.when(y != 0).then(error / y.abs()),
        "scaled": error / pl.col("scale"),
    }


def polars_query(forecasts: pl.DataFrame, actuals: pl.DataFrame, shape: Workload, engine: str) -> Answer:
    terms = _terms("yhat")
    if shape.quantiles:
        under = {q: pl.col("y") - pl.col(str(q)) for q in shape.quantiles}
        terms["pinball"] = pl.mean_horizontal(pl.max_horizontal(q * u, (q - 1) * u) for q, u in under.items())
    rows = _scaled_rows(forecasts, actuals, shape, engine).select("step", **terms)
    counts = {"n": pl.len(), "n_relative": pl.count("relative"), "n_scaled": pl.count("scaled")}
    return roll_up(rows.group_by("step").agg(pl.sum(*terms), **counts).collect(engine=engine), shape)


def polars_models(
    forecasts: pl.DataFrame, actuals: pl.DataFrame, shape: Workload, models: list[str], engine: str
) -> Answer:
    """Every model's metrics by step in one query, with no test and nothing by series."""
    terms = {f"{model} {name}": term for model in models for name, term in _terms(model).items()}
    rows = _scaled_rows(forecasts, actuals, shape, engine).select("step", **terms)
    counts = {
        "n": pl.len(),
        "n_relative": pl.count(f"{models[0]} relative"),
        "n_scaled": pl.count(f"{models[0]} scaled"),
    }
    by_step = rows.group_by("step").agg(pl.sum(*terms), **counts).collect(engine=engine)
    found = {}
    for model in models:
        own = by_step.select("step", *counts, **{name: f"{model} {name}" for name in _terms(model)})
        found |= {f"{model} {metric}": value for metric, value in roll_up(own, shape).items()}
    return found


def polars_segments(forecasts: pl.DataFrame, actuals: pl.DataFrame, shape: Workload, engine: str) -> Answer:
    """Weighted sums by segment and step, and the first segment's values."""
    weight, keys = pl.col("price"), ["brand", "promo", "step"]
    terms = {name: weight * term for name, term in _terms("yhat").items()} | {"n": weight}
    terms |= {"n_relative": weight * (pl.col("y") != 0), "n_scaled": weight * pl.col("scale").is_not_null()}
    rows = _scaled_rows(forecasts, actuals, shape, engine).select(*keys, **terms)
    sums = rows.group_by(keys).agg(pl.sum(*terms)).collect(engine=engine)
    return roll_up(
        sums.filter(pl.col("brand") == pl.col("brand").min(), ~pl.col("promo")).drop("brand", "promo"), shape
    )


def polars_wrmsse(forecasts: pl.DataFrame, sales: pl.DataFrame, levels: list[list[str]], engine: str) -> Answer:
    """From one origin, on sales that are sorted by series and day. All levels run as one set of queries."""
    origin, horizon, y = forecasts["cutoff"][0], forecasts["ds"].n_unique(), pl.col("y")
    history = sales.lazy().filter(pl.col("ds") <= origin).with_columns(all=0)
    recent = pl.col("ds") > origin - timedelta(days=horizon)
    queries = []
    for level in levels:
        ids = level or ["all"]
        daily, errors = history, forecasts.lazy().with_columns(all=0, error=pl.col("yhat") - y)
        if level != levels[-1]:
            daily = history.group_by(*ids, "ds").agg(y.sum()).sort("ds")
            errors = errors.group_by(*ids, "ds").agg(pl.sum("error"))
        scales = daily.group_by(ids).agg(scale=y.filter(y.cum_sum() > 0).diff().pow(2).mean())
        values = history.filter(recent).group_by(ids).agg(value=(y * pl.col("price")).sum())
        series = errors.group_by(ids).agg(mse=pl.col("error").pow(2).mean()).join(scales, on=ids).join(values, on=ids)
        rmsse = (pl.col("mse") / pl.col("scale")).sqrt()
        queries.append(series.select((rmsse * pl.col("value")).sum() / pl.sum("value")))
    return {"wrmsse": sum(found.item() for found in pl.collect_all(queries, engine=engine)) / len(levels)}


def polars_difference(champion: pl.DataFrame, challenger: pl.DataFrame) -> Answer:
    """The sums by origin and time that a paired test starts from."""
    keys, y = ["unique_id", "cutoff", "ds"], pl.col("y")
    both = champion.lazy().join(challenger.lazy().select(*keys, other="yhat"), on=keys)
    difference = (pl.col("other") - y).abs() - (pl.col("yhat") - y).abs()
    sums = both.group_by("cutoff", "ds").agg(n=pl.len(), total=difference.sum()).collect(engine="streaming")
    return {"difference": sums["total"].sum() / sums["n"].sum()}
