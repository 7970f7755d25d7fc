"""Tables that are easy to misread. Each gives its right answer through the library, the command and the evaluator."""

import json
import shlex
from dataclasses import dataclass, field

import mlflow
import pandas as pd
import pytest
from pytest import approx

import aheadscore
from aheadscore import InputError, rank, score
from aheadscore.cli import main
from aheadscore.cli.flags import as_flags
from tests.support.asking import as_proposed, asked
from tests.support.stores import using_store

pytestmark = pytest.mark.filterwarnings("ignore::aheadscore.MissingForecastWarning")
CLASSES = {"task": "classification"}


@dataclass
class Case:
    forecasts: str
    right: dict
    """Metrics over all rows and, under `steps`, the MAE of each step."""
    actuals: str | None = None
    options: dict = field(default_factory=dict)
    asks: dict | None = None
    """A part of what the question must propose, if there is to be one."""


def daily_sales(values, first="2024-01-01", item="", freq="D"):
    days = pd.date_range(first, periods=len(values), freq=freq)
    return "".join(f"| {item}{day:%Y-%m-%d %H:%M},{value}" for day, value in zip(days, values, strict=True))


BY_ORIGIN = "{},{},actual,forecast|" + "|".join(
    f"2024-03-0{made},2024-03-0{made + ahead},{10 * (made + ahead)},{10 * (made + ahead) + ahead**2}"
    for made in (1, 2, 3)
    for ahead in (1, 2)
)
CASES = {
    "quantiles named by their probability": Case(
        "unique_id,ds,y,fm,fm-q-0.1,fm-q-0.5,fm-q-0.9| a,1,11,10,8,10,14| a,2,15,10,8,10,14", {"pinball": 13 / 15}
    ),
    "an error beside the forecast": Case(
        "ds,actual,predicted,rmse| 1,1,4,2.5| 2,2,0,2.5| 3,3,5,2.5| 4,2,5,2.5",
        {"mae": 2.5},
        asks={"forecast_col": "predicted"},
    ),
    "a flag beside the forecast": Case("time,actual,projection,is_holiday| 1,10,13,True| 2,20,21,False", {"mae": 2}),
    "a classifier among its features": Case(
        "months,senior,Actual Churn,Churn Probability| 4,1,1,0.8| 41,0,0,0.3| 3,1,1,0.4| 55,0,0,0.1| 28,0,0,0.45",
        {"AUC": 5 / 6},
        asks=CLASSES | {"forecast_col": "Churn Probability"},
    ),
    "scores from 1 to 10": Case(
        "actual,forecast| 1,9| 1,6| 0,7| 0,2| 0,1| 1,10", {"AUC": 8 / 9}, options=CLASSES, asks={"threshold": 5.5}
    ),
    "the only dates are origins": Case(
        "baseline_date,fiscal_year,years_ahead,actual,forecast| 2020-02-01,2020,1,50,51| 2020-02-01,2021,2,60,64|"
        "2021-02-01,2021,1,60,61| 2021-02-01,2022,2,80,84",
        {"steps": {1: 1, 2: 4}},
        asks={"time_col": "fiscal_year", "step_col": "years_ahead"},
    ),
    "date beside target_date": Case(
        BY_ORIGIN.format("date", "target_date"),
        {"steps": {1: 1, 2: 4}},
        asks={"time_col": "target_date", "origin_col": "date"},
    ),
    "a date of issue, a horizon and actuals apart": Case(
        "date,horizon,forecast| 2024-01-02,1,31| 2024-01-02,2,44| 2024-01-03,1,41| 2024-01-03,2,54",
        {"steps": {1: 1, 2: 4}},
        "date,actual" + daily_sales([10, 20, 30, 40, 50]),
        asks={"origin_col": "date", "step_col": "horizon"},
    ),
    "marked totals": Case(
        "region,store,time,y,yhat| N,a,3,10,11| N,b,3,20,23| S,c,3,30,32| N,__total,3,30,34| __total,__total,3,60,66",
        {"mae": 2},
        options={"series_col": ["region", "store"], "hierarchy": ["total", "region"]},
        asks={"totals": "drop"},
    ),
    "the country among its states": Case(
        "series,time,y,yhat| TX,1,5,6| TX,2,7,8| OH,1,2,5| OH,2,4,7| US,1,7,50| US,2,11,50",
        {"mae": 2},
        asks={"totals": "drop"},
    ),
    "a line of totals under 25,000 rows": Case(
        "item,actual,forecast" + "| thing,10,12" * 25_000 + "| Total,250000,300000", {"mae": 2}, asks={"totals": "drop"}
    ),
    "a line of totals under dates": Case(
        "date,actual,forecast| 2024-01-01,1,2| 2024-01-02,1,4| Total,2,6", {"mae": 2}, asks={"totals": "drop"}
    ),
    "a line of totals under series": Case(
        "series,time,y,yhat| a,1,1,2| b,1,1,4| Total,,2,6", {"mae": 2}, asks={"totals": "drop"}
    ),
    "a column of text that starts empty": Case(
        "time,remark,actual,projection" + "".join(f"| {n},{'late' * (n > 300)},10,12" for n in range(400)), {"mae": 2}
    ),
    "train_end beside a sample column": Case(
        "time,sample,y,yhat| 1,test,1,9| 2,test,1,3", {"mae": 2}, options={"train_end": 1}
    ),
    "one monthly total for each item": Case(
        "series,time,forecast| a,2024-01-01,312| b,2024-01-01,618",
        {"mae": 2},
        "series,time,actual" + daily_sales([10] * 31, item="a,") + daily_sales([20] * 31, item="b,"),
        asks={"aggregate": "sum", "freq": "MS"},
    ),
    **{
        f"periods such as {origin}": Case(
            "origin,time,y,yhat" + "".join(f"| {origin},{time},5,{6 + n}" for n, time in enumerate(times)),
            {"steps": {1: 1, 2: 2, 3: 3}},
            asks={"date_format": format_},
        )
        for origin, times, format_ in [
            (2023011, (2023012, 2024001, 2024002), "12 periods"),
            (2023012, (2023013, 2024001, 2024002), "13 periods"),
            (20233, (20234, 20241, 20242), "4 periods"),
            (2311, (2312, 2401, 2402), "12 periods"),
            (202351, (202352, 202401, 202402), "%G%V"),
        ]
    },
    "weeks that could be months": Case(
        "week,y,yhat| 202401,1,2| 202402,3,4| 202403,5,6", {"mase": 0.5}, asks={"date_format": "%G%V"}
    ),
    **{
        f"vintages {old} and {new}": Case(
            "time,forecast| 1,12", {"mae": 2}, f"time,actual,v| 1,10,{new}| 1,50,{old}", {"vintage_col": "v"}
        )
        for old, new in [("1.9", "1.10"), ("Q4 23", "Q1 24"), ("9", "10"), ("0.25", "0.50")]
    },
    "1.200 beside German dates": Case(
        "date\tactual\tforecast| 13.03.2024\t1.200\t1.202| 14.03.2024\t1.300\t1.302", {"mae": 2}, asks={"decimal": ","}
    ),
    "train_end is a whole day": Case(
        "time,actual,forecast" + daily_sales(["1,9"] * 24 + ["1,3"], "2024-01-11", freq="h"),
        {"mae": 2},
        options={"train_end": "2024-01-11"},
    ),
    "one row for the repeated hour": Case(
        "time,forecast| 2024-11-03 00:00,10| 2024-11-03 01:00,57| 2024-11-03 02:00,40",
        {"mae": 0},
        "time,actual| 2024-11-03 00:00,10| 2024-11-03 01:00,20| 2024-11-03 01:00,57| 2024-11-03 02:00,40",
        {"timezone": "America/New_York"},
    ),
    "one actual for the repeated hour": Case(
        "time,forecast| 2024-11-03 00:00,10| 2024-11-03 01:00,20| 2024-11-03 01:00,57| 2024-11-03 02:00,40",
        {"mae": 0},
        "time,actual| 2024-11-03 00:00,10| 2024-11-03 01:00,57| 2024-11-03 02:00,40",
        {"timezone": "America/New_York"},
    ),
    "steps in columns from the first time forecast": Case(
        "idx,series,step1,step2| 4,a,41,52| 5,a,51,62",
        {"steps": {1: 1, 2: 2}},
        "series,idx,volume" + "".join(f"| a,{n},{10 * n}" for n in range(1, 9)),
        {"step_cols": "step{step}", "origin_col": "idx", "first_step": 0},
    ),
    "folds with a gap": Case(
        ",level,fold,pred| 2024-01-07,a,0,71| 2024-01-08,a,0,82| 2024-01-09,a,1,91| 2024-01-10,a,1,102",
        {"steps": {3: 1, 4: 2}},
        "level,date,value" + daily_sales(range(10, 110, 10), item="a,"),
        {"gap": 2},
    ),
    "backcasts": Case(
        "origin,date,actual,forecast| 2021-06-30,2021-03-31,5,6| 2021-06-30,2021-06-30,7,9| 2021-06-30,2021-09-30,9,12",
        {"steps": {1: 1, 2: 2, 3: 3}},
        asks={"first_step": -1},
    ),
    "where on an item that stopped selling": Case(
        "series,time,forecast| a,3,1| a,4,3",
        {"mae": 2},
        "series,time,actual| a,1,9| a,2,9| b,1,5| b,4,5",
        {"absent": "zero", "where": {"series": "a"}},
    ),
    "items that never sold, or not yet": Case(
        "series,time,forecast| a,3,5| a,4,5| new,3,6| new,4,7| never,3,3| never,4,3",
        {"mae": 2},
        "series,time,actual| a,1,5| a,3,5| a,4,5| new,4,7",
        {"absent": "zero"},
    ),
    "actuals by customer": Case(
        "month,item_id,forecast| 2025-05-01,p,21| 2025-06-01,p,20",
        {"mae": 2},
        "month,item_id,customer,actual| 2025-05-01,p,c1,10| 2025-05-01,p,c2,10| 2025-06-01,p,c1,9| 2025-06-01,p,c2,8",
        {"aggregate": "sum"},
    ),
    "orders at any time of day": Case(
        "time,forecast| 2024-01-01,6| 2024-01-02,10",
        {"mae": 2},
        "time,actual| 2024-01-01 08:13:07,2| 2024-01-01 19:47:31,3| 2024-01-02 07:01:59,3| 2024-01-02 23:12:44,4",
        {"aggregate": "sum"},
    ),
    "a reading between the samples": Case(
        "time,forecast| 2024-01-01 00:00,12| 2024-01-01 01:00,23",
        {"mae": 2.5},
        "time,actual| 2024-01-01 00:07:34,10" + daily_sales([10] * 12 + [20] * 12, freq="5min"),
        {"aggregate": "mean"},
    ),
    "actuals for weekdays only": Case(
        "time,forecast" + daily_sales([10] * 14),
        {"mae": 20},
        "time,actual" + daily_sales([10] * 15, freq="B"),
        {"aggregate": "sum", "freq": "W"},
        {"absent": "zero"},
    ),
    "only frauds get a label": Case(
        "txn,forecast| t0,0.9| t1,0.8| t2,0.7| t3,0.6| t4,0.2| t5,0.1",
        {"precision": 0.5, "AUC": 0.875},
        "txn,actual| t0,1| t2,1",
        CLASSES | {"id_col": "txn", "absent": "zero"},
    ),
    **{
        f"the footer {footer}": Case(f"date,actual,forecast| 2024-01-01,10,11| 2024-01-02,20,23| {footer}", {"mae": 2})
        for footer in ("No liability is accepted for these figures.,,", "Source: ONS 2024", "* provisional,,")
    },
    "spaces between the cells": Case("# in kelvin| time actual  forecast| 1   10 11| 2   20 23 ", {"mae": 2}),
    "units under the header": Case("time,actual,forecast| UTC,MW,MW| 1,10,11| 2,20,23", {"mae": 2}),
    "a year and a quarter": Case(
        "YEAR,QUARTER,actual,forecast| 2021,1,30,32| 2020,3,10,11| 2020,4,20,23", {"mase": 0.2}, options={"season": 1}
    ),
    "quarters with a colon": Case("date,actual,forecast| 1965:Q4,10,11| 1966:Q1,20,23", {"mae": 2}),
    "a year, a month and a day": Case(
        "year,month,day,forecast| 2024,Jan,2,21| 2024,Jan,3,33", {"mae": 2}, "date,actual" + daily_sales([10, 20, 30])
    ),
    "months across the columns": Case(
        "Item,Jan-24,Feb-24,Total| a,11,23,34| b,31,43,74",
        {"mae": 2},
        "Item,2023-12,2024-01,2024-02| a,5,10,20| b,6,30,40",
        asks={"series_col": ["Item"], "date_format": "%b-%y"},
    ),
    "actuals and forecasts in one sheet of months": Case(
        "item_id,Measure,Jan,Feb| a,Actuals,10,20| a,Forecast,11,23", {"mae": 2}
    ),
}


