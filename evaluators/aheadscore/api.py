"""The library's calls. None of them imports MLflow."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import PurePath
from typing import Any, NamedTuple, Unpack

import pandas as pd
import pyarrow as pa

from aheadscore.asking import Call
from aheadscore.engines import Job
from aheadscore.errors import Doubt, InputError, MissingForecastWarning, plural
from aheadscore.explaining.explanation import Explanation
from aheadscore.explaining.losses import losses_of, merge_losses
from aheadscore.explaining.ratios import find_ratio
from aheadscore.explaining.splitting import explanation_of
from aheadscore.kernel import Pairs, SumTables
from aheadscore.kernel.scoring import merge_batches, packed_levels, scored_rows, sum_each_model, sum_shared_rows
from aheadscore.keywords import OptionKeywords, shows_options
from aheadscore.metrics import BUILT_IN, Metric
from aheadscore.metrics.catalog import MAE, MAE_AND_RMSE, RMSSE, WRMSSE
from aheadscore.metrics.choosing import default_loss, find_order, usual_loss
from aheadscore.options import Options, parse_options
from aheadscore.read.frames import rereadable
from aheadscore.read.locations import run_name
from aheadscore.reading import Reading, reading_of
from aheadscore.results import Report
from aheadscore.results.comparison import Comparison, loss_for
from aheadscore.results.gate import Gate
from aheadscore.results.leaderboard import Leaderboard
from aheadscore.scrubbing import scrub
from aheadscore.table.input import Input, open_input, open_models
from aheadscore.table.kept.storing import MOST_KEPT, ON_SPARK, TOO_MANY, KeptRows, as_frame
from aheadscore.table.kept.writing import table_of
from aheadscore.table.remarks import Remark
from aheadscore.table.settings import Settings
from aheadscore.table.unread import notes_on_shared_rows, notes_on_where


@shows_options
def score(forecasts: Any, actuals: Any = None, *, keep_rows: bool = False, **options: Unpack[OptionKeywords]) -> Report:
    """Report how accurate forecasts are: overall, by bin and by step ahead.

    A table is a pandas frame, an Arrow-stream object (Polars, PyArrow, DuckDB), a Spark frame, `aheadscore.sql(...)`,
    or a path, glob or URL. `actuals` holds series, time and actual: history, the outcomes, or both.
    With `keep_rows`, the report takes its scored rows along, for `log` to keep in the run. Bad input raises
    `InputError`.
    """
    forecasts, actuals = _rereadable(forecasts, actuals)

    def work(job: Job) -> Report:
        (report,) = _reports(job)
        if keep_rows:
            report.kept_rows = _kept(job, [job.input.models[0].name or "forecast"], _count_rows(report))
        return report

    report = Call(lambda own: open_input([(forecasts, None)], actuals, own), work, options).run()
    _warn_of_missing(report)
    return report


@shows_options
def rows(forecasts: Any, actuals: Any = None, **options: Unpack[OptionKeywords]) -> pd.DataFrame:
    """The rows behind a report, as a pandas frame: each with its origin, step, actual, naive forecast and scales.

    The frame carries its settings, also through Parquet. So `score`, `rank` and `compare` take it, or any of its rows,
    with no actuals and no options. It has a column for each model of a table, or of a dict of name: table.
    """
    forecasts, actuals = _rereadable(forecasts, actuals)
    opened = partial(open_models, forecasts, actuals, taking="any")
    return as_frame(Call(opened, lambda job: _scored_table(job, job.input.names), options).run())


def _kept(job: Job, names: Sequence[str], at_least: int) -> KeptRows:
    """The rows for a run to keep, of which there are known to be `at_least` so many."""
    if job.on_spark:
        return ON_SPARK
    if at_least <= MOST_KEPT and len(table := _scored_table(job, names)) <= MOST_KEPT:
        return KeptRows(table)
    return TOO_MANY


def _count_rows(report: Report) -> int:
    return sum(counts["rows"] for counts in report.counts.values())


def _scored_table(job: Job, names: Sequence[str]) -> pa.Table:
    batches, members = zip(*job.map(scored_rows), strict=True)
    remarks = [remark for own in batches for remark in own.remarks]
    notes = _further_notes(job, remarks, any(remark.counted.endswith("duplicates") for remark in remarks))
    settings = replace(job.settings, remarks=(*job.settings.remarks, *map(Remark, notes)))
    levels = None if settings.options.hierarchy is None else packed_levels(members, settings)
    return table_of(batches, settings, names, levels)


@shows_options
def compare(
    champion: Any,
    challenger: Any = None,
    actuals: Any = None,
    metric: str | Metric | None = None,
    *,
    champion_col: str | None = None,
    challenger_col: str | None = None,
    require: str = "better",
    margin: float = 10,
    max_skipped: float = 5,
    allow: str | Sequence[str] = (),
    keep_rows: bool = False,
    **options: Unpack[OptionKeywords],
) -> Comparison:
    """Test whether a challenger beats a champion on the out-of-sample rows that both forecast.

    Pass two tables, or one table with `champion_col` and `challenger_col`. `metric` is any mean or ratio of a row
    loss, such as mae (the default), rmse, wape, mase, pinball or your own. If most actuals are 0 the default is rmse,
    and for classifiers brier.

    `result.passed` is the gate. The challenger must be as `require` says: "better", or "not-worse" by more than
    `margin` percent. No finding may stand against it either, unless its kind is in `allow`.
    """
    gate = Gate(require, margin, max_skipped, allow)
    if challenger is None and None in (champion_col, challenger_col):
        raise InputError("Pass the challenger's table, or name two columns: champion_col=..., challenger_col=...")
    parsed = parse_options(options)
    loss = None if metric is None else loss_for(metric, parsed.metrics or ())
    champion, challenger, actuals = _rereadable(champion, challenger, actuals)
    tables = [champion, champion if challenger is None else challenger]
    models = list(zip(tables, map(_as_name, (champion_col, challenger_col)), strict=True))

    def work(job: Job) -> Leaderboard:
        names = _two_names([model.name for model in job.input.models], tables)
        board = _rank(job, names, loss, None, with_reports=False)
        board.kept_rows = _kept(job, names, board.rows) if keep_rows else None
        return board

    board = Call(lambda own: open_input(models, actuals, _computing(loss, own)), work, options).run()
    return replace(Comparison.of(board, gate), kept_rows=board.kept_rows)


@shows_options
def rank(
    forecasts: Any,
    actuals: Any = None,
    metric: str | Metric | None = None,
    *,
    baseline: str | None = None,
    keep_rows: bool = False,
    **options: Unpack[OptionKeywords],
) -> Leaderboard:
    """Rank any number of models on the out-of-sample rows that all of them forecast.

    The models are a table's columns (all, or `forecast_col=[...]`), its rows (`model_col`), or a dict of name: table.
    `metric` is as in `compare`, or wrmsse. `baseline` names the model that the column `skill` is measured against.
    """
    parsed = parse_options(options)
    loss = None if metric is None else find_order(metric, parsed.metrics or ())
    if loss is WRMSSE and parsed.hierarchy is None:
        raise InputError("wrmsse is a mean over the levels of a hierarchy. Name them with hierarchy=..., or use rmsse.")
    baseline, (forecasts, actuals) = _as_name(baseline), _rereadable(forecasts, actuals)

    def work(job: Job) -> Leaderboard:
        board = _rank(job, job.input.names, loss, baseline)
        if refusal := board.why_unranked():
            raise InputError(refusal)
        board.kept_rows = _kept(job, job.input.names, board.rows) if keep_rows else None
        return board

    board = Call(
        lambda own: open_models(forecasts, actuals, _computing(loss, own), "all", baseline), work, options
    ).run()
    for note in board.warnings:
        warnings.warn(note, MissingForecastWarning, stacklevel=2)
    return board


@shows_options
def explain(
    forecasts: Any,
    actuals: Any = None,
    *,
    since: Any = None,
    metric: str | Metric | None = None,
    **options: Unpack[OptionKeywords],
) -> Explanation:
    """Show where the out-of-sample error lies or, with `since`, where it changed from the rows before that time.

    The rows are grouped by series, bin, weekday, hours of the day and each column in `by`. `metric` is a sum of losses
    over a sum of weights, such as mae (the default), wape, mase or, for classifiers, brier.
    """
    named = None if metric is None else find_ratio(metric, parse_options(options).metrics or ())
    forecasts, actuals = _rereadable(forecasts, actuals)

    def work(job: Job) -> Explanation:
        ratio = named or find_ratio(usual_loss(job.settings.offer()))
        job.settings.compared_by(ratio.metric)  # refuses a metric that these forecasts do not allow
        losses = merge_losses(job.map(partial(losses_of, ratio=ratio, with_naive=since is None)))
        notes = [*job.settings.notes, *sorted(map(str, losses.remarks)), *_further_notes(job, losses.remarks, False)]
        return explanation_of(losses, job.settings, ratio.metric, since, notes)

    def opened(own: Options) -> Input:
        return open_input([(forecasts, None)], actuals, _computing(named and named.metric, own))

    return Call(opened, work, options).run()


class ModelReports(NamedTuple):
    reports: dict[str, Report]
    """Each on the model's own rows."""
    board: Leaderboard | None
    """None if there is one model, or the models cannot be ranked."""
    rows: pa.Table | None = None


