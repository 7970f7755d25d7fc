"""Memory, disk and Spark give one report and one error."""

import gc
import os
import sqlite3
import tempfile

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import aheadscore
from aheadscore import InputError, Metric, compare, rank, score
from aheadscore.engines import disk, job, streamed
from aheadscore.read.formats import parquet
from aheadscore.table.rows import Rows
from tests.support.shop import IDS, MODELS, shop
from tests.support.tables import assert_same_report, panel

ZONE = "Australia/Melbourne"
HOURS = pd.date_range("2012-03-30 18:00", periods=60, freq="h", tz=ZONE)


@pytest.fixture(params=["on_disk", "on_spark"])
def moved(request):
    return request.getfixturevalue(request.param)


def tables(seed, task="forecasting"):
    forecasts, actuals = panel(seed, series=20, gaps=0.1)
    forecasts = pd.concat([forecasts[forecasts["series"] != "s3"], forecasts.head(4)])
    forecasts = forecasts.assign(time=HOURS[forecasts["time"]], origin=HOURS[forecasts["origin"]])
    actuals = actuals.assign(time=HOURS[actuals["time"]])
    if task == "classification":
        forecasts["forecast"] = (forecasts["forecast"] % 1).round(seed + 1)
        actuals["actual"] = np.where(actuals["actual"] > 0, "up", "down")
    else:
        forecasts = forecasts.assign(**{"0.1": forecasts["forecast"] - 3, "0.9": forecasts["forecast"] + 3})
    return forecasts.sample(frac=1, random_state=seed), actuals


@pytest.mark.parametrize("seed", [0, 3])
@pytest.mark.parametrize(
    "options",
    [
        {"bins": "calendar", "season": 3, "metrics": [Metric("cubed", {"cube": lambda rows: rows.abs_error**3})]},
        {"task": "classification", "positive": "up", "bins": 2, "train_end": "2012-04-01 02:00+11:00"},
    ],
    ids=["forecasting", "classification"],
)
def test_the_report_is_that_of_memory(moved, seed, options):
    forecasts, actuals = tables(seed, options.get("task"))
    expected = score(forecasts, actuals, **options)
    report = score(moved(forecasts), moved(actuals) if seed else actuals, **options)
    assert_same_report(report, expected)
    assert (report.settings, report.notes) == (expected.settings, expected.notes)
    pd.testing.assert_frame_equal(report.by_series(), expected.by_series())
    pd.testing.assert_frame_equal(report.sum_tables.week, expected.sum_tables.week)


def test_the_comparison_is_that_of_memory(moved):
    champion, actuals = tables(1)
    challenger = champion.assign(forecast=champion["forecast"] * 1.1).iloc[20:]
    expected, found = (
        compare(champion, challenger, actuals),
        compare(moved(champion), moved(challenger), moved(actuals)),
    )
    assert (found.difference, found.counts) == (approx(expected.difference), expected.counts)


@pytest.mark.filterwarnings("ignore::aheadscore.MissingForecastWarning")
def test_a_leaderboard_with_segments_weights_and_levels_is_that_of_memory(moved):
    backtest, sales = shop(0, stores=4, items=5)
    backtest = backtest.assign(ets=backtest["ets"].where(backtest.index % 31 > 0))
    backtest = backtest[(backtest["item"] > 0) | (backtest["time"] - backtest["origin"] < pd.Timedelta(days=4))]
    options = {"series_col": IDS, "forecast_col": MODELS, "by": ["brand", "promo"], "weight_col": "price"}
    options |= {"hierarchy": [[], ["store"], ["item"]], "baseline": "naive"}
    expected, found = rank(backtest, sales, "wape", **options), rank(moved(backtest), moved(sales), "wape", **options)
    assert (found.notes, found.missing) == (expected.notes, expected.missing)
    for key in ("brand", "promo", "level"):
        pd.testing.assert_frame_equal(found.by(key), expected.by(key))
        pd.testing.assert_frame_equal(found["gbm"].by(key, "step"), expected["gbm"].by(key, "step"))
    assert_same_report(found["ets"], expected["ets"])


@pytest.mark.parametrize(
    "spoil",
    [
        lambda table: pd.concat([table, table.head(30).assign(forecast=0.0)]),
        lambda table: table.assign(forecast=table["forecast"].where(table["time"] != HOURS[33], np.inf)),
        lambda table: table.assign(series="x" + table["series"]),
    ],
    ids=["conflict", "infinite", "no shared series"],
)
def test_errors_read_as_they_do_in_memory(moved, spoil):
    forecasts, actuals = tables(2)
    with pytest.raises(InputError) as expected:
        score(spoil(forecasts), actuals)
    with pytest.raises(InputError) as found:
        score(moved(spoil(forecasts)), moved(actuals))
    assert str(found.value) == str(expected.value)


