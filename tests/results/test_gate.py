"""The gate and the findings, on backtests whose faults are put in by hand."""

import html
import json

import mlflow
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import aheadscore
from aheadscore.cli import main
from tests.support.stores import using_store

BOTH = {"champion_col": "old", "challenger_col": "new"}


def backtest(origins=20, series=10, seed=0):
    """Weekly forecasts of 7 days. The challenger has half the error. Two series in ten are of the brand `bolt`."""
    rng = np.random.default_rng(seed)
    item, week, step = np.indices((series, origins, 7)).reshape(3, -1)
    origin = pd.Timestamp("2024-01-01") + pd.to_timedelta(7 * week, "D")
    table = pd.DataFrame({"series": item, "origin": origin, "time": origin + pd.to_timedelta(step + 1, "D")})
    actual, noise = rng.normal(100, 20, len(item)), rng.normal(size=(2, len(item)))
    brand = np.where(item % 10 < 2, "bolt", "acme")
    return table.assign(brand=brand, actual=actual, old=actual + 2 * noise[0], new=actual + noise[1])


def scaled(table, factor, model="new"):
    return table.assign(**{model: table["actual"] + factor * (table[model] - table["actual"])})


def with_intervals(table, **widths):
    ends = (("lo", -1), ("hi", 1))
    return table.assign(**{f"{m}-{end}-80": table[m] + sign * w for m, w in widths.items() for end, sign in ends})


def sparse(table):
    return table.assign(actual=np.random.default_rng(0).poisson(0.3, len(table)), old=0.3, new=0.0)


FAULTS = {
    "skipped": (lambda table: table.assign(new=table["new"].mask(table["series"] == 9)), []),
    "segment": (lambda table: scaled(table, np.where(table["brand"] == "bolt", 4, 1)), ["--by", "brand"]),
    "interval": (lambda table: with_intervals(table, old=2.56, new=0.001), []),
    "no-demand": (sparse, ["--metric", "mae"]),
}


@pytest.mark.parametrize("allowed", [False, True])
@pytest.mark.parametrize("kind", FAULTS)
def test_every_output_agrees_on_each_finding(kind, allowed, tmp_path, monkeypatch, capsys):
    def run(*flags):
        with pytest.raises(SystemExit) as stop:
            main([*command, *flags])
        return stop.value.code, capsys.readouterr().out

    spoil, flags = FAULTS[kind]
    monkeypatch.chdir(tmp_path)
    spoil(backtest()).to_parquet("rows.parquet")
    command = ["compare", "rows.parquet", "--champion-col", "old", "--challenger-col", "new", *flags]
    command += ["--allow", kind] if allowed else []
    (code, terminal), (json_code, as_json) = run("--html", "page.html"), run("--json")
    document, page = json.loads(as_json), html.unescape((tmp_path / "page.html").read_text())
    (finding,) = document["findings"]
    assert (document["verdict"], finding["kind"], finding["warning"]) == ("better", kind, not allowed)
    assert code == json_code == int(not allowed) == int(not document["gate"]["passed"])
    assert f'class="verdict {"good" if allowed else "mixed"}"' in page
    for text in (terminal, page):
        assert finding["text"] in text and ("Gate passed" if allowed else "Gate missed") in text


@pytest.mark.slow
def test_a_runs_description_has_the_same_findings(tmp_path):
    for kind, (spoil, flags) in FAULTS.items():
        options = {flags[0].removeprefix("--"): flags[1]} if flags else {}
        result = aheadscore.compare(spoil(backtest()), **BOTH, **options)
        with using_store(tmp_path), mlflow.start_run() as run:
            aheadscore.log(result)
            description = mlflow.get_run(run.info.run_id).data.tags["mlflow.note.content"]
        assert f"Warning ({kind}): {result.findings[0].text}" in description and "Gate missed" in description


def test_the_bound_is_that_of_the_ratio_of_the_losses():
    table = scaled(backtest(origins=8, series=1), 2.4)
    old, new = (table[model].sub(table["actual"]).abs().groupby(table["origin"]).sum() for model in ("old", "new"))
    ratio = new.sum() / old.sum()
    bound = 100 * (ratio + stats.t.ppf(0.8, 7) * stats.sem(new - ratio * old) / old.mean() - 1)
    near = (aheadscore.compare(table, **BOTH, require="not-worse", margin=bound + nudge) for nudge in (-0.01, 0.01))
    assert [(result.verdict, result.passed) for result in near] == [("undecided", False), ("undecided", True)]


def test_a_level_can_stop_a_challenger_that_is_better_on_every_series():
    table = backtest()
    result = aheadscore.compare(table.assign(new=table["actual"] + 1.2), **BOTH, hierarchy=[[]])
    assert (result.verdict, result.passed) == ("better", False)
    assert result.by("level").set_index("name")["challenger"]["total"] == pytest.approx(12)


def test_a_segment_counts_by_its_weight():
    table = FAULTS["segment"][0](backtest())
    table["price"] = np.where(table["brand"] == "bolt", 1, 10)
    result = aheadscore.compare(table, **BOTH, by="brand", weight_col="price")
    assert (result.passed, [finding.kind for finding in result.findings]) == (True, ["small-segment"])
    assert "weighted by 'price'" in str(result)


def test_a_light_segment_counts_by_its_share_of_the_champions_error():
    table = backtest(series=20).assign(brand=lambda rows: np.where(rows["series"] == 0, "bolt", "acme"))
    in_bolt = table["brand"] == "bolt"
    table = scaled(scaled(table, np.where(in_bolt, 5, 1), "old"), np.where(in_bolt, 20, 1))
    errors = (table["old"] - table["actual"]).abs()
    finding = aheadscore.compare(table, **BOTH, by="brand").findings[0]
    assert finding.kind == "segment"
    assert f"({errors[in_bolt].sum() / errors.sum():.0%} of the champion's error)" in finding.text


