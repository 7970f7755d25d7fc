from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pytest

from aheadscore import InputError
from aheadscore.options import Options
from aheadscore.read import Kind
from aheadscore.read.text import conform, conform_table


def parsed(cells, kind, name="c", **options):
    return conform(pa.chunked_array([cells]), kind, name, Options(**options))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2014-10-28T03:00:00.0", (2014, 10, 28, 3)),
        (" 2024-03-13 2:05 ", (2024, 3, 13, 2, 5)),
        ("2024-03-13 24:00", (2024, 3, 14)),
        ("2024/03/13 02:05:07,25", (2024, 3, 13, 2, 5, 7, 250_000)),
        ("01.02.2024 02:00", (2024, 2, 1, 2)),
        ("13/03/24", (2024, 3, 13)),
        ("3/13/2024 12:30 AM", (2024, 3, 13, 0, 30)),
        ("3/13/2024 12:30 pm", (2024, 3, 13, 12, 30)),
        ("3/13/2024 1:30:00 PM", (2024, 3, 13, 13, 30)),
        ("13-Mar-24", (2024, 3, 13)),
        ("Wednesday, March 13th, 2024", (2024, 3, 13)),
        ("1 Sept 2024", (2024, 9, 1)),
        ("Aug 2024", (2024, 8, 1)),
        ("2024-01", (2024, 1, 1)),
        ("2024M02", (2024, 2, 1)),
        ("2024Q3", (2024, 7, 1)),
        ("Q2 2024", (2024, 4, 1)),
        ("2024-W02", (2024, 1, 8)),
        ("2024-01-08/2024-01-14", (2024, 1, 8)),
        ("2024 Apr", (2024, 4, 1)),
        ("2024 Q1", (2024, 1, 1)),
        ("2024 W05", (2024, 1, 29)),
        ("13.01.2024 - 23:00", (2024, 1, 13, 23)),
        ("13.01.2024 23:00 - 14.01.2024 00:00", (2024, 1, 13, 23)),
        ("2024-01-13 23:00 – 00:00", (2024, 1, 13, 23)),
        ("2024-01-13T23:00/2024-01-14T00:00", (2024, 1, 13, 23)),
        ("2024-01-08 to 2024-01-14", (2024, 1, 8)),
        ("20240131", (2024, 1, 31)),
        (20240131, (2024, 1, 31)),
        (2024013123, (2024, 1, 31, 23)),
    ],
)
def test_spellings_of_a_time(text, expected):
    assert parsed([text, None], Kind.TIME).to_pylist() == [datetime(*expected), None]


@pytest.mark.parametrize(
    "cells",
    [["2000", "2005"], ["-1", " 0"], ["1.0", "2.0"], [1.0, 2.0], [200_000, 200_001], [1_700_000_000, 1_700_003_600]],
)
def test_whole_numbers_are_integer_times(cells):
    times = parsed(cells, Kind.TIME)
    assert (times.type, times.to_pylist()) == (pa.int64(), [int(float(cell)) for cell in cells])


def test_an_integer_freq_keeps_date_like_integers():
    assert parsed([20240131], Kind.TIME, freq=1).to_pylist() == [20240131]


def test_one_cell_decides_the_order_of_day_and_month():
    assert parsed(["01/02/2024", "13/02/2024"], Kind.TIME)[0].as_py() == datetime(2024, 2, 1)
    assert parsed(["01/02/2024", "01/13/2024"], Kind.TIME)[0].as_py() == datetime(2024, 1, 2)


def test_one_column_ends_the_doubt_of_another():
    table = pa.table({"origin": ["01/02/2024"], "time": ["13/02/2024"], "y": ["1.234"], "f": ["1.234,5"]})
    wanted = {"origin": Kind.TIME, "time": Kind.TIME, "y": Kind.NUMBER, "f": Kind.NUMBER}
    (row,) = conform_table(table, wanted, Options()).to_pylist()
    assert (row["origin"], row["y"], row["f"]) == (datetime(2024, 2, 1), 1234, 1234.5)


