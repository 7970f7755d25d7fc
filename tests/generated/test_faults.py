"""The smallest example of each place where generated cases once found a fault."""

import pandas as pd
import pytest
import yaml

from aheadscore import score
from aheadscore.cli import main
from tests.support.asking import as_proposed
from tests.support.stores import using_store

HOURS = pd.date_range("2024-01-01", periods=12, freq="h")


def test_the_row_numbers_of_pandas_are_not_offered_as_ids():
    forecasts = pd.DataFrame({"origin": HOURS[2], "step": [1, 2], "forecast": [0.9, 0.2]})
    labels = pd.DataFrame({"time": HOURS, "actual": [0, 1] * 6})
    assert score(forecasts, labels, task="classification")["accuracy"] == 1


def test_with_no_time_column_and_coarser_origins_the_step_is_asked_for():
    forecasts = pd.DataFrame({"origin": HOURS[[0, 3, 6]], "step": 1, "forecast": [1, 4, 7]})
    actuals = pd.DataFrame({"time": HOURS, "actual": range(12)})
    assert as_proposed(forecasts, actuals, proposal={"freq": "h"})["mae"] == 0


def test_the_daily_job_takes_a_time_col_that_only_the_actuals_have(tmp_path):
    pd.DataFrame({"origin": HOURS[2:5], "step": 1, "forecast": 1}).to_csv(tmp_path / "forecasts.csv", index=False)
    pd.DataFrame({"when": HOURS, "actual": range(12)}).to_csv(tmp_path / "actuals.csv", index=False)
    entry = {"forecasts": "forecasts.csv", "actuals": "actuals.csv", "options": {"time_col": "when"}}
    (tmp_path / "aheadscore.yaml").write_text(yaml.safe_dump({"lookback": 0, "models": {"load": entry}}))
    with using_store(tmp_path) as client:
        client.create_registered_model("load")
        client.set_registered_model_alias(
            "load", "champion", client.create_model_version("load", "unused://load").version
        )
        with pytest.raises(SystemExit) as stopped:
            main(["check", "--config", "aheadscore.yaml", "--day", "2024-01-01"])
    assert stopped.value.code == 0
