"""The demo's pages as files and in a real MLflow server's preview, and MLflow's own comparison of its runs."""

import json
import shutil
from pathlib import Path
from urllib.parse import quote, urlencode

import pytest

import aheadscore
from tests.support.browser import open_tab
from tests.support.pages import HOSTILE, ramp, table
from tests.support.stores import mlflow_server, using_store

CURVE = "outOfSample/samplesAhead/mae"


@pytest.fixture(scope="module")
def server(demo, tmp_path_factory):
    """A server on a copy of the demo's store."""
    folder = tmp_path_factory.mktemp("server")
    with mlflow_server(folder, f"sqlite:///{shutil.copy(demo.folder / 'mlflow.db', folder)}") as running:
        yield running


@pytest.fixture(scope="module")
def client(server, tmp_path_factory):
    with using_store(tmp_path_factory.mktemp("client"), server.url) as connected:
        yield connected


@pytest.fixture(scope="module")
def runs(client):
    """The demo's runs: its backtests of the temperature models, and the last of each other kind."""
    found = client.search_runs([one.experiment_id for one in client.search_experiments()], order_by=["start_time"])
    scored = [run for run in found if CURVE in run.data.metrics]
    daily = [run for run in scored if "aheadscore.day" in run.data.tags]
    champion, challenger = (run for run in scored if "aheadscore.day" not in run.data.tags)
    return {
        "champion": champion,
        "challenger": challenger,
        "production": [run for run in daily if "champion" in run.data.tags["aheadscore.aliases"]][-1],
        "compared": [run for run in daily if "challenger" in run.data.tags["aheadscore.aliases"]][-1],
        "classifier": next(run for run in found if "outOfSample/all/AUC" in run.data.metrics),
        "fleet": [run for run in found if "aheadscore.fleet" in run.data.tags][-1],
    }


@pytest.fixture(scope="module")
def tab(browser):
    with open_tab(browser, width=1440) as opened:
        opened.page.set_default_timeout(120_000)
        yield opened


def visit(tab, server, route):
    """Go somewhere in MLflow without loading it again. The list of experiments takes the last view off the screen."""
    tab.page.goto(f"{server.url}/#/experiments")
    tab.page.get_by_text("aheadscore/rain").first.wait_for()
    tab.page.goto(f"{server.url}/#/{route}")


def preview(tab, server, run, artifact):
    visit(tab, server, f"experiments/{run.info.experiment_id}/runs/{run.info.run_id}/artifacts/{artifact}")
    frame = tab.page.frame_locator("iframe")
    frame.locator("footer").wait_for()
    return frame


@pytest.mark.parametrize(
    ("name", "artifact", "drawing"),
    [
        ("champion", "aheadscore/report.html", "#steps .plot .naive"),
        ("production", "aheadscore/report.html", "#extracts .plot .actual"),
        ("classifier", "aheadscore/report.html", "#classes .plot .main"),
        ("compared", "aheadscore/comparison.html", ".forest circle"),
        ("fleet", "fleet.html", ".model .plot .main"),
    ],
)
def test_a_page_is_the_same_as_a_file_and_in_the_preview(show, tab, server, client, runs, name, artifact, drawing):
    file = Path(client.download_artifacts(runs[name].info.run_id, artifact, "."))
    text = show(file.read_text(encoding="utf-8")).locator("main").text_content()

    frame = preview(tab, server, runs[name], artifact)
    assert frame.locator("main").text_content() == text
    assert frame.locator(drawing).first.is_visible()
    assert frame.locator("html").evaluate("page => page.scrollWidth <= innerWidth")
    assert tab.faults("blob:") == []


def test_names_are_text_in_a_preview_that_allows_scripts(tab, server, client):
    run = client.create_run(client.create_experiment("hostile"), run_name=HOSTILE[0])
    aheadscore.log(aheadscore.score(*ramp([1, 2], series=HOSTILE)), run.info.run_id)
    frame = preview(tab, server, run, "aheadscore/report.html")
    assert set(table(frame.locator("#series table"))) == set(HOSTILE)
    assert tab.dialogs == tab.faults("blob:") == []


def test_curves_overlay_across_models_and_between_backtest_and_production(tab, server, client, runs):
    chosen = [runs[name] for name in ("champion", "challenger", "production")]
    query = {
        "experiments": json.dumps(sorted({run.info.experiment_id for run in chosen})),
        "searchFilter": f"attributes.run_id IN {tuple(run.info.run_id for run in chosen)}",
        "compareRunsMode": "CHART",
    }
    visit(tab, server, f"compare-experiments/s?{urlencode(query, quote_via=quote)}")
    tab.page.get_by_placeholder("Search metric charts").fill(CURVE)
    chart = tab.page.locator(".js-plotly-plot", has=tab.page.locator(".scatterlayer .trace:nth-child(3) .js-line"))
    drawn = chart.evaluate("chart => chart.data.map(line => [line.name, line.x, line.y])")

    expected = {}
    for run in chosen:
        path = client.download_artifacts(run.info.run_id, "aheadscore/accuracy.json", ".")
        steps = json.loads(Path(path).read_text())["samplesAhead"]
        expected[run.info.run_name] = list(range(1, 49)), pytest.approx([step["outOfSample"]["mae"] for step in steps])
    assert {name: (x, y) for name, x, y in drawn} == expected
