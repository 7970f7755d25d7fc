"""The file of every series, as a spreadsheet and pandas read it."""

import csv
import io
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import aheadscore
from aheadscore.results.series_file import series_file
from tests.support.pages import ramp

IDS = ["+1", "-2+3", "007", "1E5", "3-10", "=HYPERLINK(1)", "@sum", "東京"]


@pytest.fixture(scope="module")
def table():
    return aheadscore.score(*ramp([1, -2], series=IDS)).by_series()


def test_a_workbook_holds_ids_as_text_and_metrics_as_numbers(table):
    header, *rows = openpyxl.load_workbook(io.BytesIO(series_file(table, Path("all.XLSX")))).active.rows
    assert [(row[0].value, row[0].data_type) for row in rows] == [(name, "s") for name in IDS]
    mae = [cell.value for cell in header].index("mae")
    assert {row[mae].value for row in rows} == {1.5}


def test_a_barcode_keeps_its_last_digits():
    table = aheadscore.score(*ramp([1], series=[123456789012345678])).by_series()
    sheet = openpyxl.load_workbook(io.BytesIO(series_file(table, Path("all.xlsx")))).active
    assert sheet["A2"].value == "123456789012345678"


def test_a_csv_holds_no_formula(table):
    rows = list(csv.DictReader(io.StringIO(series_file(table, Path("all.csv")).decode("utf-8-sig"))))
    assert [row["series"] for row in rows] == ["'+1", "'-2+3", "007", "1E5", "3-10", "'=HYPERLINK(1)", "'@sum", "東京"]
    assert {row["bias"] for row in rows} == {"-0.5"}


def test_parquet_is_the_table_itself_and_other_formats_are_refused(table):
    back = pd.read_parquet(io.BytesIO(series_file(table, Path("all.parquet"))))
    pd.testing.assert_frame_equal(back, table, check_dtype=False)
    with pytest.raises(aheadscore.InputError, match=r"'\.xlsx', '\.csv', '\.parquet'"):
        series_file(table, Path("all.xls"))
