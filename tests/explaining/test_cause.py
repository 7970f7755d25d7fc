"""Which slice is named, and when none is."""

import json

import numpy as np
import pandas as pd
import pytest

import aheadscore
from aheadscore.pages.explanation import section
from tests.support.pages import HOSTILE
from tests.support.stores import using_store

SINCE = "2024-07-01"


def shops(seed=0, old=56, new=28, freq="D"):
    """12 shops of 4 brands, with errors of one size."""
    rng, start = np.random.default_rng(seed), pd.Timestamp(SINCE)
    times = pd.date_range(end=start, periods=old + 1, freq=freq).union(pd.date_range(start, periods=new, freq=freq))
    shop, at = np.indices((12, len(times))).reshape(2, -1)
    table = pd.DataFrame({"series": shop, "brand": np.array(list("ABCD"))[shop % 4], "time": times[at], "step": 1})
    return table.assign(actual=100.0, forecast=rng.normal(100, 1, len(at)))


def worse(table, where, factor=3):
    hit = table.eval(where) & (table.time >= SINCE)
    return table.assign(forecast=table.forecast + hit * (factor - 1) * (table.forecast - table.actual))


def explain(table, **options):
    return aheadscore.explain(table, since=SINCE, by="brand", **options)


@pytest.mark.parametrize(
    ("where", "factor", "cause"),
    [
        ("brand == 'B'", 3, {"brand": "B"}),
        ("series == 7", 5, {"series": 7}),
        ("time.dt.day_of_week == 5", 4, {"weekday": "Saturday"}),
        ("brand == 'B' and time.dt.day_of_week == 5", 10, {"brand": "B", "weekday": "Saturday"}),
        ("brand == 'B'", 1.3, None),
        ("brand == 'B'", 0.2, None),
        ("series >= 0", 3, None),
        ("brand == 'B' and time == '2024-07-09'", 100, None),
    ],
)
def test_the_slice_that_got_worse_is_named(where, factor, cause):
    why = explain(worse(shops(), where, factor))
    assert why.cause == cause
    assert ("The rise is concentrated in" in why.summary) == bool(cause)


def test_a_pair_that_adds_nothing_to_one_key_is_not_named():
    table = worse(shops(), "series == 5", 5)
    assert aheadscore.explain(table.assign(month=table.time.dt.month), since=SINCE, by="month").cause == {"series": 5}


def test_chance_is_seldom_named():
    assert sum(explain(shops(seed)).cause is not None for seed in range(40)) <= 2


@pytest.mark.parametrize("freq", ["W-MON", "MS"])
def test_coarse_data_needs_8_old_periods_and_4_new_ones(freq):
    causes = [explain(worse(shops(0, *counts, freq), "brand == 'B'", 30)).cause for counts in ((8, 4), (7, 4), (8, 3))]
    assert causes == [{"brand": "B"}, None, None]


def test_too_few_weeks_are_said_to_be():
    why = explain(worse(shops(new=23), "brand == 'B'"))
    assert why.cause is None and "takes 8 weeks before and 4 after, and there are 8 and 3" in why.summary
    assert "the largest part of the change is in brand “B”" in why.summary


def test_a_group_that_comes_is_named_only_if_it_is_hard():
    table = shops().query("brand != 'B' or time >= @SINCE")
    assert explain(table).cause is None
    why = explain(worse(table, "brand == 'B'"))
    assert why.cause == {"brand": "B"} and "which had no value before" in why.summary


@pytest.mark.parametrize("factor", [0.1, 10])
def test_none_is_named_because_an_easy_or_a_hard_group_goes(factor):
    table = shops().query("brand != 'B' or time < @SINCE")
    table["forecast"] = 100 + (table.forecast - 100) * np.where(table.brand == "B", factor, 1)
    assert explain(table).cause is None


