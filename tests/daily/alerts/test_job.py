"""Episodes and verdicts through the daily job, on a real store."""

import json
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from aheadscore.daily import job
from aheadscore.daily.config import load_config
from tests.support.fleet import current_runs, issued, readings, register, write_config

ACTUALS = readings("2024-02-20", "2024-03-31 23:00")
LIMIT = {"limits": [{"metric": "mae", "max": 2}], "disable": ["record", "naive", "bias"]}


def march(day):
    return date(2024, 3, day)


def forecasts(bad=(), version=1, error=1.0):
    """From 1 March, with errors of 5 on the bad days."""
    table = issued(ACTUALS, version, horizon=24, error=error)
    table = table[table.time >= "2024-03-01"]
    return table.assign(forecast=table.forecast + 5 * table.time.dt.day.isin(bad))


@pytest.fixture
def run(client, tmp_path):
    register(client, "m", "champion", created="2024-01-01")

    def run(table, first, last=None, actuals=ACTUALS, late=0, alerts=LIMIT, lookback=0, model=None, **flags):
        known = actuals[actuals.time.dt.date <= march(max((last or first) - late, 1))] if late else actuals
        path = write_config(tmp_path, table, known, model, alerts=alerts, lookback=lookback, registry=False)
        summary = job.run(load_config(path), march(first), march(last or first), **flags)
        assert summary["failures"] == {}
        (result,) = summary["models"]
        assert summary["alerts"] == [alert["text"] for alert in result["alerts"] if alert["notify"]]
        return result

    return run


def states(result):
    return [alert["state"] for alert in (*result["alerts"], *result["resolved"])]


def tags(client, *names, version="1"):
    runs = sorted(current_runs(client, "m").items())
    own = {int(day[-2:]): run.data.tags for (each, day), run in runs if each == version}
    return {day: " ".join(found.get(f"aheadscore.{name}", "-") for name in names) for day, found in own.items()}


def file_of(run, name):
    return Path(run.info.artifact_uri.removeprefix("file://"), "aheadscore", name)


def stored(client, day, name="alerts.json", version="1"):
    return json.loads(file_of(current_runs(client, "m")[version, str(march(day))], name).read_text())


def test_an_episode_notifies_when_it_opens_and_at_each_reminder(run, client):
    table, alerts = forecasts(bad=range(2, 7)), LIMIT | {"remind": 3}
    results = [run(table, day, alerts=alerts) for day in range(1, 8)]
    assert list(map(states, results)) == [[], ["new"], ["open"], ["open"], ["reminder"], ["open"], ["resolved"]]
    assert list(tags(client, "alerts", "new_alerts").values()) == ["0 0", "1 1", "1 0", "1 0", "1 0", "1 0", "0 0"]
    assert len({(alert["id"], alert["url"]) for one in results for alert in one["alerts"] + one["resolved"]}) == 1
    for day in (2, 3, 5, 7):
        again = run(table, day, alerts=alerts)
        assert (again["alerts"], again["resolved"]) == (results[day - 1]["alerts"], results[day - 1]["resolved"])


@pytest.mark.slow
def test_late_actuals_notify_in_the_first_job_that_sees_them(run, client):
    table, alerts = forecasts(bad=range(3, 20)), LIMIT | {"remind": 2}
    results = [run(table, day, late=2, lookback=7, alerts=alerts) for day in range(3, 8)]
    assert list(map(states, results)) == [[], [], ["new"], ["open"], ["reminder"]]
    assert results[2]["alerts"][0]["since"] == results[2]["alerts"][0]["opened"] == "2024-03-03"
    assert list(tags(client, "new_alerts").values()) == ["0", "0", "1", "0", "0", "0", "0"]


def test_an_episode_that_is_over_by_the_time_it_is_seen_notifies_once(run):
    table = forecasts(bad=[2])
    assert states(run(table, 1)) == []
    for _ in range(2):
        (alert,) = run(table, 4)["alerts"]
        assert (alert["notify"], alert["ended"]) == (True, "2024-03-03")
    assert states(run(table, 5)) == ["resolved"]


@pytest.mark.slow
def test_a_backfill_gives_each_day_its_alerts_and_a_revision_keeps_them(run, client):
    table = forecasts(bad=[2, 3, 6])
    assert states(run(table, 1, 5)) == ["resolved"]
    expected = {1: "0 0", 2: "1 1", 3: "1 0", 4: "0 0", 5: "0 0"}
    assert tags(client, "alerts", "new_alerts") == expected
    assert [states(stored(client, day)) for day in expected] == [[], ["new"], ["open"], ["resolved"], ["resolved"]]
    assert states(run(table, 5)) == ["resolved"]

    revised = ACTUALS.assign(actual=ACTUALS.actual + 5 * (ACTUALS.time.dt.date == march(2)))
    result = run(table, 1, 6, actuals=revised)
    assert [one["metrics"]["mae"] < 2 for one in result["runs"] if one["day"] == "2024-03-02"] == [True]
    assert states(result) == ["new", "resolved"]
    assert tags(client, "alerts", "new_alerts") == expected | {6: "1 1"}
    assert stored(client, 2)["alerts"][0]["value"] > 4

    assert states(run(table, 1, 6, alerts={"disable": LIMIT["disable"]})).count("closed") == 2
    assert set(tags(client, "alerts").values()) == {"0"}


