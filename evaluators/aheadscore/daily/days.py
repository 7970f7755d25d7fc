"""Which day to score. A DAG imports this while it is parsed, so it needs neither pandas nor MLflow."""

from __future__ import annotations

from datetime import date, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

from aheadscore.daily.document import Document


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


def days_between(first: date, last: date) -> list[date]:
    """Both ends included."""
    return [first + timedelta(ahead) for ahead in range((last - first).days + 1)]
