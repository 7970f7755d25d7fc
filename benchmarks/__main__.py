"""`python -m benchmarks [NAME ...] [--share 0.1]` prints the table of docs/speed.md. Each case has its own process."""

from __future__ import annotations

import argparse
import os
import platform
import subprocess
import sys
from importlib import import_module
from importlib.metadata import version

SHAPES = (
    "10,000 rows",
    "one long series",
    "a million short series",
    "ordered by origin",
    "10% gaps",
    "zoned hours",
    "months",
    "two id columns",
    "nine quantiles",
)
CASES = {
    **{
        f"{kind} {name}": ("library", kind, name)
        for kind in ("grouped", "shuffled", "full")
        for name in ("energy", "retail")
    },
    **{name: ("library", name) for name in ("classification", "comparison")},
    **{name: ("choosing", name) for name in ("leaderboard", "segments", "hierarchy", "draws", "growth")},
    "backtest": ("backtesting", "backtest"),
    **{f"shape {name}": ("library", "other_shape", name) for name in SHAPES},
    **{name: ("interfaces", name) for name in ("command", "parquet", "workbook", "evaluate", "daily", "dag")},
    "daily, large": ("large_model", "large_model"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", help=f"run the cases whose names hold one of these: {', '.join(CASES)}".replace("%", "%%")
    )
    parser.add_argument("--share", type=float, default=1.0, help="shrink the inputs, for a quick check")
    parser.add_argument("--here", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.here:
        module, function, *names = CASES[arguments.here]
        for line in getattr(import_module(f"benchmarks.{module}"), function)(*names, arguments.share):
            print(line, flush=True)
        return
    libraries = ", ".join(
        f"{name} {version(name)}" for name in ("numpy", "pandas", "polars", "duckdb", "utilsforecast", "mlflow")
    )
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, {libraries}\n")
    print("| Work | aheadscore | Beside | Ratio |\n|---|---|---|---|", flush=True)
    quiet = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_LOGGING_LEVEL": "ERROR", "PYTHONWARNINGS": "ignore"}
    for case in CASES:
        if not arguments.names or any(name in case for name in arguments.names):
            command = [sys.executable, "-m", "benchmarks", "--here", case, "--share", str(arguments.share)]
            subprocess.run(command, env=os.environ | quiet, check=True)


if __name__ == "__main__":
    main()
