"""The process that holds a model in its own environment. Requests come a line at a time, and tables as files."""

from __future__ import annotations

import json
import sys
import traceback
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd

from .adapter import Adapter
from .pyfunc import Unfit

REPLY = "aheadscore replies: "  # sets a reply apart from whatever the model prints
TABLE = "table{}.parquet"


def serve(path: str, folder: str) -> None:
    import mlflow

    requests, replies = sys.stdin, sys.stdout
    model = mlflow.pyfunc.load_model(path)
    for line in requests:
        try:
            result = _result(model, folder, **json.loads(line))
            if isinstance(result, Adapter):
                model, result = result, None
            reply = _reply(result, folder)
        except Unfit as fault:
            reply = {"unfit": str(fault)}
        except Exception:
            reply = {"failure": traceback.format_exc()}
        print(f"\n{REPLY}{json.dumps(reply)}", file=replies, flush=True)


def _result(model: Any, folder: str, module: str, name: str, tables: int, arguments: dict[str, Any]) -> Any:
    call = getattr(import_module(f".{module}", __package__), name)
    return call(model, *(pd.read_parquet(Path(folder, TABLE.format(n))) for n in range(tables)), **arguments)


def _reply(result: Any, folder: str) -> dict[str, Any]:
    if not isinstance(result, pd.DataFrame):
        return {"value": result}
    result.to_parquet(Path(folder, TABLE.format(0)))
    return {}