def test_spark_rows_are_never_collected(on_spark, monkeypatch):
    forecasts, actuals = map(on_spark, tables(0))
    sizes, collect = [], type(forecasts).collect
    for method in ("toArrow", "toPandas", "toLocalIterator"):
        monkeypatch.setattr(type(forecasts), method, None)
    monkeypatch.setattr(type(forecasts), "collect", lambda frame: sizes.append(len(rows := collect(frame))) or rows)
    assert score(forecasts, actuals).counts["outOfSample"]["scored"] > 300
    assert 1 < max(sizes) <= 8


def test_a_query_of_unknown_size_is_split_when_it_outgrows_memory(on_disk, tmp_path, monkeypatch):
    forecasts, actuals = panel(0, series=30)
    forecasts["series"] = forecasts["series"].str[1:].astype(int)
    actuals["series"] = actuals["series"].str[1:]
    with sqlite3.connect(tmp_path / "warehouse.db") as database:
        forecasts.to_sql("forecasts", database, index=False)
    database.close()
    parts, attempt = [], job.attempt
    monkeypatch.setattr(job, "attempt", lambda *arguments: parts.append(1) or attempt(*arguments))
    report = score(aheadscore.sql(f"sqlite:///{tmp_path}/warehouse.db", table="forecasts"), actuals)
    assert len(parts) > 4
    assert_same_report(report, score(forecasts, actuals))


@pytest.fixture
def splits(on_disk, monkeypatch):
    """Lets small files be streamed, and lists the temporary files made for those that could not be."""
    monkeypatch.setattr(disk, "STREAMED_CELLS", 100)
    monkeypatch.setattr(streamed, "BATCH_CELLS", 400)
    monkeypatch.setattr(streamed, "MOST_SLICES", 2)
    monkeypatch.setattr(parquet, "BATCH_ROWS", 70)
    files, make = [], tempfile.TemporaryFile
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **how: files.append(make(**how)) or files[-1])
    return files


@pytest.mark.parametrize("history", [5, 60], ids=["more forecasts", "more actuals"])
@pytest.mark.parametrize("seed", range(3))
def test_files_grouped_by_series_are_scored_as_they_are_read(on_disk, splits, seed, history):
    forecasts, actuals = panel(seed, series=25, origins=6, history=10 + history, gaps=0.1)
    forecasts = forecasts[forecasts["series"] != "s3"]
    actuals = actuals[actuals["series"] != "s7"].sort_values("series", ascending=bool(seed), kind="stable")
    report, expected = score(on_disk(forecasts), on_disk(actuals)), score(forecasts, actuals)
    assert_same_report(report, expected)
    assert (report.notes, report.settings, splits) == (expected.notes, expected.settings, [])
    pd.testing.assert_frame_equal(report.by_series(), expected.by_series())


@pytest.mark.parametrize("stride", [1, 2], ids=["one grid", "a finer grid at the end"])
def test_a_streamed_file_is_read_again_only_if_its_parts_settle_differently(on_disk, splits, monkeypatch, stride):
    forecasts = panel(0, series=25, origins=6)[0].assign(y=1.0, other=2.0)
    forecasts.loc[forecasts["series"] != "s24", ["origin", "time"]] *= stride
    path, options = on_disk(forecasts), {"forecast_col": ["forecast", "other"]}
    pd.testing.assert_frame_equal(rank(path, **options).by("step"), rank(forecasts, **options).by("step"))
    monkeypatch.setattr(streamed.Streamed, "_batches", counted(streamed.Streamed._batches, reads := []))
    assert_same_report(score(path, forecast_col="other"), score(forecasts, forecast_col="other"))
    assert (len(reads), splits) == (stride, [])


def counted(function, calls):
    return lambda *arguments: calls.append(1) or function(*arguments)


def test_a_file_in_which_a_series_comes_again_is_split_on_disk(on_disk, splits):
    forecasts, actuals = panel(0, series=25, origins=9, history=12)
    forecasts = pd.concat([forecasts[3:], forecasts[:3]])
    assert_same_report(score(on_disk(forecasts), on_disk(actuals)), score(forecasts, actuals))
    assert len(splits) == 1


def test_a_batch_is_freed_without_the_garbage_collector():
    tables = shop(0)
    gc.collect()
    gc.disable()
    try:
        rank(*tables, series_col=IDS, forecast_col=MODELS, by="brand", hierarchy=[[]])
        assert not any(isinstance(found, Rows) for found in gc.get_objects())
    finally:
        gc.enable()


def test_the_temporary_file_is_closed_after_a_failure(on_disk, monkeypatch):
    files, make = [], tempfile.TemporaryFile
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **how: files.append(make(**how)) or files[-1])
    forecasts, actuals = panel(0)
    with pytest.raises(InputError, match="infinite"):
        score(on_disk(forecasts.assign(forecast=np.inf)), on_disk(actuals))
    assert [file.closed for file in files] == [True]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")  # noqa: PTH110
def test_a_full_temporary_folder_is_named(on_disk, monkeypatch):
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda buffering: open("/dev/full", "wb", 0))  # noqa: PTH123, SIM115
    with pytest.raises(InputError, match="No space left on device. Set TMPDIR"):
        score(*map(on_disk, panel(0)))
