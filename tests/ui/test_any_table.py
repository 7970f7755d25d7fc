"""Whatever a table's shape, each link leads to as many rows as its line says, and the stretches add up to the whole."""

import re

import numpy as np
import pandas as pd
import pytest

from tests.support.live import Pages, chain

ROWS, SALES = chain(items=2, days=21, horizon=10, stores=["north"])
TABLE = ROWS.drop(columns=["step", "store", "brand"]).rename(columns={"item": "series"})
NUMBER = np.arange(len(TABLE))


def on_grid(freq, **options):
    times = pd.date_range("2020-01-01", periods=60, freq=freq, **options)
    days = {name: (TABLE[name] - TABLE.origin.min()).dt.days for name in ("origin", "time")}
    return TABLE.assign(**{name: times[own] for name, own in days.items()})


SHAPES = {
    "month ends": (on_grid("ME"), {}),
    "quarters": (on_grid("QS"), {}),
    "years": (on_grid("YS"), {}),
    "weeks": (on_grid("W-WED"), {}),
    "business days": (on_grid("B"), {"bins": "calendar"}),
    "zoned hours that end at their stamp": (on_grid("3h", tz="Asia/Kolkata"), {"stamp": "end", "bins": "calendar"}),
    "dates": (TABLE.assign(time=TABLE.time.dt.date, origin=TABLE.origin.dt.date), {}),
    "integer ids": (TABLE.assign(series=TABLE.series.astype(int) + 2**60), {}),
    "no time": (TABLE[["series", "actual", "forecast"]], {}),
    "no series": (TABLE[TABLE.series == "000"].drop(columns="series"), {}),
    "no origin": (TABLE.drop(columns="origin").drop_duplicates(["series", "time"]), {}),
    "weights and draws": (
        TABLE.assign(w=NUMBER % 3 + 1, forecast=[[value - 1, value + 2] for value in TABLE.forecast]),
        {"weight_col": "w", "by": "w"},
    ),
    "segments of every type": (
        TABLE.assign(
            flag=NUMBER % 2 == 0,
            size=np.float32([0.1, np.nan, 2])[NUMBER % 3],
            code=pd.array([7, None], "Int64")[NUMBER % 2],
            month=TABLE.time.dt.to_period("M").dt.start_time,
            text=np.array(["", None, " x"], object)[NUMBER % 3],
            step_=pd.Categorical(np.array(["u", "v"])[NUMBER % 2]),
        ),
        {"by": ["flag", "size", "code", "month", "text", "step_"]},
    ),
    "segments with our names": (
        TABLE.assign(bin=NUMBER % 2, scale=NUMBER % 3, weekday=NUMBER % 2),
        {"by": ["bin", "scale", "weekday", "series"]},
    ),
}
LINE = re.compile(r'<th[^>]*><bdi>(?:<a href="([^"]*)">)?(?:(?!</tr>).)*?<td class="quiet">([\d,]+)<', re.S)


@pytest.mark.parametrize("shape", SHAPES)
def test_every_link_keeps_its_promise(pages_of, shape):
    table, options = SHAPES[shape]
    with pages_of(table, **options) as pages:

        def rows_at(link):
            visit = Pages(pages.url + link.replace("&amp;", "&")).open()
            assert visit.response.ok, (link, visit.text)
            return int(visit.table("scorecard")["Out-of-sample"]["Rows"])

        first = pages.open()
        _, *lines = LINE.findall(first.response.text)
        promised = {link: int(rows) for link, rows in lines if link and "weekday=" not in link}
        assert {link: rows_at(link) for link in promised} == promised
        for section in re.findall(r'<section class="slices".*?</section>', first.response.text, re.S):
            assert all(link for link, _ in LINE.findall(section)), section
        stretches = re.findall(r'<a href="([^"]*)"[^>]*><rect class="zone"', first.response.text)
        assert sum(map(rows_at, stretches)) == len(table)
