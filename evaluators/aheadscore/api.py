"""The library's calls. None of them imports MLflow."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

import numpy as np
import pandas as pd

from aheadscore.engines import Job, open_job
from aheadscore.engines.models import list_models
from aheadscore.errors import InputError, MissingForecastWarning, did_you_mean, listing, plural
from aheadscore.kernel import Pairs, merge_batches, pair_batch, sum_batch, sum_each_model, sum_shared_rows
from aheadscore.keywords import OptionKeywords, shows_options
from aheadscore.metrics import BUILT_IN, Metric
from aheadscore.metrics.choosing import default_loss, find_loss, usual_loss
from aheadscore.options import Options, parse_options
from aheadscore.prepare.settings import Settings
from aheadscore.results import Report
from aheadscore.scrubbing import scrub

if TYPE_CHECKING:  # these bring SciPy, which `score` can spare
    from aheadscore.results.comparison import Comparison
    from aheadscore.results.leaderboard import Leaderboard

NOTES_ATTRIBUTE = "aheadscore.notes"
"""In a pandas frame's `attrs`: what its maker wants every report on it to say."""
COLUMNS_ATTRIBUTE = "aheadscore.columns"
"""Also there: the options that name its columns, for a caller who leaves them out."""


@shows_options
def score(forecasts: Any, actuals: Any = None, **options: Unpack[OptionKeywords]) -> Report:
    """Report how accurate forecasts are: overall, by bin and by step ahead.

    A table is a pandas frame, an Arrow-stream object (Polars, PyArrow, DuckDB), a Spark frame, `aheadscore.sql(...)`,
    or a path, glob or URL. `actuals` holds series, time and actual: history, the outcomes, or both.
    Bad input raises `InputError`.
    """
    with open_job([forecasts], actuals, _options_for(forecasts, options)) as job:
        report = _explained(Report.of(job.map(sum_batch), job.settings), job).with_notes(_notes_on(forecasts))
    _warn_of_missing(report)
    return report


@shows_options
def compare(
    champion: Any,
    challenger: Any = None,
    actuals: Any = None,
    metric: str | Metric | None = None,
    *,
    champion_col: str | None = None,
    challenger_col: str | None = None,
    **options: Unpack[OptionKeywords],
) -> Comparison:
    """Test whether a challenger beats a champion on the out-of-sample rows that both forecast.

    Pass two tables, or one table with `champion_col` and `challenger_col`. `metric` is any mean or ratio of a row
    loss, such as mae (the default), rmse, wape, mase, pinball or your own; for classifiers, brier by default.
    """
    from aheadscore.results.comparison import Comparison, loss_for

    if challenger is None and None in (champion_col, challenger_col):
        raise InputError("Pass the challenger's table, or name two columns: champion_col=..., challenger_col=...")
    champion_col, challenger_col = _as_name(champion_col), _as_name(challenger_col)
    parsed = _options_for(champion, options)
    loss = None if metric is None else loss_for(metric, parsed.metrics or ())
    tables = [champion, champion if challenger is None else challenger]
    with open_job(tables, actuals, _computing(loss, parsed), forecast_cols=[champion_col, challenger_col]) as job:
        pairs = Pairs.merge(job.map(lambda batch, settings: pair_batch(batch, settings, _or_usual(loss, settings))))
    columns = [table.roles.name for table in job.settings.tables]
    return Comparison.of(pairs, job.settings, _or_usual(loss, job.settings), _two_names(columns, tables))


@shows_options
def rank(
    forecasts: Any,
    actuals: Any = None,
    metric: str | Metric | None = None,
    *,
    baseline: str | None = None,
    **options: Unpack[OptionKeywords],
) -> Leaderboard:
    """Rank any number of models on the out-of-sample rows that all of them forecast.

    The models are a table's columns (all, or `forecast_col=[...]`), its rows (`model_col`), or a dict of name: table.
    `metric` is as in `compare`. `baseline` names the model that the column `skill` is measured against.
    """
    parsed = _options_for(
        next(iter(forecasts.values()), None) if isinstance(forecasts, Mapping) else forecasts, options
    )
    loss = None if metric is None else find_loss(metric, parsed.metrics or ())
    baseline = _as_name(baseline)
    models = list_models(forecasts, actuals, parsed, baseline, every=True)
    if baseline is not None and baseline not in models.names:
        raise InputError(
            f"baseline={baseline!r} is not one of the models, which are {listing(models.names)}."
            f"{did_you_mean(baseline, models.names)}"
        )
    with open_job(models.tables, models.actuals, _computing(loss, parsed), forecast_cols=models.columns) as job:
        board = _rank(job, models.names, loss, baseline, _notes_on(forecasts))
    if refusal := board.why_unranked():
        raise InputError(refusal)
    for note in board.warnings:
        warnings.warn(note, MissingForecastWarning, stacklevel=2)
    return board


