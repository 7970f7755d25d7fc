"""Seventy days of a model's life, against an oracle that knows every forecast and what each job could see."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from aheadscore.daily import job
from aheadscore.daily.config import load_config
from aheadscore.daily.span import report_span
from tests.support.faults import processes, start_job
from tests.support.fleet import current_runs, issued, readings, register, write_config

DAYS = pd.date_range("2024-03-01", periods=70)
TABLES = {"whole": len(DAYS), "purged": 3, "overwritten": 1}
"""For how many days each table of forecasts holds an issue."""
CHAMPION = pd.Series([1] * 20 + [2] * 20 + [1] * 10 + [3] * 20, DAYS)
QUIET = {"disable": ["overdue", "missing", "lost", "record", "naive", "bias"]}


def world(seed):
    """Version 2 runs beside the champion for a week. An actual may be late, rough at first, or gone after two days."""
    random = np.random.default_rng(seed)
    actuals = readings("2024-01-01", "2024-05-15", freq="D", series=("a", "b", "c"), tz=None, seed=seed)
    fate = random.choice(["plain", "late", "rough", "gone"], len(actuals), p=[0.7, 0.12, 0.12, 0.06])
    fate[(actuals["time"] < DAYS[0]) | (actuals["time"] > DAYS[-7])] = "plain"
    fate[(fate == "gone") & (actuals["time"] < DAYS[35])] = "plain"
    every = pd.concat(issued(actuals, version, horizon=3, every=1, error=version) for version in (1, 2, 3))
    served = every["model_version"] == every["origin"].map(CHAMPION)
    shadow = (every["model_version"] == 2) & every["origin"].between(DAYS[13], DAYS[19])
    return every.assign(served=served)[served | shadow], actuals.assign(
        fate=fate, delay=random.integers(1, 6, len(fate))
    )


def as_of(actuals, today):
    age, fate = (today - actuals["time"]).dt.days, actuals["fate"]
    there = (age >= actuals["delay"] * (fate == "late")) & ~((fate == "gone") & (age >= 2))
    return actuals.assign(actual=actuals["actual"] + 5 * ((fate == "rough") & (age < 2)))[there][
        ["series", "time", "actual"]
    ]


def scaled(forecasts, actuals):
    """Each row's error, and its scale from the weekly changes up to its origin."""
    changes = actuals.assign(change=actuals.groupby("series")["actual"].diff(7).abs())
    scale = changes.assign(scale=changes.groupby("series")["change"].transform(lambda own: own.expanding().mean()))
    rows = forecasts.merge(actuals[["series", "time", "actual"]])
    rows = rows.merge(scale[["series", "time", "scale"]].rename(columns={"time": "origin"}))
    return rows.assign(error=rows["forecast"] - rows["actual"])


@pytest.mark.slow
@pytest.mark.parametrize("table", TABLES)
def test_any_table_of_forecasts_gives_the_oracles_record(client, tmp_path, table):
    (forecasts, actuals), random = world(1), np.random.default_rng(2)
    for _ in range(3):
        register(client, "load", created="2024-01-01")
    killed = 0
    for today in DAYS:
        client.set_registered_model_alias("load", "champion", str(CHAMPION[today]))
        held = forecasts[forecasts["origin"].between(today - timedelta(TABLES[table] - 1), today)]
        path = write_config(tmp_path, held.drop(columns="served"), as_of(actuals, today), lookback=2, alerts=QUIET)
        if (luck := random.random()) < 0.1:
            (doomed := start_job(path, today.date(), killed_at=random.integers(12))).join()
            killed += doomed.exitcode == -9
        if luck > 0.94:
            barrier = processes().Barrier(2)
            racers = [start_job(path, today.date(), barrier=barrier) for _ in range(2)]
            assert [racer.join() or racer.exitcode for racer in racers] == [0, 0]
        else:
            assert job.run(load_config(path), today.date())["failures"] == {}
    assert killed >= 3

    rows, runs = scaled(forecasts[forecasts["time"] <= DAYS[-1]], actuals), current_runs(client, "load")
    days = dict(iter(rows.groupby([rows["model_version"].astype(str), rows["time"].dt.strftime("%Y-%m-%d")])))
    assert runs.keys() == days.keys()
    late = actuals[actuals["fate"] == "late"]
    for slot, own in days.items():
        tags, metrics, day = runs[slot].data.tags, runs[slot].data.metrics, own["time"].iloc[0]
        assert (tags["aheadscore.status"], int(tags["aheadscore.scored"])) == ("final", len(own)), slot
        found = [metrics[f"outOfSample/all/{name}"] for name in ("mae", "bias")]
        assert found == pytest.approx([own["error"].abs().mean(), own["error"].mean()]), slot
        came = late["time"] + pd.to_timedelta(late["delay"], "D")
        if day < DAYS[35] and not ((late["time"] < day) & (came > day + timedelta(2))).any():  # its history was whole
            assert metrics["outOfSample/all/mase"] == pytest.approx((own["error"].abs() / own["scale"]).mean()), slot
    served = report_span(load_config(path), "load", DAYS[0].date(), DAYS[-1].date()).report
    assert served["mae"] == pytest.approx(rows[rows["served"]]["error"].abs().mean())