def saved(tmp_path, name, lines):
    if lines is None:
        return None
    (path := tmp_path / name).write_text("".join(line.removeprefix(" ") + "\n" for line in lines.split("|")))
    return str(path)


def check(accuracy, right):
    steps = {
        int(step["name"]): step["outOfSample"].get("mae") for step in accuracy["samplesAhead"] if step["outOfSample"]
    }
    found = accuracy["all"]["outOfSample"] | {"steps": steps}
    for name, value in right.items():
        assert found[name] == approx(value)


@pytest.fixture(params=CASES.values(), ids=CASES)
def case(request, tmp_path):
    tables = (
        saved(tmp_path, "forecasts.csv", request.param.forecasts),
        saved(tmp_path, "actuals.csv", request.param.actuals),
    )
    return request.param, tables


def test_in_the_library(case):
    case, tables = case
    if case.asks is None:
        check(score(*tables, **case.options).to_dict(), case.right)
    else:
        check(as_proposed(*tables, proposal=case.asks, **case.options).to_dict(), case.right)


def command(capsys, *arguments):
    with pytest.raises(SystemExit) as stopped:
        main(arguments)
    return stopped.value.code, *capsys.readouterr()


def test_on_the_command_line(case, capsys):
    case, (forecasts, actuals) = case
    flags = [*(["--actuals", actuals] if actuals else []), *shlex.split(as_flags(case.options))]
    code, out, err = command(capsys, "score", forecasts, "--json", *flags)
    assert code == (0 if case.asks is None else 2), err
    if case.asks is not None:
        code, out, err = command(capsys, *shlex.split(err.splitlines()[-1])[1:])
    check(json.loads(out), case.right)


