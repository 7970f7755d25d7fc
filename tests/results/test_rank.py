import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import aheadscore
from aheadscore import InputError, Metric, compare, rank, score
from tests.support.shop import IDS, MODELS, joined, shop
from tests.support.tables import assert_same_report

ALL = {"series_col": IDS, "forecast_col": MODELS}
COST = Metric(
    "cost",
    {"lost": lambda rows: np.maximum(-rows.error, 0) * rows["price"], "sold": lambda rows: rows.actual * rows["price"]},
    lambda sums: sums.total("lost") / sums.total("sold"),
    columns=["price"],
)
FILL_RATE = Metric(
    "fillRate",
    {"served": lambda rows: np.minimum(rows.forecast, rows.actual), "demand": lambda rows: rows.actual},
    lambda sums: sums.total("served") / sums.total("demand"),
    direction="higher",
)


def errors(rows):
    return rows[MODELS].sub(rows["actual"], axis=0).abs()


def test_the_table_equals_pandas():
    backtest, sales = shop(0)
    rows = joined(backtest, sales)
    wape = (100 * errors(rows).sum() / rows["actual"].sum()).sort_values()
    wins = errors(rows).groupby([rows[name] for name in IDS]).sum().idxmin(axis=1).value_counts(normalize=True)
    board = rank(backtest, sales, "wape", baseline="naive", **ALL)
    table = board.to_frame()
    assert list(table.columns) == ["model", "rank", "value", "tied", "p_value", "win_share", "skill"]
    assert (table["model"].tolist(), table["rank"].tolist()) == (wape.index.tolist(), [1, 2, 3])
    assert table["value"].tolist() == approx(wape.tolist())
    assert table["skill"].tolist() == approx((1 - wape / wape["naive"]).tolist())
    assert table["win_share"].tolist() == approx(wins.reindex(wape.index, fill_value=0).tolist())
    assert (table["tied"][0], table["tied"][2]) == (True, False)
    assert json.loads(json.dumps(board.to_dict(), allow_nan=False))["models"][0]["model"] == board.best
    assert_same_report(board["ets"], score(backtest, sales, series_col=IDS, forecast_col="ets"))


@pytest.mark.parametrize(
    "metric",
    ["mae", "rmse", "mape", "mase", "wape", "skill", COST, FILL_RATE],
    ids=lambda metric: getattr(metric, "name", metric),
)
@pytest.mark.parametrize("seed", range(2))
def test_two_models_rank_as_compare_says(seed, metric):
    backtest, sales = shop(seed)
    rival, options = MODELS[1 + seed], {"series_col": IDS, "weight_col": "price" if seed else None}
    board = rank(backtest, sales, metric, forecast_col=["gbm", rival], **options)
    found = compare(backtest, None, sales, metric, champion_col=rival, challenger_col="gbm", **options)
    table = board.to_frame().set_index("model")
    assert table["value"]["gbm"] == approx(found.overall.challenger) == board["gbm"][board.metric]
    assert table["p_value"].iloc[1] == approx(found.p_value)
    assert found.verdict == ("undecided" if table["tied"].all() else "better" if board.best == "gbm" else "worse")
    assert found.interval[0] < found.difference < found.interval[1]


def test_a_users_ratio_is_tested_by_its_row_loss():
    tables, columns = shop(0), {"champion_col": "naive", "challenger_col": "gbm", "series_col": IDS}
    ratio = compare(tables[0], None, tables[1], COST, **columns)
    mean = compare(tables[0], None, tables[1], Metric("lost", {"lost": COST.terms["lost"]}, columns="price"), **columns)
    assert (ratio.verdict, ratio.p_value) == ("better", approx(mean.p_value))
    served = compare(tables[0], None, tables[1], "fillRate", metrics=[FILL_RATE], **columns)
    assert served.verdict == "better" and served.difference > 0


def test_only_shared_rows_count_in_columns_and_in_tables():
    backtest, sales = shop(0)
    rows = joined(backtest, sales)
    hard = errors(rows)["naive"] > 4
    backtest["naive"] = backtest["naive"].mask(hard)
    tables = {
        name: backtest[[*IDS, "origin", "time", name]].dropna().sample(frac=1, random_state=0) for name in MODELS[::-1]
    }
    tables["gbm"] = pd.concat([tables["gbm"], tables["gbm"][:3]]).merge(backtest[[*IDS, "time", "promo"]])
    for board in (rank(backtest, sales, by="promo", **ALL), rank(tables, sales, by="promo", series_col=IDS)):
        assert board.to_frame().set_index("model")["value"].to_dict() == approx(errors(rows)[~hard].mean().to_dict())
        assert board.missing == approx({"gbm": 0, "ets": 0, "naive": hard.mean()})
        assert board["ets"].by("promo")["rows"].tolist() == rows[~hard].groupby("promo").size().tolist()
        assert f"{hard.mean():.0%}" in str(board)


def test_a_model_that_lacks_most_rows_is_named_with_the_way_round():
    backtest, sales = shop(0)
    with pytest.warns(aheadscore.MissingForecastWarning, match=r"'ets' has no forecast for 67%.*=\['gbm', 'naive'\]"):
        rank(backtest.assign(ets=backtest["ets"].where(backtest["store"] == "s0")), sales, **ALL)
    with pytest.raises(InputError, match=r"share no rows.*'ets' lacks 100%.*forecast_col=\['gbm', 'naive'\]"):
        rank(backtest.assign(ets=np.nan), sales, **ALL)