def test_missing_forecasts_are_an_episode_that_mending_the_day_ends(run):
    table = forecasts()
    stopped = table[table.time < "2024-03-03"]
    assert [states(run(stopped, day)) for day in (2, 3, 3, 4)] == [[], ["new"], ["new"], ["open"]]
    (alert,) = run(stopped, 4)["alerts"]
    assert (alert["rule"], alert["since"]) == ("missing", "2024-03-03") and "alert.html" in alert["url"]
    assert states(run(table, 4)) == ["resolved"]


def test_a_version_that_lost_its_alias_is_judged_until_it_stops(run, client):
    register(client, "m", "champion", created="2024-01-01")
    old, new = forecasts(bad=range(9)), forecasts(version=2)
    table = pd.concat([old[old.time < "2024-03-03"], new])
    assert [(one["version"], one["rule"]) for one in run(table, 1, 2)["alerts"]] == [("1", "limit")]
    (alert,) = run(table, 3)["resolved"]
    assert (alert["state"], alert["reason"]) == ("closed", "its version was retired")


def test_a_limit_on_a_segment(run):
    table = forecasts().assign(brand=lambda rows: np.where(rows.series == "a", "cheap", "dear"))
    table["forecast"] += 3 * (table.brand == "dear")
    limits = [{"metric": "mae", "segment": {"brand": brand}, "max": 2} for brand in ("cheap", "dear")]
    limits.append(limits[1] | {"bin": "S+1:S+24"})
    alerts = run(table, 1, alerts={"limits": limits}, model={"options": {"by": "brand"}})["alerts"]
    rows = table[(table.brand == "dear") & (table.time < "2024-03-02")].merge(ACTUALS)
    assert [alert["value"] for alert in alerts] == pytest.approx([(rows.forecast - rows.actual).abs().mean()] * 2)
    assert "all steps, brand=dear" in alerts[0]["text"]


def test_a_lost_file_is_only_a_note(run, client):
    table = forecasts(bad=[4, 5])
    run(table, 1, 2)
    lost = current_runs(client, "m")["1", "2024-03-02"]
    file_of(lost, "digest.json").unlink()
    assert run(table, 2)["notes"] == [], "the ledger has a copy"
    client.delete_run(
        client.search_runs([lost.info.experiment_id], "tags.`aheadscore.logbook` LIKE '%'")[0].info.run_id
    )
    result = run(table, 3, lookback=2)
    assert any(lost.info.run_id in note and "scored again" in note for note in result["notes"])

    assert states(run(table, 4)) == ["new"]
    (logbook,) = client.search_runs([lost.info.experiment_id], "tags.`aheadscore.logbook` LIKE '%'")
    file_of(logbook, "logbook.json").write_text("{")
    file_of(current_runs(client, "m")["1", "2024-03-01"], "digest.json").unlink()
    result = run(table, 5)
    assert states(result) == ["new"] and result["alerts"][0]["since"] == "2024-03-04"
    assert [word in " ".join(result["notes"]) for word in ("logbook.json", "do without it")] == [True, True]


@pytest.mark.slow
def test_the_verdict_speaks_of_all_days_and_earlier_ones_stay(run, client):
    register(client, "m", "challenger", created="2024-01-01")
    table = pd.concat([forecasts(), forecasts(version=2, error=0.5)])
    run(table, 1, 15, alerts={})
    assert list(tags(client, "verdict", version="2").values()) == ["undecided"] * 13 + ["better"] * 2

    recent = table[table.time >= "2024-03-15"]  # the source has forgotten the rest
    (verdict,) = run(recent, 16, alerts={})["verdicts"]
    assert (verdict["verdict"], verdict["since"], verdict["days"]) == ("better", "2024-03-01", 16)
    rows = table[table.time < "2024-03-17"].merge(ACTUALS)
    errors = (rows.forecast - rows.actual).abs().groupby(rows.model_version).mean()
    overall = stored(client, 16, "comparison.json", "2")["all"]
    assert [overall["champion"], overall["challenger"]] == pytest.approx(errors.tolist())

    client.set_registered_model_alias("m", "champion", "2")
    client.set_registered_model_alias("m", "challenger", "1")
    revised = ACTUALS.assign(actual=ACTUALS.actual + 0.01 * (ACTUALS.time.dt.date == march(16)))
    (verdict,) = run(recent, 17, actuals=revised, lookback=1, alerts={})["verdicts"]
    assert (verdict["challenger"], verdict["verdict"], verdict["days"]) == ("1", "worse", 17)
    assert stored(client, 16, version="2")["verdicts"][0]["verdict"] == "better"

    experiment = client.get_experiment_by_name("aheadscore/m").experiment_id
    client.delete_run(client.search_runs([experiment], "tags.`aheadscore.logbook` LIKE '%'")[0].info.run_id)
    (rebuilt,) = run(recent, 17, actuals=revised, lookback=1, alerts={})["verdicts"]
    assert (rebuilt["days"], rebuilt["p_value"]) == (17, pytest.approx(verdict["p_value"]))
