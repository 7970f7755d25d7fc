import errno
import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import mlflow
import pandas as pd
import pytest

import aheadscore
from aheadscore.cli import COMMANDS, main
from aheadscore.options import Options
from aheadscore.read.files import FileSource
from tests.support.stores import using_store

ONE = "time,origin,y,yhat\n5,4,10,15\n6,4,20,25\n7,4,30,35\n"
TWO = "unique_id,ds,origin,y,near,far/away\na,5,4,10,11,13\na,6,4,20,21,23\n"
HISTORY = "time,y\n1,1\n2,2\n3,3\n4,4\n"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, text in {"one.csv": ONE, "two.csv": TWO, "history.csv": HISTORY}.items():
        Path(name).write_text(text)

    def run(*arguments, code=0):
        with pytest.raises(SystemExit) as stopped:
            main(arguments)
        output = capsys.readouterr()
        assert stopped.value.code == code, output.err
        return output

    return run


def overall(output):
    return json.loads(output.out)["all"]["outOfSample"]


def test_json_is_the_report_and_nothing_else(run):
    output = run("score", "one.csv", "--actuals", "history.csv", "--json")
    assert overall(output)["mase"] == 5
    assert json.loads(output.out) == aheadscore.score("one.csv", "history.csv").to_dict()
    assert output.err.startswith("Columns: no series, time 'time', origin 'origin', actual 'y', forecast 'yhat'.")


def test_a_warning_is_one_line_on_stderr(run):
    Path("gap.csv").write_text(ONE + "8,4,40,\n")
    output = run("score", "gap.csv", "--json")
    assert overall(output)["mae"] == 5
    assert output.err.startswith("Warning: Missing forecasts were not scored: 1 row.\nColumns: ")
    assert "\nNote: No forecast, so not scored: 1 out-of-sample row.\n" in output.err


def test_every_option_is_a_flag(run):
    words = run("score", "--help").out.split()
    assert all(f"--{option.replace('_', '-')}" in words for option in Options.model_fields)


def test_lists_mappings_and_typed_values(run):
    Path("t.csv").write_text("a,b,t,k,y,f,hi\nx,1,1,1,10,11,8\nx,2,1,1,10,11,8\nx,1,2,2,10,13,8\nx,2,2,2,10,13,8\n")
    flags = "--series-col a,b --time-col t --step-col k --forecast-col f --quantile-cols 0.9=hi --bins 1,6"
    output = run("score", "t.csv", "--json", *flags.split(), "--metrics", "mae", "--metrics=pinball", "--train-end=1")
    assert overall(output) == {"mae": 3, "pinball": pytest.approx(1.8)}
    assert [entry["name"] for entry in json.loads(output.out)["bin"]] == ["S+1:S+1", "S+2:S+6"]


@pytest.mark.parametrize(("yes", "no"), [("fail", "ok"), ("0", "1"), ("false", "true"), ("07", "8")])
def test_positive_is_typed_as_the_labels_are(run, yes, no):
    Path("t.csv").write_text(f"y,prediction\n{yes},0.9\n{yes},0.8\n{no},0.2\n")
    assert overall(run("score", "t.csv", "--json", "--task", "classification", "--positive", yes))["AUC"] == 1


def test_each_model_is_scored(run):
    reports = json.loads(run("score", "two.csv", "--actuals", "history.csv", "--json").out)
    assert {model: report["all"]["outOfSample"]["mase"] for model, report in reports.items()} == {
        "near": 1,
        "far/away": 3,
    }


def test_several_models_do_not_read_the_tables_more_often(run, monkeypatch):
    reads, pieces = [], FileSource.pieces
    monkeypatch.setattr(FileSource, "pieces", lambda self, *more: reads.append(self.name) or pieces(self, *more))
    _, _, _, near, far, *_ = run("score", "two.csv", "--actuals", "history.csv").out.splitlines()
    assert sorted(reads) == ["history.csv", "two.csv"]
    assert [line.split()[:3] for line in (near, far)] == [["near", "1", "1.000"], ["far/away", "2", "3.000"]]


def test_the_table_ranks_on_shared_rows_and_the_json_scores_on_own(run):
    Path("t.csv").write_text("unique_id,ds,origin,y,steady,picky\na,5,4,0,1,2\na,6,4,0,1,2\na,7,4,0,10,\n")
    assert run("score", "t.csv").out.startswith("steady has the best RMSE, 1, on 2 shared rows.")
    reports = json.loads(run("score", "t.csv", "--json").out)
    assert [report["all"]["outOfSample"]["mae"] for report in reports.values()] == [4, 2]
    assert "not ranked" in run("score", "t.csv", "--train-end", "9").out


