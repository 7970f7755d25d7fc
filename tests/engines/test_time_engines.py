"""What reconciles times and keys gives one report in memory, on disk and on Spark, and one refusal."""

import numpy as np
import pandas as pd
import pytest

from aheadscore import InputError, score
from tests.support.tables import assert_same_report
from tests.table.test_events import event_log

pytestmark = pytest.mark.filterwarnings("ignore::aheadscore.MissingForecastWarning")
ZONE = "Europe/Berlin"


def sparse_hours():
    """Local hours across a clock change, with revisions and no zeros. Only an unforecast series has the last day."""
    rng, hours = np.random.default_rng(0), pd.date_range("2024-10-24", periods=145, freq="h", tz=ZONE).tz_localize(None)
    sales = [
        pd.DataFrame({"series": f"s{n}", "time": hours[: 145 if n == 0 else 110], "vintage": 1}) for n in range(12)
    ]
    actuals = pd.concat(sales, ignore_index=True).assign(actual=lambda rows: rng.integers(0, 4, len(rows)))
    actuals = actuals[(actuals["actual"] > 0) | actuals["time"].dt.hour.isin([0, 2, 23])]
    revised = actuals[actuals["time"].dt.hour == 9].assign(vintage=2, actual=7)
    issues = [pd.DataFrame({"series": f"s{n}", "time": hours[48:], "forecast": rng.random(97)}) for n in range(1, 14)]
    return pd.concat(issues, ignore_index=True), pd.concat([actuals, revised], ignore_index=True)


def late_labels():
    log = event_log(rows=300, stamp="h")
    return log[["event", "shop", "time", "forecast"]], log[["event", "shop", "actual"]][:250]


@pytest.fixture
def in_order_on_spark(spark):
    """Times go as text, so that Spark leaves them on the wall clock."""
    return lambda table: spark.createDataFrame(table.astype({"time": str} if "time" in table else {}))


HOURS = {"timezone": ZONE, "steps": "day-ahead", "absent": "zero", "vintage_col": "vintage", "season": 1}


@pytest.mark.parametrize(
    ("tables", "options"),
    [
        (sparse_hours, HOURS | {"aggregate": "sum", "freq": "D"}),
        (late_labels, {"task": "classification", "id_col": "event", "series_col": "shop"}),
    ],
    ids=["hours", "events"],
)
@pytest.mark.parametrize("place", ["on_disk", "on_spark"])
def test_the_report_is_that_of_memory(request, place, tables, options):
    forecasts, actuals = tables()
    moved = request.getfixturevalue(place if place == "on_disk" else "in_order_on_spark")
    expected, report = score(forecasts, actuals, **options), score(moved(forecasts), moved(actuals), **options)
    assert expected.counts["outOfSample"]["scored"] in (52, 250)
    assert_same_report(report, expected)
    assert (report.settings, report.notes) == (expected.settings, expected.notes)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda table: table.assign(series=table["series"].replace({"s3": "S3", "s7": "S7"})),
        lambda table: table[table["time"].dt.hour == 0],
        lambda table: table.assign(time=table["time"] + pd.Timedelta("30min")),
    ],
    ids=["ids", "resolution", "out of step"],
)
def test_refusals_read_as_they_do_in_memory(on_disk, spoil):
    forecasts, actuals = sparse_hours()
    with pytest.raises(InputError) as expected:
        score(spoil(forecasts), actuals, **HOURS)
    with pytest.raises(InputError) as found:
        score(on_disk(spoil(forecasts)), on_disk(actuals), **HOURS)
    assert str(found.value).partition("\n")[0] == str(expected.value).partition("\n")[0]
    assert found.value.proposal == expected.value.proposal


def test_a_log_with_no_series_is_spread_over_spark_buckets(on_spark, monkeypatch):
    monkeypatch.setattr("aheadscore.engines.spark.BUCKET_ROWS", 100)
    log = event_log(stamp="D")[["time", "actual", "forecast"]]
    expected, report = (score(table, task="classification") for table in (log, on_spark(log.astype({"time": str}))))
    assert_same_report(report, expected)
    assert report.notes == expected.notes
