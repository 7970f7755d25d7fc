import pytest

from aheadscore.pages import fleet_page
from tests.support.pages import HOSTILE, drawn, table

RUNS = "http://127.0.0.1:5000/#/experiments/123456789012345678/runs"


def run(day, version="1", aliases=("champion",), status="final", mae=1.0):
    return {
        "version": version,
        "day": f"2024-03-{day:02}",
        "status": status,
        "aliases": list(aliases),
        "url": f"{RUNS}/{int(version):030}{day:02}",
        "rows": 48,
        "scored": 0 if mae is None else 48,
        "metrics": {} if mae is None else {"mae": mae},
    }


def result(name, trend, **more):
    versions = [{"version": trend[-1]["version"] if trend else "1", "aliases": ["champion"]}]
    links = {"url": trend[-1]["url"] if trend else None, "experiment_url": RUNS}
    lists = {"runs": trend[-1:], "trend": trend, "alerts": [], "verdicts": [], "notes": []}
    return {"model": name, "versions": versions} | links | lists | more


def summary(models=(), failures=None, unconfigured=()):
    parts = {"models": list(models), "failures": failures or {}, "unconfigured": list(unconfigured)}
    return {"day": "2024-03-28", "timezone": "UTC", "alerts": []} | parts


def alert(text, url=None):
    return {"text": text, "rule": "record", "version": "1", "bin": None, "url": url}


def test_every_model_has_its_status_and_trouble_comes_first(show):
    models = [
        result("fine", [run(28)]),
        result("monthly", []),
        result("late", [run(28, status="provisional", mae=None)]),
        result("drifting", [run(28)], alerts=[alert("Its mae has tripled.")]),
    ]
    page = show(fleet_page(summary(models, {"broken": "No file matches."}, ["new"])))
    assert page.locator("#verdict h2").inner_text() == "2 of 6 models need attention"
    assert [text.split("\n") for text in page.locator(".model h2").all_inner_texts()] == [
        ["broken", "Failed"],
        ["drifting", "Alert"],
        ["new", "Not configured"],
        ["late", "Waiting for actuals"],
        ["monthly", "Nothing due"],
        ["fine", "Scored"],
    ]
    assert page.locator(".alert").all_inner_texts() == ["No file matches.", "Its mae has tripled."]


@pytest.mark.parametrize(
    ("parts", "tone"),
    [({}, "neutral"), ({"models": [result("a", [run(1)])]}, "good"), ({"unconfigured": ["a"]}, "mixed")],
)
def test_only_a_scored_fleet_is_green(show, parts, tone):
    assert show(fleet_page(summary(**parts))).locator("#verdict").get_attribute("class") == f"verdict {tone}"


def test_trend_version_changes_provisional_days_and_links(show):
    old = [run(day, mae=4.0) for day in (24, 25, 26)]
    new = [run(26, "2", ["challenger"], mae=3.0), run(27, "2", mae=2.0), run(28, "2", status="provisional", mae=1.0)]
    card = show(fleet_page(summary([result("load", old + new)]))).locator(".model")
    assert drawn(card) == pytest.approx([3, 2, 1], abs=0.01)
    assert drawn(card, "line second") == pytest.approx([4, 4, 4], abs=0.01)
    assert card.locator(".span").count() == 1
    assert card.locator("li").all_inner_texts() == [
        "Provisional, with actuals missing: 2024-03-28.",
        "Version 2 first scored on 2024-03-26.",
        "Version 2 scored as champion from 2024-03-27.",
        "Version 1 is no longer deployed; last scored on 2024-03-26.",
    ]
    assert set(card.locator("a").evaluate_all("all => all.map(one => one.href)")) == {new[-1]["url"], RUNS}


def test_the_alerting_version_is_drawn_however_many_there_are(show):
    trend = [run(day, str(version), mae=float(version)) for day in (27, 28) for version in range(1, 9)]
    card = show(fleet_page(summary([result("load", trend, alerts=[alert("It is broken.")])]))).locator(".model")
    assert card.locator(".key span").all_inner_texts() == [f"version {number}" for number in (8, 7, 6, 5, 4, 1)]
    assert drawn(card, "line naive") == pytest.approx([1, 1], abs=0.01)
    assert "Not drawn: versions 3, 2." in card.inner_text()


def test_a_failed_model_has_a_link_and_keeps_its_alerts(show):
    partly = result("partly", [run(28)], failure="One day is bad.", alerts=[alert("It is broken.")])
    failed = summary([partly], {"partly": "One day is bad.", "wholly": "No file."}) | {"links": {"wholly": RUNS}}
    page = show(fleet_page(failed))
    assert page.locator(".status").all_inner_texts() == ["Failed", "Failed"]
    assert "It is broken." in page.locator(".model").first.inner_text()
    assert page.get_by_role("link", name="wholly").get_attribute("href") == RUNS


def test_names_and_messages_are_text_and_only_web_addresses_are_links(show):
    models = [result(name, [run(28)], url="javascript:alert(1)", alerts=[alert(name, "data:,x")]) for name in HOSTILE]
    page = show(fleet_page(summary(models, {"undecodable": "caf\udce9.csv"})))
    assert page.locator(".model h2 bdi").all_inner_texts()[1:] == sorted(HOSTILE)
    assert page.locator(".alert").all_inner_texts()[1:] == sorted(HOSTILE)
    assert set(page.locator("a").evaluate_all("all => all.map(one => one.protocol)")) == {"http:"}


def test_1100_models_are_all_listed(show):
    trend = [run(day, mae=float(day)) for day in range(1, 29)]
    models = [result(f"{'long-' * 40}{number}", trend) for number in range(1_099)]
    page = show(fleet_page(summary([*models, result("zz", trend, alerts=[alert("x" * 9_000)] * 50)])))
    rows = table(page.locator("#others table"))
    assert len(rows) + page.locator(".model").count() == 1_100
    assert page.locator(".model h2 bdi").first.inner_text() == "zz"
    assert {row["Latest"] for row in rows.values()} == {"MAE 28.0 on 2024-03-28"}


def test_what_cannot_fit_is_counted(show):
    page = show(fleet_page(summary(failures={f"model-{number}": "語" * 500 for number in range(2_000)})))
    listed = page.locator("#others th:not(thead th)").count()
    assert f"no room for the rest: {2_000 - listed:,} failed" in page.locator("#others .caption").inner_text()


def test_with_late_actuals_a_version_shows_its_last_day_that_has_any(show):
    trend = [run(26, mae=2.0), *(run(day, status="provisional", mae=None) for day in (27, 28))]
    shown = table(show(fleet_page(summary([result("load", trend)]))).locator(".model table"))
    assert shown == {"1 champion": {"Last day": "2024-03-26", "Rows": "48", "MAE": "2.00"}}
