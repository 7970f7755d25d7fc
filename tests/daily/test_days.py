"""What a day's run holds, and when it is written again."""

import json
from datetime import UTC, date, datetime, timedelta

import mlflow
import numpy as np
import pandas as pd
import pytest
from mlflow.entities import ViewType

import aheadscore
from aheadscore.daily import job
from aheadscore.daily.config import load_config
from aheadscore.daily.span import report_span
from tests.support.fleet import current_runs, issued, readings, register, runs_of, write_config

NEW_YORK = "America/New_York"


def run(path, day, last=None, **given):
    """The one model's result."""
    summary = job.run(load_config(path), date.fromisoformat(str(day)), last and date.fromisoformat(last), **given)
    assert summary["failures"] == {}
    json.dumps(summary, allow_nan=False)
    return summary["models"][0]


def written(result):
    return [(one["version"], one["day"]) for one in result["runs"] if one["new"]]


def stored(one):
    return mlflow.artifacts.load_dict(f"{one.info.artifact_uri}/aheadscore/accuracy.json")


def flat(accuracy):
    entries = [("all", accuracy["all"]), *((kind, one) for kind in ("bin", "samplesAhead") for one in accuracy[kind])]
    return {
        (kind, entry["name"], sample, metric): value
        for kind, entry in entries
        for sample in ("inSample", "outOfSample")
        for metric, value in (entry[sample] or {}).items()
    }


def on(table, day, zone="UTC"):
    return table[table["time"].dt.tz_convert(zone).dt.date == date.fromisoformat(str(day))]


@pytest.mark.slow
def test_a_month_of_late_revised_and_lost_actuals_ends_equal_to_scoring_the_final_data(client, tmp_path):
    final = readings("2024-02-20", "2024-04-02", tz=NEW_YORK)
    days = final["time"].dt.date
    final = final[~((days == date(2024, 3, 20)) & (final["series"] == "b"))]  # these never arrive
    whole = readings("2024-02-20", "2024-04-02", tz=NEW_YORK)
    moved = pd.Timestamp("2024-03-15", tz=NEW_YORK)
    forecasts = pd.concat(
        [issued(whole, 1, horizon=30).query("origin < @moved"), issued(whole, 2, horizon=30).query("origin >= @moved")]
    )
    forecasts = forecasts[forecasts["time"] >= pd.Timestamp("2024-03-01", tz=NEW_YORK)]
    register(client, "load", "champion")

    statuses = {}
    for today in pd.date_range("2024-03-01", "2024-03-31").date:
        if today == moved.date():
            register(client, "load", "champion")
        age = (today - final["time"].dt.date).map(lambda gap: gap.days)
        late = (final["time"].dt.day % 10 == 5) & (final["time"].dt.hour > 11) & (age < 2)
        rough = (final["time"].dt.day % 10 == 8) & (age < 2)
        known = final.assign(actual=final["actual"] + 0.25 * rough)[(age >= 0) & ~late]
        path = write_config(tmp_path, forecasts, known, timezone=NEW_YORK, lookback=3)
        for one in run(path, today)["runs"]:
            statuses.setdefault(one["day"], set()).add(one["status"])

    assert statuses["2024-03-05"] == {"provisional", "final"}
    assert statuses["2024-03-20"] == {"provisional"}
    runs = current_runs(client, "load")
    march = forecasts[forecasts["time"].dt.month == 3]
    slots = march.groupby([march["model_version"].astype(str), march["time"].dt.date.astype(str)])
    assert runs.keys() == slots.groups.keys() >= {("1", "2024-03-15"), ("2", "2024-03-15")}
    for slot, rows in slots:
        assert flat(stored(runs[slot])) == pytest.approx(flat(aheadscore.score(rows, final).to_dict()), rel=1e-9)
    for version, rows in march.groupby("model_version"):
        month = report_span(load_config(path), "load", date(2024, 3, 1), date(2024, 3, 31), version).report
        at_once = aheadscore.score(rows, final)
        assert flat(month.to_dict()) == pytest.approx(flat(at_once.to_dict()), rel=1e-9)
        assert month.counts == at_once.counts
    assert runs["1", "2024-03-14"].data.tags["aheadscore.aliases"] == "champion"
    replaced = runs_of(client, "load", ViewType.DELETED_ONLY)
    assert {one.data.tags["aheadscore.status"] for one in replaced} == {"superseded"}


def test_only_a_change_in_what_a_day_uses_writes_it_again(client, tmp_path):
    register(client, "load", "champion")
    actuals = readings("2024-03-01", "2024-03-14")
    forecasts = issued(actuals, horizon=24)
    top = {"lookback": 1, "history": 72}

    def again(forecasts=forecasts, actuals=actuals, day="2024-03-10", model=None, **flags):
        return [day for _, day in written(run(write_config(tmp_path, forecasts, actuals, model, **top), day, **flags))]

    def revised(time, series="a"):
        return actuals.assign(actual=actuals["actual"] + ((actuals["time"] == time) & (actuals["series"] == series)))

    assert again() == ["2024-03-09", "2024-03-10"]
    before = {one.info.run_id: one.to_dictionary() for one in runs_of(client, "load", ViewType.ALL)}
    assert again(forecasts.sample(frac=1, random_state=0), actuals.sample(frac=1, random_state=0)) == []
    assert {one.info.run_id: one.to_dictionary() for one in runs_of(client, "load", ViewType.ALL)} == before
    assert again(actuals=pd.concat([actuals, actuals.query("series == 'a'").assign(series="other")])) == []
    assert again(actuals=revised("2024-03-11 00:00Z")) == []
    assert again(actuals=revised("2024-03-05 00:00Z")) == []  # the first origin of the 9th is midnight on the 8th
    assert again(actuals=revised("2024-03-05 01:00Z")) == ["2024-03-09"]
    assert again() == ["2024-03-09"]
    assert again(day="2024-03-11") == ["2024-03-11"]
    swapped = forecasts.assign(series=forecasts["series"].map({"a": "b", "b": "a"}))
    assert again(swapped) == []
    assert again(swapped, accept_changes=True) == ["2024-03-09", "2024-03-10"]
    assert again(swapped, model={"options": {"season": 1}}) == ["2024-03-09", "2024-03-10"]

    history = actuals[actuals["time"] >= "2024-03-06 01:00Z"]
    expected = aheadscore.score(on(swapped, "2024-03-10"), history, season=1).to_dict()
    assert flat(stored(current_runs(client, "load")["1", "2024-03-10"])) == pytest.approx(flat(expected))


