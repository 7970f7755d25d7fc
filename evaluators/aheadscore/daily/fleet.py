"""A day's fleet page, which keeps the day's incidents when the day is run again."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import date
from typing import Any

from aheadscore.daily.config import Config
from aheadscore.pages import fleet_page
from aheadscore.tracking.fleet import FleetRun
from aheadscore.tracking.paragraphs import DESCRIPTION, fleet_note
from aheadscore.tracking.server import reach

Json = Mapping[str, Any]


def publish_fleet_page(config: Config, day: date, summary: Json) -> str:
    """Returns the link that opens it."""
    with reach(config.browser_url) as server:
        run = FleetRun(server, config.settings.fleet_experiment, day, config.timezone)
        earlier = run.earlier_alerts()
        results = {result["model"]: result for result in summary["models"]}
        for alert in earlier:
            results[alert["model"]] = _recalling(alert, results.get(alert["model"]), day)
        links = {name: server.model_link(name) for name in (*summary["failures"], *summary["unconfigured"])}
        shown = {**summary, "models": list(results.values()), "links": links}
        alerts = [*earlier, *(alert for result in summary["models"] for alert in result["alerts"])]
        kept = list({_identity(alert): alert for alert in alerts}.values())
        return run.write(fleet_page(shown), kept, {DESCRIPTION: fleet_note(shown)})


def _recalling(alert: Json, result: Json | None, day: date) -> Json:
    """A model's result, with an alert of an earlier job as resolved unless this job shows it too."""
    result = result or {"model": alert["model"], "alerts": [], "resolved": []}
    if _identity(alert) in map(_identity, (*result["alerts"], *result["resolved"])):
        return result
    over = {**alert, "state": "resolved", "notify": False, "ended": alert["ended"] or str(day)}
    return {**result, "resolved": [*result["resolved"], over]}


def _identity(alert: Json) -> tuple[str, str]:
    return alert["model"], alert["id"]
