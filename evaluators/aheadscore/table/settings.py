"""The settings: every choice that must be the same for all batches of a call. They are settled before any scoring."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from aheadscore.columns.header import match
from aheadscore.columns.parts import Columns, level_name
from aheadscore.errors import InputError, listing
from aheadscore.metrics import SKILL, Metric, Offer, choose_metrics
from aheadscore.metrics.choosing import check_loss
from aheadscore.options import Options
from aheadscore.table.remarks import Remark
from aheadscore.table.rows import Rows
from aheadscore.times.bins import Bins
from aheadscore.times.grid import Grid
from aheadscore.times.periods import Periods

STORED_WHEN_SET = {
    *("by", "weight_col", "baseline_col", "hierarchy"),
    *("first_step", "gap", "totals", "ignore_cols", "aggregate", "stamp", "absent", "missing_values", "sheet"),
    *("model_col", "quantile_col", "draw_col", "step_cols"),
}
CHANGEABLE = ("bins", "threshold", "metrics", "by", "weight_col", "baseline_col", "hierarchy", "where")
"""The settings that need not stay as they were when rows are scored again."""


@dataclass(frozen=True)
class Settings:
    """Two settings are equal if they give the same sums."""

    options: Options
    models: tuple[Columns, ...]
    actuals: Columns | None = None
    zone: str | None = None
    grid: Grid = Grid("unknown")  # noqa: RUF009
    own_grids: tuple[Grid, ...] = ()
    """Each table's grid, if they are not all on the one that is scored."""
    periods: Periods | None = None
    """What the finer tables are combined into. Without, own grids are months that the tables stamp differently."""
    shared_phase: bool = False
    """All times and origins must lie on one grid, as an inferred integer stride claims."""
    spacing_seen: bool = True
    """False if the forecasts have too few times to show whether they are coarser than the actuals."""
    events: bool = False
    """A classifier's rows stand each for itself, and `grid` only describes their times."""
    ordered: bool = True
    """False if there is no time column and the rows come in no order that could stand in for it."""
    fitted: frozenset[int] = frozenset()
    """The tables in which every row is in-sample, although no column says so."""
    actuals_ends: tuple[int, int] | None = None
    """With absent="zero", where the first and the last time of the actuals lie on their grid."""
    season: int = 1
    scale: str = "history"
    bins: Bins = None
    horizon: int | None = None
    """The last step of all batches, where a batch must know it."""
    version_col: str | None = None
    """The extra column that tells apart forecasts that are otherwise of one series and origin."""
    remarks: tuple[Remark, ...] = field(default=(), compare=False)
    """For the report, on choices that its reader should know of."""
    kept_levels: Mapping[str, str] | None = None
    """The upper levels that a table of scored rows carries."""

    @property
    def task(self) -> str:
        return self.options.task

    @property
    def threshold(self) -> float:
        return 0.5 if self.options.threshold is None else self.options.threshold

    @property
    def notes(self) -> list[str]:
        return list(map(str, self.remarks))

    @property
    def metrics(self) -> tuple[Metric, ...]:
        """Those of the first model."""
        return self.metrics_of(self.models[0])

    def metrics_of(self, model: Columns) -> tuple[Metric, ...]:
        metrics = choose_metrics(self.options.metrics, self.offer([model]))
        return metrics if self.ordered else tuple(metric for metric in metrics if not self.needs_order(metric))

    def needs_order(self, metric: Metric) -> bool:
        return metric.scaled or (metric is SKILL and self.options.baseline_col is None)

    def grid_of(self, rows: Rows) -> Grid:
        """The grid that a table is on until it is aggregated."""
        return self.grid if self.periods is None else self.own_grids[rows.number]

    def of_models(self, numbers: Sequence[int]) -> Settings:
        return replace(self, models=tuple(self.models[number] for number in numbers))

    def offer(self, models: Sequence[Columns] = ()) -> Offer:
        """What the forecasts of each of some models hold, or of all."""
        models = models or self.models
        kinds = {model.scores for model in models}
        return Offer(
            self.task,
            point=all(model.forecast or model.draws for model in models),
            quantiles=[level for level in models[0].quantiles if all(level in model.quantiles for model in models)],
            draws=all(model.draws for model in models),
            hierarchy=self.options.hierarchy is not None,
            scores=next((kind for kind in ("labels", "scores", "probabilities") if kind in kinds), None),
        )

    def compared_by(self, loss: Metric) -> Settings:
        """The settings for a comparison. A loss over all quantiles is over those that every model has."""
        offer = self.offer()
        check_loss(loss, offer)
        if not self.ordered and self.needs_order(loss):
            raise InputError(f"{loss.name} needs the rows in time order. Add a time column, or ORDER BY to the query.")
        if not loss.built_in or loss.interval or loss.needs not in ("quantiles", "symmetric"):
            return self
        models = (replace(own, quantiles={q: own.quantiles[q] for q in offer.quantiles}) for own in self.models)
        return replace(self, models=tuple(models))

    @property
    def series_columns(self) -> tuple[str, ...]:
        return (self.models[0].first_read or self.models[0]).series or (self.actuals.series if self.actuals else ())

    @property
    def upper_levels(self) -> dict[str, list[int]]:
        """The levels above the table's own, by name: which of the series columns each keeps."""
        series, levels = self.series_columns, dict[frozenset[int], list[int]]()
        for level in self.options.hierarchy or ():
            spelled = [match(series, name) for name in level]
            if None in spelled:
                stranger = level[spelled.index(None)]
                raise InputError(
                    f"A level of the hierarchy is made of series columns, which are {listing(series) or 'none'}, and "
                    f"{stranger!r} is not one of them. Add it to them: series_col={[*series, stranger]!r}."
                )
            kept = list(dict.fromkeys(map(series.index, spelled)))
            levels.setdefault(frozenset(kept), kept)
        return {level_name([series[i] for i in kept]): kept for kept in levels.values() if len(kept) < len(series)}

    def to_dict(self) -> dict[str, Any]:
        """Every option as resolved for the first model, fit for JSON. Some are there only when they are set."""
        options, model, classes = self.options, self.models[0], self.task == "classification"
        positive = options.positive.item() if isinstance(options.positive, np.generic) else options.positive
        positive = positive if isinstance(positive, int | float) else 1 if positive is None else str(positive)
        train_end = options.train_end
        found = {
            "task": self.task,
            "columns": model.describe(),
            "actuals_columns": self.actuals and _of_actuals(self.actuals.describe()),
            "freq": self.grid.freq,
            "timezone": self.zone,
            "season": self.season,
            "scale": self.scale,
            "bins": list(self.bins) if isinstance(self.bins, tuple) else self.bins,
            "steps": model.steps,
            "train_end": train_end if train_end is None or isinstance(train_end, int) else str(train_end),
            "positive": positive if classes else None,
            "threshold": self.threshold if classes else None,
            "scores": model.scores,
            "metrics": [metric.name for metric in self.metrics],
            **options.model_dump(include={"level", "sample_values", "date_format", "decimal", "encoding"}),
            **options.model_dump(mode="json", include=STORED_WHEN_SET, exclude_none=True),
            **({"where": {name: list(map(str, own)) for name, own in options.where.items()}} if options.where else {}),
            **({} if self.ordered else {"ordered": False}),
        }
        if not model.kept:
            return found
        first = {name: value for name, value in model.kept["settings"].items() if name != "hierarchy"}
        return first | {name: found[name] for name in CHANGEABLE if name in found}


def _of_actuals(columns: dict[str, object]) -> dict[str, object]:
    return {
        part: columns[part]
        for part in ("series", "time", "actual", "calendar", "hour", "id", "vintage")
        if part in columns
    }
