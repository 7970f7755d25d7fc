"""The one question: what it shows, that what it proposes works, and that the rows' order has no say in it."""

import io
import json
import pickle
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import yaml

from aheadscore import InputError, rank, score
from aheadscore.cli import main
from tests.support.asking import as_proposed, asked
from tests.support.rules_tables import PAGE, with_rules
from tests.support.stores import using_store

ODD = """\
Shop,made,due,Sales,pred,pred_q0.1,pred_q0.9,api_token
a,2024-01-01,2024-01-02,10,11,8,14,s3cr3t
a,2024-01-01,2024-01-03,20,23,18,26,s3cr3t
b,2024-01-01,2024-01-02,50,51,48,54,s3cr3t
b,2024-01-01,2024-01-03,70,73,68,76,s3cr3t
"""
ANSWER = {"time_col": "due", "origin_col": "made", "actual_col": "Sales", "series_col": ["Shop"]}


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "odd.csv").write_text(ODD)

    def run(*arguments, code=0):
        with pytest.raises(SystemExit) as stopped:
            main(arguments)
        out, err = capsys.readouterr()
        assert stopped.value.code == code, out + err
        return out if code == 0 else out + err

    return run


def test_one_question_covers_every_open_point():
    error = asked(pd.read_csv(io.StringIO(ODD)))
    assert error.proposal == ANSWER == pickle.loads(pickle.dumps(error)).proposal
    assert str(error).split("This reading is proposed:\n")[1].splitlines() == [
        "  the forecasts",
        "    Shop       a           series",
        "    made       2024-01-01  origin",
        "    due        2024-01-02  time",
        "    Sales      10          actual",
        "    pred       11          forecast",
        "    pred_q0.1  8           quantile 0.1",
        "    pred_q0.9  14          quantile 0.9",
        "    api_token  ***         not used",
        "The task is forecasting, with freq='D'.",
        "So the first scored row is for 'a' at 2024-01-02, 1 step ahead: forecast 11, actual 10.",
        "If that is right, add:  time_col='due', origin_col='made', actual_col='Sales', series_col=['Shop']",
    ]


def test_a_stream_is_asked_about_although_it_can_be_read_only_once():
    assert asked(pa.table(pd.read_csv(io.StringIO(ODD))).to_reader()).proposal == ANSWER


def test_nothing_is_advised_unless_it_works():
    error = asked(pd.DataFrame({"time": [1, 2], "y": [np.inf, 1], "ets": 1, "gbm": 2}), match="infinite")
    assert error.proposal is None and "forecast_col" not in str(error)


def test_an_option_that_was_given_is_not_advised_again():
    frame = pd.DataFrame({"origin": 2, "time": [0, 3], "y": 1, "yhat": 2})
    assert asked(frame).proposal == {"first_step": -2}
    assert asked(frame, first_step=0).proposal is None


def test_the_second_reading_works_too(run, tmp_path):
    (tmp_path / "t.csv").write_text("date,y,yhat\n01/01/2024,1,2\n01/02/2024,3,4\n01/03/2024,5,6\n")
    error = asked("t.csv")
    assert [score("t.csv", **own).settings["freq"] for own in (error.proposal, error.other)] == ["MS", "D"]


def test_columns_shows_the_reading_and_saves_its_options(run, tmp_path):
    assert "--series-col Shop" in run("columns", "odd.csv", "--season", "1", "--save", "odd.yaml")
    assert yaml.safe_load((tmp_path / "odd.yaml").read_text()).keys() == {"season", *ANSWER}
    assert json.loads(run("score", "odd.csv", "--options", "odd.yaml", "--json"))["all"]["outOfSample"]["mae"] == 2
    settled = run("columns", "odd.csv", "--options", "odd.yaml")
    assert "forecast 11, actual 10" in settled and "If that is right" not in settled


def test_columns_shows_a_table_that_cannot_be_scored(run, tmp_path):
    (tmp_path / "t.csv").write_text("town,mayor\nUlm,Ann\n")
    shown = run("columns", "t.csv")
    assert "mayor  Ann" in shown and "no column of actuals" in shown
    run("columns", "none.csv", code=2)


def test_a_file_of_options_serves_every_command_and_a_flag_wins(run, tmp_path):
    (tmp_path / "o.yaml").write_text(yaml.safe_dump(ANSWER | {"metric": "rmse", "horizon": 7, "where": {"Shop": "a"}}))
    assert "best RMSE" in run("rank", "odd.csv", "--options", "o.yaml")
    assert "best MAE, 2, on 4" in run(
        "rank", "odd.csv", "--options", "o.yaml", "--metric", "mae", "--where", "Shop=a,b"
    )
    run("score", "odd.csv", "--options", "o.yaml")
    (tmp_path / "o.yaml").write_text("seasn: 7\n")
    assert "Did you mean 'season'" in run("score", "odd.csv", "--options", "o.yaml", code=2)


