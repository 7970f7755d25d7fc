"""The terminal, the fleet page, the alert's page and the registry agree on a model's state, however it came about."""

import re
from datetime import date
from pathlib import Path

import pytest

from aheadscore.daily import job
from aheadscore.daily.config import load_config
from aheadscore.daily.ledger import LedgerRun
from aheadscore.daily.watched import watched_models
from aheadscore.tracking.paragraphs import DESCRIPTION
from aheadscore.tracking.server import reach
from tests.support.fleet import issued, readings, register, write_config

pytestmark = pytest.mark.slow
ACTUALS = readings("2024-02-20", "2024-03-20", freq="6h")
GOOD = issued(ACTUALS, horizon=4, every=4)
BAD = GOOD.assign(forecast=GOOD["forecast"] + 30)
UNREADABLE = GOOD.drop(columns=["time", "origin"])
LIMIT = {"limits": [{"metric": "mae", "max": 3}]}
ONLY_LIMIT = LIMIT | {"disable": ["record", "naive", "bias"]}


class Places:
    """Runs the job for the model `load`, and reads what each place then says."""

    def __init__(self, client, folder, command):
        self.client, self.folder, self.command = client, folder, command
        register(client, "load", "champion", created="2024-01-01")

    def run(self, day, forecasts, actuals=ACTUALS, **top):
        self.config = write_config(self.folder, forecasts, actuals, **{"lookback": 0, "alerts": LIMIT, **top})
        self.day = date(2024, 3, day) if isinstance(day, int) else day
        self.code, out, err = self.command("daily", "--config", self.config, "--day", self.day)
        self.terminal = out + err

    def _run_of(self, experiment, condition):
        (run,) = self.client.search_runs([self.client.get_experiment_by_name(experiment).experiment_id], condition)
        return run

    def _page(self, run, name):
        return Path(self.client.download_artifacts(run.info.run_id, name, self.folder)).read_text(encoding="utf-8")

    @property
    def fleet_run(self):
        return self._run_of("aheadscore", f"tags.`aheadscore.fleet` = '{self.day}'")

    @property
    def fleet(self):
        return self._page(self.fleet_run, "fleet.html")

    @property
    def newest_fleet(self):
        return self._page(self._run_of("aheadscore", "tags.`aheadscore.newest` = 'fleet'"), "fleet.html")

    @property
    def alert(self):
        return self._page(self._run_of("aheadscore/load", "tags.`aheadscore.alert` LIKE '%'"), "alert.html")

    @property
    def version(self):
        return self.client.get_model_version("load", "1")

    def agree(self, state, status, words):
        """On the model's state, its status on the fleet page, and what has become of its one alert."""
        assert self.version.tags.get("aheadscore.health") == state
        assert re.search(rf">load</a></bdi><span class=.status \w+.>.*?{status}</span>", self.fleet, re.DOTALL)
        assert words in self.alert
        is_open = words.startswith("Open")
        assert bool(re.search("^(ALERT|OPEN|MUTED) load", self.terminal, re.MULTILINE)) == is_open
        assert ("Open the alert" in (self.version.description or "")) == is_open
        assert bool(re.search('class="alert">Version 1', self.fleet)) == is_open
        assert is_open or (words in self.terminal and words in self.fleet)
        assert ("FAILED load" in self.terminal) == (state == "failed")
        assert ("Good again" in self.alert) == words.startswith("Resolved")
        summary = job.run(load_config(self.config), self.day)
        assert summary["states"].get("load") == state, "which is what Airflow's summary gives"
        assert self.watched.get("load") == (state and (state, is_open)), "which is what the live pages give"

    @property
    def watched(self):
        with reach() as server:
            return {one.model: (one.state, bool(one.alerts)) for one in watched_models(server)}


@pytest.fixture
def places(client, tmp_path, command):
    places = Places(client, tmp_path, command)
    places.run(10, BAD)
    return places


