"""The findings on a challenger."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from aheadscore.kernel import Pairs
from aheadscore.metrics import Offer
from aheadscore.metrics.catalog import coverage_terms
from aheadscore.results.chance import Coverage, Scatter
from aheadscore.results.difference import Difference
from aheadscore.results.figures import percent
from aheadscore.results.findings.finding import LEAST_DEMAND, NOTABLE_MISSING, NOTABLE_SHARE, Finding
from aheadscore.results.paired_test import LEVEL, ROUNDING, holm
from aheadscore.results.words import error_change, few_names
from aheadscore.table.settings import Settings

MUCH_FURTHER = 0.15
"""How much further from its level than the champion's an interval must be to stop a challenger."""
FAR_BEHIND = 0.5
"""So much more error in a large part is remarked on even if the test is not sure of it."""
MOSTLY_POSITIVE = 0.5
"""Actuals are a demand if their total is this share of their absolute total, which leaves room for returns."""


class Part(NamedTuple):
    """A bin, a segment or a level."""

    where: str
    """Words such as "in brand “acme”"."""
    share: float
    test: Difference
    share_of: str = "the weight"


def also_skipped(pairs: Pairs, settings: Settings) -> dict[str, float]:
    """The shares of the champion's weight, and of an interval that both give, which the challenger lacks."""
    shares = {"rows by weight": pairs.demand["skipped"] / whole} if (whole := pairs.demand.get("weight")) else {}
    for metric in (metric for metric in settings.offer().applicable() if metric.interval and metric.target):
        rows = f"{next(iter(coverage_terms(metric)))}:rows"
        champion, challenger = (sums[rows].sum() if rows in sums else np.nan for sums in pairs.coverage)
        if champion > challenger:
            shares[f"{100 * float(metric.target or 0):g}% intervals"] = float(1 - challenger / champion)
    return shares


def skipped_rows(shares: Mapping[str, float], max_skipped: float) -> Iterator[Finding]:
    """On the largest of the shares, by what they are of."""
    what, share = max(shares.items(), key=lambda item: round(item[1], 9))
    lacks = f"lacks {percent(share)} of the champion's {what}"
    text = f"The challenger {lacks}, and they may be the hard ones."
    if share > max_skipped / 100:
        yield Finding(f"{text} At most {max_skipped:g}% may be skipped.", f"the challenger {lacks}", "skipped")
    elif share >= NOTABLE_MISSING:
        yield Finding(text, kind="few-skipped")


def losing_parts(parts: Sequence[Part], margin: float) -> Iterator[Finding]:
    """The large parts in which the challenger is shown to be worse by more than the margin, then lesser doubts."""
    large = [part for part in parts if part.share >= NOTABLE_SHARE - ROUNDING]
    if lost := _clearly_worse(large, margin):
        caveat = f"the challenger has {error_change(lost[0].test.behind)} {lost[0].where}"
        yield Finding(f"The challenger has {_gaps(lost)}.", caveat, "segment")
    if small := [part for part in _clearly_worse(parts, margin) if part not in large]:
        yield Finding(f"The challenger has {_gaps(small)}: too small a part to stop it.", kind="small-segment")
    if unsure := [part for part in large if part.test.behind >= FAR_BEHIND and part not in lost]:
        unsure.sort(key=lambda part: -part.test.behind)
        yield Finding(f"The challenger has {_gaps(unsure)}, but the test is not sure of that.", kind="unsure-segment")


def _clearly_worse(parts: Sequence[Part], margin: float) -> list[Part]:
    """The worst first. The test allows for how many parts there are."""
    tested = [part for part in parts if part.test.p_value is not None]
    p_values = holm(np.array([part.test.p_value for part in tested]))
    sure = (part for part, p_value in zip(tested, p_values, strict=True) if p_value < LEVEL)
    worse = (part for part in sure if part.test.verdict == "worse" and part.test.behind > margin / 100)
    return sorted(worse, key=lambda part: -part.test.behind * part.share)


def _gaps(parts: Sequence[Part]) -> str:
    gaps = (f"{error_change(one.test.behind)} {one.where} ({percent(one.share)} of {one.share_of})" for one in parts)
    return few_names(gaps, name=str)


def broken_interval(pairs: Pairs, settings: Settings) -> Iterator[Finding]:
    """The challenger's interval that is furthest from its level, if the champion's is much nearer, or it has none."""
    champion, challenger = (_coverages(pairs, settings, model) for model in (0, 1))
    misses = {one.level: abs(one.miss) for one in champion}
    usual = max(misses.values(), default=0.0)
    broken = (one for one in challenger if one.clear and abs(one.miss) > misses.get(one.level, usual) + MUCH_FURTHER)
    if worst := max(broken, key=lambda one: abs(one.miss), default=None):
        beside = "".join(f", and the champion's {percent(one.held)}" for one in champion if one.level == worst.level)
        yield Finding(f"The challenger's {worst}{beside}.", f"the challenger's {worst.fault}", "interval")


def _coverages(pairs: Pairs, settings: Settings, model: int) -> list[Coverage]:
    if not len(sums := pairs.coverage[model]):
        return []
    offered = Offer(quantiles=list(settings.models[model].quantiles)).applicable()
    scatter = Scatter(
        {name: sums[name].to_numpy() for name in sums.columns}, int(pairs.sums["step"].to_numpy().max(initial=0))
    )
    return scatter.coverages([metric for metric in offered if metric.target])


def no_demand(demand: Mapping[str, float], task: str) -> Iterator[Finding]:
    """`demand` is that of two models' `Pairs`."""
    if "1" not in demand or not demand["actual"] > MOSTLY_POSITIVE * demand["absActual"]:
        return
    champion, challenger = (demand.get(model, np.inf) / demand["actual"] for model in "01")
    if not challenger < LEAST_DEMAND <= champion:
        return
    if task == "classification":
        text = (
            f"The challenger forecasts {percent(challenger)} as many positives as there are, so it finds next to none."
        )
        yield Finding(text, "the challenger forecasts next to no positives", "no-demand")
    else:
        text = (
            f"The challenger's forecasts add up to {percent(challenger)} of the actuals, which is of no use for a plan."
        )
        yield Finding(text, "the challenger forecasts next to no demand", "no-demand")
