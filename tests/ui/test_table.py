"""The pages of a table. Expected figures are worked out from the input with pandas."""

import gc
import io
import re
import socket
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import requests

import aheadscore
from aheadscore.ui.cache import Cache
from tests.support.live import Pages, chain
from tests.support.pages import HOSTILE, classes

ROWS, SALES = chain()
ROWS["price"] = np.random.default_rng(1).uniform(0, 100, len(ROWS))
OPTIONS = {"series_col": ["store", "item"], "by": "brand"}
FORECASTS = ROWS.drop(columns=["actual", "step"])


def expected(rows, forecast="forecast"):
    return len(rows), pytest.approx((rows[forecast] - rows["actual"]).abs().mean(), rel=0.006)


@pytest.fixture(scope="module")
def shops(pages_of):
    with pages_of(FORECASTS, SALES, **OPTIONS) as pages:
        yield pages


def test_each_click_narrows_the_view_and_each_filter_comes_off_again(shops):
    visit, masks = shops.open(), {}
    clicks = {
        "Bolt": {"brand Bolt": ROWS.brand == "Bolt"},
        "S+8:S+14": {"bin S+8:S+14": ROWS.step > 7},
        "2024-02-12 to 2024-02-18": {
            "from 2024-02-12": ROWS.time >= "2024-02-12",
            "to 2024-02-18": ROWS.time <= "2024-02-18",
        },
        "south / 004": {"store south": ROWS.store == "south", "item 004": ROWS.item == "004"},
    }
    assert visit.figures() == expected(ROWS)
    for text, more in clicks.items():
        visit, masks = visit.click(text), masks | more
        assert visit.figures() == expected(ROWS[np.logical_and.reduce(list(masks.values()))])
    for words in list(masks):
        visit = visit.click(f"Take off: {words}")
        del masks[words]
        assert visit.figures() == expected(ROWS[np.logical_and.reduce([ROWS.step > 0, *masks.values()])])


def test_a_view_saves_as_the_page_and_the_tables_that_score_gives_for_its_rows(shops):
    rows = aheadscore.rows(FORECASTS, SALES, **OPTIONS)
    report = aheadscore.score(rows[(rows.brand == "Acme") & (rows.step <= 7)])
    visit = shops.open().click("Acme").click("S+1:S+7")

    saved = visit.click("page").response
    assert saved.text == aheadscore.to_html(report, "Sales, brand Acme, bin S+1:S+7")
    assert saved.headers["Content-Disposition"].startswith("attachment;")
    again = aheadscore.score(pd.read_parquet(io.BytesIO(visit.click("Rows as Parquet").response.content)))
    assert again.to_dict() == report.to_dict()
    sheet = pd.read_excel(
        io.BytesIO(visit.click("Series as Excel").response.content), dtype={"item": str}, engine="openpyxl"
    )
    assert list(sheet["item"]) == ["000", "003"] * 2
    assert list(sheet["mase"]) == pytest.approx(list(report.by_series()["mase"]))


def test_a_week_that_is_cut_by_the_view_stays_within_it(shops):
    week = shops.open({"from": "2024-02-07"}).click("2024-02-07 to 2024-02-11")
    assert week.figures() == expected(ROWS[ROWS.time.between("2024-02-07", "2024-02-11")])
    assert week.click("2024-02-09").figures() == expected(ROWS[ROWS.time == "2024-02-09"])


def test_a_series_opens_on_its_worst_stretch_and_offers_every_origin_and_step(pages_of):
    rows, sales = chain(items=1, days=1000, horizon=7, stores=["north"])
    rows.loc[rows.time.between("2024-05-01", "2024-05-20"), "forecast"] += 500
    with pages_of(rows.drop(columns=["actual", "step"]), sales, **OPTIONS) as pages:
        visit = pages.open()
        chart = visit.section("extracts")
        assert "Jul 2024" in chart and "2026<" not in chart and "worst stretch" in chart
        offered = re.findall(r"<option>(.*?)<", chart)
        assert offered == [*map(str, rows.origin.dt.date.sort_values().unique()), *"1234567"]
        later = pages.open(origin="2024-04-28").click("Later origin ›")
        assert later.figures() == expected(rows[rows.origin == "2024-05-05"])
        assert pages.open(step=3).figures() == expected(rows[rows.step == 3])


def test_the_list_reaches_every_series_and_every_segment_and_puts_an_exact_match_first(pages_of):
    rows = pd.DataFrame({"series": np.arange(250), "time": 1, "actual": 0, "forecast": np.arange(250) + 1.0})
    with pages_of(rows.assign(group=rows.series % 160), by="group") as pages:
        first = pages.open().click("List all 250 series")
        last = first.click("Next 100 ›").click("Next 50 ›")
        assert list(first.table("list"))[:2] == ["249", "248"] and list(last.table("list"))[-1] == "0"
        found = pages.open(list="series", q="24")
        assert list(found.table("list"))[:3] == ["24", "249", "248"]
        assert found.click("24").figures() == (1, 25)
        assert pages.open().click("List them all").click("Next 60 ›").click("90").figures() == (1, 91)


