"""`aheadscore rank`."""

import json
from pathlib import PurePath
from typing import Annotated, Any

import typer

import aheadscore
from aheadscore.cli.flags import Actuals, Connection, Loss, table_of, with_options
from aheadscore.cli.output import (
    AsJson,
    KeepRows,
    Log,
    PageFile,
    Title,
    check_output,
    log_runs,
    tell,
    title_of,
    write_file,
)
from aheadscore.read.locations import run_name
from aheadscore.scrubbing import scrub


@with_options
def rank(
    forecasts: Annotated[
        list[str], typer.Argument(metavar="FORECASTS...", help="One table with several models, or a table for each.")
    ],
    actuals: Actuals = None,
    connection: Connection = None,
    metric: Loss = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="MODEL", help="The model that skill is measured against.")
    ] = None,
    as_json: AsJson = False,
    html: PageFile = None,
    title: Title = None,
    log: Log = False,
    keep_rows: KeepRows = None,
    *,
    options: dict[str, Any],
) -> None:
    """Rank several models on the rows that all of them forecast, and show which cannot be told from the best.

    \b
    Examples:
      aheadscore rank backtest.csv --actuals sales.csv --metric wape --baseline naive --by brand
      aheadscore rank ets.csv arima.csv gbm.csv --actuals sales.csv --html board.html
    """
    if html:
        check_output(html, *forecasts, actuals)
    tables = [table_of(table, connection) for table in forecasts]
    models = tables[0] if len(tables) == 1 else dict(zip(_names(forecasts), tables, strict=True))
    board = aheadscore.rank(
        models,
        table_of(actuals, connection),
        metric,
        baseline=baseline,
        keep_rows=log and keep_rows is not False,
        **options,
    )
    if html:
        title = title or (title_of(forecasts[0], options) if len(tables) == 1 else None)
        write_file(html, aheadscore.to_html(board, title))
        typer.echo(f"Wrote {html}", err=True)
    if log:
        log_runs([board], keep_rows)
    if as_json:
        tell([board.chosen, *(f"Note: {note}" for note in board.notes)])
    typer.echo(json.dumps(board.to_dict(), indent=2, allow_nan=False) if as_json else str(board))


def _names(tables: list[str]) -> list[str]:
    """The runs' names and the files' without their endings or, if those do not tell them apart, as much as does."""
    paths = [scrub(table) for table in tables]
    stems = [PurePath(path).stem for path in paths]
    choices = [run_name(table) or stem for table, stem in zip(tables, stems, strict=True)], stems, paths
    return next(
        (names for names in choices if len(set(names)) == len(tables)), [f"{n}: {p}" for n, p in enumerate(paths, 1)]
    )
