"""The record does not depend on what the sources still hold."""

import re
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mlflow.entities import ViewType

import aheadscore
from aheadscore.daily import job
from aheadscore.daily.config import load_config
from aheadscore.daily.span import report_span
from tests.support.fleet import current_runs, issued, readings, register, runs_of, write_config

ACTUALS = readings("2024-01-01", "2024-04-30", freq="D", series=("a", "b", "c"), tz=None)
FORECASTS = issued(ACTUALS, horizon=3, every=1)
QUIET = {"disable": ["overdue", "missing", "record", "naive", "bias"]}


def on(day):
    return pd.Timestamp(2024, 3, day)


def run(folder, day, forecasts, actuals=ACTUALS, options=None, flags=None, **top):
    """The job for a day in March, which sees the forecasts that were issued and the actuals that came by its end."""
    known = forecasts[forecasts["origin"] <= on(day)] if "origin" in forecasts else forecasts
    came = actuals[actuals["time"] <= on(day)] if "time" in actuals else actuals
    path = write_config(folder, known, came, {"options": options or {}}, **{"lookback": 2, "alerts": QUIET, **top})
    summary = job.run(load_config(path), on(day).date(), **flags or {})
    assert summary["failures"] == {}
    return summary["models"][0]


def stored(client, day, version="1"):
    data = current_runs(client, "load")[version, str(on(day).date())].data
    return [
        int(data.tags["aheadscore.scored"]),
        *(data.metrics.get(f"outOfSample/all/{name}") for name in ("mae", "mase")),
    ]


def true(day, forecasts=FORECASTS, actuals=ACTUALS, **options):
    report = aheadscore.score(forecasts[forecasts["time"] == on(day)], actuals, freq="D", **options)
    return pytest.approx([report.counts["outOfSample"]["scored"], report["mae"], report["mase"]])


def rules(result):
    return [alert["rule"] for alert in result["alerts"]]


def files(folder, pattern):
    return list(Path(folder).glob(f"mlruns/**/{pattern}"))


@pytest.fixture
def load(client):
    register(client, "load", "champion", created="2023-01-01")


def test_a_late_actual_meets_forecasts_that_have_been_purged(client, load, tmp_path):
    for day in range(4, 10):
        late = ACTUALS[(ACTUALS["series"] != "a") | (ACTUALS["time"] < on(day - 3))]
        result = run(tmp_path, day, FORECASTS[FORECASTS["origin"] >= on(day - 3)], late)
        assert rules(result) == []
    assert stored(client, 4) == true(4) and stored(client, 5) == true(5)
    assert stored(client, 6)[0] == 6


@pytest.mark.parametrize("origin", [True, False])
def test_a_table_that_is_overwritten_every_night_gives_every_step(client, load, tmp_path, origin):
    for day in range(1, 6):
        newest = FORECASTS[FORECASTS["origin"] == on(day)]
        options = {} if origin else {"steps": "from-start"}
        run(tmp_path, day, newest if origin else newest.drop(columns="origin"), options=options)
    assert stored(client, 4) == true(4) and stored(client, 5) == true(5)
    assert len(files(tmp_path, "pending/*")) == 1
    again = run(tmp_path, 5, newest if origin else newest.drop(columns="origin"), options=options)
    assert not any(one["new"] for one in again["runs"])


@pytest.mark.parametrize("zone", [None, "UTC"])
def test_a_night_without_its_actuals_loses_no_forecast(client, load, tmp_path, zone):
    forecasts = FORECASTS.assign(**{name: FORECASTS[name].dt.tz_localize(zone) for name in ("origin", "time")})
    actuals = ACTUALS.assign(time=ACTUALS["time"].dt.tz_localize(zone), brand="acme")
    for day in range(1, 7):
        newest = forecasts[FORECASTS["origin"] == on(day)]
        path = write_config(tmp_path, newest, actuals[ACTUALS["time"] <= on(day)], {"options": {"by": "brand"}})
        if day in (1, 3, 4):
            (tmp_path / "actuals.parquet").unlink()
        assert bool(job.run(load_config(path), on(day).date())["failures"]) == (day in (1, 3, 4))
    assert [stored(client, day) for day in (4, 5, 6)] == [true(day) for day in (4, 5, 6)]


