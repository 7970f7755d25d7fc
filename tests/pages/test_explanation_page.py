import pandas as pd

import aheadscore
from tests.support.pages import HOSTILE, table


def test_the_page_shows_the_split(show):
    """The first series' error goes from 1 to 5, and the four others' stays at 1."""
    rows = pd.DataFrame({"series": HOSTILE}).merge(pd.DataFrame({"time": range(12)}), how="cross")
    rows = rows.assign(step=1, actual=0, forecast=1 + 4 * ((rows.series == HOSTILE[0]) & (rows.time >= 8)))
    page = show(aheadscore.to_html(aheadscore.explain(rows, since=8)))
    assert f"The rise is concentrated in series “{HOSTILE[0]}”" in page.locator("#explanation").inner_text()
    row = table(page.locator("table"))[HOSTILE[0]]
    assert [row[name] for name in ("Before", "After", "Rate", "Mix")] == ["1.00", "5.00", "+0.800", "+0.000"]

    page = show(aheadscore.to_html(aheadscore.explain(rows)))
    assert table(page.locator("table"))[HOSTILE[0]]["Share of error"] == f"{28 / 76:.1%}"
