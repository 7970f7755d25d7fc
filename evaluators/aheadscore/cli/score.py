"""`aheadscore score`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

import aheadscore
from aheadscore.cli.flags import Actuals, Connection, table_of, with_options
from aheadscore.cli.output import write_file


@with_options
def score(
    forecasts: Annotated[str, typer.Argument(metavar="FORECASTS", help="A file, folder, glob or URL, or sql:...")],
    actuals: Actuals = None,
    connection: Connection = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON, and nothing else.")] = False,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the report as a page.")] = None,
    *,
    options: dict[str, Any],
) -> None:
    """Score forecasts at every distance ahead.

    \b
    Example:
      aheadscore score backtest.csv --actuals history.csv --season 24 --html report.html
    """
    report = aheadscore.score(table_of(forecasts, connection), table_of(actuals, connection), **options)
    if html:
        write_file(html, aheadscore.to_html(report))
    typer.echo(json.dumps(report.to_dict(), indent=2) if as_json else str(report))
