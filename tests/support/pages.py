"""Small inputs whose pages can be checked by arithmetic."""

import numpy as np
import pandas as pd

HOSTILE = ["<script>alert(1)</script>", r"$\frac{$", '"><img src=x onerror=alert(1)>', "{{ 7 * 7 }}", "東京 / مصر"]
AS_NUMBER = str.maketrans({"−": "-", ",": "", "%": "", "k": "e3"})


def ramp(errors, series=("a",), origins=40, freq="h"):
    """Forecasts with the given error at each step, and their actuals, which rise by 1 a sample.

    With season=1, the naive's error at step h is h.
    """
    errors = np.asarray(errors, float)
    times = pd.date_range("2024-01-01", periods=origins + len(errors) + 10, freq=freq)
    origin, step = (grid.ravel() for grid in np.meshgrid(np.arange(origins) + 9, np.arange(1, len(errors) + 1)))
    one = {"origin": times[origin], "time": times[origin + step], "forecast": origin + step + errors[step - 1]}
    names = pd.DataFrame({"series": list(series)})
    actuals = pd.DataFrame({"time": times, "actual": np.arange(len(times), dtype=float)})
    return names.merge(pd.DataFrame(one), how="cross"), names.merge(actuals, how="cross")


def classes(rows=2_000, separation=2.0, seed=0):
    """Outcomes, and the true probability of each, four steps ahead."""
    rng = np.random.default_rng(seed)
    probability = 1 / (1 + np.exp(-separation * rng.normal(size=rows)))
    outcome = (rng.random(rows) < probability).astype(int)
    return pd.DataFrame(
        {"time": range(rows), "step": np.arange(rows) % 4 + 1, "actual": outcome, "forecast": probability}
    )


def drawn(figure, classes="line main"):
    """The y values of a chart's line, read off its own axis as a person would."""
    ticks = figure.locator("text.y").evaluate_all("all => all.map(one => [one.getAttribute('y'), one.textContent])")
    heights = [float(height.rstrip("%")) for height, _ in ticks]
    values = [float(label.translate(AS_NUMBER)) for _, label in ticks]
    path = figure.locator(f".plot path[class='{classes}']").get_attribute("d")
    return np.interp(
        [float(point.split(",")[1]) for point in path.replace("M", " ").split()], heights[::-1], values[::-1]
    )


def table(locator):
    """A table's cells, by row heading and column heading."""
    header, *rows = locator.locator("tr").evaluate_all("all => all.map(row => [...row.cells].map(c => c.innerText))")
    return {name.split("\n")[0]: dict(zip(header[1:], cells, strict=False)) for name, *cells in rows}
