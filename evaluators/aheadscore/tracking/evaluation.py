"""One call of `mlflow.models.evaluate`: its arguments become options, and its report goes into the run."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from mlflow import MlflowClient
from mlflow.data.evaluation_dataset import EvaluationDataset
from mlflow.entities import Run
from mlflow.models import EvaluationResult

from aheadscore.api import score
from aheadscore.backtesting.schedule import Schedule
from aheadscore.errors import InputError, did_you_mean
from aheadscore.options import Options, parse_options
from aheadscore.tracking import private
from aheadscore.tracking.backtests import logged_model
from aheadscore.tracking.contents import ReportContent, points, refuse_second
from aheadscore.tracking.descriptions import telling_name
from aheadscore.tracking.evaluator_config import JOINED, OWN_KEYS, OWNED, asks_for_us, unwrapped
from aheadscore.tracking.extras import evaluate_extras, rows_for_extras
from aheadscore.tracking.kept_rows import IN_SHARED, is_shared
from aheadscore.tracking.keys import checked_prefix, joined
from aheadscore.tracking.predicting import with_forecasts
from aheadscore.tracking.reassembly import chosen_features, named_columns, table_of
from aheadscore.tracking.rolling import run_backtest
from aheadscore.tracking.versions import subject_of

_BACKTEST_KEYS = Schedule.model_fields.keys() - Options.model_fields.keys()  # gap is an option, with or without a model
# A flat config goes to every evaluator. These keys are for MLflow's own.
_MLFLOW_KEYS = {
    "average",
    "col_mapping",
    "eval_results_mode",
    "eval_results_path",
    "explainability_algorithm",
    "explainability_kernel_link",
    "explainability_nsamples",
    "ignore_exceptions",
    "label_list",
    "log_explainer",
    "log_metrics_with_dataset_info",
    "log_model_explainability",
    "max_classes_for_multiclass_roc_pr",
    "metric_prefix",
    "pos_label",
}


def evaluate(
    *,
    model_type: str,
    dataset: EvaluationDataset,
    run_id: str,
    evaluator_config: Mapping[str, Any] | None,
    new_run: bool,
    model: Any = None,
    model_id: str | None = None,
    predictions: str | None = None,
    extra_metrics: Sequence[Any] | None = None,
    custom_artifacts: Sequence[Any] | None = None,
    **unused: Any,
) -> EvaluationResult | None:
    config = unwrapped(evaluator_config)
    for_extras = _parameters(extra_metrics, config)
    if model_type in JOINED and not asks_for_us({key: config[key] for key in config.keys() - for_extras}):
        return None
    options = _options(config, for_extras, (OWNED | JOINED)[model_type], dataset, predictions)
    prefix = checked_prefix(config.get("prefix", config.get("metric_prefix")))
    client = MlflowClient()
    run = client.get_run(run_id)
    refuse_second(run, "report", prefix)
    logged = logged_model(client, model_id or (model.metadata.model_id if hasattr(model, "metadata") else None))

    table = table_of(dataset, run, options, static=model is None)
    actuals, predict, function = config.get("actuals"), None, private.wrapped_function(model)
    if schedule := _schedule(config, for_extras, model, function):
        backtest = run_backtest(function or model, table, options, schedule)
        table, options = backtest.table, backtest.options
        actuals = backtest.actuals if actuals is None else actuals
    elif model is not None:
        predict = partial(with_forecasts, model, feature_names=chosen_features(dataset))
    forecasts, scoring = predict(table, options) if predict else (table, options)
    withheld = config.get("keep_rows") is None and is_shared(client, run.info.experiment_id)
    report = score(forecasts, actuals, keep_rows=_switch(config, "keep_rows") and not withheld, **dict(scoring))
    if withheld:
        report.kept_rows = IN_SHARED
    content = ReportContent(report, prefix, _switch(config, "html"), telling_name(run) or subject_of(logged))
    content.add_params(backtest.params if schedule else {})
    result = EvaluationResult(dict(content.headline), _artifacts(content, run), run_id)

    # In a joined call, MLflow's evaluator has run the extras if it ran at all.
    done = model_type in JOINED and f"{config.get('metric_prefix', '')}example_count" in run.data.metrics
    if (extra_metrics or custom_artifacts) and not done:
        rows = rows_for_extras(table, forecasts, options, report.settings["columns"], predict)
        metrics, artifacts = evaluate_extras(
            content.accuracy["all"],
            model_type=model_type,
            dataset=rows,
            run_id=run_id,
            evaluator_config=config | {"metric_prefix": f"{prefix}/" if prefix else ""},
            extra_metrics=extra_metrics,
            custom_artifacts=custom_artifacts,
        )
        result.metrics.update({joined(prefix, key): value for key, value in metrics.items()})
        result.artifacts.update(artifacts)

    about = {"dataset_name": dataset.name, "dataset_digest": dataset.digest}
    links = about | {"model_id": logged.model_id} if logged else {}
    # Given a model id, MLflow logs the result's metrics itself. It has none for a registered model's name.
    scalars = [] if model_id else points(result.metrics, 0, **links)
    content.write(client, run, scalars, rename=new_run)
    return result


def _switch(config: Mapping[str, Any], key: str) -> bool:
    """A key that is on unless it is turned off."""
    if config.get(key) not in (None, True, False):
        raise InputError(f"{key} must be True or False, not {config[key]!r}.")
    return config.get(key) in (None, True)


def _parameters(extra_metrics: Sequence[Any] | None, config: Mapping[str, Any]) -> set[str]:
    """The config keys from which extra metrics may take their arguments."""
    functions = [metric.eval_fn for metric in extra_metrics or () if hasattr(metric, "eval_fn")]
    names = {name for function in functions for name in inspect.signature(function).parameters} - {"metrics"}
    return names | {name for name in config.get("col_mapping", {}).values() if isinstance(name, str)}


def _schedule(config: Mapping[str, Any], for_extras: set[str], model: Any, function: Any) -> Schedule | None:
    """The backtest that the config asks for, if any. `function` is the model, if that is a plain function."""
    given = {key: config[key] for key in _BACKTEST_KEYS if config.get(key) is not None}
    asked = sorted(given.keys() - for_extras)
    if asked and model is None:
        raise InputError(f"{asked[0]} is for a backtest, which needs a model. Pass one, or leave the key out.")
    return Schedule.parse(given) if asked or (function and _takes_two_arguments(function)) else None


def _takes_two_arguments(function: Any) -> bool:
    with suppress(ValueError):  # a built-in function may have no signature
        parameters = inspect.signature(function).parameters.values()
        return sum(one.default is one.empty and one.kind is one.POSITIONAL_OR_KEYWORD for one in parameters) == 2
    return False


def _options(
    config: Mapping[str, Any], for_extras: set[str], task: str, dataset: EvaluationDataset, predictions: str | None
) -> Options:
    not_options = {*OWN_KEYS, *_BACKTEST_KEYS, *_MLFLOW_KEYS, *(for_extras - Options.model_fields.keys())}
    given = {
        "task": task,
        "positive": config.get("pos_label") if config.get("task", task) == "classification" else None,
    }
    given |= {key: value for key, value in config.items() if key not in not_options and value is not None}
    for key in given.keys() - Options.model_fields.keys():
        if meant := did_you_mean(key, [*OWN_KEYS, *Schedule.model_fields]):
            raise InputError(f"There is no option {key!r}.{meant}")
    columns = named_columns(dataset) | ({} if predictions is None else {"forecast_col": predictions})
    if given.get("step_cols") or (given.get("model_col") and "forecast_col" in given):
        columns.pop("forecast_col", None)  # MLflow insists on one column of predictions, and the options say more
    for option, column in columns.items():
        if column is not None and given.setdefault(option, column) != column:
            raise InputError(f"The call names the column {column!r}, but {option} is {given[option]!r}. Give only one.")
    return parse_options(given)


def _artifacts(content: ReportContent, run: Run) -> dict[str, Any]:
    """With their content, without which `result.save` would write null."""
    held = {
        "accuracy.json": content.accuracy,
        "details.json": content.details,
        "series.parquet": content.series,
        "slices.parquet": content.slices,
        "report.html": content.files.get("report.html", b"").decode(),
    }
    folder = f"{run.info.artifact_uri}/{content.folder}"
    return {
        name.partition(".")[0]: private.evaluation_artifact(f"{folder}/{name}", value)
        for name, value in held.items()
        if name in content.files
    }
