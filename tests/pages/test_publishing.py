"""What the daily job shows in the registry, in a version's trend and in an alert's own run."""

import re
import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime
from pathlib import Path

import pytest

from aheadscore.daily import job
from aheadscore.daily.config import load_config
from aheadscore.tracking.paragraphs import DESCRIPTION, END, START, UNSEEN_START, as_text, with_paragraph
from tests.support.fleet import register
from tests.support.incident import BROKEN, FIRST_BAD, MODEL, OWN_WORDS, Incident
from tests.support.pages import drawn
from tests.support.stores import using_store


@pytest.fixture
def client(tmp_path):
    with using_store(tmp_path) as client:
        yield client


def health(incident):
    return tuple(incident.version.tags.get(f"aheadscore.{name}") for name in ("health", "last_day"))


def trend_of(incident):
    """The one trend run's id, and its MAE by day."""
    (run,) = incident.tagged("trend")
    assert (run.data.tags["aheadscore.trend"], run.info.status) == (MODEL, "FINISHED")
    points = sorted(incident.client.get_metric_history(run.info.run_id, "daily/mae"), key=lambda point: point.step)
    days = [datetime.fromtimestamp(point.timestamp / 1000, UTC).date() for point in points]
    assert [point.step for point in points] == [(day - date(1970, 1, 1)).days for day in sorted(set(days))]
    return run.info.run_id, {str(day): point.value for day, point in zip(days, points, strict=True)}


def recorded(incident):
    runs = (run.data for run in incident.tagged("day") if "outOfSample/all/mae" in run.data.metrics)
    return {run.tags["aheadscore.day"]: run.metrics["outOfSample/all/mae"] for run in runs}


def contents(folder):
    with closing(sqlite3.connect(folder / "mlflow.db")) as database:
        return list(database.iterdump())


@pytest.mark.slow
def test_the_registry_follows_a_version_through_its_states(client, tmp_path):
    incident = Incident(client, tmp_path, model={"lookback": 2})
    incident.forecasts = incident.forecasts[incident.forecasts["time"] >= "2024-03-08"]
    incident.run(8, late=1)
    assert health(incident) == ("waiting", None)

    incident.run(11)
    assert health(incident) == ("ok", "2024-03-11")
    assert incident.version.tags["aheadscore.url"].count("report.html") == 1
    assert f"MAE {recorded(incident)['2024-03-11']:.3f}" in incident.version.description

    client.update_model_version(MODEL, "1", incident.version.description + "\n\nAdded later.")
    alerts = incident.run(12)["models"][0]["alerts"]
    assert health(incident) == ("alert", "2024-03-12")
    assert incident.version.tags["aheadscore.url"] == alerts[0]["url"]
    before, ours, after = re.split(f"{UNSEEN_START}|{END}", incident.version.description)
    assert (before, after) == (f"{OWN_WORDS}\n\nALERT", "\n\nAdded later.")
    assert BROKEN in ours and alerts[0]["url"] in ours

    incident.run(10)
    assert health(incident) == ("alert", "2024-03-12"), "a job for an earlier day leaves the latest state"

    incident.forecasts = incident.forecasts.drop(columns="time").drop(columns="origin")
    assert MODEL in incident.run(13)["failures"]
    assert health(incident) == ("failed", "2024-03-12")
    assert "is known to be the time" in incident.version.description


@pytest.mark.slow
def test_a_version_that_is_no_longer_deployed_shows_only_its_owners_words(client, tmp_path):
    incident = Incident(client, tmp_path, model={"lookback": 0})
    incident.run(5)
    register(client, MODEL, "champion")
    incident.run(6)
    assert (incident.version.tags, incident.version.description) == ({}, OWN_WORDS)


def test_a_named_model_that_loses_its_last_alias_does_not_stay_healthy(client, tmp_path):
    incident = Incident(client, tmp_path, model={"lookback": 0})
    incident.run(5)
    client.delete_registered_model_alias(MODEL, "champion")
    path = tmp_path / "aheadscore.yaml"
    path.write_text(path.read_text().replace("'*'", MODEL))
    assert MODEL in job.run(load_config(path), date(2024, 3, 6))["failures"]
    assert (incident.version.tags, incident.version.description) == ({}, OWN_WORDS)


def test_the_registry_can_be_left_alone(client, tmp_path):
    incident = Incident(client, tmp_path, registry=False, model={"lookback": 0})
    incident.run(5)
    assert (incident.version.tags, incident.version.description) == ({}, OWN_WORDS)
    assert list(trend_of(incident)[1]) == ["2024-03-05"]


def test_a_registry_that_refuses_is_only_a_note(client, tmp_path):
    incident = Incident(client, tmp_path, model={"lookback": 0})
    with closing(sqlite3.connect(tmp_path / "mlflow.db")) as database:
        database.execute("create trigger no before update on model_versions begin select raise(abort, 'no'); end")
    summary = incident.run(5)
    assert summary["failures"] == {}
    assert any(
        "The registry does not show all of the health of version 1" in note for note in summary["models"][0]["notes"]
    )


