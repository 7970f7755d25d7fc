"""The live pages on a real server in this process, and a chain of shops to show on them."""

import html
import re
import socket
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from urllib.parse import urljoin

import numpy as np
import pandas as pd
import requests
import uvicorn

from aheadscore.daily import job
from aheadscore.daily.config import load_config
from aheadscore.ui.app import create_app
from tests.support.fleet import register, write_config


@dataclass
class Visit:
    """A page as it was answered."""

    response: requests.Response

    @property
    def text(self):
        """What a reader sees."""
        body = self.response.text.partition("<body>")[2]
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())

    def links(self):
        """The address of the first link with each label or else text."""
        found = re.findall(
            r'<a [^>]*?href="([^"]*)"(?:[^>]*?aria-label="([^"]*)")?[^>]*>(.*?)</a>', self.response.text, re.S
        )
        return {
            html.unescape(label or re.sub(r"<[^>]*>", "", text)): html.unescape(url) for url, label, text in found[::-1]
        }

    def click(self, text):
        return Visit(requests.get(urljoin(self.response.url, self.links()[text])))

    def section(self, name):
        return re.search(rf'<section id="{name}".*?</section>', self.response.text, re.S)[0]

    def table(self, section):
        """The first table of a section, by row heading and column heading."""
        rows = re.findall(r"<tr.*?</tr>", self.section(section).partition("</table>")[0], re.S)
        cells = [re.findall(r"<t[hd](?: [^>]*)?>(.*?)</t[hd]>", row, re.S) for row in rows]
        header, *body = [[html.unescape(re.sub(r"<small>.*|<[^>]*>", "", cell)) for cell in row] for row in cells]
        return {name: dict(zip(header[1:], own, strict=True)) for name, *own in body}

    def figures(self, row="Out-of-sample", section="scorecard", metric="MAE"):
        """The rows and one metric."""
        cells = self.table(section)[row]
        return tuple(float(cells[name].replace(",", "")) for name in ("Rows", metric))


@dataclass
class Pages:
    url: str

    def open(self, query=None, **parts):
        return Visit(requests.get(self.url, params=(query or {}) | parts))


@contextmanager
def serving(answer):
    server = uvicorn.Server(uvicorn.Config(create_app(answer), log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield Pages(f"http://127.0.0.1:{listener.getsockname()[1]}/")
        finally:
            server.should_exit = True
            thread.join()


def chain(items=6, days=70, horizon=14, every=7, stores=("north", "south"), seed=0):
    """Forecasts from each Sunday from 28 January 2024, with their steps and actuals; and the sales since New Year."""
    rng = np.random.default_rng(seed)
    times = pd.date_range("2024-01-01", periods=28 + days)
    index = pd.MultiIndex.from_product(
        [stores, [f"{n:03}" for n in range(items)], times], names=["store", "item", "time"]
    )
    sales = index.to_frame(index=False)
    number = sales["item"].astype(int)
    usual = (20 + 6 * (number % 7)) * (1 + 0.35 * (sales["time"].dt.day_of_week >= 4))
    sales["actual"] = rng.poisson(usual).astype(float)
    origins = pd.DataFrame({"origin": times[27:-1:every]}).merge(pd.DataFrame({"step": range(1, horizon + 1)}), "cross")
    origins["time"] = origins["origin"] + pd.to_timedelta(origins["step"], "D")
    brands = np.array(["Acme", "Bolt", "Dovetail"])[number % 3]
    rows = sales.assign(brand=brands, forecast=usual).merge(origins)
    rows["forecast"] += rng.normal(0, 1 + rows["step"] / 4)
    return rows, sales


def watch_sales(client, folder, items=6):
    """The model `sales` with a record from 29 January to 11 February 2024. Returns all its forecasts and its config.

    Version 2 runs beside version 1 from the origin of 3 February, and is champion after that of 5 February. From
    8 February it is 60 too high for the brand Dovetail, which breaks a limit.
    """
    first, sales = chain(items, days=14, horizon=3, every=1)
    second = chain(items, days=14, horizon=3, every=1)[0].query("origin >= '2024-02-03'")
    second = second.assign(
        forecast=second.forecast + 1 + 60 * second.eval("brand == 'Dovetail' and time >= '2024-02-08'")
    )
    rows = pd.concat([first.assign(model_version=1), second.assign(model_version=2)], ignore_index=True)
    entry = {
        "options": {"series_col": ["store", "item"], "by": "brand"},
        "alerts": {"limits": [{"metric": "mae", "max": 15}]},
    }
    register(client, "sales", "champion", created="2024-01-01")
    register(client, "sales", "challenger", created="2024-02-03")
    for start, end in ((date(2024, 1, 29), date(2024, 2, 5)), (date(2024, 2, 6), date(2024, 2, 11))):
        issued = rows[rows.origin.dt.date <= end].drop(columns=["actual", "step"])
        path = write_config(folder, issued, sales, entry, lookback=0)
        assert not job.run(load_config(path), start, end)["failures"]
        client.set_registered_model_alias("sales", "champion", "2")
    return rows, path
