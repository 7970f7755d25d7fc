"""Real Chromium, which can reach only files and loopback."""

import shutil
from contextlib import contextmanager
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from playwright.sync_api import Page, sync_playwright

from tests.support.needs import need

# Routes refuse the pages' requests. This keeps Chromium's own from resolving a name, too.
ONLY_LOOPBACK = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


@contextmanager
def chromium():
    program = need(shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=[ONLY_LOOPBACK])
        try:
            yield browser
        finally:
            browser.close()


@dataclass
class Tab:
    """A page, and what happened in it. Each record starts with the address of the frame or script concerned."""

    page: Page
    errors: list = field(default_factory=list)
    requests: list = field(default_factory=list)
    """Those to hosts other than loopback. All were refused."""
    dialogs: list = field(default_factory=list)

    def faults(self, prefix=""):
        """What went wrong in the frames whose address starts so."""
        return [record for record in self.errors + self.requests + self.dialogs if record[0].startswith(prefix)]


@contextmanager
def open_tab(browser, width=1100, height=900, **options):
    context = browser.new_context(viewport={"width": width, "height": height}, service_workers="block", **options)
    tab = Tab(context.new_page())

    def outside(url):
        return urlsplit(url).scheme in ("http", "https") and urlsplit(url).hostname != "127.0.0.1"

    def refuse(route):
        tab.requests.append((route.request.frame.url, route.request.url))
        route.abort()

    def note(message):
        if message.type == "error":
            tab.errors.append((message.location["url"], message.text))

    context.route(outside, refuse)
    tab.page.on("console", note)
    tab.page.on("pageerror", lambda error: tab.errors.append((tab.page.url, str(error))))
    tab.page.on("dialog", lambda dialog: (tab.dialogs.append((tab.page.url, dialog.message)), dialog.dismiss()))
    try:
        yield tab
    finally:
        context.close()
