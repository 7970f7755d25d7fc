"""The parts of a change: by hand, and against `score` on seeded tables."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import aheadscore
from aheadscore import InputError, Metric

SHORTFALL = Metric("shortfall", {"short": lambda rows: np.maximum(-rows.error, 0) * rows["price"]}, columns=["price"])
LOSSES = ["mae", "wape", "mape", "smape", "mase", "pinball", "wql", "wis", "msis80", SHORTFALL]


def by_hand():
    """The MAE goes from 2 to 4. `a` gets worse, `b` becomes rarer, `c` goes and `d` comes."""
    before, after = [("a", 1), ("b", 2), ("b", 2), ("c", 3)], [("a", 5), ("b", 2), ("d", 4), ("d", 5)]
    table = pd.DataFrame(before + after, columns=["brand", "forecast"])
    return table.assign(time=range(8), actual=0, step=1)


def generated(seed, freq):
    """With gaps, zeros, fitted rows, empty cells, weights of 0, and series that come and go."""
    rng = np.random.default_rng(seed)
    times = np.arange(60) if freq is None else pd.date_range("2024-03-30", periods=60, freq=freq, tz="Europe/Berlin")
    shop, origin, step = np.indices((5, 52, 3)).reshape(3, -1)
    at = origin + step + 5
    actual = rng.poisson(2, (5, 60)).astype(float)
    actual[rng.random(actual.shape) < 0.05] = np.nan
    table = pd.DataFrame({"series": shop, "time": times[at], "step": step + 1, "actual": actual[shop, at]})
    table["forecast"] = np.where(rng.random(len(at)) < 0.03, np.nan, rng.gamma(4, 0.5, len(at)))
    table["lo"], table["hi"] = table.forecast - 1, table.forecast + 1
    table["brand"] = rng.choice(np.array(["x", "y", None]), len(at))
    table["heat"] = np.where(rng.random(len(at)) < 0.1, np.nan, rng.normal(at, 5))
    table["price"] = rng.integers(0, 4, len(at))
    table["sample"] = np.where(at < 10, "inSample", "outOfSample")
    return table[~((shop == 0) & (at > 25)) & ~((shop == 1) & (at < 45))], times[rng.integers(26, 45)]


def test_rate_and_mix_by_hand():
    why = aheadscore.explain(by_hand(), since=4, by="brand")
    assert (why.before, why.after, why.cause, why.keys) == (2, 4, None, ["brand", "bin"])
    expected = {
        "brand": ["a", "d", "b", "c"],
        "rows": [2, 2, 3, 1],
        "share": [6 / 24, 9 / 24, 6 / 24, 3 / 24],
        "before": [1, np.nan, 2, 3],
        "after": [5, 4.5, 2, np.nan],
        "rate": [(5 - 1) / 4, 0, 0, 0],
        "mix": [0, (4.5 - 3) / 2, (2 - 3) * -0.25, 0],
    }
    pd.testing.assert_frame_equal(why.to_frame("brand"), pd.DataFrame(expected), check_dtype=False)
    assert why.summary.startswith("MAE rose from 2.00 to 4.00 since time 4. Naming a cause takes 8 periods before")


@pytest.mark.filterwarnings("ignore::aheadscore.MissingForecastWarning")
@pytest.mark.parametrize("seed", range(30))
def test_the_parts_add_up_to_what_score_gives(seed):
    table, since = generated(seed, ["h", "D", "W", "MS", None, "B", "D"][seed % 7])
    metric, weight = LOSSES[seed % 10], ["price", None, None][seed % 3]
    name, own = getattr(metric, "name", metric), {"metrics": [SHORTFALL]} if metric is SHORTFALL else {}
    options = {"quantile_cols": {0.1: "lo", 0.5: "forecast", 0.9: "hi"}, "forecast_col": "forecast", "season": 1}
    options |= {"by": ["brand", "heat"], "weight_col": weight, "bins": 2}
    why = aheadscore.explain(table, since=since, metric=metric, **options)

    rows = aheadscore.rows(table, **options, **own)
    before, after = (aheadscore.score(rows[side], **own) for side in (rows.time < since, rows.time >= since))
    assert (why.before, why.after) == pytest.approx((before[name], after[name]), rel=1e-12)
    scored = before.counts["outOfSample"]["scored"] + after.counts["outOfSample"]["scored"]
    for key in why.keys:
        frame = why.to_frame(key)
        assert (frame.rate + frame.mix).sum(skipna=False) == pytest.approx(after[name] - before[name], abs=1e-11)
        assert (frame.rows.sum(), frame.share.sum()) == (scored, pytest.approx(1))
    for key in ("series", "brand", "bin"):
        for side, report in (("before", before), ("after", after)):
            theirs = report.by(key).query("sample == 'outOfSample'")
            expected = dict(zip(theirs[key].fillna("none"), theirs[name], strict=True))
            ours = why.to_frame(key).fillna({key: "none"}).set_index(key)[side]
            assert ours.dropna().to_dict() == pytest.approx(pd.Series(expected).dropna().to_dict())

    for same in (
        aheadscore.explain(table.sample(frac=1, random_state=seed), since=since, metric=metric, **options),
        aheadscore.explain(pa.Table.from_pandas(rows), since=since, metric=metric),
    ):
        assert str(same) == str(why)
    json.dumps(why.to_dict(), allow_nan=False)


@pytest.mark.parametrize("freq", ["D", None])
def test_batches_on_disk_give_the_same(on_disk, freq):
    table, since = generated(0, freq)
    table = table.drop(columns=["lo", "hi"])
    assert str(aheadscore.explain(on_disk(table), since=since, by=["brand", "heat"])) == str(
        aheadscore.explain(table, since=since, by=["brand", "heat"])
    )


def test_without_since_the_error_stands_beside_the_naives():
    actuals = pd.DataFrame({"series": list("aabb"), "time": [1, 2, 1, 2], "actual": [10, 11, 10, 19]})
    forecasts = pd.DataFrame({"series": list("ab"), "origin": 1, "time": 2, "forecast": [14, 18]})
    why = aheadscore.explain(forecasts, actuals)
    assert why.to_frame("series").to_dict("list") == {
        "series": ["a", "b"],
        "rows": [1, 1],
        "share": [0.75, 0.25],
        "naive_share": [0.1, 0.9],
        "mae": [3, 1],
    }
    assert why.cause is None
    assert why.summary == (
        "MAE is 2.00 on 2 rows. 75% of the error lies in series “a”, which has 50% of the rows and 10% of the "
        "naive's error."
    )


def test_days_and_hours_are_local():
    """In Tokyo these are Sunday 22:00 and 23:00, then Monday 00:00 and 01:00."""
    time = pd.date_range("2024-06-30 13:00", periods=4, freq="h", tz="UTC")
    table = pd.DataFrame({"time": time, "actual": 0, "forecast": [1, 1, 3, 3], "step": 1})
    for since in ("2024-07-01", time[2], pd.Period("2024-07"), np.datetime64("2024-07-01")):
        why = aheadscore.explain(table, since=since, timezone="Asia/Tokyo")
        assert (why.before, why.after) == (1, 3)
    assert why.to_frame("weekday").set_index("weekday").after.dropna().to_dict() == {"Monday": 3}
    assert why.to_frame("hours").set_index("hours").before.dropna().to_dict() == {"21:00–24:00": 1}


def test_bands_hold_the_rows_that_their_names_say_and_codes_are_not_cut():
    table, _ = generated(1, "D")
    table = table.dropna(subset=["actual", "forecast"]).query("sample == 'outOfSample'").drop(columns=["lo", "hi"])
    bands = aheadscore.explain(table, by="heat").to_frame("heat")
    assert len(bands) == 7
    for band, rows in zip(bands.heat, bands.rows, strict=True):
        assert rows == (table.heat.between(band.low, band.high, "left") if band else table.heat.isna()).sum()

    shops = pd.DataFrame({"series": range(40), "region": np.arange(40) // 2, "time": 1, "actual": 1, "forecast": 2})
    assert aheadscore.explain(shops, by="region").to_frame("region").region.tolist() == list(range(20))


def test_keys_of_several_columns_and_with_our_names():
    table = by_hand().assign(store=1, weekday=list("xy") * 4, rate=0, origin=lambda rows: rows.time - 1)
    why = aheadscore.explain(table, since=4, series_col=["store", "brand"], by=["weekday", "rate"])
    assert why.to_frame("series").series[0] == (1, "a")
    assert set(why.to_frame("weekday").weekday) == {"x", "y"}
    assert why.to_frame("rate").columns[0] == "by_rate"


def test_a_table_with_no_keys_and_no_error():
    table = by_hand().drop(columns=["brand", "step"]).assign(forecast=0)
    for why in (aheadscore.explain(table, since=4), aheadscore.explain(table)):
        assert why.keys == []
        assert why.sentences[0] in str(why) and why.sentences[0] in aheadscore.to_html(why)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"metric": name}, "a sum of losses.*'mae', 'mape'.*'errorRate'") for name in ("rmse", "bias", "AUC", "x")),
        ({"metric": Metric("root", {"e": lambda rows: rows.error**2}, lambda sums: sums.mean("e") ** 0.5)}, "'root'"),
        ({"metric": "pinball"}, "needs quantiles"),
        ({"metric": "wape"}, "every actual is 0"),
        *(({"since": since}, "on both sides.*from time 0 to time 7") for since in (0, 8, "2024-07-01")),
        ({"since": "soon"}, "since"),
        ({"train_end": 7}, "No out-of-sample row"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        aheadscore.explain(by_hand().drop(columns="brand"), **options)


def test_since_needs_times_and_a_frame_needs_its_key():
    with pytest.raises(InputError, match="needs the time of each row"):
        aheadscore.explain(by_hand()[["actual", "forecast"]], since=4)
    with pytest.raises(InputError, match="no key 'weekday', only 'brand', 'bin'"):
        aheadscore.explain(by_hand(), by="brand").to_frame("weekday")


def test_rows_that_the_metric_leaves_out_make_no_other_series_stand_out():
    table = pd.DataFrame({"series": [*"aabbbb"], "time": [1, 2, 1, 2, 3, 4], "actual": [1, 1, 1, 1, 0, 0], "step": 1})
    assert aheadscore.explain(table.assign(forecast=2), metric="mape").summary == "MAPE is 100.0% on 6 rows."
    worse = aheadscore.explain(table.assign(forecast=[4, 4, 2, 2, 2, 2]), metric="mape")
    assert "75% of the error lies in series “a”, which has 50% of the weight" in worse.summary


def test_a_float32_falls_in_the_band_of_the_number_that_it_prints_as():
    table = pd.DataFrame({"time": range(140), "step": 1, "actual": 1, "forecast": 2})
    table["share"] = (np.arange(140) % 14 + 2) / 20
    wide, narrow = (aheadscore.explain(table.astype({"share": kind}), by="share") for kind in (float, np.float32))
    pd.testing.assert_frame_equal(narrow.to_frame("share"), wide.to_frame("share"))
