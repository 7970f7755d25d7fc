import glob
import gzip
import json
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import fsspec
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import aheadscore
from aheadscore import InputError
from aheadscore.options import Options
from aheadscore.read import Kind, Window, open_source
from aheadscore.read.formats import delimited
from aheadscore.read.stored import NoFiles

WANTED = {"id": Kind.ID, "time": Kind.TIME, "y": Kind.NUMBER}
CLEAN = (
    "id,time,y\n06,2024-03-13 02:00,1234.5\n6,2024-03-01 00:00,-2\nNA,2024-03-13 02:00,\nZürich,2024-03-14 00:00,0.25\n"
)
ROWS = [
    {"id": "06", "time": datetime(2024, 3, 13, 2), "y": 1234.5},
    {"id": "6", "time": datetime(2024, 3, 1), "y": -2},
    {"id": "NA", "time": datetime(2024, 3, 13, 2), "y": None},
    {"id": "Zürich", "time": datetime(2024, 3, 14), "y": 0.25},
]


def read(table, wanted=WANTED, window=None, **options):
    """The rows, after checking that reading at once and in batches agree."""
    source = open_source(table, Options(**options))
    whole = source.read(wanted, window)
    batches = list(source.batches(wanted, window))
    assert {batch.schema for batch in batches} == {whole.schema}
    assert pa.concat_tables(batches).to_pylist() == whole.to_pylist()
    return whole.to_pylist()


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 256)


SAVED_AS = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "german": CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234").replace("2024-03-13", "13.03.2024"),
    "day first": CLEAN.replace("2024-03-13", "13/03/2024").replace("2024-03-01", "01/03/2024"),
    "thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "title": "Forecasts, March\n\n" + CLEAN,
    "title with commas over semicolons": "North, South, East, West\n" + CLEAN.replace(",", ";"),
    "wide titles": "Model:,ets,weekly\nReport,March,2024\n" + CLEAN,
    "padded title": "Forecasts,,\n,,\n" + CLEAN,
    "quoted title": '"Forecasts\nof March"\nsep=,\n' + CLEAN,
    "blank rows": CLEAN.replace("\n6", "\n\n  \n,,\n6") + ",,\n\n",
    "spaces": CLEAN.replace(",", " , "),
    "closing separator": CLEAN.replace("\n", ",\n"),
    "closing separator on rows": CLEAN.replace("\n", ",\n").replace("y,", "y"),
    "closing separator on header": CLEAN.replace("y", "y,"),
    "decomposed accent": CLEAN.replace("ü", "u\u0308"),
    "no last line end": CLEAN.rstrip(),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_csv_as_people_save_it(tmp_path, form):
    path = save(tmp_path / "t.csv", SAVED_AS[form])
    assert open_source(path, Options()).columns == list(WANTED)
    assert read(path) == ROWS


def test_every_format_gives_the_same_rows(tmp_path):
    save(tmp_path / "t.tsv.gz", gzip.compress(SAVED_AS["tabs"].encode()))
    sparse = [{key: value for key, value in row.items() if value is not None} for row in ROWS]
    save(tmp_path / "t.jsonl", "\n\n".join(json.dumps(row, default=str) for row in sparse))
    pq.write_table(pa.Table.from_pylist(ROWS), tmp_path / "t.parquet")
    book = openpyxl.Workbook()
    book.active.append(["Only a cover"])
    sheet = book.create_sheet()
    for row in [["Title"], [], list(WANTED), *(list(row.values()) for row in ROWS)]:
        sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    for path in tmp_path.iterdir():
        assert read(path) == ROWS, path.name
    assert read(tmp_path) == ROWS * 4


def test_an_error_in_a_cell_is_not_taken_for_an_empty_one(tmp_path):
    pd.DataFrame({"actual": [1, 2, 3], "forecast": [1, "#DIV/0!", 2]}).to_excel(tmp_path / "t.xlsx", index=False)
    with pytest.raises(InputError, match=r"#DIV/0!.* \(row 3 of sheet"):
        aheadscore.score(tmp_path / "t.xlsx")


