"""What the commands write: files, notes and MLflow runs."""

import os
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import redirect_stdout
from pathlib import Path, PurePath
from typing import Annotated, Any

import typer

import aheadscore
from aheadscore.errors import InputError
from aheadscore.scrubbing import printable, scrub

Title = Annotated[str | None, typer.Option(metavar="TEXT", help="The page's title. The default is the file's name.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON, and nothing else.")]
PageFile = Annotated[Path | None, typer.Option(metavar="FILE", help="Write the result as a page.")]
Log = Annotated[bool, typer.Option("--log", help="Log to the MLflow at MLFLOW_TRACKING_URI.")]
KeepRows = Annotated[
    bool | None,
    typer.Option(show_default=False, help="Whether --log keeps the scored rows in the run, as it usually does."),
]
RowsFile = Annotated[
    Path | None, typer.Option("--rows", metavar="FILE", help="Save the scored rows as .parquet or .csv.")
]


def write_file(path: Path, content: str | bytes) -> None:
    """Write the whole content, or leave the path as it was."""
    data = content.encode() if isinstance(content, str) else content
    target = path.resolve()
    draft = target.parent / f".aheadscore-{os.getpid()}.tmp"
    try:
        if path.exists() and not path.is_file():  # such as /dev/stdout, which must not be replaced
            path.write_bytes(data)
            return
        try:
            draft.write_bytes(data)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def check_output(path: Path, *inputs: str | None) -> None:
    """Refuse before the work, not after it, a path that cannot be written or that is one of the inputs."""
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}.")
    if any(given and os.path.realpath(given) == os.path.realpath(path) for given in inputs):
        raise InputError(f"{path} is an input, and would be overwritten. Name another file.")


def check_table_file(path: Path | None) -> None:
    if path and path.suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"Cannot tell the format of {path}. End its name with .csv or .parquet.")


def title_of(table: str, options: Mapping[str, Any]) -> str | None:
    """A file's name, and the rows that were kept of it."""
    if table.startswith("sql:"):
        return None
    where = options.get("where") or {}
    kept = (
        f"{column} = {values if isinstance(values, str) else ', '.join(map(str, values))}"
        for column, values in where.items()
    )
    return ", ".join([PurePath(scrub(table)).name, *kept])


def tell(lines: Iterable[str]) -> None:
    """What must reach the user although stdout holds JSON."""
    for line in lines:
        typer.echo(printable(line), err=True)


def log_runs(results: Iterable[Any], keep_rows: bool | None, log: Callable[[Any], str] | None = None) -> None:
    from aheadscore.tracking.kept_rows import IN_SHARED, is_shared
    from aheadscore.tracking.server import reach

    with redirect_stdout(sys.stderr), reach(create=True) as server:  # MLflow prints to stdout
        for result in results:
            if keep_rows is None and is_shared(server.client):
                vars(result)["kept_rows"] = IN_SHARED  # a comparison is frozen
            if result.kept_rows and result.kept_rows.why_not:
                tell([f"Note: No rows were kept: {result.kept_rows.why_not}."])
            run = server.client.get_run((log or aheadscore.log)(result)).info
            typer.echo(f"Logged {run.run_name!r}: {server.run_link(run.experiment_id, run.run_id)}", err=True)
