"""Seeded random panels, against scikit-learn, against the definitions written as loops, and against themselves."""

import math

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pytest import approx
from sklearn import metrics as sk

from aheadscore import Report, compare, score
from tests.support.tables import assert_same_report, out, panel

SEEDS = range(6)
pytestmark = pytest.mark.filterwarnings("ignore::aheadscore.MissingForecastWarning")


def entries(report, joined, sample="outOfSample"):
    """Each entry of the report, with the rows that belong in it."""
    found = report.to_dict()
    step = joined["time"] - joined["origin"]
    yield found["all"][sample], joined
    for entry in found["samplesAhead"]:
        yield entry[sample], joined[step == int(entry["name"])]
    for entry, bounds in zip(found["bin"], report.bins, strict=True):
        yield entry[sample], joined[step.between(bounds.first, bounds.last)]


@pytest.mark.parametrize("seed", SEEDS)
def test_point_and_quantile_metrics_match_scikit_learn(seed, kernel):
    forecasts, actuals = panel(seed, gaps=0.1)
    forecasts = forecasts.assign(**{"0.2": forecasts["forecast"] - 1, "0.8": forecasts["forecast"] + 2})
    for ours, rows in entries(score(forecasts, actuals, bins=4), forecasts.merge(actuals)):
        actual, forecast = rows["actual"], rows["forecast"]
        assert ours["mae"] == approx(sk.mean_absolute_error(actual, forecast))
        assert ours["rmse"] == approx(sk.root_mean_squared_error(actual, forecast))
        assert ours["mape"] == approx(100 * sk.mean_absolute_percentage_error(actual, forecast))
        assert ours["pinball"] == approx(
            np.mean([sk.mean_pinball_loss(actual, rows[str(q)], alpha=q) for q in (0.2, 0.8)])
        )
        assert ours["coverage60"] == approx(actual.between(rows["0.2"], rows["0.8"]).mean())


@pytest.mark.parametrize("digits", [1, 2, 9])
@pytest.mark.parametrize("seed", range(2))
def test_classification_matches_scikit_learn(seed, digits, kernel):
    forecasts, actuals = panel(seed, series=12, horizon=4)
    rng = np.random.default_rng(seed)
    actuals["actual"] = rng.random(len(actuals)) < 0.4
    joined = forecasts.merge(actuals)
    joined["forecast"] = (0.3 * joined["actual"] + 0.7 * rng.random(len(joined))).round(digits)
    for ours, rows in entries(score(joined, task="classification", bins=[1, 3]), joined):
        actual, scores, predicted = rows["actual"], rows["forecast"], rows["forecast"] >= 0.5
        by_score = {
            "AUC": sk.roc_auc_score,
            "averagePrecision": sk.average_precision_score,
            "brier": sk.brier_score_loss,
            "logLoss": sk.log_loss,
        }
        by_class = {
            "accuracy": sk.accuracy_score,
            "precision": sk.precision_score,
            "recall": sk.recall_score,
            "f1": sk.f1_score,
        }
        cells = ("trueNegative", "falsePositive", "falseNegative", "truePositive")
        assert ours.pop("confusionMatrix") == dict(
            zip(cells, sk.confusion_matrix(actual, predicted).ravel(), strict=True)
        )
        assert ours == approx(
            {n: f(actual, scores) for n, f in by_score.items()} | {n: f(actual, predicted) for n, f in by_class.items()}
        )


