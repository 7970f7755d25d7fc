"""The built-in metrics. A record added to BUILT_IN appears in every report, run, page, limit and reference."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Sequence

import numpy as np

from aheadscore.blocks import Array
from aheadscore.errors import InputError, listing
from aheadscore.metrics.metric import Metric, Rows, Term
from aheadscore.metrics.ranking import Ranking

ACTUALS_UNIT = "unit of the actuals"
NO_SCALE = "no row has a scale"
NO_QUANTILES = "no row has all of the quantiles"
EPSILON = np.finfo(np.float64).eps


def _percent_error(rows: Rows) -> Array:
    ratio = rows.abs_error / rows.abs_actual
    return ratio if rows.abs_actual.min() > 0 else np.where(rows.abs_actual > 0, ratio, np.nan)


def _symmetric_error(rows: Rows) -> Array:
    size = rows.abs_actual + np.abs(rows.forecast)
    return rows.abs_error / np.maximum(size, np.finfo(np.float64).smallest_subnormal)


def _log_loss(rows: Rows) -> Array:
    return -np.log(np.clip(np.where(rows.actual > 0, rows.forecast, 1 - rows.forecast), EPSILON, 1 - EPSILON))


def _alongside(values: Array, other: Array) -> Array:
    """The values, on the rows that have the other value too."""
    return values + 0 * other


ABS_ERROR: dict[str, Term] = {"absError": lambda rows: rows.abs_error}
SQUARED_ERROR: dict[str, Term] = {"squaredError": lambda rows: rows.error**2}
PINBALL: dict[str, Term] = {"pinball": lambda rows: rows.pinball}
WRONG: dict[str, Term] = {"wrong": lambda rows: rows.predicted != (rows.actual > 0)}
CONFUSION: dict[str, Term] = {
    "truePositive": lambda rows: rows.predicted & (rows.actual > 0),
    "trueNegative": lambda rows: ~rows.predicted & (rows.actual == 0),
    "falsePositive": lambda rows: rows.predicted & (rows.actual == 0),
    "falseNegative": lambda rows: ~rows.predicted & (rows.actual > 0),
}

BUILT_IN = (
    Metric(
        "mae",
        ABS_ERROR,
        needs="point",
        unit=ACTUALS_UNIT,
        description="Mean absolute error.",
        elsewhere="utilsforecast gives a value per series and cutoff; their mean differs when series differ in length.",
    ),
    Metric(
        "mape",
        {"relativeError": _percent_error},
        lambda sums: 100 * sums.mean("relativeError"),
        needs="point",
        unit="percent",
        description="Mean absolute error as a percentage of the actual, over rows whose actual is not 0.",
        undefined="every actual is 0",
        elsewhere="A fraction in scikit-learn, sktime, Prophet and utilsforecast. scikit-learn keeps zero actuals "
        "and divides by a tiny number.",
    ),
    Metric(
        "rmse",
        SQUARED_ERROR,
        lambda sums: np.sqrt(sums.mean("squaredError")),
        needs="point",
        unit=ACTUALS_UNIT,
        description="Root of the mean squared error.",
        elsewhere="Pooled over rows. The mean of per-series RMSEs, as from utilsforecast, is a different number.",
    ),
    Metric(
        "mase",
        {"scaledError": lambda rows: rows.abs_error / rows.scale},
        needs="point",
        unit="ratio",
        description="Mean of the absolute error over the series' mean absolute seasonal difference.",
        undefined=NO_SCALE,
        elsewhere='M4, sktime and utilsforecast scale by the training data (`scale="history"`); permetrics scales '
        'by the evaluated actuals (`scale="window"`).',
    ),
    Metric(
        "smape",
        {"symmetricError": _symmetric_error},
        lambda sums: 200 * sums.mean("symmetricError"),
        needs="point",
        unit="percent",
        description="Mean of 200 × abs(error) / (abs(actual) + abs(forecast)), where 0/0 is 0.",
        elsewhere="0 to 200, as in M4. It runs from 0 to 2 in sktime and Prophet, and from 0 to 1 in utilsforecast.",
    ),
    Metric(
        "wape",
        {**ABS_ERROR, "absActual": lambda rows: rows.abs_actual},
        lambda sums: 100 * sums.total("absError") / sums.total("absActual"),
        needs="point",
        unit="percent",
        description="Total absolute error as a percentage of the total absolute actual.",
        undefined="every actual is 0",
        elsewhere="Called ND, and a fraction, in GluonTS and utilsforecast.",
    ),
    Metric(
        "bias",
        {"error": lambda rows: rows.error},
        needs="point",
        direction="zero",
        unit=ACTUALS_UNIT,
        description="Mean of forecast minus actual: above 0, the forecasts run high.",
        elsewhere="The same sign as in utilsforecast. A mean residual (actual minus forecast) has the opposite sign.",
    ),
    Metric(
        "rmsse",
        {"scaledSquaredError": lambda rows: rows.error**2 / rows.squared_scale},
        lambda sums: np.sqrt(sums.mean("scaledSquaredError")),
        needs="point",
        unit="ratio",
        description="Root of the mean of the squared error over the series' mean squared seasonal difference.",
        undefined=NO_SCALE,
        elsewhere="Pooled over rows. M5 takes the root per series and then weights the series by sales.",
    ),
    Metric(
        "skill",
        {
            "naiveAbsError": lambda rows: np.abs(rows.naive - rows.actual),
            "pairedAbsError": lambda rows: _alongside(rows.abs_error, rows.naive),
        },
        lambda sums: 1 - sums.total("pairedAbsError") / sums.total("naiveAbsError"),
        needs="point",
        direction="higher",
        unit="ratio",
        description="The share of the seasonal naive's absolute error that the model avoids, from the same origins.",
        undefined="the seasonal naive has no forecast or makes no error",
        elsewhere="1 minus the relative MAE of utilsforecast's `rmae`.",
    ),
    Metric(
        "pinball",
        PINBALL,
        needs="quantiles",
        unit=ACTUALS_UNIT,
        description="Mean pinball loss over the quantiles.",
        undefined=NO_QUANTILES,
        elsewhere="As in scikit-learn and utilsforecast's `mqloss`. GluonTS's quantile loss is twice this.",
    ),
    Metric(
        "wql",
        {**PINBALL, "quantileAbsActual": lambda rows: _alongside(rows.abs_actual, rows.pinball)},
        lambda sums: 2 * sums.total("pinball") / sums.total("quantileAbsActual"),
        needs="quantiles",
        unit="fraction",
        description="Weighted quantile loss: twice the total pinball loss over the total absolute actual.",
        undefined=f"every actual is 0 or {NO_QUANTILES}",
        elsewhere="GluonTS's mean weighted sum quantile loss.",
    ),
    Metric(
        "accuracy",
        WRONG,
        lambda sums: (sums.rows("wrong") - sums.total("wrong")) / sums.rows("wrong"),
        needs="classes",
        direction="higher",
        unit="fraction",
        description="The share of rows classified correctly.",
        elsewhere="A score equal to the threshold is positive here, and negative in scikit-learn's `predict`.",
    ),
    Metric(
        "AUC",
        {},
        ranked=Ranking.auc,
        needs="scores",
        direction="higher",
        unit="fraction",
        description="The exact area under the ROC curve; ties count half.",
        undefined="only one class occurs",
    ),
    Metric(
        "confusionMatrix",
        CONFUSION,
        lambda sums: {name: sums.total(name) for name in CONFUSION},
        needs="classes",
        direction=None,
        unit="rows",
        description="The counts truePositive, trueNegative, falsePositive and falseNegative.",
    ),
    Metric(
        "precision",
        CONFUSION,
        lambda sums: sums.total("truePositive") / (sums.total("truePositive") + sums.total("falsePositive")),
        needs="classes",
        direction="higher",
        unit="fraction",
        description="The share of positive forecasts that came true.",
        undefined="no forecast is positive",
        elsewhere="scikit-learn gives 0 where this is undefined.",
    ),
    Metric(
        "recall",
        CONFUSION,
        lambda sums: sums.total("truePositive") / (sums.total("truePositive") + sums.total("falseNegative")),
        needs="classes",
        direction="higher",
        unit="fraction",
        description="The share of positive actuals that were forecast.",
        undefined="no actual is positive",
        elsewhere="scikit-learn gives 0 where this is undefined.",
    ),
    Metric(
        "f1",
        {**CONFUSION, **WRONG},
        lambda sums: 2 * sums.total("truePositive") / (2 * sums.total("truePositive") + sums.total("wrong")),
        needs="classes",
        direction="higher",
        unit="fraction",
        description="The harmonic mean of precision and recall.",
        undefined="no actual and no forecast is positive",
        elsewhere="scikit-learn gives 0 where this is undefined.",
    ),
    Metric(
        "brier",
        SQUARED_ERROR,
        needs="probabilities",
        unit="fraction",
        description="Mean squared difference between the probability and the outcome.",
    ),
    Metric(
        "logLoss",
        {"logLoss": _log_loss},
        needs="probabilities",
        unit="nats",
        description="Mean negative logarithm of the probability given to the outcome.",
        elsewhere="Probabilities are clipped at float64's epsilon; scikit-learn clips float32 input at float32's.",
    ),
    Metric(
        "averagePrecision",
        {},
        ranked=Ranking.average_precision,
        needs="scores",
        direction="higher",
        unit="fraction",
        description="Precision averaged over the positive rows, each at its own score.",
        undefined="no actual is positive",
    ),
)


def interval_metrics(lower: float, upper: float) -> tuple[Metric, ...]:
    """The metrics of the central interval between two quantiles."""
    level = f"{round(100 * (upper - lower), 6):g}"

    def width(rows: Rows) -> Array:
        return rows.quantiles[upper] - rows.quantiles[lower]

    def covered(rows: Rows) -> Array:
        return _alongside((rows.quantiles[lower] <= rows.actual) & (rows.actual <= rows.quantiles[upper]), width(rows))

    def scaled_winkler(rows: Rows) -> Array:
        under, over = rows.quantiles[lower] - rows.actual, rows.actual - rows.quantiles[upper]
        return (width(rows) + (np.maximum(under, 0) + np.maximum(over, 0)) / lower) / rows.scale

    return (
        Metric(
            f"coverage{level}",
            {f"covered{level}": covered},
            needs="quantiles",
            direction="target",
            target=round(upper - lower, 8),
            unit="fraction",
            description=f"The share of actuals inside the central {level}% interval, bounds included.",
            undefined="no row has both bounds",
        ),
        Metric(
            f"width{level}",
            {f"width{level}": width},
            needs="quantiles",
            unit=ACTUALS_UNIT,
            description=f"Mean width of the central {level}% interval.",
            undefined="no row has both bounds",
        ),
        Metric(
            f"msis{level}",
            {f"scaledWinkler{level}": scaled_winkler},
            needs="quantiles",
            unit="ratio",
            description=f"Mean Winkler score of the central {level}% interval, scaled as MASE is.",
            undefined="no row has both bounds and a scale",
            elsewhere="M4 reports it for the 95% interval.",
        ),
    )


def _applicable(task: str, point: bool, quantiles: Sequence[float]) -> list[Metric]:
    if task == "classification":
        return [metric for metric in BUILT_IN if metric.needs in ("classes", "scores", "probabilities")]
    held = {"point": point, "quantiles": bool(quantiles)}
    metrics = [metric for metric in BUILT_IN if held.get(metric.needs or "")]
    for lower in sorted(quantiles, reverse=True):
        if lower < 0.5 and (upper := round(1 - lower, 10)) in quantiles:
            metrics += interval_metrics(lower, upper)
    return metrics


def choose_metrics(
    asked: Iterable[object] | None, task: str, point: bool, quantiles: Sequence[float]
) -> tuple[Metric, ...]:
    """The metrics to compute. Names narrow the built-in ones; the caller's own records are added to them."""
    applicable = _applicable(task, point, quantiles)
    asked = list(asked or ())
    own = list(dict.fromkeys(item for item in asked if isinstance(item, Metric)))
    names = [item for item in asked if not isinstance(item, Metric)]
    chosen = dict.fromkeys(metric for name in names for metric in _named(name, applicable)) if names else applicable
    taken = {"rows", "sample", *CONFUSION, *(metric.name for metric in (*BUILT_IN, *applicable))}
    for metric in own:
        if metric.name in taken:
            raise InputError(f"The metric name {metric.name!r} is taken. Give your metric another.")
        taken.add(metric.name)
    return (*chosen, *own)


def _named(name: object, applicable: Sequence[Metric]) -> list[Metric]:
    wanted = str(name).strip().lower()
    found = [m for m in applicable if wanted in (m.name.lower(), m.name.rstrip("0123456789.").lower())]
    if found:
        return found
    names = [metric.name for metric in applicable]
    nearest = "".join(f" Did you mean {near!r}?" for near in difflib.get_close_matches(wanted, names, n=1))
    raise InputError(
        f"{name!r} is not a metric of this task and these columns.{nearest} "
        f"Choose from {listing(names, 40)}, or pass an aheadscore.Metric."
    )
