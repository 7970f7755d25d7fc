import json

import numpy as np
import pandas as pd
import pytest

import aheadscore
from aheadscore.daily.alerts import Alert, AlertConfig, Day, DaySummary


def doubled(rows):
    return rows.assign(error=2 * rows.error, half=2 * rows.half)


def test_a_healthy_model_is_quiet(model, healthy):
    backtest = model.digest(model.rows(-20, days=20))
    for count in range(1, len(healthy) + 1):
        findings = model.findings(healthy[:count], backtest=backtest)
        assert findings.alerts == findings.notes == []


def test_the_alert_says_what_where_since_when_and_who(model, healthy):
    def south_far_ahead(rows):
        factor = np.where((rows.series == "south") & (rows.step > 24), 5, 1)
        return rows.assign(error=factor * rows.error, half=factor * rows.half)

    faulty = [model.day(number, south_far_ahead) for number in (14, 15, 16, 17)]
    (alert,) = model.findings(faulty + healthy, link="http://mlflow.test/run").alerts
    assert (alert.rule, alert.bin, alert.other_bins, alert.metric) == ("record", "S+25:S+48", (), "mase")
    assert (alert.since, alert.series) == (model.date(14), ("south",))
    values = [day.digest.cells["S+25:S+48"].values["mase"] for day in healthy + faulty]
    assert (alert.value, alert.reference) == pytest.approx((np.mean(values[14:]), np.mean(values[:14])))
    assert str(alert) == (
        f"load version 3, bin S+25:S+48, since 2024-03-15: mase is {alert.value:.4g}, clearly worse than "
        f"{alert.reference:.4g} over the 14 days before. Series most to blame: 'south'. See http://mlflow.test/run"
    )
    assert json.loads(alert.model_dump_json())["message"] == str(alert)
    assert Alert.model_validate_json(alert.model_dump_json()) == alert


def test_a_fault_is_one_alert_that_lasts_until_recovery(model, healthy):
    backtest = model.digest(model.rows(-20, days=20))
    days = healthy + [model.day(number, doubled) for number in range(14, 26)]
    for count in range(17, 27):
        (alert,) = model.findings(days[:count], backtest=backtest).alerts
        assert {alert.bin, *alert.other_bins} == {"S+1:S+24", "S+25:S+48"}
        assert alert.since == model.date(14)
    assert not model.alerts(days + [model.day(number) for number in (26, 27, 28)], backtest=backtest)


def test_a_new_version_is_held_to_its_backtest(model):
    backtest, days = model.digest(model.rows(-20, days=20)), [model.day(number, doubled) for number in range(3)]
    alert = model.alerts(days, backtest=backtest)["backtest"]
    assert alert.reference == pytest.approx(backtest.cells[alert.bin].values["mase"])
    assert not model.alerts(days)
    assert not model.alerts(days, backtest=backtest, config=AlertConfig(disable="backtest"))


@pytest.mark.parametrize("options", [{"season": 1}, {"scale": "window"}])
def test_mase_of_another_scale_is_not_compared(model, healthy, options):
    backtest = model.digest(model.rows(-20, days=20), **options)
    total, rows = backtest.cells["S+1:S+24"].sums["scaledError"]
    backtest.cells["S+1:S+24"].sums["scaledError"] = total / 10, rows
    findings = model.findings(healthy, backtest=backtest)
    assert not findings.alerts
    assert "mase is not compared with the backtest" in findings.notes[0]
    assert model.alerts([model.day(n, doubled) for n in range(3)], backtest=backtest)["backtest"].metric == "mae"


def test_a_change_of_season_within_the_record(model, healthy):
    findings = model.findings(healthy + [model.day(number, doubled, season=1) for number in (14, 15, 16)])
    assert [(alert.rule, alert.metric) for alert in findings.alerts] == [("record", "mae")]
    assert "season=24 and scale=history, season=1" in findings.notes[0]


def test_a_backtest_with_other_bins_is_named(model, healthy):
    assert "other bins" in model.findings(healthy, backtest=model.digest(model.rows(-9, days=9), bins=6)).notes[0]


def test_worse_than_the_seasonal_naive(model):
    days = [model.day(n, lambda rows: rows.assign(error=8 * rows.error, half=8 * rows.half)) for n in range(7)]
    alerts = model.alerts(days)
    assert list(alerts) == ["naive"]
    assert alerts["naive"].value == pytest.approx(8 * 0.798, rel=0.1)
    assert alerts["naive"].reference == pytest.approx(3 * 2**0.5 * 0.798, rel=0.1)


@pytest.mark.parametrize(("shift", "word"), [(0.6, "high"), (-0.6, "low")])
def test_lasting_bias(model, healthy, shift, word):
    days = healthy + [model.day(n, lambda rows: rows.assign(error=rows.error + shift)) for n in range(14, 21)]
    alerts = model.alerts(days)
    assert list(alerts) == ["bias"]
    assert (alerts["bias"].since, alerts["bias"].value) == (model.date(14), pytest.approx(shift, abs=0.1))
    assert f"running {word}" in str(alerts["bias"])


def test_narrow_intervals(model, healthy):
    days = healthy + [model.day(n, lambda rows: rows.assign(half=0.6745)) for n in range(14, 19)]
    alerts = model.alerts(days)
    assert list(alerts) == ["coverage"]
    assert (alerts["coverage"].value, alerts["coverage"].reference) == (pytest.approx(0.5, abs=0.06), 0.8)


def classifier_day(model, number, scores):
    rows = model.rows(number)
    wet = rows.y > 52
    table = rows[["series", "time", "step"]].assign(y=wet, yhat=scores(rows.y + rows.error))
    digest = DaySummary.of(aheadscore.score(table, task="classification"))
    return Day(day=model.date(number), final=True, scored_on=model.date(number), digest=digest)


@pytest.mark.parametrize(
    ("metric", "scores"), [("brier", lambda x: 1 / (1 + np.exp(2 * (52 - x)))), ("errorRate", lambda x: 1 * (x > 52))]
)
def test_classifiers(model, metric, scores):
    days = [classifier_day(model, number, scores) for number in range(10)]
    assert not model.alerts(days)
    days += [classifier_day(model, number, lambda x: scores(x + 4)) for number in (10, 11, 12)]
    assert [(alert.rule, alert.metric) for alert in model.findings(days).alerts] == [("record", metric)]


def test_one_missed_rare_event_is_no_alert(model):
    days = []
    for number in range(15):
        time = pd.date_range(model.date(number), periods=24, freq="h")
        table = pd.DataFrame({"time": time, "step": 1, "y": time == "2024-03-14 05:00", "yhat": 0.01})
        digest = DaySummary.of(aheadscore.score(table, task="classification"))
        days.append(Day(day=model.date(number), final=True, scored_on=model.date(number), digest=digest))
    assert not model.alerts(days)


def test_a_digest_is_small_and_survives_storage(healthy):
    stored = healthy[0].model_dump_json()
    assert Day.model_validate_json(stored) == healthy[0]
    assert len(stored) < 4000
