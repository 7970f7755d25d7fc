"""Real forecasts, replayed day by day through the daily job's own scoring and rules. Only MLflow is left out."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import aheadscore
from aheadscore.daily.alerts import RECENT_PERIODS, AlertConfig, Day, DaySummary, Episode, Occasion, Replay
from aheadscore.daily.slices import Issuer, Slicer, report_of
from aheadscore.engines import open_job
from aheadscore.options import Options
from aheadscore.table.input import open_input

FORECASTERS = ("epf_BE", "epf_NP", "epf_PJM", "vic", "cta")
CLASSIFIERS = ("clf_flights", "clf_rain")
MODELS = {"champion": "DNN Ensemble", "sibling": "LEAR Ensemble"}  # as the price files name them
BACKTEST_PERIODS = 56
HISTORY = 10_000
LOOKBACK = 7


@dataclass(frozen=True)
class Deployment:
    """One model on one data set. Its first periods are its backtest, and it is deployed for the rest."""

    name: str
    rows: pd.DataFrame
    """Series, time, origin, actual, forecast and, for a forecaster, the bounds of an 80% interval."""
    options: Mapping[str, Any] = field(default_factory=dict)
    period: int = 1

    @cached_property
    def issued(self) -> pd.DataFrame:
        return self.rows.dropna()

    @cached_property
    def days(self) -> list[date]:
        return sorted(set(self.issued["time"].dt.date))[BACKTEST_PERIODS:]

    @cached_property
    def series(self) -> list[str]:
        return list(map(str, self.rows["series"].unique()))

    @cached_property
    def backtest(self) -> DaySummary:
        tested = self.issued[self.issued["time"] < str(self.days[0])]
        actuals = self._actuals(self.days[0]) if "series" in tested else None
        return DaySummary.of(aheadscore.score(tested, actuals, **self.options))

    @cached_property
    def healthy(self) -> list[Day]:
        return self.score(self.days)

    def with_rows(self, rows: pd.DataFrame) -> Deployment:
        return replace(self, rows=rows)

    def score(self, days: Sequence[date], with_actuals: bool = True) -> list[Day]:
        """These days as the job records them."""
        recent = RECENT_PERIODS * self.period
        start, end = str(days[0] - timedelta(recent)), days[-1] + timedelta(1)
        forecasts = self.issued[self.issued["time"].between(start, str(end), inclusive="left")]
        forecasts = forecasts if with_actuals else forecasts.drop(columns="actual")
        actuals = self._actuals(end if with_actuals else days[0]) if "series" in forecasts else forecasts
        slicer = Slicer("UTC", HISTORY, [Issuer("1")], "", {})
        with open_job(open_input([(forecasts, None)], actuals, Options(**self.options), by_day=True)) as job:
            wanted = [("1", day) for day in days]
            (scored,) = job.map(partial(slicer.scored, wanted=wanted, recent_days=recent))
            digests = [DaySummary.of(report_of([scored[w]], job.settings), [scored[w].probe]) for w in wanted]
        return [Day(day=d, final=with_actuals, scored_on=d, digest=one) for d, one in zip(days, digests, strict=True)]

    def episodes(self, days: Sequence[Day], sibling: Sequence[Day] = (), first: date | None = None) -> list[Episode]:
        """Those of a backfill of the days, from the `first`. Each counts as seen on the day that it opened."""
        episodes = self._job(days, sibling, [], first or days[0].day, days[-1].day)
        return [episode.model_copy(update={"seen": episode.opened}) for episode in episodes]

    def episodes_with_late_actuals(self, days: Sequence[Day], delay: int, first: date | None = None) -> list[Episode]:
        """Those of one job a day, each of which lacks the actuals of its last `delay` days."""
        begin = next(number for number, day in enumerate(days) if day.day >= (first or days[0].day))
        waiting = {day.day: day for day in self.score([day.day for day in days[max(begin - delay, 0) :]], False)}
        arrived = [day.model_copy(update={"scored_on": day.day + timedelta(delay)}) for day in days]
        episodes: list[Episode] = []
        for number in range(begin, len(days)):
            known = max(number + 1 - delay, 0)
            seen = [*arrived[max(known - 200, 0) : known], *(waiting[day.day] for day in days[known : number + 1])]
            episodes = self._job(seen, (), episodes, days[number].day, days[number].day, delay)
        return episodes

    def _job(
        self,
        days: Sequence[Day],
        sibling: Sequence[Day],
        episodes: Iterable[Episode],
        first: date,
        last: date,
        revisited: int = 0,
    ) -> list[Episode]:
        replay = Replay(
            self.name,
            {"1": days} | ({"2": sibling} if sibling else {}),
            episodes,
            Occasion(first, last, last, AlertConfig()),
            start=first - timedelta(revisited),
            unwatched=first,
            deployed={"1": date.min},
            lookback=LOOKBACK * self.period,
            backtests={"1": self.backtest},
            series=lambda *_: dict.fromkeys(self.series, True),
        )
        return [episode for episode in replay.episodes if episode.version == "1"]

    def _actuals(self, before: date) -> pd.DataFrame:
        return self.rows[self.rows["time"] < str(before)].filter(["series", "time", "actual"])


def load(folder: Path, name: str, model: str = "champion", **options: Any) -> Deployment:
    table = pd.read_parquet(folder / f"{name}.parquet")
    column = model if model in table else MODELS[model]
    rows = table.assign(forecast=table[column].astype(float), actual=table["actual"].astype(float))
    if name in CLASSIFIERS:
        return Deployment(name, rows[["time", "actual", "forecast"]], {"task": "classification", **options})
    rows = rows[["series", "time", "actual", "forecast"]].sort_values(["series", "time"], ignore_index=True)
    sample = rows["time"].drop_duplicates().sort_values().diff().min()
    rows["origin"] = rows["time"].dt.floor("D") - sample
    return Deployment(name, _with_intervals(rows, pd.Timedelta(days=1) // sample), options)


def weekly(daily: Deployment) -> Deployment:
    """Whole weeks' totals of the actuals and of the daily forecasts."""
    week = daily.rows["time"].dt.to_period("W").dt.start_time
    totals = daily.rows.groupby(["series", week])[["actual", "forecast"]].sum(min_count=7).reset_index()
    rows = totals.dropna(subset="actual").assign(origin=lambda rows: rows["time"] - pd.Timedelta(weeks=1))
    return Deployment(daily.name, _with_intervals(rows, 1, periods=26), daily.options, period=7)


