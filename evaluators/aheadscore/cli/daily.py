"""`aheadscore daily`, and what it shares with `check` and `span`."""

import json
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Annotated, Any

import typer

from aheadscore.cli.output import AsJson
from aheadscore.errors import InputError, describe, listing, plural
from aheadscore.scrubbing import printable

_MOST_METRICS = 4


def date_option(flag: str, description: str) -> Any:
    return typer.Option(flag, formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help=description)


ConfigFile = Annotated[Path, typer.Option("--config", envvar="AHEADSCORE_CONFIG", metavar="FILE", help="The config.")]
DayFlag = Annotated[datetime | None, date_option("--day", "The day to score; by default the last complete one.")]
First = Annotated[datetime | None, date_option("--from", "The first day of a range.")]
Last = Annotated[datetime | None, date_option("--to", "The last day of the range; by default the last complete one.")]
Force = Annotated[
    bool,
    typer.Option(
        "--force", help="Write the days again from the sources alone, and drop the rows that those no longer hold."
    ),
]
AcceptChanges = Annotated[
    bool, typer.Option("--accept-changes", help="Take forecasts that have changed since they were scored.")
]


def daily(
    config: ConfigFile,
    day: DayFlag = None,
    first: First = None,
    last: Last = None,
    force: Force = False,
    accept_changes: AcceptChanges = False,
    as_json: AsJson = False,
) -> None:
    """Score every deployed model, catch up on earlier days, and log to MLFLOW_TRACKING_URI.

    Exits 1 if a model failed, an alert notifies or a message cannot be delivered. A repeated day adds no run.

    \b
    Example:
      aheadscore daily --config aheadscore.yaml
      aheadscore daily --config aheadscore.yaml --from 2024-03-01 --to 2024-03-31
    """
    with redirect_stdout(sys.stderr if as_json else sys.stdout):  # a model may print
        summary = run_job("run", config, day, first, last, force=force, accept_changes=accept_changes)
        _print(summary)
    if as_json:
        typer.echo(json.dumps(summary, indent=2, allow_nan=False))
    finish(summary, failed=bool(summary["alerts"]))


def _print(summary: dict[str, Any]) -> None:
    for result in summary["models"]:
        written, kept = (sum(run[state] for run in result["runs"]) for state in ("new", "kept"))
        state = f"{written} written, {len(result['runs']) - written - kept} unchanged" + f", {kept} kept" * bool(kept)
        say(f"{result['model']}: {state if result['runs'] or result['alerts'] else 'nothing due'}")
        for run in result["runs"]:
            if run["new"] or run["day"] == summary["day"]:
                say(f"  {run['day']}  version {run['version']}  {run['status']:11}  {_headline(run)}")
        for line in (*(verdict["text"] for verdict in result["verdicts"]), *result["notes"]):
            say(f"  {line}")
    for result in (*summary["models"], *summary["standing"].values()):
        for alert in (*result.get("past", ()), *result["resolved"], *result["alerts"]):
            say(alert_line(alert))
    for note in summary["notes"]:
        say(note)
    print_unconfigured(summary)
    if summary["url"]:
        say(f"Always the newest day: {summary['newest_url']}")
        say(f"Fleet page: {summary['url']}")


def alert_line(alert: dict[str, Any]) -> str:
    from aheadscore.pages.states import ending_of, mute_of, status_of

    if alert["muted"]:
        return f"MUTED {alert['text']} ({mute_of(alert)})"
    if not alert["ended"]:
        return f"{'ALERT' if alert['notify'] else 'OPEN'} {alert['text']}"
    return f"{ending_of(alert).upper()} {alert['text']} ({status_of(alert)})"


def run_job(
    step: str, path: Path, day: datetime | None, first: datetime | None, last: datetime | None, **flags: bool
) -> Any:
    """Call the job's `run` or `check`. A job that cannot start has failed, though its input may be fine."""
    from aheadscore.daily import job
    from aheadscore.daily.config import load_config
    from aheadscore.daily.days import refuse_future

    config = load_config(path)
    start, end = days_asked(config.timezone, day, first, last)
    refuse_future(end, config.timezone, datetime.now(UTC))
    call: Callable[..., Any] = getattr(job, step)
    try:
        return call(config, start, end, **flags)
    except Exception as error:
        if isinstance(error, InputError) and not isinstance(error, job.NothingDeployed):
            raise
        say(f"Error: {describe(error)}", err=True)
        raise typer.Exit(1) from None


def days_asked(timezone: str, day: datetime | None, first: datetime | None, last: datetime | None) -> tuple[date, date]:
    from aheadscore.daily.days import last_complete_day

    if (day and (first or last)) or (last and not first):
        raise InputError("Give --day for one day, or --from and --to for a range.")
    end = given.date() if (given := day or last) else last_complete_day(datetime.now(UTC), timezone)
    start = first.date() if first else end
    if start > end:
        raise InputError(f"The range starts on {start}, after its end on {end}.")
    return start, end


def print_unconfigured(outcome: dict[str, Any]) -> None:
    if unconfigured := outcome["unconfigured"]:
        say(f"Deployed, but not in the config: {listing(unconfigured, len(unconfigured))}")


def finish(outcome: dict[str, Any], failed: bool = False) -> None:
    for model, message in outcome["failures"].items():
        say(f"FAILED {model}: {message}", err=True)
    for sentence in dict.fromkeys(outcome["undelivered"]):
        say(f"NOT DELIVERED {sentence}", err=True)
    if failed or outcome["failures"] or outcome["undelivered"]:
        raise typer.Exit(1)


def say(line: str, err: bool = False) -> None:
    """Print a line in which names may hold anything, control characters too."""
    typer.echo(" ".join(printable(line).splitlines()), err=err)


def rows_scored(day: dict[str, Any]) -> str:
    return f"{day['scored']:,} of {plural(day['rows'], 'row')}"


def _headline(run: dict[str, Any]) -> str:
    from aheadscore.metrics import known

    values = run["metrics"]
    metrics = [metric for name in sorted(values) if (metric := known(name))]
    leading = [metric for metric in metrics if metric.headline and not metric.intermittent] or metrics
    shown = sorted(leading, key=lambda metric: metric.headline or 0)[:_MOST_METRICS]
    return "  ".join([rows_scored(run), *(f"{metric.name} {values[metric.name]:.4g}" for metric in shown)])
