"""Episodes: a fault is one alert from the day it opens until it ends, and people are told of it once a week."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from hashlib import sha256
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, Field

from aheadscore.daily.alerts.alert import Fault, Sighting
from aheadscore.daily.alerts.config import AlertConfig
from aheadscore.daily.days import days_between

State = Literal["new", "reminder", "open", "resolved", "closed"]
Reason = Literal["switched off", "ignored", "retired", "gone", "accepted"]
Json = dict[str, Any]

REASONS: dict[Reason, str] = {
    "switched off": "its rule was switched off",
    "ignored": "the job no longer watches the model",
    "retired": "its version was retired",
    "gone": "its series are gone",
    "accepted": "it was accepted",
}
WEEK = timedelta(7)
SYMPTOMS = ("record", "backtest", "naive", "bias", "coverage")
"""The rules that say that accuracy suffers, but not why. One cause would set off several of them."""
SWEEPING = ("frozen", "scores", "shifted", "record")
"""The rules whose faults explain any symptom for as long as they last."""
CAUSES = (*SYMPTOMS, *SWEEPING, "units", "dead")
TWINS = {"frozen", "scores"}
"""A classifier whose scores are stuck sets off both, and the first to open speaks for them."""
_DAY = timedelta(1)


class Ending(NamedTuple):
    """An episode is resolved, with the first good day, or else closed for a reason."""

    mended: date | None = None
    reason: Reason | None = None


class Acceptance(NamedTuple):
    """A user's word that a version's faults up to a day are known, and that its days `since` are the usual ones."""

    version: str
    day: date
    since: date


class Mute(BaseModel):
    """A user's word that an alert is to notify nobody in the jobs up to a day."""

    until: date
    reason: str = ""


