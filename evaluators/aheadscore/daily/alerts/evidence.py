"""What one version's days say of its alerts on each day: which faults show, and which episodes may end, and why."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from aheadscore.daily.alerts import arrivals
from aheadscore.daily.alerts.alert import Fault, Sighting
from aheadscore.daily.alerts.config import AlertConfig
from aheadscore.daily.alerts.cusum import LEAST_RECORD, QUIET_DAYS, RECORD_DAYS
from aheadscore.daily.alerts.day_summary import Day, DaySummary
from aheadscore.daily.alerts.episodes import SWEEPING, SYMPTOMS, WEEK, Acceptance, Ending, Episode
from aheadscore.daily.alerts.watch import Rules

GONE_AFTER = 28  # days, or as many as `GONE_PERIODS` take
GONE_PERIODS = 4
_MOST_LOOKED_AT = 7  # days in which each series of an alert must be seen well
_HARMLESS = 1 / 3  # of the days on record
_SPOILING = (*SWEEPING, "units", "dead")
"""The rules whose episodes make a day's accuracy unusual."""
_ARRIVAL = ("missing", "overdue", "unscored")
_REPORTED = ("lost", "invalid")
"""The job raises these anew for as long as they hold."""

Spans = tuple[tuple[date, date], ...]
SeriesLookup = Callable[[str, date], Mapping[str, bool]]
"""For a version's day with too many series for its digest: each series that has rows, and whether any was scored."""


@dataclass(frozen=True)
class Watched:
    """A version, with all that its alerts rest on. `reported` are the faults that the job itself found."""

    version: str
    days: Sequence[Day]
    siblings: Mapping[str, Sequence[Day]]
    backtest: DaySummary | None
    deployed: bool
    owes_from: date
    """Before this day, another version may have issued the forecasts in its place."""
    reported: Sequence[Fault]
    acceptances: Collection[Acceptance]