def test_a_night_without_its_actuals_takes_no_change(client, load, tmp_path):
    run(tmp_path, 3, FORECASTS)
    planned = FORECASTS[FORECASTS["origin"] <= on(4)].merge(ACTUALS)
    planned["forecast"] = planned["forecast"].mask(planned["time"] == on(4), planned.pop("actual"))
    path = write_config(tmp_path, planned, model={"actuals": "absent.csv"})
    assert job.run(load_config(path), on(4).date())["failures"]
    run(tmp_path, 4, planned)
    assert stored(client, 4) == true(4)


def test_check_says_why_a_day_would_be_written_or_kept(client, load, tmp_path, command):
    run(tmp_path, 5, FORECASTS, keep_rows=False)
    revised = ACTUALS.assign(actual=ACTUALS["actual"] + (ACTUALS["time"] == on(5)))
    fewer = FORECASTS[(FORECASTS["time"] != on(4)) | (FORECASTS["series"] != "a")]
    path = write_config(tmp_path, fewer, revised, lookback=2, keep_rows=False)
    out = command("check", "--config", path, "--day", "2024-03-06")[1]
    assert re.search(
        r"03-04 .* kept .*: it would lose scored rows\n.*03-05 .* changed .*: its actuals .*\n.* new ", out
    )


def test_an_empty_table_and_missed_jobs_lose_no_kept_forecast(client, load, tmp_path):
    issue = FORECASTS[FORECASTS["origin"] == on(1)]
    run(tmp_path, 1, issue)
    run(tmp_path, 9, issue[:0], lookback=0)
    assert [stored(client, day) for day in (2, 3, 4)] == [true(day, issue) for day in (2, 3, 4)]
    assert files(tmp_path, "pending/*") == []


def test_a_forecast_may_be_mended_until_it_is_scored_but_not_to_the_actual(client, load, tmp_path):
    run(tmp_path, 3, FORECASTS.assign(forecast=FORECASTS["forecast"].mask(FORECASTS["time"] == on(4), 0)))
    run(tmp_path, 4, FORECASTS)
    assert stored(client, 4) == true(4)
    planned = FORECASTS.merge(ACTUALS)
    result = run(tmp_path, 5, planned.assign(forecast=planned["actual"]).drop(columns="actual"))
    assert [stored(client, day) for day in (4, 5)] == [true(4), true(5)]
    assert any("--accept-changes" in note for note in result["notes"])


@pytest.mark.parametrize("keep_rows", [True, False])
def test_a_gain_in_one_place_hides_no_loss_in_another(client, load, tmp_path, keep_rows):
    others, first = FORECASTS.query("series != 'c'"), FORECASTS.query("series != 'a'")
    run(tmp_path, 5, others, keep_rows=keep_rows)
    run(tmp_path, 5, first, keep_rows=keep_rows)
    assert stored(client, 5) == true(5, FORECASTS if keep_rows else others)

    late = ACTUALS[(ACTUALS["series"] != "a") | (ACTUALS["time"] < on(20))]
    run(tmp_path, 20, FORECASTS, late, keep_rows=keep_rows)
    run(tmp_path, 20, FORECASTS, ACTUALS[ACTUALS["time"] > on(14)], keep_rows=keep_rows)
    assert stored(client, 20) == true(20, actuals=ACTUALS if keep_rows else late)


def test_an_actual_that_vanishes_stays_while_another_is_revised(client, load, tmp_path):
    run(tmp_path, 5, FORECASTS)
    today = ACTUALS["time"] == on(5)
    revised = ACTUALS.assign(actual=ACTUALS["actual"] + 7 * (today & (ACTUALS["series"] == "a")))
    for _ in range(2):
        result = run(tmp_path, 5, FORECASTS, revised[~(today & (ACTUALS["series"] == "b"))])
        assert rules(result) == ["lost"] and "--force" not in result["alerts"][0]["text"]
        assert stored(client, 5) == true(5, actuals=revised)
    run(tmp_path, 5, FORECASTS, revised[~(today & (ACTUALS["series"] == "b"))], flags={"force": True})
    assert stored(client, 5)[0] == 6


