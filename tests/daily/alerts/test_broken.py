import numpy as np
import pandas as pd
import pytest

from aheadscore.daily.alerts import DaySummary
from aheadscore.daily.alerts.probe import Probe
from tests.daily.alerts.forecaster import as_format_1, day_of, episodes, open_alerts, recorded


def scaled(name, factor):
    def change(rows):
        return rows.assign(yhat=(rows.y + rows.error) * np.where(rows.series == name, factor, 1))

    return change


def test_frozen_forecasts_are_one_episode_from_their_first_day(model, healthy):
    last = model.rows[model.rows.time.dt.date == day_of(19)]
    stale = last.assign(yhat=last.y + last.error)[["series", "step", "yhat"]]
    faulty = model.days(20, 30, lambda rows: rows.merge(stale))
    (episode,) = episodes(healthy + faulty + model.days(30, 45), backtest=model.backtest())
    assert (episode.fault.rule, episode.opened, episode.ended) == ("frozen", day_of(20), day_of(30))
    assert "frozen" in open_alerts(as_format_1(healthy) + faulty[:1])


def test_frozen_forecasts_need_no_actuals(model, healthy):
    faulty = model.days(20, 22, lambda rows: rows.assign(yhat=50 + rows.step, y=np.nan), final=False)
    assert open_alerts(healthy + faulty, disable="overdue")["frozen"].since == day_of(21)


def test_a_model_that_always_repeats_itself_is_not_frozen(model):
    days = recorded(*model.tables(-9, 12, lambda rows: rows.assign(yhat=50 + rows.step / 100)), map(day_of, range(12)))
    assert "frozen" not in open_alerts(days)


@pytest.mark.parametrize(("factor", "rule", "takes"), [(1000, "units", 0), (0.001, "units", 1), (0, "dead", 1)])
def test_one_series_of_another_size_is_named_until_it_is_mended(model, healthy, factor, rule, takes):
    (episode,) = episodes(healthy + model.days(20, 32, scaled("north", factor)) + model.days(32, 45))
    assert (episode.fault.rule, episode.fault.series, episode.fault.since) == (rule, ("north",), day_of(20))
    assert (episode.opened, episode.ended) == (day_of(20 + takes), day_of(32))
    assert episode.fault.reference == pytest.approx(50, abs=1)


def test_a_closure_that_was_forecast_is_not_a_dead_series(model, healthy):
    def closed(rows):
        return rows.assign(y=rows.y.where(rows.series != "north", 0), error=rows.error * (rows.series != "north"))

    assert not episodes(healthy + model.days(20, 24, closed))


@pytest.mark.parametrize("predict", [lambda sales: sales.rolling(7).median().shift(), lambda sales: sales.shift(7)])
def test_slow_sellers_are_neither_dead_nor_frozen_nor_in_wrong_units(predict):
    """These forecasts often drop to 0, and often repeat."""
    rng, times = np.random.default_rng(0), pd.date_range(day_of(-60), periods=90)
    sales = pd.DataFrame(rng.poisson(rng.lognormal(-0.7, 1.2, 1000), (90, 1000)), times).rename_axis("time")
    forecasts, actuals = (
        frame.melt(var_name="series", value_name=name, ignore_index=False).reset_index().dropna()
        for name, frame in (("yhat", predict(sales)), ("y", sales))
    )
    assert not episodes(recorded(forecasts.assign(step=1), actuals, map(day_of, range(30))), disable="bias")


def wave(shift_from, shift, freq="h", one_ahead=False):
    """25 days of a daily wave with noise. Forecasts have small errors or, one step ahead, are the last actual."""
    rng, time = np.random.default_rng(0), pd.date_range(day_of(-30), day_of(25), freq=freq, inclusive="left")
    hours = time.hour + time.minute / 60
    actual = pd.Series(100 + 20 * np.sin(hours / 24 * 2 * np.pi) + rng.normal(0, 3, len(time)))
    forecast = actual.shift() if one_ahead else actual + rng.normal(0, 1, len(time))
    forecast = forecast.where(time < str(day_of(shift_from)), forecast.shift(shift))
    table = pd.DataFrame({"time": time, "step": 1 if one_ahead else actual.groupby(time.date).cumcount() + 1})
    actuals = pd.DataFrame({"time": time, "y": actual})
    return recorded(table.assign(yhat=forecast).dropna(), actuals, map(day_of, range(24)))


@pytest.mark.parametrize(
    ("since", "shift", "freq", "words"),
    [(20, 1, "h", "an hour earlier"), (20, -4, "15min", "an hour later"), (0, 1, "h", "an hour earlier")],
)
def test_shifted_forecasts(since, shift, freq, words):
    (episode,) = episodes(wave(since, shift, freq))
    assert (episode.fault.rule, episode.fault.since, episode.opened) == ("shifted", day_of(since), day_of(since + 1))
    assert words in episode.fault.finding


def test_a_forecast_one_step_ahead_may_trail_the_actuals():
    assert "shifted" not in open_alerts(wave(99, 0, one_ahead=True))


def test_the_signs_are_the_same_however_the_series_are_split(model, monkeypatch):
    tables = model.tables(20, 22, scaled("north", 1000))
    (whole,) = recorded(*tables, [day_of(21)])
    probes, of = [], DaySummary.of
    monkeypatch.setattr(DaySummary, "of", lambda report, own: probes.extend(own) or of(report, own))
    for names in (["east"], ["north", "south", "west"]):
        recorded(*(table[table.series.isin(names)] for table in tables), [day_of(21)])
    merged, signs = Probe.merge(probes), whole.digest.signs
    assert (merged.signs.outliers, merged.signs.repeats) == (signs.outliers, signs.repeats)
    assert merged.signs.misfit[60] == pytest.approx(signs.misfit[60])
    assert merged.shadow.sum(axis=0) == pytest.approx(whole.digest.shadow["all"])
