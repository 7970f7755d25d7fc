"""Which column plays which part: what is sure, what is asked, and that the proposal gives the right number."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from aheadscore import InputError, compare, rank, score
from aheadscore.cli import main
from aheadscore.results.chosen import what_was_chosen
from tests.support.asking import as_proposed, asked
from tests.support.tables import names, out


@pytest.fixture(params=["file", "frame"])
def table(request, tmp_path):
    """A table from lines of CSV, separated by semicolons."""

    def make(lines):
        text = "\n".join(line.strip() for line in lines.split(";")) + "\n"
        if request.param == "frame":
            return pd.read_csv(io.StringIO(text))
        (path := tmp_path / f"{len(list(tmp_path.iterdir()))}.csv").write_text(text)
        return path

    return make


PLAN = "date,Sales,Target,Forecast; 2024-01-01,80,100,82; 2024-02-01,90,120,88; 2024-03-01,70,140,72"
BUDGETED = "date,Target,Forecast; 2024-01-01,100,82; 2024-02-01,120,88; 2024-03-01,140,72"
SALES = "date,Sales; 2024-01-01,80; 2024-02-01,90"


def test_a_target_beside_another_number_may_be_a_plan(table):
    assert out(as_proposed(table(PLAN), match="'Target' or 'Sales' could be the actual"))["mae"] == 2
    assert out(score(table(PLAN), actual_col="target"))["mae"] == approx(118 / 3)


def test_a_target_is_the_actual_when_nothing_else_could_be(table):
    assert out(score(table(BUDGETED)))["mae"] == approx(118 / 3)
    assert out(score(table(PLAN), weight_col="Sales"))["mae"] == approx((80 * 18 + 90 * 32 + 70 * 68) / 240)
    assert out(score(table(PLAN.replace("Sales", "Actual"))))["mae"] == 2
    history = table("date,y; 2023-11-01,1; 2023-12-01,2")
    assert as_proposed(table(BUDGETED), history, proposal={"actual_col": "Target"}, season=1)["mase"] == approx(118 / 3)


def test_a_target_among_features_is_a_classifiers_label(table):
    events = "age,target,prediction,churned; 30,1,0.9,0; 41,0,0.2,1"
    assert out(score(table("age,target,prediction; 30,1,0.9; 41,0,0.2"), task="classification"))["accuracy"] == 1
    assert out(as_proposed(table(events), task="classification", match="'churned'"))["accuracy"] == 0


def test_a_plan_fills_no_gap_in_the_actuals(table):
    named = score(table(BUDGETED), table(SALES), actual_col="Sales")
    for report in (named, score(table(BUDGETED), table(SALES))):
        assert (out(report)["mae"], report.counts["outOfSample"]["missingActual"]) == (2, 1)
        assert "'Target' in the forecasts was not used, as the actuals are in another column." in report.notes


def test_a_target_that_is_all_the_actuals_have_is_no_plan(table):
    assert out(score(table("time,target,price,yhat; 2,4,9,5"), table("time,target; 1,1")))["mae"] == 1


def test_a_plan_in_the_table_of_actuals(table):
    forecasts, actuals = table("date,Forecast; 2024-01-01,82"), table("date,Target,Sales; 2024-01-01,100,80")
    assert out(as_proposed(forecasts, actuals, match="could be the actual", freq="MS"))["mae"] == 2


@pytest.mark.parametrize("option", ["actual_col", "time_col", "series_col", "vintage_col", "origin_col", "model_col"])
def test_a_name_in_neither_table_is_an_error(table, option):
    with pytest.raises(InputError, match=f"{option} names 'nope'"):
        score(table(BUDGETED), table(SALES), **{option: "nope"})


def test_a_table_that_lacks_a_named_key_uses_the_usual_name(table):
    forecasts = table("unique_id,ds,yhat; a,3,5; b,3,50")
    actuals = table("store,week,sold,price; a,2,1,9; a,3,4,9; b,2,1,9; b,3,47,9")
    assert out(score(forecasts, actuals, series_col="store", time_col="week", actual_col="sold"))["mae"] == 2


@pytest.mark.parametrize("named", [(), ("actual_col",), ("forecast_col",), ("actual_col", "forecast_col")])
@pytest.mark.parametrize("name", ["value", "y"])
def test_one_name_for_the_forecast_and_the_actual(table, name, named):
    forecasts = table(f"date,origin,{name}; 2024-01-03,2024-01-02,4")
    actuals = table(f"date,{name}; 2024-01-01,1; 2024-01-02,2; 2024-01-03,3")
    assert out(score(forecasts, actuals, **dict.fromkeys(named, name)))["mae"] == 1


def test_swapped_tables_are_not_a_perfect_forecast(table):
    with pytest.raises(InputError, match="no column of forecasts"):
        score(table("time,y; 1,1; 2,2"), table("time,y,yhat; 1,1,5; 2,2,6"))


def test_mean_is_the_forecast_only_when_nothing_else_could_be(table):
    assert out(as_proposed(table("time,y,mean,pred; 1,1,9,2; 2,2,9,3"), match="'mean' or 'pred'"))["mae"] == 1
    assert out(score(table("time,y,mean,forecast; 1,1,9,2")))["mae"] == 1
    assert out(score(table("time,y,mean,0.1,0.9; 1,1,9,0,20")))["width80"] == 20
    assert rank(table("time,y,mean,naive,forecast; 1,1,9,2,4; 2,2,9,3,5")).models == ["naive", "forecast", "mean"]


def test_a_column_that_the_actuals_have_too_is_a_feature(table):
    forecasts, actuals = table("time,price,gbm; 2,7,5"), table("time,price,y; 1,7,1; 2,7,4")
    assert out(score(forecasts, actuals))["mae"] == 1


def test_a_column_named_after_the_actuals_is_asked_about(table):
    actuals = table("time,sales; 1,1; 2,4")
    assert score(table("unique_id,ds,cutoff,sales,gbm; a,2,1,4,5"), actuals)["mae"] == 1
    assert out(as_proposed(table("time,sales,temperature; 2,5,20"), actuals, match="could be the forecast"))["mae"] == 1


def test_a_column_of_numbers_named_model_is_a_forecast(table):
    assert out(score(table("time,actual,model; 1,1,2; 2,2,3")))["mae"] == 1


FEATURES = "id,income,timestamp,label,y_pred_proba; 0,30,2024-01-01,0,0.2; 1,31,2024-01-02,1,0.8"


def test_a_classifiers_features_are_not_its_scores(table):
    options = {"task": "classification", "actual_col": "label"}
    assert out(as_proposed(table(FEATURES), match="could be the forecast", **options))["brier"] == approx(0.04)
    with pytest.raises(InputError, match="forecast_col='y_pred_proba'"):
        rank(table(FEATURES), **options)


@pytest.mark.parametrize(
    ("lines", "flags"),
    [(FEATURES, ["--task", "classification", "--actual-col", "label"]), ("time,y,mean,pred; 1,1,9,2", [])],
)
def test_the_command_asks_too(tmp_path, capsys, lines, flags):
    (path := tmp_path / "table.csv").write_text(lines.replace("; ", "\n"))
    with pytest.raises(SystemExit, match="2"):
        main(["score", str(path), *flags])
    assert "add:  --forecast-col" in capsys.readouterr().err


def test_bounds_need_a_level(table):
    lines = "time,y,forecast,lower_bound,upper_bound; 1,5,6,4,9; 2,5,6,6,9"
    report = score(table(lines))
    assert not [name for name in out(report) if name.startswith("coverage")]
    assert any("'lower_bound' and 'upper_bound' were not scored" in note and "level=" in note for note in report.notes)
    assert out(score(table(lines), level=95))["coverage95"] == 0.5


@pytest.mark.parametrize(
    "header",
    [
        "M,q10,q90",
        "M,P10,P90",
        "M,q_0.1,q_0.9",
        "M,quantile_0.1,quantile_0.9",
        "M,q100,q900",
        "M,M_p10,M_p90",
        "M,M_ql0.1,M_ql0.9",
        "M,M_q0.100,M_q0.900",
        "M,M-lo-80,M-hi-80",
        "M,M_lower_80,M_upper_80",
        "M,Lo 80,Hi 80",
        "M,80%_lower,80%_upper",
        "sales_pred,sales_q10,sales_q90",
        "forecast,yhat_lower,yhat_upper",
    ],
)
def test_spellings_of_quantiles(table, header):
    found = out(score(table(f"time,y,{header}; 1,10,12,8,14")))
    assert (found["mae"], found["width80"], found["pinball"]) == approx((2, 6, 0.3))


def test_thousandths_and_single_digits(table):
    assert out(score(table("y,forecast,q025,q975; 1,1,0,3")))["width95"] == 3
    assert out(score(table("y,forecast,q5,q95,Q1; 1,1,0,3,1")))["width90"] == 3


@pytest.mark.parametrize("header", ["Q1,Q2", "ar_p24,ar_p96", "ridge_0.1,ridge_0.9", "p10,p20"])
def test_names_that_are_not_quantiles(table, header):
    assert rank(table(f"time,y,{header}; 1,1,2,3")).models == header.split(",")


@pytest.mark.parametrize("header", ["p90,other", "lower_05,upper_95", "sales_q0.1,sales_q0.9"])
def test_what_may_be_a_quantile_is_not_left_out_unsaid(table, header):
    report = score(table(f"time,y,forecast,{header}; 1,1,2,0,3"))
    assert "pinball" not in out(report)
    assert any("quantile_cols" in note for note in report.notes)


def test_the_least_and_greatest_value_are_not_models(table):
    found = out(score(table("time,y,0.0,0.1,0.5,0.9,1.0; 1,10,0,8,11,14,99")))
    assert (found["mae"], found["width80"]) == (1, 6)


def test_each_model_has_its_own_bounds_only(table):
    lines = "time,y,a,a_lower,a_upper,b,b_lower,b_upper,c; 1,5,6,4,9,7,6,8,9"
    board = rank(table(lines), level=90)
    assert [board[name].get("width90") for name in board.models] == [5, 2, None]


def test_forecasts_of_two_quantities_are_not_two_models(table):
    forecasts, actuals = table("time,kwh,eur; 2,5,50"), table("time,kwh,eur; 1,1,1; 2,4,40")
    with pytest.raises(InputError, match="forecast_col="):
        rank(forecasts, actuals)
    assert out(score(forecasts, actuals, forecast_col="eur"))["mae"] == 10


KEYS = "SKU,Month,Actual,Forecast;" + ";".join(
    f"{sku},2024-0{month}-01,{(10 + month) * size},{(11 + month) * size}"
    for month in (1, 2, 3)
    for sku, size in (("A", 1), ("B", 100))
)


def test_the_only_dates_are_the_time_and_the_error_names_the_key(table):
    report = as_proposed(table(KEYS), match="They differ in 'SKU'", season=1)
    assert (out(report)["mase"], report.settings["columns"]["time"]) == (1, "Month")


def test_dates_written_as_numbers_are_the_time(table):
    lines = "Month,y,yhat; {},1,2; {},7,8; {},3,4"
    assert out(score(table(lines.format(202401, 202403, 202402)), season=1))["mase"] == approx(1 / 3)
    assert out(score(table(lines.format(45292, 45352, 45323)), season=1, date_format="serial"))["mase"] == approx(1 / 3)


def test_dates_that_may_be_something_else(table):
    with pytest.raises(InputError, match="'made' or 'due' could be the time"):
        score(table("made,due,y,yhat; 2024-01-01,2024-01-02,1,2"))
    with pytest.raises(InputError, match="'made' may be when the forecasts were made"):
        score(table("made,h,y,yhat; 2024-01-01,1,1,2"))


@pytest.mark.parametrize(
    ("lines", "named", "mae"),
    [
        ("row,shop,item,price,time,y,yhat; 1,a,x,1.5,1,1,2; 2,a,z,2.5,1,5,7; 3,b,x,3.5,1,9,12", "'shop', 'item'", 2),
        ("store,n,time,y,yhat; 1,1,1,1,2; 2,2,1,5,7; 1,3,2,1,2; 2,4,2,5,7", "'store'", 1.5),
        ("series,colour,time,y,yhat; a,red,1,1,2; a,blue,1,5,7", "'colour'", 1.5),
        (
            "made,date,y,yhat; 2024-01-01,2024-01-03,1,3; 2024-01-02,2024-01-03,1,2; 2024-01-02,2024-01-04,1,1",
            "'made'",
            1,
        ),
        ("date,hour,y,yhat; 2024-01-01,1,1,2; 2024-01-01,2,5,7", "'hour'", 1.5),
        ("time,tau,y,yhat; 1,0.1,10,8; 1,0.5,10,11; 1,0.9,10,14", "'tau'", 1),
        ("time,draw,y,yhat; 1,1,3,1; 1,2,3,5; 1,3,3,9", "'draw'", 2),
        ("time,horizon,y,yhat; 3,1,1,2; 3,2,1,4", "'horizon'", 2),
        ("time,variable,y,yhat; 1,load,1,2; 1,price,50,70", "'variable'", 1),
        ("model,time,y,yhat; a,1,1,2; b,1,1,9", "'model'", 1),
        ("Method,time,y,yhat; a,1,1,2; b,1,1,9", "'Method'", 1),
        ("shop,time,y,yhat; a,1,1,2; b,1,4,2", "'shop'", 1.5),
    ],
)
def test_the_column_that_tells_rows_apart_is_named_with_a_fix(table, lines, named, mae):
    assert out(as_proposed(table(lines), match=named))["mae"] == mae


def test_a_date_whose_rows_have_different_actuals_is_their_origin(table):
    lines = "date,{},y,yhat; 2024-01-01,1,20,21; 2024-01-01,2,30,32; 2024-01-02,1,30,31"
    assert asked(table(lines.format("lead"))).proposal == {"origin_col": "date", "step_col": "lead"}
    assert as_proposed(table(lines.format("h")), match="origin_col='date'").by("step")["mae"].tolist() == [1, 2]


def test_dates_can_be_left_out(table):
    lines = "loaded,y,yhat; 2024-01-01,3,2.5; 2024-01-01,-0.5,0; 2024-01-01,2,2; 2024-01-01,7,8"
    assert out(score(table(lines), time_col=[]))["mase"] == approx(3 / 22)
    labels = table("left,y,yhat; 2024-01-01,1,0.9; ,0,0.2")
    assert out(score(labels, task="classification"))["accuracy"] == 1


def test_the_key_of_the_actuals_is_named_too(table):
    forecasts, actuals = table("shop,time,yhat; a,1,2"), table("shop,time,y; a,1,1; b,1,7")
    assert out(as_proposed(forecasts, actuals, match="They differ in 'shop'"))["mae"] == 1


def test_the_id_of_a_classifiers_events_is_named(table):
    lines = "series,event,date,y,yhat; a,e1,2024-01-01,1,0.9; a,e2,2024-01-01,0,0.6; a,e3,2024-01-02,0,0.1"
    assert out(as_proposed(table(lines), match="id_col='event'", task="classification"))["accuracy"] == approx(2 / 3)


def test_one_table_may_be_passed_as_both(table):
    both = table("time,origin,target,prediction,0.1,0.9; 1,0,4,5,3,6; 2,0,4,5,3,6")
    assert out(score(both, both))["mae"] == 1


def test_a_classifiers_log_with_the_task_left_out(table):
    lines = "date,y,yhat,other;" + ";".join(
        f"2024-01-0{1 + n // 2},{n % 2},0.{3 + n % 2 * 4},0.{n + 1}" for n in range(8)
    )
    assert out(as_proposed(table(lines), match="classification"))["accuracy"] == 1


def test_another_models_probabilities_are_no_quantiles(table):
    lines = "time,y,yhat,share;" + ";".join(f"{row // 2},5,{row},0.{row + 1}" for row in range(8))
    with pytest.raises(InputError, match="different forecasts") as refusal:
        score(table(lines))
    assert "quantile_col" not in str(refusal.value)


def test_a_measurement_tells_no_rows_apart(table):
    assert asked(table("time,price,y,yhat; 1,1.5,7,2; 1,2.5,7,3"), match="different forecasts").proposal is None


def test_repeats_that_differ_in_an_unread_column_say_so(table):
    lines = "shop,time,y,yhat; a,1,0,1; b,1,0,1; a,2,0,4"
    report = score(table(lines))
    assert any("'shop'" in note and "series_col" in note for note in report.notes)
    assert (out(report)["mae"], out(score(table(lines), series_col="shop"))["mae"]) == (2.5, 2)
    with pytest.raises(InputError, match="several models"):
        score(table(lines.replace("shop", "model")))


def test_one_stores_forecasts_do_not_meet_anothers_actuals(table):
    forecasts, actuals = table("store,time,yhat; a,2,5"), "store,time,y; b,1,1; b,2,4"
    asked(forecasts, table(actuals), match="'store' holds 'a' in the forecasts where the actuals have 'b'")
    assert score(forecasts, table(actuals), series_col=[])["mae"] == 1
    assert out(score(forecasts, table(actuals.replace("b", "a"))))["mae"] == 1


def test_the_actuals_series_are_found_by_their_ids(table):
    forecasts, actuals = table("series,time,yhat; a,1,2; b,1,9"), table("unit,store,time,y; kg,a,1,1; kg,b,1,6")
    assert out(score(forecasts, actuals))["mae"] == 2


@pytest.mark.parametrize("last", ["Total,310,310", "Gesamt,310,310", " grand total:,1,1"])
def test_a_line_of_totals(table, last):
    lines = f"Month,Actual,Forecast; Jan,100,110; Feb,120,100; Mar,90,100; {last}"
    assert out(as_proposed(table(lines), match="sum up others"))["mae"] == approx(40 / 3)


def test_a_line_of_totals_below_dates(table):
    with pytest.raises(InputError, match="Total"):
        score(table("Month,Actual,Forecast; 2024-01-01,1,2; 2024-02-01,1,2; Total,2,4"))


def test_prophets_fitted_values_are_told_from_its_forecasts():
    days = pd.date_range("2024-01-01", periods=10)
    actuals = pd.DataFrame({"ds": days, "y": np.arange(1.0, 11)})
    predicted = pd.DataFrame({"ds": days, "trend": 1.0, "yhat": actuals["y"] + 5 * (days > "2024-01-08")})
    for tables in ((predicted, actuals), (predicted.merge(actuals),)):
        with pytest.raises(InputError, match="Prophet.*train_end="):
            score(*tables)
        assert out(score(*tables, train_end="2024-01-08"))["mae"] == 5
    assert out(score(predicted[8:], actuals))["mae"] == 5


LONG = "model,date,cutoff,actual,forecast;" + ";".join(
    f"{model},2024-01-0{day},2024-01-01,10,{value}" for model, value in (("good", 11), ("bad", 19)) for day in (2, 3)
)


@pytest.mark.parametrize("options", [{}, {"model_col": "model"}, {"by": "model"}, {"forecast_col": "forecast"}])
def test_models_in_rows_are_never_pooled(table, options):
    assert out(as_proposed(table(LONG), match="several models: 'bad', 'good'", **options))["mae"] == 9


def test_models_in_rows_by_name(table):
    assert out(score(table(LONG), forecast_col="good"))["mae"] == 1
    assert abs(compare(table(LONG), champion_col="bad", challenger_col="good").difference) == 8
    board = rank(table(LONG.replace("model", "maker")), model_col="maker", baseline="bad")
    assert board.to_frame().set_index("model")["value"].to_dict() == {"good": 1, "bad": 9}
    with pytest.raises(InputError, match="no model 'goood'.*Did you mean 'good'"):
        score(table(LONG), forecast_col="goood")


def test_the_command_scores_each_model_in_rows(tmp_path, capsys):
    (path := tmp_path / "long.csv").write_text(LONG.replace(";", "\n"))
    with pytest.raises(SystemExit, match="0"):
        main(["score", str(path), "--json"])
    found = json.loads(capsys.readouterr().out)
    assert {name: report["all"]["outOfSample"]["mae"] for name, report in found.items()} == {"good": 1, "bad": 9}


def test_the_best_model_of_each_series_is_one_forecast(table):
    lines = "series,model,time,y,yhat; a,ets,1,1,2; b,arima,1,1,4"
    assert (out(score(table(lines)))["mae"], len(rank(table(lines)).models)) == (2, 1)


def test_a_car_model_is_a_series(table):
    with pytest.raises(InputError, match="series_col=..model"):
        rank(table("model,time,y,yhat; golf,1,10,11; polo,1,50,53"))


def test_two_classifiers_in_rows_are_not_pooled(table):
    lines = "model,date,y,yhat; a,2024-01-01,1,0.9; b,2024-01-01,1,0.1"
    assert out(as_proposed(table(lines), match="several models", task="classification"))["accuracy"] == 1


def test_a_name_with_a_comma_on_the_command_line(tmp_path, capsys):
    (path := tmp_path / "load.csv").write_text('"Time, UTC",y,"Load, MW",other\n1,1,3,9\n')
    with pytest.raises(SystemExit, match="0"):
        main(["score", str(path), "--time-col", "Time, UTC", "--forecast-col", "Load, MW", "--json"])
    assert json.loads(capsys.readouterr().out)["all"]["outOfSample"]["mae"] == 2


def test_the_line_that_says_what_was_chosen(table):
    report = score(table(KEYS), series_col="SKU", train_end="2024-02-01")
    assert what_was_chosen(report.settings, report.counts) == (
        "Columns: series 'SKU', time 'Month', no origin, actual 'Actual', forecast 'Forecast'. "
        "Out-of-sample: rows after 2024-02-01."
    )
    assert names(report) == ["1"]
