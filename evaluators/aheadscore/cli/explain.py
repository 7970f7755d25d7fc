"""`aheadscore explain`."""

import json
from typing import Annotated, Any

import typer

import aheadscore
from aheadscore.cli.flags import Actuals, Connection, table_of, typed, with_options
from aheadscore.cli.output import AsJson, PageFile, Title, check_output, tell, title_of, write_file


@with_options
def explain(
    forecasts: Annotated[
        str, typer.Argument(metavar="FORECASTS", help="A file, folder, glob or URL, sql:NAME or runs:/ID.")
    ],
    actuals: Actuals = None,
    connection: Connection = None,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="Explain the change from the rows before this time to the rest.")
    ] = None,
    metric: Annotated[
        str | None,
        typer.Option(
            "--metric", metavar="LOSS", help="A loss that adds up, such as wape. The default is mae, or brier."
        ),
    ] = None,
    as_json: AsJson = False,
    html: PageFile = None,
    title: Title = None,
    *,
    options: dict[str, Any],
) -> None:
    """Show where the error lies, or where it changed: by series, bin, weekday, hours and the columns in --by.

    \b
    Example:
      aheadscore explain forecasts.csv --actuals sales.csv --since 2024-07-01 --by brand,temperature
    """
    if html:
        check_output(html, forecasts, actuals)
    tables = table_of(forecasts, connection), table_of(actuals, connection)
    why = aheadscore.explain(*tables, since=since and typed(since), metric=metric, **options)
    if html:
        write_file(html, aheadscore.to_html(why, title or title_of(forecasts, options)))
        typer.echo(f"Wrote {html}", err=True)
    if as_json:
        tell([why.chosen, *(f"Note: {note}" for note in why.notes)])
    typer.echo(json.dumps(why.to_dict(), indent=2, allow_nan=False) if as_json else str(why))
