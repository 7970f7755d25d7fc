"""`aheadscore demo`."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from aheadscore.demo.folder import claim
from aheadscore.errors import InputError


def demo(
    folder: Annotated[Path, typer.Option(metavar="DIR", help="The one folder that is written to.")] = Path(
        "aheadscore-demo"
    ),
    tracking_uri: Annotated[
        str | None, typer.Option(metavar="URL", help="Use this MLflow server, not a store in the folder.")
    ] = None,
    seed_only: Annotated[
        bool, typer.Option("--seed-only", help="Stop once the models, data and config are in place. Needs no Airflow.")
    ] = False,
) -> None:
    """Train, backtest and monitor real models on a year of New York's weather.

    \b
    Example:
      aheadscore demo --folder aheadscore-demo
    """
    if not seed_only and find_spec("airflow") is None:
        raise InputError(
            'The demo runs an Airflow DAG. Install the airflow extra, with pip install ".[airflow]" in a clone of '
            "aheadscore, or pass --seed-only to stop after the backtests."
        )
    folder = claim(folder)
    # Both are read on import. MLflow imports Matplotlib, which would write a font list in the user's home.
    os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", MPLCONFIGDIR=str(folder / ".matplotlib"))
    from aheadscore.demo.tour import tour

    if not tour(folder, tracking_uri, seed_only):
        raise typer.Exit(1)
