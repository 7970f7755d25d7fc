"""Folders as pipelines and lakes leave them."""

import io
import sys
import threading
import uuid
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import fsspec
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from fsspec.implementations.memory import MemoryFileSystem

import aheadscore
from aheadscore import InputError
from aheadscore.errors import TemporaryError
from aheadscore.options import Options, parse_options
from aheadscore.read import Kind, Window, open_source
from aheadscore.read.formats import delimited
from aheadscore.read.stored import NoFiles

DAY = date(2024, 3, 10)


def parquet(**columns):
    sink = io.BytesIO()
    pq.write_table(pa.table(columns), sink)
    return sink.getvalue()


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def values(table, column=None, zone=UTC, **options):
    """Column y, of one day if the time column is named."""
    window = column and Window(column, datetime.combine(DAY, time.min, zone), datetime.combine(DAY, time.max, zone))
    wanted = {"y": Kind.NUMBER} | ({column: Kind.TIME} if column else {})
    return sorted(open_source(table, parse_options(options)).read(wanted, window)["y"].to_pylist())


def mae(*tables, **options):
    return aheadscore.score(*tables, **options).to_dict()["all"]["outOfSample"]["mae"]


@pytest.fixture
def store():
    """An object store at counted://, which notes each request and the thread that reads."""

    class Counted(MemoryFileSystem):
        protocol, cachable = "counted", False
        store, pseudo_dirs, requests, threads = {}, [""], [], set()

        @classmethod
        def _strip_protocol(cls, path):
            return super()._strip_protocol(path.removeprefix("counted://"))

        def ls(self, path, *args, **kwargs):
            self.requests.append(path)
            return super().ls(path, *args, **kwargs)

        def _open(self, path, mode="rb", **kwargs):
            class Watched(io.BytesIO):
                def read(file, *size):
                    self.threads.add(threading.get_ident())
                    return super().read(*size)

            self.requests.append(path)
            file = super()._open(path, mode, **kwargs)
            return Watched(file.getvalue()) if mode == "rb" else file

    fsspec.register_implementation("counted", Counted, clobber=True)
    return Counted()


def hours(day, zone=None):
    return pd.date_range(day, periods=24, freq="h", tz=zone)


