"""Each kind of finding reads the same in the terminal, the JSON, the page and the run."""

import html
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import aheadscore
from tests.results.test_gate import BOTH, FAULTS, backtest, scaled, sparse, with_intervals
from tests.support.fleet import register
from tests.support.runs import artifact_json
from tests.support.stores import using_store

ROOT = Path(__file__).parents[2]
TABLE = backtest()
STEP, BOLT = (TABLE["time"] - TABLE["origin"]).dt.days, TABLE["brand"] == "bolt"
CLASSES = TABLE.assign(actual=(TABLE["actual"] > 130) * 1, new=np.linspace(0, 0.4, len(TABLE)))


def report(table, **options):
    return aheadscore.score(table, forecast_col="new", ignore_cols="old", **options)


def board(table, **options):
    return aheadscore.rank(table, forecast_col=["old", "new"], **options)


def comparison(table, **options):
    return aheadscore.compare(table, **BOTH, **options)


def results():
    yield report(TABLE.assign(new=TABLE["actual"] * 0.8, actual=TABLE["actual"].mask(TABLE["series"] == 9)))
    yield report(scaled(TABLE, np.where(STEP > 5, 80, 1)), bins=5)
    yield report(scaled(TABLE, np.where(BOLT, 200, 1) * np.where(TABLE["origin"] == "2024-03-04", 9, 1)), by="brand")
    yield report(scaled(TABLE, np.where(TABLE["series"] < 3, 23, 1)))
    yield report(with_intervals(TABLE, new=-0.01).assign(new=TABLE["new"].mask(TABLE["series"] == 9)))
    yield report(TABLE[:14], train_end="2025-01-01")
    yield report(TABLE[:7])
    yield report(TABLE.assign(actual=np.nan))
    yield report(sparse(TABLE))
    yield report(CLASSES)
    yield report(CLASSES, task="classification")
    yield report(CLASSES.assign(actual=0), task="classification")
    yield board(scaled(TABLE, np.where(BOLT, 4, 1)), by="brand")
    yield board(sparse(TABLE))
    yield board(
        TABLE[TABLE["origin"] > "2024-02-01"],
        actuals=TABLE[["series", "time", "actual"]],
        metric="wrmsse",
        hierarchy=[[]],
    )
    yield comparison(scaled(TABLE, 2))
    yield comparison(TABLE.assign(new=TABLE["new"].mask(TABLE.index % 50 == 0)))
    yield comparison(scaled(TABLE, np.where(BOLT, 4, 1)).assign(price=10 - 9 * BOLT), by="brand", weight_col="price")
    yield comparison(scaled(TABLE, np.where(BOLT, 4, 1))[TABLE["origin"] < "2024-01-10"], by="brand")
    for spoil, flags in FAULTS.values():
        yield comparison(spoil(TABLE), **({flags[0].removeprefix("--"): flags[1]} if flags else {}))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::aheadscore.errors.MissingForecastWarning")
def test_every_kind_of_finding_is_in_every_output(tmp_path):
    kinds = set()
    with using_store(tmp_path) as client:
        for result in results():
            run_id, name = aheadscore.log(result, html=False), type(result).__name__.lower()
            stored = artifact_json(run_id, "details.json" if name == "report" else f"{name}.json")["findings"]
            description = html.unescape(client.get_run(run_id).data.tags["mlflow.note.content"]).replace("\\", "")
            page = html.unescape(aheadscore.to_html(result))
            assert stored == json.loads(json.dumps([finding.to_dict() for finding in result.findings]))
            assert re.findall(r'data-kind="([\w-]+)"', page) == [finding.kind for finding in result.findings]
            for finding in result.findings:
                assert finding.text in str(result) and finding.text in page, finding
                assert finding.text.replace("`", "") in description.replace("`", ""), finding
            assert ('class="verdict good"' in page) <= (not any(finding.warning for finding in result.findings))
            kinds |= {finding.kind for finding in result.findings}
    assert kinds >= {
        *("bias", "bin", "concentration", "crossed", "few-rows", "growth", "in-sample", "interval", "losing-series"),
        *("naive", "no-actual", "no-baseline", "no-demand", "nothing-scored", "peak", "reach", "segment", "series"),
        *("skipped", "task", "chance", "threshold", "accuracy", "one-class", "upset", "sparse", "metric", "tie"),
        *("few-skipped", "small-segment", "unsure-segment"),
    }


@pytest.mark.slow
@pytest.mark.parametrize("language", ["bash", "py"])
def test_the_recipes_move_the_alias_only_past_the_gate(tmp_path, language):
    section = (ROOT / "docs/compare.md").read_text().partition("### Moving the alias")[2]
    recipe = re.search(rf"```{language}\n(.*?)```", section, re.DOTALL)[1]
    command = ["bash", "-c", recipe] if language == "bash" else [sys.executable, "-c", f"{recipe}promote.function('2')"]
    with using_store(tmp_path) as client:
        register(client, "sales", "champion")
        register(client, "sales")
        TABLE[["series", "time", "actual"]].to_parquet("sales.parquet")
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        environment = os.environ | {"PATH": path, "VERSION": "2", "AIRFLOW_HOME": str(tmp_path)}
        for factor, champion in ((4, 1), (1, 2)):
            for name, model in (("champion", "old"), ("challenger", "new")):
                own = scaled(TABLE, factor)[["series", "origin", "time", "brand", model]]
                own.rename(columns={model: "forecast"}).to_parquet(f"{name}.parquet")
            done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
            assert (done.returncode == 0) == (champion == 2) and ("Gate missed" in done.stderr) == (champion == 1)
            assert int(client.get_model_version_by_alias("sales", "champion").version) == champion
