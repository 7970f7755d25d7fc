import re

import pytest

from tests.support.browser import chromium, open_tab

# Text that overflows the window, or two labels of one chart that overlap.
LAYOUT_FAULTS = """() => {
    const faults = document.documentElement.scrollWidth > innerWidth ? ["the page scrolls sideways"] : [];
    for (const chart of document.querySelectorAll(".plot > svg")) {
        const labels = [...chart.querySelectorAll("text")].map(one => [one.textContent, one.getBoundingClientRect()])
            .filter(([, box]) => box.width);
        labels.forEach(([text, a], i) => {
            if (a.left < 0 || a.right > innerWidth) faults.push(`${text} is cut off`);
            for (const [other, b] of labels.slice(i + 1))
                if (a.left < b.right && b.left < a.right && a.top + 2 < b.bottom && b.top + 2 < a.bottom)
                    faults.push(`${text} overlaps ${other}`);
        });
    }
    return faults;
}"""


@pytest.fixture(scope="module")
def browser():
    """Playwright holds the thread's event loop, so it is closed before other tests run."""
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def show(browser, tmp_path_factory):
    """Open a page as a file, check what must hold for every page, and give it."""
    path = tmp_path_factory.mktemp("pages") / "page.html"
    with open_tab(browser) as tab:

        def opened(html):
            assert len(html.encode()) < 1_000_000
            assert not re.search(r"\b(nan|inf|None)\b", html)
            path.write_text(html, encoding="utf-8")
            tab.errors.clear()
            tab.page.goto(path.as_uri())
            for width in (360, 700, 1100):
                tab.page.set_viewport_size({"width": width, "height": 900})
                assert tab.page.evaluate(LAYOUT_FAULTS) == [], f"at a width of {width}"
            assert tab.page.locator("script, img, iframe").count() == 0
            assert tab.faults() == []
            return tab.page

        yield opened
