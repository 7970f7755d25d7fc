"""A deployed version's health, where people look for it: in its tags and its description in the registry."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from mlflow import MlflowClient

from aheadscore.errors import InputError
from aheadscore.pages.trend import accuracy_words
from aheadscore.tracking.paragraphs import LONGEST, alert_line, as_text, bullets, link, with_paragraph
from aheadscore.tracking.registry import tag_version, version_tags

HEALTH, LAST_DAY, URL, AS_OF = (f"aheadscore.{name}" for name in ("health", "last_day", "url", "as_of"))

Json = Mapping[str, Any]


@dataclass(frozen=True)
class Health:
    tags: Mapping[str, str | None]
    """None removes a tag. One that is not named stays as it is."""
    blocks: Sequence[str] = ()
    """The first follows the word for the state."""

    @classmethod
    def of(cls, result: Json, version: str, report_link: str | None, trend_link: str | None) -> Health:
        """From a model's result of the daily job. `report_link` is that of the version's last day with actuals."""
        alerts = [one for one in result["alerts"] if one["version"] == version and not one["ended"]]
        due, trend = ([run for run in result[key] if run["version"] == version] for key in ("runs", "trend"))
        last = next((run for run in reversed(trend) if run["scored"]), None)
        failure, scored = result.get("failure"), any(run["scored"] for run in due or trend)
        state = "failed" if failure else "alert" if alerts else "ok" if scored else "waiting"
        where = f"for {'actuals' if due else 'forecasts'}." if state == "waiting" else "in production."
        accuracy = f" On {last['day']}: {as_text(accuracy_words(last['metrics']))}." if last else ""
        verdicts = (
            f"{as_text(one['text'])} {link('Open the comparison', one['url'])}"
            for one in result["verdicts"]
            if one["challenger"] == version
        )
        links = {"Latest report": report_link, "Trend": trend_link, "All days": result["experiment_url"]}
        url = alerts[0]["url"] if alerts else report_link or result["experiment_url"]
        return cls(
            {HEALTH: state, URL: url, **({LAST_DAY: last["day"]} if last else {})},
            [
                where + accuracy,
                bullets([*([as_text(failure)] if failure else []), *map(alert_line, alerts), *verdicts]),
                " · ".join(link(name, address) for name, address in links.items() if address),
            ],
        )

    @classmethod
    def failed(cls, day: date, message: str, url: str) -> Health:
        blocks = [f"in production. It could not be scored for {day}. {as_text(message)}"]
        return cls({HEALTH: "failed", URL: url}, [*blocks, link("All days", url)])


RETIRED = Health(dict.fromkeys((HEALTH, LAST_DAY, URL, AS_OF)))
"""Nobody watches a version that is no longer deployed, so it shows no health."""


def show_health(client: MlflowClient, model: str, number: str, day: date, health: Health) -> None:
    """Write what differs. A job for an earlier day than the one shown, such as a backfill, changes nothing."""
    version = client.get_model_version(model, number)
    if health is not RETIRED and version_tags(version).get(AS_OF, "") > str(day):
        return
    state = health.tags[HEALTH]
    description = with_paragraph(version.description, *health.blocks, state=state)
    if len(description) > LONGEST:
        description = with_paragraph(version.description, *health.blocks[:1], state=state)
    fits = len(description) <= LONGEST
    if not fits:
        description = with_paragraph(version.description)
    if description != (version.description or ""):  # first, so that an edit by the user has least time to be lost
        client.update_model_version(model, number, description)
    tag_version(client, version, {AS_OF: str(day), **health.tags})
    if not fits:
        raise InputError(f"Its description leaves no room for a paragraph within MLflow's {LONGEST:,} characters.")
