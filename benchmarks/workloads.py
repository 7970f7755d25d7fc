"""Seeded backtests of different shapes, in Nixtla's column names."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Workload:
    series: int
    origins: int
    horizon: int
    every: int
    """Samples between origins."""
    length: int
    """Actuals in a series."""
    freq: str = "h"
    season: int = 24
    bin: int = 24
    zone: str | None = None
    order: str = "series"
    gaps: float = 0.0
    ids: tuple[str, ...] = ("unique_id",)
    quantiles: tuple[float, ...] = ()
    counts: bool = False

    def shrunk(self, share: float) -> Workload:
        if self.series > 1:
            return replace(self, series=max(2, round(self.series * share)))
        origins = max(20, round(self.origins * share))
        return replace(self, origins=origins, length=self.length - (self.origins - origins) * self.every)

    def tables(self, seed: int = 0, first_series: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The forecasts, which carry their actuals too, and the actuals."""
        rng = np.random.default_rng(seed)
        times = pd.date_range("2019-01-01", periods=self.length, freq=self.freq, tz=self.zone, unit="us")
        level = rng.uniform(1, 3, (self.series, 1)) * (2 + np.sin(np.arange(self.length) * 2 * np.pi / self.season))
        values = rng.poisson(level / 2).astype(float) if self.counts else 20 * level + rng.normal(size=level.shape)
        last = self.length - 1 - self.horizon
        origin = np.tile((last - self.every * np.arange(self.origins)[::-1]).repeat(self.horizon), self.series)
        time = origin + np.tile(np.arange(1, self.horizon + 1), self.series * self.origins)
        series = np.arange(self.series).repeat(self.origins * self.horizon)
        actual = values[series, time]
        point = actual + rng.normal(size=len(actual)) * np.sqrt(time - origin) / 4
        columns = {"ds": times[time], "cutoff": times[origin], "y": actual, "yhat": point}
        columns |= {str(q): point + 4 * (q - 0.5) for q in self.quantiles}
        forecasts = pd.DataFrame(self._ids(series, first_series) | columns)
        observed = {"ds": times[np.tile(np.arange(self.length), self.series)], "y": values.ravel()}
        actuals = pd.DataFrame(self._ids(np.arange(self.series).repeat(self.length), first_series) | observed)
        if self.gaps:
            present = rng.random(values.shape) >= self.gaps
            present[series, origin] = True
            forecasts, actuals = forecasts[present[series, time]], actuals[present.ravel()]
        if self.order == "shuffled":
            forecasts, actuals = (table.sample(frac=1, random_state=seed) for table in (forecasts, actuals))
        elif self.order == "origin":
            forecasts = forecasts.sort_values("cutoff", kind="stable")
        return forecasts.reset_index(drop=True), actuals.reset_index(drop=True)

    def _ids(self, series: np.ndarray, first: int) -> dict[str, object]:
        def named(name: str, codes: np.ndarray, offset: int = 0) -> object:
            return pd.Index([f"{name}_{offset + number:07}" for number in range(codes.max() + 1)]).take(codes)

        if len(self.ids) == 1:
            return {self.ids[0]: named("id", series, first)}
        return {self.ids[0]: named("store", series // 100), self.ids[1]: named("item", series % 100)}

    def classified(self) -> pd.DataFrame:
        """The forecasts as a classifier's: whether the actual is high, and a probability of that."""
        forecasts, _ = self.tables()
        high = forecasts["y"].quantile(0.8)
        return forecasts.assign(
            y=(forecasts["y"] > high).astype(int), yhat=1 / (1 + np.exp((high - forecasts["yhat"]) / 8))
        )


def with_models(forecasts: pd.DataFrame, count: int) -> tuple[pd.DataFrame, list[str]]:
    """In place of the one model, several of rising error."""
    rng = np.random.default_rng(1)
    models = {f"model{n}": forecasts["y"] + rng.normal(size=len(forecasts)) * (1 + n / 50) for n in range(count)}
    return pd.concat([forecasts.drop(columns="yhat"), pd.DataFrame(models)], axis=1), list(models)


def with_segments(forecasts: pd.DataFrame, brands: int) -> pd.DataFrame:
    """A brand for each series, and a promotion and a price for each row."""
    rng = np.random.default_rng(2)
    series = pd.factorize(forecasts["unique_id"])[0]
    brand = pd.Index([f"brand_{n:04}" for n in range(brands)]).take(rng.integers(0, brands, series.max() + 1)[series])
    return forecasts.assign(brand=brand, promo=rng.random(len(series)) < 0.2, price=rng.uniform(1, 9, len(series)))


M5_IDS = ["state", "store", "category", "department", "item"]
M5_LEVELS = [
    *([], ["state"], ["store"], ["category"], ["department"], ["state", "category"], ["state", "department"]),
    *(["store", "category"], ["store", "department"], ["item"], ["state", "item"]),
]


def m5_like(share: float = 1.0, days: int = 730, horizon: int = 28) -> tuple[pd.DataFrame, pd.DataFrame]:
    """One forecast and two years of sales for 3,049 items in 10 stores, a third of which began to sell late."""
    rng = np.random.default_rng(0)
    store, item = np.indices((10, max(7, round(3_049 * share)))).reshape(2, -1)
    codes = {"state": store * 3 // 10, "store": store, "category": item % 7 // 3, "department": item % 7, "item": item}
    launch = np.where(rng.random(len(item)) < 1 / 3, rng.integers(0, days // 2, len(item)), 0)
    rate = rng.uniform(0.3, 3, (len(item), 1))
    sales = rng.poisson(rate * (np.arange(days) >= launch[:, None])).astype(float)
    times = pd.date_range("2019-01-01", periods=days, unit="us")

    def long(length: int, **columns: np.ndarray) -> pd.DataFrame:
        ids = {
            name: pd.Index([f"{name}_{n}" for n in range(own.max() + 1)]).take(own.repeat(length))
            for name, own in codes.items()
        }
        return pd.DataFrame(
            ids | {"ds": np.tile(times[-length:], len(item)), "y": sales[:, -length:].ravel()} | columns
        )

    forecasts = long(horizon, yhat=rate.repeat(horizon)).assign(cutoff=times[-horizon - 1])
    return forecasts, long(days, price=rng.uniform(1, 20, len(item)).repeat(days))


ENERGY = Workload(series=1_000, origins=60, horizon=168, every=24, length=2_304)
RETAIL = Workload(series=30_490, origins=4, horizon=28, every=28, length=505, freq="D", season=7, bin=7, counts=True)
MIDSIZE = Workload(series=700, origins=90, horizon=48, every=12, length=2_000)
SHAPES = {
    "10,000 rows": Workload(series=20, origins=10, horizon=50, every=24, length=500),
    "one long series": Workload(
        1, origins=40_000, horizon=96, every=4, length=200_000, freq="15min", season=96, bin=96
    ),
    "a million short series": Workload(1_000_000, origins=1, horizon=4, every=1, length=14, freq="W", season=1, bin=4),
    "ordered by origin": replace(MIDSIZE, order="origin"),
    "10% gaps": replace(MIDSIZE, gaps=0.1),
    "zoned hours": replace(MIDSIZE, zone="Europe/Berlin"),
    "months": Workload(series=48_000, origins=4, horizon=18, every=3, length=100, freq="MS", season=12, bin=3),
    "two id columns": replace(MIDSIZE, ids=("store", "item")),
    "nine quantiles": replace(MIDSIZE, quantiles=tuple(q / 10 for q in range(1, 10))),
}
