import numpy as np
import pandas as pd
import pytest

from aheadscore import Metric
from aheadscore.daily.alerts import Day
from tests.daily.alerts.forecaster import as_format_1, day_of, episodes, open_alerts, recorded, replay


def times(factor):
    return lambda rows: rows.assign(error=factor * rows.error, half=factor * rows.half)


def test_a_healthy_model_is_quiet(model, healthy):
    found = replay(healthy + model.days(20, 60), backtest=model.backtest())
    assert found.episodes == found.notes["3"] == []


def test_the_alert_says_what_where_since_when_and_who(model, healthy):
    def south_far_ahead(rows):
        return times(np.where((rows.series == "south") & (rows.step > 24), 5, 1))(rows)

    faulty = model.days(20, 23, south_far_ahead)
    (alert,) = replay(healthy + faulty).alerts_on(day_of(22))
    assert (alert["rule"], alert["bin"], alert["other_bins"], alert["metric"]) == ("record", "S+25:S+48", [], "mase")
    values = [day.digest.cells["S+25:S+48"].values["mase"] for day in healthy + faulty]
    assert (alert["value"], alert["reference"]) == pytest.approx((np.mean(values[20:]), np.median(values[:20])))
    assert alert["text"].startswith("load version 3, bin S+25:S+48, since 2024-03-21: the model or its inputs")
    assert alert["text"].endswith(
        "did not suffer alike. Series most to blame: 'south'. Check what changed in the model or its inputs on that "
        "day, and retrain if the data itself has changed."
    )


def test_a_fault_with_many_symptoms_is_one_episode_that_lasts_until_recovery(model, healthy):
    faulty = model.days(20, 40, lambda rows: rows.assign(error=6 * rows.error + 4))
    (episode,) = episodes(healthy + faulty + model.days(40, 50), backtest=model.backtest())
    assert (episode.fault.rule, episode.fault.bin, episode.fault.since) == ("record", "all", day_of(20))
    assert (episode.opened, episode.ended) == (day_of(21), day_of(42))


def test_one_terrible_day_opens_nothing(model, healthy):
    assert not episodes(healthy + model.days(20, 21, times(4)) + model.days(21, 25))


def test_days_that_are_hard_for_any_forecast_open_nothing(model, healthy):
    def heatwave(rows):
        return times(3)(rows).assign(y=50 + 3 * (rows.y - 50))

    assert not episodes(healthy + model.days(20, 27, heatwave))
    assert "record" in open_alerts(healthy + model.days(20, 27, times(3)))


def test_another_version_shows_that_hard_days_are_not_all(model, healthy):
    def heatwave(factor):
        return model.days(20, 25, lambda rows: times(factor)(rows).assign(y=50 + 3 * (rows.y - 50)))

    days = healthy + heatwave(3)
    assert not episodes(days, sibling=days)
    assert "version 4 did not suffer" in open_alerts(days, sibling=healthy + heatwave(1))["record"].finding


def test_days_without_a_shadow_forecast_count_as_record(model, healthy):
    assert not episodes(as_format_1(healthy) + model.days(20, 45))
    fault = open_alerts(as_format_1(healthy) + model.days(20, 23, times(2)))["record"]
    assert fault.since == day_of(20) and "of the 20 days before" in fault.finding


def test_actuals_that_any_forecast_gets_right_leave_the_model_to_its_own_record(model):
    def steady(factor):
        return lambda rows: rows.assign(y=50.0, error=rows.error * np.where(rows.time < str(day_of(20)), 1, factor))

    days = recorded(*model.tables(-40, 23, steady(3)), map(day_of, range(23)))
    assert open_alerts(days)["record"].since == day_of(20)


def test_a_new_version_is_held_to_its_backtest(model):
    backtest, days = model.backtest(), model.days(0, 4, times(2))
    fault = open_alerts(days, backtest=backtest)["backtest"]
    assert (fault.since, fault.reference) == (day_of(0), pytest.approx(backtest.cells[fault.bin].values["mase"]))
    assert not episodes(days) and not episodes(days, backtest=backtest, disable="backtest")


@pytest.mark.parametrize("options", [{"season": 1}, {"scale": "window"}])
def test_mase_of_another_scale_is_not_compared(model, healthy, options):
    backtest = model.backtest(**options)
    found = replay(healthy, backtest=backtest)
    assert not found.episodes and "mase is not compared with the backtest" in found.notes["3"][0]
    assert open_alerts(model.days(0, 4, times(2)), backtest=backtest)["backtest"].metric == "mae"


def test_a_change_of_season_within_the_record(model, healthy):
    found = replay(healthy + model.days(20, 23, times(2), season=1))
    assert [(one.fault.rule, one.fault.metric) for one in found.episodes] == [("record", "mae")]
    assert "season=24 and scale=history, season=1" in found.notes["3"][0]