LAYOUTS = {
    "the time is the folder": ("date", lambda day: (f"date={day}", {"y": [day.day]})),
    "times in the files": ("time", lambda day: (f"dt={day}", {"time": hours(day), "y": [day.day] * 24})),
    "by store first": ("time", lambda day: (f"store=a/date={day:%Y%m%d}", {"time": [day], "y": [day.day]})),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_days_that_are_not_read_cost_nothing_and_may_be_half_written(store, layout):
    column, write = LAYOUTS[layout]
    requests = []
    for reach in (5, 40):
        for shift in range(-reach, reach + 1):
            folder, columns = write(DAY + timedelta(shift))
            broken = shift in (-reach, -3, 1, reach)
            store.pipe(f"/t{reach}/{folder}/part.parquet", parquet(**columns)[: -20 if broken else None])
        store.pipe(f"/t{reach}/README.md", b"Forecasts")
        store.requests.clear()
        assert set(values(f"counted://t{reach}", column)) == {9, 10}
        assert open_source(f"counted://t{reach}", Options()).holds(column) == "dates"
        requests.append(len(store.requests))
        with pytest.raises(InputError, match="Is it complete"):
            values(f"counted://t{reach}")
    assert requests[0] == requests[1]


def test_folders_of_years_and_months(tmp_path):
    for month in range(1, 7):
        content = parquet(time=[date(2024, month, 10)], y=[month])
        save(tmp_path / f"year=2024/month={month:02}/part.parquet", content[: -20 if month == 4 else None])
    assert values(tmp_path, "time") == [3]


def test_folders_named_after_the_day_of_issue_are_all_looked_at(tmp_path):
    for day in pd.date_range("2024-03-01", "2024-03-20").date:
        save(tmp_path / f"date={day}/part.parquet", parquet(time=[day + timedelta(6)], y=[day.day]))
    assert values(tmp_path, "time") == [3, 4, 5]


def test_folders_whose_times_cannot_be_checked_alone_are_all_looked_at(tmp_path):
    for issued, forecast in {"02-20": "01/03", "02-28": "10/03", "02-29": "13/03", "03-30": "05/04"}.items():
        save(tmp_path / f"date=2024-{issued}/part.csv", f"time,y\n{forecast}/2024,{forecast[:2]}\n")
    assert values(tmp_path, "time") == [10]


def test_a_local_day_reaches_into_the_next_folder_of_utc_days(tmp_path):
    for day in pd.date_range("2024-03-05", "2024-03-15").date:
        save(tmp_path / f"date={day}/part.parquet", parquet(time=hours(day, "UTC"), y=[day.day] * 24))
    assert 11 in values(tmp_path, "time", ZoneInfo("America/Denver"), timezone="America/Denver")


def test_where_leaves_folders_unopened(tmp_path):
    save(tmp_path / "model=a/part.parquet", "half")
    save(tmp_path / "model=b/part.csv", "y,f\n2,3\n")
    assert values(tmp_path, where={"Model": "b"}) == [2]
    save(tmp_path / "model=a/part.parquet", parquet(y=[1]))
    with pytest.raises(InputError, match="no row .* where 'model' is 'c'.*'a'"):
        values(tmp_path, where={"model": "c"})


@pytest.mark.parametrize("more", ["3,4\n", "3,", "3"])
def test_a_file_that_grows_while_it_is_read_is_worth_a_retry(tmp_path, monkeypatch, more):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 256)
    path = save(tmp_path / "t.csv", "y,f\n" + "1,2\n" * 500)
    batches = open_source(path, Options()).batches({"y": Kind.NUMBER})
    next(batches)
    with path.open("a") as file:
        file.write(more)
    with pytest.raises(TemporaryError, match="changed while it was read") as caught:
        list(batches)
    assert not isinstance(caught.value, InputError)


def test_arrow_s_threads_never_call_python_for_a_csv(store):
    """One that did so while the process was ending would abort it."""
    store.pipe("/t.csv", "y,é\n1,2\n \n3,4\n".encode("cp1252"))
    assert values("counted://t.csv", encoding="cp1252") == [1, 3]
    assert store.threads == {threading.get_ident()}


def test_names_that_other_tools_give_and_empty_parts(tmp_path):
    names = ["a.parquet.gzip", "b.parquet.snappy", "20240310_120000_00001_ab3de_bucket-00000", "part-0.c000"]
    for number, name in enumerate(names):
        assert values(save(tmp_path / name, parquet(y=[number]))) == [number]
    litter = {"0.parquet": "", "1.csv": "\n", "2.csv": "other\n", "3.parquet": parquet(), "LICENSE": "y\n7\n"}
    for name, content in (litter | {"b.parquet.tmp": parquet(y=[8]), "day_$folder$": ""}).items():
        save(tmp_path / name, content)
    assert values(tmp_path) == [0, 1, 2, 3]
    assert values(tmp_path / "LICENSE") == [7]


def test_uuids_meet_their_text(tmp_path):
    ids = [uuid.UUID(int=number) for number in (1, 2)]
    stored = pa.array([one.bytes for one in ids], pa.uuid())
    path = save(tmp_path / "t.parquet", parquet(series=stored, time=[1, 1], forecast=[11, 23]))
    actuals = pd.DataFrame({"series": ids[::-1], "time": 1, "actual": [20, 10]})
    assert mae(path, actuals) == mae(path, actuals.astype({"series": str})) == 2
    assert mae(path, actuals, where={"series": ids[0]}) == 1
    batches = open_source(path, Options()).batches({"series": Kind.ID})
    assert pa.concat_tables(batches)["series"].to_pylist() == list(map(str, ids))


