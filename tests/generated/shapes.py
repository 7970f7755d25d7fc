"""Writes a case as users do: in any documented shape, container and row order.

call = for_score(case, shape(case), "ets", folder)
aheadscore.score(call.forecasts, call.actuals, **call.options)
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from tests.generated.cases import STEP_RULES, ZONE, Dice

FRAMES = ["pandas", "polars", "arrow"]
FILES = ["csv", "parquet"]
ENGINES = ["split", "streamed"]
"""Parquet files, which take these paths only under the fixture `shaped`."""
CONTAINERS = [*FRAMES, *FILES, *ENGINES]

OWN_NAMES = {"time": "when", "origin": "issued", "step": "lead", "actual": "sold", "sample": "part"}


@dataclass(frozen=True)
class Shape:
    models: str = "tables"  # or "columns" or "rows"
    spread: str = "columns"  # Quantiles in columns and draws in lists, or either in "rows".
    steps_in_columns: bool = False
    day_and_hour: bool = False
    own_names: bool = False
    container: str = "pandas"
    order: str = "sorted"  # or "by origin" or "shuffled"


class Call(NamedTuple):
    forecasts: object
    actuals: object
    options: dict


def shape(case, variant=0, containers=(*FRAMES, *FILES), **fixed):
    """One of the shapes that can hold the case. `fixed` sets fields of it."""
    dice, table = Dice(f"{case.seed}/{variant}"), case.forecasts
    container = dice.choice(containers)
    draws = "draws" in table
    spread = "rows" if (draws and container == "csv") or ((draws or case.quantiles) and dice.chance(0.5)) else "columns"
    layouts = ["tables", "rows"] if len(case.models) > 1 else ["tables"]
    if not (case.absent_rows or draws or spread == "rows" or "median alone" in case.disguises):
        layouts.append("columns")
    models = fixed.get("models", dice.choice(layouts))
    plain = set(table) <= {"model", *case.key, "forecast", "sample", "copies", *(f"q{q}" for q in case.quantiles)}
    plain &= not case.disguises & {"first_step=0", "sample column", "sample codes", "median alone", "finer forecasts"}
    plain &= case.horizon == "origin" and not case.absent_rows and set(table["copies"]) == {1}
    steps_in_columns = plain and models == "tables" and spread == "columns" and dice.chance(0.8)
    on_the_wall = case.kind in ("hours", "local hours in spring") and case.horizon != "no time"
    made = Shape(
        models=models,
        spread=spread,
        steps_in_columns=steps_in_columns,
        day_and_hour=on_the_wall and not steps_in_columns and dice.chance(0.4),
        own_names=dice.chance(0.3) and not steps_in_columns,
        container=container,
        order="sorted" if container == "streamed" else dice.choice(["sorted", "by origin", "shuffled"]),
    )
    return replace(made, **fixed)


def for_score(case, shape, model, folder=None, spark=None):
    """The arguments of `score` for one model. Files are written in the folder."""
    call = for_rank(case, shape, folder, spark, [model] if shape.models == "tables" else case.models)
    if shape.models == "tables":
        return call._replace(forecasts=call.forecasts[model])
    if shape.models == "rows":
        return call._replace(options=call.options | {"where": call.options.get("where", {}) | {"model": model}})
    return call._replace(options=call.options | {"forecast_col": model})


def for_compare(case, shape, folder=None, spark=None):
    """The keyword arguments of `compare`, with the first model as the champion and the second as the challenger."""
    champion, challenger = case.models[:2]
    forecasts, actuals, options = for_rank(case, shape, folder, spark)
    if shape.models == "tables":
        return {"champion": forecasts[champion], "challenger": forecasts[challenger], "actuals": actuals, **options}
    options.pop("forecast_col", None)
    return {
        "champion": forecasts,
        "actuals": actuals,
        "champion_col": champion,
        "challenger_col": challenger,
        **options,
    }


def for_rank(case, shape, folder=None, spark=None, models=None):
    """The arguments of `rank`. With models in separate tables, the forecasts are a dict."""
    options = options_of(case, shape)

    def finished(table):
        table = in_order(case, shape, with_decoys(case, options, table))
        return contained(named(case, shape, table), shape.container, folder, spark)

    table = forecasts_of(case, shape)
    if shape.models == "tables":
        own = {model: table[table["model"] == model].drop(columns="model") for model in models or case.models}
        forecasts = {model: finished(reshaped(case, shape, rows)) for model, rows in own.items()}
    else:
        forecasts = finished(reshaped(case, shape, table))
    return Call(forecasts, None if case.actuals is None else finished(actuals_of(case)), options)


def options_of(case, shape):
    options, disguises = dict(case.options), case.disguises
    undone_by = {
        "labels as words": {"positive": "fail"},
        "sample codes": {"sample_values": {1: "inSample", 3: "outOfSample"}},
        "vintages": {"vintage_col": "published"},
        "first_step=0": {"first_step": 0},
        "stamped at the end": {"stamp": "end"},
        "finer actuals, summed": {"aggregate": "sum"},
        "finer actuals, averaged": {"aggregate": "mean"},
        "where": {"where": {"variable": "sales"}},
    }
    for name in sorted(disguises):
        options |= undone_by.get(name, {})
    if "aggregate" in options and case.kind == "weeks":
        options["stamp"] = "start"
    if "freq" in disguises or step_is_in_doubt(case, shape):
        options["freq"] = case.clock.freq
    if "train_end" in disguises:
        last = case.forecasts.loc[case.forecasts["sample"] == "inSample", "time"].max()
        end = stamps(case, [last])[0]
        end = last_part(case, end) if "finer forecasts" in disguises else end
        options["train_end"] = int(end) if case.kind == "integers" else end.isoformat()
    if case.series:
        options["series_col"] = case.series
    if case.horizon in STEP_RULES:
        options["steps"] = case.horizon
    if "local" in case.kind or ("zoned" in case.kind and shape.container in ("csv", "spark")):
        options["timezone"] = ZONE
    return options | column_options(case, shape)


def lacks_times(case, shape):
    return case.horizon == "no time" or shape.steps_in_columns


def step_is_in_doubt(case, shape):
    """Whether the forecasts have no times, and origins that are spaced unlike the actuals. See test_faults.py."""
    if not lacks_times(case, shape):
        return False
    return case.finer_actuals or case.forecasts.groupby(["model", *case.series])["origin"].diff().max() > 1


def column_options(case, shape):
    options = {}
    if shape.own_names:
        parts = ["actual", *stated_columns(case), *["time"] * (case.actuals is not None)]
        options = {f"{part}_col": OWN_NAMES[part] for part in parts}
    if shape.models == "columns":
        options["forecast_col"] = case.models
    if shape.spread == "rows":
        options |= {"quantile_col": "probability"} if case.quantiles else {"draw_col": "path"}
    if shape.steps_in_columns:
        options |= {"step_cols": "h{step}", "origin_col": "origin"}
    if shape.day_and_hour:
        options["time_col"] = ["day", "hour"]
    return options


def stated_columns(case):
    stated = {
        "origin": ["origin", "time"],
        "step": ["step", "time"],
        "origin and step": ["origin", "step", "time"],
        "no time": ["origin", "step"],
    }
    return stated.get(case.horizon, ["time"]) + ["sample"] * bool(case.disguises & {"sample column", "sample codes"})


def stamps(case, ticks, table="forecasts"):
    """The ticks as that table writes them."""
    times = case.clock.times[np.asarray(ticks) + ("stamped at the end" in case.disguises)]
    if f"{table} at month ends" in case.disguises:
        return times + pd.offsets.MonthEnd()
    return times.tz_localize(None) if "local" in case.kind else times


def forecasts_of(case, shape):
    """The forecasts with real times, and still a row for each model."""
    table = case.forecasts.loc[case.forecasts.index.repeat(case.forecasts["copies"])].drop(columns="copies")
    table = table.reset_index(drop=True)
    if case.clock:
        early = "first_step=0" in case.disguises
        table["step"] = table["time"] - table["origin"] - early
        table["origin"], table["time"] = stamps(case, table["origin"] + early), stamps(case, table["time"])
    if "finer forecasts" in case.disguises:
        table["origin"] = last_part(case, table["origin"])
        table = finer(case, table).reset_index(drop=True)
    if "sample codes" in case.disguises:
        table["sample"] = table["sample"].map({"inSample": 1, "outOfSample": 3})
    if "median alone" in case.disguises or "draws" in table:
        del table["forecast"]
    stated = ["origin", "step"] if shape.steps_in_columns else stated_columns(case)
    unstated = {"origin", "time", "step", "sample"}.difference(stated)
    if "id_col" not in case.options:
        unstated.add("event")
    return with_labels(case, table.drop(columns=list(unstated), errors="ignore"))


def actuals_of(case):
    table = case.actuals.copy()
    if case.clock:
        table["time"] = stamps(case, table["time"], "actuals")
    if case.finer_actuals:
        table = finer(case, table)
    if "vintages" in case.disguises:
        stale = table.iloc[::3].dropna(subset="actual")
        table = pd.concat([table.assign(published=10), stale.assign(actual=1 - stale["actual"], published=9)])
    return with_labels(case, table.reset_index(drop=True))


def finer(case, table):
    """Spread each value unevenly over the hours of its day, or the days of its week or month."""
    parts = {"days": 24, "weeks": 7}.get(case.kind) or table["time"].dt.days_in_month
    table = table.assign(parts=parts)
    table = table.loc[table.index.repeat(table["parts"])]
    part, parts = table.groupby(level=0).cumcount(), table.pop("parts")
    table["time"] += pd.to_timedelta(part, unit="h" if case.kind == "days" else "D")
    for column in {"actual", "forecast", "plan"}.intersection(table):
        table[column] *= 2 * (part + 1) / (parts + 1) / (parts if "finer actuals, summed" in case.disguises else 1)
    return table


def last_part(case, starts):
    """The last hour of each day, or the last day of each week or month."""
    return (
        starts
        + {"days": pd.Timedelta(hours=23), "weeks": pd.Timedelta(days=6), "months": pd.offsets.MonthEnd()}[case.kind]
    )


def with_labels(case, table):
    if "labels as words" in case.disguises and "actual" in table:
        return table.assign(actual=table["actual"].map({0: "ok", 1: "fail"}))
    return table


def reshaped(case, shape, table):
    quantiles = {f"q{level}": level for level in case.quantiles}
    values = [column for column in ["forecast", *quantiles] if column in table]
    if shape.spread == "rows" and quantiles:
        table = table.melt(table.columns.difference(values), values, "probability", "value")
        return table.assign(probability=table["probability"].map(quantiles)).rename(columns={"value": "forecast"})
    if shape.spread == "rows":
        table = table.explode("draws").rename(columns={"draws": "forecast"}).astype({"forecast": float})
        return table.assign(path=table.groupby(level=0).cumcount())
    if shape.steps_in_columns:
        wide = table.pivot(index=[*case.series, "origin"], columns="step", values=values)
        wide.columns = [f"h{step}" if value == "forecast" else f"h{step}_{value}" for value, step in wide.columns]
        return wide.reset_index()
    if shape.models == "columns":
        wide = table[table["model"] == case.models[0]].drop(columns=["model", *values])
        for model, own in table.groupby("model"):
            for value in values:
                wide[model if value == "forecast" else f"{model}_q{quantiles[value]:.3f}"] = own[value].to_numpy()
        return wide
    return table


def with_decoys(case, options, table):
    """Add rows of another variable, with other numbers, for `where` to leave out."""
    if "where" not in options:
        return table
    decoys = table.iloc[::2].copy()
    for column in decoys.select_dtypes(float).columns.difference(["probability"]):
        decoys[column] = 1 - decoys[column]
    return pd.concat([table.assign(variable="sales"), decoys.assign(variable="returns")])


def in_order(case, shape, table):
    if shape.order == "shuffled":
        return table.sample(frac=1, random_state=case.seed).reset_index(drop=True)
    keys = [*case.series, "origin", "time", "step"] if shape.order == "sorted" else ["origin", "time", *case.series]
    return table.sort_values([key for key in keys if key in table], kind="stable").reset_index(drop=True)


def named(case, shape, table):
    if shape.day_and_hour:
        ends = "stamped at the end" in case.disguises
        time = table.pop("time") - pd.Timedelta(hours=int(ends))
        table = table.assign(day=time.dt.normalize(), hour=time.dt.hour + ends)
    return table.rename(columns=OWN_NAMES) if shape.own_names else table


def contained(table, container, folder, spark):
    if container in FRAMES:
        convert = {"pandas": pd.DataFrame, "polars": pl.from_pandas, "arrow": pa.Table.from_pandas}
        return convert[container](table)
    path = Path(folder, f"{uuid4().hex}.{'csv' if container == 'csv' else 'parquet'}")
    if container == "csv":
        table.to_csv(path, index=False)
    else:
        table.to_parquet(path, index=False, row_group_size=50)
    return spark.read.parquet(str(path)).repartition(2) if container == "spark" else path
