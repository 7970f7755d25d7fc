import pandas as pd
import pytest

import aheadscore
from aheadscore.demo import models, seed, weather


@pytest.fixture(scope="module")
def observed():
    table = weather.observations()
    return table[table.time.between("2013-10-01T00:00Z", "2013-11-10T00:00Z")]


def test_the_extract_is_the_whole_year_with_its_gaps():
    table = weather.observations()
    assert (len(table), sorted(table.airport.unique())) == (26_115, ["EWR", "JFK", "LGA"])
    assert table.groupby("airport").time.diff().max() > pd.Timedelta(hours=1)


@pytest.mark.parametrize("origin", ["2013-10-26T00:00Z", "2013-10-31T12:00Z", "2013-11-03T00:00Z"])
def test_no_feature_comes_from_after_the_origin(observed, origin):
    """The first and last of these origins fall in gaps, which must not be filled from later readings."""
    values = observed.columns.drop(["airport", "time"])
    altered = observed.copy()
    altered.loc[altered.time > origin, values] += 7

    real, other = (weather.features(table, weather.origins_every(table, 6), 48) for table in (observed, altered))
    known = real.origin <= origin
    assert (real.origin == origin).sum() == 3 * 48
    pd.testing.assert_frame_equal(real[known], other[known])
    assert not real[~known].equals(other[~known])


def test_the_registered_forecaster_gives_the_forecasts_that_were_stored(observed):
    temperature, _ = seed.problems()
    model = models.Temperature(models.WHOLE_WEATHER, temperature.training)
    origin = pd.Timestamp("2013-11-05T06:00Z")
    stored = model.forecast(temperature.live[temperature.live.origin == origin])
    table = aheadscore.backtest(
        lambda history, horizon: model.predict(None, history, {"horizon": horizon}),
        observed,
        48,
        [origin],
        series_col="airport",
        actual_col="temperature",
    )
    assert table.yhat.tolist() == pytest.approx(stored.yhat.tolist())


def test_no_model_is_trained_on_what_it_is_tested_on():
    for problem in seed.problems():
        held_out = problem.backtest[problem.backtest.time > seed.TRAIN_END]
        assert problem.training.time.max() <= held_out.origin.min()
        assert held_out.time.max() < problem.live.time.min()
        assert "actual" not in problem.live