@pytest.mark.parametrize("scale", ["history", "window"])
@pytest.mark.parametrize("seed", SEEDS)
def test_scaled_metrics_and_skill_match_their_definitions(seed, scale, kernel):
    season, train_end = 1 + seed, 33
    forecasts, actuals = panel(seed, gaps=0.25)
    known = actuals.set_index(["series", "time"])["actual"].to_dict()
    report = score(forecasts, actuals, season=season, scale=scale, train_end=train_end)
    for sample, rows in forecasts.groupby(np.where(forecasts["time"] <= train_end, "inSample", "outOfSample")):
        scaled, squared, own, naive = [], [], 0, 0
        for row in rows.merge(actuals).itertuples():
            times = set(forecasts.loc[forecasts["series"] == row.series, "time"])
            until = row.origin if sample == "outOfSample" else max(t for t in times if t <= train_end)
            usable = {
                t: y
                for (s, t), y in known.items()
                if s == row.series and (t in times if scale == "window" else t <= until)
            }
            gaps = np.array([y - usable[t - season] for t, y in usable.items() if t - season in usable])
            if len(gaps):
                scaled.append(abs(row.forecast - row.actual) / np.abs(gaps).mean())
                squared.append((row.forecast - row.actual) ** 2 / (gaps**2).mean())
            if (past := (row.series, row.time - season * math.ceil((row.time - row.origin) / season))) in known:
                own, naive = own + abs(row.forecast - row.actual), naive + abs(known[past] - row.actual)
        ours = report.to_dict()["all"][sample]
        assert (ours["mase"], ours["rmsse"], ours["skill"]) == approx(
            (np.mean(scaled), np.mean(squared) ** 0.5, 1 - own / naive)
        )


def untidy(seed):
    forecasts, actuals = panel(seed, series=9, gaps=0.15)
    forecasts.loc[forecasts.sample(frac=0.05, random_state=seed).index, "forecast"] = np.nan
    return pd.concat([forecasts, forecasts.sample(7, random_state=seed)]), pd.concat([actuals, actuals.head(3)])


@pytest.mark.parametrize("seed", SEEDS)
def test_row_order_changes_nothing(seed, kernel):
    forecasts, actuals = untidy(seed)
    expected = score(forecasts, actuals, season=3, train_end=32)
    assert sum(counts["duplicates"] for counts in expected.counts.values()) == 7
    for reordered in (forecasts.sample(frac=1, random_state=seed), forecasts.sort_values(["origin", "time"])):
        report = score(reordered, actuals.sample(frac=1, random_state=seed), season=3, train_end=32)
        assert_same_report(report, expected)
        pd.testing.assert_frame_equal(report.by_series(), expected.by_series())


@pytest.mark.parametrize("task", ["forecasting", "classification"])
@pytest.mark.parametrize("seed", SEEDS)
def test_series_scored_apart_and_stored_add_up_to_the_whole(seed, task):
    forecasts, actuals = untidy(seed)
    if task == "classification":
        forecasts["forecast"], actuals["actual"] = (forecasts["forecast"] % 1).round(seed + 1), actuals["actual"] > 0
    apart = [score(rows, actuals, task=task, bins=4) for _, rows in forecasts.groupby("series")]
    merged, whole = (
        Report.merge(Report.from_bytes(report.to_bytes()) for report in apart),
        score(forecasts, actuals, task=task, bins=4),
    )
    assert_same_report(merged, whole)
    assert (merged.notes, merged.settings) == (whole.notes, whole.settings)
    pd.testing.assert_frame_equal(merged.by_series(), whole.by_series())
    pd.testing.assert_frame_equal(merged.sum_tables.periods, whole.sum_tables.periods)


@pytest.mark.parametrize(
    "convert",
    [
        pa.Table.from_pandas,
        pl.from_pandas,
        lambda table: pl.from_pandas(table).with_columns(pl.col("series").cast(pl.Categorical)),
        lambda table: pa.concat_tables(
            [pa.Table.from_pandas(part) for part in (table[:0], table[:50], table[50:])], promote_options="permissive"
        ),
        lambda table: table.astype({"series": "category"}),
        lambda table: table.astype({"series": object, "time": "Int64"}),
        lambda table: table.set_index(["series", "time"]),
        lambda table: table.convert_dtypes(dtype_backend="pyarrow"),
    ],
)
@pytest.mark.parametrize("shuffled", [False, True])
def test_every_kind_of_table_gives_the_same_report(convert, shuffled):
    tables = [table.sample(frac=1, random_state=0) if shuffled else table for table in panel(1)]
    tables = [table.assign(series=table["series"] + " with a long name").reset_index(drop=True) for table in tables]
    before = [table.copy() for table in tables]
    report = score(*map(convert, tables))
    assert_same_report(report, score(*before))
    pd.testing.assert_frame_equal(report.by_series(), score(*before).by_series())
    assert all(table.equals(copy) for table, copy in zip(tables, before, strict=True))


