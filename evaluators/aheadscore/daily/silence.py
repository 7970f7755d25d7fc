"""Deployed versions that give the job nothing to judge. A green job must mean that each of them is watched."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from aheadscore.daily.alerts.alert import Fault
from aheadscore.daily.calendar import Calendar, before
from aheadscore.daily.deployed import Item
from aheadscore.daily.fingerprints import Mark
from aheadscore.tracking.record import VersionDay


def silent_versions(
    item: Item, calendar: Calendar, timezone: str, marks: Mapping[VersionDay, Mark], recorded: Mapping[VersionDay, int]
) -> Iterator[tuple[str, Fault]]:
    """A fault for each deployed version that owes out-of-sample rows. `recorded` counts those of each run.

    A version that had such rows and has stopped is left to the rule that knows its routine.
    """
    last, since = calendar.last, before(calendar.last, calendar.longest_gap - 1)
    created = {
        version["version"]: datetime.fromtimestamp(version["created"] / 1000, ZoneInfo(timezone)).date()
        for version in (*item["versions"], *item["others"])
    }
    recent = {slot: mark for slot, mark in marks.items() if since <= slot[1] <= last}
    issuing = {version for version, _ in recent}
    serving = {slot[0] for slot, mark in recent.items() if recorded.get(slot, mark.rows)} & created.keys()
    for version in (one["version"] for one in item["versions"]):
        own = [rows for slot, rows in sorted(recorded.items()) if slot[0] == version]
        if version in serving or (own and own[-1]) or _is_new(created[version], calendar):
            continue
        # Rows from before their own version was created show that the registry's dates are those of a migration.
        before_its_time = created[version] > last and any(created[other] <= last for other in serving)
        taking_over = any(slot[0] == version and slot[1] > last for slot in marks)
        predecessor_credited = any(mark.unnamed for mark in recent.values())
        if before_its_time or (serving and version not in issuing and (taking_over or predecessor_credited)):
            continue
        finding = f"it is deployed, but has no out-of-sample forecasts for {last}"
        if version in issuing:
            finding += ": all of its rows are in-sample. Check train_end and the sample column"
        elif issuing:
            finding += f": the rows name version {', '.join(sorted(issuing, key=int))}, or name none and are older"
        yield version, Fault(rule="missing", metric="forecasts", value=0, reference=1, since=since, finding=finding)


def _is_new(created: date, calendar: Calendar) -> bool:
    """Whether its first forecasts may still lie ahead."""
    grace = timedelta(calendar.period)
    return calendar.last - grace <= created <= calendar.last + grace + timedelta(1)