class Evidence:
    """Judges days in order. What should have arrived counts from `unwatched` on, and reported faults on the `last`."""

    def __init__(
        self, watched: Watched, config: AlertConfig, lookback: int, unwatched: date, last: date, series: SeriesLookup
    ) -> None:
        self._watched, self._config, self._lookback, self._series = watched, config, lookback, series
        self._unwatched, self._last = unwatched, last
        self._built: dict[tuple[Spans, date], Rules] = {}
        self._totals = Counter[date]()
        for own in (watched.days, *watched.siblings.values()):
            self._totals.update({day.day: day.digest.forecasts for day in own})
        self.notes: list[str] = []

    def on(self, today: date, episodes: Sequence[Episode]) -> tuple[dict[str, Sighting], dict[str, Ending]]:
        """The day's faults by kind, and by id the endings of those of the version's episodes that may end."""
        watched = self._watched
        accepted = max((one for one in watched.acceptances if one.day <= today), default=None)
        known_until, level_from = (accepted.day, accepted.since) if accepted else (date.min, date.min)
        days = [day for day in watched.days if level_from <= day.day]
        key = _spans(episodes, today, _SPOILING), known_until
        if key not in self._built:
            self._built = {key: Rules(_marked(days, key[0]), self._config, watched.siblings, watched.backtest, key[1])}
        rules = self._built[key]
        self.notes = rules.notes
        so_far = _marked([day for day in days if day.day <= today], _spans(episodes, today, _ARRIVAL), least=1)

        sightings = [Sighting(fault, today) for fault in watched.reported if today == self._last]
        if active := watched.deployed or not _has_stopped(so_far, today):
            sightings += [*self._arrivals(so_far, today), *rules.on(today)]
        news = (one for one in sightings if one.fault.since > known_until)
        found = {one.fault.kind: one for one in news if self._config.watches(one.fault.kind)}

        def ending(episode: Episode) -> Ending | None:
            fault = episode.fault
            if episode.opened <= known_until:
                return Ending(reason="accepted")
            if not self._config.watches(fault.kind):
                return Ending(reason="switched off")
            if fault.kind in (*found, *(one.kind for one in watched.reported)):
                return None
            if fault.rule in _REPORTED:
                return Ending(today) if today >= self._unwatched else None
            if not active or (fault.rule == "missing" and not watched.deployed):
                return Ending(reason="retired")
            return self._on_evidence(episode, today, so_far, rules)

        going = (episode for episode in episodes if episode.covers(today) or episode.ended == today)
        return found, {episode.id: end for episode in going if (end := ending(episode))}

    def _arrivals(self, days: Sequence[Day], today: date) -> list[Sighting]:
        """What should have arrived by `today`. Only a deployed version owes forecasts."""
        if not days or today < self._unwatched:
            return []
        watched = self._watched
        missing = watched.deployed and arrivals.missing_forecasts(days, today, self._totals, today < watched.owes_from)
        faults = [missing, arrivals.overdue_actuals(days, today, self._lookback)]
        return [Sighting(fault, today) for fault in faults if fault]

    def _on_evidence(self, episode: Episode, today: date, days: Sequence[Day], rules: Rules) -> Ending | None:
        """Resolved if the rule sees good days, and those days hold the series that it blamed."""
        fault = episode.fault
        if fault.rule in _ARRIVAL and today < self._unwatched:
            return None
        if fault.rule == "unscored":
            return Ending(today) if arrivals.caught_up(days, fault) else None
        if fault.rule in _ARRIVAL:
            good = (arrivals.forecasts_back if fault.rule == "missing" else arrivals.actuals_back)(days, fault)
        elif (good := rules.good_days(fault, today)) and good[0].day <= fault.since:  # the bad days were revised
            good = [day for day in good if day.day >= episode.latest]
        remaining = self._not_gone(episode, today, days)
        if fault.series and not remaining:
            return Ending(reason="gone")
        if not good:
            return None
        firsts = [self._first_seen(name, fault, good) for name in remaining]
        if None in firsts:
            return None
        first = max([good[0].day, *filter(None, firsts)])
        return Ending(first if first > fault.since else today)

    def _first_seen(self, name: str, fault: Fault, good: Sequence[Day]) -> date | None:
        """From which of the good days on a series has been judged. None if it was on too few of the last."""
        needs_actuals, recent = fault.rule not in ("missing", "frozen"), good[-_MOST_LOOKED_AT:]
        states = ((day.day, self._is_scored(name, day)) for day in recent)
        seen = [day for day, scored in states if scored or (scored is not None and not needs_actuals)]
        if len(seen) < (min(QUIET_DAYS, len(good)) if fault.rule in SYMPTOMS else 1):
            return None
        return good[0].day if seen[0] == recent[0].day else seen[0]

    def _not_gone(self, episode: Episode, today: date, days: Sequence[Day]) -> list[str]:
        """The episode's series that have had rows of late. Their lack is what `missing` is about, so it keeps all."""
        if episode.fault.rule == "missing" or not days:
            return list(episode.fault.series)
        latest, patience = days[-1], timedelta(max(GONE_AFTER, GONE_PERIODS * days[-1].digest.spacing))
        heard = {name: max(episode.heard.get(name, date.min), episode.latest) for name in episode.fault.series}
        if episode.covers(today) or episode.closed is None:
            present = (name for name in heard if latest.day > heard[name] and self._is_scored(name, latest) is not None)
            episode.heard = heard = heard | dict.fromkeys(present, latest.day)
        return [name for name, day in heard.items() if latest.day - day < patience]

    def _is_scored(self, name: str, day: Day) -> bool | None:
        """None for a series that has no rows on the day."""
        digest = day.digest
        if digest.series is None or digest.unscored is None:
            return self._series(self._watched.version, day.day).get(name)
        return name not in digest.unscored if name in digest.series else None


def _spans(episodes: Sequence[Episode], today: date, rules: Collection[str]) -> Spans:
    """The first bad and first good day of the rules' episodes, as known before `today`. A closed one has no span.

    Nor has one that was over within a week: it cannot move a median, and may be a weekend's routine.
    """
    found = []
    for episode in (one for one in episodes if one.fault.rule in rules and one.opened < today):
        if episode.ended is None or episode.ended >= today:
            found.append((episode.fault.since, date.max))
        elif not episode.reason and (end := episode.mended or episode.ended) - episode.fault.since >= WEEK:
            found.append((episode.fault.since, end))
    return tuple(found)


def _marked(days: Sequence[Day], spans: Spans, least: int = LEAST_RECORD) -> Sequence[Day]:
    """The days, with those in the spans marked.

    A span with fewer than `least` days before it is all that is known as usual. One that is over, and is short beside
    the record before it, stays too: a record without any of its hard spells would make the next look like a fault.
    """

    def spoils(first: date, end: date) -> bool:
        before, within = sum(day.day < first for day in days), sum(first <= day.day < end for day in days)
        return before >= least and (end == date.max or within >= _HARMLESS * min(before, RECORD_DAYS))

    spans = tuple(span for span in spans if spoils(*span))
    troubled = {day.day for day in days for first, end in spans if first <= day.day < end}
    return [day.model_copy(update={"troubled": True}) if day.day in troubled else day for day in days]


def _has_stopped(days: Sequence[Day], today: date) -> bool:
    """Whether forecasts would have been due again since the last, had the version gone on."""
    return not days or (today - days[-1].day).days >= days[-1].digest.spacing
