"""The run that holds a day's fleet page."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date, timedelta
from typing import Any

from aheadscore.tracking.files import LostFile, read_file
from aheadscore.tracking.paragraphs import run_note
from aheadscore.tracking.record import WRITTEN, clock, start_of
from aheadscore.tracking.registry import pages
from aheadscore.tracking.server import Server
from aheadscore.tracking.side_runs import SideRuns

_TAG = "aheadscore.fleet"
_ALERTS_TAG = "aheadscore.alerts"
_PAGE, _ALERTS = "fleet.html", "alerts.json"


class FleetRun:
    """A day's one run in the fleet's experiment. It is made if there is none."""

    def __init__(self, server: Server, experiment: str, day: date, timezone: str) -> None:
        self._server, self._client, self._timezone = server, server.client, timezone
        self._experiment_id = server.ensure_experiment(experiment)
        self._side = side = SideRuns(server, self._experiment_id)
        if not side.find(_TAG, str(day)):
            side.create({_TAG: str(day), WRITTEN: str(clock())}, f"fleet {day}", start_of(day, timezone))
        self._run, *self._raced = side.find(_TAG, str(day))

    def lately_alerting(self) -> dict[str, str | None]:
        """The models with an alert on this day's page or the one before, and their experiments where known.

        This only says whose ledgers to look at, should the job no longer visit them.
        """
        earlier = f"tags.`{_TAG}` LIKE '%' AND attributes.start_time < {self._run.info.start_time}"
        found: dict[str, str | None] = {}
        for run in (*self._client.search_runs([self._experiment_id], earlier, max_results=1), self._run):
            if int(run.data.tags.get(_ALERTS_TAG, 0)):
                with suppress(LostFile, ValueError):
                    stored = json.loads(read_file(self._client, run, _ALERTS))
                    found |= dict.fromkeys(alert["model"] for alert in stored["alerts"]) | stored.get("experiments", {})
        return found

    def write(self, html: str, note: Sequence[str], alerts: Sequence[Any], experiments: Mapping[str, str]) -> str:
        """Replace the page, and our part of the description. Returns the link that opens the page."""
        client, run_id = self._client, self._run.info.run_id
        client.log_text(run_id, html, _PAGE)
        tags = run_note(client.get_run(run_id), *note)
        if alerts or _ALERTS_TAG in self._run.data.tags:
            stored = {"mlflow_url": self._server.url, "alerts": alerts, "experiments": experiments}
            client.log_text(run_id, json.dumps(stored, indent=1), _ALERTS)
            tags[_ALERTS_TAG] = str(len(alerts))
        self._side.tag(self._run, tags)
        unfinished = f"tags.`{_TAG}` LIKE '%' AND attributes.status = 'RUNNING'"  # this run, and those of killed jobs
        for run in pages(client.search_runs, [self._experiment_id], unfinished):
            day_end = start_of(date.fromisoformat(run.data.tags[_TAG]) + timedelta(1), self._timezone)
            with self._server.unless_deleted(run.info.run_id):
                client.set_terminated(run.info.run_id, end_time=max(day_end, run.info.start_time))
        for other in self._raced:
            client.delete_run(other.info.run_id)
        return self._server.run_link(self._experiment_id, run_id, _PAGE)
