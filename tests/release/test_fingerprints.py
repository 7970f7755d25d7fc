"""The daily job gives each kind of table the tags `fingerprint`, `options` and `extent` that 0.2.0 stored for it.

They hash the core's arrays and settings. If one changes, a user's next job rewrites their runs, or says that their
options or forecasts have changed. So no value in fingerprints.json is ever changed. A new case takes its values from
the release.
"""

import functools
import json
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
import yaml

from aheadscore.daily import job
from aheadscore.daily.config import load_config
from tests.support.fleet import current_runs, register
from tests.support.stores import using_store

PINNED = Path(__file__).with_name("fingerprints.json")
BERLIN = "Europe/Berlin"
SPRING, AUTUMN = date(2024, 3, 31), date(2024, 10, 27)
"""The clocks change in Berlin on both days. The first is also a Sunday, and ends a month and a quarter."""


def observed(start, end, freq="h", tz=None):
    """Two series in quarters of a unit, whose sums are exact in any order."""
    times = pd.date_range(start, end, freq=freq, tz=tz)
    n = np.arange(2 * len(times))
    return pd.DataFrame({"series": np.repeat(["a", "b"], len(times)), "time": times.append(times)}).assign(
        actual=20 + n * 7 % 23 / 4 + 30 * (n // len(times))
    )


def ahead(actuals, horizon=24, every=12):
    """Forecasts with an origin and a step, from every `every`th sample."""
    place, by_series = actuals.groupby("series").cumcount(), actuals.groupby("series")["time"]
    steps = [
        actuals.assign(origin=by_series.shift(step), step=step, forecast=actuals["actual"] + (place + step) % 5 - 1.5)[
            (place >= step) & ((place - step + 1) % every == 0)
        ]
        for step in range(1, horizon + 1)
    ]
    return pd.concat(steps).sort_values(["series", "origin", "step"], ignore_index=True).drop(columns="actual")


def without(table, *columns):
    return table.drop(columns=list(columns))


def on_the_wall(table):
    return table.assign(**{name: table[name].dt.tz_localize(None) for name in ("time", "origin") if name in table})


def split(table):
    return without(table, "time").assign(day=table["time"].dt.normalize(), hour=table["time"].dt.hour)


def in_stores(table):
    return without(table, "series").assign(store="north", item=table["series"].map({"a": 7, "b": 11}))


def with_extras(table):
    hour = table["time"].dt.hour
    return table.assign(shift=np.where(hour < 12, "early", "late"), price=1 + hour % 3 / 2, plan=30.0 + hour)


def tenths(table, column):
    """Values whose sums depend on the order and the method of adding."""
    return table.assign(**{column: table[column] / 10 + 0.01})


HOURS = observed("2024-03-28", "2024-04-01 23:00")
BOTH = ahead(HOURS)
PLAIN = without(BOTH, "step")
LATEST = without(BOTH[BOTH["step"] <= 12], "origin", "step")
ZONED = observed("2024-03-28", "2024-04-01 23:00", tz=BERLIN)
FALL = observed("2024-10-24", "2024-10-28 23:00", tz=BERLIN)
QUARTER_HOURS = observed("2024-03-28", "2024-04-01 23:45", "15min")
DAYS = observed("2024-02-26", "2024-04-07", "D")
DAILY = without(ahead(DAYS, 3, 1), "step")
WEEKLY = without(ahead(observed("2024-03-03", "2024-04-07", "W"), 2, 1), "step")
MONTH_STARTS, MONTH_ENDS = observed("2022-01-01", "2024-05-01", "MS"), observed("2022-01-01", "2024-05-31", "ME")
SPARSE = DAYS[DAYS["time"].dt.day % 3 != np.where(DAYS["series"] == "a", 1, 2)]
VINTAGES = pd.concat([HOURS.assign(vintage=2)[::3], HOURS.assign(vintage=1, actual=HOURS["actual"] - 1)])
WIDE = BOTH.pivot(index=["series", "origin"], columns="step", values="forecast").add_prefix("h").reset_index()
SPREAD = {0.1: -2.0, 0.5: 0.0, 0.9: 3.0}
QUANTILES = {f"q{round(100 * p)}": PLAIN["forecast"] + offset for p, offset in SPREAD.items()}
QUANTILE_ROWS = pd.concat(PLAIN.assign(p=p, forecast=PLAIN["forecast"] + offset) for p, offset in SPREAD.items())
DRAWS = pd.concat(PLAIN.assign(draw=n, forecast=PLAIN["forecast"] + n * n - 2) for n in range(4))
SECOND = PLAIN.assign(forecast=PLAIN["forecast"] + 1)
SAMPLED = PLAIN.assign(sample=np.where(PLAIN["time"] < "2024-03-31 06:00", "inSample", "outOfSample"))
FEATURES = without(PLAIN, "forecast").assign(heat=PLAIN["forecast"], floor=PLAIN.index % 3, kind="flat")
EXTRAS = {"by": "shift", "weight_col": "price", "baseline_col": "plan"}
STORES = {"series_col": ["store", "item"]}

OUTCOMES = HOURS.assign(actual=(HOURS["actual"] % 2 >= 1).astype(int))
SCORES = PLAIN.assign(forecast=PLAIN["forecast"] % 4 / 4)
N = np.arange(60)
EVENTS = pd.DataFrame(
    {
        "event": [f"e{n}" for n in N],
        "time": pd.Timestamp("2024-03-30") + pd.to_timedelta(N // 2 * 7001 + N // 2 % 7 * 131, "s"),
        "forecast": (N * 5 % 16 + 0.5) / 16,
        "actual": (N * 3 % 7 < 3).astype(int),
    }
)
LABELS = EVENTS[["event", "actual"]]
CLASSES = {"task": "classification"}
BY_ID = {**CLASSES, "id_col": "event"}


def worded(table, column="actual"):
    return table.assign(**{column: np.where(table[column] >= 0.5, "fail", "ok")})


@dataclass
class Case:
    table: object
    """The forecasts or features. A list gives a file for each version."""
    actuals: object = None
    options: dict = field(default_factory=dict)
    entry: dict = field(default_factory=dict)
    role: str = "forecasts"
    suffix: str = "parquet"
    versions: int = 1
    train_end: str | None = None
    timezone: str | None = None
    day: date = SPRING


CASES = {
    "origin": Case(PLAIN, HOURS),
    "step": Case(without(BOTH, "origin"), HOURS),
    "origin and step": Case(BOTH, HOURS),
    "origin and step without time": Case(without(BOTH, "time"), HOURS),
    "neither origin nor step": Case(LATEST, HOURS),
    "own actuals": Case(PLAIN.merge(HOURS)),
    "own actuals and a history": Case(PLAIN.merge(HOURS), HOURS),
    "one unnamed series": Case(*(without(one[one["series"] == "a"], "series") for one in (PLAIN, HOURS))),
    "text files in reverse": Case(PLAIN[::-1], HOURS[::-1], suffix="csv"),
    "narrow types": Case(tenths(PLAIN, "forecast").astype({"forecast": "float32"}), HOURS.astype({"actual": "int32"})),
    "holes": Case(PLAIN.assign(forecast=PLAIN["forecast"].mask(PLAIN.index % 9 == 0)), HOURS[HOURS.index % 7 > 0]),
    "short history": Case(PLAIN, HOURS, entry={"history": 30}),
    "season scale bins and metrics": Case(
        PLAIN, HOURS, {"season": 12, "scale": "window", "bins": [6, 24], "metrics": ["mae", "mase"]}
    ),
    "where": Case(PLAIN, HOURS, {"where": {"series": "b"}}),
    "zoned hours": Case(without(ahead(ZONED), "step"), ZONED),
    "zoned hours of a short day": Case(without(ahead(ZONED), "step"), ZONED, timezone=BERLIN),
    "naive hours of a short day": Case(on_the_wall(ahead(ZONED)), on_the_wall(ZONED), timezone=BERLIN),
    "naive hours in UTC": Case(PLAIN, HOURS, {"timezone": "UTC"}, timezone=BERLIN),
    "naive hours without clock changes": Case(PLAIN, HOURS, {"timezone": None}, timezone=BERLIN),
    "zoned hours of a long day": Case(without(ahead(FALL), "origin"), FALL, timezone=BERLIN, day=AUTUMN),
    "naive hours of a long day": Case(
        on_the_wall(without(ahead(FALL), "step")), on_the_wall(FALL), timezone=BERLIN, day=AUTUMN
    ),
    "days": Case(DAILY, DAYS),
    "days with a timezone": Case(DAILY, DAYS, timezone=BERLIN),
    "month ends beside month starts": Case(without(ahead(MONTH_ENDS, 3, 1), "step"), MONTH_STARTS),
    "month starts beside month ends": Case(
        without(ahead(MONTH_STARTS, 3, 1), "origin"), MONTH_ENDS, day=date(2024, 3, 1)
    ),
    "first step 0": Case(without(BOTH, "origin").assign(step=BOTH["step"] - 1), HOURS, {"first_step": 0}),
    "first step 2": Case(without(BOTH, "origin").assign(step=BOTH["step"] + 1), HOURS, {"first_step": 2}),
    "day ahead": Case(LATEST, HOURS, {"steps": "day-ahead"}),
    "one ahead": Case(LATEST, HOURS, {"steps": "one-ahead"}),
    "stamped at the end": Case(PLAIN, QUARTER_HOURS, {"aggregate": "mean", "stamp": "end"}),
    "weeks stamped at the end": Case(WEEKLY, DAYS, {"aggregate": "sum", "stamp": "end"}),
    "finer actuals": Case(PLAIN, QUARTER_HOURS, {"aggregate": "sum"}),
    "finer actuals in tenths": Case(DAILY, tenths(HOURS, "actual"), {"aggregate": "mean"}),
    "finer forecasts": Case(without(ahead(HOURS, 48, 24), "step"), HOURS, {"aggregate": "sum", "freq": "D"}),
    "finer forecasts in tenths": Case(
        tenths(without(ahead(HOURS, 48, 24), "step"), "forecast"), HOURS, {"aggregate": "sum", "freq": "D"}
    ),
    "absent is zero": Case(DAILY, SPARSE, {"absent": "zero"}),
    "vintages": Case(PLAIN, VINTAGES, {"vintage_col": "vintage"}),
    "quantiles in columns": Case(
        PLAIN.assign(**QUANTILES), HOURS, {"quantile_cols": {0.9: "q90", 0.1: "q10", 0.5: "q50"}}
    ),
    "quantiles in rows": Case(QUANTILE_ROWS, HOURS, {"quantile_col": "p"}),
    "bounds": Case(PLAIN.assign(lower=QUANTILES["q10"], upper=QUANTILES["q90"]), HOURS, {"level": 80}),
    "draws": Case(DRAWS, HOURS, {"draw_col": "draw"}),
    "steps in columns": Case(WIDE, HOURS, {"step_cols": "h{step}"}),
    "day and hour": Case(split(PLAIN), split(HOURS), {"time_col": ["day", "hour"]}),
    "two series columns": Case(in_stores(PLAIN), in_stores(HOURS), STORES),
    "hierarchy": Case(in_stores(PLAIN), in_stores(HOURS), {**STORES, "hierarchy": ["total", "item"]}),
    "own columns in the forecasts": Case(with_extras(PLAIN), HOURS, EXTRAS),
    "own columns in the actuals": Case(PLAIN, with_extras(HOURS), EXTRAS),
    "sample column": Case(SAMPLED, HOURS),
    "train end option": Case(PLAIN, HOURS, {"train_end": "2024-03-31 05:00"}),
    "version column": Case(
        pd.concat([PLAIN.assign(model_version=1), SECOND.assign(model_version=2)]), HOURS, versions=2
    ),
    "a file for each version": Case([PLAIN, SECOND], HOURS, versions=2),
    "classifier on a panel": Case(SCORES, OUTCOMES, CLASSES),
    "events": Case(without(EVENTS, "event"), None, CLASSES),
    "events with an id": Case(EVENTS, None, BY_ID),
    "late labels": Case(without(EVENTS, "actual"), LABELS[N % 5 > 0], BY_ID),
    "labels in words": Case(without(EVENTS, "actual"), worded(LABELS), {**BY_ID, "positive": "fail"}),
    "forecasts in words": Case(worded(worded(EVENTS), "forecast"), None, {**BY_ID, "positive": "fail"}),
    "features": Case(FEATURES, HOURS, role="features", train_end="2024-03-01"),
    "features with a train end in the day": Case(FEATURES, HOURS, role="features", train_end="2024-03-31 05:00"),
    "backtest": Case(None, HOURS, entry={"backtest": {"horizon": 24}}, train_end="2024-03-01"),
    "backtest with a known column": Case(
        None,
        without(with_extras(HOURS), "shift", "plan"),
        entry={"backtest": {"horizon": 24, "stride": 12, "known": ["price"]}, "history": 30},
        train_end="2024-03-31 05:00",
    ),
}


def pinned_tags(run):
    fingerprint, options, extent = (run.data.tags[f"aheadscore.{tag}"] for tag in ("fingerprint", "options", "extent"))
    return {"fingerprint": fingerprint, "options": options, "extent": json.loads(extent)}


def saved_model(path):
    class Model(mlflow.pyfunc.PythonModel):
        """Returns the feature `heat`, or else each series' last actual for 24 hours."""

        def predict(self, context, model_input, params=None):
            if "heat" in model_input:
                return model_input["heat"]
            last = model_input.dropna(subset="actual").groupby("series").tail(1)
            rows = last.merge(pd.DataFrame({"lead": pd.to_timedelta(range(1, 25), "h")}), how="cross")
            return rows[["series"]].assign(time=rows["time"] + rows["lead"], forecast=rows["actual"])

    mlflow.pyfunc.save_model(path, python_model=Model(), pip_requirements=[])
    return str(path)


def deployed(client, folder, name, source):
    """Register a case as a model and save its tables. Gives its entry in the config."""
    case = CASES[name]
    tags = case.train_end and {"aheadscore.train_end": case.train_end}
    for alias in ("champion", "challenger")[: case.versions]:
        register(client, name, alias, source=source, tags=tags, created="2020-01-01")

    def saved(table, stem):
        getattr(table, f"to_{case.suffix}")(folder / f"{name} {stem}.{case.suffix}", index=False)
        return f"{name} {stem}.{case.suffix}"

    entry = {"options": case.options, **case.entry}
    if isinstance(case.table, list):
        for version, table in enumerate(case.table, 1):
            saved(table, version)
        entry[case.role] = f"{name} {{version}}.{case.suffix}"
    elif case.table is not None:
        entry[case.role] = saved(case.table, case.role)
    if case.actuals is not None:
        entry["actuals"] = saved(case.actuals, "actuals")
    return entry


@pytest.fixture(scope="module")
def stored_tags(tmp_path_factory):
    """Gives a case's tags for each version and day. Cases that share a zone and a day are scored by one job."""
    folder = tmp_path_factory.mktemp("fingerprints")
    with using_store(folder) as client:
        source = saved_model(folder / "model")

        @functools.cache
        def failures(timezone, day):
            names = [name for name, case in CASES.items() if (case.timezone, case.day) == (timezone, day)]
            config = {"lookback": 0, "registry": False} | ({"timezone": timezone} if timezone else {})
            config["models"] = {name: deployed(client, folder, name, source) for name in names}
            path = folder / "aheadscore.yaml"
            path.write_text(yaml.safe_dump(config, sort_keys=False))
            return job.run(load_config(path), day, now=datetime(2025, 1, 1, tzinfo=UTC))["failures"]

        def tags(name):
            assert failures(CASES[name].timezone, CASES[name].day).get(name) is None
            return {" ".join(slot): pinned_tags(run) for slot, run in sorted(current_runs(client, name).items())}

        yield tags


@pytest.mark.parametrize("name", CASES)
def test_the_stored_hashes_are_those_of_the_release(stored_tags, name):
    assert stored_tags(name) == json.loads(PINNED.read_text())[name]
