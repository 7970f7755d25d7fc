"""Which model leads within each bin, segment or level, and whether that is more than chance."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from aheadscore.results.contest import Contest
from aheadscore.results.paired_test import LEVEL, holm

FAR_AHEAD = 0.5
"""A model that avoids this share of the overall best's error is remarked on even if the test is not sure of it."""


class Lead(NamedTuple):
    """One value of a key."""

    value: Any
    rows: int
    share: float
    """Of the weight."""
    values: dict[str, float]
    """The metric, by model."""
    model: str
    """The one with the best value. The overall best keeps a value in which it is only equalled."""
    gain: float
    """The share of its rival's error that it avoids. The rival is the overall best, or else the runner-up."""
    tested: bool
    """Whether the test agrees, allowing for the number of values and of models."""


def find_leads(parts: Sequence[tuple[Any, Contest]], whole: Contest, names: Sequence[str], best: str) -> list[Lead]:
    """For each of the parts of a whole, in which the model `best` leads."""
    overall, leads, p_values = names.index(best), [], []
    for value, contest in parts:
        leader, *others = np.lexsort((np.arange(len(names)) != overall, contest.losses.badness)).tolist()
        rival = others[0] if leader == overall and others else overall
        test = contest.difference("", rival, leader)
        p_values.append(test.p_value * len(others) if test.p_value is not None and others else 1.0)
        values = dict(zip(names, contest.losses.values.tolist(), strict=True))
        leads.append(
            Lead(value, test.rows, contest.share_of(whole, overall), values, names[leader], -test.behind, False)
        )
    return [lead._replace(tested=bool(p < LEVEL)) for lead, p in zip(leads, holm(np.array(p_values)), strict=True)]


def by_size(leads: Sequence[Lead], best: str) -> list[Lead]:
    """Other models' tested wins, then their far leads, each by the error that it saves, and then the rest by weight."""

    def precedence(lead: Lead) -> tuple[bool, bool, float]:
        upset, far = (lead.model != best and case for case in (lead.tested, lead.gain >= FAR_AHEAD))
        return not upset, not far, -lead.share * (lead.gain if upset or far else 1)

    return sorted(leads, key=precedence)
