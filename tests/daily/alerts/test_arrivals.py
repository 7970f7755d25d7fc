import numpy as np
import pandas as pd
import pytest

import aheadscore
from aheadscore.daily.alerts import Day, DaySummary
from tests.daily.alerts.forecaster import day_of, episodes, open_alerts


def waiting(rows):
    return rows.assign(y=np.nan)


def without_west(rows):
    return rows.assign(y=rows.y.mask(rows.series == "west"))


def redated(days, numbers=None, delay=0):
    numbers = numbers or range(len(days))
    dates = ({"day": day_of(n), "scored_on": day_of(n + delay)} for n in numbers)
    return [day.model_copy(update=update) for day, update in zip(days, dates, strict=False)]


def test_the_first_actuals_of_a_provisional_day_raise_nothing(model, healthy):
    def only_the_worst(rows):
        worst = rows.groupby(["series", "time"]).error.transform("min") > 0.5
        return rows.assign(y=rows.y.where(worst), error=3 * rows.error)

    partial = model.days(20, 23, only_the_worst, final=False)
    assert 0 < partial[0].digest.scored < partial[0].digest.rows / 4
    assert not episodes(redated(healthy, delay=3) + partial)


@pytest.mark.parametrize("delay", [3, 10])
def test_routinely_late_actuals_neither_trip_nor_blind_the_rules(model, healthy, delay):
    record = redated(healthy, delay=delay)
    assert not open_alerts(record + model.days(20, 20 + delay, waiting, final=False))
    faulty = model.days(20, 23, lambda rows: rows.assign(error=2 * rows.error, half=3), delay=delay)
    assert list(open_alerts(record + faulty + model.days(23, 23 + delay, waiting, final=False))) == ["record"]


def test_a_series_that_never_reports_does_not_blind_provisional_days(model):
    days = model.days(0, 6, without_west) + model.days(6, 14, without_west, final=False)
    assert not episodes(days)
    faulty = model.days(14, 17, lambda rows: without_west(rows).assign(error=3 * rows.error, half=4), final=False)
    assert list(open_alerts(days + faulty)) == ["record"]


@pytest.mark.parametrize(("delay", "patience"), [(0, 2), (3, 6), (6, 7), (10, 14)])
def test_actuals_are_overdue_once_later_than_usual(model, healthy, delay, patience):
    (episode,) = episodes(redated(healthy, delay=delay) + model.days(20, 38, without_west, final=False))
    assert (episode.fault.rule, episode.opened, episode.ended) == ("overdue", day_of(20 + patience), None)
    assert (episode.fault.since, episode.fault.series) == (day_of(20), ("west",))


def test_a_day_without_forecasts(healthy):
    fault = open_alerts(healthy, today=day_of(20))["missing"]
    assert (fault.since, fault.value, fault.reference) == (day_of(20), 0, 192)


def test_weekends_off_are_a_routine(healthy):
    weekdays = redated(healthy, [0, 3, 4, 5, 6, 7, 10, 11, 12, 13, 14])
    assert not open_alerts(weekdays, today=day_of(16))
    assert "missing" in open_alerts(weekdays, today=day_of(17))


@pytest.mark.filterwarnings("ignore::aheadscore.MissingForecastWarning")
@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows[rows.series != "north"],
        lambda rows: rows.assign(error=rows.error.mask(rows.series == "north")),
    ],
    ids=["absent", "empty"],
)
def test_a_series_without_forecasts(model, healthy, change):
    fault = open_alerts(healthy + model.days(20, 22, change))["missing"]
    assert (fault.since, fault.value, fault.reference, fault.series) == (day_of(20), 144, 192, ("north",))


def test_a_23_hour_day_is_whole(model, healthy):
    assert not episodes(healthy + model.days(20, 21, lambda rows: rows[rows.time.dt.hour != 2]))


def one_day(number, table, **options):
    digest = DaySummary.of(aheadscore.score(table, **options))
    return Day(day=day_of(number), final=True, scored_on=day_of(number), digest=digest)


def test_events_may_thin_out_on_a_holiday():
    def day(number, rows):
        table = pd.DataFrame({"y": np.arange(rows) % 2, "yhat": np.arange(rows) % 2 * 0.6 + 0.2})
        return one_day(number, table, task="classification")

    usual = [day(number, 100) for number in range(8)]
    assert not episodes([*usual, day(8, 60)])
    assert "missing" in open_alerts([*usual, day(8, 30)])


@pytest.mark.parametrize(("freq", "quiet"), [("MS", 31), ("W-FRI", 7), ("B", 3)])
def test_coarse_data_is_not_due_every_day(freq, quiet):
    day = one_day(0, pd.DataFrame({"time": [pd.Timestamp(day_of(0))], "step": 1, "y": 1.0, "yhat": 2.0}), freq=freq)
    assert not episodes([day], today=day_of(quiet - 1))
    assert "missing" in open_alerts([day], today=day_of(quiet + 1))
