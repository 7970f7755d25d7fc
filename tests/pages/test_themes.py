"""Dark themes, high contrast and phones, judged by the pixels on the screen."""

import io

import numpy as np
import pytest
from PIL import Image

import aheadscore
from tests.support.browser import open_tab
from tests.support.pages import ramp

THEMES = {
    "light": {},
    "dark": {"color_scheme": "dark"},
    "forced dark": {"color_scheme": "dark", "forced_colors": "active"},
    "forced light": {"forced_colors": "active"},
}


@pytest.fixture(scope="module")
def html():
    return aheadscore.to_html(aheadscore.score(*ramp([8, -9]), season=1))


def brightness(locator):
    return np.asarray(Image.open(io.BytesIO(locator.screenshot())).convert("L"), float)


def stands_out(page, shape, within):
    """By how much, from 0 to 255, the screen changes when a shape is hidden."""
    before = brightness(page.locator(within).first)
    page.locator(shape).evaluate_all("all => all.forEach(one => one.style.visibility = 'hidden')")
    return np.abs(before - brightness(page.locator(within).first)).max()


@pytest.mark.parametrize("theme", [*THEMES, "automatic dark"])
def test_the_actuals_line_and_the_mark_show_in_every_theme(browser, html, theme):
    with open_tab(browser, **THEMES.get(theme, {"color_scheme": "dark"})) as tab:
        if theme == "automatic dark":
            session = tab.page.context.new_cdp_session(tab.page)
            session.send("Emulation.setAutoDarkModeOverride", {"enabled": True})
        tab.page.set_content(html)
        assert (np.median(brightness(tab.page.locator("#extracts"))) < 64) == ("dark" in theme)
        assert stands_out(tab.page, ".line.actual", "#extracts .plot") > 150
        assert stands_out(tab.page, ".mark", "#verdict h2") > 80


def test_a_table_that_is_wider_than_a_phone_says_so_until_its_end_is_in_view(browser, html):
    with open_tab(browser, width=360) as tab:
        tab.page.set_content(html)

        def check_cue(opacity):
            cue = "getComputedStyle(document.querySelector('.scroll'), '::after').opacity"
            frames = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
            assert tab.page.evaluate(f"async () => {{ await {frames}; return {cue} }}") == opacity

        check_cue("1")
        tab.page.locator(".scroll").first.evaluate("table => table.scrollLeft = table.scrollWidth")
        check_cue("0")
        tab.page.set_viewport_size({"width": 1200, "height": 900})
        check_cue("0")
