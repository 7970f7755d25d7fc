"""The rules that look for a broken pipeline in the forecasts themselves, and say what is broken."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from math import isclose

import numpy as np

from aheadscore.blocks import Array
from aheadscore.daily.alerts.alert import Fault, Sighting
from aheadscore.daily.alerts.cusum import RECORD_DAYS, Norm, Score
from aheadscore.daily.alerts.day_summary import Day, DaySummary
from aheadscore.daily.alerts.probe import Outlier, Repeats, ScoreRange, Signs
from aheadscore.daily.alerts.track import UNKNOWN, Check, Track, Watch, log_ratio
from aheadscore.metrics import AUC
from aheadscore.results.figures import number

FROZEN_SHARE = 0.2  # of the series
RARELY = 8  # times less often than now, for a model that does not usually repeat itself
LEAST_USUAL_DAYS = 3
LEAST_REPEATED = 3  # values; a few rounded ones are often equal by chance
LEAST_SCORES = 10
DEAD = 1e-6  # of the series' usual size
SHIFT_SPREAD = 0.1
MENDED = 1.3  # times the usual misfit
FAR_AHEAD = 6  # steps


def frozen(days: Sequence[Day]) -> Check:
    """Forecasts that equal those of the period before, from a model that seldom repeats itself."""
    signs = [day.digest.signs or Signs() for day in days]
    repeats = [_repeats(day.digest, before.scores) for day, before in zip(days, [Signs(), *signs], strict=False)]
    onsets: list[int | None] = []
    unrecorded = next((found.earlier for found in repeats if found.compared), ())
    shares = [series / compared for series, compared in unrecorded if compared]  # of the days before the streak
    streak: list[int] = []
    mend, mends = 0, list[int | None]()
    for position, found in enumerate(repeats):
        if found.compared:
            share, usual = found.series / found.compared, shares[-RECORD_DAYS:]
            unusual = len(usual) >= LEAST_USUAL_DAYS and share >= max(FROZEN_SHARE, RARELY * sum(usual) / len(usual))
            if unusual:
                streak.append(position)
            else:
                mend = position if streak else mend
                ordinary = (each for each in (*streak[:1], position) if not days[each].troubled)
                shares += [repeats[each].series / repeats[each].compared for each in ordinary]
                streak = []
        proven = sum(repeats[each].values for each in streak[:LEAST_REPEATED]) >= LEAST_REPEATED
        onsets.append(streak[0] if proven and found.compared else None)
        mends.append(mend if found.compared and not streak else None)

    def find(position: int) -> Sighting | None:
        if (onset := onsets[position]) is None:
            return None
        found, scores = repeats[position], signs[position].scores
        whole = found.series == found.compared
        whose = "they" if whole else f"those of {found.series:,} of {found.compared:,} series"
        what = f"{whose} repeat the previous ones exactly"
        if scores and scores.lowest == scores.highest:
            what = f"every score is {number(scores.lowest)}"
        fault = Fault(
            rule="frozen",
            metric="forecasts",
            value=found.series,
            reference=0,
            since=days[onset].day,
            series=found.names[:3],
            finding=f"forecasts are frozen: {what}, so the model or its inputs are probably not being updated",
        )
        return Sighting(fault, days[position].day)

    return Check(days, find, lambda position, _: mends[position])


def _repeats(digest: DaySummary, before: ScoreRange | None) -> Repeats:
    """A classifier counts as one series, which repeats if its scores are all equal or those of the day before."""
    if digest.signs is None:  # an earlier release's day, whose scores must have differed if it has any skill
        return Repeats(compared=digest.cells["all"].values.get(AUC.name, 0.5) != 0.5)
    scores = digest.signs.scores
    if scores is None or scores.rows < LEAST_SCORES:
        return digest.signs.repeats
    repeated = scores.lowest == scores.highest or _alike(scores, before)
    return Repeats(compared=1, series=repeated, values=repeated * scores.rows)


def _alike(scores: ScoreRange, other: ScoreRange | None) -> bool:
    return other is not None and all(map(isclose, dict(scores).values(), dict(other).values()))


def out_of_size(days: Sequence[Day]) -> Check:
    """Series whose forecasts suddenly changed to another size, or fell to 0. They count until they are mended.

    A fall must last two days, as a sound model may forecast next to nothing for a holiday.
    """
    broken: list[list[Outlier]] = []
    onsets: list[int] = []
    suspects: set[str] = set()
    for position, day in enumerate(days):
        known = {one.name for one in broken[-1]} if broken else set()
        outliers = (day.digest.signs or Signs()).outliers
        rose = {one.name for one in outliers if one.sudden and one.forecast > one.actual}
        fell = {one.name for one in outliers if one.sudden} & suspects
        broken.append([one for one in outliers if one.name in known | rose | fell])
        onsets.append(onsets[-1] if known else position - bool(fell))
        suspects = {one.name for one in outliers if one.sudden}

    def find(position: int) -> Sighting | None:
        if not (found := broken[position]):
            return None
        worst = found[0]
        dead = worst.forecast <= DEAD * worst.actual
        whose = f"forecasts for {worst.name!r}" if worst.name else "forecasts"
        sizes = f"are about {number(worst.forecast)}, where recent actuals are about {number(worst.actual)}"
        fault = Fault(
            rule="dead" if dead else "units",
            metric="forecasts",
            value=worst.forecast,
            reference=worst.actual,
            since=days[onsets[position]].day,
            series=tuple(one.name for one in found[:3] if one.name),
            finding=f"a series is dead, probably for lack of its inputs: {whose} have dropped to 0, where recent "
            f"actuals are about {number(worst.actual)}"
            if dead
            else f"the units are probably wrong: {whose} {sizes}",
        )
        return Sighting(fault, days[position].day)

    def well_from(position: int, fault: Fault) -> int | None:
        blamed = set(fault.series or [""])
        signs = (day.digest.signs or Signs() for day in days[: position + 1])
        bad = [at for at, found in enumerate(signs) if any(one.name in blamed for one in found.outliers)]
        first = max(bad, default=-1) + 1
        return first if first <= position and days[position].digest.scored else None

    return Check(days, find, well_from)


def shifted(days: Sequence[Day]) -> Iterator[Watch]:
    """The forecasts fit the actuals of another time better than their own."""
    signs = [day.digest.signs or Signs() for day in days]
    track = Track(days)
    for minutes in sorted({delay for one in signs for delay in one.misfit}, key=abs, reverse=True):
        misfit, opposite = (np.array([one.misfit.get(m, UNKNOWN) for one in signs]).T for m in (minutes, -minutes))
        may_trail = np.array([minutes > 0 and one.lead < FAR_AHEAD for one in signs])
        score = _shift_score(misfit[0], misfit[1], opposite[1], may_trail, track.usual)
        yield track.watch(score, 1, 4, partial(_describe_shift, days, misfit, minutes))


def _shift_score(in_place: Array, moved: Array, moved_back: Array, may_trail: Array, usual: Array) -> Score:
    """Forecasts that are merely worse may fit a little better when moved. Shifted ones then fit as well as ever."""
    gain = log_ratio(np.minimum(in_place, moved_back), np.maximum(moved, 1e-6 * in_place))
    usual_misfit = Norm.of(in_place, usual).centre
    # A forecast a few steps ahead may rightly trail the actuals. It is judged only if it did not do so before.
    judged = ~may_trail | (Norm.of(gain, usual).centre < -SHIFT_SPREAD)

    def score(day: int, start: int) -> float:
        unusual = float(gain[day] / SHIFT_SPREAD) if judged[start] else np.nan
        return min(unusual, 0) if moved[day] > MENDED * usual_misfit[start] else unusual

    return score


def _describe_shift(days: Sequence[Day], misfit: Array, minutes: int, bad: list[int]) -> Fault:
    in_place, moved = np.nansum(misfit[:, bad], axis=1)
    span = "an hour" if abs(minutes) == 60 else f"{abs(minutes)} minutes"
    finding = (
        f"forecasts are shifted in time: they fit the actuals of {span} {'earlier' if minutes > 0 else 'later'} "
        "better than their own, so a time zone or a timestamp is probably wrong"
    )
    since = days[bad[0]].day
    return Fault(rule="shifted", metric="forecasts", value=moved / in_place, reference=1, since=since, finding=finding)
