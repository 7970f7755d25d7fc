"""The built-in metrics. A record added to BUILT_IN appears in every report, run, page, limit and reference."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from aheadscore.blocks import Array, blocks
from aheadscore.metrics.metric import BuiltIn, Metric, Rows, Term
from aheadscore.metrics.ranking import Ranking

ACTUALS_UNIT = "unit of the actuals"
NO_SCALE = "no row has a scale"
NO_QUANTILES = "no row has all of the quantiles"
DRAWS_AT_ONCE = 1 << 16
EPSILON = np.finfo(np.float64).eps


def _symmetric_error(rows: Rows) -> Array:
    size = rows.abs_actual + np.abs(rows.forecast)
    return rows.abs_error / np.maximum(size, np.finfo(np.float64).smallest_subnormal)


def _log_loss(rows: Rows) -> Array:
    return -np.log(np.clip(np.where(rows.actual > 0, rows.forecast, 1 - rows.forecast), EPSILON, 1 - EPSILON))


def _ranked_probability_score(rows: Rows) -> Array:
    draws, actual = rows.draws, rows.actual
    distance = np.empty(len(actual))
    for some in blocks(len(actual), max(1, DRAWS_AT_ONCE // draws.shape[1])):
        gaps = draws[some] - actual[some, None]
        distance[some] = np.einsum("ij->i", np.abs(gaps, out=gaps)) / draws.shape[1]
    if (padded := np.isnan(distance) & ~np.isnan(rows.draw_spread)).any():
        distance[padded] = np.nanmean(np.abs(draws[padded] - actual[padded, None]), axis=1)
    return distance - rows.draw_spread / 2


def _dispersion(rows: Rows) -> Array:
    quantiles = rows.quantiles
    widths = sum(lower * (quantiles[round(1 - lower, 10)] - quantiles[lower]) for lower in quantiles if lower < 0.5)
    return _alongside(np.divide(widths, len(quantiles) / 2), rows.pinball)


def _missed(rows: Rows, side: int) -> Array:
    """How far the actual lies beyond the median and the bounds above it (side 1) or below it (side -1)."""
    total = np.zeros(len(rows.actual))
    for probability, values in rows.quantiles.items():
        if side * (probability - 0.5) >= 0:
            total += np.maximum(side * (rows.actual - values), 0) / (2 if probability == 0.5 else 1)
    return _alongside(total / (len(rows.quantiles) / 2), rows.pinball)


def _alongside(values: Array, other: Array) -> Array:
    """The values, on the rows that have the other value too."""
    return values + 0 * other


ABS_ERROR: dict[str, Term] = {"absError": lambda rows: rows.abs_error}
ABS_ACTUAL: dict[str, Term] = {"absActual": lambda rows: rows.abs_actual}
ERROR: dict[str, Term] = {"error": lambda rows: rows.error}
SCALED_SQUARED_ERROR: dict[str, Term] = {"scaledSquaredError": lambda rows: rows.error**2 / rows.squared_scale}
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
    BuiltIn(
        "mae",
        ABS_ERROR,
        needs="point",
        label="MAE",
        headline=1,
        loss="absError",
        unit=ACTUALS_UNIT,
        description="Mean absolute error.",
        elsewhere="utilsforecast gives a value per series and cutoff; their mean differs when series differ in length.",
    ),
    BuiltIn(
        "mape",
        {"relativeError": lambda rows: rows.abs_error / rows.nonzero_abs_actual},
        lambda sums: 100 * sums.mean("relativeError"),
        needs="point",
        label="MAPE",
        headline=2,
        intermittent=False,
        loss="relativeError",
        unit="percent",
        description="Mean absolute error as a percentage of the actual, over rows whose actual is not 0.",
        undefined="every actual is 0",
        elsewhere="A fraction in scikit-learn, sktime, Prophet and utilsforecast. scikit-learn keeps zero actuals "
        "and divides by a tiny number.",
    ),
    BuiltIn(
        "rmse",
        SQUARED_ERROR,
        lambda sums: np.sqrt(sums.mean("squaredError")),
        needs="point",
        label="RMSE",
        headline=3,
        loss="squaredError",
        unit=ACTUALS_UNIT,
        description="Root of the mean squared error.",
        elsewhere="Pooled over rows. The mean of per-series RMSEs, as from utilsforecast, is a different number.",
    ),
    BuiltIn(
        "mase",
        {"scaledError": lambda rows: rows.abs_error / rows.scale},
        needs="point",
        label="MASE",
        headline=4,
        loss="scaledError",
        unit="ratio",
        description="Mean of the absolute error over the series' mean absolute seasonal difference.",
        undefined=NO_SCALE,
        elsewhere='M4, sktime and utilsforecast scale by the training data (`scale="history"`); permetrics scales '
        'by the evaluated actuals (`scale="window"`).',
    ),
    BuiltIn(
        "smape",
        {"symmetricError": _symmetric_error},
        lambda sums: 200 * sums.mean("symmetricError"),
        needs="point",
        label="sMAPE",
        loss="symmetricError",
        unit="percent",
        description="Mean of 200 × abs(error) / (abs(actual) + abs(forecast)), where 0/0 is 0.",
        elsewhere="0 to 200, as in M4. It runs from 0 to 2 in sktime and Prophet, and from 0 to 1 in utilsforecast.",
    ),
    BuiltIn(
        "wape",
        {**ABS_ERROR, **ABS_ACTUAL},
        lambda sums: 100 * sums.total("absError") / sums.total("absActual"),
        needs="point",
        label="WAPE",
        headline=2,
        intermittent=True,
        loss="absError",
        unit="percent",
        description="Total absolute error as a percentage of the total absolute actual.",
        undefined="every actual is 0",
        elsewhere="Called ND, and a fraction, in GluonTS and utilsforecast.",
    ),
    BuiltIn(
        "bias",
        ERROR,
        needs="point",
        headline=6,
        direction="zero",
        unit=ACTUALS_UNIT,
        description="Mean of forecast minus actual: above 0, the forecasts run high.",
        elsewhere="The same sign as in utilsforecast. A mean residual (actual minus forecast) has the opposite sign.",
    ),
    BuiltIn(
        "biasPct",
        {**ERROR, **ABS_ACTUAL},
        lambda sums: 100 * sums.total("error") / sums.total("absActual"),
        needs="point",
        label="percent bias",
        direction="zero",
        unit="percent",
        description="Total error as a percentage of the total absolute actual: above 0, the forecasts run high.",
        undefined="every actual is 0",
    ),
    BuiltIn(
        "rmsse",
        SCALED_SQUARED_ERROR,
        lambda sums: np.sqrt(sums.mean("scaledSquaredError")),
        needs="point",
        label="RMSSE",
        headline=4,
        intermittent=True,
        loss="scaledSquaredError",
        unit="ratio",
        description="Root of the mean of the squared error over the series' mean squared seasonal difference.",
        undefined=NO_SCALE,
        elsewhere="Pooled over rows. M5 takes the root per series and then weights the series: that is `wrmsse`.",
    ),
    BuiltIn(
        "skill",
        {
            "naiveAbsError": lambda rows: np.abs(rows.naive - rows.actual),
            "pairedAbsError": lambda rows: _alongside(rows.abs_error, rows.naive),
        },
        lambda sums: 1 - sums.total("pairedAbsError") / sums.total("naiveAbsError"),
        needs="point",
        headline=5,
        loss="pairedAbsError",
        direction="higher",
        unit="ratio",
        description="The share of the seasonal naive's absolute error, or of `baseline_col`'s, that the model avoids.",
        undefined="the seasonal naive, or the baseline, has no forecast or makes no error",
        elsewhere="1 minus the relative MAE of utilsforecast's `rmae`.",
    ),
    BuiltIn(
        "wrmsse",
        SCALED_SQUARED_ERROR,
        lambda sums: np.sqrt(sums.mean("scaledSquaredError")),
        needs="hierarchy",
        label="WRMSSE",
        headline=4,
        weighted=False,
        unit="ratio",
        description="Each series' RMSSE, weighted by its share of its level's value, then the mean over the levels.",
        undefined="a level has no series with a scale and a value above 0. Both come from the actuals up to the first "
        "origin, so pass the history as actuals",
        elsewhere='M5\'s measure is this with `season=1` and `scale="first-sale"`.',
    ),
    BuiltIn(
        "pinball",
        PINBALL,
        needs="quantiles",
        label="pinball loss",
        loss="pinball",
        unit=ACTUALS_UNIT,
        description="Mean pinball loss over the quantiles.",
        undefined=NO_QUANTILES,
        elsewhere="As in scikit-learn and utilsforecast's `mqloss`. GluonTS's quantile loss is twice this.",
    ),
    BuiltIn(
        "wql",
        {**PINBALL, "quantileAbsActual": lambda rows: _alongside(rows.abs_actual, rows.pinball)},
        lambda sums: 2 * sums.total("pinball") / sums.total("quantileAbsActual"),
        needs="quantiles",
        label="WQL",
        loss="pinball",
        unit="fraction",
        description="Weighted quantile loss: twice the total pinball loss over the total absolute actual.",
        undefined=f"every actual is 0 or {NO_QUANTILES}",
        elsewhere="GluonTS's mean weighted sum quantile loss.",
    ),
    BuiltIn(
        "wis",
        PINBALL,
        lambda sums: 2 * sums.mean("pinball"),
        needs="symmetric",
        label="WIS",
        loss="pinball",
        unit=ACTUALS_UNIT,
        description="Weighted interval score: twice `pinball`, for central intervals with a median.",
        undefined=NO_QUANTILES,
        elsewhere="As in scoringutils, with the same three parts.",
    ),
    BuiltIn(
        "dispersion",
        {"dispersion": _dispersion},
        needs="symmetric",
        part_of="wis",
        unit=ACTUALS_UNIT,
        description="The part of `wis` that comes from the width of the intervals.",
        undefined=NO_QUANTILES,
    ),
    BuiltIn(
        "underprediction",
        {"underprediction": lambda rows: _missed(rows, 1)},
        needs="symmetric",
        part_of="wis",
        unit=ACTUALS_UNIT,
        description="The part of `wis` that comes from actuals above the forecast.",
        undefined=NO_QUANTILES,
    ),
    BuiltIn(
        "overprediction",
        {"overprediction": lambda rows: _missed(rows, -1)},
        needs="symmetric",
        part_of="wis",
        unit=ACTUALS_UNIT,
        description="The part of `wis` that comes from actuals below the forecast.",
        undefined=NO_QUANTILES,
    ),
    BuiltIn(
        "crps",
        {"crps": _ranked_probability_score},
        needs="draws",
        label="CRPS",
        headline=1,
        loss="crps",
        unit=ACTUALS_UNIT,
        description="Continuous ranked probability score: a draw's mean distance from the actual, less half of its "
        "mean distance from the draws.",
        undefined="no row has draws",
        elsewhere='scoringrules\' `crps_ensemble` with `estimator="nrg"`. Its "fair" estimator is a little lower.',
    ),
    BuiltIn(
        "accuracy",
        WRONG,
        lambda sums: (sums.rows("wrong") - sums.total("wrong")) / sums.rows("wrong"),
        needs="classes",
        headline=1,
        loss="wrong",
        direction="higher",
        unit="fraction",
        description="The share of rows classified correctly.",
        elsewhere="A score equal to the threshold is positive here, and negative in scikit-learn's `predict`.",
    ),
    BuiltIn(
        "AUC",
        {},
        ranked=Ranking.auc,
        needs="scores",
        headline=2,
        direction="higher",
        unit="fraction",
        description="The exact area under the ROC curve; ties count half.",
        undefined="only one class occurs",
    ),
    BuiltIn(
        "confusionMatrix",
        CONFUSION,
        lambda sums: {name: sums.total(name) for name in CONFUSION},
        needs="classes",
        label="confusion matrix",
        weighted=False,
        direction=None,
        unit="rows",
        description="The counts truePositive, trueNegative, falsePositive and falseNegative.",
    ),
    BuiltIn(
        "precision",
        CONFUSION,
        lambda sums: sums.total("truePositive") / (sums.total("truePositive") + sums.total("falsePositive")),
        needs="classes",
        headline=3,
        direction="higher",
        unit="fraction",
        description="The share of positive forecasts that came true.",
        undefined="no forecast is positive",
        elsewhere="scikit-learn gives 0 where this is undefined.",
    ),
    BuiltIn(
        "recall",
        CONFUSION,
        lambda sums: sums.total("truePositive") / (sums.total("truePositive") + sums.total("falseNegative")),
        needs="classes",
        headline=4,
        direction="higher",
        unit="fraction",
        description="The share of positive actuals that were forecast.",
        undefined="no actual is positive",
        elsewhere="scikit-learn gives 0 where this is undefined.",
    ),
    BuiltIn(
        "f1",
        {**CONFUSION, **WRONG},
        lambda sums: 2 * sums.total("truePositive") / (2 * sums.total("truePositive") + sums.total("wrong")),
        needs="classes",
        label="F1",
        direction="higher",
        unit="fraction",
        description="The harmonic mean of precision and recall.",
        undefined="no actual and no forecast is positive",
        elsewhere="scikit-learn gives 0 where this is undefined.",
    ),
    BuiltIn(
        "brier",
        SQUARED_ERROR,
        needs="probabilities",
        label="Brier score",
        headline=5,
        loss="squaredError",
        unit="fraction",
        description="Mean squared difference between the probability and the outcome.",
    ),
    BuiltIn(
        "logLoss",
        {"logLoss": _log_loss},
        needs="probabilities",
        label="log loss",
        loss="logLoss",
        unit="nats",
        description="Mean negative logarithm of the probability given to the outcome.",
        elsewhere="Probabilities are clipped at float64's epsilon; scikit-learn clips float32 input at float32's.",
    ),
    BuiltIn(
        "averagePrecision",
        {},
        ranked=Ranking.average_precision,
        needs="scores",
        label="average precision",
        direction="higher",
        unit="fraction",
        description="Precision averaged over the positive rows, each at its own score.",
        undefined="no actual is positive",
    ),
)


# Models can be compared by these, although no report shows them.
ERROR_RATE = BuiltIn("errorRate", WRONG, needs="classes", label="error rate", loss="wrong", unit="fraction")
PLAIN_LOSSES = (
    BuiltIn("mse", SQUARED_ERROR, needs="point", label="MSE", loss="squaredError"),
    BuiltIn("msse", SCALED_SQUARED_ERROR, needs="point", label="MSSE", loss="scaledSquaredError", unit="ratio"),
    ERROR_RATE,
)
DEFAULT_LOSSES = ("mae", "pinball", "brier", "errorRate")
"""Models are compared by the first of these that all of them allow, unless a metric is named."""
_BY_NAME = {metric.name: metric for metric in BUILT_IN}
LEADING_LOSSES = (ERROR_RATE, _BY_NAME["mae"], _BY_NAME["pinball"])
SKILL, BIAS, AUC, CONFUSION_MATRIX = (_BY_NAME[name] for name in ("skill", "bias", "AUC", "confusionMatrix"))
MAE, RMSE, RMSSE, WRMSSE = (_BY_NAME[name] for name in ("mae", "rmse", "rmsse", "wrmsse"))
MAE_AND_RMSE = replace(MAE, terms={**ABS_ERROR, **SQUARED_ERROR}, formula=lambda sums: sums.mean("absError"))
"""What to sum while it is not yet known whether the actuals are sparse."""


def leading_loss(task: str, point: bool) -> Metric:
    """What picks a report's worst series and is drawn over time. It is summed whichever metrics are asked for."""
    return LEADING_LOSSES[0 if task == "classification" else 1 if point else 2]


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
        BuiltIn(
            f"coverage{level}",
            {f"covered{level}": covered},
            needs="quantiles",
            label=f"{level}% coverage",
            interval=(lower, upper),
            direction="target",
            target=round(upper - lower, 8),
            unit="fraction",
            description=f"The share of actuals inside the central {level}% interval, bounds included.",
            undefined="no row has both bounds",
        ),
        BuiltIn(
            f"width{level}",
            {f"width{level}": width},
            needs="quantiles",
            label=f"{level}% width",
            interval=(lower, upper),
            unit=ACTUALS_UNIT,
            description=f"Mean width of the central {level}% interval.",
            undefined="no row has both bounds",
        ),
        BuiltIn(
            f"msis{level}",
            {f"scaledWinkler{level}": scaled_winkler},
            needs="quantiles",
            label=f"{level}% MSIS",
            loss=f"scaledWinkler{level}",
            interval=(lower, upper),
            unit="ratio",
            description=f"Mean Winkler score of the central {level}% interval, scaled as MASE is.",
            undefined="no row has both bounds and a scale",
            elsewhere="M4 reports it for the 95% interval.",
        ),
    )


def coverage_terms(coverage: Metric) -> dict[str, Term]:
    """A coverage's term, then the same without the bounds, which counts often hit exactly."""
    assert coverage.interval is not None
    (lower, upper), (name,) = coverage.interval, coverage.terms

    def inside(rows: Rows) -> Array:
        low, high = rows.quantiles[lower], rows.quantiles[upper]
        return _alongside((low < rows.actual) & (rows.actual < high), high - low)

    return {**coverage.terms, f"{name}Strictly": inside}
