"""A model's ledger: what one job hands to the next, in one file of a run of its own.

The episodes are kept only here. The days are copies of the daily runs' digests, which spare a job from reading months
of runs, and the paired losses are what the verdict rests on. Both are made again from the runs if the file is lost.
What users say is kept in the tags of another run, which no job writes, so that neither can undo the other.
"""

from __future__ import annotations

from datetime import date, timedelta
from functools import cache, cached_property, partial

from pydantic import BaseModel, ValidationError

from aheadscore.daily.alerts import Acceptance, Day, DaySummary, Episode, PairedDay
from aheadscore.daily.alerts.cusum import RECORD_DAYS
from aheadscore.daily.calendar import CATCH_UP_DAYS
from aheadscore.tracking.contents import FOLDER
from aheadscore.tracking.files import LostFile
from aheadscore.tracking.record import DailyRecord, Entry
from aheadscore.tracking.side_runs import SideRuns, digest

FILE = "logbook.json"
_TAG = "aheadscore.logbook"
_WRITTEN = "aheadscore.contents"
_DECISIONS = "aheadscore.decisions"
_ACCEPTED = "aheadscore.accepted."
_EPISODES_KEPT = timedelta(3 * 365)


class LoggedDay(Day, frozen=True):
    run_id: str


class Pairing(BaseModel):
    """Two versions' losses by day, with the lower version in the champion's place."""

    metric: str
    days: dict[date, PairedDay] = {}
    runs: dict[date, str] = {}
    """The two runs that stood for each recent day when it was paired."""


class Backtest(BaseModel):
    """A version's backtest, as the job for one day found it."""

    looked_up: str
    """That day, and the version's tag which names the run."""
    source: str = ""
    digest: DaySummary | None = None


class Ledger(BaseModel, ser_json_inf_nan="constants"):
    newest: date | None = None
    """The latest day that a job has run for."""
    since: date | None = None
    """From this day on, `days` has every run."""
    days: dict[str, dict[date, LoggedDay]] = {}
    """By version."""
    pairings: dict[str, Pairing] = {}
    episodes: list[Episode] = []
    deployed: dict[str, date] = {}
    """The versions that were deployed in the newest job, each with the day of the first job that saw it so."""
    backtests: dict[str, Backtest] = {}

    def precedes_open_alert(self, version: str, day: date, period: int) -> bool:
        """Whether a day is of the record that an open alert is held against, or one of its first. Those stay."""
        starts = (one.fault.since for one in self.episodes if one.version == version and one.ended is None)
        return any(-CATCH_UP_DAYS * period <= (since - day).days <= (RECORD_DAYS + 14) * period for since in starts)

    def forget_before(self, day: date, period: int) -> None:
        self.since = since = max(self.since or day, day)
        recent = {
            version: {d: one for d, one in own.items() if d >= since or self.precedes_open_alert(version, d, period)}
            for version, own in self.days.items()
        }
        self.days = {version: own for version, own in recent.items() if own}
        for pairing in self.pairings.values():
            pairing.runs = {each: runs for each, runs in pairing.runs.items() if each >= self.since}
        self.episodes = [one for one in self.episodes if one.ended is None or day - one.ended < _EPISODES_KEPT]


class LedgerRun:
    """A model's `ledger`, and what stands beside it. Reading never writes: a run is made when it is first needed."""

    def __init__(self, record: DailyRecord, notes: list[str]) -> None:
        self.record, self._key, self._stored = record, digest(record.identity), ""
        self.side = SideRuns(record.server, record.experiment_id, record.identity) if record.experiment_id else None
        self.version = cache(partial(record.server.client.get_model_version, record.model))
        """A version in the registry, by its number. Each is fetched once."""
        self.ledger = Ledger()
        run = next(iter(self.side.find(_TAG, self._key)), None) if self.side else None
        if run and _WRITTEN in run.data.tags:
            try:
                self._stored = record.read(Entry(run), FILE).decode(errors="replace")
                self.ledger = Ledger.model_validate_json(self._stored)
            except (LostFile, ValidationError):
                lost = f"The file {FILE} of the run {run.info.run_id} is gone or unreadable"
                notes.append(f"{lost}, so open alerts count as new.")

    def write(self) -> None:
        text = self.ledger.model_dump_json(exclude_defaults=True)
        if self.side and text != self._stored:
            run = self.side.one(_TAG, self._key, f"Logbook: {self.record.model}")
            self.record.server.client.log_text(run.info.run_id, text, f"{FOLDER}/{FILE}")
            self.side.tag(run, {_WRITTEN: FILE})
            self._stored = text

    @cached_property
    def acceptances(self) -> list[Acceptance]:
        runs = self.side.listed(_DECISIONS, self._key) if self.side else []
        said = (tag for run in runs for tag in run.data.tags.items() if tag[0].startswith(_ACCEPTED))
        parts = ((*name.removeprefix(_ACCEPTED).split("."), since) for name, since in said)
        return [Acceptance(version, *map(date.fromisoformat, days)) for version, *days in parts]

    def accept(self) -> list[Episode]:
        """Note that the open alerts are accepted, and return them. The next job closes them."""
        open_ = [episode for episode in self.ledger.episodes if episode.ended is None]
        if self.side and open_:
            earliest_last = sorted(open_, key=lambda episode: episode.fault.since, reverse=True)
            tags = {f"{_ACCEPTED}{one.version}.{self.ledger.newest}": str(one.fault.since) for one in earliest_last}
            self.side.tag(self.side.one(_DECISIONS, self._key, f"Decisions: {self.record.model}"), tags)
        return open_
