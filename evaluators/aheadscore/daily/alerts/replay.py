"""Following a model's versions through the days of a job. Pure: the days and the clock are passed in."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import date, timedelta

from aheadscore.daily.alerts.alert import Fault, Sighting
from aheadscore.daily.alerts.day_summary import Day, DaySummary
from aheadscore.daily.alerts.episodes import Chronicle, Episode, Json, Occasion
from aheadscore.daily.alerts.watch import Rules
from aheadscore.daily.days import days_between


class Replay:
    """Goes through the days from `start` to the job's last, and brings the episodes up to date.

    Days from `unwatched` on are those that no job has run for, or that this job was asked for. Only on those is it
    judged what should have arrived. `faults` are what the job itself found, by version.
    """

    def __init__(
        self,
        model: str,
        history: Mapping[str, Sequence[Day]],
        episodes: Iterable[Episode],
        occasion: Occasion,
        *,
        start: date,
        unwatched: date,
        deployed: Collection[str],
        lookback: int,
        backtests: Mapping[str, DaySummary | None] | None = None,
        faults: Sequence[tuple[str, Fault]] = (),
    ) -> None:
        self._model, self._occasion, self.notes = model, occasion, dict[str, list[str]]()
        self._sightings: dict[tuple[str, date, str], Sighting] = {}
        chronicle = Chronicle(episodes, occasion)
        troubled = (episode.version for episode in chronicle.episodes if episode.ended is None)
        for version in dict.fromkeys([*deployed, *history, *troubled, *(version for version, _ in faults)]):
            days = history.get(version, ())
            if version not in deployed and days and start - days[-1].day >= timedelta(days[-1].digest.spacing):
                days = ()  # it was retired before these days
            siblings = {other: own for other, own in history.items() if other != version}
            rules = Rules(days, occasion.config, siblings, (backtests or {}).get(version))
            reported = [Sighting(fault, occasion.last) for whose, fault in faults if whose == version]
            for day in days_between(start, occasion.last):
                found = list(reported) if day == occasion.last else []
                if version in deployed or not rules.has_stopped(day):
                    found += rules.arrivals_on(day, lookback, version in deployed) if day >= unwatched else []
                    found += rules.on(day)
                chronicle.observe(version, day, found, lasting=[one.fault.kind for one in reported])
                self._sightings |= {(version, day, one.fault.kind): one for one in found}
            self.notes[version] = [f"Version {version}: {note}" for note in rules.notes]
        chronicle.tell()
        self.episodes = chronicle.episodes

    def alerts_on(self, day: date) -> list[Json]:
        """Every version's alerts as they are shown on a day: new, reminder, open or lately resolved."""
        shown = []
        for episode in self.episodes:
            state = episode.state_on(day, self._occasion.config.remind)
            if state and not episode.covers(day) and self._occasion.is_backfill:
                state = "resolved"
            if state:
                sighting = self._sightings.get((episode.version, day, episode.fault.kind))
                shown.append(episode.as_json(self._model, day, state, sighting if episode.covers(day) else None))
        return shown
