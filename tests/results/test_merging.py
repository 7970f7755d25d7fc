"""Reports that were made apart merge exactly, or say what they cannot give."""

import pandas as pd
import pytest
from pytest import approx

from aheadscore import InputError, Metric, Report, score
from tests.support.shop import IDS, joined, shop
from tests.support.tables import assert_same_report

GBM = {"series_col": IDS, "forecast_col": "gbm"}


def merged(parts, *tables, **options):
    return Report.merge(Report.from_bytes(score(part, *tables, **options).to_bytes()) for _, part in parts)


def test_days_merge_with_their_segments_weights_and_levels():
    backtest, sales = shop(0)
    options = {"by": ["brand", "promo"], "weight_col": "price", "hierarchy": [[], ["store"]], **GBM}
    days, whole = merged(backtest.groupby("time"), sales, **options), score(backtest, sales, **options)
    for keys in (["brand", "promo", "step"], ["series", "promo"], ["level", "step"]):
        pd.testing.assert_frame_equal(days.by(*keys), whole.by(*keys))
    assert days["wrmsse"] is None and any(note.startswith("wrmsse is null") for note in days.notes)


def test_a_level_whose_members_were_scored_apart_is_left_out():
    backtest, sales = shop(0)
    stores = merged(backtest.groupby("store"), sales, hierarchy=[[], ["store"]], **GBM)
    expected = score(backtest, sales, hierarchy=[["store"]], **GBM)
    assert stores.by("level")[["level", "mae"]].values.tolist() == [
        [level, approx(mae)] for level, mae in expected.by("level")[["level", "mae"]].values
    ]
    assert any("left out" in note and "total" in note for note in stores.notes)


def test_reports_merge_on_the_metrics_that_they_share():
    backtest, sales = shop(0)
    (_, first), (_, second) = backtest.groupby(backtest["store"] == "s0")
    found = Report.merge([score(first, sales, **GBM), score(second, sales, metrics=["mase", "mae"], **GBM)])
    assert_same_report(Report.from_bytes(found.to_bytes()), score(backtest, sales, metrics=["mae", "mase"], **GBM))


def test_integer_and_text_ids_are_the_same_series():
    day = pd.DataFrame({"series": [1, 2], "origin": 0, "time": 1, "y": 0, "yhat": [1, 2], "size": [7, 8]})
    later = day.assign(origin=1, time=2, yhat=3).astype({"series": str, "size": str})
    found = Report.from_bytes(Report.merge(score(one, freq=1, by="size") for one in (day, later)).to_bytes())
    assert found.by_series()[["series", "mae"]].values.tolist() == [["1", 2], ["2", 2.5]]
    assert found.by("size")["rows"].tolist() == [2, 2]


def test_the_window_scale_of_a_series_that_was_cut_is_null():
    rows = joined(*shop(0))
    own = [Metric("cubed", {"c": lambda rows: rows.abs_error**3 / rows.scale})]
    found = Report.merge(score(part, season=1, metrics=own, **GBM) for _, part in rows.groupby("origin"))
    again = Report.merge(
        [Report.from_bytes(found.to_bytes()), score(rows.assign(store="new" + rows["store"]), season=1, **GBM)]
    )
    assert (found["mase"], found["rmsse"], found["cubed"], again["mase"]) == (None,) * 4
    assert found["mae"] == approx(score(rows, **GBM)["mae"])
    assert [note for note in found.notes if "mase" in note] == [found.sum_tables.remarks[0].sentence]
    assert_same_report(merged(rows.groupby("store"), season=1, **GBM), score(rows, season=1, **GBM))


@pytest.mark.parametrize(
    "other", [{"timezone": "Asia/Tokyo"}, {"weight_col": "price"}, {"by": "promo"}, {"baseline_col": "ets"}]
)
def test_other_settings_are_refused(other):
    tables, options = shop(0), {"bins": "calendar", "timezone": "UTC", **GBM}
    with pytest.raises(InputError, match=f"{next(iter(other))}=.*cannot be merged"):
        Report.merge([score(*tables, **options), score(*tables, **options | other)])


def test_notes_are_stored_and_said_once():
    report = score(*shop(0), **GBM).with_notes(["Made {count} up."])
    assert Report.merge([report, Report.from_bytes(report.to_bytes())]).notes.count("Made {count} up.") == 1
