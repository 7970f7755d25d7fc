"""`aheadscore dag`."""

from pathlib import Path
from typing import Annotated

import typer

from aheadscore.cli.output import write_file
from aheadscore.errors import InputError
from aheadscore_airflow import CONFIG_VARIABLE, dag_file


def dag(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="Airflow's dags folder.")],
    force: Annotated[bool, typer.Option("--force", help="Replace a file that differs from the shipped one.")] = False,
) -> None:
    """Copy the daily DAG into Airflow's dags folder.

    \b
    Example:
      aheadscore dag ~/airflow/dags
    """
    source = dag_file()
    target = folder.expanduser() / source.name
    if target.exists() and target.read_bytes() != source.read_bytes() and not force:
        raise InputError(
            f"{target} was edited or comes from another release, so it is left as it is. "
            f"Compare it with {source}, or pass --force to replace it."
        )
    target.parent.mkdir(parents=True, exist_ok=True)
    write_file(target, source.read_text(encoding="utf-8"))
    typer.echo(f"Wrote {target}. Set {CONFIG_VARIABLE} for Airflow's workers and DAG processor.")
