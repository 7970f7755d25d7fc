"""`aheadscore compare`."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

import aheadscore
from aheadscore.cli.flags import Actuals, Connection, Loss, table_of, with_options
from aheadscore.cli.output import Log, Title, check_output, log_runs, tell, write_file

NOT_WORSE_ORIGINS = 8
"""A test on fewer is so weak that a worse model would pass."""


class Gate(StrEnum):
    BETTER = "better"
    NOT_WORSE = "not-worse"


def _column(model: str) -> Any:
    return typer.Option(metavar="NAME", help=f"The column of the {model}'s forecasts.")


@with_options
def compare(
    champion: Annotated[str, typer.Argument(metavar="CHAMPION", help="A file, folder, glob or URL, or sql:...")],
    challenger: Annotated[
        str | None, typer.Argument(metavar="CHALLENGER", help="The same; leave it out for two columns of one table.")
    ] = None,
    actuals: Actuals = None,
    connection: Connection = None,
    metric: Loss = None,
    champion_col: Annotated[str | None, _column("champion")] = None,
    challenger_col: Annotated[str | None, _column("challenger")] = None,
    require: Annotated[Gate, typer.Option(help="What the challenger must be for exit code 0.")] = Gate.BETTER,
    max_skipped: Annotated[
        float,
        typer.Option(min=0, max=100, metavar="PERCENT", help="The most of the champion's rows that it may lack."),
    ] = 5,
    as_json: Annotated[bool, typer.Option("--json", help="Print the comparison as JSON, and nothing else.")] = False,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the comparison as a page.")] = None,
    title: Title = None,
    log: Log = False,
    *,
    options: dict[str, Any],
) -> None:
    """Test whether a challenger beats the champion. Exit 0 if it does and 1 if not, to gate a deployment.

    \b
    Examples:
      aheadscore compare champion.csv challenger.csv --actuals history.csv --metric mase
      aheadscore compare backtest.csv --champion-col AutoETS --challenger-col AutoARIMA
    """
    if html:
        check_output(html, champion, challenger, actuals)
    first, second, known = (table_of(table, connection) for table in (champion, challenger, actuals))
    result = aheadscore.compare(
        first, second, known, metric, champion_col=champion_col, challenger_col=challenger_col, **options
    )
    if html:
        write_file(html, aheadscore.to_html(result, title))
    if log:
        log_runs([result])
    if as_json:
        tell([result.chosen, *(f"Note: {note}" for note in result.notes)])
    typer.echo(json.dumps(result.to_dict(), indent=2) if as_json else str(result))
    if result.verdict == "worse" or result.p_value is None or (require == Gate.BETTER and result.verdict != "better"):
        missed = f"the verdict is {result.verdict}" + ("" if result.p_value is not None else ", with no test possible")
    elif result.verdict != "better" and result.overall.origins < NOT_WORSE_ORIGINS:
        missed = f"not-worse needs {NOT_WORSE_ORIGINS} origins, and there are {result.overall.origins}"
    elif result.skipped > max_skipped / 100:
        missed = f"the challenger lacks {result.skipped:.1%} of the champion's rows, over --max-skipped {max_skipped:g}"
    else:
        return
    typer.echo(f"Gate missed: {missed}.", err=True)
    raise typer.Exit(1)
