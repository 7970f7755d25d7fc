"""Each message reaches each receiver once, and nothing else learns where it went."""

import json
import logging
import re
from datetime import date

import pytest

from aheadscore.daily.alerts import Episode, Fault
from aheadscore.daily.messages import about_alert, about_failure
from aheadscore.tracking import outbox
from tests.support.faults import processes, start_job
from tests.support.fleet import issued, readings, register, write_config
from tests.support.receivers import SECRET, mail_server, webhook

ACTUALS = readings("2024-02-25", "2024-03-31", freq="12h", series=["a"])
GOOD = issued(ACTUALS, horizon=2, every=2, error=0.1)
ONLY_THE_LIMIT = {"limits": [{"metric": "mae", "max": 3}], "disable": ["record", "naive", "bias", "units", "shifted"]}


@pytest.fixture
def hook(client, monkeypatch):
    register(client, "load", "champion", created="2024-01-01")
    with webhook() as hook:
        monkeypatch.setenv("TEAM", hook.url)
        yield hook


@pytest.fixture
def configure(tmp_path):
    """A config whose forecasts are far too high on some days of March."""

    def call(first=2, last=31, forecasts=GOOD, **top):
        bad = forecasts.assign(forecast=GOOD["forecast"] + 30 * GOOD["time"].dt.date.between(march(first), march(last)))
        return write_config(
            tmp_path, bad, ACTUALS, **{"lookback": 0, "alerts": ONLY_THE_LIMIT, "notify": "TEAM", **top}
        )

    return call


def march(day):
    return date(2024, 3, day)


def headings(hook):
    return [message["title"].partition(":")[0] for message in hook.messages]


@pytest.mark.slow
def test_a_fault_of_three_weeks_is_told_once_at_each_turn(hook, configure, daily, monkeypatch):
    with mail_server() as mail:
        monkeypatch.setenv("MAIL", mail.url)
        path, sent_on = configure(2, 22, notify=["TEAM", "MAIL"]), []
        for day in (1, 2, 2, 3, 8, 9, 9, 2, 10, 16, 22, 23, 23, 24):
            daily(path, march(day))
            sent_on += [day] * (len(hook.messages) - len(sent_on))
    assert sent_on == [2, 9, 16, 23]
    assert headings(hook) == ["Alert", "Still open", "Still open", "Resolved"]
    assert [one["Subject"] for one in mail.messages] == [one["title"] for one in hook.messages]
    for part in ("load version 1", "since 2024-03-02", "Check that day's report", "/artifacts/alert.html"):
        assert part in hook.messages[0]["message"]
    assert "Resolved on 2024-03-23" in hook.messages[-1]["message"]


def test_a_receiver_that_is_down_gets_it_from_the_next_job(hook, configure, daily, caplog, tmp_path):
    caplog.set_level(logging.DEBUG)
    path, hook.status = configure(), 500
    outputs = [daily(path, march(day)) for day in (2, 3)]
    assert [(code, "NOT DELIVERED TEAM" in text) for code, text in outputs] == [(1, True)] * 2
    hook.status = 200
    assert [daily(path, march(day))[0] for day in (4, 4)] == [0, 0]
    assert headings(hook) == ["Alert"]
    stored = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()).decode(errors="ignore")
    assert "aheadscore.sent." in stored
    assert SECRET not in stored + caplog.text + str(outputs)


@pytest.mark.parametrize(("url", "words"), [("", "variable TEAM"), (f"slick://{SECRET}/x", "URL that Apprise knows")])
def test_a_receiver_that_cannot_work_is_found_before_any_alert(hook, configure, command, monkeypatch, url, words):
    monkeypatch.setenv("TEAM", url)
    for step in ("check", "daily"):
        code, out, err = command(step, "--config", configure(), "--day", march(1))
        assert code == 1 and words in err and SECRET not in out + err


def test_a_url_in_the_config_is_refused_and_not_shown(hook, configure, daily):
    code, text = daily(configure(notify=[hook.url]), march(2))
    assert code == 2 and "not the URL" in text and SECRET not in text


def test_a_backfill_tells_only_of_what_is_open_on_its_last_day(hook, configure, command):
    command("daily", "--config", configure(2, 3), "--from", march(1), "--to", march(4))
    assert hook.messages == []
    command("daily", "--config", configure(5, 9), "--from", march(5), "--to", march(6))
    assert headings(hook) == ["Alert"]


def test_an_alert_that_was_over_before_any_job_saw_it_is_one_message(hook, configure, daily):
    for day in (1, 4, 5):
        daily(configure(2, 2), march(day))
    assert headings(hook) == ["Already over"]


