"""The frozen sample of a record that 0.2 left in the middle of an episode, between two reminders.

    python -m tests.release.episode FOLDER

Jobs ran daily from FIRST to LAST. The forecasts froze on OPENED, which notified, and a reminder came two days later.
The tables go on beyond LAST, and the forecasts move again from MENDED. Like the other samples, it is never made again.
"""

import sys
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from aheadscore.daily import job
from aheadscore.daily.config import load_config
from tests.release.sample import freeze
from tests.support.fleet import register

FIRST, OPENED, LAST, MENDED = (date(2024, 3, day) for day in (5, 6, 9, 12))
CONFIG = """\
mlflow_url: http://127.0.0.1:5000
lookback: 1
models:
  load:
    forecasts: forecasts.csv
    actuals: actuals.csv
    options: {season: 4}
    alerts: {remind: 2}
"""


def deploy(client):
    register(client, "load", "champion", created="2024-01-01")


def fill(client, folder):
    """Two sites, sampled four times a day, rise by 1 a sample. Healthy forecasts are off by 1, up and down in turn."""
    times = pd.date_range("2024-03-01", "2024-03-14 18:00", freq="6h")
    actuals = pd.DataFrame({"series": np.repeat(["north", "south"], len(times)), "time": np.tile(times, 2)})
    actuals["actual"] = 100 + actuals.index
    rows = actuals[actuals["time"] >= "2024-03-02"]
    day = rows["time"].dt.normalize()
    stale_days = ((day - pd.Timestamp(OPENED)).dt.days + 1).clip(lower=0).where(day < str(MENDED), 0)
    forecast = rows["actual"] + np.where(rows.index % 2, 1, -1) - 4 * stale_days
    forecasts = rows[["series", "time"]].assign(origin=day - pd.Timedelta(hours=6), forecast=forecast, model_version=1)
    forecasts.to_csv(folder / "forecasts.csv", index=False)
    actuals.to_csv(folder / "actuals.csv", index=False)
    (folder / "aheadscore.yaml").write_text(CONFIG)

    deploy(client)
    shown = []
    for each in pd.date_range(FIRST, LAST).date:
        [model] = job.run(load_config(folder / "aheadscore.yaml"), each)["models"]
        shown += [(alert["rule"], alert["state"]) for alert in model["alerts"]]
    assert shown == [("frozen", state) for state in ("new", "open", "reminder", "open")], shown


if __name__ == "__main__":
    freeze(Path(sys.argv[1]).resolve(), fill)
