"""The rules on a forecaster's accuracy. Each adds up how far the days stray from one reference."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from aheadscore.blocks import Array
from aheadscore.daily.alerts.alert import Fault
from aheadscore.daily.alerts.blame import most_to_blame
from aheadscore.daily.alerts.config import Rule
from aheadscore.daily.alerts.cusum import RECORD_DAYS, Norm, Score, above_record, above_zero
from aheadscore.daily.alerts.day_summary import PLAIN_ERROR, Day, DaySummary, Interval, Loss
from aheadscore.daily.alerts.track import Track, Watch, log_ratio, trailing
from aheadscore.errors import plural
from aheadscore.metrics import BIAS
from aheadscore.results.figures import number

LEAST_SPREAD = 0.1  # of a log ratio: however alike a model's days are, a few percent more error is no fault
LEAST_RISE = 1.05  # times the usual loss
SHADOW_DAYS = 14  # of record, before the shadow forecast is the only reference
WORSE_THAN_BACKTEST = 1.4
WORSE_THAN_NAIVE = 1.1
LEAN = 0.3  # of the mean absolute error
MISSES = 1.5  # times the share that should fall outside an interval
BEYOND_CHANCE = 3  # standard errors
SCATTER_DAYS = 14
WIDTH_DAYS = 14


def against_record(track: Track, loss: Loss, siblings: Mapping[str, Sequence[Day]]) -> Iterator[Watch]:
    """The loss has risen, and more than that of a reference which has the same hard days."""
    risen = rise_of(track, loss)
    shadow = log_ratio(*track.shadow())
    describe = partial(behind_record, track, loss, "a simple forecast from past actuals")
    yield track.watch(above_record(shadow, track.usual, LEAST_SPREAD, risen), 0.5, 4, describe, risen)
    yield from against_siblings(track, loss, siblings, risen)

    # Days stored by earlier releases have no shadow forecast, and nor have series with little history.
    lacking = (np.isnan(shadow) | (Norm.of(shadow, track.usual).days < SHADOW_DAYS)).tolist()
    naive = _naive_ratio(track)
    mostly_known = np.isnan(naive).mean() < 0.5
    stand_in = above_record(naive, track.usual, LEAST_SPREAD, risen) if mostly_known else risen
    describe = partial(behind_record, track, loss, track.days[-1].digest.naive if mostly_known else None)
    yield track.watch(lambda day, start: stand_in(day, start) if lacking[start] else np.nan, 0.5, 4, describe, risen)


def rise_of(track: Track, loss: Loss) -> Score:
    """Positive for a day whose loss is noticeably above the usual. A reference that has easy days is no fault."""
    logarithm = np.log(np.maximum(track.means(loss.term), 1e-300))
    return above_record(logarithm, track.usual, LEAST_SPREAD, margin=np.log(LEAST_RISE))


def against_siblings(track: Track, loss: Loss, siblings: Mapping[str, Sequence[Day]], risen: Score) -> Iterator[Watch]:
    for version, days in siblings.items():
        theirs = dict(zip((day.day for day in days), Track(days, track.bin).means(loss.term), strict=True))
        ratio = log_ratio(track.means(loss.term), np.array([theirs.get(day.day, np.nan) for day in track.days]))
        describe = partial(behind_record, track, loss, f"version {version}")
        yield track.watch(above_record(ratio, track.usual, LEAST_SPREAD, risen), 0.5, 5.5, describe, risen)


def behind_record(track: Track, loss: Loss, reference: str | None, bad: list[int]) -> Fault:
    before = track.usual_before(bad[0])
    value, earlier = track.pooled(loss.term, bad), track.at(before)
    usual = float(np.nanmedian(track.means(loss.term)[before]))
    finding = (
        f"the model or its inputs have probably changed: {averaged(loss.name, value, track, bad)}, against "
        f"the usual {number(usual)} of the {plural(len(earlier), track.days[-1].digest.unit)} before"
    )
    finding += f", while {reference} did not suffer alike" if reference else ""
    return fault_of("record", track, bad, loss.name, (value, usual), finding, loss.name, earlier)


def behind_naive(track: Track, backtest: DaySummary) -> Array:
    """By how much more each day trails the seasonal naive than the backtest did, as the logarithm of a ratio."""
    latest = track.days[-1].digest
    same_naive = (backtest.season, backtest.baseline) == (latest.season, latest.baseline)
    return _naive_ratio(track) - (_naive_ratio(Track.of_one(backtest, track.bin)) if same_naive else np.nan)


def against_backtest(track: Track, loss: Loss, backtest: DaySummary, skill_lost: Array) -> Iterator[Watch]:
    """The loss is well above the backtest's, and not only because the days are harder."""
    promised = float(Track.of_one(backtest, track.bin).means(loss.term)[0])
    ratio = log_ratio(track.means(loss.term), np.array(promised))
    ratio = np.where(skill_lost < ratio, skill_lost, ratio)
    if track.bin == "all":  # days that reach other distances ahead differ for that reason alone
        ratio[[day.digest.bins != backtest.bins for day in track.days]] = np.nan

    def describe(bad: list[int]) -> Fault:
        value = track.pooled(loss.term, bad)
        finding = (
            f"the model does worse than it was tested to: {averaged(loss.name, value, track, bad)}, "
            f"against {number(promised)} in its backtest"
        )
        return fault_of("backtest", track, bad, loss.name, (value, promised), finding, loss.name)

    yield track.watch(above_zero(ratio - np.log(WORSE_THAN_BACKTEST), track.usual, LEAST_SPREAD), 0.5, 6, describe)


