"""Long and wide tables give the daily record of the tidy table that they were made from."""

from datetime import date

import pandas as pd
import pytest

from aheadscore.daily import job
from aheadscore.daily.config import load_config
from tests.support.fleet import issued, readings, register, write_config

ACTUALS = readings("2024-03-01", "2024-03-06", tz=None)
TIDY = issued(ACTUALS, horizon=24)
STEPS = (TIDY["time"] - TIDY["origin"]) // pd.Timedelta("1h")
WIDE = TIDY.assign(h=STEPS).pivot(index=["series", "origin"], columns="h", values="forecast").add_prefix("h")


def split(table):
    return table.drop(columns="time").assign(day=table["time"].dt.normalize(), hour=table["time"].dt.hour)


SHAPES = {
    "quantile rows": (pd.concat([TIDY.assign(p=0.5), TIDY.assign(p=0.9, forecast=999)]), {"quantile_col": "p"}),
    "draw rows": (pd.concat([TIDY.assign(n=n, forecast=TIDY["forecast"] + n) for n in (-1, 0, 5)]), {"draw_col": "n"}),
    "model rows": (pd.concat([TIDY.assign(model="a"), TIDY.assign(model="b", forecast=0)]), {"forecast_col": "a"}),
    "step columns": (WIDE.reset_index(), {"step_cols": "h{step}"}),
    "day and hour": (split(TIDY), {"time_col": ["day", "hour"]}),
    "no origin": (TIDY.drop(columns=["origin", "forecast"]).assign(target_name="y", predictions=TIDY["forecast"]), {}),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_day_is_that_of_the_tidy_table(client, tmp_path, shape):
    forecasts, options = SHAPES[shape]
    register(client, "load", "champion", created="2024-01-01")
    path = write_config(tmp_path, forecasts, ACTUALS, {"options": options}, lookback=0)
    summary = job.run(load_config(path), date(2024, 3, 4))
    assert summary["failures"] == {}
    (run,) = summary["models"][0]["runs"]
    day = TIDY.merge(ACTUALS).query("'2024-03-04' <= time < '2024-03-05'")
    assert (run["scored"], run["metrics"]["mae"]) == (48, pytest.approx((day["forecast"] - day["actual"]).abs().mean()))
