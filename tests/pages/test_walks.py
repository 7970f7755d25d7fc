"""From each place where a person starts in a real MLflow, by clicks alone, to the broken series and its first day."""

import re

import pytest

from tests.support.browser import open_tab
from tests.support.incident import BROKEN, MODEL, OWN_WORDS, Incident
from tests.support.pages import drawn
from tests.support.stores import mlflow_server, using_store


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    """The job that first saw the fault, with actuals a day late, and the job of a week later."""
    folder = tmp_path_factory.mktemp("walks")
    with mlflow_server(folder / "server") as server, using_store(folder, server.url) as client:
        incident = Incident(client, folder, model={"lookback": 3})
        first = incident.run(13, first=11, late=1)
        yield server.url, first, incident.run(20, first=14, revised=12)


@pytest.fixture(scope="module")
def tab(browser):
    with open_tab(browser, width=1440) as opened:
        opened.page.context.set_default_timeout(120_000)
        yield opened


def follow(page, link, **how):
    """Click a link that opens a tab of its own."""
    with page.context.expect_page() as opened:
        link.click(**how)
    return opened.value


def shows_the_fault(page):
    preview = page.frame_locator("iframe")
    assert preview.locator(".tiles div").first.inner_text().split("\n")[:2] == ["First bad day", "12 Mar 2024"]
    blamed = preview.locator(".blamed").first
    assert blamed.locator("h2").inner_text() == f"To blame: {BROKEN}"
    assert blamed.locator("text.onset").last.text_content() == "since 12 Mar 2024"
    assert (
        drawn(blamed.locator("figure").first).max()
        > 50_000
        > drawn(blamed.locator("figure").first, "line actual").max()
    )
    return True


def test_from_the_list_of_registered_models(story, tab):
    page = tab.page
    page.goto(f"{story[0]}/#/models")
    page.get_by_role("dialog").get_by_role("button", name="Close").click()  # MLflow greets a new browser
    page.get_by_role("link", name=MODEL, exact=True).click()
    page.get_by_text(re.compile(r"aheadscore\.health\W*alert")).first.wait_for()
    page.get_by_role("link", name="Version 1").first.click()
    page.get_by_text(OWN_WORDS.split("\n")[-1]).wait_for()
    alert = follow(page, page.get_by_role("link", name="Open the alert").first)
    assert shows_the_fault(alert)
    alert.close()

    trend = follow(page, page.get_by_role("link", name="Trend", exact=True))
    trend.locator(".xtick", has_text="Mar 1").first.wait_for()
    assert trend.get_by_text(f"{MODEL} v1 trend (daily/mae)").is_visible()
    trend.close()


def test_from_an_alert_that_is_a_week_old(story, tab):
    tab.page.goto("about:blank")
    tab.page.goto(story[1]["alerts"][0].split()[-1])
    assert shows_the_fault(tab.page)
    assert tab.faults("blob:") == []

    tab.page.get_by_role("tab", name="Overview").click()
    report = follow(tab.page, tab.page.get_by_role("link", name="Report of 2024-03-12"))
    assert report.frame_locator("iframe").locator("#losing .name").first.inner_text() == BROKEN
    report.close()


def test_from_the_fleet_page(story, tab):
    tab.page.goto("about:blank")
    tab.page.goto(story[2]["url"])
    link = tab.page.frame_locator("iframe").get_by_role("link", name="Open the alert").first
    alert = follow(tab.page, link, modifiers=["ControlOrMeta"])
    assert shows_the_fault(alert)

    tab.page.get_by_role("tab", name="Overview").click()
    plain = follow(tab.page, tab.page.get_by_role("link", name="Open the alert").first)
    assert plain.url.split("/runs/")[1] == alert.url.split("/runs/")[1]