def test_an_alert_that_opens_and_is_resolved(places):
    places.agree("alert", "Alert", "Open since 2024-03-10")
    places.run(11, GOOD)
    places.agree("ok", "Scored", "Resolved on 2024-03-11")
    assert places.version.description.startswith("No alert")


@pytest.mark.parametrize("day", [10, 11])
def test_a_failure_and_an_open_alert_both_show(places, day):
    places.run(day, UNREADABLE)
    places.agree("failed", "Failed", "Open since 2024-03-10")


def test_a_limit_that_is_removed_closes_its_alert(places):
    places.run(11, BAD, alerts={})
    places.agree("ok", "Scored", "Closed on 2024-03-11, as its rule was switched off")


def test_a_model_that_is_ignored_has_its_alert_closed(places, client):
    register(client, "price", "champion", created="2024-01-01")
    places.run(11, GOOD, ignore="load")
    places.agree(None, "Not watched", "Closed on 2024-03-11, as the job no longer watches the model")


def test_a_model_that_loses_its_last_alias_has_its_alert_closed(places, client):
    register(client, "price", "champion", created="2024-01-01")
    client.delete_registered_model_alias("load", "champion")
    places.run(11, GOOD)
    places.agree(None, "Not watched", "Closed on 2024-03-11, as its version was retired")


def test_an_acceptance_survives_a_job_that_runs_at_the_same_moment(places, command, monkeypatch):
    write = LedgerRun.write

    with monkeypatch.context() as patch:
        patch.setattr(
            LedgerRun, "write", lambda kept: (command("accept", "load", "--config", places.config), write(kept))
        )
        places.run(11, BAD)
    places.run(12, BAD)
    places.agree("ok", "Scored", "Closed on 2024-03-12, as it was accepted")
    assert places.code == 0 and "no open alert" in command("accept", "load", "--config", places.config)[1]


def test_a_mute_shows_everywhere_at_once_and_ends_on_its_day(places, command):
    code, out, _ = command("mute", "load", "--config", places.config, "--until", "2024-03-11", "--reason", "<b>Meter")
    assert code == 0 and out.startswith("MUTED load version 1")

    def shown():
        texts = places.fleet, places.newest_fleet, places.alert, places.version.description
        return {"Muted until 2024-03-11: &lt;b" in text for text in texts}

    assert shown() == {True}
    places.run(11, BAD, alerts=ONLY_LIMIT)
    places.agree("alert", "Alert", "Open since 2024-03-10")
    assert (shown(), places.code) == ({True}, 0) and "Muted until 2024-03-11: <b>Meter" in places.terminal
    places.run(12, BAD, alerts=ONLY_LIMIT)
    assert shown() == {False}
    code, _, err = command("mute", "load", "--config", places.config, "--until", "2023-03-31")
    assert code == 2 and "already run for 2024-03-12" in err


def test_a_mute_survives_a_job_that_runs_at_the_same_moment(places, command, monkeypatch):
    write, mute = LedgerRun.write, ("mute", "load", "--config", places.config, "--until", "2024-03-18")
    with monkeypatch.context() as patch:
        patch.setattr(LedgerRun, "write", lambda kept: (command(*mute), write(kept)))
        places.run(11, BAD, alerts=ONLY_LIMIT)
    places.run(17, BAD, alerts=ONLY_LIMIT)
    assert places.code == 0 and "Muted until 2024-03-18" in places.version.description


def test_one_address_shows_the_newest_day(places):
    addresses = set()
    for day in (11, 9):
        places.run(day, GOOD)
        addresses |= set(re.findall(r"Always the newest day: (\S+)", places.terminal))
        assert "11 Mar 2024</title>" in places.newest_fleet.replace(" · Fleet", "")
    assert len(addresses) == 1


def test_two_configs_with_one_fleet_experiment_leave_each_others_alerts_alone(places, client, tmp_path):
    register(client, "price", "champion", created="2024-01-01")
    (tmp_path / "other").mkdir()
    job.run(load_config(write_config(tmp_path / "other", GOOD, ACTUALS, lookback=0, ignore="load")), date(2024, 3, 11))
    assert places.watched == {"load": ("alert", True), "price": ("ok", False)}