def test_a_full_description_is_kept_whole(client, tmp_path):
    incident = Incident(client, tmp_path, model={"lookback": 0})
    client.update_model_version(MODEL, "1", "x" * 4_990)
    notes = incident.run(5)["models"][0]["notes"]
    assert (incident.version.description, health(incident)[0]) == ("x" * 4_990, "ok")
    assert any("leaves no room" in note for note in notes)


@pytest.mark.slow
def test_a_trend_grows_by_new_days_and_is_replaced_by_a_revision(client, tmp_path):
    incident = Incident(client, tmp_path, model={"lookback": 2})
    incident.run(5, late=1)
    first, _ = trend_of(incident)
    incident.run(6, late=1)
    assert trend_of(incident) == (first, recorded(incident))
    assert list(trend_of(incident)[1]) == ["2024-03-03", "2024-03-04", "2024-03-05"]

    stored = contents(tmp_path)
    incident.run(6, late=1)
    assert [line for line in contents(tmp_path) if line not in stored] == []

    incident.run(7, revised=5)
    second, points = trend_of(incident)
    assert second != first and points == recorded(incident) and len(points) == 5
    assert second in incident.version.description
    replaced = client.get_run(first)
    assert replaced.info.run_name.startswith("Replaced") and second in replaced.data.tags[DESCRIPTION]

    client.delete_run(second)
    incident.run(7, revised=5)
    assert trend_of(incident)[1] == points


def test_an_alerts_link_states_it_after_its_days_run_was_replaced_and_it_has_ended(client, tmp_path, show):
    incident = Incident(client, tmp_path, last_bad="2024-03-13", model={"lookback": 3})
    alert = incident.run(13, first=9, late=1)["models"][0]["alerts"][0]
    run_id, artifact = re.search(r"/runs/(\w+)/artifacts/([^?]+)", alert["url"]).groups()

    def page():
        assert client.get_run(run_id).info.lifecycle_stage == "active"
        return show(Path(client.download_artifacts(run_id, artifact, ".")).read_text(encoding="utf-8"))

    assert page().locator(".scope").inner_text() == f"Open since {FIRST_BAD}"
    assert alert["finding"] in page().locator("#verdict").inner_text()
    assert BROKEN in client.get_run(run_id).data.tags[DESCRIPTION]
    assert any(alert["url"] in run.data.tags.get(DESCRIPTION, "") for run in incident.tagged("day"))

    incident.run(14, revised=12)
    incident.run(20, first=15, revised=12)
    (revised,) = (run for run in incident.tagged("day") if run.data.tags["aheadscore.day"] == str(FIRST_BAD))
    assert alert["url"] in revised.data.tags[DESCRIPTION]
    later = page()
    assert later.locator(".scope").inner_text().startswith("Resolved on 2024-03-1")
    assert later.locator("#trend text.onset").text_content() == "since 12 Mar 2024"
    assert later.locator(".blamed h2").first.inner_text() == f"To blame: {BROKEN}"
    errors = drawn(later.locator(".blamed figure", has_text="by day").first)
    assert [error > 10_000 for error in errors] == [day in (12, 13) for day in range(6, 20)]


@pytest.mark.slow
def test_a_backfill_gives_an_alert_that_is_long_over_its_whole_page(client, tmp_path):
    incident = Incident(client, tmp_path, last_bad="2024-03-12", model={"lookback": 0})
    assert incident.run(23, first=11)["alerts"] == []
    pages = [
        Path(client.download_artifacts(run.info.run_id, "alert.html", ".")).read_text()
        for run in incident.tagged("alert")
    ]
    assert pages and all("Resolved on" in page and f"To blame: <bdi>{BROKEN}" in page for page in pages)


@pytest.mark.parametrize("own", ["", "Mine.", "Mine.\n", f"Half a mark: {START} and mine.", f"{END} mine"])
def test_our_paragraph_comes_and_goes_without_touching_the_users_text(own):
    twice = with_paragraph(with_paragraph(own, "first", state="ok"), r"second \1", state="alert")
    assert twice == with_paragraph(own, r"second \1", state="alert") and twice.startswith(own)
    assert with_paragraph(twice) == with_paragraph(with_paragraph(own, "above", first=True)) == own


def test_a_paragraph_of_an_earlier_release_gives_way_to_one_that_starts_with_plain_words():
    ours = with_paragraph(f"Healthy {START}in production.\n\n{END}\n\nMine.", "in production.", state="ok")
    assert ours == f"No alert{UNSEEN_START} in production.\n\n{END}\n\nMine."


def test_a_name_cannot_end_our_paragraph_or_become_markup():
    assert as_text(f"a_b {END}\n[x](y) *z*") == r"a_b &lt;!-- /aheadscore --> \[x\](y) \*z\*"
