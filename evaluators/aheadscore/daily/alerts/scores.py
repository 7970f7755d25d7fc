"""The rule on a classifier's scores. It needs no labels, which often come days late."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from aheadscore.blocks import Array
from aheadscore.daily.alerts.accuracy import averaged
from aheadscore.daily.alerts.alert import Fault
from aheadscore.daily.alerts.broken import LEAST_SCORES
from aheadscore.daily.alerts.classifiers import ClassCounts
from aheadscore.daily.alerts.cusum import CLIP, Norm, Score, usual_before
from aheadscore.daily.alerts.day_summary import Day
from aheadscore.daily.alerts.probe import Signs
from aheadscore.daily.alerts.track import Track, Watch, trailing
from aheadscore.results.figures import number

NEARLY_ALL = 0.95
NEARLY_NONE = 0.05  # of the usual share
RARELY = 0.05  # of the days
LEAST_FLAGGED = 5  # rows on a usual day; fewer are often none by chance
LEAST_DAYS = 14  # two of each weekday
LEAST_SPREAD = 0.25  # of the mean score's log odds
MARGIN = 0.5  # spreads beyond the most extreme day on record


def drifting_scores(days: Sequence[Day]) -> Iterator[Watch]:
    """Nearly every row is flagged, or none, or the mean score is well beyond that of any usual day."""
    track, signs = Track(days), [day.digest.signs or Signs() for day in days]
    flagged, rows = np.array([one.flagged if one.flagged[1] >= LEAST_SCORES else (np.nan,) * 2 for one in signs]).T
    ranges = (one.scores for one in signs)
    mean = np.array([one.total / one.rows if one and one.rows >= LEAST_SCORES else np.nan for one in ranges])
    share = flagged / rows

    def watch(score: Score, values: Array, metric: str, words: str) -> Watch:
        def describe(bad: list[int]) -> Fault:
            value, before = float(np.mean(values[bad])), values[track.usual_before(bad[0])]
            known = before[~np.isnan(before)]
            usual = float(np.median(known)) if len(known) else 0
            finding = f"{words}: {averaged(metric, value, track, bad)}"
            finding += f", against the usual {number(usual)}" if len(known) else ""
            since = days[bad[0]].day
            return Fault(rule="scores", metric=metric, value=value, reference=usual, since=since, finding=finding)

        return track.watch(score, 1, 4, describe)

    yield watch(_nearly_all(track, share), share, "the share flagged", "the model flags nearly every row")
    yield watch(_nearly_none(track, share, rows), share, "the share flagged", "the model flags next to no row")
    probabilities = all(0 <= one.scores.lowest <= one.scores.highest <= 1 for one in signs if one.scores)
    level = np.log((mean + 1e-6) / (1 - mean + 1e-6)) if probabilities else mean
    for sign, side in ((1, "higher"), (-1, "lower")):
        score = _beyond_record(track, sign * level, LEAST_SPREAD if probabilities else 0)
        yield watch(score, mean, "the mean score", f"the scores are far {side} than on any usual day")


def _nearly_all(track: Track, share: Array) -> Score:
    """Needs no record. Only labels that are nearly all positive as well can show that such a model is right."""
    outcomes = ClassCounts.of(track)
    positives, negatives = (trailing(count, len(share)) for count in (outcomes.positives, outcomes.negatives))
    justified = positives > (2 * NEARLY_ALL - 1) * (positives + negatives)
    usual = Norm.of(share, track.usual).centre
    return _either(share, lambda day, start: share[day] >= NEARLY_ALL and not (justified[day] or usual[start] > 0.8))


def _nearly_none(track: Track, share: Array, rows: Array) -> Score:
    usual, earlier = Norm.of(share, track.usual).centre, usual_before(share, track.usual)
    low = NEARLY_NONE * usual
    rare = (earlier <= low[:, None]).sum(axis=1) <= RARELY * (~np.isnan(earlier)).sum(axis=1)
    return _either(
        share, lambda day, start: rare[start] and share[day] <= low[start] and usual[start] * rows[day] >= LEAST_FLAGGED
    )


def _beyond_record(track: Track, level: Array, least_spread: float) -> Score:
    norm, highest = Norm.of(level, track.usual), np.fmax.reduce(usual_before(level, track.usual), axis=1)
    bound = np.fmax(highest, norm.centre + 2 * norm.spread) + MARGIN * np.maximum(norm.spread, least_spread)
    bound = np.fmax(bound, norm.centre + CLIP * least_spread)
    return _either(level, lambda day, start: norm.days[start] >= LEAST_DAYS and level[day] > bound[start])


def _either(values: Array, is_unusual: Score) -> Score:
    """Scores that open an alert on the second unusual day in a row."""
    return lambda day, start: np.nan if np.isnan(values[day]) else CLIP if is_unusual(day, start) else -CLIP
