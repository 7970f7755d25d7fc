"""How accurate forecasts are at every distance ahead.

Names load on first use, so that `aheadscore --help` and an Airflow DAG's parse import neither pandas nor MLflow.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from aheadscore.errors import InputError, MissingForecastWarning

if TYPE_CHECKING:
    from aheadscore.api import compare, explain, rank, rows, score
    from aheadscore.array_metrics import mase
    from aheadscore.arrays import from_arrays
    from aheadscore.explaining.explanation import Explanation
    from aheadscore.metrics import Metric
    from aheadscore.pages import to_html
    from aheadscore.read.sql import sql
    from aheadscore.results import Report
    from aheadscore.results.comparison import Comparison
    from aheadscore.results.leaderboard import Leaderboard
    from aheadscore.tracking.datasets import dataset
    from aheadscore.tracking.logging import load, log
    from aheadscore.tracking.rolling import backtest

__version__ = "0.3.0"
__all__ = [
    "Comparison",
    "Explanation",
    "InputError",
    "Leaderboard",
    "Metric",
    "MissingForecastWarning",
    "Report",
    "backtest",
    "compare",
    "dataset",
    "explain",
    "from_arrays",
    "load",
    "log",
    "mase",
    "rank",
    "rows",
    "score",
    "sql",
    "to_html",
]

_HOMES = {
    "Comparison": "results.comparison",
    "Explanation": "explaining.explanation",
    "Leaderboard": "results.leaderboard",
    "Metric": "metrics",
    "Report": "results",
    "backtest": "tracking.rolling",
    "compare": "api",
    "dataset": "tracking.datasets",
    "explain": "api",
    "from_arrays": "arrays",
    "load": "tracking.logging",
    "log": "tracking.logging",
    "mase": "array_metrics",
    "rank": "api",
    "rows": "api",
    "score": "api",
    "sql": "read.sql",
    "to_html": "pages",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'aheadscore' has no attribute {name!r}")
    return getattr(import_module(f"aheadscore.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
