"""Running every rule over one version's days."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from datetime import date

import numpy as np

from aheadscore.daily.alerts import accuracy, arrivals, broken, classifiers, scores
from aheadscore.daily.alerts.alert import Fault, Sighting
from aheadscore.daily.alerts.config import AlertConfig
from aheadscore.daily.alerts.day_summary import LOSSES, Day, DaySummary, Loss
from aheadscore.daily.alerts.limits import beyond_limit, value_of
from aheadscore.daily.alerts.track import Check, Track, Watch, strongest

HISTORY_PERIODS = 200
"""How far the rules look back, apart from the record before an episode that is still open."""


class Rules:
    """One version's faults, on any of its days. What it finds on a day rests on that day and those before it."""

    def __init__(
        self,
        days: Sequence[Day],
        config: AlertConfig,
        siblings: Mapping[str, Sequence[Day]] | None = None,
        backtest: DaySummary | None = None,
        accepted: date = date.min,
    ) -> None:
        """`days` are in order, and `siblings` are the other versions' days. Faults up to `accepted` are known."""
        self._days, self._config, self.notes = days, config, list[str]()
        self._settled = settled = arrivals.settled(days)
        others = {version: found for version, own in (siblings or {}).items() if (found := arrivals.settled(own))}
        with np.errstate(all="ignore"):
            self._checks = self._direct_checks(accepted) if days else {}
            if settled:
                self._checks |= {rule: strongest(settled, own) for rule, own in self._watches(others, backtest)}
                self._checks |= self._limits()

    def on(self, today: date) -> list[Sighting]:
        """The faults of the latest day up to `today` that each rule can judge, those that name a cause first."""
        positions = ((check, _position(check, today)) for check in self._checks.values())
        with np.errstate(all="ignore"):
            return [found for check, position in positions if position >= 0 and (found := check.find(position))]

    def good_days(self, fault: Fault, today: date) -> Sequence[Day]:
        """The days up to `today` on which a fault's rule has seen it to be gone. None, if the rule cannot tell."""
        check = self._checks.get("units" if fault.rule == "dead" else fault.kind)
        if check is None or (position := _position(check, today)) < 0:
            return ()
        first, drift = check.well_from(position, fault), self._checks.get("scores")
        if fault.rule == "frozen" and drift and first is not None:
            # Scores that were all equal are not mended by differing a little, if they still flag every row.
            usual_from = None if drift.find(position) else drift.well_from(position, fault)
            first = None if usual_from is None else max(first, usual_from)
        return () if first is None else check.days[first : position + 1]

    def _direct_checks(self, accepted: date) -> dict[str, Check]:
        """Those that need no actuals of the day."""
        days = self._days
        drifting = any(day.digest.signs and day.digest.signs.flagged[1] for day in days)
        checks = {"scores": strongest(days, scores.drifting_scores(days))} if drifting else {}
        unaccepted = [day for day in days if day.day > accepted]
        return checks | {"frozen": broken.frozen(days), "units": broken.out_of_size(unaccepted)}

    def _watches(
        self, siblings: Mapping[str, Sequence[Day]], backtest: DaySummary | None
    ) -> Iterator[tuple[str, list[Watch]]]:
        """Those of each rule."""
        days, tracks = self._settled, Track.each(self._settled)
        digests = [day.digest for day in days]
        loss, classifier = self._shared_loss(digests, "earlier days"), digests[-1].classifies
        yield "shifted", list(broken.shifted(days))
        if loss:
            against_record = classifiers.against_record if classifier else accuracy.against_record
            yield "record", [watch for track in tracks for watch in against_record(track, loss, siblings)]
        if backtest and (tested := self._backtest_loss(backtest, digests)):
            yield "backtest", [watch for track in tracks for watch in _against_backtest(track, tested, backtest)]
        if classifier:
            yield "naive", [watch for track in tracks if loss for watch in classifiers.against_base_rate(track, loss)]
            return
        yield "naive", [watch for track in tracks for watch in accuracy.against_naive(track)]
        yield "bias", [watch for track in tracks for watch in accuracy.lasting_bias(track)]
        intervals = digests[-1].intervals
        yield (
            "coverage",
            [watch for one in intervals for track in tracks for watch in accuracy.low_coverage(track, one)],
        )

    def _limits(self) -> Iterator[tuple[str, Check]]:
        for limit in self._config.limits:
            if all(value_of(limit, day) is None for day in self._settled):
                bins = ", ".join(self._settled[-1].digest.cells)
                hint = "" if limit.bin in self._settled[-1].digest.cells else f" The bins are {bins}."
                self.notes.append(f"The limit on {limit} has no value to check.{hint}")
            for kind, (bound, sign) in limit.bounds.items():
                yield kind, beyond_limit(limit, bound, sign, self._settled)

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


def _position(check: Check, today: date) -> int:
    """That of the check's latest day up to `today`, or -1."""
    return bisect_right(check.days, today, key=lambda day: day.day) - 1


def _against_backtest(track: Track, loss: Loss, backtest: DaySummary) -> Iterator[Watch]:
    if backtest.classifies:
        return accuracy.against_backtest(track, loss, backtest, classifiers.behind_base_rate(track, loss, backtest))
    return accuracy.against_backtest(track, loss, backtest, accuracy.behind_naive(track, backtest))
