"""No small file takes gigabytes."""

import gzip
import tracemalloc
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import aheadscore
from aheadscore import InputError
from aheadscore.document import Document
from aheadscore.options import Options
from aheadscore.read import open_source


@pytest.mark.parametrize("content", [{"number_format": "0.0"}, {"value": "note"}])
def test_a_far_cell_of_a_sheet_costs_no_memory(tmp_path, content):
    book = openpyxl.Workbook()
    for row in [("actual", "forecast"), (10, 11), (20, 23)]:
        book.active.append(row)
    for name, value in content.items():
        setattr(book.active["XFD2000"], name, value)  # which makes 260 MB of cells, most of them empty
    book.save(tmp_path / "t.xlsx")
    tracemalloc.start()
    try:
        source = open_source(tmp_path / "t.xlsx", Options())
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()
    assert source.examples("forecast").to_pylist() == [11, 23]


@pytest.mark.parametrize(
    ("name", "start", "repeated", "message"),
    [
        ("t.csv.gz", b"time,actual,forecast\n", b"1,2,3\n", "over 100 times its size.*unpack it first"),
        ("t.csv.gz", b"", b"1,2,3,", "a line of over 1,000,000 characters"),
        ("t.csv.gz", b"actual,forecast\n" + b"1,2\n" * 300, b"1,2,3,", "a line of over 1,000,000 characters"),
        ("t.jsonl.gz", b"", b'{"a": ', "a line of over 1,000,000 characters"),
    ],
    ids=["rows", "one line", "a later line", "json"],
)
def test_text_that_unpacks_without_end_is_refused(tmp_path, name, start, repeated, message):
    (tmp_path / name).write_bytes(gzip.compress(start + repeated * 3_500_000))
    with pytest.raises(InputError, match=message):
        aheadscore.score(tmp_path / name)


def test_a_workbook_that_unpacks_without_end_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/sharedStrings.xml", b" " * 20_000_000)
    with pytest.raises(InputError, match="over 100 times its size"):
        aheadscore.score(tmp_path / "t.xlsx")


def test_parquet_of_countless_equal_rows_is_refused(tmp_path):
    pq.write_table(pa.table({"actual": pa.repeat(pa.scalar(1, pa.int8()), 11_000_000)}), tmp_path / "t.parquet")
    with pytest.raises(InputError, match="11,000,000 rows in .* bytes"):
        aheadscore.score(tmp_path / "t.parquet")


def document(tmp_path, text):
    (tmp_path / "c.yaml").write_text(text, encoding="utf-8")
    return Document.read(tmp_path / "c.yaml").data


@pytest.mark.parametrize("level", ["[{}]", "{{<<: [{}]}}"])
def test_aliases_of_aliases_are_refused(tmp_path, level):
    lines = [f"a{n}: &a{n} " + level.format(", ".join([f"*a{n - 1}"] * 10)) for n in range(1, 7)]
    with pytest.raises(InputError, match="over 100,000 values"):
        document(tmp_path, "\n".join(["a0: &a0 {x: 1}", *lines]))


def test_ordinary_anchors_work_and_ids_stay_text(tmp_path):
    found = document(tmp_path, "a: &a {store: 010, at: 12:30, n: 0, day: 2024-02-30}\nb: {<<: *a, n: 10}\nc: *a")
    assert found["b"] == {"store": "010", "at": "12:30", "n": 10, "day": "2024-02-30"} == found["c"] | {"n": 10}


@pytest.mark.parametrize(
    ("text", "message", "mended"),
    [
        ("a:\n\tb: 1", "line 2: .*tab.*spaces.$", "a:\n  b: 1"),
        ("a:\n  b:\t1", "line 2: .*tab.*spaces.$", "a:\n  b: 1"),
        ("a:\u00a01\nb: 2", "line 1: .*no-break space", "a: 1\nb: 2"),
        ("a: {model}/f.csv", "line 1: put quotes .* {", 'a: "{model}/f.csv"'),
        ("a: [*-old]", r"line 1: put quotes .* \*", 'a: ["*-old"]'),
        ('a: "C:\\data\\f.csv"', "single quotes", "a: 'C:\\data\\f.csv'"),
        ("a:\n  b: 1\n   c: 2", "line 3: mapping values are not allowed here.$", "a:\n  b: 1\n  c: 2"),
        ("a: &a [*a]", "nested too deeply", "a: &a []"),
    ],
)
def test_yaml_gets_only_advice_that_works(tmp_path, text, message, mended):
    with pytest.raises(InputError, match=message):
        document(tmp_path, text)
    assert "a" in document(tmp_path, mended)
