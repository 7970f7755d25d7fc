"""Which calls of `mlflow.models.evaluate` are for us, and which part of their config."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import mlflow

OWNED = {"forecaster": "forecasting", "binary-classifier": "classification"}
JOINED = {"regressor": "forecasting", "classifier": "classification"}
OWN_KEYS = ("actuals", "prefix", "html", "keep_rows")


def unwrapped(config: Mapping[str, Any] | None) -> dict[str, Any]:
    """Our part of the config. MLflow leaves it nested when the evaluator is named by a string."""
    return dict((config or {}).get("aheadscore", config or {}))


def asks_for_us(config: Mapping[str, Any]) -> bool:
    if not config:
        return False
    from aheadscore.options import Options

    return any(key in OWN_KEYS or key in Options.model_fields for key in config)


def needs_new_run() -> bool:
    """Whether logging now would start a run, which is then ours to name."""
    return mlflow.active_run() is None and not os.environ.get("MLFLOW_RUN_ID")