@pytest.mark.parametrize(("footer", "zone"), [({"org.apache.spark.version": "4.0.0"}, UTC), ({}, None)])
def test_int96_is_utc_when_spark_wrote_it(tmp_path, footer, zone):
    table = pa.table({"time": [datetime(2024, 3, 10, 5)]})
    with pq.ParquetWriter(tmp_path / "t.pq", table.schema, use_deprecated_int96_timestamps=True) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata(footer)
    (row,) = open_source(tmp_path, Options()).read({"time": Kind.TIME}).to_pylist()
    assert row["time"] == datetime(2024, 3, 10, 5, tzinfo=zone)


@pytest.fixture
def delta(tmp_path):
    """Forecasts that were 100 too high, replaced by ones that are 1, 2 and 3 too high."""
    days = [DAY, DAY, DAY + timedelta(5)]
    for errors in ([100] * 3, [1, 2, 3]):
        table = pa.table({"series": ["o'a b", "c", "c"], "date": days, "y": errors, "forecast": [0.0] * 3})
        write_deltalake(tmp_path / "lake/t", table, partition_by=["series", "date"], mode="overwrite")
    return tmp_path / "lake/t"


def test_only_the_live_rows_of_a_delta_table_are_read(delta):
    assert mae(delta, freq="D") == 2
    for inside, expected in {
        "..": [1, 2, 3],
        "**/*.parquet": [1, 2, 3],
        "series=c": [2, 3],
        "series=o*": [1],
        "series=c/date=2024-03-10/": [2],
        "*/date=2024-03-10/*.parquet": [1, 2],
        "../*/series=c": [2, 3],
    }.items():
        assert values(str(delta.parent) + f"/t/{inside}".replace("/t/..", "")) == expected, inside
    assert values(delta, "date") == [1, 2]
    assert values(delta, where={"series": "c"}) == [2, 3]
    DeltaTable(delta).delete("series = 'c'")
    with pytest.raises(NoFiles, match="No live rows"):
        values(delta / "series=c")


def test_single_files_of_a_delta_table_are_refused(tmp_path):
    for number in range(2):
        write_deltalake(tmp_path, pa.table({"y": [number]}), mode="append")
    with pytest.raises(InputError, match="Name the table"):
        values(next(tmp_path.glob("*.parquet")))


def test_the_delta_extra_is_asked_for(delta, monkeypatch):
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(InputError, match=r"aheadscore\[delta\]"):
        values(delta / "series=c")


@pytest.mark.parametrize(("mark", "kind"), [("metadata/v1.metadata.json", "Iceberg"), (".hoodie/1.commit", "Hudi")])
def test_other_lake_tables_are_refused_from_any_depth(tmp_path, mark, kind):
    file = save(tmp_path / "t/data/store=a/part.parquet", parquet(y=[1]))
    save(tmp_path / "t/metadata/notes.json", "{}")
    assert values(tmp_path) == values(file) == [1]
    save(tmp_path / "t" / mark, "{}")
    for address in (tmp_path, tmp_path / "t", tmp_path / "t/data", file.parent, file, tmp_path / "t/data/*/*.parquet"):
        with pytest.raises(InputError, match=kind):
            values(address)


def test_a_folders_date_gives_way_to_the_files_own_times_but_not_to_their_hours(tmp_path):
    (folder := tmp_path / "date=2024-03-04").mkdir()
    (folder / "rows.csv").write_text("time,y,forecast\n2024-03-04 01:00,1,2\n2024-03-04 02:00,1,4\n")
    assert aheadscore.score(tmp_path)["mae"] == 2
    (folder / "rows.csv").write_text("time,y,forecast\n01:00,1,2\n02:00,1,4\n")
    with pytest.raises(InputError, match=r"time_col=\['date', 'time'\]"):
        aheadscore.score(tmp_path)