def test_series_with_no_error_are_found_too_and_by_all_their_ids_first(pages_of):
    rows = pd.DataFrame({"shop": [11, 21, 1], "item": [12, 2, 2], "time": 1, "actual": 5, "forecast": 5})
    with pages_of(rows, series_col=["shop", "item"]) as pages:
        assert list(pages.open(list="series", q="1/2").table("list")) == ["1 / 2", "21 / 2", "11 / 12"]


def test_the_explanation_links_to_its_bands_and_weekdays_and_takes_a_day_to_split_at(pages_of):
    worse = FORECASTS.assign(forecast=ROWS.forecast + 30 * ((ROWS.brand == "Bolt") & (ROWS.time >= "2024-03-25")))
    with pages_of(worse, SALES, series_col=["store", "item"], by=["brand", "price"]) as pages:
        visit, rows = pages.open(), ROWS.assign(forecast=worse.forecast)
        assert visit.click("Friday").figures() == expected(rows[rows.time.dt.day_name() == "Friday"])
        assert visit.click("30 to 50").figures() == expected(rows[rows.price.between(30, 50)])
        before, after = (rows.forecast - rows.actual).abs().groupby(rows.time >= "2024-03-25").mean()
        assert f"MAE rose from {before:.2f} to {after:.2f} since" in pages.open(since="2024-03-25").text


def test_days_hours_and_calendar_bins_are_those_of_the_local_clock(pages_of):
    times = pd.date_range("2024-03-25", "2024-04-05", freq="h", tz="UTC")
    origin, step = (grid.ravel() for grid in np.meshgrid(np.arange(9, 200, 24), np.arange(1, 49)))
    rows = pd.DataFrame({"origin": times[origin], "time": times[origin + step], "actual": 0.0})
    rows["forecast"] = np.random.default_rng(0).exponential(size=len(rows)) * step
    time, issued = (rows[name].dt.tz_convert("Europe/Berlin").dt.tz_localize(None) for name in ("time", "origin"))
    with pages_of(rows, timezone="Europe/Berlin", bins="calendar") as pages:
        visit = pages.open()
        assert visit.click("2024-03-31").figures() == expected(rows[time.dt.day == 31])
        assert visit.click("D+1").figures() == expected(rows[(time.dt.floor("D") - issued.dt.floor("D")).dt.days == 1])
        assert visit.click("03:00–06:00").figures() == expected(rows[time.dt.hour.between(3, 5)])
        assert pages.open(origin="2024-04-01 11:00:00+02:00").figures() == expected(rows[origin == 177])


def test_a_classifier_with_integer_times(pages_of):
    rows = classes()
    with pages_of(rows, task="classification") as pages:
        visit = pages.open().click("500 to 999")
        some = rows[500:1000]
        brier = ((some.forecast - some.actual) ** 2).mean()
        assert visit.figures(metric="Brier score") == (500, pytest.approx(brier, rel=0.006))


def test_a_log_of_events_draws_no_series(pages_of):
    rows = classes(300).drop(columns="step").assign(event=range(300), region=["east", "west", None] * 100)
    rows["time"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rows.time**2, "min")
    with pages_of(rows, task="classification", id_col="event", by="region") as pages:
        visit = pages.open().click("(empty)")
        assert visit.figures(metric="AUC")[0] == 100 and "Forecasts and actuals" not in visit.text


def test_quantiles_with_no_point_forecast_are_drawn_from_an_origin(pages_of):
    table = FORECASTS.assign(q10=ROWS.forecast - 5, q90=ROWS.forecast + 5).drop(columns="forecast")
    with pages_of(table, SALES, **OPTIONS) as pages:
        visit = pages.open({"is.store": "north", "is.item": "001"}, origin="2024-02-04")
        assert visit.response.ok and "80% interval" in visit.section("extracts")


def test_the_whole_table_has_its_upper_levels_and_a_part_says_that_it_has_none(pages_of):
    with pages_of(FORECASTS, SALES, hierarchy=["total", "store"], **OPTIONS) as pages:
        totals = ROWS.groupby(["origin", "time"])[["forecast", "actual"]].sum()
        assert pages.open().figures("total", "levels") == expected(totals)
        part = pages.open().click("Acme")
        assert part.figures() == expected(ROWS[ROWS.brand == "Acme"]) and "upper levels" in part.text


