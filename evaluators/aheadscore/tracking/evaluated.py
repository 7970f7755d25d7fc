"""The runs that hold a report or scored rows, other than those of the daily job."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass

from mlflow.entities import Run

from aheadscore.errors import InputError
from aheadscore.tracking.contents import FOLDER, marker
from aheadscore.tracking.files import get_run, read_file
from aheadscore.tracking.keys import checked_prefix, joined
from aheadscore.tracking.registry import pages
from aheadscore.tracking.server import Server

RUNS_A_PAGE = 200


@dataclass(frozen=True)
class Evaluated:
    """What one run holds under one prefix."""

    run: Run
    prefix: str
    experiment: str = ""

    def tag(self, kind: str) -> str:
        return self.run.data.tags.get(marker(kind, self.prefix), "")

    @property
    def name(self) -> str:
        return ", ".join(filter(None, (self.run.info.run_name, self.prefix)))

    @property
    def metrics(self) -> dict[str, float]:
        """Over all out-of-sample rows."""
        return overall_metrics(self.run, self.prefix)

    def read(self, server: Server, name: str) -> bytes:
        return read_file(server.client, self.run, joined(FOLDER, checked_prefix(self.prefix), name))


def overall_metrics(run: Run, prefix: str | None = None) -> dict[str, float]:
    start = joined(prefix, "outOfSample/all/")
    return {key.removeprefix(start): value for key, value in run.data.metrics.items() if key.startswith(start)}


def evaluated_runs(
    server: Server, passed_over: Container[str], token: str | None
) -> tuple[list[Evaluated], str | None]:
    """Those among a page of the newest runs outside some experiments, and the token of the next page.

    MLflow cannot search for the start of a tag's name, so a run with a prefix is found only by looking at it.
    """
    names = {
        one.experiment_id: one.name for one in pages(server.client.search_experiments) if one.name not in passed_over
    }
    if not names:
        return [], None
    page = server.client.search_runs(list(names), max_results=RUNS_A_PAGE, page_token=token)
    runs = (run for run in page if marker("day") not in run.data.tags)
    return [Evaluated(run, own, names[run.info.experiment_id]) for run in runs for own in _prefixes(run)], page.token


def find_evaluated(server: Server, run_id: str, prefix: str) -> Evaluated:
    run = get_run(server.client, run_id)
    if run.info.lifecycle_stage == "deleted":
        raise InputError(f"The run {run.info.run_name!r} has been deleted.")
    if prefix not in _prefixes(run):
        raise InputError(f"The run {run.info.run_name!r} holds no report with the prefix {prefix!r}.")
    return Evaluated(run, prefix)


def _prefixes(run: Run) -> list[str]:
    tags = (key.partition("/") for key in run.data.tags)
    return sorted({prefix for kind, _, prefix in tags if kind in (marker("report"), marker("kept_rows"))})
