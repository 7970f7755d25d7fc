"""A made-up forecaster whose days go through the daily job's scoring and rules, without MLflow."""

from datetime import date, timedelta
from functools import partial

import numpy as np
import pandas as pd

import aheadscore
from aheadscore.daily.alerts import RECENT_PERIODS, AlertConfig, Day, DaySummary, Occasion, Replay
from aheadscore.daily.slices import Issuer, Slicer, report_of
from aheadscore.engines import open_job
from aheadscore.options import Options
from aheadscore.table.input import open_input

START = date(2024, 3, 1)
SERIES = np.array(["east", "north", "south", "west"])


def day_of(number):
    return START + timedelta(number)


def recorded(forecasts, actuals, days, period=1, final=True, delay=0, **options):
    """Some days of a table of forecasts, as the job records them."""
    slicer, wanted = Slicer("UTC", 10_000, [Issuer("1")], "", {}), [("1", day) for day in days]
    with open_job(open_input([(forecasts, None)], actuals, Options(**options), by_day=True)) as job:
        batches = job.map(partial(slicer.scored, wanted=wanted, recent_days=RECENT_PERIODS * period))
        found = []
        for slot in wanted:
            slices = [batch[slot] for batch in batches if slot in batch]
            probes = [one.probe for one in slices]
            digest = DaySummary.of(report_of(slices, job.settings), probes)
            found.append(Day(day=slot[1], final=final, scored_on=slot[1] + timedelta(delay), digest=digest))
    return found


def as_format_1(days):
    """The days without what the first release did not store."""
    bare = {"signs": None, "shadow": {}}
    return [day.model_copy(update={"digest": day.digest.model_copy(update=bare)}) for day in days]


def replay(days, today=None, backtest=None, sibling=None, lookback=7, **config):
    """A backfill of the days."""
    first, today = days[0].day, today or days[-1].day
    history = {"3": days} | ({"4": sibling} if sibling else {})
    occasion = Occasion(first, today, today, AlertConfig.model_validate(config))
    given = {
        "start": first,
        "unwatched": first,
        "deployed": {"3": first},
        "lookback": lookback,
        "backtests": {"3": backtest},
    }
    return Replay("load", history, [], occasion, **given)


def episodes(days, **given):
    return [episode for episode in replay(days, **given).episodes if episode.version == "3"]


def open_alerts(days, **given):
    """The faults that are open on the last day, by rule."""
    return {episode.fault.rule: episode.fault for episode in episodes(days, **given) if episode.ended is None}


class Forecaster:
    """Forecasts four hourly series 48 hours ahead, with errors of spread 1 against a seasonal naive's 4."""

    def __init__(self, days=60):
        rng = np.random.default_rng(0)
        series, hour = np.indices((len(SERIES), 24 * (40 + days))).reshape(2, -1)
        time = pd.Timestamp(START) + pd.to_timedelta(hour - 24 * 40, "h")
        rows = pd.DataFrame({"series": SERIES[series], "time": time, "y": rng.normal(50, 3, len(hour))})
        rows = pd.concat([rows.assign(step=rows.time.dt.hour + ahead) for ahead in (1, 25)], ignore_index=True)
        self.rows = rows.assign(error=rng.normal(size=len(rows)), half=1.2816)

    def tables(self, first, end, change=None):
        """The forecasts up to a day, and the actuals. `change` alters the rows from the first day on."""
        rows = self.rows[self.rows.time < str(day_of(end))]
        later = rows.time >= str(day_of(first))
        rows = pd.concat([rows[~later], change(rows[later])]) if change else rows
        forecast = rows.y.fillna(50) + rows.error
        if "yhat" in rows:
            forecast = rows.yhat.fillna(forecast)
        table = rows[["series", "time", "step"]].assign(
            yhat=forecast, yhat_lower=forecast.fillna(50) - rows.half, yhat_upper=forecast.fillna(50) + rows.half
        )
        return table, rows[["series", "time", "y"]].drop_duplicates(["series", "time"])

    def days(self, first, end, change=None, **options):
        return recorded(*self.tables(first, end, change), map(day_of, range(first, end)), **options)

    def backtest(self, **options):
        table, actuals = self.tables(0, 0)
        return DaySummary.of(aheadscore.score(table[table.time >= str(day_of(-20))], actuals, **options))
