"""The daily job, as the steps that both the DAG and the command call: discover, score each model, summarise."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import date
from typing import Any

from aheadscore import progress
from aheadscore.daily.alerts import check_limits
from aheadscore.daily.calendar import TREND_DAYS
from aheadscore.daily.config import Config
from aheadscore.daily.deployed import Item, NothingDeployed, discover
from aheadscore.daily.fleet import FleetDay
from aheadscore.daily.from_start import BeginsInThePast
from aheadscore.daily.gathering import Request
from aheadscore.daily.ledger import LedgerRun
from aheadscore.daily.model import ModelDays, keep_forecasts, open_model
from aheadscore.daily.notifying import check_receivers, tell_of_alerts
from aheadscore.daily.opener import Resolve, from_environment
from aheadscore.daily.publishing import publish, publish_failure
from aheadscore.daily.review import review
from aheadscore.errors import InputError, describe
from aheadscore.pages.fleet import fleet_models
from aheadscore.tracking.record import VersionDay
from aheadscore.tracking.server import ServerDown, reach
from aheadscore.tracking.trend import headline

__all__ = ["NothingDeployed", "check", "discover", "run", "score_model", "summarise"]

Json = dict[str, Any]
_COUNTS = ("rows", "missingForecast")


def run(config: Config, first: date, last: date | None = None, **asked: Any) -> Json:
    """The whole job in one process, for one day or a range. A model that fails is in the summary's `failures`.

    What else can be `asked`, here and in the other steps, are the fields of a Request.
    """
    request = Request(first, last or first, **asked)
    outcome = _each_model(config, "Scoring", lambda item: score_model(config, item, first, last, **asked))
    return summarise(
        config, request.last, outcome["models"], outcome["failures"], outcome["unconfigured"], request.receiver
    )


def check(config: Config, first: date, last: date | None = None, **asked: Any) -> Json:
    """Do all that `run` does short of writing and sending, and give the days that each model has due."""
    request = Request(first, last or first, **asked)

    def preview(item: Item) -> Json:
        with open_model(config, item, request) as days:
            due = days.preview()
            faults = [(version, fault) for version, fault in days.faults if fault.rule not in days.entry.alerts.disable]
            return {
                "model": item["model"],
                "due": due,
                "settings": days.job.settings.to_dict(),
                "notes": list(days.notes()),
                "faults": [f"{item['model']} version {version}: {fault.finding}." for version, fault in faults],
                "failure": _failure(days),
                "undelivered": check_receivers(item["model"], days.entry.notify, request.receiver),
            }

    outcome = _each_model(config, "Checking", preview)
    results = outcome["models"]
    return {**outcome, "failures": _all_failures(results, outcome["failures"]), "undelivered": _undelivered(results)}


def score_model(config: Config, item: Item, first: date, last: date | None = None, **asked: Any) -> Json:
    """Bring one model's record up to date for these days and those before them that need it, then review it.

    A fault that leaves the rest scored and judged is the result's `failure`. Any other is raised: `worth_retrying`
    tells whether it may pass. With `force`, runs give way to ones that are made from less data.
    """
    request = Request(first, last or first, **asked)
    try:
        with open_model(config, item, request) as days:
            written, notes = days.write_changed(), list[str]()
            kept = LedgerRun(days.record, notes)
            result = _result(days, written, review(days, kept, written, notes))
            try:
                publish(days, kept, result, result["notes"])
            except Exception as error:  # alerts never depend on a page
                result["notes"].append(f"The registry, trend and alert pages were not updated. {describe(error)}")
            undelivered = tell_of_alerts(kept, days.entry.notify, request.receiver)
            return {**result, "undelivered": undelivered, "is_newest": kept.ledger.newest == request.last}
    except ServerDown:
        raise
    except Exception as error:
        if not isinstance(error, BeginsInThePast):
            keep_forecasts(config, item, request)
        publish_failure(config, item, request.last, describe(error))
        raise


def summarise(
    config: Config,
    day: date,
    results: Sequence[Json],
    failures: Mapping[str, str],
    unconfigured: Sequence[str],
    receiver: Resolve = from_environment,
) -> Json:
    """The job's outcome, with the `alerts` to notify of. Its `url` opens the fleet page, or is None with a note.

    `states` has each model's state. `standing` has the alerts of those that have no result, as after a failure.
    """
    summary: Json = {
        "day": str(day),
        "timezone": config.timezone,
        "models": list(results),
        "failures": _all_failures(results, failures),
        "unconfigured": list(unconfigured),
        "alerts": [alert["text"] for result in results for alert in result["alerts"] if alert["notify"]],
        "standing": {},
        "undelivered": _undelivered(results),
        "url": None,
        "newest_url": None,
        "notes": [],
    }
    try:
        with reach(config.browser_url) as server:
            FleetDay(server, config, day, summary, receiver).publish()
    except Exception as error:  # alerts never depend on a page
        summary["notes"].append(f"The fleet page was not written. {describe(error)}")
    return {
        **summary,
        "states": {one.model: one.state for one in fleet_models(summary) if one.configured and one.watched},
    }


def _each_model(config: Config, doing: str, work: Callable[[Item], Json]) -> Json:
    found = discover(config)
    results, failures = list[Json](), dict[str, str]()
    with progress.track(doing, len(found["items"])) as advance:
        for number, item in enumerate(found["items"]):
            try:
                results.append(work(item))
            except ServerDown as error:  # every other model would wait for it in turn
                if not results:
                    raise
                failures |= {left["model"]: describe(error) for left in found["items"][number:]}
                break
            except Exception as error:
                failures[item["model"]] = describe(error)
            advance()
    return {"models": results, "failures": failures, "unconfigured": found["unconfigured"]}


def _result(days: ModelDays, written: Collection[VersionDay], findings: Json) -> Json:
    slots = sorted(days.runs, key=lambda slot: (slot[1], int(slot[0])))
    telling = max(
        days.due, key=lambda slot: (days.counts[slot]["scored"] > 0, slot[1], slot[0] == days.deployed[0]), default=None
    )
    alert_links = (alert["url"] for alert in findings["alerts"] if alert["url"])
    return {
        "model": days.item["model"],
        "url": next(alert_links, None) or days.record.link(telling and days.runs[telling]),
        "experiment_url": days.record.link(),
        "versions": [{"version": one["version"], "aliases": one["aliases"]} for one in days.item["versions"]],
        "runs": [_run(days, slot, written) for slot in slots if slot in days.due or slot in days.kept],
        "trend": [_run(days, slot, written) for slot in slots if slot[1] >= days.calendar.trailing(TREND_DAYS)],
        **findings,
        "notes": [*days.notes(), *findings["notes"]],
        "failure": _failure(days),
    }


def _failure(days: ModelDays) -> str | None:
    failures = list(days.failures)
    try:
        check_limits(days.entry.alerts, days.job)
    except InputError as error:
        failures.append(str(error))
    return " ".join(failures) or None


def _all_failures(results: Sequence[Json], failures: Mapping[str, str]) -> dict[str, str]:
    return {**failures, **{result["model"]: result["failure"] for result in results if result.get("failure")}}


def _undelivered(results: Sequence[Json]) -> list[str]:
    return [sentence for result in results for sentence in result["undelivered"]]


def _run(days: ModelDays, slot: VersionDay, written: Collection[VersionDay]) -> Json:
    entry = days.runs[slot]
    return {
        "version": entry.version,
        "day": str(entry.day),
        "status": entry.tag("status"),
        "aliases": list(filter(None, entry.tag("aliases").split(","))),
        "run_id": entry.id,
        "url": days.record.link(entry),
        "new": slot in written,
        "kept": slot in days.kept,
        **entry.counts,
        "metrics": {name: value for name, value in headline(entry).items() if name not in _COUNTS},
    }
