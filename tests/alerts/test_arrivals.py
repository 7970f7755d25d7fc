import numpy as np
import pandas as pd
import pytest

import aheadscore
from aheadscore.daily.alerts import Day, DaySummary


def waiting(rows):
    return rows.assign(y=np.nan)


def redated(model, days, numbers=None, delay=0):
    numbers = numbers or range(len(days))
    dates = ({"day": model.date(n), "scored_on": model.date(n + delay)} for n in numbers)
    return [day.model_copy(update=update) for day, update in zip(days, dates, strict=False)]


def test_the_first_actuals_of_a_provisional_day_raise_nothing(model, healthy):
    def only_the_worst(rows):
        worst = rows.groupby(["series", "time"]).error.transform("min") > 0.5
        return rows.assign(y=rows.y.where(worst), error=3 * rows.error)

    partial = [model.day(number, only_the_worst, final=False) for number in (14, 15, 16)]
    assert 0 < partial[0].digest.scored < partial[0].digest.rows / 4
    assert not model.alerts(redated(model, healthy, delay=3) + partial)


def test_routinely_late_actuals_neither_trip_nor_blind_the_rules(model, healthy):
    record = redated(model, healthy, delay=3)
    assert not model.alerts(record + [model.day(number, waiting, final=False) for number in (14, 15, 16)])
    faulty = [model.day(n, lambda rows: rows.assign(error=2 * rows.error, half=3), delay=3) for n in (14, 15, 16)]
    latest = [model.day(number, waiting, final=False) for number in (17, 18, 19)]
    assert list(model.alerts(record + faulty + latest)) == ["record"]


def test_a_series_that_never_reports_does_not_blind_provisional_days(model):
    def day(number, factor):
        def change(rows):
            return rows.assign(y=rows.y.mask(rows.series == "west"), error=factor * rows.error, half=3)

        return model.day(number, change, final=number < 6)

    days = [day(number, 1) for number in range(10)]
    assert not model.alerts(days)
    assert list(model.alerts(days + [day(number, 2) for number in (10, 11, 12)])) == ["record"]


@pytest.mark.parametrize(("delay", "patience"), [(0, 2), (3, 6), (30, 7)])
def test_actuals_are_overdue_once_later_than_usual(model, healthy, delay, patience):
    def without_west(rows):
        return rows.assign(y=rows.y.mask(rows.series == "west"))

    late = redated(model, [model.day(14, without_west, final=False)] * 12, range(14, 26))
    days = redated(model, healthy, delay=delay) + late
    assert not model.alerts(days[: 14 + patience])
    alert = model.alerts(days[: 15 + patience])["overdue"]
    assert (alert.since, alert.value, alert.series) == (model.date(14), 48, ("west",))
    assert model.alerts(days)["overdue"].since == model.date(14)


def test_a_day_without_forecasts(model, healthy):
    alert = model.alerts(healthy, today=model.date(14))["missing"]
    assert (alert.since, alert.value, alert.reference) == (model.date(14), 0, 192)


def test_weekends_off_are_a_routine(model, healthy):
    weekdays = redated(model, healthy, [0, 3, 4, 5, 6, 7, 10, 11, 12, 13, 14])
    assert not model.alerts(weekdays, today=model.date(16))
    assert "missing" in model.alerts(weekdays, today=model.date(17))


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
    alert = model.alerts([*healthy, model.day(14, change), model.day(15, change)])["missing"]
    assert (alert.since, alert.value, alert.reference, alert.series) == (model.date(14), 144, 192, ("north",))


def test_a_23_hour_day_is_whole(model, healthy):
    assert not model.alerts([*healthy, model.day(14, lambda rows: rows[rows.time.dt.hour != 2])])


@pytest.mark.parametrize(("freq", "quiet"), [("MS", 31), ("W-FRI", 7), ("B", 3)])
def test_coarse_data_is_not_due_every_day(model, freq, quiet):
    table = pd.DataFrame({"time": [pd.Timestamp(model.date(0))], "step": 1, "y": 1.0, "yhat": 2.0})
    day = Day(
        day=model.date(0), final=True, scored_on=model.date(0), digest=DaySummary.of(aheadscore.score(table, freq=freq))
    )
    assert not model.alerts([day], today=model.date(quiet - 1))
    assert "missing" in model.alerts([day], today=model.date(quiet + 1))