@pytest.mark.parametrize(
    ("cell", "format_", "expected"),
    [
        ("01/02/2024", "%m/%d/%Y", (2024, 1, 2)),
        ("01/02/2024 03:00", "%d/%m/%Y", (2024, 2, 1, 3)),
        ("2024-01-02", "%d/%m/%Y", (2024, 1, 2)),
        ("2024-01-02", "%Y-%d-%m", (2024, 2, 1)),
        ("Jan-24", "%b-%y", (2024, 1, 1)),
        (45352, "serial", (2024, 3, 1)),
        (45352.041667, "serial", (2024, 3, 1, 1)),
        ("45352,5", "serial", (2024, 3, 1, 12)),
        ("13/03/2024", "serial", (2024, 3, 13)),
        (202402, "%G%V", (2024, 1, 8)),
    ],
)
def test_date_format(cell, format_, expected):
    assert parsed([cell], Kind.TIME, date_format=format_).to_pylist() == [datetime(*expected)]


@pytest.mark.parametrize("format_", ["%d/%m/%Y %H:%m", "%d/%M/%Y", "dd/mm/yyyy", "%Q"])
def test_a_mistyped_date_format_is_refused(format_):
    with pytest.raises(InputError, match="does not spell a date"):
        parsed(["01/02/2024"], Kind.TIME, date_format=format_)


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Asia/Kolkata", "UTC"])
def test_local_midnights_with_offsets_stay_midnights(zone):
    days = [datetime(2023, 1, 1, 0, tzinfo=ZoneInfo(zone)) + timedelta(weeks=week, days=2) for week in range(52)]
    times = parsed([day.isoformat() for day in days], Kind.TIME).to_pylist()
    assert [time.isoformat() for time in times] == [day.isoformat() for day in days]


def test_the_repeated_hour_of_a_clock_change_is_two_moments():
    first, second = parsed(["2023-10-29T02:00:00+02:00", "2023-10-29 02:00+0100"], Kind.TIME).to_pylist()
    assert (first.astimezone(UTC).hour, second.astimezone(UTC).hour) == (0, 1)


def test_offsets_of_no_one_zone():
    hours = parsed(["2024-01-01T03:00+01:00", "2024-01-01T02:00Z"], Kind.TIME)
    assert hours.to_pylist() == [datetime(2024, 1, 1, 2, tzinfo=UTC)] * 2
    days = ["2024-01-01T00:00+01:00", "2024-01-01T00:00-05:00"]
    with pytest.raises(InputError, match="timezone="):
        parsed(days, Kind.TIME)
    assert parsed(days, Kind.TIME, timezone="UTC")[1].as_py() == datetime(2024, 1, 1, 5, tzinfo=UTC)


def test_timezone_places_times_without_an_offset():
    times = parsed(["2024-01-01T00:00Z", "2024-01-01 01:00"], Kind.TIME, timezone="Europe/Berlin").to_pylist()
    assert times == [datetime(2024, 1, 1, tzinfo=UTC)] * 2


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1.5", "NA", "", " 2 ", "1e3"], {}, [1.5, None, None, 2, 1000]),
        (["1,5", "-0,25", "3"], {}, [1.5, -0.25, 3]),
        (["1,234", "0,5"], {}, [1.234, 0.5]),
        (["1,234", "0.5"], {}, [1234, 0.5]),
        (["1.234", "1.234.567"], {}, [1234, 1234567]),
        (["1.234", "5"], {}, [1.234, 5]),
        (["1\u00a0234,5", "1'000"], {}, [1234.5, 1000]),
        (["12,34,567.5"], {}, [1234567.5]),
        (["−3", "(4.5)", "+2"], {}, [-3, -4.5, 2]),
        (["1,234"], {"decimal": ","}, [1.234]),
        (["1,234"], {"decimal": "."}, [1234]),
        (["1.234"], {"decimal": ","}, [1234]),
        (["1.5", "1.234"], {"decimal": ","}, [1.5, 1.234]),
    ],
)
def test_spellings_of_numbers(cells, options, expected):
    assert parsed(cells, Kind.NUMBER, **options).to_pylist() == expected


