"""Numbers, lead times and tables of text."""

import numpy as np
import pytest

import aheadscore
from aheadscore.results.figures import change, column, number, percent
from aheadscore.results.lead_times import lead_time
from aheadscore.results.text_table import TextTable
from tests.support.pages import ramp


def test_a_small_value_keeps_its_digits_beside_large_ones():
    assert column([52_000, 48_000, 61_000.4, 0.43, 0]) == ["52,000", "48,000", "61,000", "0.430", "0"]
    assert column([0.5, 0.25, 0.75, 1_234_567.891]) == ["0.5000", "0.2500", "0.7500", "1,234,568"]
    assert column([1.42, -3e-16, None]) == ["1.420", "0.000", "–"]


@pytest.mark.parametrize("seed", range(20))
def test_every_value_of_a_column_reads_back_within_half_a_percent(seed):
    rng = np.random.default_rng(seed)
    values = rng.choice([-1, 1], 8) * 10 ** rng.uniform(-8, 14, 8)
    assert [float(text.replace(",", "")) for text in column(values, 3)] == pytest.approx(values, rel=0.005)


def test_nearly_none_and_nearly_all_are_told_from_each_other_and_from_exactly():
    shares = (0, 0.00012, 0.004, 0.25, 0.9994, 0.99997, 1)
    assert [percent(share) for share in shares] == ["0%", "0.012%", "0.40%", "25%", "99.94%", "99.997%", "100%"]
    assert [change(share) for share in (-0.00031, 0.125, 0)] == ["-0.031%", "+12.5%", "0.0%"]
    assert (number(0.99996), *column([0.99996, 0.5], 3)) == ("0.99996", "0.99996", "0.500")


@pytest.mark.parametrize(
    ("first", "last", "freq", "words"),
    [
        (25, 48, "h", "25 to 48 hours ahead"),
        (1, 168, "h", "1 to 168 hours ahead"),
        (1, 4, "6h", "6 to 24 hours ahead"),
        (1, 48, "30min", "30 minutes to 24 hours ahead"),
        (8, 14, "D", "8 to 14 days ahead"),
        (1, 2, "QE", "3 to 6 months ahead"),
        (1, 1, "W", "1 week ahead"),
        (1, 6, None, "1 to 6 steps ahead"),
    ],
)
def test_lead_times(first, last, freq, words):
    assert lead_time(first, last, freq) == words


def test_a_bin_is_explained_only_as_far_as_the_forecasts_reach():
    assert "S+25:S+48 (25 to 30 hours ahead)" in str(aheadscore.score(*ramp([1] * 30)))
    assert "D+1 (the next day)" in str(aheadscore.score(*ramp([1] * 30), bins="calendar"))


def test_a_table_lines_up_wide_characters_and_spells_out_escapes():
    lines = TextTable(["model", "mae"], [["東京", "1.5"], ["a\x1b[2J", "12.5"], ["more"]], notes=["n"]).as_text()
    assert lines.splitlines() == ["model      mae", "東京       1.5", "a\\x1b[2J  12.5", "more", "Note: n"]
