import mlflow
import numpy as np
import pandas as pd
import pytest
from mlflow.models import infer_signature, make_metric
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import brier_score_loss

import aheadscore
from aheadscore.tracking.backtests import find_backtest
from tests.support.runs import curve, refused

MAE, AUC = "outOfSample/all/mae", "outOfSample/all/AUC"
MACHINES = pd.DataFrame({"site": list("abab"), "heat": [9.0, 8.0, 2.0, 1.0], "state": ["fail", "fail", "ok", "ok"]})
P_FAIL = np.array([0.9, 0.8, 0.2, 0.1])


def register(estimator, name, **arguments):
    with mlflow.start_run():
        return mlflow.sklearn.log_model(
            estimator,
            name="model",
            registered_model_name=name,
            pip_requirements=[],
            serialization_format="cloudpickle",
            **arguments,
        )


def forecast(model, table, **arguments):
    config = {"html": False} | arguments.pop("config", {})
    return mlflow.models.evaluate(
        model, table, targets="y", model_type="forecaster", evaluator_config=config, **arguments
    )


def classify(model, table=MACHINES, extra_metrics=None, **config):
    return mlflow.models.evaluate(
        model,
        table,
        targets="state",
        model_type="binary-classifier",
        evaluator_config={"html": False} | config,
        extra_metrics=extra_metrics,
    )


def identity(columns):
    """A regression that returns its first column."""
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(9, len(columns))), columns=columns)
    return x, x.iloc[:, 0]


@pytest.fixture
def features(backtest):
    return backtest.rename(columns={"yhat": "signal"}).assign(noise=1)


@pytest.fixture(scope="module")
def failures(client):
    estimator = LogisticRegression().fit(MACHINES[["heat"]], MACHINES.state)
    register(estimator, "failures")
    client.set_registered_model_alias("failures", "champion", 1)
    return estimator


@pytest.mark.parametrize("knows", ["signature", "names", "width"])
def test_a_model_gets_the_columns_that_it_expects(client, features, knows):
    x, y = identity(["signal", "noise"])
    estimator = LinearRegression().fit(x if knows == "names" else x.to_numpy(), y)
    model = register(estimator, knows, signature=infer_signature(x) if knows == "signature" else False)
    table = features if knows == "width" else features[features.columns[::-1]].assign(note="x")
    assert forecast(model.model_uri, table).metrics[MAE] == pytest.approx(4)


def test_numbers_from_a_file_take_the_signatures_types_unless_that_loses_something(client, features, tmp_path):
    x, y = identity(["signal", "series"])
    signature = infer_signature(x.astype({"signal": "int32", "series": "int64"}))
    model = register(LinearRegression().fit(x, y), "typed", signature=signature)
    table = features.assign(series=np.where(features.series == "a", 1, 2))
    table.to_csv(tmp_path / "features.csv", index=False)

    data = aheadscore.dataset(tmp_path / "features.csv", targets="y")
    assert mlflow.models.evaluate(model.model_uri, data, model_type="forecaster").metrics[MAE] == pytest.approx(4)
    with refused(client, "do not fit the model's signature.*signal"):
        forecast(model.model_uri, table.assign(signal=0.5))


def test_a_model_is_never_shown_the_actuals(client, features):
    model = register(LinearRegression().fit(*identity(["y"])), "leaky")
    with refused(client, r"expects the columns \['y'\]"):
        forecast(model.model_uri, features)


@pytest.mark.parametrize("spelling", ["id", "name", "loaded"])
def test_headline_values_are_logged_once_and_only_they_are_linked(client, features, spelling):
    info = register(LinearRegression().fit(*identity(["signal"])), f"linked-{spelling}")
    uri = f"models:/linked-{spelling}/1"
    model = {"id": info.model_uri, "name": uri, "loaded": mlflow.pyfunc.load_model(uri)}[spelling]
    result = forecast(model, features)

    assert curve(client, result.run_id, MAE) == [(0, pytest.approx(4))]
    assert [step for step, _ in curve(client, result.run_id, "outOfSample/samplesAhead/mae")] == [1, 2, 3]
    assert sorted(point.key for point in client.get_logged_model(info.model_id).metrics) == sorted(result.metrics)
    assert client.get_run(result.run_id).info.run_name.startswith(f"linked-{spelling} v1 ")


