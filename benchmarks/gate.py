"""How often the gate and the findings are right. docs/methods.md sums them up.

python -m benchmarks.gate [passing | findings] [--data FOLDER] [--windows N] [--origins N]

The data is the folder `replay` in AHEADSCORE_REFERENCE_DATA. A window has 8 daily origins by default.
"""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from statistics import mean

import numpy as np
import pandas as pd
from scipy import stats

import aheadscore

ORIGINS = 8
KEYS = ["series", "origin", "time", "actual"]
PRICES = ("epf_BE", "epf_NP", "epf_PJM")
PAIRS = {
    "Retrained on 3 years, not 4": [(name, "LEAR 1456", "LEAR 1092") for name in PRICES],
    "Retrained on 8 weeks, not 12": [(name, "LEAR 84", "LEAR 56") for name in PRICES],
    "Another network": [(name, "DNN 1", "DNN 2") for name in PRICES],
    "Another kind of model": [(name, "DNN Ensemble", "LEAR Ensemble") for name in PRICES]
    + [(name, "champion", "sibling") for name in ("vic", "cta")],
}
FACTORS = {"Equal": 1.0, "20% more": 1.2, "50% more": 1.5}
WINDOWS = {"passing": 90, "findings": 24}
Rows = Iterator[Sequence[object]]


def load(folder: Path, name: str, champion: str, challenger: str) -> pd.DataFrame:
    """Day-ahead forecasts of two models. The second's errors are scaled so that both have the same MAE in all."""
    table = pd.read_parquet(folder / f"{name}.parquet").dropna(subset=["actual", champion, challenger])
    sample = table["time"].drop_duplicates().sort_values().diff().min()
    rows = table.assign(origin=table["time"].dt.floor("D") - sample)[KEYS].astype({"actual": float})
    old, new = table[champion] - rows["actual"], table[challenger] - rows["actual"]
    return rows.assign(old=old, new=new * old.abs().mean() / new.abs().mean())


def windows(rows: pd.DataFrame, count: int, length: int) -> Iterator[pd.DataFrame]:
    """Evenly spaced runs of origins."""
    origins = np.unique(rows["origin"])
    for start in np.linspace(0, len(origins) - length, count).astype(int):
        yield rows[rows["origin"].between(origins[start], origins[start + length - 1])]


def forecasts(errors: pd.DataFrame, factor: float = 1) -> pd.DataFrame:
    return errors.assign(old=errors["actual"] + errors["old"], new=errors["actual"] + factor * errors["new"])


def gated(table: pd.DataFrame, **options: object) -> aheadscore.Comparison:
    return aheadscore.compare(table, champion_col="old", challenger_col="new", require="not-worse", **options)


def passing(folder: Path, count: int, origins: int) -> Rows:
    yield "The challenger", "Windows", *FACTORS
    for kind, pairs in PAIRS.items():
        parts = [part for pair in pairs for part in windows(load(folder, *pair), count, origins)]
        shares = (mean(gated(forecasts(part, factor)).passed for part in parts) for factor in FACTORS.values())
        yield kind, len(parts), *(f"{share:.0%}" for share in shares)


def _real(folder: Path, count: int, origins: int) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """Equal models with no bias in all, and the actuals. The 80% intervals come from the 4 weeks before a window."""
    for pair in PAIRS["Another kind of model"]:
        rows, before = load(folder, *pair), pd.Timedelta(weeks=4)
        rows[["old", "new"]] -= rows.groupby("series")[["old", "new"]].transform("mean")
        rows["new"] *= rows["old"].abs().mean() / rows["new"].abs().mean()
        for part in windows(rows[rows["origin"] >= rows["origin"].min() + before], count, origins):
            table, start = forecasts(part), part["origin"].min()
            past = rows[rows["origin"].between(start - before, start, inclusive="left")]
            for model, (end, level) in product(("old", "new"), (("lo", 0.9), ("hi", 0.1))):
                table[f"{model}-{end}-80"] = table[model] - table["series"].map(
                    past.groupby("series")[model].quantile(level)
                ).astype(float)
            yield table, pd.concat([past, part])[["series", "time", "actual"]]


def _simulated(count: int, origins: int) -> Iterator[tuple[pd.DataFrame, None]]:
    """Poisson sales of 20 items, 7 days ahead. Both models know the rates, apart from a little noise of their own."""
    rng = np.random.default_rng(0)
    series, week, step = np.indices((20, origins, 7)).reshape(3, -1)
    origin = pd.Timestamp("2024-01-01") + pd.to_timedelta(7 * week, "D")
    for _ in range(count):
        rate = rng.gamma(2, 1.5, 20)[series]
        table = pd.DataFrame({"series": series, "origin": origin, "time": origin + pd.to_timedelta(step + 1, "D")})
        table["actual"] = rng.poisson(rate)
        for model in ("old", "new"):
            table[model] = rate * rng.normal(1, 0.1, len(rate))
            table[f"{model}-lo-80"], table[f"{model}-hi-80"] = stats.poisson.ppf([[0.1], [0.9]], table[model])
        yield table, None


def findings(folder: Path, count: int, origins: int) -> Rows:
    yield "Data", "Windows", "`interval`", "`bias`", "`losing-series`", "`upset`", "An equal challenger is stopped"
    for data, tables in {"Real": _real(folder, count, origins), "Poisson": _simulated(3 * count, origins)}.items():
        found = []
        for table, actuals in tables:
            table["group"] = pd.factorize(table["series"])[0] % 4
            board = aheadscore.rank(table, actuals, by="group")
            kinds = {finding.kind for finding in board.findings if finding.kind == "upset"}
            kinds |= {finding.kind for finding in board["new"].findings}
            stopped = any(finding.warning for finding in gated(table, by="group").findings)
            found.append([*(kind in kinds for kind in ("interval", "bias", "losing-series", "upset")), stopped])
        yield data, len(found), *(f"{share:.1%}" for share in np.mean(found, axis=0))


def main() -> None:
    studies = {"passing": passing, "findings": findings}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", nargs="?", choices=studies, help="both by default")
    parser.add_argument("--data", type=Path, default=Path(os.environ.get("AHEADSCORE_REFERENCE_DATA", ""), "replay"))
    parser.add_argument("--windows", type=int, help="for each pair of models: 90 for passing, and 24 for findings")
    parser.add_argument("--origins", type=int, default=ORIGINS, help="in each window")
    arguments = parser.parse_args()
    for name in [arguments.study] if arguments.study else studies:
        header, *rows = studies[name](arguments.data, arguments.windows or WINDOWS[name], arguments.origins)
        for row in (header, ["---"] * len(header), *rows):
            print(f"| {' | '.join(map(str, row))} |")
        print()


if __name__ == "__main__":
    main()
