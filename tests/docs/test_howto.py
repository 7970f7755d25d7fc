"""Each how-to page runs on data like its reader's, and what it logs is checked with pandas or scikit-learn."""

import shutil
from datetime import date
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
import sqlalchemy
from sklearn.metrics import average_precision_score, brier_score_loss, root_mean_squared_error

from aheadscore.daily import job
from aheadscore.daily.config import load_config
from aheadscore.daily.span import report_span
from tests.support.docs import ROOT, assert_shown, run_examples
from tests.support.fleet import current_runs
from tests.support.postgres import postgres
from tests.support.runs import curve
from tests.support.stores import using_store

pytestmark = pytest.mark.slow

LONDON = "Europe/London"


@pytest.fixture
def client(tmp_path):
    with using_store(tmp_path) as client:
        yield client


def follow(name):
    page = ROOT / "docs" / "howto" / f"{name}.md"
    printed = run_examples(page)
    assert_shown(page, printed)
    return printed


def daily(day):
    summary = job.run(load_config("aheadscore.yaml"), day)
    assert not summary["failures"]
    return summary["alerts"]


def test_retail(client):
    for name in ("sales.csv", "backtest.parquet"):
        shutil.copy(Path(__file__).parent / "retail" / name, name)
    follow("retail")

    sales, rows = pd.read_csv("sales.csv", parse_dates=["ds"]), pd.read_parquet("backtest.parquet")
    rows = rows.merge(sales[["unique_id", "ds", "price"]])
    runs = mlflow.search_runs(experiment_names=["replenishment"]).dropna(subset="tags.mlflow.parentRunId")
    logged = dict(
        zip(runs["tags.mlflow.runName"].str.split().str[0], runs["metrics.outOfSample/all/rmse"], strict=True)
    )
    expected = {
        model: root_mean_squared_error(rows["y"], rows[model].astype(float), sample_weight=rows["price"])
        for model in rows.columns[4:7]
    }
    assert logged == pytest.approx(expected)
    assert len(pd.read_excel("items.xlsx")) == 3 * 12 and "007/A-77" in Path("item.html").read_text(encoding="utf-8")


def load_tables():
    rng = np.random.default_rng(0)
    times = pd.date_range("2024-10-10", "2024-11-04", freq="30min", tz=LONDON, inclusive="left")
    shape = 10 + 3 * np.sin(times.hour.to_numpy() * np.pi / 12)
    readings = pd.concat(
        pd.DataFrame({"meter_id": meter, "period_start": times, "kwh": (size * rng.normal(shape)).round(3)})
        for meter, size in {101: 1, 102: 4, 230: 0.5}.items()
    )
    local_day, issues = readings.period_start.dt.tz_localize(None).dt.normalize(), []
    for day in pd.date_range("2024-10-20", "2024-11-01"):
        rows = readings[(local_day - day).dt.days.isin([1, 2])]
        issued_at = (day + pd.Timedelta("09:07:35")).tz_localize(LONDON)
        issues.append(rows.assign(issued_at=issued_at, forecast_kwh=rows.kwh * rng.normal(1, 0.05, len(rows))))
    forecasts = pd.concat(issues).drop(columns="kwh").eval("p10 = forecast_kwh * 0.936\np90 = forecast_kwh * 1.064")
    lost = (readings.meter_id == 230) & (readings.period_start == "2024-10-24 12:00")
    return forecasts.assign(model_version=1), readings[~lost]


def test_energy(client, monkeypatch):
    forecasts, readings = load_tables()
    with postgres() as server:
        monkeypatch.setenv("WAREHOUSE", server.url(driver="postgresql"))
        engine = sqlalchemy.create_engine(server.url(), poolclass=sqlalchemy.NullPool)

        def deliver(day):
            arrived = readings[readings.period_start.dt.date <= day]
            types = {"kwh": sqlalchemy.Numeric(10, 3)}
            arrived.to_sql("meter_readings", engine, index=False, if_exists="replace", dtype=types)

        forecasts.to_sql("load_forecasts", engine, index=False)
        deliver(date(2024, 10, 25))
        assert "forecast 'forecast_kwh', quantiles 'p10', 'p90'" in follow("energy")
        deliver(date(2024, 10, 27))
        assert daily(date(2024, 10, 30)) == []
        [alert] = daily(date(2024, 11, 2))
        assert "actuals are overdue" in alert

    rows = forecasts.merge(readings).loc[lambda rows: rows.period_start.dt.day == 27]
    assert len(rows) == 3 * 2 * 50
    expected = (rows.forecast_kwh - rows.kwh).abs().groupby(27 - rows.issued_at.dt.day).mean()
    run = current_runs(client, "load")["1", "2024-10-27"]
    assert run.data.tags["aheadscore.status"] == "final"
    assert dict(curve(client, run.info.run_id, "outOfSample/bin/mae")) == pytest.approx(expected.to_dict())


def pump_table():
    rng = np.random.default_rng(0)
    pumps, days = [f"P-{number:03}" for number in range(60)], pd.date_range("2024-01-01", "2024-05-14")
    table = pd.MultiIndex.from_product([pumps, days], names=["pump", "date"]).to_frame(index=False)
    table["vibration"], table["temperature"] = rng.gamma(4, 1, len(table)), rng.normal(60, 8, len(table))
    risk = 1 / (1 + np.exp(15 - 0.7 * table.vibration - 0.1 * table.temperature))
    table["outcome"] = np.where(rng.random(len(table)) < risk, "failure", "ok")
    table.loc[rng.random(len(table)) < 0.005, "outcome"] = None
    table.loc[table.date > "2024-05-10", "vibration"] *= 2.54
    return table


def test_maintenance(client):
    table = pump_table()
    table.drop(columns="outcome").to_csv("sensors.csv", index=False)
    typed = table.outcome.mask(
        table.date.dt.strftime("%m-%d").isin(["04-15", "05-06"]), table.outcome.str.upper() + " "
    )
    table[["pump", "date"]].assign(outcome=typed).to_csv("inspections.csv", index=False)
    follow("maintenance")
    assert "pump-failure v1, 2024-05-01 to 2024-05-10" in Path("may.html").read_text(encoding="utf-8")

    model = mlflow.sklearn.load_model("models:/pump-failure@champion")
    table = table.assign(risk=model.predict_proba(table[["vibration", "temperature"]])[:, 0]).dropna()
    april, may = (table[table.date.between(*days)] for days in [("2024-04", "2024-04-30"), ("2024-05", "2024-05-10")])
    [backtest] = client.search_runs(["0"], "tags.`aheadscore.report` = '1'")
    expected = average_precision_score(april.outcome == "failure", april.risk)
    assert backtest.data.metrics["outOfSample/all/averagePrecision"] == pytest.approx(expected)
    span = report_span(load_config("aheadscore.yaml"), "pump-failure", date(2024, 5, 1), date(2024, 5, 10), None)
    expected = brier_score_loss(may.outcome == "failure", may.risk)
    assert span.report.to_dict()["all"]["outOfSample"]["brier"] == pytest.approx(expected)

    [alert] = daily(date(2024, 5, 14))
    assert "since 2024-05-11" in alert and "brier" in alert
