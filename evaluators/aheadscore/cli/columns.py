"""`aheadscore columns`."""

from pathlib import Path
from typing import Annotated, Any

import typer
import yaml

from aheadscore.cli.flags import Actuals, Connection, as_flags, table_of, with_options
from aheadscore.cli.output import check_output, write_file
from aheadscore.errors import InputError, Question
from aheadscore.scrubbing import scrub


@with_options
def columns(
    forecasts: Annotated[str, typer.Argument(metavar="FORECASTS", help="A file, folder, glob or URL, or sql:NAME.")],
    actuals: Actuals = None,
    connection: Connection = None,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the given and the proposed options as YAML.")
    ] = None,
    *,
    options: dict[str, Any],
) -> None:
    """Show how `score` reads the tables: each column with a value and its part, and one worked row.

    \b
    Example:
      aheadscore columns forecasts.csv --actuals sales.csv --save options.yaml
      aheadscore score forecasts.csv --actuals sales.csv --options options.yaml
    """
    from aheadscore.api import read_as
    from aheadscore.options import parse_options
    from aheadscore.read import open_source
    from aheadscore.reading import column_lines

    if save:
        check_output(save, forecasts, actuals)
    tables = {"forecasts": table_of(forecasts, connection), "actuals": table_of(actuals, connection)}
    try:
        lines = [read_as(tables["forecasts"], tables["actuals"], options).text]
    except InputError as fault:
        lines = [fault.text(as_flags) if isinstance(fault, Question) else str(fault)]
        if fault.proposal is None:
            sources = (open_source(table, parse_options(options), role) for role, table in tables.items() if table)
            lines[:0] = [line for source in sources for line in column_lines(source, {}, "")]
        options = options | (fault.proposal or {})
    typer.echo(scrub("\n".join(lines)))
    if save:
        write_file(save, yaml.safe_dump(options, sort_keys=False, allow_unicode=True))
        typer.echo(f"Wrote {save}", err=True)
