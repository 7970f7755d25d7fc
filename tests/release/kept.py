"""The frozen sample of what 0.3 added to format 1: kept rows, forecasts for days to come, mutes, messages and states.

    python -m tests.release.kept FOLDER

The table of forecasts was overwritten each night, and holds those of the last. An alert was sent, and then muted.
Like the other samples, it is never made again.
"""

import os
import sqlite3
import sys
from contextlib import closing
from datetime import date
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd

import aheadscore
from aheadscore.daily import decisions, job
from aheadscore.daily.config import load_config
from tests.release.sample import freeze
from tests.support.fleet import register
from tests.support.receivers import webhook

FIRST, LAST, MUTED_UNTIL = (date(2024, 3, day) for day in (4, 6, 7))
REGISTERED = 1_704_067_200_000
CONFIG = """\
mlflow_url: http://127.0.0.1:5000
notify: [TEAM]
keep_rows: 90
lookback: 1
models:
  load:
    forecasts: forecasts.csv
    actuals: actuals.csv
    options: {season: 1, freq: D}
    alerts: {remind: 2, disable: [naive, bias, missing], limits: [{metric: mae, max: 1.2}]}
"""


def deploy(client):
    """The runs know their model by the time when it was registered."""
    register(client, "load", "champion", created="2024-01-01")
    with closing(sqlite3.connect(client.tracking_uri.removeprefix("sqlite:///"))) as store, store:
        store.execute("update registered_models set creation_time = ?", [REGISTERED])


def tonight(folder, day):
    """Two sites rise by 1 a day, and are forecast for three days: too high by the step."""
    times = pd.date_range("2024-02-20", "2024-03-20")
    actuals = pd.DataFrame({"series": np.repeat(["north", "south"], len(times)), "time": np.tile(times, 2)})
    actuals["actual"] = 100 + actuals.index
    step = (actuals["time"] - pd.Timestamp(day)).dt.days
    forecasts = actuals[["series", "time"]].assign(origin=pd.Timestamp(day), forecast=actuals["actual"] + step)
    forecasts[step.between(1, 3)].to_csv(folder / "forecasts.csv", index=False)
    actuals[step <= 0].to_csv(folder / "actuals.csv", index=False)
    (folder / "aheadscore.yaml").write_text(CONFIG)
    return load_config(folder / "aheadscore.yaml")


def fill(client, folder):
    with mlflow.start_run(run_name="backtest"):
        table = pd.DataFrame({"time": range(4), "actual": [1, 2, 3, 4], "forecast": [2, 4, 6, 8]})
        mlflow.models.evaluate(data=table, targets="actual", predictions="forecast", model_type="forecaster")
        assert aheadscore.load(mlflow.active_run().info.run_id)["mae"] == 2.5
    deploy(client)
    with webhook() as hook:
        os.environ["TEAM"] = hook.url
        for day in pd.date_range(FIRST, LAST).date:
            config = tonight(folder, day)
            assert not job.run(config, day)["failures"]
        assert len(hook.messages) == 1
    with decisions.ledger_of(config, "load") as kept:
        decisions.mute(kept, MUTED_UNTIL, "The meter is being replaced")


if __name__ == "__main__":
    freeze(Path(sys.argv[1]).resolve(), fill)
