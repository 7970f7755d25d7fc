"""The findings on the best of several models."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from aheadscore.results.comparison_text import closeness, gap
from aheadscore.results.difference import MARGIN, Difference
from aheadscore.results.figures import percent
from aheadscore.results.findings.finding import NOTABLE_MISSING, NOTABLE_SHARE, Finding, Tone
from aheadscore.results.leads import FAR_AHEAD, Lead, by_size
from aheadscore.results.words import clip, error_change, few_names, model_name, quoted

MOST_TIES = 3
"""The table has the gaps of all models."""


def verdict_on(best: str, tied: Sequence[str] | None) -> tuple[Tone, str]:
    """The tone and the headline. `tied` starts with the best model."""
    name = model_name(best)
    if tied is None:
        return "neutral", f"The pick is {name}, with no test possible"
    if rivals := tied[1:]:
        others = model_name(rivals[0]) if len(rivals) == 1 else f"{len(rivals):,} others"
        return "neutral", f"The pick is {name}, but it cannot be told from {others}"
    return "good", f"The best model is {name}"


def ties(gaps: Mapping[str, Difference]) -> Iterator[Finding]:
    """For the first models that the test cannot tell from the best."""
    for model, test in list(gaps.items())[:MOST_TIES]:
        yield Finding(f"Against the pick, {model_name(model)} has {gap(test)}: {closeness(test, MARGIN)}.", kind="tie")


def winners_flaws(best: str, own: Sequence[Finding], missing: float) -> Iterator[Finding]:
    """The warnings of the winner's `own` report, since it may only be the best of a bad lot, and the rows it lacks."""
    name = model_name(best)
    for finding in own:
        if finding.warning and finding.kind != "skipped":  # on shared rows, that counts what any model lacks
            yield Finding(f"Of {name}: {finding.text}", f"the winner has a flaw ({finding.caveat})", finding.kind)
    if missing >= NOTABLE_MISSING:
        lacks = f"lacks {percent(missing)} of the rows"
        text = f"{name} {lacks} that others forecast, and they may be the hard ones."
        yield Finding(text, f"the winner {lacks}", "skipped")


def upsets(key: str, leads: Sequence[Lead], best: str) -> Iterator[Finding]:
    """The values of a key in which the test finds another model better than the overall best, the largest first."""
    behind = [lead for lead in by_size(leads, best) if lead.model != best]
    if lost := [lead for lead in behind if lead.tested]:
        count = f"{len(lost):,} of {len(leads):,}"
        text = f"By {clip(key, 40)}, another model is best in {count}: {_gains(lost)}."
        large = key == "level" or sum(lead.share for lead in lost) >= NOTABLE_SHARE
        yield Finding(text, f"by {clip(key, 40)}, others win {count}" * large, "upset")
    if far := [lead for lead in behind if not lead.tested and lead.gain >= FAR_AHEAD]:
        text = f"By {clip(key, 40)}, another model is far ahead in {_gains(far)}, but the test is not sure of that."
        yield Finding(text, kind="unsure-segment")


def _gains(leads: Sequence[Lead]) -> str:
    gains = (f"{quoted(lead.value)} ({model_name(lead.model)}, with {error_change(-lead.gain)})" for lead in leads)
    return few_names(gains, name=str)
