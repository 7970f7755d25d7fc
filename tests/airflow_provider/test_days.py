from datetime import date, datetime
from types import SimpleNamespace

import pytest

from aheadscore import InputError
from aheadscore_airflow.days import config_timezone, days_of
from aheadscore_airflow.operators import batches

NO_DAYS = {"day": None, "last_day": None}


def run(run_after="2024-03-20T00:00Z", interval_end=None, logical_date=None, **conf):
    """A run with a logical date is a manual one."""
    return SimpleNamespace(
        run_type="manual" if logical_date else "scheduled",
        run_after=datetime.fromisoformat(run_after),
        data_interval_end=interval_end and datetime.fromisoformat(interval_end),
        logical_date=logical_date and datetime.fromisoformat(logical_date),
        conf=conf,
    )


@pytest.mark.parametrize(
    ("dag_run", "zone", "day"),
    [
        (run(interval_end="2024-03-06T06:00-05:00"), "America/New_York", date(2024, 3, 5)),
        (run(interval_end="2024-03-05T17:00Z"), "Pacific/Auckland", date(2024, 3, 5)),  # 06:00 on the 6th there
        (run(interval_end="2024-03-06T00:00Z"), "UTC", date(2024, 3, 5)),
        (run(interval_end="2024-03-11T00:30-04:00"), "America/New_York", date(2024, 3, 10)),  # a 23-hour day
        (run("2024-03-07T02:00Z"), "America/New_York", date(2024, 3, 5)),  # no interval, and still the 6th there
        (run(interval_end="2024-03-06T06:00Z", day="2023-12-31"), "UTC", date(2023, 12, 31)),
        (run(interval_end="2024-03-20T00:00Z", logical_date="2024-03-06T09:00Z"), "UTC", date(2024, 3, 5)),
        (run(logical_date="2024-03-06T01:00Z"), "America/New_York", date(2024, 3, 4)),  # the evening of the 5th there
        *[(run(logical_date="2024-03-06T00:00Z"), zone, date(2024, 3, 5)) for zone in ("America/Lima", "Asia/Tokyo")],
    ],
)
def test_a_run_scores_the_day_given_or_the_last_complete_local_one(dag_run, zone, day):
    assert days_of(dag_run, NO_DAYS, zone) == (day, day)


def test_a_run_that_names_no_day_stops_where_the_data_is_said_to_end(monkeypatch):
    monkeypatch.setenv("AHEADSCORE_LAST_DAY", "2013-11-12")
    assert days_of(run(logical_date="2024-03-06T09:00Z"), NO_DAYS, "UTC") == (date(2013, 11, 12),) * 2
    assert days_of(run(interval_end="2013-10-29T06:00Z"), NO_DAYS, "UTC") == (date(2013, 10, 28),) * 2
    assert days_of(run(day="2013-11-20"), NO_DAYS, "UTC") == (date(2013, 11, 20),) * 2


def test_a_range_of_days():
    assert days_of(run(last_day="2024-03-09"), {"day": "2024-03-01"}, "UTC") == (date(2024, 3, 1), date(2024, 3, 9))


@pytest.mark.parametrize(
    ("conf", "message"),
    [
        ({"day": "01/02/2024"}, "YYYY-MM-DD"),
        ({"day": "2999-01-01"}, "2999-01-01"),
        ({"day": "2024-03-01", "last_day": "2999-01-01"}, "2999-01-01"),
        ({"logical_date": "2999-01-02T00:00Z"}, "2999-01-01"),
        ({"last_day": "2024-03-01"}, "first day of the range"),
        ({"day": "2024-03-02", "last_day": "2024-03-01"}, "first day of the range"),
    ],
)
def test_days_that_make_no_sense_are_refused(conf, message):
    with pytest.raises(InputError, match=message):
        days_of(run(**conf), NO_DAYS, "UTC")


@pytest.mark.parametrize("content", [None, b"models: [", b"- a list", b"timezone: Mars/Olympus", b"\xff\xfe\x00"])
def test_an_unreadable_config_is_scheduled_in_utc_with_a_warning(tmp_path, caplog, content):
    if content:
        (tmp_path / "config.yaml").write_bytes(content)
    assert config_timezone(tmp_path / "config.yaml") == "UTC"
    assert "Scheduling in UTC" in caplog.text


@pytest.mark.parametrize("count", [1, 1024, 1025, 5000])
def test_each_model_is_in_one_batch_and_airflow_can_map_over_them(count):
    names = [f"{number:0100}" for number in range(count)]
    dealt = batches([{"model": name} for name in names], 1024)
    assert len(dealt) == min(count, 1024)
    assert sorted(item["model"] for batch in dealt for item in batch["items"]) == names
    assert max(len(batch["items"]) for batch in dealt) == -(-count // 1024)
    assert all(batch["label"].startswith(batch["items"][0]["model"]) and len(batch["label"]) <= 250 for batch in dealt)
