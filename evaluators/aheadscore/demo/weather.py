"""The demo's observations, and what a forecaster could know from them at each origin."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pandas as pd

ZONE = "America/New_York"
KEYS = ["series", "origin", "time"]
HOUR = pd.Timedelta(hours=1)
STRONGEST_WIND = 100  # mph; one reading says 1,048


def observations() -> pd.DataFrame:
    return pd.read_parquet(Path(__file__).with_name("data") / "weather.parquet")


def outcomes(weather: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The table of actuals for each model."""
    keys = pd.DataFrame({"series": weather.airport, "time": weather.time})
    return {
        "temperature": keys.assign(actual=weather.temperature),
        "rain": keys.assign(actual=(weather.precipitation > 0).astype(int)),
    }


def features(weather: pd.DataFrame, *, horizon: int, every: int) -> pd.DataFrame:
    """A row per airport, origin and hour ahead, with an origin every few hours. Nothing is from after the origin."""
    tables = []
    for airport, observed in weather.groupby("airport"):
        hourly = observed.drop(columns="airport").set_index("time").asfreq("h")
        hourly["wind_speed"] = hourly.wind_speed.where(hourly.wind_speed < STRONGEST_WIND)
        hourly = hourly.ffill()
        known = _at_origin(hourly)
        known = known[known.index.hour % every == 0]
        cycle = _daily_cycle(hourly.temperature)
        for step in range(1, horizon + 1):
            time = known.index + step * HOUR
            angle = 2 * np.pi * time.hour / 24
            ahead = known.assign(series=airport, origin=known.index, time=time, hours_ahead=float(step))
            latest_same_hour = -step % 24  # how long before the origin that hour of the day last came round
            ahead["same_hour"] = hourly.temperature.shift(latest_same_hour) - known.week_mean
            ahead["usual_cycle"] = cycle.shift(latest_same_hour)
            tables.append(ahead.assign(hour_sin=np.sin(angle), hour_cos=np.cos(angle)))
    table = pd.concat(tables, ignore_index=True).dropna().sort_values(KEYS, ignore_index=True)
    return table[[*KEYS, *table.columns.drop(KEYS)]]


def _daily_cycle(temperature: pd.Series) -> pd.Series:
    """How far each hour of the day has been above its day's mean, over the past two weeks."""
    departure = temperature - temperature.rolling(24).mean()
    return sum(departure.shift(24 * day) for day in range(14)) / 14


def _at_origin(hourly: pd.DataFrame) -> pd.DataFrame:
    temperature, pressure = hourly.temperature, hourly.pressure
    week_mean = temperature.rolling(24 * 7).mean()
    direction = np.radians(hourly.wind_direction)
    wet = (hourly.precipitation > 0).astype(float)
    return pd.DataFrame(
        {
            "week_mean": week_mean,
            "now": temperature - week_mean,
            "day_mean": temperature.rolling(24).mean() - week_mean,
            "cycle_now": _daily_cycle(temperature),
            "warming": temperature.diff(3),
            "dryness": temperature - hourly.dew_point,
            "moistening": hourly.dew_point.diff(6),
            "pressure": pressure - 1017,
            "pressure_3h": pressure.diff(3),
            "pressure_12h": pressure.diff(12),
            "wind_east": (hourly.wind_speed * np.sin(direction)).rolling(3).mean(),
            "wind_north": (hourly.wind_speed * np.cos(direction)).rolling(3).mean(),
            "visibility": hourly.visibility,
            "wet_now": wet,
            "wet_6h": wet.rolling(6).mean(),
        }
    )