def test_zeros_give_way_to_a_feed_that_is_ten_days_late(client, load, tmp_path):
    late = ACTUALS[(ACTUALS["series"] != "a") | (ACTUALS["time"] < on(4))]
    run(tmp_path, 5, FORECASTS, late, {"absent": "zero"})
    assert stored(client, 5)[1] > 20
    run(tmp_path, 15, FORECASTS, ACTUALS, {"absent": "zero"})
    assert stored(client, 5) == true(5)


def test_labels_meet_events_that_have_left_the_log(client, load, tmp_path):
    random = np.random.default_rng(0)
    times = on(5) + pd.to_timedelta(np.sort(random.integers(0, 3 * 86_400, 90)), "s")
    log = pd.DataFrame({"order": [f"secret{n}" for n in range(90)], "time": times, "forecast": random.random(90)})
    labels = pd.DataFrame({"order": log["order"], "actual": np.where(random.random(90) < log["forecast"], "yes", "no")})
    options = {"task": "classification", "id_col": "order", "positive": "yes"}
    for day in (5, 6, 7):
        run(tmp_path, day, log[times.day == day], labels[times.day < day - 1], options)
    found = current_runs(client, "load")["1", "2024-03-05"].data
    wanted = aheadscore.score(log[times.day == 5], labels, **options)
    assert (found.tags["aheadscore.status"], found.metrics["outOfSample/all/AUC"]) == ("final", wanted["AUC"])
    assert not any("secret" in pd.read_parquet(file).to_csv() for file in files(tmp_path, "*.parquet"))