@pytest.mark.slow
def test_in_the_evaluator(case, tmp_path):
    case, (forecasts, actuals) = case

    def evaluate(**config):
        data, config = aheadscore.dataset(forecasts), {"actuals": actuals, "html": False, **config}
        model_type = "binary-classifier" if "task" in case.options | (case.asks or {}) else "forecaster"
        return mlflow.models.evaluate(data=data, model_type=model_type, evaluator_config=config)

    with using_store(tmp_path):
        result = evaluate(**case.options) if case.asks is None else as_proposed(call=evaluate, **case.options)
    check(result.artifacts["accuracy"].content, case.right)


@pytest.fixture
def table(tmp_path):
    return lambda lines: saved(tmp_path, f"{len(list(tmp_path.iterdir()))}.csv", lines)


def test_two_models_that_are_issued_minutes_apart(table):
    lines = "{},origin,time,y,yhat" + "".join(
        f"| {model},2024-01-01 06:0{minute},2024-01-0{day},10,{value}"
        for model, minute, value in (("a", 0, 11), ("b", 5, 19))
        for day in (2, 3)
    )
    assert rank(table(lines.format("model"))).to_frame()["value"].tolist() == [1, 9]
    assert as_proposed(table(lines.format("model")), match="several models")["mae"] == 1
    board = as_proposed(table(lines.format("method")), call=rank, proposal={"model_col": "method"})
    assert board.to_frame()["value"].tolist() == [1, 9]
    assert score(table(lines.format("method")), ignore_cols="method")["mae"] == 5


