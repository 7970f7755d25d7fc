"""Which day to score. A DAG imports this while it is parsed, so it needs neither pandas nor MLflow."""

from __future__ import annotations

from datetime import date, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

from aheadscore.document import Document
from aheadscore.errors import InputError


def timezone_of(config_path: str | Path) -> str:
    """The zone whose calendar days the config scores."""
    return zone_in(Document.read(config_path))


def zone_in(document: Document) -> str:
    name = str(document.data.get("timezone") or "UTC")
    try:
        return ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        raise document.fault(("timezone",), "use a zone name such as 'Europe/Berlin' or 'UTC'") from None


def last_complete_day(instant: datetime, timezone: str) -> date:
    return instant.astimezone(ZoneInfo(timezone)).date() - timedelta(days=1)


def refuse_future(day: date, timezone: str, now: datetime) -> None:
    """Today can be scored, provisionally. A later day would only be reported as missing."""
    if day > (today := now.astimezone(ZoneInfo(timezone)).date()):
        raise InputError(f"{day} is in the future: today is {today} in {timezone}. Name a day that has begun.")


def days_between(first: date, last: date) -> list[date]:
    """Both ends included."""
    return [first + timedelta(ahead) for ahead in range((last - first).days + 1)]