@pytest.mark.parametrize(
    "options",
    [{"threshold": 0.2}, {"positive": 1}, {"task": "classification", "season": 7}, {"gap": 1}, {"ignore_cols": "nope"}],
)
def test_an_option_that_cannot_apply_is_an_error(options):
    frame = pd.DataFrame({"origin": 0, "time": [1, 2], "y": [3, 4], "yhat": 0.5})
    asked(frame, match=list(options)[-1], **options)


def test_harmless_columns_raise_no_question_and_numbers_are_named():
    days = pd.date_range("2024-01-01", periods=4)
    extras = {"brand": "x", "price": [1.5, 2, 1, 3], "weekday": days.weekday, "year": 2024, "promo": [True, False] * 2}
    actuals = pd.DataFrame({"series": "a", "date": days, "actual": 10, **extras})
    report = score(actuals.drop(columns="actual").assign(forecast=12, lag_7=3.0), actuals)
    assert report["mae"] == 2 and any("'price', 'weekday'" in note and "'lag_7'" in note for note in report.notes)


LATE = {
    "text that starts as numbers": (["1"] * 300 + [f"A{n}" for n in range(400)], "projection"),
    "text that starts empty": ([""] * 300 + ["late"] * 400, "projection"),
    "numbers that start empty": ([""] * 300 + ["7"] * 400, None),
    "numbers that start as dashes": (["-"] * 400 + list(map(str, range(300))), None),
    "dates that start empty": ([""] * 300 + ["2024-01-01"] * 400, None),
}


@pytest.mark.parametrize(("cells", "forecast"), LATE.values(), ids=LATE)
@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_neither_order_nor_length_changes_which_column_is_which(tmp_path, cells, forecast, suffix):
    frame = pd.DataFrame({"actual": 10, "projection": 12, "other": cells})
    for rows in (frame, frame[::-1], frame.sample(frac=1, random_state=0), frame.loc[frame.index.repeat(100)]):
        rows = rows.assign(time=range(len(rows)))
        getattr(rows, f"to_{suffix[1:]}")(path := tmp_path / f"t{suffix}", index=False)
        if forecast:
            assert score(path).settings["columns"]["forecast"] == forecast
        else:
            assert as_proposed(path)["mae"] == 2


def test_rank_takes_the_numbers_that_score_asks_about():
    frame = pd.DataFrame({"time": [1, 2], "y": [1, 5], "ets": [2, 6], "gbm": [3, 7], "promo": [True, False]})
    assert rank(frame).models == ["ets", "gbm"]
    assert as_proposed(frame, proposal={"forecast_col": "ets"})["mae"] == 1


def test_the_docs_have_the_rules():
    page = PAGE.read_text(encoding="utf-8")
    assert page == with_rules(page), "Run python -m tests.support.rules_tables"


def test_the_daily_job_asks_about_a_new_model_and_keeps_the_reading_of_an_old_one(run, tmp_path):
    def write_config(**options):
        entry = {"forecasts": "t.csv", **options}
        (tmp_path / "aheadscore.yaml").write_text(yaml.safe_dump({"models": {"shops": entry}}))

    daily = ("daily", "--config", "aheadscore.yaml", "--day", "2024-01-03")
    frame = pd.read_csv("odd.csv").drop(columns=["made", "api_token"]).rename(columns={"due": "date"})
    frame.to_csv("t.csv", index=False)
    with using_store(tmp_path) as client:
        client.create_registered_model("shops")
        client.set_registered_model_alias("shops", "champion", client.create_model_version("shops", "x://y").version)
        write_config()
        assert "actual_col='Sales', series_col=['Shop']" in run(*daily, code=1)
        run("columns", "t.csv", "--save", "shops.yaml")
        write_config(options="shops.yaml")
        assert "2 written" in run(*daily)
        frame.assign(loaded=date(2024, 1, 9), price=[1.5, 2, 3, 4]).to_csv("t.csv", index=False)
        again = run(*daily)
        assert "0 written, 2 unchanged" in again and "ignore_cols=['loaded']" in again
    with pytest.raises(InputError):
        score("t.csv", actual_col="Sales", series_col="Shop")