@pytest.mark.parametrize(
    ("day", "hours", "saved_in", "options"),
    [
        ("2024-03-10", 23, lambda times: times, {}),
        ("2024-11-03", 25, lambda times: times.dt.tz_convert("UTC"), {}),
        ("2024-03-10", 23, lambda times: times.dt.tz_localize(None), {}),
        ("2024-11-03", 25, lambda times: times.dt.tz_convert("UTC").dt.tz_localize(None), {"timezone": "UTC"}),
    ],
    ids=["zoned", "in UTC", "local clock", "UTC clock"],
)
def test_a_day_is_the_local_calendar_day(client, tmp_path, day, hours, saved_in, options):
    register(client, "load", "champion")
    noon = pd.Timestamp(day) + pd.Timedelta(hours=12)
    actuals = readings(noon - timedelta(4), noon + timedelta(2), series=["a"], tz=NEW_YORK)
    forecasts = issued(actuals, horizon=24)
    tables = [t.assign(**{c: saved_in(t[c]) for c in ("time", "origin") if c in t}) for t in (forecasts, actuals)]
    (one,) = run(write_config(tmp_path, *tables, {"options": options}, timezone=NEW_YORK, lookback=0), day)["runs"]
    expected = aheadscore.score(on(forecasts, day, NEW_YORK), actuals).to_dict()["all"]["outOfSample"]
    assert (one["scored"], one["status"]) == (hours, "final")
    assert one["metrics"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("freq", "season", "due"),
    [
        ("MS", 12, ["2024-02-01", "2024-03-01", "2024-04-01"]),
        ("W-WED", 1, ["2024-03-20", "2024-03-27", "2024-04-03"]),
        ("QE", 4, ["2023-09-30", "2023-12-31", "2024-03-31"]),
    ],
)
def test_coarse_models_look_back_three_periods_and_use_all_their_history(client, tmp_path, freq, season, due):
    register(client, "sales", "champion")
    actuals = readings("2019-01-01", "2024-12-31", freq=freq, tz=None)
    forecasts = issued(actuals, horizon=3, every=1)
    path = write_config(tmp_path, forecasts, actuals[actuals["time"] < due[-1]], timezone=NEW_YORK, history=30)
    result = run(path, "2024-04-09")
    assert [(one["day"], one["status"]) for one in result["runs"]] == list(
        zip(due, ["final", "final", "provisional"], strict=True)
    )
    assert result["alerts"] == []

    path = write_config(tmp_path, forecasts, actuals, timezone=NEW_YORK, history=30)
    assert written(run(path, "2024-04-09")) == [("1", due[-1])]
    history = actuals[actuals["time"] <= due[-1]].groupby("series").tail(30 + 3)
    expected = aheadscore.score(forecasts[forecasts["time"] == due[-1]], history, season=season).to_dict()
    assert flat(stored(current_runs(client, "sales")["1", due[-1]])) == pytest.approx(flat(expected))


def test_nothing_due_is_fine_but_forecasts_that_stopped_are_not(client, tmp_path):
    register(client, "sales", "champion")
    actuals = readings("2022-01-01", "2024-04-01", freq="MS", tz=None)
    path = write_config(tmp_path, issued(actuals, horizon=1, every=1), actuals, lookback=0)
    assert run(path, "2024-04-09")["runs"] == []
    assert client.get_experiment_by_name("aheadscore/sales") is None
    assert "none after 2024-04-01" in job.run(load_config(path), date(2024, 8, 9))["failures"]["sales"]


def test_a_backfill_scores_each_day_and_an_unfinished_day_is_provisional(client, tmp_path):
    register(client, "load", "champion")
    actuals = readings("2024-03-01", "2024-03-14")
    path = write_config(tmp_path, issued(actuals).merge(actuals), lookback=0)  # the forecasts hold their own actuals
    result = run(path, "2024-03-08", "2024-03-10", now=datetime(2024, 3, 10, 15, tzinfo=UTC))
    assert [one["status"] for one in result["runs"]] == ["final", "final", "provisional"]
    assert np.isfinite(result["runs"][0]["metrics"]["mase"])
    (one,) = run(path, "2024-03-10")["runs"]
    assert (one["status"], one["new"]) == ("final", True)


def test_a_day_with_no_actuals_at_all_waits_for_them(client, tmp_path):
    register(client, "load", "champion")
    actuals = readings("2024-03-01", "2024-03-04")
    (one,) = run(write_config(tmp_path, issued(actuals), actuals[:0], lookback=0), "2024-03-03")["runs"]
    assert (one["status"], one["rows"], one["scored"], one["metrics"]) == ("provisional", 96, 0, {})