def test_rank_takes_one_table_or_one_for_each_model(run):
    Path("other.csv").write_text(ONE.replace(",15\n", ",11\n"))
    board = json.loads(run("rank", "one.csv", "other.csv", "--baseline", "one", "--json").out)
    assert [(row["model"], row["skill"]) for row in board["models"]] == [("other", pytest.approx(4 / 15)), ("one", 0)]
    assert run("rank", "two.csv", "--metric", "rmse").out.startswith("near has the best RMSE")


def test_every_series_of_every_model_can_be_saved(run):
    run("score", "two.csv", "--by-series", "series.parquet")
    assert pd.read_parquet("series.parquet")[["model", "mae"]].values.tolist() == [["near", 1], ["far/away", 3]]


def test_a_page_for_each_model(run):
    run("score", "two.csv", "--html", "r.html")
    run("score", "two.csv", "--html", "r.html", "--forecast-col", "near", "--title", "two.csv, near")
    assert {path.name for path in Path().glob("*.html")} == {"r.html", "r-near.html", "r-far_away.html"}
    assert Path("r.html").read_text("utf-8") == Path("r-near.html").read_text("utf-8")


def test_a_run_for_each_model(run, tmp_path):
    with using_store(tmp_path) as client:
        assert list(json.loads(run("score", "two.csv", "--json", "--log").out)) == ["near", "far/away"]
        runs = client.search_runs(["0"])
    found = {(r.info.run_name.split()[0], r.info.status, r.data.metrics["outOfSample/all/mae"]) for r in runs}
    assert found == {("near", "FINISHED", 1), ("far/away", "FINISHED", 3)}


@pytest.mark.parametrize(
    ("store", "message"),
    [
        ("one.csv", "file is not a database"),
        (".", "unable to open database file"),
        ("file:mlflow.db?mode=ro&uri=true", "attempt to write a readonly database"),
    ],
)
def test_a_store_that_cannot_be_written_is_one_message(run, tmp_path, store, message):
    with using_store(tmp_path):
        mlflow.set_tracking_uri(f"sqlite:///{store}")
        errors = run("score", "one.csv", "--log", code=2).err
    assert errors.endswith(
        f"Error: The MLflow database at sqlite:///{store.partition('?')[0]} cannot be used: {message}.\n"
    )
    assert "Traceback" not in errors


def test_sql_tables_and_queries(run, monkeypatch):
    with closing(sqlite3.connect("t.db")) as database:
        pd.read_csv("one.csv").to_sql("issued", database, index=False)
        pd.read_csv("history.csv").to_sql("readings", database, index=False)
    monkeypatch.setenv("WAREHOUSE", "sqlite:///t.db")
    tables = ["sql:issued", "--actuals", "sql:select * from readings where time > 1"]
    assert overall(run("score", *tables, "--connection", "WAREHOUSE", "--json"))["mase"] == 5
    refused = run("score", *tables, "--connection", "postgresql://me:hunter2@localhost/db", code=2)
    assert "environment variable" in refused.err
    assert "hunter2" not in refused.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.csv", "No table file is found at absent.csv"),
        ("one.csv --season x", "use --season"),
        ("one.csv --bins 6,1", "rising upper edges"),
        ("one.csv --quantile-cols lo", "KEY=VALUE"),
        ("one.csv --seasn 2", "--season"),
        ("one.csv --html absent/r.html", "no folder absent"),
        ("one.csv --html one.csv", "would be overwritten"),
        ("one.csv --html .", "Cannot write"),
    ],
)
def test_bad_input_is_one_message(run, arguments, message):
    output = run("score", *arguments.split(), code=2)
    assert message in output.err
    assert output.out == ""
    assert Path("one.csv").read_text() == ONE


@pytest.mark.parametrize(
    ("fault", "code", "message"),
    [(OSError(errno.ENOSPC, "No space left"), 2, "r.html: No space left"), (KeyboardInterrupt(), 130, "Interrupted")],
)
def test_a_write_that_stops_halfway_leaves_the_old_page(run, monkeypatch, fault, code, message):
    def write_half(path, data):
        path.write_text("half")
        raise fault

    Path("r.html").write_text("old")
    before = set(Path().iterdir())
    monkeypatch.setattr(Path, "write_bytes", write_half)
    assert message in run("score", "one.csv", "--html", "r.html", code=code).err
    assert (set(Path().iterdir()), Path("r.html").read_text()) == (before, "old")


def test_a_closed_pipe_gives_no_traceback(run):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "aheadscore", "score", "one.csv"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, "Stopped: the program reading the output closed it.\n")


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(run, command):
    assert f"aheadscore {command}" in run(command, "--help").out.partition("Example")[2]


def test_version(run):
    assert run("--version").out == f"aheadscore {aheadscore.__version__}\n"


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "aheadscore", "--help"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "pyarrow", "mlflow", "pydantic", "rich"}