def score_models(
    forecasts: Any, actuals: Any, options: Mapping[str, Any], ranked: bool, keep_rows: bool, all_rows: bool
) -> ModelReports:
    """Score every model of a table, which is read once. `all_rows` asks for the scored rows, however many."""

    def work(job: Job) -> ModelReports:
        names, board = job.input.names, None
        if ranked and len(names) > 1 and default_loss(job.settings.offer()) is not None:
            board = _rank(job, names, None, None)
        reports = board.reports if board and board.has_every_row else dict(zip(names, _reports(job), strict=True))
        rows = None
        if keep_rows:
            kept = _kept(job, names, max(map(_count_rows, reports.values())))
            rows = kept.table if all_rows else None
            for name, report in reports.items():
                report.kept_rows = kept.of_model(name)
        if all_rows and rows is None:
            rows = _scored_table(job, names)
        return ModelReports(reports, None if board is None or board.why_unranked() else board, rows)

    found = Call(partial(open_models, forecasts, actuals, taking="several"), work, options).run()
    for report in found.reports.values():
        _warn_of_missing(report)
    return found


def read_as(forecasts: Any, actuals: Any, options: Mapping[str, Any]) -> Reading:
    """How `score_models` reads the tables."""

    def work(job: Job) -> Reading:
        _reports(job)
        return reading_of(job)

    return Call(partial(open_models, forecasts, actuals, taking="several"), work, options).run()


