import mlflow
import pytest

import aheadscore
from tests.support.runs import refused

MAE = "outOfSample/all/mae"
COLUMNS = {"targets": "y", "predictions": "yhat"}


@pytest.fixture
def large(spark):
    """The first 10,000 rows, which are all that MLflow keeps, have no error."""
    return spark.range(20_000).selectExpr("id as time", "0D as y", "if(id < 10000, 0D, 6D) as yhat")


def test_a_frame_that_mlflow_cut_short_is_refused(client, large):
    with refused(client, r"only the first 10,000 rows.*aheadscore\.dataset"):
        mlflow.models.evaluate(data=large, model_type="forecaster", **COLUMNS)


def test_a_dataset_scores_the_whole_frame(client, large):
    assert mlflow.models.evaluate(data=aheadscore.dataset(large, **COLUMNS), model_type="forecaster").metrics[MAE] == 3
    features = aheadscore.dataset(large.withColumnRenamed("yhat", "signal"), targets="y")
    assert mlflow.models.evaluate(lambda table: table.signal, features, model_type="forecaster").metrics[MAE] == 3


def test_a_small_frame_is_scored_unless_it_lost_its_time_zone(client, spark):
    small = spark.range(5).selectExpr("id as time", "0D as y", "2D as yhat")
    assert mlflow.models.evaluate(data=small, model_type="forecaster", **COLUMNS).metrics[MAE] == 2
    dated = small.selectExpr("timestamp_seconds(3600 * time) as time", "y", "yhat")
    with refused(client, "drops the time zone"):
        mlflow.models.evaluate(data=dated, model_type="forecaster", **COLUMNS)
