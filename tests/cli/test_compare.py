import json

import pytest

from aheadscore.cli import main


@pytest.fixture
def run(model, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    good = model("good")
    tables = {"poor": model("poor"), "good": good, "part": good[::2], "short": good[:96], "week": good[: 7 * 48]}
    for name, rows in tables.items():
        rows.to_parquet(f"{name}.parquet")

    def run(line):
        with pytest.raises(SystemExit) as stop:
            main(["compare", *line.split()])
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    ("line", "code", "said"),
    [
        ("poor.parquet good.parquet", 0, ""),
        ("good.parquet poor.parquet", 1, "worse"),
        ("good.parquet poor.parquet --require not-worse", 1, "worse"),
        ("good.parquet good.parquet", 1, "undecided"),
        ("good.parquet good.parquet --require not-worse", 0, ""),
        ("short.parquet poor.parquet --require not-worse", 1, "no test possible"),
        ("week.parquet week.parquet --require not-worse", 1, "needs 8 origins"),
        ("poor.parquet part.parquet", 1, "lacks 50%"),
        ("poor.parquet part.parquet --max-skipped 50", 0, ""),
        ("poor.parquet good.parquet --metric bias", 2, "Choose from"),
        ("poor.parquet good.parquet --html good.parquet", 2, "would be overwritten"),
        ("poor.parquet", 2, "challenger"),
    ],
)
def test_exit_code_gates(run, line, code, said):
    found, _, errors = run(line)
    assert found == code
    assert said in errors if said else not errors


def test_json_alone_on_stdout_when_the_gate_is_missed(run, table):
    table.to_csv("both.csv", index=False)
    code, output, _ = run("both.csv --champion-col good --challenger-col poor --bins 12 --json")
    result = json.loads(output)
    assert (code, result["verdict"], result["challenger"], len(result["bin"])) == (1, "worse", "poor", 4)


def test_page(run, tmp_path):
    assert run("poor.parquet good.parquet --html page.html")[0] == 0
    assert "S+25:S+48" in (tmp_path / "page.html").read_text(encoding="utf-8")
