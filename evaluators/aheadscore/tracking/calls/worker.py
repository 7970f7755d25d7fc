"""The process that holds a model in its own environment. Requests come a line at a time, and tables as files."""

from __future__ import annotations

import json
import sys
import traceback
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd

from .pyfunc import Unfit

REPLY = "aheadscore replies: "  # sets a reply apart from whatever the model prints
TABLE = "table.parquet"


def serve(path: str, folder: str) -> None:
    import mlflow

    requests, replies = sys.stdin, sys.stdout
    model = mlflow.pyfunc.load_model(path)
    for line in requests:
        try:
            reply = _answer(model, Path(folder, TABLE), **json.loads(line))
        except Unfit as fault:
            reply = {"unfit": str(fault)}
        except Exception:
            reply = {"failure": traceback.format_exc()}
        print(f"\n{REPLY}{json.dumps(reply)}", file=replies, flush=True)


def _answer(model: Any, file: Path, module: str, name: str, tabular: bool, arguments: dict[str, Any]) -> dict[str, Any]:
    call = getattr(import_module(f".{module}", __package__), name)
    result = call(model, *([pd.read_parquet(file)] if tabular else []), **arguments)
    if not isinstance(result, pd.DataFrame):
        return {"value": result}
    result.to_parquet(file)
    return {}
