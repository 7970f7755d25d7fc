"""Bringing a ledger's days and paired losses in step with the record, reading as few files as will do."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import date, timedelta
from functools import partial

from pydantic import ValidationError

from aheadscore.daily.alerts import HISTORY_PERIODS, Day, DaySummary, PairedDay
from aheadscore.daily.alerts.arrivals import settled
from aheadscore.daily.alerts.day_summary import scored_by_series
from aheadscore.daily.alerts.limits import value_in_segment
from aheadscore.daily.calendar import before
from aheadscore.daily.ledger import Ledger, LoggedDay, Pairing
from aheadscore.daily.model import DIGEST, ModelDays
from aheadscore.errors import InputError
from aheadscore.kernel import Pairs
from aheadscore.metrics.catalog import MAE, RMSE
from aheadscore.metrics.choosing import SPARSE
from aheadscore.results import Report
from aheadscore.results.comparison import default_metric, loss_for
from aheadscore.tracking.files import LostFile
from aheadscore.tracking.logging import SUMS
from aheadscore.tracking.record import FINAL, Entry, VersionDay

_LONG_AGO = date(1970, 1, 1)
_DAYS_AT_ONCE = 32


class Recall:
    """`history` has each version's days in order, and `start` is the first day whose alerts may have changed."""

    def __init__(self, days: ModelDays, ledger: Ledger, written: Collection[VersionDay], notes: list[str]) -> None:
        self._days, self._ledger, self._notes = days, ledger, notes
        self._own_metrics, self._series = days.job.settings.metrics, dict[VersionDay, dict[str, bool]]()
        calendar = days.calendar
        unseen = ledger.newest + timedelta(1) if ledger.newest else calendar.first
        self.unwatched = max(min(unseen, calendar.first), calendar.limit)
        """The first day that this job was asked for, or that no job has run for."""
        changed = [
            day for (version, day) in days.runs if day >= calendar.start and self._is_news(version, day, written)
        ]
        self.start = min([self.unwatched, *changed])
        self._from = before(self.start, HISTORY_PERIODS * calendar.period)
        self._catch_up()
        self._add_segments()
        self.history = self._history(self._from)

    def paired_days(self, champion: str, challenger: str) -> tuple[str, dict[date, PairedDay]]:
        """The metric, and the losses of all days that the two share and that can be judged."""
        versions = sorted((champion, challenger), key=int)
        metric = default_metric(self._days.slicer.settings_of(self._days.job.settings, *versions))
        pairing, history = self._ledger.pairings.get(name := " ".join(versions)), self.history
        if metric == MAE.name and (pairing.metric == RMSE.name if pairing else self._is_sparse(versions)):
            metric = RMSE.name
        if pairing is None or pairing.metric != metric:
            pairing = self._ledger.pairings[name] = Pairing(metric=metric)
            history = self._whole_history(versions)
        first, second = ({day.day: day for day in settled(history.get(version, []))} for version in versions)
        runs = {day: " ".join(self._ledger.days[v][day].run_id for v in versions) for day in first.keys() & second}
        stale = sorted(day for day in runs if pairing.runs.get(day) != runs[day] and not self._is_past(day, pairing))
        paired = self._pair(versions, metric, stale)
        for day in stale:
            if found := paired.get(day) or PairedDay.of_digests(first[day].digest, second[day].digest, metric):
                pairing.days[day], pairing.runs[day] = found, runs[day]
        if not pairing.days:  # the metric is chosen again once there are actuals to choose by
            del self._ledger.pairings[name]
        flip = champion != versions[0]
        return metric, {day: one.swapped() if flip else one for day, one in pairing.days.items()}

    def series(self, version: str, day: date) -> dict[str, bool]:
        """Each series of a day's run, and whether it was scored. Empty if the run or its sums are gone."""
        slot, record = (version, day), self._days.record
        if slot not in self._series:
            self._series[slot] = {}
            if run := self._days.runs.get(slot) or record.current(day, day).get(slot):
                with suppress(InputError):
                    self._series[slot] = scored_by_series(Report.from_bytes(record.read(run, SUMS), self._own_metrics))
        return self._series[slot]

    def _is_sparse(self, versions: list[str]) -> bool:
        """Whether most of the actuals that two versions share are 0. It is asked once, when they are first paired."""
        days = self._days
        shared = {day for _, day in days.due if all((version, day) in days.due for version in versions)}
        batches = days.job.map(partial(days.slicer.daily_pairs, versions=versions, days=shared, loss=MAE))
        pairs = [one for batch in batches for one in batch.values()]
        return bool(pairs) and Pairs.merge(pairs).zero_share > SPARSE

    def _is_past(self, day: date, pairing: Pairing) -> bool:
        return day in pairing.days and day < self._days.calendar.start

    def _is_news(self, version: str, day: date, written: Collection[VersionDay]) -> bool:
        """Whether no review has seen the day's run. The job that wrote it may have been killed before its own."""
        run, logged = self._days.runs[version, day], self._ledger.days.get(version, {}).get(day)
        if (version, day) in written or (logged and logged.run_id != run.id):
            return True
        return not run.tag("review") and (logged is None or logged.digest.signs is not None)

    def _catch_up(self) -> None:
        days, ledger, calendar = self._days, self._ledger, self._days.calendar
        for version, own in ledger.days.items():
            for day in [
                day for day in own if calendar.start <= day <= calendar.last and (version, day) not in days.runs
            ]:
                del own[day]
        self._log(list(days.runs.values()))
        known_from = ledger.since or date.max
        if self._from < known_from:
            self._log(days.record.current(self._from, min(before(known_from, 1), calendar.last)).values())
            if ledger.since is None or before(known_from, 1) <= calendar.last:
                ledger.since = self._from

    def _log(self, runs: Iterable[Entry]) -> None:
        for run in runs:
            own = self._ledger.days.setdefault(run.version, {})
            if (run.day not in own or own[run.day].run_id != run.id) and (found := self._read(run)):
                own[run.day] = found

    def _read(self, run: Entry) -> LoggedDay | None:
        slot = run.version, run.day
        try:
            digest = DaySummary.model_validate_json(
                self._days.digests.get(run.id) or self._days.record.read(run, DIGEST)
            )
        except (LostFile, ValidationError):
            repaired = self._days.repair(slot)
            outcome = "The day was scored again" if repaired else "The alerts do without it"
            lost = f"The file {DIGEST} of the run {run.run.info.run_name!r} ({run.id}) is gone or unreadable"
            if (note := f"{lost}. {outcome}.") not in self._notes:
                self._notes.append(note)
            if not repaired:
                return None
            run = self._days.runs[slot]
            digest = DaySummary.model_validate_json(self._days.record.read(run, DIGEST))
        scored_on, final = date.fromisoformat(run.tag("scored_on")), run.tag("status") == FINAL
        return LoggedDay(day=run.day, final=final, scored_on=scored_on, digest=digest, run_id=run.id)

    def _add_segments(self) -> None:
        limits = [limit for limit in self._days.entry.alerts.limits if limit.segment]
        for (version, day), run in self._days.runs.items():
            logged = self._ledger.days.get(version, {}).get(day)
            if (
                logged
                and day >= self._days.calendar.start
                and any(str(one) not in logged.in_segments for one in limits)
            ):
                try:
                    report = Report.from_bytes(self._days.record.read(run, SUMS), self._own_metrics)
                except InputError as error:
                    self._notes.append(f"The limits on segments are not checked on {day}. {error}")
                    continue
                values = {str(limit): value_in_segment(limit, report) for limit in limits}
                self._ledger.days[version][day] = logged.model_copy(update={"in_segments": values})

    def _history(self, first: date) -> dict[str, list[Day]]:
        """A day counts as final once its actuals have had the lookback to arrive in."""
        calendar = self._days.calendar

        def as_of_now(day: Day) -> Day:
            overdue = day.day < before(calendar.last, calendar.lookback)
            growing = self._days.entry.backtest is not None
            return day if day.final else day.model_copy(update={"final": overdue, "growing": growing})

        def counts(version: str, day: date) -> bool:
            reaches = first <= day or self._ledger.precedes_open_alert(version, day, calendar.period)
            return reaches and day <= calendar.last

        found = {
            version: [as_of_now(own[day]) for day in sorted(own) if counts(version, day)]
            for version, own in self._ledger.days.items()
        }
        return {version: own for version, own in found.items() if own}

    def _whole_history(self, versions: Collection[str]) -> dict[str, list[Day]]:
        """Two versions that are paired for the first time may share days from before the ledger's."""
        if self._days.record.experiment_id is None:
            return self.history
        runs = self._days.record.current(_LONG_AGO, before(self._from, 1))
        shared = {day for _, day in runs if all((version, day) in runs for version in versions)}
        self._log(runs[version, day] for version in versions for day in shared)
        return self._history(_LONG_AGO)

    def _pair(self, versions: list[str], metric: str, wanted: list[date]) -> dict[date, PairedDay]:
        """Those of the days whose rows are at hand, and are the ones that their runs were made from."""
        days, found = self._days, {}
        at_hand = set(days.due) - days.kept.keys()
        wanted = [day for day in wanted if all((version, day) in at_hand for version in versions)]
        for start in range(0, len(wanted), _DAYS_AT_ONCE):
            some = wanted[start : start + _DAYS_AT_ONCE]
            batches = days.job.map(
                partial(days.slicer.daily_pairs, versions=versions, days=some, loss=loss_for(metric))
            )
            settings = days.slicer.settings_of(days.job.settings, *versions)
            for day in some:
                found[day] = PairedDay.of(Pairs.merge([batch[day] for batch in batches if day in batch]), settings)
        return found
