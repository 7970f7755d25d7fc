"""Which series are most to blame for a fault."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from aheadscore.daily.alerts.day_summary import Day
from aheadscore.daily.alerts.series_ranks import BLAMED


def most_to_blame(topic: str, days: Sequence[Day], earlier: Sequence[Day] = ()) -> tuple[str, ...]:
    """Up to three series that added most to a topic on these days, over what they added on earlier ones."""
    excess: Counter[str] = Counter()
    for day in days:
        excess.update(day.digest.blame.get(topic, {}))
    for day in earlier:
        ranked = day.digest.blame.get(topic, {})
        unlisted = min(ranked.values()) if len(ranked) == BLAMED else 0
        excess.subtract({name: ranked.get(name, unlisted) * len(days) / len(earlier) for name in excess})
    worst = excess.most_common(3)
    return tuple(name for name, amount in worst if amount > max(worst[0][1] / 4, 0))
