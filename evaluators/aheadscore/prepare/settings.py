"""The settings: every choice that must be the same for all batches of a call. They are settled before any scoring."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from aheadscore.errors import InputError
from aheadscore.metrics import SKILL, Metric, Offer, choose_metrics
from aheadscore.metrics.choosing import check_loss
from aheadscore.options import Options
from aheadscore.prepare.bins import Bins
from aheadscore.prepare.columns import Columns
from aheadscore.prepare.grid import Grid
from aheadscore.prepare.own_columns import upper_levels
from aheadscore.prepare.resolution import Resolution

STORED_WHEN_SET = {
    *("by", "weight_col", "baseline_col", "hierarchy"),
    *("first_step", "aggregate", "stamp", "absent", "missing_values", "sheet"),
    *("model_col", "quantile_col", "draw_col", "step_cols"),
}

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
    resolution: Resolution = field(default_factory=Resolution)
    events: bool = False
    """A classifier's rows stand each for itself, and `grid` only describes their times."""
    ordered: bool = True
    """False if there is no time column and the rows come in no order that could stand in for it."""
    version_col: str | None = None
    """The extra column that tells apart forecasts that are otherwise of one series and origin."""

    @property
    def task(self) -> str:
        return self.options.task

    @property
    def first_step(self) -> int:
        return 1 if self.options.first_step is None else self.options.first_step

    def of_models(self, models: Sequence[int]) -> Settings:
        """The settings for some of the models alone, with the metrics that apply to the first of them."""
        tables = tuple(self.tables[model] for model in models)
        return replace(self, tables=tables, metrics=self.metrics_of(models[0]))

    def metrics_of(self, model: int) -> tuple[Metric, ...]:
        metrics = choose_metrics(self.options.metrics, self.tables[model].offer(self.options))
        return tuple(metric for metric in metrics if not self.lacks_order_for(metric))

    def lacks_order_for(self, metric: Metric) -> bool:
        uses_naive = metric is SKILL and self.options.baseline_col is None
        return not self.ordered and (metric.scaled or uses_naive)

    def compared_by(self, loss: Metric) -> Settings:
        """Refuse a loss that a model does not allow. One over all quantiles is over those that all models have."""
        offer = self.shared_offer
        check_loss(loss, offer)
        if self.lacks_order_for(loss):
            raise InputError(f"{loss.name} needs the rows in time order. Add a time column, or ORDER BY to the query.")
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
            "actuals_columns": self.actuals and _of_actuals(self.actuals.describe()),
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
            **({"where": _as_json(options.where)} if options.where else {}),
            **({} if self.ordered else {"ordered": False}),
        }


def _of_actuals(columns: dict[str, object]) -> dict[str, object]:
    return {part: columns[part] for part in ("series", "time", "actual", "hour", "id", "vintage") if part in columns}


def _as_json(where: Mapping[str, Sequence[Any]]) -> dict[str, list[str]]:
    return {column: list(map(str, values)) for column, values in where.items()}
