"""One job a day and one backfill tell the same story, over random histories of faults."""

import numpy as np
import pytest

from aheadscore.daily.alerts import AlertConfig, Occasion, Replay
from tests.daily.alerts.forecaster import day_of, replay

LIMITS = [{"metric": "mae", "max": 1.3}]


def job(days, episodes, number, newest=None):
    today = day_of(number)
    occasion = Occasion(today, today, newest or today, AlertConfig.model_validate({"limits": LIMITS}))
    history = {"3": [day for day in days if day.day <= today]}
    copies = [episode.model_copy(deep=True) for episode in episodes]
    return Replay(
        "load", history, copies, occasion, start=today, unwatched=today, deployed={"3": day_of(0)}, lookback=7
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_backfill_gives_what_daily_jobs_gave_and_a_repeat_changes_nothing(model, seed):
    rng = np.random.default_rng(seed)
    spells = np.repeat(rng.choice([1, 1, 2, 3, 1000], 8), rng.integers(1, 12, 8))
    factors = np.concatenate([np.ones(10), spells])[:45]

    def change(rows):
        return rows.assign(error=rows.error * factors[(rows.time - rows.time.min()).dt.days])

    days = [day for day in model.days(0, len(factors), change) if day.day == day_of(0) or rng.random() > 0.05]
    episodes, shown = [], []
    for number in range(len(factors)):
        daily = job(days, episodes, number)
        episodes = daily.episodes
        shown.append(daily.alerts_on(day_of(number)))
    assert len(episodes) > 1

    last = day_of(len(factors) - 1)
    backfill = replay(days, today=last, limits=LIMITS)
    assert [backfill.alerts_on(day_of(number)) for number in range(len(factors) - 1)] == shown[:-1]
    for number in rng.integers(len(factors), size=6).tolist():
        again = job(days, episodes, number, newest=last)
        assert again.episodes == episodes and again.alerts_on(day_of(number)) == shown[number]
