"""The fleet's runs: a page for each day, one that always shows the newest, and each model's state."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date, timedelta
from typing import Any

from mlflow.entities import Run

from aheadscore.pages import fleet_page
from aheadscore.tracking.files import LostFile, read_file, write_file
from aheadscore.tracking.paragraphs import fleet_note, run_note
from aheadscore.tracking.record import start_of
from aheadscore.tracking.registry import pages
from aheadscore.tracking.server import Server
from aheadscore.tracking.side_runs import LAST_IN_LISTS, SideRuns, digest

STATES = "aheadscore.states"
_DAY, _NEWEST, _AS_OF, _STATE = "aheadscore.fleet", "aheadscore.newest", "aheadscore.as_of", "aheadscore.state."
_ALERTS_TAG = "aheadscore.alerts"
_PAGE, _ALERTS, _SUMMARY = "fleet.html", "alerts.json", "summary.json"

Json = dict[str, Any]


class Fleet(SideRuns):
    def states(self) -> list[Json]:
        return [state for run in self.find(STATES, "models")[:1] for state in states_in(run)]

    def keep_states(self, states: Sequence[Json]) -> None:
        """Each model has a tag of its own, so jobs for other models cannot undo it."""
        tags = {_STATE + digest(state["model"]): json.dumps(state, ensure_ascii=False) for state in states}
        self.tag(self.one(STATES, "models", "Each model's state", LAST_IN_LISTS), tags)

    def newest_summary(self) -> Json | None:
        for run in self.find(_NEWEST, "fleet"):
            with suppress(LostFile, ValueError):
                return dict(json.loads(read_file(self._client, run, _SUMMARY)))
        return None

    def show(self, summary: Json) -> tuple[str, str]:
        """Write a day's page, also as the newest unless a later day's is. Returns the addresses of the two."""
        day, page, note = date.fromisoformat(summary["day"]), fleet_page(summary), fleet_note(summary)
        start, end = (start_of(each, summary["timezone"]) for each in (day, day + timedelta(1)))
        own, newest = self.one(_DAY, str(day), f"fleet {day}", start, end), self.one(_NEWEST, "fleet", "Newest fleet")
        results = (*summary["standing"].values(), *summary["models"])
        alerts = [alert for result in results for alert in (*result["alerts"], *result["resolved"])]
        if alerts or _ALERTS_TAG in own.data.tags:
            listed = json.dumps({"mlflow_url": self.server.url, "alerts": alerts}, indent=1)
            self._write(own, {_PAGE: page, _ALERTS: listed}, note, {_ALERTS_TAG: str(len(alerts))})
        else:
            self._write(own, {_PAGE: page}, note, {})
        if newest.data.tags.get(_AS_OF, "") <= str(day):
            self._write(newest, {_PAGE: page, _SUMMARY: json.dumps(summary)}, note, {_AS_OF: str(day)})
        self._finish_others()
        return self._link(own), self._link(newest)

    def _write(self, run: Run, files: Mapping[str, str], note: Sequence[str], tags: Mapping[str, str]) -> None:
        for name, text in files.items():
            write_file(self._client, run, name, text)
        self.tag(run, {**tags, **run_note(self._client.get_run(run.info.run_id), *note)})

    def _finish_others(self) -> None:
        """The days' runs that killed jobs have left running."""
        unfinished = f"tags.`{_DAY}` LIKE '%' AND attributes.status = 'RUNNING'"
        for run in pages(self._client.search_runs, [self.ensure_experiment()], unfinished):
            with self.server.unless_deleted(run.info.run_id):
                self._client.set_terminated(run.info.run_id, end_time=run.info.start_time)

    def _link(self, run: Run) -> str:
        return self.server.run_link(run.info.experiment_id, run.info.run_id, _PAGE)


def states_in(run: Run) -> list[Json]:
    return [json.loads(value) for name, value in run.data.tags.items() if name.startswith(_STATE)]


def runs_with(server: Server, *tags: str) -> tuple[dict[str, str], list[list[Run]]]:
    """The name of every experiment by its id, and for each tag the runs of any experiment that have it."""
    names = {one.experiment_id: one.name for one in pages(server.client.search_experiments)}
    return names, [list(pages(server.client.search_runs, list(names), f"tags.`{tag}` LIKE '%'")) for tag in tags]
