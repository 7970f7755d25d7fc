"""A deployed version's health, where people look for it: in its tags and its description in the registry."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion

from aheadscore.errors import InputError
from aheadscore.pages.states import state_of, still_open
from aheadscore.tracking import private
from aheadscore.tracking.paragraphs import LONGEST, alert_line, as_text, bullets, link, with_paragraph
from aheadscore.tracking.registry import tag_version, version_tags, versions_with

HEALTH, LAST_DAY, URL, AS_OF = (f"aheadscore.{name}" for name in ("health", "last_day", "url", "as_of"))
SUBJECT = "aheadscore.subject"
"""The model and version that the other tags are about. MLflow copies them all with a version."""

Json = Mapping[str, Any]


@dataclass(frozen=True)
class Health:
    tags: Mapping[str, str | None]
    """None removes a tag. One that is not named stays as it is."""
    blocks: Sequence[str] = ()
    """The first follows the word for the state."""

    @classmethod
    def of(
        cls, result: Json, version: str, as_of: date, latest: tuple[date, str] | None, links: Mapping[str, str | None]
    ) -> Health:
        """From a model's result. `latest` is the version's last day with actuals, and its accuracy in words."""
        alerts = still_open(one for one in result["alerts"] if one["version"] == version)
        due, trend = ([run for run in result.get(key, ()) if run["version"] == version] for key in ("runs", "trend"))
        failure = result["failure"]
        state = state_of(failure, alerts, any(run["scored"] for run in due or trend))
        where = f"for {'actuals' if due else 'forecasts'}" if state == "waiting" else "in production"
        accuracy = f" On {latest[0]}: {as_text(latest[1])}." if latest else ""
        failures = [f"The job for {as_of} failed. {as_text(failure)}"] if failure else []
        verdicts = (
            f"{as_text(one['text'])} {link('Open the comparison', one['url'])}"
            for one in result.get("verdicts", ())
            if one["challenger"] == version
        )
        url = next(filter(None, [*(alert["url"] for alert in alerts), *links.values()]), None)
        return cls(
            {AS_OF: str(as_of), HEALTH: state, URL: url, **({LAST_DAY: str(latest[0])} if latest else {})},
            [
                f"{where} ({as_text(result['model'], 80)} version {version}).{accuracy}",
                bullets([*failures, *map(alert_line, alerts), *verdicts]),
                " · ".join(link(name, address) for name, address in links.items() if address),
            ],
        )


RETIRED = Health(dict.fromkeys((HEALTH, LAST_DAY, URL, AS_OF, SUBJECT)))
"""Nobody watches a version that is no longer deployed, so it shows no health."""


def show_health(client: MlflowClient, version: ModelVersion, day: date, health: Health) -> None:
    """Write what differs. A job for an earlier day than the one shown, such as a backfill, can only clear a failure."""
    shown, state = version_tags(version), health.tags[HEALTH]
    clears = shown.get(HEALTH) == "failed" != state
    if health is not RETIRED and shown.get(AS_OF, "") > str(day) and not clears and not _is_copy(version):
        return
    shorter = (with_paragraph(version.description, *health.blocks[:end], state=state) for end in (None, 1))
    description = next((text for text in shorter if len(text) <= LONGEST), None)
    text = with_paragraph(version.description) if description is None else description
    try:  # first, so that an edit by the user has least time to be lost
        if text != (version.description or ""):
            private.registry(client).update_model_version(version.name, version.version, text)
    finally:  # Unity Catalog lets only an owner write the description
        copied = RETIRED.tags if _is_copy(version) else {}
        tag_version(client, version, {**copied, SUBJECT: _subject(version), **health.tags})
    if description is None:
        raise InputError(f"Its description leaves no room for a paragraph within MLflow's {LONGEST:,} characters.")


def clear_copies(client: MlflowClient) -> None:
    """Take our tags and paragraph off every version that has them only because it was copied from another."""
    for version in list(filter(_is_copy, versions_with(client, SUBJECT))):
        show_health(client, version, date.max, RETIRED)


def _subject(version: ModelVersion) -> str:
    return f"{version.name} version {version.version}"


def _is_copy(version: ModelVersion) -> bool:
    return version_tags(version).get(SUBJECT) not in (None, _subject(version))
