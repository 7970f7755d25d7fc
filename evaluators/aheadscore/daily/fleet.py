"""The end of a job: the models that it could not score or no longer visits, every model's state, and the fleet page."""

from __future__ import annotations

from datetime import date
from typing import Any

from aheadscore.daily.config import Config
from aheadscore.daily.ledger import LedgerRun
from aheadscore.daily.notifying import tell_of_alerts, tell_of_failure
from aheadscore.daily.opener import Resolve
from aheadscore.daily.publishing import publish_unwatched, standing_alerts, unless_refused
from aheadscore.daily.watched import Watched, in_brief
from aheadscore.pages.fleet import Model, fleet_models
from aheadscore.pages.words import clip
from aheadscore.tracking.fleet import Fleet
from aheadscore.tracking.health import clear_copies
from aheadscore.tracking.record import DailyRecord
from aheadscore.tracking.server import Server
from aheadscore.tracking.side_runs import digest

Json = dict[str, Any]


class FleetDay:
    """It completes a job's summary: the `standing` alerts of models with no result, `undelivered`, and the links."""

    def __init__(self, server: Server, config: Config, day: date, summary: Json, receiver: Resolve) -> None:
        self._server, self._config, self._day, self._summary, self._receiver = server, config, day, summary, receiver
        self._fleet = Fleet(server, config.settings.fleet_experiment)
        self._before = {state["model"]: Watched.model_validate(state) for state in self._fleet.states()}
        self._results = {result["model"]: result for result in summary["models"]}
        self._visited = {*self._results, *summary["failures"]}
        self._job = digest(config.path.absolute())
        jobs = {self._job, *(self._before[model].job for model in self._visited & self._before.keys())}  # it may move
        self._dropped = {model for model, one in self._before.items() if one.job in jobs} - self._visited

    def publish(self) -> None:
        summary, notes = self._summary, self._summary["notes"]
        for model in sorted(self._dropped | (self._visited - self._results.keys())):
            with unless_refused(notes, f"The alerts of {model!r} are not shown."):
                self._without_result(model)
        listed = {one.model: one for one in fleet_models(summary)}
        states = [self._state(model, listed.get(model)) for model in sorted(self._visited | self._dropped)]
        states = [state for state in states if self._is_news(state.model)]
        for state in (state for state in states if state.state):
            names = self._settings(state.model).notify
            failure = summary["failures"].get(state.model)
            summary["undelivered"] += tell_of_failure(
                self._fleet, state.model, self._day, failure, names, self._receiver
            )
        with unless_refused(notes, "The live pages do not show this job."):
            self._fleet.keep_states([state.model_dump(mode="json") for state in states])
        with unless_refused(notes, "Copies of watched versions may still show their health."):
            if any(self._settings(model).registry for model in self._visited):
                clear_copies(self._server.client)
        links = {name: self._server.model_link(name) for name in listed.keys() - self._results.keys()}
        shown = {**summary, "links": links, "models": list(map(_as_shown, summary["models"]))}
        summary["url"], summary["newest_url"] = self._fleet.show(shown)

    def _settings(self, model: str) -> Any:
        """The model's entry or, if it has none, the top of the config."""
        return self._config.model(model) or self._config.settings

    def _experiment(self, model: str) -> str:
        entry = self._config.model(model)
        return entry.experiment if entry else self._before[model].experiment

    def _without_result(self, model: str) -> None:
        summary, settings = self._summary, self._settings(model)
        kept = LedgerRun(DailyRecord(self._server, self._experiment(model), model), [])
        if model in self._dropped and self._before[model].state:
            ignored = self._config.model(model) is None or self._config.ignores(model)
            publish_unwatched(kept, self._day, "ignored" if ignored else "retired", settings.registry, summary["notes"])
        summary["undelivered"] += tell_of_alerts(kept, settings.notify, self._receiver)
        if any((alerts := standing_alerts(kept, self._day)).values()):
            summary["standing"][model] = alerts

    def _is_news(self, model: str) -> bool:
        """Whether the job knows the model's present, which a job for an earlier day does not."""
        if model in self._results:
            return bool(self._results[model]["is_newest"])
        return model not in self._before or self._before[model].day <= self._day

    def _state(self, model: str, listed: Model | None) -> Watched:
        """A model that is no longer watched stays with the job for as long as the page lists its closed alerts."""
        before, visited = self._before.get(model), model in self._visited
        shown = listed if listed and visited else Model(model)
        return Watched(
            model=model,
            experiment=self._experiment(model),
            timezone=self._config.timezone,
            day=self._day,
            state=shown.state if visited else None,
            failure=shown.failure and clip(shown.failure, 600),
            accuracy=shown.latest() or (before.accuracy if before else ""),
            alerts=in_brief(shown.alerts),
            champion=self._settings(model).champion,
            mlflow_url=self._server.url,
            fleet=self._fleet.experiment,
            job=self._job if visited or model in self._summary["standing"] else "",
        )


def _as_shown(result: Json) -> Json:
    """Without the runs being marked as new, so that a day which is repeated stores the same."""
    return result | {key: [run | {"new": False} for run in result[key]] for key in ("runs", "trend")}