def test_sparse_actuals_are_compared_by_rmse():
    table = sparse(backtest())
    result, board = aheadscore.compare(table, **BOTH), aheadscore.rank(table, forecast_col=["old", "new"])
    assert (result.metric, result.verdict, board.metric, board.best) == ("rmse", "worse", "rmse", "old")
    assert result.overall.challenger == pytest.approx(np.sqrt(np.mean(table["actual"] ** 2)))
    assert f"{(table['actual'] == 0).mean():.0%} of the actuals are 0" in str(board)


@pytest.mark.parametrize("wrong", [{"require": "best"}, {"allow": ["segments"]}, {"margin": -1}])
def test_a_gate_that_makes_no_sense_is_refused(wrong):
    with pytest.raises(aheadscore.InputError, match=next(iter(wrong))):
        aheadscore.compare(backtest(), **BOTH, **wrong)


def test_of_120_brands_only_the_real_loss_is_named():
    table = scaled(backtest(origins=60, series=120), 1.9)
    table["brand"] = table["series"].where(table["series"] > 0)
    board = aheadscore.rank(
        scaled(table, np.where(table["series"] == 0, 4, 1)), forecast_col=["old", "new"], by="brand"
    )
    assert {brand: model for brand, model in board.winners("brand").items() if model == "old"} == {None: "old"}
    assert "best in 1 of 120: “(empty)”" in aheadscore.to_html(board)
    assert len(json.loads(json.dumps(board.to_dict(), allow_nan=False))["by"]["brand"]) == 240


def test_wrmsse_orders_without_a_test():
    table, options = backtest(), {"hierarchy": [[]], "season": 1}
    actuals, table = table[["series", "time", "actual"]], table[table["origin"] > "2024-02-01"]
    table = table.assign(new=table["actual"] + 1.9)  # better on each series, and far worse on their sum
    board = aheadscore.rank(table, actuals, "wrmsse", forecast_col=["old", "new"], **options)
    alone = [aheadscore.score(table, actuals, forecast_col=model, **options)["wrmsse"] for model in ("old", "new")]
    assert (board.models, board.tied, board.to_frame()["value"].tolist()) == (
        ["old", "new"],
        None,
        pytest.approx(alone),
    )
    assert "2 models by WRMSSE" in aheadscore.to_html(board)


def test_true_intervals_for_counts_are_not_too_wide():
    table = sparse(backtest())[["series", "origin", "time", "actual"]].assign(forecast=0.3)
    true, wide = (aheadscore.score(table.assign(**{"0.1": low, "0.9": high})) for low, high in ((0, 1), (-5, 9)))
    assert true["coverage80"] > 0.9 and "interval" not in [finding.kind for finding in true.findings]
    assert "too wide" in str(aheadscore.Report.from_bytes(wide.to_bytes()))


def test_the_worst_stretch_is_drawn_at_the_worst_step():
    origin, step = np.indices((700, 14)).reshape(2, -1)
    error = np.where((origin // 30 == 2) & (step == 9), 50.0, 1.0)
    table = pd.DataFrame({"origin": origin, "time": origin + step + 1, "actual": 0.0, "forecast": error})
    assert (aheadscore.score(table).sum_tables.extracts["forecast"] == 50).sum() == 30


def test_empty_intervals_count_as_skipped():
    table = with_intervals(backtest(), old=2.56, new=1.28)
    assert aheadscore.compare(table, **BOTH).passed
    for emptied, share in ((table["series"] >= 0, "100%"), (table["series"] < 3, "30%")):
        result = aheadscore.compare(table.assign(**{"new-hi-80": table["new-hi-80"].mask(emptied)}), **BOTH)
        assert result.missed == [f"the challenger lacks {share} of the champion's 80% intervals (skipped)"]


@pytest.mark.parametrize("two_tables", [False, True])
def test_skipped_rows_count_by_their_weight(two_tables):
    table = backtest(series=50)
    table = table.assign(value=np.where(table["series"] == 0, 49, 1), new=table["new"].mask(table["series"] == 0))
    tables = (table.drop(columns="new"), table.drop(columns="old").dropna()) if two_tables else (table,)
    assert aheadscore.compare(*tables, **BOTH, ignore_cols="value").passed
    result = aheadscore.compare(*tables, **BOTH, weight_col="value")
    assert result.missed == ["the challenger lacks 50% of the champion's rows by weight (skipped)"]


def test_a_classifier_that_is_stuck_at_zero_does_not_pass():
    table, rng = backtest().drop(columns=["old", "new"]), np.random.default_rng(1)
    chance = rng.beta(1, 5, len(table))
    table = table.assign(actual=(rng.random(len(table)) < chance) * 1, old=chance, new=0.0)
    options = {"task": "classification", "threshold": 0.15}
    result = aheadscore.compare(table, **BOTH, **options)
    assert (result.metric, result.verdict) == ("brier", "worse")
    assert result.overall.challenger == pytest.approx(table["actual"].mean())
    assert aheadscore.rank(table, **options).best == "old"
    for champion in (chance, (chance > 0.15) * 1):
        result = aheadscore.compare(table.assign(old=champion), metric="errorRate", **BOTH, **options)
        assert result.verdict == "better" and [one.kind for one in result.findings if one.warning] == ["no-demand"]