def test_a_new_receiver_hears_of_an_old_alert_at_its_next_turn(hook, configure, daily):
    daily(configure(notify=[]), march(2))
    daily(configure(), march(3))
    assert hook.messages == []
    daily(configure(alerts={**ONLY_THE_LIMIT, "limits": []}), march(4))
    assert headings(hook) == ["Closed"] and "its rule was switched off" in hook.messages[0]["message"]


def test_a_model_that_begins_to_fail_is_told_of_once_each_time(hook, configure, daily):
    unreadable = GOOD.drop(columns=["time", "origin"])
    for day, forecasts in [(1, unreadable), (2, unreadable), (3, GOOD), (1, unreadable), (4, unreadable), (3, GOOD)]:
        daily(configure(31, 31, forecasts), march(day))
    assert headings(hook) == ["Failed"] * 2
    assert "2024-03-04" in hook.messages[1]["message"]


def test_a_muted_alert_is_silent_until_its_day_and_a_new_one_is_not(hook, configure, daily, command):
    path = configure()
    daily(path, march(2))
    assert command("mute", "load", "--config", path, "--until", march(10))[0] == 0
    assert [daily(path, march(day))[0] for day in (2, 9)] == [0, 0]
    assert headings(hook) == ["Alert"]
    stricter = {**ONLY_THE_LIMIT, "limits": [*ONLY_THE_LIMIT["limits"], {"metric": "rmse", "max": 3}]}
    assert [daily(configure(alerts=stricter), march(day))[0] for day in (10, 11, 12)] == [1, 1, 0]
    assert headings(hook) == ["Alert", "Alert", "Still open"]
    assert ["RMSE" in message["title"] for message in hook.messages] == [False, True, False]


@pytest.mark.slow
def test_after_a_kill_while_telling_no_message_is_lost(hook, configure, daily, monkeypatch):
    monkeypatch.setattr(outbox, "LONGEST_SENDING", 0)
    path = configure()
    daily(path, march(1))
    process = start_job(path, march(2), environment={"TEAM": hook.url})
    hook.status, hook.on_message = 500, process.kill
    process.join()
    assert (process.exitcode, hook.messages) == (-9, [])
    hook.status, hook.on_message = 200, lambda: None
    daily(path, march(3))
    assert headings(hook) == ["Alert"]


@pytest.mark.slow
def test_jobs_that_race_send_one_message(hook, configure, daily):
    path, hook.status = configure(), 500
    daily(path, march(2))
    barrier, hook.status = processes().Barrier(3), 200
    jobs = [start_job(path, march(2), barrier=barrier, environment={"TEAM": hook.url}) for _ in range(3)]
    assert [(job.join(), job.exitcode)[1] for job in jobs] == [0, 0, 0]
    assert headings(hook) == ["Alert"]


@pytest.mark.parametrize(
    "name", ["<!channel>", "@everyone", "<@U123>", "<at>all</at>", "[x](https://x.example)", "&lt;"]
)
def test_a_users_text_mentions_nobody_and_links_nowhere(name):
    fault = Fault(
        rule="dead", metric="rows", value=0, reference=1, since=march(2), series=(name,), finding=f"{name} is 0"
    )
    episode = Episode(id="a", version="1", fault=fault, opened=march(2), latest=march(2), seen=march(2))
    model = f"{name}\nBcc: them"
    for message in (about_alert(model, episode, march(2), None, False), about_failure(model, march(2), name, "")):
        text = f"{message.title} {message.body}"
        assert not re.search(r"[@<][\w!@/]|\]\(|://|&\w+;", text) and "\n" not in message.title
        assert name in text.replace("\N{ZERO WIDTH SPACE}", "")


def test_the_job_prints_its_result_as_json(hook, configure, command):
    code, out, _ = command("daily", "--config", configure(), "--day", march(2), "--json")
    result = json.loads(out)
    assert (code, result["day"], result["states"], result["undelivered"]) == (1, "2024-03-02", {"load": "alert"}, [])
    (model,) = result["models"]
    assert model["runs"][0]["metrics"]["mae"] == pytest.approx(30, abs=0.5)
    assert [(alert["rule"], alert["notify"], alert["muted"]) for alert in model["alerts"]] == [("limit", True, None)]


@pytest.mark.parametrize(("metric", "shown"), [("mae", "MAE"), ("kWhCost", "kWhCost")])
def test_a_message_spells_a_metric_alike_in_its_title_and_its_body(metric, shown):
    fault = Fault(rule="limit", metric=metric, value=4, reference=3, since=march(2), finding=f"{metric} is 4")
    episode = Episode(id="a", version="1", fault=fault, opened=march(2), latest=march(2), seen=march(2))
    message = about_alert("load", episode, march(2), None, False)
    assert message.title.endswith(f"{shown} is 4") and message.body.startswith(f"{shown} is 4.")
