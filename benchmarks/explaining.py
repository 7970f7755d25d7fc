"""How often `explain` names the right slice, and how often one that is not there. docs/methods.md sums them up.

python -m benchmarks.explaining [--data FOLDER] [--windows N] [--speed]

The data is the folder `replay` in AHEADSCORE_REFERENCE_DATA. Every window has 8 old weeks and 4 new ones.
"""

from __future__ import annotations

import argparse
import os
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

import aheadscore
from benchmarks.replay import CLASSIFIERS, FORECASTERS, load

OLD, NEW = 8, 4
WEEK = pd.Timedelta(weeks=1)
ADDED = 0.3
GROUPS = 8
"""The stations fall into so many made-up groups, as items do into brands."""


def labelled(folder: Path, name: str) -> tuple[pd.DataFrame, list[str]]:
    """A set's forecasts with a column for each key that varies, and those keys."""
    rows = load(folder, name).rows.drop(columns=["0.1", "0.9"], errors="ignore").dropna()
    rows["weekday"] = rows["time"].dt.day_name()
    if name == "cta":
        rows["group"] = pd.factorize(rows["series"])[0] % GROUPS
        return rows, ["series", "group", "weekday"]
    start = rows["time"].dt.hour // 3 * 3
    rows["hours"] = start.map({hour: f"{hour:02}:00–{hour + 3:02}:00" for hour in range(0, 24, 3)})
    return rows, ["weekday", "hours"]


def windows(rows: pd.DataFrame, count: int) -> Iterator[tuple[pd.DataFrame, pd.Timestamp]]:
    """Evenly spaced windows, each with the day on which its new weeks start."""
    first, last = rows["time"].min().ceil("D"), rows["time"].max().floor("D") - (OLD + NEW) * WEEK
    for start in pd.date_range(first, last, count).floor("D"):
        yield rows[rows["time"].between(start, start + (OLD + NEW) * WEEK, inclusive="left")], start + OLD * WEEK


def worsened(rows: pd.DataFrame, since: pd.Timestamp, cause: dict[str, object]) -> pd.DataFrame:
    """The rows with the new errors of one slice scaled up, so that the new weeks have 30% more error."""
    error = (rows["forecast"] - rows["actual"]).where(rows["time"] >= since, 0)
    own = error.where((rows[list(cause)] == pd.Series(cause)).all(axis=1), 0)
    return rows.assign(forecast=rows["forecast"] + own * ADDED * error.abs().sum() / own.abs().sum())


def misled(rows: pd.DataFrame, since: pd.Timestamp, cause: dict[str, object]) -> pd.DataFrame | None:
    """A classifier's rows with one slice's new scores moved towards the wrong label, for 30% more Brier score.

    None if the slice has too few rows for that.
    """
    new = rows["time"] >= since
    way = (1 - rows["actual"] - rows["forecast"]).where(new & (rows[list(cause)] == pd.Series(cause)).all(axis=1), 0)
    error, moved = (rows["forecast"] - rows["actual"])[new], way[new]
    share = np.roots([moved @ moved, 2 * moved @ error, -ADDED * error @ error]).max()
    return rows.assign(forecast=rows["forecast"] + share * way) if share < 1 else None


def shuffled(rows: pd.DataFrame, since: pd.Timestamp, rng: np.random.Generator) -> pd.DataFrame:
    """The rows with their weeks in another order."""
    week = ((rows["time"] - since) // WEEK + OLD).to_numpy()
    shift = pd.to_timedelta(7 * (rng.permutation(OLD + NEW)[week] - week), "D")
    return rows.assign(**{name: rows[name] + shift for name in ("time", "origin") if name in rows})


def cause_of(rows: pd.DataFrame, since: pd.Timestamp) -> dict[str, object] | None:
    options = {"by": "group"} if "group" in rows else {} if "series" in rows else {"task": "classification"}
    return aheadscore.explain(rows.drop(columns=["weekday", "hours"], errors="ignore"), since=since, **options).cause


def trials(folder: Path, name: str, count: int) -> pd.DataFrame:
    """For each window, what became of a slice and a pair that were made worse, of a shuffle, and of the true rows."""
    rng, (table, keys), found = np.random.default_rng(0), labelled(folder, name), []
    for rows, since in windows(table, count):
        trial, erring = {}, rows[(rows["time"] >= since) & (rows["forecast"] != rows["actual"])]
        kinds = {"A slice is named": [rng.choice(keys)]} | ({"A pair is named": keys[-2:]} if "series" in rows else {})
        for kind, chosen in kinds.items():
            cause = erring[chosen].iloc[rng.integers(len(erring))].to_dict()
            worse = (worsened if "series" in rows else misled)(rows, since, cause)
            trial[kind] = np.nan if worse is None else float(cause_of(worse, since) == cause)
        claims = [cause_of(shuffled(rows, since, rng), since) is not None for _ in range(3)]
        trial["A cause in shuffled weeks"] = np.mean(claims)
        trial["A cause in the true weeks"] = cause_of(rows, since) is not None
        found.append(trial)
    return pd.DataFrame(found)


def speed() -> None:
    """Print the CPU time on scored rows of 30,000 series and 100 days, beside that of `score`."""
    rng = np.random.default_rng(0)
    series, day = np.indices((30_000, 100)).reshape(2, -1)
    table = pd.DataFrame({"series": pd.Categorical(series).rename_categories("item {}".format), "brand": series % 120})
    table["time"], table["step"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D"), day % 28 + 1
    table["actual"], table["forecast"] = rng.poisson(3, len(day)), rng.gamma(9, 1 / 3, len(day))
    rows = pa.Table.from_pandas(aheadscore.rows(table, by="brand"))
    for name, call in {"explain": {"since": "2024-03-11"}, "score": {}}.items():
        times = []
        for _ in range(5):
            start = time.process_time()
            getattr(aheadscore, name)(rows, **call)
            times.append(time.process_time() - start)
        print(f"{name}: {min(times):.2f} s of CPU on {len(rows):,} rows")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path(os.environ.get("AHEADSCORE_REFERENCE_DATA", ""), "replay"))
    parser.add_argument("--windows", type=int, default=200, help="for each set")
    parser.add_argument("--speed", action="store_true", help="time a large table instead")
    arguments = parser.parse_args()
    if arguments.speed:
        return speed()
    names = (*FORECASTERS, *CLASSIFIERS)
    shares = pd.DataFrame({name: trials(arguments.data, name, arguments.windows).mean() for name in names})
    shares = shares.reindex(sorted(shares.index, key=lambda kind: kind.startswith("A cause")))
    print(f"| | {' | '.join(names)} |\n{'|---' * (len(names) + 1)}|")
    for kind, row in shares.iterrows():
        print(f"| {kind} | {' | '.join('–' if pd.isna(share) else f'{share:.1%}' for share in row)} |")


if __name__ == "__main__":
    main()
