"""`daily`, `check` and `span`, with the alerts and verdicts that they print."""

import json

import mlflow
import pandas as pd
import pytest

import aheadscore
from tests.support.fleet import current_runs, issued, readings, register, write_config
from tests.support.stores import free_port

ACTUALS = readings("2024-02-01", "2024-03-06")
FORECASTS = issued(ACTUALS, horizon=24)


def snapshot(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file() and file.name != "fleet.html"}


def test_check_shows_what_daily_then_scores_and_span_reports(client, tmp_path, command):
    register(client, "load", "champion")
    register(client, "[red]other\x1b[2J", "champion")
    write_config(tmp_path, FORECASTS, ACTUALS)
    entry = {"forecasts": "forecasts.parquet", "actuals": "actuals.parquet"}
    config = "--config", write_config(tmp_path, models={"load": entry}, lookback=0)
    days = "--from", "2024-03-03", "--to", "2024-03-05"

    before = snapshot(tmp_path)
    code, out, _ = command("check", *config, *days)
    assert (code, out.count("new        48 of 48 rows")) == (0, 3)
    assert snapshot(tmp_path) == before

    code, out, _ = command("daily", *config, *days)
    assert code == 0 and "load: 3 written, 0 unchanged" in out and "48 of 48 rows" in out
    assert "not in the config: '[red]other" in out and "\x1b" not in out
    assert "unchanged" in command("check", *config, "--day", "2024-03-05")[1]
    before = snapshot(tmp_path)
    assert "load: 0 written, 3 unchanged" in command("daily", *config, *days)[1]
    assert snapshot(tmp_path) == before

    (tmp_path / "forecasts.parquet").unlink()
    code, out, err = command("span", "load", *config, *days, "--json")
    rows = FORECASTS[FORECASTS["time"].between("2024-03-03", "2024-03-05 23:00")]
    assert code == 0 and "runs on 3 of 3 days, 0 of them provisional" in err
    expected = aheadscore.score(rows, ACTUALS).to_dict()["all"]["outOfSample"]
    assert json.loads(out)["all"]["outOfSample"] == pytest.approx(expected)
    for name in ("check", "daily"):
        code, _, err = command(name, *config, *days)
        assert code == 1 and "FAILED load: No table file" in err


def test_an_alert_is_stored_printed_and_repeated_but_scoring_succeeds(client, tmp_path, command):
    register(client, "load", "champion")
    path = write_config(tmp_path, FORECASTS, ACTUALS, lookback=0, alerts={"limits": [{"metric": "mae", "max": 0.1}]})
    arguments = "daily", "--config", path, "--day", "2024-03-05"
    code, out, _ = command(*arguments)
    run = current_runs(client, "load")["1", "2024-03-05"]
    (alert,) = mlflow.artifacts.load_dict(f"{run.info.artifact_uri}/aheadscore/alerts.json")["alerts"]
    assert code == 1 and f"ALERT {alert['text']}" in out and "alert.html" in alert["text"]
    assert run.data.tags["aheadscore.status"] == "final"

    before = snapshot(tmp_path)
    code, out, _ = command(*arguments)
    assert code == 1 and f"ALERT {alert['text']}" in out
    assert snapshot(tmp_path) == before

    write_config(tmp_path, FORECASTS, ACTUALS, lookback=0, alerts={"limits": [{"metric": "mae", "max": 9}]})
    assert command(*arguments)[0] == 0
    code, out, _ = command(*arguments[:-1], "2024-03-09")
    assert code == 1 and "forecasts are missing" in out


def test_a_version_is_held_to_its_backtest(client, tmp_path, command):
    backtest = aheadscore.log(aheadscore.score(FORECASTS[FORECASTS["time"] < "2024-03-01"], ACTUALS), html=False)
    register(client, "load", "champion", tags={"aheadscore.backtest": backtest})
    path = write_config(tmp_path, issued(ACTUALS, horizon=24, error=4), ACTUALS, lookback=3)
    code, out, _ = command("daily", "--config", path, "--day", "2024-03-05")
    assert code == 1 and "ALERT load version 1" in out and "backtest" in out


def test_a_challenger_is_compared_with_the_champion_and_no_alias_moves(client, tmp_path, command):
    register(client, "load", "champion")
    register(client, "load", "challenger")
    challenger = issued(ACTUALS, 2, horizon=24, error=0.5)
    path = write_config(tmp_path, pd.concat([FORECASTS, challenger]), ACTUALS, lookback=0)
    code, out, _ = command("daily", "--config", path, "--from", "2024-03-03", "--to", "2024-03-05")

    window = [table[table["time"].between("2024-03-03", "2024-03-05 23:00")] for table in (FORECASTS, challenger)]
    expected = aheadscore.compare(*window, ACTUALS)
    run = current_runs(client, "load")["2", "2024-03-05"]
    (verdict,) = mlflow.artifacts.load_dict(f"{run.info.artifact_uri}/aheadscore/alerts.json")["verdicts"]
    assert run.data.tags["aheadscore.verdict"] == verdict["verdict"] == "undecided"  # it is too early to tell
    stored = mlflow.artifacts.load_dict(f"{run.info.artifact_uri}/aheadscore/comparison.json")
    assert stored["all"]["difference"] == pytest.approx(expected.difference)
    assert code == 0 and verdict["text"] in out
    assert str(client.get_model_version_by_alias("load", "champion").version) == "1"
    assert "load version 1: runs on 1 of" in command("span", "load", "--config", path, "--from", "2024-03-05")[2]


def test_a_job_that_cannot_start_fails_with_one_message(client, tmp_path, command):
    path = write_config(tmp_path, FORECASTS, ACTUALS)
    code, _, err = command("daily", "--config", path)
    assert code == 1 and "Error: No model is deployed" in err
    assert command("daily", "--config", path, "--from", "2024-03-05", "--to", "2024-03-04")[0] == 2
    mlflow.set_tracking_uri(f"http://127.0.0.1:{free_port()}")
    code, _, err = command("daily", "--config", path)
    assert code == 1 and "is down or cannot be reached" in err
    path.write_text("modles: {}")
    code, _, err = command("check", "--config", path)
    assert code == 2 and "line 1 (modles)" in err
