"""The daily job tells actuals that are late from tables that can never meet, and scores logs whose times are shared."""

import re
from datetime import date

import pandas as pd
import pytest
from sklearn.metrics import brier_score_loss

from aheadscore.daily import job
from aheadscore.daily.config import load_config
from aheadscore.daily.span import report_span
from tests.support.fleet import register, write_config
from tests.table.test_events import event_log
from tests.times.test_two_tables import DAYS, FLAT, SPARSE, WEEKLY, table


@pytest.fixture
def run(client, tmp_path):
    register(client, "load", "champion", created="2020-01-01")

    def for_day(day, forecasts, actuals, **options):
        path = write_config(tmp_path, forecasts, actuals, {"options": options}, lookback=1, timezone="Europe/Berlin")
        return job.run(load_config(path), date.fromisoformat(day))

    return for_day


def report_of(folder, first, last):
    days = map(date.fromisoformat, (first, last))
    return report_span(load_config(folder / "aheadscore.yaml"), "load", *days, "1").report


@pytest.mark.parametrize(
    ("forecasts", "actuals", "cause"),
    [
        (WEEKLY, DAYS, "aggregate="),
        (WEEKLY.assign(origin=pd.Timestamp("2024-01-07")), DAYS, "aggregate="),
        (WEEKLY, table("2023-12-03", "7D", actual=range(8)), "Mondays .* Sundays"),
        (WEEKLY.assign(series="6"), DAYS[::7].assign(series="06"), "'6' for '06'"),
    ],
)
def test_tables_that_can_never_meet_fail_from_the_first_day(run, forecasts, actuals, cause):
    failures = run("2024-01-08", forecasts, actuals)["failures"]
    assert re.search(cause, str(failures["load"]))


def test_a_hole_on_the_right_grid_is_only_provisional(run):
    summary = run("2024-03-06", FLAT[1:3], SPARSE)
    assert summary["failures"] == {}
    assert {one["status"] for one in summary["models"][0]["runs"]} == {"provisional"}


@pytest.mark.parametrize(("own", "other"), [("MS", "ME"), ("ME", "MS")])
def test_months_match_by_period(run, tmp_path, own, other):
    forecasts = table("2024-03-01", own, forecast=[31, 42, 53], step=1)
    day = str(forecasts["time"][1].date())
    assert run(day, forecasts, table("2024-01-01", other, actual=[10, 20, 30, 40, 50]))["failures"] == {}
    assert report_of(tmp_path, day, day)["mae"] == 2


@pytest.mark.parametrize("stamp", ["s", "D"])
def test_two_versions_logs_with_their_own_labels_are_scored_whole(run, client, tmp_path, stamp):
    register(client, "load", "challenger", created="2020-01-01")
    log = event_log(stamp=stamp)[["time", "actual", "forecast", "other"]]
    versions = [log.assign(model_version=1), log.assign(model_version=2, forecast=log["other"])[5:]]
    assert run("2024-04-01", pd.concat(versions).drop(columns="other"), None, task="classification")["failures"] == {}
    days = log[log["time"].between("2024-03-31", "2024-04-01 23:59:59")]
    report = report_of(tmp_path, "2024-03-31", "2024-04-01")
    assert report["brier"] == pytest.approx(brier_score_loss(days["actual"], days["forecast"]))
    assert report.counts["outOfSample"]["scored"] == len(days)