class ModelReports(NamedTuple):
    reports: dict[str, Report]
    """Each on the model's own rows."""
    board: Leaderboard | None
    """None if there is one model, or the models cannot be ranked."""


def score_models(forecasts: Any, actuals: Any, options: Mapping[str, Any], ranked: bool) -> ModelReports:
    """Score every model of a table, which is read once."""
    parsed = parse_options(options)
    models = list_models(forecasts, actuals, parsed)
    with open_job(models.tables, models.actuals, parsed, forecast_cols=models.columns) as job:
        board = None
        if ranked and len(models.names) > 1 and default_loss(job.settings.shared_offer) is not None:
            board = _rank(job, models.names, None, None, ())
        if board is not None and board.has_every_row:
            reports = board.reports
        else:
            merged, _ = merge_batches(job.map(sum_each_model), job.settings)
            reports = {name: Report.of([merged[i]], job.settings.of_models([i])) for i, name in enumerate(models.names)}
            reports = {name: _explained(report, job) for name, report in reports.items()}
    for report in reports.values():
        _warn_of_missing(report)
    return ModelReports(reports, None if board is None or board.why_unranked() else board)


def _rank(
    job: Job, names: Sequence[str], loss: Metric | None, baseline: str | None, notes: Sequence[str]
) -> Leaderboard:
    from aheadscore.results.leaderboard import Leaderboard

    found = job.map(lambda batch, settings: sum_shared_rows(batch, settings, _or_usual(loss, settings)))
    loss = _or_usual(loss, job.settings)
    settings = job.settings.compared_by(loss)
    merged, level_pairs = merge_batches([batch.reports for batch in found], settings, loss)
    reports = {name: Report.of([merged[i]], settings.of_models([i])).with_notes(notes) for i, name in enumerate(names)}
    reports = {name: _explained(report, job) for name, report in reports.items()}
    pairs = Pairs.merge([batch.pairs for batch in found if batch.pairs])
    return Leaderboard(reports, pairs, level_pairs, loss, baseline)


def _as_name(model: object) -> str | None:
    """Models in rows may go by numbers, as versions do."""
    return None if model is None else str(model)


def _or_usual(loss: Metric | None, settings: Settings) -> Metric:
    return loss or usual_loss(settings.shared_offer)


def _computing(loss: Metric | None, options: Options) -> Options:
    """The options, with the loss among the metrics, so that reports show it and the columns that it needs are read."""
    asked = options.metrics or ()
    if loss is None or loss in asked:
        return options
    narrowed = any(isinstance(metric, str) for metric in asked)
    more = (loss,) if not loss.built_in else (loss.name,) if narrowed and (loss in BUILT_IN or loss.interval) else ()
    return options.model_copy(update={"metrics": (*asked, *more) or None})


def _two_names(columns: Sequence[str | None], tables: Sequence[Any]) -> tuple[str, str]:
    """The first of these that tells two models apart: their columns, their files' names, their paths."""
    paths = [scrub(os.fspath(table)) if isinstance(table, str | os.PathLike) else "" for table in tables]
    for first, second in (columns, [PurePath(path).name for path in paths], paths):
        if first and second and first != second:
            return first, second
    return "champion", "challenger"


def _explained(report: Report, job: Job) -> Report:
    """Rows that were dropped as repeats may differ in a column that was not read, and so may the actuals be in one."""
    counts, passed_over = report.counts.values(), job.settings.tables[0].roles.passed_over
    if passed_over and not any(own["scored"] for own in counts) and any(own["missingActual"] for own in counts):
        raise InputError(
            f"No forecast has an actual in {job.settings.options.actual_col!r}, which actual_col names. "
            f"To score against the forecasts' own {passed_over!r}, pass actual_col={passed_over!r}."
        )
    repeated = any(own["duplicates"] for own in counts)
    return report.with_notes(job.notes_on_repeats) if repeated else report


def _options_for(table: Any, given: Mapping[str, Any]) -> Options:
    """Names that a frame carries count only while it has those columns."""
    carried = table.attrs.get(COLUMNS_ATTRIBUTE, {}) if isinstance(table, pd.DataFrame) else {}
    usable = {option: names for option, names in carried.items() if np.isin(names, list(map(str, table))).all()}
    return parse_options({**given, **{option: names for option, names in usable.items() if given.get(option) is None}})


def _notes_on(table: Any) -> Sequence[str]:
    return table.attrs.get(NOTES_ATTRIBUTE, ()) if isinstance(table, pd.DataFrame) else ()


def _warn_of_missing(report: Report) -> None:
    if missing := sum(counts["missingForecast"] for counts in report.counts.values()):
        message = f"Missing forecasts were not scored: {plural(missing, 'row')}."
        warnings.warn(message, MissingForecastWarning, stacklevel=3)