@pytest.mark.parametrize("remark", ["fine", "#REF!"])
def test_cells_are_read_alike_with_and_without_an_error_beside_them(tmp_path, remark):
    times = [datetime(2024, 3, 1), datetime(2024, 3, 1, 6)]
    frame = pd.DataFrame(
        {"time": times, "id": [7, 1e14], "name": [" a\u00a0b ", 8], "flag": [True, 1], "remark": remark}
    )
    frame.to_excel(tmp_path / "t.xlsx", index=False, startrow=2, startcol=1)
    rows = read(tmp_path / "t.xlsx", {"time": Kind.TIME, **dict.fromkeys(["id", "name", "flag"], Kind.ID)})
    assert [list(row.values()) for row in rows] == [[times[0], 7, "a b", "True"], [times[1], 10**14, "8", "1"]]


def test_dates_that_excel_half_converted_are_refused(tmp_path):
    pd.DataFrame({"time": [datetime(2024, 12, 2), "13/02/2024"]}).to_excel(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match=r"row 3 of sheet .* swapped day and month"):
        read(tmp_path / "t.xlsx", {"time": Kind.TIME})


def test_parquet_ids_stay_encoded_and_names_may_hold_dots(tmp_path):
    pd.DataFrame({"a": ["06"], "b": pd.Categorical(["x"]), "c": pd.Categorical([6]), "0.1": [1.5]}).to_parquet(
        tmp_path / "t.pq"
    )
    wanted = dict.fromkeys("abc", Kind.ID) | {"0.1": Kind.NUMBER}
    assert read(tmp_path, wanted) == [{"a": "06", "b": "x", "c": 6, "0.1": 1.5}]
    assert pa.types.is_dictionary(open_source(tmp_path, Options()).read(wanted)["a"].type)


def test_json_dates_as_pandas_writes_them(tmp_path):
    path = save(tmp_path / "t.jsonl", '{"id":"a","time":1710295200000,"y":1}')
    assert read(path)[0]["time"] == datetime(2024, 3, 13, 2)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_asked_for(tmp_path, encoding):
    path = save(tmp_path / "t.csv", CLEAN.encode(encoding))
    with pytest.raises(InputError, match="encoding="):
        read(path)
    assert read(path, encoding=encoding) == ROWS


def test_what_the_first_rows_tell(tmp_path):
    path = save(tmp_path / "t.csv", ",when,model,note\n0,2024-01-01,1.5,a\n1,2024-01-02,oops,b\n2,2024-01-03,2,c\n")
    source = open_source(path, Options())
    assert source.columns == ["Unnamed: 0", "when", "model", "note"]
    assert source.numeric == {"Unnamed: 0", "model"}


def test_an_unnamed_index_of_dates_is_the_time(tmp_path):
    frame = pd.DataFrame(
        {"y": [4, 1, 2], "yhat": [5, 2, 3]}, pd.to_datetime(["2024-01-03", "2024-01-01", "2024-01-02"])
    )
    pd.concat({"a": frame, "b": frame}).to_csv(tmp_path / "t.csv")
    assert aheadscore.score(tmp_path / "t.csv", season=1).to_dict()["all"]["outOfSample"]["mase"] == pytest.approx(
        1 / 1.5
    )


def test_rows_are_estimated(tmp_path):
    path = save(tmp_path / "t.csv", "id,time,y\n" + "a,2024-01-01,1.5\n" * 5000)
    assert open_source(path, Options()).rows() == pytest.approx(5000, rel=0.05)


def test_a_row_of_empty_cells_keeps_its_place_when_order_is_time(tmp_path):
    path = save(tmp_path / "t.csv", "y,f\n1,2\n,\n\n3,4\n")
    assert [row["y"] for row in read(path, {"y": Kind.NUMBER})] == [1, None, 3]


