"""What a message may show, and what it may advise."""

import pickle

import pytest

from aheadscore.errors import InputError, TemporaryError, describe, did_you_mean, worth_retrying
from aheadscore.read.stored import Unreachable
from aheadscore.scrubbing import scrub


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("403, url='http://u:hunter2@host/f.csv'", "403, url='http://host/f.csv'"),
        ("at sql:postgresql://u:hunter2@db:5432/x.", "at sql:postgresql://db:5432/x."),
        ("postgresql://u:hun@ter/2#@db/x", "postgresql://db/x"),
        ("postgresql://u:hunter 2?@db/x", "postgresql://db/x"),
        ("postgresql://u:123/hunter2@db/x", "postgresql://db/x"),
        ("redis://:hunter2@db", "redis://db"),
        ("https://hunter2@host/f.csv and a@b.org", "https://host/f.csv and a@b.org"),
        ("at u:hunter2@db/x", "at db/x"),
        (
            "Read https://b.s3.test/f.csv?X-Amz-Credential=a%2F&X-Amz-Signature=f00: 403.",
            "Read https://b.s3.test/f.csv: 403.",
        ),
        ("with url: /f.csv?sv=1&sig=hunter2 (Caused by", "with url: /f.csv (Caused by"),
        ("https://host:8443/f.csv?user=a@b.org&sig=hunter2", "https://host:8443/f.csv"),
        ("https://host/f.csv?hunter2hunter2hunter2", "https://host/f.csv"),
        ("jdbc:sqlserver://db;user=u;password=hunter2;x=1", "jdbc:sqlserver://db;user=u;password=***;x=1"),
        ("Driver=x;PWD={hunter;2};UID=u", "Driver=x;PWD=***;UID=u"),
        ("host=db password = 'hunter 2' user=u", "host=db password = *** user=u"),
        ("{'private_key': 'hunter2', 'role': 'r'}", "{'private_key': ***, 'role': 'r'}"),
        ("Authorization: Bearer hunter2", "Authorization: Bearer ***"),
        ("series \x1b[2Ja\x07\x9b\r", "series \\x1b[2Ja\\x07\\x9b\\r"),
    ],
)
def test_secrets_and_terminal_codes_are_taken_out(text, shown):
    assert scrub(text) == scrub(shown) == shown


@pytest.mark.parametrize(
    "text",
    [
        "http://mlflow:5000/#/experiments/1/runs?workflowType=machine_learning&workspace=team for a@b.org",
        "models:/load@champion",
        r"C:\Users\a@b\f.csv",
        "s3://bucket/day=2024-03-0?/a@b.csv",
        "Did you mean 'season'? Pass season=7.\n\tZürich, 2024-03-01 10:00",
        "Check the token, or the user name and password.",
    ],
)
def test_other_text_is_left_alone(text):
    assert scrub(text) == text


def test_known_secrets_are_hidden_wherever_they_stand(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "t0k.en")
    assert scrub("refused t0k.en and 'pg', says pgbouncer", "pg", None) == "refused *** and '***', says pgbouncer"


@pytest.mark.parametrize("kind", [InputError, TemporaryError, Unreachable])
def test_our_errors_never_hold_a_secret(kind):
    error = pickle.loads(pickle.dumps(kind("Cannot read http://u:hunter2@host/f.csv.")))
    assert error.args == (describe(error),) == ("Cannot read http://host/f.csv.",)
    assert worth_retrying(error) == (kind is not InputError)


def test_another_library_s_error_is_named_and_scrubbed():
    assert describe(RuntimeError("no http://u:hunter2@host")) == "RuntimeError: no http://host"


OPTIONS = ["series_col", "time_col", "timezone", "season", "freq", "level", "mae", "mase", "draw_col"]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("seson", "season"), ("Time-Zone", "timezone"), ("time", "time_col"), ("frequency", "freq"), ("mea", "mae")],
)
def test_a_slip_is_put_right(typed, meant):
    assert did_you_mean(typed, OPTIONS) == f" Did you mean {meant!r}?"


@pytest.mark.parametrize("typed", ["horizon", "model_col", "item_col", "date_col", "level_col", "", 7])
def test_another_word_gets_no_advice(typed):
    assert did_you_mean(typed, OPTIONS) == ""
