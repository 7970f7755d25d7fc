"""`aheadscore compare`."""

import json
import sys
from enum import StrEnum
from typing import Annotated, Any

import typer

import aheadscore
from aheadscore.cli.flags import Actuals, Connection, Loss, table_of, with_options
from aheadscore.cli.output import AsJson, KeepRows, Log, PageFile, Title, check_output, log_runs, tell, write_file


class Requirement(StrEnum):
    BETTER = "better"
    NOT_WORSE = "not-worse"


def _column(model: str) -> Any:
    return typer.Option(metavar="NAME", help=f"The column of the {model}'s forecasts.")


@with_options
def compare(
    champion: Annotated[
        str, typer.Argument(metavar="CHAMPION", help="A file, folder, glob or URL, sql:... or runs:/ID")
    ],
    challenger: Annotated[
        str | None, typer.Argument(metavar="CHALLENGER", help="The same; leave it out for two columns of one table.")
    ] = None,
    actuals: Actuals = None,
    connection: Connection = None,
    metric: Loss = None,
    champion_col: Annotated[str | None, _column("champion")] = None,
    challenger_col: Annotated[str | None, _column("challenger")] = None,
    require: Annotated[
        Requirement, typer.Option(help="What the challenger must be for exit code 0.")
    ] = Requirement.BETTER,
    margin: Annotated[
        float, typer.Option(min=0, metavar="PERCENT", help="The most extra error that counts as not worse.")
    ] = 10,
    allow: Annotated[
        list[str] | None,
        typer.Option(metavar="KIND", help="Waive a finding: skipped, segment, interval or no-demand. Repeatable."),
    ] = None,
    max_skipped: Annotated[
        float,
        typer.Option(min=0, max=100, metavar="PERCENT", help="The most of the champion's rows that it may lack."),
    ] = 5,
    as_json: AsJson = False,
    html: PageFile = None,
    title: Title = None,
    log: Log = False,
    keep_rows: KeepRows = None,
    *,
    options: dict[str, Any],
) -> None:
    """Test whether a challenger beats the champion. Exit 0 if it passes the gate and 1 if not.

    \b
    Examples:
      aheadscore compare champion.csv challenger.csv --actuals history.csv --metric mase
      aheadscore compare backtest.csv --champion-col AutoETS --challenger-col AutoARIMA
    """
    if html:
        check_output(html, champion, challenger, actuals)
    first, second, known = (table_of(table, connection) for table in (champion, challenger, actuals))
    result = aheadscore.compare(
        first,
        second,
        known,
        metric,
        champion_col=champion_col,
        challenger_col=challenger_col,
        require=require.value,
        margin=margin,
        max_skipped=max_skipped,
        allow=allow or (),
        keep_rows=log and keep_rows is not False,
        **options,
    )
    if html:
        write_file(html, aheadscore.to_html(result, title))
    if log:
        log_runs([result], keep_rows)
    if as_json:
        tell([result.chosen, *(f"Note: {note}" for note in result.notes)])
    typer.echo(json.dumps(result.to_dict(), indent=2) if as_json else str(result))
    if not result.passed:
        if as_json or not sys.stdout.isatty():  # a terminal has just shown it
            tell([result.outcome])
        raise typer.Exit(1)
