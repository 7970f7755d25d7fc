"""The pages of an MLflow store, and a walk through them in a browser."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from types import SimpleNamespace

import mlflow
import numpy as np
import pandas as pd
import pytest
import requests

import aheadscore
from aheadscore.daily import job
from aheadscore.daily.config import load_config
from aheadscore.ui.store import store_pages
from tests.pages.conftest import LAYOUT_FAULTS, browser  # noqa: F401
from tests.support.browser import open_tab
from tests.support.fleet import current_runs, register, write_config
from tests.support.live import Visit, chain, serving, watch_sales
from tests.support.pages import HOSTILE, drawn, table
from tests.support.stores import using_store

WEEK = {"model": "sales", "from": "2024-02-05", "to": "2024-02-11"}
IDS = ["store", "item"]


def expected(rows, forecast="forecast"):
    return len(rows), pytest.approx((rows[forecast] - rows["actual"]).abs().mean(), rel=0.006)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    with using_store(folder) as client, serving(store_pages()) as pages:
        rows, config = watch_sales(client, folder)
        served = rows[rows.model_version == np.where(rows.origin <= "2024-02-05", 1, 2)]
        yield SimpleNamespace(client=client, pages=pages, rows=rows, served=served, config=config)


def watch_another(store, folder, name, actuals, rows, days=(date(2024, 1, 29), date(2024, 1, 31)), **entry):
    if not store.client.search_registered_models(f"name = '{name}'"):
        register(store.client, name, "champion", created="2024-01-01")
    entry = {"forecasts": "forecasts.parquet", "actuals": "actuals.parquet", "options": {"series_col": IDS}} | entry
    path = write_config(folder, rows.drop(columns=["actual", "step"]), actuals, models={name: entry}, lookback=0)
    job.run(load_config(path), *days)


def test_a_model_opens_on_what_was_served_with_its_alert_and_its_versions(store):
    first_page = store.pages.open()
    assert first_page.table("models")["sales"]["State"] == "Alert"
    visit = first_page.click("sales")
    assert visit.figures() == expected(store.served)
    assert "Open since 2024-02-08" in visit.text and "Version 2 first scored on 2024-02-04" in visit.text
    assert "Served from 2024-02-07 to 2024-02-08: versions 1 and 2" in visit.text
    assert visit.click("version 1").figures() == expected(store.rows.query("model_version == 1"))
    assert visit.click("Show those days").figures() == expected(
        store.rows.query("model_version == 2 and time >= '2024-02-08'")
    )


def test_a_span_stands_beside_the_span_before_it_under_the_same_filters(store):
    visit, rows = store.pages.open(WEEK).click("Dovetail"), store.served.query("brand == 'Dovetail'")
    now, before = rows.query("time >= '2024-02-05'"), rows.query("time < '2024-02-05'")
    assert visit.figures() == expected(now) == visit.figures("2024-02-05 to 2024-02-11", "before")
    assert visit.figures("2024-01-29 to 2024-02-04", "before") == expected(before)
    errors = [(own.forecast - own.actual).abs().mean() for own in (before, now)]
    assert "MAE rose from {:.2f} to {:.2f}".format(*errors) in visit.text
    assert visit.click("2024-02-09").figures() == expected(rows[rows.time == "2024-02-09"])


def test_a_span_over_the_limit_comes_from_the_sums_and_the_first_view_stays_under_it(store, monkeypatch):
    monkeypatch.setattr("aheadscore.ui.model.MOST_ROWS", 200)
    visit = store.pages.open(WEEK)
    assert "the limit is 200" in visit.text and "stored sums" in visit.text and "Dovetail" not in visit.links()
    assert visit.figures() == expected(store.served.query("time >= '2024-02-05'"))
    assert "stored sums" not in visit.click("2024-02-09").text
    assert "cannot be narrowed. Take the filters off" in store.pages.open(WEEK | {"is.brand": "Acme"}).text
    assert store.pages.open(model="sales").figures() == expected(store.served.query("time >= '2024-02-10'"))


def test_a_day_that_is_scored_again_or_loses_its_rows_is_never_shown_from_memory(store, tmp_path):
    rows, sales = chain(days=3, horizon=1, every=1)
    watch_another(store, tmp_path, "revised", sales, rows)
    assert store.pages.open(model="revised").figures() == expected(rows)

    rows.loc[rows.time == "2024-01-31", "actual"] += 100
    sales.loc[sales.time == "2024-01-31", "actual"] += 100
    watch_another(store, tmp_path, "revised", sales, rows)
    visit = store.pages.open(model="revised")
    assert visit.figures() == expected(rows) and "stored sums" not in visit.text

    watch_another(store, tmp_path, "revised", sales, rows, days=[date(2024, 1, 31)], keep_rows=1)
    visit = store.pages.open(model="revised")
    assert "2 of these days kept no rows" in visit.text and visit.figures() == expected(rows)
    assert "Rows as CSV" not in visit.links()


def test_a_models_upper_levels_come_from_its_sums_and_its_series_from_its_rows(store, tmp_path):
    rows, sales = chain(days=3, horizon=1, every=1)
    watch_another(store, tmp_path, "levels", sales, rows, options={"series_col": IDS, "hierarchy": ["total"]})
    visit = store.pages.open(model="levels")
    assert visit.figures("total", "levels") == expected(rows.groupby("time")[["forecast", "actual"]].sum())
    assert visit.click("north / 005").figures() == expected(rows.query("store == 'north' and item == '005'"))


def test_an_alert_that_has_ended_shows_in_the_spans_that_it_touched(store, tmp_path):
    rows, sales = chain(days=5, horizon=1, every=1)
    rows.loc[rows.time == "2024-01-30", "forecast"] += 50
    days, limits = (date(2024, 1, 29), date(2024, 2, 2)), {"limits": [{"metric": "mae", "max": 15}]}
    watch_another(store, tmp_path, "mended", sales, rows, days, alerts=limits)
    visit = store.pages.open(model="mended")
    assert "Resolved on 2024-01-31" in visit.text and "Mute" not in visit.text
    assert "Resolved" not in store.pages.open({"model": "mended", "from": "2024-02-01"}).text


def test_a_model_that_failed_before_its_first_run_says_why(store, tmp_path):
    rows, sales = chain(days=3)
    watch_another(store, tmp_path, "broken", sales, rows, forecasts="absent.csv")
    visit = store.pages.open().click("broken")
    assert "failed" in visit.text and "absent.csv" in visit.text and "has no runs" in visit.text


def test_only_these_pages_can_mute(store):
    form = {"until": "2024-02-20", "reason": HOSTILE[0]}

    def post(headers, form=form):
        return Visit(requests.post(store.pages.url, form, params=WEEK, headers=headers))

    ours = {"Origin": store.pages.url.rstrip("/")}
    for foreign in ({}, {"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}, ours | {"Sec-Fetch-Site": "same-site"}):
        assert post(foreign).response.status_code == 403
    assert "is not a day" in post(ours, {}).text and "already run" in post(ours, {"until": "2024-01-01"}).text
    assert "Muted" not in store.pages.open().text
    for visit in (post(ours), store.pages.open()):
        assert f"Muted until 2024-02-20: {HOSTILE[0]}" in visit.text and "<script" not in visit.response.text


def test_evaluated_runs_open_with_their_prefix_their_models_or_their_sums(store):
    rows, sales = chain(days=14)
    rows["other"] = rows.forecast + 7
    forecasts, options = rows.drop(columns=["actual", "step"]), {"series_col": IDS, "by": "brand"}
    with mlflow.start_run(run_name="contest"):
        aheadscore.log(aheadscore.rank(forecasts, sales, forecast_col=["forecast", "other"], keep_rows=True, **options))
    with mlflow.start_run(run_name=HOSTILE[0]) as run:
        aheadscore.log(aheadscore.score(forecasts, sales, keep_rows=True, **options), prefix="holdout")
        aheadscore.log(aheadscore.score(forecasts, sales, forecast_col="other", **options))
        mlflow.log_text("<p>planted</p>", "aheadscore/report.html")

    first_page, acme = store.pages.open(), rows.query("brand == 'Acme'")
    assert len(first_page.table("runs")) == 5 and "<script" not in first_page.response.text
    assert first_page.click(f"{HOSTILE[0]}, holdout").click("Acme").figures() == expected(acme)
    assert first_page.click("contest").click("Acme").click("other").figures() == expected(acme, "other")
    summed = first_page.click(HOSTILE[0])
    assert summed.figures() == expected(rows, "other") and "kept no rows" in summed.text
    assert "planted" not in summed.click("page").response.text
    assert "holds no report with the prefix" in store.pages.open(run=run.info.run_id, prefix="../..").text
    store.client.delete_run(run.info.run_id)
    assert "has been deleted" in store.pages.open(run=run.info.run_id, prefix="holdout").text


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ({"model": "' or 1=1"}, "is watched here"),
        ({"run": "../../mlflow.db"}, "no run with the id"),
        ({"page": "?"}, "page token"),
        (WEEK | {"version": "3"}, "has no runs"),
        (WEEK | {"to": "2024-01-01"}, "before it begins"),
        (WEEK | {"from": "0001-01-01", "to": "0001-01-01"}, "has no runs"),
        (WEEK | {"from": "9999-12-31", "to": "9999-12-31"}, "has no runs"),
    ],
)
def test_a_bad_address_gets_a_clear_page(store, query, words):
    visit = store.pages.open(query)
    assert visit.response.status_code in (400, 404) and words in visit.text


def test_a_config_shows_only_its_own_models_and_requests_take_turns_within_its_connection(store, tmp_path):
    inside, seen = threading.Lock(), []

    @contextmanager
    def connected():
        with_nobody_else = inside.acquire(blocking=False)
        seen.append(with_nobody_else)
        yield load_config(tmp_path / "dag.yaml")
        inside.release()

    def shows_sales(config):
        (tmp_path / "dag.yaml").write_text(config)
        with ThreadPoolExecutor(3) as threads:
            run = next(iter(current_runs(store.client, "sales").values())).info.run_id
            first_page, model, by_run = threads.map(pages.open, [{}, WEEK, {"run": run}])
        assert by_run.response.status_code == 404 and "Evaluated runs" not in first_page.text
        assert ("sales" in first_page.links()) == model.response.ok
        return model.response.ok

    with serving(store_pages(connected)) as pages:
        assert shows_sales("models: {'sa*': {forecasts: f.csv}}")
        assert not shows_sales("models: {other: {forecasts: f.csv}}")
        assert not shows_sales("models: {'*': {forecasts: f.csv}}\nignore: [sales]")
        assert not shows_sales("models: {sales: {forecasts: f.csv, experiment: another team}}")
    assert all(seen)


def test_clicks_and_keys_lead_from_the_first_page_to_one_of_30000_series_and_an_origin(store, browser):  # noqa: F811
    rows, sales = chain(items=15_000, days=8, horizon=3)
    with mlflow.start_run(run_name="every shelf"):
        report = aheadscore.score(rows.drop(columns=["actual", "step"]), sales, series_col=IDS, keep_rows=True)
        aheadscore.log(report, html=False)
    own = rows.query("store == 'south' and item == '12345'")
    with open_tab(browser) as tab:
        page = tab.page
        page.goto(store.pages.url)
        page.get_by_role("link", name="every shelf").press("Enter")
        page.get_by_role("searchbox").fill("south 12345")
        page.keyboard.press("Enter")
        page.get_by_text("1 series with").wait_for()
        page.get_by_role("link", name="south / 12345").click()
        page.get_by_label("Origin").select_option("2024-01-28")
        page.get_by_role("button", name="Draw").click()
        page.get_by_role("link", name="Take off: origin 2024-01-28").wait_for()
        assert drawn(page.locator("#extracts figure")) == pytest.approx(list(own.forecast[:3]), abs=0.1)
        page.get_by_role("link", name="Later origin").click()
        page.get_by_role("link", name="Take off: origin 2024-02-04").wait_for()
        with page.expect_download() as saved:
            page.get_by_role("link", name="Rows as CSV").click()
        assert list(pd.read_csv(Path(saved.value.path())).actual) == list(own.actual[3:])
        assert tab.faults() == []


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_pages_fit_a_phone_and_a_browser_can_click_a_day_and_mute(store, browser, scheme):  # noqa: F811
    with open_tab(browser, width=360, color_scheme=scheme) as tab:
        page = tab.page

        def arrive(text):
            page.get_by_text(text).first.wait_for()
            assert page.evaluate(LAYOUT_FAULTS) == [] and tab.faults() == []

        page.goto(store.pages.url)
        arrive("Watched models")
        page.get_by_role("link", name="sales", exact=True).click()
        arrive("Beside the span before")
        page.get_by_label("Mute the open alerts until").fill("2024-02-25")
        page.get_by_label("Reason").fill(scheme)
        page.get_by_role("button", name="Mute").click()
        arrive(f"Muted until 2024-02-25: {scheme}")
        day = page.get_by_role("link", name="2024-02-09", exact=True)
        day.press("Enter") if scheme == "dark" else day.click()
        arrive("2024-02-08 to 2024-02-08")
        assert table(page.locator("#before table"))["2024-02-09 to 2024-02-09"]["Rows"] == "36"
        page.get_by_role("link", name="List all 12 series").click()
        arrive("Back to the report")
        page.get_by_role("link", name="north / 002").click()
        arrive("Forecasts and actuals")
