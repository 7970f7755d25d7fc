"""`aheadscore backtest`."""

import json
import pkgutil
import re
import runpy
import sys
from contextlib import ExitStack, redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

import aheadscore
from aheadscore.cli.flags import Connection, pairs, table_of, typed, with_options
from aheadscore.cli.output import (
    AsJson,
    KeepRows,
    Log,
    PageFile,
    Title,
    check_output,
    check_table_file,
    log_runs,
    tell,
    write_file,
)
from aheadscore.errors import InputError, describe
from aheadscore.scrubbing import scrub

_FUNCTION = re.compile(r"(?P<home>.+\.py|[\w.]+):(?P<name>\w+)")


@with_options
def backtest(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="An MLflow model's URI or folder, or any model as FILE.py:NAME.")
    ],
    history: Annotated[str, typer.Argument(metavar="HISTORY", help="The actuals: a file, folder, URL or sql:NAME.")],
    horizon: Annotated[int, typer.Option(metavar="SAMPLES", help="How far to forecast from each origin.")],
    origins: Annotated[
        int | None, typer.Option(metavar="COUNT", help="The default is those in the later half, up to 30.")
    ] = None,
    stride: Annotated[
        int | None, typer.Option(metavar="SAMPLES", help="The distance between origins. The default is the horizon.")
    ] = None,
    known: Annotated[
        list[str] | None, typer.Option(metavar="NAME,...", help="Columns that the model also gets for the horizon.")
    ] = None,
    refit: Annotated[
        str | None,
        typer.Option(metavar="true|false|COUNT", help="Fit a copy of the model at every origin, or at every so many."),
    ] = None,
    window: Annotated[
        int | None, typer.Option(metavar="SAMPLES", help="Show the model only the last so many samples.")
    ] = None,
    lags: Annotated[
        str | None,
        typer.Option(metavar="NAME=LAG,...", help="For a regressor, its features that are lags of the actual."),
    ] = None,
    env_manager: Annotated[
        str, typer.Option(metavar="NAME", help="uv, virtualenv or conda runs the model in its own environment.")
    ] = "local",
    connection: Connection = None,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the table of forecasts as .csv or .parquet.")
    ] = None,
    as_json: AsJson = False,
    html: PageFile = None,
    title: Title = None,
    log: Log = False,
    keep_rows: KeepRows = None,
    *,
    options: dict[str, Any],
) -> None:
    """Run a model from many past origins, showing it only the history up to each, and score its forecasts.

    With --log, the run becomes the backtest that a registered version's alerts use.

    \b
    Examples:
      aheadscore backtest models:/load@champion load.csv --horizon 48 --origins 30 --stride 24 --log
      aheadscore backtest models:/sales/3 sales.csv --horizon 7 --lags lag_1=1,lag_7=7 --known price --refit 4
      aheadscore backtest naive.py:last_week sales.csv --horizon 7 --output backtest.parquet
    """
    from aheadscore.backtesting.schedule import Schedule
    from aheadscore.options import parse_options
    from aheadscore.results.chosen import what_was_chosen
    from aheadscore.results.series_file import series_file
    from aheadscore.tracking.rolling import plain_table, run_backtest

    for path in filter(None, (output, html)):
        check_output(path, history, model.rpartition(":")[0])
    check_table_file(output)
    columns = [name.strip() for names in known or () for name in names.split(",")]
    given = {"horizon": horizon, "origins": origins, "stride": stride, "known": columns, "window": window}
    schedule = Schedule.parse(given | {"refit": refit and typed(refit), "lags": lags and pairs([lags])})
    title, function = title or scrub(model), _FUNCTION.fullmatch(model)

    with redirect_stdout(sys.stderr), ExitStack() as connected:  # models and MLflow print to stdout
        is_stored = model.startswith(("models:/", "runs:/"))
        if log or is_stored:
            from aheadscore.tracking.server import reach

            connected.enter_context(reach(create=not is_stored))
        loaded = _imported(function["home"], function["name"]) if function else model
        table, asked = table_of(history, connection), parse_options(options)
        done = run_backtest(loaded, table, asked, schedule, env_manager=env_manager)
        if output:  # before scoring, which may refuse what took long to make
            write_file(output, series_file(plain_table(done, asked), output))
            typer.echo(f"Wrote {output}", err=True)
        report = aheadscore.score(
            done.table, done.actuals, keep_rows=log and keep_rows is not False, **dict(done.options)
        )
        if html:
            write_file(html, aheadscore.to_html(report, title))
            typer.echo(f"Wrote {html}", err=True)
        if log:
            from aheadscore.tracking.logging import log_backtest

            log_runs([report], keep_rows, lambda own: log_backtest(own, done.model_id, title, done.params))

    if as_json:
        tell([what_was_chosen(report.settings, report.counts), *(f"Note: {note}" for note in report.notes)])
    typer.echo(json.dumps(report.to_dict(), indent=2, allow_nan=False) if as_json else str(report))


def _imported(home: str, name: str) -> Any:
    """A function or another model from a file, or from a module that is installed or in the current folder."""
    is_file = home.endswith(".py")
    sys.path.insert(0, str(Path(home).resolve().parent if is_file else Path.cwd()))
    try:
        return runpy.run_path(home)[name] if is_file else pkgutil.resolve_name(f"{home}:{name}")
    except Exception as error:
        raise InputError(f"Cannot load {name!r} from {home}. {describe(error)}") from None