@pytest.mark.parametrize(
    "function",
    [
        lambda table: table.signal.to_numpy(),
        lambda table: table.signal.tolist(),
        lambda table: table.signal.rename("y"),
        lambda table: table.signal.sort_values(),
        lambda table: table.sort_values("signal", inplace=True) or table.signal,
        lambda table: table.signal.reset_index(drop=True),
        lambda table: table.assign(mine=table.signal + 0.0 * table.noise).sort_values("time"),
        lambda table: table.assign(yhat=table.signal).sort_values("time", ignore_index=True),
        lambda table: table.astype({"time": str}).assign(yhat=table.signal).sort_values("time", ignore_index=True),
        lambda table: table.set_index(["series", "origin", "time"]).signal.sort_values(),
        lambda table: {"yhat": table.signal.tolist(), "trend": [0.0] * len(table)},
    ],
)
def test_a_functions_output_meets_its_rows(client, features, function):
    assert forecast(function, features.sample(frac=1, random_state=0)).metrics[MAE] == 4


def test_features_serve_as_segments_weights_and_filters(client, features):
    table = features.assign(Brand=features.series, price=np.where(features.series == "a", 3.0, 1.0), kind="load")
    table = pd.concat([table, table.assign(kind="price", signal=0.0)])
    config = {"by": "brand", "weight_col": "price", "baseline_col": "noise", "where": {"kind": "load"}}
    metrics = forecast(lambda rows: rows.signal, table, config=config).metrics
    assert (metrics[MAE], metrics["outOfSample/by/brand/b/mae"]) == (3, 6)


def test_several_outputs_give_an_interval_or_are_chosen_from(client, features):
    def model(table):
        return pd.DataFrame({"yhat": table.signal, "yhat_lower": table.signal - 2, "yhat_upper": table.signal + 2})

    assert forecast(model, features).metrics["outOfSample/all/coverage80"] == pytest.approx(1 / 3)
    assert forecast(model, features, predictions="yhat_upper").metrics["outOfSample/all/bias"] == 0


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda table: table.signal[:3], "returned 3 rows for 12"),
        (lambda table: np.zeros((len(table), 3)), "3 unnamed values"),
        (lambda table: table[["time"]].sort_values("time", ignore_index=True).assign(yhat=1.0), "cannot tell its rows"),
        (lambda table: table.assign(yhat=1.0, time=table.time + 1), "no row for 'a', '11', '10'"),
        (lambda history, horizon: [0.0] * horizon, "such as horizon=48"),
    ],
)
def test_output_that_does_not_fit_the_rows_is_refused(client, features, function, message):
    with refused(client, message):
        forecast(function, features)


def test_feature_names_narrow_a_datasets_features_and_keep_its_keys(client, features):
    def evaluate(names):
        data = aheadscore.dataset(features, targets="y")
        return mlflow.models.evaluate(
            lambda table: table.sum(axis=1), data, model_type="forecaster", feature_names=names
        )

    assert curve(client, evaluate(["signal"]).run_id, "outOfSample/samplesAhead/mae") == [(1, 2), (2, 4), (3, 6)]
    with refused(client, "feature_names has 'sginal'"):
        evaluate(["sginal"])


def test_a_model_predicts_from_a_file_and_from_arrays(client, features, tmp_path):
    features.to_csv(tmp_path / "features.csv", index=False)
    data = aheadscore.dataset(tmp_path / "features.csv", targets="y")
    assert mlflow.models.evaluate(lambda table: table.signal, data, model_type="forecaster").metrics[MAE] == 4
    x, y = features[["signal"]].to_numpy(), features.y.to_numpy()
    assert mlflow.models.evaluate(lambda table: table, x, targets=y, model_type="forecaster").metrics[MAE] == 4


@pytest.mark.parametrize("positive", ["fail", "ok"])
def test_a_registered_classifier_gives_the_positive_classs_probability(client, failures, positive):
    metrics = classify("models:/failures@champion", positive=positive).metrics
    p_fail = failures.predict_proba(MACHINES[["heat"]])[:, 0]
    assert metrics[AUC] == 1
    assert metrics["outOfSample/all/brier"] == pytest.approx(brier_score_loss(MACHINES.state == "fail", p_fail))


