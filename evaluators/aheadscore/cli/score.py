"""`aheadscore score`."""

import json
import re
import sys
from collections.abc import Collection, Iterable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

import aheadscore
from aheadscore.cli.flags import Actuals, Connection, table_of, with_options
from aheadscore.cli.output import check_output, write_file


@with_options
def score(
    forecasts: Annotated[str, typer.Argument(metavar="FORECASTS", help="A file, folder, glob or URL, or sql:NAME.")],
    actuals: Actuals = None,
    connection: Connection = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON, and nothing else.")] = False,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the report as a page.")] = None,
    log: Annotated[bool, typer.Option("--log", help="Log a run to the MLflow at MLFLOW_TRACKING_URI.")] = False,
    *,
    options: dict[str, Any],
) -> None:
    """Score forecasts at every distance ahead.

    With several model columns each is scored: --json prints an object with a report under each model's name,
    --html report.html writes report-MODEL.html, and --log makes a run for each.

    \b
    Example:
      aheadscore score backtest.csv --actuals history.csv --season 24 --html report.html
    """
    from aheadscore.cli.models import as_table, score_models

    if html:
        check_output(html, forecasts, actuals)
    reports = score_models(table_of(forecasts, connection), table_of(actuals, connection), options)
    if html:
        pages = [aheadscore.to_html(report) for report in reports.values()]
        for path, page in zip(_page_paths(html, reports), pages, strict=True):
            write_file(path, page)
            typer.echo(f"Wrote {path}", err=True)
    if log:
        _log(reports.values())

    first, *others = reports.values()
    if as_json:
        document = {model: report.to_dict() for model, report in reports.items()} if others else first.to_dict()
        typer.echo(json.dumps(document, indent=2, allow_nan=False))
    else:
        typer.echo(as_table(reports) if others else str(first))


def _page_paths(path: Path, models: Collection[str]) -> list[Path]:
    if len(models) == 1:
        return [path]
    names = [re.sub(r"[^\w.-]+", "_", model)[:60] for model in models]
    if len({name.casefold() for name in names}) < len(names):
        names = [f"{number}-{name}" for number, name in enumerate(names, 1)]
    return [path.with_name(f"{path.stem}-{name}{path.suffix}") for name in names]


def _log(reports: Iterable["aheadscore.Report"]) -> None:
    from aheadscore.tracking.server import reach

    with redirect_stdout(sys.stderr), reach(create=True) as server:  # MLflow prints to stdout
        for report in reports:
            run = server.client.get_run(aheadscore.log(report)).info
            typer.echo(f"Logged {run.run_name!r}: {server.run_link(run.experiment_id, run.run_id)}", err=True)