def test_each_segment_bin_and_level_has_its_own_ranking():
    backtest, sales = shop(0)
    bolt = backtest["item"] % 2 == 1
    backtest.loc[bolt, ["gbm", "naive"]] = backtest.loc[bolt, ["naive", "gbm"]].to_numpy()
    board, rows = rank(backtest, sales, by="brand", bins=2, hierarchy=[[]], **ALL), joined(backtest, sales)
    for brand, own in board.by("brand").groupby("brand"):
        alone = rank(rows[rows["brand"] == brand], sales, **ALL).to_frame()
        pd.testing.assert_frame_equal(own[alone.columns].reset_index(drop=True), alone)
    far = board.by("bin").query("bin == 'S+3:S+4'").set_index("model")["value"]
    assert far.to_dict() == approx(errors(rows[rows["step"] > 2]).mean().to_dict())
    totals = rows.groupby(["origin", "time"], as_index=False)[[*MODELS, "actual"]].sum()
    total = board.by("level").query("level == 'total'")
    assert total[["model", "value", "p_value"]].fillna(0).values.tolist() == [
        [name, approx(value), approx(p)]
        for name, value, p in rank(totals).to_frame()[["model", "value", "p_value"]].fillna(0).values
    ]
    assert board.winners("brand").items() <= set(
        board.by("brand").query("rank == 1")[["brand", "model"]].itertuples(index=False)
    )


def test_with_one_origin_there_is_no_tied_set():
    board = rank(*shop(0, origins=1), **ALL)
    assert board.to_frame()["tied"].tolist() == [None] * 3 and "no test" in board.summary


def test_equal_models_share_a_rank():
    backtest, sales = shop(0)
    table = rank(backtest.assign(ets=backtest["gbm"]), sales, **ALL).to_frame()
    assert table[["rank", "tied", "win_share"]].values.tolist() == [[1, True, 0.5], [1, True, 0.5], [3, False, 0]]


@pytest.mark.slow
def test_one_of_ten_equal_models_is_nearly_always_tied():
    origin, step = np.indices((20, 3)).reshape(2, -1)
    table = pd.DataFrame({"origin": 3 * origin, "time": 3 * origin + step + 1, "y": 0.0})
    tied = 0
    for seed in range(30):
        noise = np.random.default_rng(seed).normal(size=(10, len(table)))
        tied += len(
            rank(table.assign(**{f"m{n}": own for n, own in enumerate(noise)}), metric="mae", metrics="mae").tied
        )
    assert tied >= 0.9 * 300


def test_values_match_utilsforecast():
    from utilsforecast.losses import rmse

    rows = joined(*shop(0)).query("store == 's0' and item == 3").assign(unique_id=0, y=lambda rows: rows["actual"])
    ours = rank(rows, metric="rmse", actual_col="y", **ALL).to_frame().set_index("model")["value"]
    assert ours.to_dict() == approx(rmse(rows, MODELS)[MODELS].iloc[0].to_dict())


def test_pinball_is_over_the_quantiles_that_all_models_have():
    rows = joined(*shop(0))[[*IDS, "origin", "time", "actual", "gbm", "ets"]]
    table = rows.assign(
        **{f"{m}-q-{q}": rows[m] + q / 50 for m, levels in (("gbm", (10, 90)), ("ets", (90,))) for q in levels}
    )
    board = rank(table, metric="pinball", series_col=IDS)
    alone = score(table.drop(columns="gbm-q-10"), series_col=IDS, forecast_col="gbm")
    assert board.to_frame().set_index("model")["value"]["gbm"] == approx(alone["pinball"]) == board["gbm"]["pinball"]


def test_ten_published_price_forecasts_rank_as_in_pandas(reference):
    prices = pd.read_parquet(reference / "replay" / "epf_NP.parquet")
    forecasts = prices.drop(columns=["series", "time", "actual"]).astype(float)
    expected = forecasts.sub(prices["actual"].astype(float), axis=0).abs().mean().sort_values()
    board = rank(prices, steps="day-ahead")
    assert (board.models, board.to_frame()["value"].tolist()) == (expected.index.tolist(), approx(expected.tolist()))
    assert board[board.best].by("step")["step"].tolist() == list(range(1, 25))


def test_mistakes_are_named(monkeypatch):
    tables = shop(0)
    with pytest.raises(InputError, match="baseline='naiv' is not one of the models.*Did you mean 'naive'"):
        rank(*tables, baseline="naiv", **ALL)
    with pytest.raises(InputError, match="cannot be compared by metric='bias'"):
        rank(*tables, metric="bias", **ALL)
    with pytest.raises(InputError, match="No forecast is out-of-sample"):
        rank(*tables, train_end="2025-01-01", **ALL)
    with pytest.raises(InputError, match="Rank again with by='brand'"):
        rank(*tables, **ALL).by("brand")
    monkeypatch.setattr("aheadscore.table.input.MAX_MODELS", 2)
    with pytest.raises(InputError, match="3 models.*limit of 2"):
        rank(*tables, **ALL)