def test_a_model_that_took_over_from_another_is_one_forecast(table):
    lines = "model,origin,time,y,yhat| old,1,2,5,6| old,1,3,5,7| new,2,3,5,8| new,2,4,5,7"
    assert score(table(lines))["mae"] == 2


def test_two_classifiers_in_rows_with_times_of_their_own(table):
    lines = "model,time,y,yhat| a,2024-01-01 08:00:01,1,0.9| b,2024-01-01 08:00:02,1,0.1"
    assert as_proposed(table(lines), match="several models", **CLASSES)["accuracy"] == 1


@pytest.mark.parametrize(
    ("column", "ours", "theirs"), [("store", "north", "south"), ("store", 1, 2), ("unit", "MW", "kW")]
)
def test_a_column_that_describes_the_series_must_agree(table, column, ours, theirs):
    forecasts = table(f"series,{column},time,yhat| a,{ours},2,5")
    actuals = f"series,{column},time,y| a,{{0}},1,1| a,{{0}},2,4"
    error = asked(forecasts, table(actuals.format(theirs)), match=rf"'{column}' holds.*ignore_cols=\['{column}'\]")
    assert error.proposal is None
    assert score(forecasts, table(actuals.format(theirs)), ignore_cols=column)["mae"] == 1
    assert score(forecasts, table(actuals.format(ours)))["mae"] == 1


