"""Scoring and showing the models that stand side by side in one table."""

from collections.abc import Iterator, Mapping
from typing import Any

from aheadscore.api import score
from aheadscore.options import Options, parse_options
from aheadscore.prepare.columns import find_actual_columns, find_columns, model_columns
from aheadscore.read import Source, open_source
from aheadscore.read.held import hold
from aheadscore.results import Report
from aheadscore.results.notes import SAMPLE_WORDS
from aheadscore.results.report_text import headline_metrics, number


def score_models(forecasts: Any, actuals: Any, options: Mapping[str, Any]) -> dict[str, Report]:
    """A report for each model column. With one model, or with `forecast_col`, there is one report."""
    parsed = parse_options(options)
    source = open_source(forecasts, parsed)
    models = model_columns(source, parsed, actuals is not None)
    if len(models) < 2 or parsed.quantile_cols:  # named quantiles belong to one model, so `score` asks which
        return {"": score(source, actuals, **options)}
    tables = _read_once(source, actuals, models, parsed)
    return {model: score(*tables, **options, forecast_col=model) for model in models}


def _read_once(source: Source, actuals: Any, models: list[str], options: Options) -> tuple[Source, Source | None]:
    roles = [find_columns(source, options.model_copy(update={"forecast_col": m}), actuals is not None) for m in models]
    if actuals is not None:
        actuals = open_source(actuals, options, "actuals")
        actuals = hold(actuals, find_actual_columns(actuals, options, roles[0]).wanted(actuals, options))
    wanted = {name: kind for each in roles for name, kind in each.wanted(source, options).items()}
    return hold(source, wanted), actuals


def as_table(reports: Mapping[str, Report]) -> str:
    """A row for each model and sample, then the notes."""
    metrics = list(dict.fromkeys(name for report in reports.values() for name in headline_metrics(report)))
    lines = [["model", "sample", "rows", *metrics]]
    for sample, words in SAMPLE_WORDS.items():
        for model, report in reports.items():
            if values := report.to_dict()["all"][sample]:
                scored = f"{report.counts[sample]['scored']:,}"
                lines.append([_shown(model), words, scored, *(number(values.get(name)) for name in metrics)])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    rows = ["  ".join([*map(str.ljust, line[:2], widths), *map(str.rjust, line[2:], widths[2:])]) for line in lines]
    return "\n".join([*rows, *_notes(reports)])


def _notes(reports: Mapping[str, Report]) -> Iterator[str]:
    for note in dict.fromkeys(note for report in reports.values() for note in report.notes):
        models = [_shown(model) for model, report in reports.items() if note in report.notes]
        yield f"Note: {note}" if len(models) == len(reports) else f"Note on {', '.join(models)}: {note}"


def _shown(name: str) -> str:
    """A name that cannot steer the terminal."""
    return name if name.isprintable() else repr(name)