def test_words_for_labels_need_a_positive_class(client, failures):
    with refused(client, "positive="):
        classify("models:/failures@champion")
    assert classify("models:/failures@champion", pos_label="fail").metrics[AUC] == 1


def test_it_joins_mlflows_classifier_evaluator(client, failures):
    config = {"positive": "fail", "pos_label": "fail", "log_model_explainability": False}
    table = MACHINES.drop(columns="site")
    result = mlflow.models.evaluate(
        "models:/failures/1", table, targets="state", model_type="classifier", evaluator_config=config
    )
    assert result.metrics["accuracy_score"] == result.metrics[AUC] == 1


def test_extra_metrics_see_a_classifiers_labels(client, failures):
    agree = make_metric(
        eval_fn=lambda predictions, targets: (predictions == targets).mean(), name="agree", greater_is_better=True
    )
    assert classify("models:/failures/1", extra_metrics=[agree], positive="fail").metrics["agree"] == 1


@pytest.mark.parametrize(
    ("output", "labels", "config"),
    [
        (P_FAIL, MACHINES.state, {"positive": "fail"}),
        (pd.DataFrame({"ok": 1 - P_FAIL, "fail": P_FAIL}), MACHINES.state, {"positive": "fail"}),
        (np.c_[1 - P_FAIL, P_FAIL], [True, True, False, False], {}),
        (np.c_[P_FAIL, 1 - P_FAIL], [0, 0, 1, 1], {"positive": 0}),
        (pd.Series(P_FAIL), [1, 1, 0, 0], {}),
        (pd.DataFrame({"a": 1 - P_FAIL, "b": P_FAIL}), MACHINES.state, {"positive": "fail", "forecast_col": "b"}),
    ],
)
def test_a_functions_probabilities_are_matched_to_the_class(client, output, labels, config):
    assert classify(lambda table: output, MACHINES.assign(state=labels), **config).metrics[AUC] == 1


@pytest.mark.parametrize(
    ("output", "labels", "positive"),
    [
        (np.c_[P_FAIL, 1 - P_FAIL], MACHINES.state, "fail"),
        (np.c_[P_FAIL, 1 - P_FAIL], [1, 1, 2, 2], 1),
        (pd.DataFrame({"0": P_FAIL, "1": 1 - P_FAIL}), [1, 1, 2, 2], 1),
        (1 - P_FAIL, [0, 0, 1, 1], 0),
        (pd.DataFrame({"ok": 1 - P_FAIL}), MACHINES.state, "fail"),
    ],
)
def test_a_probability_of_an_unknown_class_is_refused(client, output, labels, positive):
    with refused(client, "not clear which of the model's outputs"):
        classify(lambda table: output, MACHINES.assign(state=labels), positive=positive)


@pytest.mark.parametrize(
    ("labels", "config", "message"),
    [
        (MACHINES.state, {}, "The labels are 'fail', 'ok'"),
        (MACHINES.state, {"positive": "failed"}, "positive='failed' is not one of the labels"),
        (["fail", "faul", "ok", "ok"], {"positive": "fail"}, "the labels include 'fail', 'faul', 'ok'"),
    ],
)
def test_a_fault_in_the_labels_is_not_blamed_on_the_model(client, failures, labels, config, message):
    with refused(client, message):
        classify("models:/failures/1", MACHINES.assign(state=labels), **config)


def test_a_versions_backtest_is_found(client, features, backtest):
    def found():
        report = find_backtest(client, client.get_model_version("watched", 1))
        return report and pytest.approx(report.to_dict()["all"]["outOfSample"]["mae"])

    def off_by(error):
        return aheadscore.score(backtest.assign(yhat=backtest.y + error))

    info = register(LinearRegression().fit(*identity(["signal"])), "watched")
    assert found() is None
    aheadscore.log(off_by(1), run_id=info.run_id)
    assert found() == 1
    forecast("models:/watched/1", features)
    assert found() == 4
    latest = forecast("models:/watched/1", features[:3], config={"prefix": "later"})
    assert found() == 2
    client.delete_run(latest.run_id)
    assert found() == 4
    client.set_model_version_tag("watched", 1, "aheadscore.backtest", aheadscore.log(off_by(5)))
    assert found() == 5
    client.set_model_version_tag("watched", 1, "aheadscore.backtest", "yesterday")
    with pytest.raises(aheadscore.InputError, match="not the id of a run that holds a report"):
        found()
