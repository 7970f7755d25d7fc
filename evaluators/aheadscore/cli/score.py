"""`aheadscore score`."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

import aheadscore
from aheadscore.cli.flags import Actuals, Connection, table_of, with_options
from aheadscore.cli.output import (
    AsJson,
    KeepRows,
    Log,
    PageFile,
    RowsFile,
    Title,
    check_output,
    check_table_file,
    log_runs,
    tell,
    title_of,
    write_file,
)
from aheadscore.scrubbing import printable


@with_options
def score(
    forecasts: Annotated[
        str, typer.Argument(metavar="FORECASTS", help="A file, folder, glob or URL, sql:NAME or runs:/ID.")
    ],
    actuals: Actuals = None,
    connection: Connection = None,
    as_json: AsJson = False,
    html: PageFile = None,
    title: Title = None,
    by_series: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save every series' metrics as .xlsx, .csv or .parquet.")
    ] = None,
    rows: RowsFile = None,
    log: Log = False,
    keep_rows: KeepRows = None,
    *,
    options: dict[str, Any],
) -> None:
    """Score forecasts at every distance ahead.

    Several models are ranked on the rows that all of them forecast. Each is also scored on its own rows: --json prints
    a report under each model's name, --html report.html writes report-MODEL.html, and --log makes a run for each.

    \b
    Example:
      aheadscore score backtest.csv --actuals history.csv --season 24 --html report.html
    """
    from aheadscore.api import score_models
    from aheadscore.results.series_file import check_series_file, series_file
    from aheadscore.table.kept.storing import as_frame

    for path in filter(None, (html, by_series, rows)):
        check_output(path, forecasts, actuals)
    if by_series:
        check_series_file(by_series)
    check_table_file(rows)
    tables = table_of(forecasts, connection), table_of(actuals, connection)
    reports, board, scored = score_models(*tables, options, not as_json, log and keep_rows is not False, bool(rows))

    files: dict[Path, str | bytes] = {}
    if html:
        title = title or title_of(forecasts, options)
        for path, (model, report) in zip(_page_paths(html, reports), reports.items(), strict=True):
            files[path] = aheadscore.to_html(report, title and (f"{title}, {model}" if len(reports) > 1 else title))
    if by_series:
        files[by_series] = series_file(_by_series(reports), by_series)
    if rows:
        files[rows] = series_file(as_frame(scored), rows)
    for path, content in files.items():
        write_file(path, content)
        typer.echo(f"Wrote {path}", err=True)
    if log:
        log_runs(reports.values(), keep_rows)

    first, *others = reports.values()
    if as_json:
        tell(_what_to_know(reports))
        document = {model: _as_json(report) for model, report in reports.items()} if others else _as_json(first)
        typer.echo(json.dumps(document, indent=2, allow_nan=False))
    elif board is not None or not others:
        typer.echo(str(first if board is None else board))
    else:
        each = (f"{printable(model)}\n{report}" for model, report in reports.items())
        typer.echo("\n\n".join(["The models share no scored out-of-sample row, so they are not ranked.", *each]))


def _as_json(report: "aheadscore.Report") -> dict[str, Any]:
    """The accuracy JSON, with `slices` if segments or levels were asked for."""
    from aheadscore.results.figures import as_records

    return report.to_dict() | ({"slices": as_records(slices)} if len(slices := report.slices()) else {})


def _by_series(reports: Mapping[str, "aheadscore.Report"]) -> Any:
    import pandas as pd

    frames = {model: report.by_series() for model, report in reports.items()}
    if len(frames) == 1:
        return frames.popitem()[1]
    return pd.concat(frames, names=["model"]).reset_index(level=0, allow_duplicates=True)


def _what_to_know(reports: Mapping[str, "aheadscore.Report"]) -> Iterator[str]:
    from aheadscore.results.chosen import what_was_chosen

    for model, report in reports.items():
        prefix = f"{model}: " if len(reports) > 1 else ""
        yield prefix + what_was_chosen(report.settings, report.counts)
        yield from (f"{prefix}{finding}" for finding in report.findings if finding.text not in report.notes)
        yield from (f"Note: {prefix}{note}" for note in report.notes)


def _page_paths(path: Path, models: Collection[str]) -> list[Path]:
    if len(models) == 1:
        return [path]
    names = [re.sub(r"[^\w.-]+", "_", model)[:60] for model in models]
    if len({name.casefold() for name in names}) < len(names):
        names = [f"{number}-{name}" for number, name in enumerate(names, 1)]
    return [path.with_name(f"{path.stem}-{name}{path.suffix}") for name in names]