def against_naive(track: Track) -> Iterator[Watch]:
    def describe(bad: list[int]) -> Fault:
        value, naive = track.pooled("pairedAbsError", bad), track.pooled("naiveAbsError", bad)
        metric, rival = PLAIN_ERROR.name, track.days[-1].digest.naive
        finding = f"the model adds nothing: {averaged(metric, value, track, bad)}, against {number(naive)} for {rival}"
        return fault_of("naive", track, bad, metric, (value, naive), finding, "naive")

    yield track.watch(above_zero(_naive_ratio(track) - np.log(WORSE_THAN_NAIVE), track.usual, 0.2), 0.5, 6, describe)


def lasting_bias(track: Track) -> Iterator[Watch]:
    """The days lean one way by a good part of the usual error, and taken together by more than chance would.

    A slow seller's forecast is a little high on most days and far too low on a few, which is no bias.
    """

    def describe(side: str, bad: list[int]) -> Fault:
        value = track.pooled("error", bad)
        finding = f"forecasts keep running {side}: {averaged(BIAS.name, value, track, bad)}, instead of 0"
        return fault_of("bias", track, bad, BIAS.name, (value, 0), finding, side)

    (error, rows), (size, _) = track.sums("error"), track.sums("absError")
    usual_error = trailing(size, RECORD_DAYS) / trailing(rows, RECORD_DAYS)
    yardstick = np.maximum(np.fmax(usual_error, size / rows), 1e-300)  # a hard day leans no further for its size
    lean = error / rows / yardstick

    def pooled_excess(sign: int, day: int, start: int) -> float:
        rising, record = slice(start, day + 1), track.usual_before(start)
        scatter = np.nanstd(error[record if len(record) >= SCATTER_DAYS else slice(day + 1)])
        chance = BEYOND_CHANCE * scatter * np.sqrt(day + 1 - start)
        return float(sign * np.nansum(error[rising]) - max(LEAN * np.nansum(size[rising]), chance))

    for sign, side in ((1, "high"), (-1, "low")):
        score = above_zero(sign * lean - LEAN, track.usual, 0.2)
        yield track.watch(score, 0.5, 8, partial(describe, side), confirms=partial(pooled_excess, sign))


def low_coverage(track: Track, interval: Interval) -> Iterator[Watch]:
    """The interval has suddenly narrowed while more actuals fall outside it, or far too many have for long."""
    covered, nominal, width = track.means(interval.term), interval.nominal, track.values(interval.width)

    def describe(narrowed: bool, bad: list[int]) -> Fault:
        value = track.pooled(interval.term, bad)
        cause = "covers too little"
        if narrowed:
            now, usual = mean_and_usual(track, width, bad, WIDTH_DAYS)
            cause = f"has narrowed from {number(usual)} to {number(now)}, and {cause}"
        figure = averaged(interval.metric, value, track, bad)
        finding = f"the {100 * nominal:g}% interval {cause}: {figure}, instead of {nominal:g}"
        return fault_of("coverage", track, bad, interval.metric, (value, nominal), finding, "uncovered")

    enough = max(1 - MISSES * (1 - nominal), nominal / MISSES)
    shortfall = ((nominal + enough) / 2 - covered).tolist()
    narrowing = above_record(
        -np.log(np.maximum(width, 1e-300)), track.usual, 0.2, lambda day, _: shortfall[day], WIDTH_DAYS
    )
    yield track.watch(narrowing, 1, 4, partial(describe, True))

    chance = np.sqrt(enough * (1 - enough) / np.array([day.digest.scored for day in track.days]))
    inside, rows = (trailing(sums, RECORD_DAYS) for sums in track.sums(interval.term))
    lasting = inside / rows < enough  # a hard spell alone is not the intervals' fault
    lacking = np.where(lasting, enough - covered, np.minimum(enough - covered, 0))
    yield track.watch(above_zero(lacking, track.usual, np.maximum(chance, 0.08)), 0.5, 8, partial(describe, False))


def averaged(metric: str, value: float, track: Track, bad: list[int]) -> str:
    """A figure in words, with the days that it is of."""
    return f"{metric} averaged {number(value)} on {plural(len(bad), f'bad {track.days[-1].digest.unit}')}"


def mean_and_usual(track: Track, values: Array, bad: list[int], days: int = RECORD_DAYS) -> tuple[float, float]:
    """The mean of the bad days, and the median of those before them."""
    return float(np.nanmean(values[bad])), float(np.nanmedian(values[track.usual_before(bad[0], days)]))


def fault_of(
    rule: Rule,
    track: Track,
    bad: list[int],
    metric: str,
    values: tuple[float, float],
    finding: str,
    topic: str,
    earlier: Sequence[Day] = (),
) -> Fault:
    """The fault of some bad days. Series are blamed for the topic, beyond their share on the `earlier` days."""
    days = track.at(bad)
    series = most_to_blame(topic, days, earlier)
    value, reference = values
    return Fault(
        rule=rule, metric=metric, value=value, reference=reference, since=days[0].day, series=series, finding=finding
    )


def _naive_ratio(track: Track) -> Array:
    return log_ratio(track.means("pairedAbsError"), track.means("naiveAbsError"))
