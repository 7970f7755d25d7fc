"""Following a model's versions through the days of a job. Pure: the days and the clock are passed in."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from datetime import date

from aheadscore.daily.alerts.alert import Fault, Sighting
from aheadscore.daily.alerts.day_summary import Day, DaySummary
from aheadscore.daily.alerts.episodes import Acceptance, Chronicle, Episode, Json, Occasion
from aheadscore.daily.alerts.evidence import Evidence, SeriesLookup, Watched
from aheadscore.daily.days import days_between


class Replay:
    """Goes through the days from `start` to the job's last, and brings the episodes up to date.

    Days from `unwatched` on are those that no job has run for, or that this job was asked for. Only on those is it
    judged what should have arrived. `faults` are what the job itself found, by version. `deployed` has the
    day from which each deployed version owes forecasts even if another issues them.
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
        deployed: Mapping[str, date],
        lookback: int,
        backtests: Mapping[str, DaySummary | None] | None = None,
        faults: Sequence[tuple[str, Fault]] = (),
        acceptances: Sequence[Acceptance] = (),
        series: SeriesLookup = lambda *_: {},
    ) -> None:
        self._model, self._occasion, self.notes = model, occasion, dict[str, list[str]]()
        self._sightings: dict[tuple[str, date, str], Sighting] = {}
        chronicle = Chronicle(episodes, occasion)
        troubled = (episode.version for episode in chronicle.episodes if episode.ended is None)
        for version in dict.fromkeys([*deployed, *history, *troubled, *(version for version, _ in faults)]):
            days = history.get(version, ())
            if version not in deployed and days and (start - days[-1].day).days >= days[-1].digest.spacing:
                days = ()  # it was retired before these days
            watched = Watched(
                version,
                days,
                siblings={other: own for other, own in history.items() if other != version},
                backtest=(backtests or {}).get(version),
                deployed=version in deployed,
                owes_from=deployed.get(version, date.max),
                reported=[fault for whose, fault in faults if whose == version],
                acceptances=[one for one in acceptances if one.version == version],
            )
            evidence = Evidence(watched, occasion.config, lookback, unwatched, occasion.last, series)
            for day in days_between(start, occasion.last):
                found, endings = evidence.on(day, chronicle.of(version))
                chronicle.observe(version, day, found, endings)
                self._sightings |= {(version, day, kind): one for kind, one in found.items()}
            self.notes[version] = [f"Version {version}: {note}" for note in evidence.notes]
        chronicle.tell()
        self.episodes = chronicle.episodes

    def alerts_on(self, day: date) -> list[Json]:
        """Every version's alerts as they are shown on a day: new, reminder, open or lately ended."""
        shown = []
        for episode in self.episodes:
            state = episode.state_on(day, self._occasion.config.remind)
            if state and not episode.covers(day) and self._occasion.is_backfill:
                state = episode.last_state
            if state:
                sighting = self._sightings.get((episode.version, day, episode.fault.kind))
                shown.append(episode.as_json(self._model, day, state, sighting if episode.covers(day) else None))
        return shown