def test_a_rise_is_found_while_the_whole_falls():
    why = explain(worse(worse(shops(), "brand != 'B'", 0.3), "brand == 'B'", 2))
    assert why.cause == {"brand": "B"} and "MAE fell" in why.summary and "Some rows got worse" in why.summary


def test_one_of_many_series_is_found():
    rng = np.random.default_rng(0)
    series, week = np.indices((5_000, 12)).reshape(2, -1)
    error = rng.normal(size=len(week)) + 2_000 * ((series == 4_321) & (week >= 8))
    table = pd.DataFrame({"series": series, "time": week, "step": 1, "actual": 0, "forecast": error})
    assert aheadscore.explain(table.assign(brand=series // 3), since=8, by="brand").cause == {"series": 4_321}


def test_a_classifier_is_explained_by_its_row_loss():
    rng = np.random.default_rng(0)
    time = pd.Timestamp("2024-05-06") + pd.to_timedelta(rng.integers(0, 84 * 86_400, 8_000), "s")
    log = pd.DataFrame({"time": time, "channel": rng.choice(["app", "web", "shop"], 8_000)})
    log["actual"] = rng.integers(0, 2, 8_000)
    log["forecast"] = 0.4 * log.actual + rng.uniform(0, 0.6, 8_000)
    log.loc[(log.channel == "app") & (log.time >= SINCE), "forecast"] = 0.9
    new = log[log.time >= SINCE]
    for metric, loss in ((None, (new.forecast - new.actual) ** 2), ("errorRate", (new.forecast >= 0.5) != new.actual)):
        why = aheadscore.explain(log, since=SINCE, by="channel", metric=metric, task="classification")
        assert (why.cause, why.after) == ({"channel": "app"}, pytest.approx(loss.mean()))
    assert aheadscore.explain(log, by="channel", task="classification").to_frame("channel").naive_share.isna().all()


def test_the_command_finds_a_heatwave_in_the_actuals(command, tmp_path):
    table = shops().drop(columns="brand")
    day = (table.time - pd.Timestamp(SINCE)).dt.days
    table["temperature"] = (18 + 5 * np.sin(day) + np.where((day >= 0) & (day % 4 == 0), 20, 0)).round(1)
    table = worse(table, "temperature > 30", 4)
    table.drop(columns=["actual", "temperature"]).to_csv(forecasts := tmp_path / "f.csv", index=False)
    table.drop(columns=["forecast", "step"]).to_csv(actuals := tmp_path / "a.csv", index=False)
    (options := tmp_path / "options.yaml").write_text(f"since: {SINCE}\nby: temperature\nmetric: wape")
    page = tmp_path / "why.html"

    printed = command("explain", forecasts, "--actuals", actuals, "--options", options, "--json", "--html", page)
    found, _ = json.JSONDecoder().raw_decode(printed)
    (band,) = found["cause"].values()
    assert found["metric"] == "wape" and band.endswith(" or more") and 23 < float(band.split()[0]) < 36
    assert f"concentrated in temperature “{band}”" in page.read_text()
    assert "on both sides" in command("explain", forecasts, "--actuals", actuals, "--since", "2030-01-01", code=2)


@pytest.mark.slow
def test_a_run_is_a_table(tmp_path):
    with using_store(tmp_path):
        run_id = aheadscore.log(aheadscore.score(worse(shops(), "brand == 'B'"), by="brand", keep_rows=True))
        assert aheadscore.explain(f"runs:/{run_id}", since=SINCE).cause == {"brand": "B"}


def test_names_stay_text_in_the_page_and_may_be_links():
    table = worse(shops(), "brand == 'A'")
    why = explain(table.assign(brand=table.brand.map(dict(zip("ABCD", HOSTILE, strict=False)))))
    body = section(why, lambda key, value: f"?{key}={value}" if key == "brand" else None)
    assert "<script" not in body and "<img" not in body
    assert body.count("<a href") == 4 and '<a href="?brand=&lt;script&gt;alert(1)&lt;/script&gt;">' in body
    assert "<a href" not in aheadscore.to_html(why)
