"""The plan: every choice that must be the same for all parts of a call."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from aheadscore.errors import InputError, NoForecasts, listing
from aheadscore.metrics import Metric, choose_metrics
from aheadscore.options import Options
from aheadscore.prepare.bins import Bins
from aheadscore.prepare.columns import Columns
from aheadscore.prepare.decode import Reading
from aheadscore.prepare.frequency import UnknownFrequency, settle_grid
from aheadscore.prepare.grid import Grid
from aheadscore.prepare.labels import check_classes, label_text
from aheadscore.prepare.profile import BatchProfile, TableFacts, merge_spacing

ScoreKind = Literal["labels", "probabilities", "scores"]


@dataclass(frozen=True)
class TableSettings:
    """How one table of forecasts is taken."""

    roles: Columns
    steps: str | None
    fitted: bool
    """Every row is in-sample, although no column says so."""
    scores: ScoreKind | None
    """What a classifier's forecasts are."""
    positive_number: float | None
    """The forecast that names the positive class, if the forecasts are labels."""


@dataclass(frozen=True)
class Settings:
    options: Options
    tables: tuple[TableSettings, ...]
    actuals: Columns | None
    grid: Grid
    zone: str | None
    shared_phase: bool
    """All times and origins must lie on one grid, as an inferred integer stride claims."""
    season: int
    scale: Literal["history", "window"]
    bins: Bins
    metrics: tuple[Metric, ...]
    threshold: float

    @property
    def task(self) -> str:
        return self.options.task

    def of_models(self, models: Sequence[int]) -> Settings:
        """The settings for some of the models alone, with the metrics that apply to the first of them."""
        tables = tuple(self.tables[model] for model in models)
        roles = tables[0].roles
        metrics = choose_metrics(self.options.metrics, self.task, roles.forecast is not None, list(roles.quantiles))
        return replace(self, tables=tables, metrics=metrics)

    def to_dict(self) -> dict[str, Any]:
        """Every option as resolved, fit for JSON."""
        options, table, classes = self.options, self.tables[0], self.task == "classification"
        positive = options.positive.item() if isinstance(options.positive, np.generic) else options.positive
        positive = positive if isinstance(positive, int | float) else 1 if positive is None else str(positive)
        train_end = options.train_end
        return {
            "task": self.task,
            "columns": table.roles.describe(),
            "actuals_columns": self.actuals
            and {"series": list(self.actuals.series), "time": self.actuals.time, "actual": self.actuals.actual},
            "freq": self.grid.freq,
            "timezone": self.zone,
            "season": self.season,
            "scale": self.scale,
            "bins": list(self.bins) if isinstance(self.bins, tuple) else self.bins,
            "steps": table.steps,
            "train_end": train_end if train_end is None or isinstance(train_end, int) else str(train_end),
            "positive": positive if classes else None,
            "threshold": self.threshold if classes else None,
            "scores": table.scores,
            "metrics": [metric.name for metric in self.metrics],
            **options.model_dump(include={"level", "sample_values", "date_format", "decimal", "encoding"}),
        }


def settle(profiles: Sequence[BatchProfile], reading: Reading, awaiting_actuals: bool = False) -> Settings:
    """Decide from the surveys of all parts. With `awaiting_actuals`, one table with forecasts is enough."""
    options = reading.options
    facts = list(zip(*(profile.tables for profile in profiles), strict=True))
    filled = [any(fact.rows for fact in table) for table in facts]
    if not any(filled) or not (all(filled) or awaiting_actuals):
        raise NoForecasts("The table of forecasts has no rows. Check the path, or the filter that made it.")
    if reading.actuals is not None and not awaiting_actuals:
        _check_actuals(profiles, reading)
    labels = frozenset[str]().union(*(profile.labels for profile in profiles))
    if options.task == "classification":
        check_classes(labels, options.positive)
    tables = tuple(
        _settle_table(roles, table, labels, options) for roles, table in zip(reading.forecasts, facts, strict=True)
    )

    zone = next((profile.zone for profile in profiles if profile.zone), None)
    first = reading.forecasts[0]
    freq = next((freq for freq in (options.freq, first.period) if freq is not None), None)
    spacing = merge_spacing(
        [profile.spacing for profile in profiles if len(profile.spacing.times)] or [profiles[0].spacing]
    )
    grid = settle_grid(spacing, freq, zone, partial=any(profile.partial for profile in profiles))
    if grid.unit == "integer" and options.bins == "calendar":
        raise InputError("bins='calendar' counts dates, and these times are not dates. Give a width, such as bins=24.")
    if grid.unit == "unknown" and (
        options.bins == "calendar" or any(r.origin and not r.step for r in reading.forecasts)
    ):
        raise UnknownFrequency("No series has two different times, so the frequency is not known. Name it: freq='h'.")

    width, season = grid.defaults
    has_history = reading.actuals is not None or any(table.fitted for table in tables)
    has_history = has_history or any(fact.in_sample for table in facts for fact in table)
    return Settings(
        options,
        tables,
        reading.actuals,
        grid,
        zone,
        shared_phase=grid.unit == "integer" and freq is None,
        season=options.season or season,
        scale=options.scale or ("history" if has_history else "window"),
        bins=options.bins or width,
        metrics=choose_metrics(options.metrics, options.task, first.forecast is not None, list(first.quantiles)),
        threshold=0.5 if options.threshold is None else options.threshold,
    )


def _check_actuals(profiles: Sequence[BatchProfile], reading: Reading) -> None:
    if not any(profile.actuals_given for profile in profiles):
        raise InputError("The table of actuals has no rows. Check the path, or the filter that made it.")
    if not any(profile.actuals_matched for profile in profiles):
        raise InputError(
            f"The forecasts and the actuals share no series in {listing(reading.forecasts[0].series)}. "
            "Spell the ids the same way in both tables, with the same case and leading zeros."
        )


def _settle_table(
    roles: Columns, facts: Sequence[TableFacts], labels: frozenset[str], options: Options
) -> TableSettings:
    codes = frozenset[str]().union(*(fact.sample_codes for fact in facts))
    if len(codes) > 1:
        raise InputError(
            f"The column {roles.sample!r} holds the codes {listing(sorted(codes))}, which do not say which rows are "
            f"in-sample. Pass train_end=..., or say what each means: sample_values={{{min(codes)!r}: 'inSample', ...}}."
        )
    implied = None if roles.origin or roles.step else next(filter(None, (lay.steps for lay in roles.layouts)), None)
    fitted = any(fact.before_origin for fact in facts) and not any(fact.after_origin for fact in facts)
    scores, positive = (
        _kind_of_scores(roles, facts, labels, options) if options.task == "classification" else (None, None)
    )
    return TableSettings(roles, options.steps or implied, fitted, scores, positive)


def _kind_of_scores(
    roles: Columns, facts: Sequence[TableFacts], labels: frozenset[str], options: Options
) -> tuple[ScoreKind, float | None]:
    values = frozenset[str]().union(*(fact.forecast_values for fact in facts))
    positive = "1" if options.positive is None else label_text(options.positive)
    classes = values | labels | {positive}
    if any(fact.labelled for fact in facts):
        return "labels", 1.0
    if len(classes) <= 2 and all(label.lstrip("-").isdigit() for label in classes):
        return "labels", float(positive)
    if values <= {"0", "1"}:
        return "labels", 1.0
    if all(fact.probabilities for fact in facts):
        return "probabilities", None
    if options.threshold is None:
        raise InputError(
            f"The scores in {roles.forecast!r} are not all between 0 and 1, so they are not probabilities. "
            "Say from which score a forecast is positive: threshold=0."
        )
    return "scores", None
