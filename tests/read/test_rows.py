"""Which rows and cells count, in every kind of table."""

from datetime import date, datetime

import numpy as np
import pandas as pd
import pyarrow.compute as pc
import pytest

import aheadscore
from aheadscore import InputError
from aheadscore.options import Options, parse_options
from aheadscore.read import Kind, Window, open_source

MIXED = pd.DataFrame(
    {
        "n": [1, 2, 3, 4],
        "Target": ["load", "price", "load", None],
        "store": ["06", "6", "6", "a"],
        "outcome": [1.0, 0.5, 0.0, np.nan],
        "promo": [True, False, True, False],
        "day": pd.to_datetime(["2024-03-01", "2024-03-02", "2024-03-02", "2024-03-03"]),
    }
)
CONDITIONS = [
    ({"target": "load"}, [1, 3]),
    ({"target": ["price", None]}, [2, 4]),
    ({"store": 6}, [2, 3]),
    ({"store": "06"}, [1]),
    ({"outcome": [0, 1]}, [1, 3]),
    ({"outcome": ["0", "0.5", "x"]}, [2, 3]),
    ({"promo": True}, [1, 3]),
    ({"promo": "false", "n": ["2", 3, 2.5]}, [2]),
    ({"day": "2024-03-02"}, [2, 3]),
    ({"day": date(2024, 3, 3), "of the other table": 1}, [4]),
]


def kept(table, where):
    return open_source(table, parse_options({"where": where})).read({"n": Kind.NUMBER})["n"].to_pylist()


def mae(*tables, **options):
    return aheadscore.score(*tables, **options).to_dict()["all"]["outOfSample"]["mae"]


def test_where_finds_a_value_however_it_is_typed(stored):
    table = stored(MIXED)
    for where, rows in CONDITIONS:
        assert kept(table, where) == rows, where
    with pytest.raises(InputError, match="no row .* where 'Target' is 'lod'.*'load', 'price'"):
        kept(table, {"target": "lod"})


def test_where_on_spark(spark):
    frame = spark.createDataFrame(MIXED.assign(day=MIXED["day"].dt.tz_localize("Australia/Melbourne")))
    for where, rows in CONDITIONS:
        assert sorted(kept(frame, where)) == rows, where
    with pytest.raises(InputError, match="no row .* where 'Target' is 'lod'.*'load', 'price'"):
        kept(frame, {"target": "lod"})


def test_where_comes_before_any_other_check(stored):
    forecasts = pd.DataFrame(
        {
            "kind": ["note", "note", "note", "load", "load"],
            "time": ["soon", "later", "never", "2024-03-01", "2024-03-02"],
            "model_a": ["3 mm", "4 kn", "5 h", "11", "23"],
        }
    )
    actuals = pd.DataFrame({"time": ["2024-03-01", "2024-03-02"], "actual": [10, 20]})
    assert mae(stored(forecasts), stored(actuals, "actuals"), where={"kind": "load"}, forecast_col="model_a") == 2


def test_a_bad_cell_keeps_its_line_when_rows_are_left_out(tmp_path):
    (tmp_path / "t.csv").write_text("kind,n\na,x\nb,1\na,x\nb,oops\n")
    with pytest.raises(InputError, match=r"1 row .*'oops' \(line 5"):
        kept(tmp_path / "t.csv", {"kind": "b"})


def test_the_advice_for_a_dash_works(stored):
    table = stored(pd.DataFrame({"time": [1, 2, 3], "forecast": [101, 113, 120], "actual": ["100", "110", " - "]}))
    with pytest.raises(InputError, match=r"missing_values=\['-'\]"):
        mae(table)
    assert mae(table, missing_values=["-"]) == 2


def test_a_number_may_stand_for_a_missing_value(stored):
    frame = pd.DataFrame({"id": [-999, -999, 1], "y": [-999.0, 1.5, -999.0], "z": ["N.A.", "n.a.", "2"]})
    source = open_source(stored(frame), parse_options({"missing_values": [-999, "n.a."]}))
    found = source.read({"id": Kind.ID, "y": Kind.NUMBER, "z": Kind.NUMBER}).to_pydict()
    assert (found["y"], found["z"], str(found["id"][0])) == ([None, 1.5, None], [None, None, 2], "-999")


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d.%m.%Y %H:%M", "%m/%d/%Y"])
def test_a_bad_cell_outside_the_days_is_no_fault(stored, spelling):
    days = pd.to_datetime(["2019-03-13", "2019-03-14", "2024-03-13", "2024-03-14"]).strftime(spelling)
    frame = pd.DataFrame({"time": days, "y": ["#DIV/0!", "1.5", "2", "3"], "at": ["1:00", "noon", "1:00", "2:00"]})
    source = open_source(stored(frame), Options())
    wanted = {"time": Kind.TIME, "y": Kind.NUMBER, "at": Kind.CLOCK}
    assert source.read(wanted, Window("time", datetime(2024, 3, 1)))["y"].to_pylist() == [2, 3]
    with pytest.raises(InputError, match=r"'#DIV/0!'"):
        source.read({"time": Kind.TIME, "y": Kind.NUMBER}, Window("time", datetime(2019, 3, 1)))


def test_peeking_at_columns(stored):
    frame = pd.DataFrame(
        {"kind": list("abbb"), "month": ["x", "2024 Apr", " 2024 Q3", "Total"], "n": [20240101, 1, 1, 2], "t": "2:00"}
    )
    source = open_source(stored(frame), parse_options({"where": {"kind": "b"}}))
    assert source.examples("month").to_pylist() == ["2024 Apr", "2024 Q3", "Total"]
    assert [name for name in source.columns if source.holds(name) == "dates"] == ["month"]
    assert source.distinct({"kind": Kind.ID, "n": Kind.NUMBER}).to_pydict() == {"kind": ["b", "b"], "n": [1, 2]}


def test_thinning_keeps_the_rows_of_a_key_together(tmp_path):
    frame = pd.DataFrame({"id": np.tile(np.arange(100), 3).astype(str), "n": np.arange(300)})
    frame.to_parquet(tmp_path / "t.parquet", row_group_size=70)
    source, wanted = open_source(tmp_path, Options()), {"id": Kind.ID, "n": Kind.NUMBER}
    assert source.thinned(["id"], wanted, most=29).to_pandas()["id"].value_counts().tolist() == [3] * 10
    assert len(source.thinned([], wanted, most=29)) == 29
    assert source.thinned(["id"], wanted)["n"].to_pylist() == list(range(300))


def test_the_place_of_a_label_counts_the_rows_left_out(stored):
    frame = pd.DataFrame({".model": list("abb"), "outcome": [0.5, 1, 0.5]})
    source = open_source(stored(frame), parse_options({"where": {".model": "b"}}))
    assert source.distinct({".model": Kind.ID}).to_pydict() == {".model": ["b"]}
    place = source.place_of("outcome", lambda labels: pc.equal(labels, 0.5))
    number = "4" if source.name.endswith(("csv", "xlsx")) else "2" if "sqlite" in source.name else "3"
    assert place.split()[1] == number
