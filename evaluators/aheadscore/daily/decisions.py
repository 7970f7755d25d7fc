"""What a user can say of a model's open alerts: that they are accepted, or are to be silent for a while."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from typing import Any

from aheadscore.daily.alerts.episodes import Mute
from aheadscore.daily.config import Config
from aheadscore.daily.ledger import LedgerRun
from aheadscore.daily.publishing import publish_mutes, standing_alerts, unless_refused
from aheadscore.daily.watched import in_brief, watched_models
from aheadscore.errors import InputError
from aheadscore.scrubbing import printable
from aheadscore.tracking.fleet import Fleet
from aheadscore.tracking.record import DailyRecord
from aheadscore.tracking.server import reach

LONGEST_REASON = 300
Json = dict[str, Any]


@contextmanager
def ledger_of(config: Config, model: str) -> Iterator[LedgerRun]:
    entry = config.entry_of(model)
    with reach(config.browser_url) as server:
        notes: list[str] = []
        kept = LedgerRun(DailyRecord(server, entry.experiment, model, config.timezone), notes)
        if kept.ledger.newest is None:
            raise InputError(" ".join([*notes, f"The daily job has no record of {model!r}, and so no alert."]))
        yield kept


def accept(kept: LedgerRun) -> list[str]:
    """Accept a model's open alerts, and return them in words. The next job closes them."""
    kept.accept()
    return [episode.fault.sentence(kept.record.model, episode.version) for episode in kept.ledger.open_episodes]


def mute(kept: LedgerRun, until: date, reason: str, notes: list[str] | None = None) -> list[Json]:
    """Silence a model's open alerts in the jobs up to a day, and return them. `notes` gets what could not be shown."""
    newest, reason, notes = kept.ledger.newest, " ".join(printable(reason).split()), [] if notes is None else notes
    if newest is None or not kept.ledger.open_episodes:
        return []
    if until < newest:
        raise InputError(f"The job has already run for {newest}. Mute until that day or a later one.")
    if len(reason) > LONGEST_REASON:
        raise InputError(f"The reason has {len(reason):,} characters. Shorten it to {LONGEST_REASON}.")
    kept.mute(Mute(until=until, reason=reason))
    alerts = standing_alerts(kept, newest)["alerts"]
    with unless_refused(notes, "Some pages show the mute only after the next job."):
        _show(kept, alerts, notes)
    return alerts


def _show(kept: LedgerRun, alerts: list[Json], notes: list[str]) -> None:
    server, model = kept.record.server, kept.record.model
    watched = next((one for one in watched_models(server) if one.model == model), None)
    publish_mutes(kept, alerts, watched.failure if watched else None, notes)
    if watched and watched.fleet:
        fleet = Fleet(server, watched.fleet)
        fleet.keep_states([{**watched.model_dump(mode="json"), "alerts": in_brief(alerts)}])
        if summary := fleet.newest_summary():
            mutes = {alert["id"]: alert["muted"] for alert in alerts}
            results = summary["standing"] | {result["model"]: result for result in summary["models"]}
            for alert in results.get(model, {}).get("alerts", ()):
                alert["muted"] = mutes.get(alert["id"])
            fleet.show(summary)