def test_many_rows_of_two_id_columns_match_a_group_by():
    rng = np.random.default_rng(0)
    index = pd.MultiIndex.from_product(
        [[f"store number {i}" for i in range(30)], range(20), range(300)], names=["store", "item", "time"]
    )
    table = pd.DataFrame({"y": rng.random(len(index)), "yhat": 0.0}, index).reset_index()
    expected = table.groupby(["store", "item"])["y"].mean().to_numpy()
    for variant in (table, pl.from_pandas(table), table.sample(frac=1, random_state=0)):
        assert score(variant, series_col=["store", "item"]).by_series()["mae"].to_numpy() == approx(expected)


def test_a_huge_series_costs_a_tiny_one_no_precision():
    forecasts, actuals = panel(0, series=3)
    alone = score(forecasts, actuals).by_series()["mase"].to_numpy()
    sizes = {"s0": 1e140, "s1": 1e-140, "s2": 1}
    forecasts["forecast"] *= forecasts["series"].map(sizes)
    actuals["actual"] *= actuals["series"].map(sizes)
    assert score(forecasts, actuals).by_series()["mase"].to_numpy() == approx(alone, rel=1e-12)
    assert out(score(forecasts, actuals))["mase"] == approx(alone.mean())


@pytest.mark.parametrize("seed", SEEDS)
def test_a_comparison_is_of_the_rows_that_a_join_gives(seed, kernel):
    champion, actuals = panel(seed, origins=10, gaps=0.1)
    challenger = champion.assign(forecast=champion["forecast"] + 1).sample(frac=0.9 if seed else 1, random_state=seed)
    shared = champion.merge(challenger, on=["series", "origin", "time"]).merge(actuals)
    found = compare(champion, challenger, actuals)
    losses = [(shared[column] - shared["actual"]).abs().mean() for column in ("forecast_x", "forecast_y")]
    assert (found.rows, found.difference) == (len(shared), approx(losses[1] - losses[0]))
    assert (found.overall.origins, found.counts["championOnly"]) == (10, len(champion) - len(challenger))


def test_merged_days_draw_no_series_from_its_bad_days_alone():
    def day(time, errors):
        table = pd.DataFrame({"series": list("abcde"), "origin": time - 1, "time": time, "y": 0, "yhat": errors})
        return score(table, freq=1)

    merged = Report.merge([day(1, [9, 4, 3, 2, 1]), day(2, [0, 4, 3, 2, 1]), day(3, [9, 4, 3, 2, 1])])
    assert merged.sum_tables.extracts["id0"].value_counts().to_dict() == {"b": 3, "c": 3, "d": 3}


@pytest.mark.parametrize("own_actuals", [False, True])
def test_a_large_regular_backtest_matches_array_arithmetic(own_actuals):
    values = np.random.default_rng(0).normal(size=(90, 400)).cumsum(axis=1)
    series, origin, step = np.meshgrid(np.arange(90), np.arange(100, 350, 5), np.arange(1, 41), indexing="ij")
    errors = np.abs(values[series, origin] - values[series, origin + step])
    scales = np.abs(np.diff(values)).cumsum(axis=1)[series, origin - 1] / origin
    columns = {"series": series, "origin": origin, "time": origin + step, "yhat": values[series, origin]}
    columns |= {"y": values[series, origin + step]} if own_actuals else {}
    actuals = pd.DataFrame(
        {"series": np.arange(90).repeat(400), "time": np.tile(np.arange(400), 90), "y": values.ravel()}
    )
    report = score(pd.DataFrame({name: column.ravel() for name, column in columns.items()}), actuals)
    by_step = [entry["outOfSample"]["mase"] for entry in report.to_dict()["samplesAhead"]]
    assert by_step == approx((errors / scales).mean(axis=(0, 1)))
    assert report.by_series()["mae"].to_numpy() == approx(errors.mean(axis=(1, 2)))
    assert report.sum_tables.periods["loss"].to_numpy() == approx(
        np.bincount((origin + step).ravel(), errors.ravel())[101:]
    )
    assert out(report)["skill"] == approx(0)