def test_numbers_keep_every_digit():
    values = np.random.default_rng(0).lognormal(0, 20, 500).tolist()
    for mark in ".,":
        assert parsed([repr(value).replace(".", mark) for value in values], Kind.NUMBER).to_pylist() == values


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["True", " FALSE", ""], [True, False, None]),
        (["1", "0", "NA"], [1, 0, None]),
        (["0,25", "1"], [0.25, 1]),
        (["fail ", "none", ""], ["fail", "none", None]),
        (["0", "leak"], ["0", "leak"]),
    ],
)
def test_labels(cells, expected):
    labels = parsed(cells, Kind.LABEL).to_pylist()
    assert labels == expected
    assert isinstance(labels[0], bool) == isinstance(expected[0], bool)


def test_clock():
    expected = [timedelta(hours=2), timedelta(hours=13, minutes=5), None]
    assert parsed(["02:00:00.0", "1:05 PM", ""], Kind.CLOCK).to_pylist() == expected
    assert parsed([datetime(2000, 1, 1, 2).time()], Kind.CLOCK).to_pylist() == expected[:1]


@pytest.mark.parametrize(
    ("cells", "kind", "message"),
    [
        (["01/02/2024"], Kind.TIME, r"ambiguous.*'01/02/2024' \(row 1\).*date_format="),
        (["13/01/2024", "14/01/2024", "01/15/2024"], Kind.TIME, r"1 row.*'01/15/2024' \(row 3\)"),
        (["2024-01-01", "2024-02-30"], Kind.TIME, r"'2024-02-30' \(row 2\)"),
        (["2024-01-01 25:00"], Kind.TIME, "cannot be read as a date"),
        (["2024-01-01T00:00Z", "2024-01-02"], Kind.TIME, r"no UTC offset.*row 2.*timezone="),
        (["1", "2", "x"], Kind.TIME, r"'x' \(row 3\)"),
        ([1.5], Kind.TIME, "neither a date nor a whole number"),
        ([202352, 202401], Kind.TIME, "a week or a fiscal period"),
        ([45296, 45297], Kind.TIME, "serial number"),
        ([45296.5], Kind.TIME, "serial number"),
        (["45296", "45296,5"], Kind.TIME, "serial number"),
        ([True], Kind.TIME, "holds bool values"),
        (["1,234", "5"], Kind.NUMBER, r"ambiguous.*'1,234' \(row 1\).*decimal="),
        (["1.5", "2.5", "3,5"], Kind.NUMBER, r"1 row.*'3,5' \(row 3\)"),
        (["1", "12 kg", "-", "0x10"], Kind.NUMBER, "3 rows have a value in column 'date' that is not a number"),
        (["1", "0x10"], Kind.NUMBER, "'0x10'"),
        (["1,23,4"], Kind.NUMBER, "not a number"),
        (["ok", "fail"], Kind.NUMBER, "not a number"),
        ([datetime(2024, 1, 1)], Kind.NUMBER, "not numbers"),
        (["0.3", "oops"], Kind.LABEL, r"'oops' \(row 2\)"),
        (["noon"], Kind.CLOCK, "not a time of day"),
        ([[1]], Kind.ID, "not ids"),
    ],
)
def test_refusals_name_the_cause(cells, kind, message):
    with pytest.raises(InputError, match=message):
        parsed(cells, kind, name="date")


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (pa.array([1.5], pa.float32()), Kind.NUMBER),
        (pa.array([1], pa.timestamp("ns", "Asia/Tokyo")), Kind.TIME),
        (pa.array([1], pa.int32()), Kind.TIME),
        (pa.array(["06"], pa.large_string()), Kind.ID),
    ],
)
def test_typed_columns_are_not_copied(cells, kind):
    result = parsed(cells, kind).chunk(0)
    assert (result.type, result.buffers()[1].address) == (cells.type, cells.buffers()[1].address)


def test_an_unused_level_of_a_categorical_is_not_parsed():
    cells = pa.DictionaryArray.from_arrays([1], pa.array(["junk", "2024-01-02"], pa.string_view()))
    assert parsed(cells, Kind.TIME).to_pylist() == [datetime(2024, 1, 2)]


def test_an_interval_is_its_end_if_times_mark_ends():
    times = parsed(["13.01.2024 23:00 - 14.01.2024 00:00"], Kind.TIME, stamp="end")
    assert times.to_pylist() == [datetime(2024, 1, 14)]
