"""`aheadscore span`."""

import json
from typing import Annotated

import typer

import aheadscore
from aheadscore.cli.daily import ConfigFile, First, Last, days_asked, say
from aheadscore.cli.output import AsJson, PageFile, RowsFile, check_output, check_table_file, write_file
from aheadscore.errors import plural


def span(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="The registered model's name.")],
    config: ConfigFile,
    first: First,
    last: Last = None,
    version: Annotated[int | None, typer.Option(help="By default, whichever version was served.")] = None,
    as_json: AsJson = False,
    html: PageFile = None,
    rows: RowsFile = None,
) -> None:
    """Report a span of days exactly, from the daily runs. No forecasts or actuals are read.

    \b
    Example:
      aheadscore span temperature --config aheadscore.yaml --from 2024-03-01 --to 2024-03-31 --html march.html
    """
    from aheadscore.daily.config import load_config
    from aheadscore.daily.span import report_span
    from aheadscore.results.series_file import series_file
    from aheadscore.table.kept.storing import as_frame

    for path in filter(None, (html, rows)):
        check_output(path, str(config))
    check_table_file(rows)
    loaded = load_config(config)
    start, end = days_asked(loaded.timezone, None, first, last)
    found = report_span(loaded, model, start, end, version, with_rows=bool(rows))
    *earlier, latest = found.versions
    versions = f"versions {', '.join(earlier)} and {latest}, as served" if earlier else f"version {latest}"
    if html:
        shown = versions if earlier else f"v{latest}"
        write_file(html, aheadscore.to_html(found.report, f"{model} {shown}, {start} to {end}"))
    if rows:
        write_file(rows, series_file(as_frame(found.rows), rows))
    say(
        f"{model} {versions}: runs on {len(found.days):,} of {plural((end - start).days + 1, 'day')}, "
        f"{len(found.provisional):,} of them provisional.",
        err=True,
    )
    for note in (*found.notes, *(found.report.notes if as_json else ())):
        say(note, err=True)
    typer.echo(json.dumps(found.report.to_dict(), indent=2, allow_nan=False) if as_json else str(found.report))