def test_the_last_row_of_the_last_file_ends_a_doubt(tmp_path, small_blocks):
    doubtful = "id;time;y\n" + "a;01/02/2024;1.234\n" * 100
    save(tmp_path / "1.csv", doubtful)
    with pytest.raises(InputError, match=r"100 rows.*ambiguous.*line 2 of .*1\.csv"):
        read(tmp_path)
    save(tmp_path / "2.csv", doubtful + "a;01/13/2024;0,5\n")
    assert read(tmp_path)[0] == {"id": "a", "time": datetime(2024, 1, 2), "y": 1234}
    assert len(list(open_source(tmp_path, Options()).batches(WANTED))) > 10


def test_a_bad_cell_is_named_by_its_line(tmp_path, small_blocks):
    text = "Title\nid,time,y\n" + '"a\nb",2024-01-01,1.5\n\n,,\n' * 100 + "a,2024-01-01,n.a.\n"
    with pytest.raises(InputError, match=r"1 row .* column 'y' .* 'n.a.' \(line 403 of .*t\.csv\)"):
        read(save(tmp_path / "t.csv", text))


def parquet_bytes():
    sink = pa.BufferOutputStream()
    pq.write_table(pa.Table.from_pylist(ROWS), sink)
    return sink.getvalue().to_pybytes()


BROKEN = [
    ("t.csv", "", "is empty"),
    ("t.csv", "\n \n", "is empty"),
    ("t.parquet", "", "is empty"),
    ("t.csv", CLEAN + "a,2024-0", "Line 6 of .* has 2 cells where the header has 3"),
    ("t.csv", CLEAN + "a,2024-03-15,1,5\n", "Line 6 of .* has 4 cells"),
    ("t.csv", "id,time,y\n" + "a,2024-03-15,1,5\n" * 3, "Line 2 of .* has 4 cells"),
    ("t.csv", 'id,time,y,note\na,2024-03-15,1,"open\na,2024-03-16,2,x\n', "quote"),
    ("t.csv", "id,time,y\nNA,NA,NA\n" + CLEAN, "'time' .line 3"),
    ("t.csv", "id,time,y,y\na,2024-01-01,1,2\n", "several columns named 'y'"),
    ("t.csv", parquet_bytes(), "is not text"),
    ("t.csv.gz", gzip.compress(CLEAN.encode())[:-20], "Cannot read .* complete"),
    ("t.parquet", parquet_bytes()[:-20], "Cannot read .* complete"),
    ("t.parquet", CLEAN, "what its name says"),
    ("t.xlsx", CLEAN, "not an xlsx workbook"),
    ("t.jsonl", '{"id": "a"}\n{"id": ', "Line 2 of .* is not a JSON object"),
    ("t.xls", CLEAN, "does not tell its format"),
]


