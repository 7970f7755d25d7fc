"""The daily job, as the steps that both the DAG and the command call: discover, score each model, summarise."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import date, datetime
from typing import Any

from aheadscore import progress
from aheadscore.daily.calendar import TREND_DAYS
from aheadscore.daily.config import Config
from aheadscore.daily.deployed import Item, NothingDeployed, discover
from aheadscore.daily.model import ModelDays, open_model
from aheadscore.daily.opener import Resolve, from_environment
from aheadscore.daily.review import review
from aheadscore.daily.slices import VersionDay
from aheadscore.errors import InputError
from aheadscore.pages import fleet_page
from aheadscore.tracking.fleet import log_fleet_page
from aheadscore.tracking.server import ServerDown, reach, without_credentials

__all__ = ["NothingDeployed", "check", "describe_failure", "discover", "run", "score_model", "summarise"]

Json = dict[str, Any]
_HEADLINE = "outOfSample/all/"
_SECRETS = ("MLFLOW_TRACKING_TOKEN", "MLFLOW_TRACKING_PASSWORD")


def run(
    config: Config,
    first: date,
    last: date | None = None,
    *,
    resolve: Resolve = from_environment,
    now: datetime | None = None,
) -> Json:
    """The whole job in one process, for one day or a range. A model that fails is in the summary's `failures`."""
    outcome = _each_model(
        config, "Scoring", lambda item: score_model(config, item, first, last, resolve=resolve, now=now)
    )
    return summarise(config, last or first, outcome["models"], outcome["failures"], outcome["unconfigured"])


def check(config: Config, first: date, last: date | None = None, *, resolve: Resolve = from_environment) -> Json:
    """Do all that `run` does short of writing, and give the days that each model has due."""

    def preview(item: Item) -> Json:
        with open_model(config, item, first, last or first, resolve, None) as days:
            changed = {slot for slot, _ in days.reports()}
            states = {slot: "changed" if slot in days.runs else "new" for slot in changed}
            due = [
                {"version": slot[0], "day": str(slot[1]), **days.counts[slot], "state": states.get(slot, "unchanged")}
                for slot in days.due
            ]
            return {
                "model": item["model"],
                "due": due,
                "settings": days.job.settings.to_dict(),
                "notes": list(days.notes()),
            }

    return _each_model(config, "Checking", preview)


def score_model(
    config: Config,
    item: Item,
    first: date,
    last: date | None = None,
    *,
    resolve: Resolve = from_environment,
    now: datetime | None = None,
) -> Json:
    """Bring one model's record up to date for these days and the lookback before them, then review it.

    Raises InputError for bad input, which would fail again. Any other error, and any ConnectionError, may pass.
    """
    with open_model(config, item, first, last or first, resolve, now) as days:
        written = days.write_changed()
        findings = review(days, written)
        slots = sorted(days.runs, key=lambda slot: (slot[1], int(slot[0])))
        newest = max(days.due, key=lambda slot: (slot[1], slot[0] == days.deployed[0]), default=None)
        return {
            "model": item["model"],
            "url": days.record.link(newest and days.runs[newest]),
            "experiment_url": days.record.link(),
            "versions": [{"version": one["version"], "aliases": one["aliases"]} for one in item["versions"]],
            "runs": [_run(days, slot, written) for slot in slots if slot in days.due],
            "trend": [_run(days, slot, written) for slot in slots if slot[1] >= days.calendar.trailing(TREND_DAYS)],
            **findings,
            "notes": [*days.notes(), *findings["notes"]],
        }


def summarise(
    config: Config, day: date, results: Sequence[Json], failures: Mapping[str, str], unconfigured: Sequence[str]
) -> Json:
    """The job's outcome. It is logged as the day's fleet page, whose link is `url`."""
    summary = {
        "day": str(day),
        "timezone": config.timezone,
        "models": list(results),
        "failures": dict(failures),
        "unconfigured": list(unconfigured),
        "alerts": [alert["text"] for result in results for alert in result["alerts"]],
    }
    with reach(config.browser_url) as server:
        return {**summary, "url": log_fleet_page(server, config.settings.fleet_experiment, day, fleet_page(summary))}


def describe_failure(error: BaseException) -> str:
    """One message for an error, with no password in it."""
    message = str(error) if isinstance(error, InputError | ServerDown) else f"{type(error).__name__}: {error}"
    for secret in filter(None, map(os.environ.get, _SECRETS)):
        message = message.replace(secret, "***")
    return without_credentials(message)


def _each_model(config: Config, doing: str, work: Callable[[Item], Json]) -> Json:
    found = discover(config)
    results, failures = [], {}
    with progress.track(doing, len(found["items"])) as advance:
        for item in found["items"]:
            try:
                results.append(work(item))
            except ServerDown:  # every other model would wait for it in turn
                raise
            except Exception as error:
                failures[item["model"]] = describe_failure(error)
            advance()
    return {"models": results, "failures": failures, "unconfigured": found["unconfigured"]}


def _run(days: ModelDays, slot: VersionDay, written: Collection[VersionDay]) -> Json:
    entry = days.runs[slot]
    metrics = entry.run.data.metrics
    return {
        "version": entry.version,
        "day": str(entry.day),
        "status": entry.tag("status"),
        "aliases": list(filter(None, entry.tag("aliases").split(","))),
        "run_id": entry.id,
        "url": days.record.link(entry),
        "new": slot in written,
        **days.counts[slot],
        "metrics": {key.removeprefix(_HEADLINE): value for key, value in metrics.items() if key.startswith(_HEADLINE)},
    }
