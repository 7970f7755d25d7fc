"""Running every rule over one version's days."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import date

import numpy as np

from aheadscore.daily.alerts import accuracy, arrivals, broken, classifiers
from aheadscore.daily.alerts.alert import Sighting
from aheadscore.daily.alerts.config import AlertConfig
from aheadscore.daily.alerts.day_summary import LOSSES, Day, DaySummary, Loss
from aheadscore.daily.alerts.limits import beyond_limit, value_of
from aheadscore.daily.alerts.track import Finder, Track, Watch, strongest

HISTORY_PERIODS = 200
"""How far the rules look back: a full record, and then a fault that has lasted as long."""


class Rules:
    """One version's faults, on any of its days. What it finds on a day rests on that day and those before it."""

    def __init__(
        self,
        days: Sequence[Day],
        config: AlertConfig,
        siblings: Mapping[str, Sequence[Day]] | None = None,
        backtest: DaySummary | None = None,
    ) -> None:
        """`days` are in order, and `siblings` are the other versions' days."""
        self._days, self._config, self.notes = days, config, list[str]()
        self._totals = Counter[date]()
        for own in (days, *(siblings or {}).values()):
            self._totals.update({day.day: day.digest.forecasts for day in own})
        self._settled = settled = arrivals.settled(days)
        others = {version: found for version, own in (siblings or {}).items() if (found := arrivals.settled(own))}
        with np.errstate(all="ignore"):
            direct = [broken.frozen(days), broken.out_of_size(days)]
            judging = [*map(strongest, self._watches(others, backtest)), *self._limits()] if settled else []
        self._finders = [(days, direct), (settled, judging)]

    def on(self, today: date) -> list[Sighting]:
        """The faults of the latest day up to `today` that each rule can judge, those that name a cause first."""
        found = []
        for days, finders in self._finders:
            if position := bisect_right(days, today, key=lambda day: day.day):
                with np.errstate(all="ignore"):
                    faults = [find(position - 1) for find in finders]
                found += [Sighting(fault, days[position - 1].day) for fault in faults if fault]
        return found

    def arrivals_on(self, today: date, lookback: int, deployed: bool) -> list[Sighting]:
        """What should have arrived by `today`. Only a deployed version owes forecasts."""
        days = [day for day in self._days if day.day <= today][-arrivals.TRAILING_DAYS :]
        if not days:
            return []
        missing = deployed and arrivals.missing_forecasts(days, today, self._totals)
        faults = [missing, arrivals.overdue_actuals(days, today, lookback)]
        return [Sighting(fault, today) for fault in faults if fault]

    def has_stopped(self, today: date) -> bool:
        """Whether forecasts would have been due again since the last, had the version gone on."""
        position = bisect_right(self._days, today, key=lambda day: day.day)
        return not position or (today - self._days[position - 1].day).days >= self._days[position - 1].digest.spacing

    def _watches(self, siblings: Mapping[str, Sequence[Day]], backtest: DaySummary | None) -> Iterator[list[Watch]]:
        """Those of each rule."""
        days, tracks = self._settled, Track.each(self._settled)
        digests = [day.digest for day in days]
        loss, classifier = self._shared_loss(digests, "earlier days"), digests[-1].classifies
        yield list(broken.shifted(days))
        if loss:
            against_record = classifiers.against_record if classifier else accuracy.against_record
            yield [watch for track in tracks for watch in against_record(track, loss, siblings)]
        if backtest and (tested := self._backtest_loss(backtest, digests)):
            yield [watch for track in tracks for watch in _against_backtest(track, tested, backtest)]
        if classifier:
            yield [watch for track in tracks if loss for watch in classifiers.against_base_rate(track, loss)]
            return
        yield [watch for track in tracks for watch in accuracy.against_naive(track)]
        yield [watch for track in tracks for watch in accuracy.lasting_bias(track)]
        intervals = digests[-1].intervals
        yield [watch for one in intervals for track in tracks for watch in accuracy.low_coverage(track, one)]

    def _limits(self) -> Iterator[Finder]:
        for limit in self._config.limits:
            if all(value_of(limit, day) is None for day in self._settled):
                bins = ", ".join(self._settled[-1].digest.cells)
                hint = "" if limit.bin in self._settled[-1].digest.cells else f" The bins are {bins}."
                self.notes.append(f"The limit on {limit} has no value to check.{hint}")
            yield beyond_limit(limit, self._settled)

    def _backtest_loss(self, backtest: DaySummary, digests: Sequence[DaySummary]) -> Loss | None:
        loss = self._shared_loss([backtest, *digests], "the backtest")
        ours, theirs = set(digests[-1].bins), set(backtest.bins)
        if loss is None or (ours != theirs and not ours & theirs):
            self.notes.append(
                "The backtest is not used: it has other bins or metrics than the daily runs. "
                "Give both the same options for bins, steps and metrics."
            )
            return None
        return loss

    def _shared_loss(self, digests: Sequence[DaySummary], reference: str) -> Loss | None:
        """The best loss that the first and the last digest both hold. MASE also needs one scale throughout."""
        shared = [loss for loss in LOSSES if loss.name in digests[0].losses and loss.name in digests[-1].losses]
        if not shared or not shared[0].scaled:
            return shared[0] if shared else None
        scales = dict.fromkeys((digest.scale, digest.season) for digest in digests)
        if len(scales) > 1:
            made = " and ".join(f"scale={scale}, season={season}" for scale, season in scales)
            instead = f"; {shared[1].name} is compared instead" if shared[1:] else ""
            self.notes.append(
                f"{shared[0].name} is not compared with {reference}, as it was made under {made}{instead}."
            )
        if len(scales) > 1 or digests[-1].scale == "window":  # a window scale is another one each day
            del shared[0]
        return shared[0] if shared else None


def _against_backtest(track: Track, loss: Loss, backtest: DaySummary) -> Iterator[Watch]:
    if backtest.classifies:
        return accuracy.against_backtest(track, loss, backtest, classifiers.behind_base_rate(track, loss, backtest))
    return accuracy.against_backtest(track, loss, backtest, accuracy.behind_naive(track, backtest))
