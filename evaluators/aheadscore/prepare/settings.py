"""The settings: every choice that must be the same for all batches of a call. They are settled before any scoring."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from aheadscore.errors import InputError, NoForecasts, listing
from aheadscore.metrics import Metric, Offer, choose_metrics
from aheadscore.metrics.choosing import check_loss
from aheadscore.options import Options
from aheadscore.prepare.bins import Bins
from aheadscore.prepare.columns import Columns
from aheadscore.prepare.decode import Reading
from aheadscore.prepare.frequency import UnknownFrequency, settle_grid
from aheadscore.prepare.grid import Grid
from aheadscore.prepare.labels import check_classes, label_text
from aheadscore.prepare.own_columns import upper_levels
from aheadscore.prepare.profile import BatchProfile, TableFacts, merge_spacing

STORED_WHEN_SET = {"by", "weight_col", "baseline_col", "hierarchy"}

ScoreKind = Literal["labels", "probabilities", "scores"]


@dataclass(frozen=True)
class TableSettings:
    """How one model's forecasts are taken."""

    roles: Columns
    steps: str | None
    fitted: bool
    """Every row is in-sample, although no column says so."""
    scores: ScoreKind | None
    """What a classifier's forecasts are."""
    positive_number: float | None
    """The forecast that names the positive class, if the forecasts are labels."""

    def offer(self, options: Options) -> Offer:
        point, draws = bool(self.roles.forecast or self.roles.draws), self.roles.draws is not None
        return Offer(options.task, point, [*self.roles.quantiles], draws, options.hierarchy is not None, self.scores)


@dataclass(frozen=True)
class Settings:
    options: Options
    tables: tuple[TableSettings, ...]
    """One for each model."""
    actuals: Columns | None
    grid: Grid
    zone: str | None
    shared_phase: bool
    """All times and origins must lie on one grid, as an inferred integer stride claims."""
    season: int
    scale: Literal["history", "window", "first-sale"]
    bins: Bins
    metrics: tuple[Metric, ...]
    threshold: float
    horizon: int | None = None
    """The last step of all batches, where a batch must know it."""
    notes: tuple[str, ...] = ()
    """Sentences for the report, on choices that its reader should know of."""

    @property
    def task(self) -> str:
        return self.options.task

    def of_models(self, models: Sequence[int]) -> Settings:
        """The settings for some of the models alone, with the metrics that apply to the first of them."""
        tables = tuple(self.tables[model] for model in models)
        return replace(self, tables=tables, metrics=self.metrics_of(models[0]))

    def metrics_of(self, model: int) -> tuple[Metric, ...]:
        return choose_metrics(self.options.metrics, self.tables[model].offer(self.options))

    def compared_by(self, loss: Metric) -> Settings:
        """Refuse a loss that a model does not allow. One over all quantiles is over those that all models have."""
        offer = self.shared_offer
        check_loss(loss, offer)
        if not loss.built_in or loss.interval or loss.needs not in ("quantiles", "symmetric"):
            return self
        shared = (
            replace(one.roles, quantiles={q: one.roles.quantiles[q] for q in offer.quantiles}) for one in self.tables
        )
        tables = tuple(replace(table, roles=roles) for table, roles in zip(self.tables, shared, strict=True))
        return replace(self, tables=tables).of_models(range(len(tables)))

    @property
    def shared_offer(self) -> Offer:
        """What every model's forecasts hold."""
        first, *others = offers = [table.offer(self.options) for table in self.tables]
        kinds = {offer.scores for offer in offers}
        return replace(
            first,
            point=all(offer.point for offer in offers),
            quantiles=[level for level in first.quantiles if all(level in other.quantiles for other in others)],
            draws=all(offer.draws for offer in offers),
            scores=next((kind for kind in ("labels", "scores", "probabilities") if kind in kinds), None),
        )

    @property
    def series_columns(self) -> tuple[str, ...]:
        return self.tables[0].roles.series or (self.actuals.series if self.actuals else ())

    @property
    def upper_levels(self) -> dict[str, list[int]]:
        return upper_levels(self.options, self.series_columns)

    def to_dict(self) -> dict[str, Any]:
        """Every option as resolved, fit for JSON. Those that format 1 did not have are there only when set."""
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
            **options.model_dump(mode="json", include=STORED_WHEN_SET, exclude_none=True),
        }


def settle(profiles: Sequence[BatchProfile], reading: Reading, awaiting_actuals: bool = False) -> Settings:
    """Decide from the profiles of all batches. With `awaiting_actuals`, one table with forecasts is enough."""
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
    freq = reading.freq
    spacing = merge_spacing(
        [profile.spacing for profile in profiles if len(profile.spacing.times)] or [profiles[0].spacing]
    )
    grid = settle_grid(spacing, freq, zone)
    if grid.unit == "integer" and options.bins == "calendar":
        raise InputError("bins='calendar' counts dates, and these times are not dates. Give a width, such as bins=24.")
    if grid.unit == "unknown" and (
        options.bins == "calendar" or any(r.origin and not r.step for r in reading.forecasts)
    ):
        raise UnknownFrequency("No series has two different times, so the frequency is not known. Name it: freq='h'.")

    if options.hierarchy is not None:
        upper_levels(options, reading.forecasts[0].series or (reading.actuals.series if reading.actuals else ()))
        if not all(table.offer(options).point for table in tables):
            raise InputError(
                "A hierarchy adds up point forecasts, and quantiles do not add. Name one: forecast_col=..."
            )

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
        metrics=choose_metrics(options.metrics, tables[0].offer(options)),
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
