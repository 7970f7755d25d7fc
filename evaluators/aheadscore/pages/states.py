"""What state a model or an alert is in. The terminal, the pages, the registry and Airflow all ask here."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, Literal

State = Literal["failed", "alert", "ok", "waiting"]
Json = Mapping[str, Any]


def state_of(failure: str | None, alerts: Iterable[Json], scored: bool) -> State:
    """That of a model, or of one of its versions. An alert that is already over does not count."""
    if failure is not None:
        return "failed"
    if still_open(alerts):
        return "alert"
    return "ok" if scored else "waiting"


def still_open(alerts: Iterable[Json]) -> list[Json]:
    return [alert for alert in alerts if not alert.get("ended")]


def ending_of(alert: Json) -> str:
    """For an alert that is over: "Closed" if it ended without being seen to be well."""
    return "Closed" if alert.get("reason") else "Resolved"


def mute_of(alert: Json) -> str:
    """The words for an alert's mute. They are empty if it has none."""
    if not (mute := alert.get("muted")):
        return ""
    return f"Muted until {mute['until']}" + (f": {mute['reason']}" if mute["reason"] else "")


def status_of(alert: Json) -> str:
    if not alert["ended"]:
        return ". ".join(filter(None, [f"Open since {alert['since']}", mute_of(alert)]))
    return f"{ending_of(alert)} on {alert['ended']}" + (f", as {alert['reason']}" if alert.get("reason") else "")
