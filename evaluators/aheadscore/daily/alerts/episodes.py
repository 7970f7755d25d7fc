"""Episodes: a fault is one alert from the day it opens until it ends, and people are told of it once a week."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import date, timedelta
from hashlib import sha256
from typing import Any, Literal

from pydantic import BaseModel

from aheadscore.daily.alerts.alert import Fault, Sighting
from aheadscore.daily.alerts.config import AlertConfig

State = Literal["new", "reminder", "open", "resolved"]
Json = dict[str, Any]

WEEK = timedelta(7)
SYMPTOMS = ("record", "backtest", "naive", "bias", "coverage")
"""The rules that say that accuracy suffers, but not why. One cause would set off several of them."""
SWEEPING = ("frozen", "shifted", "record")
"""The rules whose faults explain any symptom for as long as they last."""
CAUSES = (*SYMPTOMS, *SWEEPING, "units", "dead")
_DAY = timedelta(1)


class Episode(BaseModel):
    """`opened`, `latest` and `ended` are days of the data. `seen`, `told` and `closed` are days that jobs ran for."""

    id: str
    version: str
    fault: Fault
    """As on the `latest` day that shows it."""
    opened: date
    latest: date
    ended: date | None = None
    """The first day without it."""
    seen: date
    told: list[date] = []
    closed: date | None = None
    missed: bool = False
    """It was over before any job saw it."""

    def covers(self, day: date) -> bool:
        return self.opened <= day and (self.ended is None or day < self.ended)

    def state_on(self, day: date, remind: int) -> State | None:
        """None if it is not worth showing on that day. Days before it was seen get the state they would have had."""
        if day < self.seen and self.covers(day):
            age = (day - self.opened).days
            return "open" if age % remind else "reminder" if age else "new"
        if day in self.told and (self.covers(day) or self.missed):
            return "new" if day == self.told[0] else "reminder"
        if self.ended is None or day < self.ended:
            return "open" if self.covers(day) else None
        recent = any(end and end <= day < end + WEEK for end in (self.ended, self.closed))
        return "resolved" if recent else None

    def explains(self, fault: Fault, day: date) -> bool:
        """Whether a symptom is probably of this episode: it began at much the same time, or while all suffered."""
        if self.fault.rule not in CAUSES or self.fault.rule == fault.rule or day < self.opened:
            return False
        if self.ended and self.ended <= day:
            return fault.since < self.ended and day < self.ended + WEEK
        return self.fault.rule in SWEEPING or fault.since <= self.fault.since + WEEK

    def as_json(self, model: str, day: date, state: State, sighting: Sighting | None = None) -> Json:
        """The alert as shown on a day, but for its link."""
        fault, latest = sighting or (self.fault, min(self.latest, day))
        fault = fault.model_copy(update={"since": self.fault.since})
        return {
            **fault.model_dump(mode="json"),
            "model": model,
            "version": self.version,
            "id": self.id,
            "state": state,
            "notify": state in ("new", "reminder"),
            "opened": str(self.opened),
            "day": str(latest),
            "ended": None if self.covers(day) else str(self.ended),
            "text": fault.sentence(model, self.version),
        }


@dataclass(frozen=True)
class Occasion:
    """The job that brings the episodes up to date."""

    first: date
    last: date
    newest: date
    """The latest day that any job has run for, this one included."""
    config: AlertConfig
    force: bool = False

    @property
    def is_backfill(self) -> bool:
        return self.first < self.last


class Chronicle:
    """A model's episodes, as one job changes them: `observe` each day in order, then `tell`."""

    def __init__(self, episodes: Iterable[Episode], occasion: Occasion) -> None:
        self.episodes, self._occasion = list(episodes), occasion
        self._known = {episode.id for episode in self.episodes}

    def observe(self, version: str, day: date, sightings: Iterable[Sighting], lasting: Collection[str] = ()) -> None:
        """Take in a version's faults on a day. Episodes of the `lasting` kinds go on without being sighted."""
        own = [episode for episode in self.episodes if episode.version == version]
        found = {one.fault.kind: one for one in sightings if one.fault.rule not in self._occasion.config.disable}
        for episode in own:
            if episode.covers(day) and episode.fault.kind not in (*found, *lasting) and self._may_end(episode, day):
                episode.ended, episode.closed = day, day if self._occasion.is_backfill else self._occasion.last
        for kind, sighting in found.items():
            alike = [episode for episode in own if episode.fault.kind == kind]
            going = [one for one in alike if one.covers(day)] or [one for one in alike if one.ended == day]
            if going:
                self._prolong(going[0], day, sighting)
            elif sighting.fault.rule not in SYMPTOMS or not any(one.explains(sighting.fault, day) for one in own):
                own.append(self._open(version, day, sighting))

    def tell(self) -> None:
        """Settle which episodes this job tells people of."""
        self._join_earlier_starts()
        last, remind = self._occasion.last, timedelta(self._occasion.config.remind)
        for episode in self.episodes:
            if episode.id not in self._known:
                episode.missed = not episode.covers(last) and not self._occasion.is_backfill
                episode.told = [last] if episode.covers(last) or episode.missed else []
            elif episode.covers(last) and last == self._occasion.newest:
                due = not episode.told or last - episode.told[-1] >= remind
                episode.told += [last] if due else []

    def _may_end(self, episode: Episode, day: date) -> bool:
        """A day keeps the alerts that it had, whatever is revised later, unless it is the newest or is judged anew."""
        occasion = self._occasion
        if day > episode.latest or day == occasion.newest:
            return True
        return day >= occasion.first and (occasion.force or not _is_watched(episode.fault, occasion.config))

    def _open(self, version: str, day: date, sighting: Sighting) -> Episode:
        name = sha256(f"{version} {sighting.fault.kind} {day}".encode()).hexdigest()[:12]
        episode = Episode(
            id=name,
            version=version,
            fault=sighting.fault,
            opened=day,
            latest=sighting.day,
            ended=day,
            seen=self._occasion.last,
        )
        self._prolong(episode, day, sighting)
        self.episodes.append(episode)
        return episode

    def _prolong(self, episode: Episode, day: date, sighting: Sighting) -> None:
        if episode.ended == day:
            episode.ended, episode.closed = (None if day == self._occasion.newest else day + _DAY), None
        if sighting.day >= episode.latest:
            episode.fault = sighting.fault.model_copy(update={"since": episode.fault.since})
            episode.latest = sighting.day

    def _join_earlier_starts(self) -> None:
        """New data may show that a known episode began sooner. That is no news."""
        known = {(one.version, one.fault.kind, one.opened): one for one in self.episodes if one.id in self._known}
        for episode in [one for one in self.episodes if one.id not in self._known and one.ended]:
            if sequel := known.get((episode.version, episode.fault.kind, episode.ended or date.max)):
                sequel.opened = episode.opened
                sequel.fault = sequel.fault.model_copy(update={"since": min(sequel.fault.since, episode.fault.since)})
                self.episodes.remove(episode)


def _is_watched(fault: Fault, config: AlertConfig) -> bool:
    if fault.rule != "limit":
        return fault.rule not in config.disable
    return any(
        (limit.metric.lower(), limit.bin, limit.segment) == (fault.metric.lower(), fault.bin, fault.segment)
        and fault.reference in (limit.min, limit.max)
        for limit in config.limits
    )