def test_a_backtest_with_other_bins_is_named(model, healthy):
    assert "other bins" in replay(healthy, backtest=model.backtest(bins=6)).notes["3"][0]


def test_worse_than_the_seasonal_naive(model):
    alerts = open_alerts(model.days(0, 7, times(8)))
    assert list(alerts) == ["naive"]
    assert alerts["naive"].value == pytest.approx(8 * 0.798, rel=0.1)
    assert alerts["naive"].reference == pytest.approx(3 * 2**0.5 * 0.798, rel=0.1)


@pytest.mark.parametrize(("shift", "word"), [(0.7, "high"), (-0.7, "low")])
def test_lasting_bias(model, shift, word):
    alerts = open_alerts(model.days(0, 10, lambda rows: rows.assign(error=rows.error + shift, half=2)))
    assert list(alerts) == ["bias"]
    assert (alerts["bias"].since, alerts["bias"].value) == (day_of(0), pytest.approx(shift, abs=0.1))
    assert f"running {word}" in alerts["bias"].finding


def test_intervals_that_narrow_or_were_always_too_narrow(model, healthy):
    def narrow(rows):
        return rows.assign(half=0.6745)

    fault = open_alerts(healthy + model.days(20, 22, narrow))["coverage"]
    assert (fault.value, fault.reference, fault.since) == (pytest.approx(0.5, abs=0.06), 0.8, day_of(20))
    assert "has narrowed from 2.563 to 1.349" in fault.finding
    assert open_alerts(model.days(0, 7, narrow))["coverage"].since == day_of(0)
    assert not episodes(healthy + model.days(20, 27, times(0.5)))


def test_a_metric_of_the_users_is_not_taken_for_what_its_name_suggests(model):
    own = [Metric(name, {"covered": lambda rows: 0 * rows.error}) for name in ("coveredDemand", "coverage90")]
    assert not episodes(model.days(0, 8, metrics=own), backtest=model.backtest(metrics=own))


def classified(model, end, scores, change=None, since=0, **options):
    """A classifier of whether the actual is over 52."""
    table, actuals = model.tables(0, end)
    table = table[table.step <= 24]
    forecast = scores(table.yhat)
    if change:
        forecast = forecast.where(table.time < str(day_of(since)), change(forecast))
    table = table[["series", "time", "step"]].assign(yhat=forecast)
    return recorded(table, actuals.assign(y=actuals.y > 52), map(day_of, range(end)), task="classification", **options)


def probabilities(forecast):
    return 1 / (1 + np.exp(2 * (52 - forecast)))


def labels(forecast):
    return 1 * (forecast > 52)


@pytest.mark.parametrize(("scores", "metrics"), [(probabilities, None), (labels, None), (probabilities, ["brier"])])
def test_a_classifier_that_loses_its_skill(model, scores, metrics):
    def shuffled(forecast):
        return np.random.default_rng(0).permutation(forecast)

    (episode,) = episodes(classified(model, 24, scores, shuffled, since=20, metrics=metrics))
    assert (episode.fault.rule, episode.fault.since) == ("record", day_of(20))


@pytest.mark.parametrize("scores", [probabilities, labels])
def test_a_classifier_that_is_inverted_from_its_first_day(model, scores):
    (episode,) = episodes(classified(model, 5, scores, lambda forecast: 1 - forecast))
    assert (episode.fault.rule, episode.fault.since) == ("naive", day_of(0))
    assert "swapped" in episode.fault.finding


def test_probabilities_that_rank_well_but_are_worse_than_the_base_rate(model):
    fault = open_alerts(classified(model, 8, probabilities, lambda forecast: 0.9 + forecast / 10), disable="scores")[
        "naive"
    ]
    assert fault.reference == pytest.approx(0.25 * 0.75, abs=0.02) and fault.value > 0.5


def test_constant_scores_are_frozen_but_constant_labels_are_not(model):
    (episode,) = episodes(classified(model, 12, probabilities, lambda forecast: 0.25, since=10))
    assert (episode.fault.rule, episode.opened) == ("frozen", day_of(10))
    assert "every score is 0.25" in episode.fault.finding
    assert not episodes(classified(model, 11, labels, lambda forecast: 0, since=10))


def test_one_missed_rare_event_is_no_alert():
    time = pd.date_range(day_of(0), periods=24 * 20, freq="h")
    table = pd.DataFrame({"time": time, "step": 1, "yhat": np.random.default_rng(0).uniform(0, 0.02, len(time))})
    actuals = pd.DataFrame({"time": time, "y": time == "2024-03-14 05:00"})
    assert not episodes(recorded(table, actuals, map(day_of, range(20)), task="classification"))


def test_a_digest_is_small_and_survives_storage(healthy):
    stored = healthy[0].model_dump_json()
    assert Day.model_validate_json(stored) == healthy[0]
    assert len(stored) < 4000