SHAPES = {
    "hour-ending": (lambda table: table, {"stamp": "end", "timezone": "Europe/Berlin"}),
    "daily totals": (lambda table: table, {"aggregate": "sum", "freq": "D"}),
    "quantiles and segments": (
        lambda table: table.assign(**{"q0.1": table["forecast"] - 1, "q0.9": table["forecast"] + 1, "w": 2.0}),
        {"by": ["series"], "weight_col": "w", "hierarchy": ["total"]},
    ),
    "a baseline": (lambda table: table.assign(plan=table["forecast"] + 3), {"baseline_col": "plan"}),
    "draws": (lambda table: table.assign(forecast=[[one - 1, one, one + 2] for one in table["forecast"]]), {}),
    "steps from 0": (lambda table: table.assign(origin=table["origin"] + pd.Timedelta("1h")), {"first_step": 0}),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_any_shape_of_table_may_be_overwritten(client, tmp_path, shape):
    change, options = SHAPES[shape]
    actuals = readings("2024-02-10 23:00", "2024-03-09", tz=None)
    forecasts = issued(actuals, horizon=48, every=24)
    for name in ("whole", "overwritten"):
        register(client, name, "champion")
    for day in (2, 3, 4, 5):
        issue = forecasts["origin"].dt.normalize()
        change(forecasts[issue.between(on(2), on(day))]).to_parquet(tmp_path / "whole.parquet")
        change(forecasts[issue == on(day)]).to_parquet(tmp_path / "overwritten.parquet")
        entry = {"forecasts": "{model}.parquet", "options": options}
        path = write_config(tmp_path, None, actuals[actuals["time"] <= on(day + 2)], entry, alerts=QUIET)
        assert job.run(load_config(path), on(day).date())["failures"] == {}
    whole, overwritten = (current_runs(client, name)["1", "2024-03-05"].data for name in ("whole", "overwritten"))
    assert whole.tags["aheadscore.status"] == "final" and overwritten.metrics == pytest.approx(whole.metrics)


BAD = {
    "an infinite forecast": lambda rows, actuals: (
        rows.assign(forecast=rows["forecast"].mask(rows["bad"], np.inf)),
        actuals,
    ),
    "two forecasts for one time": lambda rows, actuals: (
        pd.concat([rows, rows[rows["bad"]].assign(forecast=0)]),
        actuals,
    ),
    "a forecast before its origin": lambda rows, actuals: (
        rows.assign(time=rows["time"].mask(rows["bad"], rows["origin"] - pd.Timedelta(days=1))),
        actuals,
    ),
    "a version that is no number": lambda rows, actuals: (
        rows.assign(model_version=rows["model_version"].astype(str).mask(rows["bad"], "new")),
        actuals,
    ),
    "two actuals long ago": lambda rows, actuals: (
        rows[~rows["bad"]],
        pd.concat([actuals, actuals[:1].assign(actual=0)]),
    ),
}


@pytest.mark.parametrize("fault", BAD)
def test_a_bad_row_is_set_aside_and_alerted_on(client, load, tmp_path, fault):
    register(client, "load", "challenger")
    other = issued(ACTUALS, 2, horizon=3, every=1)
    bad = (other["series"] == "a") & (other["origin"] == on(4)) & (other["time"] == on(5))
    forecasts, actuals = BAD[fault](pd.concat([FORECASTS.assign(bad=False), other.assign(bad=bad)]), ACTUALS)
    result = run(tmp_path, 5, forecasts.drop(columns="bad"), actuals)
    assert rules(result) == ["invalid"] and "set aside" in result["alerts"][0]["text"]
    assert stored(client, 5)[:2] == pytest.approx(true(5).expected[:2])
    assert stored(client, 5, "2")[:2] == pytest.approx(true(5, other[~bad]).expected[:2])


def test_days_that_were_missed_stay_with_the_version_that_was_last_seen(client, load, tmp_path):
    plain = issued(ACTUALS, horizon=1, every=1).drop(columns="model_version")
    register(client, "load", created="2023-06-01")
    run(tmp_path, 1, plain, lookback=0)
    client.set_registered_model_alias("load", "champion", "2")
    for day in (5, 6):
        run(tmp_path, day, plain, lookback=0)
    assert sorted((day[-1], version) for version, day in current_runs(client, "load")) == list(
        zip("123456", "111122", strict=True)
    )


def test_a_model_that_is_registered_again_has_a_record_of_its_own(client, load, tmp_path):
    run(tmp_path, 5, FORECASTS, lookback=0)
    client.delete_registered_model("load")
    register(client, "load", "champion")
    worse = FORECASTS.assign(forecast=FORECASTS["forecast"] + 9)
    run(tmp_path, 5, worse, lookback=0)
    found = sorted(one.data.metrics["outOfSample/all/mae"] for one in runs_of(client, "load"))
    assert found == pytest.approx([true(5).expected[1], true(5, worse).expected[1]])
    span = report_span(load_config(tmp_path / "aheadscore.yaml"), "load", date(2024, 3, 5), date(2024, 3, 5))
    assert span.report["mae"] == pytest.approx(found[1])


def test_models_that_share_a_table_are_asked_about(client, load, tmp_path):
    other = FORECASTS.assign(series=FORECASTS["series"] + "2", model="heat")
    path = write_config(tmp_path, pd.concat([FORECASTS.assign(model="load"), other]), ACTUALS)
    assert "where={'model': ['load']}" in job.run(load_config(path), date(2024, 3, 5))["failures"]["load"]


def test_rows_are_erased_with_their_run_and_after_the_days_asked_for(client, load, tmp_path):
    run(tmp_path, 5, FORECASTS)
    run(tmp_path, 5, FORECASTS, ACTUALS.assign(actual=ACTUALS["actual"] + 1))
    assert len(runs_of(client, "load", ViewType.ALL)) == 6 and len(files(tmp_path, "rows.parquet")) == 3
    run(tmp_path, 6, FORECASTS, keep_rows=2)
    runs = current_runs(client, "load")
    assert len(files(tmp_path, "rows.parquet")) == 2
    assert aheadscore.score(f"runs:/{runs['1', '2024-03-05'].info.run_id}")["mase"] == pytest.approx(
        true(5).expected[2]
    )
    with pytest.raises(aheadscore.InputError, match="kept no rows"):
        aheadscore.score(f"runs:/{runs['1', '2024-03-03'].info.run_id}")


def test_span_refuses_days_that_were_scored_on_other_rows(client, load, tmp_path):
    run(tmp_path, 5, FORECASTS, lookback=0)
    run(tmp_path, 6, FORECASTS, options={"where": {"series": "a"}}, lookback=0)
    with pytest.raises(aheadscore.InputError, match="where changed on 2024-03-06"):
        report_span(load_config(tmp_path / "aheadscore.yaml"), "load", date(2024, 3, 5), date(2024, 3, 6))


def test_span_reports_what_was_served_across_a_promotion(client, load, tmp_path, command):
    register(client, "load", "challenger")
    new = issued(ACTUALS, 2, horizon=3, every=1, error=4)
    both = pd.concat([FORECASTS[FORECASTS["origin"] < on(8)], new[new["origin"] >= on(3)]])
    for day in range(2, 11):
        if day == 6:
            client.set_registered_model_alias("load", "champion", "2")
        run(tmp_path, day, both)
    served = pd.concat([FORECASTS[FORECASTS["origin"] < on(6)], new[new["origin"] >= on(6)]])
    wanted = aheadscore.score(served[served["time"].between(on(2), on(10))].drop(columns="model_version"), ACTUALS)
    days = ("--config", tmp_path / "aheadscore.yaml", "--from", "2024-03-02", "--to", "2024-03-10")
    code, _, err = command("span", "load", *days, "--rows", tmp_path / "rows.parquet")
    assert code == 0 and "versions 1 and 2, as served" in err
    span = report_span(load_config(days[1]), "load", on(2).date(), on(2).date() + timedelta(8)).report
    for report in (span, aheadscore.score(tmp_path / "rows.parquet")):
        assert [report[name] for name in ("mae", "mase", "skill")] == pytest.approx(
            [wanted[name] for name in ("mae", "mase", "skill")]
        )


def test_the_verdict_on_slow_sellers_does_not_reward_a_forecast_of_zero(client, load, tmp_path):
    register(client, "load", "challenger")
    sales = ACTUALS.assign(actual=np.where(np.random.default_rng(0).random(len(ACTUALS)) < 0.4, 5.0, 0))
    both = pd.concat([FORECASTS.assign(forecast=2.0), FORECASTS.assign(forecast=0.0, model_version=2)])
    (verdict,) = run(tmp_path, 20, both, sales, lookback=15)["verdicts"]
    actuals = sales[sales["time"].between(on(5), on(20))]["actual"]
    assert (
        f"rmse {(actuals**2).mean() ** 0.5:.4g} against {((actuals - 2) ** 2).mean() ** 0.5:.4g}"
        in verdict["text"].lower()
    )


@pytest.mark.parametrize(
    ("options", "weekly"),
    [
        ({"freq": "W"}, None),
        ({"freq": "W", "stamp": "end"}, None),
        ({"stamp": "end"}, "W-MON"),
        ({"stamp": "end"}, "W"),
    ],
)
@pytest.mark.parametrize("emptied", [False, True])
def test_weekly_totals_of_an_overwritten_table(client, load, tmp_path, options, weekly, emptied):
    options, late = {"aggregate": "sum", **options}, int(weekly == "W-MON")
    forecasts = issued(ACTUALS, horizon=21, every=1)
    forecasts = forecasts[forecasts["origin"].isin([on(3 + late), on(10 + late)])]
    if weekly:
        forecasts = forecasts.groupby(["series", "origin", pd.Grouper(key="time", freq=weekly)]).sum().reset_index()
    for day in (3, 10, 17):
        newest = forecasts[forecasts["origin"] == on(min(day, 10) + late)]
        if emptied and day == 17 and options == {"aggregate": "sum", "freq": "W", "stamp": "end"}:
            path = write_config(tmp_path, newest[:0], ACTUALS, {"options": options})
            assert "scored once it has some" in job.run(load_config(path), on(day).date())["failures"]["load"]
            emptied = False
        run(tmp_path, day + late, newest[:0] if emptied and day == 17 else newest, options=options)
    wanted = aheadscore.score(forecasts, ACTUALS[ACTUALS["time"] <= on(17 + late)], **options)
    found = report_span(load_config(tmp_path / "aheadscore.yaml"), "load", date(2024, 3, 4), date(2024, 3, 18)).report
    assert found.by("step")["mae"].dropna().tolist() == pytest.approx(wanted.by("step")["mae"].dropna().tolist())


FROM_START = {"steps": "from-start"}


@pytest.mark.parametrize("past", ["purged", "actuals"])
def test_what_is_left_of_a_table_without_an_origin_is_not_issued_anew(client, load, tmp_path, past):
    issue = FORECASTS[FORECASTS["origin"] == on(1)]
    for day in (1, 2, 3, 4):
        left = issue[issue["time"] >= on(day)].drop(columns="origin").merge(ACTUALS)
        left["forecast"] = left["forecast"].mask((left["time"] == on(day)) & (past == "actuals"), left.pop("actual"))
        run(tmp_path, day, left, options=FROM_START)
    assert [stored(client, day) for day in (2, 3, 4)] == [true(day, issue) for day in (2, 3, 4)]


def test_a_moving_table_that_begins_with_actuals_is_refused_and_not_kept(client, load, tmp_path):
    issue = FORECASTS[FORECASTS["origin"] == on(1)]
    run(tmp_path, 1, issue.drop(columns="origin"), options=FROM_START)
    past = ACTUALS[ACTUALS["time"] == on(3)].rename(columns={"actual": "forecast"})
    planned = pd.concat([past, FORECASTS[FORECASTS["origin"] == on(3)].drop(columns="origin")])
    path = write_config(tmp_path, planned, ACTUALS[ACTUALS["time"] <= on(3)], {"options": FROM_START})
    for _ in range(2):
        assert "the actuals themselves" in job.run(load_config(path), on(3).date())["failures"]["load"]
    run(tmp_path, 4, FORECASTS[FORECASTS["origin"] == on(4)].drop(columns="origin"), options=FROM_START)
    assert [stored(client, day) for day in (3, 4)] == [true(day, issue) for day in (3, 4)]


def test_a_day_keeps_its_rows_while_it_waits_for_actuals(client, load, tmp_path):
    for day in range(1, 9):
        late = ACTUALS[ACTUALS["time"] <= on(day) - timedelta(3)]
        run(tmp_path, day, FORECASTS[FORECASTS["origin"] == on(day)], late, keep_rows=2)
    assert [stored(client, day) for day in (4, 5)] == [true(4), true(5)]
    assert len(files(tmp_path, "rows.parquet")) == 3  # of the days from 6 March on


def test_a_flat_forecast_of_a_steady_price_is_no_copy(client, load, tmp_path):
    prices = ACTUALS.assign(actual=np.where(ACTUALS["time"] < on(2), 9.99, 10.49))
    flat = FORECASTS.assign(forecast=np.where(FORECASTS["origin"] < on(2), 9.99, 10.49))
    for day in (2, 3, 4):
        run(tmp_path, day, flat[flat["origin"] == on(day - 1)].drop(columns="origin"), prices, FROM_START)
    assert stored(client, 4)[:2] == [9, pytest.approx(0.5 / 3)]


def test_a_long_issue_without_an_origin_may_be_purged_late(client, load, tmp_path):
    issue = issued(ACTUALS, horizon=30, every=1)
    issue = issue[issue["origin"] == on(1)]
    for day in (1, 10, 20, 25, 26):
        left = issue[issue["time"] > on(day) - timedelta(20)]
        run(tmp_path, day, left.drop(columns="origin"), options=FROM_START)
    assert [stored(client, day) for day in (25, 26)] == [true(day, issue) for day in (25, 26)]