@pytest.mark.parametrize(("name", "content", "message"), BROKEN, ids=[f"{name} {text}" for name, _, text in BROKEN])
def test_a_broken_file_is_refused(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read(save(tmp_path / name, content))


def test_a_header_alone_gives_no_rows(tmp_path):
    assert read(save(tmp_path / "t.csv", "id,time,y")) == []


def test_files_may_differ_in_order_case_and_type(tmp_path):
    pq.write_table(pa.table({"id": [6], "time": [date(2024, 1, 1)], "y": [1]}), tmp_path / "1.parquet")
    second = {"Y": pa.array([0.5], pa.float32()), "time": pa.array([0], pa.timestamp("ns")), "id": ["06"], "more": [1]}
    pq.write_table(pa.table(second), tmp_path / "2.parquet")
    assert read(tmp_path / "*.parquet") == [
        {"id": "6", "time": datetime(2024, 1, 1), "y": 1},
        {"id": "06", "time": datetime(1970, 1, 1), "y": 0.5},
    ]
    with pytest.raises(InputError, match=r"1\.parquet has no column 'more'"):
        read(tmp_path, {"more": Kind.NUMBER})


def test_files_with_and_without_a_zone(tmp_path):
    save(tmp_path / "1.csv", "id,time,y\na,2024-01-01 01:00,1\n")
    save(tmp_path / "2.csv", "id,time,y\na,2024-01-01 00:00Z,1\n")
    with pytest.raises(InputError, match="timezone="):
        read(tmp_path)
    assert {row["time"] for row in read(tmp_path, timezone="Europe/Berlin")} == {datetime(2024, 1, 1, tzinfo=UTC)}


def test_hive_folders_keep_ids_as_text(tmp_path):
    root = tmp_path / "run=1"
    for folder in ("id=06/time=2024-01-01", "id=6/time=2024-01-02", "id=a%2Fb/time=2024-02-01"):
        save(root / folder / "part.csv", "y\n1\n")
    for litter in ("_SUCCESS", "_temporary/0.csv", ".0.csv", "README.txt"):
        save(root / litter, "litter")
    assert open_source(root, Options()).columns == ["y", "id", "time"]
    for address in (root, root / "*/*/*.csv", root / "**/*.csv", root / "id=*"):
        assert [(row["id"], row["time"].day) for row in read(address)] == [("06", 1), ("6", 2), ("a/b", 1)]
    save(root / "id=6/time=2024-01-02/part.csv", "y\nnever read\n")
    assert [row["id"] for row in read(root, window=Window("time", datetime(2024, 2, 1)))] == ["a/b"]


def test_paths(tmp_path, monkeypatch):
    save(tmp_path / "a[1] é/t.csv", CLEAN)
    monkeypatch.chdir(tmp_path)
    for address in ("a[1] é/t.csv", glob.escape("a[1] é") + "/*.csv", ["*/t.csv"], (tmp_path / "a[1] é").as_uri()):
        assert read(address) == ROWS
    for address in ("missing.csv", "*.parquet", "missing/*.csv"):
        with pytest.raises(NoFiles, match=address.replace("*", r"\*")):
            read(address)


def test_an_empty_path_is_not_the_current_folder():
    with pytest.raises(NoFiles, match="path of a table is empty"):
        read("")


def test_an_object_store():
    store = fsspec.filesystem("memory")
    store.pipe({"/bucket/v=1/t.parquet": parquet_bytes(), "/bucket/v=2/t.csv.gz": gzip.compress(CLEAN.encode())})
    try:
        assert read("memory://bucket/v=1/t.parquet") == ROWS
        for address in ("memory://bucket", "memory://bucket/*/t.*"):
            assert read(address, WANTED | {"v": Kind.ID}) == [row | {"v": v} for v in "12" for row in ROWS]
    finally:
        store.rm("/bucket", recursive=True)


def test_a_url_is_shown_without_its_secrets():
    with pytest.raises(InputError, match="nosuchstore://bucket/t.csv") as caught:
        read("nosuchstore://key:hunter2@bucket/t.csv?token=hunter2")
    assert "hunter2" not in f"{caught.value} {caught.value.__context__}"


@pytest.mark.parametrize("stored", ["naive", "Pacific/Kiritimati", "Pacific/Pago_Pago", "date", "text"])
@pytest.mark.parametrize("zone", [None, "Pacific/Kiritimati", "Pacific/Pago_Pago"])
def test_a_window_loses_no_row_and_reads_few_others(tmp_path, stored, zone):
    times = pd.date_range("2024-01-01", periods=60 * 24, freq="h", tz=stored if "/" in stored else None)
    cells = {"date": times.date, "text": times.strftime("%d.%m.%Y %H:%M")}.get(stored, times)
    pq.write_table(pa.table({"time": cells, "y": range(len(times))}), tmp_path / "t.parquet", row_group_size=100)
    start = datetime(2024, 2, 1, tzinfo=zone and ZoneInfo(zone))
    window = Window("time", start, start + timedelta(days=1))
    found = {row["y"] for row in read(tmp_path, {"time": Kind.TIME, "y": Kind.NUMBER}, window)}

    local = times.tz_convert(zone) if zone and times.tz else times
    needed = pd.Series(range(len(times)), local.tz_localize(None))["2024-02-01 00:00":"2024-02-02 00:00"]
    assert set(needed) <= found
    assert len(found) <= 4 * 24
    assert read(tmp_path, {"time": Kind.TIME}, Window("time", end=datetime(2020, 1, 1))) == []


def test_a_pandas_period_index_in_parquet(tmp_path):
    pd.DataFrame({"y": [1, 2]}, pd.period_range("2024Q1", periods=2, freq="Q", name="q")).to_parquet(tmp_path / "t.pq")
    source = open_source(tmp_path / "t.pq", Options())
    assert (source.index, source.dated_index, source.periods) == (("q",), True, {"q": "Q-DEC"})
    assert read(source, {"q": Kind.TIME}) == [{"q": datetime(2024, 1, 1)}, {"q": datetime(2024, 4, 1)}]


def score(*tables, **options):
    return aheadscore.score(*tables, **options).to_dict()["all"]["outOfSample"]


def test_sheets_with_one_header_need_a_name(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        for name, forecast in {"North": 11, "South": 19}.items():
            pd.DataFrame({"date": ["2024-01-01"], "forecast": forecast}).to_excel(book, sheet_name=name, index=False)
    pd.DataFrame({"date": ["2024-01-01"], "actual": 10}).to_excel(tmp_path / "actuals.xlsx", index=False)
    tables = tmp_path / "t.xlsx", tmp_path / "actuals.xlsx"
    with pytest.raises(InputError, match="(?s)'North', 'South' .* sheet='North'"):
        score(*tables)
    assert [score(*tables, sheet=name, freq="D")["mae"] for name in ("North", "south")] == [1, 9]
    with pytest.raises(InputError, match="no sheet 'Soutj'.*Did you mean 'South'"):
        score(*tables, sheet="Soutj")
    with pytest.raises(InputError, match="no sheet 'North'"):
        score(tables[1], sheet="North")


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
def test_a_spreadsheet_s_day_numbers_are_asked_about(tmp_path, name):
    actual = [100 + 10 * (n % 7) + n // 7 for n in range(11)]  # a week's pattern, which rises by 1 each week
    frame = pd.DataFrame({"time": range(45352, 45363), "actual": actual, "forecast": [value + 1 for value in actual]})
    (frame.to_csv if name == "t.csv" else frame.to_excel)(tmp_path / name, index=False)
    with pytest.raises(InputError, match=r"(?s)date_format='serial'.*freq=1"):
        score(tmp_path / name)
    assert score(tmp_path / name, date_format="serial")["mase"] == 1
    assert score(tmp_path / name, freq=1) == score(frame)


def test_a_count_that_passes_through_the_day_numbers_is_a_count(tmp_path, small_blocks):
    path = save(tmp_path / "t.csv", "time,y\n" + "".join(f"{n},1\n" for n in range(0, 50_000, 100)))
    assert len(read(path, {"time": Kind.TIME})) == 500


def test_a_stray_quote_does_not_join_rows(tmp_path, small_blocks):
    path = save(tmp_path / "t.csv", 'id,y\n12" pipe,1\n' + "a,2\n" * 200)
    assert [row["id"] for row in read(path, {"id": Kind.ID, "y": Kind.NUMBER})] == ['12" pipe'] + ["a"] * 200


def test_a_no_break_space_in_an_id_is_a_space(tmp_path):
    path = save(tmp_path / "t.csv", "id,y\nNew York,1\nNew\u00a0York,2\n")
    assert read(path, {"id": Kind.ID}, where={"id": ["New\u00a0York"]}) == [{"id": "New York"}] * 2
