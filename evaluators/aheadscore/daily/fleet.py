"""A day's fleet page, with the alerts of those models too that the job could not score, or no longer visits."""

from __future__ import annotations

from datetime import date
from typing import Any

from aheadscore.daily.config import Config
from aheadscore.daily.ledger import LedgerRun
from aheadscore.daily.publishing import publish_unwatched, standing_alerts, unless_refused
from aheadscore.pages import fleet_page
from aheadscore.tracking.fleet import FleetRun
from aheadscore.tracking.paragraphs import fleet_note
from aheadscore.tracking.record import DailyRecord
from aheadscore.tracking.server import reach

Json = dict[str, Any]


def publish_fleet_page(config: Config, day: date, summary: Json) -> str:
    """Returns the link that opens it. The summary gains the `standing` alerts of the models that have no result."""
    results, notes = {result["model"]: result for result in summary["models"]}, summary["notes"]
    with reach(config.browser_url) as server:
        run = FleetRun(server, config.settings.fleet_experiment, day, config.timezone)
        earlier = run.lately_alerting()
        entries = {model: config.model(model) for model in (*earlier, *summary["failures"], *results)}
        named = {model: entry.experiment if entry else earlier.get(model) for model, entry in entries.items()}
        experiments = {model: experiment for model, experiment in named.items() if experiment}
        for model in sorted(experiments.keys() - results.keys()):
            with unless_refused(notes, f"The alerts of {model!r} are not shown."):
                kept, entry = LedgerRun(DailyRecord(server, experiments[model], model), []), entries[model]
                if model not in summary["failures"]:
                    in_registry = entry.registry if entry else config.settings.registry
                    ignored = entry is None or config.ignores(model)
                    publish_unwatched(kept, day, "ignored" if ignored else "retired", in_registry, notes)
                if any((alerts := standing_alerts(kept, day)).values()):
                    summary["standing"][model] = alerts
        links = {
            name: server.model_link(name)
            for name in (*summary["failures"], *summary["unconfigured"], *summary["standing"])
        }
        shown, everyone = {**summary, "links": links}, summary["standing"] | results
        listed = [alert for own in everyone.values() for alert in (*own["alerts"], *own["resolved"])]
        alerting = {alert["model"]: experiments[alert["model"]] for alert in listed}
        return run.write(fleet_page(shown), fleet_note(shown), listed, alerting)
