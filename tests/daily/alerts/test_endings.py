"""Every rule's alert stays open for as long as its fault goes on, and ends with the day on which it was mended."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import aheadscore
from aheadscore.daily.alerts import Acceptance, AlertConfig, Day, DaySummary, Fault, Occasion, Replay
from aheadscore.daily.ledger import Ledger, LoggedDay
from tests.daily.alerts.forecaster import Forecaster, day_of, episodes, recorded

pytestmark = pytest.mark.filterwarnings("ignore::aheadscore.MissingForecastWarning")
FIRST, MENDED, END = 20, 80, 92
MODEL = Forecaster(END)
LIMIT = {"limits": [{"metric": "mae", "max": 1.2}]}
ACCURACY = ["record", "backtest", "naive", "bias", "coverage"]


def only(rule):
    return {"disable": [other for other in ACCURACY if other != rule]}


def worse(factor, series=None):
    def change(rows):
        scale = np.where(rows.series == series, factor, 1) if series else factor
        return rows.assign(error=scale * rows.error, half=scale * rows.half)

    return change


def scaled(factor):
    return lambda rows: rows.assign(yhat=(rows.y + rows.error) * np.where(rows.series == "north", factor, 1))


def frozen(rows):
    last = MODEL.rows[MODEL.rows.time.dt.date == day_of(FIRST - 1)]
    return rows.merge(last.assign(yhat=last.y + last.error)[["series", "step", "yhat"]])


def shifted(rows):
    return rows.assign(yhat=(rows.y + rows.error).groupby([rows.series, rows.step > 24]).shift())


def no_actuals(rows):
    return rows.assign(y=rows.y.mask(rows.series == "north"))


def no_rows(rows):
    return rows[rows.series != "north"]


FAULTS = {
    "missing": (no_rows, {}),
    "overdue": (no_actuals, {}),
    "frozen": (frozen, {}),
    "units": (scaled(1000), {}),
    "dead": (scaled(0), {}),
    "shifted": (shifted, {}),
    "record": (worse(3), {}),
    "backtest": (worse(3), only("backtest")),
    "naive": (worse(8), only("naive")),
    "bias": (lambda rows: rows.assign(error=rows.error + 1), only("bias")),
    "coverage": (lambda rows: rows.assign(half=0.5), {}),
    "limit": (worse(3), only(None) | LIMIT),
}


@cache
def healthy(first=0, end=FIRST):
    return MODEL.days(first, end)


def jobs(days, end, first=FIRST, known=(), faults=lambda number: (), acceptances=(), deployed=None, **config):
    """The episodes after one job a day. `days` are those of version 3, or else a history by version."""
    history, known = days if isinstance(days, dict) else {"3": days}, [one.model_copy(deep=True) for one in known]
    for today, number in ((day_of(number), number) for number in range(first, end)):
        known = Replay(
            "load",
            {version: [day for day in own if day.day <= today] for version, own in history.items()},
            known,
            Occasion(today, today, today, AlertConfig.model_validate(config)),
            start=today,
            unwatched=today,
            deployed=deployed or {"3": day_of(0)},
            lookback=7,
            backtests={"3": backtest()},
            faults=faults(number),
            acceptances=acceptances,
        ).episodes
    return known


backtest = cache(MODEL.backtest)


def outline(found):
    return [(one.fault.rule, one.fault.since, one.mended, one.reason) for one in found]


def stays_open_and_then_ends(rule, days, **given):
    going = jobs(days, MENDED, **given)
    assert [(one.fault.rule, one.ended) for one in going] == [(rule, None)]
    (episode,) = going
    assert abs((episode.fault.since - day_of(FIRST)).days) <= 1
    over = jobs(days, END, MENDED, going, **given)
    assert outline(over) == [(rule, episode.fault.since, day_of(MENDED), None)]
    return over[0]


@pytest.mark.parametrize("rule", FAULTS)
def test_an_alert_lasts_as_long_as_its_fault(rule):
    change, config = FAULTS[rule]
    days = healthy() + MODEL.days(FIRST, MENDED, change) + healthy(MENDED, END)
    episode = stays_open_and_then_ends(rule, days, **config)
    assert rule == "overdue" or max(episode.told) <= day_of(MENDED), "no reminder goes out on a good day"


def reported(rule, **more):
    return "3", Fault(rule=rule, metric="rows", value=1, reference=0, since=day_of(FIRST), finding="", **more)


@pytest.mark.parametrize("rule", ["lost", "invalid"])
def test_a_fault_that_the_job_reports_lasts_until_a_job_does_not(rule):
    stays_open_and_then_ends(rule, healthy(0, END), faults=lambda number: [reported(rule)] * (number < MENDED))


def test_days_that_were_given_up_on_stay_an_alert_until_they_are_scored():
    def faults(number):
        return [reported("unscored", until=day_of(FIRST + 2))] * (number == FIRST + 3)

    whole = healthy(0, END)
    going = jobs(whole[:FIRST] + whole[FIRST + 3 :], FIRST + 63, FIRST + 3, faults=faults)
    assert outline(going) == [("unscored", day_of(FIRST), None, None)]
    assert jobs(whole, FIRST + 64, FIRST + 63, going)[0].mended == day_of(FIRST + 63)


def classified(change, labels=True):
    """A classifier of whether the actual is over 52, whose scores are changed from FIRST until MENDED."""
    table, actuals = MODEL.tables(0, END)
    table = table[table.step <= 24]
    scores = 1 / (1 + np.exp(2 * (52 - table.yhat)))
    bad = table.time.between(str(day_of(FIRST)), str(day_of(MENDED)), inclusive="left")
    table = table[["series", "time", "step"]].assign(yhat=scores.mask(bad, change(scores, table.time)))
    actuals = actuals.assign(y=1.0 * (actuals.y > 52))[(actuals.time < str(day_of(0))) | labels]
    return recorded(table, actuals, map(day_of, range(END)), task="classification", final=labels)


@pytest.mark.parametrize("change", [lambda scores, _: 0.9 + scores / 10, lambda scores, _: scores / 100])
def test_scores_that_flag_every_row_or_none_need_no_labels(change):
    episode = stays_open_and_then_ends("scores", classified(change, labels=False), disable=["overdue", "backtest"])
    assert episode.opened == day_of(FIRST + 1)


def test_scores_that_are_stuck_on_most_days_are_one_alert():
    days = classified(lambda scores, time: np.where((time.dt.day % 4 == 0) & (time.dt.hour == 0), scores, 1))
    stays_open_and_then_ends("frozen", days, disable=["backtest"])


def test_a_classifier_that_flags_every_row_from_its_first_day():
    (episode,) = episodes(classified(lambda scores, _: 0.9 + scores / 10)[FIRST:MENDED])
    assert (episode.fault.rule, episode.opened, episode.ended) == ("scores", day_of(FIRST + 1), None)


@pytest.mark.slow
@pytest.mark.parametrize(("rule", "config"), [("record", {}), ("limit", only(None) | LIMIT)])
def test_an_alert_outlasts_the_actuals_of_the_series_that_it_blames(rule, config):
    bad = worse(6, "north")
    days = healthy() + MODEL.days(FIRST, 25, bad) + MODEL.days(25, 70, no_actuals) + MODEL.days(70, MENDED, bad)
    config = config | {"disable": [*config.get("disable", ()), "overdue"]}
    assert stays_open_and_then_ends(rule, days + healthy(MENDED, END), **config).fault.series == ("north",)


def test_an_alert_is_closed_once_its_series_has_been_gone_for_28_days():
    days = healthy() + MODEL.days(FIRST, 25, scaled(1000)) + MODEL.days(25, 60, no_rows)
    (episode,) = jobs(days, 60, disable=["missing"])
    assert (episode.fault.rule, episode.reason, episode.ended) == ("units", "gone", day_of(24 + 28))


def redated(days, count):
    return [days[n % len(days)].model_copy(update={"day": day_of(n), "scored_on": day_of(n)}) for n in range(count)]


def test_a_level_does_not_become_usual_even_when_the_ledger_forgets_old_days():
    days = healthy() + redated(MODEL.days(FIRST, 30, worse(3)), 400)[FIRST:]
    (episode,) = episodes(days)
    logged = {day.day: LoggedDay(**dict(day), run_id="") for day in days}
    ledger = Ledger(days={"3": logged}, episodes=[episode])
    ledger.forget_before(day_of(200), 1)
    assert len(ledger.days["3"]) < 300
    (episode,) = jobs(list(ledger.days["3"].values()), 400, 399, [episode])
    assert (episode.fault.rule, episode.ended) == ("record", None)


def test_a_relapse_after_a_long_episode_is_found():
    days = healthy() + MODEL.days(FIRST, 70, worse(3)) + healthy(70, 80) + MODEL.days(80, 85, worse(3))
    assert outline(episodes(days)) == [("record", day_of(FIRST), day_of(70), None), ("record", day_of(80), None, None)]


def test_a_cause_that_has_ended_mutes_no_symptom_that_goes_on():
    days = healthy() + MODEL.days(FIRST, 25, frozen) + MODEL.days(25, 30, worse(3))
    cause, symptom = jobs(days, 30)
    assert (cause.mended, symptom.fault.rule, symptom.opened) == (day_of(25), "record", day_of(26))


def test_a_rule_that_is_switched_off_closes_its_alert_and_the_others_judge():
    days = healthy() + MODEL.days(FIRST, 31, worse(8))
    closed, opened = jobs(days, 31, 30, jobs(days, 30), disable=["record"])
    assert (closed.reason, closed.mended, opened.fault.rule) == ("switched off", None, "backtest")


@pytest.mark.slow
@pytest.mark.parametrize("rule", FAULTS)
def test_an_accepted_level_is_the_usual_one(rule):
    change, config = FAULTS[rule]
    days = healthy() + MODEL.days(FIRST, 45, change)
    (going,) = jobs(days, 30, **config)
    said = [Acceptance("3", day_of(29), going.fault.since)]
    assert outline(jobs(days, 45, 30, [going], acceptances=said, **config)) == [(rule, said[0].since, None, "accepted")]


def test_a_fault_after_an_acceptance_is_news():
    days = healthy() + MODEL.days(FIRST, 40, worse(2)) + MODEL.days(40, 45, worse(5))
    found = jobs(days, 45, 30, jobs(days, 30), acceptances=[Acceptance("3", day_of(29), day_of(FIRST))])
    assert outline(found)[1:] == [("record", day_of(40), None, None)]


@pytest.mark.parametrize(("resumes", "expected"), [(22, []), (99, [("missing", day_of(10), None, None)])])
def test_after_a_rollback_a_version_has_two_days_to_take_over(resumes, expected):
    days = healthy(0, END)
    history = {"3": days[:10] + days[resumes:], "4": days[10:resumes]}
    assert outline(jobs(history, 30, deployed={"3": day_of(22)})) == expected


@pytest.mark.parametrize("weekend", [0, 10])
def test_a_classifiers_quiet_weekends_are_no_alert_but_a_quiet_weekday_is(weekend):
    def day(number, rows):
        table = pd.DataFrame({"y": np.arange(rows) % 2, "yhat": np.arange(rows) % 2 * 0.6 + 0.2})
        digest = DaySummary.of(aheadscore.score(table, task="classification"))
        return Day(day=day_of(number), final=True, scored_on=day_of(number), digest=digest)

    sizes = {number: weekend if day_of(number).weekday() > 4 else 100 for number in range(3, 19)}
    days = [day(number, rows) for number, rows in sizes.items() if rows]
    assert not episodes(days)
    assert [one.fault.rule for one in episodes([*days, day(19, 10)])] == ["missing"]


@pytest.mark.slow
def test_slow_sellers_that_are_forecast_at_their_mean_seldom_seem_biased():
    time, found = pd.date_range(day_of(-30), periods=230), []
    for seed in range(4):
        actuals = pd.DataFrame({"time": time, "y": np.random.default_rng(seed).poisson(0.15, len(time))})
        days = recorded(actuals[["time"]].assign(step=1, yhat=0.15), actuals, map(day_of, range(200)))
        found += [one.fault for one in episodes(days, **only("bias")) if one.fault.rule == "bias"]
    assert len(found) < 4 * 200 / 365, "less than one a year"
    assert all(("running high" in fault.finding) == (fault.value > 0) for fault in found)


def test_an_alert_counts_in_the_datas_own_periods():
    time = pd.date_range("2020-01-01", periods=40, freq="MS")
    actuals = pd.DataFrame({"time": time, "y": np.random.default_rng(0).normal(100, 3, 40)})
    table = actuals[["time"]].assign(step=1, yhat=actuals.y + np.where(actuals.index < 37, 1, 30))
    (episode,) = episodes(recorded(table, actuals, time.date[24:], period=31), **only("record"))
    assert "on 3 bad months, against the usual" in episode.fault.finding and "13 months" in episode.fault.finding
