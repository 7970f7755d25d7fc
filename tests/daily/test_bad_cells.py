"""A cell that cannot be read costs its row. A column of them fails the model."""

from datetime import date

import pandas as pd
import pytest
import sqlalchemy as sa

import aheadscore
from aheadscore import InputError
from aheadscore.daily import job
from aheadscore.daily.config import load_config
from aheadscore.engines import disk
from tests.support.fleet import current_runs, issued, readings, register, write_config

DAY = "2024-03-05"
ACTUALS = readings("2024-02-01", DAY, freq="D", series=("a", "b", "c"), tz=None).round({"actual": 0})
ACTUALS["actual"] = ACTUALS["actual"].astype(int)
EXACT = issued(ACTUALS, horizon=1, every=1, error=0)
FORECASTS = EXACT.assign(forecast=EXACT["forecast"] + EXACT["series"].map({"a": 9.5, "b": 1, "c": 3}))
QUIET = {"disable": ["overdue", "missing", "record", "naive", "bias"]}


def spoilt(table, column, cell, rows=f"series == 'a' and time == '{DAY}'"):
    text = table.astype({name: str for name in table if name != "model_version"})
    return text.assign(**{column: text[column].mask(text.eval(rows), cell)})


def run(folder, kind, forecasts=FORECASTS, actuals=ACTUALS, **options):
    url, model = f"sqlite:///{folder}/db", {"options": options}
    for role, table in {"forecasts": forecasts, "actuals": actuals}.items():
        if kind == "sql":
            table.to_sql(role, sa.create_engine(url, poolclass=sa.NullPool), index=False, if_exists="replace")
        else:
            getattr(table, f"to_{kind}")(folder / f"{role}.{kind}", index=False)
        model[role] = {"connection": "db", "table": role} if kind == "sql" else f"{role}.{kind}"
    config = load_config(write_config(folder, model=model, lookback=0, alerts=QUIET))
    return job.run(config, date.fromisoformat(DAY), resolve=lambda name: url)


def findings(summary):
    assert summary["failures"] == {}
    return [(alert["rule"], alert["text"]) for alert in summary["models"][0]["alerts"]]


def mae(client, version="1"):
    return current_runs(client, "load")[version, DAY].data.metrics["outOfSample/all/mae"]


@pytest.fixture(autouse=True)
def _load(client):
    register(client, "load", "champion", created="2023-01-01")


@pytest.mark.parametrize(
    ("kind", "role", "column", "cell"),
    [
        ("csv", "forecasts", "forecast", "#VALUE!"),
        ("csv", "forecasts", "time", "2024-13-45"),
        ("csv", "actuals", "series", None),
        ("parquet", "actuals", "actual", "12x"),
        ("parquet", "forecasts", "origin", "soon"),
        ("sql", "actuals", "time", "5 Mrch"),
        ("sql", "forecasts", "series", None),
    ],
)
def test_one_bad_cell_costs_one_row(client, tmp_path, kind, role, column, cell):
    tables = {"forecasts": FORECASTS, "actuals": ACTUALS}
    tables[role] = spoilt(tables[role], column, cell)
    ((rule, text),) = findings(run(tmp_path, kind, **tables))
    assert rule == "invalid" and "1 bad row is set aside" in text and repr(column) in text and (cell or "") in text
    assert mae(client) == 2
    if kind != "sql":
        with pytest.raises(InputError, match=repr(column)):
            aheadscore.score(tmp_path / f"forecasts.{kind}", tmp_path / f"actuals.{kind}")


def test_a_challenger_s_bad_cell_is_its_own_also_in_a_table_that_is_split_on_disk(client, tmp_path, monkeypatch):
    monkeypatch.setattr(disk, "MEMORY_CELLS", 10)
    register(client, "load", "challenger", created="2023-01-01")
    both = pd.concat([FORECASTS, FORECASTS.assign(model_version=2)], ignore_index=True)
    rows = f"model_version == 2 and series == 'a' and time == '{DAY}'"
    summary = run(tmp_path, "csv", spoilt(both, "forecast", "12x", rows))
    assert [(alert["rule"], alert["version"]) for alert in summary["models"][0]["alerts"]] == [("invalid", "2")]
    assert (mae(client), mae(client, "2")) == (4.5, 2)
    assert current_runs(client, "load")["2", DAY].data.tags["aheadscore.set_aside"] == "1"


def test_an_actual_that_cannot_be_read_is_no_absent_zero(client, tmp_path):
    assert (
        findings(run(tmp_path, "csv", actuals=spoilt(ACTUALS, "actual", "#VALUE!"), absent="zero"))[0][0] == "invalid"
    )
    assert mae(client) == 2


def test_a_stray_word_among_a_classifier_s_zeros_and_ones_is_no_third_class(client, tmp_path):
    labels = spoilt(ACTUALS.assign(actual=(ACTUALS["series"] == "b") * 1), "actual", "#VALUE!")
    ((rule, _),) = findings(run(tmp_path, "csv", FORECASTS.assign(forecast=0.75), labels, task="classification"))
    assert rule == "invalid"
    assert current_runs(client, "load")["1", DAY].data.metrics["outOfSample/all/brier"] == (0.25**2 + 0.75**2) / 2


def test_bad_cells_of_other_series_and_days_raise_no_alert(tmp_path):
    actuals = pd.concat([ACTUALS, ACTUALS[-1:].assign(series="z")], ignore_index=True)
    forecasts = spoilt(FORECASTS, "forecast", "12x", "time < '2024-02-22'")
    assert findings(run(tmp_path, "csv", forecasts, spoilt(actuals, "actual", "12x", "series == 'z'"))) == []


@pytest.mark.parametrize(
    ("kind", "column", "cell", "message"),
    [
        ("csv", "forecast", "12x", "'forecast' that is not a number, for example '12x' (line"),
        ("parquet", "time", "soon", "'time' that cannot be read as a date or time"),
        ("sql", "series", None, "no id in 'series'"),
    ],
)
def test_a_column_that_is_mostly_bad_fails_the_model(tmp_path, kind, column, cell, message):
    summary = run(tmp_path, kind, spoilt(FORECASTS, column, cell, "series != 'a'"))
    assert message in summary["failures"]["load"]


def test_beside_a_spark_table_a_bad_cell_is_not_passed_over(tmp_path, spark):
    spark.createDataFrame(FORECASTS.astype({"time": str, "origin": str})).createOrReplaceTempView("bad_cells")
    path = write_config(tmp_path, None, spoilt(ACTUALS, "actual", "12x"), {"forecasts": {"spark_table": "bad_cells"}})
    assert "'12x'" in job.run(load_config(path), date.fromisoformat(DAY))["failures"]["load"]


def test_a_cell_that_can_be_read_in_two_ways_is_still_asked_about(tmp_path):
    summary = run(
        tmp_path, "csv", actuals=spoilt(ACTUALS, "actual", "1,234"), forecasts=EXACT.astype({"forecast": int})
    )
    assert "decimal=" in summary["failures"]["load"]