def test_a_model_with_no_alert_shows_no_health_once_it_is_ignored(places, client):
    register(client, "price", "champion", created="2024-01-01")
    places.run(11, GOOD)
    places.run(12, GOOD, ignore="price")
    price = client.get_model_version("price", "1")
    assert (price.tags, price.description or "", places.watched) == ({}, "", {"load": ("ok", False)})


def test_a_copy_of_a_version_names_its_original_until_the_job_clears_it(places, client):
    client.update_model_version("load", "1", f"Ours.\n\n{places.version.description}")
    copy = client.copy_model_version("models:/load/1", "archive")
    assert "load version 1" in copy.description and copy.tags["aheadscore.subject"] == "load version 1"
    places.run(11, BAD)
    copy = client.get_model_version("archive", "1")
    assert (copy.tags, copy.description, places.version.tags["aheadscore.health"]) == ({}, "Ours.", "alert")


def test_the_command_accepts_and_refuses_a_model_with_no_record(places, command):
    code, out, _ = command("accept", "load", "--config", places.config)
    assert code == 0 and out.startswith("ACCEPTED load version 1")
    places.run(10, BAD)
    places.agree("ok", "Scored", "Closed on 2024-03-10, as it was accepted")
    code, _, err = command("accept", "lood", "--config", places.config)
    assert code == 2 and "no record of 'lood'" in err


def test_a_day_with_no_data_keeps_the_last_accuracy_until_an_earlier_day_clears_it(places):
    before = places.version
    places.run(date(2025, 3, 1), BAD)
    assert places.version.tags["aheadscore.health"] == "failed"
    assert all(words in places.version.description for words in ("On 2024-03-10: MAE", "Latest report", "Trend"))
    places.run(10, BAD)
    assert (places.version.tags, places.version.description) == (before.tags, before.description)


def test_an_alert_that_is_over_says_so_and_links_lead_to_the_open_one(client, tmp_path):
    register(client, "load", "champion", created="2024-01-01")
    config = load_config(
        write_config(
            tmp_path,
            GOOD.mask(GOOD["time"].dt.day.isin([9, 11]), BAD, axis=0),
            ACTUALS,
            alerts=LIMIT | {"disable": ["units", "record", "naive"]},
        )
    )
    job.run(config, date(2024, 3, 8))
    (result,) = job.run(config, date(2024, 3, 11))["models"]
    going, over = result["alerts"]
    assert (going["ended"], result["url"]) == (None, going["url"])
    assert over["notify"] and over["text"].startswith("Already over, since 2024-03-10: load version 1")


def test_a_note_in_the_fleet_runs_description_is_kept(places, client):
    run = places.fleet_run
    client.set_tag(run.info.run_id, DESCRIPTION, f"{run.data.tags[DESCRIPTION]}\n\nWe are on it.")
    places.run(10, GOOD, alerts={})
    note = places.fleet_run.data.tags[DESCRIPTION]
    assert note.endswith("We are on it.") and "with no alerts" in note


def test_among_many_series_the_blamed_one_must_be_scored_again(client, tmp_path, command):
    places, actuals = (
        Places(client, tmp_path, command),
        readings("2024-03-01", "2024-03-13", freq="6h", series=list(map("s{}".format, range(60)))),
    )
    table = issued(actuals, horizon=4, every=4)
    table["forecast"] += 900 * ((table["series"] == "s7") & (table["time"].dt.day < 12))
    without = actuals[(actuals["series"] != "s7") | (actuals["time"].dt.day != 11)]
    for day, state in [(10, "alert"), (11, "alert"), (12, "ok")]:
        places.run(day, table, without, alerts=LIMIT | {"disable": ["units"]})
        assert places.version.tags["aheadscore.health"] == state
