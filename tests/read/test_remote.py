"""Files on a web server and on an S3 server, both on loopback."""

import gc
import gzip
import io
import tempfile
import threading
import traceback
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd
import pytest

import aheadscore
from aheadscore import InputError
from aheadscore.cli import main
from aheadscore.errors import worth_retrying
from aheadscore.options import Options
from aheadscore.read import Kind, Window, open_source

FRAME = pd.DataFrame({"time": [1, 2], "actual": [10, 20], "forecast": [11, 23]})
CSV = FRAME.to_csv(index=False).encode()


def mae(table):
    return aheadscore.score(table).to_dict()["all"]["outOfSample"]["mae"]


class Signed(BaseHTTPRequestHandler):
    """Answers GET only, and gives no ranges. A name of digits is a status to answer with."""

    def do_GET(self):
        name = self.path.partition("?")[0].strip("/")
        body = {"t.parquet": FRAME.to_parquet(), "packed.csv": gzip.compress(CSV)}.get(name, CSV)
        self.send_response(int(name[:3]) if name[:3].isdigit() else 200)
        self.send_header("Content-Length", str(len(body) + 9 * (name == "cut.csv")))
        if name == "packed.csv":
            self.send_header("Content-Encoding", "gzip")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def web():
    with ThreadingHTTPServer(("127.0.0.1", 0), Signed) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield lambda name: f"http://me:hunter2@127.0.0.1:{server.server_port}/{name}?v=a.b&X-Amz-Signature=hunter2"
        server.shutdown()


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "packed.csv", "export"])
def test_a_signed_url_is_read_and_leaves_no_copy(web, name, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert mae(web(name)) == 2
    gc.collect()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "cause", "passing"),
    [
        ("403.csv", "Access .* is refused: the server answered 403", False),
        ("404.csv", "No table file", False),
        ("503.csv", "503", True),
        ("cut.csv", "IncompleteRead", True),
    ],
)
def test_a_server_s_fault_is_named_without_the_secrets(web, name, cause, passing):
    with pytest.raises(InputError, match=cause) as caught:
        mae(web(name))
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))
    assert worth_retrying(caught.value) == passing


@pytest.mark.parametrize(
    "table", ["sql:postgresql://u:hunter2@127.0.0.1/x", "Server=db;password=hunter2", "no\x1b]0;title\x07.csv"]
)
def test_the_command_shows_no_secret_and_no_escape_code(table, capsys, tmp_path, monkeypatch):
    (tmp_path / "t.db").touch()
    monkeypatch.setenv("PLANT", f"sqlite:///{tmp_path}/t.db")
    with pytest.raises(SystemExit, match="2"):
        main(["score", table, *["--connection", "PLANT"] * table.startswith("sql:")])
    shown = capsys.readouterr().err
    assert shown.startswith("Error: ")
    assert "hunter2" not in shown and "\x1b" not in shown


def test_an_id_cannot_steer_the_terminal():
    twice = pd.DataFrame({"series": "a\x1b[2J", "time": 1, "actual": 1, "forecast": [1, 2]})
    with pytest.raises(InputError) as caught:
        mae(twice)
    assert "a\\x1b[2J" in str(caught.value)


@pytest.fixture(scope="module")
def s3():
    """A client, and what gives the address of a key. Keys, region and endpoint are explicit, so none is looked up."""
    import boto3
    from moto.server import ThreadedMotoServer

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
        server.start()
        host = "{}:{}".format(*server.get_host_and_port())
        keys = {"aws_access_key_id": "tester", "aws_secret_access_key": "hunter2", "region_name": "us-east-1"}
        client = boto3.client("s3", endpoint_url=f"http://{host}", **keys)
        client.create_bucket(Bucket="lake")
        yield (
            client,
            lambda key: f"s3://tester:hunter2@lake/{key}?region=us-east-1&scheme=http&endpoint_override={host}",
        )
        server.stop()


def test_days_globs_and_signed_urls_on_s3(s3):
    client, address = s3
    for day in range(1, 10):
        body = pd.DataFrame({"actual": [0], "forecast": [day]}).to_parquet()
        client.put_object(Bucket="lake", Key=f"f/date=2024-03-0{day}/part", Body=body[: -9 if day == 6 else None])
    source = open_source(address("f/"), Options())
    window = Window("date", datetime(2024, 3, 5), datetime(2024, 3, 5))
    assert source.read({"date": Kind.TIME, "forecast": Kind.NUMBER}, window)["forecast"].to_pylist() == [4, 5]
    assert mae(address("f/date=2024-03-0[1-3]/*")) == 2
    assert mae(client.generate_presigned_url("get_object", {"Bucket": "lake", "Key": "f/date=2024-03-04/part"})) == 4
    with pytest.raises(InputError, match=r"Cannot read s3://lake/f/date=2024-03-06/part: .* complete"):
        mae(address("f"))
    with pytest.raises(InputError, match=r"No table file is found at s3://lake/g\. "):
        mae(address("g"))


def test_compressed_text_and_workbooks_on_s3(s3):
    client, address = s3
    FRAME.to_excel(book := io.BytesIO(), index=False)
    for key, body in {"t.csv.gz": gzip.compress(CSV), "t.xlsx": book.getvalue()}.items():
        client.put_object(Bucket="lake", Key=key, Body=body)
        assert mae(address(key)) == 2


def test_a_partition_of_a_delta_table_on_s3(s3, tmp_path):
    from deltalake import write_deltalake

    client, address = s3
    for frame in (FRAME.assign(forecast=100), FRAME):
        write_deltalake(tmp_path, frame, partition_by=["time"], mode="overwrite")
    for file in filter(lambda path: path.is_file(), tmp_path.rglob("*")):
        client.put_object(Bucket="lake", Key=f"d/{file.relative_to(tmp_path)}", Body=file.read_bytes())
    assert (mae(address("d")), mae(address("d/time=2"))) == (2, 3)


def test_a_refusal_by_s3_is_not_a_missing_file(s3, monkeypatch):
    from moto import settings

    client, address = s3
    client.put_object(Bucket="lake", Key="closed.csv", Body=CSV)
    monkeypatch.setattr(settings, "INITIAL_NO_AUTH_ACTION_COUNT", 0)
    with pytest.raises(InputError, match="Access to s3://lake/closed.csv is refused") as caught:
        mae(address("closed.csv"))
    assert not worth_retrying(caught.value)