def test_choosing_another_model_keeps_the_filters(pages_of):
    rows = ROWS.assign(other=ROWS.forecast + 9)
    with pages_of(rows.drop(columns=["actual", "step"]), SALES, forecast_col=["forecast", "other"], **OPTIONS) as pages:
        assert pages.open().click("Acme").click("other").figures() == expected(rows[rows.brand == "Acme"], "other")


def test_users_text_stays_text_and_ids_that_look_alike_stay_apart(pages_of):
    names = [*HOSTILE, "=1+1", "a&b=c#d%20+", "a / b", "a"]
    rows = pd.DataFrame({"shop": names, "<b>": [*"xxxxxxx", "c", "b / c"], "time": 1, "actual": 0})
    rows = rows.assign(forecast=np.arange(9) + 1.0, **{"<i>": names})
    with pages_of(rows, series_col=["shop", "<b>"], by="<i>") as pages:
        visit = pages.open()
        for number, name in enumerate(names, 1):
            own = visit.click(name)
            assert own.figures() == (1, number)
            assert not re.search("<script|<img|<b>x|<i>", own.response.text.replace("<b><bdi>", ""))
        assert pages.open({"is.shop": "a", "is.<b>": "b / c"}).figures() == (1, 9)
        assert "<script" not in pages.open(list="series", q=HOSTILE[0]).response.text
        for table in ("Rows as CSV", "Series as CSV"):
            assert '"\'=1+1"' in visit.click(table).response.text


@pytest.mark.parametrize(
    ("address", "status", "words"),
    [
        ("?is.brand=Nobody", 400, "No rows are left"),
        ("?is.colour=red", 400, "cannot be narrowed to colour"),
        ("?brand=Acme", 400, "do not know"),
        ("?from=yesterday", 400, "is not a day"),
        ("?to=0001-01-01", 400, "No rows are left"),
        ("?bin=first", 400, "cannot be narrowed to bin"),
        ("?in.brand=1..2", 400, "not a number"),
        ("?hours=late", 400, "not a range"),
        ("?forecast=other", 400, "no model 'other'"),
        ("?forecast=actual", 400, "no model 'actual'"),
        ("?list=is.colour", 400, "no segments"),
        ("?list=series&page=last", 400, "not a whole number"),
        ("?list=series&page=99999999999999999999999", 200, "12 series"),
        ("?since=soon", 200, "'soon'"),
        ("?is.brand=%ff%00", 400, "No rows are left"),
        ("?save=../pyproject.toml", 400, "cannot be saved"),
        ("?run=1", 404, "one table"),
        ("pyproject.toml", 404, "no page"),
        ("docs", 404, "no page"),
    ],
)
def test_a_bad_address_gets_a_clear_page(shops, address, status, words):
    visit = Pages(shops.url + address).open()
    assert (visit.response.status_code, "Traceback" in visit.text) == (status, False)
    assert words in visit.text
    assert "default-src 'none'" in visit.response.headers["Content-Security-Policy"]


@pytest.mark.parametrize(("host", "status"), [("localhost:9", 200), ("shop.example", 403), ("localhost.example", 403)])
def test_only_loopbacks_own_names_are_answered(shops, host, status):
    response = requests.get(shops.url, headers={"Host": host})
    assert (response.status_code, "Acme" in response.text) == (status, status == 200)


def test_the_cache_forgets_what_was_used_longest_ago():
    gc.collect()  # or other tests' tables might make room
    cache, made = Cache(budget=25_000_000), []
    for key in "abacab":
        cache.get(key, lambda key=key: made.append(key) or pa.repeat(0, 1_250_000))
    assert made == [*"abcb"]


def test_the_command_reads_as_score_does_listens_on_loopback_and_needs_no_mlflow(tmp_path):
    FORECASTS.to_csv(tmp_path / "forecasts.csv", index=False)
    SALES.to_csv(tmp_path / "sales.csv", index=False)
    flags = "ui forecasts.csv --actuals sales.csv --series-col store,item --where store=north --port 0"
    without_mlflow = "import sys; sys.modules['mlflow'] = None; from aheadscore.cli import main; main()"
    command = [sys.executable, "-c", without_mlflow, *flags.split()]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        try:
            visit = Pages(re.search(r"http://127\.0\.0\.1:\d+/", process.stdout.readline())[0]).open()
        finally:
            process.terminate()
    assert visit.figures() == expected(ROWS[ROWS.store == "north"])


def test_the_command_refuses_a_port_in_use_flags_with_no_table_and_a_store_that_is_not_there(command, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another --port" in command("ui", "--port", taken.getsockname()[1], code=2)
    assert "none is named" in command("ui", "--by", "brand", code=2)
    assert "no MLflow store" in command("ui", "--tracking-uri", "sqlite:///absent.db", "--port", 0, code=2)
