"""What one job hands to the next about a model, in one file of a run of its own.

The episodes are kept only here. The days are copies of the daily runs' digests, which spare a job from reading months
of runs, and the paired losses are what the verdict rests on. Both are made again from the runs if the file is lost.
"""

from __future__ import annotations

from datetime import date, timedelta

from pydantic import BaseModel, ValidationError

from aheadscore.daily.alerts import Day, Episode, PairedDay
from aheadscore.tracking.files import LostFile
from aheadscore.tracking.record import DailyRecord, Entry
from aheadscore.tracking.side_runs import digest, find_runs, one_run

FILE = "logbook.json"
_TAG = "aheadscore.logbook"
_WRITTEN = "contents"
_EPISODES_KEPT = timedelta(3 * 365)


class LoggedDay(Day, frozen=True):
    run_id: str


class Pairing(BaseModel):
    """Two versions' losses by day, with the lower version in the champion's place."""

    metric: str
    days: dict[date, PairedDay] = {}
    runs: dict[date, str] = {}
    """The two runs that stood for each recent day when it was paired."""


class Logbook(BaseModel, ser_json_inf_nan="constants"):
    newest: date | None = None
    """The latest day that a job has run for."""
    since: date | None = None
    """From this day on, `days` has every run."""
    days: dict[str, dict[date, LoggedDay]] = {}
    """By version."""
    pairings: dict[str, Pairing] = {}
    episodes: list[Episode] = []

    def forget_before(self, day: date) -> None:
        self.since = max(self.since or day, day)
        recent = {version: {d: one for d, one in own.items() if d >= self.since} for version, own in self.days.items()}
        self.days = {version: own for version, own in recent.items() if own}
        for pairing in self.pairings.values():
            pairing.runs = {each: runs for each, runs in pairing.runs.items() if each >= self.since}
        self.episodes = [one for one in self.episodes if one.ended is None or day - one.ended < _EPISODES_KEPT]


class LogbookRun:
    """Reading never writes: the run is made when there is first something to keep."""

    def __init__(self, record: DailyRecord) -> None:
        self._record, self._key = record, digest(record.model)
        found = find_runs(record, _TAG, self._key) if record.experiment_id else []
        self._entry, self._stored = (Entry(found[0]) if found else None), ""

    def read(self, notes: list[str]) -> Logbook:
        if self._entry is None or not self._entry.tag(_WRITTEN):
            return Logbook()
        try:
            self._stored = self._record.read(self._entry, FILE).decode(errors="replace")
            return Logbook.model_validate_json(self._stored)
        except (LostFile, ValidationError):
            notes.append(
                f"The file {FILE} of the run {self._entry.id} is gone or unreadable, so open alerts count as new."
            )
            return Logbook()

    def write(self, logbook: Logbook) -> None:
        text = logbook.model_dump_json(exclude_defaults=True)
        if self._record.experiment_id and text != self._stored:
            entry = self._entry or Entry(one_run(self._record, _TAG, self._key, f"Logbook: {self._record.model}"))
            self._record.attach(entry, {FILE: text}, {} if entry.tag(_WRITTEN) else {_WRITTEN: FILE})
