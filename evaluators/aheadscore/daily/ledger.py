"""A model's ledger: what one job hands to the next, in one file of a run of its own.

The episodes are kept only here. The days are copies of the daily runs' digests, which spare a job from reading months
of runs, and the paired losses are what the verdict rests on. Both are made again from the runs if the file is lost.
What users say is kept in the tags of another run, which no job writes, so that neither can undo the other.
"""

from __future__ import annotations

from datetime import date, timedelta
from functools import cache, partial

from pydantic import BaseModel, ValidationError

from aheadscore.daily.alerts import Acceptance, Day, DaySummary, Episode, PairedDay
from aheadscore.daily.alerts.cusum import RECORD_DAYS
from aheadscore.daily.alerts.episodes import Mute
from aheadscore.daily.calendar import CATCH_UP_DAYS
from aheadscore.tracking.contents import FOLDER
from aheadscore.tracking.files import LostFile, write_file
from aheadscore.tracking.record import DailyRecord, Entry
from aheadscore.tracking.registry import get_version
from aheadscore.tracking.side_runs import digest

FILE = "logbook.json"
TAG, NAME = "aheadscore.logbook", "Logbook: "
_WRITTEN = "aheadscore.contents"
_DECISIONS = "aheadscore.decisions"
_ACCEPTED, _MUTED = "aheadscore.accepted.", "aheadscore.muted."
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
    receivers: dict[str, date] = {}
    """The names under `notify`, each with the day of the first job that had it. Older news is not for them."""

    @property
    def open_episodes(self) -> list[Episode]:
        return [episode for episode in self.episodes if episode.ended is None]

    def precedes_open_alert(self, version: str, day: date, period: int) -> bool:
        """Whether a day is of the record that an open alert is held against, or one of its first. Those stay."""
        starts = (one.fault.since for one in self.open_episodes if one.version == version)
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
        self.record, self._side, self.key, self._stored = record, record.side, digest(record.identity), ""
        self.version = cache(partial(get_version, record.server.client, record.model))
        """A version in the registry, by its number. Each is fetched once."""
        self.ledger = Ledger()
        run = next(iter(self._side.find(TAG, self.key)), None)
        if run and _WRITTEN in run.data.tags:
            try:
                self._stored = record.read(Entry(run), FILE).decode(errors="replace")
                self.ledger = Ledger.model_validate_json(self._stored)
            except (LostFile, ValidationError):
                lost = f"The file {FILE} of the run {run.info.run_id} is gone or unreadable"
                notes.append(f"{lost}, so open alerts count as new.")
        mutes = self._decisions(_MUTED)
        for episode in (episode for episode in self.ledger.episodes if episode.id in mutes):
            episode.mute = Mute.model_validate_json(mutes[episode.id])

    def write(self) -> None:
        text = self.ledger.model_dump_json(exclude_defaults=True)
        if text != self._stored and (self.record.experiment_id or self.ledger.episodes):
            run = self._side.one(TAG, self.key, f"{NAME}{self.record.model}")
            write_file(self.record.server.client, run, f"{FOLDER}/{FILE}", text)
            self._side.tag(run, {_WRITTEN: FILE})
            self._stored = text

    @property
    def acceptances(self) -> list[Acceptance]:
        parts = ((*name.split("."), since) for name, since in self._decisions(_ACCEPTED).items())
        return [Acceptance(version, *map(date.fromisoformat, days)) for version, *days in parts]

    def accept(self) -> None:
        """Note that the open alerts are accepted. The next job closes them."""
        earliest_last = sorted(self.ledger.open_episodes, key=lambda episode: episode.fault.since, reverse=True)
        self._decide({f"{_ACCEPTED}{one.version}.{self.ledger.newest}": str(one.fault.since) for one in earliest_last})

    def mute(self, mute: Mute) -> None:
        self._decide({_MUTED + episode.id: mute.model_dump_json() for episode in self.ledger.open_episodes})
        for episode in self.ledger.open_episodes:
            episode.mute = mute

    def _decisions(self, kind: str) -> dict[str, str]:
        tags = (tag for run in self._side.listed(_DECISIONS, self.key) for tag in run.data.tags.items())
        return {name.removeprefix(kind): value for name, value in tags if name.startswith(kind)}

    def _decide(self, tags: dict[str, str]) -> None:
        if tags:
            self._side.tag(self._side.one(_DECISIONS, self.key, f"Decisions: {self.record.model}"), tags)