def _with_intervals(rows: pd.DataFrame, samples: int, periods: int = 91) -> pd.DataFrame:
    """From the quantiles of each series' errors in the periods before."""
    misses = (rows["actual"] - rows["forecast"]).groupby(rows["series"]).shift(samples)
    recent = misses.groupby(rows["series"]).rolling(periods * samples, min_periods=14 * samples)
    bounds = {name: recent.quantile(share).droplevel(0) for name, share in (("0.1", 0.1), ("0.9", 0.9))}
    return rows.assign(**{name: rows["forecast"] + bound for name, bound in bounds.items()})


def broken(rows: pd.DataFrame, fault: str, start: date, rng: np.random.Generator) -> pd.DataFrame:
    """The rows with a fault from a day on."""
    columns = [name for name in ("forecast", "0.1", "0.9") if name in rows]
    values, forecast, actual = rows[columns].to_numpy(), rows[["forecast"]].to_numpy(), rows[["actual"]].to_numpy()
    hit = (rows["time"] >= str(start)).to_numpy()
    if fault in ("wrong units", "one series at zero"):
        hit = hit & (rows["series"] == rng.choice(rows["series"].unique())).to_numpy()
    match fault:
        case "frozen":
            before = rows[rows["time"].dt.date == rows["time"][~hit].max().date()]
            keys = [rows["series"], rows["time"].dt.hour]
            faulty = before.groupby(keys)[columns].first().reindex(pd.MultiIndex.from_arrays(keys)).to_numpy()
        case "wrong units":
            faulty = 1000 * values
        case "one series at zero":
            faulty = 0 * values
        case "shifted by an hour":
            faulty = np.roll(values, rng.choice([-1, 1]), axis=0)
        case "intervals halved":
            faulty = (values + forecast) / 2
        case "errors doubled":
            faulty = values + (forecast - actual)
        case "errors 30% larger":
            faulty = values + 0.3 * (forecast - actual)
        case "scores shuffled":
            faulty = rng.choice(values[~np.isnan(values)], values.shape)
        case "scores constant":
            faulty = np.full(values.shape, np.nanmean(values))
        case "flags every row":
            faulty = 0.9 + values / 10
        case "flags no row":
            faulty = values / 100
        case "scores inverted":
            faulty = 1 - values
    return rows.assign(**dict(zip(columns, np.where(hit[:, None], faulty, values).T, strict=True)))
