"""A leaderboard or a comparison as a parent run, with a child run for each model."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from mlflow import MlflowClient
from mlflow.entities import Run

from aheadscore.errors import InputError
from aheadscore.pages import to_html
from aheadscore.results.comparison import Comparison
from aheadscore.results.leaderboard import Leaderboard
from aheadscore.results.series_file import series_file
from aheadscore.tracking.contents import ReportContent, RunContent, as_json, points, refuse_second
from aheadscore.tracking.descriptions import describe_contest
from aheadscore.tracking.keys import joined, key_parts


@dataclass(frozen=True)
class Family:
    parent: RunContent
    children: Mapping[str, RunContent]
    """By model."""

    def write(self, client: MlflowClient, run: Run, rename: bool) -> None:
        """The parent comes last. If it cannot be written, its children are removed, so a second try finds none."""
        refuse_second(run, self.parent.kind, self.parent.prefix)
        made = []
        try:
            for model, content in self.children.items():
                tags = {"mlflow.parentRunId": run.info.run_id}
                child = client.create_run(run.info.experiment_id, tags=tags, run_name=model[:200])
                made.append(child.info.run_id)
                content.write(client, child, points(content.headline))
                client.set_terminated(child.info.run_id)
            self.parent.write(client, run, points(self.parent.headline), rename=rename)
        except BaseException:
            with suppress(Exception):  # the first fault is the one to report
                for run_id in made:
                    client.delete_run(run_id)
            raise


def family_of(result: object, prefix: str | None, html: bool) -> Family:
    if isinstance(result, Leaderboard):
        family = _leaderboard_family(result, prefix, html)
    elif isinstance(result, Comparison):
        family = _comparison_family(result, prefix, html)
    else:
        raise InputError(f"log takes what aheadscore.score, .rank or .compare returns, not a {type(result).__name__}.")
    family.parent.keep(result.kept_rows)
    for model, child in family.children.items():
        child.keep(result.kept_rows and result.kept_rows.of_model(model))
    return family


def _leaderboard_family(board: Leaderboard, prefix: str | None, html: bool) -> Family:
    """Each child holds its model's report on the shared rows, and its line of the table."""
    children = {}
    for line in board.to_frame().to_dict("records"):
        model = line.pop("model")
        children[model] = ReportContent(board[model], prefix, html, model)
        children[model].headline |= _numbers(line | {"missing": board.missing[model]}, joined(prefix, "leaderboard"))
    subject = f"{len(board):,} models by {board.metric}"
    numbers = {"models": len(board), "rows": board.rows}
    return Family(_parent(board, "leaderboard", subject, board.chosen, numbers, prefix, html), children)


def _comparison_family(comparison: Comparison, prefix: str | None, html: bool) -> Family:
    """A comparison keeps no reports, so each child holds only its model's loss on the shared rows."""
    overall, metric = comparison.overall, key_parts([comparison.metric])[comparison.metric]
    children = {}
    for role, model in zip(("champion", "challenger"), comparison.names, strict=True):
        numbers = _numbers({metric: getattr(overall, role), "rows": overall.rows}, joined(prefix, "outOfSample/all"))
        children[model] = RunContent(role, prefix, model, "", numbers)
    subject = "{1} against {0}".format(*comparison.names)
    names = ("rows", "difference", "relative", "low", "high", "statistic", "p_value")
    numbers = {name: getattr(overall, name) for name in names}
    chosen = comparison.chosen
    return Family(_parent(comparison, "comparison", subject, chosen, numbers, prefix, html), children)


def _parent(
    result: Leaderboard | Comparison,
    kind: str,
    subject: str,
    chosen: str,
    numbers: Mapping[str, Any],
    prefix: str | None,
    html: bool,
) -> RunContent:
    table = Path(f"{kind}.csv")
    files = {f"{kind}.json": as_json(result.to_dict()), table.name: series_file(result.to_frame(), table)}
    if html:
        files[f"{kind}.html"] = to_html(result).encode()
    outcome = result.outcome if isinstance(result, Comparison) else ""
    description = describe_contest([result.summary, outcome, chosen], result.findings, prefix)
    return RunContent(kind, prefix, subject, description, _numbers(numbers, joined(prefix, kind)), files=files)


def _numbers(values: Mapping[str, Any], start: str) -> dict[str, float]:
    return {joined(start, name): float(v) for name, v in values.items() if not pd.isna(v) and np.isfinite(v)}
