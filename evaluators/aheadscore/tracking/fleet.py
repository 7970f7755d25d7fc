"""The run that holds a day's fleet page."""

from __future__ import annotations

import json
from collections.abc import Mapping
from datetime import date, timedelta
from typing import Any

from mlflow.entities import Run, RunTag

from aheadscore.tracking.files import LostFile, read_file
from aheadscore.tracking.record import WRITTEN, clock, order_written, start_of
from aheadscore.tracking.registry import pages
from aheadscore.tracking.server import Server

_TAG = "aheadscore.fleet"
_ALERTS_TAG = "aheadscore.alerts"
_PAGE, _ALERTS = "fleet.html", "alerts.json"


class FleetRun:
    """A day's one run in the fleet's experiment. It is made if there is none."""

    def __init__(self, server: Server, experiment: str, day: date, timezone: str) -> None:
        self._server, self._client, self._timezone = server, server.client, timezone
        self._experiment_id = server.ensure_experiment(experiment)
        if not (runs := self._search(f"= '{day}'")):
            tags = {_TAG: str(day), WRITTEN: str(clock())}
            self._client.create_run(self._experiment_id, start_of(day, timezone), tags, f"fleet {day}")
            runs = self._search(f"= '{day}'")
        self._run, *self._raced = runs

    def earlier_alerts(self) -> list[dict[str, Any]]:
        """Those that earlier jobs for this day showed, with links to MLflow's present address."""
        if _ALERTS_TAG not in self._run.data.tags:
            return []
        try:
            stored = json.loads(read_file(self._client, self._run, _ALERTS))
        except (LostFile, ValueError):
            return []
        old, new = stored["mlflow_url"], self._server.url
        return [
            alert | {key: alert[key].replace(old, new) for key in ("text", "url") if alert[key]}
            for alert in stored["alerts"]
        ]

    def write(self, html: str, alerts: list[dict[str, Any]], tags: Mapping[str, str]) -> str:
        """Replace the page, and keep the alerts on it for a later job. Returns the link that opens it."""
        client, run_id = self._client, self._run.info.run_id
        client.log_text(run_id, html, _PAGE)
        if alerts:
            client.log_text(run_id, json.dumps({"mlflow_url": self._server.url, "alerts": alerts}, indent=1), _ALERTS)
            tags = {**tags, _ALERTS_TAG: str(len(alerts))}
        if changed := [RunTag(name, value) for name, value in tags.items() if self._run.data.tags.get(name) != value]:
            client.log_batch(run_id, tags=changed, synchronous=True)
        for run in self._search("LIKE '%' AND attributes.status = 'RUNNING'"):  # this run, and those of killed jobs
            day_end = start_of(date.fromisoformat(run.data.tags[_TAG]) + timedelta(1), self._timezone)
            with self._server.unless_deleted(run.info.run_id):
                client.set_terminated(run.info.run_id, end_time=max(day_end, run.info.start_time))
        for other in self._raced:
            client.delete_run(other.info.run_id)
        return self._server.run_link(self._experiment_id, run_id, _PAGE)

    def _search(self, condition: str) -> list[Run]:
        runs = pages(self._client.search_runs, [self._experiment_id], f"tags.`{_TAG}` {condition}")
        return sorted(runs, key=order_written)
