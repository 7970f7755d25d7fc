"""The demo's observations, and what a forecaster could know from them at each origin."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pandas as pd

ZONE = "America/New_York"
KEYS = ["series", "origin", "time"]
MEMORY = pd.Timedelta(days=17)  # how far back the features look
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


def features(weather: pd.DataFrame, origins: pd.DatetimeIndex, horizon: int) -> pd.DataFrame:
    """A row per airport, origin and hour ahead. Nothing is from after the origin."""
    hours = pd.date_range(origins[0] - MEMORY, origins[-1], freq="h")
    at = hours.get_indexer(origins).repeat(horizon)
    steps = np.tile(np.arange(1, horizon + 1), len(origins))
    same_hour = at - -steps % 24  # when the hour that is forecast last came round
    times = hours[at] + pd.to_timedelta(steps, unit="h")
    angle = 2 * np.pi * times.hour / 24
    tables = []
    for airport, observed in weather[weather.time >= hours[0]].groupby("airport"):
        hourly = observed.drop(columns="airport").set_index("time").reindex(hours)
        hourly = hourly.assign(wind_speed=hourly.wind_speed.where(hourly.wind_speed < STRONGEST_WIND)).ffill()
        known = _at_origin(hourly)
        ahead = {
            "series": airport,
            "origin": hours[at],
            "time": times,
            "hours_ahead": steps.astype(float),
            "same_hour": hourly.temperature.to_numpy()[same_hour] - known.week_mean.to_numpy()[at],
            "usual_cycle": known.cycle_now.to_numpy()[same_hour],
            "hour_sin": np.sin(angle),
            "hour_cos": np.cos(angle),
        }
        tables.append(pd.DataFrame(ahead).join(known.iloc[at].reset_index(drop=True)))
    return pd.concat(tables).dropna().reset_index(drop=True)


def origins_every(weather: pd.DataFrame, hours: int) -> pd.DatetimeIndex:
    return pd.date_range(weather.time.min().ceil("D"), weather.time.max(), freq=f"{hours}h")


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
