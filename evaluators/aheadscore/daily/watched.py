"""Each watched model's newest state, in brief. Jobs leave it in their fleet's experiment, so it needs no config."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import date
from typing import Any

from pydantic import BaseModel

from aheadscore.daily import ledger
from aheadscore.daily.ledger import LedgerRun
from aheadscore.pages.states import State, state_of, still_open
from aheadscore.pages.words import clip
from aheadscore.tracking.fleet import STATES, runs_with, states_in
from aheadscore.tracking.record import DailyRecord
from aheadscore.tracking.server import Server

_MOST_ALERTS = 5  # with the clipped texts, this keeps a state within the 5,000 characters of a tag
Json = Mapping[str, Any]


class Watched(BaseModel):
    model: str
    experiment: str
    timezone: str = "UTC"
    day: date
    """That of the newest job."""
    state: State | None
    """None once the job has stopped watching it."""
    failure: str | None = None
    accuracy: str = ""
    alerts: list[dict[str, Any]] = []
    """The open ones."""
    champion: str = "champion"
    """The champion's alias."""
    mlflow_url: str | None = None
    fleet: str = ""
    """The fleet's experiment."""
    job: str = ""
    """A hash of the config's path. Several configs may share a fleet's experiment."""

    def open(self, server: Server) -> LedgerRun:
        server = replace(server, browser_url=self.mlflow_url or server.browser_url)
        return LedgerRun(DailyRecord(server, self.experiment, self.model, self.timezone), [])


def in_brief(alerts: Iterable[Json]) -> list[dict[str, Any]]:
    return [
        {key: alert[key] for key in ("id", "version", "rule", "since", "muted")}
        | {"finding": clip(alert["finding"], 240)}
        for alert in still_open(alerts)[:_MOST_ALERTS]
    ]


def watched_models(server: Server) -> list[Watched]:
    """By name. A model that has a ledger and no state, as no job has left one yet, is told from its ledger."""
    experiments, (fleets, ledgers) = runs_with(server, STATES, ledger.TAG)
    states = (Watched.model_validate(state) for run in fleets for state in states_in(run))
    found = {one.model: one for one in sorted(states, key=lambda one: (one.day, one.state is not None))}
    for run in ledgers:
        if (model := run.info.run_name.removeprefix(ledger.NAME)) not in found:
            found |= _from_ledger(LedgerRun(DailyRecord(server, experiments[run.info.experiment_id], model), []))
    return [one for _, one in sorted(found.items()) if one.state]


def _from_ledger(kept: LedgerRun) -> dict[str, Watched]:
    record, day = kept.record, kept.ledger.newest
    if day is None or (latest := record.latest()) is None:
        return {}
    alerts = [episode.as_json(record.model, day, "open") for episode in kept.ledger.open_episodes]
    watched = Watched(
        model=record.model,
        experiment=record.side.experiment,
        timezone=latest.tag("timezone") or "UTC",
        day=day,
        state=state_of(None, alerts, latest.counts["scored"] > 0),
        alerts=in_brief(alerts),
    )
    return {record.model: watched}