def test_one_stores_forecast_does_not_meet_the_sum_of_all_stores(table):
    actuals = table("store,time,y| a,1,10| b,1,70| a,2,20| b,2,70")
    assert as_proposed(table("store,time,yhat| a,1,11| a,2,23"), actuals, aggregate="sum")["mae"] == 2


def test_the_levels_above_dropped_totals(table):
    case = CASES["marked totals"]
    levels = score(table(case.forecasts), totals="drop", **case.options).by("level")
    assert sorted(levels["mae"]) == [2, 3, 6]
    assert score(table(case.forecasts), totals="keep", series_col=["region", "store"])["mae"] == approx(3.2)


def test_a_misspelt_value_among_several_is_named(table):
    report = score(table("series,time,y,yhat| north,1,1,2| south,1,1,5"), where={"series": ["north", "suoth"]})
    assert any("'suoth'" in note and "'north'" not in note for note in report.notes)


def test_vintages_with_two_orders(table):
    asked(table("time,yhat| 1,1"), table("time,y,v| 1,1,1.9| 1,2,1.11"), vintage_col="v", match="two possible orders")


def test_two_libraries_that_count_steps_differently(table):
    models = {
        "gluon": table("item_id,timestamp,mean| a,4,41| a,5,51"),
        "nixtla": table("unique_id,ds,LSTM| a,4,43| a,5,53"),
    }
    actuals = table("item_id,timestamp,target" + "".join(f"| a,{n},{10 * n}" for n in range(1, 6)))
    board = as_proposed(models, actuals, call=rank, proposal={"steps": "from-start"})
    assert board.to_frame()["value"].tolist() == [1, 3]


def test_series_without_a_sale_are_counted(table):
    case = CASES["items that never sold, or not yet"]
    assert any(
        "zeros: 2 series" in note for note in score(table(case.forecasts), table(case.actuals), absent="zero").notes
    )


