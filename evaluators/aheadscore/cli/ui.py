"""`aheadscore ui`."""

import os
import socket
from pathlib import Path
from typing import Annotated, Any

import typer

from aheadscore.cli.flags import Actuals, Connection, table_of, with_options
from aheadscore.cli.output import Title, title_of
from aheadscore.errors import InputError


@with_options
def ui(
    forecasts: Annotated[
        str | None, typer.Argument(metavar="[FORECASTS]", help="A file, folder, glob or URL, sql:NAME or runs:/ID.")
    ] = None,
    actuals: Actuals = None,
    connection: Connection = None,
    title: Title = None,
    tracking_uri: Annotated[
        str | None, typer.Option(metavar="URL", help="The MLflow store. The default is MLFLOW_TRACKING_URI.")
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="With 0, any free one.")] = 8765,
    *,
    options: dict[str, Any],
) -> None:
    """Serve live pages on this machine: of a table or, with none, of MLflow's watched models and evaluated runs.

    \b
    Example:
      aheadscore ui forecasts.csv --actuals sales.csv --by brand
    """
    from aheadscore.api import score_models
    from aheadscore.ui.app import LOOPBACK, serve
    from aheadscore.ui.table import table_pages

    if forecasts is None and (actuals or connection or title or options):
        raise InputError("These flags say how to read a table, and none is named. Name one, or leave them out.")
    if tracking_uri or Path("mlflow.db").is_file():  # which is where MLflow logs with no URI
        os.environ["MLFLOW_TRACKING_URI"] = tracking_uri or os.environ.get("MLFLOW_TRACKING_URI", "sqlite:///mlflow.db")
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise InputError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. Name another --port."
        ) from None
    with listener:
        if forecasts is None:
            from aheadscore.tracking.server import reach
            from aheadscore.ui.store import store_pages

            with reach():  # so that a store that is not there is an error now
                answer = store_pages()
        else:
            tables = table_of(forecasts, connection), table_of(actuals, connection)
            rows = score_models(*tables, options, ranked=False, keep_rows=False, all_rows=True).rows
            answer = table_pages(rows, title or title_of(forecasts, options) or "Forecast accuracy")
        typer.echo(f"Open http://{LOOPBACK}:{listener.getsockname()[1]}/ in a browser. Ctrl-C stops the pages.")
        serve(answer, listener)