class Episode(BaseModel):
    """`opened`, `latest` and `ended` are days of the data. `seen`, `told` and `closed` are days that jobs ran for."""

    id: str
    version: str
    fault: Fault
    """As on the `latest` day that shows it."""
    opened: date
    latest: date
    ended: date | None = None
    """The first day that does not show it as open."""
    mended: date | None = None
    """The first good day. It may take some more to be sure, so this can lie before `ended`."""
    reason: Reason | None = None
    """Why it was closed without being resolved."""
    calm: list[date] = []
    """Days on which it was open but seemed to be passing. No reminder goes out on them."""
    heard: dict[str, date] = {}
    """When each of its series last had rows, if that is after `latest`."""
    seen: date
    told: list[date] = []
    closed: date | None = None
    missed: bool = False
    """It was over before any job saw it."""
    mute: Mute | None = Field(default=None, exclude=True)
    """It is stored apart from the episode, where no job can overwrite it."""

    def mute_on(self, day: date) -> Mute | None:
        return self.mute if self.mute and day <= self.mute.until and self.covers(day) else None

    def covers(self, day: date) -> bool:
        return self.opened <= day and (self.ended is None or day < self.ended)

    def state_on(self, day: date, remind: int) -> State | None:
        """None if it is not worth showing on that day. Days before it was seen get the state they would have had."""
        if day < self.seen and self.covers(day):
            told = self.opened
            for each in days_between(self.opened, day):
                told = each if self.is_due(each, told, remind) else told
            return "new" if day == self.opened else "reminder" if day == told else "open"
        if day in self.told and (self.covers(day) or self.missed):
            return "new" if day == self.told[0] else "reminder"
        if self.ended is None or day < self.ended:
            return "open" if self.covers(day) else None
        recent = any(end and end <= day < end + WEEK for end in (self.ended, self.closed))
        return self.last_state if recent else None

    @property
    def last_state(self) -> State:
        return "closed" if self.reason else "resolved"

    def is_due(self, day: date, told: date, remind: int) -> bool:
        return (day - told).days >= remind and day not in self.calm and not self.mute_on(day)

    def end(self, day: date, ending: Ending, job: date) -> None:
        self.ended, self.mended, self.reason, self.closed = day, ending.mended, ending.reason, job

    def explains(self, sighting: Sighting, day: date) -> bool:
        """Whether a symptom is probably of this episode: it began at much the same time, or while all suffered.

        Once the episode is resolved, it explains only a symptom that the days since then do not prove.
        """
        fault, cause = sighting.fault, self.fault
        related = {cause.rule, fault.rule} == TWINS or (fault.rule in SYMPTOMS and cause.rule in CAUSES)
        if not related or day < self.opened:
            return False
        if self.ended and self.ended <= day:
            # The rules learn of the end only on the next day, and until then pool their days with the episode's.
            unproven = day == self.ended or (sighting.proven_from or sighting.day) < (self.mended or self.ended)
            return unproven and not self.reason
        same_series = bool(fault.series) and fault.series[0] in cause.series
        return cause.rule in SWEEPING or same_series or fault.since <= cause.since + WEEK

    def as_json(self, model: str, day: date, state: State, sighting: Sighting | None = None) -> Json:
        """The alert as shown on a day, but for its link."""
        fault, latest = sighting[:2] if sighting else (self.fault, min(self.latest, day))
        fault = fault.model_copy(update={"since": self.fault.since})
        ended, mute = None if self.covers(day) else self.mended or self.ended, self.mute_on(day)
        notify = state in ("new", "reminder") and not mute
        reason = REASONS[self.reason] if ended and self.reason else None
        over = f"Already over, since {ended}: " if ended and notify else ""
        return {
            **fault.model_dump(mode="json", exclude={"until"}),
            "model": model,
            "version": self.version,
            "id": self.id,
            "state": state,
            "notify": notify,
            "opened": str(self.opened),
            "day": str(latest),
            "ended": ended and str(ended),
            "reason": reason,
            "muted": mute and mute.model_dump(mode="json"),
            "text": over + fault.sentence(model, self.version),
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

    def of(self, version: str) -> list[Episode]:
        return [episode for episode in self.episodes if episode.version == version]

    def observe(self, version: str, day: date, found: Mapping[str, Sighting], endings: Mapping[str, Ending]) -> None:
        """Take in a version's day: its faults by kind, and the endings of episodes by id. The others stay open."""
        own = self.of(version)
        for episode in [one for one in own if one.covers(day) or one.ended == day]:
            ending, sighting = endings.get(episode.id), found.get(episode.fault.kind)
            unfinished = episode.ended == day and episode.closed is None  # the day before was only added just now
            if ending and (unfinished or (episode.covers(day) and self._may_end(episode, day, ending))):
                episode.end(day, ending, day if self._occasion.is_backfill else self._occasion.last)
            elif not ending and episode.ended == day and (sighting or unfinished) and not self._has_sequel(episode):
                self._reopen(episode, day)
        for kind, sighting in found.items():
            if going := next((one for one in own if one.fault.kind == kind and one.covers(day)), None):
                self._update(going, day, sighting)
            elif not any(one.explains(sighting, day) for one in own):
                own.append(self._open(version, day, sighting))

    def tell(self) -> None:
        """Settle which episodes this job tells people of."""
        self._join_earlier_starts()
        last, remind = self._occasion.last, self._occasion.config.remind
        for episode in self.episodes:
            if episode.id not in self._known:
                episode.missed = not (episode.covers(last) or episode.reason or self._occasion.is_backfill)
                episode.told = [last] if episode.covers(last) or episode.missed else []
            elif episode.covers(last) and last == self._occasion.newest:
                due = not episode.told or episode.is_due(last, episode.told[-1], remind)
                episode.told += [last] if due else []

    def _may_end(self, episode: Episode, day: date, ending: Ending) -> bool:
        """A day keeps the alerts that it had, whatever is revised later, unless it is the newest or is judged anew."""
        occasion = self._occasion
        if day > episode.latest or day == occasion.newest or ending.reason == "accepted":
            return True
        return day >= occasion.first and (occasion.force or ending.reason == "switched off")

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
        self._reopen(episode, day)
        self.episodes.append(episode)
        return episode

    def _has_sequel(self, episode: Episode) -> bool:
        alike = (one for one in self.of(episode.version) if one is not episode and one.fault.kind == episode.fault.kind)
        return any(one.covers(episode.ended or date.max) for one in alike)

    def _reopen(self, episode: Episode, day: date) -> None:
        """Let it cover one more day. Only on the newest day is it left without an end."""
        episode.ended = None if day == self._occasion.newest else day + _DAY
        episode.mended = episode.reason = episode.closed = None

    def _update(self, episode: Episode, day: date, sighting: Sighting) -> None:
        episode.calm = sorted({*episode.calm} - {day} | ({day} if sighting.calm else set()))
        if sighting.day >= episode.latest:
            until = max(filter(None, (episode.fault.until, sighting.fault.until)), default=None)
            episode.fault = sighting.fault.model_copy(update={"since": episode.fault.since, "until": until})
            episode.latest = sighting.day

    def _join_earlier_starts(self) -> None:
        """New data may show that a known episode began sooner. That is no news."""
        known = {(one.version, one.fault.kind, one.opened): one for one in self.episodes if one.id in self._known}
        for episode in [one for one in self.episodes if one.id not in self._known and one.ended]:
            if sequel := known.get((episode.version, episode.fault.kind, episode.ended or date.max)):
                sequel.opened = episode.opened
                sequel.fault = sequel.fault.model_copy(update={"since": min(sequel.fault.since, episode.fault.since)})
                self.episodes.remove(episode)