def _rereadable(*tables: Any) -> list[Any]:
    """A question reads the tables several times."""
    return [
        {name: rereadable(own) for name, own in table.items()} if isinstance(table, Mapping) else rereadable(table)
        for table in tables
    ]


def _reports(job: Job) -> list[Report]:
    """Each model's report on its own rows."""
    sums, _ = merge_batches(job.map(sum_each_model), job.settings)
    return _explained(sums, job.settings, job)


def _rank(
    job: Job, names: Sequence[str], loss: Metric | None, baseline: str | None, with_reports: bool = True
) -> Leaderboard:
    named = RMSSE if loss is WRMSSE else loss

    def summed(settings: Settings) -> Metric:
        usual = named or usual_loss(settings.offer())
        return MAE_AND_RMSE if named is None and usual is MAE else usual

    has_reports = with_reports or job.input.options.hierarchy is not None  # the levels are scored through them
    by_batch, pairs = zip(
        *job.map(lambda batch, own: sum_shared_rows(batch, own, summed(own), has_reports)), strict=True
    )
    merged = Pairs.merge(pairs)
    chosen = named or usual_loss(job.settings.offer(), merged.zero_share)
    settings = job.settings.compared_by(chosen)
    sums, level_pairs = merge_batches(by_batch, settings, chosen) if has_reports else ([], {})
    if not with_reports:
        notes = _further_notes(job, merged.remarks, False)
        settings = replace(settings, remarks=(*settings.remarks, *map(Remark, notes)))
    reports = _explained(sums, settings, job) if with_reports else []
    return Leaderboard(names, settings, reports, merged, level_pairs, chosen, baseline, asked=loss)


def _as_name(model: object) -> str | None:
    """Models in rows may go by numbers, as versions do."""
    return None if model is None else str(model)


def _computing(loss: Metric | None, options: Options) -> Options:
    """The options, with the loss among the metrics, so that reports show it and the columns that it needs are read."""
    asked = options.metrics or ()
    if loss is None or loss in asked:
        return options
    more = (
        (loss,)
        if not loss.built_in
        else (loss.name,)
        if options.narrowed and (loss in BUILT_IN or loss.interval)
        else ()
    )
    return options.model_copy(update={"metrics": (*asked, *more) or None})


def _two_names(columns: Sequence[str | None], tables: Sequence[Any]) -> tuple[str, str]:
    """The first of these that tells two models apart: the names of their runs, columns or files, or their paths."""
    paths = [scrub(os.fspath(table)) if isinstance(table, str | os.PathLike) else "" for table in tables]
    files, runs = [PurePath(path).name for path in paths], [run_name(table) for table in tables]
    by_run = [run or file for run, file in zip(runs, files, strict=True)] if any(runs) else runs
    for first, second in (by_run, columns, files, paths):
        if first and second and first != second:
            return first, second
    return "champion", "challenger"


def _explained(sums: Sequence[SumTables], settings: Settings, job: Job) -> list[Report]:
    """Each model's report. Its repeats may differ in a column that was not read, and so may the actuals be in one."""
    reports = [Report.of(own, settings.of_models([number])) for number, own in enumerate(sums)]
    counts, passed_over = [own for report in reports for own in report.counts.values()], settings.models[0].passed_over
    if passed_over and not any(own["scored"] for own in counts) and any(own["missingActual"] for own in counts):
        finding = f"No forecast has an actual in {settings.actuals and settings.actuals.actual!r} of the actuals."
        fix = f"To score against the forecasts' own {passed_over!r}, pass actual_col={passed_over!r}."
        raise Doubt(finding, fix, [] if settings.options.actual_col else [{"actual_col": passed_over}])
    notes = _further_notes(job, sums[0].remarks, any(own["duplicates"] for own in counts))
    return [report.with_notes(notes) for report in reports]


def _further_notes(job: Job, remarks: Iterable[Remark], has_repeats: bool) -> list[str]:
    """Those that take another look at the tables."""
    return [*notes_on_shared_rows(job.input, remarks, has_repeats), *notes_on_where(job.input)]


def _warn_of_missing(report: Report) -> None:
    if missing := sum(counts["missingForecast"] for counts in report.counts.values()):
        message = f"Missing forecasts were not scored: {plural(missing, 'row')}."
        warnings.warn(message, MissingForecastWarning, stacklevel=3)
