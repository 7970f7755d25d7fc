"""The `aheadscore` command.

A command `name` is the function `name` in the module `aheadscore.cli.name`. Only the one that runs is imported.
"""

import atexit
import functools
import gc
import io
import os
import sys
import traceback
import warnings
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Annotated, Any, NoReturn

import typer

from aheadscore import InputError, __version__
from aheadscore.cli.help import GroupedHelp
from aheadscore.scrubbing import scrub

COMMANDS = {
    "score": "Score forecasts at every distance ahead.",
    "columns": "Show how a table is read, and save the options for it.",
    "compare": "Test whether a challenger beats the champion.",
    "rank": "Rank several models on the rows that all of them forecast.",
    "explain": "Show where the error lies, or where it changed.",
    "backtest": "Run a model from many past origins, and score its forecasts.",
    "daily": "Score every deployed model's last day, and keep the record in MLflow.",
    "check": "Try a daily config and show what would be scored, writing nothing.",
    "mute": "Silence a model's open alerts until a day.",
    "accept": "Close a model's open alerts, and take its present level as the usual one.",
    "span": "Report any span of days from the daily record.",
    "ui": "Serve live pages, on which a click narrows a report.",
    "dag": "Copy the daily DAG into Airflow's dags folder.",
    "demo": "Train, backtest and monitor real models on a year of weather.",
}

FAILED, BAD_INPUT, INTERRUPTED, PIPE_CLOSED = 1, 2, 130, 141


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line and exit."""
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a pipe on Windows cannot carry every name
    gc.set_threshold(50_000)  # imports make many objects and next to no garbage
    atexit.register(gc.freeze)  # or Python ends with a tenth of a second of collecting garbage
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback()(_root)
    for name, summary in COMMANDS.items():
        command = _guarded(getattr(import_module(f"{__name__}.{name}"), name)) if name in arguments else lambda: None
        app.command(name, short_help=summary, cls=GroupedHelp)(command)
    app(arguments, prog_name="aheadscore", obj=arguments)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"aheadscore {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """How accurate your forecasts are at every distance ahead.

    \b
    Example:
      aheadscore score forecasts.csv --actuals history.csv

    Exit 0: fine. Exit 1: a model failed, an alert fired or a gate was missed. Exit 2: bad input or usage.
    """


def _guarded(command: Callable[..., None]) -> Callable[..., None]:
    """Turn what is not the program's fault into one message and an exit code."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: typer.echo(scrub(f"Warning: {message}"), err=True)
                command(**arguments)
            sys.stdout.flush()
        except BrokenPipeError:
            _stop("Stopped: the program reading the output closed it.", PIPE_CLOSED)
        except (InputError, OSError) as error:
            _stop(" ".join([f"Error: {error}", *getattr(error, "__notes__", ())]), BAD_INPUT)
        except KeyboardInterrupt:
            _stop("Interrupted.", INTERRUPTED)
        except (typer.Exit, typer.Abort, typer.BadParameter):
            raise
        except Exception:  # Python would print another library's message as it is, password and all
            _stop(traceback.format_exc().rstrip(), FAILED)

    return run


def _stop(message: str, code: int) -> NoReturn:
    try:
        sys.stdout.flush()
    except OSError:  # Python's last flush would fail again, and change the exit code
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    typer.echo(scrub(message), err=True)
    raise typer.Exit(code)