def test_series_that_where_leaves_out_of_the_actuals_get_no_zeros(table):
    actuals = table("series,brand,time,y| a,x,1,5| a,x,2,5| b,z,1,70| b,z,2,70")
    assert score(table("series,time,yhat| a,2,6| b,2,70"), actuals, absent="zero", where={"brand": "x"})["mae"] == 1


@pytest.mark.parametrize("day", ["9999-12-31", "1970-01-01"])
def test_a_placeholder_date_gets_no_zeros(table, day):
    actuals = table("series,time,y" + daily_sales([1] * 9, item="a,") + f"| b,{day} 00:00,1")
    asked(table("series,time,yhat| a,2024-01-09,1| b,2024-01-09,1"), actuals, absent="zero", match=rf"\(b, {day}")


def test_one_forecast_with_far_more_draws():
    frame = pd.DataFrame(
        {"time": range(3_000), "y": 1, "draws": [[1.0] * (5_000 if n == 6 else 2) for n in range(3_000)]}
    )
    asked(frame, match="in row 7, has 5,000 draws")
    asked(
        frame.explode("draws").assign(n=lambda rows: rows.groupby("time").cumcount()), draw_col="n", match="that for 6"
    )


def test_lines_that_may_be_copies_or_revisions(table):
    forecasts = table("time,yhat| 1,12| 2,12")
    asked(forecasts, table("time,y| 1,5| 1,5| 2,10"), aggregate="sum", match="equal in every column")
    revised = table("time,y,revision| 1,5,1| 1,10,2| 2,10,1")
    assert as_proposed(forecasts, revised, aggregate="sum", proposal={"vintage_col": "revision"})["mae"] == 2


@pytest.mark.parametrize(
    "lines", ["2024-01-01,19.0| 2024-01-02,21.0", "a,2024-01-01,19| a,2024-01-02,21", "1,19| 2,21"]
)
def test_a_missing_header_is_said(table, lines):
    asked(table(lines), table("date,actual" + daily_sales([10, 20])), match="has no header")


def test_a_json_list(tmp_path):
    pd.DataFrame({"time": [1, 2], "y": 10, "yhat": [11, 13]}).to_json(tmp_path / "t.json", orient="records", indent=2)
    assert score(tmp_path / "t.json")["mae"] == 2


def test_wis_needs_a_median(table):
    asked(table("time,y,0.1,0.25,0.75,0.9| 1,13,2,4,8,10"), metrics="wis", match="wis needs a median")


def test_models_in_rows_with_steps_in_columns(table):
    lines = "model,time,y,h1,h2| a,1,10,11,11| a,2,10,11,11| b,1,10,13,13| b,2,10,13,13"
    assert rank(table(lines), step_cols="h{step}", time_col="time").to_frame()["value"].tolist() == [1, 3]


def test_bands_as_segments():
    frame = pd.DataFrame({"time": [1, 2], "y": [1, 9], "yhat": [2, 12]})
    bands = score(frame.assign(band=pd.cut(frame["y"], [0, 5, 10])), by="band").by("band")
    assert dict(zip(bands["band"], bands["mae"], strict=True)) == {"(0, 5]": 1, "(5, 10]": 3}


def test_a_zoned_train_end_with_no_time_column():
    hours = pd.date_range("2024-01-01", periods=4, freq="h", tz="Europe/Berlin")
    frame = pd.DataFrame({"origin": hours, "step": 1, "y": 1, "yhat": [9, 9, 3, 3]})
    for freq in ("h", "D"):
        origins = pd.date_range("2024-01-01", periods=4, freq=freq, tz="Europe/Berlin")
        assert score(frame.assign(origin=origins), train_end=origins[2])["mae"] == 2


def test_a_session_is_hidden_and_a_series_is_shown(table):
    assert "ABC123" not in str(InputError("No file at https://host/a.csv;jsessionid=ABC123: 404"))
    asked(table("series,time,y,yhat| plant:7@north,1,1,inf"), match="plant:7@north")
